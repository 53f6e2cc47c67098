"""CSV and its relatives. Every cell is read as a string; types come later.

`find_layout` tries each separator on the file's head. Blocks are then mended into standard CSV,
since one stray quotation mark would make polars swallow every row up to the next, and parsed.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, zip_longest
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from plainbayes import limits
from plainbayes.base.arrays import Bytes
from plainbayes.compiling import lean_kernel
from plainbayes.errors import DataError
from plainbayes.files.cells import (
    HEAD_ROWS,
    UNNAMED,
    Cells,
    Header,
    OpenFile,
    Row,
    Wanted,
    data_rows,
    distinct,
    filled,
    find_header,
    pieces_of,
    usual_width,
)
from plainbayes.files.flags import ReadOptions
from plainbayes.files.streams import Block, Input, count_lines

# Of those that fit equally well, the first wins: a comma may be a decimal mark or punctuation.
_SEPARATORS = "\t;,|，\x01 "  # \x01 is Hive's
# What may part aligned columns: tabs, any blanks, or all but a single space.
_GAPS = (r"(?<! ) *+\t[ \t]*", r"[ \t]+", r"[ \t]{2,}|\t")
_FOR_GAP = "\x1e"  # the separator that takes a gap's place
_STAND_IN = "\x1f"  # for no separator, or for one that is more than the single byte polars takes
_INSIDE_QUOTES = rb'[^"]*+(?:""[^"]*+)*+'
_UNCLOSED = re.compile(rb' *"%s\Z' % _INSIDE_QUOTES)
_QUOTE, _LINE_END = b'"\n'
_NEARBY = 4000  # bytes in which to look for a value that recurs
_ORANGE_TYPE = r"|[cdst]|continuous|numeric|discrete|categorical|string|text|time|\S.* .*"
_ORANGE_FLAG = r"[cmiw]|class|meta|ignore|weight|[^=]+=.*"


class _OrangeRoles(NamedTuple):
    """What the two rows under an Orange file's names say. Each holds positions of columns."""

    discrete: Sequence[int] = ()
    labels: Sequence[int] = ()
    weights: Sequence[int] = ()
    unused: Sequence[int] = ()


class Layout(NamedTuple):
    """One way to read a file's head."""

    separator: str
    gap: str | None  # in aligned columns, the pattern of what stands for the separator
    header: Header
    lines: int  # before the data
    evenness: float  # the share of rows that are as wide as the header
    has_row_names: bool  # whether each row begins with a cell that the header leaves out
    roles: _OrangeRoles

    @property
    def merit(self) -> tuple[int, bool]:
        """How many of the wanted columns it finds, and whether it has several columns."""
        return self.header.found, len(self.header.names) > 1


def find_layout(file: Input, wanted: Wanted, options: ReadOptions) -> Layout:
    """The separator and the header that fit best."""
    # R writes a quotation mark in a cell as \", but that may also end a cell such as "C:\".
    head = re.sub(r'\\"(?![,;|\t\n])', '""', file.head())
    if not head.strip():
        raise DataError(f"{file.name} is empty.")
    given = options.separator
    if hint := re.match(r'"?sep=(.)"?(?=\n)', head):  # Excel's
        given, head = given or hint[1], head[hint.end() :]
    layouts = []
    for separator in given or [*(one for one in _SEPARATORS if one in head), _STAND_IN]:
        layout = _layout(head, separator, None, wanted, options)
        if layout and (given or separator == _STAND_IN or _is_table(layout, wanted)):
            layouts.append(layout)
    if not layouts:
        raise DataError(f"{file.name} has nothing in its first {HEAD_ROWS} rows.")
    best = max(layouts, key=lambda layout: (layout.merit, round(layout.evenness, 1)))
    if best.separator in ("\t", " ", _STAND_IN) and re.search(r"[ \t\n][ \t]|[ \t]\n|\t", head):
        return _aligned(head, best, wanted, options)
    return best


