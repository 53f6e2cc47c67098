"""Making a schema: the family that each column gets when it is first met, or on merging."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from plainbayes.base.arrays import is_instance
from plainbayes.errors import CellError, DataError, MergeError, SettingError
from plainbayes.families import as_family
from plainbayes.families.family import Family
from plainbayes.families.text import Text
from plainbayes.model.schema import Group, Schema, expects_documents, hint
from plainbayes.values.adapters import DOCUMENTS, as_frame
from plainbayes.values.column import Column
from plainbayes.values.frame import Frame, SparseFrame
from plainbayes.values.guess import (
    EMPTY,
    NUMBERS,
    REASONS,
    TAGS,
    Guess,
    guess_family,
    guess_kind,
    holds_tags,
    rows_to_guess_from,
    with_style,
)
from plainbayes.values.notation import NUMBER, TEXT, Kind, Notation, as_needed, kind_for
from plainbayes.values.readers import read_column


class Choice(NamedTuple):
    """What one column is taken for. Without a family it is ignored."""

    family: Family | None
    reason: str
    kind: Kind | None = None  # unless it is just what the family reads


Chosen = dict[Hashable, Choice]


def first_row(row: Any, families: Any) -> Frame:
    """A model's very first row, with an empty cell for each column that only `families` names."""
    if is_instance(row, "pandas", "Series"):
        row = row.to_dict()
    if not isinstance(row, Mapping):
        named = list(families) if isinstance(families, Mapping) else []
        frame = as_frame([row], expect_documents=families is None or _wants_text(families))
        if frame.is_documents and len(named) == 1 and named != [DOCUMENTS]:
            return Frame.of_row(named, [row])
        return frame
    if isinstance(families, Mapping):
        row = {**row, **{name: None for name in families if name not in row}}
    return Frame.of_row(list(row), list(row.values()))


def first_rows(X: Any, families: Any) -> Frame:
    """The rows that a schema is guessed from."""
    return as_frame(X, expects_documents(X, _wants_text(families)))


def guessed(frame: Frame, families: Any, notation: Notation) -> Schema:
    """`families` is None, one family for every column, or {column: family}."""
    if not len(frame.names):
        raise DataError(
            f"X has no columns: 0 feature(s) (shape=({frame.n_rows}, 0)) "
            "while a minimum of 1 is required."
        )
    if isinstance(families, Mapping):
        present = set(frame.names)
        for name in families:
            if name not in present:
                raise SettingError(
                    f"families names the column {name!r}, which the rows do not have."
                    + hint(name, frame.names)
                )
    elif frame.is_uniform:  # it may be far too wide to go through
        family = as_family(families or _by_container(frame).family)
        if family and not family.one_column_each and type(family).adapted is Family.adapted:
            return Schema(frame.names, (Group(family, frame.names),), notation=notation)
    schema = Schema(frame.names, (), from_documents=frame.is_documents, notation=notation)
    schema = _with(schema, _choose(frame, range(len(frame.names)), families, notation))
    if schema.is_one_text and frame.column(frame.names.index(schema.used[0])).stored == "tokens":
        return replace(schema, from_token_lists=True)
    return schema


def unsettled(schema: Schema, frame: Frame) -> list[int]:
    """The positions of the frame's columns that are still open to getting a family."""
    if not (schema.waiting or schema.is_open):
        return []
    return [
        position
        for position, name in enumerate(frame.names)
        if name in schema.waiting or (schema.is_open and name not in schema.families)
    ]


def extended(schema: Schema, frame: Frame, families: Any) -> Schema:
    """With families for waiting columns that now have values, and perhaps for new columns."""
    if not (positions := unsettled(schema, frame)):
        return schema
    chosen = _choose(frame, positions, families, schema.notation)
    return _with(
        schema, {n: choice for n, choice in chosen.items() if choice.reason != EMPTY.reason}
    )


def extended_for_row(schema: Schema, row: Mapping[Hashable, Any], families: Any) -> Schema:
    """`extended`, for one row."""
    if not schema.waiting and row.keys() <= schema.families.keys():
        return schema
    return extended(schema, Frame.of_row(list(row), list(row.values())), families)


