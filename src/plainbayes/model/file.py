"""The model file: an archive, and after it a journal. docs/model-file.md has the format.

Writers take turns, and each either renames a whole new file into place or appends one line to the
journal. So a kill or a full disk leaves the old model or the new one, and reading needs no lock.

Being in the same file, the journal has the model's permissions, is copied with it, and vanishes in
the very rename that replaces it. A line holds counts and sums, and no rows, so it tells a reader
only what comparing the model before and after would.
"""

import base64
import json
import os
import zlib
from collections.abc import Hashable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import numpy as np

from plainbayes.base.arrays import Floats
from plainbayes.base.codec import Shape, Within, decode, encode, require
from plainbayes.base.storage import (
    PathLike,
    checksum,
    locked,
    opened_archive,
    pack_archive,
    read_array,
    remove_drafts,
    replacing,
)
from plainbayes.errors import ModelFileError, SettingError
from plainbayes.families import as_family, saved_family
from plainbayes.model.history import History, Visit, new_mark
from plainbayes.model.learner import Learner
from plainbayes.model.model import Change, Model, Settings
from plainbayes.model.schema import Group, Schema
from plainbayes.model.tallies import CountedRows, Tallies
from plainbayes.values.frame import Names
from plainbayes.values.labels import as_label, sorted_classes
from plainbayes.values.notation import Notation

KIND, VERSION = "plainbayes model", 2
Content = dict[str, Any]
# Columns without names are saved as their number.
_Columns = Annotated[int, Within(1, 2**28 + 1)] | list[Hashable]
_SCHEMA_FLAGS = ("from_documents", "from_token_lists", "is_open", "in_training")
# A model's first mark is a checksum of its content. In another order, the same training saved by
# two releases would not be known for the same rows, and would merge.
_KEYS = (
    *("format", "columns", "reasons", *_SCHEMA_FLAGS, "notation", "families", "target", "settings"),
    *("classes", "declared", "class_weights", "peak", "parts", "notes", "adapting"),
)
_ARCHIVE_END, _END_SIZE = b"PK\x05\x06", 22  # zip's last record; JSON cannot hold these bytes


@dataclass
class _SavedCounts:
    """What a model, its backlog and each line of its journal all have."""

    classes: Annotated[list[Any], Shape("classes")]
    class_weights: Annotated[Floats, Shape("classes"), Within(0)]
    tallies: list[Any]  # each is checked by its own class


@dataclass
class _SavedPart:
    family: Content
    columns: _Columns
    tally: Any


@dataclass
class _SavedLearner:
    adapts: bool
    backlog: Content | None
    corrections: Any


@dataclass
class _SavedModel:
    """All but the schema's flags, the counts and the history."""

    columns: _Columns
    reasons: dict[Hashable, str]
    notation: Notation
    families: Any
    target: Hashable
    settings: Content
    declared: list[Any]
    peak: float
    parts: list[_SavedPart]
    notes: Content
    adapting: _SavedLearner | None = None


def save(model: Model, path: PathLike) -> None:
    """Write the file whole, or leave what was there. Waits for anyone who is changing it.

    Raises ModelFileError if that would undo a change that the model has not seen.
    """
    exists = Path(path).is_file()
    with locked(path) if exists else nullcontext():
        visit = model.history.files.get(Path(path).resolve())
        if exists:
            if visit:
                _refuse_if_changed(path, visit, model.history)
            remove_drafts(path)  # they take up room, and may hold words that are since forgotten
        with replacing(path) as stream:
            marks = write(model, stream)
        _visited(model, path, Visit(marks, bool(visit and visit.was_loaded)))


def save_new(model: Model, path: Path, force: bool) -> None:
    """Save what a command has made. The file may have been updated while the command worked."""
    with locked(path) if path.is_file() else nullcontext():
        if not force:
            refuse_to_drop_updates(path, model)
        save(model, path)


def refuse_to_drop_updates(path: Path, successor: Model | None = None) -> None:
    """Raise SettingError if the file has rows, learned since training, that `successor` lacks."""
    if not (path.is_file() and path.stat().st_size):
        return
    try:
        history = _history_of(path)
    except ModelFileError as error:
        raise SettingError(f"{error} Add --force to replace it.") from None
    if history.is_updated and not (successor and successor.history.includes(history)):
        raise SettingError(
            f"{path} has learned or forgotten rows since it was trained, and replacing it would "
            "undo that. Choose another file with -o, or add --force."
        )


