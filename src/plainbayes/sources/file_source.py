"""The rows of some files, as a source for a new model or for one that exists."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import polars as pl

from plainbayes.base.arrays import one_ahead
from plainbayes.errors import AmbiguousCell, DataError, SettingError
from plainbayes.families import as_family
from plainbayes.files.cells import LABEL, UNNAMED, OpenFile, Piece, Wanted, matched, place, usable
from plainbayes.files.flags import ReadOptions
from plainbayes.files.opening import open_file
from plainbayes.files.streams import Input
from plainbayes.model.model import Model
from plainbayes.model.schema import hint
from plainbayes.sources.cell_typing import (
    UNLABELLED,
    Kinds,
    LabelTyping,
    TypedCells,
    Typing,
    guess_kinds,
    in_large_pieces,
    label_texts,
)
from plainbayes.sources.source import Batch, Roles, Source
from plainbayes.values.adapters import as_frame
from plainbayes.values.column import Column
from plainbayes.values.frame import Frame
from plainbayes.values.notation import LEVEL, NUMBER, TEXT, Notation, as_needed
from plainbayes.values.readers import read_column
from plainbayes.values.written import Columns, Dialect

# Our key in `Model.notes`: the columns of the training file, and whether it had a header.
NOTES = "files"


class FileSource(Source):
    """A subclass matches each opened file's columns with the model's."""

    def __init__(
        self, inputs: Sequence[Input], options: ReadOptions, wanted: Wanted, notation: Notation
    ) -> None:
        super().__init__(Roles())
        self.inputs, self.options, self.wanted = inputs, options, wanted
        self.first = open_file(inputs[0], wanted, options)
        self.skipped: Counter[str] = Counter()  # in the last pass
        label_case = options.label_case or notation.label_case
        self._notation = replace(notation.with_missing(options.missing), label_case=label_case)
        self._remarks: dict[str, None] = {}

    def _typing(self, opened: OpenFile) -> Typing:
        raise NotImplementedError

    def files(self) -> Iterator[tuple[OpenFile, Typing, Callable[[Piece], float]]]:
        """Each file in turn, how its cells are typed, and the share done after a piece of it."""
        for number, file in enumerate(self.inputs):
            opened = open_file(file, self.wanted, self.options) if number else self.first
            yield opened, self._typing(opened), partial(self._share, number)
            self._remarks |= dict.fromkeys(opened.remarks)

    def _share(self, n_files_done: int, piece: Piece) -> float:
        return (n_files_done + piece.done) / len(self.inputs)

    def remarks(self) -> list[str]:
        remarks = list(self._remarks)
        for reason, count in self.skipped.items():
            rows = "row" if count == 1 else "rows"
            if reason == UNLABELLED:
                remarks.append(f"Left out {count:,} {rows} with no label.")
            else:
                remarks.append(f"Skipped {count:,} {reason} {rows}.")
        return remarks

    def no_rows(self, message: str = "") -> DataError:
        if self.skipped[UNLABELLED]:
            return DataError(f"No row has a label: the column {self.roles.target!r} is empty.")
        return DataError("There are no rows of data.")

    def _read(self) -> Iterator[Batch]:
        """The next piece is read while the caller works."""
        self.skipped = Counter()
        for cells, done in one_ahead(self._typed_pieces()):
            self.skipped += cells.skipped
            yield as_batch(cells, self.roles, self._frame(cells.table), done)

    def _typed_pieces(self) -> Iterator[tuple[TypedCells, float]]:
        for opened, typing, share in self.files():
            for piece in opened.pieces():
                yield settled(opened, typing, piece), share(piece)

    def _frame(self, table: pl.DataFrame) -> Frame:
        return as_frame(table)

    def _dialect(self, opened: OpenFile, notation: Notation) -> Dialect:
        return Dialect(notation, opened.separator, self.options.decimal, self.options.dates)

    def _heads(self, names: Sequence[str]) -> Iterator[Columns]:
        """These columns of the labelled rows, as the files have them, about a piece at a time."""

        def tables() -> Iterator[pl.DataFrame]:
            for opened, typing, _ in self.files():
                for cells in (piece.read() for piece in opened.pieces()):
                    table = pl.DataFrame([typing.column(cells, name) for name in names])
                    labels = label_texts(typing.column(cells, self.roles.target), self._notation)
                    yield table.filter(labels.is_not_null()) if labels.has_nulls() else table

        return in_large_pieces(tables())


def as_batch(cells: TypedCells, roles: Roles, frame: Any = None, done: float = 1.0) -> Batch:
    """`frame` is the cells' table, unless the model needs it otherwise."""
    roles = roles if roles.target is None else roles._replace(target=cells.labels)
    roles = roles._replace(weight=cells.weights) if roles.weight is None else roles
    frame = frame or as_frame(cells.table)
    return Batch(frame, roles, partial(place, cells.places), done, cells.kept, is_from_file=True)