def _aligned(head: str, plain: Layout, wanted: Wanted, options: ReadOptions) -> Layout:
    """`plain`, or a layout in which a run of blanks is one separator, if that fits better."""
    # Most lines begin with two numbers and spaces between them, so tabs alone do not part cells.
    is_spaced = len(re.findall(r"(?m)^ *-?[\d.]+ +-?[\d.]+ ", head)) > head.count("\n") / 2
    # Two tabs may also enclose an empty cell, but not in the header.
    has_empty_name = "\n\n" in "\n".join(plain.header.cells).strip()
    is_tsv = plain.separator == "\t" and not (has_empty_name or is_spaced)
    if is_tsv and (plain.evenness == 1 or options.short_rows):
        return plain
    layouts = []
    for gap in _GAPS[1:] if is_spaced else _GAPS:
        layout = _layout(_squeezed(head, gap), _FOR_GAP, gap, wanted, options)
        if layout and _is_table(layout, wanted):
            layouts.append(layout)
    rivals = [plain, *layouts] if is_tsv else [*layouts, plain]
    return max(rivals, key=lambda layout: (layout.merit, layout.evenness))


def _squeezed(text: str, gap: str) -> str:
    """The text with a separator for each gap that is not within a quoted cell.

    >>> _squeezed(' a  "b c"\\t1 \\n', _GAPS[1]).split(_FOR_GAP)
    ['a', '"b c"', '1\\n']
    """
    text = re.sub(r"(?m)^[ \t]++|(?<![ \t])[ \t]++$", "", text)
    parts = re.split(r'(?<![^ \t\n])("(?:[^"\n]++|"")*+")(?=\s)', text)
    parts[::2] = [re.sub(gap, _FOR_GAP, unquoted) for unquoted in parts[::2]]
    return "".join(parts)


def _csv_reader(text: str, separator: str, options: ReadOptions) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.LONGEST_DOCUMENT))
    return csv.reader(
        io.StringIO(text),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if options.quotes is False else csv.QUOTE_MINIMAL,
        skipinitialspace=separator != " ",
    )


def _layout(
    head: str, separator: str, gap: str | None, wanted: Wanted, options: ReadOptions
) -> Layout | None:
    """The head as read with this separator; None if it is then blank."""
    reader, given_row = _csv_reader(head, separator, options), options.header_row or 0
    rows, ends = [], [0]
    for row in islice(reader, HEAD_ROWS + given_row):
        rows.append(row[: limits.MOST_COLUMNS + 1])
        ends.append(reader.line_num)
        if sum(map(len, rows)) > 20_000 and len(rows) > given_row + 5:
            break
    if not any(map(filled, rows)):
        return None
    header = find_header(rows, wanted, options)
    width, above = len(header.names), min(header.rows, len(rows))
    roles = None
    if header.cells and above == 1 and len(rows) > 2:
        roles = _orange_roles(rows[1][:width], rows[2][:width])
    if roles:
        above += 2
    body, lines = [*filter(filled, rows[above:])], ends[above]
    has_row_names = False
    if body and header.cells and usual_width(body) == width + 1:
        is_quoted = head.split("\n", lines + 1)[lines].startswith('"')
        if has_row_names := _has_row_names(body, separator, is_quoted):
            names = [f"{UNNAMED}0", *header.names]
            header = header._replace(names=names, cells=["", *header.cells])
        else:
            body = [row if row[-1].strip() else row[:-1] for row in body]  # a trailing separator
    evenness = [*map(len, body)].count(len(header.names)) / len(body) if body else 1
    return Layout(separator, gap, header, lines, evenness, has_row_names, roles or _OrangeRoles())


def _has_row_names(body: Sequence[Row], separator: str, is_quoted: bool) -> bool:
    """Whether the extra cell of each row is its name, as R writes tables.

    It might be half of a number or a name, so with no other sign the names must count from 0 or 1.
    """
    names = [row[0] for row in body]
    is_numbered = separator == " " and all(map(str.isdecimal, names))
    counts = any(names == [*map(str, range(at, at + len(names)))] for at in (0, 1))
    has_sign = (
        is_quoted or is_numbered or separator in ("\t", _FOR_GAP) or (counts and len(names) > 2)
    )
    last_cells = filled([row[-1] for row in body])
    return has_sign and len(set(names)) == len(names) and len(last_cells) > len(body) / 2


def _is_table(layout: Layout, wanted: Wanted) -> bool:
    """Whether this is a table, and not one column of prose with the separator in it."""
    found, is_wide = layout.merit
    if layout.separator in (" ", "，", _FOR_GAP):
        return is_wide and layout.evenness > 0.9 and (found > 0 or not wanted.document)
    return is_wide and (found > 0 or layout.evenness > 0.5)


