"""CSV and its relatives. Every cell is read as a string; types come later."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from plainbayes import limits
from plainbayes.errors import DataError
from plainbayes.files.cells import Cells, OpenFile, Piece
from plainbayes.files.flags import ReadOptions
from plainbayes.files.grid import data_rows
from plainbayes.files.names import UNNAMED, distinct
from plainbayes.files.quoting import Quoting
from plainbayes.files.streams import Block, Input, after, count_lines
from plainbayes.files.text_layout import STAND_IN, TextLayout, csv_reader, squeezed
from plainbayes.limits import LONGEST_DOCUMENT

_COMMENTS = ("# ", "##", "```")


def open_delimited(file: Input, layout: TextLayout, reading: ReadOptions) -> OpenFile:
    """The file, read as `layout` says."""
    header, separator, roles = layout.header, layout.separator, layout.roles
    columns, repeated = distinct(header.names, file.name)
    parser = _Parser(file.name, columns, layout, reading)
    # Each column costs a few calls for each piece, so a wide file has larger pieces.
    size = min(max(limits.PIECE_BYTES, len(columns) << 13), 5 * limits.PIECE_BYTES)

    def pieces() -> Iterator[Piece]:
        blocks = after(file.blocks(size), layout.lines)
        if layout.row_names:  # R writes a quotation mark in a cell as \"
            blocks = (b._replace(data=b.data.replace(b'\\"', b'""')) for b in blocks)
        if gap := layout.gap:
            blocks = (b._replace(data=squeezed(b.text, gap).encode()) for b in blocks)
        if parser.separator != separator:
            changes = separator.encode(), STAND_IN.encode()
            blocks = (b._replace(data=b.data.replace(*changes)) for b in blocks)
        if reading.quotes is not False:
            mark = parser.separator.encode()
            quoting = Quoting(file.name, mark, len(columns), sure=bool(reading.quotes))
            blocks = _whole_rows(blocks, quoting)
        return (Piece(partial(parser.cells, b), b.done) for b in blocks if b.data)

    opened = OpenFile(file.name, columns, pieces, separator, bool(header.cells), repeated=repeated)
    opened.label = columns[roles.labels[0]] if len(roles.labels) == 1 else None
    opened.weight = columns[roles.weights[0]] if roles.weights else None
    opened.extras = tuple(columns[at] for at in (*roles.unused, *roles.weights))
    if layout.row_names:
        opened.remarks.append(
            f"Took the first cells of {file.name} for the rows' names, as R does."
        )
    if header.rows and not header.cells:
        opened.remarks.append(f"The rows of {file.name} begin on line {layout.lines + 1}.")
    elif header.rows > 1 and not reading.header_row:
        opened.remarks.append(f"The header of {file.name} is on line {layout.lines}.")
    return opened


def _whole_rows(blocks: Iterator[Block], quoting: Quoting) -> Iterator[Block]:
    rest = None
    for block in blocks:
        if rest:
            block = block._replace(data=rest.data + block.data, line=rest.line)
        # A cell that is still open past the limit began with a stray mark.
        is_stray = rest is not None and len(rest.data) > LONGEST_DOCUMENT
        data, unfinished = quoting.mended(block.data, block.line, is_stray)
        yield block._replace(data=data)
        rest = None
        if unfinished:
            rest = block._replace(data=unfinished, line=block.line + count_lines(data))
    if rest:
        yield rest._replace(data=quoting.mended(rest.data, rest.line, last=True)[0])


@dataclass(frozen=True)
class _Parser:
    file: str
    columns: list[str]
    layout: TextLayout
    reading: ReadOptions

    @property
    def separator(self) -> str:
        """polars takes a single byte."""
        return self.layout.separator if self.layout.separator.isascii() else STAND_IN

    def cells(self, block: Block) -> Cells:
        """From standard CSV."""
        data, line = block.data, block.line
        try:
            table, ragged = self._table(data, cut=False), False
        except pl.exceptions.PolarsError:  # or the text is not UTF-8, which `block.text` then says
            table, ragged = self._table(block.text.encode(), cut=True), True
        lines = np.arange(line, line + table.height)
        if table.height != count_lines(data):
            lines[1:] += np.cumsum(self._count(table, "\n"))[:-1]
        cells = Cells.numbered(table, f"{self.file}, line ", lines)
        if ragged or self._may_have_short_rows(table, data):
            cells = cells.without(self._check_widths(table, block.text, line), "comment")
        if self.separator != self.layout.separator:
            restored = pl.all().str.replace_all(STAND_IN, self.layout.separator, literal=True)
            cells.table = cells.table.select(restored)
        cells = data_rows(cells, self.layout.header.cells, from_top=line == self.layout.lines + 1)
        if discrete := self.layout.roles.discrete:
            cells.table = cells.table.with_columns(pl.nth(discrete).cast(pl.Categorical))
        return cells

    def _table(self, data: bytes, cut: bool) -> pl.DataFrame:
        # polars takes the width from the first line, which in the data may be blank.
        header = self.separator.join(map(str, range(len(self.columns))))
        table = pl.read_csv(
            f"{header}\n".encode() + data,
            separator=self.separator,
            quote_char=None if self.reading.quotes is False else '"',
            infer_schema=False,
            truncate_ragged_lines=cut,
        )
        table.columns = self.columns
        return table

    def _may_have_short_rows(self, table: pl.DataFrame, data: bytes) -> bool:
        """polars fills a short row with nulls, so only the number of separators tells."""
        if not table.to_series(-1).has_nulls():
            return False
        inside = self._count(table, self.separator).sum() if b'"' in data else 0
        return bool(
            data.count(self.separator.encode()) - inside != table.height * (table.width - 1)
        )

    def _check_widths(self, table: pl.DataFrame, text: str, first: int) -> pl.Series:
        """Refuse a row whose cells cannot be matched with the columns. Says which are comments."""
        width = len(self.columns)
        named = [j for j, name in enumerate(self.columns) if not name.startswith(UNNAMED)]
        least = max(named, default=0) + 1
        last_cells = set(table.to_series(least - 1).drop_nulls().str.strip_chars().unique()) - {""}
        reader, comments, line = csv_reader(text, self.separator, self.reading), [], first
        for row in reader:
            long = len(row) > width and bool("".join(row[width:]).strip())
            short = len(row) < least and bool("".join(row).strip())
            misfit = long or (short and not self.reading.short_rows)
            # A row may begin with a hashtag, but then it ends as other rows do.
            marks = ("#", *_COMMENTS) if short and misfit else _COMMENTS
            marked = (long or short) and f"{row[0]} ".startswith(marks)
            comments.append(marked and row[-1].strip() not in last_cells)
            if misfit and not comments[-1]:
                raise DataError(
                    f"{self.file}, line {line}, has {len(row)} cell(s), but there are {width} "
                    f"columns. {self._cure(long)}"
                )
            line = first + reader.line_num
        return pl.Series(comments)

    def _cure(self, long: bool) -> str:
        remark = ' A line that is only a remark must begin with "# ".'
        if self.layout.gap or (long and self.separator == " "):
            return "Put quotation marks around a cell with spaces, and ? for an empty one." + remark
        if long:
            mark = self.layout.separator
            return f"A cell that holds {mark!r} needs quotation marks around it." + remark
        return "If rows may leave out their last cells, pass --short-rows." + remark

    @staticmethod
    def _count(table: pl.DataFrame, character: str) -> Any:
        """How often it stands inside the cells of each row."""
        counts = pl.all().str.count_matches(character, literal=True)
        return table.select(pl.sum_horizontal(counts)).to_series().to_numpy().astype(np.int64)
