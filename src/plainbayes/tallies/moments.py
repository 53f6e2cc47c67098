"""Tallies of numbers: their sums of powers in each class, and of their products two by two.

Sums of powers are kept to 32 digits, each as a pair of floats (Dekker, 1971). In plain floats, sums
of squares report no variance for timestamps a second apart, and centred moments cannot give back an
outlier that they once took in. Pairs of floats do both, and their sum barely depends on the order.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from plainbayes.base.arrays import ONES, Array, Floats, Ints, one_blas_thread
from plainbayes.base.codec import require
from plainbayes.compiling import inline, kernel, lean_kernel
from plainbayes.compiling.machine import (
    LANES,
    in_all_lanes,
    load_lanes,
    prefetch,
    store_lanes,
    zero_for_nan,
)
from plainbayes.tallies.count_matrix import value_for
from plainbayes.tallies.tally import (
    NotHeld,
    Tally,
    difference,
    in_our_classes,
    refuse,
    refuse_excess,
    rounding,
)
from plainbayes.values.frame import LARGEST
from plainbayes.values.labels import Labels, rows_by_code

Pair = tuple[float, float]
# A cell of `sums`: the pairs Σw, Σwx and Σwx², then a bound on the error in Σwx².
WEIGHT, FIRST, SECOND, NOISE = 0, 2, 4, 6
WIDTH = 7
EPSILON = 2.0**-52


@kernel
def _plus(a: Pair, b: Pair) -> Pair:
    high = a[0] + b[0]
    share = high - a[0]
    low = (a[0] - (high - share)) + (b[0] - share) + (a[1] + b[1])
    total = high + low
    return total, low - (total - high)


@kernel
def _halves(number: float) -> Pair:
    """Two floats of half the digits, whose products are exact."""
    scaled = (2.0**27 + 1) * number
    high = scaled - (scaled - number)
    return high, number - high


@kernel
def _times(a: Pair, factor: float) -> Pair:
    high = a[0] * factor
    (a1, a2), (b1, b2) = _halves(a[0]), _halves(factor)
    return high, ((a1 * b1 - high) + a1 * b2 + a2 * b1) + a2 * b2 + a[1] * factor


@kernel
def _shifted(weight: Pair, first: Pair, second: Pair, shift: float) -> tuple[Pair, Pair]:
    """Σw(x + shift) and Σw(x + shift)², from Σw, Σwx and Σwx²."""
    moved = _plus(first, _times(weight, shift))
    return moved, _plus(second, _times(_plus(first, moved), shift))


@kernel
def _add_pair(cell: Floats, at: int, pair: Pair) -> None:
    cell[at], cell[at + 1] = _plus((cell[at], cell[at + 1]), pair)


@kernel
def absorb(labels: Ints, shifted: Floats, relative_error: float, sums: Floats) -> None:
    """Add (items, 4, columns): a shift s, and Σw, Σw(x - s) and Σw(x - s)² about it."""
    for item, label in enumerate(labels):
        for column, cell in enumerate(sums[label]):
            shift, weight, gaps, squares = shifted[item, :, column]
            if weight > 0 and not math.isnan(shift):
                first, second = _shifted((weight, 0.0), (gaps, 0.0), (squares, 0.0), shift)
                _add_pair(cell, WEIGHT, (weight, 0.0))
                _add_pair(cell, FIRST, first)
                _add_pair(cell, SECOND, second)
                fresh = relative_error * squares + EPSILON**2 * cell[SECOND]
                cell[NOISE] = math.hypot(cell[NOISE], fresh)


@kernel
def combine(other: Floats, sign: float, classes: Ints, columns: Ints, sums: Floats) -> None:
    """Add or subtract another's sums. A class that maps to -1 is left out."""
    for label, column in np.ndindex(other.shape[:2]):
        given = other[label, column]
        if classes[label] >= 0 and given[WEIGHT] > 0:
            cell = sums[classes[label], columns[column]]
            cell[NOISE] = math.hypot(cell[NOISE], given[NOISE] + EPSILON**2 * cell[SECOND])
            for at in (WEIGHT, FIRST, SECOND):
                _add_pair(cell, at, (sign * given[at], sign * given[at + 1]))


