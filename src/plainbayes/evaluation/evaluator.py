"""Sums over batches of scored rows, from which every figure of an evaluation follows."""

import math
from collections.abc import Iterator, Sequence
from itertools import count
from statistics import fmean
from typing import Any

import numpy as np
from scipy import sparse

from plainbayes.base.arrays import Array, Floats, Ints, thread_count
from plainbayes.base.phrases import listed
from plainbayes.errors import DataError, SettingError
from plainbayes.evaluation.result import (
    Action,
    Band,
    Calibration,
    ClassScore,
    Cost,
    Evaluation,
    Mistake,
    Threshold,
    wrong_bands,
    wrong_share,
)
from plainbayes.evaluation.roc import NO_ROC, Roc, RocCounts
from plainbayes.limits import MOST_CLASSES
from plainbayes.model import scoring
from plainbayes.model.decision import Loss
from plainbayes.model.model import Model
from plainbayes.model.scoring import TIE, as_array, most_probable
from plainbayes.sources.source import Batch, Source
from plainbayes.values.labels import Label, Labels, as_labels

_LARGEST_MATRIX, _MOST_MISTAKES, _MOST_CANDIDATES = 2000, 100, 10
_LEAST_PROBABILITY = 2.0**-52  # scikit-learn's floor, so that log losses compare
_BAND_EDGES = np.arange(1, 10) / 10
_THRESHOLDS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, *_BAND_EDGES.tolist(), 0.99, 0.999]
_NO_ROWS = "There are no labelled rows to evaluate."


