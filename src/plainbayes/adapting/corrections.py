"""The evidence that a model has learned from its errors, beside that of its counts.

Corrections belong to a row's *keys*: its words, its levels, and cells of its numbers and dates.
Those depend on the row alone, so they serve a model that was tuned on one row as well as any.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from plainbayes.adapting import steps
from plainbayes.adapting.steps import ERROR, ERRORS, FITTED, JUDGED, RATE, ROWS, SCALE, SQUARES
from plainbayes.base.arrays import Array, Bytes, Floats, Ints, frozen, grown
from plainbayes.base.codec import Shape, Within, decode, require
from plainbayes.compiling import lean_kernel
from plainbayes.families.date import date_parts
from plainbayes.families.family import Family
from plainbayes.families.text import Text
from plainbayes.limits import MOST_CORRECTED_CELLS
from plainbayes.values.column import date_value, level_text, number_value
from plainbayes.values.frame import Frame, Names
from plainbayes.values.strings import Strings, Vocabulary
from plainbayes.words.cut import Bags, drop_repeats
from plainbayes.words.disguises import Lexicon
from plainbayes.words.tokenizer import Tokens

# A cell holds the floats that begin with the same bits, so no data is needed to lay cells out.
# A number lies in five, from one that spans a factor of 16 to one that spans under 1%.
_DROPPED_BITS = (54, 52, 50, 48, 45)
_NUDGE = 1 << 20  # of every border, off the round numbers, where a database might round otherwise
_SMALLEST = 2.0**-100  # any number below it is in the cell of zero
_CELL_BYTES = 4
_KEYS_A_VALUE = {"level": 1, "number": len(_DROPPED_BITS), "date": 2}

# From some words or levels and their columns, to the number of typical rows counted with each.
RowsWith = Callable[[Strings, Ints], Floats]
_FEW_ROWS, _GENTLE_RATE = 20, 0.15
_NONE_UNDONE = np.zeros(0, np.int64)


class Keys(NamedTuple):
    """Row r has `strings[bounds[r]:bounds[r + 1]]`, where a missing string is no key."""

    kind: str
    strings: Strings
    columns: Ints  # the position of each string's column, or one for all
    bounds: Ints
    amount: float  # how much each counts; 0 for words, which share out a document's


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
        """The keys of some rows. With a lexicon, disguised words are read as known ones."""
        if self.text:
            return [self.words(self.text.tokens_in(frame, rows, lexicon)[0])]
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
        """The keys of one row, from the group's values in it."""
        found, names = [], self.names
        if self.text:
            return [self.words(self.text.row_tokens(names, values, lexicon)[0])]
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
        """The keys of these columns' levels, which come row after row."""
        return self._keys("level", texts, self.columns[positions], len(positions))

    def of_numbers(self, numbers: Floats, positions: list[int]) -> Keys:
        """The keys of these columns' (rows, columns) numbers."""
        n_cells = numbers.size * len(_DROPPED_BITS)
        data, spans = np.zeros(_CELL_BYTES * n_cells + 16, np.uint8), np.empty((n_cells, 2), int)
        owners = np.empty(n_cells, np.int32)
        _write_cells(numbers.ravel(), self.columns[positions], data, spans, owners)
        return self._keys("number", Strings(frozen(data), spans), owners, len(positions))

    def of_dates(self, parts: Floats, position: int) -> Keys:
        """The keys of one column's `date_parts`.

        The month is left out: it would mislead about the later ones, which were never seen.
        """
        codes = (2 * parts[:, 1:] + [0, 1]).ravel()
        texts = Strings.from_integers(np.nan_to_num(codes), np.isnan(codes))
        return self._keys("date", texts, self.columns[[position]], 1)

    def _keys(self, kind: str, texts: Strings, columns: Ints, n_values: int) -> Keys:
        bounds = np.arange(0, len(texts.spans) + 1, n_values * _KEYS_A_VALUE[kind])
        return Keys(kind, texts, columns, bounds, self._amount / math.sqrt(_KEYS_A_VALUE[kind]))

    def words(self, tokens: Tokens) -> Keys:
        """A text's tokens as keys."""
        return Keys("text", tokens.strings, self.columns[:1], tokens.bounds, 0.0)


