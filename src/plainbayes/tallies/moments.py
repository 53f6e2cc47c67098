"""The weight, mean and scatter of each numeric column in each class."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from plainbayes.base.arrays import ONES, Floats, Ints
from plainbayes.base.storage import require
from plainbayes.compiling import lean_kernel
from plainbayes.machine import LANES, in_all_lanes, load_lanes, prefetch, store_lanes, zero_for_nan
from plainbayes.tallies.double_double import (
    EPSILON,
    FIRST,
    NOISE,
    SECOND,
    WEIGHT,
    WIDTH,
    absorb,
    centred,
    combine,
)
from plainbayes.tallies.tally import Changed, NotHeld, Tally, refuse_excess, rounding
from plainbayes.values.labels import Labels
from plainbayes.values.numbers import LARGEST

_CELLS_SUMMED_EXACTLY = 2048  # above this, plain floats about a shift are much faster


class Summary(NamedTuple):
    """Each (classes, columns). `scatter` is Σw(x - mean)², and zero if only rounding is left."""

    weight: Floats
    mean: Floats
    scatter: Floats
    resolution: Floats  # a deviation this small cannot be told from rounding


def pooled(summary: Summary) -> tuple[Floats, Floats]:
    """Each column's mean and variance in all the classes together."""
    weight, mean, scatter, resolution = summary
    total = np.maximum(weight.sum(axis=0), 1e-300)
    heaviest = mean[weight.argmax(axis=0), np.arange(mean.shape[1])]
    gap = np.where(weight > 0, mean - heaviest, 0)
    gap[np.abs(gap) <= resolution + resolution.max(axis=0)] = 0
    middle = (weight * gap).sum(axis=0) / total
    overall = (scatter + weight * (gap - middle) ** 2).sum(axis=0) / total
    return heaviest + middle, overall


class Moments(Tally):
    """Sums of weights, values and squares. A missing value counts in none of them."""

    def __init__(self, n_columns: int, n_classes: int) -> None:
        self._sums = np.zeros((n_classes, n_columns, WIDTH))
        self._peak = 0.0
        self._waiting_values: list[float] = []
        self._waiting_labels: list[int] = []

    @property
    def sums(self) -> Floats:
        """(classes, columns, WIDTH)."""
        self._count_waiting()
        return self._sums

    def count_row(self, row: Sequence[float], label: int) -> None:
        """Rows wait to be counted together, since calling NumPy costs more than the sums do."""
        self._waiting_values += row
        self._waiting_labels.append(label)
        if len(self._waiting_values) > _CELLS_SUMMED_EXACTLY:
            self._count_waiting()

    def count(self, tiles: Iterable[tuple[slice, Floats]], labels: Labels, n_rows: int) -> bool:
        """Take in `n_rows` rows. False if a value was infinite or huge, which spoils the tally."""
        n_classes, n_columns, _ = self.sums.shape
        if n_rows * n_columns <= _CELLS_SUMMED_EXACTLY:
            fine = True
            for rows, tile in tiles:
                self._count_exactly(tile, *labels.at(rows))
                fine &= not np.count_nonzero(np.abs(tile) > np.float64(LARGEST))
            return fine
        shifted = np.zeros((n_classes, 4, n_columns))
        shifted[:, 0] = np.nan
        unshifted = np.full(n_classes, n_columns)
        for rows, tile in tiles:
            _sum_about_shifts(tile, *labels.at(rows), shifted, unshifted)
        relative_error = 2 * EPSILON * math.sqrt(n_rows)
        absorb(np.arange(n_classes, dtype=np.int32), shifted, relative_error, self.sums)
        small = shifted[:, 3] <= shifted[:, 1] * LARGEST**2
        return bool(small.all() and not (np.abs(shifted[:, 0]) > LARGEST).any())

    def _count_waiting(self) -> None:
        if labels := self._waiting_labels:
            values = np.fromiter(self._waiting_values, np.float64, len(self._waiting_values))
            self._count_exactly(values.reshape(len(labels), -1), np.array(labels, np.int32), ONES)
            self._waiting_values, self._waiting_labels = [], []

    def _count_exactly(self, tile: Floats, codes: Ints, weights: Floats) -> None:
        """For a few rows: each is its own shift, so nothing is rounded."""
        shifted = np.zeros((len(tile), 4, tile.shape[1]))
        shifted[:, 0], shifted[:, 1] = tile, weights[:, None]
        absorb(codes, shifted, 0.0, self._sums)

    def summary(self) -> Summary:
        """What the families estimate from."""
        return _summary(self.sums)

    def add(self, other: Self, classes: Ints, columns: Ints) -> Changed:
        combine(other.sums, 1.0, classes, columns, self.sums)
        self._peak = max(self._peak, other._peak)
        return None

    def plan_subtraction(
        self, other: Self, classes: Ints, class_weights: Floats
    ) -> Callable[[], Changed]:
        sums, peak = self.sums.copy(), max(self._peak, self.sums[..., WEIGHT].max())
        combine(other.sums, -1.0, classes, np.arange(sums.shape[1], dtype=np.int32), sums)
        changed = sums[..., WEIGHT] != self.sums[..., WEIGHT]
        emptied = changed & (np.abs(sums[..., WEIGHT]) <= rounding(peak))
        # The last row to leave must take the sums with it, or it was never learned.
        weight = self.sums[..., WEIGHT]
        share = 1e-9 + rounding(peak) / np.where(weight > 0, weight, 1)
        slack = share * self.sums[..., SECOND] + 1e3 * sums[..., NOISE]
        remains = (np.abs(sums[..., SECOND]) > slack) | (sums[..., FIRST] ** 2 > slack * weight)
        unexplained = emptied & remains
        sums[emptied] = 0
        refuse_excess(sums[..., WEIGHT].T, class_weights, peak)
        unexplained |= centred(sums)[-1] < -1e3 * sums[..., NOISE]
        if unexplained.any():
            raise NotHeld(int(unexplained.any(axis=0).argmax()))
        _refuse_lost_precision(sums, changed)

        def subtract() -> Changed:
            self._sums, self._peak = sums, peak
            return None

        return subtract

    def content(self) -> dict[str, Any]:
        return {"sums": self.sums.copy(), "peak": self._peak}

    def load(self, content: dict[str, Any]) -> None:
        sums = content["sums"]
        require(sums.shape == self.sums.shape and np.isfinite(sums).all(), "moments")
        require((sums[..., [WEIGHT, NOISE]] >= 0).all(), "moments")
        self.sums[:], self._peak = sums, float(content["peak"])


