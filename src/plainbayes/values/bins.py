"""Numbers cut into bins."""

from collections.abc import Sequence

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.compiling import lean_kernel
from plainbayes.values.numbers import LARGEST, Numbers, refuse_huge
from plainbayes.values.vocabulary import UNKNOWN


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
