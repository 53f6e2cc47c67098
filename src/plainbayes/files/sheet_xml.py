"""What calamine does not tell of a sheet: its extent, and which formulas have no value.

It lays out all cells up to the last, so a stray one can cost gigabytes.
"""

import io
import re
import zlib
from collections.abc import Iterator
from xml.etree.ElementTree import ParseError, fromstring
from zipfile import BadZipFile, ZipFile

from plainbayes.limits import MOST_SHEET_CELLS

_CELL = rb'<(?:\w+:)?c(?=\s)[^>]*?\sr="([A-Z]{1,3})(\d{1,9})"[^>]*+(?<!/)>'
_FILLED = re.compile(_CELL)
_FORMULA = re.compile(
    _CELL + rb"\s*+<(?:\w+:)?f\b(?:[^>]*+(?<=/)>|[^<]*+<[^>]*+>)"
    rb"\s*+(?:<(?:\w+:)?v>([^<]*+))?"  # its value
)
_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_OPEN_TAG = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)((?:\s[^>]*+)?)>")
_OPEN_COUNT = re.compile(rb'number-(\w+-\w+)="(\d{1,9})"')
# What zipfile and ElementTree raise for a damaged or encrypted file.
DAMAGE = (BadZipFile, zlib.error, EOFError, RuntimeError, ParseError, LookupError, UnicodeError)
_CHUNK = 1 << 22
Corner = tuple[int, int]  # a row and a column, from 0


class TooFarError(Exception):
    """A sheet past the limit. The message follows its name."""


class SheetXml:
    """For .xlsx and .ods. In the binary formats it finds nothing."""

    def __init__(self, data: bytes) -> None:
        self._paths: dict[str, str] = {}
        self._is_stale = False
        self.merged: list[list[tuple[Corner, Corner]]] = []  # for each sheet, only in an .ods
        if not data.startswith(b"PK"):
            return
        self._archive = ZipFile(io.BytesIO(data))
        files = self._archive.namelist()
        if "content.xml" in files:
            self._walk_open_document()
        if {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(files):
            book = fromstring(self._archive.read("xl/workbook.xml"))
            links = fromstring(self._archive.read("xl/_rels/workbook.xml.rels"))
            targets = {link.get("Id"): link.get("Target", "") for link in links}
            for sheet in book.iterfind(".//{*}sheet"):
                link = next((v for key, v in sheet.items() if key.endswith("}id")), None)
                path = "xl/" + targets.get(link, "").lstrip("/").removeprefix("xl/")
                self._paths |= {sheet.get("name", ""): path} if path in files else {}
            self._is_stale = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None

    def check_extent(self, sheet: str) -> None:
        """Raise TooFarError if a large sheet is nearly all empty."""
        opening = next(self._chunks(self._paths.get(sheet)), b"")
        # Counting a long sheet's cells takes long, so there its own word is taken.
        stated = len(opening) > _CHUNK / 2 and _DIMENSION.search(opening, 0, 1 << 12)
        if stated and _number(stated[1]) * int(stated[2]) <= MOST_SHEET_CELLS:
            return
        letters, rows, filled = {b"A"}, 0, 0
        for chunk in self._chunks(self._paths.get(sheet)):
            cells = _FILLED.findall(chunk)
            letters.update(column for column, _ in cells)
            rows, filled = max(rows, int(cells[-1][1]) if cells else 0), filled + len(cells)
        _check(rows, max(map(_number, letters)), filled)

    def first_uncalculated(self, sheet: str, after_row: int) -> str | None:
        """Libraries that write formulas store no value, or else 0 and a plea to recalculate."""
        first, values = None, set()
        for chunk in self._chunks(self._paths.get(sheet)):
            for cell in _FORMULA.finditer(chunk) if b"f>" in chunk else ():
                if int(cell[2]) > after_row:
                    name = (cell[1] + cell[2]).decode()
                    if not cell[3] and not re.search(rb't="(str|inlineStr)"', cell[0]):
                        return name
                    first = first or name
                    values.add(cell[3] == b"0")
        return first if self._is_stale and values == {True} else None

    def _walk_open_document(self) -> None:
        """Its cells have no addresses, and calamine reads all of its sheets at once."""
        row = next_row = column = columns = filled = 0
        for chunk in self._chunks("content.xml"):
            for tag, attributes in _OPEN_TAG.findall(chunk):
                counts = {name: int(count) for name, count in _OPEN_COUNT.findall(attributes)}
                if tag == b"table":
                    next_row = columns = filled = 0
                    self.merged.append([])
                elif tag == b"table-row":
                    row, next_row, column = next_row, next_row + counts.get(b"rows-repeated", 1), 0
                else:
                    down, across = counts.get(b"rows-spanned", 1), counts.get(b"columns-spanned", 1)
                    if down * across > 1 and self.merged:
                        self.merged[-1].append(
                            ((row, column), (row + down - 1, column + across - 1))
                        )
                    column += counts.get(b"columns-repeated", 1)
                    if b"value" in attributes:
                        columns, filled = max(columns, column), filled + 1
                        _check(next_row, columns, filled)

    def _chunks(self, path: str | None) -> Iterator[bytes]:
        """Each ends with a row."""
        if path:
            with self._archive.open(path) as stream:
                rest = b""
                while more := stream.read(_CHUNK):
                    chunk, end, rest = (rest + more).rpartition(b"row>")
                    yield chunk + end or rest
                    rest = rest[-_CHUNK:]


def _check(rows: int, columns: int, filled: int) -> None:
    if rows * columns > max(MOST_SHEET_CELLS, 50 * filled):
        raise TooFarError(
            f"reaches to row {rows:,} and column {columns:,}, but is nearly empty; the limit for "
            f"that is {MOST_SHEET_CELLS:,} cells. Delete the stray cells beyond the table."
        )


def _number(letters: bytes) -> int:
    """A column's.

    >>> _number(b"A"), _number(b"XFD")
    (1, 16384)
    """
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