class Evaluator:
    """Its memory does not grow with the rows. A label outside `classes` counts as a mistake.

    >>> evaluator = Evaluator(["ham", "spam"])
    >>> evaluator.add(np.array([[0.9, 0.1], [0.2, 0.8], [0.6, 0.4]]), ["ham", "spam", "eggs"])
    >>> result = evaluator.result()
    >>> result.confusion, result.unseen
    ([[1, 0, 0], [0, 1, 0], [1, 0, 0]], ['eggs'])
    """

    def __init__(
        self, classes: Sequence[Label], loss: Loss | None = None, positive: Label | None = None
    ) -> None:
        """`positive` is the class to find; by default the rarest of up to ten."""
        if not classes:
            raise DataError("The model holds no rows, so it has nothing to predict from.")
        self.classes, self.loss = list(classes), loss
        self.rows = self.correct = self._squared_weights = self._log_loss = 0.0
        n_classes = len(classes)
        # Unseen labels take the positions after the classes, as they come.
        self._positions = {label: position for position, label in enumerate(classes)}
        self._confusion = sparse.csr_array((n_classes + MOST_CLASSES,) * 2)
        self._expected = np.zeros(n_classes)  # the rows of each class, by the posteriors
        self._bands = np.zeros((10, 3))  # rows, probability, times that it came true
        self._rocs = RocCounts(n_classes)
        self._costs = _Costs(loss.actions if loss else [])
        candidates: Sequence[int] = range(n_classes if 1 < n_classes <= _MOST_CANDIDATES else 0)
        if positive is not None:
            if positive not in self._positions:
                raise SettingError(f"There is no class {positive!r}. They are {listed(classes)}.")
            candidates = [self._positions[positive]]
        # Between each threshold and the next: rows, rows of the class, cost if flagged, and if not.
        self._steps = {label: np.zeros((len(_THRESHOLDS) + 1, 4)) for label in candidates}

    def add(self, posteriors: Any, y: Any, loss: Loss | None = None) -> None:
        """Take in (rows, classes) posteriors, and the rows' labels in any container.

        If costs differ from row to row, `loss` is ours `for_rows`.
        """
        posteriors = self._checked(posteriors)
        n_rows, n_classes = posteriors.shape
        if not n_rows:
            return
        labels = y if isinstance(y, Labels) else as_labels(y, None, n_rows)
        truth, predicted = self.positions(labels), most_probable(posteriors)
        if len(truth) != n_rows:
            raise DataError(f"There are {n_rows:,} rows of posteriors but {len(truth):,} labels.")
        if loss is None and self.loss and self.loss.by_row:
            raise SettingError("Costs differ by row, so pass these rows' loss to `add`.")
        loss = loss or self.loss
        weights = np.full(n_rows, labels.weights, float)
        is_true, is_right = truth[:, None] == np.arange(n_classes), predicted == truth
        given = np.einsum("rc,rc->r", posteriors, is_true).clip(_LEAST_PROBABILITY)

        # No sum is written with @, whose result would depend on the number of threads.
        self.rows += float(weights.sum())
        self.correct += float(weights.sum(where=is_right))
        self._squared_weights += float(np.square(weights).sum())
        self._log_loss -= float((weights * np.log(given)).sum())
        self._expected += np.einsum("r,rc->c", weights, posteriors)
        self._confusion += sparse.csr_array((weights, (truth, predicted)), self._confusion.shape)
        self._rocs.add(posteriors, is_true, weights)

        if n_classes == 2:
            claims, came_true = posteriors[:, 1], is_true[:, 1]
        else:
            claims, came_true = posteriors.max(axis=1), is_right
        _add_by_group(self._bands, _BAND_EDGES.searchsorted(claims), weights, claims, came_true)

        if loss:
            outcomes = _outcomes(loss, is_true)
            self._costs.add(loss, posteriors, outcomes, weights)
        for label, sums in self._steps.items():
            costs = _if_flagged_and_if_not(label, loss, posteriors, outcomes) if loss else []
            steps = np.searchsorted(_THRESHOLDS, posteriors[:, label], "right")
            _add_by_group(sums, steps, weights, is_true[:, label], *costs)

    def measure(self, model: Model, source: Source, stage: str = "Evaluating") -> None:
        """Add the rows of a source, as scored by a model that may lack some of the classes."""
        columns = [self._positions[label] for label in model.classes]
        for batch, labels, posteriors in scored(model, source, thread_count(None), stage):
            widened = np.zeros((len(posteriors), len(self.classes)))
            widened[:, columns] = posteriors
            with batch.located():
                loss = self.loss and self.loss.for_rows(batch.frame, model.schema)
            self.add(widened, labels, loss)

    def positions(self, labels: Labels) -> Ints:
        """Each row's label by its position in `classes`, or past them if it is unseen."""
        new = [label for label in labels.classes if label not in self._positions]
        if len(self._positions) + len(new) > len(self.classes) + MOST_CLASSES:
            raise DataError(
                f"More than {MOST_CLASSES:,} labels, such as {new[0]!r}, are none of the model's "
                "classes. Is this the right label column?"
            )
        self._positions.update(zip(new, count(len(self._positions))))
        return np.array([self._positions[label] for label in labels.classes])[labels.codes]

    def result(self) -> Evaluation:
        """The figures for the rows so far."""
        if not self.rows:
            raise DataError(_NO_ROWS)
        n_classes = len(self.classes)
        unseen = sorted([*self._positions][n_classes:], key=lambda c: (type(c) is str, c))
        labels = self.classes + unseen
        confusion = self._confusion[[self._positions[label] for label in labels], : len(labels)]
        if not (confusion.data % 1).any():
            confusion = confusion.astype(int)
        rows, called = confusion.sum(axis=1), confusion.sum(axis=0)
        rocs = self._rocs.curves() + [NO_ROC] * len(unseen)
        counts = np.column_stack([confusion.diagonal(), rows, called]).tolist()
        scores = [*map(_class_score, labels, rocs, counts)]
        areas = [roc.area for roc in rocs if roc.area is not None]

        present = [label for label in reversed(self._steps) if rows[label]]
        rarest = min(present or self._steps, key=rows.__getitem__, default=None)
        positive = None if rarest is None else labels[rarest]
        n_cases = self.rows**2 / self._squared_weights  # as many rows of equal weight are as sure
        calibration = self._calibration()
        shares = self._expected / self.rows, rows[:n_classes] / self.rows
        return Evaluation(
            rows=_as_count(self.rows),
            accuracy=self.correct / self.rows,
            baseline_accuracy=float(rows.max() / self.rows),
            baseline_class=labels[rows.argmax()],
            log_loss=self._log_loss / self.rows,
            auc=fmean(areas) if areas else None,
            classes=labels,
            unseen=unseen,
            per_class=scores,
            confusion=confusion.toarray().tolist() if len(labels) <= _LARGEST_MATRIX else [],
            mistakes=_commonest_mistakes(confusion.tocoo(), labels),
            calibration=calibration,
            cost=self._costs.result(n_cases) if self.loss else None,
            positive=positive,
            average_precision=None if rarest is None else rocs[rarest].average_precision,
            thresholds=[] if rarest is None else self._thresholds(rarest),
            warning=wrong_share(self.classes, *shares, n_cases)
            or wrong_bands(calibration.of(positive), n_cases),
        )

    def _checked(self, posteriors: Any) -> Floats:
        checked = np.asarray(posteriors, np.float64)
        if checked.shape[1:] != (len(self.classes),):
            raise DataError(
                f"The posteriors need a column for each of the {len(self.classes):,} classes, "
                f"but their shape is {checked.shape}."
            )
        if not ((checked >= 0) & (checked <= 1 + TIE)).all():
            raise DataError("Posteriors must be from 0 to 1, as predict_proba gives them.")
        return checked

    def _calibration(self) -> Calibration:
        return Calibration(
            label=self.classes[1] if len(self.classes) == 2 else None,
            error=float(np.abs(self._bands[:, 1] - self._bands[:, 2]).sum()) / self.rows,
            bands=[
                Band(at / 10, (at + 1) / 10, _as_count(rows), claimed / rows, came_true / rows)
                for at, (rows, claimed, came_true) in enumerate(self._bands.tolist())
                if rows
            ],
        )

    def _thresholds(self, label: int) -> list[Threshold]:
        """From the highest down, without those that flag no more rows than the one before."""
        steps = self._steps[label]
        _, n_in_class, _, passing_all = steps.sum(axis=0).tolist()
        thresholds = []
        for at in reversed(range(len(_THRESHOLDS))):
            rows, found, flagging, passing = steps[at + 1 :].sum(axis=0).tolist()
            if steps[at + 1, 0] and n_in_class:
                precision, recall = found / rows, found / n_in_class
                lift = precision / (n_in_class / self.rows)
                cost = (flagging + passing_all - passing) / self.rows if self.loss else None
                thresholds.append(
                    Threshold(_THRESHOLDS[at], _as_count(rows), precision, recall, lift, cost)
                )
        return thresholds


