"""A tuned table's numbers seen together, through bell curves with correlations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.base.blas import one_blas_thread
from plainbayes.base.storage import require
from plainbayes.base.threads import blocks
from plainbayes.tables.bells import Bells, pair_products
from plainbayes.tallies.outer_products import OuterProducts
from plainbayes.tuned.array_options import ArrayOptions
from plainbayes.tuned.table_design import NUMBER, Feature
from plainbayes.values.fingerprints import class_fingerprints
from plainbayes.values.grouping import rows_by_code
from plainbayes.values.labels import Label

MOST_PARTS, MOST_COLUMNS, FARTHEST = 16, 64, 64.0
_STEP = 1 / 256
_LEAST_VARIANCE = 1e-3
_CELLS_IN_CACHE, _DRAWS = 1 << 16, 600

Weighted = list[tuple[float, Bells]]


def on_grid(values: Floats) -> Floats:
    """With so few digits that sums and products are exact, whatever their order."""
    return np.rint(values.clip(-FARTHEST, FARTHEST) / _STEP) * _STEP


@dataclass(frozen=True, eq=False)
class JointCurves(ArrayOptions):
    """Each bin of the `features` stands for a standard score.

    A class has one part, or several around the `centres` whose owner is its fingerprint.
    """

    features: Ints
    scores: Floats  # of one feature's bins after another's; each ends with NaN, for its gaps
    fills: Floats  # (features, features): the others' weights in a score that is missing
    owners: Ints
    centres: Floats  # (owners, features)
    pooled_weight: float = 0.0  # of one bell for each class, all with the same covariances
    parts_weight: float = 0.0  # of a bell for each part, with covariances of its own

    def check(self, features: Sequence[Feature]) -> None:
        """Raise ValueError unless it suits these features, since it may come from a file."""
        d, own = len(self.features), self.features.tolist()
        require(1 < d <= MOST_COLUMNS and own == sorted({*own} & {*range(len(features))}), "curves")
        require(all(features[i].part == NUMBER for i in own), "curves")
        require(self.scores.shape == (self._starts[-1],), "scores")
        require(np.diff(self._starts).tolist() == [features[i].n_bins for i in own], "scores")
        require(self.fills.shape == (d, d) and self.centres.shape == (len(self.owners), d), "parts")
        numbers = self.fills, self.centres, np.nan_to_num(self.scores)
        require(all((abs(x) <= FARTHEST).all() for x in numbers), "scores")
        require(self.n_parts <= MOST_PARTS, "parts")
        require(0 <= self.pooled_weight < 1e9 and 0 <= self.parts_weight < 1e9, "weights")

    @cached_property
    def n_parts(self) -> int:
        """The most that a class has."""
        return int(np.unique(self.owners, return_counts=True)[1].max(initial=1))

    def bin_scores(self) -> list[Floats]:
        """Each feature's, without that of its gaps."""
        return [own[:-1] for own in np.split(self.scores, self._starts[1:-1])]

    def tally(self, n_classes: int) -> OuterProducts:
        """An empty one."""
        return OuterProducts(self.n_parts, len(self.features) + 1, n_classes)

    def standardised(self, codes: Ints, first_bins: Ints) -> Floats:
        """(1 + features, rows), from all the table's codes. A gap is guessed from the others."""
        rows = np.ones((len(self.features) + 1, codes.shape[1]))
        offsets = self._starts[:-1] - first_bins[self.features]
        self.scores.take(codes[self.features] + offsets[:, None], None, rows[1:], "clip")
        gappy = np.flatnonzero(np.isnan(rows.sum(axis=0)))
        if len(gappy):
            own = rows[1:, gappy]
            rows[1:, gappy] = np.where(np.isnan(own), self.fills @ np.nan_to_num(own), own)
        return rows

    def placed(self, rows: Floats, labels: Ints, classes: Sequence[Label]) -> tuple[Floats, Ints]:
        """The (rows, 1 + features) values that are counted, and each row's part of its class."""
        values, parts = on_grid(np.ascontiguousarray(rows.T)), np.zeros(len(labels), np.int64)
        fingerprints = class_fingerprints(classes)
        for label, some in rows_by_code(labels):
            if len(centres := self.centres[self.owners == fingerprints[label]]):
                parts[some] = nearest(values[some, 1:], centres)
        return values, parts

    @cached_property
    def _starts(self) -> Ints:
        return np.append(0, np.flatnonzero(np.isnan(self.scores)) + 1)


@one_blas_thread
def nearest(values: Floats, centres: Floats) -> Ints:
    """For each of (rows, columns), the position of its nearest centre."""
    return (values @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)


def pooled_bells(sums: Floats) -> Bells:
    """From (classes, parts, 1 + d, 1 + d) sums: one bell for each class, all of one shape."""
    weights, means, scatters = _moments(sums.sum(axis=1))
    labels = np.arange(len(sums))
    return Bells(labels, np.ones(len(sums)), means, _pooled(weights, scatters)[None])


