"""The rows of some files, as a source."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from plainbayes.base.arrays import one_ahead
from plainbayes.errors import AmbiguousCell, DataError
from plainbayes.files.cells import Columns, OpenFile, Piece, Wanted, place
from plainbayes.files.flags import ReadOptions
from plainbayes.files.opening import open_file
from plainbayes.files.streams import Input
from plainbayes.sources.cell_typing import (
    UNLABELLED,
    TypedCells,
    Typing,
    in_large_pieces,
    label_texts,
)
from plainbayes.sources.source import Batch, Roles, Source
from plainbayes.values.adapters import as_frame
from plainbayes.values.frame import Frame
from plainbayes.values.notation import Notation
from plainbayes.values.written import Dialect

NOTES = (
    "files"  # our key in `Model.notes`: the columns of the training file, and if it had a header
)


class FileSource(Source):
    """A subclass matches each opened file's columns with the model's."""

    def __init__(
        self, inputs: Sequence[Input], options: ReadOptions, wanted: Wanted, notation: Notation
    ) -> None:
        super().__init__(Roles())
        self.inputs, self.options, self.wanted = inputs, options, wanted
        self.first = open_file(inputs[0], wanted, options)
        self.skipped: Counter[str] = Counter()  # in the last pass
        label_case = options.label_case or notation.label_case
        self._notation = replace(notation.with_missing(options.missing), label_case=label_case)
        self._remarks: dict[str, None] = {}

    def _typing(self, opened: OpenFile) -> Typing:
        raise NotImplementedError

    def files(self) -> Iterator[tuple[OpenFile, Typing, Callable[[Piece], float]]]:
        """Each file in turn, how its cells are typed, and the share done after a piece of it."""
        for number, file in enumerate(self.inputs):
            opened = open_file(file, self.wanted, self.options) if number else self.first
            yield opened, self._typing(opened), partial(_share, number, len(self.inputs))
            self._remarks |= dict.fromkeys(opened.remarks)

    def remarks(self) -> list[str]:
        skipped = [
            f"Left out {count:,} {'row' if count == 1 else 'rows'} with no label."
            if reason == UNLABELLED
            else f"Skipped {count:,} {reason} {'row' if count == 1 else 'rows'}."
            for reason, count in self.skipped.items()
        ]
        return [*self._remarks, *skipped]

    def no_rows(self, message: str = "") -> DataError:
        if self.skipped[UNLABELLED]:
            return DataError(f"No row has a label: the column {self.roles.target!r} is empty.")
        return DataError("There are no rows of data.")

    def _read(self) -> Iterator[Batch]:
        """The next piece is read while the caller works."""
        self.skipped = Counter()
        for cells, done in one_ahead(self._typed_pieces()):
            self.skipped += cells.skipped
            yield as_batch(cells, self.roles, self._frame(cells.table), done)

    def _typed_pieces(self) -> Iterator[tuple[TypedCells, float]]:
        for opened, typing, share in self.files():
            for piece in opened.pieces():
                yield settled(opened, typing, piece), share(piece)

    def _frame(self, table: pl.DataFrame) -> Frame:
        return as_frame(table)

    def _dialect(self, opened: OpenFile, notation: Notation) -> Dialect:
        return Dialect(notation, opened.separator, self.options.decimal, self.options.dates)

    def _heads(self, names: Sequence[str]) -> Iterator[Columns]:
        """These columns of the labelled rows, as the files have them, about a piece at a time."""

        def tables() -> Iterator[pl.DataFrame]:
            for opened, typing, _ in self.files():
                for cells in (piece.read() for piece in opened.pieces()):
                    table = pl.DataFrame([typing.column(cells, name) for name in names])
                    labels = label_texts(typing.column(cells, self.roles.target), self._notation)
                    yield table.filter(labels.is_not_null()) if labels.has_nulls() else table

        return in_large_pieces(tables())


def as_batch(cells: TypedCells, roles: Roles, frame: Any = None, done: float = 1.0) -> Batch:
    """`frame` is the cells' table, unless the model needs it otherwise."""
    roles = roles if roles.target is None else roles._replace(target=cells.labels)
    roles = roles._replace(weight=cells.weights) if roles.weight is None else roles
    frame = frame or as_frame(cells.table)
    return Batch(frame, roles, partial(place, cells.places), done, cells.kept, is_from_file=True)


def settled(opened: OpenFile, typing: Typing, piece: Piece) -> TypedCells:
    """Read a piece, looking through the whole file if need be for a cell that tells how."""
    try:
        return typing.read(piece)
    except DataError as doubt:
        for other in opened.pieces() if isinstance(doubt.__cause__, AmbiguousCell) else ():
            try:
                typing.read(other)
                return typing.read(piece)
            except DataError as error:
                if not isinstance(error.__cause__, AmbiguousCell):
                    raise
        raise


def _share(number: int, n_files: int, piece: Piece) -> float:
    return (number + piece.done) / n_files
