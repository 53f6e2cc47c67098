"""A reader for each kind of column.

A reader's `value` says what one value means, and its `column` says the same of many. Readers never
change, and never look at a value's neighbours, so a row has the same answer in any batch.
"""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Ints, blocks
from plainbayes.errors import CellError, UnreadableCell
from plainbayes.limits import MOST_NEAR_MATCHED
from plainbayes.values.column import (
    ALL,
    Column,
    DateColumn,
    NumberColumn,
    is_missing,
    level_text,
    plain_number,
    shown,
)
from plainbayes.values.labels import KnownClasses
from plainbayes.values.notation import (
    BOOLEAN,
    LEVEL,
    NO_LEVEL,
    NUMERAL,
    TRUTHS,
    Kind,
    Notation,
    hours,
    level_key,
    nearest,
    tidy,
)
from plainbayes.values.strings import Strings, Vocabulary

_MOST_HOURS = 100  # a timetable or a stopwatch may run past 24
_ZERO_FRACTION = re.compile(r"(-?\d+)[.,]0+")
_SPACES = [chr(code) for code in range(0x3001) if chr(code).isspace()]


class KnownLevels:
    """One column's levels: a view of a tally, which stays true as the model learns and forgets.

    `cells` has the counts. Without them, every level in the vocabulary is known.
    """

    def __init__(self, vocabulary: Vocabulary, group: int, cells: Any) -> None:
        self._vocabulary, self._group, self._cells = vocabulary, np.array([group], np.int32), cells
        self._ids: dict[str, int] = {}  # of the levels that single rows have asked about
        self._by_key: dict[str, set[int]] = {}
        self._n_keyed = 0

    def __len__(self) -> int:
        if self._cells is None:
            return len(self._ids_from(0))
        return int(self._cells.distinct[self._group[0]])

    def __contains__(self, text: str) -> bool:
        if (found := self._ids.get(text)) is None:
            found = self._find(Strings.of([text])).item()
            if found < 0:
                return False
            self._ids[text] = found
        return self._cells is None or self._cells.rows.item(found, 1) > 0

    @property
    def has_near_matches(self) -> bool:
        """Whether other spellings are matched. Very many levels are too many to index."""
        return 0 < len(self) <= MOST_NEAR_MATCHED

    def holds(self, texts: Strings) -> Array:
        """Whether each text is a level."""
        return self._are_held(self._find(texts))

    def totals(self, texts: Strings) -> Array:
        """The weight of the rows that have each text."""
        if self._cells is None:
            return np.zeros(len(texts.spans))
        return self._cells.key_totals(self._find(texts))

    def texts(self) -> list[str]:
        """All the levels, but for a tuned model's stand-in for a gap."""
        return [text for text in self._held(self._ids_from(0)) if text != "\0"]

    def with_key(self, key: str) -> list[str]:
        """The levels that have this `level_key`."""
        # Threads may do this at once. They write the same entries, so they need no lock.
        if (size := self._vocabulary.size) > self._n_keyed:
            fresh = self._ids_from(self._n_keyed)
            for level, text in zip(fresh.tolist(), self._vocabulary.texts(fresh), strict=True):
                self._by_key.setdefault(level_key(text), set()).add(level)
            self._n_keyed = size
        return self._held(np.array([*self._by_key[key]])) if key in self._by_key else []

    def _find(self, texts: Strings) -> Ints:
        return self._vocabulary.find(texts, self._group)

    def _ids_from(self, first: int) -> Ints:
        groups = self._vocabulary.groups[first : self._vocabulary.size]
        return first + np.flatnonzero(groups == self._group)

    def _held(self, ids: Ints) -> list[str]:
        return self._vocabulary.texts(ids[self._are_held(ids)])

    def _are_held(self, ids: Ints) -> Array:
        return (ids >= 0) & (self._cells is None or self._cells.rows[ids, 1] > 0)


