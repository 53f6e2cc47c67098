"""What every format gives: the names of its columns, and its cells a piece at a time."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from plainbayes import limits
from plainbayes.errors import DataError
from plainbayes.files.streams import Block, Input

FILE, LABEL = "file", "label"  # the columns that a file's own name and its class go by
UNNAMED = "Unnamed: "  # and the position from 0, as pandas has it
# So much of a file that is slow to parse stays in memory. The rest is parsed again for each pass.
MOST_KEPT_PIECES = 16
# A byte order mark that once passed through another encoding is left as "?" or "ï»¿".
_DECORATION = re.compile(r"^(\?|ï»¿|#)+|[\s_]+|(?<=\w)[-.](?=\w)")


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
        """With places such as "sales.csv, line 7". `numbers` is one for each row, or the first."""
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
        """For cells that have been read already."""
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

    def keep_first_piece(self, count: int = 1) -> None:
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
    """polars renames a column called "", and takes "^a$" for a pattern. A space stops both."""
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
    """With nested objects as columns such as "user.age", and every name usable."""
    while nested := [name for name, dtype in table.schema.items() if dtype == pl.Struct]:
        table = table.unnest(nested, separator=".")
    table.columns = [*map(usable, table.columns)]
    return table


Columns = dict[str, pl.Series]


def first_matches(
    columns: Sequence[pl.Series], test: Callable[[pl.Series], pl.Series]
) -> dict[str, int]:
    """For each of these equally long columns in which a cell passes the test, the first such row.

    They are tested end to end, because polars compiles a pattern anew for each column.

    >>> first_matches([pl.Series("a", [1, 2]), pl.Series("b", [3, 0])], lambda cells: cells < 1)
    {'b': 1}
    """
    if not columns or not len(columns[0]):
        return {}
    passed = test(pl.concat(columns)).fill_null(False).to_numpy().reshape(len(columns), -1)
    found = np.flatnonzero(passed.any(axis=1)).tolist()
    return {columns[j].name: int(passed[j].argmax()) for j in found}
