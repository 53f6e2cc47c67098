"""Rows in a form in which any two can be compared, whatever their columns hold."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints, blocks
from plainbayes.compiling import inline, lean_kernel, summing_kernel
from plainbayes.model.schema import Schema
from plainbayes.values.column import Column
from plainbayes.values.frame import Frame, SparseFrame
from plainbayes.values.numbers import refuse_huge
from plainbayes.values.vocabulary import first_sightings
from plainbayes.words.cut import Cut
from plainbayes.words.documents import tokens_of

MOST_TRAITS = 48  # enough to tell any two rows apart, and few enough to multiply their chances
_WORD_BUCKETS, _DOCUMENTS_AT_ONCE = 24, 2000


class Trait(NamedTuple):
    """A value for each row. If they are floats, close ones are alike; hashes are equal or not."""

    values: Array
    name: object = None  # of the column, if the trait is all of one
    is_date: bool = False


def row_traits(frame: Frame, schema: Schema) -> tuple[list[Trait], Array]:
    """The traits of the columns in use, and a hash of each whole row."""
    traits, hashes = list[Trait](), np.zeros(frame.n_rows, np.uint64)
    for (family, names), columns in zip(schema.groups, schema.select(frame), strict=True):
        if isinstance(columns, SparseFrame):
            matrix = columns.canonical.sorted_indices()
            matrix.eliminate_zeros()
            cells = mixed(matrix.indices.astype(np.uint64)) + _bits(matrix.data.astype(np.float64))
            sketch = _sketch(matrix.indptr.astype(np.int64), mixed(cells))
            traits += map(Trait, sketch[1:])
            hashes = mixed(hashes + sketch[0])
            continue
        for position, kind in enumerate(family.column_kinds(len(names))):
            column = columns.column(position)
            if kind == "text":
                whole, *buckets = _document_sketch(column)
                traits += map(Trait, buckets)
            else:
                whole = _values(column, kind)
                traits.append(Trait(whole, names[position], kind == "date"))
            hashes = mixed(hashes + _bits(whole))
    return traits, hashes


def level_hashes(column: Column) -> Array:
    """A hash of each row's value; 0 where it is missing."""
    texts, which = column.levels(slice(0, len(column)))
    hashes = texts.fingerprints() * (texts.spans[:, 1] > texts.spans[:, 0])
    return hashes if which is None else hashes.take(which)


def seconds(column: Column) -> Array:
    """Each date as a number; NaN where it is missing."""
    dates = column.dates(slice(0, len(column)))
    return np.where(np.isnat(dates), np.nan, dates.astype(np.int64))


