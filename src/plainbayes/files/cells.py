"""What every format gives: the names of its columns, and its cells a piece at a time.

A CSV file and a sheet are laid out for people, so their header is found here, and their rows that
are no data.
"""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import islice, takewhile
from typing import Any, NamedTuple

import polars as pl

from plainbayes import limits
from plainbayes.errors import DataError
from plainbayes.files.flags import ReadOptions
from plainbayes.files.streams import Block, Input
from plainbayes.values.notation import MARKS
from plainbayes.values.written import cleaned, parsed

FILE, LABEL = "file", "label"  # the columns that a file's own name and its class go by
UNNAMED = "Unnamed: "  # and the position from 0, as pandas has it
# So much of a file that is slow to parse stays in memory. The rest is parsed again for each pass.
MOST_KEPT_PIECES = 16
# A byte order mark that once passed through another encoding is left as "?" or "ï»¿".
_DECORATION = re.compile(r"^(\?|ï»¿|#)+|[\s_]+|(?<=\w)[-.](?=\w)")
Row = Sequence[str]
HEAD_ROWS = 100  # the header is looked for among this many
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|合计|总计)\s*[:：]?")
# Unicode's spaces, and the byte order mark of a file that was joined on to another.
_BLANKS = (
    " \t\n\v\f\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000\ufeff"
)


class Wanted(NamedTuple):
    """What the reader of a file is looking for."""

    names: Sequence[str] = ()  # the header is the row that has these
    layouts: Sequence[Sequence[str]] = ()  # the columns that a file with no header may hold
    headerless: bool = False  # whether the model's own file had no header
    document: str | None = None  # the model's one text column, which a plain file may hold
    target: str | None = None
    classes: Sequence[str] = ()  # the model's, case-folded

    def label_beside(self, *others: str) -> str:
        """The name for a label that has none in its file, beside columns of these names."""
        if (label := self.target or LABEL) in others:
            raise DataError(f"The label of these rows cannot be called {label!r}. Use {LABEL!r}.")
        return label


@dataclass
class Cells:
    """Rows as the file has them. `places` says where each is; `skipped` counts the others."""

    table: pl.DataFrame
    places: pl.DataFrame
    skipped: Counter[str] = field(default_factory=Counter)

    @classmethod
    def numbered(cls, table: pl.DataFrame, prefix: str, numbers: Any) -> "Cells":
        """Cells placed as in "a.csv, line 7". `numbers` has one for each row, or is the first."""
        if isinstance(numbers, int):
            numbers = range(numbers, numbers + table.height)
        places = pl.DataFrame({"number": numbers}, schema={"number": pl.Int64})
        return cls(table, places.select(pl.lit(prefix), "number"))

    def without(self, unwanted: pl.Series, reason: str) -> "Cells":
        """Leave some rows out, and count them."""
        if not unwanted.any():
            return self
        skipped = self.skipped + Counter({reason: int(unwanted.sum())})
        return Cells(self.table.filter(~unwanted), self.places.filter(~unwanted), skipped)


def place(places: pl.DataFrame, row: int) -> str:
    """Where a row is, as the user's editor counts."""
    return "".join(map(str, places.row(row)))


class Piece(NamedTuple):
    """Part of a file, which can be pickled and read elsewhere. `done` is the share up to here.

    It holds its content and never a path, which on another machine may name another file.
    """

    read: Callable[[], Cells]
    done: float

    @classmethod
    def of(cls, cells: Cells, done: float = 1.0) -> "Piece":
        """A piece of cells that have been read already."""
        return cls(partial(copy, cells), done)


def pieces_of(blocks: Iterable[Block], parse: Callable[..., Cells], *how: Any) -> Iterator[Piece]:
    """A piece for each block, whose cells are `parse(block, *how)`."""
    return (Piece(partial(parse, block, *how), block.done) for block in blocks)


@dataclass
class OpenFile:
    """An opened file. `pieces()` may be called any number of times."""

    file: Input
    columns: list[str]
    pieces: Callable[[], Iterable[Piece]]
    separator: str | None = None
    has_header: bool = True
    declares_types: bool = True  # whether strings of digits are known to be strings
    omits_empty: bool = False  # whether a column with no values may go unmentioned
    repeated: set[str] = field(default_factory=set)  # names that several columns have
    extras: Sequence[str] = ()  # columns that can be kept, but are not learned from
    documents: Sequence[str] = ()  # the columns that are sure to be text
    label: str | None = None  # the column that the file itself marks as the label
    weight: str | None = None  # and the one that it marks as the rows' weights

    def __post_init__(self) -> None:
        # The same list, since a remark may come only far into a folder.
        self.name, self.remarks = self.file.name, self.file.remarks

    def keep_pieces(self, count: int = 1) -> None:
        """Parse the first `count` pieces now, once for all passes."""
        unparsed = self.pieces
        kept = [Piece.of(piece.read(), piece.done) for piece in islice(unparsed(), count)]

        def pieces() -> Iterator[Piece]:
            yield from kept
            if len(kept) == count:
                yield from islice(unparsed(), count, None)

        self.pieces = pieces


@lru_cache(1 << 16)
def name_key(name: str) -> str:
    """What two spellings of a column's name share.

    >>> name_key(" Bill Length"), name_key("bill_length"), name_key("?编号")
    ('billlength', 'billlength', '编号')
    """
    return _DECORATION.sub("", unicodedata.normalize("NFKC", name).strip().casefold()) or name


def matched(wanted: Iterable[str], names: Sequence[str], file: str) -> dict[str, str]:
    """For each wanted column that is among `names`, however it is spelled, its name there."""
    wanted = list(wanted)
    exact = set(names).intersection(wanted)
    spellings = defaultdict(list)
    for name in names:
        if name not in exact:
            spellings[name_key(name)].append(name)
    found = {}
    for name in wanted:
        like = [name] if name in exact else spellings.pop(name_key(name), [])
        if len(like) > 1:
            raise DataError(f"In {file}, both {like[0]!r} and {like[1]!r} could be {name!r}.")
        if like:
            found[name] = like[0]
    return found


def usable(name: str) -> str:
    """A name that polars neither replaces, as it does "", nor takes for a pattern, as "^a$"."""
    return f"{name} " if re.fullmatch(r"(?s)\*?|\^.*\$", name) else name


def distinct(names: Iterable[str], file: str) -> tuple[list[str], set[str]]:
    """Names that a frame can have, and those that stood more than once."""
    seen: Counter[str] = Counter()
    unique = []
    for number, name in enumerate(map(usable, names), 1):
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name} (column {number})")
    if len(unique) > limits.MOST_COLUMNS:
        raise DataError(f"{file} has too many columns; the limit is {limits.MOST_COLUMNS:,}.")
    return unique, {name for name, count in seen.items() if count > 1}


def flattened(table: pl.DataFrame) -> pl.DataFrame:
    """The table with nested objects as columns such as "user.age", and every name usable."""
    while nested := [name for name, dtype in table.schema.items() if dtype == pl.Struct]:
        table = table.unnest(nested, separator=".")
    table.columns = [*map(usable, table.columns)]
    return table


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
    """The cells without the rows that only a reader's eye needs. Every column holds strings.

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
            values = parsed(cleaned(column), mark)
            last, above = values[-1] or 0, float(values[:-1].sum())
            # Further down a long file, the rows at hand are only part of the sum.
            exceeds = not from_top and 0 < above < last
            matches = exceeds or math.isclose(last, above, rel_tol=1e-4)
            if last and matches and last not in values[:-1]:  # a lone 1 among zeros proves nothing
                return True
    return False
