"""Sums over batches of scored rows, from which every figure of an evaluation follows."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from plainbayes.base.arrays import Floats, Ints, frozen
from plainbayes.base.phrases import listed
from plainbayes.compiling import lean_kernel
from plainbayes.errors import DataError, SettingError
from plainbayes.evaluation.costs import Ledger
from plainbayes.evaluation.figures import Band, Calibration, ClassScore, Mistake, as_count
from plainbayes.evaluation.honesty import wrong_bands, wrong_share
from plainbayes.evaluation.result import Evaluation
from plainbayes.evaluation.roc import Roc, RocCounts
from plainbayes.evaluation.thresholds import Thresholds
from plainbayes.limits import MOST_CLASSES
from plainbayes.model.decision import Loss
from plainbayes.model.posterior import TIE
from plainbayes.values.labels import Label, Labels, as_labels
from plainbayes.values.numbers import all_within

_LARGEST_MATRIX, _MOST_MISTAKES, _MOST_CANDIDATES = 2000, 100, 10
_LEAST_PROBABILITY = 2.0**-52  # scikit-learn's floor, so that log losses compare
_EDGES = np.arange(11) / 10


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
        self._positions = {label: position for position, label in enumerate(classes)}
        if positive is not None and positive not in self._positions:
            raise SettingError(f"There is no class {positive!r}. They are {listed(self.classes)}.")
        self._confusion: Counter[int] = Counter()  # by truth × classes + prediction
        self._bands = np.zeros((3, len(_EDGES) - 1))  # rows, probability, times it came true
        self._expected = np.zeros(len(classes))
        self._rocs = RocCounts(len(classes))
        self._ledger = None if loss is None else Ledger(loss.actions)
        may_be_rarest = range(len(classes) if 1 < len(classes) <= _MOST_CANDIDATES else 0)
        candidates = may_be_rarest if positive is None else [self._positions[positive]]
        self._thresholds = {label: Thresholds(label) for label in candidates}

    def add(self, posteriors: Any, y: Any, loss: Loss | None = None) -> None:
        """Take in (rows, classes) posteriors, and the rows' labels in any container.

        If costs differ from row to row, `loss` is ours `for_rows`.
        """
        self.judge(posteriors, y, loss)

    def judge(self, posteriors: Any, y: Any, loss: Loss | None = None) -> tuple[Ints, Ints]:
        """`add`, returning each row's label and prediction as positions; unseen labels are last."""
        posteriors, n_classes = self._checked(posteriors), len(self.classes)
        n_rows = len(posteriors)
        predicted = np.empty(n_rows, np.intp)
        if not n_rows:
            return predicted, predicted
        truth = self._truth(labels := y if isinstance(y, Labels) else as_labels(y, None, n_rows))
        if len(truth) != n_rows:
            raise DataError(f"There are {n_rows:,} rows of posteriors but {len(truth):,} labels.")
        if loss is None and (loss := self.loss) and loss.by_row:
            raise SettingError("Costs differ by row, so pass these rows' loss to `add`.")
        weights = np.broadcast_to(labels.weights, n_rows).copy()
        given, bands = np.empty(n_rows), np.zeros_like(self._bands)
        _judge_rows(posteriors, truth, weights, predicted, given, bands, self._expected)
        self.rows += float(weights.sum())
        self._squared_weights += float(np.square(weights).sum())
        self.correct += float(weights.sum(where=predicted == truth))
        self._log_loss -= float((weights * np.log(given, out=given)).sum())
        self._bands += bands
        cells, counts = _summed(truth * n_classes + predicted, weights)
        self._confusion.update(dict(zip(cells.tolist(), counts.tolist(), strict=True)))
        counted = slice(None) if weights.all() else weights > 0
        self._rocs.add(frozen(posteriors[counted]), truth[counted], weights[counted])
        for thresholds in self._thresholds.values():
            thresholds.add(posteriors, truth, weights, loss)
        if self._ledger and loss:
            self._ledger.add(posteriors, truth, weights, loss)
        return truth, predicted

    def result(self) -> Evaluation:
        """The figures for the rows so far."""
        if not self.rows:
            raise DataError("There are no labelled rows to evaluate.")
        known = len(self.classes)
        unseen = sorted(
            list(self._positions)[known:], key=lambda label: (type(label) is str, label)
        )
        labels = [*self.classes, *unseen]
        truth, predicted = np.divmod(list(self._confusion), known)
        truth = np.argsort([self._positions[label] for label in labels])[truth]
        counts, wrong = np.array(list(self._confusion.values())), truth != predicted
        sums = [(truth, counts * ~wrong), (truth, counts), (predicted, counts)]
        totals = [[*map(as_count, np.bincount(*pair, len(labels)))] for pair in sums]
        rocs = self._rocs.curves() + [None] * len(unseen)
        scores = [*map(_class_score, labels, rocs, *totals)]
        worst = np.lexsort((predicted, truth, -counts, ~wrong))[: min(wrong.sum(), _MOST_MISTAKES)]
        kind = np.float64 if (counts % 1).any() else np.int64
        confusion = np.zeros((len(labels) if len(labels) <= _LARGEST_MATRIX else 0,) * 2, kind)
        if confusion.size:
            confusion[truth, predicted] = counts
        areas = [score.auc for score in scores if score.auc is not None]
        commonest = max(scores, key=lambda score: score.rows)
        present = [label for label in self._thresholds if scores[label].rows]
        positive = min(
            present[::-1] or self._thresholds, key=lambda c: scores[c].rows, default=None
        )
        n_cases, calibration = self.rows**2 / self._squared_weights, self._calibration()
        shares = np.array([self._expected, totals[1][:known]]) / self.rows
        sought = None if positive is None else labels[positive]
        warning = wrong_share(self.classes, shares[0], shares[1], n_cases)
        warning = warning or wrong_bands(calibration.of(sought), n_cases)
        return Evaluation(
            rows=as_count(self.rows),
            accuracy=self.correct / self.rows,
            baseline_accuracy=commonest.rows / self.rows,
            baseline_class=commonest.label,
            log_loss=self._log_loss / self.rows,
            auc=fmean(areas) if areas else None,
            classes=labels,
            unseen=unseen,
            per_class=scores,
            confusion=confusion.tolist(),
            mistakes=[
                Mistake(labels[truth[j]], labels[predicted[j]], as_count(counts[j])) for j in worst
            ],
            calibration=calibration,
            cost=self._ledger.result(n_cases) if self._ledger else None,
            positive=sought,
            average_precision=None if positive is None else scores[positive].average_precision,
            thresholds=[] if positive is None else self._thresholds[positive].result(),
            warning=warning or None,
        )

    def _checked(self, posteriors: Any) -> Floats:
        checked = frozen(np.ascontiguousarray(posteriors, np.float64))
        if checked.shape[1:] != (len(self.classes),):
            raise DataError(
                f"The posteriors need a column for each of the {len(self.classes):,} classes, "
                f"but their shape is {checked.shape}."
            )
        if not all_within(checked.ravel(), 0.0, 1 + TIE):
            raise DataError("Posteriors must be from 0 to 1, as predict_proba gives them.")
        return checked

    def _truth(self, labels: Labels) -> Ints:
        positions = self._positions
        new = [label for label in labels.classes if label not in positions]
        if len(positions) + len(new) > len(self.classes) + MOST_CLASSES:
            raise DataError(
                f"More than {MOST_CLASSES:,} labels, such as {new[0]!r}, are none of the model's "
                "classes. Is this the right label column?"
            )
        positions.update({label: len(positions) + j for j, label in enumerate(new)})
        return np.array([positions[label] for label in labels.classes]).take(labels.codes)

    def _calibration(self) -> Calibration:
        sums = np.vstack([_EDGES[:-1], _EDGES[1:], self._bands]).T.tolist()
        return Calibration(
            label=self.classes[1] if len(self.classes) == 2 else None,
            error=float(np.abs(self._bands[1] - self._bands[2]).sum()) / self.rows,
            bands=[
                Band(low, high, as_count(rows), chance / rows, came_true / rows)
                for low, high, rows, chance, came_true in sums
                if rows
            ],
        )


