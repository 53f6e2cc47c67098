"""Cross-validation on the rows of any source."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from plainbayes.base.arrays import Array
from plainbayes.errors import DataError
from plainbayes.evaluation.evaluator import Evaluator
from plainbayes.evaluation.result import Evaluation
from plainbayes.model.model import Model
from plainbayes.model.schema import guessed
from plainbayes.sources.source import Batch, Examples, Source, until_settled
from plainbayes.tuning.copies import Trait, row_traits
from plainbayes.tuning.folds import row_folds
from plainbayes.values.frame import Frame
from plainbayes.values.notation import Notation

MOST_KEPT_BYTES = 128 << 20  # larger files are read again, and searched for exact copies only


class CrossValidation:
    """Making it reads the rows once, to deal them into folds."""

    def __init__(self, source: Source, n_folds: int, seed: int) -> None:
        self.source = source
        rows, traits, hashes = until_settled(self._census)
        self.classes = rows.labels.classes
        is_lone = np.bincount(rows.labels.codes) == 1
        self.lone_classes = list(compress(self.classes, is_lone))
        self.folds = row_folds(rows, traits, hashes, n_folds, seed)

    def run(self, train: Callable[[Source], Model], evaluator: Evaluator) -> Evaluation:
        """Score each fold with a model of the others."""
        accuracies = []
        for fold in range(self.folds.n_folds):
            name = f"Fold {fold + 1} of {self.folds.n_folds}"
            model = train(_Subset(self, self.folds.train(fold), name))
            correct, rows = evaluator.correct, evaluator.rows
            evaluator.measure(model, _Subset(self, self.folds.test(fold), name), "Scoring")
            if evaluator.rows > rows:
                accuracies.append((evaluator.correct - correct) / (evaluator.rows - rows))
        return replace(evaluator.result(), fold_accuracies=accuracies)

    def _census(self) -> tuple[Examples, list[Trait], Array]:
        """The rows without their columns, their hashes, and their traits if the rows are kept."""
        source = self.source
        schema = guessed(source.first_rows().frame, source.families, source.notation())
        parts, hashes, traits, size = [], [], [], 0
        self.kept: list[Batch] = []
        for batch in source.batches():
            frame = batch.frame
            with batch.located():
                batch_traits, batch_hashes = row_traits(batch.examples.frame, schema)
            no_columns = Frame([], frame.n_rows, [].__getitem__)
            parts.append(batch.examples._replace(frame=no_columns).joined([]))
            hashes.append(batch_hashes)
            traits.append(batch_traits)
            self.kept.append(batch)
            size += 16 * len(frame.names) * frame.n_rows + frame.text_sizes().sum()
            if size > MOST_KEPT_BYTES:
                self.kept, traits = [], []
        whole_traits = [
            pieces[0]._replace(values=np.concatenate([piece.values for piece in pieces]))
            for pieces in zip(*traits, strict=True)
        ]
        rows = parts[0].joined(parts[1:])._replace(notation=source.notation())
        return rows, whole_traits, np.concatenate(hashes)


class _Subset(Source):
    """The rows for which `wanted` is true."""

    def __init__(self, whole: CrossValidation, wanted: Array, name: str) -> None:
        super().__init__(whole.source.roles, whole.source.families)
        self._whole, self._wanted = whole, wanted
        self.progress = lambda stage, done: whole.source.progress(f"{name}: {stage.lower()}", done)

    def notation(self) -> Notation:
        return self._whole.source.notation()

    def _read(self) -> Iterator[Batch]:
        stop = 0
        for batch in self._whole.kept or self._whole.source.batches():
            start, stop = stop, stop + batch.frame.n_rows
            if stop > len(self._wanted):
                raise DataError("The rows changed while they were being read.")
            yield batch.take(np.flatnonzero(self._wanted[start:stop]))
