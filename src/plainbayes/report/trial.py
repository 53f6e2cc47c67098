"""A model tried on labelled rows: its figures, and the mistakes that it was surest of."""

from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from plainbayes.arrays import Floats, Ints
from plainbayes.columns.frame import Frame, SparseFrame
from plainbayes.columns.labels import Labels, as_labels
from plainbayes.errors import DataError, ForgetError, SettingError
from plainbayes.evaluation.evaluator import Evaluator
from plainbayes.model import scoring
from plainbayes.model.model import Model
from plainbayes.model.training import examples

if TYPE_CHECKING:
    from plainbayes.files.progress import Progress
    from plainbayes.files.rows import Rows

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

    def __init__(self, model: Model, limit: int, threads: int) -> None:
        if not isinstance(limit, int) or not 0 <= limit <= MOST_MISTAKES:
            raise SettingError(f"mistakes must be from 0 to {MOST_MISTAKES:,}, not {limit!r}.")
        self.model, self.limit, self.threads = model, limit, threads
        self.evaluator = Evaluator(model.classes)
        self.wrong_rows: list[WrongRow] = []
        self.remarks: list[str] = []
        self.were_learned = False  # whether these are the very rows that the model holds

    @classmethod
    def of_table(cls, model: Model, X: Any, y: Any, limit: int, threads: int) -> "Trial":
        """With no `y`, the labels are in the column that the model's own came from."""
        trial, frame = cls(model, limit, threads), model.schema.frame(X)
        if y is None and (model.target is None or model.target not in frame.names):
            raise DataError("The rows need labels: give y, or the name of their column.")
        frame, labels, _ = examples(frame, model.target if y is None else y)
        trial.add(frame, labels, lambda row: f"Row {row:,}, counting from 0")
        trial._compare([(frame, labels)])
        return trial

    @classmethod
    def of_rows(
        cls, model: Model, rows: "Rows", limit: int, threads: int, progress: "Progress"
    ) -> "Trial":
        """From rows that come in batches."""
        from plainbayes.files.cells import place
        from plainbayes.files.rows import until_typed

        def tried() -> Trial:
            trial = cls(model, limit, threads)
            for batch in rows.batches(progress, "Evaluating"):

                def where(row: int, places: Any = batch.places) -> str:
                    return PurePath(place(places, row)).name  # a reader has no need of our folders

                with batch.located():
                    trial.add(rows.frame(batch), as_labels(batch.labels, None, len(batch)), where)
            return trial

        trial = until_typed(tried)
        if not trial.evaluator.rows:
            raise rows.no_rows()
        trial.remarks = rows.remarks()
        trial._compare(rows.examples(batch)[:2] for batch in rows.batches(progress, "Comparing"))
        return trial

    def add(self, frame: Frame, labels: Labels, where: Callable[[int], str]) -> None:
        """Score some rows. Of mistakes that were scored just alike, only the first is kept."""
        posteriors = scoring.posteriors(self.model, frame, self.threads)
        truth, predicted = self.evaluator.judge(posteriors, labels)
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
                kept.append(WrongRow(log_doubt, where(row), key[1], posteriors[row].copy(), values))
                kept.sort(key=lambda row: row.log_doubt)
                del kept[self.limit :]

    def _compare(self, batches: Iterable[tuple[Frame, Labels]]) -> None:
        """They are the model's rows if they are as many, and it could forget them all."""
        if self.evaluator.rows != self.model.class_weights.sum():
            return
        counted = self.model.blank()
        with suppress(DataError, ForgetError):
            for frame, labels in batches:
                counted.learn(frame, labels, self.threads)
            self.model.subtract(counted, check_only=True)
            self.were_learned = True

    def _log_doubts(self, frame: Frame, rows: Ints, posteriors: Floats, predicted: Ints) -> Floats:
        others = posteriors[rows]
        others[np.arange(len(rows)), predicted[rows]] = 0  # 1 - p would round to 0 too soon
        doubts = others.sum(axis=1)
        log_doubts = np.log(doubts, np.full(len(rows), -np.inf), where=doubts > 0)
        if len(sure := rows[doubts == 0]):  # as with a long document: only logs tell these apart
            some = frame.take(sure)
            some.is_documents = frame.is_documents
            logs = scoring.log_posteriors(self.model, some, self.threads)
            logs[np.arange(len(sure)), predicted[sure]] = -np.inf
            log_doubts[doubts == 0] = np.logaddexp.reduce(logs, axis=1)
        return log_doubts

    def _values(self, frame: Frame, row: int) -> dict[Hashable, Any]:
        values: dict[Hashable, Any] = {}
        for part in self.model.schema.select(frame):
            if isinstance(part, SparseFrame):
                cells = part.matrix[[row]].toarray()[0].tolist()
            else:
                cells = [
                    part.column(j).values(slice(row, row + 1))[0] for j in range(len(part.names))
                ]
            values.update(zip(part.names, cells, strict=True))
        return values
