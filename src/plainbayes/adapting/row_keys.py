"""The keys of a row that corrections can weigh: its words, its levels, and cells of its numbers.

They depend on the row alone, so they serve a model that was tuned on one row as well as any.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints, frozen
from plainbayes.compiling import lean_kernel
from plainbayes.families.date import PARTS, date_parts
from plainbayes.families.family import Family
from plainbayes.families.text import Text
from plainbayes.values.frame import Frame, Names
from plainbayes.values.single import date_value, level_text, number_value
from plainbayes.values.strings import Strings
from plainbayes.words.lexicon import Lexicon
from plainbayes.words.tokenizer import Tokens

# A cell holds the floats that begin with the same bits, so no data is needed to lay cells out.
# A number lies in five, from one that spans a factor of 16 to one that spans under 1%.
_DROPPED_BITS = (54, 52, 50, 48, 45)
_NUDGE = 1 << 20  # of every border, off the round numbers, where a database might round otherwise
_SMALLEST = 2.0**-100  # any number below it is in the cell of zero
_CELL_BYTES = 4
DATE_PARTS = ("weekday", "hour")  # a month would mislead about the later ones, which it never saw
Lexicons = Sequence[Lexicon | None]  # one for each group


class Keys(NamedTuple):
    """Row r has `strings[bounds[r]:bounds[r + 1]]`, where a missing string is no key."""

    kind: str
    strings: Strings
    columns: Ints  # the position of each string's column, or one for all
    bounds: Ints
    amount: float  # how much each counts; 0 for words, which share out a document's


class KeyReader:
    """Reads the keys of a model's groups of columns. `names` has all its columns, in order."""

    def __init__(self, groups: Iterable[tuple[Family, Names]], names: Names) -> None:
        position = {name: j for j, name in enumerate(names)}
        self.groups = [_Group(family, own, [position[n] for n in own]) for family, own in groups]
        self.are_words = np.zeros(len(names), bool)  # by column
        self.are_words[[group.columns[0] for group in self.groups if group.text]] = True
        n_values = sum(len(group.names) for group in self.groups if not group.text)
        self._amount = 1 / math.sqrt(n_values or 1)
        self.sizes = np.zeros(len(names))  # by column: the amounts of a value's keys, summed
        for group in self.groups:
            for places, n_keys in zip(
                (group.levels, group.numbers, group.dates),
                (1, len(_DROPPED_BITS), len(DATE_PARTS)),
                strict=True,
            ):
                self.sizes[group.columns[places]] = self._amount * math.sqrt(n_keys)

    def of_rows(self, frames: Sequence[Frame], rows: slice, lexicons: Lexicons = ()) -> list[Keys]:
        """From each group's columns, as the schema has read them. Learning gives no lexicons."""
        found, n_rows = [], rows.stop - rows.start
        for group, frame, lexicon in zip_longest(self.groups, frames, lexicons):
            if group.text:
                found.append(group.words_of(frame, rows, lexicon))
            for j in group.levels:
                texts, which = frame.column(j).levels(rows)
                texts = texts if which is None else texts.take(which)
                found.append(self.of_levels(texts, group.columns[[j]], n_rows))
            if group.numbers:
                if self not in frame.memo:
                    frame.memo[self] = [frame.column(j).numbers() for j in group.numbers]
                numbers = np.stack([own[rows] for own in frame.memo[self]], 1, dtype=np.float64)
                found.append(self.of_numbers(numbers, group.columns[group.numbers]))
            for j in group.dates:
                found.append(self.of_dates(frame.column(j).dates(rows), group.columns[[j]]))
        return found

    def of_row(self, each: Sequence[Sequence[Any]], lexicons: Lexicons = ()) -> list[Keys]:
        """`of_rows`, from each group's values in one row."""
        found = []
        for group, values, lexicon in zip_longest(self.groups, each, lexicons):
            names = group.names
            if group.text:
                found.append(group.words(group.text.row_tokens(names, values, lexicon)[0]))
            if group.levels:
                texts = Strings.of([level_text(values[j], names[j], 0) for j in group.levels])
                found.append(self.of_levels(texts, group.columns[group.levels], 1))
            if group.numbers:
                numbers = [number_value(values[j], names[j], 0) for j in group.numbers]
                found.append(self.of_numbers(np.array([numbers]), group.columns[group.numbers]))
            for j in group.dates:
                dates = np.array([date_value(values[j], names[j], 0)], "datetime64[s]")
                found.append(self.of_dates(dates, group.columns[[j]]))
        return found

    def of_levels(self, texts: Strings, columns: Ints, n_rows: int) -> Keys:
        """From the texts of each row in turn."""
        return Keys("level", texts, columns, _bounds(n_rows, len(columns)), self._amount)

    def of_numbers(self, numbers: Floats, columns: Ints) -> Keys:
        """From (rows, columns) numbers."""
        n_cells = numbers.size * len(_DROPPED_BITS)
        data, spans = np.zeros(_CELL_BYTES * n_cells + 16, np.uint8), np.empty((n_cells, 2), int)
        owners = np.empty(n_cells, np.int32)
        _write_cells(numbers, columns, data, spans, owners)
        bounds = _bounds(len(numbers), len(columns) * len(_DROPPED_BITS))
        amount = self._amount / math.sqrt(len(_DROPPED_BITS))
        return Keys("number", Strings(frozen(data), spans), owners, bounds, amount)

    def of_dates(self, dates: Array, column: Ints) -> Keys:
        """From one column's dates."""
        return self.of_date_parts(date_parts(dates)[:, [*map(PARTS.index, DATE_PARTS)]], column)

    def of_date_parts(self, parts: Floats, column: Ints) -> Keys:
        """From (rows, DATE_PARTS) codes, NaN where there is none."""
        codes = (parts * len(DATE_PARTS) + np.arange(len(DATE_PARTS))).ravel()
        texts = Strings.from_integers(np.nan_to_num(codes), np.isnan(codes))
        amount = self._amount / math.sqrt(len(DATE_PARTS))
        return Keys("date", texts, column, _bounds(len(parts), len(DATE_PARTS)), amount)


