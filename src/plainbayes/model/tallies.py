"""Rows that have been counted: what a model holds, and what is added to it or subtracted."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import repeat
from operator import is_not
from typing import Any, NamedTuple

import numpy as np

from plainbayes.adapting.corrections import Lesson
from plainbayes.base.arrays import Floats, Ints
from plainbayes.errors import DataError, ForgetError
from plainbayes.families.family import Earlier, Family, Fitted, RowAdder, Smoothing
from plainbayes.limits import MOST_LEVELS
from plainbayes.model.schema import Group, Schema, merged
from plainbayes.tallies.tally import Changed, NotHeld, Tally
from plainbayes.values.frame import Frame
from plainbayes.values.labels import Label, Labels
from plainbayes.values.readers import Known

Step = Callable[[], Any]  # makes a change that has been checked, and so cannot fail
RowValues = list[Sequence[Any]]  # each group's values in one row
_MOST_PENDING_CHANGES = 256


class Part:
    """One group of columns, with its tally and the table that follows from it.

    The table is built when first needed, and afterwards mended only where counts changed.
    """

    def __init__(self, group: Group, tally: Tally) -> None:
        self.family, self.names = group
        self.tally = tally
        self.current: Fitted | None = None  # while the table is up to date
        self._table: Any = None
        self._changed: list[Ints] = []

    def fitted(self, smoothing: Smoothing) -> Fitted:
        """The part with its table brought up to date."""
        if self.current is None:
            earlier = None if self._table is None else Earlier(self._table, self._changed_keys())
            self._table = self.family.table(self.tally, smoothing, earlier)
            self.current, self._changed = Fitted(self.names, self.tally, self._table, smoothing), []
        return self.current

    def note(self, changed: Changed) -> None:
        """Record that the counts of these keys changed. None asks for a whole new table."""
        self.current = None
        if changed is None:
            self._table = None
        elif self._table is not None:
            self._changed.append(changed)
            if len(self._changed) > _MOST_PENDING_CHANGES:
                self._changed = [self._changed_keys()]

    def add(self, other: "Part", classes: Ints) -> None:
        """Add the tally of a part whose columns are all among these."""
        if other.names == self.names[: len(other.names)]:
            columns = np.arange(len(other.names), dtype=np.int32)
        else:
            position = {name: j for j, name in enumerate(self.names)}
            columns = np.array([position[name] for name in other.names], np.int32)
        self.note(self.tally.add(other.tally, classes, columns))

    def _changed_keys(self) -> Ints:
        changed = self._changed
        return changed[0] if len(changed) == 1 else np.unique(np.concatenate(changed))


class Tallies:
    """The weight of some rows in each class, and a `Part` for each group of their columns."""

    def __init__(self, schema: Schema, classes: Sequence[Label] = (), tallies: Any = None) -> None:
        """Without `tallies`, one for each group, nothing is counted yet."""
        self.schema, self.classes = schema, list(classes)
        self.positions = {label: position for position, label in enumerate(classes)}
        self.class_weights = np.zeros(len(classes))
        if tallies is None:
            tallies = [family.tally(len(names), len(classes)) for family, names in schema.groups]
        self.parts = list(map(Part, schema.groups, tallies))

    def positions_of(self, classes: Sequence[Label]) -> Ints:
        """Our position for each of these classes, or -1."""
        return np.array([self.positions.get(label, -1) for label in classes], np.int32)

    def weights_of(self, other: "Tallies") -> Floats:
        """The other's class weights, in the order of our classes."""
        return np.append(other.class_weights, 0)[other.positions_of(self.classes)]

    def part_with(self, name: Any) -> Part:
        """The part that has this column."""
        return next(part for part in self.parts if name in part.names)

    def schema_with(self, other: "Tallies") -> Schema:
        """The schema of both together. Raises an error if the other cannot be added."""
        parts = self.parts + other.parts
        if sum(part.tally.n_levels for part in parts) > MOST_LEVELS:
            names = max(parts, key=lambda part: part.tally.n_levels).names
            raise DataError(
                f"The model would pass the limit of {MOST_LEVELS:,} different categories and "
                f"words, most of them in {', '.join(map(repr, names[:8]))}. Give a column of "
                "identifiers the family 'ignore'."
            )
        return merged(self.schema, other.schema)

    def add_parts(self, other: "Tallies") -> None:
        """Add the other's tallies but not its class weights. Ours must have all their columns."""
        if other.class_weights.any():
            positions = self.positions_of(other.classes)
            for theirs in other.parts:
                self.part_with(theirs.names[0]).add(theirs, positions)

    def add(self, other: "Tallies") -> None:
        """Add rows whose columns and classes are all among ours."""
        self.add_parts(other)
        self.class_weights += self.weights_of(other)

    def absorb(self, other: "Tallies", schema: Schema, classes: list[Label]) -> None:
        """Add rows under this schema and these classes. The other must not be used again."""
        if not self.classes and classes == other.classes and schema == other.schema:
            other.schema = schema
            self.take_over(other)
        else:
            self.make_room(schema, classes)
            self.add(other)

    def make_room(self, schema: Schema, classes: list[Label]) -> None:
        """Have this schema and these classes from now on."""
        if schema is not self.schema or classes != self.classes:
            self.take_over(self.moved(schema, classes))

    def moved(self, schema: Schema, classes: list[Label]) -> "Tallies":
        """The same counts in fresh tallies, which may have other columns or classes."""
        moved = Tallies(schema, classes)
        moved.add(self)
        return moved

    def take_over(self, other: "Tallies") -> None:
        """Hold the other's counts in place of ours."""
        self.schema, self.parts = other.schema, other.parts
        self.classes, self.positions = other.classes, other.positions
        self.class_weights = other.class_weights

    def plan_row(self, values: RowValues, label: Label) -> Step:
        """Check one row of a class that we have, and return the step that counts it."""
        adders = [*map(Group.row_adder, self.schema.groups, values, repeat(label))]
        return partial(self.add_row, adders, self.positions[label])

    def add_row(self, adders: Sequence[RowAdder | None], position: int) -> None:
        """Count one row of the class at this position, in each part that has an adder."""
        for part, add_to in zip(self.parts, adders):  # noqa: B905, since `strict` slows it
            if add_to:
                part.note(add_to(part.tally, position))
        self.class_weights[position] += 1

    def plan_subtraction(self, other: "Tallies", left: Floats) -> Step:
        """Raise ForgetError, or return the step that subtracts the other's tallies.

        `left` is the class weights of the rows that will then be in ours.
        """
        positions, steps = self.positions_of(other.classes), []
        for part, theirs in zip(self.parts, other.parts, strict=True):
            try:
                steps.append(part.tally.plan_subtraction(theirs.tally, positions, left))
            except NotHeld as error:
                name = part.names[error.column or 0]
                raise ForgetError(
                    f"Cannot forget these rows' values in column {name!r}: {error.reason}."
                ) from None

        def subtract() -> None:
            families = []
            for part, step in zip(self.parts, steps, strict=True):
                changed = step()
                part.note(changed)
                families.append(part.family.after_forgetting(part.tally, changed))
            self.set_families(families)

        return subtract

    def set_families(self, families: Sequence[Family]) -> None:
        """Give the groups these families, which must count as the present ones do."""
        if any(map(is_not, families, [group.family for group in self.schema.groups])):
            for part, family in zip(self.parts, families, strict=True):
                part.family = family
            groups = tuple(Group(part.family, part.names) for part in self.parts)
            self.schema = replace(self.schema, groups=groups)


class CountedRows(NamedTuple):
    """Rows to learn or to forget, counted apart from the model.

    Corrections need more than counts: the `batches` once more, or the `lesson` that those gave.
    """

    counts: Tallies
    declared: Sequence[Label] = ()  # classes that are to stay, even with no rows
    batches: Callable[[], Iterable[tuple[Frame, Labels]]] | None = None
    threads: int = 1
    lesson: Lesson | None = None


def counted(schema: Schema, frame: Frame, labels: Labels, known: Known, threads: int) -> Tallies:
    """These rows in new tallies. Their levels and labels are matched with what is `known`."""
    labels, tallies = known.classes.read_all(labels), None
    if frame.n_rows:
        groups = zip(schema.groups, schema.select(frame, known), strict=True)
        tallies = [family.count(columns, labels, threads) for (family, _), columns in groups]
    counts = Tallies(schema, labels.classes, tallies)
    counts.class_weights += labels.totals
    return counts
