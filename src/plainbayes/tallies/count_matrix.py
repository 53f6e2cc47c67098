"""A keys × classes matrix of counts that is sparse and can change in place.

Each key has a row in a shared pool. A short row lists its classes in order. A row that holds a
fair share of the classes is *full*: it has a cell for each, and is read with vector instructions.
So a thousand classes and half a million words fit in memory, and one message touches few cells.
"""

from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import Floats, Ints, grown
from plainbayes.compiling import inline, lean_kernel
from plainbayes.machine import prefetch

START, SIZE, ROOM = range(3)
_NO_HINTS, _ONE = np.zeros(0, np.int64), np.ones(1)


class Entries(NamedTuple):
    """Amounts at (key, label). `labels` and `amounts` may each hold one value for all."""

    keys: Ints
    labels: Ints
    amounts: Floats

    @classmethod
    def once(cls, keys: Ints, label: int) -> "Entries":
        """One count of each key, in one class."""
        return cls(keys, np.array([label], np.int32), _ONE)


class CountMatrix:
    """A key whose row has size 0 has no counts. Totals are kept for each group of keys."""

    def __init__(self, n_keys: int, n_classes: int, n_groups: int = 1) -> None:
        self.rows = np.zeros((n_keys, 3), np.int32)
        self.labels = np.zeros(0, np.int32)
        self.counts = np.zeros(0)
        self.used = 0
        self.totals = np.zeros((n_groups, n_classes))
        self.distinct = np.zeros(n_groups, np.int64)  # keys that have counts

    def add(self, entries: Entries, groups: Ints) -> None:
        """`groups` gives each key's group. Negative keys and zero amounts are skipped."""
        self.rows = grown(self.rows, len(groups))
        keys, hints = entries.keys, _NO_HINTS
        if len(keys) > 10_000 and not self.used:  # size each row once, rather than by doubling
            hints = np.bincount(keys if keys.min() >= 0 else keys[keys >= 0], None, len(groups))
            n_classes = self.totals.shape[1]
            self._reserve(hints.sum() + (n_classes - hints[_is_crowded(hints, n_classes)]).sum())
        done = 0
        while True:
            done, self.used = _add(
                *entries, done, hints, groups,
                self.rows, self.labels, self.counts, self.used, self.totals, self.distinct,
            )  # fmt: skip
            if done == len(keys):
                return
            self._reserve(max(1024, 2 * len(self.counts)) + self.totals.shape[1])

    def find(self, keys: Ints, labels: Ints) -> Ints:
        """Where each (key, label) is in the pool, or -1."""
        cells = np.empty(len(keys), np.int64)
        _find(keys.astype(np.int32), labels.astype(np.int32), self.rows, self.labels, cells)
        return cells

    def counts_at(self, keys: Ints, labels: Ints) -> Floats:
        """The count of each (key, label)."""
        cells = self.find(keys, labels)
        return np.where(cells >= 0, self.counts[cells], 0) if self.used else np.zeros(len(keys))

    def positions(self, keys: Ints) -> tuple[Ints, Ints]:
        """Every cell in these keys' rows: which of `keys` it belongs to, and where it is."""
        starts, sizes = self.rows[keys, START], self.rows[keys, SIZE]
        which = np.repeat(np.arange(len(keys), dtype=np.int32), sizes)
        shifts = starts - np.cumsum(sizes, dtype=np.int32) + sizes
        return which, np.arange(len(which), dtype=np.int32) + shifts[which]

    def live_keys(self) -> Ints:
        """The keys that have counts."""
        return np.flatnonzero(self.rows[:, SIZE] != 0).astype(np.int32)

    def entries(self, keys: Ints) -> Entries:
        """The counts above zero of these keys, each key given as its position in `keys`."""
        room = self.rows.take(keys, axis=0)[:, SIZE].sum()
        out = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room)
        n = _list(keys.astype(np.int32), self.rows, self.labels, self.counts, *out)
        return Entries(out[0][:n], out[1][:n], out[2][:n])

    def key_totals(self, keys: Ints) -> Floats:
        """Each key's count in all the classes together; 0 for a negative key."""
        totals = np.zeros(len(keys))
        _total(keys.astype(np.int32, copy=False), self.rows, self.counts, totals)
        return totals

    def dense(self, keys: Ints) -> Floats:
        """(keys, classes) counts."""
        counts = np.zeros((len(keys), self.totals.shape[1]))
        which, labels, amounts = self.entries(keys)
        counts[which, labels] = amounts
        return counts

    def lower(self, keys: Ints, cells: Ints, counts: Floats, groups: Ints) -> None:
        """Set cells in the rows of these distinct keys, and empty any row left with only zeros."""
        self.counts[cells] = counts
        emptied = np.delete(keys, self.entries(keys).keys)
        self.rows[emptied, SIZE] = 0
        np.subtract.at(self.distinct, groups[emptied], 1)

    def _reserve(self, size: int) -> None:
        self.labels, self.counts = grown(self.labels, size), grown(self.counts, size)