def _orange_roles(types: Row, flag_cells: Row) -> _OrangeRoles | None:
    """The columns' roles, if these two rows under a header are Orange's types and flags.

    >>> _orange_roles(["c", "low high", "s"], ["", "class", "meta"])
    _OrangeRoles(discrete=[1], labels=[1], weights=[], unused=[2])
    """
    pairs = [*zip_longest(types, flag_cells, fillvalue="")]
    types = [kind.strip() for kind, _ in pairs]
    flags = [re.findall(r"(?:\\ |\S)+", cell) for _, cell in pairs]
    words = set[str]().union(*flags)
    # Data may be single letters too, as the mushrooms' is, but then no row is partly blank.
    are_letters = words and [] in flags and set(map(len, types)) == {1}
    are_spelled_out = {"continuous", "discrete", "class", "meta", "ignore"} & words.union(types)
    if not (
        (are_letters or are_spelled_out)
        and all(re.fullmatch(_ORANGE_TYPE, kind) for kind in types)
        and all(re.fullmatch(_ORANGE_FLAG, word) for word in words)
    ):
        return None

    def flagged(word: str) -> list[int]:
        return [at for at, given in enumerate(flags) if word in given or word[0] in given]

    unused, labels = flagged("ignore"), flagged("class")
    # A corpus keeps its text as a meta column.
    metas = [at for at in flagged("meta") if "include=True" not in flags[at]]
    if len({*unused, *labels, *metas}) < len(types):
        unused += metas
    discrete = [at for at, kind in enumerate(types) if re.match("d|categorical|.* ", kind)]
    return _OrangeRoles(discrete, labels, flagged("weight"), unused)


def open_delimited(file: Input, layout: Layout, options: ReadOptions) -> OpenFile:
    """The file, read as `layout` says."""
    header, roles = layout.header, layout.roles
    columns, repeated = distinct(header.names, file.name)
    parser = _Parser(columns, layout, options)
    # Each column costs a few calls for each piece, so a wide file has larger pieces.
    size = min(max(limits.PIECE_BYTES, len(columns) << 13), 5 * limits.PIECE_BYTES)
    if layout.has_row_names:
        file.remarks.append(f"Took the first cells of {file.name} for the rows' names, as R does.")
    if header.rows and not header.cells:
        file.remarks.append(f"The rows of {file.name} begin on line {layout.lines + 1}.")
    elif header.rows > 1 and not options.header_row:
        file.remarks.append(f"The header of {file.name} is on line {layout.lines}.")
    return OpenFile(
        file,
        columns,
        lambda: pieces_of(parser.standard(file.blocks(size, layout.lines)), parser.cells),
        separator=layout.separator,
        has_header=bool(header.cells),
        declares_types=False,
        repeated=repeated,
        extras=[columns[at] for at in (*roles.unused, *roles.weights)],
        label=columns[roles.labels[0]] if len(roles.labels) == 1 else None,
        weight=columns[roles.weights[0]] if roles.weights else None,
    )


