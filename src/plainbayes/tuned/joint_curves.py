"""A tuned table's numbers seen together, through bell curves with correlations.

The bells are Student's, whose heavy tails keep one odd value from deciding a row.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Annotated

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints, blocks, one_blas_thread
from plainbayes.base.codec import NAN_ALLOWED, InOrder, Shape, Within, require
from plainbayes.families.inputs import NUMBER
from plainbayes.tables.correlated import decorrelating
from plainbayes.tables.table import NUMBERS, Arithmetic, Share, Table, Weight
from plainbayes.tallies.moments import OuterProducts
from plainbayes.tuned.table_design import CellLayout, Feature
from plainbayes.values.labels import Label, class_fingerprints, rows_by_code

MOST_PARTS = 16  # of a class
MOST_COLUMNS = 64
FARTHEST = 64.0  # of a standard score from 0
FREEDOM = 10.0  # the degrees of freedom of each bell
_STEP = 1 / 256
_LEAST_VARIANCE = 1e-3
_CELLS_IN_CACHE = 1 << 16
_DRAWS = 600  # that stand in for the rows learned
_NEAR = Within(-FARTHEST, FARTHEST + _STEP)


def on_grid(values: Floats) -> Floats:
    """With so few digits that sums and products are exact, whatever their order."""
    return np.rint(values.clip(-FARTHEST, FARTHEST) / _STEP) * _STEP


@dataclass(frozen=True, eq=False)
class JointCurves(InOrder):
    """Each bin of the `features` stands for a standard score.

    A class has one part, or several around the `centres` whose owner is its fingerprint.
    """

    features: Annotated[Ints, Shape("curves")]
    # Of one feature's bins after another's. Each ends with NaN, for its gaps.
    scores: Annotated[Floats, Shape("bins"), NAN_ALLOWED, _NEAR]
    # For each feature, the others' weights in a score that is missing.
    fills: Annotated[Floats, Shape("curves", "curves"), _NEAR]
    owners: Annotated[Ints, Shape("parts")]
    centres: Annotated[Floats, Shape("parts", "curves"), _NEAR]
    pooled_weight: Weight = 0.0  # of one bell for each class, all with the same covariances
    parts_weight: Weight = 0.0  # of a bell for each part, with covariances of its own

    def check(self, features: Sequence[Feature]) -> None:
        """Raise ValueError unless it suits these features, since it may come from a file."""
        chosen = self.features.tolist()
        numbers = {at for at, feature in enumerate(features) if feature.part == NUMBER}
        require(1 < len(chosen) <= MOST_COLUMNS and chosen == sorted({*chosen} & numbers), "curves")
        starts = np.cumsum([0, *(features[at].n_bins for at in chosen)])
        require(np.array_equal(self._starts, starts) and len(self.scores) == starts[-1], "scores")
        require(self.n_parts <= MOST_PARTS, "parts")

    @cached_property
    def n_parts(self) -> int:
        """The most parts that a class has."""
        return int(np.unique(self.owners, return_counts=True)[1].max(initial=1))

    def tally(self, n_classes: int) -> OuterProducts:
        """An empty tally."""
        return OuterProducts(self.n_parts, len(self.features) + 1, n_classes)

    def standardised(self, codes: Array, first_bins: Ints, on: Arithmetic = NUMBERS) -> Array:
        """(1 + features, rows), from a table's codes: ones, and then the scores.

        A gap is guessed from the others.
        """
        codes = codes[self.features]
        offsets = (self._starts[:-1] - first_bins[self.features])[:, None]
        scores = on.let(on.pick(self._known_scores, codes, offsets))
        gaps = on.pick(np.isnan(self.scores), codes, offsets)
        if np.count_nonzero(gaps):
            scores = on.let(on.if_above(gaps, 0, on.dot(self.fills, scores), scores))
        return np.vstack([np.ones(codes.shape[1]), scores])

    def placed(self, rows: Floats, labels: Ints, classes: Sequence[Label]) -> tuple[Floats, Ints]:
        """The (rows, 1 + features) values that are counted, and each row's part of its class."""
        values = on_grid(np.ascontiguousarray(rows.T))
        parts = np.zeros(len(labels), np.int64)
        fingerprints = class_fingerprints(classes)
        for label, some in rows_by_code(labels):
            if len(centres := self.centres[self.owners == fingerprints[label]]):
                parts[some] = nearest(values[some, 1:], centres)
        return values, parts

    @cached_property
    def _starts(self) -> Ints:
        return np.append(0, np.flatnonzero(np.isnan(self.scores)) + 1)

    @cached_property
    def _known_scores(self) -> Floats:
        return np.nan_to_num(self.scores)


@one_blas_thread
def nearest(values: Floats, centres: Floats) -> Ints:
    """For each of (rows, columns), the position of its nearest centre."""
    return (values @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)


