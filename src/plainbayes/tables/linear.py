"""Evidence that is linear in counts: of words, of tags, or in columns of counts."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints, one_blas_thread
from plainbayes.compiling import lean_kernel
from plainbayes.compiling.machine import LANES, in_all_lanes, load_lanes, prefetch, store_lanes
from plainbayes.tables.lookup import Gains, add_gains
from plainbayes.tables.table import Arithmetic, Share, Table
from plainbayes.words.cut import Bags

_CELLS_A_TOKEN = 2  # a dense table of up to this size repays its building within the batch
_CLASSES_AT_ONCE = 6 * LANES  # as many sums as stay in registers


class Amounts(NamedTuple):
    """What a linear table reads: bags of keys, or a dense (rows, keys) tile."""

    present: Any
    missing: Any = None  # the same, of the columns whose values are missing
    missing_rows: Array | None = None  # rows that have no document at all
    batch_tokens: int = 0  # the keys in this block and all that are scored with it, if known


@dataclass(eq=False)
class Linear(Table):
    """Each occurrence of key k adds `gains[k] + per_token + per_key[k]`; each row adds `bias`.

    Split like this, learning a message changes only its own keys and `per_token`. If `n_keys` is
    given, each key is a column, and is known even without cells. A column that is missing adds its
    `if_missing`, which takes back its part of the bias.
    """

    gains: Gains
    per_token: Floats
    n_keys: int | None = None
    per_key: Floats = field(default_factory=lambda: np.zeros(0))
    bias: Floats | None = None
    if_missing: "Linear | None" = None

    def evidence(self, keys: Ints) -> Floats:
        """(keys, classes): what one occurrence of each key adds."""
        logs = np.zeros((len(keys), len(self.per_token)))
        self._add_by_cell(Bags(np.arange(len(keys) + 1), keys.astype(np.int32)), logs)
        return logs

    @property
    def dense(self) -> Floats:
        """The evidence of every column."""
        return self._padded[: self.n_keys]

    @cached_property
    def _padded(self) -> Floats:
        return padded(self.evidence(np.arange(self.n_keys or 0)))

    def formula(self, on: Arithmetic, block: Amounts) -> Array:
        logs = on.sum_over(self.evidence, block.present)
        if self.bias is not None:
            missing_rows = np.zeros(1) if block.missing_rows is None else block.missing_rows
            logs = logs + on.if_above(missing_rows, 0, 0.0, self.bias[:, None])
        if self.if_missing and block.missing is not None:
            logs = logs + on.sum_over(self.if_missing.evidence, block.missing)
        return logs

    def by_column(self, on: Arithmetic, block: Amounts) -> Iterator[Share]:
        if self.n_keys is None:  # the words of one column
            yield [0], self.formula(on, block)
            return
        logs = on.spread(block.present, self.n_keys)[:, None] * self.dense[..., None]
        if self.if_missing:
            gaps = 0 if block.missing is None else on.spread(block.missing, self.n_keys)[:, None]
            logs = logs + (gaps - 1) * self.if_missing.dense[..., None]
        yield np.arange(self.n_keys), logs

    def add(self, block: Amounts, scores: Floats) -> None:
        present, missing, missing_rows, batch_tokens = block
        if not isinstance(present, Bags):
            scores += _product(present, self.dense)
        elif 0 < (self.n_keys or 0) * scores.shape[1] <= _CELLS_A_TOKEN * batch_tokens:
            add_dense(present, self._padded, scores)
        else:
            self._add_by_cell(present, scores)
        if self.bias is not None:
            scores[slice(None) if missing_rows is None else ~missing_rows] += self.bias
        if self.if_missing and missing is not None:
            self.if_missing.add(Amounts(missing), scores)

    def _add_by_cell(self, bags: Bags, scores: Floats) -> None:
        _add_bags(bags, self.gains, self.per_token, self.per_key, self.n_keys is not None, scores)


_product = one_blas_thread(np.matmul)


def padded(table: Floats, before: int = 0) -> Floats:
    """A copy for `add_dense`, with so many rows of zeros before it and some after.

    That reads whole lanes, and so past the end of the last row. The copy starts on a cache line.
    """
    shape = before + len(table) + 2 * LANES, table.shape[1]
    memory = np.zeros(math.prod(shape) + 8)
    start = -memory.ctypes.data % 64 // 8
    copy = memory[start : start + math.prod(shape)].reshape(shape)
    copy[before : before + len(table)] = table
    return copy


def add_dense(bags: Bags, table: Floats, scores: Floats) -> None:
    """`scores += bags @ table`, twice as fast as SciPy. A key that is no row adds nothing."""
    _add_dense(bags, table, np.empty(_CLASSES_AT_ONCE), scores)


@lean_kernel
def _add_dense(bags: Bags, table: Floats, sums: Floats, scores: Floats) -> None:
    bounds, keys, amounts = bags
    n_keys, n_classes = table.shape
    step = np.uint64(len(amounts) > 1)
    last = np.uint64(len(keys) - 1)
    for row in range(len(scores)):
        for first in range(0, n_classes, _CLASSES_AT_ONCE):
            left = min(_CLASSES_AT_ONCE, n_classes - first)
            s0 = s1 = s2 = s3 = s4 = s5 = in_all_lanes(0.0)
            for token in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
                soon = np.int64(keys[min(token + np.uint64(16), last)]) * n_classes + first
                prefetch(table, soon)
                if np.uint64(keys[token]) >= np.uint64(n_keys):
                    continue
                at = np.int64(keys[token]) * n_classes + first
                amount = in_all_lanes(np.float64(amounts[token * step]))
                s0 += amount * load_lanes(table, at)
                if left > LANES:
                    prefetch(table, soon + left - 1)
                    s1 += amount * load_lanes(table, at + LANES)
                if left > 2 * LANES:
                    prefetch(table, soon + 8)
                    s2 += amount * load_lanes(table, at + 2 * LANES)
                    s3 += amount * load_lanes(table, at + 3 * LANES)
                if left > 4 * LANES:
                    s4 += amount * load_lanes(table, at + 4 * LANES)
                    s5 += amount * load_lanes(table, at + 5 * LANES)
            for at, lanes in enumerate((s0, s1, s2, s3, s4, s5)):
                store_lanes(sums, at * LANES, lanes)
            for lane in range(left):
                scores[row, np.uint64(first + lane)] += sums[lane]


@lean_kernel
def _add_bags(
    bags: Bags, gains: Gains, per_token: Floats, per_key: Floats, all_known: bool, scores: Floats
) -> None:
    bounds, keys, amounts = bags
    step = np.uint64(len(amounts) > 1)
    last = np.uint64(len(keys) - 1)
    is_large = len(gains.values) > 250_000  # beyond the processor's own cache
    for row in range(len(scores)):
        known = shared = 0.0
        for token in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            if is_large:  # ask early for a later key's row, and for a nearer one's cells
                prefetch(gains.rows, 3 * np.int64(keys[min(token + np.uint64(24), last)]))
                nearer = max(keys[min(token + np.uint64(10), last)], 0)
                first = np.int64(gains.rows[np.uint64(nearer), 0])
                prefetch(gains.labels, first)
                for line in range(3):
                    prefetch(gains.values, first + 8 * line)
            if keys[token] < 0:
                continue
            key = np.uint64(keys[token])
            amount = amounts[token * step]
            if (add_gains(gains, key, amount, scores, row) > 0) | all_known:
                known += amount
                shared += amount * per_key[key] if len(per_key) else 0.0
        for label in range(scores.shape[1]):
            scores[row, label] += known * per_token[label] + shared
