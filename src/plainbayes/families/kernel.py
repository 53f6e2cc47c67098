"""Numbers with any shape of distribution: a smoothed histogram for each class."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.errors import SettingError
from plainbayes.families import association
from plainbayes.families.categorical import (
    LevelFamily,
    keys_by_group,
    require_integers,
)
from plainbayes.families.family import Earlier, Fitted, Smoothing, checked_number
from plainbayes.families.gaussian import normals
from plainbayes.families.inputs import Binned
from plainbayes.families.terms import Sheet, column_sheets, number
from plainbayes.tables.lookup import Gains, Lookup
from plainbayes.tallies.key_counts import LevelCounts
from plainbayes.tallies.moments import Summary
from plainbayes.values.column import Column
from plainbayes.values.frame import LARGEST, Bins, Frame, refuse_huge
from plainbayes.values.labels import rows_by_code
from plainbayes.values.strings import Strings, Vocabulary

# A cell of the grid is a float cut to 12 of its 52 binary places. No data is needed to lay it
# out, so shards agree on it, and it is as fine around 0.001 as around a million.
_DROPPED_BITS = 40
_HALF_A_CELL = 1 << (_DROPPED_BITS - 1)
_EVEN_POINTS, _RANKED_POINTS = 512, 256  # at which a density is worked out
_REACH = 50  # only so many pooled values each way count at a point; they span 8 bandwidths


class _Sample(NamedTuple):
    """Rising values, with their weights."""

    values: Floats
    weights: Floats


class Densities(Lookup):
    """A lookup by bin that also keeps, for the working, each (column, class)'s bandwidth."""

    bins: Bins
    bandwidths: Floats  # zero where a column is no evidence