class Bells:
    """Each bell has a class, in rising order, a share of that class, a mean and covariances.

    `covariances` may be one matrix for all. Rows come as (1 + columns, rows), with ones on top.
    """

    def __init__(self, labels: Ints, shares: Floats, means: Floats, covariances: Floats) -> None:
        self.means = means
        self.covariances = covariances
        n_bells, n_columns = means.shape
        self._lower = np.linalg.cholesky(covariances)
        precisions = np.linalg.inv(covariances)
        self._heights = np.log(shares) - np.log(self._lower.diagonal(0, 1, 2)).sum(axis=1)
        starts = np.searchsorted(labels, np.arange(labels[-1] + 2)).tolist()
        self.of_classes = [slice(*ends) for ends in pairwise(starts)]
        # 1 + distance² / FREEDOM is linear in the products of a row's values, two by two.
        forms = np.empty((n_bells, n_columns + 1, n_columns + 1))
        slopes = (precisions @ means[..., None])[..., 0]
        forms[:, 0, 0] = FREEDOM + (slopes * means).sum(axis=1)
        forms[:, 0, 1:] = -2 * slopes
        forms[:, 1:, 1:] = precisions * (2 - np.eye(n_columns))
        self._forms = forms[:, *np.triu_indices(n_columns + 1)] / FREEDOM

    def log_densities(self, products: Floats) -> Floats:
        """`formula`, sooner, from the `pair_products` of the rows."""
        return self._by_class(NUMBERS, self._quick_logs(products))

    def formula(self, on: Arithmetic, rows: Array) -> Array:
        """The (classes, rows) log densities."""
        return self._by_class(on, self._bell_logs(on, rows))

    def by_column(self, on: Arithmetic, rows: Array) -> Array:
        """The same, as (columns, classes, rows).

        A class's nearest bell shares its fall among the columns, by their decorrelated distances.
        What is left, such as the bell's share of the class, goes to all of them alike.
        """
        roots, scales = self._decorrelation
        gaps = self._gaps(on, roots, rows)
        logs = self._quick_logs(pair_products(rows)) if on is NUMBERS else self._bell_logs(on, rows)
        each = []
        for bells, whole in zip(self.of_classes, self._by_class(on, logs), strict=True):
            ours = logs[bells]
            squares = on.let(on.at_greatest(ours, gaps[bells]) ** 2)
            fall = on.at_greatest(ours, (ours - self._heights[bells, None])[:, None])
            rate = on.let(fall / (on.total(squares) + 1e-12))
            shares = on.let(squares * rate - on.at_greatest(ours, scales[bells]))
            each.append(shares + on.let((whole - on.total(shares)) / len(shares)))
        return np.stack(each, axis=1)

    @cached_property
    def _decorrelation(self) -> tuple[Floats, Floats]:
        """For each bell: a matrix that frees the gaps of each other, and their log scales."""
        deviations = np.sqrt(self.covariances.diagonal(0, 1, 2))
        correlations = self.covariances / deviations[:, None] / deviations[..., None]
        roots, log_shares = decorrelating(correlations)
        scales = np.broadcast_to(log_shares + np.log(deviations), self.means.shape)
        return roots / deviations[:, None], scales[..., None]

    def _quick_logs(self, products: Floats) -> Floats:
        return self._logs(NUMBERS, self._forms @ products)

    def _gaps(self, on: Arithmetic, whitening: Floats, rows: Array) -> Array:
        """(bells, columns, rows): each row less each mean, in that bell's whitened columns."""
        on.afford(self.means.size)
        whitened = on.dot(whitening, rows[1:])
        if len(whitening) == 1:  # every bell uses the same
            whitened = on.let(whitened)
        return whitened - whitening @ self.means[..., None]

    def _bell_logs(self, on: Arithmetic, rows: Array) -> Array:
        gaps = self._gaps(on, np.tril(np.linalg.inv(self._lower)), rows)
        return self._logs(on, 1 + on.total(gaps.swapaxes(0, 1) ** 2) / FREEDOM)

    def _logs(self, on: Arithmetic, remoteness: Array) -> Array:
        """Each bell's log density, from 1 + distance² / FREEDOM."""
        power = (FREEDOM + self.means.shape[1]) / 2
        return on.let(on.log(remoteness) * -power + self._heights[:, None])

    def _by_class(self, on: Arithmetic, logs: Array) -> Array:
        if len(logs) == len(self.of_classes):
            return logs
        totals = []
        for bells in self.of_classes:
            best = on.let(on.greatest(logs[bells]))
            totals.append(best + on.log(on.total(on.exp(logs[bells] - best))))
        return np.array(totals)


