"""The log density of a multivariate normal in each class, with missing values integrated out."""

import math
from collections.abc import Iterator

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints, blocks, one_blas_thread
from plainbayes.tables.table import NUMBERS, Arithmetic, Share, Table
from plainbayes.values.labels import rows_by_code

LOG_ROOT_TAU = math.log(2 * math.pi) / 2
_FARTHEST = 1e60  # deviations, so that sums of squares stay finite
_NEAR = 100  # deviations
_BLOCK_CELLS = 1 << 20
_MOST_VALUES, _MOST_AT_ONCE = 2500, 700  # that the formula's elimination may name


def decorrelating(correlations: Floats) -> tuple[Floats, Floats]:
    """For each (d, d) matrix C: C^-½, and (d,) shares of log |C|^½.

    Of all the ways to make columns independent, C^-½ leaves each most like itself (Kessy, Lewin
    and Strimmer, 2018). So a column's share of a distance does not depend on the columns' order.
    """
    values, vectors = np.linalg.eigh(correlations)
    values = np.maximum(values, 1e-13)[..., None, :]
    roots = (vectors / np.sqrt(values)) @ vectors.swapaxes(-1, -2)
    return roots, (vectors**2 * np.log(values)).sum(axis=-1) / 2


class Correlated(Table):
    """It reads tiles, of which only the columns at `used` are evidence.

    `means` is (classes, used). `deviations` and `correlations` have one entry for each class, or
    one for all.

    The formula integrates a missing value out by elimination, whose length grows with the cube of
    the columns that may be missing. So there the first `n_required` of those used may not be.
    """

    def __init__(self, used: Ints, means: Floats, deviations: Floats, correlations: Floats) -> None:
        self.used = used
        self.means = means
        self.deviations = deviations
        self.correlations = correlations
        self.roots, self.log_shares = decorrelating(correlations)
        self._log_scales = np.log(deviations) + LOG_ROOT_TAU
        self._heights = -(self._log_scales + self.log_shares).sum(axis=1)
        n_matrices = len(correlations)
        most_missing = min(
            (6 * _MOST_VALUES / n_matrices) ** (1 / 3), (2 * _MOST_AT_ONCE / n_matrices) ** 0.5
        )
        self.n_required = max(len(used) - int(most_missing), 0)

    def evidence(self, values: Floats, column: int) -> Floats:
        """(values, classes), for values of one column in rows that have no other."""
        place = self.used == column
        gaps = (values[:, None, None] - self.means[:, place]) / self.deviations[:, place]
        return -(gaps**2 / 2 + self._log_scales[:, place]).sum(axis=2)

    def formula(self, on: Arithmetic, block: Array) -> Array:
        on.afford(len(self.means) * len(self.used) ** 2 // 2)
        values = block.T[self.used]
        scores = self._standardised(on, block)
        lower = np.linalg.cholesky(self.correlations)
        scales = self._log_scales[..., None]
        head = slice(self.n_required)
        tail = slice(self.n_required, None)
        whitening = np.tril(np.linalg.inv(lower[:, head, head]))
        height = scales[:, head] + np.log(lower.diagonal(0, 1, 2))[:, head, None]
        logs = [*(-(on.dot(whitening, scores[:, head]) ** 2) / 2 - height).swapaxes(0, 1)]
        # Each of the other columns in turn, given those before it that are not missing.
        residuals = scores[:, tail] - on.dot(lower[:, tail, head] @ whitening, scores[:, head])
        residuals = on.let(residuals)
        covariances = (lower[:, tail, tail] @ lower[:, tail, tail].swapaxes(1, 2))[..., None]
        covariances = np.where(np.abs(covariances) > 1e-30, covariances, 0)
        for value, scale in zip(values[tail], scales[:, tail].swapaxes(0, 1), strict=True):
            residual = residuals[:, 0]
            variance = covariances[:, 0, 0]
            log = -(residual**2 / variance + on.log(variance)) / 2 - scale
            logs.append(on.let(on.if_missing(value, 0.0, log)))
            shared = covariances[:, 1:, 0]
            moves = shared * (residual / variance)[:, None]
            residuals = on.let(residuals[:, 1:] - on.if_missing(value, 0.0, moves))
            is_lower = np.tri(shared.shape[1])[..., None]  # the rest would only mirror it
            explained = shared[:, :, None] * shared[:, None] / variance[:, None, None] * is_lower
            covariances = on.let(covariances[:, 1:, 1:] - on.if_missing(value, 0.0, explained))
        return on.total(logs) if logs else np.zeros((len(self.means), len(block)))

    def by_column(self, on: Arithmetic, block: Array) -> Iterator[Share]:
        logs = np.zeros((len(self.used), len(self.means), len(block)), block.dtype)
        for present, rows in on.by_gaps(block[:, self.used]):
            gaps, log_scales = self.decorrelated(on, block[rows], present)
            each = -(gaps**2) / 2 - (log_scales + LOG_ROOT_TAU)[..., None]
            logs[np.ix_(present, np.arange(len(self.means)), rows)] = each.swapaxes(0, 1)
        yield self.used, logs

    @one_blas_thread
    def decorrelated(self, on: Arithmetic, block: Array, present: Array) -> tuple[Array, Floats]:
        """For the used columns that are `present`: (classes, columns, rows) standard scores, freed
        of each other, and the (classes or 1, columns) logs of the deviations that go with them."""
        roots = self.roots
        log_shares = self.log_shares
        if not present.all():
            roots, log_shares = decorrelating(self.correlations[:, present][:, :, present])
        gaps = on.dot(roots, self._standardised(on, block)[:, present])
        return gaps, np.log(self.deviations[:, present]) + log_shares

    @one_blas_thread
    def add(self, block: Floats, scores: Floats) -> None:
        values = block.take(self.used, axis=1)
        if (distances := self._distances(values)) is not None:
            scores += self._heights - distances / 2
            return
        missing = np.isnan(values)
        for n_gaps, alike in rows_by_code(np.count_nonzero(missing, axis=1)):
            if n_gaps < len(self.used):
                size = _BLOCK_CELLS // (len(self.used) * (n_gaps + len(self.means)))
                for rows in (alike[run] for run in blocks(len(alike), size)):
                    scores[rows] += self._log_densities(block[rows], missing[rows], n_gaps).T

    @np.errstate(over="ignore", invalid="ignore")
    def _distances(self, values: Floats) -> Floats | None:
        """(rows, classes), quickly from one origin. None if that costs digits, or for any gap."""
        whitening = self.roots / self.deviations[..., None]
        values = values - self.means[0]
        centres = ((self.means - self.means[0])[:, None] @ whitening)[:, 0]
        distances = np.empty((len(values), len(centres)))
        for label, matrix in enumerate(whitening):
            gaps = values @ matrix
            alike = slice(label, None, len(whitening))
            squares = np.einsum("rj,rj->r", gaps, gaps)[:, None] + (centres[alike] ** 2).sum(axis=1)
            distances[:, alike] = squares - 2 * (gaps @ centres[alike].T)
        is_exact = (np.abs(centres) < _NEAR).all() and distances.max(initial=0) < _FARTHEST
        return distances if is_exact else None

    def _standardised(self, on: Arithmetic, block: Array) -> Array:
        """(classes, used, rows): each value's distance from the mean, in deviations."""
        deviations = self.deviations[..., None]
        gaps = on.flushed(block.T[self.used] - self.means[..., None], deviations / _FARTHEST)
        return on.let(on.clip(gaps, -deviations * _FARTHEST, deviations * _FARTHEST) / deviations)

    def _log_densities(self, block: Floats, missing: Array, n_gaps: int) -> Floats:
        """(classes, rows), for rows that each lack the same number of values."""
        gaps = np.where(missing, 0, self._standardised(NUMBERS, block).swapaxes(1, 2)) @ self.roots
        # A missing value may move the row along its column of the root, so whatever lies along
        # those columns is no distance. The volume that they span corrects the determinant.
        absent = np.nonzero(missing)[1].reshape(len(block), n_gaps)
        basis, sides = np.linalg.qr(self.roots[:, absent].swapaxes(2, 3))
        gaps -= (basis @ (gaps[:, :, None] @ basis).swapaxes(2, 3))[..., 0]
        log_sides = np.log(np.abs(sides.diagonal(0, 2, 3))) - self._log_scales[:, absent]
        return self._heights[:, None] - np.einsum("crj,crj->cr", gaps, gaps) / 2 - log_sides.sum(2)
