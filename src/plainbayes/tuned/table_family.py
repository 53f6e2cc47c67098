"""The numbers, categories and dates of a tuned model: how they are counted, read and described."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import chain, pairwise
from typing import Annotated, Any, Self

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.base.codec import Key, decode, encode, require
from plainbayes.families import association
from plainbayes.families.family import Earlier, Family, Fitted, Smoothing, counted_in_blocks
from plainbayes.families.inputs import NUMBER, TIME, Binned, Crossed, Input, Level, Slots, Tree
from plainbayes.families.terms import MISSING, Sheet, SheetRows, and_more, factor_cells, number
from plainbayes.tallies.count_matrix import sum_codes
from plainbayes.tallies.key_counts import GridCounts
from plainbayes.tuned.joint_curves import Curves, JointCurves
from plainbayes.tuned.table_design import (
    ATOM,
    LEVEL,
    MISSING_LEVEL,
    MOST_CELLS,
    Atom,
    CellLayout,
    Combination,
    Feature,
    Forest,
    Positive,
)
from plainbayes.tuned.table_estimate import Cells, Leaves, TunedTable
from plainbayes.values.frame import Frame, Names
from plainbayes.values.labels import Labels
from plainbayes.values.readers import KnownLevels
from plainbayes.values.strings import Strings, Vocabulary, level_fingerprints

_BLOCK_CELLS = 1 << 21


@dataclass(frozen=True, repr=False)
class TunedColumns(Family):
    """`kinds` names each column's plain family. `unit` is the weight of one typical case.

    The features of bins come before those of levels. Families are compared only by their short
    fields, since a tuning's signature covers the others.
    """

    name = "tuned"
    identifier = "tuned.table"
    counts_in_batches = True
    kinds: Sequence[str] = field(compare=False)
    features: Annotated[Sequence[Feature], Key("readings")] = field(compare=False)
    combinations: Sequence[Combination] = field(compare=False)
    unit: Positive
    curves: JointCurves | None = field(default=None, compare=False)
    tested: Sequence[Atom] = field(default=(), compare=False)  # by the forest
    forest: Forest | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        features = self.features
        are_levels = [feature.part == LEVEL for feature in self.features]
        require(are_levels == sorted(are_levels), "order of features")
        for feature in features:
            feature.check(len(self.kinds))
        for at, keys, spare, size in chain(self.tested, *(c.atoms for c in self.combinations)):
            require(0 <= at < len(features), "atom")
            require(size == len(keys) + spare + (not are_levels[at]) > 0, "atom")
        for shape in (combination.shape for combination in self.combinations):
            require(len(shape) > 1 and math.prod(shape) <= MOST_CELLS, "combination")
        if self.curves:
            self.curves.check(features)
        if self.forest:
            self.forest.check(len(self.tested))

    def __repr__(self) -> str:
        return f"tuned, with {len(self.combinations)} combinations"

    @cached_property
    def layout(self) -> CellLayout:
        """Where each view's cells are."""
        return CellLayout(self.features, self.combinations, self.tested, self.forest)

    def options(self) -> dict[str, Any]:
        return encode(self)

    @classmethod
    def from_options(cls, options: dict[str, Any]) -> Self:
        return decode(cls, options)

    def column_names(self, n_columns: int) -> list[str]:
        return list(self.kinds)

    def column_kinds(self, n_columns: int) -> list[str]:
        return [{"categorical": "level", "date": "date"}.get(k, "number") for k in self.kinds]

    def column_uses(self, n_columns: int) -> list[str]:
        uses: list[list[str]] = [[] for _ in self.kinds]
        for feature in self.features:
            if feature.views:
                names = {LEVEL: "categories", NUMBER: f"{feature.n_bins - 1} bins", TIME: "period"}
                uses[feature.column].append(names.get(feature.part, feature.part))
        combined = (self._columns_of(combination.atoms) for combination in self.combinations)
        for column, n in Counter(chain.from_iterable(combined)).items():
            uses[column].append("in 1 combination" if n == 1 else f"in {n} combinations")
        for column in self._curved_columns:
            uses[column].append("joint curves")
        for column in self._columns_of(self.tested):
            uses[column].append("trees")
        spare = {feature.column for feature in self.features if feature.alone and n_columns > 1}
        return [
            ", ".join(some) or ("only in partial rows" if column in spare else "no weight")
            for column, some in enumerate(uses)
        ]

    def tally(self, n_columns: int, n_classes: int) -> GridCounts:
        require(n_columns == len(self.kinds), "number of columns")
        products = self.curves.tally(n_classes) if self.curves else None
        return GridCounts(*self._owners, n_classes, products)

    def known_levels(self, names: Names, tally: GridCounts) -> dict[Hashable, KnownLevels]:
        return {
            names[column]: KnownLevels(tally.levels.vocabulary, group, tally.levels.cells)
            for group, column in enumerate(self._owners[1].tolist())
        }

    def weight_with_values(self, tally: GridCounts, column: int) -> float:
        cells = Cells(self.layout, tally)
        gaps = cells.gaps[[feature.column == column for feature in self.features]][:1]
        return float((tally.grid.documents.sum() - cells.key_totals(gaps)).sum())

    def check_saved(self, tally: GridCounts) -> None:
        require((tally.grid.cells.live_keys() < self.layout.n_cells).all(), "cells")

    def count(self, frame: Frame, labels: Labels, threads: int) -> GridCounts:
        layout = self.layout
        n_classes = len(labels.classes)
        layout.sources(frame)

        def count_block(rows: slice) -> GridCounts:
            tally = self.tally(len(frame.names), n_classes)
            vocabulary = tally.levels.vocabulary
            classes, weights = labels.at(rows)
            codes = layout.codes(frame, rows, vocabulary)
            layout.combine(codes, layout.slot_maps(vocabulary))
            levels = codes[layout.levelled]
            cells = np.delete(codes, layout.levelled, axis=0)
            tally.levels.count(sum_codes(levels, classes, weights, vocabulary.size, n_classes))
            tally.grid.count(sum_codes(cells, classes, weights, layout.n_cells, n_classes))
            tally.grid.documents += np.bincount(classes, weights * np.ones(len(classes)), n_classes)
            if self.curves and tally.products:
                scores = self.curves.standardised(codes, layout.first_bins)
                values, parts = self.curves.placed(scores, classes, labels.classes)
                tally.products.count(values, classes, parts, weights)
            return tally

        size = max(4 * _BLOCK_CELLS // layout.n_codes, 2000)
        return counted_in_blocks(count_block, frame, labels, min(size, 100_000), threads)

    def table(
        self, tally: GridCounts, smoothing: Smoothing, earlier: Earlier | None = None
    ) -> TunedTable:
        layout = self.layout
        table = TunedTable(Cells(layout, tally), self.combinations, len(self.kinds), self.unit)
        if self.curves and tally.products:
            table.views.append(Curves(self.curves, layout, tally.products.sums / self.unit))
        if self.forest:
            table.views.append(
                Leaves(self.forest, layout, tally.grid.cells, self.unit * table.prior)
            )
        return table

    def counts(self, fitted: Fitted) -> Cells:
        """The counts behind the table's keys, which the report shows beside their evidence."""
        return fitted.table.cells

    def row_cost(self, frame: Frame) -> float:
        self.layout.sources(frame)
        return min(4 * self.layout.n_codes, 1000)

    def blocks(self, frame: Frame, rows: slice, fitted: Fitted) -> Iterator[tuple[slice, Ints]]:
        asked = Vocabulary()  # of its own, to tell a missing value from one never seen
        codes = self.layout.codes(frame, rows, asked)
        levelled = self.layout.levelled
        ids = fitted.tally.levels.vocabulary.find(asked.strings(), asked.groups[: asked.size])
        codes[levelled] = ids.take(codes[levelled])
        yield rows, self._completed(codes, fitted)

    def row_block(self, values: Sequence[Any], fitted: Fitted) -> Ints:
        if "date" in self.kinds:
            return super().row_block(values, fitted)
        codes = self.layout.row_codes(values, fitted.names, fitted.tally.levels.vocabulary)
        return self._completed(codes, fitted)

    def inputs(self, fitted: Fitted) -> list[Input]:
        layout = self.layout
        cells = fitted.table.cells
        inputs: list[Input] = []
        for feature, keys, gap in zip(self.features, cells.keys, cells.gaps, strict=False):
            name = fitted.names[feature.column]
            keys = keys[keys != gap]
            if feature.part == LEVEL:
                inputs.append(Level(name, keys, partial(self._texts, fitted), gap))
            else:
                cuts = np.array(feature.cuts)
                is_whole = feature.is_whole
                inputs.append(Binned(name, keys, cuts, feature.part, gap, is_whole=is_whole))
        coarse = cache(lambda atom: self._slots(atom, inputs[atom.feature], fitted))
        for combination, ends in zip(self.combinations, pairwise(layout.first_cells), strict=True):
            inputs.append(Crossed(np.arange(*ends), [*map(coarse, combination.atoms)]))
        if forest := self.forest:
            members = [*map(coarse, self.tested)]
            nodes = forest.nodes.tolist()
            inputs += [Tree(layout.first_node, members, nodes, i) for i in range(forest.n_trees)]
        return inputs

    def evidence_learned(self, fitted: Fitted) -> Floats:
        return fitted.table.summed()

    def association(self, fitted: Fitted, n_rows: float) -> Array:
        cells = fitted.table.cells
        levels = fitted.tally.levels
        bins = cells.keys[: len(self.layout.binned)]
        ids = levels.cells.live_keys()
        told = [association.of_ordered(cells.dense(keys), n_rows) for keys in bins]
        told += association.of_levels(levels.cells, ids, levels.groups[ids], n_rows).tolist()
        columns = [feature.column for feature in self.features]
        return np.bincount(columns, told[: len(columns)], len(self.kinds))

    def sheets(self, fitted: Fitted, limit: int) -> list[Sheet]:
        """The factor of each level, of runs of bins, and of each combination's fullest cells."""
        table = fitted.table
        sheets = []
        # Of a feature that the joint curves or the trees read, its own view holds what they miss.
        shared = {*(self.curves.features if self.curves else ()), *(a.feature for a in self.tested)}
        for at, (read, keys) in enumerate(zip(self.inputs(fitted), table.cells.keys, strict=False)):
            logs = (table.by_itself if at in shared else table.lookup).evidence(keys, 0)
            if logs.any():
                weights = table.cells.key_totals(keys)
                caption = "factors"
                if isinstance(read, Binned) and read.part != NUMBER:
                    caption += f" by {read.part}"
                if at in shared:
                    caption += ", if no other column is given"
                names = tuple(member.column for member in getattr(read, "members", [read]))
                sheets.append(Sheet(names, caption, _sheet_rows(read, keys, weights, logs, limit)))

        def add_size(columns: list[int], caption: str, heading: str, sizes: Ints) -> None:
            names = tuple(fitted.names[j] for j in columns)
            sheets.append(Sheet(names, caption, [(heading, [*map(number, sizes)])]))

        # The other views have too many numbers to read.
        if self.curves:
            parts = np.count_nonzero(fitted.tally.products.sums[..., 0, 0], axis=1)
            add_size(sorted(self._curved_columns), "joint curves", "parts", parts)
        if self.forest:
            nodes = np.arange(self.layout.first_node, self.layout.n_cells)
            leaves = np.bincount(fitted.tally.grid.cells.entries(nodes)[1], None, len(table.prior))
            caption = f"{self.forest.n_trees} trees"
            columns = self._columns_of(self.tested)
            add_size(columns, caption, "leaves that hold the class", leaves)
        return sheets

    def _completed(self, codes: Ints, fitted: Fitted) -> Ints:
        """With the combinations filled in, and the levels' ids made keys."""
        self.layout.combine(codes, fitted.table.cells.slot_maps)
        levels = codes[self.layout.levelled]
        levels += (levels >= 0) * np.int32(self.layout.n_cells)
        return codes

    def _texts(self, fitted: Fitted, keys: Ints) -> list[str]:
        return fitted.tally.levels.vocabulary.texts(keys - self.layout.n_cells)

    def _slots(self, atom: Atom, read: Any, fitted: Fitted) -> Slots:
        """An atom of the feature that is read as `read`."""
        maps = fitted.table.cells.slot_maps
        is_binned = isinstance(read, Binned)
        offset = maps.atoms[self.layout.atoms.index(atom), 1] if is_binned else -self.layout.n_cells

        def of_keys(keys: Ints) -> Ints:
            return np.where(keys >= 0, maps.slots.take(keys + offset, mode="clip"), -1)

        def names() -> list[str]:
            if is_binned:
                runs = pairwise([0, *atom.keys, len(read.keys)])
                return [read.name(*run) for run in runs] + [MISSING]
            texts = [*read.texts(read.keys), MISSING_LEVEL]
            known = dict(zip(level_fingerprints(Strings.of(texts)).tolist(), texts, strict=True))
            return [_level_name(known.get(key, "(gone)")) for key in atom.keys] + ["(other)"]

        return Slots(atom.feature, read.column, of_keys, atom.size, names)

    def _columns_of(self, atoms: Sequence[Atom]) -> list[int]:
        return sorted({self.features[atom.feature].column for atom in atoms})

    @property
    def _curved_columns(self) -> list[int]:
        return [self.features[at].column for at in self.curves.features] if self.curves else []

    @cached_property
    def _owners(self) -> tuple[Ints, Ints]:
        """The column that each cell is about, and each group of levels: for naming it in errors."""
        layout = self.layout
        columns = np.array([feature.column for feature in self.features], int)
        firsts = [*range(len(layout.binned)), *(c.atoms[0].feature for c in self.combinations)]
        owners = columns[firsts].repeat(np.diff([*layout.first_bins, *layout.first_cells[1:]]))
        if forest := self.forest:
            tested = np.array([atom.feature for atom in self.tested])
            owners = np.append(owners, columns[tested[forest.nodes[forest.parents, ATOM]]])
        return owners, columns[layout.levelled]


def _sheet_rows(read: Any, keys: Ints, weights: Floats, logs: Floats, limit: int) -> SheetRows:
    """An input's rows, from the weight counted in each of its keys and their evidence."""
    if isinstance(read, Binned):  # too many bins are pooled, and their evidence is averaged
        bounds = np.linspace(0, len(read.keys), min(limit, len(read.keys)) + 1).round().astype(int)
        rows = [
            (read.name(a, b), factor_cells(np.average(logs[a:b], 0, weights[a:b] + 1e-12)))
            for a, b in pairwise(bounds.tolist())
        ]
        return [*rows, (MISSING, factor_cells(logs[-1]))] if weights[-1] else rows
    if isinstance(read, Crossed):
        shown = np.argsort(-weights, kind="stable")[:limit].tolist()
        headings = [*map(", ".join, zip(*read.names(keys[shown] - read.keys[0]), strict=True))]
    else:
        texts = read.texts(keys)
        shown = np.lexsort((level_fingerprints(Strings.of(texts)), -weights))[:limit].tolist()
        shown.sort(key=lambda at: (-weights[at], texts[at]))
        headings = [_level_name(texts[at]) for at in shown]
    return and_more([*zip(headings, map(factor_cells, logs[shown]), strict=True)], len(keys))


def _level_name(text: str) -> str:
    return MISSING if text == MISSING_LEVEL else text
