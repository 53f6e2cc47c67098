"""Numbers and dates as people write them: 1,234.5 and 1.234,5, ($12) and 5%, 3/4/24 and 4 Mar 2024.

This module imports polars, which most callers never need, so others import it only on first use.
"""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import mode
from typing import Any

import polars as pl

from plainbayes.errors import AmbiguousCell, UnreadableCell
from plainbayes.values.column import shown
from plainbayes.values.notation import (
    CODE_PATTERN,
    COMMA,
    DATE_PATTERN,
    LEVEL,
    MONTH_FIRST,
    NUMBER,
    POINT,
    STYLES,
    Kind,
    Notation,
)

Columns = dict[Any, pl.Series]

_GROUPED = {
    # The second form is India's: 12,34,567.
    POINT: r"^[-+]?[1-9]\d{0,2}(([, '’]\d{3})+|(,\d\d)+,\d{3})(\.\d*)?%?$",
    COMMA: r"^[-+]?[1-9]\d{0,2}([. '’]\d{3})+(,\d*)?%?$",
}
_UNIT = r"^[-+]?\d[\d.,]* ?([^\d\s.,]{1,8})$"
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: str(number)
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in (3, 4, len(name))
}
_ISO_FORMS = {10: "%Y-%m-%d", 19: "%Y-%m-%d %H:%M:%S"}  # by their length


def filled(texts: pl.Series, notation: Notation) -> pl.Series:
    """Strings stripped, and null wherever one says in some way that it has no value."""
    text = pl.first().str.strip_chars()
    absent = text.str.to_lowercase().is_in(notation.no_values())
    return texts.to_frame().select(pl.when(~absent).then(text)).to_series()


def cleaned(texts: pl.Series, unit: str = "") -> pl.Series:
    """Numbers with plain digits and signs, and without a currency or `unit`.

    >>> cleaned(pl.Series(["１２", "−3", "($4.50)", "7-", "8 mm"]), "mm").to_list()
    ['12', '-3', '-4.50', '-7', '8']
    """
    text = pl.first().str.normalize("NFKC").str.strip_chars().str.strip_suffix(unit)
    text = text.str.replace(r"^([-+−(]?)\p{Sc} ?([-−]?\d)", "${1}${2}")
    text = text.str.replace(r"(\d) ?(?:\p{Sc}|(%))(\)?)$", "${1}${2}${3}")
    text = text.str.replace(r"^(?:\((\d.*)\)|(\d.*)-|[−–](.+))$", "-${1}${2}${3}")
    return texts.to_frame().select(text.str.strip_chars()).to_series()


def parsed(texts: pl.Series, mark: str) -> pl.Series:
    """Cleaned cells as floats; null where one is no number with this decimal mark.

    >>> parsed(pl.Series(["1.234,5", "2,5", "50%", "1.5"]), COMMA).to_list()
    [1234.5, 2.5, 0.5, None]
    """
    text = pl.first()
    bare = text.str.replace_all("[, '’]" if mark == POINT else "[. '’]", "")
    text = pl.when(text.str.contains(_GROUPED[mark])).then(bare).otherwise(text)
    if mark == COMMA:
        text = text.str.replace_many([".", ","], ["?", "."])
    number = text.str.replace("%", "e-2", literal=True).cast(pl.Float64, strict=False)
    return texts.to_frame().select(number).to_series()


def _moment(order: str) -> pl.Expr:
    """The date that the groups of DATE_PATTERN spell. A time zone is dropped."""
    a, b, c, gap, half = map(pl.col, ("a", "b", "c", "gap", "half"))
    year_first = a.str.contains(r"^\d{4}$")
    named_a, named_b = a.str.contains("[a-z]"), b.str.contains("[a-z]")
    month_first = named_a | (~named_b & (gap != ".") & (order == MONTH_FIRST))
    short_year = (c.str.len_bytes() == 2) & (named_a | named_b | (gap == "/"))
    century = pl.when(c < "69").then(pl.lit("20")).otherwise(pl.lit("19"))  # as POSIX has it
    last_year = pl.when(c.str.len_bytes() == 4).then(c).when(short_year).then(century + c)
    year = pl.when(year_first).then(a).otherwise(last_year)
    month = pl.when(~year_first & month_first).then(a).otherwise(b).replace(_MONTH_NUMBERS)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    hour = pl.col("hour").cast(pl.Int32, strict=False).fill_null(0)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    minute, second = (pl.col(name).fill_null("00") for name in ("minute", "second"))
    written = pl.format("{}-{}-{} {}:{}:{}", year, month, day, hour, minute, second)
    return written.str.to_datetime(_ISO_FORMS[19], time_unit="us", strict=False)


