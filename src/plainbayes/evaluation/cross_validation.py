"""Cross-validation on the rows of any source."""

from collections.abc import Callable, Iterator

import numpy as np

from plainbayes.base.arrays import Array
from plainbayes.errors import DataError
from plainbayes.evaluation.evaluator import Evaluator
from plainbayes.evaluation.measuring import measure
from plainbayes.model.choosing import guessed
from plainbayes.model.examples import Examples
from plainbayes.model.model import Model
from plainbayes.sources.source import Batch, Source, until_settled
from plainbayes.tuning.copies import Trait, row_traits
from plainbayes.tuning.folds import row_folds
from plainbayes.values.frame import Frame
from plainbayes.values.kinds import Notation

MOST_KEPT_BYTES = 128 << 20  # larger files are read again, and searched for exact copies only


class CrossValidation:
    """Making it reads the rows once, to deal them into folds."""

    def __init__(self, source: Source, n_folds: int, seed: int) -> None:
        self.source, self.n_folds = source, n_folds
        rows, traits, hashes, self._kept = until_settled(self._census)
        self.classes = rows.labels.classes
        self.counts = dict(zip(self.classes, np.bincount(rows.labels.codes).tolist(), strict=True))
        self.folds = row_folds(rows, traits, hashes, n_folds, seed)

    def run(
        self, train: Callable[[Source], Model], evaluator: Evaluator, threads: int
    ) -> list[float]:
        """Score each fold with a model of the others. Returns each fold's accuracy."""
        accuracies = []
        for fold in range(self.n_folds):
            name = f"Fold {fold + 1} of {self.n_folds}"
            model = train(_Subset(self, self.folds.train(fold), name))
            correct, rows = evaluator.correct, evaluator.rows
            measure(
                model, _Subset(self, self.folds.test(fold), name), evaluator, threads, "Scoring"
            )
            if evaluator.rows > rows:
                accuracies.append((evaluator.correct - correct) / (evaluator.rows - rows))
        return accuracies

    def batches(self) -> Iterator[Batch]:
        """All the rows."""
        return self.source.batches() if self._kept is None else iter(self._kept)

    def _census(self) -> tuple[Examples, list[Trait], Array, list[Batch] | None]:
        """The rows without their columns, their traits and hashes, and the batches if they fit."""
        source = self.source
        schema = guessed(source.first_rows().frame, source.families, source.notation())
        parts, hashes, kept, size = [], [], list[tuple[Batch, list[Trait]]](), 0
        for batch in source.batches():
            with batch.located():
                rows, frame = batch.examples, batch.frame
                traits, own = row_traits(rows.frame, schema)
            hashes.append(own)
            parts.append(rows._replace(frame=Frame([], frame.n_rows, [].__getitem__)).joined([]))
            size += 16 * len(frame.names) * frame.n_rows + frame.text_sizes().sum()
            kept = [*kept, (batch, traits)] if size <= MOST_KEPT_BYTES else []
        traits = [
            pieces[0]._replace(values=np.concatenate([piece.values for piece in pieces]))
            for pieces in zip(*(own for _, own in kept), strict=True)
        ]
        whole = parts[0].joined(parts[1:])._replace(notation=source.notation())
        return whole, traits, np.concatenate(hashes), [batch for batch, _ in kept] or None


class _Subset(Source):
    """The rows that `wanted` marks."""

    def __init__(self, whole: CrossValidation, wanted: Array, name: str) -> None:
        super().__init__(whole.source.roles, whole.source.families)
        self._whole, self._wanted = whole, wanted
        self.progress = lambda stage, done: whole.source.progress(f"{name}: {stage.lower()}", done)

    def notation(self) -> Notation:
        return self._whole.source.notation()

    def _read(self) -> Iterator[Batch]:
        stop = 0
        for batch in self._whole.batches():
            start, stop = stop, stop + batch.frame.n_rows
            if stop > len(self._wanted):
                raise DataError("The rows changed while they were being read.")
            yield batch.take(np.flatnonzero(self._wanted[start:stop]))
