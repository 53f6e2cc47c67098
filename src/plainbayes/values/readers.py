"""A reader for each kind of column. `value` says what one value means, and `column` does the same
for many, by looking closely only at those that may change."""

import math
import re
from collections.abc import Hashable
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from itertools import repeat
from numbers import Real
from typing import Any

import numpy as np

from plainbayes.base.arrays import Array, Ints
from plainbayes.errors import CellError, CellTypeError, UnreadableCell
from plainbayes.values.column import Column, DateColumn, NumberColumn
from plainbayes.values.kinds import NO_LEVEL, Kind, Notation
from plainbayes.values.near_matches import TRUTHS, Known, level_key, nearest, tidy
from plainbayes.values.single import is_missing, level_text, shown
from plainbayes.values.strings import Strings
from plainbayes.values.vocabulary import Vocabulary
from plainbayes.values.written_times import MOST_HOURS, hours

_ZERO_FRACTION = re.compile(r"(-?\d+)[.,]0+")
_SPACES = [chr(code) for code in range(0x3001) if chr(code).isspace()]
_HEAD = 4096  # rows
_FEW = 24  # so many strings are quicker to read than to sift


class Reader:
    """Leaves values as they are."""

    def __init__(self, kind: Kind, notation: Notation) -> None:
        self.kind, self.notation = kind, notation

    def value(self, value: Any, name: Hashable, known: Known) -> Any:
        """What a value means: None if it is missing."""
        return value

    def column(self, column: Column, name: Hashable, known: Known) -> Column:
        """A column of what each value means."""
        return column


class _NumberReader(Reader):
    def __init__(self, kind: Kind, notation: Notation) -> None:
        super().__init__(kind, notation)
        self._marks, self._has_commas = notation.numeric_marks(kind), notation.has_commas(kind)

    def value(self, value: Any, name: Hashable, known: Known) -> Any:
        if isinstance(value, str):
            try:
                value = float("" if self._has_commas else value)
            except ValueError:
                (value,) = _parsed(name, [value], self)
        return None if self._marks and isinstance(value, Real) and value in self._marks else value

    def column(self, column: Column, name: Hashable, known: Known) -> Column:
        if type(column) is NumberColumn and not self._marks:
            return column
        numbers = None
        if isinstance(column, NumberColumn | DateColumn) or not self._has_commas:
            try:
                numbers = column.numbers()
            except CellError as error:
                if isinstance(error, CellTypeError):
                    raise
        if numbers is None:
            values = _parsed(name, column.values(slice(0, len(column))), self)
            numbers = Column(column.name, values).numbers()
        if self._marks:
            numbers = np.where(np.isin(numbers, self._marks), math.nan, numbers)
        return NumberColumn(column.name, numbers)


class _DateReader(Reader):
    def value(self, value: Any, name: Hashable, known: Known) -> Any:
        value = _written(value)
        if not isinstance(value, str):
            return value
        if value.strip() not in self.notation.missing:
            with suppress(ValueError):
                return datetime.fromisoformat(value.strip())
        return _parsed(name, [value], self)[0]

    def column(self, column: Column, name: Hashable, known: Known) -> Column:
        every = slice(0, len(column))
        if isinstance(column, DateColumn):
            return column
        if not self.notation.missing:
            with suppress(CellError):
                return DateColumn(column.name, column.dates(every))
        values = _parsed(name, [*map(_written, column.values(every))], self)
        return DateColumn(column.name, Column(column.name, values).dates(every))


