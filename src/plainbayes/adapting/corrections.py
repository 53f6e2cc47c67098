"""The evidence that a model has learned from its errors, beside that of its counts."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from plainbayes.adapting import steps
from plainbayes.adapting.latest_steps import LatestSteps
from plainbayes.adapting.row_keys import KeyReader, Keys, Lexicons
from plainbayes.adapting.steps import ERROR, ERRORS, FITTED, JUDGED, RATE, ROWS, SCALE, SQUARES
from plainbayes.base.arrays import Array, Floats, Ints, grown
from plainbayes.base.codec import require
from plainbayes.families.family import Fitted
from plainbayes.limits import MOST_CORRECTED_CELLS
from plainbayes.tallies.tally import checked
from plainbayes.values.strings import Strings
from plainbayes.values.vocabulary import Vocabulary
from plainbayes.words.bags import Bags, drop_repeats

# The weight of the rows in which each of some keys was counted.
Counted = Callable[[Keys], Floats]
_FEW_ROWS, _GENTLE_RATE = 20, 0.15


class Taught(NamedTuple):
    """Rows to learn from or to take back. `unit` is the weight of a typical one."""

    keys: list[Keys]
    labels: Ints
    weights: Floats
    unit: float


class Lesson(NamedTuple):
    """The sums of some keys after a change, and the steps that it took or undid."""

    keys: Strings
    columns: Ints
    sums: Floats
    state: Floats
    steps: Floats
    undone: Ints

    def content(self) -> dict[str, Any]:
        """As plain arrays."""
        text, lengths = self.keys.packed()
        return {"text": text, "lengths": lengths, **dict(list(self._asdict().items())[1:])}


class Corrections:
    """A key is an id in `vocabulary`, whose groups are the positions of the model's columns."""

    def __init__(self, reader: KeyReader, n_classes: int, n_fitted: float) -> None:
        self.reader = reader
        # What `scoring.counted_row` last worked out.
        self.last_message: tuple[str, Fitted, Floats, list[Keys] | None] | None = None
        self.vocabulary, self.sums = Vocabulary(), np.zeros((64, ERRORS + n_classes))
        self.state, self.latest = np.zeros(steps.STATE_SIZE), LatestSteps(n_classes)
        self.state[[SCALE, RATE, FITTED]] = 1, _first_rate(reader, n_fitted), n_fitted

    @property
    def n_classes(self) -> int:
        """As many as the model has."""
        return self.sums.shape[1] - ERRORS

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
        """Add the evidence of these keys."""
        steps.add_evidence(*bags, self.sums, self.state.item(RATE), scores)

    def evidence(self, ids: Ints, amounts: Floats) -> Floats:
        """(keys, classes): what each adds, if it counts by that amount."""
        scores = np.zeros((len(ids), self.n_classes))
        self.add(Bags(np.arange(len(ids) + 1), ids, amounts), scores)
        return scores

    def bags(self, keys: Keys, add: bool = False) -> Bags:
        """The keys as ids, each once in a row. With `add`, new ones get ids while there is room."""
        if add and self.vocabulary.size * self.sums.shape[1] < MOST_CORRECTED_CELLS:
            ids = self.vocabulary.add(keys.strings, keys.columns)
            self.sums = grown(self.sums, self.vocabulary.size)
        else:
            ids = self.vocabulary.find(keys.strings, keys.columns)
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
            own = group.text and group.text.lexicon(fitted)
            lexicons.append(own.sparing(partial(self._held, group.columns[:1])) if own else None)
        return lexicons

    def _held(self, column: Ints, texts: Strings) -> Array:
        keys = self.vocabulary.find(texts, column)
        return (keys >= 0) & (self.sums[keys, ROWS] != 0)

    def learn(
        self, rows: Taught, counted: Counted, evidence: Floats,
        class_weights: Floats, biases: Floats, on_trial: bool = False,
    ) -> Lesson | None:  # fmt: skip
        """Step on each row in turn. `on_trial`, return the change and do not make it."""
        each = [self.bags(keys, add=True) for keys in rows.keys]
        bags, taken = _side_by_side(each, len(rows.labels)), self._marked(rows)
        finish = self._trial(bags.keys) if on_trial else None
        for keys, (_, ids, amounts) in zip(rows.keys, each, strict=True):
            if (are_words := keys.kind == "text") or (
                keys.kind == "level" and not self.sums[ids[ids >= 0], ROWS].all()
            ):
                steps.begin_keys(ids, amounts, counted(keys), rows.unit, are_words, self.sums)
        steps.take_steps(
            *bags, self.vocabulary.groups, self.reader.are_words, evidence, *rows[1:],
            class_weights.copy(), biases, self.sums, self.state, np.empty((2, len(biases))), taken,
        )  # fmt: skip
        if finish:
            return finish(taken, np.zeros(0, int))
        self.latest.extend(taken)
        return None

    def unlearn(self, rows: Taught, on_trial: bool = False) -> Lesson | None:
        """The reverse of `learn`, as far as the rows' steps are kept."""
        bags = _side_by_side([*map(self.bags, rows.keys)], len(rows.labels))
        self.last_message = None
        finish, kept = self._trial(bags.keys) if on_trial else None, self.latest.steps
        undone = np.zeros(len(kept), bool)
        steps.take_back(
            *bags, self.vocabulary.groups, self.reader.are_words, *rows[1:], self._marked(rows),
            self.sums, self.state, kept, undone,
        )  # fmt: skip
        if finish:
            return finish(kept[:0], np.flatnonzero(undone))
        self.latest.remove(undone.nonzero()[0])
        return None

    def take(self, lesson: Lesson) -> None:
        """Make a change that was tried on corrections just like these."""
        ids = self.vocabulary.add(lesson.keys, lesson.columns)
        self.sums = grown(self.sums, self.vocabulary.size)
        self.sums[ids], self.state = lesson.sums, lesson.state.copy()
        self.latest.remove(lesson.undone)
        self.latest.extend(lesson.steps)

    def whole(self) -> Lesson:
        """The lesson that makes these out of none."""
        return self._lesson(self.live_keys(), self.latest.steps.copy(), np.zeros(0, int))

    def checked(self, saved: dict[str, Any]) -> Lesson:
        """The reverse of `Lesson.content`, for a lesson that suits these corrections."""
        keys, width = Strings.unpacked(saved["text"], saved["lengths"]), self.sums.shape[1]
        columns = checked(
            saved["columns"], keys.spans.shape[:1], np.int32, len(self.reader.are_words)
        )
        undone = checked(saved["undone"], (len(saved["undone"]),), np.int64, len(self.latest.steps))
        sums, state, taken = (np.array(saved[n], np.float64) for n in ("sums", "state", "steps"))
        require(sums.shape == (len(columns), width) and state.shape == self.state.shape, "sums")
        require(taken.shape[1:] == (ERROR + width - ERRORS,), "steps")
        require(all(np.isfinite(own).all() for own in (sums, state, taken)), "sums")
        require((sums[:, : SQUARES + 1] >= 0).all() and (state[[SCALE, RATE]] > 0).all(), "sums")
        require((state[[FITTED, JUDGED]] >= 0).all(), "sums")
        return Lesson(keys, columns, sums, state, taken, undone)

    def move_classes(self, positions: Ints, n_classes: int) -> None:
        """`positions` gives each class's new one, or -1."""
        self.sums = _with_classes(self.sums, ERRORS, positions, n_classes)
        if (run_class := int(self.state[steps.RUN_CLASS])) in range(len(positions)):
            self.state[steps.RUN_CLASS] = positions[run_class]
        kept, self.latest = self.latest.steps, LatestSteps(n_classes)
        self.latest.extend(_with_classes(kept, ERROR, positions, n_classes))

    def join(
        self, others: Sequence[tuple[Self, int, Ints, Ints]], counted: Counted, unit: float
    ) -> None:
        """Fill these empty corrections with the sum of others, once their counts are merged.

        Each comes with how many times it counts, and our positions for its classes and columns.
        """
        n_classes = self.n_classes
        for other, times, classes, columns in others:
            theirs = other.live_keys()
            owners = columns[other.vocabulary.groups[theirs]]
            ids = self.vocabulary.add(other.vocabulary.strings(theirs), owners)
            self.sums = grown(self.sums, self.vocabulary.size)
            self.sums[ids] += times * _with_classes(other.sums[theirs], ERRORS, classes, n_classes)
        first, _, classes, _ = others[0]
        self.state = np.mean([other.state for other, times, _, _ in others if times > 0], axis=0)
        self.state[steps.RUN] = 0
        self.latest.extend(_with_classes(first.latest.steps, ERROR, classes, n_classes))
        for group in self.reader.groups:  # each model took the rows of the fit into its ROWS
            for column in group.columns[[0] if group.text else group.levels, None]:
                ids = np.flatnonzero(self.vocabulary.groups[: self.vocabulary.size] == column)
                kind, texts = "text" if group.text else "level", self.vocabulary.strings(ids)
                self.sums[ids, ROWS] = counted(Keys(kind, texts, column, ids[:0], 0)) / unit
        self.sums[self.sums[:, ROWS] <= steps.NEXT_TO_NO_ROWS] = 0
        self.sums[:, SQUARES] = self.sums[:, SQUARES].clip(0)

    def _marked(self, rows: Taught) -> Floats:
        """Steps that are blank but for their marks."""
        blank = np.zeros((len(rows.labels), ERROR + self.n_classes))
        for _, strings, columns, bounds, _ in rows.keys:
            steps.add_marks(bounds, strings.spans, strings.fingerprints(), columns, blank)
        return blank

    def _trial(self, keys: Ints) -> Callable[[Floats, Ints], Lesson]:
        """A function that returns what has changed since, and puts it back."""
        ids = np.unique(keys[keys >= 0])
        sums, state = self.sums[ids], self.state.copy()

        def finish(taken: Floats, undone: Ints) -> Lesson:
            lesson = self._lesson(ids, taken, undone)
            self.sums[ids], self.state = sums, state
            return lesson

        return finish

    def _lesson(self, ids: Ints, taken: Floats, undone: Ints) -> Lesson:
        """The order of first sight would spell out the rows."""
        groups = self.vocabulary.groups
        ids = ids[np.lexsort((self.vocabulary.strings(ids).fingerprints(), groups[ids]))]
        keys = self.vocabulary.strings(ids)
        return Lesson(keys, groups[ids], self.sums[ids], self.state.copy(), taken, undone)


