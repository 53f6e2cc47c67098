"""Rows that can be gone through any number of times, a batch at a time, and watched meanwhile."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from numbers import Integral
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from plainbayes.base.arrays import ONES, Array, Ints, frozen, is_instance, one_ahead
from plainbayes.base.phrases import listed
from plainbayes.errors import CellError, DataError, UnreadableCell
from plainbayes.model.decision import Loss
from plainbayes.model.model import Model
from plainbayes.model.schema import first_rows, hint
from plainbayes.values.adapters import as_column, as_frame
from plainbayes.values.column import Column, level_text, shown
from plainbayes.values.frame import Frame, MatrixFrame, SparseFrame
from plainbayes.values.guess import rows_to_guess_from
from plainbayes.values.labels import Labels, as_labels, sorted_classes
from plainbayes.values.notation import Notation

Result = TypeVar("Result")
SomeGatherer = TypeVar("SomeGatherer", bound="Gatherer")
_MOST_SCORES = 1 << 22  # rows × classes in a batch
_NO_ROWS = "There are no rows to learn from: 0 sample(s) were given."

_GLANCE, _LOOK = 11, 100  # rows of a batch
_FEWEST_WITH_GAPS = 5  # fewer rows may leave columns out on purpose
_SURPRISE = math.log(20)  # chance must give such rows less than one time in twenty
_MOST_LEVELLED = 100  # in a wider array, a glance at each column would cost more than the answer
_MOST_LISTED, _MOST_NAMED = 1000, 10


class Examples(NamedTuple):
    """Rows with their labels. `target` names the labels' column, if they had one."""

    frame: Frame
    labels: Labels
    target: Hashable
    groups: Column | None = None  # rows with the same value belong together, as one customer's do
    time: Column | None = None
    notation: Notation = Notation()  # what their source knows of how they were written

    def take(self, rows: Ints | slice) -> "Examples":
        """Just these rows."""
        groups, time = (c if c is None else c.take(rows) for c in (self.groups, self.time))
        frame, labels = self.frame.take(rows), self.labels.take(rows)
        return self._replace(frame=frame, labels=labels, groups=groups, time=time)

    def joined(self, others: Sequence["Examples"]) -> "Examples":
        """These rows and then the others', with no hold on the batches that they came in."""
        every = [self, *others]

        def column(parts: list[Any]) -> Column | None:
            return parts[0] if parts[0] is None else parts[0].joined(parts[1:]).compact()

        return self._replace(
            frame=self.frame.joined([other.frame for other in others]),
            labels=_joined_labels([part.labels for part in every]),
            groups=column([part.groups for part in every]),
            time=column([part.time for part in every]),
        )


def examples(
    frame: Frame, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
) -> Examples:
    """Rows with what goes with them, each of which may be the name of a column.

    That column then leaves the frame, unless it is the time.
    """
    target = getattr(y, "name", None) or None
    if isinstance(y, str | Integral):
        target = y
        frame, y = _take_column(frame, y, "label")
    if isinstance(sample_weight, str):
        frame, sample_weight = _take_column(frame, sample_weight, "weight")
    if isinstance(time, str | Integral):
        time = _take_column(frame, time, "time")[1]
    if isinstance(groups, str | Integral):
        frame, groups = _take_column(frame, groups, "group")
    return Examples(
        frame,
        as_labels(y, sample_weight, frame.n_rows),
        target if isinstance(target, str | int) else None,
        _beside(frame, groups, "groups"),
        _beside(frame, time, "time"),
    )


def _take_column(frame: Frame, name: Any, role: str) -> tuple[Frame, Any]:
    if name not in frame.names:
        raise DataError(f"There is no {role} column {name!r}." + hint(name, frame.names))
    position = frame.names.index(name)
    others = [j for j in range(len(frame.names)) if j != position]
    return frame.select(others, [frame.names[j] for j in others]), frame.column(position)


def _beside(frame: Frame, values: Any, role: str) -> Column | None:
    if values is None:
        return None
    column = as_column(role, values)
    if len(column) != frame.n_rows:
        raise DataError(f"X has {frame.n_rows} rows but {role} has {len(column)} values.")
    return column


