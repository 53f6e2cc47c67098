"""One sheet of an Excel or OpenDocument workbook.

calamine reads the cells. What it does not tell is found in the XML: which formulas have no value,
and a sheet's extent, since it lays out all cells up to the last and a stray one can cost gigabytes.
"""

import io
import re
import zlib
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError, fromstring
from zipfile import BadZipFile, ZipFile

import polars as pl
from python_calamine import CalamineError, SheetTypeEnum, SheetVisibleEnum, load_workbook

from plainbayes.base.phrases import listed
from plainbayes.errors import DataError
from plainbayes.files.cells import (
    HEAD_ROWS,
    Cells,
    Header,
    OpenFile,
    Piece,
    Wanted,
    data_rows,
    distinct,
    filled,
    find_header,
)
from plainbayes.files.flags import ReadOptions
from plainbayes.files.streams import Input
from plainbayes.limits import MOST_SHEET_CELLS

_CELL = rb'<(?:\w+:)?c(?=\s)[^>]*?\sr="([A-Z]{1,3})(\d{1,9})"[^>]*+(?<!/)>'  # one that is filled
_FORMULA_AND_VALUE = (
    _CELL + rb"\s*+<(?:\w+:)?f\b(?:[^>]*+(?<=/)>|[^<]*+<[^>]*+>)\s*+(?:<(?:\w+:)?v>([^<]*+))?"
)
_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_ODS_TAG = rb"<table:(table|table-row|(?:covered-)?table-cell)((?:\s[^>]*+)?)>"
_ODS_COUNT = re.compile(rb'number-(\w+-\w+)="(\d{1,9})"')
# What zipfile and ElementTree raise for a damaged or encrypted file.
_DAMAGE = (BadZipFile, zlib.error, EOFError, RuntimeError, ParseError, LookupError, UnicodeError)
_CHUNK = 1 << 22


class _Sheet(NamedTuple):
    name: str
    content: Any
    merged: Any  # the first and last (row, column) of each merged cell, counted from 0
    header: Header


def open_workbook(file: Input, wanted: Wanted, options: ReadOptions) -> OpenFile:
    """The sheet that was named, or else the first that has most of the wanted columns."""
    try:
        book = _Workbook(file)
        sheets = book.filled_sheets(wanted, options)
        sheet = max(sheets, key=lambda sheet: sheet.header.found)
        uncalculated = book.first_uncalculated(sheet)
    except (CalamineError, *_DAMAGE) as error:
        raise DataError(
            f"{file.name} is not a workbook, or is damaged or has a password ({error}). "
            "If it is a zip archive, unpack it first."
        ) from None
    where = f"{file.name}, sheet {sheet.name!r}"
    if uncalculated:
        raise DataError(
            f"{where}, cell {uncalculated}, holds a formula that has never been calculated. "
            "Open the workbook in a spreadsheet program, recalculate it and save it."
        )
    header, columns = _unmerged(sheet)
    names, repeated = distinct(header.names, file.name)
    table = pl.DataFrame([*map(_texts, names, columns or [()] * len(names))])
    cells = data_rows(Cells.numbered(table, f"{where}, row ", header.rows + 1), header.cells, True)
    if others := [s.name for s in sheets if s is not sheet and s.header.found == header.found]:
        file.remarks.append(
            f"Read the sheet {sheet.name!r} of {file.name}, and not {listed(others)}. "
            "Choose another with --sheet."
        )
    if header.rows and not header.cells:
        file.remarks.append(f"The rows of {file.name} begin at row {header.rows + 1}.")
    return OpenFile(
        file,
        names,
        lambda: [Piece.of(cells)],
        has_header=bool(header.cells),
        declares_types=False,
        repeated=repeated,
    )


