"""What the other folds counted in a row's cell. A view that only memorises finds nothing there."""

from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.compiling import lean_kernel
from plainbayes.tuned.tuning_rows import TuningRows
from plainbayes.tuning.folds import Folds


class Lines(NamedTuple):
    """Judged rows that share a cell and a fold have the same evidence: one line of a view."""

    codes: Ints  # each judged row's line
    rows: Ints  # one row of each line, fold by fold
    bounds: Ints  # where each fold's lines start


class FoldCounts:
    """`cells` is always a cell for each of the rows, numbered from 0."""

    def __init__(self, rows: TuningRows, folds: Folds) -> None:
        self.rows, self.folds, self.prior = rows, folds, rows.prior.astype(np.float32)
        self._order, self._bounds = _by_fold(folds.of_row, folds.n_folds)
        self._judged, self._judged_bounds = _by_fold(folds.of_row[rows.judged], folds.n_folds)
        self._labels, self._weights = rows.labels[self._order], rows.weights[self._order]
        # Classes are brought back to their overall shares, or a fold's lack of one would show.
        self._scales = np.ones((folds.n_folds, rows.n_classes))
        totals = self.by_fold(np.zeros(len(rows.labels), np.int32), 1)[:, 0].astype(np.float64)
        self._scales = totals.sum(axis=1, keepdims=True) * rows.prior / np.maximum(totals, 1e-9)

    def counts(self, cells: Ints, n_cells: int) -> Array:
        """(cells, classes), of all the rows."""
        rows = self.rows
        flat = cells.astype(np.int64) * rows.n_classes + rows.labels
        return np.bincount(flat, rows.weights, n_cells * rows.n_classes).reshape(n_cells, -1)

    def lines(self, cells: Ints, n_cells: int) -> Lines:
        """The lines of a view with these cells."""
        judged = self.rows.judged
        codes, rows = np.empty(len(judged), np.int32), np.empty(len(judged), np.int64)
        bounds, latest = np.zeros(self.folds.n_folds + 1, np.int64), np.full(n_cells, -1)
        _number_lines(cells, judged, self._judged, self._judged_bounds, latest, codes, rows, bounds)
        return Lines(codes, rows[: bounds[-1]], bounds)

    def by_line(self, cells: Ints, n_cells: int, lines: Lines) -> Array:
        """(lines, classes): what each line's fold was taught about its cell."""
        return self._taught(cells, n_cells, cells.take(lines.rows), lines.bounds)

    def at(self, cells: Ints, n_cells: int, rows: Ints) -> Array:
        """(rows, classes): what each of these rows' folds was taught about its cell."""
        order, bounds = _by_fold(self.folds.of_row[rows], self.folds.n_folds)
        taught = np.empty((len(rows), self.rows.n_classes), np.float32)
        taught[order] = self._taught(cells, n_cells, cells.take(rows[order]), bounds)
        return taught

    def by_fold(self, cells: Ints, n_cells: int) -> Array:
        """(folds, cells, classes): what each fold was taught about every cell."""
        n_folds = self.folds.n_folds
        asked = np.tile(np.arange(n_cells, dtype=np.int32), n_folds)
        taught = self._taught(cells, n_cells, asked, np.arange(n_folds + 1) * n_cells)
        return taught.reshape(n_folds, n_cells, self.rows.n_classes)

    def _taught(self, cells: Ints, n_cells: int, asked: Ints, asked_bounds: Ints) -> Array:
        counts = np.zeros((n_cells, self.rows.n_classes))
        out = np.empty((len(asked), self.rows.n_classes), np.float32)
        _count_without(
            cells.take(self._order), self._labels, self._weights, self._bounds, self.folds.forward,
            self._scales, asked, asked_bounds, counts, out,
        )  # fmt: skip
        return out


def _by_fold(of_row: Ints, n_folds: int) -> tuple[Ints, Ints]:
    order = np.argsort(of_row.astype(np.int16), kind="stable")
    return order, np.searchsorted(of_row[order], np.arange(n_folds + 1))


@lean_kernel
def _number_lines(
    cells: Ints, judged: Ints, order: Ints, order_bounds: Ints,
    latest: Ints, codes: Ints, rows: Ints, bounds: Ints,
) -> None:  # fmt: skip
    n_lines = 0
    for fold in range(len(bounds) - 1):
        for i in order[order_bounds[fold] : order_bounds[fold + 1]]:
            row = judged[np.uint64(i)]
            cell = np.uint64(cells[np.uint64(row)])
            if latest[cell] < bounds[fold]:
                latest[cell], rows[n_lines] = n_lines, row
                n_lines += 1
            codes[np.uint64(i)] = latest[cell]
        bounds[fold + 1] = n_lines


@lean_kernel
def _count_without(
    cells: Ints, labels: Ints, weights: Floats, bounds: Ints, forward: bool,
    scales: Floats, asked: Ints, asked_bounds: Ints, counts: Floats, out: Array,
) -> None:  # fmt: skip
    """Count all rows, and take out each fold from the last. Going forward, it is not put back."""
    _add_rows(cells, labels, weights, 0, len(cells), 1.0, counts)
    for fold in range(len(scales) - 1, -1, -1):
        _add_rows(cells, labels, weights, bounds[fold], bounds[fold + 1], -1.0, counts)
        for line in range(np.uint64(asked_bounds[fold]), np.uint64(asked_bounds[fold + 1])):
            cell = np.uint64(asked[line])
            for label in range(counts.shape[1]):
                count = counts[cell, label]
                out[line, label] = count * scales[fold, label] if count > 1e-9 else 0.0
        if not forward:
            _add_rows(cells, labels, weights, bounds[fold], bounds[fold + 1], 1.0, counts)


@lean_kernel
def _add_rows(
    cells: Ints, labels: Ints, weights: Floats, first: int, stop: int, sign: float, counts: Floats
) -> None:
    for row in range(np.uint64(first), np.uint64(stop)):
        counts[np.uint64(cells[row]), np.uint64(labels[row])] += sign * weights[row]