class Written:
    """A column of strings that are numbers or dates, which may be read in either of two styles.

    >>> dates = Written.of(["3/4/2024", "Mar 25th, 2024", "31/4/2024"], Kind("date"), Notation())
    >>> dates.in_style(MONTH_FIRST).dt.date().cast(str).to_list()
    ['2024-03-04', '2024-03-25', None]
    """

    def __init__(self, cells: pl.Series, kind: Kind, notation: Notation, name: Hashable) -> None:
        self.cells, self.kind, self.notation, self.name = cells, kind, notation, name
        self._read: dict[str, pl.Series] = {}

    @classmethod
    def of(
        cls, texts: Iterable[str], kind: Kind, notation: Notation, name: Hashable = ""
    ) -> "Written":
        """From Python strings, which may hold half an emoji as polars' may not."""
        cells = [text.encode(errors="replace").decode() for text in texts]
        return cls(pl.Series("texts", cells, pl.String), kind, notation, name)

    @cached_property
    def texts(self) -> pl.Series:
        """The cells, stripped, and null where they have no value."""
        return filled(self.cells, self.notation)

    @cached_property
    def plain(self) -> pl.Series | None:
        """The values, the quick way, if all are plain numbers with a point or are ISO dates."""
        values = None if self.notation.missing else self._cast(self.cells)
        return self._cast(self.texts) if values is None else values

    def _cast(self, texts: pl.Series) -> pl.Series | None:
        if self.kind.name == "number":
            values = texts.cast(pl.Float64, strict=False)
        else:
            lengths = texts.str.len_bytes().drop_nulls().unique()
            if len(lengths) != 1 or lengths[0] not in _ISO_FORMS:
                return None
            values = texts.str.to_datetime(_ISO_FORMS[lengths[0]], time_unit="us", strict=False)
        return values if values.null_count() == texts.null_count() else None

    def in_style(self, style: str) -> pl.Series:
        """The values in one style; null where a cell cannot be read so."""
        if style not in self._read:
            if self.kind.name == "number":
                values = parsed(self.cleaned, style)
            else:
                distinct, groups = self._date_groups
                moments = groups.select(_moment(style)).to_series()
                values = self.texts.replace_strict(distinct, moments, return_dtype=moments.dtype)
            self._read[style] = values
        return self._read[style]

    @cached_property
    def cleaned(self) -> pl.Series:
        """Numbers without their currency or unit."""
        return cleaned(self.texts, self.kind.unit)

    @cached_property
    def _date_groups(self) -> tuple[pl.Series, pl.DataFrame]:
        distinct = self.texts.unique()
        texts = distinct.str.normalize("NFKC").str.to_lowercase()
        texts = texts.str.replace(r"^(\d{4})(\d\d)(\d\d)$", "${1}-${2}-${3}")
        return distinct, texts.str.extract_groups(DATE_PATTERN).struct.unnest()

    def in_either_style(self) -> pl.Series:
        """The values in whichever style reads each; null where neither does."""
        one, other = map(self.in_style, STYLES[self.kind.name])
        return one.fill_null(other)

    def shown_style(self) -> str:
        """The style that reads more of the cells than the other does, or ""."""
        read = {style: self.in_style(style).count() for style in STYLES[self.kind.name]}
        return max(read, key=read.__getitem__) if len(set(read.values())) > 1 else ""

    def doubts(self) -> pl.Series:
        """Whether each cell has one value in one style, and another in the other."""
        one, other = map(self.in_style, STYLES[self.kind.name])
        return one != other

    def refuse_doubts(self, trusts_points: bool = True) -> None:
        """Raise AmbiguousCell for a cell in doubt. If it `trusts_points`, 1.234 is in none."""
        doubts = self.doubts()
        if self.kind.name == "number" and trusts_points:
            doubts &= self.cleaned.str.contains(",")
        if not doubts.any():
            return
        row = doubts.arg_true()[0]
        text = self.texts[row]
        if self.kind.name == "date":
            doubt = f"{shown(text)} may have the day or the month first"
            flags = "Pass --dates day-first or --dates month-first."
        else:
            mark = COMMA if "," in text else POINT
            doubt = f"the {mark} in {shown(text)} may mark decimals or thousands"
            flags = "Name the decimal mark: --decimal point or --decimal comma."
        raise AmbiguousCell(self.name, row, doubt + ", and nothing tells which.", flags)

    def read(self, style: str | None, is_strict: bool = True) -> pl.Series:
        """The values. Raises UnreadableCell for a cell that has none.

        With no `style`, no cell may be in doubt. Unless `is_strict`, a cell that makes no sense
        in the style is read in the other.
        """
        if style != COMMA and self.plain is not None:
            return self.plain
        if not style:
            self.refuse_doubts()
        values = self.in_style(style or STYLES[self.kind.name][0])
        if not is_strict:
            values = values.fill_null(self.in_either_style())
        if values.count() == self.texts.count():
            return values
        row = (values.is_null() & self.texts.is_not_null()).arg_true()[0]
        if self.kind.name == "date":
            like = f"a {style} date" if style else "a date such as 2024-03-31"
        else:
            is_number = self.in_either_style()[row] is not None
            like = f"a number with a decimal {style}" if is_number else "a number"
        raise UnreadableCell(
            self.name,
            row,
            f"{shown(self.cells[row])} is not {like}.",
            "Correct it, or pass it to --missing if it means no value. "
            f"To train on this column as categories, pass --family '{self.name}=categorical'.",
        )


