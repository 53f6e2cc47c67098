"""Training on the rows of any source, learning more of them, and forgetting them."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np

from plainbayes.errors import CellError, DataError, ForgetError, SettingError
from plainbayes.model.history import History
from plainbayes.model.learner import Learner
from plainbayes.model.model import Model, Settings
from plainbayes.model.schema import Schema, extended, guessed, unsettled
from plainbayes.model.tallies import CountedRows, Tallies, counted
from plainbayes.sources.sampler import Sampler
from plainbayes.sources.source import Batch, Examples, Source, until_settled
from plainbayes.values.column import Column, shown
from plainbayes.values.frame import Frame
from plainbayes.values.guess import tag_separator
from plainbayes.values.labels import SEVERAL_LABELS, Label, sorted_classes
from plainbayes.values.readers import NOTHING_KNOWN, Known

_ALL_WEIGHTLESS = "There are no rows to learn from: every weight is zero."
_FIRST_VALUES = 10_000  # that a column is guessed from, if the first rows leave it empty


class Recipe(NamedTuple):
    """`design(rows, families)` makes an empty model that suits some rows. It gets the first ones
    or, with a `seed`, a sample of them all. `adapts` is for a model that is tuned."""

    design: Callable[[Examples, Any], Model]
    seed: int | None = None
    adapts: bool = True


def new_model(first: Examples, families: Any, settings: Settings) -> Model:
    """An empty model whose schema is guessed from its first rows."""
    if not first.frame.n_rows:
        raise DataError("There are no rows to learn from: 0 sample(s) were given.")
    if not first.labels.totals.any():
        raise DataError(_ALL_WEIGHTLESS)
    texts = [label for label in first.labels.classes if isinstance(label, str)]
    if separator := tag_separator(texts):  # Action|Comedy would make a class of each mixture
        example = next(text for text in texts if separator in text)
        raise DataError(
            f"The target's value {shown(example)} {SEVERAL_LABELS} If each mixture is meant to be "
            f"a class, write it with another mark than {separator!r}, such as '+'."
        )
    model = Model(guessed(first.frame, families, first.notation), settings, families)
    model.target = first.target
    return model


def train(
    source: Source, recipe: Recipe, threads: int, declared: Sequence[Label] | None = None
) -> Model:
    """A new model of all the rows.

    With `declared`, a list of classes that may be empty, more training is to follow. Without it
    these rows have all the classes, even those whose weights are 0.
    """

    def designed_and_counted() -> tuple[Model, Tallies]:
        rows = source.first_rows() if recipe.seed is None else _sample(source, recipe.seed)
        model = _designed(source, recipe, rows._replace(notation=source.notation()), threads)
        model.schema = replace(model.schema, in_training=declared is not None)
        return model, _count(
            model, model.known_to_learning(declared or ()), source, "Learning", threads
        )

    model, counts = until_settled(designed_and_counted)
    if not counts.class_weights.any():
        raise DataError(_ALL_WEIGHTLESS)
    if declared is None and model.settings.tuning and not counts.schema.used:
        raise _all_ignored(counts.schema)
    if declared is None:
        with suppress(SettingError):  # given priors may leave out the classes with no weight
            model.settings.check_priors(counts.classes)
            # scikit-learn's ensembles count on a column for each.
            declared = list(compress(counts.classes, counts.class_weights == 0))
    # Late rows may have shown more of how they are written.
    written = source.notation()
    styles = {name: kind for name, kind in written.kinds.items() if kind.style}
    notation = replace(written, kinds={**counts.schema.notation.kinds, **styles})
    model.schema = counts.schema = replace(counts.schema, notation=notation)
    model.change(CountedRows(counts, declared or ()))
    roles = {"weight_column": source.roles.weight, "group_column": source.roles.groups}
    named = {role: name for role, name in roles.items() if isinstance(name, str)}
    model.notes = model.notes | source.notes() | named
    model.history = History()
    if model.settings.tuning:
        model.learner = Learner(model, recipe.adapts)
    return model


def read_rows(
    model: Model, source: Source, sign: int, threads: int, declared: Sequence[Label] = ()
) -> CountedRows:
    """All the source's rows, for the model to learn or, with a sign of -1, to forget."""
    with model.lock:
        known = model.known_to_learning(declared).for_batch()
    stage = first_stage = "Learning" if sign > 0 else "Forgetting"
    if sign < 0 or model.adapts:  # a learner knows a new level only as it is spelled, at first
        known = known._replace(new_levels=None)
    if sign > 0 and model.adapts:
        first_stage = "Checking"
    counts = until_settled(partial(_count, model, known, source, first_stage, threads))
    return CountedRows(
        counts, declared, lambda: (b.examples[:2] for b in source.batches(stage)), threads
    )


