"""One row's calculation, and the three ways to show it.

A plain model's is the textbook's working. A tuned model's is an account, in a few steps, of the
odds of one class against another. A chart draws those steps for either.
"""

import html
import json
import math
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import Floats
from plainbayes.explaining.printing import Printed, as_text, printable
from plainbayes.families.terms import Factor, number, quoted, value_text
from plainbayes.values.labels import Label

MOST_STEPS, _MOST_AGAINST = 10, 3
_SHOWN_CLASSES, _SHOWN_WORDS, _SHOWN_SILENT, _MOST_NAMED = 4, 15, 5, 4
_SILENCES = {"missing": "Not given", "never seen": "Never seen", "no weight": "Of no weight"}
# The chart has its styles inline, which every notebook shows, on a light or a dark ground.
_FOR, _AGAINST, _BOLD = "#8b5cf6", "#6f7d90", "font-weight:600"
_GRID = (
    "display:grid;grid-template-columns:fit-content(46%) minmax(0,1fr) auto;gap:0 .7em;"
    "align-items:center;max-width:76em;font:13px/1.35 system-ui,sans-serif;overflow-wrap:anywhere"
)
_SIDES = "grid-column:2/-1;display:flex;gap:1em;font-weight:600"
_TRACK = "position:relative;align-self:stretch;min-height:1.8em"


@dataclass(frozen=True, repr=False)
class Explanation:
    """Prints as a worked calculation, and draws in a notebook. Numbers follow `classes`.

    It has `log_prior`, `terms`, `log_joint` (their sum), `posterior` and `prediction`.
    """

    classes: list[Label]
    log_prior: Floats
    prior_working: tuple[str, ...]
    terms: list[Factor]
    posterior: Floats
    prediction: Label
    is_tuned: bool = False

    @property
    def log_joint(self) -> Floats:
        """The prior plus the factors."""
        return sum((factor.log_evidence for factor in self.terms), self.log_prior)

    def contenders(self) -> tuple[int, int]:
        """The positions of the prediction and of the runner-up."""
        first = self.classes.index(self.prediction)
        return first, next((c for c in self._likeliest() if c != first), first)

    def to_dict(self) -> dict[str, Any]:
        """As plain Python values. A factor of zero has a log of minus infinity."""
        return {
            "classes": list(self.classes),
            "log_prior": self.log_prior.tolist(),
            "terms": [*map(_as_dict, self.terms)],
            "log_joint": self.log_joint.tolist(),
            "posterior": self.posterior.tolist(),
            "prediction": self.prediction,
        }

    def to_json(self) -> str:
        """As JSON, which has no infinity: the log of zero is written -1e308."""
        text = json.dumps(self.to_dict(), ensure_ascii=False, default=str)
        string_or_infinity = r'("(?:[^"\\]|\\.)*")|-Infinity'
        return re.sub(string_or_infinity, lambda found: found[1] or "-1e308", text)

    def __repr__(self) -> str:
        return str(self._printed())

    def _repr_html_(self) -> str:
        table = self._printed().html
        return f"{chart(self)}<details><summary>The calculation</summary>{table}</details>"

    def _printed(self) -> Printed:
        return _account(self) if self.is_tuned and len(self.classes) > 1 else _working(self)

    def _likeliest(self) -> list[int]:
        """The classes' positions, most probable first."""
        return np.lexsort((-self.log_joint, -self.posterior)).tolist()


def _as_dict(factor: Factor) -> dict[str, Any]:
    details = {
        "working": list(factor.working),
        "overall": factor.overall,
        "note": factor.note,
        "count": factor.count,
    }
    return {
        "columns": list(factor.columns),
        "value": factor.value.item() if isinstance(factor.value, np.generic) else factor.value,
        "log_evidence": factor.log_evidence.tolist(),
        **{name: detail for name, detail in details.items() if detail},
    }


def _working(explanation: Explanation) -> Printed:
    """Every factor in the likeliest classes, laid out as a teacher would."""
    classes, log_joint = explanation.classes, explanation.log_joint
    likeliest = explanation._likeliest()[:_SHOWN_CLASSES]
    shown = sorted(likeliest)
    prior = Factor((), "prior", explanation.log_prior, explanation.prior_working)
    factors = [prior, *_words_that_matter(explanation.terms, likeliest)]
    joints = [from_log(log, 6) for log in log_joint[shown]]
    rows = [
        ["", "overall", *(str(classes[c]) for c in shown)],
        *(
            [_heading(factor), factor.overall, *(_worked(factor, c) for c in shown)]
            for factor in factors
        ),
        ["joint", "", *joints],
        ["posterior", "", *(number(chance, 6) for chance in explanation.posterior[shown])],
    ]
    if not any(factor.overall for factor in factors):
        for row in rows:
            del row[1]
    if len(classes) > _SHOWN_CLASSES:
        joints.append(f"{len(classes) - _SHOWN_CLASSES:,} less likely classes")
    log_total = np.logaddexp.reduce(log_joint)
    lines = [
        "joint = prior × the factors, and posterior = joint / P(x)",
        f"P(x) = {' + '.join(joints)} = {from_log(log_total, 6)}",
    ]
    if log_total == -np.inf:
        lines.append("Every class has a factor of 0, so the posterior is its limit as alpha → 0.")
    return as_text(rows, [*lines, f"prediction: {explanation.prediction}"])