def _joined_labels(parts: list[Labels]) -> Labels:
    classes = sorted_classes(label for part in parts for label in part.classes)
    position = {label: code for code, label in enumerate(classes)}
    renumbered = [np.array([position[c] for c in p.classes], np.int32)[p.codes] for p in parts]
    weights = np.concatenate([np.broadcast_to(p.weights, len(p.codes)) for p in parts])
    weights = ONES if (weights == 1).all() else frozen(weights)
    whole = Labels(classes, np.concatenate(renumbered), weights, np.zeros(0), parts[0].are_read)
    return whole.take(slice(None))


class Roles(NamedTuple):
    """What goes with the rows. Each is a column's name or, in memory, a value for each row."""

    target: Any = None
    weight: Any = None
    groups: Any = None
    time: Any = None


class Question(NamedTuple):
    """What is asked of a model about each row.

    `ask(model, X, threads)` gives each row a value for each of `choices`, or a table of them. If
    the answer has a `name`, it gives the position of one choice instead.
    """

    ask: Callable[[Model, Any, int], Array]
    choices: Array
    name: str | None = None

    def answer(self, model: Model, X: Any, threads: int) -> Array:
        """The answer for rows in memory."""
        found = self.ask(model, X, threads)
        return self.choices[found] if self.name else found


class ReadAgain(DataError):
    """A late cell showed a guess to be wrong. It has been amended, so the work can start over."""


@dataclass
class Batch:
    """Some of a source's rows, with the columns that `roles` names still among them."""

    frame: Frame
    roles: Roles
    place: Callable[[int], str] | None = None  # where a row is, unless its number says it all
    done: float = 1.0  # the share of the source up to here
    kept: Any = None  # a polars frame of cells that the user wants copied out
    is_from_file: bool = False  # then its labels are read already, and errors may name flags

    @cached_property
    def examples(self) -> Examples:
        """The rows with their labels and weights."""
        found = examples(self.frame, *self.roles)
        return found._replace(labels=found.labels._replace(are_read=self.is_from_file))

    def take(self, rows: Ints) -> "Batch":
        """Just these rows."""
        place = self.place or "Row {}".format
        some = replace(self, frame=self.frame.take(rows), place=lambda row: place(int(rows[row])))
        some.kept = self.kept[rows] if self.kept is not None and self.kept.width else None
        if self.roles.target is not None:
            some.examples = self.examples.take(rows)
        return some

    def add_to(self, gatherer: SomeGatherer) -> SomeGatherer:
        """The gatherer, having taken in these rows."""
        if self.frame.n_rows:
            with self.located():
                gatherer.add(self)
        return gatherer

    def located(self) -> AbstractContextManager[None]:
        """In this context, an error about a cell says where the cell is."""
        return located(self.place, self.is_from_file)


@contextmanager
def located(place: Callable[[int], str] | None, has_flags: bool = False) -> Iterator[None]:
    """Restate a CellError's row as its place."""
    try:
        yield
    except CellError as error:
        if place is None:
            raise
        flags = f" {error.flags}" if has_flags and isinstance(error, UnreadableCell) else ""
        problem = f"{place(error.row)}, column {error.column!r}: {error.problem}{flags}"
        raise DataError(problem) from error


class Gatherer(Protocol):
    """Sums up batches. One that can also `merge` another may be sent to where the rows are."""

    def add(self, batch: Batch) -> None: ...