def settled(opened: OpenFile, typing: Typing, piece: Piece) -> TypedCells:
    """Read a piece, looking through the whole file if need be for a cell that tells how."""
    try:
        return typing.read(piece)
    except DataError as doubt:
        for other in opened.pieces() if isinstance(doubt.__cause__, AmbiguousCell) else ():
            try:
                typing.read(other)
                return typing.read(piece)
            except DataError as error:
                if not isinstance(error.__cause__, AmbiguousCell):
                    raise
        raise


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
        first.keep_pieces()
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
        # Ignored columns, and the one that names groups, stay as they were written.
        typed = [name for name in names if given.get(name, True) and name != self.roles.groups]
        kinds = guess_kinds(typed, heads, self._notation, self.first.declares_types)
        for name in typed:
            if family := given.get(name):
                kind = as_needed(kinds[name] or LEVEL, family.kind)
                kinds[name] = LEVEL if kind == TEXT else kind
        if self.roles.weight:
            kinds[self.roles.weight] = NUMBER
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


class FilesForModel(FileSource):
    """With `roles`, rows come with labels like the model's classes. `keep` is copied out.

    `costs` are columns that a loss names. They come with the model's.
    """

    def __init__(
        self,
        inputs: Sequence[Input],
        options: ReadOptions,
        model: Model,
        roles: Roles | None,
        keep: Sequence[str] = (),
        costs: Sequence[str] = (),
    ) -> None:
        schema = self._schema = model.schema
        self.keep = [*map(usable, keep)]
        usual_target = LABEL if model.target is None else str(model.target)
        target = roles and (roles.target or usual_target)
        weight = roles and roles.weight
        self._kinds: Kinds = {str(name): schema.kind(name) for name in schema.used}
        used, every = list(self._kinds), [*map(str, schema.names)]
        if weight:
            self._kinds[weight] = NUMBER
        self._needed = [*self._kinds, target] if target else list(self._kinds)
        self._beside = {weight, *costs}.difference(used)
        self._costs = [name for name in costs if name not in self._kinds]
        self._kinds |= dict.fromkeys(self._costs, NUMBER)
        notes = model.notes.get(NOTES, {})
        trained = notes.get("columns", [])
        unlabelled = [name for name in trained if name != usual_target]
        wanted = Wanted(
            self._needed,
            layouts=[trained, unlabelled, every, used, [*every, target or usual_target]],
            headerless=not notes.get("header", not isinstance(schema.names, range)),
            document=used[0] if schema.is_one_text else None,
            target=target,
            classes=[str(label).casefold() for label in model.classes],
        )
        super().__init__(inputs, options, wanted, schema.notation)
        if roles and roles.target is None and model.target is None and not self.first.label:
            raise SettingError(
                "The model's labels had no name. Say which column holds them with --target."
            )
        self.roles, self._label = Roles(target, weight), None
        self._waiting = list(matched(map(str, schema.waiting), self.first.columns, self.first.name))
        self._typing(self.first)  # so that a missing column is reported before any work
        if target and model.classes:
            self._label = LabelTyping.of_classes(target, model.classes, self._notation)
        elif target:
            head = next(self._heads([target]), {target: pl.Series(target, dtype=pl.String)})
            self._label = LabelTyping.guess(head[target], self._notation, trusted=True)
        if target and self._waiting:  # these rows may give them their first values
            heads, declared = self._heads(self._waiting), self.first.declares_types
            self._kinds |= guess_kinds(self._waiting, heads, self._notation, declared)

    def _frame(self, table: pl.DataFrame) -> Frame:
        """Under the model's names, since a file calls the column 0 "0"."""
        frame, names = super()._frame(table), {str(name): name for name in self._schema.names}
        if self._notation.missing != self._schema.notation.missing:
            frame = frame.mapped(self._without_marks, frame.n_rows)
        return frame.select(range(len(frame.names)), [names.get(str(n), n) for n in frame.names])

    def _without_marks(self, column: Column) -> Column:
        """These files have ways to write that there is no value which the model does not know."""
        if (kind := self._kinds[str(column.name)]) is None:
            return column
        return read_column(column, kind, self._notation)

    def _typing(self, opened: OpenFile) -> Typing:
        schema, needed, target = self._schema, self._needed, self.roles.target
        others = [
            name for name in opened.columns if name not in (target, *opened.extras, *self._beside)
        ]
        alone = schema.from_documents and len(others) == 1  # whatever it is called
        if alone:
            needed = needed[1:]
        if not opened.has_header and opened.columns[0] == "unknown_1":
            raise DataError(
                f"{opened.name} has {len(opened.columns)} column(s) and no header that names the "
                f"model's, which has {len(schema.names)} besides the label."
            )
        if not opened.has_header and self.options.header is None:
            opened.remarks.append(f"Read {opened.name} as having no header, like the model's rows.")
        if target and target not in opened.columns:
            column_in(opened, target, "label column")
        names = find_columns(opened, needed, self._waiting, "which the model needs")
        names |= find_columns(opened, self._costs, [], "which the loss names as a cost")
        if alone:
            names[str(schema.used[0])] = others[0]
        names |= {name: column_in(opened, name, "column to keep") for name in self.keep}
        dialect = self._dialect(opened, self._notation)
        return Typing(self._kinds, names, dialect, self._label, self.keep, weight=opened.weight)


