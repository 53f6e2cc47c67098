"""Tuning for the numbers, categories and dates of a table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from plainbayes.base.arrays import Floats, Ints, in_order
from plainbayes.families.date import PARTS
from plainbayes.tuned.column_views import (
    BIN_VIEWS,
    FEWER_BIN_VIEWS,
    binned,
    bounded,
    feature_views,
    known_values,
)
from plainbayes.tuned.combinations import SHRINKAGE, Search, bin_atoms, level_atom
from plainbayes.tuned.fold_counts import FoldCounts
from plainbayes.tuned.forest_tuner import ForestTuner
from plainbayes.tuned.joint_tuner import Binned, JointTuner
from plainbayes.tuned.table_columns import TableColumns
from plainbayes.tuned.table_design import (
    LEVEL,
    NUMBER,
    TIME,
    Atom,
    Combination,
    Feature,
    bin_slots,
)
from plainbayes.tuned.table_family import TunedColumns
from plainbayes.tuned.tuning_rows import TuningRows
from plainbayes.tuned.view_weights import TunedColumn, View, Weights
from plainbayes.tuning.folds import Folds

_MOST_VIEWS, _MOST_COMBINED = 400, 100
_ROWS_FOR_THREADS = 10_000
_YEAR = 365.25 * 86400
_CASES_FOR_CURVES, _CASES_FOR_TREES = 40, 400
_CUTS_FOR_TREES = 8  # combinations serve a table of coarser numbers, and are easier to read
_SEVERAL_NUMBERS, _MANY_NUMBERS = 4, 8
_PRICE, _MOST_PRICE = 0.35, 15  # of a number's views; the first is for each √case
# Where many rows repeat others, more repeats may come, and trees remember them. The folds cannot
# show that, since copies share one. So the trees get a least weight, and the rest is fitted to it.
_MANY_COPIES, _LEAST_FOR_COPIES = 0.1, 0.7
_GAIN_OF_CURVES, _GAIN_OF_TREES = 0.002, 0.006  # the share of the cost that they must save

Slotted = tuple[Atom, Ints]  # an atom, and each row's slot in it


class TableTuner:
    """`views` are those of single columns; of a very wide table, those that say most."""

    def __init__(self, columns: TableColumns, rows: TuningRows) -> None:
        self._columns, self._rows, self._folded = columns, rows, FoldCounts(rows, rows.folds)
        self._combined: dict[tuple[Atom, ...], list[View]] = {}
        self._joint: JointTuner | None = None
        self._trees: ForestTuner | None = None
        self._tested: list[Atom] = []
        self._masses = rows.weights / rows.prior[rows.labels]
        drafts = [*columns.numbers, *columns.levels]
        self._just_one, n_cases = len(drafts) > _MOST_VIEWS / 3, rows.weights.sum()
        is_long = len(columns.numbers) >= _MANY_NUMBERS and n_cases >= _CASES_FOR_TREES
        self._bin_views = FEWER_BIN_VIEWS if is_long else BIN_VIEWS
        threads = columns.threads if len(rows.labels) > _ROWS_FOR_THREADS else 1
        every = in_order(self._viewed, drafts, threads)
        self._features, self._cells, self._views = map(list, zip(*every, strict=True))
        self._alone: list[dict[tuple[float, float], View]] = [{} for _ in drafts]
        views = [view for own in self._views for view in own.values()]
        if len(views) > _MOST_VIEWS and len(rows.judged):
            worth = [*map(self._worth, views)]
            views = [views[i] for i in np.sort(np.argsort(worth, kind="stable")[-_MOST_VIEWS:])]
        self.views = views
        n_numbers = sum(draft.part == NUMBER for draft in columns.numbers)  # not parts of dates
        if n_numbers >= _SEVERAL_NUMBERS and n_cases >= _CASES_FOR_CURVES:
            # Among so many weights, some would be luck, and crowd out the views of all together.
            for own in self._views[: len(columns.numbers)]:
                for view in own.values():
                    view.price = min(_PRICE * np.sqrt(n_cases), _MOST_PRICE)

    def _worth(self, view: View) -> float:
        """How far a view leans to the rows' own classes, by itself."""
        rows = self._rows
        own = view.table.take(view.codes * rows.n_classes + rows.labels[rows.judged]).sum()
        return float(own - (view.table @ rows.prior).take(view.codes).sum())

    def _viewed(self, draft: Feature) -> tuple[Feature, Ints, dict[tuple[float, float], View]]:
        """The feature with its cuts, each row's cell, and its views."""
        rows, folded, just_one = self._rows, self._folded, self._just_one
        if draft.part == LEVEL:
            codes, fingerprints = self._columns.levels[draft]
            cells = codes.take(rows.positions)
            return (
                draft,
                cells,
                feature_views(draft, cells, len(fingerprints), folded, (), just_one),
            )
        values = self._columns.numbers[draft].take(rows.positions)
        feature, cells = binned(draft.column, draft.part, values, self._masses)
        if rows.forward and draft.part in (NUMBER, TIME) and _keeps_time(values, rows.folds):
            return feature, cells, {}
        if draft.part in PARTS and draft.column in self._columns.with_few_dates:
            return feature, cells, {}
        if draft in self._columns.clocks and feature.cuts:
            feature, cells = bounded(feature, cells, values)
        if draft.part == "month":
            times = self._columns.numbers[draft._replace(part=TIME)].take(rows.positions)
            if (years := _years(times)) is None:
                return feature, cells, {}
            folded = FoldCounts(rows, years)
        return (
            feature,
            cells,
            feature_views(feature, cells, feature.n_bins, folded, self._bin_views, just_one),
        )

    def search(self, weights: Weights, cost: float, seed: int) -> None:
        """Add to `weights` the views of several columns that pay."""
        if len(weights.labels) < 2:
            return
        influence = [weights.influence(list(own.values())) for own in self._views]
        telling = [
            index
            for index in np.argsort(np.negative(influence), kind="stable").tolist()
            if self._views[index] and (own := self._features[index]).part != "month"
            if Feature(own.column, own.part) not in self._columns.clocks
        ]
        numbers = self._numbers(telling[:_MOST_COMBINED])
        if len(telling) > _MOST_COMBINED:  # most may have no weight, and only some can be crossed
            worth = {i: max(map(self._worth, self._views[i].values())) for i in telling}
            telling.sort(key=lambda i: (-influence[i], -worth[i]))
            del telling[_MOST_COMBINED:]
        levelled = {i: self._level_slots(i) for i in telling if self._features[i].part == LEVEL}
        fine = [i for i in telling if len(self._features[i].cuts) >= _CUTS_FOR_TREES]
        if weights.n_cases >= _CASES_FOR_CURVES:
            self._joint = JointTuner(numbers, self._rows, seed)
            for view in self._joint.views:
                cost = weights.try_view(view, cost, _GAIN_OF_CURVES * cost + 1)
        recurs = self._rows.copied > _MANY_COPIES
        if (
            weights.n_cases >= (_CASES_FOR_CURVES if recurs else _CASES_FOR_TREES)
            and fine
            and len(telling) > 1
        ):
            slots = dict(levelled.get(i) or self._every_bin(i) for i in telling)
            gaps = np.array([-1 if atom.feature in levelled else atom.size - 1 for atom in slots])
            self._trees = ForestTuner(np.array([*slots.values()]), gaps, self._folded, seed)
            self._tested = [*slots]
            if recurs:
                cost = weights.add_view(self._trees.view, _LEAST_FOR_COPIES)
            else:
                cost = weights.try_view(self._trees.view, cost, _GAIN_OF_TREES * cost + 1)
            shared = [self._trees.view, *(self._joint.views if self._joint else ())]
            if not levelled and any(view.weight for view in shared):
                telling = [i for i in telling if i not in fine]  # combinations would add nothing
        coarse = dict(
            pair for i in telling for pair in ([levelled[i]] if i in levelled else self._runs(i))
        )
        search = Search(coarse, self._folded, self._columns.threads)
        search.run(weights, cost)
        self._combined = search.views

    def _level_slots(self, index: int) -> Slotted:
        cells, fingerprints = self._cells[index], self._columns.levels[self._features[index]][1]
        counts = self._folded.counts(cells, len(fingerprints))
        atom, of_level = level_atom(index, fingerprints, counts)
        return atom, of_level.astype(np.int32)[cells]

    def _every_bin(self, index: int) -> Slotted:
        n_bins = self._features[index].n_bins
        return Atom(index, (*range(1, n_bins - 1),), True, n_bins), self._cells[index]

    def _runs(self, index: int) -> list[Slotted]:
        feature, cells = self._features[index], self._cells[index]
        atoms = bin_atoms(index, feature, self._folded.counts(cells, feature.n_bins))
        return [(atom, bin_slots(atom, feature).astype(np.int32)[cells]) for atom in atoms]

    def _numbers(self, indices: list[int]) -> dict[int, Binned]:
        """Those that are numbers with more than two values."""
        found = {}
        for index in indices:
            if (own := self._features[index]).part == NUMBER and len(own.cuts) > 1:
                values = self._columns.numbers[Feature(own.column, NUMBER)]
                found[index] = values.take(self._rows.positions), self._cells[index], own.n_bins - 1
        return found

    def columns(self) -> list[TunedColumn]:
        """For weighing each column alone. `family` takes those weights too."""
        n_judged = len(self._rows.judged)
        found = [TunedColumn(np.zeros(n_judged, bool), [], []) for _ in self._columns.kinds]
        for feature, cells, own, alone in zip(
            self._features, self._cells, self._views, self._alone, strict=True
        ):
            alone.update({key: replace(view, weight=0.0, price=0.0) for key, view in own.items()})
            given, views, of_column = found[feature.column]
            given |= known_values(
                cells, self._n_cells(feature), feature.part == LEVEL, self._folded
            )
            views += own.values()
            of_column += alone.values()
        return found

    def combined(self) -> list[tuple[dict[int, float], list[View]]]:
        """The views of several columns, with how much of them each column's absence loses."""
        columns = [feature.column for feature in self._features]
        found = [
            ({columns[atom.feature]: 1.0 for atom in atoms}, views)
            for atoms, views in self._combined.items()
        ]
        if self._joint and (curves := self._joint.curves()):
            share = 1 / len(curves.features)
            found.append(({columns[f]: share for f in curves.features}, self._joint.views))
        if self._trees and self._trees.view.weight:
            uses = np.bincount([columns[atom.feature] for atom in self._tested], self._trees.uses)
            found.append((dict(enumerate(uses / uses.sum())), [self._trees.view]))
        return found

    def _n_cells(self, feature: Feature) -> int:
        return len(self._columns.levels[feature][1]) if feature.part == LEVEL else feature.n_bins

    def family(self) -> TunedColumns:
        """With the weights that the views ended at."""

        def weighted(views: dict[tuple[float, float], View]) -> tuple[Any, ...]:
            return tuple((*key, view.weight) for key, view in views.items() if view.weight)

        features = [
            feature._replace(views=weighted(own), alone=weighted(alone))
            for feature, own, alone in zip(self._features, self._views, self._alone, strict=True)
        ]
        combined = [
            Combination(atoms, SHRINKAGE, joint.weight, interplay.weight)
            for atoms, (joint, interplay) in self._combined.items()
            if joint.weight or interplay.weight
        ]
        forest = self._trees.weighted() if self._trees else None
        family = TunedColumns(
            self._columns.kinds, features, combined, self._rows.unit,
            self._joint.curves() if self._joint else None, self._tested if forest else (), forest,
        )  # fmt: skip
        return _without_idle(family) if len(features) > _MOST_VIEWS else family