@kernel
def centred(sums: Floats) -> Floats:
    """(4, classes, columns): the mean, the sum of squares about it if that is more than rounding,
    the deviation that rounding could give, and that sum whatever it is.
    """
    out = np.zeros((4, sums.shape[0], sums.shape[1]))
    means, scatters, resolutions, raw_scatters = out
    for at in np.ndindex(means.shape):
        weight, weight_low, first, first_low, second, second_low, noise = sums[at]
        if weight > 0:
            guess = first / weight
            (gaps, _), (squares, _) = _shifted(
                (weight, weight_low), (first, first_low), (second, second_low), -guess
            )
            means[at] = mean = guess + gaps / weight
            raw_scatters[at] = scatter = squares - gaps * (gaps / weight)
            floor = 4 * noise + weight * (4 * EPSILON * mean) ** 2
            scatters[at] = scatter if scatter > floor else 0.0
            resolutions[at] = math.sqrt(floor / weight)
    return out


_CELLS_SUMMED_EXACTLY = 2048  # above this, plain floats about a shift are much faster
PRECISION_LOST = (
    "precision was lost, because they lie so far from the other values. Fit again without them"
)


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

    _saved = ("sums", "peak")

    def __init__(self, n_columns: int, n_classes: int) -> None:
        self._sums = np.zeros((n_classes, n_columns, WIDTH))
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
            for rows, tile in tiles:
                if (np.abs(tile) > np.float64(LARGEST)).any():
                    return False
                self._count_exactly(tile, *labels.at(rows))
            return True
        shifted = np.zeros((n_classes, 4, n_columns))
        shifts, weights, _, squares = shifted.swapaxes(0, 1)
        shifts[:] = np.nan
        n_unshifted = np.full(n_classes, n_columns)
        for rows, tile in tiles:
            _sum_about_shifts(tile, *labels.at(rows), shifted, n_unshifted)
        relative_error = 2 * EPSILON * math.sqrt(n_rows)
        absorb(np.arange(n_classes, dtype=np.int32), shifted, relative_error, self.sums)
        return not (~(squares <= weights * LARGEST**2) | (np.abs(shifts) > LARGEST)).any()

    def _count_waiting(self) -> None:
        if labels := self._waiting_labels:
            tile = np.array(self._waiting_values, np.float64).reshape(len(labels), -1)
            self._count_exactly(tile, np.array(labels, np.int32), ONES)
            self._waiting_values, self._waiting_labels = [], []

    def _count_exactly(self, tile: Floats, codes: Ints, weights: Floats) -> None:
        """For a few rows: each is its own shift, so nothing is rounded."""
        shifted = np.zeros((len(tile), 4, tile.shape[1]))
        shifted[:, 0], shifted[:, 1] = tile, weights[:, None]
        absorb(codes, shifted, 0.0, self._sums)

    def summary(self) -> Summary:
        """What the families estimate from."""
        mean, scatter, resolution, _ = centred(self.sums)
        return Summary(self.sums[..., WEIGHT], mean, scatter, resolution)

    def add(self, other: Self, classes: Ints, columns: Ints) -> None:
        combine(other.sums, 1.0, classes, columns, self.sums)
        self.peak = max(self.peak, other.peak)

    def subtract(self, other: Self, classes: Ints, class_weights: Floats) -> None:
        sums = self.sums
        weight, first, second, noise = (sums[..., at] for at in (WEIGHT, FIRST, SECOND, NOISE))
        old_weight, old_second = weight.copy(), second.copy()
        self.peak = max(self.peak, weight.max())
        combine(other.sums, -1.0, classes, np.arange(sums.shape[1], dtype=np.int32), sums)
        changed = weight != old_weight
        emptied = changed & (np.abs(weight) <= rounding(self.peak))
        # The last row to leave must take the sums with it, or it was never learned.
        slack = (1e-9 + rounding(self.peak) / _or_one(old_weight)) * old_second + 1e3 * noise
        remains = emptied & ((np.abs(second) > slack) | (first**2 > slack * old_weight))
        sums[emptied] = 0
        refuse_excess(weight, class_weights, self.peak)
        refuse(remains | (centred(sums)[-1] < -1e3 * noise))
        refuse(changed & self._has_lost_precision(), PRECISION_LOST)

    def _has_lost_precision(self) -> Array:
        """Where a value far from the rest, learned in one large batch, has rounded them away."""
        weight, mean, scatter, resolution = self.summary()
        blurred = (scatter > 0) & (scatter < 1e6 * self.sums[..., NOISE])
        blurred &= scatter > 1e6 * weight * (4 * EPSILON * mean) ** 2  # else floats never held more
        # No scatter may be the truth, but only if rounding is small beside the rest of the column.
        scale = np.sqrt(scatter / _or_one(weight)).max(axis=0)
        size = np.abs(mean).max(axis=0, initial=0, where=np.abs(mean) > 1e-4 * resolution)
        scale = np.select([scale > 0, size > 0], [scale, size], 1e3)
        return blurred | (scatter == 0) & (resolution > 1e-3 * scale)

    def load(self, content: dict[str, Any]) -> None:
        super().load(content)
        require((self.sums[..., [WEIGHT, NOISE]] >= 0).all(), "moments")


