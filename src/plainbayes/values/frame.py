"""The user's X: named columns of equal length, in one of three layouts."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from plainbayes.base.arrays import Array, Ints
from plainbayes.values.column import Column, DateColumn, NumberColumn
from plainbayes.values.numbers import Numbers
from plainbayes.words.bags import has_repeats

Names = Sequence[Hashable]
_LONGEST_CELL = 40  # of a number or a date, as people write them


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

    def take(self, rows: Ints | slice) -> "Frame":
        """A frame of just these rows."""
        n_rows = len(range(self.n_rows)[rows] if isinstance(rows, slice) else rows)
        return self.mapped(lambda column: column.take(rows), n_rows)

    def mapped(self, change: Callable[[Column], Column], n_rows: int) -> "Frame":
        """With each column changed, when it is first used."""
        changed = Frame(self.names, n_rows, lambda position: change(self.column(position)))
        changed.is_documents = self.is_documents
        return changed

    def joined(self, others: Sequence["Frame"]) -> "Frame":
        """These rows and then those of others with the same columns, with no hold on any."""
        columns = [
            column.joined([other.column(j) for other in others]) if others else column.compact()
            for j, column in enumerate(self.columns)
        ]
        whole = Frame(self.names, sum(f.n_rows for f in (self, *others)), columns.__getitem__)
        whole.is_documents = any(frame.is_documents for frame in (self, *others))
        return whole

    def text_sizes(self) -> Ints:
        """Each row's bytes of text. Short strings are left out: elsewhere they may be typed."""
        sizes = np.zeros(self.n_rows, np.int64)
        for column in self.columns:
            if not isinstance(column, NumberColumn | DateColumn):
                own = column.sizes()
                sizes += own * (own > _LONGEST_CELL)
        return sizes

    @property
    def columns(self) -> list[Column]:
        """All of them, in order."""
        return [*map(self.column, range(len(self.names)))]

    @cached_property
    def memo(self) -> dict[Hashable, Any]:
        """For what a family derives from these columns once, and then uses block by block."""
        return {}

    @cached_property
    def numbers(self) -> Numbers:
        """All the columns as numbers."""
        return Numbers(self.names, [column.numbers() for column in self.columns])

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

    def take(self, rows: Ints | slice) -> Frame:
        return type(self)(self.names, self.matrix[rows])

    def text_sizes(self) -> Ints:
        return np.zeros(self.n_rows, np.int64)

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

    def text_sizes(self) -> Ints:
        return 6 * np.diff(self.matrix.indptr).astype(np.int64)  # its entries are like words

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