def mixed(bits: Array) -> Array:
    """A 64-bit scramble."""
    for _ in range(2):
        bits = (bits ^ bits >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return bits ^ bits >> np.uint64(29)


def _values(column: Column, kind: str) -> Array:
    if kind == "level":
        return level_hashes(column)
    values = seconds(column) if kind == "date" else np.asarray(column.numbers(), np.float64)
    refuse_huge(values[:, None], [column.name], 0)
    return np.fmin(values + 0.0, np.inf)  # one zero, and infinity for what is missing


def _bits(values: Array) -> Array:
    return values.view(np.uint64)


def _document_sketch(column: Column) -> Array:
    pieces = []
    for rows in blocks(len(column), _DOCUMENTS_AT_ONCE):
        tokens = tokens_of(column, rows, Cut(punctuation=True))[0]
        pieces.append(_sketch(tokens.bounds, mixed(tokens.strings.fingerprints())))
    return np.hstack(pieces)


def _sketch(bounds: Ints, words: Array) -> Array:
    """(1 + buckets, rows): a hash of each row's words, and its highest word in each bucket.

    Two rows agree in a bucket about as often as they share their words (Broder's MinHash).
    """
    sketch = np.zeros((1 + _WORD_BUCKETS, len(bounds) - 1), np.uint64)
    _fill_sketch(bounds, words, sketch)
    return sketch


@lean_kernel
def _fill_sketch(bounds: Ints, words: Array, sketch: Array) -> None:
    for row in range(len(bounds) - 1):
        for word in words[bounds[row] : bounds[row + 1]]:
            bucket = np.uint64(1) + word % np.uint64(_WORD_BUCKETS)
            sketch[0, row] = sketch[0, row] * np.uint64(0x100000001B3) + word
            sketch[bucket, row] = max(sketch[bucket, row], word)


_BY_CHANCE = 0.05  # the most of a row's copies that chance may explain
_USUAL_OF_KINDS = 12  # where the usual row comes this often, rows are kinds that will come again
_LARGEST_SHARE = 1 / 16  # and so is any one row that fills more of the table
_ORDERS, _WINDOW, _NEIGHBOURS, _NEXT = 24, 5, 16, 3
_OTHER_LEVEL = 5.0  # copies seldom differ in a level, so it counts against them
_TRIAL_ROWS, _TRIAL_ORDERS = 1600, 6
_MOST_NEAR_COPIES = _NEIGHBOURS - _NEXT


class _Places(NamedTuple):
    """(rows, traits): the share of all rows whose value is below a row's, and not above it."""

    lows: Array
    highs: Array
    is_ordered: Array

    def take(self, rows: Ints) -> "_Places":
        return _Places(self.lows.take(rows, axis=0), self.highs.take(rows, axis=0), self.is_ordered)


def find_cases(traits: list[Trait], hashes: Array, labels: Ints, counts: Floats) -> Ints:
    """A number that each row shares with its copies and near copies; -1 if it has none.

    A row stands for `counts` equal rows, which may be copies of one another too. With no `traits`,
    only exact copies are found.
    """
    _, first, pattern = np.unique(hashes, True, True)
    repeats: Array = np.bincount(pattern, counts)
    places, total = _places(traits, first, repeats), repeats.sum()
    expected = bool(traits) * total * np.prod(places.highs - places.lows, axis=1, dtype=np.float64)
    is_rare = (expected < _BY_CHANCE * repeats) & (repeats <= max(_LARGEST_SHARE * total, 10))
    repeated = (is_rare & (repeats > 1))[pattern]
    if np.median(repeats) >= _USUAL_OF_KINDS or agreement(pattern, labels, counts, repeated) < 0.5:
        is_rare &= repeats == 1
    nodes = np.flatnonzero(is_rare)
    cases = np.full(len(first), -1)
    if len(nodes):
        lowest = np.full(len(first), labels.max())  # whatever order the rows came in
        np.minimum.at(lowest, pattern, labels)
        cases[nodes] = _near_copies(places.take(nodes), lowest[nodes])
    return cases[pattern]


def agreement(
    sets: Ints, labels: Ints, counts: Floats, among: Array | slice = slice(None)
) -> float:
    """How far rows of one set share their label: 0 if as any two rows do, 1 if always."""
    shares = np.bincount(labels, counts) / counts.sum()
    sets, labels, counts = sets[among], labels[among], counts[among]
    cell = first_sightings(sets.astype(np.int64) << 32 | labels)[0]
    size, alike = np.bincount(sets, counts)[sets], np.bincount(cell, counts)[cell]
    # Each row with company has one vote, so that a large set does not drown the rest.
    votes = counts * (size > 1)
    by_chance = votes @ (1 - shares[labels])
    differing = votes @ ((size - alike) / np.maximum(size - 1, 1e-9))
    return float(1 - differing / by_chance) if by_chance > 0 else 1.0


def _places(traits: list[Trait], rows: Ints, repeats: Floats) -> _Places:
    """Of a wide table, traits from all along it."""
    traits = traits[:: len(traits) // MOST_TRAITS + 1]
    lows, highs = np.empty((2, len(traits), len(rows)), np.float32)
    for trait, low, high in zip(traits, lows, highs, strict=True):
        values = trait.values.take(rows)
        codes, first = first_sightings(values)
        shares, rising = np.bincount(codes, repeats) / repeats.sum(), np.argsort(values[first])
        ends = np.empty(len(first))
        ends[rising] = np.cumsum(shares[rising])
        low[:], high[:] = (ends - shares).take(codes), ends.take(codes)
    is_ordered = np.array([trait.values.dtype.kind == "f" for trait in traits], bool)
    return _Places(lows.T.copy(), highs.T.copy(), is_ordered)


def _near_copies(places: _Places, labels: Ints) -> Ints:
    """A number that each row shares with its near copies."""
    n_rows, cases = len(labels), np.arange(len(labels))
    if n_rows < 3 * _NEIGHBOURS or not len(places.is_ordered):
        return cases
    some = cases
    if n_rows > 2 * _TRIAL_ROWS:  # most tables have none, which a few runs of like rows show
        order = next(_orders(places, 1, np.random.default_rng(1)))
        runs = np.linspace(0, n_rows - _TRIAL_ROWS // 8, 8).astype(int)
        some = order[(runs[:, None] + np.arange(_TRIAL_ROWS // 8)).ravel()]
    if len(_links(places.take(some), labels[some], n_rows, _TRIAL_ORDERS)[0]):
        _join(*_links(places, labels, n_rows, _ORDERS), cases, np.ones(n_rows, np.int64))
    return cases


def _links(places: _Places, labels: Ints, n_all: int, n_orders: int) -> tuple[Ints, Ints]:
    """Pairs of near copies, the surest first.

    A row's closest neighbours end where closeness drops most. Rows are taken from the steepest drop
    down, for as long as their closest differ from them in label far less often than the next do.
    Without near copies there is no such step, and that ends at once.
    """
    neighbours, chances = _neighbours(places, n_orders)
    closest = chances[:, :_MOST_NEAR_COPIES]
    drops = chances[:, 1 : _MOST_NEAR_COPIES + 1] / closest * (closest < 1 / n_all)
    steepest = drops.max(axis=1)
    rows = np.argsort(-steepest, kind="stable")[: np.count_nonzero(steepest > 1)]
    n_close = drops[rows].argmax(axis=1) + 1
    shares, own = np.bincount(labels) / len(labels), labels[rows, None]
    # A place with no neighbour in it stands for any row at all.
    differs = np.where(chances[rows] < 1, labels[neighbours[rows]] != own, 1 - shares[own])
    differing = np.cumsum(differs, axis=1)
    close, with_next = (differing[np.arange(len(rows)), n_close + k] for k in (-1, _NEXT - 1))
    inside, outside = close / n_close, (with_next - close) / _NEXT
    # Where neighbours share labels anyway, as in images of letters, more is asked of a copy.
    at_random = 1 - shares @ shares
    allowed = 0.7 * outside * min(outside.sum() / max(len(rows) * at_random, 1e-9), 1)
    lead = np.cumsum(np.append(0, allowed - inside))
    n_linked = int(lead.argmax())
    n_linked *= bool(lead[n_linked] > 4 + np.sqrt(allowed[:n_linked].sum()))  # or it may be luck
    which, rank = np.nonzero(np.arange(_NEIGHBOURS) < n_close[:n_linked, None])
    return rows[which], neighbours[rows[which], rank]


def _orders(places: _Places, n_orders: int, random: np.random.Generator) -> Iterator[Ints]:
    """Random ways to sort the rows, each of which tends to put like rows side by side."""
    n_rows, n_traits = places.lows.shape
    keys = np.empty(n_rows, np.int64)
    for _ in range(n_orders):
        asked = np.concatenate([random.permutation(n_traits) for _ in range(32 // n_traits + 1)])
        _sort_keys(*places, asked, random.random(len(asked)), keys)
        yield np.argsort(keys, kind="stable")


def _neighbours(places: _Places, n_orders: int) -> tuple[Ints, Floats]:
    """(rows, neighbours): the closest rows found, and the chance of a row's being so close."""
    neighbours = np.tile(np.arange(len(places.lows))[:, None], _NEIGHBOURS)
    chances = np.ones(neighbours.shape)
    for order in _orders(places, n_orders, np.random.default_rng(0)):
        _compare(*places, order, neighbours, chances)
    return neighbours, chances


@lean_kernel
def _sort_keys(
    lows: Array, highs: Array, is_ordered: Array, asked: Ints, cuts: Floats, keys: Array
) -> None:
    """For a number, one bit says which side of a cut it is on. A level has four bits of hash."""
    for row in range(len(keys)):
        key, n_bits = 0, 0
        for i in range(len(asked)):
            middle = (lows[row, asked[i]] + highs[row, asked[i]]) / 2
            if is_ordered[asked[i]]:
                key, n_bits = key << 1 | (middle > cuts[i]), n_bits + 1
            else:
                key, n_bits = key << 4 | int(middle * (1e6 + 1e6 * cuts[i])) & 15, n_bits + 4
            if n_bits > 59:
                break
        keys[row] = key


@summing_kernel
def _compare(
    lows: Array, highs: Array, is_ordered: Array, order: Ints, neighbours: Ints, chances: Floats
) -> None:
    """A number's chance is the share of rows between the two; a level's is its share, if shared."""
    for at in range(len(order)):
        one = order[at]
        for other in order[at + 1 : at + 1 + _WINDOW]:
            chance = 1.0
            for j in range(len(is_ordered)):
                between = max(highs[one, j], highs[other, j]) - min(lows[one, j], lows[other, j])
                is_alike = is_ordered[j] | (lows[one, j] == lows[other, j])
                chance *= between if is_alike else _OTHER_LEVEL
            for row, neighbour in ((one, other), (other, one)):
                if chance < chances[row, _NEIGHBOURS - 1]:
                    _offer(neighbours, chances, row, neighbour, chance)


@inline
def _offer(neighbours: Ints, chances: Floats, row: int, other: int, chance: float) -> None:
    """Put `other` in its place among a row's neighbours, closest first."""
    known = False
    for at in range(_NEIGHBOURS):
        known |= neighbours[row, at] == other
    if not known:
        at = _NEIGHBOURS - 1
        while at and chances[row, at - 1] > chance:
            neighbours[row, at], chances[row, at] = neighbours[row, at - 1], chances[row, at - 1]
            at -= 1
        neighbours[row, at], chances[row, at] = other, chance


@lean_kernel
def _join(left: Ints, right: Ints, cases: Ints, sizes: Ints) -> None:
    """Union-find. A case cannot grow large, or chains of neighbours would join all the rows."""
    for pair in range(len(left)):
        one, other = _root(cases, left[pair]), _root(cases, right[pair])
        if one != other and sizes[one] + sizes[other] <= _MOST_NEAR_COPIES:
            cases[other] = one
            sizes[one] += sizes[other]
    for row in range(len(cases)):
        cases[row] = _root(cases, row)


@lean_kernel
def _root(cases: Ints, row: int) -> int:
    while cases[row] != row:
        row = cases[row]
    return row