def part_bells(sums: Floats) -> Bells:
    """A bell for each part. Its covariances borrow d rows from those within all the parts."""
    held = sums[..., 0, 0] > 0
    held[:, 0] |= ~held.any(axis=1)
    labels, (weights, means, scatters) = np.nonzero(held)[0], _moments(sums[held])
    d = means.shape[1]
    own = (scatters + d * _pooled(weights, scatters)) / (weights + d)[:, None, None]
    own = _positive(own + _LEAST_VARIANCE * np.eye(d))
    return Bells(labels, weights / np.bincount(labels, weights)[labels], means, own)


def evidence(weighted: Weighted, rows: Floats) -> list[Floats]:
    """For each set of bells, its (classes, rows) weighted log densities."""
    found = [np.empty((bells.labels[-1] + 1, rows.shape[1])) for _, bells in weighted]
    for some in blocks(rows.shape[1], max(2 * _CELLS_IN_CACHE // len(rows) ** 2, 128)):
        products = pair_products(rows[:, some])
        for (weight, bells), out in zip(weighted, found, strict=True):
            np.multiply(bells.log_densities(products), weight, out=out[:, some])
    return found


def typical_rows(sums: Floats) -> Floats:
    """Draws that stand in for the rows learned, with the means and covariances of their parts."""
    weights, means, scatters = _moments(sums[sums[..., 0, 0] > 0])
    parts = np.searchsorted(weights.cumsum(), (np.arange(_DRAWS) + 0.5) / _DRAWS * weights.sum())
    noise = np.random.RandomState(0).standard_normal((_DRAWS, means.shape[1]))
    noise[1::2] = -noise[::2]
    rows = np.ones((means.shape[1] + 1, _DRAWS))
    lowers = np.linalg.cholesky(
        _positive(scatters / weights[:, None, None] + 1e-6 * np.eye(len(noise.T)))
    )
    for part, some in rows_by_code(parts):
        rows[1:, some] = means[part, :, None] + lowers[part] @ noise[some].T
    return rows


def _moments(sums: Floats) -> tuple[Floats, Floats, Floats]:
    weights = np.maximum(sums[:, 0, 0], 1e-12)
    means = sums[:, 0, 1:] / weights[:, None]
    return weights, means, sums[:, 1:, 1:] - sums[:, 0, 1:, None] * means[:, None]


def _pooled(weights: Floats, scatters: Floats) -> Floats:
    """With few rows for the columns, the correlations are shrunk."""
    pooled, d = scatters.sum(axis=0) / weights.sum(), scatters.shape[1]
    added = _LEAST_VARIANCE + pooled.diagonal() * (d / weights.sum()) ** 2
    return _positive(pooled + np.diag(added))


def _positive(covariances: Floats) -> Floats:
    """Forgetting a row that was never learned can leave a negative variance."""
    try:
        np.linalg.cholesky(covariances)
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(covariances)
        values = np.maximum(np.abs(values), _LEAST_VARIANCE)
        return (vectors * values[..., None, :]) @ vectors.swapaxes(-1, -2)
    return covariances


class JointEvidence:
    """The estimate. It reads a tuned table's codes, whose bins start at `first_bins`."""

    @one_blas_thread
    def __init__(self, curves: JointCurves, sums: Floats, first_bins: Ints, columns: Ints) -> None:
        """`first_bins` and `columns` follow all the table's features."""
        self.curves, self._sums, self._first_bins = curves, sums, first_bins
        self._columns = columns[curves.features]
        kinds = (curves.pooled_weight, pooled_bells), (curves.parts_weight, part_bells)
        self.bells: Weighted = [(weight, make(sums)) for weight, make in kinds if weight]

    @one_blas_thread
    def add(self, block: Ints, scores: Floats) -> None:
        """To (rows, classes)."""
        scores += sum(evidence(self.bells, self._rows(block))).T  # type: ignore[union-attr]

    @one_blas_thread
    def add_by_column(self, block: Ints, out: Floats) -> None:
        """To (rows, the table's columns, classes)."""
        rows = self._rows(block)
        for some in blocks(len(out), 2000):
            out[some, self._columns] += self._by_column(rows[:, some]).T

    @one_blas_thread
    def add_learned(self, out: Floats) -> None:
        """About what that sums to over the rows learned, to (columns, classes)."""
        if weight := self._sums[..., 0, 0].sum():
            out[self._columns] += weight * self._by_column(typical_rows(self._sums)).mean(axis=2).T

    def _rows(self, block: Ints) -> Floats:
        return self.curves.standardised(block, self._first_bins)

    def _by_column(self, rows: Floats) -> Floats:
        out = np.zeros((len(self._sums), len(rows) - 1, rows.shape[1]))
        for weight, bells in self.bells:
            bells.add_by_column(rows, weight, out)
        return out
