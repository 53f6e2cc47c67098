"""Learning from a Dask DataFrame, and scoring one.

Every task is a pure function of its partition, so Dask replaces a dead worker's results by
computing them again, and no row is counted twice.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import dask
import numpy as np
import pandas as pd

from plainbayes.arrays import Array
from plainbayes.columns.guess import ROWS_TO_GUESS_FROM
from plainbayes.distributed.parcels import ForEachThread, for_shards, merged, packed, unpacked
from plainbayes.distributed.partitions import Roles, labelled, located
from plainbayes.distributed.samples import as_given, drawn, pooled
from plainbayes.errors import CellError, DataError
from plainbayes.model.choosing import extended
from plainbayes.model.model import Model
from plainbayes.model.training import Examples
from plainbayes.threads import blocks

BlankModel = Callable[[Examples], Model]
_FAN_IN = 8


class Partitions:
    """Labelled rows on whatever scheduler Dask has: the current Client, or else threads."""

    def __init__(self, X: Any, y: Any, sample_weight: Any, threads: int) -> None:
        """`threads` is for each task."""
        table, self._roles = labelled(X, y, sample_weight)
        self._each, self._threads = table.to_delayed(), threads
        self._names = list(self._roles.others(table._meta))

    def guessed(self, blank_model: BlankModel) -> Model:
        """A blank model, made on a worker from the first rows."""
        n_partitions, parcel = 1, None
        while parcel is None:
            heads = [one.head(ROWS_TO_GUESS_FROM) for one in self._each[:n_partitions]]
            wanted = ROWS_TO_GUESS_FROM if n_partitions < len(self._each) else 0
            parcel = dask.delayed(_guessed)(blank_model, self._roles, wanted, *heads).compute()
            n_partitions *= 4
        return unpacked(parcel)

    def tuned(self, blank_model: BlankModel, seed: int) -> Model:
        """A blank model, made here from a bounded sample of all the rows."""
        draw = dask.delayed(drawn)
        samplers = [draw(one, n, self._roles, seed) for n, one in enumerate(self._each)]
        sample = as_given(_tree(pooled, samplers).compute().examples(), self._names, self._roles)
        try:
            return blank_model(sample)
        except CellError as error:  # its row is the sample's
            raise DataError(f"Column {error.column!r}: {error.problem}") from None

    def counted(self, model: Model, extend: bool = True) -> Model:
        """A new model of this kind that holds all the rows, and only those.

        With `extend`, columns that the model has no family for yet get one, the same everywhere.
        """
        blank = _shared(packed(for_shards(model)))
        if extend and (model.schema.waiting or model.schema.is_open):
            blank = self._settled(blank)
        count = dask.delayed(_counted)
        shards = [count(p, n, self._roles, blank, self._threads) for n, p in enumerate(self._each)]
        total = unpacked(_tree(merged, shards).compute())
        total.settings = model.settings  # checked when the model is added, or adopts them
        return total

    def _settled(self, blank: Any) -> Any:
        """Each open column takes its family from the first partition that has values for it."""
        filled = dask.compute(*(dask.delayed(_fills)(p, self._roles, blank) for p in self._each))
        settled: set[Hashable] = set()
        for partition, names in zip(self._each, filled, strict=True):
            if not settled.issuperset(names):
                settled.update(names)
                blank = dask.delayed(_extended)(partition, self._roles, blank)
        return blank


def answers(
    X: Any, question: Callable[[Any, Any], Array], asked: bytes, name: str | None, values: Array
) -> Any:
    """`question(pickle.loads(asked), partition)` for each partition, lazily, under X's index.

    With a `name` it is a Series that holds some of `values`; else they are a DataFrame's columns.
    """
    index = X._meta.index
    if name is None:
        meta = pd.DataFrame(np.empty((0, len(values))), index, values.tolist())
    else:
        meta = pd.Series([], index, pd.Series(values).dtype, name)
    shared = dask.delayed(ForEachThread)(_shared(asked))
    return X.map_partitions(_Answerer(question, meta), shared, meta=meta)


class _Answerer:
    def __init__(self, question: Callable[[Any, Any], Array], meta: Any) -> None:
        self._question, self._meta = question, meta

    def __call__(self, partition: Any, asked: ForEachThread) -> Any:
        with located(partition):
            answer = self._question(asked.opened(), partition)
        if answer.ndim == 1:
            return pd.Series(answer, partition.index, self._meta.dtype, self._meta.name)
        return pd.DataFrame(answer, partition.index, self._meta.columns)


def _shared(parcel: bytes) -> Any:
    """One node of the graph, so that it reaches each worker once and not with each task."""
    return dask.delayed(parcel, traverse=False)


def _tree(combine: Callable[..., Any], tasks: Sequence[Any]) -> Any:
    """Neighbours go together, so the order of the rows is kept, whoever finishes first."""
    while len(tasks) > 1:
        tasks = [dask.delayed(combine)(*tasks[some]) for some in blocks(len(tasks), _FAN_IN)]
    return tasks[0]


def _guessed(blank_model: BlankModel, roles: Roles, wanted: int, *heads: Any) -> bytes | None:
    if sum(map(len, heads)) < wanted:
        return None
    rows = pd.concat([head for head in heads if len(head)] or heads[:1]).iloc[: wanted or None]
    coded = heads[0].select_dtypes("category")  # unequal categories would lose that type
    rows = rows.astype(dict.fromkeys(coded, "category"))
    with located(rows):
        return packed(blank_model(roles.examples(rows, weighted=False)))


def _extended(partition: Any, roles: Roles, blank: bytes) -> bytes:
    model = unpacked(blank)
    if len(partition):
        frame = roles.frame(partition)
        model.schema = extended(model.schema, frame, model.families)
    return packed(model.blank())


def _fills(partition: Any, roles: Roles, blank: bytes) -> list[Hashable]:
    """The open columns that this partition has values for."""
    before, after = (
        unpacked(p).schema.reasons for p in (blank, _extended(partition, roles, blank))
    )
    return [name for name, reason in after.items() if reason != before.get(name)]


def _counted(partition: Any, number: int, roles: Roles, blank: bytes, threads: int) -> bytes:
    if not len(partition):
        return blank
    model = unpacked(blank)
    with located(partition, number):
        frame, labels, _ = roles.examples(partition)
        model.learn(frame, labels, threads)
    return packed(model)
