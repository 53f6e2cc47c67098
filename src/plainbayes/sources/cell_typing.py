"""From a file's cells to typed columns and labels.

Numbers and dates are parsed here, where the file's own dialect is known. Other strings go on as
they are, for the schema to read.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from plainbayes import limits
from plainbayes.errors import CellError, DataError
from plainbayes.files.cells import Cells, Piece, place
from plainbayes.sources.source import ReadAgain, located
from plainbayes.values.adapters import as_column
from plainbayes.values.column import shown
from plainbayes.values.guess import likely_kind
from plainbayes.values.labels import (
    SEVERAL_LABELS,
    KnownClasses,
    Label,
    too_many_classes,
    typed_label,
)
from plainbayes.values.notation import (
    BOOLEAN,
    CODE_PATTERN,
    LEVEL,
    NO_LEVEL,
    NUMBER,
    Kind,
    Notation,
    case_key,
    tidy,
)
from plainbayes.values.readers import NOTHING_KNOWN
from plainbayes.values.written import Columns, Dialect, filled, number_kind

Kinds = dict[str, Kind | None]  # None for a column that has had no values
UNLABELLED = "unlabelled"
_LIKE_A_NUMBER = re.compile(r"\W*\d.{0,40}\s*")  # loosely, to spare other strings a closer look


def guess_kinds(
    names: Iterable[str], heads: Iterable[Columns], notation: Notation, declared: bool
) -> Kinds:
    """The kind of each column. Reads on only while some column has had no values."""
    kinds: Kinds = dict.fromkeys(names)
    for columns in heads:
        fresh = {n: guess_cells(columns[n], notation, declared) for n in kinds if kinds[n] is None}
        codes = _with_codes(columns[name] for name in fresh if fresh[name] == NUMBER)
        kinds |= fresh | dict.fromkeys(codes, LEVEL)
        if None not in kinds.values():
            break
    return kinds


def guess_cells(cells: pl.Series, notation: Notation, declared: bool = False) -> Kind | None:
    """Whether a file's column is numbers, dates or times. All else is left to the schema, as LEVEL.

    If its type was `declared`, strings are never numbers.

    >>> [(guess_cells(pl.Series(cells), Notation()) or [None])[0] for cells in (
    ...     ["1,5", "NA"], ["00501", "NA"], ["NA", "US"], ["4 Mar 2024"], ["?"])]
    ['number', 'level', 'level', 'date', None]
    """
    cells = cells.drop_nulls()
    if not len(cells):
        return None
    may_be_numbers = cells.dtype == pl.String and not declared
    if cells.dtype.is_numeric() or (
        may_be_numbers and not cells.cast(float, strict=False).has_nulls()
    ):
        return NUMBER  # for now: `guess_kinds` looks for codes in all such columns at once
    column = as_column(cells.name, cells)
    if cells.dtype == pl.String:
        texts = {text[:100].strip().lower() for text in column.sample} or {""}
        if not texts.isdisjoint(notation.no_values()):
            column = as_column(cells.name, filled(cells, notation).drop_nulls())
        if not len(column):
            return None
    kind = likely_kind(column, notation, in_file=True)
    if may_be_numbers and (kind == LEVEL or any(map(str.isdecimal, column.sample))):
        n_like = sum(bool(_LIKE_A_NUMBER.fullmatch(text)) for text in column.sample)
        if 2 * n_like >= len(column.sample) and (number := number_kind(cells, notation)) != LEVEL:
            return number
    return LEVEL if kind == BOOLEAN else kind


def _with_codes(columns: Iterable[pl.Series]) -> list[str]:
    """The names of those equally long columns that hold a code such as 00501."""
    strings = [column for column in columns if column.dtype == pl.String]
    if not strings:
        return []
    # End to end, because polars compiles a pattern anew for each column.
    rows = pl.concat(strings).str.contains(CODE_PATTERN).arg_true()
    return [strings[j].name for j in (rows // len(strings[0])).unique(maintain_order=True)]


def in_large_pieces(tables: Iterable[pl.DataFrame]) -> Iterator[Columns]:
    """The tables, with small ones joined so that a guess has enough rows."""
    waiting: list[pl.DataFrame] = []
    size = 0.0
    for table in tables:
        waiting.append(table)
        size += table.estimated_size() + 20_000
        if size > limits.PIECE_BYTES / 4 and any(table.height for table in waiting):
            yield _joined(waiting)
            waiting, size = [], 0
    if waiting:
        yield _joined(waiting)


def _joined(tables: list[pl.DataFrame]) -> Columns:
    """The tables' rows together. A column whose types differ becomes strings."""
    if len(tables) == 1:
        return tables[0].to_dict()
    columns = {}
    for name in tables[0].columns:
        parts = [table[name] for table in tables]
        dtypes = {part.dtype for part in parts if part.count()}
        if len(dtypes) > 1 and any(dtype.is_nested() for dtype in dtypes):
            columns[name] = next(part for part in parts if part.dtype.is_nested())
        else:
            dtype = dtypes.pop() if len(dtypes) == 1 else pl.String
            columns[name] = pl.concat([part.cast(dtype) for part in parts])
    return columns


