"""The kinds of columns that no model has typed yet, from the first rows that have values."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import polars as pl

from plainbayes import limits
from plainbayes.files.batches import Typing
from plainbayes.files.cells import Columns, OpenFile
from plainbayes.files.flags import ReadOptions
from plainbayes.files.kinds import EMPTY, LEVEL, NUMBER, Kind, first_codes, guess_kind
from plainbayes.files.labels import label_texts


def heads(
    sources: Sequence[Callable[[], OpenFile]],
    typing_for: Callable[[OpenFile], Typing],
    names: Sequence[str],
    target: str | None,
) -> Iterator[Columns]:
    """These columns of the labelled rows, as the files have them, about a piece at a time."""
    waiting: list[pl.DataFrame] = []
    size = 0.0
    for open_ in sources:
        opened = open_()
        typing = typing_for(opened)
        for piece in opened.pieces():
            cells = piece.read()
            table = pl.DataFrame([typing.column(cells, name) for name in names])
            if target is not None:
                labels = label_texts(typing.column(cells, target), typing.notation.reading)
                table = table.filter(labels.is_not_null()) if labels.has_nulls() else table
            waiting.append(table)
            size += table.estimated_size() + 20_000
            if size > limits.PIECE_BYTES / 4 and any(table.height for table in waiting):
                yield _joined(waiting)
                waiting, size = [], 0
    if waiting:
        yield _joined(waiting)


def guess_kinds(
    names: Iterable[str], heads: Iterable[Columns], reading: ReadOptions, declared: bool
) -> dict[str, Kind]:
    """Reads on only while some column has had no values."""
    kinds = dict.fromkeys(names, EMPTY)
    for columns in heads:
        fresh = {n: guess_kind(columns[n], reading, declared) for n in kinds if kinds[n] == EMPTY}
        codes = first_codes(columns[name] for name in fresh if fresh[name] == NUMBER)
        kinds |= fresh | dict.fromkeys(codes, LEVEL)
        if EMPTY not in kinds.values():
            break
    return kinds


def _joined(tables: list[pl.DataFrame]) -> Columns:
    if len(tables) == 1:
        return tables[0].to_dict()
    columns = {}
    for name in tables[0].columns:
        parts = [table[name] for table in tables]
        dtypes = {part.dtype for part in parts if part.count()}
        if len(dtypes) > 1 and any(dtype.is_nested() for dtype in dtypes):
            columns[name] = next(part for part in parts if part.dtype.is_nested())
        else:
            dtype = dtypes.pop() if len(dtypes) == 1 else pl.String
            columns[name] = pl.concat([part.cast(dtype) for part in parts])
    return columns
