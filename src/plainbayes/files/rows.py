"""The rows of some files, typed for one model, as a stream that can be gone through again."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import polars as pl

from plainbayes import limits
from plainbayes.columns.adapters import as_frame
from plainbayes.columns.frame import Frame
from plainbayes.errors import DataError
from plainbayes.files.batches import UNLABELLED, AmbiguityError, Batch, RetypeError, Typing
from plainbayes.files.cells import OpenFile, Piece
from plainbayes.files.formats import lazy_pieces
from plainbayes.files.progress import Progress, no_progress
from plainbayes.model.schema import hint
from plainbayes.model.training import Examples, examples

Result = TypeVar("Result")
_MOST_SCORES = 1 << 22  # rows × classes in a batch


class Rows:
    """A subclass says where the batches come from."""

    target: str | None = None
    weight: str | None = None  # the column of the batches' tables that holds the rows' weights
    n_classes = 1  # for each row, a caller may make this many numbers

    def __init__(self) -> None:
        self.count = 0  # how many rows the last pass gave
        self.skipped: Counter[str] = Counter()

    def _read(self) -> Iterator[tuple[Batch, float]]:
        """Each batch as it comes, and the share that is then done."""
        raise NotImplementedError

    def batches(self, progress: Progress = no_progress, stage: str = "Reading") -> Iterator[Batch]:
        """Batches of one row or more, in order. The next is read while the caller works."""
        self.count, self.skipped = 0, Counter()
        most = max(_MOST_SCORES // self.n_classes, 1)
        progress(stage, 0.0)
        for batch, done in _one_ahead(self._gathered()):
            self.count += len(batch)
            for start in range(0, len(batch), most):
                yield batch.slice(start, most) if len(batch) > most else batch
            progress(stage, done)

    def frame(self, batch: Batch) -> Frame:
        """A batch's table as the model takes it."""
        return as_frame(batch.table)

    def examples(self, batch: Batch) -> Examples:
        """With the labels and weights."""
        return examples(self.frame(batch), batch.labels, self.weight)

    def no_rows(self) -> DataError:
        """The error for when the last pass gave none."""
        if self.skipped[UNLABELLED]:
            return DataError(f"No row has a label: the column {self.target!r} is empty.")
        return DataError("There are no rows of data.")

    def remarks(self) -> list[str]:
        """What the user should hear about the last pass."""
        return [
            f"Left out {count:,} {'row' if count == 1 else 'rows'} with no label."
            if reason == UNLABELLED
            else f"Skipped {count:,} {reason} {'row' if count == 1 else 'rows'}."
            for reason, count in self.skipped.items()
        ]

    def notes(self) -> dict[str, Any]:
        """For `Model.notes`: how to read later files alike."""
        return {}

    def families(self, given: Any) -> Any:
        """The user's `families`, under the names that the batches have."""
        return given

    def _gathered(self) -> Iterator[tuple[Batch, float]]:
        """Small files go together, so that a model is guessed from enough rows."""
        waiting: list[Batch] = []
        size = 0.0
        for batch, done in self._read():
            self.skipped += batch.skipped
            if not len(batch):
                continue
            if waiting and batch.table.schema != waiting[0].table.schema:
                yield Batch.joined(waiting), done
                waiting, size = [], 0
            waiting.append(batch)
            if (size := size + batch.table.estimated_size() + 1000) > limits.PIECE_BYTES / 4:
                yield Batch.joined(waiting), done
                waiting, size = [], 0
        if waiting:
            yield Batch.joined(waiting), 1.0


class FileRows(Rows):
    """`typing_for` matches an opened file's columns with the model's."""

    def __init__(
        self, sources: Sequence[Callable[[], OpenFile]], typing_for: Callable[[OpenFile], Typing]
    ) -> None:
        super().__init__()
        self.sources, self._typing_for = sources, typing_for
        self._remarks: dict[str, None] = {}

    def remarks(self) -> list[str]:
        return [*self._remarks, *super().remarks()]

    def files(self) -> Iterator[tuple[int, OpenFile, Typing]]:
        """Each file in turn: its number, its source, and how its cells are typed."""
        for number, open_ in enumerate(self.sources):
            opened = open_()
            yield number, opened, self._typing_for(opened)
            self._remarks |= dict.fromkeys(opened.remarks)

    def _read(self) -> Iterator[tuple[Batch, float]]:
        for number, opened, typing in self.files():
            for piece in opened.pieces():
                yield (
                    settled_batch(opened, typing, piece),
                    (number + piece.done) / len(self.sources),
                )


class QueryRows(Rows):
    """The result of a polars query, which is typed already."""

    def __init__(self, query: pl.LazyFrame, target: str | None, weight: str | None = None) -> None:
        super().__init__()
        self._query, self.target, self.weight = query, target, weight
        names = query.collect_schema().names()
        if target is not None and target not in names:
            raise DataError(f"There is no label column {target!r}." + hint(target, names))

    def _read(self) -> Iterator[tuple[Batch, float]]:
        for piece in lazy_pieces(self._query, "Row ", 0):
            cells = piece.read()
            labels = pl.Series() if self.target is None else cells.table[self.target]
            table = cells.table if self.target is None else cells.table.drop(self.target)
            yield Batch(table, labels, pl.DataFrame(), cells.places), piece.done


def until_typed(work: Callable[[], Result]) -> Result:
    """Do a pass over rows again whenever a late cell has changed how a column is typed."""
    while True:
        try:
            return work()
        except RetypeError:
            continue


def settled_batch(opened: OpenFile, typing: Typing, piece: Piece) -> Batch:
    """Read a piece, looking through the whole file if need be for a cell that tells how."""
    try:
        return typing.read(piece)
    except AmbiguityError:
        for other in opened.pieces():
            try:
                typing.read(other)
                return typing.read(piece)
            except AmbiguityError:
                continue
        raise


def _one_ahead(items: Iterable[Result]) -> Iterator[Result]:
    iterator = iter(items)
    with ThreadPoolExecutor(1, thread_name_prefix="plainbayes-reader") as reader:
        coming = reader.submit(next, iterator, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, iterator, None)
            yield item
