"""A sparse keys × classes matrix of counts that can change in place, and the sums that fill it.

Each key has a row in a shared pool. A short row lists its classes in order. A row that holds a
fair share of the classes is *full*: it has a cell for each, and is read with vector instructions.
So a thousand classes and half a million words fit in memory, and one message touches few cells.
"""

from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints, grown, in_order
from plainbayes.compiling import inline, lean_kernel
from plainbayes.compiling.machine import prefetch
from plainbayes.words.cut import Bags

START, SIZE, ROOM = range(3)
_ONE = np.ones(1)
# The matrix as kernels take it: its `rows`, `labels`, `counts`, `totals` and `distinct`.
Pool = tuple[Ints, Ints, Floats, Floats, Ints]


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
        self.totals = np.zeros((n_groups, n_classes))
        self.distinct = np.zeros(n_groups, np.int64)  # keys that have counts
        self._n_classes = n_classes
        self._used = 0  # cells of the pool

    def add(self, entries: Entries, groups: Ints) -> None:
        """`groups` gives each key's group. Negative keys and zero amounts are skipped."""
        self.rows = grown(self.rows, len(groups))
        if len(entries.keys) > 10_000 and not self._used:
            self._lay_out(entries.keys)
        done = 0
        while done < len(entries.keys):
            if (needed := self._used + self._n_classes) > len(self.counts):
                self.labels = grown(self.labels, needed + 1024)
                self.counts = grown(self.counts, needed + 1024)
            pool = self.rows, self.labels, self.counts, self.totals, self.distinct
            done, self._used = _add(*entries, done, groups, pool, self._used)

    def _lay_out(self, keys: Ints) -> None:
        """Give each row the room for these entries at once, which doubling would waste."""
        sizes = np.bincount(keys + 1, minlength=len(self.rows) + 1)[1:]
        room = np.where(4 * sizes >= self._n_classes, self._n_classes, sizes)
        self.rows[:, START], self.rows[:, ROOM] = room.cumsum() - room, room
        self._used = int(room.sum())

    def find(self, keys: Ints, labels: Ints) -> Ints:
        """Where each (key, label) is in the pool, or -1."""
        cells = np.full(len(keys), -1)
        _find(keys.astype(np.int32), labels.astype(np.int32), self.rows, self.labels, cells)
        return cells

    def counts_at(self, keys: Ints, labels: Ints) -> Floats:
        """The count of each (key, label)."""
        cells = self.find(keys, labels)
        return np.where(cells >= 0, self.counts[cells], 0) if self._used else np.zeros(len(keys))

    def positions(self, keys: Ints) -> tuple[Ints, Ints]:
        """Every cell in these keys' rows: which of `keys` it belongs to, and where it is."""
        starts, sizes, _ = self.rows.take(keys, axis=0).T
        which = np.arange(len(keys), dtype=np.int32).repeat(sizes)
        return which, np.arange(len(which)) + (starts + sizes - sizes.cumsum()).repeat(sizes)

    def live_keys(self) -> Ints:
        """The keys that have counts."""
        return np.flatnonzero(self.rows[:, SIZE] != 0).astype(np.int32)

    def entries(self, keys: Ints) -> Entries:
        """The counts above zero of these keys, each key given as its position in `keys`."""
        which, cells = self.positions(keys)
        counts = self.counts.take(cells)
        held = np.flatnonzero(counts > 0)
        return Entries(which.take(held), self.labels.take(cells.take(held)), counts.take(held))

    def key_totals(self, keys: Ints) -> Floats:
        """Each key's count in all the classes together; 0 for a negative key."""
        totals = np.zeros(len(keys))
        _total(keys.astype(np.int32), self.rows, self.counts, totals)
        return totals

    def dense(self, keys: Ints) -> Floats:
        """(keys, classes) counts."""
        counts = np.zeros((len(keys), self._n_classes))
        which, cells = self.positions(keys)
        counts[which, self.labels[cells]] = self.counts[cells]
        return counts

    def lower(self, keys: Ints, cells: Ints, counts: Floats, groups: Ints) -> None:
        """Set cells in the rows of these distinct keys, and empty any row left with only zeros."""
        self.counts[cells] = counts
        emptied = keys[self.key_totals(keys) == 0]
        self.rows[emptied, SIZE] = 0
        np.subtract.at(self.distinct, groups[emptied], 1)


