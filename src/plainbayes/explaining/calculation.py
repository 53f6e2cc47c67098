"""One row's calculation, and its working laid out as a teacher would."""

import math
from dataclasses import dataclass

import numpy as np

from plainbayes.base.arrays import Floats
from plainbayes.families.terms import Term, number, quoted, value_text
from plainbayes.values.labels import Label

_SHOWN_CLASSES, _SHOWN_WORDS = 4, 15


@dataclass(frozen=True, repr=False)
class Calculation:
    """One row's prior and terms, and the answer that they give. Numbers follow `classes`."""

    classes: list[Label]
    log_prior: Floats
    prior_working: tuple[str, ...]
    terms: list[Term]
    posterior: Floats
    prediction: Label

    @property
    def log_joint(self) -> Floats:
        """The prior plus the terms."""
        return sum((term.log_evidence for term in self.terms), self.log_prior)

    def contenders(self) -> tuple[int, int]:
        """The positions of the prediction and of the runner-up."""
        first, order = (
            self.classes.index(self.prediction),
            np.lexsort((-self.log_joint, -self.posterior)),
        )
        return first, next((int(c) for c in order if c != first), first)


def working(calculation: Calculation) -> tuple[list[list[str]], list[str]]:
    """The table, headings first, and the lines under it."""
    classes, terms, posterior = calculation.classes, calculation.terms, calculation.posterior
    prior = Term((), None, calculation.log_prior, calculation.prior_working)
    log_joint = calculation.log_joint
    likeliest = np.lexsort((-log_joint, -posterior))[:_SHOWN_CLASSES]
    shown = sorted(likeliest.tolist())
    rows = [
        ["", "overall", *(str(classes[c]) for c in shown)],
        ["prior", "", *_factors(prior, shown)],
    ]
    for term in _words_that_matter(terms, likeliest.tolist()):
        rows.append([heading(term), term.overall, *_factors(term, shown)])
    rows.append(["joint", "", *(from_log(log_joint[c], 6) for c in shown)])
    rows.append(["posterior", "", *(number(posterior[c], 6) for c in shown)])
    if not any(row[1] for row in rows[1:]):
        rows = [[row[0], *row[2:]] for row in rows]
    joints = [from_log(log_joint[c], 6) for c in shown]
    if len(classes) > len(shown):
        joints.append(f"{len(classes) - len(shown):,} less likely classes")
    log_total = np.logaddexp.reduce(log_joint)
    lines = [
        "joint = prior × the factors, and posterior = joint / P(x)",
        f"P(x) = {' + '.join(joints)} = {from_log(log_total, 6)}",
    ]
    if log_total == -np.inf:
        lines.append("Every class has a factor of 0, so the posterior is its limit as alpha → 0.")
    return rows, [*lines, f"prediction: {calculation.prediction}"]


def heading(term: Term) -> str:
    """What a term is about, such as `colour = green`."""
    if not term.columns:
        return str(term.value)
    if len(term.columns) > 4:
        return f"{len(term.columns):,} columns {term.value}"
    name = " & ".join(map(str, term.columns))
    if term.value is None:
        return name
    if isinstance(term.value, list):
        return f"{name}: {', '.join(map(_word, term.value))}"
    if term.count is not None and isinstance(term.value, str):
        return f"{name}: {_word(term.value)}" + f" ×{term.count:g}" * (term.count != 1)
    partners = f" ({term.note})" if term.note.startswith("with ") else ""
    return f"{name} = {value_text(term.value)}{partners}"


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


def _factors(term: Term, shown: list[int]) -> list[str]:
    if not term.working and not term.log_evidence.any():
        return [f"1 ({term.note})" if term.note else "1"] * len(shown)
    factors = [from_log(term.log_evidence[c]) for c in shown]
    if not term.working:
        return factors
    power = "{}" if term.count in (None, 1) else f"({{}})^{term.count:g}"
    return [f"{power.format(term.working[c])} = {f}" for c, f in zip(shown, factors, strict=True)]


def _words_that_matter(terms: list[Term], likeliest: list[int]) -> list[Term]:
    """With many words, those that most set the likeliest class apart; then the rest as one."""
    words = [term for term in terms if term.count is not None]
    if len(words) <= _SHOWN_WORDS + 1:
        return terms

    def sway(term: Term) -> float:
        logs = np.maximum(term.log_evidence[likeliest], -1e6)
        return float(np.abs(logs - logs[0]).max())

    words.sort(key=sway, reverse=True)
    rest = words[_SHOWN_WORDS:]
    pooled = Term((f"{len(rest):,} others",), None, np.sum([t.log_evidence for t in rest], axis=0))
    first = next(position for position, term in enumerate(terms) if term.count is not None)
    after = [term for term in terms[first:] if term.count is None]
    return [*terms[:first], *words[:_SHOWN_WORDS], pooled, *after]
