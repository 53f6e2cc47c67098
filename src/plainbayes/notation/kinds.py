"""What a column holds, and the notation that a model's rows were written in."""

import re
import unicodedata
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal, NamedTuple, get_args

from plainbayes.columns.column import Column
from plainbayes.storage import require

# A "numeral" is a level that is written as a number, so that 2.0 is 2. What is "verbatim" reaches
# its family as it was given.
KindName = Literal["number", "date", "level", "numeral", "boolean", "text", "verbatim"]
POINT, COMMA = MARKS = ("point", "comma")
DAY_FIRST, MONTH_FIRST = ORDERS = ("day-first", "month-first")

NO_LEVEL = ("", "?", "#N/A")  # NA, none and null are real values somewhere
# Among numbers, dates and booleans, in lower case.
NO_VALUE = (
    *("", "?", "-", "--", "—", "–", ".", "na", "n/a", "n.a.", "nan", "null", "none", "<na>", "\\n"),
    *("nat", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
)
# Digits that a number would lose: leading zeros, or more than a float holds.
CODE_PATTERN = r"^\s*(0\d+|\d{16,})\s*$"
DATE_PATTERN = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<gap>[-/.年 ]) ?"
    r"(?P<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/.,月 ] ?(?P<c>\d{1,4})日?"
    r"(?:(?:t|,? +)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)? ?(?:[-+]\d\d:?(?:\d\d)?)?)?$"
)
_LIKE_A_DATE = re.compile(DATE_PATTERN)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([t ]\d\d:\d\d.*)?")
_LONGEST_DATE = 60


class Kind(NamedTuple):
    """`unit` follows each number, as in "39 mm". `style` is a decimal mark or an order of day and
    month that this column has shown to be its own."""

    name: KindName
    unit: str = ""
    style: str = ""


NUMBER, DATE, TEXT, VERBATIM = Kind("number"), Kind("date"), Kind("text"), Kind("verbatim")
LEVEL, NUMERAL, BOOLEAN = Kind("level"), Kind("numeral"), Kind("boolean")
_FOR_FAMILIES = {"number": NUMBER, "level": NUMERAL, "date": DATE, "text": TEXT}


@dataclass(frozen=True)
class Notation:
    """`kinds` leaves out the columns that hold just what their family reads."""

    kinds: Mapping[Hashable, Kind] = field(default_factory=dict)
    missing: tuple[str, ...] = ()  # the user's own ways to write that there is no value
    decimal: str | None = None
    dates: str | None = None
    separator: str | None = None  # of the training file; one with another may have other habits
    label_case: str | None = None

    def with_missing(self, marks: Any) -> "Notation":
        """With more ways to write that there is no value."""
        return replace(self, missing=tuple(dict.fromkeys([*self.missing, *marks])))

    def no_values(self) -> set[str]:
        """What stands for no number, date or boolean, in lower case."""
        return {*NO_VALUE, *map(str.lower, self.missing)}

    def check(self) -> None:
        """Raise ValueError unless a notation from a file makes sense."""
        for name, unit, style in self.kinds.values():
            styles = {"number": MARKS, "date": ORDERS}.get(name, ())
            require(name in get_args(KindName) and type(unit) is str, "kind of column")
            require(style in ("", *styles), "kind of column")
        require(all(type(mark) is str for mark in self.missing), "missing values")
        require(self.decimal in (None, *MARKS) and self.dates in (None, *ORDERS), "notation")


def kind_for(read: str) -> Kind:
    """The usual kind of a column, from the `kind` that its family declares."""
    return _FOR_FAMILIES[read]


def guess_kind(column: Column, notation: Notation) -> Kind:
    """For a column whose type is known, so that strings of digits are codes and not numbers.

    >>> [guess_kind(Column("x", values), Notation()) for values in (
    ...     ["TRUE", "false", "NA"], ["25/03/2024"], ["03/04/2024"])]
    [Kind(name='boolean', ...), Kind(name='date', unit='', style='day-first'), Kind(name='level'...
    """
    if column.kind != "string":
        stored = {"boolean": BOOLEAN, "integer": NUMBER, "float": NUMBER, "date": DATE}
        return stored.get(column.kind, LEVEL)
    texts = {str(value)[:_LONGEST_DATE].strip().lower() for value in column.sample}
    texts -= notation.no_values()
    if texts and all(map(_is_iso_date, texts)):
        return DATE
    if texts and texts <= {"true", "false"}:
        return BOOLEAN
    if texts and all(_LIKE_A_DATE.match(unicodedata.normalize("NFKC", text)) for text in texts):
        from plainbayes.notation.dialect import date_kind

        return date_kind(column, notation) or LEVEL
    return LEVEL


def as_needed(kind: Kind, read: str) -> Kind:
    """The kind of a column that was guessed to be `kind`, and whose family reads this."""
    needed = kind_for(read)
    if needed != NUMERAL:
        return kind if kind.name == needed.name else needed
    return NUMERAL if kind.name in ("number", "numeral") else kind if kind == BOOLEAN else LEVEL


def _is_iso_date(text: str) -> bool:
    try:
        return bool(_ISO_DATE.fullmatch(text) and datetime.fromisoformat(text.upper()))
    except ValueError:
        return False