class Source:
    """Rows in batches. A subclass reads them or, if they lie elsewhere, has the work done there."""

    has_threads = False  # whether it works on several batches at once

    def __init__(self, roles: Roles, families: Any = None) -> None:
        self.roles, self.families = roles, families  # under the names that the batches have
        # It hears what is being done, and the share of that which is done.
        self.progress: Callable[[str, float], None] = lambda stage, done: None
        self.count = 0  # the rows of the last pass
        self.watch: Watch | None = None  # which hears of each batch once it has been used
        self._begun: Iterator[Batch] | None = None

    def _read(self) -> Iterator[Batch]:
        """Each batch in turn."""
        raise NotImplementedError

    def batches(self, stage: str = "Reading", n_scores: int = 1) -> Iterator[Batch]:
        """The batches that have rows, in order, short enough to keep `n_scores` numbers a row."""
        pending = self._begun or self._read()
        self._begun, self.count = None, 0
        most = max(_MOST_SCORES // n_scores, 1)
        self.progress(stage, 0.0)
        for batch in pending:
            n_rows = batch.frame.n_rows
            self.count += n_rows
            if n_scores > 1 and n_rows > most:
                yield from map(batch.take, np.array_split(np.arange(n_rows), -(-n_rows // most)))
            elif n_rows:
                yield batch
            if self.watch:
                self.watch.add(batch.frame)
            self.progress(stage, batch.done)

    def first_rows(self) -> Examples:
        """Enough rows to guess a schema from. The next pass goes on from them."""
        rest = self._read()
        first = self._enough(rest)
        self._begun = chain(first, rest)
        return joined([batch.examples for batch in first])

    def _enough(self, batches: Iterable[Batch]) -> list[Batch]:
        """The first batches that have rows, until a schema can be guessed from them."""
        first, parts = [], []
        n_rows = wanted = 0
        for batch in batches:
            if batch.frame.n_rows:
                first.append(batch)
                with batch.located():
                    parts.append(batch.examples)
                n_rows += batch.frame.n_rows
            if n_rows >= 128:  # which show how large a row is
                wanted = wanted or rows_to_guess_from(joined(parts).frame)
                if n_rows >= wanted:
                    break
        if not first:
            raise self.no_rows()
        return first

    def gather(self, new: Callable[[], SomeGatherer], stage: str) -> SomeGatherer:
        """A `new()` gatherer that has taken in every row."""
        gatherer = new()
        for batch in self.batches(stage):
            batch.add_to(gatherer)
        return gatherer

    def answers(self, question: Question, model: Model, threads: int) -> Any:
        """The answer for every row."""
        found = [question.answer(model, Frame([], 0, [].__getitem__), threads)]
        for batch in self.batches("Predicting"):
            with batch.located():
                found.append(question.answer(model, batch.frame, threads))
        return np.concatenate(found)

    def watched(self, model: Model) -> Self:
        """Itself, now taking note of how its rows differ from those that the model learned."""
        self.watch = Watch(model)
        return self

    def unfamiliar(self) -> list[str]:
        """Warnings about the rows that were watched."""
        return self.watch.warnings() if self.watch else []

    def notation(self) -> Notation:
        """What the rows so far have shown of how they are written."""
        return Notation()

    def notes(self) -> dict[str, Any]:
        """For `Model.notes`: what helps to find the columns of later rows."""
        return {}

    def remarks(self) -> list[str]:
        """What the user should hear about the last pass."""
        return []

    def no_rows(self, message: str = _NO_ROWS) -> DataError:
        """The error for when the last pass gave none."""
        return DataError(message)


class InMemory(Source):
    """A frame, which is one batch."""

    def __init__(self, batch: Batch, families: Any) -> None:
        super().__init__(batch.roles, families)
        self._batch = batch

    def _read(self) -> Iterator[Batch]:
        yield self._batch

    def first_rows(self) -> Examples:
        return self._batch.examples

    def answers(self, question: Question, model: Model, threads: int) -> Any:
        answers = question.answer(model, self._batch.frame, threads)
        if self.watch:
            self.watch.add(self._batch.frame)
        return answers


class _Query(Source):
    """A polars LazyFrame, which is typed already. It is run afresh for each pass."""

    def __init__(self, query: Any, roles: Roles, families: Any) -> None:
        super().__init__(roles, families)
        self._query = query

    def _read(self) -> Iterator[Batch]:
        from plainbayes.files.cells import place
        from plainbayes.files.opening import query_cells

        for cells in one_ahead(query_cells(self._query, "Row ", 0)):
            yield Batch(as_frame(cells.table), self.roles, partial(place, cells.places), done=0.0)


def as_source(
    X: Any, roles: Roles | None, model: Model | None, families: Any = None, loss: Loss | None = None
) -> Source:
    """X's rows for `model`, or else for training with `families`. `roles` labels them."""
    is_dask = is_instance(X, "dask.dataframe", "DataFrame", "Series")
    is_query = is_instance(X, "polars", "LazyFrame")
    if not (is_dask or is_query or is_instance(X, "plainbayes.sources.scan", "Scan")):
        frame = first_rows(X, families) if model is None else model.schema.frame(X)
        batch = Batch(frame, roles or Roles())
        if roles:
            batch.examples  # noqa: B018, so that labels are checked even if there are no rows
        return InMemory(batch, families)
    if loss and not all(isinstance(cost.values, str) for cost in loss.by_row):
        raise DataError(
            "These rows are read in batches, so a cost must be a number or the name of one of "
            "their columns."
        )
    if is_dask:
        from plainbayes.sources.cluster import DaskSource

        return DaskSource(X, roles, families)
    are_names = all(isinstance(role, str | None) for role in roles or ())
    if not are_names or (is_query and roles and roles.target is None):
        raise DataError(
            "These rows are read in batches, so y, and any sample_weight, groups or time, must be "
            "the name of one of their columns."
        )
    if is_query:
        return _Query(X, roles or Roles(), families)
    if model is None:
        return X.for_training(roles, families)
    return X.for_model(model, roles, costs=loss.columns if loss else ())


def joined(parts: Sequence[Examples]) -> Examples:
    """Some rows end to end. A single part is not copied."""
    return parts[0].joined(parts[1:]) if len(parts) > 1 else parts[0]


def until_settled(work: Callable[[], Result]) -> Result:
    """Do some passes over rows again whenever a late cell has changed how a column is read."""
    while True:
        with suppress(ReadAgain):
            return work()


class Watch:
    """Finds the columns that are mostly unseen or newly missing, as when an export has changed.

    Such values are no evidence, so the answers would only get worse, in silence. A glance at a few
    rows clears most columns, and only the others get a closer look.
    """

    def __init__(self, model: Model) -> None:
        self._model, self._n_rows = model, 0
        self._suspects: dict[Hashable, _Suspect] = {}

    def add(self, frame: Frame) -> None:
        """Note some rows, as they were given."""
        self._n_rows += frame.n_rows
        if frame.n_rows and not isinstance(frame, SparseFrame):
            for group in self._model.schema.found(frame):
                for j in self._worth_a_glance(group):
                    self._look(group.names[j], group.column(j))

    def add_rows(self, rows: Sequence[dict[Hashable, Any]]) -> None:
        """Note some rows that are dicts, and may leave columns out."""
        self._n_rows += len(rows)
        model = self._model
        names = model.known.levels if len(rows) < _FEWEST_WITH_GAPS else model.schema.used
        for name in names if rows else ():
            self._look(name, Column(name, [row.get(name) for row in rows]))

    def warnings(self) -> list[str]:
        """A sentence or two for each column at fault."""
        found = [*filter(None, (one.warning(self._n_rows) for one in self._suspects.values()))]
        if len(found) > _MOST_NAMED:
            found[_MOST_NAMED:] = [f"{len(found) - _MOST_NAMED:,} more columns are like these."]
        return found

    def _worth_a_glance(self, frame: Frame) -> Iterable[int]:
        levels = self._model.known.levels
        if self._n_rows < _FEWEST_WITH_GAPS:
            return [j for j, name in enumerate(frame.names) if name in levels] if levels else ()
        if not isinstance(frame, MatrixFrame) or (levels and len(frame.names) <= _MOST_LEVELLED):
            return range(len(frame.names))
        return np.isnan(frame.matrix[_spread(frame.n_rows, _GLANCE)]).any(axis=0).nonzero()[0]

    def _look(self, name: Hashable, column: Column) -> None:
        values = column.values(_spread(len(column), _GLANCE))
        if (levels := self._model.known.levels.get(name)) is None:
            n_odd = sum([type(v) not in (int, float) or v != v for v in values])
        else:
            n_odd = sum([(level_text(value, name, 0) or "") not in levels for value in values])
        if n_odd > len(values) / 3 or self._model.schema.notation.missing:
            self._suspects.setdefault(name, _Suspect(self._model, name)).look(column, values)


@dataclass
class _Suspect:
    """A column, and about how many of its values have been missing or unseen."""

    model: Model
    name: Hashable
    missing: float = 0.0
    unseen: float = 0.0
    example: str = ""
    n_skipped: int = 0  # rows that a look stood for without seeing them, and which prove nothing

    def look(self, column: Column, glance: list[Any]) -> None:
        """Count a batch's odd values, if enough of those glanced at still are odd once read."""
        gaps, unseen = self._sorted_out(glance)
        has_gaps = gaps > len(glance) * max(1 / 3, self._usually_missing)
        if has_gaps or len(unseen) > (len(glance) - gaps) / 3:
            values = column.values(_spread(len(column), _LOOK))
            gaps, unseen = self._sorted_out(values)
            self.missing += gaps * len(column) / len(values)
            self.unseen += len(unseen) * len(column) / len(values)
            self.example = self.example or next(iter(unseen), "")
            self.n_skipped += len(column) - len(values)

    def warning(self, n_rows: int) -> str | None:
        """What is wrong with the column in so many rows, if anything."""
        filled, seen = n_rows - self.missing, 1 - self.n_skipped / n_rows
        if self.unseen and _is_far_above(self.unseen * seen, filled * seen, self._usually_unseen):
            levels = self.model.known.levels[self.name]
            warning = (
                f"Column {self.name!r} holds mostly values that the model has never seen, such as "
                f"{shown(self.example)}, and they count for nothing."
            )
            if len(levels) <= _MOST_LISTED and (known := sorted(levels.texts())):
                warning += f" It knows {listed(known, 5)}."
            return warning
        is_blank = self.missing and n_rows >= _FEWEST_WITH_GAPS
        if is_blank and _is_far_above(self.missing * seen, n_rows * seen, self._usually_missing):
            return (
                f"Column {self.name!r} is mostly missing in these rows, but was missing in "
                f"{self._usually_missing:.0%} of those that the model learned."
            )
        return None

    def _sorted_out(self, values: list[Any]) -> tuple[int, list[str]]:
        """The number of gaps, and the unseen values."""
        schema, known, name = self.model.schema, self.model.known, self.name
        reader = schema.readers[name]
        if name not in known.levels or self._usually_unseen > 0.5:
            return sum(map(reader.is_gap, values)), []
        read = [level_text(reader.value(value, name, known), name, 0) for value in values]
        unseen = [text for text in read if text and text not in known.levels[name]]
        if corrections := self.model.corrections:  # they know the levels of the latest rows
            column = schema.names.index(name)
            unseen = [text for text in unseen if not corrections.holds(column, text)]
        return read.count(None), unseen

    @cached_property
    def _weight_with_values(self) -> float:
        part = next(part for part in self.model.parts if self.name in part.names)
        return part.family.weight_with_values(part.tally, part.names.index(self.name))

    @cached_property
    def _usually_missing(self) -> float:
        return 1 - self._weight_with_values / (self.model.tallied_weight or 1)

    @cached_property
    def _usually_unseen(self) -> float:
        """The share of learned rows that brought a new level: near 1 for an identifier."""
        return len(self.model.known.levels[self.name]) / max(self._weight_with_values, 1e-300)


def _is_far_above(count: float, total: float, usual: float) -> bool:
    """Whether a share has gone over halfway from the usual one to all, and not by chance."""
    share, usual = min(count / max(total, count), 1 - 1e-9), max(usual, 1e-9)
    if share <= (1 + usual) / 2:
        return False
    # Chernoff's bound on the binomial's tail.
    divergence = sum(p * math.log(p / q) for p, q in ((share, usual), (1 - share, 1 - usual)))
    return total * divergence > _SURPRISE


def _spread(n_rows: int, most: int) -> slice:
    """Rows from all along, at an odd step so as not to keep time with alternate ones."""
    return slice(0, n_rows, -(-n_rows // most) | 1)
