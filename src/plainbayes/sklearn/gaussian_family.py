"""Bell curves, each widened by a share of its column's variance."""

from dataclasses import dataclass

import numpy as np

from plainbayes.arrays import Floats
from plainbayes.families.family import Smoothing, checked_number
from plainbayes.families.gaussian import Gaussian, Normals, normals, pooled
from plainbayes.tallies.moments import Moments


@dataclass(frozen=True)
class SklearnGaussian(Gaussian):
    """Each variance gains `var_smoothing` times that of its whole column.

    A class with no spread has only that. It borrows one, as in `Gaussian`, if that is zero too.
    """

    identifier = "sklearn.gaussian"
    var_smoothing: float = 1e-9

    def __post_init__(self) -> None:
        share = checked_number("var_smoothing", self.var_smoothing)
        object.__setattr__(self, "var_smoothing", share)

    def added_variance(self, tally: Moments) -> Floats:
        """What the variances in each column gain."""
        return self.var_smoothing * pooled(tally.summary())[1]

    def normals(self, tally: Moments, smoothing: Smoothing) -> Normals:
        summary, added = tally.summary(), self.added_variance(tally)
        mean, variance, borrowed, varies = normals(summary, smoothing.ddof)
        flat = borrowed & (summary.weight > 0) & (added > 1e-300)
        return Normals(mean, np.where(flat, 0, variance) + added, borrowed & ~flat, varies)
