"""Work that Dask does: on a Dask DataFrame, and on local files that are sent to a cluster.

Every task is a pure function of its rows, so Dask replaces a dead worker's results by computing
them again, and no row is counted twice. Gatherers and models travel as bytes: then no task can
change its input, and Dask knows how much memory each takes.
"""

import logging
import pickle
import threading
import warnings
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from copy import deepcopy
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, NamedTuple

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask import delayed

from plainbayes.base.arrays import Array, blocks
from plainbayes.errors import DataError, DataWarning, PlainBayesError, SettingError
from plainbayes.files.cells import OpenFile, Piece
from plainbayes.model import file
from plainbayes.model.model import Model
from plainbayes.model.schema import hint
from plainbayes.sources.cell_typing import TypedCells, Typing
from plainbayes.sources.file_source import FilesForTraining, as_batch, settled
from plainbayes.sources.sampler import Sampler
from plainbayes.sources.source import (
    Batch,
    Examples,
    Question,
    Roles,
    SomeGatherer,
    Source,
    Watch,
    examples,
    joined,
    located,
)
from plainbayes.sources.trainer import Counting
from plainbayes.values.adapters import DOCUMENTS, as_frame
from plainbayes.values.guess import ROWS_TO_GUESS_FROM
from plainbayes.values.written import Dialect

_FAN_IN = 8
_MOST_PIECES_OUT = 32  # each is held here and by the scheduler, and one reader feeds no more
_SECONDS_TO_CONNECT, _SECONDS_FOR_A_WORKER = 10, 60


class DaskSource(Source):
    """A Dask DataFrame, worked on by the current Client, or else by Dask's threads.

    What goes with the rows joins them in one DataFrame, so that Dask keeps it with its row.
    """

    has_threads = True

    def __init__(self, X: Any, roles: Roles | None, families: Any) -> None:
        self._given = table = X
        if is_series := X.ndim == 1:
            table = X.to_frame(DOCUMENTS if X.name in (None, "") else X.name)
        names, columns = list(table.columns), []
        for argument, values in zip(
            ("y", "sample_weight", "groups", "time"), roles or (), strict=False
        ):
            table, name = _with_column(table, values, argument)
            columns.append(name)
        super().__init__(Roles(*columns), families)
        features = [name for name in names if name not in columns[:3]]  # the time is one too
        target = roles and getattr(roles.target, "name", roles.target)
        self._table = table
        self._as_batch = partial(_as_batch, names[0] if is_series else features, self.roles, target)

    def _read(self) -> Iterator[Batch]:
        for number, partition in enumerate(self._table.to_delayed()):
            yield self._as_batch(partition.compute(), number)

    def first_rows(self) -> Examples:
        def heads() -> Iterator[Batch]:
            partitions, number = self._table.to_delayed(), 0
            while some := partitions[number : 4 * number + 1]:
                for head in dask.compute(*(one.head(ROWS_TO_GUESS_FROM) for one in some)):
                    yield self._as_batch(head, number)
                    number += 1

        return joined([batch.examples for batch in self._enough(heads())])

    def gather(self, new: Callable[[], SomeGatherer], stage: str) -> SomeGatherer:
        if not hasattr(blank := new(), "merge"):
            return super().gather(new, stage)
        partitions = self._table.to_delayed()
        sizes = [0] * len(partitions)
        if isinstance(blank, Sampler):  # a row's lot goes by its number among them all
            sizes = dask.compute(
                *(delayed(_n_weighted)(one, self.roles.weight) for one in partitions)
            )
        parcel, positions = _shared(blank), [0, *accumulate(sizes)]
        tasks = [
            delayed(_gathered)(parcel, self._as_batch, partition, number, positions[number])
            for number, partition in enumerate(partitions)
        ]
        while len(tasks) > 1:  # neighbours go together, so the order of the rows is kept
            tasks = [delayed(_merged)(*tasks[some]) for some in blocks(len(tasks), _FAN_IN)]
        self.count, gathered = tasks[0].compute()
        return pickle.loads(gathered)

    def answers(self, question: Question, model: Model, threads: int) -> Any:
        """Lazy answers under the rows' index, from the model as it is now."""
        X = self._given
        frame = model.schema.frame(X._meta)
        model.schema.select(frame)  # so that a missing column is reported now
        meta = _indexed(question, question.answer(model, frame, threads), X._meta.index)
        answer = partial(_answer, question, threads)
        shared = delayed(_ForEachThread)(_shared(file.content(model)))
        if meta.ndim < 3:
            return X.map_partitions(answer, shared, meta=meta)
        shape = np.nan, *meta.shape[1:]
        parts = [
            da.from_delayed(delayed(answer)(one, shared), shape, float) for one in X.to_delayed()
        ]
        return da.concatenate(parts, allow_unknown_chunksizes=True)


