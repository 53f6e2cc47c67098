"""Record linkage: which rows are one case, written down several times.

Rows are compared by their *traits*, whatever their columns hold. Two rows are the same case only if
they agree in more than chance allows. Labels enter in totals alone, to say how closely copies agree
in this table. They never pick a pair: folds that depended on a row's own label would give it away.
"""

from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints, blocks
from plainbayes.compiling import inline, kernel, lean_kernel, summing_kernel
from plainbayes.model.schema import Schema
from plainbayes.values.column import Column
from plainbayes.values.frame import Frame, SparseFrame, refuse_huge
from plainbayes.values.strings import first_sightings
from plainbayes.words.cut import Cut, tokens_of

_MOST_TRAITS = 48  # enough to tell any two rows apart, and few enough to multiply their chances
_WORD_BUCKETS = 24  # the traits of a document
_DOCUMENTS_AT_ONCE = 2000
_BY_CHANCE = 0.05  # the most of a row's copies that chance may explain
_USUAL_OF_KINDS = 12  # where the usual row comes this often, rows are kinds that will come again
_LARGEST_SHARE = 1 / 16  # and so is any one row that fills more of the table
_ORDERS = 24  # random ways to sort the rows
_WINDOW = 5  # in each order, a row is compared with so many after it
_NEIGHBOURS = 16  # the closest that are kept for a row
_NEXT = 3  # the neighbours after its near copies, which those are held against
_OTHER_LEVEL = 5.0  # copies seldom differ in a level, so it counts against them
_TRIAL_ROWS = 1600  # for a first look at whether there are any near copies
_TRIAL_ORDERS = 6
_MOST_NEAR_COPIES = _NEIGHBOURS - _NEXT


class Trait(NamedTuple):
    """A value for each row. If they are floats, close ones are alike; hashes are equal or not."""

    values: Array
    name: object = None  # of the column, if the trait is all of one
    is_date: bool = False


def row_traits(frame: Frame, schema: Schema) -> tuple[list[Trait], Array]:
    """The traits of the columns in use, and a hash of each whole row."""
    traits: list[Trait] = []
    hashes = np.zeros(frame.n_rows, np.uint64)
    for (family, names), columns in zip(schema.groups, schema.select(frame), strict=True):
        if isinstance(columns, SparseFrame):
            whole, *buckets = _matrix_sketch(columns)
            traits += map(Trait, buckets)
            hashes = mixed(hashes + whole)
            continue
        for position, kind in enumerate(family.column_kinds(len(names))):
            column = columns.column(position)
            if kind == "text":
                whole, *buckets = _document_sketch(column)
                traits += map(Trait, buckets)
            else:
                whole = _values(column, kind)
                traits.append(Trait(whole, names[position], kind == "date"))
            hashes = mixed(hashes + whole.view(np.uint64))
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


def _matrix_sketch(frame: SparseFrame) -> Array:
    matrix = frame.canonical.sorted_indices()
    matrix.eliminate_zeros()
    cells = mixed(matrix.indices.astype(np.uint64)) + matrix.data.astype(float).view(np.uint64)
    return _sketch(matrix.indptr.astype(np.int64), mixed(cells))


def _document_sketch(column: Column) -> Array:
    pieces = []
    for rows in blocks(len(column), _DOCUMENTS_AT_ONCE):
        tokens = tokens_of(column, rows, Cut(punctuation=True))[0]
        pieces.append(_sketch(tokens.bounds, mixed(tokens.strings.fingerprints())))
    return np.hstack(pieces)


