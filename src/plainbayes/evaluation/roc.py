"""Each class's ROC curve, its area and the average precision, in bounded memory."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import Floats, Ints, frozen
from plainbayes.compiling import inline, lean_kernel

MOST_EXACT = 1 << 22  # probabilities that are kept; past this they are counted on a grid
_MOST_BINS, _LEAST_BINS = 1 << 17, 1 << 9
_LOWEST, _HIGHEST = -10.1, 5.75  # just past the `_place` of 0, and of the last float below 1
_STEPS = np.linspace(0, 2, 101)[1:]  # of the two rates' sum: where a curve keeps its points


class Roc(NamedTuple):
    """`points` are (false positive rate, true positive rate), from (0, 0) to (1, 1)."""

    area: float
    average_precision: float
    points: list[tuple[float, float]]


class RocCounts:
    """Where each class's own rows stand among all the rows, by their posterior for that class.

    Two classes share the second's order, since rounding near 1 would give each its own area.
    """

    def __init__(self, n_classes: int) -> None:
        self._n_classes, self._is_shared = n_classes, n_classes == 2
        self._n_bins = min(max(MOST_EXACT // n_classes, _LEAST_BINS), _MOST_BINS)
        self._kept: list[tuple[Floats, Ints, Floats]] = []
        self._size = 0
        self._grid: Floats | None = None  # (classes, bins, others and own)

    def add(self, posteriors: Floats, truth: Ints, weights: Floats) -> None:
        """`truth` is each row's class by position, or any other number. No weight is 0."""
        self._size += posteriors.size
        if self._size <= MOST_EXACT:
            self._kept.append((frozen(posteriors.copy()), truth, weights))
            return
        if self._grid is None:
            self._grid = np.zeros((self._n_classes, self._n_bins, 2))
        for batch in [*self._kept, (posteriors, truth, weights)]:
            _count_on_grid(*batch, self._is_shared, self._grid)
        self._kept = []

    def curves(self) -> list[Roc | None]:
        """For each class; None unless there are rows both in it and outside it."""
        every = self._exact_counts() if self._grid is None else self._grid
        return [
            _roc(counts if self._is_shared and label == 0 else counts[::-1])
            for label, counts in enumerate(every)
        ]

    def _exact_counts(self) -> Iterator[Floats]:
        """Like the grid, with a bin for each posterior that an own row has, and one between."""
        posteriors, truths, weighed = zip(*self._kept, strict=True)
        columns = np.concatenate([some[:, self._is_shared :].T for some in posteriors], axis=1)
        truth, weights = np.concatenate(truths), np.concatenate(weighed)
        are_equal = weights.min() == weights.max()

        def in_order(values: Floats, own: Floats) -> tuple[Floats, Floats]:
            if are_equal:  # sorting values alone is several times quicker
                return np.sort(values), own
            return values[order := np.argsort(values)], own[order]

        for label in range(self._n_classes):
            column, is_own = columns[0 if self._is_shared else label], truth == label
            if label == 0 or not self._is_shared:
                every = in_order(column, weights)
            own = in_order(column.compress(is_own), weights.compress(is_own))
            counts = np.zeros((2 * len(own[0]) + 1, 2))
            yield counts[: _count_exactly(*every, *own, counts)]


def _roc(counts: Floats) -> Roc | None:
    """From (bins, others and own), with the bin that speaks most for the class first."""
    false, true = np.zeros((2, len(counts) + 1))
    area, precision = _climb(np.ascontiguousarray(counts), false, true)
    if np.isnan(area):
        return None
    # Both ends of each step along the curve, so that a long straight stretch keeps its corners.
    ends = np.searchsorted(false + true, _STEPS)
    shown = np.unique(np.concatenate([[0], ends - 1, ends]))
    return Roc(
        area,
        precision,
        [*dict.fromkeys(zip(false[shown].tolist(), true[shown].tolist(), strict=True))],
    )


@lean_kernel
def _climb(counts: Floats, false: Floats, true: Floats) -> tuple[float, float]:
    """Fill in both rates after each bin. Returns the area, which is NaN if a rate is of no rows,
    and the average precision."""
    area = precision = 0.0
    for i in range(len(counts)):
        false[i + 1], true[i + 1] = false[i] + counts[i, 0], true[i] + counts[i, 1]
        area += counts[i, 0] * (true[i] + true[i + 1]) / 2
        if counts[i, 1]:
            precision += counts[i, 1] * true[i + 1] / (true[i + 1] + false[i + 1])
    n_others, n_own = false[-1], true[-1]
    for i in range(len(false)):
        false[i], true[i] = false[i] / n_others, true[i] / n_own
    return float(area / (n_others * n_own)), float(precision / n_own)


@lean_kernel
def _count_exactly(
    every: Floats, weights: Floats, own: Floats, own_weights: Floats, counts: Floats
) -> int:
    """Both are sorted, and `own` is a part of `every`. Returns how many bins were filled."""
    at = passed = 0
    for i in range(len(every)):
        is_own = passed < len(own) and every[i] == own[passed]
        if i and every[i] != every[i - 1] and (is_own or counts[at, 1]):
            at += 1
        counts[at, 0] += weights[i]
        if is_own:
            counts[at, 1] += own_weights[passed]
            passed += 1
    for bin_ in range(at + 1):
        others = counts[bin_, 0] - counts[bin_, 1]
        counts[bin_, 0] = others if others > 1e-12 * counts[bin_, 1] else 0.0
    return at + 1


@inline
def _rough_log2(x: float) -> float:
    """A float's bits: exact at the powers of two, and straight between them."""
    return float(np.float64(x).view(np.int64) * 2.0**-52 - 1023)


@inline
def _place(posterior: float) -> float:
    """The log of the log odds, since naive Bayes crowds its posteriors against 0 and 1."""
    odds = abs(posterior) / max(1 - posterior, 0.0)
    log_odds = _rough_log2(odds * 2.0**64) - 64  # the bits of the tiniest floats are no logarithm
    return float(np.copysign(_rough_log2(1 + abs(log_odds)), log_odds))


@lean_kernel
def _count_on_grid(
    posteriors: Floats, truth: Ints, weights: Floats, is_shared: bool, grid: Floats
) -> None:
    """A few classes at a time, so that their bins stay in the processor's cache."""
    n_classes, last = len(grid), grid.shape[1] - 1
    for first in range(0, n_classes, 32):
        for row in range(len(truth)):
            for label in range(first, min(first + 32, n_classes)):
                place = _place(posteriors[row, 1 if is_shared else label])
                at = int((place - _LOWEST) * (last / (_HIGHEST - _LOWEST)))
                grid[label, min(max(at, 0), last), int(truth[row] == label)] += weights[row]
