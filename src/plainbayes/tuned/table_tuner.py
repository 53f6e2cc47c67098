"""Tuning for the numbers, categories and dates of a table."""

from collections.abc import Callable, Sequence

import numpy as np

from plainbayes.arrays import Array, Ints
from plainbayes.columns.fingerprints import level_fingerprints
from plainbayes.columns.frame import Frame
from plainbayes.columns.labels import Label
from plainbayes.columns.levels import level_codes
from plainbayes.columns.numbers import refuse_huge
from plainbayes.columns.strings import Strings
from plainbayes.columns.vocabulary import Vocabulary
from plainbayes.families import REGISTRY
from plainbayes.families.date import PARTS
from plainbayes.threads import in_order
from plainbayes.tuned.column_views import LeftOut, binned, feature_views
from plainbayes.tuned.combinations import SHRINKAGE, Search, bin_atoms, level_atom
from plainbayes.tuned.distinct_rows import DistinctRows
from plainbayes.tuned.table_design import (
    LEVEL,
    MISSING_LEVEL,
    NUMBER,
    TIME,
    Atom,
    Combination,
    Feature,
    bin_slots,
    numbers_of,
)
from plainbayes.tuned.table_family import TunedColumns
from plainbayes.tuned.view_weights import View, Weights

_MOST_VIEWS, _MOST_COMBINED = 400, 100
_ROWS_FOR_THREADS = 10_000


class TableTuner:
    """`frame` holds only the sampled rows; `kinds` names each column's plain family."""

    def __init__(self, frame: Frame, kinds: list[str], threads: int) -> None:
        plain = {"level": "categorical", "date": "date"}  # whatever a user's own family is called
        kinds = [plain.get(REGISTRY[name].kind, name) for name in kinds]
        self._kinds, self._threads = kinds, threads
        parts = {"date": (*PARTS, TIME), "categorical": ()}
        drafts = [
            Feature(j, part) for j, kind in enumerate(kinds) for part in parts.get(kind, [NUMBER])
        ]
        self._numbers = [np.asarray(a, np.float64) + 0.0 for a in numbers_of(frame, drafts)]
        for feature, values in zip(drafts, self._numbers, strict=True):
            refuse_huge(values[:, None], [frame.names[feature.column]], 0)
        self._levels: list[tuple[Ints, Ints]] = []  # each row's level, and each level's fingerprint
        for j, kind in enumerate(kinds):
            if kind == "categorical":
                drafts.append(Feature(j, LEVEL))
                vocabulary, column = Vocabulary(), frame.select([j], [frame.names[j]])
                codes = level_codes(column, slice(0, frame.n_rows), vocabulary, add=True)[0]
                codes[codes < 0] = vocabulary.add(Strings.of([MISSING_LEVEL]))[0]
                self._levels.append((codes, level_fingerprints(vocabulary.strings())))
        self._features = drafts
        self._combined: dict[tuple[Atom, ...], list[View]] = {}

    def hashes(self) -> list[Array]:
        """For each feature, a hash of each row's value."""
        numbers = [np.fmin(values, np.inf).view(np.uint64) for values in self._numbers]
        return numbers + [
            fingerprints.view(np.uint64)[codes] for codes, fingerprints in self._levels
        ]

    def views(self, rows: DistinctRows) -> list[View]:
        """The views of single columns; of a very wide table, those that say most."""
        self._left_out, n_numbers = LeftOut(rows), len(self._numbers)
        masses = rows.weights / rows.prior[rows.labels]
        just_one = len(self._features) > _MOST_VIEWS / 3

        def viewed(index: int) -> tuple[Feature, Ints, dict[tuple[float, float], View]]:
            feature = self._features[index]
            if index < n_numbers:
                values = self._numbers[index].take(rows.positions)
                feature, cells = binned(feature.column, feature.part, values, masses)
                gap = feature.n_bins - 1
            else:
                codes, fingerprints = self._levels[index - n_numbers]
                cells, gap = codes.take(rows.positions), len(fingerprints) - 1
            return feature, cells, feature_views(feature, cells, gap, self._left_out, just_one)

        threads = self._threads if len(masses) > _ROWS_FOR_THREADS else 1
        every = in_order(viewed, range(len(self._features)), threads)
        self._features, self._cells, self._views = map(list, zip(*every, strict=True))
        views = [view for own in self._views for view in own.values()]
        if len(views) > _MOST_VIEWS and len(rows.judged):
            labels, prior = rows.labels[rows.judged], rows.prior
            worth = [
                v.table.take(v.codes * rows.n_classes + labels).sum()
                - (v.table @ prior).take(v.codes).sum()
                for v in views
            ]
            views = [views[i] for i in np.sort(np.argsort(worth, kind="stable")[-_MOST_VIEWS:])]
        return views

    def search(self, weights: Weights, cost: float, tick: Callable[[float], None]) -> None:
        """Add combinations to `weights`."""
        if len(weights.labels) < 2:
            return
        influence = [weights.influence(list(own.values())) for own in self._views]
        slots: dict[Atom, Ints] = {}
        for index in np.argsort(np.negative(influence), kind="stable")[:_MOST_COMBINED].tolist():
            feature, cells = self._features[index], self._cells[index]
            if feature.part == LEVEL:
                fingerprints = self._levels[index - len(self._numbers)][1]
                atom, of_level = level_atom(
                    index, fingerprints, self._left_out.counts(cells, len(fingerprints))
                )
                slots[atom] = of_level.astype(np.int32)[cells]
            else:
                for atom in bin_atoms(index, feature, self._left_out.counts(cells, feature.n_bins)):
                    slots[atom] = bin_slots(atom, feature).astype(np.int32)[cells]
        search = Search(slots, self._left_out, self._threads)
        search.run(weights, cost, tick)
        self._combined = search.views

    def views_by_column(self) -> dict[tuple[int, ...], list[View]]:
        """The views of each column, and of each set of columns, by position."""
        found: dict[tuple[int, ...], list[View]] = {}
        for feature, own in zip(self._features, self._views, strict=True):
            found.setdefault((feature.column,), []).extend(own.values())
        for atoms, views in self._combined.items():
            columns = tuple(self._features[atom.feature].column for atom in atoms)
            found.setdefault(columns, []).extend(views)
        return found

    def family(self, unit: float, classes: Sequence[Label]) -> TunedColumns:
        """With the weights that the views ended at."""
        features = [
            feature._replace(views=tuple((*key, v.weight) for key, v in own.items() if v.weight))
            for feature, own in zip(self._features, self._views, strict=True)
        ]
        combined = [
            Combination(atoms, SHRINKAGE, joint.weight, interplay.weight)
            for atoms, (joint, interplay) in self._combined.items()
            if joint.weight or interplay.weight
        ]
        if len(features) > _MOST_VIEWS:
            features, combined = _without_idle(features, combined)
        return TunedColumns(self._kinds, features, combined, unit)


def _without_idle(
    features: list[Feature], combined: list[Combination]
) -> tuple[list[Feature], list[Combination]]:
    """In a very wide table, features with no weight would be most of the work. One always stays."""
    in_use = {atom.feature for combination in combined for atom in combination.atoms}
    kept = [i for i, feature in enumerate(features) if feature.views or i in in_use] or [0]
    renumbered = [
        c._replace(atoms=tuple(a._replace(feature=kept.index(a.feature)) for a in c.atoms))
        for c in combined
    ]
    return [features[i] for i in kept], renumbered
