"""Making a schema: the family that each column gets when it is first met, or on merging."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from plainbayes.columns.adapters import DOCUMENTS, as_frame
from plainbayes.columns.frame import Frame, Names, SparseFrame
from plainbayes.columns.guess import EMPTY, NUMBERS, Guess, guess
from plainbayes.errors import DataError, MergeError, SettingError
from plainbayes.extras import is_instance
from plainbayes.families import as_family
from plainbayes.families.family import Family
from plainbayes.families.text import Text
from plainbayes.model.schema import Group, Schema, expects_documents, hint

GIVEN = "as given"
Chosen = dict[Hashable, tuple[Family | None, str]]  # each column's family, and the reason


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


def guessed(frame: Frame, families: Any) -> Schema:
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
        family = as_family(families or _guess_column(frame, 0).family)
        if family and not family.one_column_each and type(family).adapted is Family.adapted:
            return Schema(frame.names, (Group(family, frame.names),))
    chosen = _choose(frame, range(len(frame.names)), families)
    schema = _with(Schema(frame.names, (), from_documents=frame.is_documents), chosen)
    if schema.is_one_text and frame.column(frame.names.index(schema.used[0])).kind == "tokens":
        return replace(schema, from_token_lists=True)
    return schema


def extended(schema: Schema, frame: Frame, families: Any) -> Schema:
    """With families for waiting columns that now have values, and perhaps for new columns."""
    if not (schema.waiting or schema.is_open):
        return schema
    open_ = [
        position
        for position, name in enumerate(frame.names)
        if name in schema.waiting or (schema.is_open and name not in schema.families)
    ]
    fresh = {
        name: pair
        for name, pair in _choose(frame, open_, families).items()
        if pair[1] != EMPTY.reason
    }
    if not fresh:
        return schema
    if _all_join_the_only_group(schema, fresh):  # as most messages' new words do
        names: Names = [*schema.names, *fresh]
        reasons = schema.reasons | {name: reason for name, (_, reason) in fresh.items()}
        group = Group(schema.groups[0].family, names)
        return replace(schema, names=names, groups=(group,), reasons=reasons)
    return _with(schema, _chosen(schema) | fresh)


def extended_for_row(schema: Schema, row: Mapping[Hashable, Any], families: Any) -> Schema:
    """`extended`, for one row."""
    if not schema.waiting and row.keys() <= schema.families.keys():
        return schema
    return extended(schema, Frame.of_row(list(row), list(row.values())), families)


def merged(schema: Schema, other: Schema) -> Schema:
    """The schema of both models' rows together. Raises MergeError if there is none."""
    if schema == other:
        return schema
    chosen, theirs = _chosen(schema), _chosen(other)
    if schema.is_open and other.is_open:  # either may not have met a column yet
        theirs = chosen | theirs  # our columns first, then those that only they have
        chosen = theirs | chosen
    for name in {**chosen, **theirs}:
        mine, yours = (c.get(name, (None, "absent")) for c in (chosen, theirs))
        if mine[1] == EMPTY.reason and name in theirs:
            chosen[name] = yours
        elif mine[0] != yours[0] and not (yours[1] == EMPTY.reason and name in chosen):
            one, another = (family or f"unused ({why})" for family, why in (mine, yours))
            raise MergeError(
                f"Column {name!r} is {one} in one model and {another} in another. "
                "Fit every model on the same columns with the same `families`."
            )
    return _with(schema, chosen)


def _wants_text(families: Any) -> bool:
    if isinstance(families, Mapping):
        return list(families) == [DOCUMENTS]
    return families is not None and isinstance(as_family(families), Text)


def _guess_column(frame: Frame, position: int) -> Guess:
    """The container often settles it."""
    if isinstance(frame, SparseFrame):
        return Guess("multinomial", "a sparse matrix")
    if frame.is_uniform:
        return NUMBERS
    return Guess("text", "documents") if frame.is_documents else guess(frame.column(position))


def _choose(frame: Frame, positions: Iterable[int], families: Any) -> Chosen:
    """Each column's family, as given or as guessed, with the reason."""
    chosen = {}
    for position in positions:
        name = frame.names[position]
        given = families.get(name) if isinstance(families, Mapping) else families
        choice, reason = _guess_column(frame, position) if given is None else (given, GIVEN)
        family = as_family(choice)
        chosen[name] = family and family.adapted(partial(frame.column, position)), reason
    return chosen


def _with(schema: Schema, chosen: Chosen) -> Schema:
    names = schema.names if len(chosen) == len(schema.names) else list(chosen)
    groups: dict[tuple[Family, Hashable], list[Hashable]] = {}
    for name in names:
        if family := chosen[name][0]:
            groups.setdefault((family, family.one_column_each and (name,)), []).append(name)
    return replace(
        schema,
        names=names,
        groups=tuple(Group(family, members) for (family, _), members in groups.items()),
        reasons={name: reason for name, (_, reason) in chosen.items()},
    )


def _all_join_the_only_group(schema: Schema, fresh: Chosen) -> bool:
    if [len(group.names) for group in schema.groups] != [len(schema.names)]:
        return False
    only = schema.groups[0].family
    return not only.one_column_each and all(family == only for family, _ in fresh.values())


def _chosen(schema: Schema) -> Chosen:
    return {name: (f, schema.reasons.get(name, GIVEN)) for name, f in schema.families.items()}