def number_kind(cells: pl.Series, notation: Notation) -> Kind:
    """Numbers, if a file's strings are that but for odd ones that will be reported. Else LEVEL."""
    whole = Written(cells, NUMBER, notation, "")
    if whole.plain is not None:
        return LEVEL if cells.str.contains(CODE_PATTERN).any() else NUMBER
    texts, rows = whole.texts.drop_nulls().alias("text").value_counts()
    units = texts.str.normalize("NFKC").str.extract(_UNIT).drop_nulls()
    unit = str(units.mode().min()) if len(units) > max(12, 0.9 * len(texts)) else ""
    written = Written(texts, Kind("number", unit), notation, "")
    if written.cleaned.str.contains(CODE_PATTERN).any():
        return LEVEL
    odd = rows.filter(written.in_either_style().is_null())
    n_odd, n_rows, is_varied = int(odd.sum()), int(rows.sum()), len(texts) - len(odd) > 20
    if are_few(n_odd, n_rows) or (is_varied and (len(odd) <= 2 or n_odd <= n_rows / 10)):
        return written.kind
    return LEVEL


@dataclass
class Dialect:
    """How one file writes its numbers and dates. What it leaves open, the `model` settles.

    `decimal` and `order` begin as what the user said, if anything, and are filled in as cells tell.
    """

    model: Notation
    separator: str | None
    decimal: str | None = None
    order: str | None = None
    shown: dict[Hashable, str] = field(default_factory=dict)  # the style that each column has shown

    def __post_init__(self) -> None:
        self._given_order = self.order

    def notation(self, kinds: Mapping[Any, Kind]) -> Notation:
        """The notation for a model that is trained on this file to remember."""
        kinds = dict(kinds)
        for name, style in self.shown.items():
            if name in kinds and style not in (self.decimal, self.order):
                kinds[name] = kinds[name]._replace(style=style)
        return replace(
            self.model,
            kinds=kinds,
            decimal=self.decimal,
            dates=self.order,
            separator=self.separator,
        )

    def numbers(self, columns: Columns, kinds: Mapping[Any, Kind]) -> Columns:
        """Columns of strings as floats. Raises CellError for a cell that is no number."""
        written = [Written(cells, kinds[n], self.model, n) for n, cells in columns.items()]
        # A model's habits hold only for files that were saved as its own was.
        is_alike = self.model.separator == self.separator
        habit = self.model.decimal if is_alike else None
        styles = {name: kinds[name].style for name in columns if is_alike}
        if self.decimal is None:
            plain = [column.plain for column in written if column.plain is not None]
            may_be_comma = self.separator == ";" or habit == COMMA or any(styles.values())
            if may_be_comma or len(plain) < len(written):
                self.decimal = self._usual_style(written) or self._assumed_mark(written, habit)
            elif any((values != values.floor()).any() for values in plain):
                self.decimal = POINT
        return {
            c.name: c.read(self.shown.get(c.name) or styles.get(c.name) or self.decimal or POINT)
            for c in written
        }

    def dates(self, columns: Columns, kinds: Mapping[Any, Kind]) -> Columns:
        """Columns of strings as moments. Raises CellError for a cell that is no date."""
        written = [Written(cells, kinds[n], self.model, n) for n, cells in columns.items()]
        if self._given_order:
            return {column.name: column.read(self._given_order) for column in written}
        usual = self._usual_style(column for column in written if column.plain is None)
        self.order = self.order or usual
        order = self.order or self.model.dates
        return {c.name: c.read(self.shown.get(c.name) or c.kind.style or order) for c in written}

    def _usual_style(self, columns: Iterable[Written]) -> str | None:
        """Note the style that each column shows, and return that of most."""
        styles = [self.shown.setdefault(c.name, s) for c in columns if (s := c.shown_style())]
        return mode(styles) if styles else None

    def _assumed_mark(self, columns: Iterable[Written], habit: str | None) -> str | None:
        """The decimal mark of numbers that do not show one; None if it makes no difference."""
        doubtful = [column for column in columns if column.doubts().any()]
        if not doubtful:
            return None
        if habit:
            return habit
        try:
            for column in doubtful:
                # A point is decimal, except perhaps where semicolons show that commas are.
                column.refuse_doubts(trusts_points=self.separator != ";")
        except AmbiguousCell:
            if self.separator or not self.model.decimal:
                raise
            return self.model.decimal
        return POINT


def are_few(n_odd: float, n_rows: float) -> bool:
    """Whether so many odd cells are mistakes, and do not make a column one of categories."""
    return n_odd <= max(n_rows >= 5, n_rows / 100)
