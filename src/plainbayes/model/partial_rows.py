"""How a tuned model scores a row that leaves columns out.

The tuned weights suit whole rows: a column that another one repeats has little weight, and a
combination is lost with any of its members. So as more of the evidence goes absent, a row's score
*slides* from the tuned one to the sum of what each column given says *alone*, less their overlap.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from plainbayes.base.arrays import Array, Floats
from plainbayes.base.storage import require
from plainbayes.tables.table import Sliding

Scored = tuple[Any, list[tuple[slice, Any]]]  # a table, and the block it read for each run of rows


@dataclass(frozen=True)
class PartialRows:
    """Each sequence follows the columns of the sliding tables, part by part."""

    steps: Sequence[float]  # how far a column's absence slides a row
    slack: float  # taken off, so that gaps like those of the rows tuned on slide nothing
    scales: Sequence[float]  # of a column's evidence when it stands alone
    overlaps: Sequence[Sequence[Any]]  # for each column: (another, how much of it that repeats)

    def __post_init__(self) -> None:
        overlaps = tuple(tuple((int(k), float(r)) for k, r in own) for own in self.overlaps)
        steps, scales = tuple(map(float, self.steps)), tuple(map(float, self.scales))
        require(len(steps) == len(scales) == len(overlaps), "partial rows")
        require(all(0 <= x < 1e9 for x in (*steps, *scales, self.slack)), "partial rows")
        require(
            all(0 <= k < len(steps) and 0 <= r < 1e9 for own in overlaps for k, r in own),
            "overlaps",
        )
        for name, value in (("steps", steps), ("scales", scales), ("overlaps", overlaps)):
            object.__setattr__(self, name, value)

    def slides(self, given: Array) -> Floats:
        """From 0 to 1 for each row of a (columns, rows) mask."""
        return (self._steps @ ~given - self.slack).clip(0, 1)

    def weights(self, given: Array) -> Floats:
        """(columns, rows): the weight of each column's own evidence, beside the others given."""
        weights = given * np.array(self.scales)[:, None]
        for own, overlaps in zip(weights, self.overlaps, strict=True):
            if overlaps:
                others, shares = zip(*overlaps, strict=True)
                own /= 1 + np.array(shares) @ given[list(others)]
        return weights

    def apply(self, parts: list[Scored], scores: Floats) -> Floats | None:
        """Slide the evidence in these scores. Returns each row's slide; None if none moves."""
        parts = [part for part in parts if isinstance(part[0], Sliding)]
        masks = [_given(*part) for part in parts]
        given = np.concatenate(masks)
        if given.all() or not (slides := self.slides(given)).any():
            return None
        for (table, runs), weights in zip(parts, self._by_part(masks, slides), strict=True):
            for rows, block in runs:
                table.slide(block, slides[rows], weights[:, rows], scores[rows])
        return slides

    def _by_part(self, masks: list[Array], slides: Floats) -> list[Floats]:
        weights = self.weights(np.concatenate(masks)) * slides
        return np.split(weights, np.cumsum([*map(len, masks)])[:-1])

    @cached_property
    def _steps(self) -> Floats:
        return np.array(self.steps)


def given_columns(parts: list[Scored]) -> Array:
    """(the sliding tables' columns, rows): whether each value is there."""
    return np.concatenate([_given(*part) for part in parts if isinstance(part[0], Sliding)])


def _given(table: Sliding, runs: list[tuple[slice, Any]]) -> Array:
    return np.concatenate([table.given(block) for _, block in runs], axis=1)
