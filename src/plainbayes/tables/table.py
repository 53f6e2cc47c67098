"""What every shape of table can do, and the arithmetic that its formula is written in.

A formula is written once. Its values are NumPy arrays whose last axis is the rows, and it takes
from `on` whatever it needs beyond + - * /. To write SQL, the same formula is given one row, whose
arrays hold expressions in place of numbers.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.base.codec import InOrder, Shape, Within, encode
from plainbayes.compiling import lean_kernel
from plainbayes.values.labels import rows_by_code
from plainbayes.words.cut import Bags

# From keys to their (keys, classes) evidence. The key -1 has none.
KeyEvidence = Callable[[Ints], Floats]
# The positions of some columns, and their (columns, classes, rows) evidence. Evidence without the
# first axis goes to each of the columns alike.
Share = tuple[Any, Array]
# log(count + multiple × alpha), or one of the two parts of it that alpha=0 leaves.
SmoothedLog = Callable[[Any, Any], Floats]
# PostgreSQL stops where a product underflows, so numbers too small to matter are made zero.
NEGLIGIBLE = 1e-140


class Arithmetic:
    """The operations of formulas, on numbers. sql/score.py does each of them on expressions."""

    log: Callable[[Array], Array] = np.log
    exp: Callable[[Array], Array] = np.exp
    abs: Callable[[Array], Array] = np.abs

    def add(self, table: "Table", block: Any, scores: Array) -> None:
        """Add a table's evidence to (rows, classes) scores."""
        table.add(block, scores)

    def afford(self, n_terms: int) -> None:
        """Announce a long formula, so that SQL can refuse one that is too long before it starts."""

    def let(self, values: Array) -> Array:
        """Values that will be used more than once. SQL gives them names."""
        return values

    def flushed(self, values: Array, least: Any = NEGLIGIBLE) -> Array:
        """Values that will be multiplied. SQL takes those of a size under `least` for zero."""
        return values

    def if_above(self, values: Array, limit: Any, then: Any, otherwise: Any) -> Array:
        """`then` where the values pass the limit, and `otherwise` elsewhere."""
        return np.where(values > limit, then, otherwise)

    def if_missing(self, values: Array, then: Any, otherwise: Any) -> Array:
        """`then` where the values are missing, and `otherwise` elsewhere."""
        return np.where(np.isnan(values), then, otherwise)

    def clip(self, values: Array, low: Any, high: Any) -> Array:
        """The values, brought within these bounds."""
        return values.clip(low, high)

    def total(self, values: Any) -> Array:
        """The sum over the first axis."""
        return np.add.reduce(values)

    def greatest(self, values: Array) -> Array:
        """The maximum over the first axis."""
        return values.max(axis=0)

    def at_greatest(self, scores: Array, choices: Array) -> Array:
        """Of (choices, n, rows), each row's whose (choices, rows) score is the greatest."""
        return np.take_along_axis(choices, scores.argmax(axis=0)[None, None], 0)[0]

    def dot(self, weights: Floats, values: Array) -> Array:
        """The matrix product of constant weights with (n, rows) values."""
        return weights @ values

    def pick(self, by_key: Array, codes: Array, offsets: Any = 0) -> Array:
        """The constant at each code's key plus its offset. The key -1 picks the last."""
        return by_key.take(codes + offsets)

    def look_up(self, evidence: KeyEvidence, codes: Array) -> Array:
        """The (classes, rows) evidence of each row's key."""
        return evidence(codes).T

    def sum_over(self, evidence: KeyEvidence, bags: Any) -> Array:
        """The (classes, rows) evidence of each row's keys, times their amounts."""
        if not isinstance(bags, Bags):
            return (bags @ evidence(np.arange(bags.shape[1]))).T
        logs = evidence(bags.keys).T * bags.amounts
        rows = rows_of(bags.bounds)
        n_rows = len(bags.bounds) - 1
        return np.array([np.bincount(rows, of_class, n_rows) for of_class in logs])

    def count(self, is_counted: Array, bags: Any) -> Array:
        """How many of each row's keys are marked in `is_counted`."""
        counts = np.zeros(len(bags.bounds) - 1)
        if len(is_counted):
            _count(bags.bounds, bags.keys, is_counted, counts)
        return counts

    def spread(self, bags: Any, n_keys: int) -> Array:
        """(keys, rows): the amount of each key in each row."""
        if not isinstance(bags, Bags):
            return bags.T
        amounts = np.zeros((n_keys + 1, len(bags.bounds) - 1))  # unknown keys go to the last
        np.add.at(amounts, (bags.keys, rows_of(bags.bounds)), bags.amounts)
        return amounts[:-1]

    def by_gaps(self, tile: Array) -> Iterator[tuple[Array, Ints]]:
        """The rows of a tile that have the same columns, with a mask of those columns."""
        patterns, which = np.unique(np.isnan(tile), axis=0, return_inverse=True)
        return ((~patterns[pattern], rows) for pattern, rows in rows_by_code(which))


NUMBERS = Arithmetic()