def _first_rate(reader: KeyReader, n_fitted: float) -> float:
    """A well-fitted table starts gently. Its keys are in most rows, so chance errors move all."""
    if reader.are_words.any() or n_fitted <= _FEW_ROWS:
        return steps.FIRST_RATE
    return max(steps.FIRST_RATE * _FEW_ROWS / n_fitted, _GENTLE_RATE)


def _with_classes(array: Floats, first: int, positions: Ints, n_classes: int) -> Array:
    """With its columns from `first` on, one for each class, moved to these positions."""
    moved = np.zeros((len(array), first + n_classes))
    moved[:, :first] = array[:, :first]
    moved[:, first + positions[positions >= 0]] = array[:, first:][:, positions >= 0]
    return moved


def _side_by_side(each: list[Bags], n_rows: int) -> Bags:
    """One bag for each row, with its keys from all of these."""
    if len(each) == 1:
        return each[0]
    bounds = sum((bags.bounds for bags in each), np.zeros(n_rows + 1, np.int64))
    keys = np.concatenate([np.zeros(0, np.int32), *(bags.keys for bags in each)])
    amounts = np.concatenate([np.zeros(0), *(bags.amounts for bags in each)])
    if n_rows == 1 or not each:
        return Bags(bounds, keys, amounts)
    rows = np.concatenate([np.arange(n_rows).repeat(np.diff(bags.bounds)) for bags in each])
    order = np.argsort(rows, kind="stable")
    return Bags(bounds, keys[order], amounts[order])
