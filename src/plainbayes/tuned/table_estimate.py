"""From a tuned table's counts to its evidence.

A cell's evidence is the log of its count over the count expected there. Tuning uses the same
ratios, with a fold taken out of the counts. Every array of counts has the classes on its last axis.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.compiling import kernel, lean_kernel
from plainbayes.families.categorical import keys_by_group
from plainbayes.tables.lookup import Gains, Lookup
from plainbayes.tables.table import NUMBERS, Arithmetic, Share, Sliding, Table
from plainbayes.tallies.count_matrix import SIZE, START, CountMatrix
from plainbayes.tallies.key_counts import GridCounts
from plainbayes.tuned.table_design import (
    ATOM,
    CHILD,
    CellLayout,
    Combination,
    Feature,
    Forest,
    SlotMaps,
    Views,
)

BELL = -1.0  # in place of a blur, the view through a bell curve for each class
_LEAST_RATIO = 0.003
_LEAF_SHRINKAGE = 0.25


class Cells:
    """A tuned table's counts, by the keys of its evidence. The level k is at `n_cells` + k."""

    def __init__(self, layout: CellLayout, tally: GridCounts) -> None:
        self.layout = layout
        self._grid = tally.grid.cells
        self._levels = tally.levels.cells
        self._vocabulary = tally.levels.vocabulary
        self.n_keys = layout.n_cells + self._vocabulary.size
        self.totals = np.tile(tally.grid.documents, (layout.n_codes, 1))
        held = self._grid.live_keys()
        levels = keys_by_group(tally.levels, self._levels.live_keys())[: layout.n_levelled]
        # Each feature's keys, and then those of each combination's cells that are not empty.
        self.keys = [np.arange(*ends) for ends in pairwise(layout.first_bins)]
        self.keys += [layout.n_cells + ids for ids in levels]
        self.keys += np.split(held, np.searchsorted(held, layout.first_cells))[1:-1]
        gaps = layout.missing_levels(self._vocabulary.find)
        gaps = np.where(self._levels.key_totals(gaps) > 0, layout.n_cells + gaps, -1)
        self.gaps = np.append(layout.first_bins[1:] - 1, gaps)  # each feature's key for them, or -1

    @cached_property
    def slot_maps(self) -> SlotMaps:
        """The atoms' slots. A level that has been forgotten has none."""
        maps = self.layout.slot_maps(self._vocabulary)
        ids = np.arange(self._vocabulary.size)
        maps.slots[ids[self._levels.key_totals(ids) == 0]] = -1
        return maps

    def dense(self, keys: Ints) -> Floats:
        """(keys, classes) counts."""
        return self._by_key("dense", keys, self.totals.shape[1])

    def key_totals(self, keys: Ints) -> Floats:
        """Each key's count in all the classes together."""
        return self._by_key("key_totals", keys)

    def _by_key(self, method: str, keys: Ints, *shape: int) -> Floats:
        found = np.empty((len(keys), *shape))
        is_level = keys >= self.layout.n_cells
        found[~is_level] = getattr(self._grid, method)(keys[~is_level])
        found[is_level] = getattr(self._levels, method)(keys[is_level] - self.layout.n_cells)
        return found


