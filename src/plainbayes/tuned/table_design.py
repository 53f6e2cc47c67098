"""The views that tuning chose for a table, and how a row finds its cell in each.

A *feature* is one column taken as levels or as bins; a date has several features. An *atom* is a
feature made coarse. A *combination* crosses atoms, and has a cell for each mixture of their slots.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from operator import le
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Ints
from plainbayes.base.storage import require
from plainbayes.compiling import lean_kernel
from plainbayes.families.date import PARTS, date_parts
from plainbayes.tuned.forest import Forest
from plainbayes.values.bins import Bins
from plainbayes.values.fingerprints import level_fingerprints
from plainbayes.values.frame import Frame, Names
from plainbayes.values.levels import level_codes
from plainbayes.values.numbers import LARGEST, Numbers, refuse_huge
from plainbayes.values.single import level_text, number_value
from plainbayes.values.strings import Strings
from plainbayes.values.vocabulary import Vocabulary

LEVEL, NUMBER, TIME = "level", "number", "time"
MISSING_LEVEL = "\0"
MOST_CELLS = 8192  # in one combination


class Feature(NamedTuple):
    """`views` holds (blur, shrinkage, weight). `positions` places each bin from 0 to 1, for
    blurring. A bin placed outside that lies beyond all the rows tuned on, and is no evidence.
    """

    column: int
    part: str  # LEVEL, NUMBER, TIME or one of a date's PARTS
    cuts: tuple[float, ...] = ()
    positions: tuple[float, ...] = ()
    views: tuple[tuple[float, float, float], ...] = ()
    alone: tuple[tuple[float, float, float], ...] = ()  # the same, weighed without other columns
    is_whole: bool = False  # whether the numbers tuned on were, so that bins are named by them

    @property
    def n_bins(self) -> int:
        """One more than the cuts, and one for missing values."""
        return len(self.cuts) + 2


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
    shrinkage: float
    joint: float = 0.0
    interplay: float = 0.0

    @property
    def shape(self) -> tuple[int, ...]:
        """The atoms' sizes."""
        return tuple(atom.size for atom in self.atoms)


def read_design(
    n_columns: int, features: Sequence[Any], combinations: Sequence[Any]
) -> tuple[tuple[Feature, ...], tuple[Combination, ...]]:
    """From nested lists, checked, since they may come from a file. Features of bins come first."""
    read = []
    for column, part, cuts, positions, *rest in features:
        both = [tuple((float(blur), float(a), float(w)) for blur, a, w in own) for own in rest[:2]]
        views = sum(both, ())
        cuts, positions = tuple(map(float, cuts)), tuple(map(float, positions))
        tuned, alone, *_ = *both, (), ()
        read.append(Feature(int(column), part, cuts, positions, tuned, alone, any(rest[2:])))
        require(0 <= column < n_columns and part in (LEVEL, NUMBER, TIME, *PARTS), "feature")
        require(part == LEVEL or len(positions) == len(cuts) + 1 <= 4096, "bins")
        require(part != LEVEL or not any(blur for blur, _, _ in views), "view")
        require(
            all(a > 0 and math.isfinite(blur + a + weight) for blur, a, weight in views), "view"
        )
        require(len(cuts) > 2 or all(blur >= 0 for blur, _, _ in views), "view")
        require(all(map(le, cuts, cuts[1:])), "order of cuts")
    require(read == sorted(read, key=lambda feature: feature.part == LEVEL), "order of features")
    combined = []
    for saved, *numbers in combinations:
        atoms = read_atoms(saved, read)
        combined.append(Combination(atoms, *map(float, numbers)))
        require(len(atoms) > 1 and math.prod(combined[-1].shape) <= MOST_CELLS, "combination")
        require(numbers[0] > 0 and math.isfinite(sum(numbers)), "combination")
    return tuple(read), tuple(combined)


def read_atoms(saved: Sequence[Any], features: Sequence[Feature]) -> tuple[Atom, ...]:
    """Likewise."""
    atoms = tuple(Atom(int(r), (*map(int, m),), bool(spare), int(n)) for r, m, spare, n in saved)
    for feature, keys, spare, size in atoms:
        require(0 <= feature < len(features), "atom")
        require(size == len(keys) + spare + (features[feature].part != LEVEL) > 0, "atom")
    return atoms


