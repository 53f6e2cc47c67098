"""Numbers with a bell curve in each class."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Floats
from plainbayes.families.family import Earlier, Fitted, Smoothing
from plainbayes.families.moment_family import MomentFamily
from plainbayes.families.terms import Formulas, Sheet, number
from plainbayes.tables.quadratic import Quadratic
from plainbayes.tallies.moments import Moments, Summary, pooled

_LEAST_VARIANCE = 1e-300


class Normals(NamedTuple):
    """Each (classes, columns) but `varies`, which says which columns are evidence at all."""

    mean: Floats
    variance: Floats
    borrowed: Array
    varies: Array


def normals(summary: Summary, ddof: float) -> Normals:
    """Each class's own mean and variance, wherever it has a spread of its own.

    One without borrows the variance within the other classes, or else that of the whole column,
    as if one more of its rows had been typical. One without values takes the whole column's curve.
    """
    weight, mean, scatter, _ = summary
    own = (scatter > 0) & (weight > ddof)
    variance = scatter / np.where(own, weight - ddof, 1)
    if own.all():
        return Normals(mean, np.maximum(variance, _LEAST_VARIANCE), ~own, own[0])
    middle, overall = pooled(summary)
    lenders = (weight * (scatter > 0)).sum(axis=0)
    typical = np.where(
        lenders > 0, scatter.sum(axis=0) / np.where(lenders > 0, lenders, 1), overall
    )
    variance = np.where(own, variance, np.where(weight > 0, typical / (weight + 1), overall))
    mean = np.where(weight > 0, mean, middle)
    return Normals(mean, np.maximum(variance, _LEAST_VARIANCE), ~own, overall > 0)


@dataclass(frozen=True)
class Gaussian(MomentFamily):
    """The normal density with each class's mean and variance."""

    name: ClassVar[str] = "gaussian"
    distribution = "normal"

    def normals(self, tally: Moments, smoothing: Smoothing) -> Normals:
        """The curve of each class in each column."""
        return normals(tally.summary(), smoothing.ddof)

    def spreads(self, fitted: Fitted) -> tuple[Floats, Floats]:
        return self.normals(fitted.tally, fitted.smoothing)[:2]

    def table(
        self, tally: Moments, smoothing: Smoothing, earlier: Earlier | None = None
    ) -> Quadratic:
        mean, variance, _, varies = self.normals(tally, smoothing)
        half = np.where(varies, -0.5, 0)
        return Quadratic(mean, half * np.log(2 * math.pi * variance), 0 * mean, half / variance)

    def formulas(self, fitted: Fitted) -> list[Sequence[str]]:
        name = "normal" if self.transform.formula == "x" else self.name
        curve = f"{name}(μ={{}}, σ={{}})".format
        columns = zip(*self._written(fitted), strict=True)
        return [Formulas(curve, *written) if used else () for *written, used in columns]

    def sheets(self, fitted: Fitted, limit: int) -> list[Sheet]:
        weights = fitted.tally.summary().weight.T
        sheets = []
        for name, weight, means, deviations, used in zip(
            fitted.names, weights, *self._written(fitted), strict=True
        ):
            rows = [
                ("rows", [*map(number, weight)]),
                ("mean μ", [*means]),
                ("deviation σ", [*deviations]),
            ]
            caption = self.name if used else f"{self.name}; the same in every row, so no evidence"
            sheets.append(Sheet((name,), caption, rows if used else rows[:2]))
        return sheets

    def _written(self, fitted: Fitted) -> tuple[list[Formulas], list[Formulas], Array]:
        """Each column's means and deviations, a mean with enough digits to show its deviation."""
        mean, variance, borrowed, varies = self.normals(fitted.tally, fitted.smoothing)
        deviation = np.sqrt(variance)
        extra = np.log10(np.maximum(np.abs(mean) / deviation, 1)).clip(1, 12).astype(int)
        means = [*map(partial(Formulas, number), mean.T.copy(), 3 + extra.T)]
        return means, [*map(partial(Formulas, _deviation), deviation.T, borrowed.T)], varies


def _deviation(deviation: float, borrowed: bool) -> str:
    return number(deviation) + " borrowed" * bool(borrowed)