def _keeps_time(values: Floats, folds: Folds) -> bool:
    """Whether most late values lie beyond the early ones, as all those to come then will."""
    early, late = (
        values[part & ~np.isnan(values)]
        for part in (folds.of_row < folds.n_folds // 2, folds.of_row >= 3 * folds.n_folds // 4)
    )
    return bool(len(early) and len(late) and not early.min() <= np.median(late) <= early.max())


def _years(times: Floats) -> Folds | None:
    """A month is judged by the same month of other years. None if most have come only once."""
    years = (times - np.fmin.reduce(times)) / _YEAR
    if not np.fmax.reduce(years) >= 1.5:
        return None
    return Folds(np.nan_to_num(years).astype(np.int64) % 10, 10, False)


def _without_idle(family: TunedColumns) -> TunedColumns:
    """In a very wide table, features with no weight would be most of the work. One always stays."""
    atoms = [*family.tested, *(atom for c in family.combinations for atom in c.atoms)]
    in_use = {atom.feature for atom in atoms} | {*(family.curves.features if family.curves else ())}
    kept = [
        i for i, own in enumerate(family.features) if own.views or own.alone or i in in_use
    ] or [0]

    def renumbered(atoms: Sequence[Atom]) -> tuple[Atom, ...]:
        return tuple(atom._replace(feature=kept.index(atom.feature)) for atom in atoms)

    curves = family.curves
    return replace(
        family,
        features=[family.features[i] for i in kept],
        combinations=[c._replace(atoms=renumbered(c.atoms)) for c in family.combinations],
        curves=curves and replace(curves, features=np.searchsorted(kept, curves.features)),
        tested=renumbered(family.tested),
    )