class Taught(NamedTuple):
    """Rows to learn from or, without what the counts say of them, to take back."""

    keys: list[Keys]
    labels: Ints
    weights: Floats  # in typical rows
    counted: steps.Counted | None
    rows_with: RowsWith


@dataclass(frozen=True)
class Lesson:
    """The sums of some keys after a change, and the steps that it took or undid."""

    text: Bytes  # of the keys, end to end
    lengths: Annotated[Ints, Shape("keys")]
    columns: Annotated[NDArray[np.int32], Shape("keys"), Within(0, "columns")]
    sums: Annotated[Floats, Shape("keys", "sums")]
    state: Annotated[Floats, Shape(steps.STATE_SIZE)]
    steps: Annotated[Floats, Shape("steps", "step")]
    undone: Annotated[Ints, Shape("undone"), Within(0, "kept")]

    @cached_property
    def keys(self) -> Strings:
        """The words, levels and cells that the sums belong to."""
        return Strings.unpacked(self.text, self.lengths)

    def for_classes(self, positions: Ints, n_classes: int) -> Self:
        """The lesson for other classes. `positions` places each present one there, or is -1."""

        def moved(array: Floats, first: int) -> Floats:
            result = np.zeros((len(array), first + n_classes))
            result[:, :first] = array[:, :first]
            result[:, first + positions[positions >= 0]] = array[:, first:][:, positions >= 0]
            return result

        state = self.state.copy()
        if (run_class := int(state[steps.RUN_CLASS])) in range(len(positions)):
            state[steps.RUN_CLASS] = positions[run_class]
        sums, taken = moved(self.sums, ERRORS), moved(self.steps, ERROR)
        return replace(self, sums=sums, state=state, steps=taken)


