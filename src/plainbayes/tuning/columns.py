"""The views of each single number, category and date of a table.

A *feature* is a column taken as levels or as bins; a date has several. A *cell* is one of a
feature's levels or bins, and its last cell is for missing values.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints, in_order
from plainbayes.families import REGISTRY
from plainbayes.families.date import PARTS
from plainbayes.families.inputs import NUMBER, TIME
from plainbayes.tuned.table_design import LEVEL, MISSING_LEVEL, Atom, Feature, numbers_of
from plainbayes.tuned.table_estimate import BELL, feature_ratio, trust_in_gaps
from plainbayes.tuned.table_family import TunedColumns
from plainbayes.tuning.folds import FoldCounts, Folds, TuningRows
from plainbayes.tuning.weights import Proposal, Proposer, TunedColumn, View, Weights
from plainbayes.values.frame import Frame, level_codes
from plainbayes.values.strings import Strings, Vocabulary, level_fingerprints

Blurring = tuple[float, float]  # a blur and a shrinkage, which make one view of a feature
ByBlurring = dict[Blurring, View]

# The views of each sort of feature, with their shares of the plain model's weight.
_EXACT = (0.0, 2.0)
_OF_BINS = {_EXACT: 0.0, (0.03, 1.0): 0.2, (0.15, 1.0): 0.5, (BELL, 5.0): 0.3}
_OF_MANY_NUMBERS = {_EXACT: 0.0, (0.1, 1.0): 0.7, (BELL, 5.0): 0.3}  # which joint views serve too
_OF_DATES = {TIME: {(0.03, 1.0): 0.0, (0.15, 1.0): 0.0}, "month": {_EXACT: 0.0}}
_OF_LEVELS = {(0.0, 1.5): 1.0}
_OF_MANY_LEVELS = _OF_LEVELS | {(0.0, 12.0): 0.0}

CASES_FOR_CURVES = 40
_CASES_FOR_TREES = 400
_MOST_VIEWS = 400  # that get weights
_MOST_COMBINED = 100  # features
_MOST_BINS = 224
_WIDEST_GAPS = 32  # between a number's values, which are cuts besides
_SEVERAL_NUMBERS = 4
_MANY_NUMBERS = 8
_MANY_LEVELS = 20  # with fewer, stronger shrinkage makes no difference
_FEWEST_DATES = 21  # for their weekdays, hours and months to have views
_CUTS_FOR_TREES = 8  # combinations serve a table of coarser numbers, and are easier to read
_PRICE = 0.35  # of the views of a number, for each √case
_MOST_PRICE = 15
_LEAST_FOR_LEVELS = 0.03  # so that a level learned after tuning always counts for something
_ROWS_FOR_THREADS = 10_000
_YEAR = 365.25 * 86400


class TableColumns:
    """The numbers, levels and dates of a sample, read once for every attempt."""

    def __init__(self, frame: Frame, family_names: list[str]) -> None:
        plain = {"level": "categorical", "date": "date"}  # whatever a user's own family is called
        self.kinds = [plain.get(REGISTRY[name].kind, name) for name in family_names]
        self.names = frame.names
        parts = {"date": (*PARTS, TIME), "categorical": ()}
        features = [
            Feature(column, part)
            for column, kind in enumerate(self.kinds)
            for part in parts.get(kind, [NUMBER])
        ]
        numbers = (np.asarray(values, np.float64) + 0.0 for values in numbers_of(frame, features))
        self.values: dict[Feature, Array] = dict(zip(features, numbers, strict=True))
        self.times = {f.column: self.values[f] for f in features if f.part == TIME}
        self.fingerprints: dict[int, Ints] = {}  # of each categorical column's levels
        for column, kind in enumerate(self.kinds):
            if kind == "categorical":
                vocabulary = Vocabulary()
                levels = frame.select([column], [frame.names[column]])
                codes = level_codes(levels, slice(0, frame.n_rows), vocabulary, add=True)[0]
                codes[codes < 0] = vocabulary.add(Strings.of([MISSING_LEVEL]))[0]
                self.values[Feature(column, LEVEL)] = codes
                self.fingerprints[column] = level_fingerprints(vocabulary.strings())

    def is_clock(self, draft: Feature) -> bool:
        """Whether it is a time, or runs with one as a year does, so later rows will lie beyond."""
        if draft.part != NUMBER:
            return draft.part == TIME
        return any(_run_together(self.values[draft], times) for times in self.times.values())

    def family(self, **options: Any) -> TunedColumns:
        """The tuned family with these options."""
        family = TunedColumns(self.kinds, **options)
        return _without_idle(family) if len(family.features) > _MOST_VIEWS else family


@dataclass(eq=False)
class CutFeature:
    """A feature as one attempt cut it, with each row's value and cell, and the views of those."""

    index: int  # among the family's features
    feature: Feature
    column: TunedColumn
    values: Array
    cells: Ints
    mass: Array  # the weight of the rows in each cell
    views: ByBlurring = field(default_factory=dict)
    alone: ByBlurring = field(default_factory=dict)

    @property
    def is_level(self) -> bool:
        """Whether its cells are levels, and not bins."""
        return self.feature.part == LEVEL

    @property
    def is_fine(self) -> bool:
        """Whether it is a number with enough bins to be worth growing trees for."""
        return len(self.feature.cuts) >= _CUTS_FOR_TREES