class Known(NamedTuple):
    """What a model holds, that values are matched with. If `is_exact`, only to the letter."""

    levels: Mapping[Hashable, KnownLevels] = {}
    classes: KnownClasses = KnownClasses([])
    is_exact: bool = False
    new_levels: defaultdict[Hashable, dict[str, str]] | None = None

    def for_batch(self) -> "Known":
        """For one batch to be learned as if row by row: what is new keeps its first spelling."""
        return self._replace(classes=self.classes.for_batch(), new_levels=defaultdict(dict))

    def matches_near(self, name: Hashable) -> bool:
        """Whether a value of this column may be matched to a level that is spelled otherwise."""
        return not self.is_exact and name in self.levels and self.levels[name].has_near_matches


NOTHING_KNOWN = Known()


@dataclass(frozen=True, eq=False)
class Reader:
    """Reads a column that is verbatim, by leaving its values as they are."""

    kind: Kind
    notation: Notation

    @cached_property
    def _gap_texts(self) -> set[str]:
        """The strings that stand for no value."""
        return {"", *self.notation.missing}

    def is_gap(self, value: Any) -> bool:
        """Whether a value is missing, which takes less work to tell than what it means."""
        return value.strip() in self._gap_texts if isinstance(value, str) else is_missing(value)

    def value(self, value: Any, name: Hashable, known: Known) -> Any:
        """What a value in the column `name` means: None if it is missing."""
        return value

    def column(self, column: Column, name: Hashable, known: Known) -> Column:
        """A column of what each value means."""
        return column


class _ParsingReader(Reader):
    """Parses what is plainly written in Python, and all the rest together."""

    @cached_property
    def _gap_texts(self) -> set[str]:
        return self.notation.no_values()

    def is_gap(self, value: Any) -> bool:
        return str(value).strip().lower() in self._gap_texts  # as None, NaN, NA and NaT are

    def value(self, value: Any, name: Hashable, known: Known) -> Any:
        try:
            return self._plain(value)
        except ValueError:
            return self._others([value], name)[0]

    def _parsed(self, column: Column, name: Hashable) -> Column:
        values, others = column.values(), [None] * len(column)
        plain = cache(self._plain) if set(map(type, values)) == {str} else self._plain
        for row, value in enumerate(values):
            try:
                values[row] = plain(value)
            except ValueError:
                values[row], others[row] = None, value
        if any(other is not None for other in others):
            pairs = zip(values, self._others(others, name), strict=True)
            values = [value if other is None else other for value, other in pairs]
        return Column(column.name, values)

    def _plain(self, value: Any) -> Any:
        """What a value means. Raises ValueError if it is left to `_others`."""
        raise NotImplementedError

    def _others(self, values: list[Any], name: Hashable) -> list[Any]:
        """Each value in the model's style, or in the other style if only that makes sense of it."""
        from plainbayes.values.written import Written

        texts = [level_text(value, name, 0) or "" for value in values]
        written = Written.of(texts, self.kind, self.notation, name)
        return written.read(self.notation.style(self.kind), is_strict=False).to_list()


