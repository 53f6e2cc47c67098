"""The log density of a few bell-shaped clouds in each class, over standardised columns.

The bells are Student's, whose heavy tails keep one odd value from deciding a row.
"""

from functools import cached_property

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.tables.correlated import decorrelating
from plainbayes.values.grouping import rows_by_code

FREEDOM = 10.0


class Bells:
    """Each bell has a class, in rising order, a share of that class, a mean and covariances.

    `covariances` may be one matrix for all. Rows come as (1 + columns, rows), with ones on top.
    """

    def __init__(self, labels: Ints, shares: Floats, means: Floats, covariances: Floats) -> None:
        self.labels, self.means, self.covariances = labels, means, covariances
        n_bells, n_columns = means.shape
        lower, precisions = np.linalg.cholesky(covariances), np.linalg.inv(covariances)
        self.heights = np.log(shares) - np.log(lower.diagonal(0, 1, 2)).sum(axis=1)
        self.power = (FREEDOM + n_columns) / 2
        self._starts = np.searchsorted(labels, np.arange(labels[-1] + 2)).tolist()
        # 1 + distance² / FREEDOM is linear in the products of a row's values, two by two.
        forms = np.empty((n_bells, n_columns + 1, n_columns + 1))
        slopes = (precisions @ means[..., None])[..., 0]
        forms[:, 0, 0], forms[:, 0, 1:] = FREEDOM + (slopes * means).sum(axis=1), -2 * slopes
        forms[:, 1:, 1:] = precisions * (2 - np.eye(n_columns))
        self._forms = forms[:, *np.triu_indices(n_columns + 1)] / FREEDOM

    def log_densities(self, products: Floats) -> Floats:
        """(classes, rows), from `pair_products`."""
        return self._by_class(self._bell_logs(products))

    def add_by_column(self, rows: Floats, weight: float, out: Floats) -> None:
        """Add `weight` times the log densities to (classes, columns, rows).

        A class's nearest bell shares its fall among the columns, by their decorrelated distances.
        What is left, such as the bell's share of the class, goes to all of them alike.
        """
        logs, (roots, log_scales) = self._bell_logs(pair_products(rows)), self.decorrelation
        totals = self._by_class(logs.copy())
        for label, (first, stop) in enumerate(zip(self._starts, self._starts[1:], strict=False)):
            own = np.empty(out.shape[1:])
            for part, some in rows_by_code(logs[first:stop].argmax(axis=0)):
                bell = first + part
                gaps = rows[1:].take(some, axis=1) - self.means[bell, :, None]
                squares = (roots[bell % len(roots)] @ gaps) ** 2
                squares *= (logs[bell, some] - self.heights[bell]) / (squares.sum(axis=0) + 1e-12)
                own[:, some] = squares - log_scales[bell % len(roots), :, None]
            out[label] += weight * (own + (totals[label] - own.sum(axis=0)) / len(own))

    @cached_property
    def decorrelation(self) -> tuple[Floats, Floats]:
        """For each covariance: a matrix that frees gaps of each other, and their log scales."""
        deviations = np.sqrt(self.covariances.diagonal(0, 1, 2))
        correlations = self.covariances / deviations[:, None] / deviations[..., None]
        roots, log_shares = decorrelating(correlations)
        return roots / deviations[:, None], log_shares + np.log(deviations)

    def _bell_logs(self, products: Floats) -> Floats:
        logs = np.log(self._forms @ products)
        logs *= -self.power
        logs += self.heights[:, None]
        return logs

    def _by_class(self, logs: Floats) -> Floats:
        if len(logs) == len(self._starts) - 1:
            return logs
        totals = np.empty((len(self._starts) - 1, logs.shape[1]))
        for out, first, stop in zip(totals, self._starts, self._starts[1:], strict=False):
            own = logs[first:stop]
            own -= own.max(axis=0, out=out)
            out += np.log(np.exp(own, out=own).sum(axis=0))
        return totals


def pair_products(rows: Floats) -> Floats:
    """Each line of (lines, rows) times itself and every later one."""
    products, end = np.empty((len(rows) * (len(rows) + 1) // 2, rows.shape[1])), 0
    for j, line in enumerate(rows):
        np.multiply(line, rows[j:], out=products[end : (end := end + len(rows) - j)])
    return products
