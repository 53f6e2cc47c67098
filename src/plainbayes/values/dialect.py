"""How some rows write their numbers and dates, worked out from the cells that tell."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from plainbayes.errors import AmbiguousCell, CellError, UnreadableCell
from plainbayes.values import written_dates as dates
from plainbayes.values import written_numbers as numbers
from plainbayes.values.column import Column
from plainbayes.values.kinds import COMMA, DAY_FIRST, MARKS, POINT, Kind, Notation
from plainbayes.values.single import shown

Cells = dict[Any, pl.Series]  # columns of strings, by name


@dataclass
class Dialect:
    """What the rows show of themselves comes first; `model` settles what they leave open.

    `decimal` and `order` begin as what the user said, if anything, and are filled in as cells tell.
    """

    model: Notation
    separator: str | None
    decimal: str | None = None
    order: str | None = None
    own: dict[Hashable, str] = field(default_factory=dict)  # for a column that shows its own way

    def __post_init__(self) -> None:
        self._is_order_given = self.order is not None

    def notation(self, kinds: Mapping[Any, Kind]) -> Notation:
        """For a model that is trained on these rows to remember."""
        usual = (self.decimal, self.order)
        own = {name: style for name, style in self.own.items() if name in kinds}
        odd = {n: kinds[n]._replace(style=style) for n, style in own.items() if style not in usual}
        return replace(
            self.model, kinds={**kinds, **odd}, decimal=self.decimal, dates=self.order,
            separator=self.separator,
        )  # fmt: skip

    def numbers(self, columns: Cells, kinds: Mapping[Any, Kind]) -> Cells:
        """Strings as floats. Raises CellError for one that is no number."""
        missing = self.model.missing
        texts, values = dict(columns), {}
        for name, column in columns.items():
            plain = column.cast(pl.Float64, strict=False)
            if missing or plain.null_count() > column.null_count():
                texts[name] = column = numbers.filled(column, missing)
                plain = column.cast(pl.Float64, strict=False)
            if plain.null_count() == column.null_count():
                values[name] = plain
            else:
                texts[name] = numbers.cleaned(column, kinds[name].unit)
        styles = {n: kinds[n].style for n in texts if kinds[n].style and self._is_saved_alike}
        if self.decimal is None:
            if len(values) < len(texts) or self.separator == ";" or self._habit == COMMA or styles:
                self._settle_decimal(texts)
            elif any(_has_fractions(plain) for plain in values.values()):
                self.decimal = POINT
        for name, column in texts.items():
            mark = self.own.get(name) or styles.get(name) or self.decimal or POINT
            if name not in values or mark == COMMA:
                values[name] = numbers.parsed(column, mark)
            if values[name].null_count() > column.null_count():
                row = (values[name].is_null() & column.is_not_null()).arg_true()[0]
                like = f"a number with a decimal {mark}" if _is_number(column[row]) else "a number"
                raise _odd(name, row, columns[name][row], like)
        return values

    def dates(self, columns: Cells, kinds: Mapping[Any, Kind]) -> Cells:
        """Strings as moments. Raises CellError for one that is no date."""
        values, unsure = {}, {}
        for name, column in columns.items():
            texts = numbers.filled(column, self.model.missing) if self.model.missing else column
            if (moments := dates.iso(texts)) is not None:
                values[name] = moments
                continue
            texts = numbers.filled(texts)
            unsure[name] = texts, (ways := dates.both_ways(texts))
            failures = {order: found.null_count() for order, found in ways.items()}
            if len(set(failures.values())) > 1 and not self._is_order_given:
                self.own.setdefault(name, min(failures, key=failures.__getitem__))
                self.order = self.order or self.own[name]
        for name, (texts, ways) in unsure.items():
            own = None if self._is_order_given else self.own.get(name) or kinds[name].style
            order = own or self.order or self.model.dates
            one, other = ways.values()
            if order is None and len(differing := (one != other).arg_true()):
                text = shown(texts[differing[0]])
                raise AmbiguousCell(
                    name,
                    differing[0],
                    f"{text} may have the day or the month first, and no other date tells.",
                    "Pass --dates day-first or --dates month-first.",
                )
            values[name] = ways[order or DAY_FIRST].alias(texts.name)
            if len(odd := (values[name].is_null() & texts.is_not_null()).arg_true()):
                like = f"a {order} date" if order else "a date such as 2024-03-31"
                raise _odd(name, odd[0], texts[odd[0]], like)
        return values

    @property
    def _is_saved_alike(self) -> bool:
        return self.model.separator == self.separator

    @property
    def _habit(self) -> str | None:
        return self.model.decimal if self._is_saved_alike else None

    def _settle_decimal(self, texts: Cells) -> None:
        clues = numbers.clues_in(texts)
        self.own.update(clues.marks)
        self.decimal = clues.usual
        if self.decimal or not clues.doubts:
            return
        decimal = self._habit
        for name, row in clues.doubts if decimal is None else ():
            text = texts[name][row]
            mark = COMMA if "," in text else POINT
            # A point is decimal, except perhaps where semicolons show that commas are.
            if mark == POINT and self.separator != ";":
                decimal = decimal or POINT
            elif self.model.decimal and self.separator is None:
                decimal = self.model.decimal
            else:
                raise AmbiguousCell(
                    name,
                    row,
                    f"the {mark} in {shown(text)} may mark decimals or thousands, and no other "
                    "number tells.",
                    "Name the decimal mark: --decimal point or --decimal comma.",
                )
        self.decimal = decimal


def parsed(name: Hashable, values: list[Any], kind: Kind, notation: Notation) -> list[Any]:
    """The strings among some values as numbers or dates, as in a file like the model's own."""
    dialect = Dialect(notation, notation.separator)
    read = dialect.dates if kind.name == "date" else dialect.numbers
    found = read({name: _strings(values)}, {name: kind})[name].to_list()
    return [new if isinstance(old, str) else old for old, new in zip(values, found, strict=True)]


def date_kind(column: Column, notation: Notation) -> Kind | None:
    """None unless every value is a date, and they leave no doubt about the order."""
    dialect, kind = Dialect(notation, None), Kind("date")
    try:
        texts = dict.fromkeys(column.levels(slice(0, len(column)))[0].to_list())
        dialect.dates({0: _strings([*texts])}, {0: kind})
    except CellError:
        return None
    return kind._replace(style=dialect.order or "")


def _strings(values: list[Any]) -> pl.Series:
    texts = [v.encode(errors="replace").decode() if isinstance(v, str) else None for v in values]
    return pl.Series("texts", texts, pl.String)


def _has_fractions(values: pl.Series) -> bool:
    return bool((np.abs(np.modf(values.to_numpy())[0]) > 0).any())


def _is_number(text: str) -> bool:
    return any(numbers.parsed(pl.Series([text]), mark).count() for mark in MARKS)


def _odd(name: Hashable, row: int, text: str, expected: str) -> CellError:
    return UnreadableCell(
        name,
        row,
        f"{shown(text)} is not {expected}.",
        "Correct it, or pass it to --missing if it means no value. "
        f"To train on this column as categories, pass --family '{name}=categorical'.",
    )
