"""An explanation as a chart: the odds of one class against another, from prior to posterior.

It is plain HTML with its styles inline, which every notebook shows, on a light or a dark ground.
"""

import html
import math
import re
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from plainbayes.model.calculation import from_log, heading
from plainbayes.model.printing import printable

if TYPE_CHECKING:
    from plainbayes.model.explanation import Explanation

MOST_STEPS, _MOST_AGAINST = 10, 3
FOR, AGAINST = "#8b5cf6", "#6f7d90"
_LONGEST_NAME = 120
_GRID = (
    "display:grid;grid-template-columns:fit-content(46%) minmax(0,1fr) auto;gap:0 .7em;"
    "align-items:center;max-width:76em;font:13px/1.35 system-ui,sans-serif;overflow-wrap:anywhere"
)
_SIDES = "grid-column:2/-1;display:flex;gap:1em;font-weight:600"
_TRACK = "position:relative;align-self:stretch;min-height:1.8em"


class Step(NamedTuple):
    """What one term adds to the log odds. NaN if it rules out both classes."""

    name: str
    log_odds: float


def steps(explanation: "Explanation", first: int, second: int) -> list[Step]:
    """The prior, the terms that tell most between two classes, and then the others as one.

    Most are for the first: a long document may be carried by many small terms against a few large.
    """

    def log_odds(logs: np.ndarray) -> float:
        return float(logs[first]) - float(logs[second])

    every = [Step(heading(term), log_odds(term.log_evidence)) for term in explanation.terms]
    telling = sorted(
        (step for step in every if not abs(step.log_odds) < 1e-12),
        key=lambda step: -math.inf if math.isnan(step.log_odds) else -abs(step.log_odds),
    )
    if len(telling) > MOST_STEPS + 1:
        against = [at for at, step in enumerate(telling) if step.log_odds < 0][_MOST_AGAINST:]
        spared = set(against)
        order = [at for at in range(len(telling)) if at not in spared] + against
        rest = [telling[at].log_odds for at in order[MOST_STEPS:]]
        telling = [telling[at] for at in sorted(order[:MOST_STEPS])]
        telling.append(Step(f"{len(rest):,} others", sum(rest)))
    return [Step("prior", log_odds(explanation.log_prior)), *telling]


def chart(explanation: "Explanation", rival: int | None = None) -> str:
    """The prediction against the class at position `rival`, or else against the runner-up."""
    classes, posterior = explanation.classes, explanation.posterior
    if len(classes) < 2:
        return ""
    first = classes.index(explanation.prediction)
    if rival is None:
        rival = next(int(c) for c in np.lexsort((-explanation.log_joint, -posterior)) if c != first)
    path = steps(explanation, first, rival)
    moves = np.array([step.log_odds for step in path])
    beyond = np.abs(moves[np.isfinite(moves)]).sum() + 1  # stands for infinity
    ends = np.nan_to_num(moves, posinf=beyond, neginf=-beyond).cumsum().tolist()
    last = ends[-1]
    if not np.isfinite(moves).all():  # factors of zero are weighed by their number instead
        last = math.copysign(abs(last), posterior[first] - posterior[rival])
    low, high = min(0, last, *ends), max(0, last, *ends)
    margin = max(0.03 * (high - low), 0.05)

    def row(name: str, start: float, end: float, figure: str, style: str = "") -> str:
        zero, left, right = (
            100 * (x - low + margin) / (high - low + 2 * margin) for x in (0, *sorted((start, end)))
        )
        return (
            f'<div style="padding:2px 0;{style}">{name}</div><div style="{_TRACK}">'
            f'<i style="position:absolute;inset:0 auto 0 {zero:.1f}%;border-left:1px solid #8888">'
            f'</i><i style="position:absolute;top:calc(50% - 7px);height:14px;min-width:1px;left:'
            f'{left:.1f}%;width:{right - left:.1f}%;background:{FOR if end > start else AGAINST}">'
            f'</i></div><div style="text-align:right;white-space:nowrap;{style}">{figure}</div>'
        )

    ours, theirs = _escaped(str(classes[first])), _escaped(str(classes[rival]))

    def both(chances: np.ndarray) -> str:
        return (
            f'<span style="color:{FOR}">{_escaped(percent(chances[first]))}</span><br>'
            f'<span style="color:{AGAINST}">{_escaped(percent(chances[rival]))}</span>'
        )

    rows = [
        f'<div style="{_SIDES}"><span style="flex:1;color:{AGAINST}">←&nbsp;{theirs}</span>'
        f'<span style="flex:1;color:{FOR};text-align:right">{ours}&nbsp;→</span></div>',
        row("prior", 0, ends[0], both(np.exp(explanation.log_prior)), "font-weight:600"),
        *(
            row(_escaped(step.name), start, end, factor(step.log_odds))
            for step, start, end in zip(path[1:], ends, ends[1:], strict=False)
        ),
        row("posterior", 0, last, both(posterior), "font-weight:600"),
    ]
    return f'<div style="{_GRID}">{"".join(rows)}</div>'


def factor(log_odds: float) -> str:
    """What the odds are multiplied by.

    >>> [factor(math.log(times)) for times in (2.5, 1234, 0.0021, 1e-9)], factor(-math.inf)
    (['×2.5', '×1,234', '×0.0021', '×1e-9'], '×0')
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


def shortened(text: str) -> str:
    """A name or a value as a page shows it."""
    return printable(text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…")


def _escaped(text: str) -> str:
    return html.escape(shortened(text))
