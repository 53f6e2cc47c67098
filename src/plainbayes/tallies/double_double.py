"""Sums of powers kept to 32 digits, each as a pair of floats (Dekker, 1971).

In plain floats, sums of squares report no variance for timestamps a second apart, and centred
moments cannot give back an outlier that they once took in. Pairs of floats do both, and adding
them barely depends on the order.
"""

import math

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.compiling import kernel

Pair = tuple[float, float]
# The last axis of `sums`: the pairs Σw, Σwx and Σwx², then a bound on the error in Σwx².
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
def _times(a: Pair, factor: float) -> Pair:
    high = a[0] * factor
    split_a, split_b = 134217729.0 * a[0], 134217729.0 * factor  # 2²⁷ + 1 halves the digits
    a1, b1 = split_a - (split_a - a[0]), split_b - (split_b - factor)
    a2, b2 = a[0] - a1, factor - b1
    return high, ((a1 * b1 - high) + a1 * b2 + a2 * b1) + a2 * b2 + a[1] * factor


@kernel
def absorb(labels: Ints, shifted: Floats, relative_error: float, sums: Floats) -> None:
    """Add (items, 4, columns): a shift s, and Σw, Σw(x - s) and Σw(x - s)² about it."""
    for item in range(len(labels)):
        for column in range(shifted.shape[2]):
            shift, weight = shifted[item, 0, column], shifted[item, 1, column]
            if weight > 0 and shift == shift:
                about, squares = (shifted[item, 2, column], 0.0), shifted[item, 3, column]
                first = _plus(_times((weight, 0.0), shift), about)
                second = _plus(_times(_plus(first, about), shift), (squares, 0.0))
                cell = sums[labels[item], column]
                cell[0], cell[1] = _plus((cell[0], cell[1]), (weight, 0.0))
                cell[2], cell[3] = _plus((cell[2], cell[3]), first)
                cell[4], cell[5] = _plus((cell[4], cell[5]), second)
                fresh = relative_error * squares + EPSILON**2 * cell[SECOND]
                cell[NOISE] = math.hypot(cell[NOISE], fresh)


@kernel
def combine(other: Floats, sign: float, classes: Ints, columns: Ints, sums: Floats) -> None:
    """Add or subtract another's sums. A class that maps to -1 is left out."""
    for label in range(len(classes)):
        for column in range(len(columns) if classes[label] >= 0 else 0):
            cell, given = sums[classes[label], columns[column]], other[label, column]
            if given[WEIGHT] > 0:
                fresh = EPSILON**2 * cell[SECOND]
                cell[NOISE] = math.hypot(cell[NOISE], given[NOISE] + fresh)
                for at in range(0, NOISE, 2):
                    term = (sign * given[at], sign * given[at + 1])
                    cell[at], cell[at + 1] = _plus((cell[at], cell[at + 1]), term)


@kernel
def centred(sums: Floats) -> Floats:
    """(4, classes, columns): the mean, the sum of squares about it if that is more than rounding,
    the deviation that rounding could give, and that sum whatever it is.
    """
    out = np.zeros((4, sums.shape[0], sums.shape[1]))
    for label in range(sums.shape[0]):
        for column in range(sums.shape[1]):
            cell = sums[label, column]
            if cell[WEIGHT] > 0:
                first, guess = (cell[2], cell[3]), cell[FIRST] / cell[WEIGHT]
                about = _plus(first, _times((cell[0], cell[1]), -guess))
                squares = _plus((cell[4], cell[5]), _times(_plus(first, about), -guess))
                mean = guess + about[0] / cell[WEIGHT]
                scatter = squares[0] - about[0] * (about[0] / cell[WEIGHT])
                floor = 4 * cell[NOISE] + cell[WEIGHT] * (4 * EPSILON * mean) ** 2
                out[0, label, column], out[1, label, column] = mean, scatter * (scatter > floor)
                out[2, label, column] = math.sqrt(floor / cell[WEIGHT])
                out[3, label, column] = scatter
    return out
