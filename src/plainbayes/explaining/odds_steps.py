"""A calculation as a few steps in the odds of one class against another, strongest first."""

import math
import re
from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import Floats
from plainbayes.explaining.calculation import Calculation, from_log, heading

MOST_STEPS, _MOST_AGAINST, _MOST_SILENT = 10, 3, 5
_SILENCES = {"missing": "Not given", "never seen": "Never seen", "no weight": "Of no weight"}


class Step(NamedTuple):
    """What some terms add to the log odds, which is NaN if they rule out both classes."""

    name: str
    log_odds: float
    log_evidence: Floats


def steps(calculation: Calculation, first: int, second: int) -> list[Step]:
    """The prior, the terms that tell most between two classes, and then the others as one.

    A term of no column comes straight after the prior, since the rest are measured from it.
    Most are for the first: a long document may be carried by many small terms against a few large.
    """

    def step(name: str, logs: Floats) -> Step:
        return Step(name, float(logs[first]) - float(logs[second]), logs)

    every = [step(heading(term), term.log_evidence) for term in calculation.terms if term.columns]
    start = [step(heading(t), t.log_evidence) for t in calculation.terms if not t.columns]
    telling = sorted(
        (own for own in every if not abs(own.log_odds) < 1e-12),
        key=lambda own: -math.inf if math.isnan(own.log_odds) else -abs(own.log_odds),
    )
    if len(telling) > MOST_STEPS + 1:
        against = [at for at, own in enumerate(telling) if own.log_odds < 0][_MOST_AGAINST:]
        spared = set(against)
        order = [at for at in range(len(telling)) if at not in spared] + against
        rest = [telling[at].log_evidence for at in order[MOST_STEPS:]]
        telling = [telling[at] for at in sorted(order[:MOST_STEPS])]
        telling.append(step(f"{len(rest):,} others", np.sum(rest, axis=0)))
    return [step("prior", calculation.log_prior), *start, *telling]


def account(calculation: Calculation) -> tuple[list[list[str]], list[str]]:
    """The steps as a table, headings first, and the lines under it."""
    classes, (first, second) = calculation.classes, calculation.contenders()
    ours, so_far = str(classes[first]), np.zeros(len(classes))
    rows = [["", "factor", f"P({ours})"]]
    for name, log_odds, logs in steps(calculation, first, second):
        so_far += logs
        chance = percent(math.exp(so_far[first] - np.logaddexp.reduce(so_far)))
        if len(rows) == 1:
            rows.append([f"prior: {calculation.prior_working[first]}", "", chance])
        else:
            rows.append([name, factor(log_odds), chance])
    lines = [f"Each factor multiplies the odds of {ours} against {classes[second]}."]
    if len(classes) > 2:  # or a factor above 1 beside a falling probability looks like an error
        lines.append(f"P({ours}) allows for the other classes too.")
    for note, opening in _SILENCES.items():
        terms = [term for term in calculation.terms if term.note == note]
        names = [heading(t) if note == "never seen" else str(t.columns[0]) for t in terms]
        shown, more = (
            [name[:60] for name in names[:_MOST_SILENT]],
            "; …" * (len(names) > _MOST_SILENT),
        )
        lines += [f"{opening}: {'; '.join(shown)}{more}"] * bool(names)
    return rows, [*lines, f"prediction: {ours} ({percent(calculation.posterior[first])})"]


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
