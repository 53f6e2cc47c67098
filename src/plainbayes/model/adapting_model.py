"""A tuned model that judges each row before counting it, and learns from the error.

Whether rows come one by one or in batches, each is judged by the same tables and corrections.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from plainbayes.adapting.corrections import Corrections, Lesson, Taught
from plainbayes.adapting.row_keys import KeyReader, Keys
from plainbayes.base.arrays import ONES, Floats, Ints
from plainbayes.base.codec import require
from plainbayes.errors import ForgetError
from plainbayes.model import scoring
from plainbayes.model.backlog import LONGEST_BACKLOG, Backlog
from plainbayes.model.model import Model
from plainbayes.model.part import Part, add_parts, planned_subtraction
from plainbayes.model.schema import Schema
from plainbayes.tallies.tally import difference
from plainbayes.values.frame import Frame
from plainbayes.values.labels import Label, Labels, as_label


class AdaptingModel(Model):
    """`class_weights` counts every row, and `parts` all but those of the backlog."""

    adapts: bool  # if not, rows are only counted
    backlog: Backlog

    @classmethod
    def of(cls, model: Model, adapts: bool) -> Self:
        """Takes over a model that has just been trained or read."""
        adapting = cls.__new__(cls)
        vars(adapting).update(vars(model), adapts=adapts)
        adapting._empty_backlog()
        return adapting

    def adapt(self, adapts: bool) -> None:
        """Say whether to learn from errors from now on. What has been learned stays."""
        with self.lock:
            if adapts != self.adapts:
                self.settle()
                self.adapts, self.history.is_changed = adapts, True

    def learn_row(self, row: Any, label: Any) -> None:
        if not self.adapts:
            return super().learn_row(row, label)
        with self.lock:
            schema, each, label = self._read_row(row, label)
            if schema is not self.schema or label not in self._positions:
                for group, values in zip(schema.groups, each, strict=True):
                    group.row_adder(values, label)  # so that a bad row changes nothing
                self._rearrange(schema, self._classes_with([label]))
            corrections, position = self._corrections(), self._positions[label]
            evidence, keys = scoring.counted_row(self, corrections, each, self._biases)
            keys = keys or corrections.reader.of_row(each)
            add, self.corrections = self._open_backlog().row_adder(each, label), corrections
            rows = Taught(keys, np.array([position], np.int32), ONES, self._unit)
            corrections.learn(rows, self._counted, evidence, self.class_weights, self._biases)
            add(position)
            self.class_weights[position] += 1
            self._after_learning()
        return None

    def learn_in_order(self, frame: Frame, labels: Labels, threads: int = 1) -> None:
        """`learn_row` for each row. They must have passed `prepare_for`."""
        with self.lock:
            labels = self.known_to_learning().classes.read_all(labels)
            weights = np.broadcast_to(labels.weights, frame.n_rows)
            if not weights.all():
                frame, labels = frame.take(kept := np.flatnonzero(weights)), labels.take(kept)
            start = 0
            while start < frame.n_rows:
                if (label := labels.classes[labels.codes[start]]) not in self._positions:
                    self._rearrange(self.schema, self._classes_with([label]))
                length = self._run(labels.take(slice(start, start + LONGEST_BACKLOG)))
                run = slice(start, start := start + length)
                rows, own = frame.take(run), labels.take(run)._replace(are_read=True)
                (counts := self.blank()).learn(rows, own, threads)
                self.corrections = self._corrections()
                self._judge(self.corrections, rows, own, threads, on_trial=False)
                self._hold_back(counts)

    def prepare_for(self, counts: Model) -> None:
        """Raise unless the rows counted there can be added. Take on their columns and classes."""
        with self.lock:
            self.add(counts, check_only=True)
            self.add(counts.blank(counts.declared))

    def forget_row(self, row: Any, label: Any) -> None:
        with self.lock:
            known = self.known_to_learning()
            each, label = self.schema.row_values(row, known), known.classes.read(as_label(label))
            subtract = self._planned_for_row(each, label)
            if corrections := self.corrections:
                labels = np.array([self._positions[label]], np.int32)
                corrections.unlearn(
                    Taught(corrections.reader.of_row(each), labels, ONES, self._unit)
                )
            subtract()

    def unlearn(self, frame: Frame, labels: Labels, on_trial: bool = False) -> Lesson | None:
        """Take rows out of the corrections, just before their counts are subtracted."""
        with self.lock:
            if self.corrections is None:
                return None
            labels = self.known_to_learning().classes.read_all(labels)
            kept = np.flatnonzero(np.broadcast_to(labels.weights, frame.n_rows))
            if len(kept) < frame.n_rows:
                frame, labels = frame.take(kept), labels.take(kept)
            rows = self._taught(self.corrections, self._read(frame), labels)
            return self.corrections.unlearn(rows, on_trial)

    def try_learning(self, frame: Frame, labels: Labels) -> Lesson | None:
        """What `learn_in_order` would teach the corrections. None unless it takes just one run."""
        with self.lock:
            labels = self.known_to_learning().classes.read_all(labels)
            if not 0 < self._run(labels) == frame.n_rows:
                return None
            return self._judge(self._corrections(), frame, labels, 1, on_trial=True)

    def take(self, counts: Model, saved: dict[str, Any], forgets: bool) -> None:
        """Make a change whose lesson was tried on a model just like this one."""
        with self.lock:
            corrections = self._corrections()
            lesson = corrections.checked(saved)
            if forgets:
                self.subtract(counts, check_only=True)
            corrections.take(lesson)
            self.corrections = corrections
            (self.subtract if forgets else self._hold_back)(counts)

    def settle(self) -> None:
        """Add the backlog to the tallies now, for good."""
        with self.lock:
            self._join()
            self._empty_backlog()

    @property
    def tallied_weight(self) -> float:
        return sum(self.class_weights.tolist()) - self.backlog.weight

    def every_part(self) -> list[Part]:
        return self.parts if self.backlog.has_joined else self.parts + self.backlog.parts

    def copy(self) -> "AdaptingModel":
        with self.lock:
            twin = AdaptingModel.of(self.empty(self.settings), self.adapts)
            twin._add(self.schema, self.parts, self.classes, self.class_weights, self.declared)
            twin.peak, twin.history = self.peak, replace(self.history)
            positions = twin._mapping(self.classes)
            twin.backlog = self.backlog.moved(self.schema.groups, twin.classes, positions)
            if self.corrections:
                twin.corrections = twin._corrections()
                twin.corrections.take(self.corrections.whole())
            return twin

    def content(self) -> dict[str, Any]:
        """What it has beyond any model, as plain data."""
        corrections = self.corrections and self.corrections.whole().content()
        return {
            "adapts": self.adapts,
            "backlog": self.backlog.content(),
            "corrections": corrections,
        }

    def load(self, saved: dict[str, Any]) -> None:
        """Validate `content`, and take it on."""
        if saved["backlog"] is not None:
            self.backlog.load(saved["backlog"])
        if saved["corrections"] is not None:
            self.corrections = self._corrections()
            self.corrections.take(self.corrections.checked(saved["corrections"]))

    def join_corrections(self, models: Sequence[Model], base: Model | None) -> None:
        """Replace its own by those of models that it has merged, counting the base's once."""
        signed = [(model, 1) for model in models] + [(base, 1 - len(models))] * bool(base)
        place = {name: j for j, name in enumerate(self.schema.names)}
        others = []
        for model, times in signed:
            if model and model.corrections:
                columns = np.array([place[name] for name in model.schema.names], np.int32)
                others.append((model.corrections, times, self._mapping(model.classes), columns))
        if others:
            self.corrections = None
            self.corrections = self._corrections()
            self.corrections.join(others, self._counted, self._unit)

    def _corrections(self) -> Corrections:
        """Its own, or else fresh ones."""
        if self.corrections:
            return self.corrections
        reader = KeyReader(self.schema.groups, self.schema.names)
        return Corrections(reader, len(self.classes), self.class_weights.sum() / self._unit)

    def _judge(
        self, corrections: Corrections, frame: Frame, labels: Labels, threads: int, on_trial: bool
    ) -> Lesson | None:
        frames = self._read(frame)
        evidence = scoring.counted_evidence(self, frames, frame.n_rows, threads)
        return corrections.learn(
            self._taught(corrections, frames, labels), self._counted, evidence,
            self.class_weights, self._biases, on_trial,
        )  # fmt: skip

    def _read(self, frame: Frame) -> list[Frame]:
        return self.schema.select(frame, self.known_to_learning())

    def _taught(self, corrections: Corrections, frames: list[Frame], labels: Labels) -> Taught:
        keys = corrections.reader.of_rows(frames, slice(0, len(labels.codes)))
        return Taught(keys, self._mapping(labels.classes)[labels.codes], labels.weights, self._unit)

    def _counted(self, keys: Keys) -> Floats:
        """The weight of the rows in the tallies that have each of these words or levels."""
        if keys.kind == "text":
            name = self.schema.names[keys.columns[0]]
            tally: Any = next(part.tally for part in self.parts if part.names[0] == name)
            return tally.cells.key_totals(tally.vocabulary.find(keys.strings))
        totals = np.zeros(len(keys.strings.spans))
        for column in np.unique(keys.columns).tolist():
            own = np.broadcast_to(keys.columns == column, len(totals))
            if (levels := self.known.levels.get(self.schema.names[column])) is not None:
                totals[own] = levels.totals(keys.strings.take(own))
        return totals

    @cached_property
    def _unit(self) -> float:
        """The weight of a typical row that it was tuned on."""
        return max((getattr(part.family, "unit", 0.0) for part in self.parts), default=0.0) or 1.0

    @cached_property
    def _biases(self) -> Floats:
        assert self.settings.tuning
        return np.log(self.settings.tuning.factors(self.classes))

    def _run(self, labels: Labels) -> int:
        """How many of these rows come before the tables or the classes must change."""
        positions = self._mapping(labels.classes)[labels.codes]
        n_known = int(np.append(positions >= 0, False).argmin())
        weights = np.broadcast_to(labels.weights, len(positions))[:n_known]
        return self.backlog.rows_to_fill(
            self.class_weights, self._unit, positions[:n_known], weights
        )

    def _hold_back(self, counts: Model) -> None:
        positions = self._mapping(counts.classes)
        require((positions >= 0).all(), "classes")
        self._open_backlog().add(counts.parts, counts.class_weights, positions)
        self.class_weights[positions] += counts.class_weights
        self._after_learning()

    def _after_learning(self) -> None:
        self._log_prior, self.history.is_changed = None, True
        if self.backlog.is_full(self.class_weights, self._unit):
            self._join()

    def _join(self) -> None:
        if not self.backlog.has_joined and self.backlog.class_weights.any():
            add_parts(self.parts, self.backlog.parts, self._mapping(self.classes))
            self.backlog.has_joined = True

    def _open_backlog(self) -> Backlog:
        if self.backlog.has_joined:
            self._empty_backlog()
        return self.backlog

    def _empty_backlog(self) -> None:
        self.backlog = Backlog(self.schema.groups, self.classes)

    def _planned(self, parts: list[Part], positions: Ints, left: Floats) -> Callable[[], None]:
        """From the backlog if it has the rows, or else from the tallies, or else from both."""
        backlog, from_tallies = self.backlog, super()._planned
        peak = max(self.peak, self.class_weights.max())
        later = difference(backlog.class_weights, self.class_weights - left, peak)
        earlier = difference(left, backlog.class_weights, peak)

        def from_backlog(subtract: Callable[[], Any]) -> None:
            if backlog.has_joined:
                before = difference(self.class_weights, backlog.class_weights, peak)
                planned_subtraction(
                    self.parts, backlog.parts, self._mapping(self.classes), before
                )()
            subtract()
            backlog.class_weights, backlog.has_joined = later, False

        def from_both() -> None:
            self.settle()
            from_tallies(parts, positions, left)()

        with suppress(ForgetError):
            if later.min() >= 0:
                subtract = planned_subtraction(backlog.parts, parts, positions, later)
                return lambda: from_backlog(subtract)
        if not backlog.class_weights.any():
            return from_tallies(parts, positions, left)
        if backlog.has_joined:
            from_tallies(parts, positions, left)
            return from_both
        with suppress(ForgetError):
            if earlier.min() >= 0:
                return from_tallies(parts, positions, earlier)
        Model.copy(self)._planned(parts, positions, left)
        return from_both

    def _rearrange(self, schema: Schema, classes: list[Label]) -> None:
        before = self.classes
        super()._rearrange(schema, classes)
        self.backlog = self.backlog.moved(schema.groups, classes, self._mapping(before))
        vars(self).pop("_biases", None)
        if old := self.corrections:  # afresh, which frees the room of forgotten keys
            old.move_classes(self._mapping(before), len(classes))
            self.corrections = Corrections(KeyReader(schema.groups, schema.names), len(classes), 0)
            self.corrections.take(old.whole())
