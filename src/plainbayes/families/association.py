"""How much a column tells of the label, from counts alone: a squared correlation, or φ².

Each row is judged by the others, so a column that only memorises its rows tells nothing.
"""

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.tallies.count_matrix import CountMatrix, Entries, entries_of
from plainbayes.tallies.moments import Summary, pooled

_ORDERED_BINS = 10
_WIDEST_SPREAD = 0.2  # in logs; a few outliers can make any wider gap between deviations


def of_levels(cells: CountMatrix, keys: Ints, groups: Ints, n_rows: float) -> Floats:
    """For each group of keys, of which a row holds one."""
    return _of_groups(cells.entries(keys), cells.totals, groups, n_rows)


def of_ordered(counts: Floats, n_rows: float) -> float:
    """For (values, classes) counts of a number's values, in order."""
    rows = counts.sum(axis=1)
    bins = (_ORDERED_BINS * (rows.cumsum() - rows / 2) / (rows.sum() or 1)).astype(np.int32)
    binned = np.zeros((_ORDERED_BINS + 1, counts.shape[1]))
    np.add.at(binned, bins, counts)
    totals, groups = counts.sum(axis=0, keepdims=True), np.zeros(len(binned), int)
    return _of_groups(entries_of(binned), totals, groups, n_rows).item()


def of_keys(cells: CountMatrix, keys: Ints, totals: Floats, n_rows: float) -> Floats:
    """For each word or count column. Without the label's help, it would follow the `totals`."""
    return _agreement(cells.entries(keys), totals[None], np.zeros(len(keys), int)) / n_rows


def of_document(cells: CountMatrix, n_rows: float) -> Floats:
    """For a text. Its words repeat one another, and cannot tell more than the whole label."""
    keys = cells.live_keys()
    told = of_levels(cells, keys, np.zeros_like(keys), n_rows)
    return told / (1 + told / max(cells.totals.shape[1] - 1, 1))


def of_moments(summary: Summary, n_rows: float) -> Floats:
    """For each column: the gaps between the classes' means, and a little for their deviations."""
    weight, mean, scatter, _ = summary
    (middle, variance), rows = pooled(summary), np.maximum(weight.sum(axis=0), 1e-300)
    between = (weight * np.where(weight > 0, mean - middle, 0) ** 2).sum(axis=0)
    varies = (scatter > 0) & (weight > 1)
    within = np.maximum(scatter.sum(axis=0), 1e-300) / rows
    ratios = np.where(varies, scatter / np.maximum(weight - 1, 1e-9) / within, 1)
    spreads = (0.5 * np.log(ratios)).clip(-_WIDEST_SPREAD, _WIDEST_SPREAD)
    told = np.divide(between, variance, np.zeros(len(rows)), where=variance > 0)
    told += (weight * spreads**2).sum(axis=0)
    freedom = 1.5 * np.maximum(np.count_nonzero(weight, axis=0) - 1, 0)
    return _held_out(told - freedom, freedom, n_rows)


def _of_groups(entries: Entries, totals: Floats, groups: Ints, n_rows: float) -> Floats:
    """For each group of keys, from its (groups, classes) totals."""
    agreement, (n_groups, n_classes) = _agreement(entries, totals, groups), totals.shape
    freedom = np.bincount(groups, agreement != 0, n_groups) * (n_classes - 1)
    return _held_out(np.bincount(groups, agreement, n_groups), freedom, n_rows)


def _agreement(entries: Entries, totals: Floats, groups: Ints) -> Array:
    """For each key, how far the others that hold it favour a row's class more than all others do.

    This is Pearson's χ² with each row left out, so that chance alone gives 0 on average.
    """
    which, labels, counts = entries
    peers = np.bincount(which, counts, len(groups))[which] - 1
    in_class, whole = totals[groups[which], labels], totals.sum(axis=1)[groups[which]]
    with np.errstate(divide="ignore", invalid="ignore"):
        lift = np.maximum(counts - 1, 0) / peers - (in_class - 1) / (whole - 1)
        return np.bincount(
            which, np.where(peers > 0.5, counts * lift * whole / in_class, 0), len(groups)
        )


def _held_out(told: Array, freedom: Array, n_rows: float) -> Floats:
    """What new rows would bear out, since the estimates carry a unit of noise for each degree of
    freedom. One more unit is what luck alone would leave."""
    told = np.maximum(told, 0)
    return np.maximum(told**2 / (told + np.maximum(freedom, 1)) - 1, 0) / n_rows
