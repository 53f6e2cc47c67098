"""Evidence that is a quadratic in each number, centred so that large offsets cost no digits."""

from typing import Any

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.compiling import inline, lean_kernel
from plainbayes.machine import LANES, in_all_lanes, load_lanes, prefetch, store_lanes, zero_for_nan
from plainbayes.tables.table import Table
from plainbayes.values.numbers import LARGEST

CENTRE, CONSTANT, SLOPE, CURVE = range(4)


class HugeValue(Exception):
    """The tile holds a number that is infinite or too large."""


class Quadratic(Table):
    """With d = x - centre, a value adds constant + slope·d + curve·d². It reads tiles."""

    def __init__(self, centre: Floats, constant: Floats, slope: Floats, curve: Floats) -> None:
        """Each (classes, columns)."""
        n_classes, n_columns = constant.shape
        padded = np.zeros((-(-n_classes // LANES) * LANES, n_columns, 4))
        self.coefficients = padded[:n_classes]
        for position, values in enumerate((centre, constant, slope, curve)):
            self.coefficients[..., position] = values
        self._by_lane = padded.reshape(-1, LANES, n_columns, 4).transpose(0, 2, 3, 1).copy()

    def add(self, block: Floats, scores: Floats) -> None:
        if _add_quadratics(block, self._by_lane, np.empty((4, LANES)), scores):
            raise HugeValue

    def add_by_column(self, block: Floats, out: Floats) -> None:
        by_cell = np.ascontiguousarray(self.coefficients.transpose(2, 1, 0)).reshape(4, -1)
        if _add_each(block, by_cell, np.empty(by_cell.shape[1]), out.reshape(len(out), -1)):
            raise HugeValue

    def summed_by_column(self, weight: Floats, mean: Floats, scatter: Floats) -> Floats:
        """`add_by_column`, summed over rows that have these moments in each column."""
        at_mean = self.evidence(mean, np.arange(len(mean)))
        return weight[:, None] * at_mean + (scatter * self.coefficients[..., CURVE]).T

    def terms(self, block: Floats) -> Floats:
        """(columns, classes): what `add` sums for a block of one row."""
        return self.evidence(block[0], np.arange(block.shape[1]))

    def evidence(self, values: Floats, columns: Ints) -> Floats:
        """(values, classes), for values of the given columns."""
        centre, constant, slope, curve = self.coefficients[:, columns].transpose(2, 0, 1)
        gap = values - centre
        with np.errstate(over="ignore"):
            return np.where(np.isnan(gap), 0, constant + gap * (slope + curve * gap)).T


@inline
def _plus(total: Any, value: float, centre: Any, slope: Any, curve: Any) -> Any:
    gap = in_all_lanes(value) - centre
    return total + gap * (slope + curve * gap)


@lean_kernel
def _add_quadratics(tile: Floats, by_lane: Floats, sums: Floats, scores: Floats) -> bool:
    """Four rows by four classes at a time, all in registers. True if a value is huge."""
    n_rows, n_columns = tile.shape
    nothing = in_all_lanes(0.0)
    for top in range(0, n_rows, 4):
        height, missing, huge = min(4, n_rows - top), 0, 0
        for row in range(np.uint64(top), np.uint64(top + height)):
            for column in range(n_columns):
                missing += np.isnan(tile[row, column])
                huge += abs(tile[row, column]) > LARGEST
        if huge:
            return True
        a, b = np.uint64(top), np.uint64(min(top + 1, n_rows - 1))
        c, d = np.uint64(min(top + 2, n_rows - 1)), np.uint64(min(top + 3, n_rows - 1))
        for four in range(len(by_lane)):
            shared = sum_a = sum_b = sum_c = sum_d = nothing
            for j in range(n_columns):
                at = (four * n_columns + j) * 4 * LANES
                prefetch(tile, (top + 8) * n_columns + 4 * j)
                centre = load_lanes(by_lane, at + CENTRE * LANES)
                constant = load_lanes(by_lane, at + CONSTANT * LANES)
                slope = load_lanes(by_lane, at + SLOPE * LANES)
                curve = load_lanes(by_lane, at + CURVE * LANES)
                if missing:
                    sum_a += zero_for_nan(_plus(constant, tile[a, j], centre, slope, curve))
                    sum_b += zero_for_nan(_plus(constant, tile[b, j], centre, slope, curve))
                    sum_c += zero_for_nan(_plus(constant, tile[c, j], centre, slope, curve))
                    sum_d += zero_for_nan(_plus(constant, tile[d, j], centre, slope, curve))
                else:
                    shared += constant
                    sum_a = _plus(sum_a, tile[a, j], centre, slope, curve)
                    sum_b = _plus(sum_b, tile[b, j], centre, slope, curve)
                    sum_c = _plus(sum_c, tile[c, j], centre, slope, curve)
                    sum_d = _plus(sum_d, tile[d, j], centre, slope, curve)
            store_lanes(sums, 0, sum_a + shared)
            store_lanes(sums, LANES, sum_b + shared)
            store_lanes(sums, 2 * LANES, sum_c + shared)
            store_lanes(sums, 3 * LANES, sum_d + shared)
            for lane in range(min(LANES, scores.shape[1] - four * LANES)):
                for row in range(height):
                    scores[np.uint64(top + row), np.uint64(four * LANES + lane)] += sums[row, lane]
    return False


@lean_kernel
def _add_each(tile: Floats, by_cell: Floats, values: Floats, out: Floats) -> bool:
    """`out` is (rows, columns × classes), and `by_cell` follows it. True if a value is huge."""
    n_classes, huge = len(values) // tile.shape[1], False
    for row in range(len(tile)):
        for column in range(tile.shape[1]):
            huge |= abs(tile[row, column]) > LARGEST
            for label in range(n_classes):
                values[np.uint64(column * n_classes + label)] = tile[row, column]
        for cell in range(len(values)):
            gap = values[cell] - by_cell[CENTRE, cell]
            log = by_cell[CONSTANT, cell] + gap * (
                by_cell[SLOPE, cell] + by_cell[CURVE, cell] * gap
            )
            out[row, cell] += log if gap == gap else 0.0
    return huge
