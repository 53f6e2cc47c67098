"""Numbers that vary together: one multivariate normal over several columns in each class.

Its correlations can always be inverted, whatever gaps, copies or few rows went into them.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.errors import SettingError
from plainbayes.families.family import Earlier, Fitted, Smoothing, counted_in_blocks
from plainbayes.families.gaussian import Gaussian, Normals
from plainbayes.families.inputs import Measure
from plainbayes.families.moment_family import BLOCK_CELLS
from plainbayes.families.terms import Factor, Formulas, Sheet, and_more, number
from plainbayes.tables.correlated import Correlated
from plainbayes.tables.table import NUMBERS
from plainbayes.tallies.moments import JointMoments
from plainbayes.values.frame import Frame
from plainbayes.values.labels import Labels

MOST_PRODUCTS = 20_000_000  # classes × columns²
_FLAT = 1e-8  # a direction with less variance than this, of standardised columns, has none


@dataclass(frozen=True)
class JointGaussian(Gaussian):
    """Each class has its own covariances, as in quadratic discriminant analysis.

    Columns with the same `group` are modelled together, and apart from those of other groups.
    Here neither column tells the classes apart, but the two together do:

    >>> import plainbayes as pb
    >>> rows, labels = [[0, 0], [1, 2], [3, 3], [0, 3], [1, 0], [3, 2], [1, 1], [1, 1]], "aaabbbab"
    >>> model = pb.NaiveBayes(pb.JointGaussian()).fit(rows, list(labels))
    >>> model.predict([[3, 3], [0, 3]]).tolist()
    ['a', 'b']
    """

    name = "joint_gaussian"
    is_pooled: ClassVar[bool] = False
    group: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.group, str):
            raise SettingError(f"group must be a string, not {self.group!r}.")

    def tally(self, n_columns: int, n_classes: int) -> JointMoments:
        if n_classes * n_columns**2 > MOST_PRODUCTS:
            raise SettingError(
                f"{self.name} cannot hold {n_columns:,} columns in {n_classes:,} classes: the "
                f"limit of classes × columns² is {MOST_PRODUCTS:,}. Part the columns into groups, "
                "or use the family 'gaussian'."
            )
        return JointMoments(n_columns, n_classes)

    def count(self, frame: Frame, labels: Labels, threads: int) -> JointMoments:
        width, n_classes = len(frame.numbers.names), len(labels.classes)

        def count_block(rows: slice) -> JointMoments:
            tally = self.tally(width, n_classes)
            tally.moments.count(self._tiles(frame, rows), labels, rows.stop - rows.start)
            for run, tile in self._tiles(frame, rows):
                tally.count_pairs(tile, *labels.at(run))
            return tally

        size = max(BLOCK_CELLS // width, 16 * width * n_classes)
        return counted_in_blocks(count_block, frame, labels, size, threads)

    def normals(self, tally: JointMoments, smoothing: Smoothing) -> Normals:
        means, variances, borrowed, varies = super().normals(tally, smoothing)
        if self.is_pooled:
            weight, _, scatter, _ = tally.summary()
            scatter, rows = scatter.sum(axis=0), np.maximum(weight - smoothing.ddof, 0).sum(axis=0)
            pooled = np.divide(
                scatter, rows, variances.min(axis=0), where=(scatter > 0) & (rows > 0)
            )
            variances = np.broadcast_to(np.maximum(pooled, 1e-300), means.shape)
        return Normals(means, variances, np.zeros_like(borrowed), varies)

    def table(
        self, tally: JointMoments, smoothing: Smoothing, earlier: Earlier | None = None
    ) -> Correlated:
        means, variances, _, varies = self.normals(tally, smoothing)
        # Those with gaps come last, since the formula lets only the last few be missing.
        used = np.flatnonzero(varies)[np.argsort(_has_gaps(tally)[varies], kind="stable")]
        means, variances = means[:, used], variances[: 1 if self.is_pooled else None, used]
        if not len(used):
            return Correlated(used, means, variances, np.zeros((len(variances), 0, 0)))
        pooled = _pooled_correlations(tally, used)
        correlations = pooled[None] if self.is_pooled else _class_correlations(tally, used, pooled)
        if _n_directions(pooled) < len(used):
            # A column that follows from others gets the same slight noise in every class, so that
            # it is no evidence.
            noise = np.clip(_FLAT * np.exp(np.log(variances).mean(axis=0)) / variances, 1e-12, 1e4)
            correlations = _normalised(correlations + noise[:, None] * np.eye(len(used)))
            variances = variances * (1 + noise)
        return Correlated(used, means, np.sqrt(variances), correlations)

    def row_cost(self, frame: Frame) -> float:
        return 32 * len(frame.numbers.names)

    def evidence_learned(self, fitted: Fitted) -> Floats:
        """Exact unless rows had gaps, whose patterns the tally does not keep."""
        table, used = fitted.table, fitted.table.used
        weight = fitted.tally.summary().weight[:, used]
        both, _, products = fitted.tally.pairs.sum(axis=1)[:, used[:, None], used]
        within = products / np.maximum(both, 1e-300)
        shares = weight.sum(axis=1) / max(weight.sum(), 1e-300)
        roots = table.roots / table.deviations[..., None]
        # The evidence at each class's mean, less what the spread about those means costs.
        [(_, at_means)] = table.by_column(NUMBERS, self.spreads(fitted)[0])
        spread = np.maximum((within @ roots * roots).sum(axis=1), 0)
        logs = np.zeros((len(fitted.names), len(weight)))
        logs[used] = weight.sum(axis=0)[:, None] * (at_means @ shares - spread.T / 2)
        return logs

    def inputs(self, fitted: Fitted) -> list[Measure]:
        measures, has_gaps = Gaussian.inputs(self, fitted), _has_gaps(fitted.tally)
        required, others = np.split(fitted.table.used, [fitted.table.n_required])
        for j in required:
            limit = len(others) if has_gaps[j] else None
            measures[j] = measures[j]._replace(is_required=True, gap_limit=limit)
        return measures

    def factors(self, frame: Frame, fitted: Fitted) -> list[Factor]:
        factors, table = super().factors(frame, fitted), fitted.table
        _, tile = next(self._tiles(frame, slice(0, 1)))
        present = ~np.isnan(tile[0, table.used])
        gaps, log_scales = table.decorrelated(NUMBERS, tile, present)
        scores, deviations = np.broadcast_arrays(gaps[..., 0].T, np.exp(log_scales).T)
        for j, *numbers in zip(table.used[present], scores, deviations, strict=True):
            factors[j] = replace(factors[j], working=Formulas(_density, *numbers))
        return factors

    def sheets(self, fitted: Fitted, limit: int) -> list[Sheet]:
        sheets, table = super().sheets(fitted, limit), fitted.table
        for place, j in enumerate(table.used if limit else ()):
            with_others = np.broadcast_to(table.correlations[:, place], table.means.shape).T
            closest = [k for k in np.argsort(-np.abs(with_others).mean(axis=1)) if k != place]
            rows = []
            for k in closest[:limit]:
                heading = f"correlation with {fitted.names[table.used[k]]}"
                rows.append((heading, [f"{r:.3f}" for r in with_others[k]]))
            sheets[j].rows.extend(and_more(rows, len(closest)))
        return sheets


@dataclass(frozen=True)
class PooledGaussian(JointGaussian):
    """All the classes share their covariances, as in linear discriminant analysis."""

    name = "pooled_gaussian"
    is_pooled = True


def _density(z: float, deviation: float) -> str:
    return f"φ({z:.4g})/{number(deviation)}"


def _has_gaps(tally: JointMoments) -> Array:
    """Whether each column was missing from a row that had another."""
    rows = tally.summary().weight.sum(axis=0)
    return rows < rows.max() * (1 - 1e-9)


def _pooled_correlations(tally: JointMoments, used: Ints) -> Floats:
    """(used, used), within all the classes together.

    If the classes differ in a direction in which none varies, as with more columns than rows, the
    correlations are shrunk towards zero by as many rows as there are columns.
    """
    both, products = _sums(tally, used)
    weight, mean, _, _ = (moment[:, used] for moment in tally.summary())
    both, products, identity = both.sum(axis=0), products.sum(axis=0), np.eye(len(used))
    correlations = _measured(both, products)
    np.fill_diagonal(correlations, 1)
    values, vectors = np.linalg.eigh(correlations)
    deviations = np.sqrt(products.diagonal() / both.diagonal())
    apart = np.where(weight > 0, mean - mean[weight.argmax(axis=0), np.arange(len(used))], 0)
    apart = np.divide(apart, deviations, np.zeros_like(apart), where=deviations > 0)
    if (np.abs(apart @ vectors[:, values < _FLAT]) > 1e-3).any():
        return _blended(correlations, identity, both.max())
    return correlations


def _class_correlations(tally: JointMoments, used: Ints, pooled: Floats) -> Floats:
    """(classes, used, used). A class that varies in fewer directions than all of them do borrows
    as many rows from `pooled` as there are columns."""
    every, rank = [], _n_directions(pooled)
    for both, products in zip(*_sums(tally, used), strict=True):
        measured = _measured(both, products)
        is_thin = _n_directions(measured) < rank or not measured.diagonal().all()
        every.append(_blended(measured, pooled, both.max()) if is_thin else measured)
    return np.array(every)


def _n_directions(correlations: Floats) -> int:
    """In how many directions the columns vary: the rank of their correlations."""
    return int(np.count_nonzero(np.linalg.eigvalsh(correlations) >= _FLAT))


def _normalised(covariances: Floats) -> Floats:
    """Correlations, which are zero for a column that does not vary."""
    variances = covariances.diagonal(0, -2, -1)
    scales = np.where(variances > 0, np.maximum(variances, 1e-300) ** -0.5, 0)
    return covariances * scales[..., None] * scales[..., None, :]


def _sums(tally: JointMoments, used: Ints) -> tuple[Floats, Floats]:
    both, _, products = tally.pairs[..., used[:, None], used]
    spread = tally.summary().scatter[:, used] > 0
    return both, products * (spread[:, :, None] & spread[:, None])


def _measured(both: Floats, products: Floats) -> Floats:
    """Each pair from the rows that have both. Since those differ from pair to pair, no direction
    is given less variance than the error that this brings."""
    rows, sizes = np.where(both > 0, both, np.inf), np.sqrt(both.diagonal())
    correlations = _normalised(products / rows)
    lacking = 1 - both / np.maximum(np.outer(sizes, sizes), 1e-300)
    error = np.sqrt(np.mean(np.where(lacking > 1e-9, lacking, 0) / rows))
    values, vectors = np.linalg.eigh(correlations)
    least = max(min(error, 1), -values[0])
    if least < _FLAT or least <= values[0]:
        return correlations
    spread = correlations.diagonal() > 0
    return _normalised((vectors * np.maximum(values, least)) @ vectors.T * np.outer(spread, spread))


def _blended(measured: Floats, borrowed: Floats, weight: float) -> Floats:
    share = max(len(measured) / (weight + len(measured)), 1e-4)
    return _normalised((1 - share) * measured + share * borrowed)
