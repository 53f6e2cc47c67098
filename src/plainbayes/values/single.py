"""What one Python value means as a level, a number or a date."""

import math
from collections.abc import Hashable, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from numbers import Complex, Integral, Number, Real
from typing import Any

import numpy as np

from plainbayes.errors import CellError, CellTypeError

_FLOATS = {float, np.float64}
_PLAIN_NUMBERS = {*_FLOATS, int, bool, type(None)}


def is_missing(value: Any) -> bool:
    """None, NaN, and the NA and NaT of pandas and NumPy."""
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        return bool(np.isnat(value))
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def is_token_list(value: Any) -> bool:
    """Whether a cell holds a document that is already cut up, or a set of tags."""
    return isinstance(value, list | tuple | np.ndarray | set | frozenset)


def text_size(value: Any) -> int:
    """The bytes of a string, or roughly those of a token list."""
    if isinstance(value, str):
        return len(value if value.isascii() else value.encode(errors="replace"))
    return 30 * len(value) if is_token_list(value) else 0


def level_text(value: Any, column: Hashable, row: int) -> str | None:
    """Levels are known by their text, so 2, 2.0 and "2" are one level in any container."""
    if isinstance(value, str):
        return value
    if is_missing(value):
        return None
    if isinstance(value, bool | np.bool_):
        return str(value)
    if isinstance(value, Number) and (isinstance(value, Real) or not isinstance(value, Complex)):
        number: Any = value
        if isinstance(value, Integral):
            return _integer_text(int(value), column, row)
        if math.isinf(number):
            raise CellError(column, row, f"{value} is infinite.")
        if math.isnan(number):
            return None
        if number == int(number):
            return str(int(number))
        return str(number if isinstance(value, np.floating) else float(number))
    if isinstance(value, bytes):
        return value.decode("utf-8", "backslashreplace")
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if is_token_list(value) or isinstance(value, dict | complex):
        raise _wrong_type(value, column, row)
    return str(value)


def number_value(value: Any, column: Hashable, row: int) -> float:
    """A float, NaN if missing. A duration counts in seconds."""
    if type(value) is float:
        return value
    if isinstance(value, np.timedelta64):  # which float() would read in its own unit
        return float(value / np.timedelta64(1, "s"))
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        if is_missing(value) or (isinstance(value, str) and not value.strip()):
            return math.nan
        if isinstance(value, timedelta):
            return value.total_seconds()
        if not isinstance(value, str | int | date):
            raise _wrong_type(value, column, row) from None
        raise CellError(
            column, row, f"{shown(value)} is not a number. Correct it, or use another family."
        ) from None


def number_row(values: Sequence[Any], columns: Sequence[Hashable]) -> Sequence[float]:
    """`number_value` for each of one row's values."""
    kinds = set(map(type, values))
    if kinds <= _FLOATS:
        return values
    if kinds <= _PLAIN_NUMBERS:
        with suppress(OverflowError):
            return [math.nan if value is None else float(value) for value in values]
    return [number_value(value, column, 0) for value, column in zip(values, columns, strict=True)]


def date_value(value: Any, column: Hashable, row: int) -> Any:
    """Something NumPy reads as a date, on the clock of its own time zone."""
    if is_missing(value) or (isinstance(value, str) and not value.strip()):
        return None
    try:
        moment = datetime.fromisoformat(value.strip()) if isinstance(value, str) else value
    except ValueError:
        moment = None
    if not isinstance(moment, date | np.datetime64):
        raise CellError(column, row, f"{shown(value)} is not a date such as 2024-03-31.")
    return moment.replace(tzinfo=None) if isinstance(moment, datetime) else moment


def shown(value: Any) -> str:
    """A value for a message, cut short if need be."""
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 60 else text[:57] + "..."


def _integer_text(integer: int, column: Hashable, row: int) -> str:
    try:
        return str(integer)
    except ValueError:  # Python writes at most 4,300 digits
        raise CellError(column, row, "the number has too many digits.") from None


def _wrong_type(value: Any, column: Hashable, row: int) -> CellError:
    return CellTypeError(
        column,
        row,
        f"{shown(value)} is a {type(value).__name__}, but the argument must be a string or a "
        "real number.",
    )
