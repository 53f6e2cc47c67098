"""Sums of outer products, for each part of each class."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.base.blas import one_blas_thread
from plainbayes.base.storage import require
from plainbayes.tallies.tally import Changed, NotHeld, Tally, difference
from plainbayes.values.grouping import rows_by_code


class OuterProducts(Tally):
    """Rows begin with a 1, so `sums` holds each part's weight and Σx as well as Σxxᵀ.

    The values are standardised and have few digits, so plain floats hold their sums exactly.
    """

    def __init__(self, n_parts: int, width: int, n_classes: int) -> None:
        self.sums, self._peak = np.zeros((n_classes, n_parts, width, width)), 0.0

    @one_blas_thread
    def count(self, values: Floats, labels: Ints, parts: Ints, weights: Floats) -> None:
        """`values` is (rows, width)."""
        n_parts, weights = self.sums.shape[1], np.broadcast_to(weights, len(labels))
        for code, rows in rows_by_code(labels * n_parts + parts):
            own = values.take(rows, axis=0)
            self.sums[divmod(code, n_parts)] += (own.T * weights[rows]) @ own

    def add(self, other: Self, classes: Ints, columns: Ints) -> Changed:
        self.sums[classes[classes >= 0]] += other.sums[classes >= 0]
        self._peak = max(self._peak, other._peak)
        return None

    def plan_subtraction(
        self, other: Self, classes: Ints, class_weights: Floats
    ) -> Callable[[], Changed]:
        removed, peak = np.zeros_like(self.sums), max(self._peak, self.sums[..., 0, 0].max())
        removed[classes[classes >= 0]] = other.sums[classes >= 0]
        sums, left = self.sums - removed, difference(self.sums[..., 0, 0], removed[..., 0, 0], peak)
        if (left < 0).any():
            raise NotHeld(None)
        sums[left == 0] = 0

        def subtract() -> Changed:
            self.sums, self._peak = sums, peak
            return None

        return subtract

    def content(self) -> dict[str, Any]:
        return {"sums": self.sums.copy(), "peak": self._peak}

    def load(self, content: dict[str, Any]) -> None:
        sums = content["sums"]
        require(sums.shape == self.sums.shape and np.isfinite(sums).all(), "products")
        require((sums[..., 0, 0] >= 0).all(), "products")
        self.sums[:], self._peak = sums, float(content["peak"])
