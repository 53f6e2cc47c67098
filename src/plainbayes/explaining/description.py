"""A model's columns and tables, for people to read."""

from collections import Counter
from collections.abc import Iterator

from plainbayes.adapting.corrections import Corrections
from plainbayes.explaining.calculation import columns_named
from plainbayes.explaining.contributions import importances
from plainbayes.explaining.explanation import sort_by_columns
from plainbayes.explaining.printing import as_text, joined
from plainbayes.families.terms import SheetRows, number
from plainbayes.model.model import Model
from plainbayes.model.scoring import Score
from plainbayes.values.notation import case_key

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
    most = Counter(dict(zip(model.schema.names, importances(model), strict=True)))
    rows = [
        [str(name), f"{share:.0%}"]
        for name, share in most.most_common(_MOST_RANKED)
        if share > 0.005
    ]
    table = as_text([["columns that matter most", "share of the evidence"], *rows])
    return [table] if rows and len(model.schema.used) > 1 else []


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
    if model.corrections:
        blocks.append(describe_trust(model.corrections))
    for title, rows in _tables(model, limit):
        for first in range(0, len(classes), _CLASSES_ACROSS):
            across = slice(first, first + _CLASSES_ACROSS)
            body = [[heading, *cells[across]] for heading, cells in [("", classes), *rows]]
            blocks.append(as_text(body, title=title))
    return joined(blocks)


def _tables(model: Model, limit: int) -> Iterator[tuple[str, SheetRows]]:
    """The title and rows of the prior, of each column's counts, and of the corrections."""
    settings = model.settings
    prior = settings.shares(model.classes, model.class_weights)
    workings = zip(settings.prior_working(model.class_weights), prior, strict=True)
    rows = [("P(class)", [f"{working} = {number(share)}" for working, share in workings])]
    if settings.tuning and any(settings.tuning.biases):
        factors = [number(factor, 3) for factor in settings.tuning.factors(model.classes)]
        rows.append(("factor for every row", factors))
    yield "prior", rows
    with model.lock:
        score = Score(model)
        sheets = [
            sheet for term in score.counted for sheet in term.family.sheets(term.fitted, limit)
        ]
        sort_by_columns(sheets, model)
        sheets += [sheet for term in score.corrected for sheet in term.sheets(limit)]
    for columns, caption, rows in sheets:
        yield f"{columns_named(columns)} ({caption})", rows


def describe_trust(corrections: Corrections) -> str:
    """What is to be read into the factors of a model that has learned from its errors."""
    return (
        "The model has learned from its errors since it was fitted. The factors that come from "
        f"its counts are raised to the power {corrections.scale:.2g}, and corrections "
        "add their own."
    )


def remarks_on_levels(model: Model) -> list[str]:
    """Levels that may be one value typed two ways. They stay apart, as Aa and aa must."""
    remarks = []
    for name, levels in model.known.levels.items():
        by_key: dict[str, str] = {}
        for text in sorted(levels.texts()) if len(levels) <= _MOST_COMPARED else ():
            other = by_key.setdefault(case_key(text), text)
            if other != text:
                remarks.append(
                    f"Column {name!r} has both {other!r} and {text!r}, "
                    "which count as different values."
                )
                break
    return remarks
