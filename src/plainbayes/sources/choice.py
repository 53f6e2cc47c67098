"""The source for whatever a user passes as X."""

from collections.abc import Iterator
from typing import Any

from plainbayes.base.extras import is_instance
from plainbayes.errors import DataError
from plainbayes.model.choosing import first_rows
from plainbayes.model.decision import Loss
from plainbayes.model.examples import Examples
from plainbayes.model.model import Model
from plainbayes.sources.source import Batch, Question, Roles, Source


class InMemory(Source):
    """A frame, which is one batch."""

    def __init__(self, batch: Batch, families: Any = None) -> None:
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


def as_source(
    X: Any, roles: Roles | None, model: Model | None, families: Any = None, loss: Loss | None = None
) -> Source:
    """X's rows for `model`, or else for training with `families`. `roles` labels them."""
    source = _source(X, roles, model, families, loss.columns if loss else [])
    has_arrays = loss and not all(isinstance(cost.values, str) for cost in loss.by_row)
    if has_arrays and not isinstance(source, InMemory):
        raise DataError(
            "These rows are read in batches, so a cost must be a number or the name of one of "
            "their columns."
        )
    return source


def _source(
    X: Any, roles: Roles | None, model: Model | None, families: Any, costs: list[str]
) -> Source:
    if is_instance(X, "dask.dataframe", "DataFrame", "Series"):
        from plainbayes.sources.dask_source import DaskSource

        return DaskSource(X, roles, families)
    is_query = is_instance(X, "polars", "LazyFrame")
    if not (is_query or is_instance(X, "plainbayes.sources.scan", "Scan")):
        frame = first_rows(X, families) if model is None else model.schema.frame(X)
        batch = Batch(frame, roles or Roles())
        if roles:
            batch.examples  # noqa: B018, so that labels are checked even if there are no rows
        return InMemory(batch, families)
    are_names = all(isinstance(role, str | None) for role in roles or ())
    if not are_names or (is_query and roles and roles.target is None):
        raise DataError(
            "These rows are read in batches, so y, and any sample_weight, groups or time, must be "
            "the name of one of their columns."
        )
    if is_query:
        from plainbayes.sources.query_source import QuerySource

        return QuerySource(X, roles or Roles(), families)
    return (
        X.for_training(roles, families) if model is None else X.for_model(model, roles, (), costs)
    )