class TunedTable(Sliding):
    """The sum of a table's `views`, which each read the same (codes, rows).

    The first is a lookup of the features and the combinations. A view is any `Table` that also has
    `summed`, which adds its evidence in the rows learned to (columns, classes) sums.
    """

    def __init__(
        self, cells: Cells, combinations: Sequence[Combination], n_columns: int, unit: float
    ) -> None:
        """`unit` is the weight of one typical case."""
        layout = cells.layout
        keys = np.concatenate(cells.keys)
        self.cells = cells
        self._features = layout.features
        self._n_columns = n_columns
        self.prior = cells.totals[0] / max(cells.totals[0].sum(), 1e-300)
        members = [[at] for at in range(len(layout.features))]
        members += [[atom.feature for atom in combination.atoms] for combination in combinations]
        self.owners = [sorted({layout.features[at].column for at in some}) for some in members]
        self._counts = np.split(cells.dense(keys) / unit, np.cumsum([*map(len, cells.keys)])[:-1])
        self._is_value = np.zeros(cells.n_keys + 1, np.uint8)
        self._is_value[keys] = 1
        self._is_value[cells.gaps] = 0
        logs = [self._of_feature(at, feature.views) for at, feature in enumerate(self._features)]
        for at, gap in enumerate(cells.gaps):
            is_gap = cells.keys[at] == gap
            logs[at][is_gap] *= trust_in_gaps(self._counts[at][is_gap].sum())
        for combination, first in zip(combinations, layout.first_cells, strict=False):
            mixtures = cells.keys[len(logs)] - first
            logs.append(_combined(combination, mixtures, self._counts[len(logs)], self.prior))
        self.lookup = self._lookup(logs)
        self.views: list[Any] = []

    @cached_property
    def by_itself(self) -> Lookup:
        """The features' evidence when no other column is given."""
        logs = [self._of_feature(at, feature.alone) for at, feature in enumerate(self._features)]
        each = zip(logs, self.cells.keys, strict=False)
        return self._lookup([some * self._is_value[keys, None] for some, keys in each])

    def evidence(self, keys: Ints, position: int) -> Floats:
        """(keys, classes): a combination's evidence, or a feature's when no other is given."""
        is_alone = position < len(self._features) and self._n_columns > 1
        return (self.by_itself if is_alone else self.lookup).evidence(keys, position)

    def formula(self, on: Arithmetic, block: Array) -> Array:
        looked_up = self.lookup.formula(on, block[: len(self.owners)])
        return on.total([looked_up, *(view.formula(on, block) for view in self.views)])

    def by_column(self, on: Arithmetic, block: Array) -> Iterator[Share]:
        yield from self.lookup.by_column(on, block[: len(self.owners)])
        for view in self.views:
            yield from view.by_column(on, block)

    def add(self, block: Ints, scores: Floats) -> None:
        self.lookup.add(block[: len(self.owners)], scores)
        for view in self.views:
            view.add(block, scores)

    def given(self, on: Arithmetic, block: Array) -> Array:
        columns, features = self._first_features
        found = on.let(on.pick(self._is_value, block[features]))
        given = np.zeros((self._n_columns, block.shape[1]), found.dtype)
        given[columns] = found
        return given

    def alone(self, on: Arithmetic, block: Array) -> Iterator[Share]:
        for at, feature in enumerate(self._features):
            if feature.alone:
                evidence = partial(self.by_itself.evidence, position=at)
                yield [feature.column], on.look_up(evidence, block[at])

    def summed(self) -> Floats:
        """(columns, classes): `by_column` over the rows learned."""
        keys = np.concatenate(self.cells.keys)
        positions = np.arange(len(self.owners)).repeat([*map(len, self.cells.keys)])
        sums = self.lookup.summed(keys, positions, self.cells.key_totals(keys), self._n_columns)
        for view in self.views:
            view.summed(sums)
        return sums

    @cached_property
    def _first_features(self) -> tuple[Ints, Ints]:
        """The columns that are read, and one feature of each, since a date's have the same gaps."""
        return np.unique([feature.column for feature in self._features], return_index=True)

    def _of_feature(self, at: int, views: Views) -> Floats:
        feature = self._features[at]
        counts = self._counts[at]
        logs = np.zeros(counts.shape)
        for *smoothing, weight in views:
            logs += weight * np.log(feature_ratio(feature, smoothing, counts[None], self.prior))
        logs[feature.bins_beyond] = 0
        return logs

    def _lookup(self, logs: list[Floats]) -> Lookup:
        """From the evidence of the first few inputs' keys."""
        gains = Gains.full(np.vstack(logs))
        rows = np.zeros((self.cells.n_keys, 3), np.int32)
        rows[np.concatenate(self.cells.keys[: len(logs)])] = gains.rows
        base = np.zeros((len(logs), len(self.prior)))
        return Lookup(gains._replace(rows=rows), base, True, self.owners.__getitem__)


def _combined(combination: Combination, cells: Ints, counts: Floats, prior: Floats) -> Floats:
    """The evidence of those cells of a combination that have these counts."""
    *others, width = combination.shape
    rows, columns = np.divmod(cells, width)
    grid = np.zeros((math.prod(others), width, len(prior)))
    grid[rows, columns] = counts
    with_parents = counts, grid.sum(axis=1)[rows], grid.sum(axis=0)[columns]
    joint, interplay = crossed_logs(with_parents, prior, combination.shrinkage)
    return combination.joint * joint + combination.interplay * interplay


def crossed_logs(counts: Sequence[Array], prior: Array, shrinkage: float) -> list[Array]:
    """A combination's evidence against the prior, and against what naive Bayes would expect.

    `counts` has those of its cells, and of each cell's two parents.
    """
    both, left, right = counts
    expected = prior * _ratio(left, prior, shrinkage) * _ratio(right, prior, shrinkage)
    expected /= _totals(expected)
    return [np.log(_ratio(both, prior, shrinkage, shares)) for shares in (prior, expected)]


