"""Rows of amounts times a dense (keys, classes) table, summed in registers.

BLAS would do the same, but its own threads fight ours: on a busy machine it was 100 times slower.
Classes are read four at a time, so a load may run past a key's row; those lanes are dropped.
"""

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.compiling import inline, lean_kernel
from plainbayes.machine import LANES, in_all_lanes, load_lanes, prefetch, store_lanes

SCRATCH = 8 * LANES
_KEYS_AT_ONCE = 256  # so that their part of the table stays in the nearest cache


def zeros(n_keys: int, n_classes: int) -> Floats:
    """A table for these kernels: it starts on a cache line, and has spare rows at its end."""
    size = (n_keys + 2 * LANES // n_classes + 1) * n_classes
    memory = np.full(size + 8, 0.0)  # `zeros` would fault twice
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + size].reshape(-1, n_classes)


@lean_kernel
def add_tile(tile: Floats, table: Floats, sums: Floats, scores: Floats) -> None:
    """`scores += tile @ table`."""
    n_rows, n_classes = scores.shape
    for start in range(0, tile.shape[1], _KEYS_AT_ONCE):
        stop = min(start + _KEYS_AT_ONCE, tile.shape[1])
        for first in range(0, n_classes, 2 * LANES):
            for top in range(0, n_rows, 4):
                _four_by_eight(tile, table, top, first, start, stop, sums)
                for row in range(min(4, n_rows - top)):
                    for lane in range(min(2 * LANES, n_classes - first)):
                        total = sums[np.uint64(row * 2 * LANES + lane)]
                        scores[np.uint64(top + row), np.uint64(first + lane)] += total


@inline
def _four_by_eight(
    tile: Floats, table: Floats, top: int, first: int, start: int, stop: int, sums: Floats
) -> None:
    """Sum a run of keys for four rows from `top` and eight classes from `first`."""
    last, n_classes = len(tile) - 1, table.shape[1]
    a, b = np.uint64(top), np.uint64(min(top + 1, last))
    c, d = np.uint64(min(top + 2, last)), np.uint64(min(top + 3, last))
    a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = in_all_lanes(0.0)
    for key in range(np.uint64(start), np.uint64(stop)):
        at = np.int64(key) * n_classes + first
        low, high = load_lanes(table, at), load_lanes(table, at + LANES)
        amount = in_all_lanes(tile[a, key])
        a0, a1 = a0 + amount * low, a1 + amount * high
        amount = in_all_lanes(tile[b, key])
        b0, b1 = b0 + amount * low, b1 + amount * high
        amount = in_all_lanes(tile[c, key])
        c0, c1 = c0 + amount * low, c1 + amount * high
        amount = in_all_lanes(tile[d, key])
        d0, d1 = d0 + amount * low, d1 + amount * high
    for at, lanes in enumerate((a0, a1, b0, b1, c0, c1, d0, d1)):
        store_lanes(sums, at * LANES, lanes)


@lean_kernel
def add_bags(
    bounds: Ints, keys: Ints, amounts: Array, table: Floats, sums: Floats, scores: Floats
) -> None:
    """The same for sparse rows, up to 24 classes at a time. An unknown key adds nothing."""
    n_keys, n_classes = table.shape
    step, last = np.uint64(len(amounts) > 1), np.uint64(len(keys) - 1)
    for row in range(len(scores)):
        for first in range(0, n_classes, 6 * LANES):
            left = min(6 * LANES, n_classes - first)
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
