"""Which of a file's columns of strings are numbers or dates, from their first values."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from plainbayes import limits
from plainbayes.files.cells import Columns, first_matches
from plainbayes.values import written_dates as dates
from plainbayes.values import written_numbers as numbers
from plainbayes.values.kinds import (
    CLOCK,
    CODE_PATTERN,
    DATE,
    LEVEL,
    MARKS,
    NUMBER,
    Kind,
    Notation,
)
from plainbayes.values.written_times import are_times

Kinds = dict[str, Kind | None]  # None for a column that has had no values

_UNIT = r"^[-+]?\d[\d.,]* ?([^\d\s.,]{1,8})$"
_DIGIT = re.compile(r"\d")
# Loosely, to spare the rest a closer look.
_NUMBER_OR_DATE = re.compile(r"^\W*\d|\d\W+\d|\d.*\D\d{4}")
_SAMPLE_SIZE = 100
_LONGEST_CELL = 40  # on average; longer strings are neither


def guess_kinds(
    names: Iterable[str], heads: Iterable[Columns], notation: Notation, declared: bool
) -> Kinds:
    """Reads on only while some column has had no values."""
    kinds: Kinds = dict.fromkeys(names)
    for columns in heads:
        fresh = {n: guess_cells(columns[n], notation, declared) for n in kinds if kinds[n] is None}
        codes = first_codes(columns[name] for name in fresh if fresh[name] == NUMBER)
        kinds |= fresh | dict.fromkeys(codes, LEVEL)
        if None not in kinds.values():
            break
    return kinds


def guess_cells(column: pl.Series, notation: Notation, declared: bool = False) -> Kind | None:
    """A column with a few odd cells is still numbers or dates, so that those get reported.

    If its type was `declared`, strings are never numbers. All else is left to the schema.

    >>> [(guess_cells(pl.Series(cells), Notation()) or [None])[0] for cells in (
    ...     ["1,5", "NA"], ["00501", "NA"], ["NA", "US"], ["4 Mar 2024"], ["?"])]
    ['number', 'level', 'level', 'date', None]
    """
    column = column.drop_nulls() if column.has_nulls() else column
    if not len(column):
        return None
    if column.dtype == pl.Time:
        return CLOCK
    if column.dtype != pl.String:
        is_number = column.dtype.is_numeric() or column.dtype == pl.Duration
        return NUMBER if is_number else DATE if column.dtype in (pl.Date, pl.Datetime) else LEVEL
    if not declared and not column.cast(pl.Float64, strict=False).has_nulls():
        return NUMBER  # for now: `guess_kinds` looks for codes in all such columns at once
    sample = _sample(column)
    if sum(map(len, sample)) > _LONGEST_CELL * len(sample):
        return LEVEL
    values = column
    if not notation.no_values().isdisjoint(sample):
        values = numbers.filled(column, notation.missing).drop_nulls()
        if not len(values):
            return None
        sample = _sample(values)
    if sum(map(bool, map(_DIGIT.search, sample))) < len(sample) / 2:
        return LEVEL
    if are_times(set(sample)):
        return CLOCK
    if not any(_NUMBER_OR_DATE.search(text) for text in sample):
        return LEVEL
    values = numbers.filled(values, notation.missing).drop_nulls()
    if not declared and (kind := _as_numbers(values)):
        return kind
    return DATE if _are_dates(values) else LEVEL


def first_codes(columns: Iterable[pl.Series]) -> dict[str, int]:
    """For each column of strings that holds a code such as 00501, the first such row."""
    strings = [column for column in columns if column.dtype == pl.String]
    return first_matches(strings, lambda cells: cells.str.contains(CODE_PATTERN))


def in_large_pieces(tables: Iterable[pl.DataFrame]) -> Iterator[Columns]:
    """Small files go together, so that a guess has enough rows."""
    waiting: list[pl.DataFrame] = []
    size = 0.0
    for table in tables:
        waiting.append(table)
        size += table.estimated_size() + 20_000
        if size > limits.PIECE_BYTES / 4 and any(table.height for table in waiting):
            yield _joined(waiting)
            waiting, size = [], 0
    if waiting:
        yield _joined(waiting)


def _joined(tables: list[pl.DataFrame]) -> Columns:
    if len(tables) == 1:
        return tables[0].to_dict()
    columns = {}
    for name in tables[0].columns:
        parts = [table[name] for table in tables]
        dtypes = {part.dtype for part in parts if part.count()}
        if len(dtypes) > 1 and any(dtype.is_nested() for dtype in dtypes):
            columns[name] = next(part for part in parts if part.dtype.is_nested())
        else:
            dtype = dtypes.pop() if len(dtypes) == 1 else pl.String
            columns[name] = pl.concat([part.cast(dtype) for part in parts])
    return columns


def _sample(values: pl.Series) -> list[str]:
    some = values.gather_every(len(values) // _SAMPLE_SIZE + 1)
    return [text.strip().lower() for text in some.to_list()]


def _as_numbers(values: pl.Series) -> Kind | None:
    counted = values.alias("text").value_counts(name="rows")
    texts, rows = counted["text"], counted["rows"]
    units = texts.str.normalize("NFKC").str.extract(_UNIT)
    unit = units.drop_nulls().mode().min() if units.count() > max(12, 0.9 * len(texts)) else ""
    clean = numbers.cleaned(texts, str(unit))
    point, comma = (numbers.parsed(clean, mark) for mark in MARKS)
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
