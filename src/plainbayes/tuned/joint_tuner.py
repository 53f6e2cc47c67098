"""Choosing the scores and parts of a table's joint curves, and judging them."""

from dataclasses import replace

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.tuned.joint_curves import (
    MOST_COLUMNS,
    MOST_PARTS,
    JointCurves,
    evidence,
    nearest,
    on_grid,
    part_bells,
    pooled_bells,
)
from plainbayes.tuned.tuning_rows import TuningRows
from plainbayes.tuned.view_weights import View
from plainbayes.values.fingerprints import class_fingerprints
from plainbayes.values.grouping import rows_by_code

_FOLDS = 5
# Scoring and SQL pay for each pair of columns in each part.
_MOST_PRODUCTS, _PRODUCTS_FOR_A_CLASS = 32_000, 1500
_MOST_ALIKE = 0.9  # a column with more of its rows in one bin is nothing like a bell
_TAIL, _SKEWED = 0.001, 1.0
_ROWS_FOR_CENTRES, _ROUNDS = 800, 4
_STIFFNESS = _PRICE = 1.0

Binned = tuple[Floats, Ints, int]  # a number's values, their bins, and the bin of gaps


class JointTuner:
    """`views` are those of the pooled bells and of the parts; none if the numbers are too few."""

    def __init__(self, numbers: dict[int, Binned], rows: TuningRows, seed: int) -> None:
        """`numbers` is by feature, the most telling first."""
        self.views: list[View] = []
        most = min(MOST_COLUMNS, int(np.sqrt(2 * _MOST_PRODUCTS / rows.n_classes)))
        scores: dict[int, Floats] = {}
        for feature, binned in numbers.items():
            if len(scores) < most and (own := _bin_scores(*binned, rows.weights)) is not None:
                scores[feature] = np.append(own, np.nan)
        folds, self._features, d = rows.dealt(_FOLDS), sorted(scores), len(scores)
        if d < 2 or folds.n_folds < 2:
            return
        bins, starts = np.array([numbers[f][1] for f in self._features]), np.zeros(d, int)
        every = np.concatenate([scores[feature] for feature in self._features])
        curves = JointCurves(np.arange(d), every, np.zeros((d, d)), starts[:0], np.zeros((0, d)))
        curves = replace(curves, fills=_fills(curves.standardised(bins[:, :10_000], starts)[1:]))
        standard = curves.standardised(bins, starts)
        centres = _centres(standard[1:].T, rows, np.random.default_rng(seed))
        owners = np.repeat(class_fingerprints(rows.classes), [*map(len, centres)])
        self._curves = replace(curves, owners=owners, centres=np.vstack(centres))
        values, parts = self._curves.placed(standard, rows.labels, rows.classes)
        by_fold = {}
        for fold, some in rows_by_code(folds.of_row + 1):
            tally = self._curves.tally(rows.n_classes)
            tally.count(values[some], rows.labels[some], parts[some], rows.weights[some])
            by_fold[fold - 1] = tally.sums
        tables = np.zeros((2, len(rows.judged), rows.n_classes), np.float32)
        for fold, some in rows_by_code(folds.of_row[rows.judged] + 1):
            taught = [
                sums
                for other, sums in by_fold.items()
                if other < fold - 1 or (other > fold - 1 and not folds.forward)
            ]
            if taught:
                sums = np.sum(taught, axis=0)
                both = [(1.0, pooled_bells(sums)), (1.0, part_bells(sums))]
                logs = np.array(evidence(both, standard.take(rows.judged[some], axis=1)))
                tables[:, some] = (logs - logs.max(axis=1, keepdims=True)).swapaxes(1, 2)
        codes = np.arange(len(rows.judged), dtype=np.int32)
        self.views = [View(codes, table, 0, _STIFFNESS, _PRICE) for table in tables]

    def curves(self) -> JointCurves | None:
        """With the weights that the views ended at."""
        if not any(view.weight for view in self.views):
            return None
        curves, (pooled, parts) = self._curves, (float(view.weight) for view in self.views)
        kept = slice(None if parts else 0)
        return JointCurves(
            np.array(self._features), curves.scores, curves.fills,
            curves.owners[kept], curves.centres[kept], pooled, parts,
        )  # fmt: skip


def _bin_scores(values: Floats, bins: Ints, gap: int, weights: Floats) -> Floats | None:
    """Each bin's mean, with the far tails cut off, logged if it is skewed, and standardised."""
    mass = np.bincount(bins, weights, gap + 1)
    if mass.max() > _MOST_ALIKE * mass.sum() or 2 * mass[gap] > mass.sum() or not mass[:gap].all():
        return None
    means, shares = np.bincount(bins, weights * values)[:gap] / mass[:gap], mass[:gap]
    shares = shares / shares.sum()
    means = means.clip(*means[np.searchsorted(shares.cumsum(), [_TAIL, 1 - _TAIL])])

    def standardised(values: Floats) -> Floats:
        gaps = (values - values[0]) / (values[-1] - values[0])
        gaps -= shares @ gaps
        return gaps / np.sqrt(shares @ gaps**2)

    if means[0] == means[-1]:
        return None
    if abs(skew := shares @ standardised(means) ** 3) > _SKEWED:
        away = means - means[0] if skew > 0 else means[-1] - means
        below = np.cumsum(shares[away > 0])
        means = np.log1p(away / away[away > 0][np.searchsorted(below, below[-1] / 2)])
    return on_grid(standardised(means))


def _fills(scores: Floats) -> Floats:
    """The ridge regression of each of (columns, rows) on the others."""
    precisions = np.linalg.inv(scores @ scores.T / scores.shape[1] + 0.1 * np.eye(len(scores)))
    return on_grid(np.eye(len(scores)) - precisions / precisions.diagonal()[:, None])


def _centres(values: Floats, rows: TuningRows, random: np.random.Generator) -> list[Floats]:
    """For each class, as many centres as its rows can pay for, by k-means; none for one part."""
    d = values.shape[1]
    cases = np.minimum(np.bincount(rows.labels), np.bincount(rows.labels, rows.weights))
    wanted = (cases.astype(int) // (2 * d + 10)).clip(1, MOST_PARTS)
    most = min(_PRODUCTS_FOR_A_CLASS * (rows.n_classes + 2), _MOST_PRODUCTS)
    while wanted.max() > 1 and wanted.sum() * d * d > 2 * most:
        wanted = np.minimum(wanted, wanted.max() - 1)
    found = []
    for label, some in rows_by_code(rows.labels):
        own = values[some[:_ROWS_FOR_CENTRES]]
        centres = own[random.choice(len(own), wanted[label], replace=False)]
        for _ in range(_ROUNDS if len(centres) > 1 else 0):
            members = np.eye(len(centres))[nearest(own, centres)]
            sizes = members.sum(axis=0)
            centres = (members.T @ own)[sizes > 2] / sizes[sizes > 2, None]
        found.append(on_grid(centres[: len(centres) * (len(centres) > 1)]))
    return found
