"""Counts of events, such as claims in a year."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plainbayes.base.arrays import Floats
from plainbayes.families.family import Earlier, Fitted, Smoothing
from plainbayes.families.moment_family import MomentFamily
from plainbayes.families.terms import Formulas, Sheet, column_sheets, number
from plainbayes.families.transform import Allowed
from plainbayes.tables.quadratic import Quadratic
from plainbayes.tables.table import smoothed_log, vanishes
from plainbayes.tallies.moments import Moments

_PROBLEM = "is negative, so no Poisson count. Use the 'gaussian' family for such values."


@dataclass(frozen=True)
class Poisson(MomentFamily):
    """λˣ·exp(-λ)/x!, where λ is the class's mean. A class with no events is granted alpha."""

    name = "poisson"
    allowed = Allowed(0.0, math.inf, _PROBLEM)
    distribution = "poisson"

    def spreads(self, fitted: Fitted) -> tuple[Floats, Floats]:
        rates = np.maximum(fitted.tally.summary().mean, 0)
        return rates, rates

    def table(
        self, tally: Moments, smoothing: Smoothing, earlier: Earlier | None = None
    ) -> Quadratic:
        events, rows = _events_and_rows(tally, smoothing)
        nothing = np.zeros_like(rows)
        log_rate = smoothed_log(0)(events, 1) - np.log(rows)
        table = Quadratic(nothing, -events / rows, log_rate, nothing)
        if not events.all():
            table.zeros = Quadratic(nothing, nothing, vanishes(events, 1), nothing)
        return table

    def shared_log(self, block: Floats, fitted: Fitted) -> Floats:
        from scipy.special import gammaln

        return -gammaln(np.nan_to_num(block) + 1)

    def formulas(self, fitted: Fitted) -> list[Sequence[str]]:
        events, rows = _events_and_rows(fitted.tally, fitted.smoothing)
        return [Formulas(_poisson, rates) for rates in (events / rows).T]

    def sheets(self, fitted: Fitted, limit: int) -> list[Sheet]:
        events, rows = _events_and_rows(fitted.tally, fitted.smoothing)
        numbers = {"rows": fitted.tally.summary().weight.T, "rate λ": (events / rows).T}
        return column_sheets(fitted.names, self.name, numbers)


def _events_and_rows(tally: Moments, smoothing: Smoothing) -> tuple[Floats, Floats]:
    """A class with no values in a column takes those of all the classes."""
    weight, mean, _, resolution = tally.summary()
    events = np.where(mean > 1e-4 * resolution, weight * mean, 0)
    events = np.where(weight > 0, events, events.sum(axis=0))
    rows = np.where(weight > 0, weight, weight.sum(axis=0))
    granted = smoothing.alpha * (events == 0)
    return events + granted, np.where(rows > 0, rows + granted, 1)


def _poisson(rate: float) -> str:
    return f"Poisson(λ={number(rate)})"
