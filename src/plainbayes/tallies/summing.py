"""A batch of rows summed by class, into entries for a tally of counts."""

from typing import Any

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.base.threads import in_order
from plainbayes.compiling import lean_kernel
from plainbayes.machine import prefetch
from plainbayes.tallies.count_matrix import Entries
from plainbayes.words.bags import Bags

_DENSE_CELLS = 1 << 20
_TOKENS_FOR_THREADS = 500_000


def sum_bags(
    bags: Bags, codes: Ints, weights: Floats, n_keys: int, n_classes: int, threads: int
) -> Entries:
    """One entry for each (key, class) that occurs. Amounts must not be negative.

    Taking the rows class by class needs one sum for each key, however many classes there are. A
    class is never split between threads, so their number cannot change any rounding.
    """
    order, class_bounds = np.empty(len(codes), np.int64), np.zeros(n_classes + 2, np.int64)
    tokens = np.zeros(n_classes, np.int64)
    _group_rows(codes, bags.bounds, order, class_bounds, tokens)
    shares = threads if len(bags.keys) > _TOKENS_FOR_THREADS else 1
    before = np.cumsum(tokens) - tokens / 2
    edges = np.searchsorted(before, np.arange(shares + 1) * ((tokens.sum() + 1) / shares))
    room = np.concatenate([[0], np.cumsum(np.minimum(tokens, n_keys))])[edges]
    room += np.arange(shares + 1)
    out = Entries(np.empty(room[-1], np.int32), np.empty(room[-1], np.int32), np.empty(room[-1]))

    def sum_share(share: int) -> int:
        return _sum_classes(
            *bags, weights, order, class_bounds, tokens, edges[share], edges[share + 1],
            np.zeros(n_keys), *out, room[share],
        )  # fmt: skip

    end = 0
    for start, stop in zip(room, in_order(sum_share, range(shares), threads), strict=False):
        for array in out:
            array[end : end + stop - start] = array[start:stop]
        end += stop - start
    return Entries(out.keys[:end], out.labels[:end], out.amounts[:end])


def sum_codes(codes: Ints, labels: Ints, weights: Floats, n_keys: int, n_classes: int) -> Entries:
    """From (columns, rows) keys, where a negative key is a missing value."""
    if n_keys * n_classes > min(_DENSE_CELLS, codes.size):
        amounts = np.tile(weights, len(codes)) if len(weights) > 1 else weights.copy()
        return Entries(codes.ravel(), np.tile(labels, len(codes)), amounts)
    sums = np.zeros((n_keys + 1, n_classes))
    _sum_codes(codes, labels, weights, sums)
    return entries_of(sums[1:])


def entries_of(sums: Floats) -> Entries:
    """From a dense (keys, classes) matrix."""
    cells = np.flatnonzero(sums != 0)
    keys, labels = np.divmod(cells.astype(np.int32), np.int32(sums.shape[1]))
    return Entries(keys, labels, sums.take(cells))


@lean_kernel
def _sum_codes(codes: Ints, labels: Ints, weights: Floats, sums: Floats) -> None:
    """Count (columns, rows) keys into `sums[key + 1, label]`; row 0 takes the missing."""
    step = np.uint64(len(weights) > 1)
    for column in range(len(codes)):
        for row in range(codes.shape[1]):
            key, label = np.uint64(codes[column, row] + 1), np.uint64(labels[row])
            sums[key, label] += weights[np.uint64(row) * step]


@lean_kernel
def sum_tile(tile: Floats, labels: Ints, weights: Floats, sums: Floats) -> None:
    """Add each row of a tile to its class's row of `sums`."""
    step = np.int64(len(weights) > 1)
    for row in range(len(tile)):
        label, weight = np.uint64(labels[row]), weights[row * step]
        for column in range(tile.shape[1]):
            sums[label, column] += weight * tile[row, column]


@lean_kernel
def _group_rows(codes: Ints, bounds: Ints, order: Ints, class_bounds: Ints, tokens: Ints) -> None:
    """A counting sort: the rows in class order, each class's bounds in it, and its tokens."""
    for row in range(len(codes)):
        class_bounds[codes[row] + 2] += 1
        tokens[codes[row]] += bounds[row + 1] - bounds[row]
    for label in range(len(tokens)):
        class_bounds[label + 2] += class_bounds[label + 1]
    for row in range(len(codes)):
        order[class_bounds[codes[row] + 1]] = row
        class_bounds[codes[row] + 1] += 1


@lean_kernel
def _sum_classes(
    bounds: Ints, keys: Ints, amounts: Array, weights: Floats, order: Ints, class_bounds: Ints,
    tokens: Ints, first_class: int, stop_class: int, sums: Floats,
    out_keys: Ints, out_labels: Ints, out_amounts: Floats, count: Any,
) -> int:  # fmt: skip
    amount_step, weight_step = np.uint64(len(amounts) > 1), np.int64(len(weights) > 1)
    for label in range(first_class, stop_class):
        first, stop = count, class_bounds[label + 1]
        # Note each key when first met, unless one sweep through them all would be cheaper.
        sweep = 8 * tokens[label] > len(sums)
        for position in range(class_bounds[label], stop):
            prefetch(bounds, order[min(position + 8, stop - 1)])
            soon = order[min(position + 3, stop - 1)]
            for ahead in range(bounds[soon], min(bounds[soon + 1], bounds[soon] + 160), 8):
                prefetch(keys, ahead)
                prefetch(amounts, ahead * np.int64(amount_step))
            row = order[position]
            weight = weights[row * weight_step]
            for token in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
                if keys[token] >= 0:
                    key, amount = np.uint64(keys[token]), weight * amounts[token * amount_step]
                    if not sweep and sums[key] == 0 and amount > 0:
                        out_keys[count] = key
                        count += 1
                    sums[key] += amount
        for swept in range(len(sums) if sweep else 0):
            out_keys[np.uint64(count)] = swept
            count += sums[swept] > 0
        for entry in range(first, count):
            out_labels[entry], out_amounts[entry] = label, sums[out_keys[entry]]
            sums[out_keys[entry]] = 0
    return count
