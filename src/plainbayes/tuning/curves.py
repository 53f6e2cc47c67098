"""Choosing the scores and parts of a table's joint curves, and judging them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from plainbayes.base.arrays import Floats
from plainbayes.families.inputs import NUMBER
from plainbayes.tuned.joint_curves import (
    MOST_COLUMNS,
    MOST_PARTS,
    JointCurves,
    log_densities,
    nearest,
    on_grid,
    part_bells,
    pooled_bells,
)
from plainbayes.tuning.columns import CASES_FOR_CURVES, ColumnViews, CutFeature
from plainbayes.tuning.folds import TuningRows
from plainbayes.tuning.weights import Proposal, Proposer, View, Weights, dense_view
from plainbayes.values.labels import class_fingerprints

_FOLDS = 5
_LEAST_GAIN = 0.002  # of the cost
# Scoring and SQL pay for each pair of columns in each part.
_MOST_PRODUCTS = 32_000
_PRODUCTS_FOR_A_CLASS = 1500
_MOST_ALIKE = 0.9  # a column with more of its rows in one bin is nothing like a bell
_TAIL = 0.001  # the share of the rows that is cut off at each end
_SKEWED = 1.0
_ROWS_FOR_CENTRES = 800  # of each class
_ROUNDS = 4  # of k-means


class CurveViews(Proposer):
    """Two views of the numbers together: a bell for each class, and one for each of its parts."""

    _views: Sequence[View] = ()

    def __init__(self, columns: ColumnViews) -> None:
        self._columns = columns

    def propose(self, weights: Weights) -> Iterator[Proposal]:
        rows = self._columns.rows
        folds = rows.dealt(_FOLDS)
        if weights.n_cases < CASES_FOR_CURVES or folds.n_folds < 2:
            return
        most = min(MOST_COLUMNS, int(np.sqrt(2 * _MOST_PRODUCTS / rows.n_classes)))
        scores: dict[CutFeature, Floats] = {}
        for cut in self._columns.by_influence:
            if len(scores) < most and (of_bins := _bin_scores(cut, rows.weights)) is not None:
                scores[cut] = np.append(of_bins, np.nan)
        if len(scores) < 2:
            return
        numbers = sorted(scores, key=lambda cut: cut.index)
        curves, standard = _shaped(numbers, scores, rows)
        self._curves = replace(curves, features=np.array([cut.index for cut in numbers]))
        values, parts = curves.placed(standard, rows.labels, rows.classes)
        tables = np.zeros((2, len(rows.judged), rows.n_classes), np.float32)
        for fold in range(folds.n_folds):
            train = folds.train(fold)
            test = folds.test(fold)[rows.judged]
            tally = curves.tally(rows.n_classes)
            tally.count(values[train], rows.labels[train], parts[train], rows.weights[train])
            bells = [pooled_bells(tally.sums), part_bells(tally.sums)]
            logs = log_densities(bells, standard.take(rows.judged[test], axis=1))
            tables[:, test] = (logs - logs.max(axis=1, keepdims=True)).swapaxes(1, 2)
        subject = tuple((cut.column.name, 1 / len(numbers)) for cut in numbers)
        self._views = [dense_view(subject, table, price=1) for table in tables]
        for view in self._views:
            yield Proposal([view], steps=5, least_gain=_LEAST_GAIN)

    def finish(self) -> dict[str, Any]:
        if not any(view.weight for view in self._views):
            return {}
        pooled, parts = self._views
        curves = replace(self._curves, pooled_weight=pooled.weight, parts_weight=parts.weight)
        if not parts.weight:
            curves = replace(curves, owners=curves.owners[:0], centres=curves.centres[:0])
        return {"curves": curves}


def _bin_scores(cut: CutFeature, weights: Floats) -> Floats | None:
    """Each bin's mean, with the far tails cut off, logged if it is skewed, and standardised.

    None for a feature that is not a number, or is nothing like a bell.
    """
    if cut.feature.part != NUMBER or len(cut.feature.cuts) < 2:
        return None
    mass = cut.mass
    if mass.max() > _MOST_ALIKE * mass.sum() or 2 * mass[-1] > mass.sum() or not mass[:-1].all():
        return None
    means = np.bincount(cut.cells, weights * cut.values, len(mass))[:-1] / mass[:-1]
    shares = mass[:-1] / mass[:-1].sum()
    means = means.clip(*means[np.searchsorted(shares.cumsum(), [_TAIL, 1 - _TAIL])])
    if means[0] == means[-1]:
        return None

    def standardised(values: Floats) -> Floats:
        gaps = (values - values[0]) / (values[-1] - values[0])
        gaps -= shares @ gaps
        return gaps / np.sqrt(shares @ gaps**2)

    skew = shares @ standardised(means) ** 3
    if abs(skew) > _SKEWED:
        away = means - means[0] if skew > 0 else means[-1] - means
        below = np.cumsum(shares[away > 0])
        means = np.log1p(away / away[away > 0][np.searchsorted(below, below[-1] / 2)])
    return on_grid(standardised(means))


def _shaped(
    numbers: list[CutFeature], scores: dict[CutFeature, Floats], rows: TuningRows
) -> tuple[JointCurves, Floats]:
    """Curves over these features alone, without weights; and the rows' standard scores in them."""
    d = len(numbers)
    # A missing score is filled in by ridge regression on the others.
    known = np.nan_to_num([scores[cut][cut.cells[:10_000]] for cut in numbers])
    precisions = np.linalg.inv(known @ known.T / known.shape[1] + 0.1 * np.eye(d))
    fills = on_grid(np.eye(d) - precisions / precisions.diagonal()[:, None])
    every = np.concatenate([scores[cut] for cut in numbers])
    curves = JointCurves(np.arange(d), every, fills, np.zeros(0, int), np.zeros((0, d)))
    standard = curves.standardised(np.array([cut.cells for cut in numbers]), np.zeros(d, int))
    centres = list(_centres(standard[1:].T, rows))
    owners = np.repeat(class_fingerprints(rows.classes), [*map(len, centres)])
    return replace(curves, owners=owners, centres=np.vstack(centres)), standard


def _centres(values: Floats, rows: TuningRows) -> Iterator[Floats]:
    """For each class, as many centres as its rows can pay for, by k-means; none for one part."""
    d = values.shape[1]
    cases = np.minimum(np.bincount(rows.labels), np.bincount(rows.labels, rows.weights))
    wanted = (cases.astype(int) // (2 * d + 10)).clip(1, MOST_PARTS)
    most = min(_PRODUCTS_FOR_A_CLASS * (rows.n_classes + 2), _MOST_PRODUCTS)
    while wanted.max() > 1 and wanted.sum() * d * d > 2 * most:
        wanted = np.minimum(wanted, wanted.max() - 1)
    random = np.random.default_rng(rows.seed)
    for label, n_parts in enumerate(wanted):
        points = values[np.flatnonzero(rows.labels == label)[:_ROWS_FOR_CENTRES]]
        centres = points[random.choice(len(points), n_parts, replace=False)]
        for _ in range(_ROUNDS if n_parts > 1 else 0):
            members = np.eye(len(centres))[nearest(points, centres)]
            sizes = members.sum(axis=0)
            centres = (members.T @ points)[sizes > 2] / sizes[sizes > 2, None]
        yield on_grid(centres if len(centres) > 1 else centres[:0])
