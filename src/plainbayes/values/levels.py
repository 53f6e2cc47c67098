"""Categorical columns as codes: ids in a vocabulary that has one group for each column."""

import numpy as np

from plainbayes.base.arrays import Array, Ints, frozen
from plainbayes.compiling import lean_kernel
from plainbayes.values.frame import Frame
from plainbayes.values.strings import Strings
from plainbayes.values.vocabulary import UNKNOWN, Vocabulary

_NOT_ASKED, _WANTED = -2, -3
_FEWEST_IDS, _IDS_A_ROW = 256, 2  # for each column, in the table of small integers


def level_codes(frame: Frame, rows: slice, vocabulary: Vocabulary, add: bool) -> Ints:
    """(columns, rows) ids, UNKNOWN where a value is missing or, unless `add`, unseen."""
    codes = small_integer_codes(frame, rows, vocabulary, add) if frame.is_numeric else None
    if codes is not None:
        return codes
    number = vocabulary.add if add else vocabulary.find
    codes = np.empty((len(frame.names), rows.stop - rows.start), np.int32)
    for position in range(len(codes)):
        texts, which = frame.column(position).levels(rows)
        found = number(texts, np.array([position], np.int32))
        if which is None:
            codes[position] = found
        else:
            _spread(found, frozen(np.ascontiguousarray(which, np.int32)), codes[position])
    return codes


def small_integer_codes(
    frame: Frame, rows: slice, vocabulary: Vocabulary, add: bool
) -> Ints | None:
    """`level_codes` through a table instead of each value's text; None if a value has no place."""
    number = vocabulary.add if add else vocabulary.find
    width, n_rows = len(frame.names), rows.stop - rows.start
    codes = np.empty((width, n_rows), np.int32)
    ids = np.full((width, _FEWEST_IDS), _NOT_ASKED, np.int32)
    most = max(_FEWEST_IDS, _IDS_A_ROW * n_rows, (1 << 16) // width)
    for part, tile in frame.numbers.tiles(rows, np.int64):
        wanted = np.empty((2, tile.size), np.int32)
        while found := _code_small(tile, ids, codes, part.start - rows.start, wanted):
            if found > 0:
                columns, integers = wanted[:, :found]
                ids[columns, integers] = number(Strings.from_integers(integers), columns)
                continue
            largest = np.fmax.reduce(tile, axis=None)
            if not ids.shape[1] <= largest < most:
                return None
            known = np.where(ids == _WANTED, _NOT_ASKED, ids)
            ids = np.full((width, int(1.5 * largest)), _NOT_ASKED, np.int32)
            ids[:, : known.shape[1]] = known
    return codes


@lean_kernel
def _spread(ids: Ints, which: Ints, codes: Ints) -> None:
    """`ids[which]`, which NumPy would first widen."""
    for row in range(len(codes)):
        codes[row] = ids[which[row]]


@lean_kernel
def _code_small(tile: Array, ids: Ints, codes: Ints, first_row: int, wanted: Ints) -> int:
    """Look each cell up in `ids`, and list in `wanted` the (column, integer) pairs not yet there.

    Returns how many those are, or -1 if a value is no position in `ids`.
    """
    found, size = 0, ids.shape[1]
    for top in range(0, len(tile), 64):  # these rows stay in the nearest cache for every column
        for column in range(np.uint64(tile.shape[1])):
            for row in range(np.uint64(top), np.uint64(min(top + 64, len(tile)))):
                value, code = tile[row, column], UNKNOWN
                if 0 <= value < size and value == np.int64(value):
                    integer = np.uint64(np.int64(value))
                    code = ids[column, integer]
                    if code == _NOT_ASKED:
                        ids[column, integer] = _WANTED
                        wanted[0, found], wanted[1, found] = column, integer
                        found += 1
                elif value == value:
                    return -1
                codes[column, np.uint64(first_row) + row] = code
    return found