class _Parser:
    """Turns the blocks of one file into standard CSV, and that into cells."""

    def __init__(self, columns: list[str], layout: Layout, options: ReadOptions) -> None:
        self.columns, self.layout, self.options = columns, layout, options
        self.separator = layout.separator if layout.separator.isascii() else _STAND_IN

    def standard(self, blocks: Iterable[Block]) -> Iterable[Block]:
        """The same rows as standard CSV, in blocks that end with a row."""
        blocks = map(self._with_plain_separators, blocks)
        if self.options.quotes is False:
            return blocks
        quoting = Quoting(self.separator.encode(), len(self.columns), bool(self.options.quotes))
        return quoting.whole_rows(blocks)

    def _with_plain_separators(self, block: Block) -> Block:
        layout = self.layout
        if layout.has_row_names:  # R writes a quotation mark in a cell as \"
            block = block._replace(data=block.data.replace(b'\\"', b'""'))
        if layout.gap:
            return block._replace(data=_squeezed(block.text, layout.gap).encode())
        if self.separator != layout.separator:
            return block._replace(data=block.text.replace(layout.separator, _STAND_IN).encode())
        return block

    def cells(self, block: Block) -> Cells:
        """Parse a block of standard CSV."""
        layout = self.layout
        try:
            table = self._table(block.data, cut=False)
            is_ragged = self._may_have_short_rows(table, block.data)
        except pl.exceptions.PolarsError:  # or the text is not UTF-8, which `block.text` then says
            table, is_ragged = self._table(block.text.encode(), cut=True), True
        lines = np.arange(table.height) + block.line
        if table.height != count_lines(block.data):
            lines[1:] += _count_in_rows(table, "\n").cum_sum().to_numpy()[:-1]
        cells = Cells.numbered(table, f"{block.file}, line ", lines)
        if is_ragged:
            cells = cells.without(self._comments(table, block), "comment")
        if self.separator != layout.separator:
            cells.table = cells.table.select(pl.all().str.replace_all(_STAND_IN, layout.separator))
        cells = data_rows(cells, layout.header.cells, from_top=block.line == layout.lines + 1)
        if discrete := layout.roles.discrete:
            cells.table = cells.table.with_columns(pl.nth(discrete).cast(pl.Categorical))
        return cells

    def _table(self, data: bytes, cut: bool) -> pl.DataFrame:
        # polars takes the width from the first line, which in the data may be blank.
        header = self.separator.join(map(str, range(len(self.columns))))
        table = pl.read_csv(
            f"{header}\n".encode() + data,
            separator=self.separator,
            quote_char=None if self.options.quotes is False else '"',
            infer_schema=False,
            truncate_ragged_lines=cut,
        )
        table.columns = self.columns
        return table

    def _may_have_short_rows(self, table: pl.DataFrame, data: bytes) -> bool:
        """polars fills a short row with nulls, so only the number of separators tells."""
        if not table.to_series(-1).has_nulls():
            return False
        inside = _count_in_rows(table, self.separator).sum() if b'"' in data else 0
        return data.count(self.separator.encode()) != inside + table.height * (table.width - 1)

    def _comments(self, table: pl.DataFrame, block: Block) -> pl.Series:
        """Which rows are comments. Any other with too many or too few cells is refused."""
        width = table.width
        named = (at for at, name in enumerate(self.columns) if not name.startswith(UNNAMED))
        last = max(named, default=0)
        last_cells = set(filled(table.to_series(last).drop_nulls().to_list()))
        reader = _csv_reader(block.text, self.separator, self.options)
        comments, line = [], block.line
        for row in reader:
            is_long = bool(filled(row[width:]))
            is_short = len(row) <= last and bool(filled(row))
            lacks_cells = is_short and not self.options.short_rows
            # A row may begin with a hashtag, but then it ends as other rows do.
            is_comment = (
                (is_long or is_short)
                and f"{row[0]} ".startswith(("#" if lacks_cells else "# ", "##", "```"))
                and row[-1].strip() not in last_cells
            )
            if (is_long or lacks_cells) and not is_comment:
                raise DataError(
                    f"{block.file}, line {line}, has {len(row)} cell(s), but there are {width} "
                    f"columns. {self._cure(is_long)} A line that is only a remark must begin with "
                    '"# ".'
                )
            comments.append(is_comment)
            line = block.line + reader.line_num
        return pl.Series(comments)

    def _cure(self, is_long: bool) -> str:
        if self.layout.gap or (is_long and self.separator == " "):
            return "Put quotation marks around a cell with spaces, and ? for an empty one."
        if is_long:
            return f"A cell that holds {self.layout.separator!r} needs quotation marks around it."
        return "If rows may leave out their last cells, pass --short-rows."


def _count_in_rows(table: pl.DataFrame, character: str) -> pl.Series:
    """How often a character stands inside the cells of each row."""
    return table.select(pl.all().str.count_matches(character, literal=True)).sum_horizontal()


