"""The kind of a column whose values have a type already."""

import re
import unicodedata
from datetime import datetime

from plainbayes.values.column import Column
from plainbayes.values.kinds import (
    BOOLEAN,
    CLOCK,
    DATE,
    DATE_PATTERN,
    LEVEL,
    NUMBER,
    Kind,
    Notation,
)
from plainbayes.values.written_times import are_times

_LIKE_A_DATE = re.compile(DATE_PATTERN)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([t ]\d\d:\d\d.*)?")
_LONGEST_DATE = 60


def guess_kind(column: Column, notation: Notation) -> Kind:
    """For a column whose type is known, so that strings of digits are codes and not numbers.

    >>> [guess_kind(Column("x", values), Notation()) for values in (
    ...     ["TRUE", "false", "NA"], ["25/03/2024"], ["03/04/2024"])]
    [Kind(name='boolean', ...), Kind(name='date', unit='', style='day-first'), Kind(name='level'...
    """
    if column.kind != "string":
        stored = {"boolean": BOOLEAN, "integer": NUMBER, "float": NUMBER, "date": DATE}
        return stored.get(column.kind, LEVEL)
    if not any(_may_be_typed(str(value), notation) for value in column.sample[:5]):
        return LEVEL
    texts = {text[:_LONGEST_DATE].strip().lower() for text in {*map(str, column.sample)}}
    texts -= notation.no_values()
    if texts and all(map(_is_iso_date, texts)):
        return DATE
    if texts and texts <= {"true", "false"}:
        return BOOLEAN
    if texts and all(_LIKE_A_DATE.match(unicodedata.normalize("NFKC", text)) for text in texts):
        from plainbayes.values.dialect import date_kind

        return date_kind(column, notation) or LEVEL
    return CLOCK if are_times(texts) else LEVEL


def _may_be_typed(text: str, notation: Notation) -> bool:
    text = text[:_LONGEST_DATE].strip().lower()
    return text in ("true", "false", *notation.no_values()) or any(map(str.isdigit, text))


def _is_iso_date(text: str) -> bool:
    try:
        return bool(_ISO_DATE.fullmatch(text) and datetime.fromisoformat(text.upper()))
    except ValueError:
        return False
