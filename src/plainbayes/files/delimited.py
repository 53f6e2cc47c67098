"""CSV and its relatives. Every cell is read as a string; types come later."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from plainbayes import limits
from plainbayes.errors import DataError
from plainbayes.files.cells import Cells, OpenFile, Piece
from plainbayes.files.flags import ReadOptions
from plainbayes.files.grid import data_rows
from plainbayes.files.names import (
    HEAD_ROWS,
    UNNAMED,
    Header,
    Wanted,
    distinct,
    find_header,
    usual_width,
)
from plainbayes.files.quoting import Quoting
from plainbayes.files.streams import Block, Input
from plainbayes.limits import LONGEST_DOCUMENT

# Of those that fit equally well, the first wins: a comma may be a decimal mark or punctuation.
_SEPARATORS = ("\t", ";", ",", "|", "，", " ")
_STAND_IN = "\x1f"  # for no separator, or for one that is more than the single byte polars takes
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\n')
_COMMENTS = ("#", "```")


class TextLayout(NamedTuple):
    """One way to read a file's head. `evenness` is the share of rows as wide as the header."""

    separator: str
    header: Header
    lines: int  # before the data
    evenness: float


def find_layout(file: Input, wanted: Wanted, reading: ReadOptions) -> TextLayout:
    """The separator and the header that fit best."""
    head = file.head()
    if not head.strip():
        raise DataError(f"{file.name} is empty.")
    hint = _EXCEL_HINT.match(head)
    given = reading.separator or (hint and hint[1])
    separators = [given] if given else [s for s in _SEPARATORS if s in head]
    if hint:
        head = "\n" + head[hint.end() :]
    layouts = [found for s in separators if (found := _layout(head, s, wanted, reading))]
    if not given:
        layouts = [layout for layout in layouts if _is_plausible(layout, wanted)]
        layouts += filter(None, [_layout(head, _STAND_IN, wanted, reading)])
    if not layouts:
        raise DataError(f"{file.name} has nothing in its first {HEAD_ROWS} rows.")
    return max(
        layouts,
        key=lambda it: (it.header.found, len(it.header.names) > 1, round(it.evenness, 1)),
    )


def open_delimited(file: Input, layout: TextLayout, reading: ReadOptions) -> OpenFile:
    """The file, read as `layout` says."""
    header, separator = layout.header, layout.separator
    columns, repeated = distinct(header.names, file.name)
    parser = _Parser(file.name, columns, header.cells, layout.lines, separator, reading)
    # Each column costs a few calls for each piece, so a wide file has larger pieces.
    size = min(max(limits.PIECE_BYTES, len(columns) << 13), 5 * limits.PIECE_BYTES)

    def pieces() -> Iterator[Piece]:
        blocks = _after(file.blocks(size), layout.lines)
        if reading.quotes is not False:
            quoting = Quoting(file.name, separator, len(columns), sure=bool(reading.quotes))
            blocks = _whole_rows(blocks, quoting)
        return (Piece(partial(parser.cells, b.text, b.line), b.done) for b in blocks if b.text)

    opened = OpenFile(file.name, columns, pieces, separator, bool(header.rows), repeated=repeated)
    if header.rows > 1 and not reading.header_row:
        opened.remarks.append(f"The header of {file.name} is on line {layout.lines}.")
    return opened


def _reader(text: str, separator: str, reading: ReadOptions) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_DOCUMENT))
    return csv.reader(
        io.StringIO(text),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if reading.quotes is False else csv.QUOTE_MINIMAL,
        skipinitialspace=separator != " ",
    )


def _layout(head: str, separator: str, wanted: Wanted, reading: ReadOptions) -> TextLayout | None:
    reader, rows, ends = _reader(head, separator, reading), [], [0]
    cells = 0
    for row in islice(reader, HEAD_ROWS + (reading.header_row or 0)):
        rows.append(row)
        ends.append(reader.line_num)
        if (cells := cells + len(row)) > 20_000 and len(rows) > (reading.header_row or 0) + 5:
            break
    if not any("".join(row).strip() for row in rows):
        return None
    header = find_header(rows, wanted, reading)
    body = [row for row in rows[header.rows :] if "".join(row).strip()]
    if body and header.cells and usual_width(body) == len(header.names) + 1:
        body = [row if row[-1].strip() else row[:-1] for row in body]  # a trailing separator
    even = [len(row) == len(header.names) for row in body] or [True]
    return TextLayout(separator, header, ends[min(header.rows, len(rows))], sum(even) / len(even))


