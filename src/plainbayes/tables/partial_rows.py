"""How a tuned model scores a row that leaves columns out.

The tuned weights suit whole rows: a column that another one repeats has little weight, and a
combination is lost with any of its members. So as more of the evidence goes absent, a row's score
*slides* from the tuned one to the sum of what each column given says *alone*, less their overlap.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from plainbayes.base.arrays import Array, Floats
from plainbayes.base.codec import InOrder, Shape, Within, encode
from plainbayes.tables.table import NUMBERS, Arithmetic, Share, Table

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
