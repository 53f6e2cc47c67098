"""Numeric columns as tiles, a few rows at a time so that they stay in cache, and cut into bins."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints, blocks, frozen
from plainbayes.compiling import lean_kernel
from plainbayes.errors import CellError
from plainbayes.values.strings import UNKNOWN

LARGEST = 1e100  # so that sums of squares stay finite
_TILE_CELLS = 1 << 17


class Numbers:
    """Hands out C-ordered, read-only tiles, copying only where the source is not one already."""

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
    tile: Floats, cuts: Floats, first_bins: Ints, values: Floats, found: Array,
    codes: Ints, first_row: int,
) -> bool:  # fmt: skip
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