class ColumnViews(Proposer):
    """Each feature's counts: exact, blurred, and through a bell curve.

    The views of several columns are built on its `telling` features, which `propose` ranks.
    """

    def __init__(self, table: TableColumns, rows: TuningRows) -> None:
        self.table = table
        self.rows = rows
        self.counts = FoldCounts(rows, rows.folds)
        self.columns = [
            TunedColumn(name, np.zeros(len(rows.judged), bool), []) for name in table.names
        ]
        self._masses = rows.weights / rows.prior[rows.labels]
        self._price = 0.0
        n_numbers = sum(draft.part == NUMBER for draft in table.values)
        if n_numbers >= _SEVERAL_NUMBERS and rows.n_cases >= CASES_FOR_CURVES:
            # Among so many weights, some would be luck, and crowd out the views of all together.
            self._price = min(_PRICE * np.sqrt(rows.n_cases), _MOST_PRICE)
        threads = rows.threads if len(rows.labels) > _ROWS_FOR_THREADS else 1
        self.features = list(in_order(self._cut, list(enumerate(table.values)), threads))
        self.views: list[View] = []
        for cut in self.features:
            self.views += cut.views.values()
            cut.column.alone += cut.alone.values()
        if len(self.views) > _MOST_VIEWS and len(rows.judged):
            best = set(sorted(self.views, key=self._worth)[-_MOST_VIEWS:])
            self.views = [view for view in self.views if view in best]

    def propose(self, weights: Weights) -> Iterable[Proposal]:
        """No more views; but now that they have weights, the features can be ranked."""
        influence = {
            cut: weights.influence(list(cut.views.values()))
            for cut, draft in zip(self.features, self.table.values, strict=True)
            if cut.views and draft.part != "month" and not self.table.is_clock(draft)
            if len(weights.labels) > 1
        }
        self.by_influence = self.telling = sorted(influence, key=lambda cut: -influence[cut])
        if len(influence) > _MOST_COMBINED:  # most may have no weight, and only some can be crossed
            worth = {cut: max(map(self._worth, cut.views.values())) for cut in influence}
            ranked = sorted(influence, key=lambda cut: (-influence[cut], -worth[cut]))
            self.telling = ranked[:_MOST_COMBINED]
        return ()

    def suits_trees(self, weights: Weights) -> bool:
        """Whether there are rows enough to grow trees on. Cases that recur need fewer."""
        return weights.n_cases >= (CASES_FOR_CURVES if self.rows.recurs else _CASES_FOR_TREES)

    def finish(self) -> dict[str, Any]:
        def weighted(views: ByBlurring) -> Any:
            return tuple((*key, view.weight) for key, view in views.items() if view.weight)

        return {
            "features": [
                cut.feature._replace(views=weighted(cut.views), alone=weighted(cut.alone))
                for cut in self.features
            ]
        }

    def _worth(self, view: View) -> float:
        """How far a view leans to the rows' true classes, by itself."""
        rows = self.rows
        of_truth = view.table[view.codes, rows.labels[rows.judged]].sum()
        return of_truth - (view.table @ rows.prior)[view.codes].sum()

    def _cut(self, numbered: tuple[int, Feature]) -> CutFeature:
        index, draft = numbered
        table = self.table
        rows = self.rows
        values = table.values[draft][rows.positions]
        column = self.columns[draft.column]
        counts = self._counts_for(draft, values)
        if draft.part == LEVEL:
            feature = draft
            cells = values
            n_cells = len(table.fingerprints[draft.column])
        else:
            feature, cells = binned(draft, values, self._masses)
            if counts and feature.cuts and table.is_clock(draft):
                feature, cells = _bounded(feature, cells, values)
            n_cells = feature.n_bins
            column.given[~np.isnan(values[rows.judged])] = True
        mass = np.bincount(cells, rows.weights, n_cells)
        cut = CutFeature(index, feature, column, values, cells, mass)
        if counts and (cut.is_level or np.ptp(cells)):
            self._add_views(cut, counts)
        return cut

    def _counts_for(self, draft: Feature, values: Array) -> FoldCounts | None:
        """What to judge a feature's views by. None if it is to have no views."""
        rows = self.rows
        if draft.part in PARTS:
            times = self.table.times[draft.column]
            if len(np.unique(times)) < _FEWEST_DATES:  # a weekday would stand for one day's luck
                return None
            if draft.part == "month":
                years = _years(times[rows.positions])
                return FoldCounts(rows, years) if years else None
        elif rows.forward and draft.part != LEVEL and _keeps_time(values, rows.folds):
            return None
        return self.counts

    def _shares(self, cut: CutFeature) -> dict[Blurring, float]:
        """The views that a feature is to have. In a wide table that is only the plainest."""
        n_features = len(self.table.values)
        n_binned = n_features - len(self.table.fingerprints)
        if cut.is_level:
            choices = _OF_MANY_LEVELS if len(cut.mass) > _MANY_LEVELS else _OF_LEVELS
        elif n_binned >= _MANY_NUMBERS and self.rows.n_cases >= _CASES_FOR_TREES:
            choices = _OF_MANY_NUMBERS
        else:
            choices = _OF_BINS
        choices = _OF_DATES.get(cut.feature.part, choices)
        if n_features > _MOST_VIEWS / 3:
            choices = {max(choices, key=choices.__getitem__): 1.0}
        if cut.is_level:
            return choices
        shares = defaultdict[Blurring, float](float)
        closest = np.diff(cut.feature.positions).min(initial=1)
        for (blur, shrinkage), share in choices.items():
            has_few_bins = len(cut.feature.cuts) < 3 if blur == BELL else blur < closest / 2.5
            shares[_EXACT if has_few_bins else (blur, shrinkage)] += share
        return shares

    def _add_views(self, cut: CutFeature, counts: FoldCounts) -> None:
        codes, examples, _ = lines = counts.lines(cut.cells, self.rows.judged)
        cells = cut.cells[examples]
        is_gap = cells == len(cut.mass) - 1
        if cut.is_level:  # they may be very many, so each line is counted as a cell by itself
            taught = counts.taught(cut.cells, lines)[None]
            wanted: Any = 0, slice(None)
            cut.column.given = (taught[0].any(axis=1) & ~is_gap)[codes]
        else:
            taught = counts.by_fold(cut.cells, len(cut.mass))
            wanted = counts.folds.of_row[examples], cells
        for blurring, share in self._shares(cut).items():
            ratios = feature_ratio(cut.feature, blurring, taught, counts.prior, wanted)
            table = np.log(np.ascontiguousarray(ratios, np.float32))
            table[is_gap] *= trust_in_gaps(cut.mass[-1])
            least = _LEAST_FOR_LEVELS * share if cut.is_level else 0
            alone = View(cut.column.subject, codes, table, plain=share, stiffness=3, least=least)
            cut.alone[blurring] = alone
            cut.views[blurring] = replace(alone, price=0 if cut.is_level else self._price)


