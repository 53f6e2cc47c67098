"""The model file: schema, settings and tallies as plain data. docs/model-file.md has the format."""

import io
import os
from collections.abc import Hashable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from plainbayes.columns.frame import Names
from plainbayes.columns.labels import as_label, sorted_classes
from plainbayes.errors import ModelFileError
from plainbayes.families import as_family, saved_family
from plainbayes.families.family import Family
from plainbayes.model import journal
from plainbayes.model.locking import locked
from plainbayes.model.migration import VERSION, migrated
from plainbayes.model.model import Model
from plainbayes.model.part import Part
from plainbayes.model.schema import Group, Schema
from plainbayes.model.settings import Settings
from plainbayes.notation.kinds import Kind, Notation
from plainbayes.storage import (
    PathLike,
    pack_archive,
    remove_drafts,
    replacing,
    require,
    unpack_archive,
)
from plainbayes.tallies.tally import checked

KIND = "plainbayes model"
_SCHEMA_FLAGS = ("from_documents", "from_token_lists", "is_open", "in_training")
_MOST_COLUMNS = 1 << 28


def save(model: Model, path: PathLike) -> None:
    """Write the file whole, or leave what was there. Waits for anyone who is changing it."""
    if Path(path).is_file():
        with locked(path):
            save_locked(model, path)
    else:
        with replacing(path) as stream:
            write(model, stream)


def save_locked(model: Model, path: PathLike) -> None:
    """`save`, for the holder of the file's lock."""
    remove_drafts(path)  # they take up room, and may hold words that have since been forgotten
    with replacing(path) as stream:
        write(model, stream)


def write(model: Model, stream: BinaryIO) -> None:
    """The archive, with no journal."""
    try:
        pack_archive(stream, KIND, VERSION, content(model))
    except TypeError as error:
        raise ModelFileError(f"{error} Name the columns with strings or numbers.") from error


def load(path: PathLike) -> Model:
    """With its journal replayed. Raises ModelFileError if damaged or from a newer release."""
    return parse(Path(path).read_bytes(), os.fspath(path))[0]


def parse(data: bytes, name: str) -> tuple[Model, int]:
    """The model in a file's bytes, and where its journal's last whole line ends."""
    start = journal.start(data)

    def build(saved: dict[str, Any]) -> tuple[Model, int]:
        model = from_content(saved)
        return model, start + journal.replay(data[start:], model)

    return unpack_archive(io.BytesIO(data[:start]), name, KIND, VERSION, build)


def content(model: Model) -> dict[str, Any]:
    """The whole model as lists, dicts, scalars and arrays."""
    with model.lock:
        schema, priors = model.schema, model.settings.priors
        return {
            "format": VERSION,
            "columns": _names(schema.names),
            "reasons": list(schema.reasons.items()),
            **{flag: getattr(schema, flag) for flag in _SCHEMA_FLAGS},
            "notation": {
                **vars(schema.notation),
                "kinds": [[name, *kind] for name, kind in schema.notation.kinds.items()],
            },
            "families": _choice(model.families),
            "target": model.target,
            "settings": {
                **vars(model.settings),
                "priors": {"by_class": [*priors.items()]} if isinstance(priors, dict) else priors,
                "tuning": model.settings.tuning and tuple(model.settings.tuning),
            },
            "classes": list(model.classes),
            "declared": model.declared,
            "class_weights": model.class_weights.copy(),
            "peak": model.peak if (model.class_weights % 1).any() else 0.0,
            "parts": [
                {
                    "family": _choice(p.family),
                    "columns": _names(p.names),
                    "tally": p.tally.content(),
                }
                for p in model.parts
            ],
            "notes": model.notes,
        }


def from_content(saved: dict[str, Any]) -> Model:
    """The reverse of `content`. Everything is checked, since kernels trust what they are given."""
    saved = migrated(saved)
    groups = [Group(_family(p["family"]), _read_names(p["columns"])) for p in saved["parts"]]
    reasons = {_name(name): str(reason) for name, reason in saved["reasons"]}
    names = _read_names(saved["columns"])
    flags = {flag: bool(saved[flag]) for flag in _SCHEMA_FLAGS}
    schema = Schema(names, tuple(groups), reasons, notation=_notation(saved["notation"]), **flags)
    if [group.names for group in groups] != [names] or not isinstance(names, range):
        used = [name for group in groups for name in group.names]
        require(len(set(used)) == len(used) and set(names).issuperset(used), "columns")
    settings = dict(saved["settings"])
    if isinstance(settings["priors"], dict):
        settings["priors"] = dict(settings["priors"]["by_class"])
    model = Model(schema, Settings.checked(**settings), _read_choice(saved["families"]))
    classes = [as_label(label) for label in saved["classes"]]
    require(classes == sorted_classes(classes), "classes")
    parts = []
    for group, saved_part in zip(groups, saved["parts"], strict=True):
        family, columns = group
        require(len(columns) == 1 or (columns and not family.one_column_each), "columns")
        parts.append(Part.loaded(group, len(classes), saved_part["tally"]))
    model.fill(classes, checked(saved["class_weights"], (len(classes),), np.float64).copy(), parts)
    model.adopt(model.settings)
    model.declared = [label for label in classes if label in saved["declared"]]
    model.target, model.peak = _name(saved["target"]), float(saved["peak"])
    model.notes = dict(saved["notes"])
    return model


def _notation(saved: dict[str, Any]) -> Notation:
    kinds = {_name(name): Kind(*kind) for name, *kind in saved["kinds"]}
    notation = replace(Notation(**saved), kinds=kinds, missing=tuple(saved["missing"]))
    notation.check()
    return notation


def _names(names: Names) -> int | list[Hashable]:
    return len(names) if isinstance(names, range) else list(names)


def _read_names(saved: int | list[Any]) -> Names:
    if isinstance(saved, int):
        require(0 < saved <= _MOST_COLUMNS, "number of columns")
        return range(saved)
    return [_name(name) for name in saved]


def _name(saved: Any) -> Hashable:
    """JSON turns the tuples of a pandas MultiIndex into lists."""
    require(not isinstance(saved, dict | np.ndarray), "column name")
    return tuple(map(_name, saved)) if isinstance(saved, list) else saved


def _choice(choice: Any) -> Any:
    """A family, or the user's `families` setting."""
    if isinstance(choice, Mapping):
        return [[name, _choice(family)] for name, family in choice.items()]
    if choice is None or isinstance(choice, str):
        return choice
    family = as_family(choice)
    if family and family.identifier is None:
        raise ModelFileError(f"To be saved, the family {type(family).__name__} needs its own name.")
    return family and {"identifier": family.identifier, "options": family.options()}


def _read_choice(saved: Any) -> Any:
    if isinstance(saved, list):
        return {_name(name): _read_choice(family) for name, family in saved}
    return _family(saved) if isinstance(saved, dict) else saved


def _family(saved: dict[str, Any]) -> Family:
    return saved_family(saved["identifier"]).from_options(saved["options"])