def holds(model: Model, source: Source, threads: int) -> bool:
    """Whether the model could forget all these rows. The caller holds its lock."""
    with suppress(DataError, ForgetError):
        model.prepare(read_rows(model, source, -1, threads), -1)
        return True
    return False


def _sample(source: Source, seed: int) -> Examples:
    rows = source.gather(partial(Sampler, seed), "Sampling").examples()
    if rows is None:
        raise DataError(_ALL_WEIGHTLESS) if source.count else source.no_rows()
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
    _count(plain, NOTHING_KNOWN, source, "Reading", threads)
    raise mistake


def _all_ignored(schema: Schema) -> DataError:
    causes = [f"{name!r} ({schema.why(name) or 'as given'})" for name in schema.names[:9]]
    return DataError(
        f"There is nothing to learn from, since every column is ignored: {', '.join(causes)}. "
        "Add a column that says something of the label, or give one of these a family."
    )


def _count(model: Model, known: Known, source: Source, stage: str, threads: int) -> Tallies:
    """The rows, counted apart from the model."""
    schema, counting = model.schema, partial(Counting, known, model.lock, threads)
    found = source.gather(partial(counting, schema), stage)
    # Guessed batch by batch, a column could get another family in each. So those that had no family
    # are guessed now, from columns that may differ in length, and the rows are counted again.
    columns = found.first_values
    grown = extended(
        schema, Frame(list(columns), 0, [*columns.values()].__getitem__), model.families
    )
    if grown is not schema:
        found = source.gather(partial(counting, grown), stage)
    return found.counts


class Counting:
    """Counts batches, here or in other processes. `lock` guards the tallies that `known` shows.

    It also gathers the first values of each column that has no family yet.
    """

    def __init__(self, known: Known, lock: Any, threads: int, schema: Schema) -> None:
        self.counts = Tallies(schema)
        self.first_values: dict[Hashable, Column] = {}
        self._known, self._lock, self._threads = known, lock, threads

    def add(self, batch: Batch) -> None:
        """Count these rows."""
        frame, labels = batch.examples[:2]
        with self._lock:
            self._absorb(counted(self.counts.schema, frame, labels, self._known, self._threads))
        for position in unsettled(self.counts.schema, frame):
            name, column = frame.names[position], frame.column(position)
            if column.stored != "empty" and len(self.first_values.get(name, ())) < _FIRST_VALUES:
                self._gather(name, column.take(np.flatnonzero(column.filled())))

    def merge(self, later: Self) -> None:
        """Take in what another has counted."""
        self._absorb(later.counts)
        for name, column in later.first_values.items():
            self._gather(name, column)

    def _absorb(self, counts: Tallies) -> None:
        classes = sorted_classes([*self.counts.classes, *counts.classes])
        self.counts.absorb(counts, self.counts.schema_with(counts), classes)

    def _gather(self, name: Hashable, column: Column) -> None:
        if name in self.first_values:
            column = self.first_values[name].joined([column])
        self.first_values[name] = column.take(slice(0, _FIRST_VALUES)).compact()
        self.first_values[name].name = name

    def __getstate__(self) -> dict[str, Any]:
        """Once it has counted, it has no more rows to read."""
        known = NOTHING_KNOWN if self.counts.classes else self._known
        return vars(self) | {"_known": known, "_lock": nullcontext()}