def rows_of(bounds: Ints) -> Ints:
    """The row of each key in some bags."""
    return np.arange(len(bounds) - 1).repeat(np.diff(bounds))


@lean_kernel
def _count(bounds: Ints, keys: Ints, is_counted: Array, counts: Floats) -> None:
    for row in range(len(counts)):
        count = 0
        for key in keys[bounds[row] : bounds[row + 1]]:
            # Without a branch, which would often be mispredicted.
            count += (key >= 0) & is_counted[np.uint64(max(key, 0))]
        counts[row] = count


class Table:
    """Turns a block of rows into log evidence. A block has the form that the shape reads.

    A new shape need only give `formula` or, if it reads several columns, `by_column`.

    With alpha=0 some factors are zero. The table then holds what is left of each once the
    vanishing alpha is taken out, and `zeros`, its twin, counts them.
    """

    zeros: Self | None = None
    # What `Family.evidence_learned` gave. It is kept here since each change makes a new table.
    learned: Floats | None = None

    def formula(self, on: Arithmetic, block: Any) -> Array:
        """The (classes, rows) evidence."""
        shares = [
            np.broadcast_to(evidence, (len(columns), *evidence.shape[-2:]))
            for columns, evidence in self.by_column(on, block)
        ]
        return on.total(np.concatenate(shares))

    def by_column(self, on: Arithmetic, block: Any) -> Iterator[Share]:
        """The same evidence, shared out among the columns."""
        yield [0], self.formula(on, block)

    def add(self, block: Any, scores: Floats) -> None:
        """Add the formula to (rows, classes) scores. A shape may do that faster with a kernel."""
        scores += self.formula(NUMBERS, block).T

    def exactly_by_column(self, on: Arithmetic, block: Any) -> Iterator[Share]:
        """`by_column`, and minus infinity wherever alpha=0 makes a factor zero."""
        yield from self.by_column(on, block)
        for columns, n_zeros in self.zeros.by_column(on, block) if self.zeros else ():
            yield columns, on.if_above(n_zeros, 1e-9, -np.inf, 0.0)

    def exactly(self, read: Callable[[Any], Floats]) -> Floats:
        """`read(table)`, with minus infinity wherever alpha=0 makes a factor zero."""
        return np.where(read(self.zeros) > 1e-9, -np.inf, read(self)) if self.zeros else read(self)


def smoothed_log(alpha: float) -> SmoothedLog:
    """The finite part: at alpha=0, a count of zero leaves log(multiple)."""
    if alpha > 0:
        return lambda count, multiple: np.log(count + multiple * alpha)
    return lambda count, multiple: np.log(np.where(count > 0, count, multiple))


def vanishes(count: Any, multiple: Any) -> Floats:
    """The other part: 1 where, at alpha=0, the factor is zero."""
    return np.asarray(count <= 0, np.float64)


Weight = Annotated[float, Within(0, 1e9)]


class Sliding(Table, ABC):
    """A table that has other evidence for rows that leave columns out."""

    @abstractmethod
    def given(self, on: Arithmetic, block: Any) -> Array:
        """(columns, rows): 1 where a value is there and is one that the table knows, else 0."""

    def alone(self, on: Arithmetic, block: Any) -> Iterator[Share]:
        """Each column's evidence when no other is given."""
        return self.by_column(on, block)


@dataclass(frozen=True, eq=False)
class PartialRows(InOrder):
    """Each sequence follows the columns of the sliding tables, part by part."""

    steps: Annotated[Sequence[Weight], Shape("columns")]  # how far a column's absence slides a row
    slack: Weight  # taken off, so that gaps like those of the rows tuned on slide nothing
    scales: Annotated[Sequence[Weight], Shape("columns")]  # of a column's evidence by itself
    overlaps: Annotated[  # for each column: (another, how much of it that one repeats)
        Sequence[Sequence[tuple[Annotated[int, Within(0, "columns")], Weight]]], Shape("columns")
    ]

    def __eq__(self, other: object) -> bool:
        return encode(self) == encode(other)  # to which a list and a tuple are alike

    def slides(self, given: Array, on: Arithmetic = NUMBERS) -> Array:
        """From 0 to 1 for each row, by which of its (columns, rows) values are given."""
        return on.let(on.clip(on.let(on.dot(self._steps, 1 - given) - self.slack), 0.0, 1.0))

    def weights(self, given: Array, on: Arithmetic = NUMBERS) -> Array:
        """(columns, rows): the weight of each column's own evidence, beside the others given."""
        weights = given * np.array(self.scales, np.float64)[:, None]
        for column, overlaps in enumerate(self.overlaps):
            if overlaps:
                others, shares = zip(*overlaps, strict=True)
                weights[column] /= 1 + on.dot(np.array(shares), given[list(others)])
        return on.let(weights)

    def blame(self, given: Array, on: Arithmetic) -> Array:
        """(columns, rows): each column's share in a row's slide."""
        absences = (1 - given) * self._steps[:, None]
        return absences * on.let(1 / (on.total(absences) + 1e-100))

    @cached_property
    def _steps(self) -> Floats:
        return np.array(self.steps)
