"""What the families that are estimated from a mean and a variance share."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from plainbayes.base.arrays import Floats, frozen
from plainbayes.families import association
from plainbayes.families.family import Family, Fitted, RowAdder, counted_in_blocks
from plainbayes.families.inputs import Measure
from plainbayes.families.transform import ANY_NUMBER, Allowed, Transform, evaluated
from plainbayes.tallies.moments import Moments, pooled
from plainbayes.values.column import number_row
from plainbayes.values.frame import LARGEST, Frame, Names, refuse_cells
from plainbayes.values.labels import Label, Labels

BLOCK_CELLS = 1 << 22


@dataclass(frozen=True)
class MomentFamily(Family):
    """A subclass gives its `table`, `formulas` and `sheets`, and may declare a transform."""

    allowed: ClassVar[Allowed] = ANY_NUMBER
    transform: ClassVar[Transform] = Transform()
    distribution: ClassVar[Literal["normal", "poisson", "other"]] = "other"  # for the report

    def transformed(self, tile: Floats, names: Names, first_row: int) -> Floats:
        """The numbers whose moments are taken. Raises CellError for one out of range."""
        self.allowed.refuse_others(tile, names, first_row)
        if self.transform.formula == "x":
            return tile
        changed = frozen(evaluated(self.transform.formula, tile))
        wrong = ~((np.abs(changed) <= LARGEST) | np.isnan(tile))
        refuse_cells(wrong, tile, names, first_row, self.transform.problem)
        return changed

    def spreads(self, fitted: Fitted) -> tuple[Floats, Floats]:
        """(classes, columns) means and variances."""
        weight, mean, scatter, _ = fitted.tally.summary()
        return mean, np.maximum(scatter / np.maximum(weight, 1e-300), 1e-300)

    def inputs(self, fitted: Fitted) -> list[Measure]:
        means, variances = self.spreads(fitted)
        columns = zip(fitted.names, means.T, np.sqrt(variances).T, strict=True)
        return [
            Measure(name, self.allowed, self.transform, mean, deviation, self.distribution)
            for name, mean, deviation in columns
        ]

    def tally(self, n_columns: int, n_classes: int) -> Any:
        return Moments(n_columns, n_classes)

    def weight_with_values(self, tally: Moments, column: int) -> float:
        return float(tally.summary().weight[:, column].sum())

    def count(self, frame: Frame, labels: Labels, threads: int) -> Any:
        width, n_classes, numbers = len(frame.names), len(labels.classes), frame.numbers

        def count_block(rows: slice) -> Moments:
            moments, checked = self.tally(width, n_classes), self._tiles(frame, rows)
            tiles = numbers.tiles(rows, np.float32) if self._takes_any_number else checked
            if not moments.count(tiles, labels, rows.stop - rows.start):
                list(checked)  # which names the huge value that spoiled the count
            return moments

        size = max(min(BLOCK_CELLS // width, 1 << 17), 256 * n_classes)
        return counted_in_blocks(count_block, frame, labels, size, threads)

    def row_cost(self, frame: Frame) -> float:
        return 4 * len(frame.numbers.names)

    def blocks(self, frame: Frame, rows: slice, fitted: Fitted) -> Iterator[tuple[slice, Floats]]:
        return self._tiles(frame, rows)

    def association(self, fitted: Fitted, n_rows: float) -> Floats:
        return association.of_moments(fitted.tally.summary(), n_rows)

    def evidence_learned(self, fitted: Fitted) -> Floats:
        summary = fitted.tally.summary()
        weight, (mean, variance) = summary.weight.sum(axis=0), pooled(summary)
        summed = fitted.table.summed(weight, mean, weight * variance)
        # What all the classes share cancels between them, so its value at the mean will do.
        shared = self.shared_log(mean[None], fitted)
        return summed if shared is None else summed + (weight * shared).T

    def row_block(self, values: Sequence[Any], fitted: Fitted) -> Floats:
        return self._checked(frozen(np.array([number_row(values, fitted.names)])), fitted.names, 0)

    def row_adder(self, names: Names, values: Sequence[Any], label: Label) -> RowAdder:
        row = number_row(values, names)
        if not (self._takes_any_number and math.hypot(*row) <= LARGEST):
            row = self._checked(frozen(np.array([row])), names, 0)[0].tolist()
        return lambda tally, at: tally.count_row(row, at)

    @cached_property
    def _takes_any_number(self) -> bool:
        """Then counting needs no check of its own, which saves a pass over the rows."""
        is_ours = type(self).transformed is MomentFamily.transformed
        return is_ours and self.allowed == ANY_NUMBER and self.transform.formula == "x"

    def _tiles(self, frame: Frame, rows: slice) -> Iterator[tuple[slice, Floats]]:
        for run, tile in frame.numbers.tiles(rows):
            yield run, self._checked(tile, frame.names, run.start)

    def _checked(self, tile: Floats, names: Names, first_row: int) -> Floats:
        changed = self.transformed(tile, names, first_row)
        if not self._takes_any_number:  # a subclass's own `transformed` may give anything
            ANY_NUMBER.refuse_others(changed, names, first_row)
        return changed