def _is_plausible(layout: TextLayout, wanted: Wanted) -> bool:
    """Whether this is a table, and not one column of prose with the separator in it."""
    if len(layout.header.names) == 1:
        return False
    if layout.separator in " ，":
        return layout.evenness > 0.9 and bool(layout.header.found or not wanted.document)
    return bool(layout.header.found) or layout.evenness > 0.5


def _after(blocks: Iterator[Block], lines: int) -> Iterator[Block]:
    for block in blocks:
        if (skip := lines + 1 - block.line) > 0:
            *above, text = block.text.split("\n", skip)
            block = Block(text, block.line + len(above), block.done)
        yield block


def _whole_rows(blocks: Iterator[Block], quoting: Quoting) -> Iterator[Block]:
    text, rest, line = "", "", 0
    for block in blocks:
        line = block.line - rest.count("\n")
        # A cell that is still open past the limit began with a stray mark.
        text, rest = quoting.mended(rest + block.text, line, len(rest) > LONGEST_DOCUMENT)
        yield Block(text, line, block.done)
    line += text.count("\n") if rest else 0
    yield Block(quoting.mended(rest, line, last=True)[0], line, 1.0)


@dataclass(frozen=True)
class _Parser:
    file: str
    columns: list[str]
    header: list[str]
    header_line: int
    separator: str
    reading: ReadOptions

    def cells(self, text: str, line: int) -> Cells:
        """Standard CSV, of which the first line has this number."""
        try:
            table, ragged = self._table(text, cut=False), False
        except pl.exceptions.PolarsError:
            table, ragged = self._table(text, cut=True), True
        lines = np.arange(line, line + table.height)
        # Counting takes long, so first see whether an early cell already shows a line end.
        if self._count(table.head(20), "\n").any() or table.height != text.count("\n"):
            lines[1:] += np.cumsum(self._count(table, "\n"))[:-1]
        cells = Cells.numbered(table, f"{self.file}, line ", lines)
        if ragged or self._may_have_short_rows(table, text):
            cells = cells.without(self._check_widths(text, line), "comment")
        return data_rows(cells, self.header, from_top=line == self.header_line + 1)

    def _table(self, text: str, cut: bool) -> pl.DataFrame:
        separator = self.separator if self.separator.isascii() else _STAND_IN
        # polars takes the width from the first line, which in the data may be blank.
        header = separator.join(map(str, range(len(self.columns))))
        if separator != self.separator:
            text = text.replace(self.separator, separator)
        table = pl.read_csv(
            f"{header}\n".encode() + text.encode(),
            separator=separator,
            quote_char=None if self.reading.quotes is False else '"',
            infer_schema=False,
            truncate_ragged_lines=cut,
        )
        table.columns = self.columns
        if separator != self.separator:
            return table.select(pl.all().str.replace_all(separator, self.separator, literal=True))
        return table

    def _may_have_short_rows(self, table: pl.DataFrame, text: str) -> bool:
        """polars fills a short row with nulls, so only the number of separators tells."""
        if not table.to_series(-1).has_nulls():
            return False
        inside = self._count(table, self.separator).sum() if '"' in text else 0
        return bool(text.count(self.separator) - inside != table.height * (table.width - 1))

    def _check_widths(self, text: str, first: int) -> pl.Series:
        """Refuse a row whose cells cannot be matched with the columns. Says which are comments."""
        width = len(self.columns)
        named = [j for j, name in enumerate(self.columns) if not name.startswith(UNNAMED)]
        least = max(named, default=0) + 1
        reader, comments, line = _reader(text, self.separator, self.reading), [], first
        for row in reader:
            long = len(row) > width and bool("".join(row[width:]).strip())
            short = len(row) < least and bool("".join(row).strip())
            comments.append((long or short) and row[0].startswith(_COMMENTS))
            if not comments[-1] and (long or (short and not self.reading.short_rows)):
                cure = (
                    f"A cell that holds {self.separator!r} needs quotation marks around it."
                    if long
                    else "If rows may leave out their last cells, pass --short-rows."
                )
                raise DataError(
                    f"{self.file}, line {line}, has {len(row)} cell(s), but there are {width} "
                    f"columns. {cure}"
                )
            line = first + reader.line_num
        return pl.Series(comments)

    @staticmethod
    def _count(table: pl.DataFrame, character: str) -> Any:
        """How often it stands inside the cells of each row."""
        counts = pl.all().str.count_matches(character, literal=True)
        return table.select(pl.sum_horizontal(counts)).to_series().to_numpy().astype(np.int64)
