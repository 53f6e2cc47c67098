"""From a tuned table's counts to its evidence.

A cell's evidence is the log of its count over the count expected there. Tuning uses the same
ratios, with a fold taken out of the counts. Every array of counts has the classes on its last axis.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from plainbayes.base.arrays import ONES, Array, Floats, Ints, frozen
from plainbayes.compiling import lean_kernel
from plainbayes.families.categorical import keys_by_group
from plainbayes.tables.lookup import Gains, Lookup
from plainbayes.tables.partial_rows import Sliding
from plainbayes.tables.table import Arithmetic, Share
from plainbayes.tallies.count_matrix import sum_tile
from plainbayes.tallies.key_counts import GridCounts
from plainbayes.tuned.table_design import CellLayout, Combination, SlotMaps, Views

BELL = -1.0  # in place of a blur, the view through a bell curve for each class
_LEAST_RATIO = 0.003


class Cells:
    """A tuned table's counts, by the keys of its evidence. The level k is at `n_cells` + k."""

    def __init__(self, layout: CellLayout, tally: GridCounts) -> None:
        self.layout, self._grid, self._levels = layout, tally.grid.cells, tally.levels.cells
        self.totals = np.broadcast_to(
            tally.grid.documents, (layout.n_codes, len(tally.grid.documents))
        )
        held = self._grid.live_keys()
        levels = keys_by_group(tally.levels, self._levels.live_keys())[: layout.n_levelled]
        # Each feature's keys, and then those of each combination's cells that are not empty.
        self.keys = [np.arange(*ends) for ends in pairwise(layout.first_bins)]
        self.keys += [layout.n_cells + ids for ids in levels]
        self.keys += np.split(held, np.searchsorted(held, layout.first_cells))[1:-1]
        gaps = layout.missing_levels(tally.levels.vocabulary.find)
        gaps = np.where(self._levels.key_totals(gaps) > 0, layout.n_cells + gaps, -1)
        self.gaps = np.append(layout.first_bins[1:] - 1, gaps)  # each feature's key for them, or -1
        self._vocabulary = tally.levels.vocabulary
        self.n_keys = layout.n_cells + self._vocabulary.size

    @cached_property
    def slot_maps(self) -> SlotMaps:
        """The atoms' slots. A level that has been forgotten has none."""
        maps, ids = self.layout.slot_maps(self._vocabulary), np.arange(self._vocabulary.size)
        maps.slots[ids[self._levels.key_totals(ids) == 0]] = -1
        return maps

    def dense(self, keys: Ints) -> Floats:
        """(keys, classes) counts."""
        return self._by_key("dense", keys, self.totals.shape[1])

    def key_totals(self, keys: Ints) -> Floats:
        """Each key's count in all the classes together."""
        return self._by_key("key_totals", keys)

    def _by_key(self, method: str, keys: Ints, *shape: int) -> Floats:
        found, is_level = np.empty((len(keys), *shape)), keys >= self.layout.n_cells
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
        layout, keys = cells.layout, np.concatenate(cells.keys)
        self.cells, self._features, self._n_columns = cells, layout.features, n_columns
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
            mixtures, counts = cells.keys[len(logs)] - first, self._counts[len(logs)]
            logs.append(_combined(combination, mixtures, counts, self.prior))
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
        feature, counts = self._features[at], self._counts[at]
        logs, positions = np.zeros(counts.shape), np.array(feature.positions)
        for blur, shrinkage, weight in views:
            if blur == BELL:
                powers = bin_powers(feature.cuts)
                ratios = bell_ratio((powers @ counts)[..., None], powers, self.prior, shrinkage)
            else:
                ratios = ratio(blurred(counts, positions, blur), self.prior, shrinkage)
            logs += weight * np.log(ratios)
        logs[np.flatnonzero((positions < 0) | (positions > 1))] = 0
        return logs

    def _lookup(self, logs: list[Floats]) -> Lookup:
        """From the evidence of the first few inputs' keys."""
        gains, rows = Gains.full(np.vstack(logs)), np.zeros((self.cells.n_keys, 3), np.int32)
        rows[np.concatenate(self.cells.keys[: len(logs)])] = gains.rows
        base = np.zeros((len(logs), len(self.prior)))
        return Lookup(gains._replace(rows=rows), base, True, self.owners.__getitem__)


