"""A tuned table's cells and sheets, in the user's own values."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.families.date import PART_NAMES, PARTS
from plainbayes.families.family import Fitted
from plainbayes.families.terms import MISSING, Sheet, and_more, number
from plainbayes.tables.lookup import Lookup
from plainbayes.tuned.joint_curves import JointCurves
from plainbayes.tuned.table_design import (
    LEVEL,
    MISSING_LEVEL,
    NUMBER,
    TIME,
    Atom,
    CellLayout,
    Combination,
    Feature,
)
from plainbayes.values.fingerprints import level_fingerprints


def uses(
    layout: CellLayout,
    combinations: Sequence[Combination],
    curves: JointCurves | None,
    n_columns: int,
) -> list[str]:
    """For each column, its views that have a weight, and those that it shares with others."""
    found: list[list[str]] = [[] for _ in range(n_columns)]
    for feature in layout.features:
        if feature.views:
            names = {LEVEL: "categories", NUMBER: f"{feature.n_bins - 1} bins", TIME: "period"}
            found[feature.column].append(names.get(feature.part, feature.part))
    combined = term_columns(layout, combinations)[len(layout.features) :]
    for column, count in Counter(chain.from_iterable(combined)).items():
        found[column].append(f"in {count} combination" + "s" * (count > 1))
    for index in curves.features if curves else ():
        found[layout.features[index].column].append("joint curves")
    for column in {layout.features[atom.feature].column for atom in layout.tested}:
        found[column].append("trees")
    spare = {feature.column for feature in layout.features if feature.alone and n_columns > 1}
    return [
        ", ".join(own) or ("only in partial rows" if column in spare else "no weight")
        for column, own in enumerate(found)
    ]


def term_columns(layout: CellLayout, combinations: Sequence[Combination]) -> list[tuple[int, ...]]:
    """The positions of the columns in each feature, and then in each combination."""
    members = [[i] for i in range(len(layout.features))]
    members += [[atom.feature for atom in combination.atoms] for combination in combinations]
    return [tuple(sorted({layout.features[i].column for i in own})) for own in members]


def cell_counts(layout: CellLayout, fitted: Fitted, codes: Ints) -> Floats:
    """(codes, classes) counts, for codes as the table numbers them."""
    counts = np.zeros((len(codes), len(fitted.tally.grid.documents)))
    in_grid, is_level = (codes >= 0) & (codes < layout.n_cells), codes >= layout.n_cells
    counts[in_grid] = fitted.tally.grid.cells.dense(codes[in_grid])
    counts[is_level] = fitted.tally.levels.cells.dense(codes[is_level] - layout.n_cells)
    return counts


def term_cells(layout: CellLayout, fitted: Fitted, term: int) -> Ints:
    """Every code of a feature or a combination, numbered as in `term_columns`."""
    n_binned, n_features = len(layout.binned), len(layout.features)
    if term < n_binned:
        return np.arange(*layout.first_bins[term : term + 2])
    if term >= n_features:
        return np.arange(*layout.first_cells[term - n_features : term - n_features + 2])
    keys = fitted.tally.levels.cells.live_keys()
    return layout.n_cells + keys[fitted.tally.levels.groups[keys] == term - n_binned]


def shown_table(layout: CellLayout, fitted: Fitted, term: int) -> tuple[Lookup, str]:
    """The table that says most of a term, and words to end its caption.

    Of a feature that the joint curves or the trees read, its own term holds only what they miss.
    """
    is_joint = fitted.table.joint and term in fitted.table.joint.curves.features
    if is_joint or any(atom.feature == term for atom in layout.tested):
        return fitted.table.alone, ", if no other column is given"
    return fitted.table, ""


def sheets(
    layout: CellLayout, combinations: Sequence[Combination], fitted: Fitted, limit: int
) -> list[Sheet]:
    """The factor of each level, of runs of bins, and of each combination's fullest cells."""
    found, n_features = [], len(layout.features)
    for term, columns in enumerate(term_columns(layout, combinations)):
        codes = term_cells(layout, fitted, term)
        table, alone = shown_table(layout, fitted, term)
        logs = table.evidence(codes, np.zeros(len(codes), int))
        mass = cell_counts(layout, fitted, codes).sum(axis=1)
        if not logs.any():
            continue
        names: tuple[Hashable, ...] = tuple(fitted.names[j] for j in columns)
        if term < len(layout.binned):
            feature = layout.features[term]
            caption = "factors" if feature.part == "number" else f"factors by {feature.part}"
            found.append(Sheet(names, caption + alone, _bin_rows(feature, mass, logs, limit)))
            continue
        if term < n_features:
            levels = fitted.tally.levels.vocabulary.strings(codes - layout.n_cells)
            shown = np.lexsort((level_fingerprints(levels), -mass))[:limit].tolist()
            texts = dict(zip(shown, levels.take(np.array(shown, int)).to_list(), strict=True))
            shown.sort(key=lambda i: (-mass[i], texts[i]))
            headings = [_level_name(texts[i]) for i in shown]
        else:
            combination = combinations[term - n_features]
            shown = np.argsort(-mass, kind="stable")[: min(limit, np.count_nonzero(mass))].tolist()
            slots = [slot_names(layout, fitted, atom) for atom in combination.atoms]
            cells = zip(*np.unravel_index(np.array(shown, int), combination.shape), strict=True)
            headings = [
                ", ".join(own[i] for own, i in zip(slots, cell, strict=True)) for cell in cells
            ]
            names = tuple(
                fitted.names[layout.features[a.feature].column] for a in combination.atoms
            )
        rows = [(heading, _factors(logs[i])) for heading, i in zip(headings, shown, strict=True)]
        found.append(Sheet(names, "factors" + alone, and_more(rows, int(np.count_nonzero(mass)))))
    return found


