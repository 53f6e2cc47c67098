"""The views that tuning chose for a table, and how a row finds its cell in each.

A *feature* is one column taken as levels or as bins; a date has several features. An *atom* is a
feature made coarse. A *combination* crosses atoms, and has a cell for each mixture of their slots.
A *tree* tests atoms, and has a cell for each leaf.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plainbayes.base.arrays import Array, Ints, frozen
from plainbayes.base.codec import InOrder, Shape, Within, require
from plainbayes.compiling import lean_kernel
from plainbayes.families.date import PARTS, date_parts
from plainbayes.families.inputs import NUMBER, TIME
from plainbayes.tables.table import Weight
from plainbayes.values.column import level_text, number_value
from plainbayes.values.frame import LARGEST, Bins, Frame, Names, Numbers, level_codes, refuse_huge
from plainbayes.values.strings import Strings, Vocabulary, level_fingerprints

LEVEL = "level"  # as the part of a column that a feature takes
MISSING_LEVEL = "\0"
MOST_CELLS = 8192  # in one combination
# A tree's node tests whether an atom's slot lies in LOW..HIGH. If so the row goes on to the node
# CHILD, and otherwise to the one after that. A leaf's CHILD is 0.
ATOM, LOW, HIGH, CHILD = range(4)
_ROWS_AT_ONCE = 512  # that walk down a tree together
Positive = Annotated[float, Within(math.ulp(0.0))]
Views = Sequence[tuple[float, Positive, float]]  # each is (blur, shrinkage, weight)


class Feature(NamedTuple):
    """`positions` places each bin from 0 to 1, for blurring.

    A bin placed outside that lies beyond all the rows tuned on, and is no evidence.
    """

    column: int
    part: str  # LEVEL, NUMBER, TIME or one of a date's PARTS
    cuts: Sequence[float] = ()
    positions: Sequence[float] = ()
    views: Views = ()
    alone: Views = ()  # the same, weighed without other columns
    is_whole: bool = False  # whether the numbers tuned on were, so that bins are named by them

    @property
    def n_bins(self) -> int:
        """One more than the cuts, and one for missing values."""
        return len(self.cuts) + 2

    @property
    def bins_beyond(self) -> Ints:
        """The bins that lie beyond all the rows tuned on."""
        return np.flatnonzero(np.abs(np.subtract(self.positions, 0.5)) > 0.5)

    def check(self, n_columns: int) -> None:
        """Raise ValueError unless it is sound, since it may come from a file."""
        require(0 <= self.column < n_columns, "feature")
        blurs = [blur for blur, _, _ in (*self.views, *self.alone)]
        if self.part == LEVEL:
            require(not any(blurs), "view")
            return
        require(self.part in (NUMBER, TIME, *PARTS), "feature")
        require(len(self.positions) == len(self.cuts) + 1 <= 4096, "bins")
        require(list(self.cuts) == sorted(self.cuts), "order of cuts")
        require(len(self.cuts) > 2 or min(blurs, default=0) >= 0, "view")


class Atom(NamedTuple):
    """For bins, `keys` holds the first bin of each slot after the first.

    For levels it holds the fingerprint of each slot's level, so that a forgotten level's text does
    not linger here. With `spare`, one more slot takes the missing values, or the other levels.
    """

    feature: int
    keys: tuple[int, ...]
    spare: bool
    size: int


class Combination(NamedTuple):
    """Weights for its own table, and for what it adds to its last atom and the rest taken apart."""

    atoms: tuple[Atom, ...]
    shrinkage: Positive
    joint: float = 0.0
    interplay: float = 0.0

    @property
    def shape(self) -> tuple[int, ...]:
        """The atoms' sizes."""
        return tuple(atom.size for atom in self.atoms)


@dataclass(frozen=True, eq=False)
class Forest(InOrder):
    """Trees. The roots come first among the nodes, and every parent before its children."""

    n_trees: Annotated[int, Within(1)]
    nodes: Annotated[NDArray[np.int32], Shape("nodes", 4)]
    weight: Weight  # of each tree

    def check(self, n_atoms: int) -> None:
        """Raise ValueError unless every walk ends in a leaf, since it may come from a file."""
        nodes = self.nodes
        inner = np.flatnonzero(self.nodes[:, CHILD])
        children = nodes[inner, CHILD]
        require(len(nodes) == self.n_trees + 2 * len(inner), "forest")
        require(((nodes[:, ATOM] >= 0) & (nodes[:, ATOM] < n_atoms)).all(), "forest")
        require((nodes[inner, LOW] >= 0).all() and (children > inner).all(), "forest")
        require(np.array_equal(np.sort(children), np.arange(self.n_trees, len(nodes), 2)), "forest")

    def find_leaves(self, slots: Ints, first_cell: int, out: Ints) -> None:
        """Fill (trees, rows) with cells, from the (atoms, rows) slots."""
        _walk(frozen(self.nodes), slots, np.empty(_ROWS_AT_ONCE, np.uint32), out)
        out += first_cell

    @cached_property
    def parents(self) -> Ints:
        """Each node's parent. A root is its own."""
        parents = np.arange(len(self.nodes))
        inner = np.flatnonzero(self.nodes[:, CHILD])
        parents[self.nodes[inner, CHILD]] = parents[self.nodes[inner, CHILD] + 1] = inner
        return parents


