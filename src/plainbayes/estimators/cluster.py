"""Where an estimator meets a Dask DataFrame. Dask is imported only if the caller has done so."""

import pickle
from collections.abc import Callable, Iterable
from copy import copy
from functools import partial, wraps
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeVar, cast

from sklearn.base import clone

from plainbayes.arrays import Array
from plainbayes.columns.labels import Label
from plainbayes.errors import DataError
from plainbayes.extras import is_instance
from plainbayes.model.decision import Loss, as_array
from plainbayes.model.model import Model
from plainbayes.threads import thread_count

if TYPE_CHECKING:
    from plainbayes.distributed.frames import Partitions
    from plainbayes.estimators.base import Estimator

Method = TypeVar("Method", bound=Callable[..., Any])
_SERIES = {"predict": "prediction", "decide": "decision"}  # other answers are DataFrames


def is_partitioned(X: Any) -> bool:
    """Whether X is a Dask DataFrame or Series."""
    return is_instance(X, "dask.dataframe", "DataFrame", "Series")


def first_model(
    estimator: "Estimator", X: Any, y: Any, weight: Any, declared: Iterable[Label] = ()
) -> Model:
    """A new model of the estimator's kind, holding all the rows."""
    rows, blank_model = _partitions(estimator, X, y, weight), clone(estimator)._blank_model
    if estimator._tunes:
        seed = estimator.get_params()["random_state"]  # which the tuner will check
        model = rows.tuned(blank_model, abs(int(seed)) if isinstance(seed, Integral) else 0)
    else:
        model = rows.guessed(blank_model)
    _add(rows, model, declared)
    if not model.class_weights.any():
        raise DataError("There are no rows to learn from: every weight is zero.")
    return model


def learn(estimator: "Estimator", X: Any, y: Any, weight: Any, declared: Iterable[Label]) -> None:
    """Add all the rows, or none."""
    _add(_partitions(estimator, X, y, weight), estimator._model, declared)


def forget(estimator: "Estimator", X: Any, y: Any, weight: Any) -> None:
    """Subtract all the rows, or none."""
    model = estimator._model
    model.subtract(_partitions(estimator, X, y, weight).counted(model, extend=False))


def by_partition(method: Method) -> Method:
    """Let a method that answers for rows take a Dask DataFrame, and answer lazily in kind."""

    @wraps(method)
    def answer(self: "Estimator", X: Any, *more: Any, **named: Any) -> Any:
        if not (is_partitioned(X) and self._is_lazy_with_dask):
            return method(self, X, *more, **named)
        from plainbayes.distributed.frames import answers

        model = self._model
        with model.lock:
            model.schema.select(model.schema.frame(X._meta))  # a missing column is reported now
            losses = [Loss.of(loss, model.classes) for loss in (*more, *named.values())]
            values = as_array(list(losses[0].actions)) if losses else self.classes_
            twin = copy(self)
            twin.n_jobs = _threads(self)
            asked = pickle.dumps((twin, more, named))  # as it is now, whatever it learns later
        name = method.__name__
        return answers(X, partial(_ask, name), asked, _SERIES.get(name), values)

    return cast(Method, answer)


def _ask(method: str, asked: tuple[Any, Any, Any], partition: Any) -> Array:
    estimator, more, named = asked
    return getattr(estimator, method)(partition, *more, **named)


def _add(rows: "Partitions", model: Model, declared: Iterable[Label]) -> None:
    more = rows.counted(model)
    more.declared = list(declared)
    model.add(more)


def _partitions(estimator: "Estimator", X: Any, y: Any, weight: Any) -> "Partitions":
    from plainbayes.distributed.frames import Partitions

    return Partitions(X, y, weight, _threads(estimator))


def _threads(estimator: "Estimator") -> int:
    """Dask already runs a task on each core."""
    return 1 if estimator.n_jobs is None else thread_count(estimator.n_jobs)