def _summary(sums: Floats) -> Summary:
    mean, scatter, resolution, _ = centred(sums)
    return Summary(sums[..., WEIGHT], mean, scatter, resolution)


def _refuse_lost_precision(sums: Floats, changed: Floats) -> None:
    """A value far from the rest, learned in one large batch with them, has rounded them away."""
    weight, mean, scatter, resolution = _summary(sums)
    blurred = (scatter > 0) & (scatter < 1e6 * sums[..., NOISE])
    blurred &= scatter > 1e6 * weight * (4 * EPSILON * mean) ** 2  # else floats never held more
    # No scatter may be the truth, but only if rounding is small beside the rest of the column.
    scale = np.sqrt(scatter / np.where(weight > 0, weight, 1)).max(axis=0)
    size = np.where(np.abs(mean) > 1e-4 * resolution, np.abs(mean), 0).max(axis=0)
    scale = np.where(scale > 0, scale, np.where(size > 0, size, 1e3))
    hidden = (scatter == 0) & (resolution > 1e-3 * scale)
    lost = changed & (blurred | hidden)
    if lost.any():
        raise NotHeld(
            int(lost.any(axis=0).argmax()),
            "precision was lost, because they lie so far from the other values. "
            "Fit again without them",
        )


@lean_kernel
def _sum_about_shifts(
    tile: Floats, labels: Ints, weights: Floats, shifted: Floats, unshifted: Ints
) -> None:
    """Sum about each class's first value in each column, in one pass."""
    step, width = np.int64(len(weights) > 1), tile.shape[1]
    in_lanes = width // LANES * LANES
    for row in range(len(tile)):
        label, weight = np.uint64(labels[row]), weights[row * step]
        if weight == 0:
            continue
        if unshifted[label]:
            for column in range(tile.shape[1]):
                if np.isnan(shifted[label, 0, column]) and not np.isnan(tile[row, column]):
                    shifted[label, 0, column] = tile[row, column]
                    unshifted[label] -= 1
        start, own, each = row * width, np.int64(label) * 4 * width, in_all_lanes(weight)
        for four in range(width // LANES):
            values, at = load_lanes(tile, start + four * LANES), own + four * LANES
            prefetch(tile, start + four * LANES + 400)
            gaps = zero_for_nan(values - load_lanes(shifted, at))
            present, weighted = zero_for_nan(values - values + each), each * gaps
            store_lanes(shifted, at + width, load_lanes(shifted, at + width) + present)
            store_lanes(shifted, at + 2 * width, load_lanes(shifted, at + 2 * width) + weighted)
            store_lanes(
                shifted, at + 3 * width, load_lanes(shifted, at + 3 * width) + weighted * gaps
            )
        for rest in range(LANES - 1):
            last = np.uint64(in_lanes + rest)
            if in_lanes + rest < width and tile[row, last] == tile[row, last]:
                gap = tile[row, last] - shifted[label, 0, last]
                shifted[label, 1, last] += weight
                shifted[label, 2, last] += weight * gap
                shifted[label, 3, last] += weight * gap * gap
