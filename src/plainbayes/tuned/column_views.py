"""Each column's views, with every row's evidence taken as if that row were not there."""

import numpy as np

from plainbayes.arrays import Array, Floats, Ints
from plainbayes.columns.vocabulary import first_sightings
from plainbayes.tuned.cell_ratios import (
    BELL,
    bell_ratio,
    bin_powers,
    blurred,
    ratio,
    trust_in_gaps,
)
from plainbayes.tuned.distinct_rows import DistinctRows
from plainbayes.tuned.table_design import LEVEL, Feature
from plainbayes.tuned.view_weights import View

# (blur, shrinkage, share of the plain model's weight)
BIN_VIEWS = [(0.0, 2.0, 0.0), (0.03, 1.0, 0.2), (0.15, 1.0, 0.5), (BELL, 5.0, 0.3)]
LEVEL_VIEWS = [(0.0, 1.5, 1.0), (0.0, 12.0, 0.0)]
MOST_BINS, _GAPS = 224, 32
_STIFFNESS = 3.0
_MANY_LEVELS = 20  # with fewer, stronger shrinkage makes no difference
_LEAST_FOR_LEVELS = 0.03  # so that a level learned after tuning always counts for something


class LeftOut:
    """Counts cells, and takes each judged row out of the counts of its own cell."""

    def __init__(self, rows: DistinctRows) -> None:
        self.rows, self.prior = rows, rows.prior.astype(np.float32)
        self._labels = rows.labels[rows.judged]
        # Rows in one cell with one label and weight share a line of the table. Rounding odd
        # weights up keeps such lines few.
        amounts = rows.left_out[rows.judged]
        steps, self._step = np.unique(np.ceil(4 * np.log2(amounts) - 1e-9), return_inverse=True)
        self._amounts = np.zeros(len(steps), np.float32)
        np.maximum.at(self._amounts, self._step, amounts)
        self._kind = self._step * rows.n_classes + self._labels

    def counts(self, cells: Ints, n_cells: int) -> Array:
        """(cells, classes), from a cell for each distinct row."""
        rows = self.rows
        flat = cells.astype(np.int64) * rows.n_classes + rows.labels
        return np.bincount(flat, rows.weights, n_cells * rows.n_classes).reshape(n_cells, -1)

    def lines(self, cells: Ints) -> tuple[Ints, Ints, Array]:
        """Each judged row's line, each line's cell, and (lines, classes) counts to take out."""
        cells = cells.take(self.rows.judged).astype(np.int64)
        codes, first = first_sightings(cells << 32 | self._kind)
        own = np.zeros((len(first), self.rows.n_classes), np.float32)
        own[np.arange(len(first)), self._labels[first]] = self._amounts[self._step[first]]
        return codes, cells[first], own


def without(counts: Array, own: Array) -> Array:
    """Counts with each line's own row taken out, in place."""
    return np.maximum(np.subtract(counts, own, out=counts), 0, out=counts)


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
    return Feature(column, part, tuple(cuts.tolist()), tuple(positions.tolist())), bins


def feature_views(
    feature: Feature, cells: Ints, gap: int, left_out: LeftOut, just_one: bool
) -> dict[tuple[float, float], View]:
    """By (blur, shrinkage). `cells` has each distinct row's bin or level, counted from 0;
    `gap` is that of the missing values.
    """
    n_cells = int(cells.max()) + 1 if feature.part == LEVEL else feature.n_bins
    counts = left_out.counts(cells, n_cells)
    is_level, positions = feature.part == LEVEL, np.array(feature.positions)
    if not is_level and cells.min() == cells.max():
        return {}
    choices = LEVEL_VIEWS[: 1 + (n_cells > _MANY_LEVELS)] if is_level else BIN_VIEWS
    if just_one:
        choices = [(*max(choices, key=lambda choice: choice[2])[:2], 1.0)]
    shares: dict[tuple[float, float], float] = {}
    closest = np.diff(positions).min(initial=1)
    for blur, shrinkage, share in choices:
        idle = len(feature.cuts) < 3 if blur == BELL else blur < closest / 2.5
        if idle and not is_level:  # too few bins for it to differ from the exact view
            blur, shrinkage = BIN_VIEWS[0][:2]
        shares[blur, shrinkage] = shares.get((blur, shrinkage), 0) + share
    codes, line_cells, own = left_out.lines(cells)
    views = {}
    for (blur, shrinkage), share in shares.items():
        if blur == BELL:
            powers = bin_powers(feature.cuts)
            by_line = powers.take(line_cells, axis=1)
            sums = (powers @ counts)[..., None] - by_line[:, None] * own.T.copy()
            ratios = bell_ratio(sums, by_line, left_out.prior, shrinkage)
        else:
            near = blurred(counts, positions, blur).astype(np.float32)
            seen = without(near.take(line_cells, axis=0), own)
            ratios = ratio(seen, left_out.prior, shrinkage)
        table = np.log(np.ascontiguousarray(ratios, np.float32))
        if gap < n_cells and counts[gap].any():
            table[line_cells == gap] *= trust_in_gaps(counts[gap].sum())
        least = _LEAST_FOR_LEVELS * share * is_level
        views[blur, shrinkage] = View(codes, table, share, _STIFFNESS, least=least)
    return views
