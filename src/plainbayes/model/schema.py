"""Which columns a model has, the family and kind of each, and how to read them in new rows."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

from plainbayes.base.arrays import is_instance
from plainbayes.base.phrases import listed
from plainbayes.errors import DataError
from plainbayes.families import IGNORE
from plainbayes.families.family import Family, RowAdder
from plainbayes.families.text import Text
from plainbayes.values.adapters import as_frame
from plainbayes.values.frame import Frame, MatrixFrame, Names
from plainbayes.values.guess import EMPTY, REASONS
from plainbayes.values.labels import Label
from plainbayes.values.notation import (
    NUMBER,
    NUMERAL,
    PLAIN_NUMBERS,
    Kind,
    Notation,
    is_token_list,
    kind_for,
    shown,
)
from plainbayes.values.readers import NOTHING_KNOWN, Known, Reader, reader_for


class Group(NamedTuple):
    """Columns that share a family, and so a tally and a table."""

    family: Family
    names: Names

    def row_adder(self, values: Sequence[Any], label: Label) -> RowAdder:
        """Check these columns' values in one row, to be added later."""
        return self.family.row_adder(self.names, values, label)


@dataclass(frozen=True)
class Schema:
    """`names` is a range if the columns came without names. A column in no group is ignored."""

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
