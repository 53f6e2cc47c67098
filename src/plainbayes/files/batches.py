"""From one file's cells to a batch that a model can take."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field

import polars as pl

from plainbayes.columns.adapters import as_frame
from plainbayes.columns.values import shown
from plainbayes.errors import CellError, DataError
from plainbayes.files.cells import Cells, Columns, Piece, place
from plainbayes.files.kinds import LEVEL, Kind, Misguessed, first_codes, guess_kind
from plainbayes.files.labels import LabelTyping
from plainbayes.files.levels import Known, respelled, tidied
from plainbayes.files.notation import Ambiguous, Notation
from plainbayes.files.numbers import filled
from plainbayes.model.training import Examples, examples

UNLABELLED = "unlabelled"


class RetypeError(DataError):
    """A `Misguessed` cell, with its place."""


class AmbiguityError(DataError):
    """An `Ambiguous` cell, with its place."""


@dataclass
class Batch:
    """Typed rows. `labels` is empty if none were asked for; `kept` has cells as written."""

    table: pl.DataFrame
    labels: pl.Series
    kept: pl.DataFrame
    places: pl.DataFrame
    skipped: Counter[str] = field(default_factory=Counter)

    def __len__(self) -> int:
        return self.places.height

    def examples(self) -> Examples:
        """For `Model.learn`."""
        return examples(as_frame(self.table), self.labels)

    def located(self) -> AbstractContextManager[None]:
        """In this context, an error about a cell of the batch names its place in the file."""
        return located(self.places)

    def slice(self, start: int, length: int) -> "Batch":
        """Some of the rows."""
        table, kept = self.table.slice(start, length), self.kept.slice(start, length)
        places = self.places.slice(start, length)
        return Batch(table, self.labels.slice(start, length), kept, places)

    @classmethod
    def joined(cls, batches: Sequence["Batch"]) -> "Batch":
        """One or more batches as one."""
        if len(batches) == 1:
            return batches[0]
        return cls(
            pl.concat([batch.table for batch in batches], how="diagonal_relaxed", rechunk=True),
            pl.concat([batch.labels for batch in batches], rechunk=True),
            pl.concat([batch.kept for batch in batches], how="diagonal_relaxed"),
            pl.concat([batch.places for batch in batches]),
        )


@contextmanager
def located(places: pl.DataFrame) -> Iterator[None]:
    """Restate a CellError's row as its place."""
    try:
        yield
    except CellError as error:
        failure = {Misguessed: RetypeError, Ambiguous: AmbiguityError}.get(type(error), DataError)
        where = place(places, error.row) if error.row < places.height else "A row"
        raise failure(f"{where}, column {error.column!r}: {error.problem}") from None


@dataclass
class Typing:
    """How one file's columns are read. It can be pickled, with any piece, and used elsewhere."""

    kinds: dict[str, Kind]  # by the model's names
    names: dict[str, str]  # the file's name for each column that it has
    notation: Notation
    label: LabelTyping | None = None
    known: dict[str, Known] = field(default_factory=dict)
    keep: Sequence[str] = ()
    guessed: frozenset[str] = frozenset()  # columns whose kind a late cell may still change

    def read(self, piece: Piece) -> Batch:
        """Parse and type a piece. Rows with no label are left out, if labels are wanted."""
        cells, labels = piece.read(), pl.Series()
        if self.label:
            labels = self.label.texts(self.column(cells, self.label.name))
            if labels.has_nulls():
                cells, labels = cells.without(labels.is_null(), UNLABELLED), labels.drop_nulls()
        with located(cells.places):
            table = self.typed({name: self.column(cells, name) for name in self.kinds})
            table = table if table.width else pl.DataFrame(height=cells.places.height)
            labels = self.label.typed(labels) if self.label else labels
        kept = pl.DataFrame([self.column(cells, name) for name in self.keep])
        return Batch(table, labels, kept, cells.places, cells.skipped)

    def column(self, cells: Cells, name: str) -> pl.Series:
        """A column under the model's name; all null if this piece lacks it."""
        column = cells.table.get_column(self.names.get(name, ""), default=None)
        if column is None or column.dtype == pl.Null:
            return pl.Series(name, dtype=pl.String).extend_constant(None, cells.places.height)
        return column.alias(name)

    def typed(self, columns: Columns) -> pl.DataFrame:
        """Columns of any type, each as its kind."""
        by_kind: dict[str, Columns] = {}
        for name, column in columns.items():
            kind = self.kinds[name].name
            if kind == "empty":
                columns[name] = column.cast(pl.String).clear(len(column))
            elif column.dtype == pl.String or self._is_read_as_text(column, kind):
                group = "level" if kind in ("numeral", "boolean") else kind
                by_kind.setdefault(group, {})[name] = column.cast(pl.String)
        columns |= self._numbers(by_kind.get("number", {}))
        columns |= self.notation.dates(by_kind.get("date", {}))
        strings = self._levels(by_kind.get("level", {})) | self._texts(by_kind.get("text", {}))
        columns |= respelled(strings, self.known)
        return pl.DataFrame(list(columns.values()))

    def _is_read_as_text(self, column: pl.Series, kind: str) -> bool:
        dtype = column.dtype
        if isinstance(dtype, pl.Categorical | pl.Enum):
            return column.name not in self.guessed  # while guessing, it says "these are levels"
        if dtype.is_numeric():
            return kind == "date" or (dtype.is_integer() and kind in ("level", "numeral"))
        return dtype == pl.Boolean and kind != "number"

    def _numbers(self, columns: Columns) -> Columns:
        for name, row in first_codes(columns[n] for n in columns if n in self.guessed).items():
            self._retype(name, row, columns[name])
        try:
            return self.notation.numbers(columns, {n: self.kinds[n].unit for n in columns})
        except CellError as error:
            name = str(error.column)
            # In a file sorted by class, words may begin only now. A few are still mistakes.
            late = name in self.guessed and len(columns[name]) >= 100
            if late and guess_kind(columns[name], self.notation.reading) == LEVEL:
                self._retype(name, error.row, columns[name])
            raise

    def _retype(self, name: str, row: int, column: pl.Series) -> None:
        self.kinds[name] = LEVEL
        problem = f"{shown(column[row])} is a code among numbers. Pass --family for this column."
        raise Misguessed(name, row, problem)

    def _levels(self, columns: Columns) -> Columns:
        columns = tidied(columns, self.notation.reading.missing)
        for name, column in columns.items():
            if self.kinds[name].name == "boolean":
                columns |= respelled({name: filled(column)}, {name: Known(["True", "False"])})
            elif self.kinds[name].name == "numeral":
                columns[name] = column.str.replace(r"^(-?\d+)[.,]0+$", "${1}")
        return columns

    def _texts(self, columns: Columns) -> Columns:
        absent = ["", *self.notation.reading.missing]
        return {name: c.str.strip_chars().replace(absent, None) for name, c in columns.items()}
