"""Numbers with a bell curve in each class, or whose logarithms have one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Floats
from plainbayes.families.family import Earlier, Fitted, Smoothing
from plainbayes.families.moment_family import MomentFamily
from plainbayes.families.terms import Formulas, Sheet, column_sheets, number
from plainbayes.families.transform import Allowed, Transform
from plainbayes.tables.quadratic import Quadratic
from plainbayes.tallies.moments import Summary, pooled

_LEAST_VARIANCE = 1e-300
_NO_LOGARITHM = "has no logarithm. Use the 'gaussian' or 'kernel' family for such values."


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
    has_spread = (scatter > 0) & (weight > ddof)
    variance = scatter / np.where(has_spread, weight - ddof, 1)
    if has_spread.all():
        return Normals(mean, np.maximum(variance, _LEAST_VARIANCE), ~has_spread, has_spread[0])
    middle, overall = pooled(summary)
    lenders = (weight * (scatter > 0)).sum(axis=0)
    typical = np.where(
        lenders > 0, scatter.sum(axis=0) / np.where(lenders > 0, lenders, 1), overall
    )
    variance = np.where(has_spread, variance, np.where(weight > 0, typical / (weight + 1), overall))
    mean = np.where(weight > 0, mean, middle)
    return Normals(mean, np.maximum(variance, _LEAST_VARIANCE), ~has_spread, overall > 0)


@dataclass(frozen=True)
class Gaussian(MomentFamily):
    """The normal density with each class's mean and variance."""

    name = "gaussian"
    distribution = "normal"

    def normals(self, tally: Any, smoothing: Smoothing) -> Normals:
        """The curve of each class in each column."""
        return normals(tally.summary(), smoothing.ddof)

    def spreads(self, fitted: Fitted) -> tuple[Floats, Floats]:
        return self.normals(fitted.tally, fitted.smoothing)[:2]

    def table(self, tally: Any, smoothing: Smoothing, earlier: Earlier | None = None) -> Any:
        mean, variance, _, varies = self.normals(tally, smoothing)
        half = np.where(varies, -0.5, 0)
        return Quadratic(mean, half * np.log(2 * math.pi * variance), 0 * mean, half / variance)

    def formulas(self, fitted: Fitted) -> list[Sequence[str]]:
        name = "normal" if self.transform.formula == "x" else self.name
        curve = f"{name}(μ={{}}, σ={{}})".format
        return [
            Formulas(curve, means, deviations) if deviations else ()
            for means, deviations in self._written(fitted)
        ]

    def sheets(self, fitted: Fitted, limit: int) -> list[Sheet]:
        sheets = column_sheets(fitted.names, self.name, {"rows": fitted.tally.summary().weight.T})
        for j, (means, deviations) in enumerate(self._written(fitted)):
            sheets[j].rows.append(("mean μ", [*means]))
            if deviations:
                sheets[j].rows.append(("deviation σ", [*deviations]))
            else:
                caption = f"{self.name}; the same in every row, so no evidence"
                sheets[j] = sheets[j]._replace(caption=caption)
        return sheets

    def _written(self, fitted: Fitted) -> Iterator[tuple[Formulas, Formulas | None]]:
        """Each column's means and, if it varies, deviations. A mean has the digits to show them."""
        mean, variance, borrowed, varies = self.normals(fitted.tally, fitted.smoothing)
        deviation = np.sqrt(variance)
        digits = 3 + np.log10(np.maximum(np.abs(mean) / deviation, 1)).clip(1, 12).astype(int)
        for j, is_varying in enumerate(varies):
            deviations = Formulas(_deviation, deviation[:, j], borrowed[:, j])
            yield Formulas(number, mean[:, j], digits[:, j]), deviations if is_varying else None


@dataclass(frozen=True)
class LogNormal(Gaussian):
    """A Gaussian on log x, with the density's factor of 1/x. It suits prices and durations."""

    name = "lognormal"
    allowed = Allowed(math.ulp(0.0), math.inf, _NO_LOGARITHM)
    transform = Transform("ln(x)", inverse="exp(x)")

    def shared_log(self, block: Floats, fitted: Fitted) -> Floats:
        varies = fitted.table.coefficients[:, 0, -1] != 0
        return -np.nan_to_num(block) * varies


def _deviation(deviation: float, is_borrowed: bool) -> str:
    return f"{number(deviation)} borrowed" if is_borrowed else number(deviation)
