"""A Dask DataFrame, worked on by whatever scheduler Dask has: the current Client, or else threads.

Every task is a pure function of its partition, so Dask replaces a dead worker's results by
computing them again, and no row is counted twice. Gatherers and models travel as bytes: then no
task can change its input, and Dask knows how much memory each takes.
"""

import pickle
import threading
import warnings
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from itertools import accumulate
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd

from plainbayes.base.extras import is_instance
from plainbayes.base.threads import blocks
from plainbayes.errors import DataError, DataWarning
from plainbayes.model import file
from plainbayes.model.examples import Examples, examples
from plainbayes.model.guess import ROWS_TO_GUESS_FROM
from plainbayes.model.model import Model
from plainbayes.model.schema import hint
from plainbayes.model.unfamiliar import Watch
from plainbayes.sources.sampler import Sampler
from plainbayes.sources.source import Batch, Question, Roles, SomeGatherer, Source, enough
from plainbayes.values.adapters import DOCUMENTS, as_frame

_FAN_IN = 8
_ARGUMENTS = Roles("y", "sample_weight", "groups", "time")


class DaskSource(Source):
    """What goes with the rows joins them in one DataFrame, so that Dask keeps it with its row."""

    has_threads = True

    def __init__(self, X: Any, roles: Roles | None, families: Any) -> None:
        self._given = table = X
        if X.ndim == 1:
            table = X.to_frame(DOCUMENTS if X.name in (None, "") else X.name)
        names, columns = list(table.columns), []
        for argument, values in zip(_ARGUMENTS, roles or (), strict=False):
            table, name = _with_column(table, values, argument)
            columns.append(name)
        super().__init__(Roles(*columns), families)
        target = roles and getattr(roles.target, "name", roles.target)
        self._table = table
        self._as_batch = partial(_as_batch, names, X.ndim == 1, self.roles, target)

    def _read(self) -> Iterator[Batch]:
        for number, partition in enumerate(self._table.to_delayed()):
            yield self._as_batch(partition.compute(), number)

    def first_rows(self) -> Examples:
        def heads() -> Iterator[Batch]:
            each, start = self._table.to_delayed(), 0
            while some := each[start : 4 * start + 1]:
                for head in dask.compute(*(one.head(ROWS_TO_GUESS_FROM) for one in some)):
                    yield self._as_batch(head, start)
                    start += 1

        if (first := enough(heads())[1]) is None:
            raise self.no_rows()
        return first

    def gather(self, new: Callable[[], SomeGatherer], stage: str) -> SomeGatherer:
        if not hasattr(blank := new(), "merge"):
            return super().gather(new, stage)
        each = self._table.to_delayed()
        positions = [0] * len(each)
        if isinstance(blank, Sampler):  # a row's lot goes by its number among them all
            sizes = [dask.delayed(_rows_with_weight)(one, self.roles.weight) for one in each]
            positions = [0, *accumulate(dask.compute(*sizes))]
        parcel, work = _shared(pickle.dumps(blank)), dask.delayed(_gathered)
        tasks = [work(parcel, self._as_batch, one, n, positions[n]) for n, one in enumerate(each)]
        while len(tasks) > 1:  # neighbours go together, so the order of the rows is kept
            tasks = [dask.delayed(_merged)(*tasks[some]) for some in blocks(len(tasks), _FAN_IN)]
        self.count, gathered = tasks[0].compute()
        return pickle.loads(gathered)

    def answers(self, question: Question, model: Model, threads: int) -> Any:
        """Lazily, under the rows' index, from the model as it is now."""
        X, choices = self._given, question.choices
        model.schema.select(
            frame := model.schema.frame(X._meta)
        )  # a missing column is reported now
        nothing = question.answer(model, frame, threads)
        shared = dask.delayed(_ForEachThread)(_shared(pickle.dumps(file.content(model))))
        if nothing.ndim == 3:  # which only an array can hold
            work, shape = (
                dask.delayed(_Answerer(question, None, threads)),
                (np.nan, *nothing.shape[1:]),
            )
            parts = [da.from_delayed(work(one, shared), shape, float) for one in X.to_delayed()]
            return da.concatenate(parts, allow_unknown_chunksizes=True)
        if question.name is None:
            meta = pd.DataFrame(nothing, X._meta.index, choices.tolist())
        else:
            meta = pd.Series([], X._meta.index, pd.Series(choices).dtype, question.name)
        return X.map_partitions(_Answerer(question, meta, threads), shared, meta=meta)


class _ForEachThread:
    """A model that each thread opens once. Sharing one, they would take turns."""

    def __init__(self, parcel: bytes) -> None:
        self._parcel, self._own = parcel, threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._parcel,)

    def opened(self) -> Model:
        if not hasattr(self._own, "model"):
            self._own.model = file.from_content(pickle.loads(self._parcel))
        return self._own.model