def write(model: Model, stream: BinaryIO) -> tuple[int, ...]:
    """Write the archive, with no journal. Returns the marks that it holds."""
    try:
        with model.lock:
            saved, history = content(model), model.history
            # The same training must give the same bytes, so a file's first mark is not random.
            history.seal(None if history.roots else checksum(saved))
            saved["history"], marks = encode(history), history.marks
        pack_archive(stream, KIND, VERSION, saved)
    except TypeError as error:
        raise ModelFileError(f"{error} Name the columns with strings or numbers.") from error
    return marks


def load(path: PathLike) -> Model:
    """The model, with its journal replayed. Raises ModelFileError if damaged or too new."""
    model, _ = parse(Path(path).read_bytes(), os.fspath(path))
    _visited(model, path, Visit(model.history.marks, was_loaded=True))
    return model


def parse(data: bytes, name: str) -> tuple[Model, int]:
    """The model in a file's bytes, and where its journal's last whole line ends."""
    start = journal_start(data)
    with opened_archive(data[:start], name, KIND, VERSION) as saved:
        model = from_content(saved)
        model.history = saved_history(saved)
        return model, start + replay(data[start:], model)


def saved_history(saved: Content) -> History:
    """The history in a file's or a pickle's content."""
    history = decode(History, saved.get("history", {}))
    if "history" not in saved:  # format 1 kept none
        history.seal(checksum(saved))
    return history


def _history_of(path: PathLike) -> History:
    """`load(path).history`, without building the model."""
    data = Path(path).read_bytes()
    start = journal_start(data)
    with opened_archive(data[:start], os.fspath(path), KIND, VERSION) as saved:
        history = saved_history(saved)
        for line, _ in _lines(data[start:]):
            history.record(line["mark"])
        return history


def _visited(model: Model, path: PathLike, visit: Visit) -> None:
    # A new dict, since a copy of the model may share the old one.
    model.history.files = model.history.files | {Path(path).resolve(): visit}


def _refuse_if_changed(path: PathLike, visit: Visit, ours: History) -> None:
    """A model that was only saved there may replace another, but not its own corrections."""
    try:
        found = _history_of(path)
    except ModelFileError:
        found = History()
    if found.marks != visit.marks and (visit.was_loaded or found.roots & ours.roots):
        raise ModelFileError(
            f"{os.fspath(path)} has changed since this model was "
            f"{'loaded from' if visit.was_loaded else 'saved to'} it, and saving would undo that "
            "change. Make yours inside `with pb.updating(path) as model:`, or save to another file."
        )


def content(model: Model) -> Content:
    """All of the model but its history, as lists, dicts, scalars and arrays."""
    with model.lock:
        schema, settings, counts = model.schema, encode(model.settings), _saved_counts(model)
        if isinstance(priors := model.settings.priors, dict):
            settings["priors"] = {"by_class": list(priors.items())}
        parts = [
            _SavedPart(_saved_choice(part.family), _saved_names(part.names), tally)
            for part, tally in zip(model.parts, counts.pop("tallies"), strict=True)
        ]
        saved = _SavedModel(
            columns=_saved_names(schema.names),
            reasons=schema.reasons,
            notation=schema.notation,
            families=_saved_choice(model.families),
            target=model.target,
            settings=settings,
            declared=model.declared,
            peak=model.peak if (model.class_weights % 1).any() else 0.0,
            parts=parts,
            notes=model.notes,
            adapting=_saved_learner(model.learner) if model.learner else None,
        )
        flags = {flag: getattr(schema, flag) for flag in _SCHEMA_FLAGS}
        whole = {"format": VERSION, **encode(saved), **flags, **counts}
        return {key: whole[key] for key in _KEYS}


