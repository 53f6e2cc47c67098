"""What each column says when it stands alone, and from that, how partial rows are to be scored."""

from dataclasses import replace

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.model.partial_rows import PartialRows
from plainbayes.tuned.tuning_rows import TuningRows
from plainbayes.tuned.view_weights import TunedColumn, View, Weights, evidence_of, log_losses

_MOST_COLUMNS, _MOST_SCORES, _FEWEST_ROWS = 100, 6000, 800  # the second is rows × classes
_MOST_OVERLAPS, _LEAST_OVERLAP = 8, 0.05
_WHOLE_SLIDE = 0.7  # of the evidence, gone, slides a row all the way
_TOLERATED_LOSS = 2.0  # in nats, over all the rows tuned on
_TOLERATED_TURNS = 0.01  # of their predictions, since the promise is measured without sliding


class StandingAlone:
    """Making it fits the weights of each column's `alone` views, and each text's scale."""

    def __init__(self, columns: list[TunedColumn], stakes: Floats, rows: TuningRows) -> None:
        """`stakes` has the share of the evidence that is lost with each column."""
        self._columns, self._rows = columns, rows
        self._given = np.array([column.given for column in columns])
        self._size = max(_MOST_SCORES // rows.n_classes, _FEWEST_ROWS)
        chosen = np.argsort(-stakes, kind="stable")[:_MOST_COLUMNS]
        self._stakes, self._scales = np.zeros((2, len(columns)))
        self._stakes[chosen] = stakes[chosen] + 0.5 / len(chosen)
        for j in chosen:
            self._scales[j] = self._fit(columns[j])
        self._chosen, self._some = np.sort(chosen), np.arange(len(rows.judged))[: self._size]
        self._evidence = self._evidence_at(self._some)

    def errors(self) -> dict[int, tuple[float, float, float]]:
        """For each column of a table: its errors alone, those of guessing, and the cases tried."""
        rows = self._rows
        labels, weights = (a[rows.judged[self._some]] for a in (rows.labels, rows.weights))
        guessing = weights.sum() - np.bincount(labels, weights, 1).max()
        wrong = (self._evidence + np.log(rows.prior)).argmax(axis=2) != labels
        return {
            j: (float(weights @ own), float(guessing), float(weights.sum()))
            for j, own in zip(self._chosen.tolist(), wrong, strict=True)
            if self._columns[j].alone is not None
        }

    def partial_rows(self, fitted: Weights) -> PartialRows:
        """With the least slack at which the rows tuned on, gaps and all, are scored no worse."""
        lost, whole, overlaps = self._stakes @ ~self._given, self._stakes.sum(), self._overlaps()

        def with_slack(slack: float) -> PartialRows:
            width = float(np.clip((whole - slack) / 2, 0.01, _WHOLE_SLIDE))
            steps, scales = np.round(self._stakes / width, 6).tolist(), self._scales.tolist()
            return PartialRows(steps, slack / width * (1 + 1e-4), scales, overlaps)

        gappy = np.flatnonzero(lost)
        if not len(gappy):
            return with_slack(0.0)
        # Those with most gaps, and a sample that stands for the rest.
        gappy = gappy[np.argsort(-lost[gappy], kind="stable")]
        step = len(gappy) // self._size + 1
        some = np.concatenate([gappy[:200], gappy[200::step]])
        weights = fitted.row_weights[some] * np.where(np.arange(len(some)) < 200, 1, step)
        given, tuned = self._given[:, some], fitted.scores[some]
        shares = (
            with_slack(0.0).weights(given)[self._chosen]
            / np.maximum(self._scales, 1e-9)[self._chosen, None]
        )
        alone = fitted.log_prior + np.einsum("jr,jrc->rc", shares, self._evidence_at(some))
        choices = [*map(with_slack, np.linspace(0, min(lost.max(), whole), 9).tolist())]
        slid = [tuned + own.slides(given)[:, None] * (alone - tuned) for own in choices]
        losses = np.array([weights @ log_losses(own, fitted.labels[some]) for own in slid])
        turned = np.array([weights @ (own.argmax(axis=1) != tuned.argmax(axis=1)) for own in slid])
        losses[turned > _TOLERATED_TURNS * fitted.row_weights.sum()] = np.inf
        return choices[int(np.argmax(losses <= losses.min() + _TOLERATED_LOSS))]

    def _fit(self, column: TunedColumn) -> float:
        """On rows that have a value. Returns the column's scale."""
        if column.alone and len(column.alone) == 1 and column.alone[0].plain == 1:
            column.alone[0].weight = 1.0  # a few levels, or two bins: their counts are the answer
            return 1.0
        some = np.flatnonzero(column.given)[: self._size]
        if column.alone is None:
            evidence = evidence_of(column.views, some, self._rows.n_classes)
            views = [View(np.arange(len(some), dtype=np.int32), evidence, 1.0, 0.2)]
        else:
            views = [replace(view, codes=view.codes.take(some)) for view in column.alone]
        weights = Weights(self._rows, self._rows.judged[some], False, 1)
        weights.start(views, trust=1.0)
        weights.fit(steps=4, tolerance=0.002)
        for view, own in zip(column.alone or [], views, strict=False):
            view.weight = own.weight
        return views[0].weight if column.alone is None else 1.0

    def _evidence_at(self, some: Ints) -> Array:
        """(chosen columns, rows, classes), centred; 0 where a column is not given."""
        evidence = np.empty((len(self._chosen), len(some), self._rows.n_classes), np.float32)
        for j, out in zip(self._chosen, evidence, strict=True):
            given, views, alone = self._columns[j]
            out[:] = evidence_of(views if alone is None else alone, some, len(out.T))
            out -= (out @ self._rows.prior.astype(np.float32))[:, None]
            out *= (self._scales[j] * given[some]).astype(np.float32)[:, None]
        return evidence

    def _overlaps(self) -> list[list[tuple[int, float]]]:
        """How much of one column's evidence another repeats, among rows of one class."""
        labels = self._rows.labels[self._rows.judged[self._some]]
        within = self._evidence.copy()
        for label in np.unique(labels):
            own = labels == label
            within[:, own] -= within[:, own].mean(axis=1, keepdims=True)
        within *= np.sqrt(self._rows.prior).astype(np.float32)
        flat = within.reshape(len(within), -1)
        covariance = flat @ flat.T
        shares = (covariance / (covariance.diagonal()[:, None] + 1e-9)).clip(0, 10)
        np.fill_diagonal(shares, 0)
        overlaps: list[list[tuple[int, float]]] = [[] for _ in self._columns]
        for j, own in zip(self._chosen, shares.astype(np.float64).round(3), strict=True):
            largest = np.argsort(-own, kind="stable")[:_MOST_OVERLAPS]
            overlaps[j] = [(self._chosen[k], own[k]) for k in largest if own[k] > _LEAST_OVERLAP]
        return overlaps
