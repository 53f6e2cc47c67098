"""What every tally can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self, TypeAlias

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.base.storage import require

# The ids of the keys whose counts changed, or None if any may have.
Changed: TypeAlias = Ints | None


class NotHeld(Exception):
    """A subtraction that cannot be made. Carries the column's position, if known, and why."""

    def __init__(self, column: int | None, reason: str = "the model does not hold them") -> None:
        super().__init__(column, reason)
        self.column, self.reason = column, reason


class Tally(ABC):
    """`classes` and `columns` give, for each of the other tally's, its position in this one."""

    @abstractmethod
    def add(self, other: Self, classes: Ints, columns: Ints) -> Changed:
        """Add in place, at a cost that depends on `other` alone. Never fails."""

    @abstractmethod
    def plan_subtraction(
        self, other: Self, classes: Ints, class_weights: Floats
    ) -> Callable[[], Changed]:
        """Raise NotHeld, or return the step that subtracts, leaving `class_weights` of rows."""

    @abstractmethod
    def content(self) -> dict[str, Any]:
        """Plain arrays, for saving, which later changes leave as they are."""

    @abstractmethod
    def load(self, content: dict[str, Any]) -> None:
        """Validate `content` and fill this empty tally from it."""

    @property
    def n_levels(self) -> int:
        """How many distinct levels or words it has met."""
        return 0

    @property
    def is_mostly_forgotten(self) -> bool:
        """Whether a fresh copy would be much smaller."""
        return False


def rounding(peak: float) -> float:
    """How far from zero a sum of fractional weights may end, having once been `peak`."""
    return min(1e-10 * peak, max(1e-3, 1e-14 * peak))


def difference(held: Floats, removed: Floats, peak: float) -> Floats:
    """`held - removed`, and exactly zero where only rounding is left."""
    left = held - removed
    left[(np.abs(left) <= rounding(peak)) & (removed > 0)] = 0
    return left


def refuse_excess(weights: Floats, class_weights: Floats, peak: float) -> None:
    """(columns, classes) weights must lie between zero and the weight of their class."""
    wrong = (weights < 0) | (weights > class_weights * (1 + 1e-9) + rounding(peak))
    if wrong.any():
        raise NotHeld(int(np.argwhere(wrong)[0, 0]))


def checked(array: Any, shape: tuple[int, ...], dtype: type, limit: float = np.inf) -> Array:
    """A saved array of the given shape whose values lie in [0, limit)."""
    require(isinstance(array, np.ndarray) and array.shape == shape, "array shape")
    require(np.can_cast(array.dtype, dtype), "array type")
    require(((array >= 0) & (array < limit)).all(), "array value")
    return array.astype(dtype, copy=False)
