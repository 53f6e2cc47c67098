"""The whole SELECT: the names in it, and model/posterior.py in SQL."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from plainbayes.errors import ExportError, SettingError
from plainbayes.model.model import Model
from plainbayes.model.posterior import TIE
from plainbayes.model.schema import Schema, hint
from plainbayes.sql.adapted import add_corrections
from plainbayes.sql.by_column import centred, headings, slide_credits
from plainbayes.sql.column_reader import ColumnReader
from plainbayes.sql.engines import Engine, engine_for
from plainbayes.sql.evidence import add_evidence
from plainbayes.sql.scores import Scores
from plainbayes.sql.sliding import add_sliding
from plainbayes.sql.syntax import Sql
from plainbayes.tables.table import Sliding


def statement(model: Model, table: str, dialect: str, columns: Any, by_column: bool) -> str:
    """The text of the query."""
    engine, log_prior = engine_for(dialect), model.log_prior()
    query = Scores(engine, table, _column_names(model.schema, columns), len(log_prior))
    outputs = ["prediction", *(f"p_{label}" for label in model.classes)]
    if by_column:
        query.credits = {column: [[] for _ in log_prior] for column in query.names}
        outputs += headings(query, model)
    query.check_width(len(query.names) + len(outputs))
    query.spend(terms=len(query.names) * len(log_prior))
    _check_names(engine, query.names.values(), outputs)
    for terms, log in zip(query.scores, log_prior, strict=True):
        terms.append(engine.as_double(engine.value(log)))
    reader, sliding = ColumnReader(query, model), []
    for part, fitted in zip(model.parts, model.fitted(), strict=True):
        if model.settings.partial_rows and isinstance(fitted.table, Sliding):
            sliding.append((part.family.inputs(fitted), fitted.table))
        else:
            add_evidence(query, reader, part.family.inputs(fitted), fitted.table)
    if partial_rows := model.settings.partial_rows:
        unbias = model.settings.unbias(model.classes, log_prior)
        slid = add_sliding(query, reader, partial_rows, sliding, unbias)
        if by_column:
            slide_credits(query, model, slid)
    add_corrections(query, reader, model)
    scores = [query.let(query.total(terms), "score") for terms in query.scores]
    if any(query.zeros):
        scores = _keep_fewest_zeros(query, scores)
    scores = _lower_to_zero(query, scores)
    labels = [*map(engine.value, model.classes)]
    is_best = [query.sql("x >= tie", x=score, tie=-TIE) for score in scores[:-1]]
    # Named at once, so that no step need hold both the scores and the odds of 1,000 classes.
    prediction = query.let(
        query.engine.case(zip(is_best, labels, strict=False), labels[-1]), "prediction"
    )
    results = [prediction, *_posterior(query, scores)]
    results += centred(query, model) if by_column else []
    return query.select(dict(zip(outputs, results, strict=True)))


def _keep_fewest_zeros(query: Scores, scores: list[Sql]) -> list[Sql]:
    template, nothing = "CASE WHEN score = never THEN endless ELSE zeros END", query.engine.value(0)
    counts = [
        query.let(query.sql(
                template, score=score, never=-math.inf, endless=math.inf,
                zeros=query.total(terms or [nothing]),
            ), "zeros")
        for score, terms in zip(scores, query.zeros, strict=True)
    ]  # fmt: skip
    fewest = query.let(query.least(counts), "fewest")
    template = "CASE WHEN zeros > fewest + 1e-9 THEN never ELSE score END"
    return [
        query.let(
            query.sql(template, zeros=n, fewest=fewest, never=-math.inf, score=score), "score"
        )
        for score, n in zip(scores, counts, strict=True)
    ]


def _lower_to_zero(query: Scores, scores: list[Sql]) -> list[Sql]:
    best = query.let(query.greatest(scores), "best")
    template = "CASE WHEN x = best THEN 0 ELSE x - best END"  # even if both are infinite
    return [query.let(query.sql(template, x=score, best=best), "score") for score in scores]


def _posterior(query: Scores, scores: list[Sql]) -> list[Sql]:
    template = "CASE WHEN x > -708 THEN EXP(x) ELSE 0 END"  # PostgreSQL stops at an underflow
    odds = [query.let(query.sql(template, x=score), "odds") for score in scores]
    whole = query.let(query.total(odds), "whole")
    return [query.sql("x / whole", x=x, whole=whole) for x in odds]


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
    given, own = {str(k): str(v) for k, v in columns.items()}, {*map(str, schema.names)}
    for key in sorted(given.keys() - own):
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