class _ForEachThread(threading.local):
    """A model that each thread opens once. Sharing one, they would take turns."""

    def __init__(self, parcel: bytes) -> None:
        self._parcel = parcel

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._parcel,)

    @cached_property
    def model(self) -> Model:
        return file.from_content(pickle.loads(self._parcel))


def _answer(question: Question, threads: int, partition: Any, shared: _ForEachThread) -> Any:
    model = shared.model
    frame, watch = model.schema.frame(partition), Watch(model)
    with located(partial(_place, partition.index, "")):
        answer = question.answer(model, frame, threads)
    watch.add(frame)
    for warning in watch.warnings():
        warnings.warn(warning, DataWarning, stacklevel=1)
    return _indexed(question, answer, partition.index)


def _indexed(question: Question, answer: Array, index: Any) -> Any:
    """The answer as a Series or a DataFrame, unless only an array can hold it."""
    if question.name:
        return pd.Series(answer, index, pd.Series(question.choices).dtype, question.name)
    if answer.ndim == 2:
        return pd.DataFrame(answer, index, question.choices.tolist(), answer.dtype)
    return answer


def _as_batch(features: Any, roles: Roles, target: Any, partition: Any, number: int) -> Batch:
    frame = as_frame(partition[features])
    batch = Batch(frame, roles, partial(_place, partition.index, f" in partition {number}"))
    with batch.located():
        rows = examples(frame, *(None if name is None else partition[name] for name in roles))
    batch.examples = rows._replace(target=target if isinstance(target, str | int) else None)
    return batch


def _place(index: Any, where: str, row: int) -> str:
    """A row by its index, since nobody knows how many rows came before."""
    return f"The row with index {index[row : row + 1].tolist()[0]!r}{where}"


def _shared(value: Any) -> Any:
    """The value pickled, as one node of the graph, so that it reaches each worker only once."""
    return delayed(pickle.dumps(value), traverse=False)


def _n_weighted(partition: Any, weight: Hashable) -> int:
    """How many rows have a weight other than 0."""
    if weight is None:
        return len(partition)
    return int(np.count_nonzero(as_frame(partition[[weight]]).column(0).numbers()))


def _gathered(
    parcel: bytes, as_batch: Callable[[Any, int], Batch], partition: Any, number: int, position: int
) -> tuple[int, bytes]:
    if not len(partition):
        return 0, parcel
    gatherer = pickle.loads(parcel)
    gatherer.position = position
    return len(partition), pickle.dumps(as_batch(partition, number).add_to(gatherer))


def _merged(*results: tuple[int, bytes]) -> tuple[int, bytes]:
    counts, parcels = zip(*results, strict=True)
    total = pickle.loads(parcels[0])
    for parcel in parcels[1:]:
        total.merge(pickle.loads(parcel))
    return sum(counts), pickle.dumps(total)


def _with_column(table: Any, values: Any, argument: str) -> tuple[Any, Hashable]:
    """The table with these values in it, and the name of their column."""
    if values is None and argument != "y":
        return table, None
    if isinstance(values, dd.Series):
        name = f"plainbayes {argument}"
        return _beside(table, values.rename(name), argument), name
    if not isinstance(values, str | int | np.integer):
        raise DataError(
            f"X is a Dask DataFrame, so {argument} must be the name of one of its columns, or a "
            f"Dask Series, not a {type(values).__name__}."
        )
    if values not in table.columns:
        advice = hint(values, table.columns)
        raise DataError(f"There is no column {values!r} for {argument}.{advice}")
    return table, values