def from_content(content: Content) -> Model:
    """The reverse of `content`. Everything is checked, since kernels trust what they are given."""
    version = content.get("format", 1)
    if version > VERSION:
        raise ModelFileError(
            f"The model was saved by a newer plainbayes (format {version}; this one reads up to "
            f"{VERSION}). Upgrade plainbayes to open it."
        )
    if version == 1:
        content = _from_format_1(content)
    saved = decode(_SavedModel, content)
    names = _names(saved.columns)
    groups = tuple(Group(_choice(part.family), _names(part.columns)) for part in saved.parts)
    for family, columns in groups:
        require(len(columns) == 1 or (columns and not family.one_column_each), "columns")
    if [group.names for group in groups] != [names] or not isinstance(names, range):
        used = [name for group in groups for name in group.names]
        require(len(set(used)) == len(used) and set(names).issuperset(used), "columns")
    flags = {flag: bool(content[flag]) for flag in _SCHEMA_FLAGS}
    schema = Schema(names, groups, saved.reasons, notation=saved.notation, **flags)
    if isinstance(priors := saved.settings["priors"], dict):
        saved.settings["priors"] = dict(priors["by_class"])
    model = Model(schema, Settings.checked(**saved.settings), _choice(saved.families))
    model.take_over(_counts(schema, content | {"tallies": [part.tally for part in saved.parts]}))
    model.settings.check_priors(model.classes)
    model.declared = [label for label in model.classes if label in saved.declared]
    model.target, model.peak, model.notes = saved.target, saved.peak, saved.notes
    if model.settings.tuning:
        model.learner = _learner(model, saved.adapting or _SavedLearner(True, None, None))
    return model


def _saved_learner(learner: Learner) -> _SavedLearner:
    saved = _SavedLearner(learner.adapts, None, learner.corrections and learner.corrections.whole())
    if learner.backlog.class_weights.any():
        saved.backlog = _saved_counts(learner.counted_backlog()) | {
            "has_joined": learner.has_joined
        }
        del saved.backlog["classes"]  # they are the model's
    return saved


def _learner(model: Model, saved: _SavedLearner) -> Learner:
    learner = Learner(model, saved.adapts)
    if saved.backlog is not None:
        learner.backlog = _counts(model.schema, saved.backlog | {"classes": model.classes})
        learner.has_joined = bool(saved.backlog["has_joined"])
    if saved.corrections is not None:
        learner.restore(model, learner.checked(model, saved.corrections))
    return learner


def _saved_counts(counts: Tallies) -> Content:
    tallies = [part.tally.content() for part in counts.parts]
    return encode(_SavedCounts(counts.classes, counts.class_weights.copy(), tallies))


def _counts(schema: Schema, content: Content) -> Tallies:
    saved = decode(_SavedCounts, content)
    counts = Tallies(schema, list(map(as_label, saved.classes)))
    require(counts.classes == sorted_classes(counts.classes), "classes")
    counts.class_weights += saved.class_weights
    for part, tally in zip(counts.parts, saved.tallies, strict=True):
        part.tally.load(tally)
        part.family.check_saved(part.tally)
    return counts


def _saved_names(names: Names) -> _Columns:
    return len(names) if isinstance(names, range) else list(names)


def _names(saved: _Columns) -> Names:
    return range(saved) if isinstance(saved, int) else saved


def _saved_choice(choice: Any) -> Any:
    """A family, or the user's `families` setting, as plain data."""
    if isinstance(choice, Mapping):
        return [[name, _saved_choice(family)] for name, family in choice.items()]
    if choice is None or isinstance(choice, str):
        return choice
    family = as_family(choice)
    if family and family.identifier is None:
        raise ModelFileError(f"To be saved, the family {type(family).__name__} needs its own name.")
    return family and {"identifier": family.identifier, "options": family.options()}


def _choice(saved: Any) -> Any:
    """The reverse of `_saved_choice`."""
    if isinstance(saved, list):
        by_column = decode(dict[Hashable, Any], saved)
        return {name: _choice(family) for name, family in by_column.items()}
    if not isinstance(saved, dict):
        return saved
    if "class" in saved:  # format 1 named each family by its class
        name = saved["class"]
        identifier = _FAMILIES_OF_FORMAT_1.get(name, name.lower().replace("sklearn", "sklearn."))
    else:
        identifier = saved["identifier"]
    return saved_family(identifier).from_options(saved["options"])


def journal_line(model: Model, change: Change) -> bytes | None:
    """The change as a checksum, a space, JSON and a line end; None if one line cannot hold it."""
    rows = change.rows
    if rows is None or rows.counts.schema != model.schema:
        return None
    if model.learner and not (rows := model.learner.rehearsed(model, rows, change.sign)):
        return None
    line = {"mark": new_mark(), "forgets": change.sign < 0, **_saved_counts(rows.counts)}
    if rows.lesson:
        line["lesson"] = encode(rows.lesson)
    text = json.dumps(line, default=_pack, separators=(",", ":")).encode()
    return b"%08x %b\n" % (zlib.crc32(text), text)


