"""Rows for a new model: which columns there are, and how each is typed, is guessed."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import polars as pl

from plainbayes.errors import DataError, SettingError
from plainbayes.families import IGNORE, as_family
from plainbayes.files.batches import Typing
from plainbayes.files.cells import Columns, OpenFile
from plainbayes.files.finding import Opener, column_in, find_columns
from plainbayes.files.flags import ReadOptions
from plainbayes.files.guessing import guess_kinds, heads
from plainbayes.files.kinds import EMPTY, NUMBER, TEXT, Kind, as_given
from plainbayes.files.labels import LabelTyping
from plainbayes.files.names import UNNAMED, Wanted
from plainbayes.files.notation import Notation
from plainbayes.files.remembered import NOTES
from plainbayes.files.rows import FileRows
from plainbayes.model.schema import hint

_LIKE_DATA = re.compile(r"[-+]?[\d.,]+|.{40,}")


class TrainingRows(FileRows):
    """For a new model. The first file says which columns there are."""

    def __init__(
        self,
        opener: Opener,
        reading: ReadOptions,
        target: str | None,
        given: Any,
        weight: str | None,
    ) -> None:
        sources = opener(Wanted([] if target is None else [target], target=target))
        super().__init__(sources, self._typing)
        self._first = first = sources[0]()
        self._reading, self.target = reading, _target_in(first, target)
        self.weight = weight and column_in(first, weight, "weight column")
        names = [name for name in first.columns if name not in (self.target, *first.extras)]
        if first.repeated:
            raise DataError(f"{first.name} has two columns named {min(first.repeated)!r}.")
        self._given = given
        if isinstance(given, Mapping):
            self._given = {column_in(first, str(n), "column"): f for n, f in given.items()}
        trusted = bool(isinstance(given, Mapping) and self._given.pop(self.target, None))
        self._kinds: dict[str, Kind] = {}
        self._label: LabelTyping | None = None
        self._notations: list[Notation] = []
        named = [name for name in names if not name.startswith(UNNAMED)]
        self.sources = sources = [lambda: first, *opener(self._wanted(named))[1:]]
        self._kinds = dict.fromkeys(names, EMPTY)
        first.keep_first_piece()
        samples = heads(sources, self._typing, [*names, self.target], self.target)
        head = next(samples, None)
        if head is None:
            raise DataError(f"{first.name} has no rows of data.")
        if first.has_header and reading.header is None and not reading.header_row:
            _refuse_row_as_header(first, head, self.target)
        trusted = trusted or bool(first.documents)
        self._label = LabelTyping.guess(head[self.target], reading, trusted)
        self._guess(self._with_values(names, head), chain([head], samples))

    def families(self, given: Any) -> Any:
        documents = self._first.documents
        if documents and (self._given is None or isinstance(self._given, Mapping)):
            return {documents: "text", **(self._given or {})}
        return self._given

    def notes(self) -> dict[str, Any]:
        return {
            NOTES: {
                "kinds": {name: list(kind) for name, kind in self._kinds.items() if kind != EMPTY},
                "columns": self._first.columns,
                "header": self._first.has_header,
                "missing": list(self._reading.missing),
                "label_case": self._reading.label_case,
                "notation": self._notations[0].notes() if self._notations else {},
            }
        }

    def _wanted(self, named: list[str]) -> Wanted:
        first = self._first
        return Wanted(
            [*named, str(self.target)], [first.columns], not first.has_header, target=self.target
        )

    def _with_values(self, names: list[str], head: Columns) -> list[str]:
        """Without unnamed columns that are mostly empty: margins, and notes in them."""
        kept, sparse = [], []
        for name in names:
            if not name.startswith(UNNAMED) or self._family(name):
                kept.append(name)
                continue
            filled = head[name].cast(str).str.strip_chars() != ""
            if filled.sum() > len(filled) / 2:
                kept.append(name)
            elif filled.any():
                sparse.append(str(self._first.columns.index(name) + 1))
        if sparse:
            self._first.remarks.append(
                f"Left out column {', '.join(sparse)} of {self._first.name}: no name, few values."
            )
        if not set(kept) - {self.weight}:
            raise DataError(
                f"{self._first.name} has no column but {self.target!r} to learn from. "
                "If it should have, name what is between its cells with --separator."
            )
        return kept

    def _guess(self, names: list[str], samples: Iterator[Columns]) -> None:
        unused = [name for name in names if self._family(name) == IGNORE]
        wanted = [name for name in names if name not in unused]
        kinds = guess_kinds(wanted, samples, self._reading, self._first.declares_types)
        for name in wanted:
            if family := self._family(name):
                kinds[name] = as_given(kinds[name], family)
        if self.weight:
            kinds[self.weight] = NUMBER
        if self._first.documents and not self._family(self._first.documents):
            kinds[self._first.documents] = TEXT
        self._kinds = {name: kinds.get(name, EMPTY) for name in names}

    def _family(self, name: str) -> str | None:
        choice = self._given.get(name) if isinstance(self._given, Mapping) else self._given
        return None if choice is None else getattr(as_family(choice), "name", IGNORE)

    def _typing(self, opened: OpenFile) -> Typing:
        needed = [str(self.target), *(n for n in self._kinds if not n.startswith(UNNAMED))]
        names = find_columns(opened, needed, list(self._kinds), f"which {self._first.name} has")
        taken = {*names.values(), *opened.extras}
        if more := [n for n in opened.columns if n not in taken and not n.startswith(UNNAMED)]:
            opened.remarks.append(f"Left out {more[0]!r}, which {self._first.name} lacks.")
        notation = Notation(self._reading, opened.separator, self.notes()[NOTES]["notation"])
        if opened is self._first:
            self._notations = [notation]
        guessed = frozenset(n for n in self._kinds if not self._family(n) and n != self.weight)
        return Typing(self._kinds, names, notation, self._label, guessed=guessed)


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


def _target_in(opened: OpenFile, target: str | None) -> str:
    if target is None and not opened.label:
        raise SettingError("Name the column to predict with --target." + hint("", opened.columns))
    return column_in(opened, str(opened.label) if target is None else target, "label column")
