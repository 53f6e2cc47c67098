"""What a column holds, how a model's rows were written, and what one Python value means."""

import math
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

import numpy as np

from plainbayes.base.codec import decode, require
from plainbayes.errors import CellError, CellTypeError

# A "numeral" is a level that is written as a number, so that 2.0 is 2. What is "verbatim" reaches
# its family as it was given.
KindName = Literal["number", "date", "clock", "level", "numeral", "boolean", "text", "verbatim"]
POINT, COMMA = MARKS = ("point", "comma")
DAY_FIRST, MONTH_FIRST = ORDERS = ("day-first", "month-first")
STYLES = {"number": MARKS, "date": ORDERS}  # the two ways in which each may be written

NO_LEVEL = ("", "?", "#N/A")  # NA, none and null are real values somewhere
# Among numbers, dates and booleans, in lower case.
NO_VALUE = (
    *("", "?", "-", "--", "—", "–", ".", "na", "n/a", "n.a.", "nan", "null", "none", "<na>", "\\n"),
    *("nat", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
    *("#spill!", "#calc!"),
)
TRUTHS = {"true": True, "false": False, "1": True, "0": False}
PLAIN_NUMBERS = {float, int, bool, type(None), np.float64, np.int64}  # as types of a value

# Digits that a number would lose: leading zeros, or more than a float holds.
CODE_PATTERN = r"^\s*(0\d+|\d{16,})\s*$"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
DATE_PATTERN = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<a>\d{{1,4}}|{_MONTH})(?:st|nd|rd|th)?(?P<gap>[-/.年 ]) ?"
    rf"(?P<b>\d{{1,2}}|{_MONTH})(?:st|nd|rd|th)?[-/.,月 ] ?(?P<c>\d{{1,4}})日?"
    r"(?:(?:t|,? +)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)? ?(?:[-+]\d\d:?(?:\d\d)?)?)?$"
)
_TIME = re.compile(
    r"(?i)(\d\d?):([0-5]\d)(?::([0-5]\d)(?:[.,]\d+)?)?\s?(?:([ap])\.?m\.?|z|[-+]\d\d(?::?\d\d)?)?"
)
_ZERO_PADDED = re.compile(r"\s*0[0-9]+\s*")
_PADDED_NUMBER = re.compile(r"(-?)0*(\d+)(?:[.,](\d*?)0*)?")


class Kind(NamedTuple):
    """What a column holds.

    `unit` follows each number, as in "39 mm". `style` is a decimal mark, or an order of day and
    month, that this column showed in training.
    """

    name: KindName
    unit: str = ""
    style: str = ""


NUMBER, DATE, TEXT, VERBATIM = Kind("number"), Kind("date"), Kind("text"), Kind("verbatim")
LEVEL, NUMERAL, BOOLEAN, CLOCK = Kind("level"), Kind("numeral"), Kind("boolean"), Kind("clock")