def bin_slots(atom: Atom, feature: Feature) -> Ints:
    """The slot of each bin, or -1."""
    slots = np.searchsorted(atom.keys, np.arange(feature.n_bins), "right")
    slots[feature.bins_beyond] = -1
    slots[-1] = atom.size - 1 if atom.spare else -1
    return slots


def _level_slots(atom: Atom, fingerprints: Ints) -> Ints:
    """The slot of each level, given by its fingerprint, or -1."""
    slots = np.full(len(fingerprints), atom.size - 1 if atom.spare else -1)
    levels, listed = np.nonzero(np.equal.outer(fingerprints, atom.keys))
    slots[levels] = listed
    return slots


def numbers_of(frame: Frame, features: Sequence[Feature]) -> list[Array]:
    """The values that each of these features cuts into bins."""
    arrays = []
    for column, part, *_ in features:
        if part == NUMBER:
            arrays.append(frame.column(column).numbers())
            continue
        if (column, TIME) not in frame.memo:
            dates = frame.column(column).dates(slice(0, frame.n_rows))
            seconds = np.where(np.isnat(dates), np.nan, dates.astype(np.int64))
            frame.memo[column, TIME] = np.column_stack([date_parts(dates), seconds])
        arrays.append(frame.memo[column, TIME][:, (*PARTS, TIME).index(part)])
    return arrays


class SlotMaps(NamedTuple):
    """An atom's slot for the code c of its feature is `slots[offset + c]`, or -1."""

    atoms: Ints  # (feature, offset, size) for each
    slots: Ints  # those of the levels come first, by id


class CellLayout:
    """Numbers the cells: the bins, the combinations' cells, and the trees' nodes. Levels have ids.

    A row's *codes* are its cells: one for each feature, then for each combination and each tree.
    """

    def __init__(
        self,
        features: Sequence[Feature],
        combinations: Sequence[Combination],
        tested: Sequence[Atom],
        forest: Forest | None,
    ) -> None:
        self.features = features
        self.forest = forest
        self.binned = binned = [feature for feature in features if feature.part != LEVEL]
        self.levelled = slice(len(binned), len(features))  # among the codes
        self.n_levelled = len(features) - len(binned)
        # An infinite last cut leaves a bin that no number reaches, for the missing values.
        self.bins = Bins([(*feature.cuts, np.inf) for feature in binned] or [()])
        sizes = [one.n_bins for one in binned] + [math.prod(c.shape) for c in combinations]
        starts = np.cumsum([0, *sizes])
        self.first_bins = starts[: len(binned) + 1]
        self.first_cells = starts[len(binned) :]
        self.first_node = int(starts[-1])
        self.first_tree = len(features) + len(combinations)
        self.n_cells = self.first_node + (len(forest.nodes) if forest else 0)
        self.n_codes = self.first_tree + (forest.n_trees if forest else 0)
        crossed = [atom for combination in combinations for atom in combination.atoms]
        self.atoms = [*tested, *(atom for atom in dict.fromkeys(crossed) if atom not in tested)]
        self._members = np.array([*map(self.atoms.index, crossed)], np.int64)
        self._member_bounds = np.cumsum([0, *(len(c.atoms) for c in combinations)])

    def sources(self, frame: Frame) -> tuple[Numbers | None, Frame]:
        """The frame's numbers and its categorical columns, converted once."""
        if self not in frame.memo:
            names = [frame.names[feature.column] for feature in self.features]
            levelled = [feature.column for feature in self.features[self.levelled]]
            arrays = numbers_of(frame, self.binned)
            numbers = Numbers(names[: len(arrays)], arrays) if arrays else None
            # `frame.select` would refer back to the frame, and the cycle would keep batches alive.
            columns = [frame.column(position) for position in levelled]
            categorical = Frame(names[len(arrays) :], frame.n_rows, columns.__getitem__)
            frame.memo[self] = numbers, categorical
        return frame.memo[self]

    def codes(self, frame: Frame, rows: slice, vocabulary: Vocabulary) -> Ints:
        """(codes, rows), filled in for the features. Levels join `vocabulary`."""
        numbers, categorical = self.sources(frame)
        n_features = len(self.features)
        codes = np.empty((self.n_codes, rows.stop - rows.start), np.int32)
        if numbers is not None:
            codes[: len(self.binned)] = self.bins.codes(numbers, rows)
        missing = self.first_bins[1:] - 1
        if self.n_levelled:
            codes[self.levelled] = level_codes(categorical, rows, vocabulary, add=True)
            missing = np.concatenate([missing, self.missing_levels(vocabulary.add)])
        np.copyto(codes[:n_features], missing[:, None], "unsafe", codes[:n_features] < 0)
        return codes

    def missing_levels(self, number: Callable[[Strings, Ints], Ints]) -> Ints:
        """The id of each categorical column's gaps, from a vocabulary's `add` or `find`."""
        groups = np.arange(self.n_levelled, dtype=np.int32)
        return number(Strings.of([MISSING_LEVEL] * len(groups)), groups)

    def row_codes(self, values: Sequence[Any], names: Names, vocabulary: Vocabulary) -> Ints:
        """`codes` for one row of Python values, none a date. A level not in `vocabulary` is -1."""
        codes = []
        texts = []
        for feature, first in zip(self.binned, self.first_bins.tolist(), strict=False):
            name = names[feature.column]
            number = number_value(values[feature.column], name, 0)
            if abs(number) > LARGEST:
                refuse_huge(np.array([[number]]), [name], 0)
            place = feature.n_bins - 1 if math.isnan(number) else bisect_left(feature.cuts, number)
            codes.append(first + place)
        for column, *_ in self.features[len(codes) :]:
            texts.append(level_text(values[column], names[column], 0) or MISSING_LEVEL)
        if texts:
            groups = np.arange(len(texts), dtype=np.int32)
            codes += vocabulary.find(Strings.of(texts), groups).tolist()
        return np.array(codes + [0] * (self.n_codes - len(codes)), np.int32)[:, None].copy()

    def slot_maps(self, vocabulary: Vocabulary) -> SlotMaps:
        """The slots of every bin, and of the levels in this vocabulary."""
        maps = [np.full(vocabulary.size, -1)]
        atoms = []
        end = vocabulary.size
        fingerprints = level_fingerprints(vocabulary.strings())
        groups = vocabulary.groups[:end]
        for atom in self.atoms:
            if atom.feature < len(self.binned):
                maps.append(bin_slots(atom, self.features[atom.feature]))
                atoms.append((atom.feature, end - self.first_bins[atom.feature], atom.size))
                end += len(maps[-1])
            else:
                ids = np.flatnonzero(groups == atom.feature - len(self.binned))
                maps[0][ids] = _level_slots(atom, fingerprints[ids])
                atoms.append((atom.feature, 0, atom.size))
        return SlotMaps(
            np.array(atoms, np.int64).reshape(-1, 3), np.concatenate(maps, dtype=np.int32)
        )

    def combine(self, codes: Ints, maps: SlotMaps) -> None:
        """Fill in the combinations' cells, -1 where an atom has no slot, and the trees' leaves."""
        slots = np.empty((len(self.atoms), codes.shape[1]), np.int32)
        _find_slots(codes, maps, slots)
        cells = codes[len(self.features) : self.first_tree]
        _cross(slots, maps.atoms, self._members, self._member_bounds, self.first_cells, cells)
        if self.forest:
            self.forest.find_leaves(slots, self.first_node, codes[self.first_tree :])