@dataclass
class LabelTyping:
    """Reads a file's labels. While no class is `known`, the `type` of the classes is a guess."""

    name: str
    type: Any
    notation: Notation
    known: KnownClasses = NOTHING_KNOWN.classes
    spellings: dict[str, str] = field(default_factory=dict)  # the first of each, by `case_key`

    @classmethod
    def of_classes(cls, name: str, classes: Sequence[Label], notation: Notation) -> "LabelTyping":
        """Labels typed like these classes, of which there is at least one."""
        known = KnownClasses(classes, is_exact=notation.label_case == "keep")
        return cls(name, type(classes[0]), notation, known)

    @classmethod
    def guess(cls, column: pl.Series, notation: Notation, trusted: bool) -> "LabelTyping":
        """From the first labels. Unless `trusted`, a column that looks like none is refused."""
        texts = label_texts(column, notation).drop_nulls()
        if not trusted:
            _refuse_non_labels(column.name, texts)
        no_values, distinct = notation.no_values(), texts.unique().head(limits.MOST_CLASSES + 1)
        values = [text for text in distinct if text.lower() not in no_values]
        for like, judged in (int, values), (bool, distinct.to_list()):
            if judged and all(_guessed_label(text, like) is not None for text in judged):
                return cls(column.name, like, notation)
        return cls(column.name, str, notation)

    def typed(self, column: pl.Series) -> pl.Series:
        """Any column as classes; null where a row has none."""
        texts = label_texts(column, self.notation).alias(self.name)
        distinct = texts.unique(maintain_order=True).drop_nulls()
        if len(distinct) > limits.MOST_CLASSES:
            raise too_many_classes(self.name)
        labels = []
        for text in distinct:
            try:
                labels.append(self._label(text))
            except CellError as error:
                raise CellError(self.name, (texts == text).arg_true()[0], error.problem) from None
        classes = pl.Series(labels, dtype=self.type)
        if self.type is str and classes.equals(distinct):
            return texts
        return texts.replace_strict(distinct, classes, default=None, return_dtype=classes.dtype)

    def _label(self, text: str) -> Label | None:
        if self.type is str:
            return self._spelling(text)
        if text.lower() in self.notation.no_values():
            return None
        if self.known.type is not None:
            return self.known.read(text)
        if (label := _guessed_label(text, self.type)) is None:
            self.type = str
            raise ReadAgain(f"The label {shown(text)} is unlike those before it.")
        return label

    def _spelling(self, text: str) -> Label:
        if (label := self.known.read(text)) in self.known:
            return label
        text = tidy(text)
        if self.notation.label_case == "keep":
            return text
        first = self.spellings.setdefault(case_key(text), text)
        if first != text and self.notation.label_case is None:
            raise DataError(
                f"The labels {shown(first)} and {shown(text)} in column {self.name!r} differ only "
                "in case or form. Pass --label-case merge if they are one class, or else "
                "--label-case keep."
            )
        return first


def label_texts(column: pl.Series, notation: Notation) -> pl.Series:
    """Any column as stripped strings, null where a row has no label."""
    if column.dtype.is_nested():
        raise DataError(f"Column {column.name!r} is no class label: a row {SEVERAL_LABELS}")
    if column.dtype.is_float():
        column = column.fill_nan(None)
    return column.cast(pl.String).str.strip_chars().replace([*NO_LEVEL, *notation.missing], None)


def _guessed_label(text: str, like: type) -> Label | None:
    """Nothing is guessed that would lose a label's digits, or make a boolean of a number."""
    if re.match(CODE_PATTERN, text) or (like is bool and text.isdecimal()):
        return None
    return typed_label(text, like)