def feature_ratio(
    feature: Feature,
    smoothing: Sequence[float],
    counts: Array,
    prior: Array,
    lines: tuple[Any, Any] = ([0], slice(None)),
) -> Array:
    """(lines, classes): a view's count over the count expected, from (folds, cells, classes).

    `smoothing` is its blur and shrinkage. `lines` has the fold and the cell of each line wanted.
    """
    blur, shrinkage = smoothing
    if blur == BELL:
        return _bell_ratio(feature.cuts, shrinkage, counts, prior, lines)
    if blur:
        counts = blurred(counts, np.array(feature.positions), blur)
    return _ratio(counts[lines].reshape(-1, len(prior)), prior, shrinkage)


def _ratio(counts: Array, prior: Array, shrinkage: float, shares: Array | None = None) -> Array:
    """Against a cell whose rows fell into the classes in these shares, or else as the prior.

    An empty cell gives 1. A rare class is shrunk less, or its few rows could never stand out.
    """
    added = shrinkage * np.maximum(2 * prior, 1e-12) ** 0.7
    return (counts + added) / (_totals(counts) * (prior if shares is None else shares) + added)


def _totals(counts: Array) -> Array:
    """The sum over the classes, as a column. NumPy's `sum` is slow along a short axis."""
    return (counts @ np.ones(counts.shape[-1], counts.dtype))[..., None]