class Quoting(NamedTuple):
    """Mends the quotation marks of a file whose rows have `width` cells."""

    separator: bytes
    width: int
    is_trusted: bool  # whether a well-formed quoted cell is never doubted

    def whole_rows(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """The blocks as standard CSV, each ending with a row."""
        rest = b""
        for block in blocks:
            line = block.line - count_lines(rest)
            block = block._replace(line=line, data=rest + block.data)
            # A cell that is still open past the limit began with a stray mark.
            data, rest = self.mended(block, is_last=len(rest) > limits.LONGEST_DOCUMENT)
            if data:
                yield block._replace(data=data)
        if rest:
            block = block._replace(line=line + count_lines(data), data=rest)
            yield block._replace(data=self.mended(block, is_last=True)[0])

    def mended(self, block: Block, is_last: bool) -> tuple[bytes, bytes]:
        """Whole rows in standard form, and the start of a row that the next block will finish.

        A mark that does not enclose a whole cell is part of the text.

        >>> block = Block("a.csv", 1, b'1,5" nail\\n2, "a,b"\\n3,"to\\n', 0.5)
        >>> Quoting(b",", 2, False).mended(block, is_last=False)
        (b'1,"5"" nail"\\n2,"a,b"\\n', b'3,"to\\n')
        """
        text, separator = block.data, self.separator
        if b'"' not in text:
            return text, b""
        ends, pad = re.escape(separator) + b"\n", b"" if separator == b" " else b" *"
        quoted_cell = re.compile(rb'%s("%s")%s(?=[%s])' % (pad, _INSIDE_QUOTES, pad, ends))
        cell_end = re.compile(rb"[%s]" % ends)
        parts: list[bytes] = []
        copied, at, data = 0, 0, np.frombuffer(text, np.uint8)
        while (quote := _next_doubt(data, at, separator[0], self.width)) < len(text):
            start = max(text.rfind(separator, at, quote), text.rfind(b"\n", at, quote)) + 1
            quoted = quoted_cell.match(text, start)
            if quoted and (self.is_trusted or not self._swallows_rows(block, *quoted.span())):
                at, cell = quoted.end(), quoted[1]
            elif not is_last and _UNCLOSED.match(text, start):
                before = b"".join([*parts, text[copied:start]])
                row = _last_row_start(before)
                return before[:row], before[row:] + text[start:]
            else:
                at = next(cell_end.finditer(text, start)).start()
                cell = b'"%s"' % text[start:at].replace(b'"', b'""')
            parts += [text[copied:start], cell]
            copied = at
        return b"".join([*parts, text[copied:]]), b""

    def _swallows_rows(self, block: Block, start: int, end: int) -> bool:
        """Whether a quoted cell spans lines that are each a whole row."""
        text, separator = block.data, self.separator
        if b"\n" not in text[start:end] or self.width == 1:
            return False
        begin, stop = text.rfind(b"\n", 0, start) + 1, text.find(b"\n", end)
        rows = [row.split(separator) for row in text[begin:stop].split(b"\n")]
        if set(map(len, rows)) != {self.width}:
            return False
        around = b"\n" + text[max(begin - _NEARBY, 0) : start] + text[end : stop + _NEARBY]
        opener, closer = (b"" if b'"' in cell else cell for cell in (rows[-1][0], rows[0][-1]))
        like_others = bool(
            (opener and b"\n" + opener + separator in around)
            or (closer and separator + closer + b"\n" in around)
            or (opener.isdigit() and rows[0][0].isdigit())
        )
        # Prose hardly ever holds a tab, so that is a second sign. One sign alone leaves doubt.
        if like_others == (separator == b"\t"):
            return like_others
        raise DataError(
            f"{block.file}, line {block.line + count_lines(text[:start])}: a quotation mark opens "
            f"a cell that takes in the next {len(rows) - 1} line(s), which look like rows. "
            "Pass --no-quotes if they are rows, or --quotes if they are one cell."
        )


@lean_kernel
def _next_doubt(data: Bytes, at: int, separator: int, width: int) -> int:
    """The next quotation mark that opens no standard cell, or one whose lines could all be rows."""
    size, ends = len(data), (separator, _LINE_END)
    while True:
        quote = _next_quote(data, at)
        if quote == size or (quote and data[quote - 1] not in ends):
            return quote
        at = _next_quote(data, quote + 1) + 1
        while at < size and data[at] == _QUOTE:
            at = _next_quote(data, at + 1) + 1
        if at >= size or data[at] not in ends:
            return quote
        n_separators, n_lines = 0, 0
        for inside in range(quote, at):
            n_separators += data[inside] == separator
            if n_separators >= width:
                break
            if data[inside] == _LINE_END:
                if n_lines and n_separators < width - 1:
                    break
                n_separators, n_lines = 0, n_lines + 1
        else:
            if n_lines:
                return quote


@lean_kernel
def _next_quote(data: Bytes, at: int) -> int:
    for found in range(np.uint64(at), np.uint64(len(data))):  # unsigned, so never wrapped around
        if data[found] == _QUOTE:
            return int(np.int64(found))
    return len(data)


def _last_row_start(standard: bytes) -> int:
    """In standard CSV, a line end is between rows if an even number of quotation marks follow."""
    end, n_quotes = len(standard), 0
    while (newline := standard.rfind(b"\n", 0, end)) >= 0:
        n_quotes += standard.count(b'"', newline, end)
        if n_quotes % 2 == 0:
            break
        end = newline
    return newline + 1
