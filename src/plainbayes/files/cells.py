"""What every format gives: the names of its columns, and its cells a piece at a time."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from plainbayes.files.names import distinct, usable
from plainbayes.files.streams import Block

Columns = dict[str, pl.Series]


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
            numbers = np.arange(numbers, numbers + table.height)
        places = pl.DataFrame({"number": numbers}, schema={"number": pl.Int64})
        return cls(table, places.with_columns(prefix=pl.lit(prefix)))

    def without(self, unwanted: pl.Series, reason: str) -> "Cells":
        """Leave some rows out, and count them."""
        if not (count := int(unwanted.sum())):
            return self
        skipped = self.skipped + Counter({reason: count})
        return Cells(self.table.filter(~unwanted), self.places.filter(~unwanted), skipped)


def place(places: pl.DataFrame, row: int) -> str:
    """Where a row is, as the user's editor counts."""
    number, prefix = places.row(row)
    return prefix if number is None else f"{prefix}{number}"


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


def pieces_of(blocks: Iterable[Block], read: Callable[[str, int], Cells]) -> Iterator[Piece]:
    """`read` takes some text, and the number of its first line."""
    return (Piece(partial(read, b.text, b.line), b.done) for b in blocks if b.data)


@dataclass
class OpenFile:
    """An opened file. `pieces()` may be called any number of times."""

    name: str
    columns: list[str]
    pieces: Callable[[], Iterator[Piece]]
    separator: str | None = None
    has_header: bool = True
    declares_types: bool = False  # whether strings of digits are known to be strings
    omits_empty: bool = False  # whether a column with no values may go unmentioned
    repeated: set[str] = field(default_factory=set)  # names that several columns have
    extras: tuple[str, ...] = ()  # columns that can be kept, but are not learned from
    documents: tuple[str, ...] = ()  # the columns that are sure to be text
    label: str | None = None  # the column that the file itself marks as the label
    weight: str | None = None  # and the one that it marks as the rows' weights
    remarks: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, name: str, cells: Cells) -> "OpenFile":
        """For a file that has been read whole."""
        columns = distinct(cells.table.columns, name)[0]
        return cls(name, columns, lambda: iter([Piece.of(cells)]))

    def keep_first_piece(self) -> None:
        """Parse it now, once for all passes."""
        pieces = self.pieces
        kept = [Piece.of(piece.read(), piece.done) for piece in islice(pieces(), 1)]
        self.pieces = lambda: chain(kept, islice(pieces(), 1, None))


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


def flattened(table: pl.DataFrame) -> pl.DataFrame:
    """With nested objects as columns such as "user.age", and every name usable."""
    while nested := [name for name, dtype in table.schema.items() if dtype == pl.Struct]:
        table = table.unnest(nested, separator=".")
    return table.rename(usable) if table.columns != [*map(usable, table.columns)] else table
