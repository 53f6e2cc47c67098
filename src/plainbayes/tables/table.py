"""What the shapes share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.compiling import inline
from plainbayes.machine import LANES, in_all_lanes, load_lanes, store_lanes


class Table(ABC):
    """Turns a block of rows, in the form that its shape reads, into log evidence.

    With alpha=0 some factors are zero. The table then holds what is left of each once the
    vanishing alpha is taken out, and `zeros`, its twin, counts them.
    """

    zeros: Self | None = None

    @abstractmethod
    def add(self, block: Any, scores: Floats) -> None:
        """Add each row's log evidence to (rows, classes) scores."""

    def add_by_column(self, block: Any, out: Floats) -> None:
        """Add the same evidence to (rows, columns, classes), shared out among its columns."""
        if out.shape[1] != 1:
            raise NotImplementedError(f"{type(self).__name__} needs its own add_by_column.")
        self.add(block, out[:, 0])


SomeTable = TypeVar("SomeTable", bound=Table)
# log(count + multiple × alpha), or one of the two parts of it that alpha=0 leaves.
SmoothedLog = Callable[[Any, Any], Floats]


def smoothed_log(alpha: float) -> SmoothedLog:
    """The finite part: at alpha=0, a count of zero leaves log(multiple)."""
    if alpha > 0:
        return lambda count, multiple: np.log(count + multiple * alpha)
    return lambda count, multiple: np.log(np.where(count > 0, count, multiple))


def vanishes(count: Any, multiple: Any) -> Floats:
    """The other part: 1 where, at alpha=0, the factor is zero."""
    return np.asarray(count <= 0, np.float64)


def with_zeros(build: Callable[[SmoothedLog], SomeTable], alpha: float) -> SomeTable:
    """Build a table from a formula that is a sum of smoothed logs, and its twin if needed."""
    table = build(smoothed_log(alpha))
    if alpha == 0:
        table.zeros = build(vanishes)
    return table


class Gains(NamedTuple):
    """A sparse (keys, classes) matrix, laid out like a tally's cells so as to share their arrays.

    Key k's cells start at `rows[k, 0]` and number `rows[k, 1]`. A key with none is unknown.
    """

    rows: Ints
    labels: Ints
    values: Floats

    @classmethod
    def full(cls, values: Floats) -> "Gains":
        """From a dense matrix."""
        n_keys, n_classes = values.shape
        rows = np.full((n_keys, 3), n_classes, np.int32)
        rows[:, 0] = np.arange(n_keys) * n_classes
        return cls(rows, np.zeros(0, np.int32), np.ascontiguousarray(values).ravel())


@inline
def add_gains(
    start: Any, size: Any, amount: float, labels: Ints, values: Floats, scores: Floats, row: int
) -> None:
    """Add `amount` times one key's cells to a row of scores."""
    first, n_classes = np.int64(start), scores.shape[1]
    if size == n_classes:
        label, amounts = 0, in_all_lanes(amount)
        while label + LANES <= n_classes:
            at = row * n_classes + label
            gains = amounts * load_lanes(values, first + label)
            store_lanes(scores, at, load_lanes(scores, at) + gains)
            label += LANES
        for rest in range(LANES - 1):
            if label + rest < n_classes:
                gain = amount * values[np.uint64(first + label + rest)]
                scores[np.uint64(row), np.uint64(label + rest)] += gain
    else:
        for cell in range(np.uint64(first), np.uint64(first + size)):
            scores[np.uint64(row), np.uint64(labels[cell])] += amount * values[cell]


class Sliding(Table):
    """A table with other evidence for rows that leave columns out; see model/partial_rows.py."""

    @property
    def alone(self) -> Table:
        """Each column's evidence when no other is given."""
        return self

    @abstractmethod
    def given(self, block: Any) -> Array:
        """(columns, rows): whether each value is there, and is one that the table knows."""

    @abstractmethod
    def slide(self, block: Any, slides: Floats, weights: Floats, scores: Floats) -> None:
        """Take `slides` of each row's evidence off, and add the columns' own by these weights."""