class _ClockReader(Reader):
    """A number is taken for hours already."""

    def value(self, value: Any, name: Hashable, known: Known) -> Any:
        return self._hours(value, name, 0)

    def column(self, column: Column, name: Hashable, known: Known) -> Column:
        every, rows = slice(0, len(column)), np.arange(len(column))
        if column.kind in ("string", "category"):
            texts, which = _distinct_levels(column, every)
            values: list[Any] = texts.to_list()
        else:
            values, which = column.values(every), rows
        first = np.zeros(len(values), int)
        first[which[::-1]] = rows[::-1]
        read = [*map(self._hours, values, repeat(name), first.tolist())]
        return NumberColumn(column.name, np.array(read, float)[which])

    def _hours(self, value: Any, name: Hashable, row: int) -> float | None:
        text = "" if is_missing(value) else str(value).strip()
        if text not in self.notation.missing and (found := hours(text)) is not None:
            return found
        if text.lower() in self.notation.no_values():
            return None
        if isinstance(value, Real) and 0 <= float(value) < MOST_HOURS:
            return float(value)
        flags = "Correct it, or pass it to --missing if it means no value."
        raise UnreadableCell(name, row, f"{shown(value)} is not a time such as 14:05.", flags)


class _TextReader(Reader):
    """A blank document is missing, as an empty cell is."""

    @cached_property
    def _marks(self) -> set[str]:
        return {"", *self.notation.missing}

    @cached_property
    def _edge_bytes(self) -> Array:
        """Whether a mark or a space may begin with each byte, and whether one may end with it."""
        table = np.zeros((2, 256), bool)
        for text in filter(None, [*_SPACES, *self._marks]):
            encoded = text.encode(errors="replace")
            table[0, encoded[0]] = table[1, encoded[-1]] = True
        return table

    def value(self, value: Any, name: Hashable, known: Known) -> Any:
        return None if isinstance(value, str) and value.strip() in self._marks else value

    def column(self, column: Column, name: Hashable, known: Known) -> Column:
        return column if column.kind == "tokens" else _ReadColumn(column, self, name, known)

    def strings(self, texts: Strings, name: Hashable, known: Known) -> Strings:
        """`value` for each."""
        if len(texts.spans) <= (_FEW // 6 if name in known.levels else _FEW):
            suspects = np.flatnonzero(texts.spans[:, 0] >= 0)
        else:
            suspects = np.flatnonzero(
                (texts.spans[:, 0] >= 0) & self._may_change(texts, name, known)
            )
        if not len(suspects):
            return texts
        before = texts.take(suspects).to_list()
        after = [self.value(text, name, known) for text in before]
        changed = [
            at for at, (old, new) in enumerate(zip(before, after, strict=True)) if old != new
        ]
        return (
            texts.replaced(suspects[changed], [after[at] for at in changed]) if changed else texts
        )

    def _may_change(self, texts: Strings, name: Hashable, known: Known) -> Array:
        first, last, is_empty = self._edges(texts)
        return first & last | is_empty

    def _edges(self, texts: Strings) -> tuple[Array, Array, Array]:
        starts, stops = texts.spans.T
        data = texts.data if len(texts.data) else np.zeros(1, np.uint8)
        first, last = data.take(starts, mode="clip"), data.take(stops - 1, mode="clip")
        return self._edge_bytes[0].take(first), self._edge_bytes[1].take(last), starts == stops


class _LevelReader(_TextReader):
    """A known level stands as it is. Any other value is tidied, and may then match one."""

    @cached_property
    def _marks(self) -> set[str]:
        return {*NO_LEVEL, *self.notation.missing}

    def value(self, value: Any, name: Hashable, known: Known) -> Any:
        text = value if type(value) is str else level_text(value, name, 0)
        levels = known.levels.get(name)
        if text is None or (levels is not None and text in levels):
            return value
        read = self._tidy(text)
        may_match = levels is not None and not known.is_exact and levels.has_near_matches
        if levels and read and may_match and (read == text or read not in levels):
            read = nearest(read, levels.with_key, self.kind.name == "numeral")
        return value if read == text else read

    def column(self, column: Column, name: Hashable, known: Known) -> Column:
        if type(column) is NumberColumn and not self.notation.missing:
            plain = "boolean" if column.source.dtype == bool else "numeral"
            if self.kind.name == plain:
                return column
        return _ReadColumn(column, self, name, known)

    def _tidy(self, text: str) -> str | None:
        if (text := tidy(text)) in self._marks:
            return None
        if self.kind.name == "boolean":
            if text.lower() in self.notation.no_values():
                return None
            return str(TRUTHS.get(level_key(text), text))
        whole = self.kind.name == "numeral" and _ZERO_FRACTION.fullmatch(text)
        return self._tidy(whole[1]) if whole else text

    def _may_change(self, texts: Strings, name: Hashable, known: Known) -> Array:
        levels = known.levels.get(name)
        unseen = ~levels.holds(texts) if levels else np.ones(len(texts.spans), bool)
        may_match = levels is not None and levels.has_near_matches and not known.is_exact
        if may_match or self.kind.name != "level" or texts.data.max(initial=0) >= 128:
            return unseen
        first, last, is_empty = self._edges(texts)
        return unseen & (first | last | is_empty)


class _ReadColumn(Column):
    """Levels or documents, read a block at a time. Each distinct level is read once."""

    def __init__(self, source: Column, reader: _TextReader, name: Hashable, known: Known) -> None:
        super().__init__(source.name, source)
        self._reader, self._as = reader, (name, known)

    @cached_property
    def kind(self) -> Any:
        return self.source.kind

    def take(self, rows: Ints | slice) -> Column:
        return _ReadColumn(self.source.take(rows), self._reader, *self._as)

    def values(self, rows: slice) -> list[Any]:
        return self._read(self.source.values(rows))

    @cached_property
    def sample(self) -> list[Any]:
        read = [value for value in self._read(self.source.sample) if value is not None]
        return read or super().sample

    def _read(self, values: list[Any]) -> list[Any]:
        value, (name, known) = self._reader.value, self._as
        texts = {text: value(text, name, known) for text in {v for v in values if type(v) is str}}
        return [texts[v] if type(v) is str else value(v, name, known) for v in values]

    def sizes(self) -> Ints:
        return self.source.sizes()

    def numbers(self) -> Array:
        return self.source.numbers()

    def strings(self, rows: slice) -> Strings:
        if not isinstance(self._reader, _LevelReader):
            return self._reader.strings(self.source.strings(rows), *self._as)
        texts, which = self.levels(rows)
        return texts.take(which)

    def levels(self, rows: slice) -> tuple[Strings, Ints]:
        texts, which = self.source.levels(rows)
        if which is None and len(self) > 4 * _HEAD and self._usual:
            which = self._usual[0].find(texts)
            if which.min() >= 0 or not np.diff(texts.spans[which < 0]).any():
                return self._usual[1], which
            which = None
        if which is None:
            texts, which = Vocabulary.distinct(texts)
        return self._reader.strings(texts, *self._as), which

    @cached_property
    def _usual(self) -> tuple[Vocabulary, Strings] | None:
        """The levels of the first rows, and as read; None if as many more rows bring others."""
        usual, sizes = Vocabulary(), set()
        for rows in slice(0, _HEAD), slice(_HEAD, 2 * _HEAD):
            usual.add(self.source.strings(rows))
            sizes.add(usual.size)
        if len(sizes) > 1:
            return None
        return usual, self._reader.strings(usual.strings_and_gap(), *self._as)


def reader_for(kind: Kind, notation: Notation) -> Reader:
    """The reader of a kind of column."""
    readers = {
        "number": _NumberReader,
        "date": _DateReader,
        "clock": _ClockReader,
        "text": _TextReader,
        "verbatim": Reader,
    }
    return readers.get(kind.name, _LevelReader)(kind, notation)


def _distinct_levels(column: Column, rows: slice) -> tuple[Strings, Ints]:
    texts, which = column.levels(rows)
    return Vocabulary.distinct(texts) if which is None else (texts, which)


def _written(value: Any) -> Any:
    """A date kept as a number, such as 20240331, as a file would have it."""
    is_number = isinstance(value, Real) and not is_missing(value) and float(value).is_integer()
    return str(int(value)) if is_number else value


def _parsed(name: Hashable, values: list[Any], reader: Reader) -> list[Any]:
    if not any(isinstance(value, str) for value in values):
        return values
    from plainbayes.values.dialect import parsed  # polars, which most callers never need

    return parsed(name, values, reader.kind, reader.notation)
