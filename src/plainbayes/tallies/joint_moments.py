"""The moments of numeric columns in each class, and the sums of their products two by two."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.base.blas import one_blas_thread
from plainbayes.base.storage import require
from plainbayes.tallies.moments import Moments, Summary
from plainbayes.tallies.tally import Changed, NotHeld, Tally, difference
from plainbayes.values.grouping import rows_by_code

# Over the rows that have both column j and column k, with d a value less its class's mean.
BOTH, FIRST, PRODUCT = range(3)  # Σw, Σw·dj and Σw·dj·dk


class JointMoments(Tally):
    """`pairs` is (3, classes, columns, columns), and always centred on the means of `moments`."""

    def __init__(self, n_columns: int, n_classes: int) -> None:
        self.moments = Moments(n_columns, n_classes)
        self.pairs = np.zeros((3, n_classes, n_columns, n_columns))
        self._peak = 0.0

    def summary(self) -> Summary:
        """Of each column by itself."""
        return self.moments.summary()

    @one_blas_thread
    def count_pairs(self, tile: Floats, codes: Ints, weights: Floats) -> None:
        """Take in rows that `moments` has counted already."""
        means, weights = self.summary().mean, np.broadcast_to(weights, len(codes))
        for label, rows in rows_by_code(codes):
            gaps, own = tile[rows] - means[label], weights[rows]
            present = ~np.isnan(gaps)
            if present.all():
                both, first = own.sum(), (own @ gaps)[:, None]
            else:
                gaps[~present] = 0
                weighted = present * own[:, None]
                both, first = present.T @ weighted, gaps.T @ weighted
            gaps *= np.sqrt(own)[:, None]
            self.pairs[BOTH, label] += both
            self.pairs[FIRST, label] += first
            self.pairs[PRODUCT, label] += gaps.T @ gaps

    def add(self, other: Self, classes: Ints, columns: Ints) -> Changed:
        before, held = self.summary().mean, classes >= 0
        self.moments.add(other.moments, classes, columns)
        after, own = self.summary().mean, classes[held]
        self.pairs[:, own] = _moved(self.pairs[:, own], (after - before)[own])
        moves = after[np.ix_(own, columns)] - other.summary().mean[held]
        self.pairs[np.ix_(np.arange(3), own, columns, columns)] += _moved(
            other.pairs[:, held], moves
        )
        self._peak = max(self._peak, other._peak)
        return None

    def plan_subtraction(
        self, other: Self, classes: Ints, class_weights: Floats
    ) -> Callable[[], Changed]:
        moments = Moments(self.pairs.shape[2], self.pairs.shape[1])
        moments.load(self.moments.content())
        moments.plan_subtraction(other.moments, classes, class_weights)()
        before, left, held = self.summary().mean, moments.summary(), classes >= 0
        removed, peak = np.zeros_like(self.pairs), max(self._peak, self.pairs[BOTH].max())
        moves = before[classes[held]] - other.summary().mean[held]
        removed[:, classes[held]] = _moved(other.pairs[:, held], moves)
        pairs = self.pairs - removed
        pairs[BOTH] = difference(self.pairs[BOTH], removed[BOTH], peak)
        pairs, spread = _moved(pairs, left.mean - before), left.scatter > 0
        pairs[FIRST] *= spread[:, :, None] & (pairs[BOTH] > 0)
        pairs[PRODUCT] *= spread[:, :, None] & spread[:, None] & (pairs[BOTH] > 0)
        _refuse_impossible(pairs, left.scatter)

        def subtract() -> Changed:
            self.moments, self.pairs, self._peak = moments, pairs, peak
            return None

        return subtract

    def content(self) -> dict[str, Any]:
        return {"moments": self.moments.content(), "pairs": self.pairs.copy(), "peak": self._peak}

    def load(self, content: dict[str, Any]) -> None:
        pairs = content["pairs"]
        require(pairs.shape == self.pairs.shape and np.isfinite(pairs).all(), "products")
        require((pairs[BOTH] >= 0).all(), "products")
        self.moments.load(content["moments"])
        self.pairs[:], self._peak = pairs, float(content["peak"])


def _moved(pairs: Floats, moves: Floats) -> Floats:
    """The same sums about centres that lie (classes, columns) `moves` further on."""
    both, first, product = pairs
    moved = first - moves[:, :, None] * both
    product = product - moves[:, :, None] * first.swapaxes(1, 2) - moved * moves[:, None]
    return np.stack([both, moved, product])


def _refuse_impossible(pairs: Floats, scatter: Floats) -> None:
    """`scatter` is kept to 32 digits, so the products' own diagonal shows what they have lost."""
    lost = np.abs(pairs[PRODUCT].diagonal(0, 1, 2) - scatter) > 1e-7 * scatter
    if lost.any():
        raise NotHeld(
            int(lost.any(axis=0).argmax()),
            "precision was lost, because they lie so far from the other values. "
            "Fit again without them",
        )
    most = np.sqrt(scatter)[:, :, None] * np.sqrt(scatter)[:, None] * (1 + 1e-6)
    wrong = (pairs[BOTH] < 0) | (np.abs(pairs[PRODUCT]) > most)
    if wrong.any():
        raise NotHeld(int(np.argwhere(wrong)[0, 1]))
