"""ROC curves and the areas under them, for each class against the rest, in bounded memory."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plainbayes.arrays import Floats, Ints, frozen
from plainbayes.compiling import inline, lean_kernel

MOST_EXACT = 1 << 22  # probabilities that are kept; past this they are counted on a grid
_MOST_BINS, _LEAST_BINS = 1 << 17, 1 << 9
_LOWEST, _HIGHEST = -10.1, 5.75  # just past the `_place` of 0, and of the last float below 1
_STEPS = np.linspace(0, 2, 101)[1:]  # of the two rates' sum: where a curve keeps its points


class Roc(NamedTuple):
    """`points` are (false positive rate, true positive rate), from (0, 0) to (1, 1)."""

    area: float
    points: list[tuple[float, float]]


class RocCounts:
    """Where each class's own rows stand among all the rows, by their posterior for that class.

    Two classes share the second's order, since rounding near 1 would give each its own area.
    """

    def __init__(self, n_classes: int) -> None:
        self._n_classes, self._is_shared = n_classes, n_classes == 2
        self._n_bins = min(max(MOST_EXACT // n_classes, _LEAST_BINS), _MOST_BINS)
        self._kept: list[tuple[Floats, Ints]] = []
        self._size = 0
        self._grid: Ints | None = None  # (classes, bins, others and own)

    def add(self, posteriors: Floats, truth: Ints) -> None:
        """`truth` is each row's class by position; any other number stands for none of them."""
        self._size += posteriors.size
        if self._size <= MOST_EXACT:
            self._kept.append((frozen(posteriors.copy()), truth))
            return
        if self._grid is None:
            self._grid = np.zeros((self._n_classes, self._n_bins, 2), np.int64)
        for batch in [*self._kept, (posteriors, truth)]:
            _count_on_grid(*batch, self._is_shared, self._grid)
        self._kept = []

    def curves(self) -> list[Roc | None]:
        """For each class; None unless there are rows both in it and outside it."""
        every = self._exact_counts() if self._grid is None else self._grid
        return [
            _roc(counts if self._is_shared and label == 0 else counts[::-1])
            for label, counts in enumerate(every)
        ]

    def _exact_counts(self) -> Iterator[Ints]:
        """Like the grid, with a bin for each posterior that an own row has, and one between."""
        columns = np.concatenate([some[:, self._is_shared :].T for some, _ in self._kept], axis=1)
        truth = np.concatenate([truth for _, truth in self._kept])
        in_order = np.sort(columns)
        for label in range(self._n_classes):
            column = 0 if self._is_shared else label
            own = np.sort(columns[column].compress(truth == label))
            counts = np.zeros((2 * len(own) + 1, 2), np.int64)
            yield counts[: _count_exactly(in_order[column], own, counts)]


def _roc(counts: Ints) -> Roc | None:
    """From (bins, others and own), with the bin that speaks most for the class first."""
    false, true = np.zeros((2, len(counts) + 1))
    area = _climb(np.ascontiguousarray(counts), false, true)
    if np.isnan(area):
        return None
    # Both ends of each step along the curve, so that a long straight stretch keeps its corners.
    ends = np.searchsorted(false + true, _STEPS)
    shown = np.unique(np.concatenate([[0], ends - 1, ends]))
    return Roc(
        area, [*dict.fromkeys(zip(false[shown].tolist(), true[shown].tolist(), strict=True))]
    )


@lean_kernel
def _climb(counts: Ints, false: Floats, true: Floats) -> float:
    """Fill in both rates after each bin. Returns the area, or NaN if a rate is of no rows."""
    area = 0.0
    for i in range(len(counts)):
        false[i + 1], true[i + 1] = false[i] + counts[i, 0], true[i] + counts[i, 1]
        area += counts[i, 0] * (true[i] + true[i + 1]) / 2
    n_others, n_own = false[-1], true[-1]
    for i in range(len(false)):
        false[i], true[i] = false[i] / n_others, true[i] / n_own
    return float(area / (n_others * n_own))


@lean_kernel
def _count_exactly(every: Floats, own: Floats, counts: Ints) -> int:
    """Both are sorted, and `own` is a part of `every`. Returns how many bins were filled."""
    at = passed = 0
    for i in range(len(every)):
        is_own = passed < len(own) and every[i] == own[passed]
        if i and every[i] != every[i - 1] and (is_own or counts[at, 1]):
            at += 1
        counts[at, int(is_own)] += 1
        passed += is_own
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
def _count_on_grid(posteriors: Floats, truth: Ints, is_shared: bool, grid: Ints) -> None:
    """A few classes at a time, so that their bins stay in the processor's cache."""
    n_classes, last = len(grid), grid.shape[1] - 1
    for first in range(0, n_classes, 32):
        for row in range(len(truth)):
            for label in range(first, min(first + 32, n_classes)):
                place = _place(posteriors[row, 1 if is_shared else label])
                at = int((place - _LOWEST) * (last / (_HIGHEST - _LOWEST)))
                grid[label, min(max(at, 0), last), int(truth[row] == label)] += 1
