"""How a tuned model goes on learning: it judges each row, learns from the error, and counts it.

The counts of the latest rows wait in a *backlog*, and join the model's tallies together. Tables
are then built once for many rows, and a batch can be judged in a few long runs. Meanwhile the
corrections speak for those rows. Whether rows come one by one or in batches, each is judged by the
same tables and corrections.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from plainbayes.adapting.corrections import Corrections, Keys, Lesson, Taught
from plainbayes.adapting.steps import Counted
from plainbayes.base.arrays import ONES, Floats, Ints
from plainbayes.errors import ForgetError
from plainbayes.families.text import Text
from plainbayes.model import scoring
from plainbayes.model.model import Model
from plainbayes.model.tallies import CountedRows, RowValues, Step, Tallies
from plainbayes.tallies.tally import difference
from plainbayes.values.column import Column, is_token_list
from plainbayes.values.frame import Frame
from plainbayes.values.labels import Label, Labels, sorted_classes
from plainbayes.values.strings import Strings

# A backlog is full at this share of the rows tallied, or of those of one class, or at so many rows.
_SHARE, _SHARE_OF_A_CLASS, _LONGEST_BACKLOG = 1 / 16, 1 / 2, 4096
_MOST_UNCOUNTED = 256
Batch = tuple[Frame, Labels]


class Learner:
    """A tuned model's backlog and corrections. It is given the model whenever it needs it.

    A backlog that `has_joined` the tallies is kept until the next row comes, so that forgetting the
    row that filled it can put everything back.
    """

    corrections: Corrections | None = None  # until a row has been judged

    def __init__(self, model: Model, adapts: bool) -> None:
        self.adapts = adapts  # if not, rows are only counted
        # The weight of a typical row that it was tuned on.
        self._unit = max([getattr(p.family, "unit", 0) for p in model.parts], default=0) or 1.0
        # Single rows and their labels' positions, for the families that count them in batches.
        self._uncounted: list[tuple[RowValues, int]] = []
        self.backlog, self.has_joined = Tallies(model.schema), False
        self.follow(model)

    def counted_backlog(self) -> Tallies:
        """The backlog with its tallies complete. Its class weights always are."""
        backlog = self.backlog
        if self._uncounted:
            rows, codes = zip(*self._uncounted, strict=True)
            totals = np.bincount(codes, minlength=len(backlog.classes)).astype(float)
            labels = Labels(backlog.classes, np.array(codes, np.int32), ONES, totals)
            classes = backlog.positions_of(backlog.classes)
            for part, values in zip(backlog.parts, zip(*rows, strict=True), strict=True):
                if part.family.counts_in_batches:
                    frame = Frame.of([*map(Column, part.names, zip(*values, strict=True))])
                    columns = np.arange(len(part.names), dtype=np.int32)
                    part.tally.add(part.family.count(frame, labels, 1), classes, columns)
            self._uncounted.clear()
        return backlog

    def checked(self, model: Model, saved: Any) -> Lesson:
        """A saved lesson. Raises ValueError unless `restore` can take it."""
        return self._corrections(model).checked(saved)

    def restore(self, model: Model, lesson: Lesson) -> None:
        """Take a lesson into the corrections, which begin with it if there are none."""
        self.corrections = self._corrections(model)
        self.corrections.take(lesson)

    def follow(self, model: Model) -> None:
        """Take on the model's new columns or classes.

        All is built afresh, so forgotten keys take no room, and a copy shares nothing.
        """
        assert model.settings.tuning
        lesson = self.corrections and self._whole(self.corrections, model)
        self._biases = np.log(model.settings.tuning.factors(model.classes))
        self.backlog = self.counted_backlog().moved(model.schema, model.classes)
        self._uncounted, self.corrections = [], None
        if lesson:
            self.restore(model, lesson)

    def adapt(self, model: Model, adapts: bool) -> None:
        """Say whether to learn from errors from now on. What has been learned stays."""
        with model.lock:
            if adapts != self.adapts:
                self.settle(model)
                self.adapts, model.history.is_changed = adapts, True

    def settle(self, model: Model) -> None:
        """Add the backlog to the tallies now, for good."""
        self._join(model)
        self._empty_backlog(model)

    def plan_row(self, model: Model, values: RowValues, label: Label) -> Step:
        """Judge one row of a known class, and return the step that learns it."""
        corrections, position = self._corrections(model), model.positions[label]
        evidence, keys = _evidence_and_keys(model, corrections, values)
        taught = self._taught(model, keys, np.array([position], np.int32), ONES, evidence)
        adders = [
            None if group.family.counts_in_batches else group.row_adder(some, label)
            for group, some in zip(model.schema.groups, values, strict=True)
        ]
        # The caller may go on to change a list of tokens.
        kept: RowValues = [[copy(v) if is_token_list(v) else v for v in some] for some in values]

        def learn() -> None:
            self.corrections = corrections
            corrections.teach(taught)
            self._open_backlog(model).add_row(adders, position)
            self._uncounted.append((kept, position))
            if len(self._uncounted) >= _MOST_UNCOUNTED:
                self.counted_backlog()
            model.class_weights[position] += 1
            self._join_if_full(model)

        return learn

    def learn(self, model: Model, rows: CountedRows) -> None:
        """Judge and learn rows that have been checked, in order."""
        if rows.lesson:
            self.restore(model, rows.lesson)
            self._hold_back(model, rows.counts)
        for frame, labels in _batches(model, rows):
            start = 0
            while start < frame.n_rows:
                first = labels.classes[labels.codes[start]]
                model.make_room(model.schema, sorted_classes([*model.classes, first]))
                ahead = labels.take(slice(start, start + _LONGEST_BACKLOG))
                run = slice(start, start + self._run_length(model, ahead))
                batch = frame.take(run), labels.take(run)._replace(are_read=True)
                self.corrections = self._corrections(model)
                self.corrections.teach(self._taught_batch(model, batch, 1, rows.threads))
                self._hold_back(model, model.counted(*batch, rows.threads))
                start = run.stop

    def unlearn(self, model: Model, rows: CountedRows, values: RowValues | None) -> None:
        """Take rows out of the corrections, just before their counts are subtracted."""
        if rows.lesson:
            self.restore(model, rows.lesson)
        if corrections := self.corrections:
            if values is not None:
                keys = corrections.row_keys(values)
                labels = model.positions_of(rows.counts.classes)
                corrections.teach(self._taught(model, keys, labels, ONES, None))
            for batch in _batches(model, rows):
                corrections.teach(self._taught_batch(model, batch, -1))

    def rehearsed(self, model: Model, rows: CountedRows, sign: int) -> CountedRows | None:
        """One batch, with its lesson in place of the rows themselves. Nothing changes.

        None if the model's classes or tables would change before the last row is judged.
        """
        lesson = None
        touches_corrections = self.adapts if sign > 0 else self.corrections
        if touches_corrections:
            for frame, labels in _batches(model, rows):
                if sign > 0 and self._run_length(model, labels) < frame.n_rows:
                    return None
                taught = self._taught_batch(model, (frame, labels), sign)
                lesson = self._corrections(model).lesson(taught)
        return CountedRows(rows.counts, lesson=lesson)

    def plan_subtraction(self, model: Model, counts: Tallies, left: Floats, peak: float) -> Step:
        """Subtract from the backlog if it has the rows, or else from the tallies, or from both."""
        with suppress(ForgetError):
            return self._plan_from_backlog(model, counts, peak)
        earlier = difference(left, self.backlog.class_weights, peak)
        if not self.has_joined and earlier.min() >= 0:
            with suppress(ForgetError):
                return model.plan_subtraction(counts, earlier)
        (model.all_rows() if model.waiting_weight else model).plan_subtraction(counts, left)

        def from_both() -> None:
            self.settle(model)
            model.plan_subtraction(counts, left)()

        return from_both

    def join_corrections(self, model: Model, merged: Sequence[tuple[Model, int]]) -> None:
        """Replace the corrections by those of the merged models, each taken so many times."""
        place = {name: j for j, name in enumerate(model.schema.names)}
        lessons = []
        for other, times in merged:
            if other.learner and other.corrections:
                lesson = other.learner._whole(other.corrections, model)
                columns = np.array([place[name] for name in other.schema.names], np.int32)
                lessons.append((replace(lesson, columns=columns[lesson.columns]), times))
        if lessons:
            self.corrections = self._fresh_corrections(model)
            self.corrections.join(lessons, partial(self._rows_with, model))

    def _corrections(self, model: Model) -> Corrections:
        """Its corrections, or else fresh ones that it does not yet keep."""
        return self.corrections or self._fresh_corrections(model)

    def _fresh_corrections(self, model: Model) -> Corrections:
        n_rows = model.class_weights.sum() / self._unit
        return Corrections(model.schema.groups, model.schema.names, len(model.classes), n_rows)

    def _whole(self, corrections: Corrections, model: Model) -> Lesson:
        """All that the corrections hold, for the classes of this model."""
        positions = model.positions_of(self.backlog.classes)
        return corrections.whole().for_classes(positions, len(model.classes))

    def _plan_from_backlog(self, model: Model, counts: Tallies, peak: float) -> Step:
        """A backlog that has joined the tallies leaves them again, as it is no longer full."""
        backlog = self.counted_backlog()
        later = difference(backlog.class_weights, backlog.weights_of(counts), peak)
        if later.min() < 0:
            raise ForgetError
        steps = [backlog.plan_subtraction(counts, later)]
        if self.has_joined:
            before = difference(model.class_weights, backlog.class_weights, peak)
            steps.insert(0, model.plan_subtraction(backlog, before))

        def subtract() -> None:
            for step in steps:
                step()
            backlog.class_weights, self.has_joined = later, False

        return subtract

    def _taught(
        self, model: Model, keys: list[Keys], labels: Ints, weights: Floats, evidence: Floats | None
    ) -> Taught:
        """Rows to learn, given the evidence of their counts, or else to take back."""
        counted = None
        if evidence is not None:
            counted = Counted(evidence, model.class_weights.copy(), self._biases, self._unit)
        return Taught(keys, labels, weights / self._unit, counted, partial(self._rows_with, model))

    def _taught_batch(self, model: Model, batch: Batch, sign: int, threads: int = 1) -> Taught:
        frame, labels = batch
        frames, evidence = model.schema.select(frame, model.known_to_learning()), None
        if sign > 0:
            evidence = scoring.counted_evidence(model, frames, frame.n_rows, threads)
        groups = zip(self._corrections(model).groups, frames, strict=True)
        keys = [
            keys for group, some in groups for keys in group.of_rows(some, slice(0, frame.n_rows))
        ]
        positions = model.positions_of(labels.classes)[labels.codes]
        return self._taught(model, keys, positions, labels.weights, evidence)

    def _rows_with(self, model: Model, texts: Strings, columns: Ints) -> Floats:
        """How many typical rows in the tallies have each of these words, or levels."""
        names = model.schema.names
        part: Any = model.part_with(names[columns[0]])
        if isinstance(part.family, Text):
            return part.tally.cells.key_totals(part.tally.vocabulary.find(texts)) / self._unit
        totals = np.zeros(len(texts.spans))
        for column in np.unique(columns).tolist():
            in_column = np.broadcast_to(columns == column, len(totals))
            if (levels := model.known.levels.get(names[column])) is not None:
                totals[in_column] = levels.totals(texts.take(in_column))
        return totals / self._unit

    def _run_length(self, model: Model, labels: Labels) -> int:
        """How many of these rows can be judged before the tables or the classes must change."""
        positions = model.positions_of(labels.classes)[labels.codes]
        n_known = int(np.append(positions >= 0, False).argmin())
        weights = np.broadcast_to(labels.weights, len(positions))
        held = self.backlog.class_weights * (not self.has_joined)

        def is_full_after(n_rows: int) -> bool:
            more = np.bincount(positions[:n_rows], weights[:n_rows], len(held))
            return self._is_full(held + more, model.class_weights + more)

        return bisect_left(range(n_known), True, min(n_known, 1), key=is_full_after)

    def _is_full(self, in_backlog: Floats, in_all: Floats) -> bool:
        held, every = in_backlog.tolist(), in_all.tolist()  # lists are quicker for a few
        weight = sum(held)
        if weight >= min((sum(every) - weight) * _SHARE, _LONGEST_BACKLOG * self._unit):
            return True
        by_class = zip(held, every, strict=True)
        return any(some > (whole - some) * _SHARE_OF_A_CLASS for some, whole in by_class)

    def _hold_back(self, model: Model, counts: Tallies) -> None:
        """Count rows as the model's, but keep their tallies in the backlog."""
        self._open_backlog(model).add(counts)
        model.class_weights += model.weights_of(counts)
        self._join_if_full(model)

    def _join_if_full(self, model: Model) -> None:
        if self._is_full(self.backlog.class_weights, model.class_weights):
            self._join(model)

    def _join(self, model: Model) -> None:
        if model.waiting_weight:
            model.add_parts(self.counted_backlog())
            self.has_joined = True

    def _open_backlog(self, model: Model) -> Tallies:
        if self.has_joined:
            self._empty_backlog(model)
        return self.backlog

    def _empty_backlog(self, model: Model) -> None:
        self.backlog, self.has_joined = Tallies(model.schema, model.classes), False