def find_columns(
    opened: OpenFile, needed: Sequence[str], optional: Sequence[str], why: str
) -> dict[str, str]:
    """The file's name for each column. Raises DataError if a needed one is absent."""
    names = matched(dict.fromkeys([*needed, *optional]), opened.columns, opened.name)
    for name in needed:
        if names.get(name) in opened.repeated:
            raise DataError(f"{opened.name} has two columns named {names[name]!r}.")
        if name in names:
            continue
        advice = hint(name, opened.columns)
        if not (opened.omits_empty and names) or "Did you mean" in advice:
            advice += "" if names else " If the file has no header, pass --no-header."
            raise DataError(f"{opened.name} has no column {name!r}, {why}.{advice}")
        opened.remarks.append(f"No row of {opened.name} has {name!r}, so it counts as missing.")
    return names


def column_in(opened: OpenFile, name: str, role: str) -> str:
    """By name, or else by number, or as "first" or "last"."""
    columns = opened.columns
    if found := matched([name], columns, opened.name):
        return found[name]
    positions = {"first": 1, "last": len(columns)}
    if not opened.has_header and name.isdecimal():
        positions[name] = int(name)
    if 1 <= positions.get(name, 0) <= len(columns):
        return columns[positions[name] - 1]
    advice = hint(name, columns)
    guessed_header = opened.separator and opened.has_header
    if len(columns) == 1 and name in columns[0].split():
        advice += (
            " If spaces part the columns, every row needs as many cells as the header: put "
            "quotation marks around a cell with spaces, and ? for an empty one."
        )
    elif guessed_header and role == "label column" and "Did you mean" not in advice:
        advice += " If the file has no header, pass --no-header."
    raise DataError(f"{opened.name} has no {role} {name!r}.{advice}")
