"""Columns that are already counts: a bag of words as a sparse or dense matrix."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from plainbayes.base.arrays import Array, Floats, blocks, frozen, in_order
from plainbayes.families import association
from plainbayes.families.estimates import Events, Heading, check_alpha
from plainbayes.families.family import Earlier, Family, Fitted, RowAdder, Smoothing
from plainbayes.families.inputs import Counted
from plainbayes.families.terms import Factor, Sheet
from plainbayes.families.transform import Allowed
from plainbayes.tables.linear import Amounts, Linear
from plainbayes.tables.table import NUMBERS
from plainbayes.tallies.count_matrix import Entries, entries_of, sum_bags, sum_tile
from plainbayes.tallies.key_counts import ColumnCounts
from plainbayes.tallies.tally import Changed
from plainbayes.values.column import number_row
from plainbayes.values.frame import LARGEST, Frame, Names, SparseFrame, all_within
from plainbayes.values.labels import Label, Labels
from plainbayes.words.cut import Bags

_BLOCK_CELLS = 1 << 22
_READ_AS_THEY_ARE = (np.float64, np.float32, np.int64)  # each costs a compilation, but no copy
_COUNTS = Allowed(0.0, LARGEST, "is no count: Negative values in data need the 'gaussian' family.")


@dataclass(frozen=True)
class Multinomial(Family):
    """The columns together are one bag: each count is that many draws. A missing count is 0."""

    name = "multinomial"

    def check(self, smoothing: Smoothing) -> None:
        check_alpha(self.name, smoothing.alpha)

    def tally(self, n_columns: int, n_classes: int) -> ColumnCounts:
        return ColumnCounts(n_columns, n_classes)

    def count(self, frame: Frame, labels: Labels, threads: int) -> ColumnCounts:
        width, n_classes = len(frame.names), len(labels.classes)
        tally = self.tally(width, n_classes)
        tally.documents += labels.totals
        allowed = self.allowed(learning=True)
        if isinstance(frame, SparseFrame):
            present, missing, *_ = self._sparse(frame, slice(0, frame.n_rows), allowed, threads)
            for first_key, bags in ((0, present), (width, missing)):
                if isinstance(bags, Bags):
                    entries = sum_bags(
                        bags, labels.codes, labels.weights, width, n_classes, threads
                    )
                    entries.keys[:] += first_key
                    tally.count(entries)
            return tally
        numbers = frame.numbers

        def sum_block(rows: slice) -> Floats:
            sums = np.zeros((2, n_classes, width))
            for run, tile in numbers.tiles(rows):
                block = self._dense(tile, frame.names, run.start, allowed)
                for plane, amounts in zip(sums, block, strict=False):
                    if isinstance(amounts, np.ndarray):
                        sum_tile(frozen(amounts), *labels.at(run), plane)
            return sums

        size = max(_BLOCK_CELLS // width, 16 * n_classes)
        sums: Any = sum(in_order(sum_block, blocks(frame.n_rows, size), threads))
        tally.count(entries_of(sums.transpose(0, 2, 1).reshape(2 * width, n_classes)))
        return tally

    def table(
        self, tally: ColumnCounts, smoothing: Smoothing, earlier: Earlier | None = None
    ) -> Linear:
        return self.events(tally, smoothing).table(earlier)

    def row_cost(self, frame: Frame) -> float:
        if isinstance(frame, SparseFrame):
            return 16 * (1 + frame.matrix.indptr[-1] / frame.n_rows)
        return len(frame.numbers.names) / 2  # a cell is so quick that threads need many

    def blocks(self, frame: Frame, rows: slice, fitted: Fitted) -> Iterator[tuple[slice, Amounts]]:
        allowed = self.allowed(learning=False)
        if isinstance(frame, SparseFrame):
            block = self._sparse(frame, rows, allowed, 1)
            yield rows, block._replace(batch_tokens=int(frame.matrix.indptr[-1]))
        else:
            for run, tile in frame.numbers.tiles(rows):
                yield run, self._dense(tile, frame.names, run.start, allowed)

    def association(self, fitted: Fitted, n_rows: float) -> Floats:
        cells, keys = fitted.tally.cells, np.arange(len(fitted.names))
        if self.name != "bernoulli":
            return association.of_keys(cells, keys, cells.totals[0], n_rows)
        absent = np.maximum(1 - cells.key_totals(keys) / n_rows, 1 / n_rows)  # which tells too
        return association.of_keys(cells, keys, fitted.tally.documents, n_rows) / absent

    def evidence_learned(self, fitted: Fitted) -> Floats:
        tally, width = fitted.tally, len(fitted.names)
        rows = tally.documents.sum()
        usual = tally.cells.key_totals(np.arange(2 * width)).reshape(2, 1, width) / (rows or 1)
        shares = fitted.table.by_column(NUMBERS, Amounts(*usual))
        return rows * sum(evidence[..., 0] for _, evidence in shares)

    def inputs(self, fitted: Fitted) -> list[Counted]:
        keys, allowed = np.arange(len(fitted.names)), self.allowed(learning=False)
        return [Counted(fitted.names, keys, allowed, self.present_above())]

    def row_block(self, values: Sequence[Any], fitted: Fitted) -> Amounts:
        return self._row(fitted.names, values, learning=False)

    def row_adder(self, names: Names, values: Sequence[Any], label: Label) -> RowAdder:
        present, missing, *_ = self._row(names, values, learning=True)
        by_key: Array = np.ravel(present) if missing is None else np.append(present, missing)
        keys = np.flatnonzero(by_key != 0).astype(np.int32)

        def add(tally: ColumnCounts, at: int) -> Changed:
            tally.count(Entries(keys, np.array([at], np.int32), by_key[keys]))
            tally.documents[at] += 1
            return keys

        return add

    def factors(self, frame: Frame, fitted: Fitted) -> list[Factor]:
        _, block = next(self.blocks(frame, slice(0, 1), fitted))
        values = np.nan_to_num(next(frame.numbers.tiles(slice(0, 1)))[1][0])
        amounts, names = self.amounts(values), fitted.names
        keys, absent = np.flatnonzero(amounts), np.flatnonzero(amounts == 0).tolist()
        headings: list[Heading] = [((names[j],), float(values[j])) for j in keys.tolist()]
        headings.append((tuple(names[j] for j in absent), "absent"))
        events = self.events(fitted.tally, fitted.smoothing)
        return events.factors(fitted.table, block, keys, amounts[keys], headings)

    def sheets(self, fitted: Fitted, limit: int) -> list[Sheet]:
        rows = self.events(fitted.tally, fitted.smoothing).telling_rows(
            np.arange(len(fitted.names)), limit, lambda keys: [str(fitted.names[j]) for j in keys]
        )
        return [Sheet(tuple(fitted.names), self.name, rows)]

    def allowed(self, learning: bool) -> Allowed:
        """The values that may be learned, or asked about."""
        return _COUNTS

    def present_above(self) -> float | None:
        """A value above this counts once and any other not at all; with None, each as it is."""
        return None

    def amounts(self, values: Array) -> Array:
        """What each value counts for."""
        above = self.present_above()
        return values if above is None else (values > np.float64(above)).astype(np.float64)

    def events(self, tally: ColumnCounts, smoothing: Smoothing) -> Events:
        """The event model, over the counts."""
        return Events(self.name, tally, tally.n_columns, smoothing.alpha)

    def _row(self, names: Names, values: Sequence[Any], learning: bool) -> Amounts:
        tile = np.fromiter(number_row(values, names), np.float64, len(names))[None]
        return self._dense(frozen(tile), names, 0, self.allowed(learning))

    def _dense(self, tile: Floats, names: Names, first_row: int, allowed: Allowed) -> Amounts:
        if all_within(tile.ravel(), allowed.least, allowed.most):
            return Amounts(self.amounts(tile))
        allowed.refuse_others(tile, names, first_row)
        gaps = np.isnan(tile)
        missing = gaps.astype(np.float64) if self.name == "bernoulli" else None
        return Amounts(self.amounts(np.where(gaps, 0, tile)), missing)

    def _sparse(self, frame: SparseFrame, rows: slice, allowed: Allowed, threads: int) -> Amounts:
        above = self.present_above()
        matrix = frame.canonical if self.name == "bernoulli" else frame.matrix
        first, last = matrix.indptr[rows.start], matrix.indptr[rows.stop]
        bounds = matrix.indptr[rows.start : rows.stop + 1].astype(np.int64) - first
        keys, values = matrix.indices[first:last], matrix.data[first:last]
        values = frozen(values if values.dtype in _READ_AS_THEY_ARE else values.astype(np.float64))
        pieces = [values[run] for run in blocks(len(values), _BLOCK_CELLS)]

        def all_from(least: float) -> bool:
            return all(
                list(in_order(lambda v: all_within(v, least, allowed.most), pieces, threads))
            )

        if above is not None and all_from(math.nextafter(above, math.inf)):
            return Amounts(Bags(bounds, keys))
        missing = None
        if not all_from(allowed.least):
            wrong = (values < np.float64(allowed.least)) | (values > np.float64(allowed.most))
            for at in np.flatnonzero(wrong)[:1]:
                row = rows.start + int(np.searchsorted(bounds, at, "right")) - 1
                cell = values[None, at : at + 1].astype(float)
                allowed.refuse_others(cell, [frame.names[keys[at]]], row)
            if self.name == "bernoulli":
                missing = Bags(bounds, keys, frozen(np.isnan(values).astype(np.float64)))
            values = np.nan_to_num(values)
        return Amounts(Bags(bounds, keys, frozen(self.amounts(values))), missing)


@dataclass(frozen=True)
class Complement(Multinomial):
    """Like `multinomial`, but each class is judged by all the others. It suits skewed classes."""

    name = "complement"


@dataclass(frozen=True)
class Bernoulli(Multinomial):
    """Each column is present (above zero) or absent, and both are evidence."""

    name = "bernoulli"

    def tally(self, n_columns: int, n_classes: int) -> ColumnCounts:
        return ColumnCounts(n_columns, n_classes, once_a_row=True)

    def present_above(self) -> float | None:
        return 0.0
