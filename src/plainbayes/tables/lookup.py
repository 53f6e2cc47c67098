"""Evidence looked up by level."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.compiling import lean_kernel
from plainbayes.machine import prefetch
from plainbayes.tables.table import Gains, Table, add_gains
from plainbayes.values.bins import Bins


class Lookup(Table):
    """Column j holding level k adds `base[j] + gains[k]`. It reads (columns, rows) codes.

    A missing or unknown level adds nothing. With `all_known`, a level without cells adds the base.
    """

    bins: Bins | None = None  # where the levels are bins of numbers
    # For each row of codes, the family's columns that share its evidence equally. Without this,
    # each column has the same number of rows, in order.
    owners: Sequence[Sequence[int]] | None = None

    def __init__(self, gains: Gains, base: Floats, all_known: bool = False) -> None:
        self.gains, self.base, self.all_known = gains, base, all_known
        self._whole_base = base.sum(axis=0)

    def add(self, block: Ints, scores: Floats) -> None:
        _add_levels(block, *self.gains, self.base, self._whole_base, self.all_known, scores)

    def add_by_column(self, block: Ints, out: Floats) -> None:
        n_columns, flat = out.shape[1], out.reshape(-1, out.shape[2])
        shares = self._shares(n_columns)
        _add_shares(block, *shares, *self.gains, self.base, self.all_known, n_columns, flat)

    def summed_by_column(
        self, levels: Ints, columns: Ints, weights: Floats, n_columns: int
    ) -> Floats:
        """`add_by_column`, summed over rows of which `weights` hold each of these levels."""
        weights, sums = weights * self.knows(levels), np.zeros_like(self.base)
        _sum_levels(levels.astype(np.int32), columns.astype(np.int32), weights, *self.gains, sums)
        sums += self.base * np.bincount(columns, weights, len(sums))[:, None]
        terms, owners, shares = self._shares(n_columns)
        out = np.zeros((n_columns, sums.shape[1]))
        np.add.at(out, owners, sums[terms] * shares[:, None])
        return out

    def _shares(self, n_columns: int) -> tuple[Ints, Ints, Floats]:
        """Each pair of a row of codes and a column that owns some of it, and how much."""
        terms = np.arange(len(self.base))
        if self.owners is None:
            return terms, terms * n_columns // len(terms), np.ones(len(terms))
        sizes = np.array([*map(len, self.owners)], np.int64)
        owners = np.fromiter(chain.from_iterable(self.owners), np.int64)
        return terms.repeat(sizes), owners, 1 / sizes.repeat(sizes)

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


@lean_kernel
def _add_shares(
    codes: Ints, terms: Ints, owners: Ints, shares: Floats, rows: Ints, labels: Ints,
    values: Floats, base: Floats, all_known: bool, n_columns: int, out: Floats,
) -> None:  # fmt: skip
    """`out` is (rows × columns, classes)."""
    for top in range(0, codes.shape[1], 32):
        for i in range(len(terms)):
            term, share = terms[i], shares[i]
            for row in range(top, min(top + 32, codes.shape[1])):
                code, at = codes[term, np.uint64(row)], row * n_columns + owners[i]
                if code >= 0 and (rows[np.uint64(code), 1] or all_known):
                    start, size = rows[np.uint64(code), 0], rows[np.uint64(code), 1]
                    add_gains(start, size, share, labels, values, out, at)
                    for label in range(out.shape[1]):
                        out[np.uint64(at), label] += share * base[term, label]


@lean_kernel
def _sum_levels(
    levels: Ints, columns: Ints, weights: Floats, rows: Ints, labels: Ints, values: Floats,
    sums: Floats,
) -> None:  # fmt: skip
    for i in range(len(levels)):
        if weights[i]:
            start, size = rows[levels[i], 0], rows[levels[i], 1]
            add_gains(start, size, weights[i], labels, values, sums, columns[i])
