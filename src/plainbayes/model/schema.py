"""Which columns a model has, how each got its family and kind, and how new rows are read."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, NamedTuple

from plainbayes.base.arrays import is_instance
from plainbayes.base.phrases import listed
from plainbayes.errors import CellError, DataError, MergeError, SettingError
from plainbayes.families import IGNORE, as_family
from plainbayes.families.family import Family, RowAdder
from plainbayes.families.text import Text
from plainbayes.values.adapters import DOCUMENTS, as_frame
from plainbayes.values.column import PLAIN_NUMBERS, Column, is_token_list, shown
from plainbayes.values.frame import Frame, MatrixFrame, Names, SparseFrame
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
from plainbayes.values.labels import Label
from plainbayes.values.notation import NUMBER, NUMERAL, TEXT, Kind, Notation, as_needed, kind_for
from plainbayes.values.readers import NOTHING_KNOWN, Known, Reader, read_column, reader_for


class Group(NamedTuple):
    """Columns that share a family, and so a tally and a table."""

    family: Family
    names: Names

    def row_adder(self, values: Sequence[Any], label: Label) -> RowAdder:
        """Check these columns' values in one row, to be added later."""
        return self.family.row_adder(self.names, values, label)


@dataclass(frozen=True)
class Schema:
    """A model's columns, with the family and the reader of each.

    `names` is a range if the columns came without names. A column in no group is ignored.
    """

    names: Names
    groups: tuple[Group, ...]
    reasons: dict[Hashable, str] = field(default_factory=dict, compare=False)
    from_documents: bool = field(default=False, compare=False)
    from_token_lists: bool = field(default=False, compare=False)
    is_open: bool = field(default=False, compare=False)  # to new columns, having begun with a dict
    # Begun by `partial_fit` or `learn_one`, it has seen too little to tell a slip from a new level.
    in_training: bool = field(default=False, compare=False)
    notation: Notation = field(default_factory=Notation, compare=False)

    @cached_property
    def families(self) -> dict[Hashable, Family | None]:
        """Each column's family, in order; None if it is ignored."""
        families: dict[Hashable, Family | None] = dict.fromkeys(self.names)
        for family, names in self.groups:
            families.update(dict.fromkeys(names, family))
        return families

    @cached_property
    def family_names(self) -> dict[Hashable, str]:
        """Each column's family by name."""
        named = dict.fromkeys(self.names, IGNORE)
        for family, names in self.groups:
            named.update(zip(names, family.column_names(len(names)), strict=True))
        return named

    @cached_property
    def used(self) -> Names:
        """The columns that are not ignored, in order."""
        if len(self.groups) == 1:
            return self.groups[0].names
        return [name for name, family in self.families.items() if family]

    @cached_property
    def waiting(self) -> dict[Hashable, None]:
        """Columns that have had no values to guess from."""
        return {name: None for name, reason in self.reasons.items() if reason == EMPTY.reason}

    def kind(self, name: Hashable) -> Kind:
        """What a column holds."""
        return self.notation.kinds.get(name) or kind_for(self._kinds_read[name])

    @cached_property
    def _kinds_read(self) -> dict[Hashable, str]:
        each = (zip(names, f.column_kinds(len(names)), strict=True) for f, names in self.groups)
        return dict(chain.from_iterable(each))

    def regrouped(self, groups: tuple[Group, ...]) -> "Schema":
        """With the same columns in other groups, and read as they are now."""
        kinds = {name: self.kind(name) for name in self.used} if self.reasons else {}
        return replace(self, groups=groups, notation=replace(self.notation, kinds=kinds))

    def why(self, name: Hashable) -> str:
        """In words, why a column has its family."""
        reason = self.reasons.get(name, "")
        return REASONS.get(reason, reason)

    @cached_property
    def is_one_text(self) -> bool:
        """Whether a row can be given as a bare document."""
        return len(self.groups) == len(self.used) == 1 and isinstance(self.groups[0].family, Text)

    def frame(self, X: Any) -> Frame:
        """X, read as this model's rows were."""
        return as_frame(X, expects_documents(X, self.is_one_text, self.from_token_lists))

    def select(self, frame: Frame, known: Known = NOTHING_KNOWN) -> list[Frame]:
        """Each group's columns, read."""
        return [self._read(columns, known) for columns in self.found(frame)]

    def row_values(self, row: Any, known: Known = NOTHING_KNOWN) -> list[Sequence[Any]]:
        """Each group's values in one row, read: a dict, which may omit columns, or a document."""
        if type(row) in (str, list) and self.is_one_text:
            return [[self.readers[name := self.used[0]].value(row, name, known)]]
        get = self.row_dict(row).get
        return [self._read_row(names, [*map(get, names)], known) for _, names in self.groups]

    def _read(self, frame: Frame, known: Known) -> Frame:
        if isinstance(frame, MatrixFrame) and self._takes_numbers_as_they_are:
            return frame
        names, readers = frame.names, self.readers
        return Frame(
            names,
            frame.n_rows,
            lambda j: readers[names[j]].column(frame.column(j), names[j], known),
        )

    def _read_row(self, names: Names, values: list[Any], known: Known) -> list[Any]:
        if self._takes_numbers_as_they_are and PLAIN_NUMBERS.issuperset(map(type, values)):
            return values
        readers = self.readers
        return [readers[n].value(value, n, known) for n, value in zip(names, values, strict=True)]

    @cached_property
    def readers(self) -> dict[Hashable, Reader]:
        """What reads each column that is used."""
        kinds = {name: self.kind(name) for name in self.used}
        readers = {kind: reader_for(kind, self.notation) for kind in set(kinds.values())}
        return {name: readers[kind] for name, kind in kinds.items()}

    @cached_property
    def _takes_numbers_as_they_are(self) -> bool:
        """Whether numbers need no reading, so that a matrix stays one however wide it is."""
        read = set[str]().union(*(f.column_kinds(len(names)) for f, names in self.groups))
        kinds = {*self.notation.kinds.values(), *map(kind_for, read)}
        return not self.notation.missing and kinds <= {NUMBER, NUMERAL}

    def found(self, frame: Frame) -> list[Frame]:
        """Each group's columns, as they were given. By position if X has no names."""
        names = self._names_for(frame)
        if len(self.groups) == 1 and self.groups[0].names == names:
            return [frame.select(range(len(names)), names)]
        position = {name: j for j, name in enumerate(names)}
        for name in self.used:
            if name not in position:
                raise DataError(
                    f"The model needs the column {name!r}, which these rows do not have."
                    + hint(name, frame.names)
                )
        return [frame.select([position[n] for n in names], names) for _, names in self.groups]

    def _names_for(self, frame: Frame) -> Names:
        """The model's name for each of a frame's columns."""
        is_numbered = isinstance(frame.names, range)
        is_unnamed = is_numbered or frame.is_documents
        if not (is_unnamed or self._is_unnamed):
            return frame.names
        if not is_numbered and set(frame.names).issuperset(self.used):
            return frame.names
        for names in self.names, self.used:
            if len(names) == len(frame.names):
                return names
        if self.from_documents and not is_unnamed:
            return frame.names
        raise DataError(
            f"X has {len(frame.names)} features, but plainbayes is expecting "
            f"{len(self.names)} features as input."
        )

    @property
    def _is_unnamed(self) -> bool:
        return isinstance(self.names, range) or self.from_documents

    def row_dict(self, row: Any) -> Mapping[Hashable, Any]:
        """One row by column name, as it was given."""
        if type(row) is dict or isinstance(row, Mapping):
            if not row or self.is_open or not self.families.keys().isdisjoint(row):
                return row
            if self._is_unnamed and len(row) == len(self.names):
                return dict(zip(self.names, row.values(), strict=True))
            name = next(iter(row))
            problem = f"The model has no column {name!r}, nor any other of this row."
            raise DataError(problem + hint(name, self.names))
        if is_instance(row, "pandas", "Series"):
            return self.row_dict(row.to_dict())
        if getattr(row, "shape", ())[:-1] == (1,):  # a table of one row
            frames = self.found(self.frame(row.toarray() if hasattr(row, "toarray") else row))
            return {n: f.column(j).values()[0] for f in frames for j, n in enumerate(f.names)}
        if self.is_one_text or (len(self.used) == 1 and not is_token_list(row)):
            return {self.used[0]: row}
        for names in self.names, self.used:
            if is_token_list(row) and len(row) == len(names):
                return dict(zip(names, row, strict=True))
        raise DataError(
            f"A row must be a dict, or a list of {len(self.names)} values, not {shown(row)}."
        )


