"""From a tuned table's counts to its evidence."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.families.level_family import keys_by_group
from plainbayes.tables.lookup import Lookup
from plainbayes.tables.table import Gains
from plainbayes.tallies.grid_counts import GridCounts
from plainbayes.tuned.cell_ratios import (
    BELL,
    bell_ratio,
    bin_powers,
    blurred,
    ratio,
    shares_given,
    summed_by_group,
    trust_in_gaps,
)
from plainbayes.tuned.folded import Folded
from plainbayes.tuned.forest import Credit
from plainbayes.tuned.joint_curves import JointCurves, JointEvidence
from plainbayes.tuned.table_design import (
    CellLayout,
    Combination,
    Feature,
)
from plainbayes.tuned.table_terms import term_columns


def estimate(
    layout: CellLayout, combinations: Sequence[Combination], curves: JointCurves | None,
    n_columns: int, tally: GridCounts, unit: float,
) -> Folded:  # fmt: skip
    """`unit` is the weight of one typical case."""
    vocabulary, forest, features = tally.levels.vocabulary, layout.forest, layout.features
    prior = tally.grid.documents / max(tally.grid.documents.sum(), 1e-300)
    # Most cells of a combination are empty. They are no evidence, and get no row.
    held, level_ids = tally.grid.cells.live_keys(), tally.levels.cells.live_keys()
    _, crossed, leaves = np.split(held, np.searchsorted(held, layout.first_cells[[0, -1]]))
    cells = np.concatenate([np.arange(layout.first_cells[0]), crossed])
    keys = np.concatenate([cells, layout.n_cells + level_ids])
    counts = np.vstack([tally.grid.cells.dense(cells), tally.levels.cells.dense(level_ids)])
    counts /= unit
    # Where each feature's cells are in `counts`, and which of those are gaps.
    places = [np.arange(*pair) for pair in pairwise(layout.first_bins)] + [
        len(cells) + np.searchsorted(level_ids, ids)
        for ids in keys_by_group(tally.levels, level_ids)
    ]
    is_gap = np.isin(level_ids, layout.missing_levels(vocabulary.find))
    gaps = np.concatenate([layout.first_bins[1:] - 1, len(cells) + np.flatnonzero(is_gap)])
    rows = np.zeros((layout.n_cells + vocabulary.size, 3), np.int32)

    def of_features(alone: bool) -> Floats:
        evidence = np.zeros(counts.shape)
        for feature, own in zip(features, places, strict=False):
            views = feature.alone if alone else feature.views
            evidence[own] = _folded(feature, views, counts[own], prior)
        evidence[gaps] *= 0 if alone else trust_in_gaps(counts[gaps].sum(axis=1, keepdims=True))
        return evidence

    evidence, bounds = of_features(alone=False), np.searchsorted(cells, layout.first_cells)
    for i, combination in enumerate(combinations):
        own = slice(bounds[i], bounds[i + 1])
        evidence[own] = _combined(
            combination, cells[own] - layout.first_cells[i], counts[own], prior
        )
    gains, base = Gains.full(evidence), np.zeros((layout.n_terms, len(prior)))
    rows[keys] = gains.rows
    gains = gains._replace(rows=rows)
    if forest:
        gains = forest.with_leaves(gains, leaves, tally.grid.cells, unit * prior)
    table = Folded(gains, base, True)
    table.slot_maps = layout.slot_maps(vocabulary)
    table.slot_maps[1][: vocabulary.size][rows[layout.n_cells :, 1] == 0] = -1  # forgotten
    table.feature_columns = np.array([feature.column for feature in features])
    table.n_columns, table.is_value = n_columns, np.append(rows[:, 1] > 0, False)
    trees = [()] * (layout.n_terms - layout.first_tree)  # `Credit` shares theirs out
    table.is_value[keys[gaps]], table.owners = False, [*term_columns(layout, combinations), *trees]
    table.build_alone = lambda: Lookup(
        Gains(rows, gains.labels, of_features(alone=True).ravel()), base, True
    )
    if curves and tally.products:
        sums = tally.products.sums / unit
        table.joint = JointEvidence(curves, sums, layout.first_bins, table.feature_columns)
    if forest:
        columns = table.feature_columns[[atom.feature for atom in layout.tested]]
        sizes = tally.grid.cells.key_totals(np.arange(layout.first_node, layout.n_cells))
        lookup = Lookup(gains, base, True)
        table.build_credit = partial(Credit, forest, layout.first_node, columns, lookup, sizes)
    return table


def _folded(
    feature: Feature, views: Sequence[Sequence[float]], counts: Floats, prior: Floats
) -> Floats:
    evidence, positions = np.zeros(counts.shape), np.array(feature.positions)
    for blur, shrinkage, weight in views:
        if blur == BELL:
            powers = bin_powers(feature.cuts)
            ratios = bell_ratio((powers @ counts)[..., None], powers, prior, shrinkage)
        else:
            ratios = ratio(blurred(counts, positions, blur), prior, shrinkage)
        evidence += weight * np.log(ratios)
    evidence[np.flatnonzero((positions < 0) | (positions > 1))] = 0
    return evidence


def _combined(combination: Combination, cells: Ints, counts: Floats, prior: Floats) -> Floats:
    _, shrinkage, joint, interplay = combination
    evidence = np.zeros_like(counts)
    if joint:
        evidence += joint * np.log(ratio(counts, prior, shrinkage))
    if interplay:
        left, right = (
            summed_by_group(counts, side)[side] for side in np.divmod(cells, combination.shape[-1])
        )
        expected = shares_given(left, right, prior, shrinkage)
        evidence += interplay * np.log(ratio(counts, prior, shrinkage, expected))
    return evidence
