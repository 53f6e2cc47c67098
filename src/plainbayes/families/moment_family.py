"""What the families that are estimated from a mean and a variance share."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from plainbayes.base.arrays import Floats, frozen
from plainbayes.families import association
from plainbayes.families.family import Family, Fitted, RowAdder, counted_in_blocks, number_terms
from plainbayes.families.inputs import Measure
from plainbayes.families.terms import Term, exact_logs
from plainbayes.families.transform import ANY_NUMBER, Allowed, Transform, evaluated
from plainbayes.tallies.double_double import WEIGHT
from plainbayes.tallies.moments import Moments, pooled
from plainbayes.values.frame import Frame, Names
from plainbayes.values.labels import Label, Labels
from plainbayes.values.numbers import LARGEST, all_within, refuse_cells, refuse_huge
from plainbayes.values.single import number_row

_BLOCK_CELLS = 1 << 22


@dataclass(frozen=True)
class MomentFamily(Family):
    """A subclass gives the table and the words of the working, and may declare a transform."""

    allowed: ClassVar[Allowed] = ANY_NUMBER
    transform: ClassVar[Transform] = Transform()
    distribution: ClassVar[Literal["normal", "poisson", "other"]] = "other"  # for the report

    def transformed(self, tile: Floats, names: Names, first_row: int) -> Floats:
        """The numbers whose moments are taken. Raises CellError for one out of range."""
        if self._takes_numbers_as_they_are:
            return tile  # the kernels look for huge values as they go
        self.allowed.refuse_others(tile, names, first_row)
        changed = frozen(evaluated(self.transform.formula, tile))
        if changed is not tile and not all_within(changed.ravel(), -LARGEST, LARGEST):
            wrong = ~((np.abs(changed) <= LARGEST) | np.isnan(tile))
            refuse_cells(wrong, tile, names, first_row, self.transform.problem)
        return changed

    @cached_property
    def _takes_numbers_as_they_are(self) -> bool:
        is_ours = type(self).transformed is MomentFamily.transformed
        return is_ours and self.allowed == ANY_NUMBER and self.transform.formula == "x"

    def spreads(self, fitted: Fitted) -> tuple[Floats, Floats]:
        """(classes, columns) means and variances."""
        weight, mean, scatter, _ = fitted.tally.summary()
        return mean, np.maximum(scatter / np.maximum(weight, 1e-300), 1e-300)

    def inputs(self, fitted: Fitted) -> list[Measure]:
        means, variances = self.spreads(fitted)
        return [
            Measure(name, self.allowed, self.transform, mean, deviation, self.distribution)
            for name, mean, deviation in zip(
                fitted.names, means.T, np.sqrt(variances).T, strict=True
            )
        ]

    @abstractmethod
    def formulas(self, fitted: Fitted) -> list[Sequence[str]]:
        """For each column, each class's distribution; nothing if the column is no evidence."""

    def tally(self, n_columns: int, n_classes: int) -> Moments:
        return Moments(n_columns, n_classes)

    def weight_with_values(self, tally: Moments, column: int) -> float:
        return float(tally.sums[:, column, WEIGHT].sum())

    def count(self, frame: Frame, labels: Labels, threads: int) -> Moments:
        width, n_classes = len(frame.names), len(labels.classes)
        self.row_cost(frame)

        def count_block(rows: slice) -> Moments:
            moments = self.tally(width, n_classes)
            as_given = self._takes_numbers_as_they_are
            tiles = frame.numbers.tiles(rows, np.float32) if as_given else self._tiles(frame, rows)
            if not moments.count(tiles, labels, rows.stop - rows.start):
                for part, tile in self._tiles(frame, rows):
                    refuse_huge(tile, frame.names, part.start)
            return moments

        size = max(min(_BLOCK_CELLS // width, 1 << 17), 256 * n_classes)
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
        summed = fitted.table.summed_by_column(weight, mean, weight * variance)
        # What all the classes share cancels between them, so its value at the mean will do.
        shared = self.shared_log(mean[None], fitted)
        return summed if shared is None else summed + (weight * shared).T

    def row_block(self, values: Sequence[Any], fitted: Fitted) -> Floats:
        return self._row_tile(fitted.names, values)

    def row_adder(self, names: Names, values: Sequence[Any], label: Label) -> RowAdder:
        row = number_row(values, names)
        if not self._takes_numbers_as_they_are:
            row = self._row_tile(names, row)[0].tolist()
        if not math.hypot(*row) <= LARGEST:
            refuse_huge(np.array([row]), names, 0)
        return lambda tally, at: tally.count_row(row, at)

    def terms(self, frame: Frame, fitted: Fitted) -> list[Term]:
        tile = next(self._tiles(frame, slice(0, 1)))[1]
        logs = exact_logs(fitted.table, lambda table: table.terms(tile))
        if (shared := self.shared_log(tile, fitted)) is not None:
            logs += shared.T
        return number_terms(frame, logs, self.formulas(fitted))

    def _tiles(self, frame: Frame, rows: slice) -> Iterator[tuple[slice, Floats]]:
        for part, tile in frame.numbers.tiles(rows):
            yield part, self.transformed(tile, frame.names, part.start)

    def _row_tile(self, names: Names, values: Sequence[Any]) -> Floats:
        return self.transformed(frozen(np.array([number_row(values, names)])), names, 0)