class _Workbook:
    """A workbook's bytes. Only .xlsx and .ods have XML; in the binary formats none is found."""

    def __init__(self, file: Input) -> None:
        self._name, self._data = file.name, file.read()
        self._paths: dict[str, str] = {}  # of each sheet's XML
        self._ods_merged: list[list[Any]] = []  # for each sheet, since calamine finds none
        self._is_stale = False  # whether its writer asks for the formulas to be calculated
        if not self._data.startswith(b"PK"):
            return
        self._archive = archive = ZipFile(io.BytesIO(self._data))
        files = set(archive.namelist())
        if "content.xml" in files:
            self._walk_ods()
        if {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= files:
            book = fromstring(archive.read("xl/workbook.xml"))
            links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            targets = {link.get("Id"): link.get("Target", "") for link in links}
            for sheet in book.iterfind(".//{*}sheet"):
                link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
                path = re.sub("^/*(xl/)?", "xl/", targets.get(link, ""))
                if path in files:
                    self._paths[sheet.get("name", "")] = path
            self._is_stale = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None

    def filled_sheets(self, wanted: Wanted, options: ReadOptions) -> list[_Sheet]:
        """The sheet that was named, or else the visible ones, if they have anything in them.

        One that is past the limit is refused only if no other has the wanted columns.
        """
        book = load_workbook(io.BytesIO(self._data))
        if options.sheet not in (None, *book.sheet_names):
            raise DataError(
                f"{self._name} has no sheet {options.sheet!r}. "
                f"Its sheets are {listed(book.sheet_names, 50)}."
            )
        sheets, refusal = [], None
        for at, about in enumerate(book.sheets_metadata):
            is_shown = (about.visible, about.typ) == (
                SheetVisibleEnum.Visible,
                SheetTypeEnum.WorkSheet,
            )
            if not (about.name == options.sheet if options.sheet else is_shown):
                continue
            try:
                self._check_extent(about.name)
            except DataError as error:
                refusal = refusal or error
                continue
            content = book.get_sheet_by_index(at, load_merged_cells=not self._ods_merged)
            top = content.to_python(
                skip_empty_area=False, nrows=HEAD_ROWS + (options.header_row or 0)
            )
            head = [[*map(_text, row[content.start[1] :])] for row in top if content.start]
            if any(map(filled, head)):
                merged = self._ods_merged[at] if self._ods_merged else content.merged_cell_ranges
                sheets.append(
                    _Sheet(about.name, content, merged, find_header(head, wanted, options))
                )
        if not sheets or (refusal and not any(sheet.header.found for sheet in sheets)):
            raise refusal or DataError(f"{self._name} is empty.")
        return sheets

    def first_uncalculated(self, sheet: _Sheet) -> str | None:
        """The first cell below the header whose formula has never been calculated.

        Libraries that write formulas store no value, or else 0 and a plea to recalculate.
        """
        first, are_all_zero = None, True
        for chunk in self._chunks(self._paths.get(sheet.name)):
            for cell in re.finditer(_FORMULA_AND_VALUE, chunk) if b"f>" in chunk else ():
                letters, row, value = cell.groups()
                if int(row) > sheet.header.rows:
                    name = (letters + row).decode()
                    if not value and not re.search(rb't="(str|inlineStr)"', cell[0]):
                        return name
                    first = first or name
                    are_all_zero &= value == b"0"
        return first if self._is_stale and are_all_zero else None

    def _check_extent(self, sheet: str) -> None:
        """Raise DataError if a sheet of an .xlsx is large and nearly all empty."""
        letters, rows, n_filled = {b"A"}, 0, 0
        for chunk in self._chunks(self._paths.get(sheet)):
            # Counting a long sheet's cells takes long, so there its own word is taken.
            stated = not n_filled and len(chunk) > _CHUNK / 2 and _DIMENSION.search(chunk, 0, 4096)
            if stated and _number(stated[1]) * int(stated[2]) <= MOST_SHEET_CELLS:
                return
            if cells := re.findall(_CELL, chunk):
                letters.update(column for column, _ in cells)
                rows = max(rows, int(cells[-1][1]))
                n_filled += len(cells)
        _check(f"{self._name}, sheet {sheet!r},", rows, max(map(_number, letters)), n_filled)

    def _walk_ods(self) -> None:
        """Check the extent and find the merged cells of every sheet, as calamine reads them all."""
        row = next_row = column = columns = n_filled = 0  # the cells have no addresses
        for chunk in self._chunks("content.xml"):
            for tag, attributes in re.findall(_ODS_TAG, chunk):
                counts = {name: int(count) for name, count in _ODS_COUNT.findall(attributes)}
                if tag == b"table":
                    self._ods_merged.append([])
                    next_row = columns = n_filled = 0
                elif tag == b"table-row":
                    row, column = next_row, 0
                    next_row += counts.get(b"rows-repeated", 1)
                else:
                    down, across = counts.get(b"rows-spanned", 1), counts.get(b"columns-spanned", 1)
                    if down * across > 1:
                        last = row + down - 1, column + across - 1
                        self._ods_merged[-1].append(((row, column), last))
                    column += counts.get(b"columns-repeated", 1)
                    if b"value" in attributes:
                        columns, n_filled = max(columns, column), n_filled + 1
                        _check(f"A sheet of {self._name}", next_row, columns, n_filled)

    def _chunks(self, path: str | None) -> Iterator[bytes]:
        """The XML at a path in the archive, in chunks that end with a row."""
        if path:
            with self._archive.open(path) as stream:
                rest = b""
                while more := stream.read(_CHUNK):
                    chunk, end, rest = (rest[-_CHUNK:] + more).rpartition(b"row>")
                    yield chunk + end or rest


def _check(sheet: str, rows: int, columns: int, n_filled: int) -> None:
    """Raise DataError if a large sheet is nearly all empty."""
    if rows * columns > max(MOST_SHEET_CELLS, 50 * n_filled):
        raise DataError(
            f"{sheet} reaches to row {rows:,} and column {columns:,}, but is nearly empty; the "
            f"limit for that is {MOST_SHEET_CELLS:,} cells. Delete the stray cells beyond the "
            "table."
        )


def _number(letters: bytes) -> int:
    """The number of the column that has these letters.

    >>> _number(b"A"), _number(b"XFD")
    (1, 16384)
    """
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _unmerged(sheet: _Sheet) -> tuple[Header, list[tuple[Any, ...]]]:
    """The header and the columns below it, with each merged cell's value in all that it covers.

    A header may so gain more rows.
    """
    rows, header = sheet.content.to_python(skip_empty_area=False, empty_as_none=True), sheet.header
    first, stop = header.rows - bool(header.cells), header.rows
    for (top, left), (bottom, right) in sheet.merged:
        if not first <= top < len(rows) or left >= len(rows[top]):
            continue
        if top < header.rows:
            stop = max(stop, min(bottom + 1, len(rows)))
        elif set(rows[top][:left]) <= {None}:
            right = left  # a heading or a note across the table is no value of its other columns
        for row in rows[top : bottom + 1]:
            row[left : right + 1] = [rows[top][left]] * len(row[left : right + 1])
    margin = sheet.content.start[1]
    if stop > header.rows:
        tiers = [*zip(*rows[first:stop], strict=True)][margin:]
        names = [" ".join(dict.fromkeys(map(_text, tier))) for tier in tiers]
        header = Header.of(names, stop, header.found)
    return header, [*zip(*rows[stop:], strict=True)][margin:]


def _texts(name: str, cells: tuple[Any, ...]) -> pl.Series:
    """A column as strings, since it may mix types. An error such as #SPILL! has come as None."""
    types = set(map(type, cells)) - {type(None)}
    if {time, datetime} <= types:
        cells = tuple(map(_past_midnight, cells))
    if types == {float}:
        texts = pl.Series(name, cells, pl.Float64).cast(pl.String).str.strip_suffix(".0")
        if not texts.str.contains(r"e\+").any():  # a long code needs its digits
            return texts
    return pl.Series(
        name, cells if types == {str} else [_text(cell) or None for cell in cells], pl.String
    )


def _past_midnight(cell: Any) -> Any:
    """Under a format such as h:mm, the hours of a second day come as 1 January 1900."""
    is_duration = isinstance(cell, datetime) and cell < datetime(1900, 1, 4)
    return f"{24 * cell.day + cell.hour}:{cell:%M:%S}" if is_duration else cell


def _text(cell: Any) -> str:
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e21:
        return f"{cell:.0f}"
    if isinstance(cell, bool):
        return str(cell).lower()
    return "" if cell is None else str(cell)
