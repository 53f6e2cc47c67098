"""Numbers that vary together: one multivariate normal over several columns in each class."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from plainbayes.base.arrays import Floats
from plainbayes.errors import SettingError
from plainbayes.families import association
from plainbayes.families.correlations import (
    FLAT,
    class_correlations,
    n_directions,
    normalised,
    pooled_correlations,
)
from plainbayes.families.family import (
    Earlier,
    Family,
    Fitted,
    Smoothing,
    counted_in_blocks,
    first_value,
)
from plainbayes.families.gaussian import normals
from plainbayes.families.inputs import Joint, Measure
from plainbayes.families.terms import Formulas, Sheet, Term, and_more, number
from plainbayes.families.transform import ANY_NUMBER, Transform
from plainbayes.tables.correlated import LOG_ROOT_TAU, Correlated
from plainbayes.tallies.joint_moments import JointMoments
from plainbayes.values.frame import Frame
from plainbayes.values.labels import Labels
from plainbayes.values.numbers import LARGEST, all_within, refuse_huge

MOST_PRODUCTS = 20_000_000  # classes × columns²
_BLOCK_CELLS = 1 << 22


@dataclass(frozen=True)
class JointGaussian(Family):
    """Each class has its own covariances, as in quadratic discriminant analysis.

    Columns with the same `group` are modelled together, and apart from those of other groups.
    Here neither column tells the classes apart, but the two together do:

    >>> import plainbayes as pb
    >>> rows, labels = [[0, 0], [1, 2], [3, 3], [0, 3], [1, 0], [3, 2], [1, 1], [1, 1]], "aaabbbab"
    >>> model = pb.NaiveBayes(pb.JointGaussian()).fit(rows, list(labels))
    >>> model.predict([[3, 3], [0, 3]]).tolist()
    ['a', 'b']
    """

    name: ClassVar[str] = "joint_gaussian"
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

    def weight_with_values(self, tally: JointMoments, column: int) -> float:
        return float(tally.moments.summary().weight[:, column].sum())

    def count(self, frame: Frame, labels: Labels, threads: int) -> JointMoments:
        width, n_classes, numbers = len(frame.names), len(labels.classes), frame.numbers

        def count_block(rows: slice) -> JointMoments:
            tally = self.tally(width, n_classes)
            if not tally.moments.count(numbers.tiles(rows), labels, rows.stop - rows.start):
                for part, tile in numbers.tiles(rows):
                    refuse_huge(tile, frame.names, part.start)
            for part, tile in numbers.tiles(rows):
                tally.count_pairs(tile, *labels.at(part))
            return tally

        size = max(_BLOCK_CELLS // width, 16 * width * n_classes)
        return counted_in_blocks(count_block, frame, labels, size, threads)

    def table(
        self, tally: JointMoments, smoothing: Smoothing, earlier: Earlier | None = None
    ) -> Correlated:
        means, variances, varies = self._normals(tally, smoothing)
        used = np.flatnonzero(varies)
        means, variances = means[:, used], variances[: 1 if self.is_pooled else None, used]
        if not len(used):
            return Correlated(used, means, variances, np.zeros((len(variances), 0, 0)))
        pooled = pooled_correlations(tally, used)
        correlations = pooled[None] if self.is_pooled else class_correlations(tally, used, pooled)
        if n_directions(pooled) < len(used):
            # A column that follows from others gets the same slight noise in every class, so that
            # it is no evidence.
            noise = np.clip(FLAT * np.exp(np.log(variances).mean(axis=0)) / variances, 1e-12, 1e4)
            correlations = normalised(correlations + noise[:, None] * np.eye(len(used)))
            variances = variances * (1 + noise)
        return Correlated(used, means, np.sqrt(variances), correlations)

    def row_cost(self, frame: Frame) -> float:
        return 32 * len(frame.numbers.names)

    def blocks(self, frame: Frame, rows: slice, fitted: Fitted) -> Iterator[tuple[slice, Floats]]:
        for part, tile in frame.numbers.tiles(rows):
            if not all_within(tile.ravel(), -LARGEST, LARGEST):
                refuse_huge(tile, frame.names, part.start)
            yield part, tile

    def association(self, fitted: Fitted, n_rows: float) -> Floats:
        return association.of_moments(fitted.tally.summary(), n_rows)

    def evidence_learned(self, fitted: Fitted) -> Floats:
        """Exact unless rows had gaps, whose patterns the tally does not keep."""
        table, used = fitted.table, fitted.table.used
        weight = fitted.tally.summary().weight[:, used]
        both, _, products = fitted.tally.pairs.sum(axis=1)[:, used][:, :, used]
        within = products / np.maximum(both, 1e-300)
        shares = weight.sum(axis=1) / max(weight.sum(), 1e-300)
        logs = np.zeros((len(fitted.names), len(weight)))
        for label, centre in enumerate(table.means):
            own = label % len(table.roots)
            root = table.roots[own] / table.deviations[own][:, None]
            squares = shares @ ((table.means - centre) @ root) ** 2
            squares += np.maximum((within @ root * root).sum(axis=0), 0)
            scales = np.log(table.deviations[own]) + table.log_shares[own] + LOG_ROOT_TAU
            logs[used, label] = -weight.sum(axis=0) * (squares / 2 + scales)
        return logs

    def inputs(self, fitted: Fitted) -> list[Joint]:
        means, variances, _ = self._normals(fitted.tally, fitted.smoothing)
        columns = zip(fitted.names, means.T, np.sqrt(variances).T, strict=True)
        measures = [Measure(n, ANY_NUMBER, Transform(), m, s, "normal") for n, m, s in columns]
        rows = fitted.tally.summary().weight.sum(axis=0)
        return [Joint(measures, rows < rows.max() * (1 - 1e-9))]

    def terms(self, frame: Frame, fitted: Fitted) -> list[Term]:
        table, tile = fitted.table, next(self.blocks(frame, slice(0, 1), fitted))[1]
        present, logs = (
            ~np.isnan(tile[0, table.used]),
            np.zeros((1, *tile.shape[1:], len(table.means))),
        )
        table.add_by_column(tile, logs)
        gaps, log_scales = table.decorrelated(tile, present)
        own = zip(table.used[present].tolist(), gaps[:, 0].T, np.exp(log_scales).T, strict=True)
        workings = {j: Formulas(_density, z, scale) for j, z, scale in own}
        terms = []
        for j, name in enumerate(fitted.names):
            value = None if np.isnan(tile[0, j]) else first_value(frame, j)
            note = "" if j in workings else "missing" if value is None else "the same in every row"
            terms.append(Term((name,), value, logs[0, j], workings.get(j, ()), note))
        return terms

    def sheets(self, fitted: Fitted, limit: int) -> list[Sheet]:
        table, weights = fitted.table, fitted.tally.summary().weight.T
        places = {j: place for place, j in enumerate(table.used.tolist())}
        sheets = []
        for j, measure in enumerate(self.inputs(fitted)[0].measures):
            digits = np.log10(np.maximum(np.abs(measure.means) / measure.deviations, 1))
            rows = [
                ("rows", [*map(number, weights[j])]),
                ("mean μ", [*map(number, measure.means, 3 + digits.clip(1, 12).astype(int))]),
            ]
            if j not in places:
                caption = f"{self.name}; the same in every row, so no evidence"
                sheets.append(Sheet((measure.column,), caption, rows))
                continue
            own = np.broadcast_to(table.correlations[:, places[j]], table.means.shape).T
            closest = [k for k in np.argsort(-np.abs(own).mean(axis=1)) if k != places[j]]
            others = [
                (f"correlation with {fitted.names[table.used[k]]}", [f"{r:.3f}" for r in own[k]])
                for k in closest[:limit]
            ]
            rows.append(("deviation σ", [*map(number, measure.deviations)]))
            rows += and_more(others, len(closest) if limit else 0)
            sheets.append(Sheet((measure.column,), self.name, rows))
        return sheets

    def _normals(self, tally: JointMoments, smoothing: Smoothing) -> tuple[Floats, Floats, Floats]:
        """(classes, columns) means and variances, and whether each column varies at all."""
        summary = tally.summary()
        means, variances, _, varies = normals(summary, smoothing.ddof)
        if self.is_pooled:
            scatter = summary.scatter.sum(axis=0)
            rows = np.maximum(summary.weight - smoothing.ddof, 0).sum(axis=0)
            has_own = (scatter > 0) & (rows > 0)
            pooled = np.where(has_own, scatter / np.where(has_own, rows, 1), variances.min(axis=0))
            variances = np.broadcast_to(np.maximum(pooled, 1e-300), means.shape)
        return means, variances, varies


@dataclass(frozen=True)
class PooledGaussian(JointGaussian):
    """All the classes share their covariances, as in linear discriminant analysis."""

    name: ClassVar[str] = "pooled_gaussian"
    is_pooled: ClassVar[bool] = True


def _density(z: float, deviation: float) -> str:
    return f"φ({z:.4g})/{number(deviation)}"