@inline
def value_for(values: Array, item: int) -> Any:
    """An item's value, from an array that may hold one value for all."""
    return values[np.uint64(item) * np.uint64(len(values) > 1)]


@lean_kernel
def _add(
    keys: Ints, labels: Ints, amounts: Floats, first: int, groups: Ints, pool: Pool, used: int
) -> tuple[int, int]:
    """Add the entries from `first` on. Returns where the pool ran short, and the cells used."""
    rows, pool_labels, counts, totals, distinct = pool
    n_classes, last = totals.shape[1], len(keys) - 1
    for entry in range(first, len(keys)):
        if len(rows) > 20_000:  # beyond the cache: ask for a later key's row, a nearer one's cells
            prefetch(rows, 3 * keys[min(entry + 24, last)])
            prefetch(counts, rows[max(keys[min(entry + 12, last)], 0), START])
        key, label, amount = keys[entry], value_for(labels, entry), value_for(amounts, entry)
        if key < 0 or amount == 0:
            continue
        row = rows[key]
        cell = row[START] + label if row[SIZE] == n_classes else _search(row, pool_labels, label)
        if cell < 0:
            if used + n_classes > len(counts):
                return entry, used
            start, size = row[START], row[SIZE]
            distinct[groups[key]] += size == 0
            if size == row[ROOM]:  # it moves to the end of the pool, and may become full
                row[START] = used
                row[ROOM] = n_classes if 4 * (size + 1) >= n_classes else 2 * size + 1
                used += row[ROOM]
            if row[ROOM] == n_classes:
                cell = _make_full(row, start, pool_labels, counts) + label
            else:
                cell = _insert(row, start, pool_labels, counts, label)
        counts[cell] += amount
        totals[groups[key], label] += amount
    return len(keys), used


@inline
def _make_full(row: Ints, old_start: int, labels: Ints, counts: Floats) -> int:
    """Give a row, whose cells lay at `old_start`, a cell for each class. Returns its start."""
    start = row[START]
    for old in range(old_start, old_start + row[SIZE]):
        counts[start + labels[old]] = counts[old]
    for label in range(row[ROOM]):
        labels[start + label] = label
    row[SIZE] = row[ROOM]
    return start


@inline
def _insert(row: Ints, old_start: int, labels: Ints, counts: Floats, label: int) -> int:
    """Give a short row, whose cells lay at `old_start`, an empty cell for one more class."""
    cell, shift = row[START] + row[SIZE], row[START] - old_start
    for old in range(old_start + row[SIZE] - 1, old_start - 1, -1):
        new = old + shift
        if labels[old] > label:
            cell, new = new, new + 1
        elif not shift:
            break
        labels[new], counts[new] = labels[old], counts[old]
    labels[cell], counts[cell] = label, 0.0
    row[SIZE] += 1
    return cell


@inline
def _search(row: Ints, labels: Ints, label: int) -> int:
    """A class's cell in a row, or -1.

    The search runs back from the last place where the class could be. That finds it at once in a
    full row, and soon in a short one, since batches come class by class.
    """
    for cell in range(row[START] + min(row[SIZE] - 1, label), row[START] - 1, -1):
        if labels[cell] <= label:
            return cell if labels[cell] == label else -1
    return -1


@lean_kernel
def _find(keys: Ints, labels: Ints, rows: Ints, pool_labels: Ints, cells: Ints) -> None:
    for entry, key in enumerate(keys):
        if 0 <= key < len(rows):
            cells[entry] = _search(rows[key], pool_labels, labels[entry])


@lean_kernel
def _total(keys: Ints, rows: Ints, counts: Floats, totals: Floats) -> None:
    for entry, key in enumerate(keys):
        if key >= 0:
            for offset in range(rows[key, SIZE]):
                totals[entry] += counts[rows[key, START] + offset]


_DENSE_CELLS = 1 << 20
_TOKENS_FOR_THREADS = 500_000