class _Costs:
    """The cost that decisions met, beside the cost that the model expected of them."""

    def __init__(self, actions: list[Any]) -> None:
        self._actions = actions
        self._sums = np.zeros((len(actions), 4))  # rows, cost met, cost expected, squared gap
        self._if_always = np.zeros(len(actions))

    def add(self, loss: Loss, posteriors: Floats, outcomes: Floats, weights: Floats) -> None:
        rows, chosen = np.arange(len(weights)), loss.best(posteriors)
        met, expected = outcomes[rows, chosen], loss.risk(posteriors)[rows, chosen]
        _add_by_group(self._sums, chosen, weights, met, expected, (met - expected) ** 2)
        self._if_always += np.einsum("r,ra->a", weights, outcomes)

    def result(self, n_cases: float) -> Cost:
        rows = self._sums[:, 0].sum()
        _, met, expected, squared_gap = (self._sums.sum(axis=0) / rows).tolist()
        variance = max(squared_gap - (met - expected) ** 2, 0)
        return Cost(
            met=met,
            expected=expected,
            standard_error=math.sqrt(variance / max(n_cases - 1, 1)),
            baseline=float(self._if_always.min() / rows),
            baseline_action=self._actions[self._if_always.argmin()],
            actions=[
                Action(action, _as_count(n), _ratio(paid, n), _ratio(risk, n))
                for action, (n, paid, risk, _) in zip(
                    self._actions, self._sums.tolist(), strict=True
                )
            ],
        )


def _outcomes(loss: Loss, is_true: Array) -> Floats:
    """(rows, actions): what each action would have cost. An unseen label costs it its worst."""
    outcomes = loss.risk(is_true)
    unseen = np.flatnonzero(~is_true.any(axis=1))
    of_unseen = loss.take(unseen)
    for action in range(len(loss.actions)):
        outcomes[unseen, action] = of_unseen.of_actions(np.full(len(unseen), action)).max(axis=1)
    return outcomes


def _if_flagged_and_if_not(
    label: int, loss: Loss, posteriors: Floats, outcomes: Floats
) -> list[Floats]:
    """The cost of each row's best action if it is taken for a class, and if it is not."""
    is_label = np.arange(posteriors.shape[1]) == label
    rows, chances = np.arange(len(posteriors)), posteriors + 1e-30  # so that neither side is all 0
    return [outcomes[rows, loss.best(chances * side)] for side in (is_label, ~is_label)]


def _add_by_group(sums: Floats, groups: Ints, weights: Floats, *values: Any) -> None:
    """Add to each group's row of `sums` its weight, and then its weighted sum of each value."""
    for column, value in enumerate((1, *values)):
        sums[:, column] += np.bincount(groups, weights * value, len(sums))


def _class_score(label: Label, roc: Roc, counts: list[float]) -> ClassScore:
    hits, rows, called = counts
    precision, recall, f1 = (
        _ratio(hits, called),
        _ratio(hits, rows),
        _ratio(2 * hits, rows + called),
    )
    return ClassScore(label, _as_count(rows), precision, recall, f1, *roc)


def _commonest_mistakes(cells: sparse.coo_array, labels: list[Label]) -> list[Mistake]:
    order = np.lexsort((cells.col, cells.row, -cells.data))
    return [
        Mistake(labels[cells.row[at]], labels[cells.col[at]], _as_count(cells.data[at]))
        for at in order[(cells.row != cells.col)[order]][:_MOST_MISTAKES]
    ]


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _as_count(rows: float) -> float:
    """An integer, unless weights make it a fraction."""
    return float(rows) if rows % 1 else int(rows)


def scored(
    model: Model, source: Source, threads: int, stage: str = "Evaluating"
) -> Iterator[tuple[Batch, Labels, Floats]]:
    """Each batch of a source, its labels read as the model's classes, and its posteriors."""
    for batch in source.batches(stage, len(model.log_prior())):
        with batch.located():
            labels = model.known.classes.read_all(batch.examples.labels)
            posteriors = scoring.posteriors(model, batch.examples.frame, threads)
        yield batch, labels, posteriors
    if not source.count:
        raise source.no_rows(_NO_ROWS)


def accuracy(model: Model, source: Source, threads: int) -> float:
    """The share of the rows' weight whose class is predicted rightly."""
    right = total = 0.0
    with model.lock:
        for _, labels, posteriors in scored(model, source, threads):
            predicted = as_array(model.classes)[most_probable(posteriors)]
            is_right = predicted == as_array(labels.classes)[labels.codes]
            right += np.sum(is_right * labels.weights)
            total += labels.totals.sum()
    return float(right / total)