def _refuse_non_labels(name: str, labels: pl.Series) -> None:
    """Raise DataError if labels look like measurements or identifiers."""
    texts = filled(labels, Notation()).drop_nulls()
    values = texts.str.normalize("NFKC").str.replace(",", ".").cast(pl.Float64, strict=False)
    labels = values if len(values) and not values.has_nulls() else labels
    counts, rows = labels.unique_counts(), len(labels)
    singles = int((counts == 1).sum())
    if labels.dtype.is_float() and (labels % 1 != 0).any():
        suspect = len(counts) > min(20, rows / 3)  # half stars are classes; prices are not
    elif labels.dtype.is_float() and len(counts) > 50:
        span = labels.to_numpy().max() - labels.to_numpy().min()
        suspect = singles > len(counts) / 10 and span > 3 * len(counts)
    else:
        suspect = False
    if suspect or (rows >= 10 and singles > (0.9 if rows < 50 else 0.5) * rows):
        raise DataError(
            f"Column {name!r} is no class label: its {len(counts):,} different values in "
            f"{rows:,} rows look like a measurement or an identifier. Choose another --target or "
            f"group the values; if each really is a class, pass --family '{name}=categorical'."
        )


class TypedCells(NamedTuple):
    """`labels` is empty if none were asked for; `kept` has cells as they were written."""

    table: pl.DataFrame
    labels: pl.Series
    kept: pl.DataFrame
    places: pl.DataFrame
    skipped: Counter[str]
    weights: pl.Series | None  # those that the file itself gives its rows


@dataclass
class Typing:
    """How one file's columns are read. It can be pickled, with any piece, and used elsewhere."""

    kinds: Kinds  # by the model's names
    names: Mapping[str, str]  # the file's name for each column that it has
    dialect: Dialect
    label: LabelTyping | None = None
    keep: Sequence[str] = ()
    guessed: frozenset[Hashable] = frozenset()  # a late cell may change these
    weight: str | None = None  # the file's own column of weights

    def read(self, piece: Piece) -> TypedCells:
        """Parse and type a piece. Rows with no label are left out, if labels are wanted."""
        cells, labels = piece.read(), pl.Series()
        if self.label:
            with located(partial(place, cells.places)):
                labels = self.label.typed(self.column(cells, self.label.name))
            if labels.has_nulls():
                cells, labels = cells.without(labels.is_null(), UNLABELLED), labels.drop_nulls()
        with located(partial(place, cells.places), has_flags=True):
            columns = self._typed(cells)
            weights = self._weights(cells)
        table = pl.DataFrame(columns) if columns else pl.DataFrame(height=cells.places.height)
        kept = pl.DataFrame([self.column(cells, name) for name in self.keep])
        return TypedCells(table, labels, kept, cells.places, cells.skipped, weights)

    def column(self, cells: Cells, name: str) -> pl.Series:
        """A column under the model's name; all null if this piece lacks it."""
        column = cells.table.get_column(self.names.get(name, ""), default=None)
        if column is None or column.dtype == pl.Null:
            return _nulls(name, len(cells.places))
        return column.alias(name)

    def _weights(self, cells: Cells) -> pl.Series | None:
        if not (self.label and self.weight):
            return None
        column = cells.table[self.weight]
        if column.dtype != pl.String:
            return column
        return self.dialect.numbers({self.weight: column}, {self.weight: NUMBER})[self.weight]

    def _typed(self, cells: Cells) -> Columns:
        columns, kinds = {}, {}
        strings: dict[str, Columns] = defaultdict(dict)  # by the name of their kind
        for name, kind in self.kinds.items():
            columns[name] = self.column(cells, name) if kind else _nulls(name, len(cells.places))
            if kind and columns[name].dtype == pl.String:
                strings[kind.name][name], kinds[name] = columns[name], kind
        columns |= self._numbers(strings["number"], kinds)
        return columns | self.dialect.dates(strings["date"], kinds)

    def _numbers(self, columns: Columns, kinds: dict[str, Kind]) -> Columns:
        for name in _with_codes(columns[name] for name in columns if name in self.guessed):
            raise self._has_levels(name)
        try:
            return self.dialect.numbers(columns, kinds)
        except CellError as error:
            name = str(error.column)
            # In a file sorted by class, words may begin only now. A few are still mistakes.
            is_late = name in self.guessed and len(columns[name]) >= 100
            if is_late and guess_cells(columns[name], self.dialect.model) == LEVEL:
                raise self._has_levels(name) from None
            raise

    def _has_levels(self, name: str) -> ReadAgain:
        self.kinds[name] = LEVEL
        return ReadAgain(f"Column {name!r} has codes among its numbers.")


def _nulls(name: str, n_rows: int) -> pl.Series:
    return pl.Series(name, dtype=pl.String).extend_constant(None, n_rows)
