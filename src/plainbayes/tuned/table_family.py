"""The numbers, categories and dates of a tuned model: weighted views, and their combinations."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.base.storage import require
from plainbayes.base.threads import blocks
from plainbayes.families import association
from plainbayes.families.family import (
    Earlier,
    Family,
    Fitted,
    Smoothing,
    checked_number,
    counted_in_blocks,
)
from plainbayes.families.inputs import Binned, Crossed, Input, Level, Scored, Slots, Tree
from plainbayes.families.level_family import keys_by_group
from plainbayes.families.terms import Sheet
from plainbayes.tallies.grid_counts import GridCounts
from plainbayes.tallies.summing import sum_codes
from plainbayes.tuned import table_terms
from plainbayes.tuned.folded import Folded
from plainbayes.tuned.forest import ATOM, Forest
from plainbayes.tuned.joint_curves import JointCurves
from plainbayes.tuned.table_design import (
    Atom,
    CellLayout,
    Combination,
    Feature,
    bin_slots,
    read_atoms,
    read_design,
)
from plainbayes.tuned.table_estimate import estimate
from plainbayes.values.frame import Frame, Names
from plainbayes.values.labels import Labels
from plainbayes.values.near_matches import KnownLevels
from plainbayes.values.vocabulary import UNKNOWN, Vocabulary

_BLOCK_CELLS = 1 << 21


@dataclass(frozen=True, repr=False)
class TunedColumns(Family):
    """`kinds` names each column's plain family. `unit` is the weight of one typical case."""

    name: ClassVar[str] = "tuned"
    identifier: ClassVar[str] = "tuned.table"
    counts_in_batches: ClassVar[bool] = True
    kinds: Sequence[str]
    features: Sequence[Feature]
    combinations: Sequence[Combination]
    unit: float
    curves: JointCurves | None = None
    tested: Sequence[Atom] = ()  # by the forest
    forest: Forest | None = None

    def __post_init__(self) -> None:
        design = read_design(len(self.kinds), self.features, self.combinations)
        require(all(isinstance(kind, str) for kind in self.kinds), "kinds")
        checked_number("unit", self.unit, positive=True)
        if self.curves:
            self.curves.check(design[0])
        if self.forest:
            self.forest.check(len(self.tested))
        for name, value in zip(
            ("kinds", "features", "combinations", "tested"),
            (tuple(self.kinds), *design, read_atoms(self.tested, design[0])),
            strict=True,
        ):
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        return f"tuned, with {len(self.combinations)} combinations"

    def __hash__(self) -> int:
        return hash((len(self.features), len(self.combinations)))  # the fields are long

    @cached_property
    def layout(self) -> CellLayout:
        """Where each view's cells are."""
        return CellLayout(self.features, self.combinations, self.tested, self.forest)

    def options(self) -> dict[str, Any]:
        return {
            "kinds": self.kinds,
            "unit": self.unit,
            "readings": [*map(tuple, self.features)],  # as saved files name them
            "combinations": [([*map(tuple, atoms)], *rest) for atoms, *rest in self.combinations],
            "curves": self.curves and self.curves.options(),
            "tested": [*map(tuple, self.tested)],
            "forest": self.forest and self.forest.options(),
        }

    @classmethod
    def from_options(cls, options: dict[str, Any]) -> Self:
        curves, tested, forest = (options.get(name) for name in ("curves", "tested", "forest"))
        return cls(
            options["kinds"], options["readings"], options["combinations"], options["unit"],
            JointCurves(*curves) if curves else None, tested or (),
            Forest(*forest) if forest else None,
        )  # fmt: skip

    def column_names(self, n_columns: int) -> list[str]:
        return list(self.kinds)

    def column_uses(self, n_columns: int) -> list[str]:
        return table_terms.uses(self.layout, self.combinations, self.curves, n_columns)

    def column_kinds(self, n_columns: int) -> list[str]:
        return [{"categorical": "level", "date": "date"}.get(k, "number") for k in self.kinds]

    def tally(self, n_columns: int, n_classes: int) -> GridCounts:
        require(n_columns == len(self.kinds), "number of columns")
        return GridCounts(
            *self._owners, n_classes, self.curves.tally(n_classes) if self.curves else None
        )

    def known_levels(self, names: Names, tally: GridCounts) -> dict[Hashable, KnownLevels]:
        levels, columns = tally.levels, self._owners[1].tolist()
        return {
            names[column]: KnownLevels(levels.vocabulary, group, levels.cells)
            for group, column in enumerate(columns)
        }

    def weight_with_values(self, tally: GridCounts, column: int) -> float:
        layout = self.layout
        at = next((at for at, one in enumerate(self.features) if one.column == column), None)
        if at is None:
            return 0.0
        if (group := at - len(layout.binned)) < 0:
            cells, gap = tally.grid.cells, layout.first_bins[at + 1 : at + 2] - 1
        else:
            gap = layout.missing_levels(tally.levels.vocabulary.find)[group : group + 1]
            cells, gap = tally.levels.cells, gap[gap >= 0]
        return float(tally.grid.documents.sum() - cells.key_totals(gap).sum())

    def check_saved(self, tally: GridCounts) -> None:
        require((tally.grid.cells.live_keys() < self.layout.n_cells).all(), "cells")

    def count(self, frame: Frame, labels: Labels, threads: int) -> GridCounts:
        layout, n_classes = self.layout, len(labels.classes)
        levelled = slice(len(layout.binned), len(self.features))
        layout.sources(frame)

        def count_block(rows: slice) -> GridCounts:
            tally = self.tally(len(frame.names), n_classes)
            vocabulary, (classes, weights) = tally.levels.vocabulary, labels.at(rows)
            codes = layout.codes(frame, rows, vocabulary)
            layout.combine(codes, layout.slot_maps(vocabulary))
            tally.levels.count(
                sum_codes(codes[levelled], classes, weights, vocabulary.size, n_classes)
            )
            cells = np.delete(codes, levelled, axis=0)
            tally.grid.count(sum_codes(cells, classes, weights, layout.n_cells, n_classes))
            tally.grid.documents += np.bincount(
                classes, np.broadcast_to(weights, len(classes)), n_classes
            )
            if self.curves and tally.products:
                scores = self.curves.standardised(codes, layout.first_bins)
                values, parts = self.curves.placed(scores, classes, labels.classes)
                tally.products.count(values, classes, parts, weights)
            return tally

        size = max(4 * _BLOCK_CELLS // self._n_terms, 2000)
        return counted_in_blocks(count_block, frame, labels, min(size, 100_000), threads)

    def table(
        self, tally: GridCounts, smoothing: Smoothing, earlier: Earlier | None = None
    ) -> Folded:
        return estimate(
            self.layout, self.combinations, self.curves, len(self.kinds), tally, self.unit
        )

    def row_cost(self, frame: Frame) -> float:
        self.layout.sources(frame)
        return min(4 * self._n_terms, 1000)

    def blocks(self, frame: Frame, rows: slice, fitted: Fitted) -> Iterator[tuple[slice, Ints]]:
        layout = self.layout
        for part in blocks(rows.stop, max(_BLOCK_CELLS // self._n_terms, 500), rows.start):
            asked = Vocabulary()  # of its own, to tell a missing value from one never seen
            codes = layout.codes(frame, part, asked)
            levels = codes[len(layout.binned) : len(self.features)]
            ids = fitted.tally.levels.vocabulary.find(asked.strings(), asked.groups[: asked.size])
            levels[:] = ids.take(levels)
            yield part, self._completed(codes, fitted)

    def inputs(self, fitted: Fitted) -> list[Input]:
        layout, levels, first = self.layout, fitted.tally.levels, self.layout.n_cells
        inputs: list[Input] = []
        for feature, start in zip(layout.binned, layout.first_bins, strict=False):
            keys, name = start + np.arange(feature.n_bins), fitted.names[feature.column]
            inputs.append(Binned(name, keys[:-1], np.array(feature.cuts), feature.part, keys[-1]))
        for feature, ids, gap in zip(
            self.features[len(inputs) :], keys_by_group(levels, levels.cells.live_keys()),
            layout.missing_levels(levels.vocabulary.find), strict=False,
        ):  # fmt: skip
            inputs.append(Level(
                fitted.names[feature.column], first + ids[ids != gap],
                lambda keys: levels.vocabulary.texts(keys - first),
                first + gap if gap in ids else UNKNOWN,
            ))  # fmt: skip

        @cache
        def coarse(atom: Atom) -> Slots:
            if atom.feature >= len(layout.binned):  # the map of slots begins with those of levels
                return Slots(atom.feature, first, fitted.table.slot_maps[1], atom.size)
            slots = bin_slots(atom, self.features[atom.feature])
            return Slots(atom.feature, layout.first_bins[atom.feature], slots, atom.size)

        inputs += [
            Crossed(np.arange(*layout.first_cells[i : i + 2]), [*map(coarse, c.atoms)])
            for i, c in enumerate(self.combinations)
        ]
        if forest := self.forest:
            members, nodes = [*map(coarse, self.tested)], forest.nodes.tolist()
            inputs += [Tree(layout.first_node, members, nodes, i) for i in range(forest.n_trees)]
        if curves := self.curves:
            bells = fitted.table.joint.bells
            inputs.append(Scored(curves.features, curves.bin_scores(), curves.fills, bells))
        return inputs

    def row_block(self, values: Sequence[Any], fitted: Fitted) -> Ints:
        if "date" in self.kinds:
            return super().row_block(values, fitted)
        codes = self.layout.row_codes(values, fitted.names, fitted.tally.levels.vocabulary)
        return self._completed(codes, fitted)

    def _completed(self, codes: Ints, fitted: Fitted) -> Ints:
        """With the combinations filled in, and the levels moved to their place in the table."""
        layout = self.layout
        layout.combine(codes, fitted.table.slot_maps)
        levels = codes[len(layout.binned) : len(self.features)]
        levels += (levels >= 0) * np.int32(layout.n_cells)
        return codes

    def evidence_learned(self, fitted: Fitted) -> Floats:
        layout, grid, levels = self.layout, fitted.tally.grid.cells, fitted.tally.levels
        cells, ids = grid.live_keys(), levels.cells.live_keys()
        cells = cells[cells < layout.first_node]
        terms = np.searchsorted([*layout.first_bins, *layout.first_cells[1:]], cells, "right") - 1
        terms[cells >= layout.first_cells[0]] += len(self.features) - len(layout.binned)
        sums = fitted.table.summed_by_column(
            np.concatenate([cells, layout.n_cells + ids]),
            np.concatenate([terms, len(layout.binned) + levels.groups[ids]]),
            np.concatenate([grid.key_totals(cells), levels.cells.key_totals(ids)]),
            len(fitted.names),
        )
        for shared in fitted.table.shared:
            shared.add_learned(sums)
        return sums

    def association(self, fitted: Fitted, n_rows: float) -> Array:
        grid, levels = fitted.tally.grid.cells, fitted.tally.levels
        bins = (grid.dense(np.arange(*ends)) for ends in pairwise(self.layout.first_bins))
        ids = levels.cells.live_keys()
        told = [association.of_ordered(counts, n_rows) for counts in bins]
        told += association.of_levels(levels.cells, ids, levels.groups[ids], n_rows).tolist()
        return np.bincount(
            fitted.table.feature_columns, told[: len(self.features)], len(self.kinds)
        )

    def sheets(self, fitted: Fitted, limit: int) -> list[Sheet]:
        own = table_terms.sheets(self.layout, self.combinations, fitted, limit)
        return own + table_terms.shared_sheets(self.layout, self.curves, fitted)

    @property
    def _n_terms(self) -> int:
        return self.layout.n_terms

    @cached_property
    def _owners(self) -> tuple[Ints, Ints]:
        layout, columns = self.layout, np.array([feature.column for feature in self.features], int)
        firsts = [*range(len(layout.binned)), *(c.atoms[0].feature for c in self.combinations)]
        sizes = np.diff([*layout.first_bins, *layout.first_cells[1:]])
        owners = columns[firsts].repeat(sizes)
        if forest := self.forest:
            tested = np.array([atom.feature for atom in self.tested])
            owners = np.append(owners, columns[tested[forest.nodes[forest.parents, ATOM]]])
        return owners, columns[len(layout.binned) :]
