"""Scoring the rows of any source, for every figure that compares a model with labels."""

from collections.abc import Iterator

import numpy as np

from plainbayes.base.arrays import Floats
from plainbayes.evaluation.evaluator import Evaluator
from plainbayes.model import scoring
from plainbayes.model.decision import as_array
from plainbayes.model.model import Model
from plainbayes.model.posterior import most_probable
from plainbayes.sources.source import Batch, Source
from plainbayes.values.labels import Labels


def scored(
    model: Model, source: Source, threads: int, stage: str = "Evaluating"
) -> Iterator[tuple[Batch, Labels, Floats]]:
    """Each batch, its labels read as the model's classes, and its posteriors."""
    for batch in source.batches(stage, len(model.log_prior())):
        with batch.located():
            frame, labels = batch.examples[:2]
            labels = model.known.classes.read_all(labels)
            posteriors = scoring.posteriors(model, frame, threads)
        yield batch, labels, posteriors
    if not source.count:
        raise source.no_rows("There are no labelled rows to evaluate.")


def measure(
    model: Model, source: Source, evaluator: Evaluator, threads: int, stage: str = "Evaluating"
) -> None:
    """Add the source's rows to an evaluator, which may have classes that the model lacks."""
    positions = {label: position for position, label in enumerate(evaluator.classes)}
    for batch, labels, own in scored(model, source, threads, stage):
        posteriors = own
        if model.classes != evaluator.classes:
            posteriors = np.zeros((len(own), len(positions)))
            posteriors[:, [positions[label] for label in model.classes]] = own
        with batch.located():
            loss = evaluator.loss and evaluator.loss.for_rows(batch.frame, model.schema)
        evaluator.add(posteriors, labels, loss)


def accuracy(model: Model, source: Source, threads: int) -> float:
    """The share of the rows' weight whose class is predicted rightly."""
    right = total = 0.0
    with model.lock:
        for _, labels, posteriors in scored(model, source, threads):
            predicted = as_array(model.classes)[most_probable(posteriors)]
            is_right = predicted == as_array(labels.classes)[labels.codes]
            right, total = right + np.sum(is_right * labels.weights), total + labels.totals.sum()
    return float(right / total)