def expects_documents(X: Any, wants_text: bool, surely: bool = False) -> bool:
    """Whether lists of strings are token lists. Lists of one string each are a table's rows."""
    if not wants_text or not isinstance(X, list | tuple):
        return False
    return surely or not all(is_token_list(row) and len(row) == 1 for row in X)


def hint(name: Hashable, names: Iterable[Hashable]) -> str:
    """The end of a message about a column that was not found."""
    texts = [*map(str, islice(names, 10_000))]
    folded = {text.strip().casefold(): text for text in texts}
    if close := get_close_matches(str(name).casefold(), folded, 1, 0.8):
        return f" Did you mean {folded[close[0]]!r}?"
    return f" The columns are {listed(texts, 12)}."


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
    """A new schema. `families` is None, one family for every column, or {column: family}."""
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
    if not (schema.waiting or schema.is_open):  # the frame may be very wide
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
    """With families for the columns that get their first value in this row."""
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
    """The family of a frame whose container settles it for every column."""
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
    """A column's kind for a family. Numbers in strings keep the decimal mark that these show."""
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
    kinds = dict(schema.notation.kinds)
    for name, (family, _, kind) in fresh.items():
        if not family:
            continue
        kinds.pop(name, None)
        if kind:
            kinds[name] = kind
        if family.one_column_each:
            groups.append(Group(family, [name]))
        else:
            if family not in joining and all(group.family != family for group in groups):
                groups.append(Group(family, []))
            joining.setdefault(family, set()).add(name)
    for at, (family, held) in enumerate(groups):
        if family in joining:
            members = joining.pop(family).union(held)
            groups[at] = Group(family, [name for name in names if name in members])
    reasons = schema.reasons | {name: choice.reason for name, choice in fresh.items()}
    notation = replace(schema.notation, kinds=kinds)
    return replace(schema, names=names, groups=tuple(groups), reasons=reasons, notation=notation)


def _chosen(schema: Schema) -> Chosen:
    reasons, kinds = schema.reasons, schema.notation.kinds
    return {n: Choice(f, reasons.get(n, "given"), kinds.get(n)) for n, f in schema.families.items()}