def _summed(cells: Ints, weights: Floats) -> tuple[Ints, Floats]:
    """The cells that have any weight, and how much."""
    if cells.max() < 4 * len(cells) + 1000:
        distinct, sums = np.arange(cells.max() + 1), np.bincount(cells, weights)
    else:
        distinct, which = np.unique(cells, return_inverse=True)
        sums = np.bincount(which, weights)
    return distinct[sums > 0], sums[sums > 0].astype(np.float64)


def _class_score(
    label: Label, roc: Roc | None, hits: float, rows: float, called: float
) -> ClassScore:
    return ClassScore(
        label=label,
        rows=rows,
        precision=hits / called if called else None,
        recall=hits / rows if rows else None,
        f1=2 * hits / (rows + called) if rows + called else None,
        auc=roc.area if roc else None,
        average_precision=roc.average_precision if roc else None,
        roc=roc.points if roc else [],
    )


@lean_kernel
def _judge_rows(
    posteriors: Floats, truth: Ints, weights: Floats, predicted: Ints, given: Floats,
    bands: Floats, expected: Floats,
) -> None:  # fmt: skip
    """Fill in each row's prediction and the posterior given to its label, and add to the sums."""
    n_classes = posteriors.shape[1]
    for row in range(len(truth)):
        top, best, label = 0.0, 0, truth[row]
        for other in range(n_classes):
            top = max(top, posteriors[row, other])
            expected[other] += weights[row] * posteriors[row, other]
        while posteriors[row, best] < top * (1 - TIE):
            best += 1
        predicted[row] = best
        given[row] = max(posteriors[row, label] if label < n_classes else 0.0, _LEAST_PROBABILITY)
        claim, claimed = (posteriors[row, 1], 1) if n_classes == 2 else (top, best)
        band = 0
        for edge in _EDGES[1:-1]:
            band += claim > edge
        bands[0, band] += weights[row]
        bands[1, band] += weights[row] * claim
        bands[2, band] += weights[row] * (label == claimed)