@dataclass(frozen=True)
class Kernel(LevelFamily):
    """A Gaussian kernel density. `bandwidth` defaults to Silverman's rule in each class.

    Values are kept to 1 part in 8,000 of their distance from `origin`. That is 0, unless the first
    rows lie far from 0 beside their spread, as timestamps do.
    """

    name = "kernel"
    kind = "number"
    bandwidth: float | None = None
    origin: float | None = None

    def __post_init__(self) -> None:
        if self.bandwidth is not None:
            checked_number("bandwidth", self.bandwidth, positive=True)
        if not isinstance(self.origin, int | float | None) or not abs(self.origin or 0) <= LARGEST:
            raise SettingError(f"origin must be a finite number, not {self.origin!r}.")

    def adapted(self, column: Callable[[], Column]) -> Self:
        if self.origin is not None:
            return self
        values = np.asarray(column().numbers()[:10_000], np.float64)
        values = values[np.abs(values) <= LARGEST]
        low, middle, high = np.quantile(values, [0.25, 0.5, 0.75]) if len(values) else (0, 0, 0)
        if low == high:  # no spread to judge by, as in a first row
            return replace(self, origin=float(middle) if abs(middle) > 1e6 else 0.0)
        if abs(middle) < 200 * (high - low):
            return replace(self, origin=0.0)
        step = 16.0 ** math.ceil(math.log(6 * (high - low), 16))  # coarse, so that shards agree
        return replace(self, origin=step * round(middle / step))

    def check_saved(self, tally: LevelCounts) -> None:
        n_cells = 1 << (63 - _DROPPED_BITS)
        require_integers(tally, -n_cells, n_cells)

    def codes(self, frame: Frame, rows: slice, vocabulary: Vocabulary, add: bool) -> Ints:
        codes, groups = [], np.arange(len(frame.names), dtype=np.int32)
        for run, tile in frame.numbers.tiles(rows):
            refuse_huge(tile, frame.names, run.start)
            offsets = tile.T.ravel() - (self.origin or 0.0) + 0.0  # adding 0 turns -0 into 0
            cells = (offsets.view(np.int64) + _HALF_A_CELL) >> _DROPPED_BITS
            levels = Strings.from_integers(cells, np.isnan(offsets))
            codes.append(vocabulary.add(levels, groups.repeat(len(tile))).reshape(len(groups), -1))
        return np.hstack(codes)

    def table(
        self, tally: LevelCounts, smoothing: Smoothing, earlier: Earlier | None = None
    ) -> Densities:
        cuts, logs, bandwidths = [], [], []
        for keys, values in _in_order(tally):
            which, labels, weights = tally.cells.entries(keys)
            seen = _Sample(values[which], weights)
            points, log_density, bandwidth = self._estimate(seen, labels, smoothing)
            cuts.append((points[1:] + points[:-1]) / 2 + (self.origin or 0.0))
            logs.append(log_density)
            bandwidths.append(bandwidth)
        table = Densities(Gains.full(np.vstack(logs)), np.zeros_like(tally.cells.totals))
        table.bins, table.bandwidths = Bins(cuts), np.array(bandwidths)
        return table

    def row_cost(self, frame: Frame) -> float:
        return 16 * len(frame.numbers.names)

    def blocks(self, frame: Frame, rows: slice, fitted: Fitted) -> Iterator[tuple[slice, Ints]]:
        yield rows, fitted.table.bins.codes(frame.numbers, rows)

    def association(self, fitted: Fitted, n_rows: float) -> Floats:
        each = (fitted.tally.cells.dense(keys) for keys, _ in _in_order(fitted.tally))
        return np.array([association.of_ordered(counts, n_rows) for counts in each])

    def evidence_learned(self, fitted: Fitted) -> Floats:
        tally, bins, codes = fitted.tally, fitted.table.bins, []
        by_column, offsets = zip(*_in_order(tally), strict=True)
        for values, cuts, first in zip(offsets, bins.cuts, bins.first_bins, strict=False):
            codes.append(first + np.searchsorted(cuts, values + (self.origin or 0.0)))
        keys = np.concatenate(by_column)
        return fitted.table.summed(
            np.concatenate(codes), tally.groups[keys], tally.cells.key_totals(keys), len(codes)
        )

    def inputs(self, fitted: Fitted) -> list[Binned]:
        bins = fitted.table.bins
        return [
            Binned(name, np.arange(*bins.first_bins[j : j + 2]), bins.cuts[j], is_density=True)
            for j, name in enumerate(fitted.names)
        ]

    def formulas(self, fitted: Fitted) -> list[Sequence[str]]:
        return [[f"kernel(h={number(h)})" for h in row if h] for row in fitted.table.bandwidths]

    def sheets(self, fitted: Fitted, limit: int) -> list[Sheet]:
        numbers = {"rows": fitted.tally.cells.totals, "bandwidth h": fitted.table.bandwidths}
        return column_sheets(fitted.names, self.name, numbers)

    def _estimate(
        self, seen: _Sample, labels: Ints, smoothing: Smoothing
    ) -> tuple[Floats, Floats, Floats]:
        """Points along a column, (points, classes) log densities there, and the bandwidths.

        `seen` has a value once for each class that had it, and `labels` has those classes.
        """
        starts, n_classes = _run_starts(seen.values), len(smoothing.classes)
        if len(starts) < 2:
            return np.zeros(1), np.zeros((1, n_classes)), np.zeros(n_classes)
        whole = _Sample(seen.values[starts], np.add.reduceat(seen.weights, starts))
        samples = [whole] * n_classes
        for label, rows in rows_by_code(labels):
            samples[label] = _Sample(seen.values[rows], seen.weights[rows])
        given = self.bandwidth
        bandwidths = np.full(n_classes, given) if given else _silverman(samples, smoothing.ddof)
        margin = 4 * bandwidths.max()
        even = np.linspace(whole.values[0] - margin, whole.values[-1] + margin, _EVEN_POINTS)
        points = np.union1d(even, whole.values[:: 1 + len(starts) // _RANKED_POINTS])
        logs = [_log_density(*pair, points) for pair in zip(samples, bandwidths, strict=True)]
        return points, np.column_stack(logs), bandwidths


def _in_order(tally: LevelCounts) -> Iterator[tuple[Ints, Floats]]:
    """Each column's keys, by the rising distances from the origin that they stand for."""
    for keys in keys_by_group(tally, tally.cells.live_keys()):
        values = (tally.vocabulary.strings(keys).to_integers() << _DROPPED_BITS).view(np.float64)
        order = np.argsort(values)
        yield keys[order], values[order]


def _run_starts(rising: Floats) -> Ints:
    """Where each run of equal values begins."""
    return np.flatnonzero(np.diff(rising, prepend=-np.inf))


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
        starts = _run_starts(np.floor(values / (bandwidth / 6)))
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