def bin_slots(atom: Atom, feature: Feature) -> Ints:
    """The slot of each bin, or -1."""
    slots = np.searchsorted(atom.keys, np.arange(feature.n_bins), "right")
    slots[np.flatnonzero(np.abs(np.subtract(feature.positions, 0.5)) > 1)] = -1  # beyond all rows
    slots[-1] = atom.size - 1 if atom.spare else -1
    return slots


def level_slots(atom: Atom, fingerprints: Ints) -> Ints:
    """The slot of each level, given by its fingerprint, or -1."""
    slots = np.full(len(fingerprints), atom.size - 1 if atom.spare else -1)
    own = np.isin(fingerprints, atom.keys)
    order = np.argsort(atom.keys)
    slots[own] = order[np.searchsorted(atom.keys, fingerprints[own], sorter=order)]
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


class CellLayout:
    """Numbers the cells: the bins, the combinations' cells, the trees' nodes. Levels have ids."""

    def __init__(
        self,
        features: Sequence[Feature],
        combinations: Sequence[Combination],
        tested: Sequence[Atom],
        forest: Forest | None,
    ) -> None:
        self.features, self.tested, self.forest = features, tested, forest
        self.binned = [feature for feature in features if feature.part != LEVEL]
        self.n_levelled = len(features) - len(self.binned)
        # An infinite last cut leaves a bin that no number reaches, for the missing values.
        self.bins = Bins([(*feature.cuts, np.inf) for feature in self.binned] or [()])
        sizes = [r.n_bins for r in self.binned] + [math.prod(c.shape) for c in combinations]
        starts = np.cumsum([0, *sizes])
        self.n_cells, self.first_bins = int(starts[-1]), starts[: len(self.binned) + 1]
        self.first_cells = starts[len(self.binned) :]
        self.first_node, self.first_tree = self.n_cells, len(features) + len(combinations)
        self.n_cells += len(forest.nodes) if forest else 0
        self.n_terms = self.first_tree + (forest.n_trees if forest else 0)
        combined = dict.fromkeys(atom for c in combinations for atom in c.atoms)
        self._atoms = [*tested, *(atom for atom in combined if atom not in tested)]
        position = {atom: i for i, atom in enumerate(self._atoms)}
        self._members = np.array([position[a] for c in combinations for a in c.atoms], np.int64)
        self._member_bounds = np.cumsum([0, *(len(c.atoms) for c in combinations)])

    def sources(self, frame: Frame) -> tuple[Numbers | None, Frame]:
        """The frame's numbers and its categorical columns, converted once."""
        if self not in frame.memo:
            names = [frame.names[feature.column] for feature in self.features]
            levelled = [feature.column for feature in self.features[len(self.binned) :]]
            arrays = numbers_of(frame, self.binned)
            numbers = Numbers(names[: len(arrays)], arrays) if arrays else None
            # `frame.select` would refer back to the frame, and the cycle would keep batches alive.
            columns = [frame.column(position) for position in levelled]
            categorical = Frame(names[len(arrays) :], frame.n_rows, columns.__getitem__)
            frame.memo[self] = numbers, categorical
        return frame.memo[self]

    def codes(self, frame: Frame, rows: slice, vocabulary: Vocabulary) -> Ints:
        """(terms, rows), filled for the features. Levels join `vocabulary`."""
        numbers, categorical = self.sources(frame)
        n_binned, n_features = len(self.binned), len(self.features)
        codes = np.empty((self.n_terms, rows.stop - rows.start), np.int32)
        if numbers is not None:
            codes[:n_binned] = self.bins.codes(numbers, rows)
        missing = self.first_bins[1:] - 1
        if self.n_levelled:
            codes[n_binned:n_features] = level_codes(categorical, rows, vocabulary, add=True)
            missing = np.concatenate([missing, self.missing_levels(vocabulary.add)])
        np.copyto(codes[:n_features], missing[:, None], "unsafe", codes[:n_features] < 0)
        return codes

    def missing_levels(self, number: Callable[[Strings, Ints], Ints]) -> Ints:
        """The id of each categorical column's gaps, from a vocabulary's `add` or `find`."""
        groups = np.arange(self.n_levelled, dtype=np.int32)
        return number(Strings.of([MISSING_LEVEL] * len(groups)), groups)

    def row_codes(self, values: Sequence[Any], names: Names, vocabulary: Vocabulary) -> Ints:
        """`codes` for one row of Python values, none a date. A level not in `vocabulary` is -1."""
        codes, texts = [], []
        for feature, first in zip(self.binned, self.first_bins.tolist(), strict=False):
            name = names[feature.column]
            number = number_value(values[feature.column], name, 0)
            if abs(number) > LARGEST:
                refuse_huge(np.array([[number]]), [name], 0)
            own = feature.n_bins - 1 if math.isnan(number) else bisect_left(feature.cuts, number)
            codes.append(first + own)
        for column, *_ in self.features[len(codes) :]:
            texts.append(level_text(values[column], names[column], 0) or MISSING_LEVEL)
        if texts:
            groups = np.arange(len(texts), dtype=np.int32)
            codes += vocabulary.find(Strings.of(texts), groups).tolist()
        return np.array(codes + [0] * (self.n_terms - len(codes)), np.int32)[:, None].copy()

    def slot_maps(self, vocabulary: Vocabulary) -> tuple[Ints, Ints]:
        """For `combine`: each atom's (feature, offset, size), and slots at offset + code."""
        n_binned, maps, atoms = len(self.binned), [np.full(vocabulary.size, -1)], []
        end, fingerprints = vocabulary.size, level_fingerprints(vocabulary.strings())
        groups = vocabulary.groups[: vocabulary.size]
        for atom in self._atoms:
            if atom.feature < n_binned:
                maps.append(bin_slots(atom, self.features[atom.feature]))
                atoms.append((atom.feature, end - self.first_bins[atom.feature], atom.size))
                end += len(maps[-1])
            else:
                ids = np.flatnonzero(groups == atom.feature - n_binned)
                maps[0][ids] = level_slots(atom, fingerprints[ids])
                atoms.append((atom.feature, 0, atom.size))
        return np.array(atoms, np.int64).reshape(-1, 3), np.concatenate(maps).astype(np.int32)

    def combine(self, codes: Ints, slot_maps: tuple[Ints, Ints]) -> None:
        """Fill in the combinations' cells, -1 where an atom has no slot, and the trees' leaves."""
        slots = np.empty((len(self._atoms), codes.shape[1]), np.int32)
        crossed, leaves = codes[: self.first_tree], codes[self.first_tree :]
        _combine(crossed, *slot_maps, self._members, self._member_bounds, self.first_cells, slots)
        if self.forest:
            self.forest.find_leaves(slots, self.first_node, leaves)


@lean_kernel
def _combine(
    codes: Ints, atoms: Ints, maps: Ints,
    members: Ints, bounds: Ints, first_cells: Ints, slots: Ints,
) -> None:  # fmt: skip
    for atom in range(len(atoms)):
        feature, offset = atoms[atom, 0], atoms[atom, 1]
        for row in range(codes.shape[1]):
            code = codes[feature, row]
            slots[atom, row] = maps[np.uint64(offset + code)] if code >= 0 else -1
    for combination in range(len(bounds) - 1):
        out = np.uint64(len(codes) - len(bounds) + 1 + combination)
        for row in range(codes.shape[1]):
            codes[out, row] = 0
        for member in range(bounds[combination], bounds[combination + 1]):
            own, size = np.uint64(members[member]), np.int32(atoms[members[member], 2])
            for row in range(codes.shape[1]):
                cell, slot = codes[out, row], slots[own, row]
                codes[out, row] = cell * size + slot if cell | slot >= 0 else -1
        first = np.int32(first_cells[combination])
        for row in range(codes.shape[1]):
            codes[out, row] += first if codes[out, row] >= 0 else 0
