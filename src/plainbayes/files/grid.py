"""The rows of a CSV file or a sheet: which is the header, and which others are no data."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

import polars as pl

from plainbayes.files.cells import UNNAMED, Cells, Wanted, name_key
from plainbayes.files.flags import ReadOptions
from plainbayes.values import written_numbers as numbers
from plainbayes.values.notation import MARKS

Row = Sequence[str]
HEAD_ROWS = 100  # the header is looked for among this many
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|合计|总计)\s*[:：]?")
# Unicode's spaces, and the byte order mark of a file that was joined on to another.
_BLANKS = (
    " \t\n\v\f\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000\ufeff"
)


class Header(NamedTuple):
    """The columns' names, and where the data begins."""

    names: Row
    rows: int  # above the data
    cells: Row = ()  # the last of those rows, if it is a header
    found: int = 0  # how many of the wanted names it has

    @classmethod
    def of(cls, row: Row, rows: int, found: int) -> "Header":
        """The header whose names are in this row."""
        cells = [" ".join(cell.split()) for cell in row]
        return cls([cell or f"{UNNAMED}{at}" for at, cell in enumerate(cells)], rows, cells, found)


def find_header(rows: Sequence[Row], wanted: Wanted, options: ReadOptions) -> Header:
    """The header among a file's first rows, at least one of which has something in it."""
    keys = set(map(name_key, wanted.names))
    found = [len(keys & {name_key(cell) for cell in row if len(cell) < 1000}) for row in rows]
    # A cell may be "1" by chance, so a model that had no header needs all its names on top.
    by_position = wanted.headerless and found[0] < len(wanted.names)
    if options.header is False or (by_position and not (options.header or options.header_row)):
        width = usual_width(rows)
        remarks = [*takewhile(lambda row: _is_remark(row, width, options), rows)]
        return Header(_by_position(width, wanted), len(remarks) if remarks != rows else 0)
    if options.header_row:
        at = options.header_row - 1
    else:
        # A title may name the target too, but it fills few cells.
        most = max(found)
        candidates = {
            at: len(filled(row)) for at, row in enumerate(rows) if by_position or found[at] == most
        }
        at = next(at for at in candidates if candidates[at] > max(candidates.values()) / 2)
    header = Header.of(rows[at], at + 1, found[at]) if at < len(rows) else Header.of([""], at, 0)
    if by_position:
        return header._replace(names=_by_position(len(header.names), wanted), found=0)
    return header


def filled(row: Row) -> Row:
    """The cells that are not blank, stripped."""
    return [*filter(None, map(str.strip, row))]


def usual_width(rows: Sequence[Row]) -> int:
    """The most common number of cells in rows that are not blank."""
    return Counter(map(len, filter(filled, rows))).most_common(1)[0][0]


def _is_remark(row: Row, width: int, options: ReadOptions) -> bool:
    """Whether this is blank, or a few words in too few cells to be a row."""
    cells = filled(row)
    if not cells or options.short_rows:
        return not cells
    is_narrow = len(row) <= width / 2 or (len(cells) == 1 and width > 2)
    return is_narrow and (len(row) == 1 or " " in cells[0])


def _by_position(width: int, wanted: Wanted) -> Row:
    for layout in wanted.layouts:
        if len(layout) == width:
            return layout
    # Other names than the model's, so that no column is taken for its neighbour.
    prefix = "unknown" if wanted.layouts else "column"
    return [f"{prefix}_{number + 1}" for number in range(width)]


def data_rows(cells: Cells, header: Row, from_top: bool) -> Cells:
    """Without the rows that only a reader's eye needs. Every column holds strings.

    `from_top` says that no data stands above these cells.
    """
    width = cells.table.width
    if width == 1:  # here "" is how a row says that it has no value
        is_blank = cells.table.to_series().str.contains(r"^\s+$").fill_null(True)
        return cells.without(is_blank, "empty")
    cells = cells.without(_rows_like(cells.table, [""] * width), "empty")
    if header:
        cells = cells.without(_rows_like(cells.table, header), "repeated header")
        if from_top and _starts_with_dashes(cells.table):
            cells = cells.without(pl.int_range(len(cells.table), eager=True) == 0, "dashes-only")
    if _ends_in_total(cells.table, from_top):
        cells = cells.without(pl.int_range(len(cells.table), eager=True).reverse() == 0, "total")
    return cells


def _rows_like(table: pl.DataFrame, row: Row) -> pl.Series:
    same = pl.Series([True])
    for column, cell in zip(table, row, strict=False):
        same &= column.str.strip_chars(_BLANKS).fill_null("") == cell
        if not same.any():
            break
    return same


def _row(table: pl.DataFrame, at: int) -> Row:
    return [(cell or "").strip() for cell in table.row(at)]


def _starts_with_dashes(table: pl.DataFrame) -> bool:
    """Whether the first row is a line drawn under the header, or units where there are none.

    A lone dash counts only above a number, since elsewhere it is a value, as in + and -.
    """
    return table.height > 1 and all(
        re.fullmatch("(---+)?", cell) or (cell in ("-", "–", "—") and re.match(r"\W*\d", under))
        for cell, under in zip(_row(table, 0), _row(table, 1), strict=True)
    )


def _ends_in_total(table: pl.DataFrame, from_top: bool) -> bool:
    """Whether the last row is called a total, as no other is, and holds some column's sum."""
    if table.height < 3:
        return False
    row = _row(table, -1)
    called = next(filter(None, row), "")
    if not _TOTAL.fullmatch(called) or called in table[:-1, row.index(called)]:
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
