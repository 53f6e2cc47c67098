"""Positive numbers whose logarithms have a bell curve, such as prices and durations."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from plainbayes.base.arrays import Floats
from plainbayes.families.family import Fitted
from plainbayes.families.gaussian import Gaussian
from plainbayes.families.transform import Allowed, Transform
from plainbayes.tables.quadratic import CURVE

_PROBLEM = "has no logarithm. Use the 'gaussian' or 'kernel' family for such values."


@dataclass(frozen=True)
class LogNormal(Gaussian):
    """A Gaussian on log x, with the density's factor of 1/x."""

    name: ClassVar[str] = "lognormal"
    allowed: ClassVar[Allowed] = Allowed(math.ulp(0.0), math.inf, _PROBLEM)
    transform: ClassVar[Transform] = Transform("ln(x)", inverse="exp(x)")

    def shared_log(self, block: Floats, fitted: Fitted) -> Floats:
        varies = fitted.table.coefficients[0, :, CURVE] != 0
        return -np.nan_to_num(block) * varies