def _worked(factor: Factor, label: int) -> str:
    """A factor in one class, with how it is reached."""
    result = from_log(factor.log_evidence[label])
    if not factor.working:
        return f"1 ({factor.note})" if factor.note and not factor.log_evidence.any() else result
    if factor.count in (None, 1):
        return f"{factor.working[label]} = {result}"
    return f"({factor.working[label]})^{factor.count:g} = {result}"


def _words_that_matter(factors: list[Factor], likeliest: list[int]) -> list[Factor]:
    """With many words, those that most set the likeliest class apart; then the rest as one."""
    words = [factor for factor in factors if factor.count is not None]
    if len(words) <= _SHOWN_WORDS + 1:
        return factors

    def sway(factor: Factor) -> float:
        logs = np.maximum(factor.log_evidence[likeliest], -1e6)
        return np.abs(logs - logs[0]).max()

    others = [factor for factor in factors if factor.count is None]
    first = [factor.count is None for factor in factors].index(False)
    words.sort(key=sway, reverse=True)
    return [*others[:first], *words[:_SHOWN_WORDS], _pooled(words[_SHOWN_WORDS:]), *others[first:]]


def _pooled(factors: list[Factor]) -> Factor:
    return Factor((), f"{len(factors):,} others", np.sum([t.log_evidence for t in factors], axis=0))


class Step(NamedTuple):
    """What some factors add to the log odds, which is NaN if they rule out both classes."""

    name: str
    log_odds: float
    log_evidence: Floats


def steps(explanation: Explanation, first: int, second: int) -> list[Step]:
    """The prior, the factors that tell most between two classes, and then the others as one.

    A factor of no column comes straight after the prior, since the rest are measured from it.
    Most are for the first: many small factors may carry a long document against a few large.
    """

    def log_odds(factor: Factor) -> float:
        return float(factor.log_evidence[first]) - float(factor.log_evidence[second])

    def strength(factor: Factor) -> float:
        return math.inf if math.isnan(log_odds(factor)) else abs(log_odds(factor))

    start = [factor for factor in explanation.terms if not factor.columns]
    telling = [
        factor for factor in explanation.terms if factor.columns and strength(factor) >= 1e-12
    ]
    telling.sort(key=strength, reverse=True)
    if len(telling) > MOST_STEPS + 1:
        is_against = np.array([*map(log_odds, telling)]) < 0
        order = np.argsort(is_against & (is_against.cumsum() > _MOST_AGAINST), stable=True)
        rest = _pooled([telling[at] for at in order[MOST_STEPS:]])
        telling = [*(telling[at] for at in sorted(order[:MOST_STEPS])), rest]
    factors = [Factor((), "prior", explanation.log_prior), *start, *telling]
    return [Step(_heading(factor), log_odds(factor), factor.log_evidence) for factor in factors]


def _account(explanation: Explanation) -> Printed:
    """The steps from the prior to the prediction, and the columns that gave no evidence."""
    classes, (first, second) = explanation.classes, explanation.contenders()
    ours, so_far = classes[first], np.zeros(len(classes))
    rows = [["", "factor", f"P({ours})"]]
    for step in steps(explanation, first, second):
        so_far += step.log_evidence
        chance = math.exp(so_far[first] - np.logaddexp.reduce(so_far))
        rows.append([step.name, factor_text(step.log_odds), percent(chance)])
    rows[1][:2] = f"prior: {explanation.prior_working[first]}", ""
    lines = [f"Each factor multiplies the odds of {ours} against {classes[second]}."]
    if len(classes) > 2:  # or a factor above 1 beside a falling probability looks like an error
        lines.append(f"P({ours}) allows for the other classes too.")
    for note, opening in _SILENCES.items():
        names = [
            (_heading(factor) if note == "never seen" else str(factor.columns[0]))[:60]
            for factor in explanation.terms
            if factor.note == note
        ]
        if len(names) > _SHOWN_SILENT:
            names[_SHOWN_SILENT:] = ["…"]
        if names:
            lines.append(f"{opening}: {'; '.join(names)}")
    return as_text(rows, [*lines, f"prediction: {ours} ({percent(explanation.posterior[first])})"])