def _beside(table: Any, series: Any, argument: str) -> Any:
    """The table with the series as one more column."""

    def refusal(cause: str) -> DataError:
        return DataError(
            f"Cannot tell which row of X each value of {argument} belongs to: {cause}. "
            "Put them in one Dask DataFrame, and give the column's name."
        )

    def assigned(rows: Any, values: Any) -> Any:
        return rows.assign(**{values.name: values})

    def paired(partition: Any, values: Any) -> Any:
        if not partition.index.equals(values.index):
            raise refusal("their partitions differ in length or index")
        return assigned(partition, values)

    if table.known_divisions and series.known_divisions:
        return assigned(table, series)
    # Dask would join them by index, and each file's index starts again at 0.
    if table.npartitions != series.npartitions:
        raise refusal(f"X has {table.npartitions} partitions and it has {series.npartitions}")
    pairs = map(delayed(paired), *(one.to_delayed(optimize_graph=False) for one in (table, series)))
    return dd.from_delayed([*pairs], assigned(table._meta, series._meta), verify_meta=False)


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client of the scheduler at this address. Raises SettingError if that is of no use."""
    from distributed import Client
    from distributed.comm import CommClosedError

    try:
        if not address.strip():  # Dask would start a cluster of its own
            raise ValueError("the address is empty")
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SettingError(f"Cannot reach a Dask scheduler at {address!r}: {error}") from None
    # Dask would log a traceback for each of its tasks that a lost scheduler cuts short.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
        try:
            client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        except TimeoutError:
            raise SettingError(f"The Dask scheduler at {address} has no workers.") from None
        try:
            yield client
        except Exception as error:
            is_lost = isinstance(error, CancelledError | CommClosedError)
            if isinstance(error, PlainBayesError) or (client.status == "running" and not is_lost):
                raise
            raise PlainBayesError(
                f"Lost the Dask scheduler at {address}. Nothing was saved."
            ) from None


class _Report(NamedTuple):
    """What was made of a piece, and the rules as they stood afterwards."""

    typing: Typing
    classes: Any
    n_rows: int
    skipped: Counter[str]
    result: Any  # the typed cells, or their pickled counts


_Job = tuple[Callable[[], _Report], float]  # and the share of the files up to its piece


class FilesOnCluster(FilesForTraining):
    """Local files, parsed and counted by `client`'s workers by the same rules as on one machine.

    Reading a piece can change how later ones are read: it may settle the decimal mark, or show that
    numbers are codes. So workers read ahead under the rules of the moment, and their reports are
    taken in the order of the file. One that failed, or whose rules turn out stale, is redone here.
    """

    def __init__(self, client: Any, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._client = client

    def gather(self, new: Callable[[], SomeGatherer], stage: str) -> SomeGatherer:
        """Counts come back as tallies. For anything else, the typed rows do."""
        if not isinstance(total := new(), Counting):
            return super().gather(new, stage)
        self._begun, self.count = None, 0
        for report_on, done in self._jobs(pickle.dumps(total)):
            report = report_on()
            total.merge(pickle.loads(report.result))
            self.count += report.n_rows
            self.progress(stage, done)
        return total

    def _read(self) -> Iterator[Batch]:
        # With no thread reading ahead, a pass that ends early has changed no rule unseen.
        for report_on, done in self._jobs(None):
            yield as_batch(report_on().result, self.roles, done=done)

    def _jobs(self, counting: bytes | None) -> Iterator[_Job]:
        """A job for each piece, in order, with more and more of the later ones under way."""
        most = min(2 * sum(self._client.nthreads().values()) + 1, _MOST_PIECES_OUT)
        self.skipped = Counter()
        out, taken = deque[_Job](), 0
        try:
            for opened, typing, share in self.files():
                for piece in opened.pieces():
                    out.append((self._sent(opened, typing, piece, counting), share(piece)))
                    if len(out) > min(taken, most):
                        taken += 1
                        yield out.popleft()
                while out and opened is self.first:  # later files start from its notation
                    yield out.popleft()
        except PlainBayesError:  # an earlier piece may hold an earlier mistake
            yield from out
            raise
        while out:
            yield out.popleft()

    def _sent(
        self, opened: OpenFile, typing: Typing, piece: Piece, counting: bytes | None
    ) -> Callable[[], _Report]:
        """Send a piece to a worker. Returns a function that waits for the report on it."""
        from distributed import KilledWorker

        parcel, dialect = pickle.dumps((typing, piece, self.roles)), deepcopy(typing.dialect)
        future = self._client.submit(_work, parcel, counting, pure=False)

        def report_on() -> _Report:
            try:
                report = future.result()
            except (ImportError, KilledWorker) as error:
                raise PlainBayesError(
                    f"The cluster could not work on {opened.name}: {error}. Each worker needs "
                    "this release of plainbayes, and about 1 GB of memory for each of its threads."
                ) from None
            if not (report and _still_holds(report, typing, dialect)):
                report = _report(typing, settled(opened, typing, piece), self.roles, counting)
            self.skipped += report.skipped
            return report

        return report_on


def _work(parcel: bytes, counting: bytes | None) -> _Report | None:
    """A worker's report. After a mistake there is none: only the client knows what came before."""
    typing, piece, roles = pickle.loads(parcel)
    try:
        return _report(typing, typing.read(piece), roles, counting)
    except PlainBayesError:
        return None


def _report(typing: Typing, cells: TypedCells, roles: Roles, counting: bytes | None) -> _Report:
    """The report on some typed cells, which are counted if there is something to count them in."""
    counts = counting and pickle.dumps(as_batch(cells, roles).add_to(pickle.loads(counting)))
    classes = cells.labels.unique(maintain_order=True)
    return _Report(typing, classes, len(cells.places), cells.skipped, counts or cells)


def _still_holds(report: _Report, typing: Typing, sent: Dialect) -> bool:
    """Whether reading the piece here and now would give the same as a worker's report."""
    if typing.kinds != report.typing.kinds:
        return False
    if typing.dialect == sent:  # so what the piece has settled is settled here too
        vars(typing.dialect).update(vars(report.typing.dialect))
    if typing.dialect != report.typing.dialect:
        return False
    # Another piece may have spelled a label first, and otherwise.
    label = typing.label
    return not label or label.type is not str or label.typed(report.classes).equals(report.classes)