@kernel
def _sketch(bounds: Ints, words: Array) -> Array:
    """(1 + buckets, rows): a hash of each row's words, and its highest word in each bucket.

    Two rows agree in a bucket about as often as they share their words (Broder's MinHash).
    """
    sketch = np.zeros((1 + _WORD_BUCKETS, len(bounds) - 1), np.uint64)
    for row in range(len(bounds) - 1):
        for word in words[bounds[row] : bounds[row + 1]]:
            bucket = np.uint64(1) + word % np.uint64(_WORD_BUCKETS)
            sketch[0, row] = sketch[0, row] * np.uint64(0x100000001B3) + word
            sketch[bucket, row] = max(sketch[bucket, row], word)
    return sketch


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
    _, first, pattern = np.unique(hashes, return_index=True, return_inverse=True)
    repeats: Array = np.bincount(pattern, counts)
    places = _places(traits, first, repeats)
    total = repeats.sum()
    expected = total * np.prod(places.highs - places.lows, axis=1, dtype=float) if traits else 0
    is_rare = (expected < _BY_CHANCE * repeats) & (repeats <= max(_LARGEST_SHARE * total, 10))
    repeated = (is_rare & (repeats > 1))[pattern]
    if np.median(repeats) >= _USUAL_OF_KINDS or agreement(pattern, labels, counts, repeated) < 0.5:
        is_rare &= repeats == 1
    rare = np.flatnonzero(is_rare)
    cases = np.full(len(first), -1)
    if len(rare):
        lowest = np.full(len(first), labels.max())  # whatever order the rows came in
        np.minimum.at(lowest, pattern, labels)
        cases[rare] = _near_copies(places.take(rare), lowest[rare])
    return cases[pattern]


def agreement(
    sets: Ints, labels: Ints, counts: Floats | None = None, among: Array | slice = slice(None)
) -> float:
    """How far rows of one set share their label: 0 if as any two rows do, 1 if always."""
    if counts is None:
        counts = np.ones(len(sets))
    shares = np.bincount(labels, counts) / counts.sum()
    sets = sets[among]
    labels = labels[among]
    counts = counts[among]
    cell = first_sightings(sets.astype(np.int64) << 32 | labels)[0]
    size = np.bincount(sets, counts)[sets]
    alike = np.bincount(cell, counts)[cell]
    # Each row with company has one vote, so that a large set does not drown the rest.
    votes = counts * (size > 1)
    by_chance = votes @ (1 - shares[labels])
    differing = votes @ ((size - alike) / np.maximum(size - 1, 1e-9))
    return float(1 - differing / by_chance) if by_chance > 0 else 1.0


