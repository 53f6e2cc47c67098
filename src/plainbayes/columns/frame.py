"""The user's X: named columns of equal length, in one of three layouts."""

from collections.abc import Callable, Container, Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from plainbayes.arrays import Array, Ints
from plainbayes.columns.bags import has_repeats
from plainbayes.columns.column import Column, NumberColumn, ObjectColumn
from plainbayes.columns.numbers import Numbers
from plainbayes.columns.values import as_boolean

Names = Sequence[Hashable]


class Frame:
    """Separate columns, each converted when first used. Unnamed ones are numbered from 0."""

    is_documents = False  # whether X was a bare list or series of documents

    def __init__(self, names: Names, n_rows: int, fetch: Callable[[int], Column]) -> None:
        self.names, self.n_rows, self._fetch = names, n_rows, fetch
        self._columns: dict[int, Column] = {}

    @classmethod
    def of(cls, columns: Sequence[Column]) -> "Frame":
        """From at least one column."""
        return cls([column.name for column in columns], len(columns[0]), columns.__getitem__)

    @classmethod
    def of_row(cls, names: Names, values: Sequence[Any]) -> "Frame":
        """From one value for each name."""
        return cls(names, 1, lambda position: Column(names[position], [values[position]]))

    def column(self, position: int) -> Column:
        """The column at a position."""
        if position not in self._columns:
            self._columns[position] = self._fetch(position)
        return self._columns[position]

    def select(self, positions: Sequence[int], names: Names) -> "Frame":
        """Some of the columns, under the names that the model has for them."""
        return Frame(names, self.n_rows, lambda position: self.column(positions[position]))

    def take(self, rows: Ints) -> "Frame":
        """A frame of just these rows."""
        return Frame(self.names, len(rows), lambda position: self.column(position).take(rows))

    @cached_property
    def memo(self) -> dict[Hashable, Any]:
        """For what a family derives from these columns once, and then uses block by block."""
        return {}

    @cached_property
    def numbers(self) -> Numbers:
        """All the columns as numbers."""
        return Numbers(self.names, [self.column(j).numbers() for j in range(len(self.names))])

    @property
    def is_uniform(self) -> bool:
        """Whether the container alone settles every column's family."""
        return False

    @property
    def is_numeric(self) -> bool:
        """Whether every column is stored as integers or floats."""
        columns = map(self.column, range(len(self.names)))
        return all(isinstance(c, NumberColumn) and c.source.dtype != bool for c in columns)


class MatrixFrame(Frame):
    """A 2-D array of numbers, which is worked on whole rather than column by column."""

    def __init__(self, names: Names, matrix: Any) -> None:
        self.names, self.n_rows, self.matrix = names, matrix.shape[0], matrix

    def column(self, position: int) -> Column:
        return NumberColumn(self.names[position], self.matrix[:, position])

    def select(self, positions: Sequence[int], names: Names) -> Frame:
        if positions == range(len(self.names)):
            return self if names == self.names else type(self)(names, self.matrix)
        return self._some(positions, names)

    def take(self, rows: Ints) -> Frame:
        return type(self)(self.names, self.matrix[rows])

    def _some(self, positions: Sequence[int], names: Names) -> Frame:
        return super().select(positions, names)

    @cached_property
    def numbers(self) -> Numbers:
        return Numbers(self.names, self.matrix)

    @property
    def is_numeric(self) -> bool:
        return self.matrix.dtype != bool

    @property
    def is_uniform(self) -> bool:
        return self.is_numeric


class SparseFrame(MatrixFrame):
    """A SciPy CSR matrix whose structure has been checked."""

    @property
    def is_uniform(self) -> bool:
        return True

    def column(self, position: int) -> Column:
        values: Array = self._by_column[:, [position]].toarray().ravel()
        return NumberColumn(self.names[position], values)

    def _some(self, positions: Sequence[int], names: Names) -> Frame:
        return SparseFrame(names, self.matrix[:, np.asarray(positions)])

    @cached_property
    def _by_column(self) -> Any:
        return self.matrix.tocsc()

    @cached_property
    def canonical(self) -> Any:
        """The matrix with no cell listed twice."""
        matrix = self.matrix
        # A vectorizer's rows are unsorted, which is harmless, and sorting them would be slow.
        if matrix.has_canonical_format or not has_repeats(
            matrix.indptr, matrix.indices, np.zeros(matrix.shape[1], matrix.indptr.dtype)
        ):
            return matrix
        summed = matrix.copy()
        summed.sum_duplicates()
        return summed


def with_booleans(frame: Frame, names: Container[Hashable]) -> Frame:
    """With 0 and 1 read as False and True in these columns."""

    def fetch(position: int) -> Column:
        column = frame.column(position)
        if frame.names[position] not in names:
            return column
        may_mix = type(column) in (Column, ObjectColumn)
        if not (may_mix or column.kind in ("integer", "float")):
            return column
        return Column(column.name, [*map(as_boolean, column.values(slice(0, len(column))))])

    if not any(name in names for name in frame.names):
        return frame
    return Frame(frame.names, frame.n_rows, fetch)
