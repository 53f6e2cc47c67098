"""Where an estimator meets rows that come in batches: a scan of files, or a polars LazyFrame."""

import logging
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from plainbayes.arrays import Array
from plainbayes.columns.labels import Label
from plainbayes.errors import DataError
from plainbayes.extras import is_instance
from plainbayes.model.model import Model
from plainbayes.model.training import Examples

if TYPE_CHECKING:
    from plainbayes.estimators.base import Estimator
    from plainbayes.files.rows import Rows

_log = logging.getLogger("plainbayes")


def is_stream(X: Any) -> bool:
    """Whether X is to be read in batches."""
    return is_instance(X, "plainbayes.files.scan", "Scan") or is_instance(X, "polars", "LazyFrame")


def first_model(
    estimator: "Estimator", X: Any, y: Any, weight: Any, declared: Iterable[Label] = ()
) -> Model:
    """A new model of the estimator's kind, holding all the rows."""
    from plainbayes.files.learning import trained

    def blank_model(first: Examples, families: Any) -> Model:
        twin = type(estimator)(**estimator.get_params(deep=False))
        twin.families = families
        return twin._blank_model(first)

    def new_sampler() -> Any:
        from plainbayes.tuned.sampling import Sampler

        return Sampler(getattr(estimator, "random_state", 0))

    rows = labelled(None, X, y, weight, estimator.families)
    sampler = new_sampler if estimator._tunes else None
    model = trained(rows, estimator.families, blank_model, sampler, estimator._threads)
    if declared:
        more = model.blank()
        more.declared = list(declared)
        model.add(more)
    _remark(rows)
    return model


def learn(
    model: Model, X: Any, y: Any, weight: Any, threads: int, declared: Iterable[Label]
) -> None:
    """Add all the rows, or none."""
    from plainbayes.files import learning

    rows = labelled(model, X, y, weight)
    learning.learn(model, rows, threads, declared=declared)
    _remark(rows)


def forget(model: Model, X: Any, y: Any, weight: Any, threads: int) -> None:
    """Subtract all the rows, or none."""
    from plainbayes.files import learning

    rows = labelled(model, X, y, weight)
    learning.forget(model, rows, threads)
    _remark(rows)


def answer(
    question: Callable[[Model, Any, int], Array], model: Model, X: Any, threads: int
) -> Array:
    """A question of `scoring`, for every row."""
    from plainbayes.columns.frame import Frame
    from plainbayes.files.rows import QueryRows

    rows = QueryRows(X, None) if is_instance(X, "polars", "LazyFrame") else X.for_model(model)
    with model.lock:
        answers = [question(model, Frame([], 0, [].__getitem__), threads)]
        for batch in rows.batches():
            with batch.located():
                answers.append(question(model, rows.frame(batch), threads))
    _remark(rows)
    return np.concatenate(answers)


def labelled(model: Model | None, X: Any, y: Any, weight: Any, families: Any = None) -> "Rows":
    """The rows with their labels, read for `model`, or else for training."""
    from plainbayes.files.rows import QueryRows

    if not isinstance(y, str) or not isinstance(weight, str | None):
        raise DataError(
            "These rows are read in batches, so y, and any sample_weight, must be the name of one "
            "of their columns."
        )
    if is_instance(X, "polars", "LazyFrame"):
        return QueryRows(X, y, weight)
    if model is None:
        return X.for_training(y, families, weight)
    return X.for_model(model, labelled=True, target=y, weight=weight)


def _remark(rows: "Rows") -> None:
    for remark in rows.remarks():
        _log.warning(remark)
