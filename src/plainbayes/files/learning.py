"""Training on, learning and forgetting rows that do not fit in memory."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain
from typing import Any, Protocol

import polars as pl

from plainbayes.columns.labels import Label
from plainbayes.errors import CellError, DataError
from plainbayes.files.batches import Batch
from plainbayes.files.progress import Progress, no_progress
from plainbayes.files.rows import Rows, until_typed
from plainbayes.model.model import Model
from plainbayes.model.settings import Settings
from plainbayes.model.training import Examples, new_model


class Sampler(Protocol):
    """Draws the sample that a tuned model is designed on."""

    def add(self, batch: pl.DataFrame, target: str) -> None: ...
    def examples(self) -> Examples: ...


def trained(
    rows: Rows,
    families: Any,
    blank_model: Callable[[Examples, Any], Model],
    new_sampler: Callable[[], Sampler] | None,
    threads: int,
    progress: Progress = no_progress,
) -> Model:
    """A new model of all the rows.

    `blank_model(examples, families)` gets the first batch or, with a sampler, a sample of all.
    """
    families = rows.families(families)

    def from_the_first_batch() -> Model:
        batches = rows.batches(progress, "Learning")
        if (first := next(batches, None)) is None:
            raise rows.no_rows()
        with first.located():
            model = blank_model(rows.examples(first), families)
        return _counted(model, rows, chain([first], batches), threads)

    def from_a_sample(sampler: Sampler) -> Model:
        for batch in rows.batches(progress, "Sampling"):
            with batch.located():
                table = batch.table.drop(rows.weight or ()).with_columns(batch.labels)
                sampler.add(table, batch.labels.name)
        if not rows.count:
            raise rows.no_rows()
        try:
            model = blank_model(sampler.examples(), families)
        except CellError as error:
            # Its row is the sample's. The plain model will meet the same cell in the file.
            trained(rows, families, _plain, None, threads)
            raise DataError(f"Column {error.column!r}: {error.problem}") from None
        return _counted(model, rows, rows.batches(progress, "Learning"), threads)

    model = until_typed(
        lambda: from_a_sample(new_sampler()) if new_sampler else from_the_first_batch()
    )
    model.notes = {**model.notes, **rows.notes()}
    model.adopt(model.settings)
    return model


def learn(
    model: Model, rows: Rows, threads: int, progress: Progress = no_progress,
    declared: Iterable[Label] = (),
) -> None:  # fmt: skip
    """Add all the rows, or, if any is refused, none."""
    more = _apart(model, rows, threads, progress, "Learning")
    more.declared = list(declared)
    model.add(more)


def forget(model: Model, rows: Rows, threads: int, progress: Progress = no_progress) -> None:
    """Subtract all the rows, or, if the model lacks any, none."""
    model.subtract(_apart(model, rows, threads, progress, "Forgetting"))


def _apart(model: Model, rows: Rows, threads: int, progress: Progress, stage: str) -> Model:
    return until_typed(
        lambda: _counted(model.blank(), rows, rows.batches(progress, stage), threads)
    )


def _counted(model: Model, rows: Rows, batches: Iterable[Batch], threads: int) -> Model:
    # Given priors are for all the classes, which the first batches may not have.
    settings, model.settings = model.settings, replace(model.settings, priors=None)
    for batch in batches:
        with batch.located():
            frame, labels, _ = rows.examples(batch)
            model.learn(frame, labels, threads)
    model.settings = settings
    return model


def _plain(first: Examples, families: Any) -> Model:
    return new_model(first, families, Settings())