def binned(draft: Feature, values: Floats, masses: Floats) -> tuple[Feature, Ints]:
    """The feature with cuts between its distinct values, all of them if few; and each row's bin.

    `masses` are the rows' weights, scaled so that every class weighs the same.
    """
    is_given = ~np.isnan(values)
    distinct, which = np.unique(values[is_given], return_inverse=True)
    if len(distinct) < 2:
        return draft._replace(positions=(0.5,)), (~is_given).astype(np.int32)
    # Bins go half by mass and half by rank. By plain weight a rare class, or the values of a
    # column that is mostly zero, would get hardly any.
    mass = np.bincount(which, masses[is_given])
    room = (mass / mass.sum() + 1 / len(distinct)) / 2
    ends = np.cumsum(room)
    is_last = np.full(len(distinct), len(distinct) <= _MOST_BINS)
    if len(distinct) > _MOST_BINS:
        is_last[np.searchsorted(ends, np.arange(1, _MOST_BINS) / _MOST_BINS - 1e-9)] = True
        is_last[:-1] |= room[1:] > 2 / _MOST_BINS  # a heavy value gets a bin to itself
        # The widest gaps part clusters. Of equal ones, the highest are taken.
        gaps = np.diff(distinct) * (1 + ends[1:] * 1e-9)
        is_last[np.argpartition(gaps, -_WIDEST_GAPS)[-_WIDEST_GAPS:]] = True
    last = np.flatnonzero(is_last[:-1])
    below = distinct[last]
    above = distinct[last + 1]
    step = 10 ** np.floor(np.log10(np.maximum((above - below) / 2, 1e-200)))
    cuts = np.round((below + above) / 2 / step) * step  # in the middle, with few digits
    cuts = np.where((below <= cuts) & (cuts < above), cuts, below)
    edges = np.concatenate([[0], ends[last], [1]])
    positions = np.round((edges[1:] + edges[:-1]) / 2, 6)
    bins = np.full(len(values), len(positions), np.int32)
    bins[is_given] = np.searchsorted(cuts, distinct)[which]
    feature = draft._replace(
        cuts=tuple(cuts.tolist()),
        positions=tuple(positions.tolist()),
        is_whole=draft.part == NUMBER and not (distinct % 1).any(),
    )
    return feature, bins


