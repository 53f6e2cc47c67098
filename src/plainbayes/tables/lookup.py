"""Evidence looked up by key: that of a level, or of a bin."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.compiling import inline, lean_kernel
from plainbayes.compiling.machine import LANES, in_all_lanes, load_lanes, prefetch, store_lanes
from plainbayes.tables.table import Arithmetic, Share, Table


class Gains(NamedTuple):
    """A sparse (keys, classes) matrix, laid out like a tally's cells so as to share their arrays.

    Key k's cells start at `rows[k, 0]` and number `rows[k, 1]`. A key with none is unknown.
    """

    rows: Ints
    labels: Ints
    values: Floats

    @classmethod
    def full(cls, values: Floats) -> "Gains":
        """From a dense matrix."""
        n_keys, n_classes = values.shape
        rows = np.full((n_keys, 3), n_classes, np.int32)
        rows[:, 0] = np.arange(n_keys) * n_classes
        return cls(rows, np.zeros(0, np.int32), np.ascontiguousarray(values).ravel())

    def knows(self, keys: Ints) -> Array:
        """Whether each key has cells."""
        known = keys >= 0
        known[known] = self.rows[keys[known], 1] > 0
        return known

    def add(self, keys: Ints, amounts: Floats, targets: Ints, sums: Floats) -> None:
        """Add each key's row, times its amount, to the row of `sums` that is its target."""
        _add_keys(self, keys.astype(np.int32), amounts, targets.astype(np.int64), sums)


@inline
def add_gains(gains: Gains, key: Any, amount: float, scores: Floats, row: int) -> Any:
    """Add `amount` times one key's cells to a row of scores. Returns how many cells those are."""
    first = np.int64(gains.rows[np.uint64(key), 0])
    size = gains.rows[np.uint64(key), 1]
    values = gains.values
    n_classes = scores.shape[1]
    if size == n_classes:
        label = 0
        amounts = in_all_lanes(amount)
        while label + LANES <= n_classes:
            at = row * n_classes + label
            added = amounts * load_lanes(values, first + label)
            store_lanes(scores, at, load_lanes(scores, at) + added)
            label += LANES
        for rest in range(LANES - 1):
            if label + rest < n_classes:
                gain = amount * values[np.uint64(first + label + rest)]
                scores[np.uint64(row), np.uint64(label + rest)] += gain
    else:
        for cell in range(np.uint64(first), np.uint64(first + size)):
            scores[np.uint64(row), np.uint64(gains.labels[cell])] += amount * values[cell]
    return size


@dataclass(eq=False)
class Lookup(Table):
    """Input j with the key k adds `base[j] + gains[k]`. It reads (inputs, rows) keys.

    A missing or unknown key adds nothing. With `all_known`, a key without cells adds the base.
    """

    gains: Gains
    base: Floats
    all_known: bool = False
    # From an input's position, the columns that share its evidence equally.
    owners: Callable[[int], list[int]] = lambda position: [position]

    def evidence(self, keys: Ints, position: int | Ints) -> Floats:
        """(keys, classes), for keys of the input at this position, or each at its own."""
        known = self.knows(keys).astype(np.float64)
        logs = known[:, None] * self.base[position]
        self.gains.add(keys, known, np.arange(len(keys)), logs)
        return logs

    def knows(self, keys: Ints) -> Array:
        """Whether each key is evidence."""
        return keys >= 0 if self.all_known else self.gains.knows(keys)

    def by_column(self, on: Arithmetic, block: Array) -> Iterator[Share]:
        for position, codes in enumerate(block):
            owners = self.owners(position)
            logs = on.look_up(partial(self.evidence, position=position), codes)
            yield owners, on.let(logs / len(owners)) if owners[1:] else logs

    def formula(self, on: Arithmetic, block: Array) -> Array:
        each = (partial(self.evidence, position=position) for position in range(len(block)))
        return on.total([*map(on.look_up, each, block)])

    def add(self, block: Ints, scores: Floats) -> None:
        _add_codes(block, self.gains, self.base, self.base.sum(axis=0), self.all_known, scores)

    def summed(self, keys: Ints, positions: Ints, weights: Floats, n_columns: int) -> Floats:
        """(columns, classes): `by_column` over rows, of which `weights` have each of these keys."""
        weights = weights * self.knows(keys)
        by_input = self.base * np.bincount(positions, weights, len(self.base))[:, None]
        self.gains.add(keys, weights, positions, by_input)
        sums = np.zeros((n_columns, by_input.shape[1]))
        for position, logs in enumerate(by_input):
            owners = self.owners(position)
            sums[owners] += logs / len(owners)
        return sums


@lean_kernel
def _add_codes(
    codes: Ints, gains: Gains, base: Floats, whole_base: Floats, all_known: bool, scores: Floats
) -> None:
    # An input at a time over a few rows: one row's additions would each wait for the last.
    for top in range(0, len(scores), 32):
        some = range(top, min(top + 32, len(scores)))
        for row in some:
            for label in range(scores.shape[1]):
                scores[np.uint64(row), label] += whole_base[label]
        for position in range(len(codes)):
            if len(gains.rows) > 20_000:  # beyond the processor's own cache
                for row in some:
                    later = codes[position, min(row + 32, len(scores) - 1)]
                    prefetch(gains.rows, 3 * np.int64(later))
                    key = max(codes[position, np.uint64(row)], 0)
                    prefetch(gains.values, gains.rows[np.uint64(key), 0])
            for row in some:
                key = codes[position, np.uint64(row)]
                is_known = key >= 0
                if is_known:
                    is_known = (add_gains(gains, key, 1.0, scores, row) > 0) | all_known
                if not is_known:
                    for label in range(scores.shape[1]):
                        scores[row, label] -= base[position, label]


@lean_kernel
def _add_keys(gains: Gains, keys: Ints, amounts: Floats, targets: Ints, sums: Floats) -> None:
    for i in range(len(keys)):
        if amounts[i]:
            add_gains(gains, keys[i], amounts[i], sums, targets[i])
