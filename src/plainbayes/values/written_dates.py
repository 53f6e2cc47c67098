"""Dates as people write them. A time zone is dropped: what counts is the local clock."""

import polars as pl

from plainbayes.values.kinds import DATE_PATTERN, MONTH_FIRST, ORDERS

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: str(number)
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in (3, 4, len(name))
}
_ISO_FORMS = {10: "%Y-%m-%d", 19: "%Y-%m-%d %H:%M:%S"}


def iso(texts: pl.Series) -> pl.Series | None:
    """The quick way, if every cell is written as ISO 8601 has it."""
    lengths = texts.str.len_bytes()
    form = _ISO_FORMS.get(lengths.min())  # type: ignore[arg-type]
    if form is None or lengths.min() != lengths.max():
        return None
    moments = texts.str.to_datetime(form, time_unit="us", strict=False)
    return moments if moments.null_count() == texts.null_count() else None


def both_ways(texts: pl.Series) -> dict[str, pl.Series]:
    """Stripped cells as moments, for each order of day and month; null where one is no date.

    >>> both_ways(pl.Series(["3/4/2024", "Mar 4th, 2024", "2024年3月4日", "31/4/2024"]))[
    ...     MONTH_FIRST].dt.date().cast(str).to_list()
    ['2024-03-04', '2024-03-04', '2024-03-04', None]
    """
    distinct = texts.unique()
    text = distinct.str.normalize("NFKC").str.to_lowercase()
    text = text.str.replace(r"^(\d{4})(\d\d)(\d\d)$", "${1}-${2}-${3}")
    parts = text.str.extract_groups(DATE_PATTERN).struct.unnest()
    moments = parts.select(_moment(order).alias(order) for order in ORDERS)
    return {
        found.name: texts.replace_strict(distinct, found, return_dtype=found.dtype)
        for found in moments
    }


def _moment(order: str) -> pl.Expr:
    a, b, c, gap = map(pl.col, ("a", "b", "c", "gap"))
    year_first = a.str.contains(r"^\d{4}$")
    named_a, named_b = a.str.contains("[a-z]"), b.str.contains("[a-z]")
    month_first = named_a | (~named_b & (gap != ".") & (order == MONTH_FIRST))
    short_year = (c.str.len_bytes() == 2) & (named_a | named_b | (gap == "/"))
    century = pl.when(c < "69").then(pl.lit("20")).otherwise(pl.lit("19"))  # as POSIX has it
    year = (
        pl.when(year_first).then(a).when(c.str.len_bytes() == 4).then(c)
        .when(short_year).then(century + c)
    )  # fmt: skip
    month = pl.when(~year_first & month_first).then(a).otherwise(b).replace(_MONTH_NUMBERS)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    hour, half = pl.col("hour").cast(pl.Int32, strict=False).fill_null(0), pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    minute, second = (pl.col(name).fill_null("00") for name in ("minute", "second"))
    written = pl.format("{}-{}-{} {}:{}:{}", year, month, day, hour, minute, second)
    return written.str.to_datetime(_ISO_FORMS[19], time_unit="us", strict=False)
