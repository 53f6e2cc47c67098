"""Arrow types that polars can hold but not work with, as ones that it can."""

import json
import re
from datetime import datetime, timedelta
from typing import Any

import polars as pl

from plainbayes.errors import DataError

_OFFSET = re.compile(r"([-+])(\d\d):(\d\d)")
_WEEK_ENDS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")


def ordinary(series: pl.Series) -> pl.Series:
    """Times on their local clock, and pandas' periods and intervals as pandas prints them."""
    dtype = series.dtype
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        if not (offset := _OFFSET.fullmatch(dtype.time_zone)):
            return series.dt.replace_time_zone(None)
        shift = timedelta(hours=int(offset[1] + offset[2]), minutes=int(offset[1] + offset[3]))
        return series.to_physical().cast(pl.Datetime(dtype.time_unit)) + shift
    if not isinstance(dtype, pl.BaseExtension):
        return series
    stored = series.ext.storage()
    if dtype.ext_name() == "pandas.period":
        frequency = json.loads(dtype.ext_metadata() or "")["freq"]
        texts = {n: _period(n, frequency, series.name) for n in stored.unique().drop_nulls()}
        return stored.replace_strict(texts, default=None, return_dtype=pl.String)
    if dtype.ext_name() == "pandas.interval":
        closed = json.loads(dtype.ext_metadata() or "")["closed"]
        return pl.Series(series.name, [_interval(ends, closed) for ends in stored], pl.String)
    return stored.cast(pl.Boolean) if dtype.ext_name() == "arrow.bool8" else stored


def _period(number: int, frequency: str, column: str) -> str:
    """pandas counts periods from the one that began 1970.

    >>> _period(601, "M", "x"), _period(201, "Q-DEC", "x")
    ('2020-02', '2020Q2')
    """
    unit, _, anchor = frequency.lstrip("0123456789").partition("-")
    start = datetime(1970, 1, 1)
    match unit:
        case "Y" | "A":
            return str(1970 + number)
        case "Q":
            return f"{1970 + number // 4}Q{number % 4 + 1}"
        case "M":
            return f"{1970 + number // 12}-{number % 12 + 1:02}"
        case "W":
            end = start + timedelta(7 * number - 4 + _WEEK_ENDS.index(anchor or "SUN"))
            return f"{end - timedelta(6):%Y-%m-%d}/{end:%Y-%m-%d}"
        case "D":
            return f"{start + timedelta(number):%Y-%m-%d}"
        case "h" | "H" | "min" | "T":
            return (
                f"{start + timedelta(minutes=number * (60 if unit in 'hH' else 1)):%Y-%m-%d %H:%M}"
            )
    raise DataError(f"Column {column!r} holds periods of {frequency!r}. Save them as timestamps.")


def _interval(ends: dict[str, Any] | None, closed: str) -> str | None:
    if not ends or ends["left"] is None:
        return None
    left, right = (
        "[" if closed in ("left", "both") else "(",
        "]" if closed in ("right", "both") else ")",
    )
    return f"{left}{ends['left']}, {ends['right']}{right}"
