"""Each column's views, with every row's evidence taken from the other folds."""

from collections.abc import Sequence

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.tuned.cell_ratios import (
    BELL,
    bell_ratio,
    bin_powers,
    blurred,
    ratio,
    trust_in_gaps,
)
from plainbayes.tuned.fold_counts import FoldCounts
from plainbayes.tuned.table_design import LEVEL, NUMBER, TIME, Feature
from plainbayes.tuned.view_weights import View

# (blur, shrinkage, share of the plain model's weight)
BIN_VIEWS = [(0.0, 2.0, 0.0), (0.03, 1.0, 0.2), (0.15, 1.0, 0.5), (BELL, 5.0, 0.3)]
FEWER_BIN_VIEWS = [(0.0, 2.0, 0.0), (0.1, 1.0, 0.7), (BELL, 5.0, 0.3)]  # beside the joint views
LEVEL_VIEWS = [(0.0, 1.5, 1.0), (0.0, 12.0, 0.0)]
# The time itself is only seen blurred, and a month only as it is.
_DATE_VIEWS = {TIME: [(0.03, 1.0, 0.0), (0.15, 1.0, 0.0)], "month": [(0.0, 2.0, 0.0)]}
MOST_BINS, _GAPS = 224, 32
_STIFFNESS = 3.0
_MANY_LEVELS = 20  # with fewer, stronger shrinkage makes no difference
_LEAST_FOR_LEVELS = 0.03  # so that a level learned after tuning always counts for something


def binned(column: int, part: str, values: Floats, masses: Floats) -> tuple[Feature, Ints]:
    """Cuts between the distinct values, all of them if they are few; and each row's bin.

    `masses` are the rows' weights, scaled so that every class weighs the same.
    """
    order = np.argsort(values)[: len(values) - np.count_nonzero(np.isnan(values))]
    rising = values.take(order)
    starts = np.flatnonzero(np.concatenate([[True], rising[1:] != rising[:-1]]))
    if len(starts) < 2:
        return Feature(column, part, (), (0.5,)), np.isnan(values).astype(np.int32)
    # Bins go half by mass and half by rank. By plain weight a rare class, or the values of a
    # column that is mostly zero, would get hardly any.
    distinct, mass = rising.take(starts), np.add.reduceat(masses.take(order), starts)
    room = (mass / mass.sum() + 1 / len(distinct)) / 2
    ends = np.cumsum(room)
    is_last = np.full(len(distinct), len(distinct) <= MOST_BINS)
    if len(distinct) > MOST_BINS:
        is_last[np.searchsorted(ends, np.arange(1, MOST_BINS) / MOST_BINS - 1e-9)] = True
        is_last[:-1] |= room[1:] > 2 / MOST_BINS  # a heavy value gets a bin to itself
        gaps = np.diff(distinct)  # the widest part clusters; of equal ones, the highest are taken
        is_last[np.argpartition(gaps + gaps * ends[1:] * 1e-9, -_GAPS)[-_GAPS:]] = True
    last = np.flatnonzero(is_last[:-1])
    below, above = distinct[last], distinct[last + 1]
    step = 10.0 ** np.floor(np.log10(np.maximum((above - below) / 2, 1e-200)))
    cuts = np.round((below + above) / 2 / step) * step  # in the middle, with few digits
    cuts = np.where((below <= cuts) & (cuts < above), cuts, below)
    edges = np.concatenate([[0], ends[last], [1]])
    positions = np.round((edges[1:] + edges[:-1]) / 2, 6)
    bins = np.full(len(values), len(positions), np.int32)
    sizes = np.diff(np.concatenate([[0], starts[last + 1], [len(order)]]))
    bins[order] = np.arange(len(positions), dtype=np.int32).repeat(sizes)
    feature = Feature(column, part, tuple(cuts.tolist()), tuple(positions.tolist()))
    return feature._replace(is_whole=part == NUMBER and not (distinct % 1).any()), bins


def bounded(feature: Feature, bins: Ints, times: Floats) -> tuple[Feature, Ints]:
    """With a bin before the first of these times and one after the last, which say nothing."""
    cuts = (float(np.nanmin(times)) - 0.5, *feature.cuts, float(np.nanmax(times)))
    wider = feature._replace(cuts=cuts, positions=(-1.0, *feature.positions, 2.0))
    return wider, np.where(np.isnan(times), bins + 2, bins + 1)


def known_values(cells: Ints, n_cells: int, is_level: bool, folded: FoldCounts) -> Array:
    """Whether each judged row has a value, and for a level, one that the other folds knew."""
    given = cells.take(folded.rows.judged) < n_cells - 1
    if is_level:
        lines = folded.lines(cells, n_cells)
        given &= folded.by_line(cells, n_cells, lines).any(axis=1).take(lines.codes)
    return given


def feature_views(
    feature: Feature,
    cells: Ints,
    n_cells: int,
    folded: FoldCounts,
    bin_views: Sequence[tuple[float, float, float]],
    just_one: bool,
) -> dict[tuple[float, float], View]:
    """By (blur, shrinkage). `cells` has each row's bin or level; the last is for missing values."""
    is_level, positions = feature.part == LEVEL, np.array(feature.positions)
    if not is_level and cells.min() == cells.max():
        return {}
    choices = LEVEL_VIEWS[: 1 + (n_cells > _MANY_LEVELS)] if is_level else bin_views
    choices = _DATE_VIEWS.get(feature.part, choices)
    if just_one:
        choices = [(*max(choices, key=lambda choice: choice[2])[:2], 1.0)]
    shares: dict[tuple[float, float], float] = {}
    closest = np.diff(positions).min(initial=1)
    for blur, shrinkage, share in choices:
        idle = len(feature.cuts) < 3 if blur == BELL else blur < closest / 2.5
        if idle and not is_level:  # too few bins for it to differ from the exact view
            blur, shrinkage = BIN_VIEWS[0][:2]
        shares[blur, shrinkage] = shares.get((blur, shrinkage), 0) + share
    lines, prior = folded.lines(cells, n_cells), folded.prior
    line_cells, line_folds = cells.take(lines.rows), folded.folds.of_row.take(lines.rows)
    if any(blur for blur, _ in shares):
        by_fold = folded.by_fold(cells, n_cells)
    is_gap, n_gaps = line_cells == n_cells - 1, folded.rows.weights @ (cells == n_cells - 1)
    views = {}
    for (blur, shrinkage), share in shares.items():
        if blur == BELL:
            powers = bin_powers(feature.cuts)
            sums = (powers @ by_fold).transpose(1, 2, 0)
            ratios = bell_ratio(sums, powers.take(line_cells, axis=1), prior, shrinkage, line_folds)
        elif blur:
            near = blurred(by_fold, positions, blur).reshape(-1, len(prior))
            ratios = ratio(near.take(line_folds * n_cells + line_cells, axis=0), prior, shrinkage)
        else:
            ratios = ratio(folded.by_line(cells, n_cells, lines), prior, shrinkage)
        table = np.log(np.ascontiguousarray(ratios, np.float32))
        if n_gaps:
            table[is_gap] *= trust_in_gaps(n_gaps)
        least = _LEAST_FOR_LEVELS * share * is_level
        views[blur, shrinkage] = View(lines.codes, table, share, _STIFFNESS, least=least)
    return views
