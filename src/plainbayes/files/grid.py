"""Rows of a CSV file or a sheet that are no data, such as blank ones and a total."""

import math
import re
from collections.abc import Sequence

import polars as pl

from plainbayes.files.cells import Cells
from plainbayes.values import written_numbers as numbers
from plainbayes.values.kinds import MARKS

_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|合计|总计)\s*[:：]?")
_RULE, _NUMBER = re.compile("-{3,}"), re.compile(r"\W*\d")


def data_rows(cells: Cells, header: Sequence[str], from_top: bool) -> Cells:
    """Without the rows that only a reader's eye needs. Every column holds strings.

    `from_top` says that no data stands above these cells.
    """
    table = cells.table
    first = table.to_series(0).str.strip_chars()
    if table.width == 1:  # here "" is how a row says that it has no value
        blank = first.is_null() | ((first == "") & (table.to_series(0) != ""))
        return cells.without(blank, "empty")
    texts = pl.all().str.strip_chars().fill_null("")
    if first.has_nulls() or (first == "").any():
        cells = cells.without(table.select(pl.all_horizontal(texts == "")).to_series(), "empty")
    if header and (first.fill_null("").str.strip_chars_start("\ufeff") == header[0]).any():
        same = [
            pl.nth(position).str.strip_chars(" \t\ufeff").fill_null("") == name
            for position, name in enumerate(header)
        ]
        repeats = cells.table.select(pl.all_horizontal(same)).to_series()
        cells = cells.without(repeats, "repeated header")
    if header and from_top and cells.table.height > 1 and _starts_with_dashes(cells.table):
        cells = cells.without(pl.int_range(cells.table.height, eager=True) == 0, "dashes-only")
    height = cells.table.height
    if height > 2 and _ends_in_total(cells.table, from_top):
        cells = cells.without(pl.int_range(height, eager=True) == height - 1, "total")
    return cells


def _starts_with_dashes(table: pl.DataFrame) -> bool:
    """A line drawn under the header, or a row of units where there are none.

    A lone dash counts only above a number, since elsewhere it is a value, as in + and -.
    """
    top, below = ([(cell or "").strip() for cell in table.row(at)] for at in (0, 1))
    return all(
        _RULE.fullmatch(cell) or (cell in ("-", "–", "—") and _NUMBER.match(under))
        for cell, under in zip(top, below, strict=True)
        if cell
    )


def _ends_in_total(table: pl.DataFrame, from_top: bool) -> bool:
    """Whether the last row is called a total, as no other is, and holds some column's sum."""
    row = [(cell or "").strip() for cell in table.row(-1)]
    called = next(filter(None, row), "")
    if not _TOTAL.fullmatch(called) or called in table.to_series(row.index(called))[:-1]:
        return False
    for column in table:
        for mark in MARKS:
            values = numbers.parsed(numbers.cleaned(column), mark)
            last, above = values[-1] or 0, float(values[:-1].sum())
            # Further down a long file, the rows at hand are only part of the sum.
            exceeds = not from_top and 0 < above < last
            matches = exceeds or math.isclose(last, above, rel_tol=1e-4)
            if last and matches and last not in values[:-1]:  # a lone 1 among zeros proves nothing
                return True
    return False
