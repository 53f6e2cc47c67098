"""Evidence looked up by level."""

import numpy as np

from plainbayes.arrays import Array, Floats, Ints
from plainbayes.columns.bins import Bins
from plainbayes.compiling import lean_kernel
from plainbayes.machine import prefetch
from plainbayes.tables.table import Gains, Table, add_gains


class Lookup(Table):
    """Column j holding level k adds `base[j] + gains[k]`. It reads (columns, rows) codes.

    A missing or unknown level adds nothing. With `all_known`, a level without cells adds the base.
    """

    bins: Bins | None = None  # where the levels are bins of numbers

    def __init__(self, gains: Gains, base: Floats, all_known: bool = False) -> None:
        self.gains, self.base, self.all_known = gains, base, all_known
        self._whole_base = base.sum(axis=0)

    def add(self, block: Ints, scores: Floats) -> None:
        _add_levels(block, *self.gains, self.base, self._whole_base, self.all_known, scores)

    def terms(self, block: Ints) -> Floats:
        """(columns, classes): what `add` sums for a block of one row."""
        return self.evidence(block[:, 0], np.arange(len(block)))

    def evidence(self, levels: Ints, columns: Ints) -> Floats:
        """(levels, classes), for levels of the given columns."""
        scores = np.zeros((len(levels), self.base.shape[1]))
        nothing = np.zeros((1, self.base.shape[1]))
        codes = np.array(levels, np.int32, ndmin=2)
        _add_levels(codes, *self.gains, nothing, nothing[0], True, scores)
        return scores + self.base[columns] * self.knows(levels)[:, None]

    def knows(self, levels: Ints) -> Array:
        """Whether each level is evidence."""
        known = levels >= 0
        if not self.all_known:
            known[known] = self.gains.rows[levels[known], 1] > 0
        return known


@lean_kernel
def _add_levels(
    codes: Ints, rows: Ints, labels: Ints, values: Floats,
    base: Floats, whole_base: Floats, all_known: bool, scores: Floats,
) -> None:  # fmt: skip
    # A column at a time over a few rows: one row's additions would each wait for the last.
    for top in range(0, len(scores), 32):
        some = range(top, min(top + 32, len(scores)))
        for row in some:
            for label in range(scores.shape[1]):
                scores[np.uint64(row), label] += whole_base[label]
        for column in range(len(codes)):
            if len(rows) > 20_000:  # beyond the processor's own cache
                for row in some:
                    prefetch(rows, 3 * np.int64(codes[column, min(row + 32, len(scores) - 1)]))
                    prefetch(values, rows[np.uint64(max(codes[column, np.uint64(row)], 0)), 0])
            for row in some:
                code = codes[column, np.uint64(row)]
                size = rows[np.uint64(code), 1] if code >= 0 else 0
                if size:
                    add_gains(rows[np.uint64(code), 0], size, 1.0, labels, values, scores, row)
                elif code < 0 or not all_known:
                    for label in range(scores.shape[1]):
                        scores[row, label] -= base[column, label]