class Corrections:
    """A key is an id in `vocabulary`, whose groups are the positions of the model's columns."""

    def __init__(
        self, groups: Sequence[tuple[Family, Names]], names: Names, n_classes: int, n_fitted: float
    ) -> None:
        """Start with none, for a model of these columns that holds `n_fitted` typical rows."""
        position = {name: j for j, name in enumerate(names)}
        n_values = sum(len(some) for family, some in groups if not isinstance(family, Text))
        self.groups = [
            GroupKeys(family, some, [position[name] for name in some], (n_values or 1) ** -0.5)
            for family, some in groups
        ]
        self._are_words = np.zeros(len(names), bool)  # by column
        self._are_words[[group.columns[0] for group in self.groups if group.text]] = True
        self.n_classes = n_classes
        self.vocabulary = Vocabulary()
        self.sums = np.zeros((64, ERRORS + n_classes))
        self.latest = steps.LatestSteps(n_classes)
        rate = steps.FIRST_RATE
        # A well-fitted table starts gently. Its keys are in most rows, so chance errors move all.
        if n_fitted > _FEW_ROWS and not self._are_words.any():
            rate = max(rate * _FEW_ROWS / n_fitted, _GENTLE_RATE)
        self.state = np.zeros(steps.STATE_SIZE)
        self.state[[SCALE, RATE, FITTED]] = 1, rate, n_fitted

    @property
    def scale(self) -> float:
        """What the evidence of the counts is multiplied by."""
        return self.state.item(SCALE)

    def row_keys(self, values: Sequence[Sequence[Any]]) -> list[Keys]:
        """The keys of one row, from each group's values."""
        return list(chain.from_iterable(map(GroupKeys.of_row, self.groups, values)))

    def add(self, bags: Bags, scores: Floats) -> None:
        """Add the evidence of these keys to (rows, classes) scores."""
        steps.add_evidence(bags, self.sums, self.state.item(RATE), scores)

    def evidence(self, ids: Ints, amounts: Floats) -> Floats:
        """(keys, classes): what each adds, if it counts by that amount."""
        scores = np.zeros((len(ids), self.n_classes))
        self.add(Bags(np.arange(len(ids) + 1), ids, amounts), scores)
        return scores

    def bags(self, keys: Keys, add: bool = False) -> Bags:
        """The keys as ids, each once in a row. With `add`, new ones get ids while there is room."""
        has_room = self.vocabulary.size * self.sums.shape[1] < MOST_CORRECTED_CELLS
        ids = (self._ids if add and has_room else self.vocabulary.find)(keys.strings, keys.columns)
        bags = Bags(keys.bounds, ids, np.empty(len(ids)))
        steps.fill_amounts(keys.bounds, keys.strings.spans, keys.amount, bags.amounts)
        if keys.kind == "text":
            drop_repeats(bags)
        return bags

    def live_keys(self, column: int | None = None) -> Ints:
        """The ids that some row still has, in one column or in all."""
        ids = np.flatnonzero(self.sums[:, ROWS]).astype(np.int32)
        return ids if column is None else ids[self.vocabulary.groups[ids] == column]

    def holds(self, column: int, text: str) -> bool:
        """Whether some row has this word or level."""
        [key] = self.vocabulary.find(Strings.of([text]), np.array([column], np.int32))
        return bool(key >= 0 and self.sums[key, ROWS])

    def teach(self, rows: Taught) -> None:
        """Take a step on each row in turn, or take their steps back as far as those are kept."""
        self._keep(*self._step(rows))

    def lesson(self, rows: Taught) -> Lesson:
        """What `teach` would change. The corrections stay as they are."""
        each = [self.bags(keys, add=bool(rows.counted)).keys for keys in rows.keys]
        ids = np.setdiff1d(np.concatenate([[-1], *each]), -1)
        before = self.sums[ids], self.state.copy()
        lesson = self._lesson(ids, *self._step(rows))
        self.sums[ids], self.state = before
        return lesson

    def whole(self) -> Lesson:
        """The lesson that makes these corrections out of none."""
        return self._lesson(self.live_keys(), self.latest.steps.copy(), _NONE_UNDONE)

    def take(self, lesson: Lesson) -> None:
        """Make a change that was worked out on corrections just like these."""
        ids = self._ids(lesson.keys, lesson.columns)
        self.sums[ids], self.state = lesson.sums, lesson.state.copy()
        self._keep(lesson.steps, lesson.undone)

    def checked(self, saved: Any) -> Lesson:
        """A saved lesson. Raises ValueError unless these corrections can take it."""
        lesson = decode(
            Lesson,
            saved,
            columns=len(self._are_words),
            sums=ERRORS + self.n_classes,
            step=ERROR + self.n_classes,
            kept=len(self.latest.steps),
        )
        state = lesson.state
        require(lesson.keys and (lesson.sums[:, :ERRORS] >= 0).all(), "sums")
        require(min(state[[SCALE, RATE]]) > 0 and min(state[[FITTED, JUDGED]]) >= 0, "state")
        return lesson

    def join(self, lessons: Sequence[tuple[Lesson, int]], rows_with: RowsWith) -> None:
        """Fill empty corrections with the sum of others, each taken so many times.

        The counts of their models must be merged already.
        """
        for lesson, times in lessons:
            ids = self._ids(lesson.keys, lesson.columns)
            self.sums[ids] += times * lesson.sums
        self.state = np.mean([lesson.state for lesson, times in lessons if times > 0], axis=0)
        self.state[steps.RUN] = 0
        self.latest.extend(lessons[0][0].steps)
        for group in self.groups:  # each model took the rows of the fit into its ROWS
            for column in group.columns[[0] if group.text else group.levels, None]:
                ids = np.flatnonzero(self.vocabulary.groups[: self.vocabulary.size] == column)
                self.sums[ids, ROWS] = rows_with(self.vocabulary.strings(ids), column)
        self.sums[self.sums[:, ROWS] <= steps.NEXT_TO_NO_ROWS] = 0
        self.sums[:, SQUARES] = self.sums[:, SQUARES].clip(0)

    def _ids(self, texts: Strings, columns: Ints) -> Ints:
        """The ids of these keys, with room made for the new ones."""
        ids = self.vocabulary.add(texts, columns)
        self.sums = grown(self.sums, self.vocabulary.size)
        return ids

    def _step(self, rows: Taught) -> tuple[Floats, Ints]:
        """Change the sums and the state. Returns the steps taken, and where those undone are."""
        each = [self.bags(keys, add=bool(rows.counted)) for keys in rows.keys]
        bags = _side_by_side(each, len(rows.labels))
        taken = np.zeros((len(rows.labels), ERROR + self.n_classes))
        taken[:, steps.WEIGHT] = rows.weights
        for _, texts, columns, bounds, _ in rows.keys:
            steps.add_checksums(bounds, texts.spans, texts.fingerprints(), columns, taken)
        memory = steps.Memory(self.sums, self.state, self.vocabulary.groups, self._are_words)
        if not rows.counted:
            undone = np.zeros(len(self.latest.steps), bool)
            steps.take_back(bags, rows.labels, taken, memory, self.latest.steps, undone)
            return taken[:0], np.flatnonzero(undone)
        for keys, (_, ids, amounts) in zip(rows.keys, each, strict=True):
            are_words = keys.kind == "text"
            if are_words or (keys.kind == "level" and not self.sums[ids[ids >= 0], ROWS].all()):
                n_rows = rows.rows_with(keys.strings, keys.columns)
                steps.begin_keys(ids, amounts, n_rows, are_words, self.sums)
        work = np.empty((2, self.n_classes))
        steps.take_steps(bags, rows.labels, rows.counted, memory, work, taken)
        return taken, _NONE_UNDONE

    def _keep(self, taken: Floats, undone: Ints) -> None:
        self.latest.remove(undone)
        self.latest.extend(taken)

    def _lesson(self, ids: Ints, taken: Floats, undone: Ints) -> Lesson:
        columns = self.vocabulary.groups
        # The order of first sight would spell out the rows.
        ids = ids[np.lexsort((self.vocabulary.strings(ids).fingerprints(), columns[ids]))]
        text, lengths = self.vocabulary.strings(ids).packed()
        return Lesson(text, lengths, columns[ids], self.sums[ids], self.state.copy(), taken, undone)