def _bounded(feature: Feature, bins: Ints, times: Floats) -> tuple[Feature, Ints]:
    """With a bin before the first of these times and one after the last, which say nothing."""
    cuts = (np.nanmin(times) - 0.5, *feature.cuts, np.nanmax(times))
    wider = feature._replace(cuts=cuts, positions=(-1.0, *feature.positions, 2.0))
    return wider, bins + 1 + np.isnan(times)


def _run_together(values: Floats, times: Floats) -> bool:
    both = np.array([values, times])[:, np.isfinite(values + times)]
    return both.size > 0 and np.ptp(both, axis=1).all() and abs(np.corrcoef(both)[0, 1]) > 0.8


def _keeps_time(values: Floats, folds: Folds) -> bool:
    """Whether most late values lie beyond the early ones, as all those to come then will."""
    given = ~np.isnan(values)
    early = values[given & (folds.of_row < folds.n_folds // 2)]
    late = values[given & (folds.of_row >= 3 * folds.n_folds // 4)]
    return bool(len(early) and len(late) and not early.min() <= np.median(late) <= early.max())


def _years(times: Floats) -> Folds | None:
    """A month is judged by the same month of other years. None if most have come only once."""
    years = np.nan_to_num((times - np.fmin.reduce(times)) / _YEAR)
    return Folds(years.astype(np.int64) % 10, 10, False) if years.max() >= 1.5 else None


def _without_idle(family: TunedColumns) -> TunedColumns:
    """In a very wide table, features with no weight would be most of the work. One always stays."""
    curves = family.curves
    used = {i for i, feature in enumerate(family.features) if feature.views or feature.alone}
    for atoms in (family.tested, *(combination.atoms for combination in family.combinations)):
        used.update(atom.feature for atom in atoms)
    kept = sorted(used.union(curves.features if curves else ())) or [0]

    def renumbered(atoms: Sequence[Atom]) -> tuple[Atom, ...]:
        return tuple(atom._replace(feature=kept.index(atom.feature)) for atom in atoms)

    return replace(
        family,
        features=[family.features[i] for i in kept],
        combinations=[c._replace(atoms=renumbered(c.atoms)) for c in family.combinations],
        curves=curves and replace(curves, features=np.searchsorted(kept, curves.features)),
        tested=renumbered(family.tested),
    )
