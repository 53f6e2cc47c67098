"""From one file's cells to a batch. Numbers and dates are parsed here, where the file's own dialect
is known. Other strings go on as they are, for the schema to read."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import polars as pl

from plainbayes.errors import CellError
from plainbayes.files.cells import Cells, Columns, Piece, place
from plainbayes.sources.cell_guessing import Kinds, first_codes, guess_cells
from plainbayes.sources.label_typing import LabelTyping
from plainbayes.sources.source import ReadAgain, located
from plainbayes.values.dialect import Dialect
from plainbayes.values.kinds import LEVEL, NUMBER, Kind

UNLABELLED = "unlabelled"


class TypedCells(NamedTuple):
    """`labels` is empty if none were asked for; `kept` has cells as they were written."""

    table: pl.DataFrame
    labels: pl.Series
    kept: pl.DataFrame
    places: pl.DataFrame
    skipped: Counter[str]
    weights: pl.Series | None  # those that the file itself gives its rows


@dataclass
class Typing:
    """How one file's columns are read. It can be pickled, with any piece, and used elsewhere."""

    kinds: Kinds  # by the model's names
    names: Mapping[str, str]  # the file's name for each column that it has
    dialect: Dialect
    label: LabelTyping | None = None
    keep: Sequence[str] = ()
    guessed: frozenset[Hashable] = field(default_factory=frozenset)  # a late cell may change these
    weight: str | None = None  # the file's own column of weights

    def read(self, piece: Piece) -> TypedCells:
        """Parse and type a piece. Rows with no label are left out, if labels are wanted."""
        cells, labels = piece.read(), pl.Series()
        if self.label:
            with located(partial(place, cells.places)):
                labels = self.label.typed(self.column(cells, self.label.name))
            if labels.has_nulls():
                cells, labels = cells.without(labels.is_null(), UNLABELLED), labels.drop_nulls()
        with located(partial(place, cells.places), has_flags=True):
            columns = self._typed({name: self.column(cells, name) for name in self.kinds})
            weights = self._weights(cells)
        table = pl.DataFrame(columns) if columns else pl.DataFrame(height=cells.places.height)
        kept = pl.DataFrame([self.column(cells, name) for name in self.keep])
        return TypedCells(table, labels, kept, cells.places, cells.skipped, weights)

    def column(self, cells: Cells, name: str) -> pl.Series:
        """A column under the model's name; all null if this piece lacks it."""
        column = cells.table.get_column(self.names.get(name, ""), default=None)
        if column is None or column.dtype == pl.Null:
            return pl.Series(name, dtype=pl.String).extend_constant(None, cells.places.height)
        return column.alias(name)

    def _weights(self, cells: Cells) -> pl.Series | None:
        if not (self.label and (name := self.weight)):
            return None
        written = {name: cells.table[name]}
        is_typed = written[name].dtype != pl.String
        return (written if is_typed else self.dialect.numbers(written, {name: NUMBER}))[name]

    def _typed(self, columns: Columns) -> list[pl.Series]:
        written: dict[str, Columns] = {"number": {}, "date": {}}
        kinds: dict[str, Kind] = {}
        for name, column in columns.items():
            if (kind := self.kinds[name]) is None:
                columns[name] = pl.Series(name, dtype=pl.String).extend_constant(None, len(column))
            elif kind.name in written and column.dtype == pl.String:
                written[kind.name][name], kinds[name] = column, kind
        columns |= self._numbers(written["number"], kinds)
        return [*(columns | self.dialect.dates(written["date"], kinds)).values()]

    def _numbers(self, columns: Columns, kinds: dict[str, Kind]) -> Columns:
        for name in first_codes(columns[name] for name in columns if name in self.guessed):
            raise self._has_levels(name)
        try:
            return self.dialect.numbers(columns, kinds)
        except CellError as error:
            name = str(error.column)
            # In a file sorted by class, words may begin only now. A few are still mistakes.
            is_late = name in self.guessed and len(columns[name]) >= 100
            if is_late and guess_cells(columns[name], self.dialect.model) == LEVEL:
                raise self._has_levels(name) from None
            raise

    def _has_levels(self, name: str) -> ReadAgain:
        self.kinds[name] = LEVEL
        return ReadAgain(f"Column {name!r} has codes among its numbers.")