class _Answerer:
    def __init__(self, question: Question, meta: Any, threads: int) -> None:
        self._question, self._meta, self._threads = question, meta, threads

    def __call__(self, partition: Any, shared: _ForEachThread) -> Any:
        model = shared.opened()
        batch = Batch(
            model.schema.frame(partition), Roles(), partial(_place, partition.index, None)
        )
        with batch.located():
            answer = self._question.answer(model, batch.frame, self._threads)
        (watch := Watch(model)).add(batch.frame)
        for warning in watch.warnings():
            warnings.warn(warning, DataWarning, stacklevel=1)
        if answer.ndim == 3:
            return answer
        if answer.ndim == 1:
            return pd.Series(answer, partition.index, self._meta.dtype, self._meta.name)
        return pd.DataFrame(answer, partition.index, self._meta.columns, answer.dtype)


def _as_batch(
    names: list[Hashable], is_series: bool, roles: Roles, target: Any, partition: Any, number: int
) -> Batch:
    own = [name for name in names if name not in (roles.target, roles.weight, roles.groups)]
    frame = as_frame(partition[own[0] if is_series else own])
    batch = Batch(frame, roles, partial(_place, partition.index, number))
    with batch.located():
        rows = examples(frame, *(None if name is None else partition[name] for name in roles))
    batch.examples = rows._replace(target=target if isinstance(target, str | int) else None)
    return batch


def _place(index: Any, number: int | None, row: int) -> str:
    """By its index, since nobody knows how many rows came before."""
    where = "" if number is None else f" in partition {number}"
    return f"The row with index {index[row : row + 1].tolist()[0]!r}{where}"


def _shared(parcel: bytes) -> Any:
    """One node of the graph, so that it reaches each worker once and not with each task."""
    return dask.delayed(parcel, traverse=False)


def _rows_with_weight(partition: Any, weight: Hashable) -> int:
    if weight is None:
        return len(partition)
    return int(np.count_nonzero(as_frame(partition[[weight]]).column(0).numbers()))


def _gathered(
    parcel: bytes, as_batch: Callable[[Any, int], Batch], partition: Any, number: int, position: int
) -> tuple[int, bytes]:
    if not len(partition):
        return 0, parcel
    gatherer, batch = pickle.loads(parcel), as_batch(partition, number)
    gatherer.position = position
    with batch.located():
        gatherer.add(batch)
    return len(partition), pickle.dumps(gatherer)


def _merged(*results: tuple[int, bytes]) -> tuple[int, bytes]:
    total = pickle.loads(results[0][1])
    for _, parcel in results[1:]:
        total.merge(pickle.loads(parcel))
    return sum(n_rows for n_rows, _ in results), pickle.dumps(total)


def _with_column(table: Any, values: Any, argument: str) -> tuple[Any, Hashable]:
    """The table with these values in it, and the name of their column."""
    if values is None and argument != "y":
        return table, None
    if is_instance(values, "dask.dataframe", "Series"):
        return _beside(table, values, argument, name := f"plainbayes {argument}"), name
    if not isinstance(values, str | int | np.integer):
        raise DataError(
            f"X is a Dask DataFrame, so {argument} must be the name of one of its columns, or a "
            f"Dask Series, not a {type(values).__name__}."
        )
    if values not in table.columns:
        advice = hint(values, table.columns)
        raise DataError(f"There is no column {values!r} for {argument}.{advice}")
    return table, values


def _beside(table: Any, series: Any, argument: str, name: str) -> Any:
    if table.known_divisions and series.known_divisions:
        return table.assign(**{name: series})
    # Dask would join them by index, and each file's index starts again at 0.
    if table.npartitions != series.npartitions:
        cause = f"X has {table.npartitions} partitions and it has {series.npartitions}"
        raise _unpaired(argument, cause)
    pairs = zip(*(one.to_delayed(optimize_graph=False) for one in (table, series)), strict=True)
    joined = [dask.delayed(_paired)(*pair, argument, name) for pair in pairs]
    return dd.from_delayed(joined, table._meta.assign(**{name: series._meta}), verify_meta=False)


def _paired(partition: Any, values: Any, argument: str, name: str) -> Any:
    if not partition.index.equals(values.index):
        raise _unpaired(argument, "their partitions differ in length or index")
    return partition.assign(**{name: values})


def _unpaired(argument: str, cause: str) -> DataError:
    return DataError(
        f"Cannot tell which row of X each value of {argument} belongs to: {cause}. "
        "Put them in one Dask DataFrame, and give the column's name."
    )
