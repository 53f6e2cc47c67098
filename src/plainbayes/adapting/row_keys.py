"""The keys of a row that corrections can weigh: its words, its levels, and cells of its numbers.

They depend on the row alone, so they serve a model that was tuned on one row as well as any.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints, frozen
from plainbayes.compiling import lean_kernel
from plainbayes.families.date import date_parts
from plainbayes.families.family import Family
from plainbayes.families.text import Text
from plainbayes.values.frame import Frame, Names
from plainbayes.values.notation import date_value, level_text, number_value
from plainbayes.values.strings import Strings
from plainbayes.words.disguises import Lexicon
from plainbayes.words.tokenizer import Tokens

# A cell holds the floats that begin with the same bits, so no data is needed to lay cells out.
# A number lies in five, from one that spans a factor of 16 to one that spans under 1%.
_DROPPED_BITS = (54, 52, 50, 48, 45)
_NUDGE = 1 << 20  # of every border, off the round numbers, where a database might round otherwise
_SMALLEST = 2.0**-100  # any number below it is in the cell of zero
_CELL_BYTES = 4
_KEYS_A_VALUE = {"level": 1, "number": len(_DROPPED_BITS), "date": 2}
Lexicons = Sequence[Lexicon | None]


class Keys(NamedTuple):
    """Row r has `strings[bounds[r]:bounds[r + 1]]`, where a missing string is no key."""

    kind: str
    strings: Strings
    columns: Ints  # the position of each string's column, or one for all
    bounds: Ints
    amount: float  # how much each counts; 0 for words, which share out a document's


class KeyReader:
    """Reads the keys of a model's groups of columns. `names` has all its columns, in order."""

    def __init__(self, groups: Sequence[tuple[Family, Names]], names: Names) -> None:
        position = {name: j for j, name in enumerate(names)}
        n_values = sum(len(some) for family, some in groups if not isinstance(family, Text))
        self.groups = [
            GroupKeys(family, some, [position[name] for name in some], (n_values or 1) ** -0.5)
            for family, some in groups
        ]
        self.are_words = np.zeros(len(names), bool)  # by column
        self.are_words[[group.columns[0] for group in self.groups if group.text]] = True

    def of_rows(self, frames: Sequence[Frame], rows: slice) -> list[Keys]:
        """From each group's columns, as the schema has read them."""
        each = zip(self.groups, frames, strict=True)
        return [keys for group, frame in each for keys in group.of_rows(frame, rows)]

    def of_row(self, each: Sequence[Sequence[Any]]) -> list[Keys]:
        """From each group's values in one row."""
        return [keys for some in map(GroupKeys.of_row, self.groups, each) for keys in some]


class GroupKeys:
    """Reads the keys of one group. `levels`, `numbers` and `dates` are positions in it."""

    def __init__(self, family: Family, names: Names, columns: list[int], amount: float) -> None:
        """`columns` has its positions in the model. One key for a value counts by `amount`."""
        self.names, self.columns, self._amount = names, np.array(columns, np.int32), amount
        self.text = family if isinstance(family, Text) else None
        kinds = [] if self.text else family.column_kinds(len(names))
        self.levels, self.numbers, self.dates = (
            [j for j, kind in enumerate(kinds) if kind == wanted] for wanted in _KEYS_A_VALUE
        )
        # For each column but a text: the amounts of a value's keys, summed.
        self.sizes = amount * np.sqrt([_KEYS_A_VALUE.get(kind, 0) for kind in kinds])

    def of_rows(self, frame: Frame, rows: slice, lexicon: Lexicon | None = None) -> list[Keys]:
        """From the group's columns. With a lexicon, disguised words are read as known ones."""
        if self.text:
            return [self._words(self.text.tokens_in(frame, rows, lexicon)[0])]
        found = []
        for j in self.levels:
            texts, which = frame.column(j).levels(rows)
            found.append(self.of_levels(texts if which is None else texts.take(which), [j]))
        if self.numbers:
            if self not in frame.memo:
                frame.memo[self] = [frame.column(j).numbers() for j in self.numbers]
            numbers = np.stack([column[rows] for column in frame.memo[self]], 1, dtype=np.float64)
            found.append(self.of_numbers(numbers, self.numbers))
        return found + [
            self.of_dates(date_parts(frame.column(j).dates(rows)), j) for j in self.dates
        ]

    def of_row(self, values: Sequence[Any], lexicon: Lexicon | None = None) -> list[Keys]:
        """`of_rows`, from the values in one row."""
        found, names = [], self.names
        if self.text:
            return [self._words(self.text.row_tokens(names, values, lexicon)[0])]
        if self.levels:
            texts = [level_text(values[j], names[j], 0) for j in self.levels]
            found.append(self.of_levels(Strings.of(texts), self.levels))
        if self.numbers:
            numbers = [number_value(values[j], names[j], 0) for j in self.numbers]
            found.append(self.of_numbers(np.array([numbers]), self.numbers))
        for j in self.dates:
            dates = np.array([date_value(values[j], names[j], 0)], "datetime64[s]")
            found.append(self.of_dates(date_parts(dates), j))
        return found

    def of_levels(self, texts: Strings, positions: list[int]) -> Keys:
        """From the texts of these columns, row after row."""
        return self._keys("level", texts, self.columns[positions], len(positions))

    def of_numbers(self, numbers: Floats, positions: list[int]) -> Keys:
        """From the (rows, columns) numbers of these columns."""
        n_cells = numbers.size * len(_DROPPED_BITS)
        data, spans = np.zeros(_CELL_BYTES * n_cells + 16, np.uint8), np.empty((n_cells, 2), int)
        owners = np.empty(n_cells, np.int32)
        _write_cells(numbers, self.columns[positions], data, spans, owners)
        return self._keys("number", Strings(frozen(data), spans), owners, len(positions))

    def of_dates(self, parts: Floats, position: int) -> Keys:
        """From one column's `date_parts`.

        The month is left out: it would mislead about the later ones, which were never seen.
        """
        codes = (2 * parts[:, 1:] + [0, 1]).ravel()
        texts = Strings.from_integers(np.nan_to_num(codes), np.isnan(codes))
        return self._keys("date", texts, self.columns[[position]], 1)

    def _keys(self, kind: str, texts: Strings, columns: Ints, n_values: int) -> Keys:
        bounds = np.arange(0, len(texts.spans) + 1, n_values * _KEYS_A_VALUE[kind])
        return Keys(kind, texts, columns, bounds, self._amount / math.sqrt(_KEYS_A_VALUE[kind]))

    def _words(self, tokens: Tokens) -> Keys:
        return Keys("text", tokens.strings, self.columns[:1], tokens.bounds, 0.0)


def cell_borders(cells: Strings) -> Floats:
    """Both ends of each of these cells, in order."""
    first, *digits = cells.packed()[0].reshape(-1, _CELL_BYTES).astype(np.int64).T
    dropped = np.take(_DROPPED_BITS, first // 2)
    cell = sum(digit << 7 * place for place, digit in enumerate(digits))
    ends = (np.array([cell, cell + 1]) << dropped).clip(_NUDGE) - _NUDGE
    borders = np.maximum(ends.view(np.float64), _SMALLEST) * np.where(first % 2, -1, 1)
    return np.unique([*borders.ravel(), -_SMALLEST, _SMALLEST])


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
