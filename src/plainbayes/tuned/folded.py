"""The estimate of a tuned table."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.compiling import lean_kernel
from plainbayes.tables.lookup import Lookup
from plainbayes.tables.table import Sliding
from plainbayes.tuned.forest import Credit
from plainbayes.tuned.joint_curves import JointEvidence


class Folded(Lookup, Sliding):
    """Each feature's views summed into one lookup. Level k is at `layout.n_cells + k`."""

    slot_maps: tuple[Ints, Ints]
    feature_columns: Ints
    n_columns: int
    is_value: Array  # by key: whether it is a bin or a known level, and no gap
    build_alone: Callable[[], Lookup]
    joint: JointEvidence | None = None
    build_credit: Callable[[], Credit] | None = None  # if there are trees

    @cached_property
    def alone(self) -> Lookup:
        """The features' evidence when no other column is given."""
        alone = self.build_alone()
        alone.owners = self.owners
        return alone

    @cached_property
    def credit(self) -> Credit | None:
        """How the trees' evidence is shared out."""
        return self.build_credit() if self.build_credit else None

    @cached_property
    def shared(self) -> list[JointEvidence | Credit]:
        """The evidence that shares itself out among the columns."""
        return [own for own in (self.joint, self.credit) if own]

    def add(self, block: Ints, scores: Floats) -> None:
        super().add(block, scores)
        if self.joint:
            self.joint.add(block, scores)

    def add_by_column(self, block: Ints, out: Floats) -> None:
        super().add_by_column(block, out)
        for shared in self.shared:
            shared.add_by_column(block, out)

    def given(self, block: Ints) -> Array:
        given = np.zeros((self.n_columns, block.shape[1]), bool)
        _mark_given(block, self.feature_columns, self.is_value, given)
        return given

    def slide(self, block: Ints, slides: Floats, weights: Floats, scores: Floats) -> None:
        rows = np.flatnonzero(slides + weights.sum(axis=0))
        codes, change = block.take(rows, axis=1), np.zeros((len(rows), scores.shape[1]))
        self.add(codes, change)
        change *= -slides[rows, None]
        for feature, column in enumerate(self.feature_columns.tolist()):
            if (own := weights[column, rows]).any():
                change += own[:, None] * self.alone.evidence(
                    codes[feature], np.zeros(len(rows), int)
                )
        scores[rows] += change


@lean_kernel
def _mark_given(codes: Ints, columns: Ints, is_value: Array, given: Array) -> None:
    for feature in range(len(columns)):
        for row in range(codes.shape[1]):
            code = codes[feature, row]
            given[columns[feature], row] |= (code >= 0) & is_value[np.uint64(max(code, 0))]