def shared_sheets(layout: CellLayout, curves: JointCurves | None, fitted: Fitted) -> list[Sheet]:
    """The size of the joint curves and of the trees, whose numbers are too many to read."""
    found = []

    def add(features: Iterable[int], caption: str, heading: str, counts: Ints) -> None:
        columns = sorted({layout.features[i].column for i in features})
        names = tuple(fitted.names[j] for j in columns)
        found.append(Sheet(names, caption, [(heading, [*map(number, counts)])]))

    if curves:
        parts = np.count_nonzero(fitted.tally.products.sums[..., 0, 0], axis=1)
        add(curves.features, "joint curves", "parts", parts)
    if layout.forest:
        cells, tested = fitted.tally.grid.cells, (atom.feature for atom in layout.tested)
        labels = cells.entries(np.arange(layout.first_node, layout.n_cells))[1]
        leaves = np.bincount(labels, minlength=len(fitted.tally.grid.documents))
        add(tested, f"{layout.forest.n_trees} trees", "leaves that hold the class", leaves)
    return found


def slot_names(layout: CellLayout, fitted: Fitted, atom: Atom) -> list[str]:
    """What each of an atom's slots holds."""
    feature = layout.features[atom.feature]
    if feature.part != LEVEL:
        bounds = [0, *atom.keys, feature.n_bins - 1]
        names = [bins_name(feature, bounds[i], bounds[i + 1]) for i in range(len(bounds) - 1)]
        return names + [MISSING] * atom.spare
    ids = term_cells(layout, fitted, atom.feature) - layout.n_cells
    levels = fitted.tally.levels.vocabulary.strings().take(ids)
    fingerprints = level_fingerprints(levels)
    own = np.isin(fingerprints, atom.keys)
    texts = dict(zip(fingerprints[own].tolist(), levels.take(own).to_list(), strict=True))
    names = [_level_name(texts.get(fingerprint, "(gone)")) for fingerprint in atom.keys]
    return names + ["(other)"] * atom.spare


def bins_name(feature: Feature, first: int, stop: int) -> str:
    """The values in a run of bins, such as `2.5 < x ≤ 7`, or `3 to 7` of whole numbers."""
    low = feature.cuts[first - 1] if first > 0 else None
    high = feature.cuts[stop - 1] if stop <= len(feature.cuts) else None
    if feature.part in PARTS:
        names = PART_NAMES[PARTS.index(feature.part)]
        names = names[0 if low is None else int(low) + 1 : None if high is None else int(high) + 1]
        return names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}"
    if feature.is_whole and feature.cuts:
        least, most = (None if cut is None else math.floor(cut) for cut in (low, high))
        if least is None or most is None:
            return f"≥ {least + 1}" if least is not None else "any" if most is None else f"≤ {most}"
        return str(most) if most <= least + 1 else f"{least + 1} to {most}"

    def written(value: float) -> Any:
        return np.datetime64(int(value), "s") if feature.part == TIME else f"{value:.10g}"

    if low is None:
        return "any" if high is None else f"≤ {written(high)}"
    return f"> {written(low)}" if high is None else f"{written(low)} < x ≤ {written(high)}"


def _bin_rows(
    feature: Feature, mass: Floats, logs: Floats, limit: int
) -> list[tuple[str, list[str]]]:
    """Where there are too many bins, neighbours are pooled and their evidence averaged."""
    n_bins = feature.n_bins - 1
    bounds = np.unique(np.linspace(0, n_bins, min(limit, n_bins) + 1).round().astype(int)).tolist()
    rows = [
        (bins_name(feature, a, b), _factors(np.average(logs[a:b], 0, mass[a:b] + 1e-12)))
        for a, b in pairwise(bounds)
    ]
    return [*rows, (MISSING, _factors(logs[-1]))] if mass[-1] else rows


def _level_name(text: str) -> str:
    return MISSING if text == MISSING_LEVEL else text


def _factors(logs: Floats) -> list[str]:
    return [number(factor, 3) for factor in np.exp(logs)]
