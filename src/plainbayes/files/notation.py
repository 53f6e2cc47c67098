"""How one file writes its numbers and dates, worked out from the cells that tell."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from plainbayes.columns.values import shown
from plainbayes.errors import CellError
from plainbayes.files import dates, numbers
from plainbayes.files.cells import Columns
from plainbayes.files.flags import ReadOptions
from plainbayes.files.numbers import COMMA, POINT


class Ambiguous(CellError):
    """A cell that can be read two ways. Later rows may yet settle it."""


@dataclass
class Notation:
    """`remembered` is `notes()` of the file that the model was trained on."""

    reading: ReadOptions
    separator: str | None
    remembered: Mapping[str, str | None]
    decimal: str | None = None
    order: str | None = None
    own: dict[str, str] = field(default_factory=dict)  # for a column that shows its own way

    def __post_init__(self) -> None:
        self.decimal, self.order = self.reading.decimal, self.reading.dates

    def notes(self) -> dict[str, str | None]:
        """For the model to remember."""
        return {"separator": self.separator, "decimal": self.decimal, "dates": self.order}

    def numbers(self, columns: Columns, units: Mapping[str, str]) -> Columns:
        """Strings as floats. Raises CellError for one that is no number."""
        missing = self.reading.missing
        texts, values = dict(columns), {}
        for name, column in columns.items():
            plain = column.cast(pl.Float64, strict=False)
            if missing or plain.null_count() > column.null_count():
                texts[name] = column = numbers.filled(column, missing)
                plain = column.cast(pl.Float64, strict=False)
            if plain.null_count() == column.null_count():
                values[name] = plain
            else:
                texts[name] = numbers.cleaned(column, units[name])
        if self.decimal is None:
            if len(values) < len(texts) or self.separator == ";" or self._habit == COMMA:
                self._settle_decimal(texts)
            elif any(_has_fractions(plain) for plain in values.values()):
                self.decimal = POINT
        for name, column in texts.items():
            mark = self.own.get(name, self.decimal or POINT)
            if name not in values or mark == COMMA:
                values[name] = numbers.parsed(column, mark)
            if values[name].null_count() > column.null_count():
                row = (values[name].is_null() & column.is_not_null()).arg_true()[0]
                raise _odd(name, row, columns[name][row], f"a number with a decimal {mark}"
                           if _is_number(column[row]) else "a number")  # fmt: skip
        return values

    def dates(self, columns: Columns) -> Columns:
        """Strings as moments. Raises CellError for one that is no date."""
        values, unsure = {}, {}
        for name, column in columns.items():
            moments = dates.iso(column)
            if moments is not None:
                values[name] = moments
                continue
            texts = numbers.filled(column, self.reading.missing)
            unsure[name] = texts, (ways := dates.both_ways(texts))
            failures = {order: found.null_count() for order, found in ways.items()}
            if len(set(failures.values())) > 1 and not self.reading.dates:
                self.own.setdefault(name, min(failures, key=failures.__getitem__))
                self.order = self.order or self.own[name]
        for name, (texts, ways) in unsure.items():
            order = self.own.get(name) or self.order or self.remembered.get("dates")
            one, other = ways.values()
            if order is None and len(differing := (one != other).arg_true()):
                raise Ambiguous(
                    name,
                    differing[0],
                    f"{shown(texts[differing[0]])} may have the day or the month first, and no "
                    "other date tells. Pass --dates day-first or --dates month-first.",
                )
            values[name] = ways[order or dates.DAY_FIRST].alias(name)
            if len(odd := (values[name].is_null() & texts.is_not_null()).arg_true()):
                like = f"a {order} date" if order else "a date such as 2024-03-31"
                raise _odd(name, odd[0], texts[odd[0]], like)
        return values

    @property
    def _habit(self) -> str | None:
        """The model's decimal mark, if this file was saved as the model's was."""
        alike = self.remembered.get("separator") == self.separator
        return self.remembered.get("decimal") if alike else None

    def _settle_decimal(self, texts: Columns) -> None:
        clues = numbers.clues_in(texts)
        self.own.update(clues.marks)
        self.decimal = clues.usual
        if self.decimal or not clues.doubts:
            return
        remembered, decimal = self.remembered.get("decimal"), self._habit
        for name, row in clues.doubts if decimal is None else ():
            text = texts[name][row]
            mark = COMMA if "," in text else POINT
            # A point is decimal, except perhaps where semicolons show that commas are.
            if mark == POINT and self.separator != ";":
                decimal = decimal or POINT
            elif remembered and self.separator is None:
                decimal = remembered
            else:
                raise Ambiguous(
                    name,
                    row,
                    f"the {mark} in {shown(text)} may mark decimals or thousands, and no other "
                    "number tells. Name the decimal mark: --decimal point or --decimal comma.",
                )
        self.decimal = decimal


def _has_fractions(values: pl.Series) -> bool:
    return bool((np.abs(np.modf(values.to_numpy())[0]) > 0).any())


def _is_number(text: str) -> bool:
    return any(numbers.parsed(pl.Series([text]), mark).count() for mark in numbers.MARKS)


def _odd(name: str, row: int, text: str, expected: str) -> CellError:
    return CellError(
        name,
        row,
        f"{shown(text)} is not {expected}. Correct it, or pass it to --missing if it means no "
        f"value. To train on this column as categories, pass --family '{name}=categorical'.",
    )
