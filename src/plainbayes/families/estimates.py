"""Tables from counts: the categorical, multinomial, complement and Bernoulli estimates.

A likelihood (count + alpha) / (total + added) splits into log(1 + count / alpha), which is zero
wherever nothing was counted, and a remainder for each class. So tables are as sparse as tallies,
and an earlier table needs new logs only for the keys that changed.
"""

import math

import numpy as np

from plainbayes.base.arrays import NOTHING, Floats, Ints, grown
from plainbayes.compiling import lean_kernel
from plainbayes.families.family import Earlier
from plainbayes.tables.linear import Linear
from plainbayes.tables.lookup import Lookup
from plainbayes.tables.table import Gains, SmoothedLog, smoothed_log, vanishes, with_zeros
from plainbayes.tallies.count_matrix import SIZE, START, CountMatrix, Entries

_SMALL_COUNTS = 256


def categorical(
    cells: CountMatrix, n_levels: Ints, alpha: float, all_known: bool,
    earlier: Earlier | None = None,
) -> Lookup:  # fmt: skip
    """P(level | class) = (count + alpha) / (the column's total + levels × alpha)."""
    base = _unseen(cells.totals, np.maximum(n_levels, 1)[:, None], alpha)
    table = Lookup(_gains(cells, alpha, NOTHING, earlier), base, all_known)
    if alpha == 0:
        table.zeros = Lookup(_seen(cells), 1 - vanishes(cells.totals, 1), all_known)
    return table


def multinomial(
    cells: CountMatrix, n_keys: int | None, alpha: float, total_alpha: float | None = None,
    earlier: Earlier | None = None,
) -> Linear:  # fmt: skip
    """P(word | class) = (count + alpha) / (the class's total + words × alpha)."""
    totals = cells.totals[0]
    if total_alpha is None:
        per_token = _unseen(totals, n_keys or int(cells.distinct[0]) or 1, alpha)
    else:
        totals = totals + total_alpha
        per_token = math.log(alpha or 1) - np.log(totals)
    table = Linear(_gains(cells, alpha, NOTHING, earlier), per_token, n_keys)
    if alpha == 0:
        table.zeros = Linear(_seen(cells), 1 - vanishes(totals, 1), n_keys)
    return table


def complement(
    cells: CountMatrix, n_keys: int | None, alpha: float,
    earlier: Earlier | None = None,
) -> Linear:  # fmt: skip
    """The evidence is 1 / P(word | every other class) (Rennie and others, 2003)."""
    per_key = grown(NOTHING if earlier is None else earlier.table.per_key, len(cells.rows))
    if earlier is None:
        per_key[:] = -math.log(alpha)
    others = np.maximum(cells.totals[0].sum() - cells.totals[0], 0)
    per_token = np.log(others + (n_keys or int(cells.distinct[0]) or 1) * alpha)
    return Linear(_gains(cells, alpha, per_key, earlier), per_token, n_keys, per_key)


def bernoulli(cells: CountMatrix, documents: Floats, n_keys: int | None, alpha: float) -> Linear:
    """P(present | class) = (count + alpha) / (rows + 2 × alpha), and absence is evidence too.

    The bias is that of a row with every key absent; a key that is present swaps its factor.
    """
    layout = cells if not cells.distinct[1:].any() else _with_gaps(cells, n_keys or 0)
    keys = layout.live_keys()
    which, where = layout.positions(keys)
    where = where.astype(np.intp)  # or NumPy would convert it at each use
    labels = layout.labels.take(where).astype(np.intp)
    present, rows = layout.counts.take(where), documents.take(labels)
    if layout is not cells:
        present = cells.counts_at(keys[which], labels)
        rows = rows - cells.counts_at(keys[which] + (n_keys or 0), labels)
    absent = absences(present, rows)

    def linear(in_cells: Floats, per_token: Floats) -> Linear:
        values = np.zeros(len(layout.counts))
        values[where] = in_cells
        return Linear(Gains(layout.rows, layout.labels, values), per_token, n_keys)

    def build(log: SmoothedLog) -> Linear:
        # Each cell holds how far it departs from a key that its class never had.
        log_never, log_all = log(documents, 1), log(documents, 2)
        if_absent = log(absent, 1) - log_never.take(labels)
        table = linear(log(present, 1) - log(0.0, 1) - if_absent, log(0.0, 1) - log_never)
        if layout is not cells:
            if_absent -= log(rows, 2) - log_all.take(labels)
        table.bias = (n_keys or len(keys)) * (log_never - log_all)
        table.bias += np.bincount(labels, if_absent, len(documents))
        table.if_missing = linear(-if_absent, log_all - log_never) if n_keys else None
        return table

    return with_zeros(build, alpha)


def absences(present: Floats, rows: Floats) -> Floats:
    """`rows - present`, and exactly zero where only rounding is left."""
    absent = rows - present
    absent[absent <= 1e-12 * rows] = 0
    return absent


def _with_gaps(cells: CountMatrix, n_keys: int) -> CountMatrix:
    """A cell wherever a column was present or missing."""
    keys = cells.live_keys()
    which, labels, amounts = cells.entries(keys)
    union = CountMatrix(n_keys, cells.totals.shape[1])
    union.add(Entries(keys[which] % np.int32(n_keys), labels, amounts), np.zeros(n_keys, np.int32))
    return union


def _unseen(totals: Floats, n_keys: Ints | int, alpha: float) -> Floats:
    """The log likelihood of a key that a class never had."""
    return math.log(alpha or 1) - smoothed_log(alpha)(totals, n_keys)


def _seen(cells: CountMatrix) -> Gains:
    return Gains(cells.rows, cells.labels, vanishes(cells.counts, 1) - 1)


def _gains(cells: CountMatrix, alpha: float, per_key: Floats, earlier: Earlier | None) -> Gains:
    values = grown(NOTHING if earlier is None else earlier.table.gains.values, len(cells.counts))
    keys = cells.live_keys() if earlier is None else earlier.changed
    _log_counts(keys, cells.rows, cells.counts, alpha, np.empty(_SMALL_COUNTS), values, per_key)
    return Gains(cells.rows, cells.labels, values)


@lean_kernel
def _log_counts(
    keys: Ints, rows: Ints, counts: Floats, alpha: float,
    known: Floats, values: Floats, per_key: Floats,
) -> None:  # fmt: skip
    """Fill these keys' gains; those of the complement if there is a `per_key` to fill too."""
    log_alpha = math.log(alpha) if alpha else 0.0
    n_known = min(len(known), len(keys) // 8 + 1)  # most counts are small, and logs are slow
    for count in range(n_known):
        known[count] = math.log(count + alpha) - log_alpha if count else 0.0
    for key in keys:
        if key < 0:
            continue
        cells = range(rows[key, START], rows[key, START] + rows[key, SIZE])
        total = 0.0
        if len(per_key):
            for cell in cells:
                total += counts[cell]
            per_key[key] = -math.log(total + alpha)
        for cell in cells:
            amount = counts[cell]
            if len(per_key):
                values[cell] = -per_key[key] - math.log(total - amount + alpha) if amount else 0.0
            elif amount < n_known and amount == np.int64(amount):
                values[cell] = known[np.uint64(np.int64(amount))]
            else:
                values[cell] = math.log(amount + alpha) - log_alpha
