"""Categories that come as the codes 0, 1, 2, … of an ordinal encoder."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.compiling import lean_kernel
from plainbayes.errors import SettingError
from plainbayes.families.categorical import Categorical, require_integers
from plainbayes.families.family import Earlier, Fitted, Smoothing
from plainbayes.families.inputs import Coded
from plainbayes.families.transform import Allowed
from plainbayes.tables.lookup import Lookup
from plainbayes.tallies.key_counts import LevelCounts
from plainbayes.values.frame import Frame, MatrixFrame, level_codes, small_integer_codes
from plainbayes.values.numbers import refuse_cells
from plainbayes.values.strings import FIRST_GROUP, UNKNOWN, Strings, Vocabulary

MOST_CATEGORIES = 100_000_000
_NO_ROWS = 0  # the key that stands for any category that no row has had
_PROBLEM = "is no code. Negative values in data passed to CategoricalNB (input X)."
_CODES = Allowed(math.nextafter(-1, 0), math.inf, _PROBLEM)


class CodeLookup(Lookup):
    """Column j has `n_categories[j]` codes. Its first ones' keys begin at `keys[starts[j]]`."""

    n_categories: Ints
    starts: Ints
    keys: Ints

    def keys_in(self, column: int) -> Ints:
        """The key of each of a column's categories."""
        keys = self.keys[self.starts[column] : self.starts[column + 1]]
        return np.pad(keys, (0, self.n_categories[column] - len(keys)))


@dataclass(frozen=True)
class SklearnCategorical(Categorical):
    """A column's levels run from 0 to its largest code, and number at least `min_categories`.

    That is one number, or one for each column. A code's fraction is dropped.
    """

    identifier = "sklearn.categorical"
    levels: None = field(default=None, repr=False)
    min_categories: int | Sequence[int] = 0

    def __post_init__(self) -> None:
        least = np.asarray(self.min_categories)
        if least.dtype.kind not in "iu":
            raise SettingError(
                f"'min_categories' should have integral type. Got {least.dtype} instead."
            )
        plain = least.astype(np.int64).tolist()
        object.__setattr__(self, "min_categories", tuple(plain) if least.ndim else plain)

    def tally(self, n_columns: int, n_classes: int) -> LevelCounts:
        if np.shape(self.min_categories) not in ((), (1,), (n_columns,)):
            raise SettingError(
                f"'min_categories' should have shape ({n_columns},) when an array-like is "
                f"provided. Got {np.shape(self.min_categories)} instead."
            )
        tally = super().tally(n_columns, n_classes)
        tally.declare(Strings.of(["no rows"]), FIRST_GROUP)
        return tally

    def check_saved(self, tally: LevelCounts) -> None:
        require_integers(tally, 0, MOST_CATEGORIES + 1)

    def codes(self, frame: Frame, rows: slice, vocabulary: Vocabulary, add: bool) -> Ints:
        codes = small_integer_codes(frame, rows, vocabulary, add)
        if codes is not None:
            return codes
        whole = np.empty((rows.stop - rows.start, len(frame.names)))
        for part, tile in frame.numbers.tiles(rows):
            _CODES.refuse_others(tile, frame.names, part.start)
            problem = f"is too large for a category's code; the limit is {MOST_CATEGORIES:,}."
            refuse_cells(tile > MOST_CATEGORIES, tile, frame.names, part.start, problem)
            np.trunc(tile, whole[part.start - rows.start : part.stop - rows.start])
        return level_codes(MatrixFrame(frame.names, whole), slice(0, len(whole)), vocabulary, add)

    def n_levels(self, tally: LevelCounts) -> Ints:
        return np.maximum(_held(tally)[-1], self.min_categories)

    def table(
        self, tally: LevelCounts, smoothing: Smoothing, earlier: Earlier | None = None
    ) -> CodeLookup:
        keys, codes, sizes = _held(tally)
        plain = super().table(tally, smoothing, earlier)
        table = CodeLookup(plain.gains, plain.base, all_known=True)
        table.n_categories = np.maximum(sizes, self.min_categories)
        table.starts = np.append(0, np.cumsum(sizes))
        table.keys = np.zeros(table.starts[-1], np.int32)  # all _NO_ROWS, and no page is touched
        table.keys[table.starts[tally.groups[keys]] + codes] = keys
        table.zeros = plain.zeros and replace(plain.zeros, all_known=True)  # type: ignore[assignment]
        return table

    def row_cost(self, frame: Frame) -> float:
        return 4 * len(frame.numbers.names)

    def blocks(self, frame: Frame, rows: slice, fitted: Fitted) -> Iterator[tuple[slice, Ints]]:
        table = fitted.table
        for part, tile in frame.numbers.tiles(rows, np.int64):
            keys = np.empty(tile.shape[::-1], np.int32)
            if not _find_keys(tile, table.n_categories, table.starts, table.keys, keys):
                _CODES.refuse_others(tile, frame.names, part.start)
            yield part, keys

    def inputs(self, fitted: Fitted) -> list[Coded]:
        keys_in = fitted.table.keys_in
        return [Coded(name, keys_in(j), allowed=_CODES) for j, name in enumerate(fitted.names)]


def category_counts(fitted: Fitted, column: int) -> Floats:
    """(categories, classes) counts."""
    return fitted.tally.cells.dense(fitted.table.keys_in(column))


def log_likelihoods(fitted: Fitted, column: int) -> Floats:
    """(categories, classes) log P(category | class)."""
    keys = fitted.table.keys_in(column)
    return fitted.table.exactly(lambda table: table.evidence(keys, column))


def _held(tally: LevelCounts) -> tuple[Ints, Ints, Ints]:
    """The keys that have counts, their codes, and for each column its largest code plus one."""
    keys = tally.cells.live_keys()
    codes = tally.vocabulary.strings(keys).to_integers()
    sizes = np.zeros(len(tally.cells.totals), np.int64)
    np.maximum.at(sizes, tally.groups[keys], codes + 1)
    return keys, codes, sizes


@lean_kernel
def _find_keys(tile: Array, n_categories: Ints, starts: Ints, keys: Ints, found: Ints) -> bool:
    """Fill (columns, rows) `found`. False if a value may be wrong, and is taken as unknown."""
    doubtful = False
    for column in range(tile.shape[1]):
        start, held = starts[column], starts[column + 1] - starts[column]
        for row in range(len(tile)):
            value = tile[row, column]
            if -1 < value < held:
                found[column, row] = keys[np.uint64(start + int(value))]
            else:
                found[column, row] = _NO_ROWS if -1 < value < n_categories[column] else UNKNOWN
                doubtful |= (value <= -1) | (value > MOST_CATEGORIES)
    return not doubtful
