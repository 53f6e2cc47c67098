"""What a column of cells holds. A model's notes keep the answer, for later files."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

import polars as pl

from plainbayes.errors import CellError
from plainbayes.files import dates, numbers
from plainbayes.files.cells import first_matches
from plainbayes.files.flags import ReadOptions

# A "numeral" is a level that is written as a number, so that 2.0 is 2.
KindName = Literal["number", "date", "level", "numeral", "boolean", "text", "empty"]
# Digits that a number would lose: leading zeros, or more than a float holds.
CODE_PATTERN = r"^\s*(0\d+|\d{16,})\s*$"
_UNIT = r"^[-+]?\d[\d.,]* ?([^\d\s.,]{1,8})$"
_DIGIT = re.compile(r"\d")
# Loosely, to spare the rest a closer look.
_NUMBER_OR_DATE = re.compile(r"^\W*\d|\d\W+\d|\d.*\D\d{4}")
_SAMPLE_SIZE = 100
_LONGEST_LEVEL = 40  # on average; longer strings are left as they are
_KINDS_OF_FAMILIES: dict[str, KindName] = {"categorical": "level", "text": "text", "date": "date"}


class Kind(NamedTuple):
    """`unit` is what follows each number, as in "39 mm"."""

    name: KindName
    unit: str = ""


NUMBER, DATE, LEVEL = Kind("number"), Kind("date"), Kind("level")
TEXT, EMPTY = Kind("text"), Kind("empty")


class Misguessed(CellError):
    """A late cell showed a guess to be wrong. It has been amended: read the rows again."""


def kind_for(family: str) -> Kind:
    """What a family needs."""
    return Kind(_KINDS_OF_FAMILIES.get(family, "number"))


def guess_kind(column: pl.Series, reading: ReadOptions, declared: bool = False) -> Kind:
    """A column with a few odd cells is still numbers or dates, so that those get reported.

    If its type was `declared`, strings are never numbers.

    >>> [guess_kind(pl.Series(cells), ReadOptions()).name for cells in (
    ...     ["1,5", "NA"], ["00501", "NA"], ["NA", "US"], ["4 Mar 2024"], ["?"])]
    ['number', 'level', 'level', 'date', 'empty']
    """
    column = column.drop_nulls() if column.has_nulls() else column
    if not len(column):
        return EMPTY
    if column.dtype != pl.String:
        return _kind_of_type(column.dtype)
    if not declared and not column.cast(pl.Float64, strict=False).has_nulls():
        return NUMBER  # for now: `guess_kinds` looks for codes in all such columns at once
    sample = _sample(column)
    if sum(map(len, sample)) > _LONGEST_LEVEL * len(sample):
        return TEXT
    values = column
    if not {*numbers.NO_VALUE, *map(str.lower, reading.missing)}.isdisjoint(sample):
        values = numbers.filled(column, reading.missing).drop_nulls()
        if not len(values):
            return EMPTY
        sample = _sample(values)
    if set(sample) <= {"true", "false"}:
        return Kind("boolean")
    if sum(map(bool, map(_DIGIT.search, sample))) < len(sample) / 2:
        return LEVEL
    if not any(_NUMBER_OR_DATE.search(text) for text in sample):
        return LEVEL
    values = numbers.filled(values, reading.missing).drop_nulls()
    if not declared and (kind := _as_numbers(values)):
        return kind
    return DATE if _are_dates(values) else LEVEL


def first_codes(columns: Iterable[pl.Series]) -> dict[str, int]:
    """For each column of strings that holds a code such as 00501, the first such row."""
    strings = [column for column in columns if column.dtype == pl.String]
    return first_matches(strings, lambda cells: cells.str.contains(CODE_PATTERN))


def as_given(guessed: Kind, family: str) -> Kind:
    """The kind of a column whose family the user chose."""
    needed = kind_for(family)
    if needed == LEVEL and guessed.name in ("number", "boolean"):
        return Kind("numeral") if guessed.name == "number" else guessed
    return guessed if guessed.name == needed.name else needed


def _kind_of_type(dtype: pl.DataType) -> Kind:
    if dtype == pl.Boolean:
        return Kind("boolean")
    if dtype.is_numeric() or dtype == pl.Duration:
        return NUMBER
    return DATE if dtype in (pl.Date, pl.Datetime) else TEXT if dtype.is_nested() else LEVEL


def _sample(values: pl.Series) -> list[str]:
    some = values.gather_every(len(values) // _SAMPLE_SIZE + 1)
    return [text.strip().lower() for text in some.to_list()]


def _as_numbers(values: pl.Series) -> Kind | None:
    counted = values.alias("text").value_counts(name="rows")
    texts, rows = counted["text"], counted["rows"]
    units = texts.str.normalize("NFKC").str.extract(_UNIT)
    unit = units.drop_nulls().mode().min() if units.count() > max(12, 0.9 * len(texts)) else ""
    clean = numbers.cleaned(texts, str(unit))
    point, comma = (numbers.parsed(clean, mark) for mark in numbers.MARKS)
    odd = point.is_null() & comma.is_null()
    if clean.str.contains(CODE_PATTERN).any():
        return LEVEL
    n_odd, kinds_of_odd = int(rows.filter(odd).sum()), int(odd.sum())
    varied = len(texts) - kinds_of_odd > 20
    if _few(n_odd, len(values)) or (varied and (kinds_of_odd <= 2 or n_odd <= len(values) / 10)):
        return Kind("number", str(unit))
    return None


def _are_dates(values: pl.Series) -> bool:
    if dates.iso(values) is not None:
        return True
    some = values.gather_every(len(values) // 2000 + 1)
    one, other = dates.both_ways(some).values()
    return _few(int((one.is_null() & other.is_null()).sum()), len(some))


def _few(odd: int, rows: int) -> bool:
    return odd <= max(rows >= 5, rows / 100)
