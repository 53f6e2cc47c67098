"""Cross-validation on the rows of any source."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from plainbayes.arrays import Array
from plainbayes.columns.labels import Label
from plainbayes.evaluation.evaluator import Evaluator
from plainbayes.evaluation.folds import Folds
from plainbayes.evaluation.measuring import scored
from plainbayes.model.model import Model
from plainbayes.notation.kinds import Notation
from plainbayes.sources.source import Batch, Source, until_settled

MOST_KEPT_BYTES = 128 << 20  # more rows than this are read again for each pass


class CrossValidation:
    """Making it reads the rows once, to deal them into folds."""

    def __init__(self, source: Source, n_folds: int, seed: int) -> None:
        self.source, self.n_folds = source, n_folds
        labels, self._kept = until_settled(self._census)
        if not labels:
            raise source.no_rows()
        self.counts: Counter[Label] = Counter()
        for own in labels:
            self.counts.update(dict(zip(own.classes, np.bincount(own.codes).tolist(), strict=True)))
        folds = Folds(self.counts, n_folds, seed)
        self.classes, self._fold_of = folds.classes, np.concatenate([*map(folds.dealer(), labels)])

    def run(
        self, train: Callable[[Source], Model], evaluator: Evaluator, threads: int
    ) -> list[float]:
        """Score each fold with a model of the others. Returns each fold's accuracy."""
        accuracies, positions = [], {label: j for j, label in enumerate(evaluator.classes)}
        for fold in range(self.n_folds):
            name = f"Fold {fold + 1} of {self.n_folds}"
            model = train(_Subset(self, self._fold_of != fold, name))
            test, correct = _Subset(self, self._fold_of == fold, name), evaluator.correct
            known = [positions[label] for label in model.classes]  # it may lack a rare class
            for _, labels, own in scored(model, test, threads, "Scoring"):
                posteriors = np.zeros((len(own), len(positions)))
                posteriors[:, known] = own
                evaluator.add(posteriors, labels)
            accuracies.append((evaluator.correct - correct) / test.count)
        return accuracies

    def batches(self) -> Iterator[Batch]:
        """All the rows."""
        return self.source.batches() if self._kept is None else iter(self._kept)

    def _census(self) -> tuple[list[Any], list[Batch] | None]:
        labels, kept, size = [], list[Batch](), 0
        for batch in self.source.batches():
            with batch.located():
                labels.append(batch.examples.labels)
            frame = batch.frame
            size += 16 * len(frame.names) * frame.n_rows + frame.text_sizes().sum()
            kept = [*kept, batch] if size <= MOST_KEPT_BYTES else []
        return labels, kept or None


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
            yield batch.take(np.flatnonzero(self._wanted[start:stop]))
