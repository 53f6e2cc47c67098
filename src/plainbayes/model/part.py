"""One group of a model's columns, with its tally and the table that follows from it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.errors import ForgetError
from plainbayes.families.family import Earlier, Fitted, Smoothing
from plainbayes.model.schema import Group
from plainbayes.tables.quadratic import HugeValue
from plainbayes.tallies.tally import Changed, NotHeld, Tally
from plainbayes.values.numbers import refuse_huge

_MOST_PENDING_CHANGES = 256


class Part:
    """The table is built when first needed, and afterwards mended only where counts changed."""

    def __init__(self, group: Group, tally: Tally) -> None:
        self.tally = tally
        self.family, self.names = group
        self._fitted: Fitted | None = None
        self._changed: list[Ints] = []

    @classmethod
    def empty(cls, group: Group, n_classes: int) -> "Part":
        """With nothing counted."""
        return cls(group, group.family.tally(len(group.names), n_classes))

    @classmethod
    def loaded(cls, group: Group, n_classes: int, content: dict[str, Any]) -> "Part":
        """With a saved tally, checked."""
        part = cls.empty(group, n_classes)
        part.tally.load(content)
        part.family.check_saved(part.tally)
        return part

    def fitted(self, smoothing: Smoothing) -> Fitted:
        """With its table up to date."""
        old, changed = self._fitted, self._changed
        if old is None or old.smoothing != smoothing:
            table = self.family.table(self.tally, smoothing)
        elif changed:
            keys = changed[0] if len(changed) == 1 else np.unique(np.concatenate(changed))
            table = self.family.table(self.tally, smoothing, Earlier(old.table, keys))
        else:
            return old
        self._fitted, self._changed = Fitted(self.names, self.tally, table, smoothing), []
        return self._fitted

    def note(self, changed: Changed) -> None:
        """Record that the tally changed."""
        if self._fitted is None:
            return
        if changed is None:
            self._fitted, self._changed = None, []
        else:
            self._changed.append(changed)
            if len(self._changed) > _MOST_PENDING_CHANGES:
                self._changed = [np.unique(np.concatenate(self._changed))]

    def add(self, other: "Part", classes: Ints) -> None:
        """Add the tally of a part whose columns are all among these."""
        if other.names == self.names[: len(other.names)]:
            columns = np.arange(len(other.names), dtype=np.int32)
        else:
            position = {name: j for j, name in enumerate(self.names)}
            columns = np.array([position[name] for name in other.names], np.int32)
        self.note(self.tally.add(other.tally, classes, columns))


def add_parts(ours: list[Part], theirs: list[Part], classes: Ints) -> None:
    """`classes` gives our position for each of their classes, or -1."""
    for part, other in pairs(ours, theirs):
        part.add(other, classes)


def pairs(ours: list[Part], theirs: list[Part]) -> list[tuple[Part, Part]]:
    """Each of their parts, with ours that has its columns."""
    return [
        (next(part for part in ours if other.names[0] in part.names), other) for other in theirs
    ]


def planned_subtraction(
    ours: list[Part], theirs: list[Part], classes: Ints, left: Floats
) -> Callable[[], list[Changed]]:
    """Raise ForgetError, or return the step that subtracts, leaving these weights of classes."""
    steps = []
    for part, other in zip(ours, theirs, strict=True):
        try:
            steps.append(part.tally.plan_subtraction(other.tally, classes, left))
        except NotHeld as error:
            name = part.names[error.column or 0]
            raise ForgetError(
                f"Cannot forget these rows' values in column {name!r}: {error.reason}."
            ) from None

    def subtract() -> list[Changed]:
        changes = [step() for step in steps]
        for part, changed in zip(ours, changes, strict=True):
            part.note(changed)
        return changes

    return subtract


def add_evidence(
    fitted: Fitted, block: Any, first_row: int, scores: Floats, zeros: Floats | None
) -> None:
    """Add a block's log evidence to `scores`, and count its factors of zero in `zeros`."""
    try:
        fitted.table.add(block, scores)
    except HugeValue:
        refuse_huge(block, fitted.names, first_row)
    if zeros is not None and fitted.table.zeros is not None:
        fitted.table.zeros.add(block, zeros)