def _bell_ratio(
    cuts: Sequence[float], shrinkage: float, counts: Array, prior: Array, lines: tuple[Any, Any]
) -> Floats:
    """P(class | bin) / P(class) under Gaussians, which suit classes with few rows each.

    Each variance is shrunk towards that within all the classes, and no class is ever ruled out.
    """
    # 1, x and x² at the middle of each bin, with x scaled to about ±1; and 0 for missing values.
    edges = np.array([2 * cuts[0] - cuts[1], *cuts, 2 * cuts[-1] - cuts[-2]]) - cuts[len(cuts) // 2]
    powers = np.zeros((3, len(edges)))
    powers[:, :-1] = ((edges[1:] + edges[:-1]) / (edges[-1] - edges[0])) ** np.arange(3)[:, None]
    sums = (powers @ counts).transpose(1, 2, 0)
    weight, first, second = sums * (sums[0] > 1e-6)  # less is rounding, from rows taken out
    total = weight.sum(axis=0) + 1e-9
    mean = (first + 1e-6 * first.sum(axis=0) / total) / (weight + 1e-6)
    scatter = np.maximum(second - first * mean, 0)
    variance = (scatter + shrinkage * scatter.sum(axis=0) / total) / (weight + shrinkage) + 1e-8
    folds, cells = lines
    is_given, x, _ = powers[:, cells]
    logs = -0.5 * (np.log(variance)[:, folds] + (x - mean[:, folds]) ** 2 / variance[:, folds])
    density = np.exp(np.maximum(logs - logs.max(axis=0), -50))
    ratios = (density / (prior @ density + 1e-30) + _LEAST_RATIO) / (1 + _LEAST_RATIO)
    return np.where(is_given, ratios, 1).T


def trust_in_gaps(n_missing: Any) -> Any:
    """A few stray gaps must not make every partly filled row look like theirs."""
    return n_missing**2 / (n_missing**2 + 15**2)


def blurred(counts: Array, positions: Floats, width: float) -> Array:
    """A number's (..., bins, classes) counts, each bin borrowing from those near it.

    The kernel is the triweight, whose deviation is a third of its reach. The last bin holds the
    missing values, and borrows nothing.
    """
    shares = _triweights(np.append(positions / (3 * width), 1e9).astype(counts.dtype))
    return np.moveaxis(np.tensordot(shares, counts, (1, -2)), 0, -2)


@kernel
def _triweights(positions: Array) -> Array:
    shares = np.empty((len(positions), len(positions)), positions.dtype)
    for i, one in enumerate(positions):
        for j in range(len(positions)):
            closeness = max(np.float32(1) - (positions[j] - one) ** 2, np.float32(0))
            shares[i, j] = closeness**3
    return shares


def leaf_logs(counts: Array, shares: Array) -> Array:
    """The evidence of a class's count in a leaf, given its share of all the rows.

    The leaf's size would only add the same to every class, so a class that is absent has none.
    """
    return np.log(1 + counts / (_LEAF_SHRINKAGE * shares))


class _Paths(NamedTuple):
    """The last test on the way to each node, and how that changed the mean evidence."""

    columns: Ints  # that any node tests
    parents: Ints
    places: Ints  # among `columns`
    changes: Floats
    of_roots: Floats  # (trees, classes): the evidence, summed over the rows learned


class Leaves(Table):
    """It reads a tuned table's codes, which end with a leaf of each tree.

    Each test on a row's path is credited with the change in the mean evidence of the rows that
    are left, after Saabas (2014). So over the rows learned, the changes cancel.
    """

    def __init__(
        self, forest: Forest, layout: CellLayout, cells: CountMatrix, shares: Floats
    ) -> None:
        """`shares` has each class's share of the rows, times the weight of a typical case."""
        self._forest = forest
        self._layout = layout
        self._nodes = nodes = np.arange(layout.first_node, layout.n_cells)
        self._weights = cells.key_totals(nodes)
        which, labels, counts = cells.entries(nodes)
        sizes = np.bincount(which, minlength=len(nodes))
        rows = np.zeros((layout.n_cells, 3), np.int32)
        rows[nodes, START] = sizes.cumsum() - sizes
        rows[nodes, SIZE] = sizes
        logs = (forest.weight * leaf_logs(counts, shares[labels])).round(6)  # shorter in SQL
        base = np.zeros((forest.n_trees, len(shares)))
        self._lookup = Lookup(Gains(rows, labels, logs), base, True)

    def formula(self, on: Arithmetic, block: Array) -> Array:
        return self._lookup.formula(on, block[self._layout.first_tree :])

    def add(self, block: Ints, scores: Floats) -> None:
        self._lookup.add(block[self._layout.first_tree :], scores)

    def by_column(self, on: Arithmetic, block: Array) -> Iterator[Share]:
        leaves = block[self._layout.first_tree :]
        columns = self._paths.columns
        # Numbers go through the kernel for all the trees at once.
        each = [on.look_up(self._credits, some) for some in ([leaves] if on is NUMBERS else leaves)]
        yield columns, on.total(each).reshape(len(columns), -1, block.shape[1])

    def summed(self, sums: Floats) -> None:
        """Add `by_column`, over the rows learned, to (columns, classes) sums."""
        columns, _, places, _, of_roots = self._paths
        np.add.at(sums, columns[places[: len(of_roots)]], of_roots)

    @cached_property
    def _paths(self) -> _Paths:
        forest = self._forest
        layout = self._layout
        weights = self._weights[:, None]
        sums = np.hstack([weights, self._lookup.evidence(self._nodes, 0) * weights])
        _sum_upwards(forest.nodes[:, CHILD].copy(), sums)
        means = sums[:, 1:] / np.maximum(sums[:, :1], 1e-300)
        changes = means.copy()
        changes[forest.n_trees :] -= means[forest.parents[forest.n_trees :]]
        of_atoms = np.array([layout.features[atom.feature].column for atom in layout.atoms])
        tested = of_atoms[forest.nodes[forest.parents, ATOM]]
        columns, places = np.unique(tested, return_inverse=True)
        return _Paths(columns, forest.parents, places, changes, sums[: forest.n_trees, 1:])

    def _credits(self, leaves: Ints) -> Floats:
        """(rows, columns × classes), for the leaves of one tree or summed over (trees, rows)."""
        nodes = np.atleast_2d(leaves - self._layout.first_node).astype(np.int64)
        return _along_paths(nodes, self._paths).reshape(nodes.shape[1], -1)


@lean_kernel
def _sum_upwards(children: Ints, values: Floats) -> None:
    """Give each node the sum of its leaves' values."""
    for node in range(len(children) - 1, -1, -1):
        child = children[node]
        if child:
            for j in range(values.shape[1]):
                values[node, j] = values[child, j] + values[child + 1, j]


@kernel
def _along_paths(leaves: Ints, paths: _Paths) -> Floats:
    columns, parents, places, changes, _ = paths
    credits = np.zeros((leaves.shape[1], len(columns), changes.shape[1]))
    for tree in range(len(leaves)):
        for row in range(leaves.shape[1]):
            node = leaves[tree, row]
            while True:
                place = places[node]
                for label in range(changes.shape[1]):
                    credits[row, place, label] += changes[node, label]
                if parents[node] == node:
                    break
                node = parents[node]
    return credits