@dataclass(frozen=True)
class Notation:
    """How the training rows were written. `kinds` omits the columns of their family's kind."""

    kinds: Mapping[Hashable, Kind] = field(default_factory=dict)
    missing: tuple[str, ...] = ()  # the user's own ways to write that there is no value
    decimal: str | None = None
    dates: str | None = None
    separator: str | None = None  # of the training file; one with another may have other habits
    label_case: str | None = None

    def with_missing(self, marks: Iterable[str]) -> "Notation":
        """With more ways to write that there is no value."""
        return replace(self, missing=tuple(dict.fromkeys([*self.missing, *marks])))

    def no_values(self) -> set[str]:
        """What stands for no number, date or boolean, in lower case."""
        return {*NO_VALUE, *map(str.lower, self.missing)}

    def style(self, kind: Kind) -> str | None:
        """A column's decimal mark or order of day and month, if the training rows showed it."""
        return kind.style or (self.dates if kind.name == "date" else self.decimal)

    def has_commas(self, kind: Kind) -> bool:
        """Whether a column of numbers has a decimal comma."""
        return self.style(kind) == COMMA

    def numeric_marks(self, kind: Kind) -> list[float]:
        """The user's marks for no value that are numbers, such as 999."""
        marks = []
        for mark in self.missing:
            text = mark.replace(",", ".") if self.has_commas(kind) else mark
            with suppress(ValueError):
                marks.append(plain_number(text))
        return marks

    def to_saved(self) -> dict[str, Any]:
        """The notation as a model's file holds it."""
        return vars(self) | {"kinds": [[name, *kind] for name, kind in self.kinds.items()]}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> "Notation":
        """The reverse of `to_saved`. Raises ValueError unless it makes sense."""
        kinds = decode(dict[Hashable, Kind], [(name, kind) for name, *kind in saved["kinds"]])
        missing = decode(tuple[str, ...], saved["missing"])
        for name, _, style in kinds.values():
            require(style in ("", *STYLES.get(name, ())), "kind of column")
        notation = replace(cls(**saved), kinds=kinds, missing=missing)
        require(notation.decimal in (None, *MARKS), "notation")
        require(notation.dates in (None, *ORDERS), "notation")
        return notation


def kind_for(read: str) -> Kind:
    """The usual kind of a column, from the `kind` that its family declares."""
    return {"number": NUMBER, "level": NUMERAL, "date": DATE, "text": TEXT}[read]


def as_needed(kind: Kind, read: str) -> Kind:
    """The kind of a column that was guessed to be `kind`, and whose family reads this."""
    if kind.name == read or (kind, read) in ((CLOCK, "number"), (BOOLEAN, "level")):
        return kind
    if read == "level" and kind.name not in ("number", "numeral"):
        return LEVEL
    return kind_for(read)


def is_missing(value: Any) -> bool:
    """Whether a value is None, NaN, or the NA or NaT of pandas or NumPy."""
    if isinstance(value, (float, np.floating)):
        return math.isnan(value)
    if isinstance(value, (np.datetime64, np.timedelta64)):
        return bool(np.isnat(value))
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def is_blank(value: Any) -> bool:
    """Whether a value is missing, or a string of nothing but spaces."""
    return not value.strip() if isinstance(value, str) else is_missing(value)


def is_token_list(value: Any) -> bool:
    """Whether a cell holds a document that is already cut up, or a set of tags."""
    return isinstance(value, (list, tuple, np.ndarray, set, frozenset))


def text_size(value: Any) -> int:
    """The bytes of a string, or roughly those of a token list."""
    if isinstance(value, str):
        return len(value if value.isascii() else value.encode(errors="replace"))
    return 30 * len(value) if is_token_list(value) else 0


def level_text(value: Any, column: Hashable, row: int) -> str | None:
    """The text by which a level is known, so that 2, 2.0 and "2" are one level."""
    if isinstance(value, str):
        return value
    if is_missing(value):
        return None
    if isinstance(value, Real | Decimal) and not isinstance(value, bool):
        return _number_text(value, column, row)
    if isinstance(value, bytes):
        return value.decode("utf-8", "backslashreplace")
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if is_token_list(value) or isinstance(value, dict | complex):
        raise _wrong_type(value, column, row)
    return str(value)


def _number_text(number: Any, column: Hashable, row: int) -> str | None:
    if not isinstance(number, Integral):
        if math.isinf(number):
            raise CellError(column, row, f"{number} is infinite.")
        if math.isnan(number):
            return None
        if number != int(number):
            return str(number if isinstance(number, np.floating) else float(number))
    try:
        return str(int(number))
    except ValueError:  # Python writes at most 4,300 digits
        raise CellError(column, row, "the number has too many digits.") from None


def plain_number(value: Any) -> float:
    """`float`, but for Python's own 1_000, which no file or database reads."""
    if isinstance(value, str) and "_" in value:
        raise ValueError(value)
    return float(value)


