"""Evidence that is a quadratic in each number, centred so that large offsets cost no digits."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from plainbayes.base.arrays import Array, Floats, blocks
from plainbayes.compiling import lean_kernel
from plainbayes.tables.table import NEGLIGIBLE, NUMBERS, Arithmetic, Share, Table
from plainbayes.values.frame import LARGEST

_ROWS_AT_ONCE = 128
_CACHED_CELLS = 1 << 15  # so that the formula's intermediate arrays stay in the processor's cache


class Quadratic(Table):
    """With d = x - centre, a value adds constant + slope·d + curve·d². It reads tiles."""

    def __init__(self, centre: Floats, constant: Floats, slope: Floats, curve: Floats) -> None:
        """Each is (classes, columns)."""
        self.coefficients = np.array([centre, constant, slope, curve], np.float64).T.copy()

    def evidence(self, values: Floats, column: int) -> Floats:
        """(values, classes), for values of one column."""
        return self._logs(NUMBERS, values, column).T

    def by_column(self, on: Arithmetic, block: Array) -> Iterator[Share]:
        n_columns, n_classes, _ = self.coefficients.shape
        for columns in blocks(n_columns, _CACHED_CELLS // (n_classes * len(block) + 1) + 1):
            values = block.T[columns, None].copy()
            yield np.arange(n_columns)[columns], self._logs(on, values, columns)

    def add(self, block: Floats, scores: Floats) -> None:
        room = np.empty((scores.shape[1] + 1, _ROWS_AT_ONCE))
        _add_quadratics(block, self.coefficients, room, scores)

    def summed(self, weight: Floats, mean: Floats, scatter: Floats) -> Floats:
        """(columns, classes): `by_column` over rows that have these moments in each column."""
        at_mean = self._logs(NUMBERS, mean[:, None, None], slice(None))[..., 0]
        return weight[:, None] * at_mean + scatter[:, None] * self.coefficients[..., -1]

    @np.errstate(over="ignore")
    def _logs(self, on: Arithmetic, values: Array, columns: Any) -> Array:
        centre, constant, slope, curve = np.moveaxis(self.coefficients[columns], -1, 0)[..., None]
        root = np.where(curve, np.sqrt(np.abs(curve)), 1)
        near = NEGLIGIBLE / root
        far = np.sqrt(sys.float_info.max) / root
        # Any other centre leaves gaps that are zero or above `near`.
        gap = on.flushed(values - centre, near * (np.abs(centre) < 1e17 * near))
        logs = constant + gap * (slope + curve * gap)
        if (far < 2 * LARGEST).any():  # PostgreSQL stops at an overflow too
            logs = on.if_above(on.abs(gap), np.minimum(far, 2 * LARGEST), -np.inf, logs)
        return on.if_missing(values, 0.0, logs)


@lean_kernel
def _add_quadratics(tile: Floats, coefficients: Floats, room: Floats, scores: Floats) -> None:
    """The inner loops run down some rows, so that they use vector instructions."""
    values = room[-1]
    n_classes = scores.shape[1]
    for top in range(0, len(tile), len(values)):
        n_rows = min(len(values), len(tile) - top)
        for label in range(n_classes):
            for row in range(n_rows):
                room[label, row] = 0.0
        for column in range(tile.shape[1]):
            for row in range(n_rows):
                values[row] = tile[np.uint64(top + row), column]
            for label in range(n_classes):
                centre, constant, slope, curve = coefficients[column, label]
                for row in range(n_rows):
                    gap = values[row] - centre
                    log = constant + gap * (slope + curve * gap)
                    room[label, row] += log if gap == gap else 0.0
        for row in range(n_rows):
            for label in range(n_classes):
                scores[np.uint64(top + row), label] += room[label, row]
