"""One sheet of a workbook."""

from typing import Any

import polars as pl

from plainbayes.errors import DataError
from plainbayes.files.cells import Cells, OpenFile
from plainbayes.files.flags import ReadOptions
from plainbayes.files.grid import data_rows
from plainbayes.files.names import HEAD_ROWS, Header, Wanted, distinct, find_header
from plainbayes.files.streams import Input


def open_workbook(file: Input, wanted: Wanted, reading: ReadOptions) -> OpenFile:
    """The sheet that was named, or else the first that has most of the wanted columns."""
    import fastexcel

    try:
        with file.opened() as (stream, _):
            book = fastexcel.read_excel(stream.read())
        if reading.sheet is not None and reading.sheet not in book.sheet_names:
            raise DataError(
                f"{file.name} has no sheet {reading.sheet!r}. "
                f"Its sheets are {', '.join(map(repr, book.sheet_names))}."
            )
        sheets = _filled_sheets(book, wanted, reading)
        if not sheets:
            raise DataError(f"{file.name} is empty.")
        sheet = max(sheets, key=lambda name: sheets[name][0].found)
        header, texts = sheets[sheet]
        table = _in_full(texts, _load(book, sheet, "float").to_polars())
    except fastexcel.FastExcelError as error:
        raise DataError(
            f"{file.name} is not a workbook, or is damaged or has a password "
            f"({str(error).splitlines()[0]}). If it is a zip archive, unpack it first."
        ) from None
    table = table.slice(header.rows)
    table.columns, repeated = distinct(header.names, file.name)
    prefix = f"{file.name}, sheet {sheet!r}, row "
    cells = data_rows(Cells.numbered(table, prefix, header.rows + 1), header.cells, True)
    opened = OpenFile.of(file.name, cells)
    opened.has_header, opened.repeated = bool(header.rows), repeated
    if others := [n for n, (h, _) in sheets.items() if n != sheet and h.found == header.found]:
        opened.remarks.append(
            f"Read the sheet {sheet!r} of {file.name}, and not {', '.join(map(repr, others))}. "
            "Choose another with --sheet."
        )
    return opened


def _load(book: Any, sheet: str, dtype: str) -> Any:
    # One type for all, since a guess from the first rows turns late text into nulls.
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)


def _filled_sheets(
    book: Any, wanted: Wanted, reading: ReadOptions
) -> dict[str, tuple[Header, pl.DataFrame]]:
    sheets = {}
    for name in book.sheet_names if reading.sheet is None else [reading.sheet]:
        sheet = _load(book, name, "string")
        table = sheet.to_polars()
        head = table.head(HEAD_ROWS + (reading.header_row or 0)).fill_null("").rows()
        if any("".join(row).strip() for row in head) and (
            sheet.visible == "visible" or reading.sheet
        ):
            sheets[name] = find_header(head, wanted, reading), table
    return sheets


def _in_full(texts: pl.DataFrame, floats: pl.DataFrame) -> pl.DataFrame:
    """As strings, numbers come rounded to nine places. Give them their digits back."""
    columns = []
    for text, number in zip(texts, floats, strict=True):
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        columns.append(number.cast(pl.String).zip_with(rounded, text) if rounded.any() else text)
    return pl.DataFrame(columns)
