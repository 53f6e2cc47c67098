"""What every tally can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy, deepcopy
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.base.codec import require

# The ids of the keys whose counts changed, or None if any may have.
Changed: TypeAlias = Ints | None


class NotHeld(Exception):
    """A subtraction that cannot be made. Carries the column's position, if known, and why."""

    def __init__(self, column: int | None, reason: str = "the model does not hold them") -> None:
        super().__init__(column, reason)
        self.column, self.reason = column, reason


class Tally(ABC):
    """`classes` and `columns` give, for each of the other tally's, its position in this one.

    A class at position -1 has no rows, and is left out.
    """

    _saved: ClassVar[tuple[str, ...]]  # the attributes that a file holds
    peak = 0.0  # the largest weight that was ever subtracted from, which bounds its rounding

    @abstractmethod
    def add(self, other: Self, classes: Ints, columns: Ints) -> Changed:
        """Add in place, at a cost that does not grow with the rows held. Never fails."""

    def plan_subtraction(
        self, other: Self, classes: Ints, class_weights: Floats
    ) -> Callable[[], Changed]:
        """Raise NotHeld, or return the step that subtracts, leaving `class_weights` of rows.

        A tally of fixed size tries it on a copy, and then takes the copy's place.
        """
        left = deepcopy(self)
        left.subtract(other, classes, class_weights)
        return lambda: vars(self).update(vars(left))

    def subtract(self, other: Self, classes: Ints, class_weights: Floats) -> None:
        """Subtract in place, or raise NotHeld and leave this tally spoiled."""
        raise NotImplementedError

    def content(self) -> dict[str, Any]:
        """Plain arrays, for saving, which later changes leave as they are."""
        content = {}
        for name in self._saved:
            if (part := getattr(self, name)) is not None:
                content[name] = part.content() if isinstance(part, Tally) else copy(part)
        return content

    def load(self, content: dict[str, Any]) -> None:
        """Validate `content` and fill this empty tally from it."""
        for name in self._saved:
            part = getattr(self, name)
            if isinstance(part, Tally):
                part.load(content[name])
            elif isinstance(part, np.ndarray):
                require(content[name].shape == part.shape, name)
                part[:] = np.asarray_chkfinite(content[name])
            elif part is not None:
                setattr(self, name, float(content[name]))

    @property
    def n_levels(self) -> int:
        """How many distinct levels or words it has met."""
        return 0

    @property
    def is_mostly_forgotten(self) -> bool:
        """Whether a fresh copy would be much smaller."""
        return False


def in_our_classes(theirs: Floats, classes: Ints, n_classes: int) -> Floats:
    """Another tally's (classes, ...) array, with our classes. Those that it lacks are zero."""
    ours = np.zeros((n_classes + 1, *theirs.shape[1:]))
    ours[classes] = theirs
    return ours[:-1]


def rounding(peak: float) -> float:
    """How far from zero a sum of fractional weights may end, having once been `peak`."""
    return min(1e-10 * peak, max(1e-3, 1e-14 * peak))


def difference(held: Floats, removed: Floats, peak: float) -> Floats:
    """`held - removed`, and exactly zero where only rounding is left."""
    left = held - removed
    left[(np.abs(left) <= rounding(peak)) & (removed > 0)] = 0
    return left


def refuse(wrong: Array, *reason: str) -> None:
    """Raise NotHeld for the first column in which anything of (classes, columns) is wrong."""
    if wrong.any():
        raise NotHeld(int(wrong.any(axis=0).argmax()), *reason)


def refuse_excess(weights: Floats, class_weights: Floats, peak: float) -> None:
    """(classes, columns) weights must lie between zero and the weight of their class."""
    refuse((weights < 0) | (weights > class_weights[:, None] * (1 + 1e-9) + rounding(peak)))
