"""The user's X: named columns of equal length, handed to families as tiles, bins or codes."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints, blocks, frozen
from plainbayes.compiling import lean_kernel
from plainbayes.errors import CellError
from plainbayes.values.column import Column, DateColumn, NumberColumn
from plainbayes.values.strings import UNKNOWN, Strings, Vocabulary, renumber

Names = Sequence[Hashable]
LARGEST = 1e100  # so that sums of squares stay finite
_TILE_CELLS = 1 << 17
_LONGEST_CELL = 40  # of a number or a date, as people write them


class Numbers:
    """Numeric columns as tiles: a few rows at a time, so that they stay in cache.

    A tile is C-ordered and read-only, and is a copy only where the source is not one already.
    """

    def __init__(self, names: Sequence[Hashable], source: Any) -> None:
        """`source` is a 2-D array, a CSR matrix, or a list of 1-D arrays."""
        self.names, self._source = names, source

    def tiles(self, rows: slice, keep: type = np.float64) -> Iterator[tuple[slice, Floats]]:
        """(which rows, their values in float64). A matrix of the type `keep` is left in it."""
        width = len(self.names)
        fewest = 16 if width <= _TILE_CELLS else 1
        size = max(_TILE_CELLS // width // 4 * 4, fewest)  # kernels take four rows at a time
        # Separate columns are stacked for several tiles, since each slice has its cost. Not a power
        # of two, which would make them collide in the cache.
        stacked = max(size, min(15 * size, 500)) if isinstance(self._source, list) else size
        for block in blocks(rows.stop, stacked, rows.start):
            matrix = self._matrix(block)
            dtype = keep if matrix.dtype == keep else np.float64
            for part in blocks(block.stop, size, block.start):
                tile = matrix[part.start - block.start :][:size]
                yield part, frozen(np.ascontiguousarray(tile, dtype))

    def _matrix(self, rows: slice) -> Array:
        if isinstance(self._source, list):
            return np.array([column[rows] for column in self._source], np.float64).T
        some = self._source[rows]
        return some if isinstance(some, np.ndarray) else some.toarray()


class Frame:
    """Separate columns, each converted when first used. Unnamed ones are numbered from 0."""

    is_documents = False  # whether X was a bare list or series of documents
    is_uniform = False  # whether the container alone settles every column's family

    def __init__(self, names: Names, n_rows: int, fetch: Callable[[int], Column]) -> None:
        self.names, self.n_rows, self._fetch = names, n_rows, fetch
        self._columns: dict[int, Column] = {}
        # For what a family derives from these columns once, and then uses block by block.
        self.memo: dict[Hashable, Any] = {}

    @classmethod
    def of(cls, columns: Sequence[Column]) -> "Frame":
        """A frame of at least one column."""
        return cls([column.name for column in columns], len(columns[0]), columns.__getitem__)

    @classmethod
    def of_row(cls, names: Names, values: Sequence[Any]) -> "Frame":
        """A frame of one row, from a value for each name."""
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
                cells = column.sizes()
                sizes += cells * (cells > _LONGEST_CELL)
        return sizes

    @property
    def columns(self) -> list[Column]:
        """All the columns, in order."""
        return [*map(self.column, range(len(self.names)))]

    @cached_property
    def numbers(self) -> Numbers:
        """All the columns as numbers."""
        return Numbers(self.names, [column.numbers() for column in self.columns])

    @property
    def is_numeric(self) -> bool:
        """Whether every column is stored as integers or floats."""
        columns = map(self.column, range(len(self.names)))
        return all(isinstance(c, NumberColumn) and c.source.dtype != bool for c in columns)


class MatrixFrame(Frame):
    """A 2-D array of numbers, which is worked on whole rather than column by column."""

    def __init__(self, names: Names, matrix: Any) -> None:
        self.names, self.n_rows, self.matrix, self.memo = names, matrix.shape[0], matrix, {}
        self.is_uniform = self.is_numeric or not isinstance(matrix, np.ndarray)

    def column(self, position: int) -> Column:
        return NumberColumn(self.names[position], self.matrix[:, position])

    def select(self, positions: Sequence[int], names: Names) -> Frame:
        if positions == range(len(self.names)):
            return self if names == self.names else type(self)(names, self.matrix)
        if isinstance(self, SparseFrame):
            return SparseFrame(names, self.matrix[:, positions])
        return super().select(positions, names)

    def take(self, rows: Ints | slice) -> Frame:
        return type(self)(self.names, self.matrix[rows])

    def text_sizes(self) -> Ints:
        return np.zeros(self.n_rows, np.int64)

    @cached_property
    def numbers(self) -> Numbers:
        return Numbers(self.names, self.matrix)

    @property
    def is_numeric(self) -> bool:
        return self.matrix.dtype != bool


class SparseFrame(MatrixFrame):
    """A SciPy CSR matrix whose structure has been checked."""

    def text_sizes(self) -> Ints:
        return 6 * np.diff(self.matrix.indptr).astype(np.int64)  # its entries are like words

    def column(self, position: int) -> Column:
        return NumberColumn(self.names[position], self._by_column[:, [position]].toarray().ravel())

    @cached_property
    def _by_column(self) -> Any:
        return self.matrix.tocsc()

    @cached_property
    def canonical(self) -> Any:
        """The matrix with no cell listed twice."""
        matrix = self.matrix
        # A vectorizer's rows are unsorted, which is harmless, and sorting them would be slow.
        if matrix.has_canonical_format or not _has_repeats(
            matrix.indptr, matrix.indices, np.zeros(matrix.shape[1], matrix.indptr.dtype)
        ):
            return matrix
        summed = matrix.copy()
        summed.sum_duplicates()
        return summed


@lean_kernel
def _has_repeats(bounds: Ints, keys: Ints, last_row: Ints) -> bool:
    """Whether any row lists a key twice. `last_row` starts as a zero for each key."""
    for row in range(1, len(bounds)):
        for key in keys[bounds[row - 1] : bounds[row]]:
            if last_row[key] == row:
                return True
            last_row[key] = row
    return False


def level_codes(frame: Frame, rows: slice, vocabulary: Vocabulary, add: bool) -> Ints:
    """(columns, rows) ids in a vocabulary that has a group for each column.

    An id is UNKNOWN where a value is missing or, unless `add`, unseen.
    """
    codes = small_integer_codes(frame, rows, vocabulary, add) if frame.is_numeric else None
    if codes is not None:
        return codes
    ids_of = vocabulary.add if add else vocabulary.find
    codes = np.empty((len(frame.names), rows.stop - rows.start), np.int32)
    for position, column in enumerate(frame.columns):
        texts, which = column.levels(rows)
        ids = ids_of(texts, np.array([position], np.int32))
        codes[position] = ids if which is None else which
        if which is not None:
            renumber(codes[position], ids)
    return codes


def small_integer_codes(
    frame: Frame, rows: slice, vocabulary: Vocabulary, add: bool
) -> Ints | None:
    """`level_codes` through a table instead of each value's text; None if a value has no place."""
    width, n_rows = len(frame.names), rows.stop - rows.start
    codes = np.empty((width, n_rows), np.int32)
    seen = np.zeros((width, max(256, 2 * n_rows, (1 << 16) // width)), bool)
    for part, tile in frame.numbers.tiles(rows, np.int64):
        if not _copy_small(tile, seen, codes, part.start - rows.start):
            return None
    columns, integers = np.divmod(np.flatnonzero(seen), seen.shape[1])
    ids_of = vocabulary.add if add else vocabulary.find
    ids = np.full((width, integers.max(initial=0) + 2), UNKNOWN, np.int32)  # the last is a gap's
    ids[columns, integers] = ids_of(Strings.from_integers(integers), columns.astype(np.int32))
    for position in range(width):
        renumber(codes[position], ids[position])
    return codes


@lean_kernel
def _copy_small(tile: Array, seen: Array, codes: Ints, first_row: int) -> bool:
    """Copy a tile into `codes`, and tick off its values. False if one is no position in `seen`."""
    for top in range(0, len(tile), 64):  # these rows stay in the nearest cache for every column
        for column in range(tile.shape[1]):
            for row in range(np.uint64(top), np.uint64(min(top + 64, len(tile)))):
                value, code = tile[row, column], UNKNOWN
                if 0 <= value < seen.shape[1] and value == int(value):
                    code = int(value)
                    seen[column, code] = True
                elif value == value:
                    return False
                codes[column, np.uint64(first_row + row)] = code
    return True


def refuse_cells(
    wrong: Array, tile: Floats, names: Sequence[Hashable], first_row: int, problem: str
) -> None:
    """Raise for the first cell of a tile that is marked `wrong`, if there is one."""
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        raise CellError(names[column], first_row + row, f"{tile[row, column]:g} {problem}")


def refuse_huge(tile: Floats, names: Sequence[Hashable], first_row: int) -> None:
    """Raise if a tile holds an infinite number, or one too large to work with."""
    problem = f"is infinite or too large; the limit is {LARGEST:g}."
    refuse_cells(np.abs(tile) > np.float64(LARGEST), tile, names, first_row, problem)


@lean_kernel
def all_within(values: Array, least: float, most: float) -> bool:
    """Whether every value is present and in this range."""
    wrong = 0
    for i in range(len(values)):
        wrong += not ((values[i] >= least) & (values[i] <= most))
    return wrong == 0


class Bins:
    """Rising cuts for each column. A value's bin is how many cuts lie below it."""

    def __init__(self, cuts: Sequence[Sequence[float] | Floats]) -> None:
        self.cuts = [np.asarray(column, np.float64) for column in cuts]
        self._flat = np.concatenate([np.append(column, np.inf) for column in self.cuts])
        # Bins are numbered through all the columns; column j's first is first_bins[j].
        self.first_bins = np.cumsum([0] + [len(column) + 1 for column in self.cuts])

    def codes(self, numbers: Numbers, rows: slice) -> Ints:
        """(columns, rows) bin numbers, UNKNOWN where a value is missing."""
        codes = np.empty((len(self.cuts), rows.stop - rows.start), np.int32)
        for part, tile in numbers.tiles(rows):
            scratch = np.empty(len(tile)), np.empty(len(tile), np.uint64)
            if _search(tile, self._flat, self.first_bins, *scratch, codes, part.start - rows.start):
                refuse_huge(tile, numbers.names, part.start)
        return codes


@lean_kernel
def _search(
    tile: Floats,
    cuts: Floats,
    first_bins: Ints,
    values: Floats,
    found: Array,
    codes: Ints,
    first_row: int,
) -> bool:
    """Binary search, a step for all rows at a time so that loads overlap. True if one is huge."""
    huge = False
    for column in range(tile.shape[1]):
        for row in range(len(tile)):
            values[row], found[row] = tile[row, column], first_bins[column]
            huge |= abs(values[row]) > LARGEST
        candidates = first_bins[column + 1] - first_bins[column]
        while candidates > 1:
            half = np.uint64(candidates // 2)
            for row in range(len(tile)):
                below = cuts[found[row] + half - np.uint64(1)] < values[row]
                found[row] += half * np.uint64(below)
            candidates -= candidates // 2
        for row in range(len(tile)):
            present = values[row] == values[row]
            codes[column, np.uint64(first_row + row)] = np.int32(found[row]) if present else UNKNOWN
    return huge
