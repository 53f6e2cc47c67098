"""Files for a new model: which columns there are, and how each is typed, is guessed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import polars as pl

from plainbayes.errors import DataError, SettingError
from plainbayes.families import as_family
from plainbayes.files.cells import UNNAMED, Columns, OpenFile, Wanted
from plainbayes.files.flags import ReadOptions
from plainbayes.files.streams import Input
from plainbayes.model.schema import hint
from plainbayes.sources.cell_typing import Kinds, LabelTyping, Typing, guess_kinds
from plainbayes.sources.file_source import NOTES, FileSource
from plainbayes.sources.finding_columns import column_in, find_columns
from plainbayes.sources.source import Roles
from plainbayes.values.notation import LEVEL, NUMBER, Notation, as_needed

_LIKE_DATA = re.compile(r"[-+]?[\d.,]+|.{40,}")
_PURPOSES = Roles("label column", "weight column", "group column", "time column")


class FilesForTraining(FileSource):
    """The first file says which columns there are."""

    def __init__(
        self, inputs: Sequence[Input], options: ReadOptions, roles: Roles, families: Any
    ) -> None:
        wanted = Wanted([] if roles.target is None else [roles.target], target=roles.target)
        super().__init__(inputs, options, wanted, Notation())
        first = self.first
        self.roles = _roles_in(first, roles)
        if first.repeated:
            raise DataError(f"{first.name} has two columns named {min(first.repeated)!r}.")
        target, trusted = self.roles.target, bool(first.label)
        if isinstance(families, Mapping):
            families = {column_in(first, str(n), "column"): f for n, f in families.items()}
            trusted = bool(families.pop(target, None)) or trusted
        if first.documents and (families is None or isinstance(families, dict)):
            families = dict.fromkeys(first.documents, "text") | (families or {})
        self.families = families
        names = [name for name in first.columns if name not in (target, *first.extras)]
        named = [name for name in names if not name.startswith(UNNAMED)]
        self.wanted = Wanted([*named, target], [first.columns], not first.has_header, target=target)
        self._kinds: Kinds = dict.fromkeys(names)
        self._label: LabelTyping | None = None
        self._first_dialect = self._dialect(first, self._notation)
        first.keep_first_piece()
        heads = self._heads([*names, target])
        if (head := next(heads, None)) is None:
            raise DataError(f"{first.name} has no rows of data.")
        if first.has_header and options.header is None and not options.header_row:
            _refuse_row_as_header(first, head, target)
        self._label = LabelTyping.guess(head[target], self._notation, trusted)
        self._guess(self._with_values(names, head), chain([head], heads))

    def notation(self) -> Notation:
        """The first file's. The schema tells the kinds of the columns that are left as strings."""
        kinds = {name: kind for name, kind in self._kinds.items() if kind and kind != LEVEL}
        return self._first_dialect.notation(kinds)

    def notes(self) -> dict[str, Any]:
        return {NOTES: {"columns": self.first.columns, "header": self.first.has_header}}

    def _with_values(self, names: list[str], head: Columns) -> list[str]:
        """Without unnamed columns that are mostly empty: margins, and notes in them."""
        kept, sparse = [], []
        for name in names:
            if not name.startswith(UNNAMED) or self._given(name):
                kept.append(name)
                continue
            filled = head[name].cast(str).str.strip_chars() != ""
            if filled.sum() > len(filled) / 2:
                kept.append(name)
            elif filled.any():
                sparse.append(str(self.first.columns.index(name) + 1))
        if sparse:
            self.first.remarks.append(
                f"Left out column {', '.join(sparse)} of {self.first.name}: no name, few values."
            )
        if not set(kept) - {self.roles.weight, self.roles.groups}:
            raise DataError(
                f"{self.first.name} has no column but {self.roles.target!r} to learn from. "
                "If it should have, name what is between its cells with --separator."
            )
        return kept

    def _guess(self, names: list[str], heads: Iterator[Columns]) -> None:
        given = {name: as_family(choice) for name in names if (choice := self._given(name))}
        as_written = {name for name, family in given.items() if family is None} | {
            self.roles.groups
        }
        wanted = [name for name in names if name not in as_written]
        kinds = guess_kinds(wanted, heads, self._notation, self.first.declares_types)
        for name, family in given.items():
            if family and name in kinds:
                kind = as_needed(kinds[name] or LEVEL, family.kind)
                kinds[name] = LEVEL if kind.name in ("boolean", "text") else kind
        kinds |= {self.roles.weight: NUMBER} if self.roles.weight else {}
        self._kinds = {name: kinds.get(name, LEVEL) for name in names}

    def _given(self, name: str) -> Any:
        return self.families.get(name) if isinstance(self.families, Mapping) else self.families

    def _typing(self, opened: OpenFile) -> Typing:
        needed = [self.roles.target, *(n for n in self._kinds if not n.startswith(UNNAMED))]
        names = find_columns(opened, needed, list(self._kinds), f"which {self.first.name} has")
        taken = {*names.values(), *opened.extras}
        if more := [n for n in opened.columns if n not in taken and not n.startswith(UNNAMED)]:
            opened.remarks.append(f"Left out {more[0]!r}, which {self.first.name} lacks.")
        dialect = self._dialect(opened, self._notation if opened is self.first else self.notation())
        if opened is self.first:
            self._first_dialect = dialect
        guessed = frozenset(n for n in self._kinds if not self._given(n) and n != self.roles.weight)
        return Typing(
            self._kinds, names, dialect, self._label, guessed=guessed, weight=opened.weight
        )


def _roles_in(opened: OpenFile, roles: Roles) -> Roles:
    """Under the file's own names."""
    if roles.target is None and opened.label is None:
        raise SettingError("Name the column to predict with --target." + hint("", opened.columns))
    named = zip(roles._replace(target=roles.target or opened.label), _PURPOSES, strict=True)
    found = Roles(*(name and column_in(opened, name, purpose) for name, purpose in named))
    return found._replace(weight=None) if found.weight == opened.weight else found  # used anyway


def _refuse_row_as_header(opened: OpenFile, head: Columns, target: str) -> None:
    def recurs(name: str) -> bool:
        column = head[name].head(1000)
        return column.dtype == pl.String and (column.str.strip_chars() == name).any()

    others = (name for name in head if name != target)
    if recurs(target) and any(recurs(n) or _LIKE_DATA.fullmatch(n) for n in others):
        raise DataError(
            f"The header of {opened.name} looks like a row of data, since {target!r} is also a "
            "label. Pass --no-header and the target's number, or else --header."
        )
