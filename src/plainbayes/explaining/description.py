"""A model's columns and tables, for people to read."""

import numpy as np

from plainbayes.adapting import shares
from plainbayes.adapting.corrections import Corrections
from plainbayes.explaining.importance import ranking
from plainbayes.explaining.printing import as_text, joined
from plainbayes.families.terms import Sheet, number
from plainbayes.model.model import Model
from plainbayes.values.near_matches import case_key

_CLASSES_ACROSS = 5
_MOST_COLUMNS, _MOST_RANKED = 60, 8
_MOST_COMPARED = 1000


def describe_columns(model: Model) -> str:
    """What was made of each column, and why."""
    schema = model.schema
    uses = dict(schema.family_names)
    for family, names in schema.groups:
        uses.update(zip(names, family.column_uses(len(names)), strict=True))
    rows = [[str(name), use, schema.why(name)] for name, use in uses.items()]
    if len(rows) > _MOST_COLUMNS:  # of a wide table, those left out are what a user must hear of
        ignored = [row for row in rows[_MOST_COLUMNS:] if row[1] == "ignore"][:_MOST_COLUMNS]
        rest = len(rows) - _MOST_COLUMNS - len(ignored)
        rows = [*rows[:_MOST_COLUMNS], *ignored, [f"… {rest:,} more"]]
    return as_text([["column", "used as" if model.settings.tuning else "family", "why"], *rows])


def describe_ranking(model: Model) -> list[str]:
    """A table of the columns that matter most, if there is a choice."""
    most = [(name, share) for name, share in ranking(model)[:_MOST_RANKED] if share > 0.005]
    rows = [[str(name), f"{share:.0%}"] for name, share in most]
    table = as_text([["columns that matter most", "share of the evidence"], *rows])
    return [table] if rows and len(model.schema.used) > 1 else []


def sheets(model: Model, limit: int) -> list[Sheet]:
    """Each column's table, in the order of the columns."""
    with model.lock:
        every = [
            sheet
            for part, fitted in zip(model.parts, model.fitted(), strict=True)
            for sheet in part.family.sheets(fitted, limit)
        ]
    order = {name: position for position, name in enumerate(model.schema.names)}
    return sorted(every, key=lambda sheet: (len(sheet.columns) > 1, order[sheet.columns[0]]))


def describe(model: Model, limit: int = 20) -> str:
    """The settings, the prior and every table, with at most `limit` levels or words in each."""
    settings, classes = model.settings, [str(label) for label in model.classes]
    blocks = [
        f"{number(model.class_weights.sum())} rows in {len(classes):,} classes; "
        + settings.summary(),
        describe_columns(model),
    ]
    if record := model.corrections and model.corrections.latest.record():
        blocks.insert(1, str(record))
    if not classes:
        return joined(blocks)
    prior = settings.shares(model.classes, model.class_weights)
    workings = zip(settings.prior_working(model.class_weights), prior, strict=True)
    tables = [("prior", [("P(class)", [f"{working} = {number(p)}" for working, p in workings])])]
    if settings.tuning and any(settings.tuning.biases):
        factors = [number(factor, 3) for factor in settings.tuning.factors(model.classes)]
        tables[0][1].append(("factor for every row", factors))
    for columns, caption, rows in sheets(model, limit):
        name = " & ".join(map(str, columns)) if len(columns) <= 4 else f"{len(columns):,} columns"
        tables.append((f"{name} ({caption})", rows))
    if corrections := model.corrections:
        blocks.append(describe_trust(corrections))
        tables += _corrected_tables(corrections, limit)
    for title, rows in tables:
        for first in range(0, len(classes), _CLASSES_ACROSS):
            across = slice(first, first + _CLASSES_ACROSS)
            body = [["", *classes[across]], *([heading, *cells[across]] for heading, cells in rows)]
            blocks.append(as_text(body, title=title))
    return joined(blocks)


def describe_trust(corrections: Corrections) -> str:
    """What is to be read into the factors of a model that has learned from its errors."""
    return (
        "The model has learned from its errors since it was fitted. The factors that come from "
        f"its counts are raised to the power {corrections.scale:.2g}, and corrections "
        "add their own."
    )


def _corrected_tables(
    corrections: Corrections, limit: int
) -> list[tuple[str, list[tuple[str, list[str]]]]]:
    tables, per_document = [], f", in a document of {shares.USUAL_TOKENS} tokens"
    for group in corrections.reader.groups:
        for j in [0] if group.text and len(group.names) == 1 else group.levels[:_MOST_COLUMNS]:
            texts, logs = shares.strongest(corrections, group.columns[j], limit)
            factors = [[number(factor, 3) for factor in row] for row in np.exp(logs)]
            title = f"{group.names[j]} (the largest corrections{per_document * bool(group.text)})"
            tables += [(title, [*zip(texts, factors, strict=True)])] * bool(texts)
    return tables


def remarks_on_levels(model: Model) -> list[str]:
    """Levels that may be one value typed two ways. They stay apart, as Aa and aa must."""
    remarks = {}
    for name, levels in model.known.levels.items():
        first: dict[str, str] = {}
        for text in sorted(levels.texts()) if len(levels) <= _MOST_COMPARED else ():
            if (other := first.setdefault(case_key(text), text)) != text and name not in remarks:
                remarks[name] = (
                    f"Column {name!r} has both {other!r} and {text!r}, "
                    "which count as different values."
                )
    return list(remarks.values())
