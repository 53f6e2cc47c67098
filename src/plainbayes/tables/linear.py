"""Evidence that is linear in counts."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import NOTHING, Array, Floats, Ints, frozen
from plainbayes.compiling import lean_kernel
from plainbayes.machine import prefetch
from plainbayes.tables import products
from plainbayes.tables.table import Gains, Table, add_gains
from plainbayes.words.bags import Bags

_CELLS_A_TOKEN = 2  # a dense table of up to this size repays its building within the batch


class Amounts(NamedTuple):
    """What a linear table reads: bags of keys, or a dense (rows, keys) tile."""

    present: Bags | Floats
    missing: Bags | Floats | None = None  # columns whose values are missing
    missing_rows: Array | None = None  # rows that have no document at all
    batch_tokens: int = 0  # the keys in this block and all that are scored with it, if known


class Linear(Table):
    """Each occurrence of key k adds `gains[k] + per_token + per_key[k]`; each row adds `bias`.

    Split like this, learning a message changes only its own keys and `per_token`. If `n_keys` is
    given they are all known, even those without cells.
    """

    def __init__(
        self,
        gains: Gains,
        per_token: Floats,
        n_keys: int | None = None,
        per_key: Floats = NOTHING,
        bias: Floats | None = None,
        if_missing: "Linear | None" = None,
    ) -> None:
        self.gains, self.per_token, self.n_keys = gains, per_token, n_keys
        self.per_key, self.bias, self.if_missing = per_key, bias, if_missing

    def add(self, block: Amounts, scores: Floats) -> None:
        present, missing, missing_rows, batch_tokens = block
        if not isinstance(present, Bags):
            products.add_tile(frozen(present), self._padded, np.empty(products.SCRATCH), scores)
        elif 0 < (self.n_keys or 0) * scores.shape[1] <= _CELLS_A_TOKEN * batch_tokens:
            products.add_bags(*present, self._padded, np.empty(products.SCRATCH), scores)
        else:
            self._add_by_cell(present, scores)
        if self.bias is not None:
            scores[slice(None) if missing_rows is None else ~missing_rows] += self.bias
        if missing is not None and self.if_missing is not None:
            self.if_missing.add(Amounts(missing), scores)

    def add_by_column(self, block: Amounts, out: Floats) -> None:
        if self.n_keys is None:  # the words of one column
            self.add(block, out[:, 0])
            return
        add_by_key(block.present, self.dense, out)
        if self.if_missing is not None:  # it takes back what each column adds to the bias
            out -= self.if_missing.dense
            if block.missing is not None:
                add_by_key(block.missing, self.if_missing.dense, out)

    def evidence(self, keys: Ints) -> Floats:
        """(keys, classes): what one occurrence of each key adds."""
        scores = np.zeros((len(keys), len(self.per_token)))
        self._add_by_cell(_one_each(keys), scores)
        return scores

    @property
    def dense(self) -> Floats:
        """The evidence of every key."""
        return self._padded[: self.n_keys]

    @cached_property
    def _padded(self) -> Floats:
        padded = products.zeros(self.n_keys or 0, len(self.per_token))
        self._add_by_cell(_one_each(np.arange(self.n_keys or 0)), padded[: self.n_keys])
        return padded

    def _add_by_cell(self, bags: Bags, scores: Floats) -> None:
        _add_bags(*bags, *self.gains, self.per_token, self.per_key, self.n_keys is not None, scores)


def add_by_key(amounts: Bags | Floats, evidence: Floats, out: Floats) -> None:
    """Add amounts times (keys, classes) evidence to (rows, keys, classes)."""
    if not isinstance(amounts, Bags):
        out += amounts[:, :, None] * evidence
        return
    bounds, keys, each = amounts
    rows = np.arange(len(out)).repeat(np.diff(bounds))
    np.add.at(out, (rows, keys), each[:, None] * evidence[keys])


def _one_each(keys: Ints) -> Bags:
    return Bags(np.arange(len(keys) + 1), keys.astype(np.int32))


@lean_kernel
def _add_bags(
    bounds: Ints, keys: Ints, amounts: Array, rows: Ints, labels: Ints, values: Floats,
    per_token: Floats, per_key: Floats, all_known: bool, scores: Floats,
) -> None:  # fmt: skip
    step, last = np.uint64(len(amounts) > 1), np.uint64(len(keys) - 1)
    far = len(values) > 250_000  # beyond the processor's own cache
    for row in range(len(scores)):
        known = shared = 0.0
        for token in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            if far:  # ask early for a later key's row, and for a nearer one's gains
                prefetch(rows, 3 * np.int64(keys[min(token + np.uint64(24), last)]))
                soon = np.int64(rows[np.uint64(max(keys[min(token + np.uint64(10), last)], 0)), 0])
                prefetch(labels, soon)
                prefetch(values, soon)
                prefetch(values, soon + 8)
                prefetch(values, soon + 16)
            if keys[token] < 0:
                continue
            key, amount = np.uint64(keys[token]), amounts[token * step]
            size = rows[key, 1]
            add_gains(rows[key, 0], size, amount, labels, values, scores, row)
            if size or all_known:
                known += amount
                shared += amount * per_key[key] if len(per_key) else 0.0
        for label in range(scores.shape[1]):
            scores[row, label] += known * per_token[label] + shared
