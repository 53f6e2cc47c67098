"""A model tried on labelled rows: its figures, and the mistakes that it was surest of."""

from collections.abc import Hashable
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.errors import SettingError
from plainbayes.evaluation.evaluator import Evaluator, scored
from plainbayes.model import scoring
from plainbayes.model.model import Model
from plainbayes.model.posterior import most_probable
from plainbayes.sources.source import Batch, Source
from plainbayes.sources.trainer import holds
from plainbayes.values.frame import Frame, SparseFrame
from plainbayes.values.labels import Labels

MOST_MISTAKES = 1000


class WrongRow(NamedTuple):
    """`log_doubt` is of the probability that was left for all the classes but the predicted."""

    log_doubt: float
    place: str
    truth: int  # by position
    posterior: Floats
    values: dict[Hashable, Any]  # in the columns that the model uses, and no others


class Trial:
    """It keeps `limit` mistakes, so its memory does not grow with the rows."""

    def __init__(self, model: Model, source: Source, limit: int, threads: int) -> None:
        if not isinstance(limit, int) or not 0 <= limit <= MOST_MISTAKES:
            raise SettingError(f"mistakes must be from 0 to {MOST_MISTAKES:,}, not {limit!r}.")
        self.model, self.limit, self.threads = model, limit, threads
        self.evaluator = Evaluator(model.classes)
        self.wrong_rows: list[WrongRow] = []
        for batch, labels, posteriors in scored(model, source, threads):
            self._add(batch, labels, posteriors)
        self.remarks = source.remarks()
        # They are the very rows that the model holds if they are as many, and it could forget them.
        is_as_many = self.evaluator.rows == model.class_weights.sum()
        self.were_learned = is_as_many and holds(model, source, threads)

    def _add(self, batch: Batch, labels: Labels, posteriors: Floats) -> None:
        """Of mistakes that were scored just alike, only the first is kept."""
        frame = batch.examples.frame
        self.evaluator.add(posteriors, labels)
        truth, predicted = self.evaluator.positions(labels), most_probable(posteriors)
        if not self.limit:
            return
        wrong = np.flatnonzero((predicted != truth) & (truth < len(self.model.classes)))
        log_doubts, kept = self._log_doubts(frame, wrong, posteriors, predicted), self.wrong_rows
        seen = {(row.log_doubt, row.truth, row.posterior.tobytes()) for row in kept}
        for at in np.argsort(log_doubts, kind="stable"):
            row, log_doubt = int(wrong[at]), float(log_doubts[at])
            if len(kept) == self.limit and log_doubt >= kept[-1].log_doubt:
                break
            key = log_doubt, int(truth[row]), posteriors[row].tobytes()
            if log_doubt == -np.inf or key not in seen:
                seen.add(key)
                values = self._values(frame, row)
                kept.append(
                    WrongRow(log_doubt, _where(batch, row), key[1], posteriors[row].copy(), values)
                )
                kept.sort(key=lambda row: row.log_doubt)
                del kept[self.limit :]

    def _log_doubts(self, frame: Frame, rows: Ints, posteriors: Floats, predicted: Ints) -> Floats:
        others = posteriors[rows]
        others[np.arange(len(rows)), predicted[rows]] = 0  # 1 - p would round to 0 too soon
        doubts = others.sum(axis=1)
        log_doubts = np.log(doubts, np.full(len(rows), -np.inf), where=doubts > 0)
        if len(sure := rows[doubts == 0]):  # as with a long document: only logs tell these apart
            logs = scoring.log_posteriors(self.model, frame.take(sure), self.threads)
            logs[np.arange(len(sure)), predicted[sure]] = -np.inf
            log_doubts[doubts == 0] = np.logaddexp.reduce(logs, axis=1)
        return log_doubts

    def _values(self, frame: Frame, row: int) -> dict[Hashable, Any]:
        values: dict[Hashable, Any] = {}
        for part in self.model.schema.found(frame):
            if isinstance(part, SparseFrame):
                cells = part.matrix[[row]].toarray()[0].tolist()
            else:
                cells = [
                    part.column(j).values(slice(row, row + 1))[0] for j in range(len(part.names))
                ]
            values.update(zip(part.names, cells, strict=True))
        return values


def _where(batch: Batch, row: int) -> str:
    if batch.is_from_file and batch.place:
        return PurePath(batch.place(row)).name  # a reader has no need of our folders
    return batch.place(row) if batch.place else f"Row {row:,}, counting from 0"