class _NumberReader(_ParsingReader):
    @cached_property
    def _gap_numbers(self) -> list[float]:
        return self.notation.numeric_marks(self.kind)

    def is_gap(self, value: Any) -> bool:
        return super().is_gap(value) or (isinstance(value, Real) and value in self._gap_numbers)

    def value(self, value: Any, name: Hashable, known: Known) -> Any:
        if isinstance(value, str):
            value = super().value(value, name, known)
        return None if self._gap_numbers and self.is_gap(value) else value

    def column(self, column: Column, name: Hashable, known: Known) -> Column:
        numbers = self._numbers(column, name)
        if self._gap_numbers:
            numbers = np.where(np.isin(numbers, self._gap_numbers), math.nan, numbers)
        return column if numbers is column.source else NumberColumn(column.name, numbers)

    def _numbers(self, column: Column, name: Hashable) -> Array:
        if isinstance(column, (NumberColumn, DateColumn)):
            return column.numbers()
        if not self.notation.has_commas(self.kind):
            with suppress(CellError):
                return column.numbers()
        return self._parsed(column, name).numbers()

    def _plain(self, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if self.is_gap(value):
            return None
        if self.notation.has_commas(self.kind):
            raise ValueError(value)
        return plain_number(value)


class _DateReader(_ParsingReader):
    def column(self, column: Column, name: Hashable, known: Known) -> Column:
        if isinstance(column, DateColumn):
            return column
        return DateColumn(column.name, self._parsed(column, name).dates(slice(0, len(column))))

    def _plain(self, value: Any) -> Any:
        if isinstance(value, Real) and value % 1 == 0:  # such as 20240331
            value = f"{int(float(value))}"
        if not isinstance(value, str):
            return value
        return None if self.is_gap(value) else datetime.fromisoformat(value.strip())


class _ClockReader(_ParsingReader):
    """Reads times of day as hours. A number is taken for hours already."""

    def column(self, column: Column, name: Hashable, known: Known) -> Column:
        return NumberColumn(column.name, self._parsed(column, name).numbers())

    def _plain(self, value: Any) -> Any:
        if self.is_gap(value):
            return None
        if isinstance(value, Real) and 0 <= float(value) < _MOST_HOURS:
            return float(value)
        if (found := hours(str(value).strip())) is None:
            raise ValueError(value)
        return found

    def _others(self, values: list[Any], name: Hashable) -> list[Any]:
        flags = "Correct it, or pass it to --missing if it means no value."
        row = next(row for row, value in enumerate(values) if value is not None)
        raise UnreadableCell(name, row, f"{shown(values[row])} is not a time such as 14:05.", flags)


class _TextReader(Reader):
    """Reads documents. A blank one is missing, as an empty cell is."""

    def value(self, value: Any, name: Hashable, known: Known) -> Any:
        return None if isinstance(value, str) and value.strip() in self._gap_texts else value

    def column(self, column: Column, name: Hashable, known: Known) -> Column:
        return _ReadColumn(column, self, name, known)

    def strings(self, texts: Strings, name: Hashable, known: Known) -> Strings:
        """What each text means. Only those that may change are made Python strings."""
        suspects = np.flatnonzero(self._may_change(texts, name, known) & (texts.spans[:, 0] >= 0))
        changed = {}
        for position, text in zip(suspects.tolist(), texts.take(suspects).to_list(), strict=True):
            if (read := self.value(text, name, known)) != text:
                changed[position] = read
        return texts.replaced(np.array([*changed]), [*changed.values()]) if changed else texts

    def _may_change(self, texts: Strings, name: Hashable, known: Known) -> Array:
        return self._odd_edges(texts) == 2

    def _odd_edges(self, texts: Strings) -> Array:
        """How many of each text's first and last bytes could be those of a space or a gap."""
        starts, stops = texts.spans.T
        data = texts.data if len(texts.data) else np.zeros(1, np.uint8)
        first, last = data.take(starts, mode="clip"), data.take(stops - 1, mode="clip")
        return np.where(starts == stops, 2, self._edges[0].take(first) + self._edges[1].take(last))

    @cached_property
    def _edges(self) -> Array:
        """1 for each byte that a gap or a space begins with, and for each that one ends with."""
        table = np.zeros((2, 256), np.int8)
        for text in filter(None, [*_SPACES, *self._gap_texts]):
            encoded = text.encode(errors="replace")
            table[0, encoded[0]] = table[1, encoded[-1]] = 1
        return table


class _LevelReader(_TextReader):
    """A known level stands as it is. Any other value is tidied, and may then match one."""

    @cached_property
    def _gap_texts(self) -> set[str]:
        return {*NO_LEVEL, *self.notation.missing}

    def value(self, value: Any, name: Hashable, known: Known) -> Any:
        text = value if type(value) is str else level_text(value, name, 0)
        levels = known.levels.get(name)
        if text is None or (levels is not None and text in levels):
            return value
        read = self._tidy(text)
        if read and levels and known.matches_near(name) and (read == text or read not in levels):
            new = None if known.new_levels is None else known.new_levels[name]
            read = nearest(read, levels.with_key, new, self.kind == NUMERAL)
        return value if read == text else read

    def column(self, column: Column, name: Hashable, known: Known) -> Column:
        is_plain = isinstance(column, NumberColumn) and not self.notation.missing
        if is_plain and self.kind == (BOOLEAN if column.source.dtype == bool else NUMERAL):
            return column
        read = _ReadLevels(column, self, name, known)
        if known.new_levels is not None and known.matches_near(name):
            for rows in blocks(len(column), 1 << 16):  # in order, before threads can take any
                read.levels(rows)
        return read

    def _tidy(self, text: str) -> str | None:
        if (text := tidy(text)) in self._gap_texts:
            return None
        if self.kind == BOOLEAN:
            is_gap = text.lower() in self.notation.no_values()
            return None if is_gap else str(TRUTHS.get(level_key(text), text))
        whole = self.kind == NUMERAL and _ZERO_FRACTION.fullmatch(text)
        return self._tidy(whole[1]) if whole else text

    def _may_change(self, texts: Strings, name: Hashable, known: Known) -> Array:
        levels = known.levels.get(name)
        unseen = ~levels.holds(texts) if levels else np.ones(len(texts.spans), bool)
        if known.matches_near(name) or self.kind != LEVEL or texts.data.max(initial=0) >= 128:
            return unseen
        return unseen & (self._odd_edges(texts) > 0)


class _ReadColumn(Column):
    """Documents, which are read a block at a time."""

    def __init__(self, source: Column, reader: _TextReader, name: Hashable, known: Known) -> None:
        super().__init__(source.name, source)
        self._reader, self._context = reader, (name, known)

    @cached_property
    def stored(self) -> Any:
        return self.source.stored

    @cached_property
    def sample(self) -> list[Any]:
        read = [value for value in self._read(self.source.sample) if value is not None]
        return read or super().sample

    def take(self, rows: Ints | slice) -> Column:
        return type(self)(self.source.take(rows), self._reader, *self._context)

    def values(self, rows: slice = ALL) -> list[Any]:
        return self._read(self.source.values(rows))

    def _read(self, values: list[Any]) -> list[Any]:
        def read(value: Any) -> Any:
            return self._reader.value(value, *self._context)

        read_text = cache(read)
        return [read_text(value) if type(value) is str else read(value) for value in values]

    def sizes(self) -> Ints:
        return self.source.sizes()

    def numbers(self) -> Array:
        return self.source.numbers()

    def strings(self, rows: slice) -> Strings:
        return self._reader.strings(self.source.strings(rows), *self._context)


class _ReadLevels(_ReadColumn):
    """Levels, of which each distinct one in a block is read once."""

    def strings(self, rows: slice) -> Strings:
        texts, which = self.levels(rows)
        return texts.take(which)

    def levels(self, rows: slice) -> tuple[Strings, Ints]:
        texts, which = self.source.distinct(rows)
        return self._reader.strings(texts, *self._context), which


_READERS = {
    "number": _NumberReader,
    "date": _DateReader,
    "clock": _ClockReader,
    "text": _TextReader,
    "verbatim": Reader,
}


def reader_for(kind: Kind, notation: Notation) -> Reader:
    """The reader of a kind of column."""
    return _READERS.get(kind.name, _LevelReader)(kind, notation)


def read_column(column: Column, kind: Kind, notation: Notation) -> Column:
    """What each value of a column means, where there are no levels to match it with."""
    return reader_for(kind, notation).column(column, column.name, NOTHING_KNOWN)