def _side_by_side(each: list[Bags], n_rows: int) -> Bags:
    """One bag for each row, with its keys from all of these."""
    if len(each) == 1:
        return each[0]
    nothing = Bags(np.zeros(n_rows + 1, np.int64), np.zeros(0, np.int32), np.zeros(0))
    bounds, keys, amounts = zip(nothing, *each, strict=True)
    order: Any = slice(None)
    if n_rows > 1:
        rows = np.concatenate([np.arange(n_rows).repeat(np.diff(ends)) for ends in bounds])
        order = np.argsort(rows, kind="stable")
    return Bags(np.add.reduce(bounds), np.concatenate(keys)[order], np.concatenate(amounts)[order])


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
    """Write the cells of some columns' numbers, which come row after row.

    A cell's text is its width and sign, and then its bits, seven to a character.
    """
    for place, number in enumerate(numbers):
        x = 0.0 if abs(number) < _SMALLEST else number
        bits = np.float64(abs(x)).view(np.int64) + _NUDGE
        for width, dropped in enumerate(_DROPPED_BITS):
            cell = place * len(_DROPPED_BITS) + width
            start = _CELL_BYTES * cell
            data[start] = 2 * width + (x < 0)
            for digit in range(_CELL_BYTES - 1):
                data[start + 1 + digit] = (bits >> dropped + 7 * digit) & 127
            spans[cell, 0], spans[cell, 1] = (start, start + _CELL_BYTES) if x == x else (-1, -1)
            owners[cell] = columns[place % len(columns)]
