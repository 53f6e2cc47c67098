"""A tuned model's evidence for a cell: the log of its count over the count expected there.

Tuning and the finished table both call these, the first with a fold taken out of the counts.
Every array of counts has the classes on its last axis.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from plainbayes.base.arrays import ONES, Array, Floats, Ints, frozen
from plainbayes.compiling import lean_kernel
from plainbayes.tallies.summing import sum_tile

BELL = -1.0  # in place of a blur, the view through a bell curve for each class
_LEAST_RATIO = 0.003


def ratio(counts: Array, prior: Array, shrinkage: float, shares: Array | None = None) -> Array:
    """Against a cell whose rows fell into the classes in these shares, or else as the prior.

    An empty cell gives 1. A rare class is shrunk less, or its few rows could never stand out.
    """
    added = shrinkage * np.maximum(2 * prior, 1e-12) ** 0.7
    totals = counts @ np.ones(counts.shape[-1], counts.dtype)
    return (counts + added) / (totals[..., None] * (prior if shares is None else shares) + added)


def shares_given(left: Array, right: Array, prior: Array, shrinkage: float) -> Array:
    """The class shares that naive Bayes expects from the counts of a cell's two parents."""
    joint = prior * ratio(left, prior, shrinkage) * ratio(right, prior, shrinkage)
    return joint / (joint @ np.ones(joint.shape[-1], joint.dtype))[..., None]


def bin_powers(cuts: Sequence[float]) -> Floats:
    """(3, bins): 1, x and x² at the middle of each bin, with x scaled to about ±1; 0 if missing."""
    edges = np.array([2 * cuts[0] - cuts[1], *cuts, 2 * cuts[-1] - cuts[-2]]) - cuts[len(cuts) // 2]
    powers = np.zeros((3, len(edges)))
    powers[0, :-1], powers[1, :-1] = 1, (edges[1:] + edges[:-1]) / (edges[-1] - edges[0])
    powers[2] = powers[1] ** 2
    return powers


def bell_ratio(
    sums: Floats, powers: Floats, prior: Array, shrinkage: float, folds: Ints | slice = slice(None)
) -> Floats:
    """P(class | bin) / P(class) under Gaussians, which suit classes with few rows each.

    `sums` is (3, classes, folds), the counts times their `powers`. If there are several folds,
    `folds` gives each bin's. Each variance is shrunk towards that within all the classes, and no
    class is ever ruled out.
    """
    weight, first, second = sums * (sums[0] > 1e-6)  # less is rounding, from rows taken out
    total = weight.sum(axis=0) + 1e-9
    mean = (first + 1e-6 * first.sum(axis=0) / total) / (weight + 1e-6)
    scatter = np.maximum(second - first * mean, 0)
    variance = (scatter + shrinkage * scatter.sum(axis=0) / total) / (weight + shrinkage) + 1e-8
    logs = -0.5 * (
        np.log(variance)[:, folds] + (powers[1] - mean[:, folds]) ** 2 / variance[:, folds]
    )
    density = np.exp(np.maximum(logs - logs.max(axis=0), -50))
    ratios = (density / (prior @ density + 1e-30) + _LEAST_RATIO) / (1 + _LEAST_RATIO)
    return np.where(powers[0], ratios, 1).T


def trust_in_gaps(n_missing: Any) -> Any:
    """A few stray gaps must not make every partly filled row look like theirs."""
    return n_missing**2 / (n_missing**2 + 15**2)


def summed_by_group(counts: Floats, groups: Ints) -> Floats:
    """(groups, classes): the counts of the cells in each group, summed."""
    sums = np.zeros((groups.max(initial=0) + 1, counts.shape[1]))
    sum_tile(frozen(counts), groups.astype(np.int32), ONES, sums)
    return sums


def blurred(counts: Array, positions: Floats, width: float) -> Array:
    """A number's (..., bins, classes) counts, each bin borrowing from those near it.

    The kernel is the triweight, whose deviation is a third of its reach. The last bin holds the
    missing values, and borrows nothing.
    """
    if not width:
        return counts
    scaled = np.append(positions / (3 * width), 1e9).astype(counts.dtype)
    shares = np.empty((len(scaled), len(scaled)), counts.dtype)
    _triweights(scaled, shares)
    return np.moveaxis(np.tensordot(shares, counts, (1, -2)), 0, -2)


@lean_kernel
def _triweights(positions: Array, shares: Array) -> None:
    for own in range(len(positions)):
        for other in range(len(positions)):
            gap = positions[other] - positions[own]
            closeness = max(np.float32(1) - gap * gap, np.float32(0))
            shares[own, other] = closeness * closeness * closeness
