"""A service's model before it has a file, and the model that its first rows make."""

from dataclasses import replace
from functools import partial
from typing import Any

from plainbayes.errors import DataError
from plainbayes.model.model import Model
from plainbayes.model.schema import Schema
from plainbayes.model.settings import Settings
from plainbayes.server.reading import refuse_past_limit
from plainbayes.sources.choice import as_source
from plainbayes.sources.source import Roles
from plainbayes.sources.trainer import Recipe, train
from plainbayes.values.adapters import DOCUMENTS
from plainbayes.values.column import Column
from plainbayes.values.frame import Frame
from plainbayes.values.labels import Label
from plainbayes.values.single import shown


def no_model(families: dict[str, str]) -> Model:
    """It has no columns, and only remembers the families that some are to get."""
    return Model(Schema([], ()), Settings(), families or None)


def first_model(rows: list[Any], labels: list[Label], families: Any) -> Model:
    """Tuned on these rows. Like one that began with `learn_one`, it takes on later columns."""
    from plainbayes.tuning.tuner import tune

    are_texts = all(isinstance(row, str) for row in rows)
    if are_texts:
        name = next(iter(families)) if len(families or ()) == 1 else DOCUMENTS
        rows, families = [{name: row} for row in rows], {name: "text"} | (families or {})
    for number, row in enumerate(rows):
        if not isinstance(row, dict):
            raise DataError(f"Row {number} must be {{column: value}}, not {shown(row)}.")
    names = [*dict.fromkeys(name for row in (*rows, families or ()) for name in row)]
    refuse_past_limit(len(rows), "rows", len(names))
    frame = Frame(names, len(rows), lambda j: Column(names[j], [row.get(names[j]) for row in rows]))
    source = as_source(frame, Roles(labels), None, families)
    model = train(source, Recipe(partial(tune, random_state=0), 0), 1, [])
    model.schema = replace(model.schema, is_open=not are_texts, from_documents=are_texts)
    return model
