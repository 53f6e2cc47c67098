"""Training on the rows of any source, learning more of them, and forgetting them."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from plainbayes.errors import CellError, DataError, ForgetError, SettingError
from plainbayes.model import file
from plainbayes.model.adapting_model import AdaptingModel
from plainbayes.model.choosing import extended, unsettled
from plainbayes.model.examples import Examples, new_model
from plainbayes.model.history import History
from plainbayes.model.model import Model
from plainbayes.model.schema import Schema
from plainbayes.model.settings import Settings
from plainbayes.sources.sampler import Sampler
from plainbayes.sources.source import Batch, Source, until_settled
from plainbayes.values.column import Column
from plainbayes.values.frame import Frame
from plainbayes.values.labels import Label
from plainbayes.values.near_matches import NOTHING_KNOWN

_FIRST_VALUES = 10_000  # that a column is guessed from, if the first rows leave it empty


class Recipe(NamedTuple):
    """`design(rows, families)` makes an empty model that suits some rows. It gets the first ones
    or, with a `seed`, a sample of them all. `adapts` is for a model that is tuned."""

    design: Callable[[Examples, Any], Model]
    seed: int | None = None
    adapts: bool = True


def train(
    source: Source, recipe: Recipe, threads: int, declared: Sequence[Label] | None = None
) -> Model:
    """A new model of all the rows.

    With `declared`, a list of classes that may be empty, more training is to follow. Without it
    these rows have all the classes, even those whose weights are 0.
    """

    def designed_and_counted() -> Model:
        rows = source.first_rows() if recipe.seed is None else _sample(source, recipe.seed)
        empty = _designed(source, recipe, rows._replace(notation=source.notation()), threads)
        empty.schema = replace(empty.schema, in_training=declared is not None)
        counting = _counted(source, empty, "Learning", threads, declared or ())
        model = counting.counts
        if not model.class_weights.any():
            raise _all_weightless()
        if declared is None and empty.settings.tuning and not model.schema.used:
            raise _all_ignored(model.schema)
        model.reads_like, weightless = None, counting.classes.difference(model.classes)
        if declared is None and weightless:  # scikit-learn's ensembles count on a column for each
            with suppress(SettingError):  # unless given priors leave them out
                empty.settings.prior(sorted(counting.classes), np.ones(len(counting.classes)))
                model.add(model.blank(list(weightless)))
        model.adopt(empty.settings)
        return model

    model = until_settled(designed_and_counted)
    # Late rows may have shown more of how they are written.
    shown, kinds = source.notation(), model.schema.notation.kinds
    styles = {name: kind for name, kind in shown.kinds.items() if kind.style}
    model.schema = replace(model.schema, notation=replace(shown, kinds={**kinds, **styles}))
    roles = {"weight_column": source.roles.weight, "group_column": source.roles.groups}
    named = {role: name for role, name in roles.items() if isinstance(name, str)}
    model.notes = model.notes | source.notes() | named
    model.history = History()
    return AdaptingModel.of(model, recipe.adapts) if model.settings.tuning else model


def learn(model: Model, source: Source, threads: int, declared: Sequence[Label] = ()) -> None:
    """Add all the rows or, if any is refused, none."""
    adapts = isinstance(model, AdaptingModel) and model.adapts
    stage = "Checking" if adapts else "Learning"
    counts = until_settled(lambda: _counted(source, model, stage, threads, declared)).counts
    if not (isinstance(model, AdaptingModel) and adapts):
        model.add(counts)
        return
    with model.lock:
        model.prepare_for(counts)
        for batch in source.batches("Learning"):
            with batch.located():
                model.learn_in_order(*batch.examples[:2], threads)


def forget(model: Model, source: Source, threads: int, check_only: bool = False) -> None:
    """Subtract all the rows or, if the model lacks any, none."""
    counting = until_settled(lambda: _counted(source, model, "Forgetting", threads))
    with model.lock:
        if isinstance(model, AdaptingModel) and model.corrections and not check_only:
            model.subtract(counting.counts, check_only=True)
            for batch in source.batches("Forgetting"):
                model.unlearn(*batch.examples[:2])
        model.subtract(counting.counts, check_only)


def holds(model: Model, source: Source, threads: int) -> bool:
    """Whether the model could forget all these rows."""
    with suppress(DataError, ForgetError):
        forget(model, source, threads, check_only=True)
        return True
    return False


def _sample(source: Source, seed: int) -> Examples:
    rows = source.gather(partial(Sampler, seed), "Sampling").examples()
    if rows is None:
        raise _all_weightless() if source.count else source.no_rows()
    return rows


def _designed(source: Source, recipe: Recipe, rows: Examples, threads: int) -> Model:
    try:
        return recipe.design(rows, source.families)
    except CellError as error:
        mistake = DataError(f"Column {error.column!r}: {error.problem}")
    # Its row was counted among those few. A plain model meets the same cell in its place.
    try:
        plain = new_model(rows, source.families, Settings())
    except CellError:
        raise mistake from None
    _counted(source, plain, "Reading", threads)
    raise mistake


def _all_weightless() -> DataError:
    return DataError("There are no rows to learn from: every weight is zero.")


def _all_ignored(schema: Schema) -> DataError:
    causes = [f"{name!r} ({schema.why(name) or 'as given'})" for name in schema.names[:9]]
    return DataError(
        f"There is nothing to learn from, since every column is ignored: {', '.join(causes)}. "
        "Add a column that says something of the label, or give one of these a family."
    )


def _counted(
    source: Source, model: Model, stage: str, threads: int, declared: Sequence[Label] = ()
) -> "Counting":
    """The rows, counted apart from the model."""
    with model.lock:
        blank = model.blank(declared)
    try:
        return source.gather(partial(Counting, blank, threads, model.lock, True), stage)
    except _FirstValuesCame:
        # Guessed batch by batch, a column could get another family in each.
        found = source.gather(partial(_FirstValues, blank.schema), "Reading").columns
        # The columns differ in length, which a guess does not mind.
        first_values = Frame(list(found), 0, list(found.values()).__getitem__)
        blank.schema = extended(blank.schema, first_values, blank.families)
        return source.gather(partial(Counting, blank, threads, model.lock, False), stage)


class _FirstValuesCame(Exception):
    """A column that has no family yet turns out to have values."""


class Counting:
    """Counts batches in a blank model. `lock` guards the model whose levels that one consults."""

    def __init__(self, blank: Model, threads: int, lock: Any, stops_for_values: bool) -> None:
        self.counts, self.classes = blank.blank(blank.declared), set[Label]()
        self._threads, self._lock, self._stops_for_values = threads, lock, stops_for_values

    def add(self, batch: Batch) -> None:
        """Count these rows."""
        frame, labels = batch.examples[:2]
        if self._stops_for_values:
            columns = map(frame.column, unsettled(self.counts.schema, frame))
            if any(column.kind != "empty" for column in columns):
                raise _FirstValuesCame
        with self._lock:
            self.counts.learn(frame, labels, self._threads)
        self.classes.update(labels.classes)

    def merge(self, other: Self) -> None:
        """Add the counts of other rows."""
        self.counts.add(other.counts)
        self.classes |= other.classes

    def __getstate__(self) -> dict[str, Any]:
        """As a file would hold it. Once it has counted, it has no more rows to read."""
        with self._lock:
            known = NOTHING_KNOWN if self.classes else self.counts.reads_like
            counts = file.content(self.counts), known, self.counts.declared
            return vars(self) | {"counts": counts, "_lock": nullcontext()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        content, known, declared = state["counts"]
        vars(self).update(state, counts=file.from_content(content))
        self.counts.reads_like, self.counts.declared = known, declared


class _FirstValues:
    """Gathers the first values of each column that a model has no family for."""

    def __init__(self, schema: Schema) -> None:
        self.columns: dict[Hashable, Column] = {}
        self._schema = schema

    def add(self, batch: Batch) -> None:
        frame = batch.examples.frame
        for position in unsettled(self._schema, frame):
            name, column = frame.names[position], frame.column(position)
            if column.kind != "empty" and len(self.columns.get(name, ())) < _FIRST_VALUES:
                some = column.take(np.flatnonzero(column.filled())[:_FIRST_VALUES])
                some.name = name
                self._extend(some.compact())

    def merge(self, later: Self) -> None:
        for column in later.columns.values():
            self._extend(column)

    def _extend(self, column: Column) -> None:
        if column.name in self.columns:
            column = self.columns[column.name].joined([column])
        self.columns[column.name] = column.take(slice(0, _FIRST_VALUES))
