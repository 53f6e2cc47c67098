"""One sheet of a workbook."""

import io
from datetime import datetime, time, timedelta
from typing import Any, NamedTuple

import polars as pl

from plainbayes.base.phrases import listed
from plainbayes.errors import DataError
from plainbayes.files.cells import Cells, OpenFile
from plainbayes.files.flags import ReadOptions
from plainbayes.files.grid import data_rows
from plainbayes.files.names import HEAD_ROWS, UNNAMED, Header, Wanted, distinct, find_header
from plainbayes.files.sheet_xml import DAMAGE, Corner, SheetXml, TooFarError
from plainbayes.files.streams import Input


class _Sheet(NamedTuple):
    name: str
    content: Any
    merged: list[tuple[Corner, Corner]]
    header: Header


def open_workbook(file: Input, wanted: Wanted, reading: ReadOptions) -> OpenFile:
    """The sheet that was named, or else the first that has most of the wanted columns."""
    from python_calamine import CalamineError

    with file.opened() as (stream, _):
        data = stream.read()
    try:
        xml = SheetXml(data)
        sheets = _filled_sheets(file.name, data, xml, wanted, reading)
        sheet = max(sheets, key=lambda sheet: sheet.header.found)
        uncalculated = xml.first_uncalculated(sheet.name, sheet.header.rows)
    except TooFarError as error:
        raise DataError(f"A sheet of {file.name} {error}") from None
    except (CalamineError, *DAMAGE) as error:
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
    rows = sheet.content.to_python(skip_empty_area=False, empty_as_none=True)
    margin = sheet.content.start[1]
    header = _unmerge(rows, sheet.merged, sheet.header, margin)
    names, repeated = distinct(header.names, file.name)
    columns = list(zip(*rows[header.rows :], strict=True))[margin:] or [()] * len(names)
    table = pl.DataFrame([*map(_texts, names, columns)])
    cells = data_rows(Cells.numbered(table, f"{where}, row ", header.rows + 1), header.cells, True)
    opened = OpenFile.of(file.name, cells)
    opened.has_header, opened.repeated = bool(header.cells), repeated
    if others := [s.name for s in sheets if s is not sheet and s.header.found == header.found]:
        opened.remarks.append(
            f"Read the sheet {sheet.name!r} of {file.name}, and not {listed(others)}. "
            "Choose another with --sheet."
        )
    if header.rows and not header.cells:
        opened.remarks.append(f"The rows of {file.name} begin at row {header.rows + 1}.")
    return opened


def _filled_sheets(
    file: str, data: bytes, xml: SheetXml, wanted: Wanted, reading: ReadOptions
) -> list[_Sheet]:
    """One that is past the limit is refused only if no other has the wanted columns."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum, load_workbook

    book = load_workbook(io.BytesIO(data))
    if reading.sheet is not None and reading.sheet not in book.sheet_names:
        raise DataError(
            f"{file} has no sheet {reading.sheet!r}. Its sheets are {listed(book.sheet_names, 50)}."
        )
    shown = (SheetVisibleEnum.Visible, SheetTypeEnum.WorkSheet)
    visible = [sheet.name for sheet in book.sheets_metadata if (sheet.visible, sheet.typ) == shown]
    sheets, refusal = [], None
    for name in visible if reading.sheet is None else [reading.sheet]:
        try:
            xml.check_extent(name)
            content = book.get_sheet_by_name(name, load_merged_cells=not xml.merged)
        except TooFarError as error:
            refusal = refusal or DataError(f"{file}, sheet {name!r}, {error}")
            continue
        top = content.to_python(skip_empty_area=False, nrows=HEAD_ROWS + (reading.header_row or 0))
        head = [[_text(cell) for cell in row[content.start[1] :]] for row in top if content.start]
        if any("".join(row).strip() for row in head):
            at = book.sheet_names.index(name)
            merged = xml.merged[at] if xml.merged else content.merged_cell_ranges
            sheets.append(_Sheet(name, content, merged, find_header(head, wanted, reading)))
    if not sheets or (refusal and not any(sheet.header.found for sheet in sheets)):
        raise refusal or DataError(f"{file} is empty.")
    return sheets


def _unmerge(
    rows: list[list[Any]], merged: list[tuple[Corner, Corner]], header: Header, margin: int
) -> Header:
    """Give each merged cell's value to all that it covers. A header may so gain more rows."""
    first = last = header.rows - bool(header.cells)
    for (top, left), (bottom, right) in merged:
        if not first <= top < len(rows) or left >= len(rows[top]):
            continue
        in_header = top == first and bool(header.cells)
        last = max(last, min(bottom, len(rows) - 1)) if in_header else last
        if not in_header and all(cell is None for cell in rows[top][:left]):
            right = left  # a heading or a note across the table is no value of its other columns
        for row in rows[top : bottom + 1]:
            row[left : right + 1] = [rows[top][left]] * len(row[left : right + 1])
    if last == first:
        return header
    tiers = list(zip(*rows[first : last + 1], strict=True))[margin:]
    cells = [" ".join(" ".join(dict.fromkeys(map(_text, tier))).split()) for tier in tiers]
    names = [cell or f"{UNNAMED}{position}" for position, cell in enumerate(cells)]
    return Header(names, last + 1, cells, header.found)


def _texts(name: str, cells: tuple[Any, ...]) -> pl.Series:
    """Strings, since a column may mix types. An error such as #SPILL! has come as None."""
    types = set(map(type, cells)) - {type(None)}
    if {time, datetime} <= types:  # under a format such as h:mm, a second day is 1 January 1900
        cells = tuple(map(_past_midnight, cells))
    if types == {float}:
        texts = pl.Series(name, cells, pl.Float64).cast(pl.String).str.strip_suffix(".0")
        if not texts.str.contains("e+", literal=True).any():  # a long code needs its digits
            return texts
    return pl.Series(
        name, cells if types == {str} else [_text(c) or None for c in cells], pl.String
    )


def _past_midnight(cell: Any) -> Any:
    is_duration = isinstance(cell, datetime) and cell < datetime(1900, 1, 4)
    return f"{24 * cell.day + cell.hour}:{cell:%M:%S}" if is_duration else cell


def _text(cell: Any) -> str:
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float):
        return f"{cell:.0f}" if cell.is_integer() and abs(cell) < 1e21 else repr(cell)
    return "" if cell is None else str(cell).lower() if isinstance(cell, bool) else str(cell)
