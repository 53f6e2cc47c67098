"""Positive numbers whose logarithms have a bell curve, such as prices and durations."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from plainbayes.arrays import Floats, frozen
from plainbayes.columns.frame import Names
from plainbayes.columns.numbers import refuse_cells, refuse_huge
from plainbayes.families.family import Fitted
from plainbayes.families.gaussian import Gaussian
from plainbayes.tables.quadratic import CURVE


@dataclass(frozen=True)
class LogNormal(Gaussian):
    """A Gaussian on log x, with the density's factor of 1/x."""

    name: ClassVar[str] = "lognormal"
    _curve_name: ClassVar[str] = "lognormal"

    def transformed(self, tile: Floats, names: Names, first_row: int) -> Floats:
        problem = "has no logarithm. Use the 'gaussian' or 'kernel' family for such values."
        refuse_cells(tile <= 0, tile, names, first_row, problem)
        refuse_huge(tile, names, first_row)
        return frozen(np.log(tile))

    def shared_log(self, block: Floats, fitted: Fitted) -> Floats:
        varies = fitted.table.coefficients[0, :, CURVE] != 0
        return -np.nan_to_num(block) * varies
