"""Each class's ROC curve, its area and the average precision, in bounded memory."""

from collections.abc import Iterable
from itertools import repeat
from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints

MOST_EXACT = 1 << 22  # probabilities that are kept; past this they are counted on a grid
_MOST_BINS, _LEAST_BINS = 1 << 17, 1 << 9
_LOWEST, _HIGHEST = -6.7, 3.7  # just past the places of the first float above 0 and last below 1
_STEPS = np.linspace(0, 2, 101)[1:]  # of the two rates' sum: where a curve keeps its points


class Roc(NamedTuple):
    """`points` are (false positive rate, true positive rate), from (0, 0) to (1, 1).

    There is no curve unless there are rows both in the class and outside it.
    """

    area: float | None
    average_precision: float | None
    points: list[tuple[float, float]]


NO_ROC = Roc(None, None, [])


class RocCounts:
    """Where each class's rows stand among all the rows, by their posterior for that class.

    Two classes share the second's order, since rounding near 1 would give each its own area.
    """

    def __init__(self, n_classes: int) -> None:
        n_bins = min(max(MOST_EXACT // n_classes, _LEAST_BINS), _MOST_BINS)
        self._grid = np.zeros((n_classes, n_bins, 2))  # the weight outside the class, and in it
        self._ranked_by = [1, 1] if n_classes == 2 else range(n_classes)
        self._kept: list[tuple[Floats, Array, Floats]] = []
        self._size = 0

    def add(self, posteriors: Floats, is_true: Array, weights: Floats) -> None:
        """`is_true` is (rows, classes), and true at each row's class."""
        self._size += posteriors.size
        self._kept.append((posteriors[:, self._ranked_by], is_true, weights))
        while self._size > MOST_EXACT and self._kept:
            posteriors, is_true, weights = self._kept.pop()
            n_classes, n_bins, _ = self._grid.shape
            cells = 2 * (n_bins * np.arange(n_classes) + _bins(posteriors, n_bins)) + is_true
            np.add.at(self._grid.ravel(), cells.ravel(), weights.repeat(n_classes))

    def curves(self) -> list[Roc]:
        """The curve of each class against the rest."""
        by_class: Iterable[Floats] = self._grid
        if self._kept:
            posteriors, is_true, weights = map(np.concatenate, zip(*self._kept, strict=True))
            by_class = map(_by_posterior, posteriors.T, is_true.T, repeat(weights))
        return [
            _roc(counts[::-1] if ranked_by == label else counts)
            for label, (ranked_by, counts) in enumerate(zip(self._ranked_by, by_class, strict=True))
        ]


def _by_posterior(posteriors: Floats, is_true: Array, weights: Floats) -> Array:
    """One class's counts as on the grid, but with a bin for each distinct posterior."""
    distinct, bins = np.unique(posteriors, return_inverse=True)
    return np.bincount(2 * bins + is_true, weights, 2 * len(distinct)).reshape(-1, 2)


def _bins(posteriors: Floats, n_bins: int) -> Ints:
    """By the log of the log odds, since naive Bayes crowds its posteriors against 0 and 1."""
    with np.errstate(divide="ignore"):
        log_odds = np.log(posteriors / (1 - posteriors).clip(0))
    places = np.copysign(np.log1p(np.abs(log_odds)), log_odds).clip(_LOWEST, _HIGHEST)
    return ((places - _LOWEST) * ((n_bins - 1) / (_HIGHEST - _LOWEST))).astype(int)


def _roc(counts: Floats) -> Roc:
    """From (bins, outside the class and in it), with the bin most for the class first."""
    # The curve can turn only just before and just after a bin that has rows of the class.
    has_class = counts[:, 1] > 0
    is_corner = np.append(True, has_class) | np.append(has_class, True)
    false, true = np.vstack([[0, 0], counts]).cumsum(axis=0)[is_corner].T
    if not (false[-1] and true[-1]):
        return NO_ROC
    area = np.trapezoid(true, false) / (false[-1] * true[-1])
    precision = np.average((true / np.maximum(true + false, 1e-300))[1:], weights=np.diff(true))
    false, true = false / false[-1], true / true[-1]
    # Both ends of each step along the curve, so that a long straight stretch keeps its corners.
    ends = np.searchsorted(false + true, _STEPS)
    shown = np.unique([0, *(ends - 1), *ends])
    points = dict.fromkeys(zip(false[shown].tolist(), true[shown].tolist(), strict=True))
    return Roc(float(area), float(precision), [*points])
