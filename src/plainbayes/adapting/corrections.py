"""The evidence that a model has learned from its errors, beside that of its counts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from plainbayes.adapting import steps
from plainbayes.adapting.row_keys import KeyReader, Keys, Lexicons
from plainbayes.adapting.steps import ERROR, ERRORS, FITTED, JUDGED, RATE, ROWS, SCALE, SQUARES
from plainbayes.base.arrays import Array, Bytes, Floats, Ints, grown
from plainbayes.base.codec import Shape, Within, decode, require
from plainbayes.families.family import Fitted
from plainbayes.limits import MOST_CORRECTED_CELLS
from plainbayes.values.strings import Strings, Vocabulary
from plainbayes.words.cut import Bags, drop_repeats

# From some words or levels and their columns, to the number of typical rows counted with each.
RowsWith = Callable[[Strings, Ints], Floats]
_FEW_ROWS, _GENTLE_RATE = 20, 0.15
_NONE_UNDONE = np.zeros(0, np.int64)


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
        """For other classes, among which `positions` places each of its own, or gives -1."""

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

    last_message: Any = None

    def __init__(self, reader: KeyReader, n_classes: int, n_fitted: float) -> None:
        self.reader, self.n_classes = reader, n_classes
        self.vocabulary = Vocabulary()
        self.sums = np.zeros((64, ERRORS + n_classes))
        self.latest = steps.LatestSteps(n_classes)
        rate = steps.FIRST_RATE
        # A well-fitted table starts gently. Its keys are in most rows, so chance errors move all.
        if n_fitted > _FEW_ROWS and not reader.are_words.any():
            rate = max(rate * _FEW_ROWS / n_fitted, _GENTLE_RATE)
        self.state = np.zeros(steps.STATE_SIZE)
        self.state[[SCALE, RATE, FITTED]] = 1, rate, n_fitted

    @property
    def scale(self) -> float:
        """What the evidence of the counts is multiplied by."""
        return self.state.item(SCALE)

    def apply(self, found: Sequence[Keys], scores: Floats) -> None:
        """Turn the (rows, classes) evidence of the counts into the whole evidence."""
        scores *= self.scale
        for keys in found:
            self.add(self.bags(keys), scores)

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
        return bool(self._held(np.array([column], np.int32), Strings.of([text]))[0])

    def lexicons(self, every: Sequence[Fitted]) -> Lexicons:
        """To see through disguises as each text's counts do, but for words that it holds itself."""
        lexicons = []
        for group, fitted in zip(self.reader.groups, every, strict=True):
            lexicon = group.text and group.text.lexicon(fitted)
            is_held = partial(self._held, group.columns[:1])
            lexicons.append(lexicon.sparing(is_held) if lexicon else None)
        return lexicons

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
            columns=len(self.reader.are_words),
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
        for group in self.reader.groups:  # each model took the rows of the fit into its ROWS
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

    def _held(self, column: Ints, texts: Strings) -> Array:
        ids = self.vocabulary.find(texts, column)
        return (ids >= 0) & (self.sums[ids, ROWS] != 0)

    def _step(self, rows: Taught) -> tuple[Floats, Ints]:
        """Change the sums and the state. Returns the steps taken, and where those undone are."""
        each = [self.bags(keys, add=bool(rows.counted)) for keys in rows.keys]
        bags = _side_by_side(each, len(rows.labels))
        taken = np.zeros((len(rows.labels), ERROR + self.n_classes))
        taken[:, steps.WEIGHT] = rows.weights
        for _, texts, columns, bounds, _ in rows.keys:
            steps.add_checksums(bounds, texts.spans, texts.fingerprints(), columns, taken)
        memory = steps.Memory(self.sums, self.state, self.vocabulary.groups, self.reader.are_words)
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
