"""What a column holds, how a model's rows were written, and which spellings are alike."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from plainbayes.base.codec import decode, require
from plainbayes.values.column import plain_number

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

    def with_missing(self, gaps: Iterable[str]) -> "Notation":
        """With more ways to write that there is no value."""
        return replace(self, missing=tuple(dict.fromkeys([*self.missing, *gaps])))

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
        numbers = []
        for gap in self.missing:
            text = gap.replace(",", ".") if self.has_commas(kind) else gap
            with suppress(ValueError):
                numbers.append(plain_number(text))
        return numbers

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
    New numerals stay apart: with 1, 1.0 and 01 in a batch, forgetting could not find 1.0 again.
    Saving loses zeros but adds none, so 007 is 7 only if the known values `were_numbers`.
    """
    key = level_key(text)
    alike = with_key(key)
    if new is not None and not alike and not _PADDED_NUMBER.fullmatch(text):
        alike = [new.setdefault(key, text)]
    may_match = were_numbers or not _ZERO_PADDED.fullmatch(text)
    return alike[0] if may_match and len(alike) == 1 else text
