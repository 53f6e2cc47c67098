"""How far a sheet of an .xlsx reaches, and which of its formulas have no value.

calamine tells neither. It lays out all cells up to the last, so a stray one can cost gigabytes.
"""

import io
import re
from collections.abc import Iterator
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

from plainbayes.limits import MOST_SHEET_CELLS

_CELL = rb'<(?:\w+:)?c(?=\s)[^>]*?\sr="([A-Z]{1,3})(\d{1,9})"[^>]*+(?<!/)>'
_FILLED = re.compile(_CELL)
_FORMULA = re.compile(
    _CELL + rb"\s*+<(?:\w+:)?f\b(?:[^>]*+(?<=/)>|[^<]*+<[^>]*+>)"
    rb"\s*+(?:<(?:\w+:)?v>([^<]*+))?"  # its value
)
_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')


class TooFarError(Exception):
    """A sheet past the limit. The message follows its name."""


class SheetXml:
    """For other formats of workbook, it finds nothing."""

    def __init__(self, data: bytes) -> None:
        self._paths: dict[str, str] = {}
        self._is_stale = self.is_open_document = False
        if not data.startswith(b"PK"):
            return
        self._archive = ZipFile(io.BytesIO(data))
        files = self._archive.namelist()
        self.is_open_document = "content.xml" in files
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
        stated = _DIMENSION.search(next(self._chunks(sheet, 1 << 12), b""))
        if stated and _number(stated[1]) * int(stated[2]) <= MOST_SHEET_CELLS:
            return
        letters, rows, filled = {b"A"}, 0, 0
        for chunk in self._chunks(sheet):
            cells = _FILLED.findall(chunk)
            letters.update(column for column, _ in cells)
            rows, filled = max(rows, int(cells[-1][1]) if cells else 0), filled + len(cells)
        last = max(letters, key=_number)
        if _number(last) * rows > max(MOST_SHEET_CELLS, 50 * filled):
            raise TooFarError(
                f"reaches to column {last.decode()} and row {rows}, but is nearly empty; the limit "
                f"for that is {MOST_SHEET_CELLS:,} cells. Delete the stray cells beyond the table."
            )

    def first_uncalculated(self, sheet: str, after_row: int) -> str | None:
        """Libraries that write formulas store no value, or else 0 and a plea to recalculate."""
        first, values = None, set()
        for chunk in self._chunks(sheet):
            for cell in _FORMULA.finditer(chunk) if b"f>" in chunk else ():
                if int(cell[2]) > after_row:
                    name = (cell[1] + cell[2]).decode()
                    if not cell[3] and not re.search(rb't="(str|inlineStr)"', cell[0]):
                        return name
                    first = first or name
                    values.add(cell[3] == b"0")
        return first if self._is_stale and values == {True} else None

    def _chunks(self, sheet: str, size: int = 1 << 22) -> Iterator[bytes]:
        """Each ends with a row."""
        if sheet in self._paths:
            with self._archive.open(self._paths[sheet]) as stream:
                rest = b""
                while more := stream.read(size):
                    chunk, end, rest = (rest + more).rpartition(b"row>")
                    yield chunk + end or rest
                    rest = rest[-size:]


def _number(letters: bytes) -> int:
    """A column's.

    >>> _number(b"A"), _number(b"XFD")
    (1, 16384)
    """
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