def pair_products(rows: Floats) -> Floats:
    """Each line of (lines, rows) times itself and every later one."""
    products = np.empty((len(rows) * (len(rows) + 1) // 2, rows.shape[1]))
    start = 0
    for j, line in enumerate(rows):
        stop = start + len(rows) - j
        np.multiply(line, rows[j:], out=products[start:stop])
        start = stop
    return products


def pooled_bells(sums: Floats) -> Bells:
    """From (classes, parts, 1 + d, 1 + d) sums: one bell for each class, all of one shape."""
    weights, means, scatters = _moments(sums.sum(axis=1))
    labels = np.arange(len(sums))
    return Bells(labels, np.ones(len(sums)), means, _pooled(weights, scatters)[None])


def part_bells(sums: Floats) -> Bells:
    """A bell for each part. Its covariances borrow d rows from those within all the parts."""
    held = sums[..., 0, 0] > 0
    held[:, 0] |= ~held.any(axis=1)
    labels = np.nonzero(held)[0]
    weights, means, scatters = _moments(sums[held])
    d = means.shape[1]
    covariances = (scatters + d * _pooled(weights, scatters)) / (weights + d)[:, None, None]
    covariances = _positive(covariances + _LEAST_VARIANCE * np.eye(d))
    return Bells(labels, weights / np.bincount(labels, weights)[labels], means, covariances)


def log_densities(sets: list[Bells], rows: Floats) -> Floats:
    """(sets, classes, rows), for several sets of bells, which share the rows' products."""
    found = np.empty((len(sets), len(sets[0].of_classes), rows.shape[1]))
    for some in blocks(rows.shape[1], max(2 * _CELLS_IN_CACHE // len(rows) ** 2, 128)):
        products = pair_products(rows[:, some])
        for bells, out in zip(sets, found, strict=True):
            out[:, some] = bells.log_densities(products)
    return found


def _typical_rows(sums: Floats) -> Floats:
    """Draws that stand in for the rows learned, with the means and covariances of their parts."""
    weights, means, scatters = _moments(sums[sums[..., 0, 0] > 0])
    parts = np.searchsorted(weights.cumsum(), (np.arange(_DRAWS) + 0.5) / _DRAWS * weights.sum())
    noise = np.random.RandomState(0).standard_normal((_DRAWS, means.shape[1]))
    noise[1::2] = -noise[::2]
    covariances = scatters / weights[:, None, None] + 1e-6 * np.eye(len(noise.T))
    lowers = np.linalg.cholesky(_positive(covariances))
    draws = means[parts] + np.einsum("rij,rj->ri", lowers[parts], noise)
    return np.vstack([np.ones(_DRAWS), draws.T])


def _moments(sums: Floats) -> tuple[Floats, Floats, Floats]:
    weights = np.maximum(sums[:, 0, 0], 1e-12)
    means = sums[:, 0, 1:] / weights[:, None]
    return weights, means, sums[:, 1:, 1:] - sums[:, 0, 1:, None] * means[:, None]


def _pooled(weights: Floats, scatters: Floats) -> Floats:
    """With few rows for the columns, the correlations are shrunk."""
    pooled = scatters.sum(axis=0) / weights.sum()
    added = _LEAST_VARIANCE + pooled.diagonal() * (len(pooled) / weights.sum()) ** 2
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


class Curves(Table):
    """The evidence of joint curves. It reads a tuned table's codes."""

    @one_blas_thread
    def __init__(self, curves: JointCurves, layout: CellLayout, sums: Floats) -> None:
        self._curves = curves
        self._sums = sums
        self._first_bins = layout.first_bins
        self._columns = [layout.features[at].column for at in curves.features]
        kinds = (curves.pooled_weight, pooled_bells), (curves.parts_weight, part_bells)
        self._weights = {make(sums): weight for weight, make in kinds if weight}

    def formula(self, on: Arithmetic, block: Array) -> Array:
        rows = self._curves.standardised(block, self._first_bins, on)
        return on.total(
            [bells.formula(on, rows) * weight for bells, weight in self._weights.items()]
        )

    @one_blas_thread
    def add(self, block: Ints, scores: Floats) -> None:
        rows = self._curves.standardised(block, self._first_bins)
        for weight, logs in zip(
            self._weights.values(), log_densities(list(self._weights), rows), strict=True
        ):
            scores += weight * logs.T

    def by_column(self, on: Arithmetic, block: Array) -> Iterator[Share]:
        rows = self._curves.standardised(block, self._first_bins, on)
        yield self._columns, self._shares(on, rows)

    def summed(self, sums: Floats) -> None:
        """Add about what `by_column` sums to over the rows learned, to (columns, classes) sums."""
        if weight := self._sums[..., 0, 0].sum():
            sums[self._columns] += weight * self._shares(NUMBERS, _typical_rows(self._sums)).mean(2)

    @one_blas_thread
    def _shares(self, on: Arithmetic, rows: Array) -> Array:
        size = 8 * _CELLS_IN_CACHE // sum(bells.means.size for bells in self._weights)
        runs = (rows[:, some] for some in blocks(rows.shape[1], max(size, 512)))
        each = [
            on.total([b.by_column(on, run) * weight for b, weight in self._weights.items()])
            for run in runs
        ]
        return np.concatenate(each, axis=2)