def _evidence_and_keys(
    model: Model, corrections: Corrections, values: RowValues
) -> tuple[Floats, list[Keys]]:
    """What the counts say of one row, and its keys.

    Cutting a message is a third of the work of learning it, so one with no disguise is cut once.
    """
    if not model.schema.is_one_text:
        return scoring.row_evidence(model, values), corrections.row_keys(values)
    [fitted], [group] = model.fitted(), corrections.groups
    assert group.text
    lexicon = group.text.lexicon(fitted)
    n_readings = lexicon and lexicon.n_readings
    tokens, missing = group.text.row_tokens(fitted.names, values[0], lexicon)
    evidence = np.zeros((1, len(model.classes)))
    fitted.table.add(group.text.block_of(tokens, missing, fitted.tally), evidence)
    if lexicon and lexicon.n_readings != n_readings:  # corrections learn words as they are written
        return evidence, corrections.row_keys(values)
    return evidence, [group.words(tokens)]


def _batches(model: Model, rows: CountedRows) -> Iterator[Batch]:
    """The rows that have any weight, with their labels read as the model's classes."""
    for frame, labels in rows.batches() if rows.batches else ():
        read = model.known_to_learning().classes.for_batch().read_all(labels)
        kept = np.flatnonzero(np.broadcast_to(read.weights, frame.n_rows))
        yield (frame, read) if len(kept) == frame.n_rows else (frame.take(kept), read.take(kept))
