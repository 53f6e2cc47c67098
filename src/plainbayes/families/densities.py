"""The kernel family's estimate: a smoothed density for each class, at points along one column."""

import math
from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.families.gaussian import normals
from plainbayes.tallies.moments import Summary

_EVEN_POINTS, _RANKED_POINTS = 512, 256
_REACH = 50  # only so many pooled values each way count at a point; they span 8 bandwidths


class Observations(NamedTuple):
    """One column's rising values, each with a class and a weight."""

    values: Floats
    labels: Ints
    weights: Floats
    n_classes: int


class _Sample(NamedTuple):
    """One class's distinct values, rising, with their weights."""

    values: Floats
    weights: Floats


def estimate(seen: Observations, given: float | None, ddof: float) -> tuple[Floats, Floats, Floats]:
    """Points along the column, (points, classes) log densities there, and the bandwidths."""
    starts = np.flatnonzero(np.diff(seen.values, prepend=-np.inf))
    if len(starts) < 2:
        return np.zeros(1), np.zeros((1, seen.n_classes)), np.zeros(seen.n_classes)
    whole = _Sample(seen.values[starts], np.add.reduceat(seen.weights, starts))
    order = np.argsort(seen.labels.astype(np.int16), kind="stable")
    bounds = np.cumsum(np.bincount(seen.labels, minlength=seen.n_classes))[:-1]
    samples = [
        _Sample(seen.values[own], seen.weights[own]) if len(own) else whole
        for own in np.split(order, bounds)
    ]
    bandwidths = _silverman(samples, ddof) if given is None else np.full(len(samples), given)
    margin = 4 * bandwidths.max()
    even = np.linspace(whole.values[0] - margin, whole.values[-1] + margin, _EVEN_POINTS)
    points = np.union1d(even, whole.values[:: 1 + len(starts) // _RANKED_POINTS])
    logs = [_log_density(*pair, points) for pair in zip(samples, bandwidths, strict=True)]
    return points, np.column_stack(logs), bandwidths


def _silverman(samples: list[_Sample], ddof: float) -> Floats:
    """0.9 × min(deviation, interquartile range / 1.34) × n^(-1/5)."""
    total, mean, scatter, quartile_range = np.array([*map(_statistics, samples)]).T
    summary = Summary(total[:, None], mean[:, None], scatter[:, None], np.zeros((len(total), 1)))
    deviation = np.sqrt(normals(summary, ddof).variance[:, 0])
    spread = np.where(quartile_range > 0, np.minimum(deviation, quartile_range / 1.34), deviation)
    return 0.9 * spread * total**-0.2


def _statistics(sample: _Sample) -> tuple[float, float, float, float]:
    """The weight, mean, scatter and interquartile range."""
    values, weights = sample
    total = weights.sum()
    mean = (values * weights).sum() / total
    scatter = (weights * (values - mean) ** 2).sum() if len(values) > 1 else 0.0
    shares = np.cumsum(weights) / total + 1e-9  # so that rounding cannot move a quartile
    lower, upper = values[np.searchsorted(shares, [0.25, 0.75])]
    return total, mean, scatter, upper - lower


def _log_density(sample: _Sample, bandwidth: float, points: Floats) -> Floats:
    values, weights = sample
    if len(values) > 2 * _REACH:  # pool neighbours far closer than the bandwidth
        starts = np.flatnonzero(np.diff(np.floor(values / (bandwidth / 6)), prepend=-np.inf))
        pooled = np.add.reduceat(weights, starts)
        values, weights = np.add.reduceat(weights * values, starts) / pooled, pooled
    near = np.arange(min(2 * _REACH, len(values)))[:, None]
    if len(values) > 2 * _REACH:
        near = near + np.clip(np.searchsorted(values, points) - _REACH, 0, len(values) - len(near))
    logs = np.square((points - values.take(near)) * (math.sqrt(0.5) / bandwidth))
    np.subtract(np.log(weights).take(near), logs, out=logs)
    top = logs.max(axis=0)
    logs -= top
    shares = np.exp(np.maximum(logs, -60, out=logs), dtype=np.float32)  # which NumPy vectorises
    log_sum = top + np.log(shares.sum(axis=0, dtype=np.float64))
    return log_sum - math.log(weights.sum() * bandwidth * math.sqrt(2 * math.pi))
