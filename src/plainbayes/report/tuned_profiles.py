"""Profiles of a tuned model's columns, and of their combinations."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.families.date import PARTS
from plainbayes.families.family import Fitted
from plainbayes.families.terms import MISSING
from plainbayes.report.profile import (
    MOST_LEVELS,
    POINTS,
    Classes,
    Curve,
    Levels,
    Profile,
    commonest,
    in_pieces,
)
from plainbayes.tables.lookup import Lookup
from plainbayes.tuned.table_design import LEVEL, MISSING_LEVEL, TIME, Combination, Feature
from plainbayes.tuned.table_family import TunedColumns
from plainbayes.tuned.table_terms import (
    bins_name,
    cell_counts,
    shown_table,
    slot_names,
    term_cells,
    term_columns,
)

_FEW_BINS = 6  # so few are listed, not drawn
_BLUR = np.exp(-0.5 * (np.subtract.outer(*[np.arange(POINTS)] * 2) / 2.5) ** 2)
_BLUR /= _BLUR.sum(axis=0)


def tuned_columns(family: TunedColumns, fitted: Fitted, classes: Classes) -> Iterator[Profile]:
    """One for each feature and each combination."""
    n_features = len(family.features)
    for term, columns in enumerate(term_columns(family.layout, family.combinations)):
        table, alone = shown_table(family.layout, fitted, term)
        views = _Views(family, fitted, table, classes)
        codes = term_cells(family.layout, fitted, term)
        pieces = in_pieces(codes, len(classes.weights))
        rows = np.concatenate([views.counts(some).sum(axis=1) for some in pieces])
        names = [fitted.names[j] for j in columns]
        if not any(views.logs(some).any() for some in pieces):
            continue
        if term >= n_features:
            view = partial(views.cells, family.combinations[term - n_features], codes, rows)
            yield Profile(names, "combination", view, is_combination=True)
        elif (feature := family.features[term]).part == LEVEL:
            yield Profile(names, "category" + alone, partial(views.levels, codes, rows))
        else:
            yield Profile(names, feature.part + alone, partial(views.bins, feature, codes))


class _Views:
    """Views of a tuned table. `codes` number its cells, and `rows` is how many each holds."""

    def __init__(
        self, family: TunedColumns, fitted: Fitted, table: Lookup, classes: Classes
    ) -> None:
        self.table = table
        self.layout, self.fitted, self.classes = family.layout, fitted, classes

    def counts(self, codes: Ints) -> Floats:
        return cell_counts(self.layout, self.fitted, codes)

    def logs(self, codes: Ints) -> Floats:
        return self.table.evidence(codes, np.zeros(len(codes), int))

    def levels(self, codes: Ints, rows: Floats) -> Levels:
        some = codes[commonest(rows, MOST_LEVELS)]
        texts = self.fitted.tally.levels.vocabulary.texts(some - self.layout.n_cells)
        names = [MISSING if text == MISSING_LEVEL else text for text in texts]
        return self._listed(names, some, len(codes) - len(some))

    def cells(self, combination: Combination, codes: Ints, rows: Floats) -> Levels:
        fullest = commonest(rows, MOST_LEVELS)
        atoms = zip(combination.atoms, np.unravel_index(fullest, combination.shape), strict=True)
        parts = []
        for atom, slots in sorted(atoms, key=lambda a: self.layout.features[a[0].feature].column):
            names = slot_names(self.layout, self.fitted, atom)
            parts.append([names[slot] for slot in slots])
        names = [" & ".join(own) for own in zip(*parts, strict=True)]
        return self._listed(names, codes[fullest], int(np.count_nonzero(rows)) - len(fullest))

    def bins(self, feature: Feature, codes: Ints) -> Levels | Curve:
        counts = self.counts(codes)
        if feature.part in PARTS or len(codes) - 1 <= (
            MOST_LEVELS if feature.is_whole else _FEW_BINS
        ):
            held = np.flatnonzero(counts.any(axis=1))
            names = [bins_name(feature, i, i + 1) for i in range(len(codes) - 1)] + [MISSING]
            return self._listed([names[i] for i in held], codes[held])
        cuts, shares = np.array(feature.cuts), counts[:-1, self.classes.shown]
        edges, places, to_scale = _axis(cuts, counts[:-1].sum(axis=1))
        below = np.pad(shares.cumsum(axis=0), ((1, 0), (0, 0)))
        below /= np.maximum(below[-1], 1e-300)
        steps = np.linspace(0, 1, POINTS + 1)
        values = np.interp((steps[1:] + steps[:-1]) / 2, places, edges)
        return Curve(
            values,
            _BLUR @ np.diff([np.interp(steps, places, own) for own in below.T]).T,
            self.classes.log_factors(self.logs(codes[np.searchsorted(cuts, values)])),
            "counted, and smoothed",
            is_time=feature.part == TIME,
            cuts=None
            if to_scale
            else np.column_stack([places[1:-1], np.floor(cuts) if feature.is_whole else cuts]),
            missing=self._listed([MISSING], codes[-1:]) if counts[-1].any() else None,
        )

    def _listed(self, names: list[str], codes: Ints, left_out: int = 0) -> Levels:
        totals = self.fitted.tally.grid.documents
        return self.classes.levels(names, self.counts(codes), totals, self.logs(codes), left_out)


def _axis(cuts: Floats, rows: Floats) -> tuple[Floats, Floats, bool]:
    """The bins' edges, and their places from 0 to 1: to scale, unless the rows would be a spike."""
    edges = np.concatenate([[2 * cuts[0] - cuts[1]], cuts, [2 * cuts[-1] - cuts[-2]]])
    if cuts[0] > 0:  # the rows may well have no negative value
        edges[0] = max(edges[0], 0)
    places = (edges - edges[0]) / (edges[-1] - edges[0])
    below = np.append(0, rows.cumsum()) / max(rows.sum(), 1e-300)
    to_scale = bool(np.ptp(np.interp([0.1, 0.9], below, places)) >= 0.2)
    if not to_scale:
        places = np.append(0, np.sqrt(np.diff(below) + 1e-4).cumsum())
    return edges, places / places[-1], to_scale