def _places(traits: list[Trait], rows: Ints, repeats: Floats) -> _Places:
    """The places of these rows. Of a wide table, it takes traits from all along it."""
    traits = traits[:: len(traits) // _MOST_TRAITS + 1]
    lows, highs = np.empty((2, len(rows), len(traits)), np.float32)
    for j, trait in enumerate(traits):
        codes = np.unique(trait.values[rows], return_inverse=True)[1]
        edges = np.append(0, np.bincount(codes, repeats).cumsum()) / repeats.sum()
        lows[:, j] = edges[codes]
        highs[:, j] = edges[codes + 1]
    return _Places(lows, highs, np.array([t.values.dtype.kind == "f" for t in traits], bool))


def _near_copies(places: _Places, labels: Ints) -> Ints:
    """A number that each row shares with its near copies."""
    n_rows = len(labels)
    some = apart = np.arange(n_rows)
    if n_rows < 3 * _NEIGHBOURS or not len(places.is_ordered):
        return apart
    if n_rows > 2 * _TRIAL_ROWS:  # most tables have none, which a few runs of like rows show
        order = _sorted_at_random(places, np.random.default_rng(1))
        some = order[apart % (n_rows // 8) < _TRIAL_ROWS // 8]
    if not len(_links(places.take(some), labels[some], n_rows, _TRIAL_ORDERS)):
        return apart
    return _joined(_links(places, labels, n_rows, _ORDERS), n_rows)


def _links(places: _Places, labels: Ints, n_all: int, n_orders: int) -> Ints:
    """Pairs of near copies, the surest first.

    A row's closest neighbours end where closeness drops most. Rows are taken from the steepest drop
    down, for as long as their closest differ from them in label far less often than the next do.
    Without near copies there is no such step, and that ends at once.
    """
    # (rows, neighbours): the closest rows found, and the chance of a row's being so close.
    neighbours = np.tile(np.arange(len(labels))[:, None], _NEIGHBOURS)
    chances = np.ones(neighbours.shape)
    random = np.random.default_rng(0)
    for _ in range(n_orders):
        _compare(places, _sorted_at_random(places, random), neighbours, chances)
    closest = chances[:, :_MOST_NEAR_COPIES]
    drops = chances[:, 1 : _MOST_NEAR_COPIES + 1] / closest * (closest < 1 / n_all)
    steepest = drops.max(axis=1)
    rows = np.argsort(-steepest, kind="stable")[: np.count_nonzero(steepest > 1)]
    beyond = np.arange(_NEIGHBOURS) - drops[rows].argmax(axis=1, keepdims=True)
    is_close = beyond <= 0
    shares = np.bincount(labels) / len(labels)
    label = labels[rows, None]
    # A place with no neighbour in it stands for any row at all.
    differs = np.where(chances[rows] < 1, labels[neighbours[rows]] != label, 1 - shares[label])
    inside = differs.mean(axis=1, where=is_close)
    outside = differs.mean(axis=1, where=~is_close & (beyond <= _NEXT))
    # Where neighbours share labels anyway, as in images of letters, more is asked of a copy.
    at_random = 1 - shares @ shares
    allowed = 0.7 * outside * min(outside.sum() / max(len(rows) * at_random, 1e-9), 1)
    lead = np.cumsum(np.append(0, allowed - inside))
    n_linked = int(lead.argmax())
    if lead[n_linked] <= 4 + np.sqrt(allowed[:n_linked].sum()):  # it may be luck
        n_linked = 0
    which, rank = np.nonzero(is_close[:n_linked])
    return np.column_stack([rows[which], neighbours[rows[which], rank]])


def _sorted_at_random(places: _Places, random: np.random.Generator) -> Ints:
    """A random order of the rows that tends to put like rows side by side."""
    n_traits = len(places.is_ordered)
    asked = np.concatenate([random.permutation(n_traits) for _ in range(32 // n_traits + 1)])
    return np.argsort(_sort_keys(places, asked, random.random(len(asked))), kind="stable")


@kernel
def _sort_keys(places: _Places, asked: Ints, cuts: Floats) -> Ints:
    """For a number, one bit says which side of a cut it is on. A level has four bits of hash."""
    lows, highs, is_ordered = places
    keys = np.empty(len(lows), np.int64)
    for row in range(len(keys)):
        key = n_bits = 0
        for i, trait in enumerate(asked):
            middle = (lows[row, trait] + highs[row, trait]) / 2
            if is_ordered[trait]:
                key = key << 1 | (middle > cuts[i])
                n_bits += 1
            else:
                key = key << 4 | int(middle * (1e6 + 1e6 * cuts[i])) & 15
                n_bits += 4
            if n_bits > 59:
                break
        keys[row] = key
    return keys


@summing_kernel
def _compare(places: _Places, order: Ints, neighbours: Ints, chances: Floats) -> None:
    """A number's chance is the share of rows between the two; a level's is its share, if shared."""
    lows, highs, is_ordered = places
    for at, one in enumerate(order):
        for other in order[at + 1 : at + 1 + _WINDOW]:
            chance = 1.0
            for j in range(len(is_ordered)):
                between = max(highs[one, j], highs[other, j]) - min(lows[one, j], lows[other, j])
                is_alike = is_ordered[j] | (lows[one, j] == lows[other, j])
                chance *= between if is_alike else _OTHER_LEVEL
            _offer(neighbours[one], chances[one], other, chance)
            _offer(neighbours[other], chances[other], one, chance)


@inline
def _offer(neighbours: Ints, chances: Floats, other: int, chance: float) -> None:
    """Put `other` in its place among a row's neighbours, closest first."""
    at = _NEIGHBOURS - 1
    if chance < chances[at] and other not in neighbours:
        while at and chances[at - 1] > chance:
            neighbours[at], chances[at] = neighbours[at - 1], chances[at - 1]
            at -= 1
        neighbours[at] = other
        chances[at] = chance


@kernel
def _joined(pairs: Ints, n_rows: int) -> Ints:
    """Union-find. A case cannot grow large, or chains of neighbours would join all the rows."""
    cases = np.arange(n_rows)
    sizes = np.ones(n_rows)
    for left, right in pairs:
        one = _root(cases, left)
        other = _root(cases, right)
        if one != other and sizes[one] + sizes[other] <= _MOST_NEAR_COPIES:
            cases[other] = one
            sizes[one] += sizes[other]
    for row in range(n_rows):
        cases[row] = _root(cases, row)
    return cases


@lean_kernel
def _root(cases: Ints, row: int) -> int:
    while cases[row] != row:
        row = cases[row]
    return row