class _Group:
    """`levels`, `numbers` and `dates` say where among the group's columns those are."""

    def __init__(self, family: Family, names: Names, columns: list[int]) -> None:
        self.names, self.columns = names, np.array(columns, np.int32)
        self.text = family if isinstance(family, Text) else None
        kinds = [] if self.text else family.column_kinds(len(names))
        self.levels, self.numbers, self.dates = (
            [j for j, own in enumerate(kinds) if own == kind]
            for kind in ("level", "number", "date")
        )

    def words_of(self, frame: Frame, rows: slice, lexicon: Lexicon | None) -> Keys:
        """For a group that is a text."""
        assert self.text
        return self.words(self.text.tokens_in(frame, rows, lexicon)[0])

    def words(self, tokens: Tokens) -> Keys:
        """Its tokens as keys."""
        return Keys("text", tokens.strings, self.columns[:1], tokens.bounds, 0.0)


def cell_borders(cells: Strings) -> Floats:
    """Both ends of each of these cells, in order."""
    first, *digits = cells.packed()[0].reshape(-1, _CELL_BYTES).astype(np.int64).T
    dropped, cell = (
        np.take(_DROPPED_BITS, first // 2),
        sum(d << 7 * i for i, d in enumerate(digits)),
    )
    ends = (np.array([cell, cell + 1]) << dropped).clip(_NUDGE) - _NUDGE
    borders = np.maximum(ends.view(np.float64), _SMALLEST) * np.where(first % 2, -1, 1)
    return np.unique([*borders.ravel(), -_SMALLEST, _SMALLEST])


def _bounds(n_rows: int, width: int) -> Ints:
    return np.arange(0, n_rows * width + 1, width)


@lean_kernel
def _write_cells(numbers: Floats, columns: Ints, data: Array, spans: Ints, owners: Ints) -> None:
    """A cell's text is its width and sign, and then its bits, seven to a character."""
    i = 0
    for row in range(numbers.shape[0]):
        for j in range(numbers.shape[1]):
            x = numbers[row, j] if not abs(numbers[row, j]) < _SMALLEST else 0.0
            bits = np.float64(abs(x)).view(np.int64) + _NUDGE
            for width in range(len(_DROPPED_BITS)):
                start, cell = _CELL_BYTES * i, bits >> _DROPPED_BITS[width]
                data[start] = 2 * width + (x < 0)
                for digit in range(_CELL_BYTES - 1):
                    data[start + 1 + digit] = (cell >> 7 * digit) & 127
                spans[i, 0], spans[i, 1] = (start, start + _CELL_BYTES) if x == x else (-1, -1)
                owners[i] = columns[j]
                i += 1