def sum_bags(
    bags: Bags, codes: Ints, weights: Floats, n_keys: int, n_classes: int, threads: int
) -> Entries:
    """One entry for each (key, class) that occurs. Amounts must not be negative.

    Taking the rows class by class needs one sum for each key, however many classes there are. A
    class is never split between threads, so their number cannot change any rounding.
    """
    order = codes.astype(np.min_scalar_type(n_classes)).argsort(kind="stable")  # a radix sort
    sizes = np.bincount(codes, minlength=n_classes)
    starts = sizes.cumsum() - sizes
    classes = np.column_stack([np.arange(n_classes), starts, sizes])

    def sum_classes(some: Ints) -> Entries:
        room = min(len(bags.keys), len(some) * n_keys) + 1
        out = Entries(np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room))
        n_entries = _sum_classes(bags, weights, order, some, np.zeros(n_keys), out)
        return Entries._make(array[:n_entries] for array in out)

    if threads == 1 or len(bags.keys) <= _TOKENS_FOR_THREADS:
        return sum_classes(classes)
    # A thread takes neighbouring classes that hold about its share of the rows.
    edges = np.searchsorted(starts + sizes / 2, np.arange(1, threads) * len(codes) / threads)
    shares = in_order(sum_classes, np.split(classes, edges), threads)
    return Entries(*map(np.concatenate, zip(*shares, strict=True)))


def sum_codes(codes: Ints, labels: Ints, weights: Floats, n_keys: int, n_classes: int) -> Entries:
    """Entries for (columns, rows) keys, of which a negative one is a missing value."""
    if n_keys * n_classes > min(_DENSE_CELLS, codes.size):
        amounts = np.tile(weights, len(codes) if len(weights) > 1 else 1)
        return Entries(codes.ravel(), np.tile(labels, len(codes)), amounts)
    sums = np.zeros((n_keys + 1, n_classes))
    _sum_codes(codes, labels, weights, sums)
    return entries_of(sums[1:])


def entries_of(sums: Floats) -> Entries:
    """The entries of a dense (keys, classes) matrix."""
    cells = np.flatnonzero(sums != 0)
    keys, labels = np.divmod(cells.astype(np.int32), sums.shape[1])
    return Entries(keys, labels, sums.take(cells))


@lean_kernel
def _sum_codes(codes: Ints, labels: Ints, weights: Floats, sums: Floats) -> None:
    """Count (columns, rows) keys into `sums[key + 1, label]`; row 0 takes the missing."""
    for column in range(len(codes)):
        for row in range(len(labels)):
            key, label = np.uint64(codes[column, row] + 1), np.uint64(labels[row])
            sums[key, label] += value_for(weights, row)


@lean_kernel
def sum_tile(tile: Floats, labels: Ints, weights: Floats, sums: Floats) -> None:
    """Add each row of a tile to its class's row of `sums`."""
    for row in range(len(tile)):
        label, weight = np.uint64(labels[row]), value_for(weights, row)
        for column in range(tile.shape[1]):
            sums[label, column] += weight * tile[row, column]


@lean_kernel
def _sum_classes(
    bags: Bags, weights: Floats, order: Ints, classes: Ints, sums: Floats, out: Entries
) -> int:
    """Fill `out`, and return how far. A class is a label, and its start and size in `order`."""
    bounds, keys, amounts = bags
    n_entries = 0
    for label, start, size in classes:
        first = n_entries
        # Note each key when first met, unless one sweep through them all would be cheaper.
        sweeps = 8 * size * len(keys) > len(order) * len(sums)
        for position in range(start, start + size):
            prefetch(bounds, order[min(position + 8, len(order) - 1)])
            row, soon = order[position], order[min(position + 3, len(order) - 1)]
            for ahead in range(bounds[soon], min(bounds[soon + 1], bounds[soon] + 160), 8):
                prefetch(keys, ahead)
                prefetch(amounts, ahead * (len(amounts) > 1))
            weight = value_for(weights, row)
            for token in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
                if keys[token] >= 0:
                    key, amount = np.uint64(keys[token]), weight * value_for(amounts, token)
                    if not sweeps and sums[key] == 0 and amount > 0:
                        out.keys[n_entries] = key
                        n_entries += 1
                    sums[key] += amount
        if sweeps:
            for swept, total in enumerate(sums):
                out.keys[n_entries] = swept
                n_entries += total > 0
        for entry in range(first, n_entries):
            out.labels[entry], out.amounts[entry] = label, sums[out.keys[entry]]
            sums[out.keys[entry]] = 0
    return n_entries
