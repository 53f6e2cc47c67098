"""What a model knows that helps to read later files as its first was read."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from plainbayes.families.level_family import keys_by_group
from plainbayes.files.batches import Typing
from plainbayes.files.flags import ReadOptions
from plainbayes.files.kinds import Kind, kind_for
from plainbayes.files.levels import Known, case_key
from plainbayes.files.notation import Notation
from plainbayes.model.model import Model
from plainbayes.tallies.grid_counts import GridCounts
from plainbayes.tallies.key_counts import LevelCounts
from plainbayes.tuned.table_family import TunedColumns

NOTES = "files"  # our key in `Model.notes`


def typed_row(model: Model, texts: Mapping[str, str], reading: ReadOptions) -> dict[str, Any]:
    """Values that the user typed, as they would be read from a file like the model's."""
    remembered, kinds = notes_of(model).get("notation", {}), kinds_of(model)
    notation = Notation(reading_for(model, reading), None, remembered)
    columns = {name: pl.Series(name, [text]) for name, text in texts.items() if name in kinds}
    table = Typing(kinds, {}, notation, known=known_levels(model)).typed(columns)
    return {**texts, **(table.row(0, named=True) if columns else {})}


def notes_of(model: Model) -> dict[str, Any]:
    """What `TrainingRows.notes` gave the model; nothing if it was not trained on files."""
    return model.notes.get(NOTES, {})


def reading_for(model: Model, reading: ReadOptions) -> ReadOptions:
    """The flags, with those that still apply from the model's training."""
    notes = notes_of(model)
    missing = [*notes.get("missing", ()), *reading.missing]
    label_case = reading.label_case or notes.get("label_case")
    return replace(reading, missing=missing, label_case=label_case)


def kinds_of(model: Model) -> dict[str, Kind]:
    """For each column that the model uses."""
    noted, kinds = notes_of(model).get("kinds", {}), {}
    for name in model.schema.used:
        needed = kind_for(model.schema.family_names[name])
        kind = Kind(*noted.get(str(name), needed))
        # Strings that the model found to be numbers or dates after all are read as those.
        kinds[str(name)] = needed if kind.name != needed.name in ("number", "date") else kind
    return kinds


def known_levels(model: Model, most: float = math.inf) -> dict[str, Known]:
    """The levels of each categorical column that has at most so many."""
    known = {}
    for part in model.parts:
        family, tally = part.family, part.tally
        if isinstance(family, TunedColumns) and isinstance(tally, GridCounts):
            levelled = family.features[len(family.layout.binned) :]
            tally, names = tally.levels, [part.names[reading.column] for reading in levelled]
        else:
            names = list(part.names)
        if isinstance(tally, LevelCounts):
            groups = keys_by_group(tally, tally.cells.live_keys())
            for name, ids in zip(names, groups, strict=False):
                if model.schema.family_names[name] == "categorical" and len(ids) <= most:
                    known[str(name)] = Known(tally.vocabulary.texts(ids))
    return known


def remarks_on_levels(model: Model) -> list[str]:
    """Levels that may be one value typed two ways. They stay apart, as Aa and aa must."""
    remarks = {}
    for name, known in known_levels(model, most=1000).items():
        first: dict[str, str] = {}
        for text in sorted(known.texts):
            if (other := first.setdefault(case_key(text), text)) != text and name not in remarks:
                remarks[name] = (
                    f"Column {name!r} has both {other!r} and {text!r}, "
                    "which count as different values."
                )
    return list(remarks.values())
