"""The whole SELECT: the names in it, and Bayes' rule."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from plainbayes.errors import ExportError, SettingError
from plainbayes.model.model import Model
from plainbayes.model.schema import Schema, hint
from plainbayes.model.scoring import TIE, Score
from plainbayes.sql.engines import Engine, engine_for
from plainbayes.sql.query import Query
from plainbayes.sql.score import TableRow
from plainbayes.sql.syntax import Sql


@np.errstate(all="ignore")  # NumPy would report flags that any Python within its loops had set
def statement(model: Model, table: str, dialect: str, columns: Any, by_column: bool) -> str:
    """The text of the query."""
    score = Score(model)
    classes = model.classes
    query = Query(engine_for(dialect), table, _column_names(model.schema, columns))
    outputs = ["prediction", *(f"p_{label}" for label in classes)]
    if by_column:
        outputs += [f"c_{name}_{label}" for name in query.names.values() for label in classes]
    query.check_width(len(query.names) + len(outputs))
    query.spend(terms=len(query.names) * len(classes))
    _check_names(query.engine, query.names.values(), outputs)
    means = score.means if by_column else None  # while the corrections are still their own terms
    score.corrected = [
        tabulated
        for term in score.corrected
        for tabulated in term.tabulated(model.schema, model.known)
    ]
    row = TableRow(query, model)
    scores = np.zeros((1, len(classes)), object)
    score.fill(row, scores)
    results = _answers(query, [query.let(x, "score") for x in scores[0]], classes)
    if means is not None:
        row.on.is_relative = False
        place = {name: j for j, name in enumerate(model.schema.names)}
        each = np.add(*score.by_column(row))[[place[name] for name in query.names]]
        # SQLite cannot return infinity, so the log of zero is -1e308, as in JSON.
        named = (query.let(x, "part") for x in each.flat)
        results += [query.where(x < -1e308, -1e308, x) for x in named]
    return query.select(dict(zip(outputs, results, strict=True)))


def _answers(query: Query, scores: list[Sql], classes: Sequence[Any]) -> list[Sql]:
    """The prediction, and then each class's probability."""
    best = query.let(query.greatest(scores), "best")
    # The test lets even infinite scores tie.
    scores = [query.let(query.where(x >= best, 0, x - best), "score") for x in scores]
    # Named at once, so that no step need hold both the scores and the odds of 1,000 classes.
    are_best = zip((x >= -TIE for x in scores[:-1]), classes, strict=False)
    prediction = query.let(query.engine.case(are_best, classes[-1]), "prediction")
    odds = [query.let(query.exp(x), "odds") for x in scores]
    whole = query.let(query.total(odds), "whole")
    return [prediction, *(x / whole for x in odds)]


def _column_names(
    schema: Schema, columns: Mapping[Any, str] | Sequence[str] | None
) -> dict[Hashable, str]:
    """What the table calls each column that the model uses."""
    if columns is None:
        columns = {}
    elif not isinstance(columns, Mapping):
        if isinstance(columns, str) or len(columns) != len(schema.names):
            raise SettingError(
                f"columns must list a name for each of the model's {len(schema.names)} columns, "
                "or be {the model's name: the table's name}."
            )
        columns = dict(zip(schema.names, columns, strict=True))
    given = {str(k): str(v) for k, v in columns.items()}
    known = {*map(str, schema.names)}
    for key in sorted(given.keys() - known):
        raise SettingError(f"The model has no column {key!r}." + hint(key, schema.names))
    return {column: given.get(str(column), str(column)) for column in schema.used}


def _check_names(engine: Engine, inputs: Iterable[str], outputs: list[str]) -> None:
    for output in outputs:
        if len(output.encode()) > engine.longest_name:
            raise ExportError(
                f"{engine.title} would cut the name {output!r} to {engine.longest_name} bytes. "
                "Give the class or column a shorter name."
            )
    seen: dict[str, str] = {}
    for text in (*outputs, *inputs):
        if not text:
            raise ExportError("A column has no name. Say what the table calls it.")
        if (key := engine.name_key(text)) in seen:
            raise ExportError(
                f"The result would have the columns {seen[key]!r} and {text!r}, which "
                f"{engine.title} cannot tell apart. Rename a column or a class."
            )
        seen[key] = text