def merged(schema: Schema, other: Schema) -> Schema:
    """The schema of both models' rows together. Raises MergeError if there is none."""
    if not set(other.notation.missing).issubset(schema.notation.missing):
        schema = replace(schema, notation=schema.notation.with_missing(other.notation.missing))
    if schema == other:
        return schema
    ours, theirs, fresh = _chosen(schema), _chosen(other), {}
    absent = Choice(None, EMPTY.reason if schema.is_open and other.is_open else "absent")
    for name in ours | theirs:
        mine, yours = ours.get(name, absent), theirs.get(name, absent)
        if mine.reason == EMPTY.reason and yours.reason != "absent":
            fresh[name] = yours
        elif mine.family != yours.family and (yours.reason != EMPTY.reason or name not in ours):
            one, another = (f or f"unused ({REASONS.get(why, why)})" for f, why, _ in (mine, yours))
            raise MergeError(
                f"Column {name!r} is {one} in one model and {another} in another. "
                "Fit every model on the same columns with the same `families`."
            )
    return _with(schema, {name: new for name, new in fresh.items() if new != ours.get(name)})


def _wants_text(families: Any) -> bool:
    if isinstance(families, Mapping):
        return list(families) == [DOCUMENTS]
    return families is not None and isinstance(as_family(families), Text)


def _by_container(frame: Frame) -> Guess:
    """For a frame whose container settles every column's family."""
    if frame.is_documents:
        return TAGS if holds_tags(frame.column(0), in_table=False) else Guess("text", "documents")
    return Guess("multinomial", "sparse") if isinstance(frame, SparseFrame) else NUMBERS


def _choose(frame: Frame, positions: Iterable[int], families: Any, notation: Notation) -> Chosen:
    """Each column's family, as given or as guessed from the first rows."""
    first, chosen = frame.take(slice(0, rows_to_guess_from(frame))), {}
    for position in positions:
        name, column = frame.names[position], partial(first.column, position)
        given = families.get(name) if isinstance(families, Mapping) else families
        kind = notation.kinds.get(name)
        if given is not None:
            reason = "given"
        elif frame.is_uniform or frame.is_documents:
            given, reason = _by_container(frame)
        else:
            kind = kind or guess_kind(column(), notation)
            given, reason = guess_family(column(), kind, notation)
        if not (family := as_family(given)):
            chosen[name] = Choice(None, reason)
            continue
        usual = kind_for(family.kind)
        if usual != TEXT and not frame.is_uniform:
            kind = _kind_in(column(), kind, family, notation)
        kind = as_needed(kind or usual, family.kind)
        family = family.adapted(partial(_read, column, kind, notation))
        chosen[name] = Choice(family, reason, None if kind == usual else kind)
    return chosen


def _kind_in(column: Column, kind: Kind | None, family: Family, notation: Notation) -> Kind:
    """Numbers that come as strings keep the decimal mark that these first ones show."""
    kind = as_needed(kind or guess_kind(column, notation), family.kind)
    if kind == NUMBER and column.stored in ("string", "category"):
        with suppress(CellError):  # counting will report it
            if any("," in str(value) for value in column.values()):
                return with_style(kind, column, notation)
    return kind


def _read(column: Callable[[], Column], kind: Kind, notation: Notation) -> Column:
    return read_column(column(), kind, notation)


def _with(schema: Schema, fresh: Chosen) -> Schema:
    """With these columns, which had no family, in the groups of their families."""
    if not fresh:
        return schema
    new = [name for name in fresh if name not in schema.families]
    names = [*schema.names, *new] if new else schema.names
    groups, joining = list(schema.groups), dict[Family, set[Hashable]]()
    for name, (family, _, _) in fresh.items():
        if family and family.one_column_each:
            groups.append(Group(family, [name]))
        elif family:
            if family not in joining and all(group.family != family for group in groups):
                groups.append(Group(family, []))
            joining.setdefault(family, set()).add(name)
    for at, (family, held) in enumerate(groups):
        if family in joining:
            members = joining.pop(family).union(held)
            groups[at] = Group(family, [name for name in names if name in members])
    kinds = {name: choice.kind for name, choice in fresh.items() if choice.kind}
    others = {
        n: kind for n, kind in schema.notation.kinds.items() if n not in fresh or not fresh[n][0]
    }
    return replace(
        schema,
        names=names,
        groups=tuple(groups),
        reasons=schema.reasons | {name: choice.reason for name, choice in fresh.items()},
        notation=replace(schema.notation, kinds=others | kinds),
    )


def _chosen(schema: Schema) -> Chosen:
    reasons, kinds = schema.reasons, schema.notation.kinds
    return {n: Choice(f, reasons.get(n, "given"), kinds.get(n)) for n, f in schema.families.items()}
