"""The counts of the latest rows, which wait to join a model's tallies together.

Tables are then built once for many rows, and a batch can be judged in a few long runs. Meanwhile
the corrections speak for these rows.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, Self

import numpy as np

from plainbayes.base.arrays import ONES, Floats, Ints
from plainbayes.model.part import Part, add_parts
from plainbayes.model.schema import Group
from plainbayes.tallies.tally import checked
from plainbayes.values.column import Column
from plainbayes.values.frame import Frame
from plainbayes.values.labels import Label, Labels
from plainbayes.values.single import is_token_list

# It is full at this share of the rows tallied, or of those of any one class, or at so many rows.
_SHARE, _SHARE_OF_A_CLASS, LONGEST_BACKLOG = 1 / 16, 1 / 2, 4096
_MOST_UNCOUNTED = 256


class Backlog:
    """It has the model's groups and classes.

    Once it `has_joined` the tallies it is kept until the next row comes, so that forgetting the
    row that filled it can put everything back.
    """

    def __init__(self, groups: Sequence[Group], classes: Sequence[Label]) -> None:
        self._classes, n_classes = list(classes), len(classes)
        self.class_weights, self.has_joined = np.zeros(n_classes), False
        self._parts = [Part.empty(group, n_classes) for group in groups]
        self._rows: list[Sequence[Sequence[Any]]] = []  # for families that count them in batches
        self._labels: list[int] = []
        self._keeps_rows = any(family.counts_in_batches for family, _ in groups)

    @property
    def weight(self) -> float:
        """That of the rows which the model's tallies lack."""
        return 0.0 if self.has_joined else sum(self.class_weights.tolist())

    @property
    def parts(self) -> list[Part]:
        """With every row counted."""
        self._count_rows()
        return self._parts

    def _count_rows(self) -> None:
        if self._rows:
            codes, n_classes = np.array(self._labels, np.int32), len(self.class_weights)
            labels = Labels(self._classes, codes, ONES, np.zeros(0)).take(slice(None))
            for part, rows in zip(self._parts, zip(*self._rows, strict=True), strict=True):
                if part.family.counts_in_batches:
                    frame = Frame.of([*map(Column, part.names, zip(*rows, strict=True))])
                    counted = Part(
                        Group(part.family, part.names), part.family.count(frame, labels, 1)
                    )
                    part.add(counted, np.arange(n_classes, dtype=np.int32))
            self._rows, self._labels = [], []

    def is_full(self, every: Floats, unit: float) -> bool:
        """`every` has the model's class weights, these included. `unit` is a typical row's."""
        return _is_full(self.class_weights.tolist(), every.tolist(), unit)

    def rows_to_fill(self, every: Floats, unit: float, labels: Ints, weights: Floats) -> int:
        """How many of these further rows it takes before it is full; at most all."""
        held = self.class_weights * (not self.has_joined)

        def is_full_after(n_rows: int) -> bool:
            more = np.bincount(labels[:n_rows], weights[:n_rows], len(held))
            return _is_full((held + more).tolist(), (every + more).tolist(), unit)

        return min(bisect_left(range(1, len(labels) + 1), True, key=is_full_after) + 1, len(labels))

    def row_adder(self, each: Sequence[Sequence[Any]], label: Label) -> Callable[[int], None]:
        """Check each group's values in one row, to be added later under the class at a position."""
        adders = [
            (part.tally, part.family.row_adder(part.names, values, label))
            for part, values in zip(self._parts, each, strict=True)
            if not part.family.counts_in_batches
        ]

        def add(at: int) -> None:
            for tally, add_to in adders:
                add_to(tally, at)
            if self._keeps_rows:
                self._rows.append(
                    [[copy(v) if is_token_list(v) else v for v in own] for own in each]
                )
                self._labels.append(at)
                if len(self._rows) >= _MOST_UNCOUNTED:
                    self._count_rows()
            self.class_weights[at] += 1

        return add

    def add(self, parts: list[Part], weights: Floats, positions: Ints) -> None:
        """Add counts whose classes have these positions here, or -1."""
        add_parts(self._parts, parts, positions)
        self.class_weights[positions[positions >= 0]] += weights[positions >= 0]

    def moved(self, groups: Sequence[Group], classes: Sequence[Label], positions: Ints) -> Self:
        """A copy, with other groups or classes."""
        moved = type(self)(groups, classes)
        if self.class_weights.any():
            moved.add(self.parts, self.class_weights, positions)
            moved.has_joined = self.has_joined
        return moved

    def content(self) -> dict[str, Any] | None:
        """As plain data; None if it is empty."""
        if not self.class_weights.any():
            return None
        return {
            "class_weights": self.class_weights.copy(),
            "has_joined": self.has_joined,
            "tallies": [part.tally.content() for part in self.parts],
        }

    def load(self, saved: dict[str, Any]) -> None:
        """Validate `saved`, and fill this empty backlog from it."""
        shape, self.has_joined = self.class_weights.shape, bool(saved["has_joined"])
        self.class_weights = checked(saved["class_weights"], shape, np.float64).copy()
        self._parts = [
            Part.loaded(Group(part.family, part.names), *shape, tally)
            for part, tally in zip(self._parts, saved["tallies"], strict=True)
        ]


def _is_full(held: list[float], every: list[float], unit: float) -> bool:
    weight = sum(held)
    if weight >= min((sum(every) - weight) * _SHARE, LONGEST_BACKLOG * unit):
        return True
    return any(
        own > (whole - own) * _SHARE_OF_A_CLASS for own, whole in zip(held, every, strict=True)
    )