def journal_start(data: bytes) -> int:
    """Where the journal begins in a model file's bytes."""
    last = data.rfind(_ARCHIVE_END)
    # The record's own numbers could spell its signature again.
    return data.find(_ARCHIVE_END, max(last - _END_SIZE + 4, 0)) + _END_SIZE


def replay(journal: bytes, model: Model) -> int:
    """Make the change that each line holds. Returns the number of bytes used."""
    used = 0
    for line, used in _lines(journal):  # noqa: B007
        rows = CountedRows(_counts(model.schema, line))
        if "lesson" in line:
            if not (model.learner and set(model.classes).issuperset(rows.counts.classes)):
                raise ValueError("bad lesson")
            rows = CountedRows(rows.counts, lesson=model.learner.checked(model, line["lesson"]))
        model.change(rows, -1 if line["forgets"] else 1)
        model.history.record(int(line["mark"]))
    return used


def _lines(journal: bytes) -> Iterator[tuple[Content, int]]:
    """What each line holds, and where it ends. A torn last line is left out.

    A line is synced before the next is begun, so only the last can have been cut short by a crash,
    and that one was never reported done.
    """
    end = 0
    for line in journal.split(b"\n")[:-1]:
        end += len(line) + 1
        crc = zlib.crc32(line[9:])
        if line[:9] != b"%08x " % crc:
            # After a power cut, blocks that never reached the disk read as zeros.
            require(end == len(journal) and b"\0" in line, "journal")
            break
        yield (
            {"mark": crc} | json.loads(line[9:], object_hook=_unpack),
            end,
        )  # format 1 had no marks


def _pack(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return {"$array": [value.dtype.str, value.shape, base64.b64encode(value.tobytes()).decode()]}


def _unpack(item: Content) -> Any:
    if "$array" not in item:
        return item
    dtype, shape, text = item["$array"]
    return read_array(base64.b64decode(text), dtype, shape)


_FAMILIES_OF_FORMAT_1 = {
    "TunedColumns": "tuned.table",
    "TunedText": "tuned.text",
    "TunedCounts": "tuned.counts",
}
# Format 1 gave the reason for each column's family in the words that the user saw.
_REASONS_OF_FORMAT_1 = {
    "as given": "given",
    "no values yet": "empty",
    "an identifier: no value repeats": "identifier",
    "true or false": "booleans",
    "token lists": "tokens",
    "a sparse matrix": "sparse",
}


def _from_format_1(saved: Content) -> Content:
    """Content of format 1, as format 2 has it.

    Format 1 knew how values were written only if they came from files, and kept it in a note.
    """
    notes = dict(saved["notes"])
    files = notes.get("files", {})
    families: dict[str, str] = {}
    for part in saved["parts"]:
        if isinstance(part["columns"], list):
            family = part["family"]
            each: Iterator[str] = repeat(family["class"])
            if family["class"] == "TunedColumns":
                each = map(str.capitalize, family["options"]["kinds"])
            families.update(zip(map(str, part["columns"]), each, strict=False))
    kinds = []
    for name, reason in saved["reasons"]:
        family, kind = families.get(str(name)), files.get("kinds", {}).get(str(name), [""])
        if family == "Categorical":
            is_boolean = reason == "true or false" or kind[0] == "boolean"
            level = "numeral" if kind[0] == "numeral" else "level"
            kinds.append([name, "boolean" if is_boolean else level])
        elif family in ("Text", "TunedText") and not files:
            kinds.append([name, "verbatim"])  # it counted an empty document as a document
        elif kind[0] == "number" and kind[1]:
            kinds.append([name, *kind])
    if files:
        notes["files"] = {"columns": files["columns"], "header": files["header"]}
    habits = {"missing": files.get("missing", []), "label_case": files.get("label_case")}
    return saved | {
        "reasons": [[name, _REASONS_OF_FORMAT_1.get(why, why)] for name, why in saved["reasons"]],
        "notation": {"kinds": kinds, **habits, **files.get("notation", {})},
        "in_training": not files,
        "notes": notes,
    }