def number_value(value: Any, column: Hashable, row: int) -> float:
    """A value as a float, NaN if it is missing. A duration counts in seconds."""
    if type(value) is float:
        return value
    if isinstance(value, np.timedelta64):  # which float() would read in its own unit
        return float(value / np.timedelta64(1, "s"))
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    with suppress(TypeError, ValueError, OverflowError):
        return plain_number(value)
    if is_blank(value):
        return math.nan
    if isinstance(value, timedelta):
        return value.total_seconds()
    if not isinstance(value, str | int | date):
        raise _wrong_type(value, column, row)
    problem = f"{shown(value)} is not a number. Correct it, or use another family."
    raise CellError(column, row, problem)


def number_row(values: Sequence[Any], columns: Sequence[Hashable]) -> Sequence[float]:
    """`number_value` for each of one row's values."""
    types = set(map(type, values))
    if types == {float}:
        return values
    if types <= PLAIN_NUMBERS:
        with suppress(OverflowError):
            return [math.nan if value is None else float(value) for value in values]
    return [number_value(value, column, 0) for value, column in zip(values, columns, strict=True)]


def date_value(value: Any, column: Hashable, row: int) -> Any:
    """A value as something that NumPy reads as a date, on the clock of its own time zone."""
    if is_blank(value):
        return None
    if isinstance(value, str):
        with suppress(ValueError):
            value = datetime.fromisoformat(value.strip())
    if not isinstance(value, (date, np.datetime64)):
        raise CellError(column, row, f"{shown(value)} is not a date such as 2024-03-31.")
    return value.replace(tzinfo=None) if isinstance(value, datetime) else value


def hours(text: str) -> float | None:
    """A time of day as its hours since midnight, on the local clock. None if it is no time.

    >>> hours("14:30"), hours("2:30:00 PM"), hours("12:15 a.m."), hours("3:1")
    (14.5, 14.5, 0.25, None)
    """
    if not (found := _TIME.fullmatch(text)):
        return None
    hour, minute, second, half = found.groups()
    whole = int(hour) % 12 + 12 * (half in "pP") if half else int(hour)
    return (3600 * whole + 60 * int(minute) + int(second or 0)) / 3600


def tidy(text: str) -> str:
    """A text stripped, and with its accents composed."""
    return unicodedata.normalize("NFC", text.strip())


def case_key(text: str) -> str:
    """A text without letter case, full width or a final full stop."""
    return unicodedata.normalize("NFKC", text).strip().casefold().removesuffix(".")


def level_key(text: str) -> str:
    """What is left of a value whichever way it was saved.

    >>> [level_key(text) for text in ("PARIS", "Ｐａｒｉｓ", "00501", "501.0", "2,50")]
    ['paris', 'paris', '501', '501', '2.5']
    """
    text = case_key(text)
    if len(text) < 40 and (number := _PADDED_NUMBER.fullmatch(text)):
        return f"{number[1]}{number[2]}.{number[3] or ''}".removesuffix(".")
    return text


def nearest(
    text: str,
    with_key: Callable[[str], list[str]],
    new: dict[str, str] | None,
    were_numbers: bool = False,
) -> str:
    """An unseen level or label that shares its `level_key` with exactly one known one is that one.

    While a batch is learned, `new` keeps the first spelling of each key that was not known.
    Saving loses zeros but adds none, so 007 is 7 only if the known values `were_numbers`.
    """
    key = level_key(text)
    alike = with_key(key)
    if new is not None and not alike:
        alike = [new.setdefault(key, text)]
    may_match = were_numbers or not _ZERO_PADDED.fullmatch(text)
    return alike[0] if may_match and len(alike) == 1 else text


def shown(value: Any) -> str:
    """A value for a message, cut short if need be."""
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 60 else text[:57] + "..."


def _wrong_type(value: Any, column: Hashable, row: int) -> CellError:
    wanted = "the argument must be a string or a real number"
    return CellTypeError(column, row, f"{shown(value)} is a {type(value).__name__}, but {wanted}.")