def _combined(combination: Combination, cells: Ints, counts: Floats, prior: Floats) -> Floats:
    _, shrinkage, joint, interplay = combination
    evidence = np.zeros_like(counts)
    if joint:
        evidence += joint * np.log(ratio(counts, prior, shrinkage))
    if interplay:
        left, right = (
            _summed_by_group(counts, side)[side] for side in np.divmod(cells, combination.shape[-1])
        )
        expected = shares_given(left, right, prior, shrinkage)
        evidence += interplay * np.log(ratio(counts, prior, shrinkage, expected))
    return evidence


def ratio(counts: Array, prior: Array, shrinkage: float, shares: Array | None = None) -> Array:
    """Against a cell whose rows fell into the classes in these shares, or else as the prior.

    An empty cell gives 1. A rare class is shrunk less, or its few rows could never stand out.
    """
    added = shrinkage * np.maximum(2 * prior, 1e-12) ** 0.7
    totals = counts @ np.ones(counts.shape[-1], counts.dtype)
    return (counts + added) / (totals[..., None] * (prior if shares is None else shares) + added)


def shares_given(left: Array, right: Array, prior: Array, shrinkage: float) -> Array:
    """The class shares that naive Bayes expects from the counts of a cell's two parents."""
    joint = prior * ratio(left, prior, shrinkage) * ratio(right, prior, shrinkage)
    return joint / (joint @ np.ones(joint.shape[-1], joint.dtype))[..., None]


def bin_powers(cuts: Sequence[float]) -> Floats:
    """(3, bins): 1, x and x² at the middle of each bin, with x scaled to about ±1; 0 if missing."""
    edges = np.array([2 * cuts[0] - cuts[1], *cuts, 2 * cuts[-1] - cuts[-2]]) - cuts[len(cuts) // 2]
    powers = np.zeros((3, len(edges)))
    powers[0, :-1], powers[1, :-1] = 1, (edges[1:] + edges[:-1]) / (edges[-1] - edges[0])
    powers[2] = powers[1] ** 2
    return powers


def bell_ratio(
    sums: Floats, powers: Floats, prior: Array, shrinkage: float, folds: Ints | slice = slice(None)
) -> Floats:
    """P(class | bin) / P(class) under Gaussians, which suit classes with few rows each.

    `sums` is (3, classes, folds), the counts times their `powers`. If there are several folds,
    `folds` gives each bin's. Each variance is shrunk towards that within all the classes, and no
    class is ever ruled out.
    """
    weight, first, second = sums * (sums[0] > 1e-6)  # less is rounding, from rows taken out
    total = weight.sum(axis=0) + 1e-9
    mean = (first + 1e-6 * first.sum(axis=0) / total) / (weight + 1e-6)
    scatter = np.maximum(second - first * mean, 0)
    variance = (scatter + shrinkage * scatter.sum(axis=0) / total) / (weight + shrinkage) + 1e-8
    logs = -0.5 * (
        np.log(variance)[:, folds] + (powers[1] - mean[:, folds]) ** 2 / variance[:, folds]
    )
    density = np.exp(np.maximum(logs - logs.max(axis=0), -50))
    ratios = (density / (prior @ density + 1e-30) + _LEAST_RATIO) / (1 + _LEAST_RATIO)
    return np.where(powers[0], ratios, 1).T


def trust_in_gaps(n_missing: Any) -> Any:
    """A few stray gaps must not make every partly filled row look like theirs."""
    return n_missing**2 / (n_missing**2 + 15**2)


def _summed_by_group(counts: Floats, groups: Ints) -> Floats:
    """(groups, classes): the counts of the cells in each group, summed."""
    sums = np.zeros((groups.max(initial=0) + 1, counts.shape[1]))
    sum_tile(frozen(counts), groups.astype(np.int32), ONES, sums)
    return sums


def blurred(counts: Array, positions: Floats, width: float) -> Array:
    """A number's (..., bins, classes) counts, each bin borrowing from those near it.

    The kernel is the triweight, whose deviation is a third of its reach. The last bin holds the
    missing values, and borrows nothing.
    """
    if not width:
        return counts
    scaled = np.append(positions / (3 * width), 1e9).astype(counts.dtype)
    shares = np.empty((len(scaled), len(scaled)), counts.dtype)
    _triweights(scaled, shares)
    return np.moveaxis(np.tensordot(shares, counts, (1, -2)), 0, -2)


@lean_kernel
def _triweights(positions: Array, shares: Array) -> None:
    for one in range(len(positions)):
        for other in range(len(positions)):
            gap = positions[other] - positions[one]
            closeness = max(np.float32(1) - gap * gap, np.float32(0))
            shares[one, other] = closeness * closeness * closeness
