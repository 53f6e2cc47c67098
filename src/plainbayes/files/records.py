"""JSON Lines, and a JSON array of objects."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain
from typing import Any

import polars as pl

from plainbayes.errors import DataError
from plainbayes.files.cells import Cells, OpenFile, Piece, flattened, pieces_of
from plainbayes.files.names import distinct, name_key, usable
from plainbayes.files.streams import Input
from plainbayes.limits import DEEPEST_NESTING, MOST_GAPS

_MOST_KEPT_PIECES = 16  # a longer file is parsed again for each pass
_KEY = re.compile(r'"([^"]*+)" ?:')
_ALL_BUT_BRACKETS = re.compile(r'(?:"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++)++')


def open_records(file: Input) -> OpenFile:
    """Keys are gathered from the whole file first, since any row may bring a new one."""
    if file.head().lstrip().startswith("["):
        rows = _loaded(file.text(), file.name, 1)
        table = _from_objects(enumerate(rows, 1), f"{file.name}, item ")
        if not table.width:
            raise DataError(f"{file.name} is empty.")
        opened = OpenFile.of(file.name, Cells.numbered(table, f"{file.name}, item ", 1))
        return replace(opened, omits_empty=True)
    keys: dict[str, None] = {}
    kept: list[Piece] = []
    for number, block in enumerate(file.blocks()):
        cells = _cells(file.name, block.text, block.line)
        keys |= dict.fromkeys(cells.table.columns)
        kept = [*kept, Piece.of(cells, block.done)] if number < _MOST_KEPT_PIECES else []
    if not keys:
        raise DataError(f"{file.name} is empty.")

    def pieces() -> Iterator[Piece]:
        return iter(kept or pieces_of(file.blocks(), partial(_cells, file.name)))

    return OpenFile(file.name, distinct(list(keys), file.name)[0], pieces, omits_empty=True)


def _cells(file: str, text: str, first: int) -> Cells:
    lines = [(n, line) for n, line in enumerate(text.split("\n"), first) if line.strip()]
    table = pl.DataFrame()
    if _suits_polars([line for _, line in lines]):
        with suppress(pl.exceptions.PolarsError):
            table = flattened(pl.read_ndjson(text.encode(), infer_schema_length=None))
    if table.height != len(lines):  # Python's parser takes NaN and mixed types, and names the line
        table = _from_objects(((n, _loaded(line, file, n)) for n, line in lines), f"{file}, line ")
    return Cells.numbered(_one_spelling(table), f"{file}, line ", [n for n, _ in lines])


def _suits_polars(lines: list[str]) -> bool:
    """It takes gigabytes for rows that are nested deep, or that share few of many keys."""
    some = lines[:: len(lines) // 1000 + 1]
    keys = _KEY.findall("".join(some))
    if len(set(keys)) > 500 and len(set(keys)) * len(some) > 20 * len(keys):
        return False
    has_many = (line for line in lines if line.count("{") + line.count("[") > DEEPEST_NESTING)
    return not any(_depth(line) > 3 for line in chain(some, has_many))


def _depth(text: str) -> int:
    steps = (1 if mark in "[{" else -1 for mark in _ALL_BUT_BRACKETS.sub("", text))
    return max(accumulate(steps), default=0)


def _loaded(text: str, file: str, line: int) -> Any:
    if text.count("{") + text.count("[") > DEEPEST_NESTING and _depth(text) > DEEPEST_NESTING:
        raise DataError(
            f"{file}, line {line}, is nested deeper than the limit of {DEEPEST_NESTING} levels."
        )
    try:
        return json.loads(text, strict=False)
    except ValueError as error:
        line += getattr(error, "lineno", 1) - 1
        raise DataError(
            f"{file}, line {line}, is not JSON: {getattr(error, 'msg', error)}. "
            "JSON Lines has one whole object on each line."
        ) from None


def _from_objects(rows: Iterator[tuple[int, Any]], prefix: str) -> pl.DataFrame:
    flat = []
    for number, row in rows:
        if not isinstance(row, dict):
            raise DataError(f'{prefix}{number}, is not an object such as {{"age": 39}}.')
        flat.append(dict(_leaves(row, "")))
    file = prefix.rpartition(",")[0]
    keys = distinct(list({key: None for row in flat for key in row}), file)[0]
    if len(flat) * len(keys) - sum(map(len, flat)) > MOST_GAPS:
        raise DataError(
            f"The rows of {file} share so few keys that over {MOST_GAPS:,} cells, the limit, are "
            "empty. If the keys are words, give each row's as a list."
        )
    return pl.DataFrame([_column(key, [row.get(key) for row in flat]) for key in keys])


def _leaves(row: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        elif value == value:  # NaN is no value
            yield usable(prefix + key), value


def _column(name: str, values: list[Any]) -> pl.Series:
    if all(value is None or isinstance(value, list) for value in values) and any(values):
        tokens = [value and [_text(token) for token in value] for value in values]
        return pl.Series(name, tokens, pl.List(pl.String))
    return pl.Series(name, [_text(value) for value in values], pl.String)


def _text(value: Any) -> str | None:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # half an emoji cannot be held
    return None if value is None else json.dumps(value, ensure_ascii=False)


def _one_spelling(table: pl.DataFrame) -> pl.DataFrame:
    """Keys such as "Age" and "age" are one column if no row has both."""
    first: dict[str, str] = {}
    for name in table.columns:
        same = first.setdefault(name_key(name), name)
        if same != name and (table[same].is_null() | table[name].is_null()).all():
            table = table.with_columns(table[same].fill_null(table[name])).drop(name)
    return table
