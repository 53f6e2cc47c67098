"""Bell curves, all widened by a share of the largest variance of any column.

scikit-learn takes that variance from each batch alone, without its weights. So a class's floor is
the mean, over its rows, of the floors of the batches that they came in.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.families.family import Fitted, Smoothing, checked_number
from plainbayes.families.gaussian import Gaussian, Normals, normals
from plainbayes.tables.quadratic import Quadratic
from plainbayes.tallies.moments import Moments, pooled
from plainbayes.tallies.tally import checked

_LEAST_FLOOR = 1e-300
# The positions, values and floors of the columns that had one value in every row.
_CONSTANT_COLUMNS: WeakKeyDictionary[Quadratic, tuple[Ints, Floats, Floats]] = WeakKeyDictionary()


class Floors(NamedTuple):
    """What each class's variances gain, and what the last batch gave."""

    by_class: Floats
    last: float


class FlooredMoments(Moments):
    """With the floors that `GaussianNB` worked out from its batches, until the next change.

    Without them, all the rows held count as one batch, as after merging or forgetting.
    """

    floors: Floors | None = None

    def count_row(self, row: Sequence[float], label: int) -> None:
        self.floors = None
        super().count_row(row, label)

    def add(self, other: Self, classes: Ints, columns: Ints) -> None:
        self.floors = None
        if other.floors and not self.sums.any():  # a copy
            self.floors = Floors(np.full(len(self.sums), other.floors.last), other.floors.last)
            self.floors.by_class[classes[classes >= 0]] = other.floors.by_class[classes >= 0]
        super().add(other, classes, columns)

    def subtract(self, other: Self, classes: Ints, class_weights: Floats) -> None:
        self.floors = None
        super().subtract(other, classes, class_weights)

    def content(self) -> dict[str, Any]:
        return super().content() | ({"floors": np.append(*self.floors)} if self.floors else {})

    def load(self, content: dict[str, Any]) -> None:
        super().load(content)
        if "floors" in content:
            floors = checked(content["floors"], (len(self.sums) + 1,), np.float64)
            self.floors = Floors(floors[:-1], floors[-1])


@dataclass(frozen=True)
class SklearnGaussian(Gaussian):
    """Each variance gains a floor: `var_smoothing` times the largest variance of any column.

    Models from release 0.1.0 have no `shared_floor`, and there each column's own variance counts.
    A class with no spread has only its floor. It borrows one, as in `Gaussian`, if that is zero.
    """

    identifier = "sklearn.gaussian"
    var_smoothing: float = 1e-9
    shared_floor: bool = False

    def __post_init__(self) -> None:
        share = checked_number("var_smoothing", self.var_smoothing)
        object.__setattr__(self, "var_smoothing", share)

    def tally(self, n_columns: int, n_classes: int) -> FlooredMoments:
        return FlooredMoments(n_columns, n_classes)

    def floor(self, tally: Moments) -> Any:
        """The floor of these rows as one batch: a number, or one for each column."""
        variances = pooled(tally.summary())[1]
        return self.var_smoothing * (variances.max() if self.shared_floor else variances)

    def floors(self, tally: FlooredMoments) -> Floats:
        """(classes, columns): what each variance gains."""
        floors = tally.floors.by_class[:, None] if tally.floors else self.floor(tally)
        return np.broadcast_to(floors, tally.sums.shape[:2])

    def normals(self, tally: Any, smoothing: Smoothing) -> Normals:
        summary = tally.summary()
        mean, variance, borrowed, varies = normals(summary, smoothing.ddof)
        floors, held = self.floors(tally), summary.weight > 0
        flat = borrowed & held & (floors > _LEAST_FLOOR)
        if tally.floors:  # under unequal floors, even a constant column tells the classes apart
            lowest = floors.min(axis=0)
            varies = varies | flat.any(axis=0) & (lowest > _LEAST_FLOOR) & (floors > lowest).any(0)
        return Normals(mean, np.where(flat, 0, variance) + floors, borrowed & ~flat, varies)

    def shared_log(self, block: Floats, fitted: Fitted) -> Floats | None:
        """Constant columns count in the joint alone, where they cannot round a posterior away."""
        if fitted.table not in _CONSTANT_COLUMNS:
            mean, variance, borrowed, varies = self.normals(fitted.tally, fitted.smoothing)
            columns = np.flatnonzero(~varies & ~borrowed.all(axis=0))
            own = borrowed[:, columns].argmin(axis=0)
            _CONSTANT_COLUMNS[fitted.table] = columns, mean[own, columns], variance[own, columns]
        columns, values, floors = _CONSTANT_COLUMNS[fitted.table]
        if not len(columns):
            return None
        logs, gaps = np.zeros(block.shape), block[:, columns] - values
        with np.errstate(over="ignore"):
            densities = -0.5 * (np.log(2 * math.pi * floors) + gaps**2 / floors)
        logs[:, columns] = np.where(np.isnan(gaps), 0, densities)
        return logs