def chart(explanation: Explanation, rival: int | None = None) -> str:
    """HTML of the prediction against the class at position `rival`, or else the runner-up."""
    classes, posterior = explanation.classes, explanation.posterior
    if len(classes) < 2:
        return ""
    first, runner_up = explanation.contenders()
    rival = runner_up if rival is None else rival
    path = steps(explanation, first, rival)
    moves = np.array([step.log_odds for step in path])
    beyond = np.abs(moves[np.isfinite(moves)]).sum() + 1  # stands for infinity
    ends = np.nan_to_num(moves, posinf=beyond, neginf=-beyond).cumsum()
    last = ends[-1]
    if not np.isfinite(moves).all():  # factors of zero are weighed by their number instead
        last = math.copysign(last, posterior[first] - posterior[rival])
    low, high = min(0, last, *ends), max(0, last, *ends)
    margin = max(0.03 * (high - low), 0.05)

    def row(name: str, start: float, end: float, figure: str, style: str = "") -> str:
        zero, left, right = np.interp(
            [0, *sorted((start, end))], [low - margin, high + margin], [0, 100]
        )
        colour = _FOR if end > start else _AGAINST
        return (
            f'<div style="padding:2px 0;{style}">{_escaped(name)}</div><div style="{_TRACK}">'
            f'<i style="position:absolute;inset:0 auto 0 {zero:.1f}%;border-left:1px solid #8888">'
            f'</i><i style="position:absolute;top:calc(50% - 7px);height:14px;min-width:1px;left:'
            f'{left:.1f}%;width:{right - left:.1f}%;background:{colour}">'
            f'</i></div><div style="text-align:right;white-space:nowrap;{style}">{figure}</div>'
        )

    def both(chances: Floats) -> str:
        return (
            f'<span style="color:{_FOR}">{_escaped(percent(chances[first]))}</span><br>'
            f'<span style="color:{_AGAINST}">{_escaped(percent(chances[rival]))}</span>'
        )

    ours, theirs = _escaped(classes[first]), _escaped(classes[rival])
    rows = [
        f'<div style="{_SIDES}"><span style="flex:1;color:{_AGAINST}">←&nbsp;{theirs}</span>'
        f'<span style="flex:1;color:{_FOR};text-align:right">{ours}&nbsp;→</span></div>',
        row("prior", 0, ends[0], both(np.exp(explanation.log_prior)), _BOLD),
        *(
            row(step.name, start, end, factor_text(step.log_odds))
            for step, start, end in zip(path[1:], ends, ends[1:], strict=False)
        ),
        row("posterior", 0, last, both(posterior), _BOLD),
    ]
    return f'<div style="{_GRID}">{"".join(rows)}</div>'


def shortened(value: Any, longest: int = 120) -> str:
    """A name or a value as a page shows it."""
    text = str(value)
    return printable(text if len(text) <= longest else text[: longest - 1] + "…")


def _escaped(value: Any) -> str:
    return html.escape(shortened(value))


def _heading(factor: Factor) -> str:
    """What a factor is about, such as `colour = green`."""
    if not factor.columns:
        return str(factor.value)
    name = columns_named(factor.columns)
    if len(factor.columns) > _MOST_NAMED:
        return f"{name} {factor.value}"
    if factor.value is None:
        return name
    if isinstance(factor.value, list):
        return f"{name}: {', '.join(map(_word, factor.value))}"
    if factor.count is not None and isinstance(factor.value, str):
        times = "" if factor.count == 1 else f" ×{factor.count:g}"
        return f"{name}: {_word(factor.value)}{times}"
    partners = f" ({factor.note})" if factor.note.startswith("with ") else ""
    return f"{name} = {value_text(factor.value)}{partners}"


def columns_named(columns: Sequence[Hashable]) -> str:
    """A few columns by their names, and more by their number."""
    return (
        " & ".join(map(str, columns))
        if len(columns) <= _MOST_NAMED
        else f"{len(columns):,} columns"
    )


def _word(word: str) -> str:
    return word if word.isalnum() else quoted(word)


def from_log(log: float, digits: int = 4) -> str:
    """A number from its logarithm, however small.

    >>> from_log(math.log(0.375)), from_log(-2000.0)
    ('0.375', '2.577e-869')
    """
    if abs(log) < 700 or math.isinf(log):
        return f"{math.exp(log):.{digits}g}"
    exponent, rest = divmod(log / math.log(10), 1)
    return f"{10**rest:.{digits}g}e{exponent:+.0f}" if abs(log) < 1e9 else f"exp({log:.4g})"


def factor_text(log_odds: float) -> str:
    """What the odds are multiplied by.

    >>> [*map(factor_text, [*np.log([2.5, 1234, 0.0021, 1e-9]), -math.inf])]
    ['×2.5', '×1,234', '×0.0021', '×1e-9', '×0']
    """
    if math.isnan(log_odds) or log_odds == math.inf:
        return "both 0" if math.isnan(log_odds) else "×∞"
    if 4.6 < log_odds < 11.5:
        return f"×{math.exp(log_odds):,.0f}"
    text = from_log(log_odds, 3 if 0 < log_odds < 5 else 2)
    return "×" + re.sub(r"e\+?(-?)0*(?=\d)", r"e\1", text)


def percent(share: float) -> str:
    """Never 0% or 100% unless it is exactly that.

    >>> percent(0.4567), percent(1e-9), percent(0.99999), percent(1.0)
    ('45.7%', '<0.1%', '>99.9%', '100%')
    """
    if share in (0, 1):
        return f"{share:.0%}"
    return "<0.1%" if share < 0.0005 else ">99.9%" if share >= 0.9995 else f"{share:.1%}"
