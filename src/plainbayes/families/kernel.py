"""Numbers with any shape of distribution: a smoothed histogram for each class."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.errors import SettingError
from plainbayes.families import association
from plainbayes.families.densities import Observations, estimate
from plainbayes.families.family import Earlier, Fitted, Smoothing, checked_number, number_terms
from plainbayes.families.inputs import Binned
from plainbayes.families.level_family import LevelFamily, keys_by_group, require_integers
from plainbayes.families.terms import Sheet, Term, number
from plainbayes.tables.lookup import Lookup
from plainbayes.tables.table import Gains
from plainbayes.tallies.key_counts import LevelCounts
from plainbayes.values.bins import Bins
from plainbayes.values.column import Column
from plainbayes.values.frame import Frame
from plainbayes.values.numbers import LARGEST, refuse_huge
from plainbayes.values.strings import Strings
from plainbayes.values.vocabulary import Vocabulary

# A cell of the grid is a float cut to 12 of its 52 binary places. No data is needed to lay it
# out, so shards agree on it, and it is as fine around 0.001 as around a million.
_DROPPED_BITS = 40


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

    name: ClassVar[str] = "kernel"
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
        require_integers(tally, -1 << 63 - _DROPPED_BITS, 1 << 63 - _DROPPED_BITS)

    def codes(self, frame: Frame, rows: slice, vocabulary: Vocabulary, add: bool) -> Ints:
        width = len(frame.names)
        codes = np.empty((width, rows.stop - rows.start), np.int32)
        for part, tile in frame.numbers.tiles(rows):
            refuse_huge(tile, frame.names, part.start)
            offsets = np.ascontiguousarray(tile.T).ravel() - (self.origin or 0.0) + 0.0  # no -0
            cells = (offsets.view(np.int64) + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS
            groups = np.arange(width, dtype=np.int32).repeat(len(tile))
            ids = vocabulary.add(Strings.from_integers(cells, np.isnan(offsets)), groups)
            codes[:, part.start - rows.start : part.stop - rows.start] = ids.reshape(width, -1)
        return codes

    def table(
        self, tally: LevelCounts, smoothing: Smoothing, earlier: Earlier | None = None
    ) -> Densities:
        cuts, logs, bandwidths = [], [], []
        for keys in keys_by_group(tally, tally.cells.live_keys()):
            values = _values(tally, keys)
            order = np.argsort(values)
            which, labels, weights = tally.cells.entries(keys[order])
            seen = Observations(values[order][which], labels, weights, tally.cells.totals.shape[1])
            points, log_density, bandwidth = estimate(seen, self.bandwidth, smoothing.ddof)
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
        tally = fitted.tally
        by_column = keys_by_group(tally, tally.cells.live_keys())
        counts = (tally.cells.dense(keys[np.argsort(_values(tally, keys))]) for keys in by_column)
        return np.array([association.of_ordered(own, n_rows) for own in counts])

    def evidence_learned(self, fitted: Fitted) -> Floats:
        tally, bins = fitted.tally, fitted.table.bins
        by_column = keys_by_group(tally, tally.cells.live_keys())
        codes = [
            first + np.searchsorted(cuts, _values(tally, keys) + (self.origin or 0.0))
            for keys, cuts, first in zip(by_column, bins.cuts, bins.first_bins, strict=False)
        ]
        keys = np.concatenate(by_column)
        return fitted.table.summed_by_column(
            np.concatenate(codes), tally.groups[keys], tally.cells.key_totals(keys), len(codes)
        )

    def inputs(self, fitted: Fitted) -> list[Binned]:
        bins = fitted.table.bins
        return [
            Binned(name, np.arange(*bins.first_bins[j : j + 2]), bins.cuts[j], is_density=True)
            for j, name in enumerate(fitted.names)
        ]

    def terms(self, frame: Frame, fitted: Fitted) -> list[Term]:
        logs = fitted.table.terms(fitted.table.bins.codes(frame.numbers, slice(0, 1)))
        formulas = [[f"kernel(h={number(h)})" for h in own if h] for own in fitted.table.bandwidths]
        return number_terms(frame, logs, [*map(tuple, formulas)])

    def sheets(self, fitted: Fitted, limit: int) -> list[Sheet]:
        columns = zip(fitted.names, fitted.tally.cells.totals, fitted.table.bandwidths, strict=True)
        tables = (
            (name, [("rows", [*map(number, n)]), ("bandwidth h", [*map(number, h)])])
            for name, n, h in columns
        )
        return [Sheet((name,), self.name, rows) for name, rows in tables]


def _values(tally: LevelCounts, keys: Ints) -> Floats:
    """The distance from the origin that each key stands for."""
    return (tally.vocabulary.strings(keys).to_integers() << _DROPPED_BITS).view(np.float64)