def _or_one(weight: Floats) -> Floats:
    """Weights that can be divided by."""
    return np.where(weight > 0, weight, 1)


@lean_kernel
def _sum_about_shifts(
    tile: Floats, labels: Ints, weights: Floats, shifted: Floats, n_unshifted: Ints
) -> None:
    """Fill `shifted` for `absorb`, in one pass. A class's shift is its first value in a column."""
    width = tile.shape[1]
    for row in range(len(tile)):
        label, weight = np.uint64(labels[row]), value_for(weights, row)
        if weight == 0:
            continue
        sums = shifted[label]
        if n_unshifted[label]:
            for column, value in enumerate(tile[row]):
                if math.isnan(sums[0, column]) and not math.isnan(value):
                    sums[0, column] = value
                    n_unshifted[label] -= 1
        # With 10 to 20 columns, lanes are nearly twice as fast as the loop that takes the rest.
        row_weight = in_all_lanes(weight)
        for four in range(width // LANES):
            column = four * LANES
            prefetch(tile, row * width + column + 400)
            values = load_lanes(tile, row * width + column)
            gaps = zero_for_nan(values - load_lanes(sums, column))
            _add_lanes(sums, width + column, zero_for_nan(values - values + row_weight))
            _add_lanes(sums, 2 * width + column, row_weight * gaps)
            _add_lanes(sums, 3 * width + column, row_weight * gaps * gaps)
        for rest in range(LANES - 1):
            last = np.uint64(width // LANES * LANES + rest)
            if rest < width % LANES and not math.isnan(tile[row, last]):
                gap = tile[row, last] - sums[0, last]
                sums[1, last] += weight
                sums[2, last] += weight * gap
                sums[3, last] += weight * gap * gap


@inline
def _add_lanes(sums: Floats, position: int, lanes: Any) -> None:
    store_lanes(sums, position, load_lanes(sums, position) + lanes)


# Over the rows that have both column j and column k, with d a value less its class's mean.
BOTH, GAP, PRODUCT = range(3)  # Σw, Σw·dj and Σw·dj·dk


class JointMoments(Tally):
    """`pairs` is (3, classes, columns, columns), and always centred on the means of `moments`."""

    _saved = ("moments", "pairs", "peak")

    def __init__(self, n_columns: int, n_classes: int) -> None:
        self.moments = Moments(n_columns, n_classes)
        self.pairs = np.zeros((3, n_classes, n_columns, n_columns))

    def summary(self) -> Summary:
        """The moments of each column by itself."""
        return self.moments.summary()

    @one_blas_thread
    def count_pairs(self, tile: Floats, codes: Ints, weights: Floats) -> None:
        """Take in rows that `moments` has counted already."""
        means, weights = self.summary().mean, np.broadcast_to(weights, len(codes))
        both, gap, product = self.pairs
        for label, rows in rows_by_code(codes):
            gaps, weight = tile[rows] - means[label], weights[rows, None]
            present = ~np.isnan(gaps)
            if present.all():
                present = present[:, :1]  # one column stands for all, which saves two products
            else:
                gaps[~present] = 0
            weighted = present * weight
            both[label] += present.T @ weighted
            gap[label] += gaps.T @ weighted
            gaps *= np.sqrt(weight)
            product[label] += gaps.T @ gaps

    def add(self, other: Self, classes: Ints, columns: Ints) -> None:
        before = self.summary().mean
        self.moments.add(other.moments, classes, columns)
        self._add_pairs(other, 1, classes, columns, before)
        self.peak = max(self.peak, other.peak)

    def subtract(self, other: Self, classes: Ints, class_weights: Floats) -> None:
        before, weights = self.summary().mean, self.pairs[BOTH].copy()
        self.moments.subtract(other.moments, classes, class_weights)
        self._add_pairs(other, -1, classes, np.arange(before.shape[1]), before)
        self.peak, scatter = max(self.peak, weights.max()), self.summary().scatter
        both, gap, product = self.pairs
        both[(both != weights) & (np.abs(both) <= rounding(self.peak))] = 0
        spread = np.sqrt(scatter)[:, :, None]
        most = spread * spread.swapaxes(1, 2)
        gap *= (spread > 0) & (both > 0)
        product *= (most > 0) & (both > 0)
        # `scatter` is kept to 32 digits, so the products' diagonal shows what they have lost.
        refuse(np.abs(product.diagonal(0, 1, 2) - scatter) > 1e-7 * scatter, PRECISION_LOST)
        refuse(((both < 0) | (np.abs(product) > most * (1 + 1e-6))).any(axis=2))

    def _add_pairs(
        self, other: Self, sign: int, classes: Ints, columns: Ints, old_means: Floats
    ) -> None:
        """Centre both tallies' pairs on the means that `moments` now has, and add them."""
        held = classes >= 0
        ours, means = classes[held], self.summary().mean[classes[held]]
        self.pairs[:, ours] = _moved(self.pairs[:, ours], means - old_means[ours])
        theirs = _moved(other.pairs[:, held], means[:, columns] - other.summary().mean[held])
        self.pairs[np.ix_(np.arange(3), ours, columns, columns)] += sign * theirs

    def load(self, content: dict[str, Any]) -> None:
        super().load(content)
        require((self.pairs[BOTH] >= 0).all(), "products")


def _moved(pairs: Floats, moves: Floats) -> Floats:
    """The same sums about centres that lie (classes, columns) `moves` further on."""
    both, gap, product = pairs
    moved = gap - moves[:, :, None] * both
    product = product - moves[:, :, None] * gap.swapaxes(1, 2) - moved * moves[:, None]
    return np.stack([both, moved, product])


class OuterProducts(Tally):
    """Rows begin with a 1, so `sums` holds each part's weight and Σx as well as Σxxᵀ.

    The values are standardised and have few digits, so plain floats hold their sums exactly.
    """

    _saved = ("sums", "peak")

    def __init__(self, n_parts: int, width: int, n_classes: int) -> None:
        self.sums = np.zeros((n_classes, n_parts, width, width))

    @one_blas_thread
    def count(self, values: Floats, labels: Ints, parts: Ints, weights: Floats) -> None:
        """Take in (rows, width) values, each row in one part of its class."""
        n_parts, weights = self.sums.shape[1], np.broadcast_to(weights, len(labels))
        for code, rows in rows_by_code(labels * n_parts + parts):
            chosen = values.take(rows, axis=0)
            self.sums[divmod(code, n_parts)] += (chosen.T * weights[rows]) @ chosen

    def add(self, other: Self, classes: Ints, columns: Ints) -> None:
        self.sums += in_our_classes(other.sums, classes, len(self.sums))
        self.peak = max(self.peak, other.peak)

    def subtract(self, other: Self, classes: Ints, class_weights: Floats) -> None:
        removed, weights = in_our_classes(other.sums, classes, len(self.sums)), self.sums[..., 0, 0]
        self.peak = max(self.peak, weights.max())
        left = difference(weights, removed[..., 0, 0], self.peak)
        if (left < 0).any():
            raise NotHeld(None)
        self.sums -= removed
        self.sums[left == 0] = 0

    def load(self, content: dict[str, Any]) -> None:
        super().load(content)
        require((self.sums[..., 0, 0] >= 0).all(), "products")
