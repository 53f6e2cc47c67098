"""The model itself, and the three ways it changes: learning, forgetting and merging.

Every change is checked in full before any of it is made, so a failed call changes nothing.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from plainbayes.adapting.corrections import Corrections
from plainbayes.base.arrays import Floats, Ints, fork_safe_lock
from plainbayes.errors import DataError, ForgetError, MergeError
from plainbayes.families.family import Fitted
from plainbayes.limits import MOST_LEVELS
from plainbayes.model.choosing import extended, extended_for_row, merged
from plainbayes.model.history import History
from plainbayes.model.part import Part, add_parts, pairs, planned_subtraction
from plainbayes.model.schema import Group, Schema
from plainbayes.model.settings import Settings
from plainbayes.tallies.tally import difference
from plainbayes.values.frame import Frame
from plainbayes.values.labels import Label, Labels, as_label, sorted_classes
from plainbayes.values.near_matches import Known, KnownClasses


class Rows(NamedTuple):
    """Rows to learn or to forget, counted apart from the model."""

    counts: "Model"
    declared: Sequence[Label] = ()


class Model:
    """Hold `lock` to read a model that another thread may be changing; all methods here do."""

    corrections: Corrections | None = None  # once a tuned model has learned from its errors

    def __init__(self, schema: Schema, settings: Settings, families: Any = None) -> None:
        """`families` is the user's choice, kept for columns that appear later."""
        self.schema, self.families = schema, families
        self.classes: list[Label] = []
        self.class_weights = np.zeros(0)
        self.declared: list[Label] = []  # classes that stay even with no rows
        self.parts = [Part.empty(group, 0) for group in schema.groups]
        self.target: Hashable = None  # the name of the label column, if it had one
        self.notes: dict[str, Any] = {}  # plain data that is saved along, such as how to read files
        self.peak = 0.0  # the largest class weight that was ever subtracted from
        self.reads_like: Known | None = None  # if it only counts rows for another model
        self.history = History()
        self.lock = fork_safe_lock()
        self._known: Known | None = None
        self._positions: dict[Label, int] = {}
        self._log_prior: Floats | None = None
        self.adopt(settings)

    def adopt(self, settings: Settings) -> None:
        """Change the settings. Nothing needs counting again."""
        with self.lock:
            for family, _ in self.schema.groups:
                family.check(settings.smoothing)
            self._check_priors(settings, self.classes)
            self.settings, self._log_prior = settings, None
            self.smoothing = settings.smoothing._replace(classes=tuple(self.classes))

    def log_prior(self) -> Floats:
        """log P(class)."""
        if self._log_prior is None:
            if not self.classes:
                raise DataError("The model holds no rows, so it has nothing to predict from.")
            prior = self.settings.prior(self.classes, self.class_weights)
            if self.declared or self.settings.priors is not None:  # then some may be zero
                self._log_prior = np.log(prior, np.full(len(prior), -np.inf), where=prior > 0)
            else:
                self._log_prior = np.log(prior)
        return self._log_prior

    @property
    def known(self) -> Known:
        """The levels and classes that the values of new rows are matched with."""
        if self._known is None:
            levels = {}
            for part in self.parts:
                levels.update(part.family.known_levels(part.names, part.tally))
            keeps_case = self.schema.notation.label_case == "keep"
            self._known = Known(levels, KnownClasses(self.classes, keeps_case))
        return self._known

    def known_to_learning(self, declared: Sequence[Label] = ()) -> Known:
        """`known`, for rows that are learned or forgotten."""
        if self.reads_like is not None:
            return self.reads_like
        if not (self.schema.in_training or declared):
            return self.known
        is_exact = self.schema.in_training or self.schema.notation.label_case == "keep"
        classes = KnownClasses([*self.classes, *declared] if declared else self.classes, is_exact)
        return Known(self.known.levels, classes, self.schema.in_training)

    def fitted(self) -> list[Fitted]:
        """Each part with its table up to date."""
        return [part.fitted(self.smoothing) for part in self.parts]

    @property
    def tallied_weight(self) -> float:
        """That of the rows in `parts`."""
        return float(self.class_weights.sum())

    def every_part(self) -> list[Part]:
        """Parts whose tallies add up to all its rows."""
        return self.parts

    def learn(
        self, frame: Frame, labels: Labels, threads: int = 1, declared: Iterable[Label] = ()
    ) -> None:
        """Count these rows and add them."""
        with self.lock:
            schema, known = extended(self.schema, frame, self.families), self.known_to_learning()
            labels = known.classes.read_all(labels)
            parts = _counted(schema, frame, labels, known, threads)
            self._add(schema, parts, labels.classes, labels.totals, declared, owned=True)

    def counted(self, frame: Frame, labels: Labels, threads: int = 1) -> "Model":
        """These rows in tallies of their own."""
        counts = self.blank()
        counts.learn(frame, labels, threads)
        return counts

    def weights_of(self, counts: "Model") -> Floats:
        """The other's class weights, in the order of these classes."""
        weights = dict(zip(counts.classes, counts.class_weights, strict=True))
        return np.array([weights.get(label, 0.0) for label in self.classes])

    def change(self, rows: Rows) -> None:
        """Add the rows."""
        self.add(self.blank(rows.declared))
        self.add(rows.counts)

    def set_families(self, families: Sequence[Any]) -> None:
        """Give the groups other families, which keep the same tallies."""
        for part, family in zip(self.parts, families, strict=True):
            part.family = family
        self._take_families_of_parts()

    def learn_row(self, row: Any, label: Any) -> None:
        """Add one row, at a cost that does not grow with the levels and words held."""
        with self.lock:
            schema, each, label = self._read_row(row, label)
            adders = [*map(Group.row_adder, schema.groups, each, repeat(label))]
            if schema is not self.schema or label not in self._positions:
                self._rearrange(schema, self._classes_with([label]))
            position = self._positions[label]
            for part, add in zip(self.parts, adders):  # noqa: B905, since `strict` slows it
                part.note(add(part.tally, position))
            self.class_weights[position] += 1
            self.history.is_changed = True
            self._log_prior = None

    def forget_row(self, row: Any, label: Any) -> None:
        """Subtract one row. Raises ForgetError unless the model holds all its counts."""
        with self.lock:
            known = self.known_to_learning()
            each = self.schema.row_values(row, known)
            self._planned_for_row(each, known.classes.read(as_label(label)))()

    def add(self, other: "Model", check_only: bool = False) -> None:
        """Add another model's rows. Raises MergeError if it is not of the same kind."""
        if other.settings.tuning != self.settings.tuning:
            raise MergeError(
                "The models were tuned apart, or only one was tuned, so their bins, combinations "
                "and weights differ and their counts cannot be added. Tune one model and let "
                "copies of it learn, or merge plain models."
            )
        if other.settings != self.settings and other.reads_like is None:
            ours, theirs = vars(self.settings), vars(other.settings)
            name = next(name for name in ours if ours[name] != theirs[name])
            raise MergeError(f"The models differ in {name}: {ours[name]!r} and {theirs[name]!r}.")
        with self.lock, other.lock:
            schema = merged(self.schema, other.schema)
            if check_only:
                self._classes_with(other.classes)
                self._refuse_too_many_levels(other.parts)
                return
            parts = other.every_part()
            self._add(schema, parts, other.classes, other.class_weights, other.declared)
            self.peak = max(self.peak, other.peak)
            for part, their in pairs(self.parts, other.parts):
                if (family := part.family.united(their.family, their.tally)) is not part.family:
                    part.family = family
                    part.note(None)
            self._take_families_of_parts()

    def subtract(self, other: "Model", check_only: bool = False) -> None:
        """Forget all the rows of a model that began as `blank()`."""
        with self.lock, other.lock:
            if other.schema != self.schema:
                raise ForgetError(
                    "These rows were never learned: they have values in a column that has had none."
                )
            subtract = self._subtraction(other.parts, other.classes, other.class_weights)
            if not check_only:
                subtract()

    def blank(self, declared: Sequence[Label] = ()) -> "Model":
        """An empty model in which to count rows, that are then added to this one or subtracted.

        It reads them as this one does. Given priors are for all the classes, so they stay behind.
        """
        blank = self.empty(replace(self.settings, priors=None))
        blank.reads_like, blank.declared = self.known_to_learning(declared), list(declared)
        return blank

    def copy(self) -> "Model":
        """An independent model with the same rows."""
        twin = self.empty(self.settings)
        with self.lock:
            twin.add(self)
            twin.history = replace(self.history)
        return twin

    def empty(self, settings: Settings) -> "Model":
        """A model with the same columns and no rows."""
        empty = Model(self.schema, settings, self.families)
        empty.target, empty.notes = self.target, self.notes
        return empty

    def fill(self, classes: list[Label], class_weights: Floats, parts: list[Part]) -> None:
        """Take these as the model's own, unchecked."""
        self.classes, self.class_weights, self.parts = classes, class_weights, parts
        self._positions = {label: position for position, label in enumerate(classes)}
        self.smoothing = self.smoothing._replace(classes=tuple(classes))
        self._log_prior = self._known = None

    def _add(
        self, schema: Schema, parts: list[Part], classes: list[Label], weights: Floats,
        declared: Iterable[Label], owned: bool = False,
    ) -> None:  # fmt: skip
        declared = sorted_classes([*self.declared, *declared])
        present = [label for label, weight in zip(classes, weights, strict=True) if weight > 0]
        every = self._classes_with([*present, *declared])
        self._refuse_too_many_levels(parts)
        self.declared, self.history.is_changed = declared, True
        if owned and not self.classes and every == classes:
            self.schema = schema
            self.fill(every, weights, parts)
            return
        if schema is not self.schema or every != self.classes:
            self._rearrange(schema, every)
        mapping = self._mapping(classes)
        add_parts(self.parts, parts, mapping)
        self.class_weights[mapping[mapping >= 0]] += weights[mapping >= 0]
        self._log_prior = None

    def _refuse_too_many_levels(self, parts: list[Part]) -> None:
        if sum(part.tally.n_levels for part in (*self.parts, *parts)) > MOST_LEVELS:
            names = max((*self.parts, *parts), key=lambda part: part.tally.n_levels).names
            raise DataError(
                f"The model would pass the limit of {MOST_LEVELS:,} different categories and "
                f"words, most of them in {', '.join(map(repr, names[:8]))}. Give a column of "
                "identifiers the family 'ignore'."
            )

    def _read_row(self, row: Any, label: Any) -> tuple[Schema, list[Sequence[Any]], Label]:
        """The schema that has a row's columns, each group's values in it, and its class."""
        schema, known = self.schema, self.known_to_learning()
        if type(label) not in (str, int) or label not in self._positions:
            label = known.classes.read(as_label(label))
        if (schema.is_open or schema.waiting) and type(row) is not str:
            row = schema.row_dict(row)
            schema = extended_for_row(schema, row, self.families)
        return schema, schema.row_values(row, known), label

    def _planned_for_row(self, each: list[Sequence[Any]], label: Label) -> Callable[[], None]:
        parts = [Part.empty(group, 1) for group in self.schema.groups]
        for part, values in zip(parts, each, strict=True):
            part.family.row_adder(part.names, values, label)(part.tally, 0)
        return self._subtraction(parts, [label], np.ones(1))

    def _subtraction(
        self, parts: list[Part], classes: list[Label], weights: Floats
    ) -> Callable[[], None]:
        """Raise ForgetError, or return the step that forgets these counts."""
        mapping, removed = self._mapping(classes), np.zeros(len(self.classes))
        removed[mapping[mapping >= 0]] = weights[mapping >= 0]
        peak = max(self.peak, self.class_weights.max(initial=0))
        left = difference(self.class_weights, removed, peak)
        for label, position, weight in zip(classes, mapping, weights, strict=True):
            if weight > 0 and (position < 0 or left[position] < 0):
                held = self.class_weights[position] if position >= 0 else 0
                raise ForgetError(
                    f"Cannot forget {weight:g} rows of the class {label!r}: "
                    f"the model holds {held:g}."
                )
        if not weights.any():
            return lambda: None
        subtract_counts = self._planned(parts, mapping, left)
        kept = [
            c for c, weight in zip(self.classes, left, strict=True) if weight or c in self.declared
        ]
        self._check_priors(self.settings, kept)

        def subtract() -> None:
            subtract_counts()
            self._take_families_of_parts()
            self.class_weights, self.peak, self._log_prior = left, peak, None
            self.history.is_changed = True
            if kept != self.classes or any(part.tally.is_mostly_forgotten for part in self.parts):
                self._rearrange(self.schema, kept)

        return subtract

    def _planned(self, parts: list[Part], positions: Ints, left: Floats) -> Callable[[], None]:
        """The share of `_subtraction` that is the tallies'."""
        from_tallies = planned_subtraction(self.parts, parts, positions, left)

        def subtract() -> None:
            for part, changed in zip(self.parts, from_tallies(), strict=True):
                part.family = part.family.after_forgetting(part.tally, changed)

        return subtract

    def _take_families_of_parts(self) -> None:
        if any(
            p.family is not g.family for p, g in zip(self.parts, self.schema.groups, strict=True)
        ):
            groups = tuple(Group(part.family, part.names) for part in self.parts)
            self.schema = replace(self.schema, groups=groups)

    def _classes_with(self, labels: Sequence[Label]) -> list[Label]:
        if all(label in self._positions for label in labels):
            return self.classes
        classes = sorted_classes([*self.classes, *labels])
        self._check_priors(self.settings, classes)
        return classes

    def _mapping(self, classes: Sequence[Label]) -> Ints:
        """Our position for each of these classes, or -1."""
        return np.array([self._positions.get(label, -1) for label in classes], np.int32)

    def _rearrange(self, schema: Schema, classes: list[Label]) -> None:
        """Move the counts into fresh tallies with other columns or classes."""
        old_parts, old_classes, old_weights = self.parts, self.classes, self.class_weights
        self.schema = schema
        parts = [Part.empty(group, len(classes)) for group in schema.groups]
        self.fill(classes, np.zeros(len(classes)), parts)
        if old_classes:
            mapping = self._mapping(old_classes)
            add_parts(parts, old_parts, mapping)
            self.class_weights[mapping[mapping >= 0]] = old_weights[mapping >= 0]

    @staticmethod
    def _check_priors(settings: Settings, classes: list[Label]) -> None:
        if classes and settings.priors is not None:
            settings.prior(classes, np.ones(len(classes)))


def _counted(
    schema: Schema, frame: Frame, labels: Labels, known: Known, threads: int
) -> list[Part]:
    frames = schema.select(frame, known) if frame.n_rows else []
    if not frames:
        return [Part.empty(group, len(labels.classes)) for group in schema.groups]
    return [
        Part(group, group.family.count(columns, labels, threads))
        for group, columns in zip(schema.groups, frames, strict=True)
    ]
