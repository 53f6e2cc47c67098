"""The log density of a multivariate normal in each class, with missing values integrated out."""

import math

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.base.blas import one_blas_thread
from plainbayes.base.threads import blocks
from plainbayes.tables.quadratic import Quadratic
from plainbayes.tables.table import Table
from plainbayes.values.grouping import rows_by_code

LOG_ROOT_TAU = math.log(2 * math.pi) / 2
FARTHEST = 1e60  # deviations, so that sums of squares stay finite
_NEAR = 100  # deviations
_BLOCK_CELLS = 1 << 20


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
    """

    def __init__(self, used: Ints, means: Floats, deviations: Floats, correlations: Floats) -> None:
        self.used, self.means, self.deviations = used, means, deviations
        self.correlations = correlations
        self.roots, self.log_shares = decorrelating(correlations)
        self._log_scales = np.log(deviations) + LOG_ROOT_TAU
        self._heights = -(self._log_scales + self.log_shares).sum(axis=1)
        self._whitening, self._origin = self.roots / deviations[..., None], means[0]
        self._centres = ((means - self._origin)[:, None] @ self._whitening)[:, 0]

    @one_blas_thread
    def add(self, block: Floats, scores: Floats) -> None:
        values = block if block.shape[1] == len(self.used) else block.take(self.used, axis=1)
        with np.errstate(over="ignore", invalid="ignore"):
            if (np.abs(self._centres) < _NEAR).all():
                distances = self._distances(values - self._origin)
                if distances.max(initial=0) < FARTHEST:  # and no NaN
                    scores += self._heights - distances / 2
                    return
        missing = np.isnan(values)
        for n_gaps, alike in rows_by_code(np.count_nonzero(missing, axis=1)):
            if n_gaps < len(self.used):
                size = _BLOCK_CELLS // (len(self.used) * (n_gaps + len(self.means)))
                for rows in (alike[run] for run in blocks(len(alike), size)):
                    scores[rows] += self._log_densities(values[rows], missing[rows], n_gaps).T

    @one_blas_thread
    def add_by_column(self, block: Floats, out: Floats) -> None:
        patterns, which = np.unique(np.isnan(block[:, self.used]), axis=0, return_inverse=True)
        for pattern, rows in rows_by_code(which):
            columns = self.used[~patterns[pattern]]
            gaps, log_scales = self.decorrelated(block[rows], ~patterns[pattern])
            logs = -(gaps**2) / 2 - log_scales[:, None] - LOG_ROOT_TAU
            out[np.ix_(rows, columns)] += logs.transpose(1, 2, 0)

    def decorrelated(self, block: Floats, present: Array) -> tuple[Floats, Floats]:
        """For the used columns that are `present`: (classes, rows, columns) standard scores, freed
        of each other, and the (classes, columns) logs of the deviations that go with them."""
        roots, log_shares = self.roots, self.log_shares
        if not present.all():
            roots, log_shares = decorrelating(self.correlations[:, present][:, :, present])
        gaps = self._standardised(block[:, self.used])[..., present] @ roots
        log_scales = np.log(self.deviations[:, present]) + log_shares
        return gaps, np.broadcast_to(log_scales, (len(gaps), gaps.shape[2]))

    def evidence(self, values: Floats, columns: Ints) -> Floats:
        """(values, classes), for values of the given columns in rows that have no others."""
        table = np.zeros((4, len(self.means), max([*columns, *self.used]) + 1))
        for own, part in zip(
            table, (self.means, -self._log_scales, 0, -0.5 / self.deviations**2), strict=True
        ):
            own[:, self.used] = part
        return Quadratic(*table).evidence(values, columns)

    def _distances(self, values: Floats) -> Floats:
        """(rows, classes). One origin is quicker, and costs no digits if the classes are near."""
        if len(self._whitening) == 1:
            gaps = values @ self._whitening[0]
            distances = gaps @ (-2 * self._centres.T) + (self._centres**2).sum(axis=1)
            return distances + np.einsum("rj,rj->r", gaps, gaps)[:, None]
        distances = np.empty((len(self._centres), len(values)))
        for whitening, centre, out in zip(self._whitening, self._centres, distances, strict=True):
            gaps = values @ whitening
            gaps -= centre
            np.einsum("rj,rj->r", gaps, gaps, out=out)
        return distances.T

    def _standardised(self, values: Floats) -> Floats:
        gaps = values - self.means[:, None]
        gaps /= self.deviations[:, None]
        return gaps.clip(-FARTHEST, FARTHEST, out=gaps)

    def _log_densities(self, values: Floats, missing: Array, n_gaps: int) -> Floats:
        """(classes, rows), for rows that each lack the same number of values."""
        gaps = self._standardised(values)
        log_scale = -self._heights[:, None]
        if not n_gaps:
            gaps = gaps @ self.roots
        else:
            # A missing value may move the row along its column of the root, so whatever lies along
            # those columns is no distance. The volume that they span corrects the determinant.
            gaps = np.where(missing, 0, gaps) @ self.roots
            absent = np.nonzero(missing)[1].reshape(-1, n_gaps)
            basis, sides = np.linalg.qr(self.roots[:, absent].swapaxes(2, 3))
            gaps -= (basis @ (gaps[:, :, None] @ basis).swapaxes(2, 3))[..., 0]
            log_sides = np.log(np.abs(sides.diagonal(0, 2, 3)))
            log_scale = log_scale + (log_sides - self._log_scales[:, absent]).sum(axis=2)
        return -np.einsum("crj,crj->cr", gaps, gaps) / 2 - log_scale
