"""What a column holds, and the notation that a model's rows were written in."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, get_args

from plainbayes.base.storage import require

# A "numeral" is a level that is written as a number, so that 2.0 is 2. What is "verbatim" reaches
# its family as it was given.
KindName = Literal["number", "date", "clock", "level", "numeral", "boolean", "text", "verbatim"]
POINT, COMMA = MARKS = ("point", "comma")
DAY_FIRST, MONTH_FIRST = ORDERS = ("day-first", "month-first")

NO_LEVEL = ("", "?", "#N/A")  # NA, none and null are real values somewhere
# Among numbers, dates and booleans, in lower case.
NO_VALUE = (
    *("", "?", "-", "--", "—", "–", ".", "na", "n/a", "n.a.", "nan", "null", "none", "<na>", "\\n"),
    *("nat", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
    *("#spill!", "#calc!"),
)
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


class Kind(NamedTuple):
    """`unit` follows each number, as in "39 mm". `style` is a decimal mark or an order of day and
    month that this column has shown to be its own."""

    name: KindName
    unit: str = ""
    style: str = ""


NUMBER, DATE, TEXT, VERBATIM = Kind("number"), Kind("date"), Kind("text"), Kind("verbatim")
LEVEL, NUMERAL, BOOLEAN, CLOCK = Kind("level"), Kind("numeral"), Kind("boolean"), Kind("clock")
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

    def has_commas(self, kind: Kind) -> bool:
        """Whether a column of numbers has a decimal comma."""
        return (kind.style or self.decimal) == COMMA

    def numeric_marks(self, kind: Kind) -> list[float]:
        """The user's marks for no value that are numbers, such as 999."""
        marks = []
        for mark in self.missing:
            with suppress(ValueError):
                marks.append(float(mark.replace(",", ".") if self.has_commas(kind) else mark))
        return marks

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


def as_needed(kind: Kind, read: str) -> Kind:
    """The kind of a column that was guessed to be `kind`, and whose family reads this."""
    needed = kind_for(read)
    if needed != NUMERAL:
        return kind if kind.name == needed.name or (kind, needed) == (CLOCK, NUMBER) else needed
    return NUMERAL if kind.name in ("number", "numeral") else kind if kind == BOOLEAN else LEVEL