def _is_crowded(size: Any, n_classes: int) -> Any:
    return 4 * size >= n_classes


_is_crowded_row = inline(_is_crowded)


@lean_kernel
def _add(
    keys: Ints, labels: Ints, amounts: Floats, first: int, hints: Ints, groups: Ints,
    rows: Ints, pool_labels: Ints, counts: Floats, used: int, totals: Floats, distinct: Ints,
) -> tuple[int, int]:  # fmt: skip
    """Add from entry `first` on. Stops early if the pool is full; returns where, and its use."""
    n_classes = totals.shape[1]
    label_step, amount_step = np.int64(len(labels) > 1), np.int64(len(amounts) > 1)
    far, last_entry = len(rows) > 20_000, len(keys) - 1  # beyond the processor's own cache
    for i in range(first, len(keys)):
        if far:  # ask early for a later key's row, and for a nearer one's cells
            later = keys[min(i + 24, last_entry)]
            prefetch(rows, 3 * np.int64(later))
            prefetch(groups, later)
            prefetch(counts, rows[max(keys[min(i + 12, last_entry)], 0), START])
        key, label, amount = keys[i], labels[i * label_step], amounts[i * amount_step]
        if key < 0 or amount == 0:
            continue
        start, size = rows[key, START] + 0, rows[key, SIZE] + 0  # as 64-bit integers
        cell = start + label
        if size < n_classes:
            cell = start + size  # search from the end, since batches come class by class
            while cell > start and pool_labels[cell - 1] >= label:
                cell -= 1
            if cell == start + size or pool_labels[cell] != label:
                wanted = max(size + 1, hints[key] if len(hints) else 0)
                full = _is_crowded_row(wanted, n_classes)
                if (n_classes if full else size + 1) > rows[key, ROOM]:
                    room = n_classes if full else max(wanted, 2 * size)
                    if used + room > len(counts):
                        return i, used
                    for offset in range(size):
                        pool_labels[used + offset] = pool_labels[start + offset]
                        counts[used + offset] = counts[start + offset]
                    cell, start, used = cell - start + used, used, used + room
                    rows[key, START], rows[key, ROOM] = start, room
                last = start + size - 1
                if full:
                    for spread in range(n_classes - 1, -1, -1):
                        held = last >= start and pool_labels[last] == spread
                        counts[start + spread] = counts[last] if held else 0.0
                        pool_labels[start + spread] = spread
                        last -= held
                    cell = start + label
                else:
                    for moved in range(last, cell - 1, -1):
                        pool_labels[moved + 1] = pool_labels[moved]
                        counts[moved + 1] = counts[moved]
                    pool_labels[cell], counts[cell] = label, 0.0
                rows[key, SIZE] = n_classes if full else size + 1
                distinct[groups[key]] += size == 0
        counts[cell] += amount
        totals[groups[key], label] += amount
    return len(keys), used


@lean_kernel
def _list(
    keys: Ints, rows: Ints, pool_labels: Ints, counts: Floats,
    which: Ints, labels: Ints, amounts: Floats,
) -> int:  # fmt: skip
    n = np.uint64(0)
    for i in range(len(keys)):
        start, size = rows[keys[i], START], rows[keys[i], SIZE]
        for cell in range(np.uint64(start), np.uint64(start + size)):
            which[n], labels[n], amounts[n] = i, pool_labels[cell], counts[cell]
            n += np.uint64(counts[cell] > 0)
    return int(np.int64(n))


@lean_kernel
def _total(keys: Ints, rows: Ints, counts: Floats, totals: Floats) -> None:
    for i in range(len(keys)):
        if keys[i] >= 0:
            for cell in range(rows[keys[i], START], rows[keys[i], START] + rows[keys[i], SIZE]):
                totals[i] += counts[cell]


@lean_kernel
def _find(keys: Ints, labels: Ints, rows: Ints, pool_labels: Ints, cells: Ints) -> None:
    for i in range(len(keys)):
        cells[i] = -1
        if 0 <= keys[i] < len(rows):
            low = np.int64(rows[keys[i], START])
            high = end = low + rows[keys[i], SIZE]
            while low < high:
                middle = (low + high) // 2
                if pool_labels[middle] < labels[i]:
                    low = middle + 1
                else:
                    high = middle
            if low < end and pool_labels[low] == labels[i]:
                cells[i] = low
