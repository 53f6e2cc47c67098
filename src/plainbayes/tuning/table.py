"""Tuning for the numbers, categories and dates of a table."""

from collections.abc import Callable, Sequence

import numpy as np

from plainbayes.arrays import Array, Ints
from plainbayes.columns.frame import Frame
from plainbayes.columns.labels import Label
from plainbayes.columns.levels import level_codes
from plainbayes.columns.numbers import refuse_huge
from plainbayes.columns.strings import Strings
from plainbayes.columns.vocabulary import Vocabulary
from plainbayes.families.date import PARTS
from plainbayes.families.tuned.columns import TunedColumns
from plainbayes.families.tuned.design import (
    LEVEL,
    MISSING_LEVEL,
    NUMBER,
    TIME,
    Atom,
    Combination,
    Reading,
    bin_slots,
    level_marks,
    numbers_of,
)
from plainbayes.threads import in_order
from plainbayes.tuning.column_views import LeftOut, binned, reading_views
from plainbayes.tuning.combinations import SHRINKAGE, Search, bin_atoms, level_atom
from plainbayes.tuning.rows import DistinctRows
from plainbayes.tuning.weights import View, Weights

_MOST_VIEWS, _MOST_COMBINED = 400, 100
_ROWS_FOR_THREADS = 10_000


class TableTuner:
    """`frame` holds only the sampled rows; `kinds` names each column's plain family."""

    def __init__(self, frame: Frame, kinds: list[str], threads: int) -> None:
        self._kinds, self._threads = kinds, threads
        parts = {"date": (*PARTS, TIME), "categorical": ()}
        drafts = [
            Reading(j, part) for j, kind in enumerate(kinds) for part in parts.get(kind, [NUMBER])
        ]
        self._numbers = [np.asarray(a, np.float64) + 0.0 for a in numbers_of(frame, drafts)]
        for reading, values in zip(drafts, self._numbers, strict=True):
            refuse_huge(values[:, None], [frame.names[reading.column]], 0)
        self._levels: list[tuple[Ints, Ints]] = []  # each row's level, and each level's mark
        for j, kind in enumerate(kinds):
            if kind == "categorical":
                drafts.append(Reading(j, LEVEL))
                vocabulary, column = Vocabulary(), frame.select([j], [frame.names[j]])
                codes = level_codes(column, slice(0, frame.n_rows), vocabulary, add=True)[0]
                codes[codes < 0] = vocabulary.add(Strings.of([MISSING_LEVEL]))[0]
                self._levels.append((codes, level_marks(vocabulary.strings())))
        self._readings = drafts
        self._combined: dict[tuple[Atom, ...], list[View]] = {}

    def hashes(self) -> list[Array]:
        """For each reading, a hash of each row's value."""
        numbers = [np.fmin(values, np.inf).view(np.uint64) for values in self._numbers]
        return numbers + [marks.view(np.uint64)[codes] for codes, marks in self._levels]

    def views(self, rows: DistinctRows) -> list[View]:
        """The views of single columns; of a very wide table, those that say most."""
        self._left_out, n_numbers = LeftOut(rows), len(self._numbers)
        masses = rows.weights / rows.prior[rows.labels]
        just_one = len(self._readings) > _MOST_VIEWS / 3

        def viewed(index: int) -> tuple[Reading, Ints, dict[tuple[float, float], View]]:
            reading = self._readings[index]
            if index < n_numbers:
                values = self._numbers[index].take(rows.positions)
                reading, cells = binned(reading.column, reading.part, values, masses)
                gap = reading.n_bins - 1
            else:
                codes, marks = self._levels[index - n_numbers]
                cells, gap = codes.take(rows.positions), len(marks) - 1
            return reading, cells, reading_views(reading, cells, gap, self._left_out, just_one)

        threads = self._threads if len(masses) > _ROWS_FOR_THREADS else 1
        every = in_order(viewed, range(len(self._readings)), threads)
        self._readings, self._cells, self._views = map(list, zip(*every, strict=True))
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
        sway = [weights.sway(list(own.values())) for own in self._views]
        slots: dict[Atom, Ints] = {}
        for index in np.argsort(np.negative(sway), kind="stable")[:_MOST_COMBINED].tolist():
            reading, cells = self._readings[index], self._cells[index]
            if reading.part == LEVEL:
                marks = self._levels[index - len(self._numbers)][1]
                atom, of_level = level_atom(index, marks, self._left_out.counts(cells, len(marks)))
                slots[atom] = of_level.astype(np.int32)[cells]
            else:
                for atom in bin_atoms(index, reading, self._left_out.counts(cells, reading.n_bins)):
                    slots[atom] = bin_slots(atom, reading).astype(np.int32)[cells]
        search = Search(slots, self._left_out, self._threads)
        search.run(weights, cost, tick)
        self._combined = search.views

    def views_by_column(self) -> dict[tuple[int, ...], list[View]]:
        """The views of each column, and of each set of columns, by position."""
        found: dict[tuple[int, ...], list[View]] = {}
        for reading, own in zip(self._readings, self._views, strict=True):
            found.setdefault((reading.column,), []).extend(own.values())
        for atoms, views in self._combined.items():
            columns = tuple(self._readings[atom.reading].column for atom in atoms)
            found.setdefault(columns, []).extend(views)
        return found

    def family(self, unit: float, classes: Sequence[Label]) -> TunedColumns:
        """With the weights that the views ended at."""
        readings = [
            reading._replace(views=tuple((*key, v.weight) for key, v in own.items() if v.weight))
            for reading, own in zip(self._readings, self._views, strict=True)
        ]
        combined = [
            Combination(atoms, SHRINKAGE, joint.weight, interplay.weight)
            for atoms, (joint, interplay) in self._combined.items()
            if joint.weight or interplay.weight
        ]
        if len(readings) > _MOST_VIEWS:
            readings, combined = _without_idle(readings, combined)
        return TunedColumns(self._kinds, readings, combined, unit)


def _without_idle(
    readings: list[Reading], combined: list[Combination]
) -> tuple[list[Reading], list[Combination]]:
    """In a very wide table, readings with no weight would be most of the work. One always stays."""
    in_use = {atom.reading for combination in combined for atom in combination.atoms}
    kept = [i for i, reading in enumerate(readings) if reading.views or i in in_use] or [0]
    renumbered = [
        c._replace(atoms=tuple(a._replace(reading=kept.index(a.reading)) for a in c.atoms))
        for c in combined
    ]
    return [readings[i] for i in kept], renumbered
