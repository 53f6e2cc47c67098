"""The model file: schema, settings and tallies as plain data. docs/model-file.md has the format."""

import io
import os
from collections.abc import Hashable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from plainbayes.base.codec import require
from plainbayes.base.storage import (
    PathLike,
    checksum,
    pack_archive,
    remove_drafts,
    replacing,
    unpack_archive,
)
from plainbayes.errors import ModelFileError
from plainbayes.families import as_family, saved_family
from plainbayes.families.family import Family
from plainbayes.model import journal
from plainbayes.model.adapting_model import AdaptingModel
from plainbayes.model.history import History, Visit
from plainbayes.model.locking import locked
from plainbayes.model.migration import VERSION, migrated
from plainbayes.model.model import Model
from plainbayes.model.part import Part
from plainbayes.model.schema import Group, Schema
from plainbayes.model.settings import Settings
from plainbayes.tallies.tally import checked
from plainbayes.values.frame import Names
from plainbayes.values.kinds import Kind, Notation
from plainbayes.values.labels import as_label, sorted_classes

KIND = "plainbayes model"
_SCHEMA_FLAGS = ("from_documents", "from_token_lists", "is_open", "in_training")
_MOST_COLUMNS = 1 << 28


def save(model: Model, path: PathLike) -> None:
    """Write the file whole, or leave what was there. Waits for anyone who is changing it.

    Raises ModelFileError if that would undo a change that the model has not seen.
    """
    target, exists = Path(path).resolve(), Path(path).is_file()
    with locked(path) if exists else nullcontext():
        visit = model.history.files.get(target)
        if exists:
            if visit:
                _refuse_if_changed(path, visit, model.history)
            remove_drafts(path)  # they take up room, and may hold words that are since forgotten
        with replacing(path) as stream:
            marks = write(model, stream)
        _visited(model, target, Visit(marks, bool(visit and visit.was_loaded)))


def write(model: Model, stream: BinaryIO) -> tuple[int, ...]:
    """The archive, with no journal. Returns the marks that it holds."""
    try:
        with model.lock:
            saved, history = content(model), model.history
            # The same training must give the same bytes, so a file's first mark is not random.
            history.seal(None if history.roots else checksum(saved))
            saved["history"], marks = history.content(), history.marks
        pack_archive(stream, KIND, VERSION, saved)
    except TypeError as error:
        raise ModelFileError(f"{error} Name the columns with strings or numbers.") from error
    return marks


def load(path: PathLike) -> Model:
    """With its journal replayed. Raises ModelFileError if damaged or from a newer release."""
    model, _ = parse(Path(path).read_bytes(), os.fspath(path))
    _visited(model, Path(path).resolve(), Visit(model.history.marks, was_loaded=True))
    return model


def parse(data: bytes, name: str) -> tuple[Model, int]:
    """The model in a file's bytes, and where its journal's last whole line ends."""
    start = journal.start(data)

    def build(saved: dict[str, Any]) -> tuple[Model, int]:
        model = restored(saved)
        return model, start + journal.replay(data[start:], model)

    return unpack_archive(io.BytesIO(data[:start]), name, KIND, VERSION, build)


def history_of(path: PathLike) -> History:
    """`load(path).history`, without building the model."""
    start = journal.start(data := Path(path).read_bytes())

    def build(saved: dict[str, Any]) -> History:
        history = _history(saved)
        for record, _ in journal.records(data[start:]):
            history.record(record["mark"])
        return history

    return unpack_archive(io.BytesIO(data[:start]), os.fspath(path), KIND, VERSION, build)


def with_history(model: Model) -> dict[str, Any]:
    """What a file would hold, for a pickle or a deep copy."""
    with model.lock:
        model.history.seal()
        return content(model) | {"history": model.history.content()}


def restored(saved: dict[str, Any]) -> Model:
    """The reverse of `with_history`."""
    model = from_content(saved)
    model.history = _history(saved)
    return model


def _history(saved: dict[str, Any]) -> History:
    if "history" in saved:
        return History.from_content(saved["history"])
    (history := History()).seal(checksum(saved))  # format 1 kept none
    return history


def _visited(model: Model, target: Path, visit: Visit) -> None:
    model.history.files = model.history.files | {target: visit}  # which a copy may share


def _refuse_if_changed(path: PathLike, visit: Visit, ours: History) -> None:
    """A model that was only saved there may replace another, but not its own corrections."""
    try:
        found = history_of(path)
    except ModelFileError:
        found = History()
    if found.marks != visit.marks and (visit.was_loaded or found.roots & ours.roots):
        raise ModelFileError(
            f"{os.fspath(path)} has changed since this model was "
            f"{'loaded from' if visit.was_loaded else 'saved to'} it, and saving would undo that "
            "change. Make yours inside `with pb.updating(path) as model:`, or save to another file."
        )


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
                "tuning": model.settings.tuning and model.settings.tuning.content(),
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
            "adapting": model.content() if isinstance(model, AdaptingModel) else None,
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
    if model.settings.tuning and "adapting" not in saved:  # as in format 1
        return AdaptingModel.of(model, adapts=True)
    if model.settings.tuning and saved["adapting"]:
        model = AdaptingModel.of(model, bool(saved["adapting"]["adapts"]))
        model.load(saved["adapting"])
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