@lean_kernel
def _find_slots(codes: Ints, maps: SlotMaps, slots: Ints) -> None:
    for atom in range(len(slots)):
        feature = maps.atoms[atom, 0]
        offset = maps.atoms[atom, 1]
        for row in range(codes.shape[1]):
            code = codes[feature, row]
            slots[atom, row] = maps.slots[np.uint64(offset + code)] if code >= 0 else -1


@lean_kernel
def _cross(
    slots: Ints, atoms: Ints, members: Ints, bounds: Ints, first_cells: Ints, cells: Ints
) -> None:
    for combination in range(len(cells)):
        out = cells[combination]
        for row in range(len(out)):
            out[row] = 0
        for member in members[bounds[combination] : bounds[combination + 1]]:
            size = np.int32(atoms[member, 2])
            for row in range(len(out)):
                cell = out[row]
                slot = slots[np.uint64(member), row]
                out[row] = cell * size + slot if cell | slot >= 0 else -1
        first = np.int32(first_cells[combination])
        for row in range(len(out)):
            out[row] += first if out[row] >= 0 else 0


@lean_kernel
def _walk(nodes: Ints, slots: Ints, going: Array, out: Ints) -> None:
    """A step for many rows at a time, with no branch to guess and loads that overlap.

    `going` lists the rows that have not reached a leaf. Leaving them all in takes twice as long.
    """
    for tree in range(len(out)):
        for top in range(0, out.shape[1], len(going)):
            n_going = np.uint64(min(len(going), out.shape[1] - top))
            for i in range(n_going):
                going[i] = top + i
                out[tree, going[i]] = tree
            while n_going and nodes[tree, CHILD]:
                before = going[:n_going]
                n_going = np.uint64(0)
                for row in before:
                    node = np.uint32(out[tree, row])
                    slot = slots[np.uint32(nodes[node, ATOM]), row]
                    outside = (slot < nodes[node, LOW]) | (slot > nodes[node, HIGH])
                    node = np.uint32(nodes[node, CHILD] + outside)
                    out[tree, row] = node
                    going[n_going] = row
                    n_going += np.uint64(nodes[node, CHILD] > 0)
