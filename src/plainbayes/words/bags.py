"""Rows as bags of keys: the words of documents, or the entries of a sparse matrix."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import ONES, Array, Ints
from plainbayes.compiling import lean_kernel


class Bags(NamedTuple):
    """Row r holds `keys[bounds[r]:bounds[r + 1]]`, each with its amount or with one for all.

    A negative key is an unknown word. `amounts` is read-only.
    """

    bounds: Ints
    keys: Ints
    amounts: Array = ONES


def joined(pieces: Sequence[Bags]) -> Bags:
    """The rows of several bags of words, one after another."""
    starts = np.cumsum([0] + [len(piece.keys) for piece in pieces])
    bounds = [piece.bounds[:-1] + start for piece, start in zip(pieces, starts, strict=False)]
    return Bags(np.concatenate([*bounds, starts[-1:]]), np.concatenate([p.keys for p in pieces]))


def drop_repeats(bags: Bags) -> None:
    """Make each key after its first in a row unknown, in place."""
    is_one = len(bags.bounds) == 2  # then NumPy would cost more than the work
    longest = len(bags.keys) if is_one else int(np.diff(bags.bounds).max(initial=1))
    _drop_repeats(bags.bounds, bags.keys, np.empty(8 << longest.bit_length(), np.int32))


@lean_kernel
def has_repeats(bounds: Ints, keys: Ints, last_row: Ints) -> bool:
    """Whether any row lists a key twice. `last_row` starts as a zero for each key."""
    repeats = 0
    for row in range(1, len(bounds)):
        for token in range(np.uint64(bounds[row - 1]), np.uint64(bounds[row])):
            repeats += last_row[np.uint64(keys[token])] == row
            last_row[np.uint64(keys[token])] = row
    return repeats > 0


@lean_kernel
def _drop_repeats(bounds: Ints, keys: Ints, seen: Ints) -> None:
    """`seen` is a hash set, of which each row clears and uses only what it needs."""
    for row in range(len(bounds) - 1):
        size = 8
        while size < 4 * (bounds[row + 1] - bounds[row]):
            size *= 2
        for slot in range(size):
            seen[slot] = -1
        for token in range(bounds[row], bounds[row + 1]):
            key = keys[token]
            if key >= 0:
                slot = (key * 0x9E3779B1 >> 15) & (size - 1)
                while (seen[slot] != -1) & (seen[slot] != key):
                    slot = (slot + 1) & (size - 1)
                keys[token] = -1 if seen[slot] == key else key
                seen[slot] = key
