"""The rows that tuning learns from, and how much of the counts to leave out for each.

To judge a view fairly, a row's evidence must come from the *other* rows. If the row was copied,
as by oversampling or a careless join, its copies are no other rows and must go with it. But in a
table with few columns, equal rows are separate cases, and leaving them all out would hide all
there is to learn. `distinct_rows` tells the two apart.
"""

from typing import NamedTuple

import numpy as np

from plainbayes.arrays import Array, Floats, Ints
from plainbayes.columns.vocabulary import first_sightings

_MOST_SCORES = 1_200_000  # rows × classes, in what the weights are fitted on


class DistinctRows(NamedTuple):
    """Distinct rows. Weights are in units of one typical case."""

    positions: Ints  # in the sample
    labels: Ints
    weights: Floats
    left_out: Floats  # how much of its weight is the row itself
    unit: float  # the user's weight for one typical case
    n_classes: int
    judged: Ints  # which of these rows the weights are fitted on

    @property
    def prior(self) -> Floats:
        """Each class's share."""
        return np.bincount(self.labels, self.weights, self.n_classes) / self.weights.sum()


def distinct_rows(
    values: list[Array], labels: Ints, weights: Floats, n_classes: int, seed: int, has_text: bool
) -> DistinctRows:
    """`values` has, for each column, a 64-bit hash of each row's value."""
    values, surely_copies = _without_stamps(values, labels)
    pattern = np.full(len(labels), seed, np.uint64)
    for column in values:
        pattern = mixed(pattern + column)
    # Sorting by hash shuffles the rows, the same way whatever order they came in.
    _, positions, group = np.unique(pattern + labels.astype(np.uint64), True, True)
    total, copies = np.bincount(group, weights), np.bincount(group)
    one_case = total / copies
    if not (weights % 1).any():  # whole weights are counts of cases
        one_case[:] = np.gcd.reduce(total.astype(np.int64)) if len(total) > 8 else 1
    repeated = total > 1.5 * one_case
    if surely_copies:
        one_case[:] = total
    elif repeated.any() and not _often_disagree(
        pattern[positions], labels[positions], total / one_case
    ):
        chance = _expected_by_chance(values, labels, weights, positions[repeated]) * (not has_text)
        copied = np.flatnonzero(repeated)[chance < 0.25 * one_case[repeated]]
        one_case[copied] = total[copied]
    unit = total.sum() / (total / one_case).sum()
    labels, total, one_case = labels[positions], total / unit, one_case / unit
    # A class's only row can teach nothing about the weights.
    judged = np.flatnonzero(np.bincount(labels, total)[labels] > 1.001 * one_case)
    judged = judged[: (n_classes > 1) * max(_MOST_SCORES // n_classes, 2000)]
    return DistinctRows(positions, labels, total, one_case, float(unit), n_classes, judged)


def stratified_folds(labels: Ints, n_folds: int) -> Ints:
    """Each row's fold, dealt out class by class. Distinct rows are shuffled already."""
    folds = np.empty(len(labels), np.int64)
    folds[np.argsort(labels, kind="stable")] = np.arange(len(labels)) % n_folds
    return folds


def mixed(bits: Array) -> Array:
    """A 64-bit scramble."""
    for _ in range(2):
        bits = (bits ^ bits >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return bits ^ bits >> np.uint64(29)


def _without_stamps(values: list[Array], labels: Ints) -> tuple[list[Array], bool]:
    """Less any columns, such as a load time or a batch number, in which alone copies differ.

    Rows that agree in all the rest are taken for copies if that hides many repeats, if they share
    their label, and if the rest has a column with so many values that it cannot be chance.
    """
    rows = slice(0, 20_000)
    if not 2 <= len(values) <= 200:
        return values, False
    mixes = [mixed(column[rows] + np.uint64(j)) for j, column in enumerate(values)]
    sizes, whole = np.array([_n_distinct(own) for own in mixes]), np.sum(mixes, axis=0)
    most_varied, n_rows = np.argsort(-sizes, kind="stable").tolist(), _n_distinct(whole)
    for stamps in [*([j] for j in most_varied), most_varied[:2], most_varied[:3]]:
        variety = np.delete(sizes, stamps).max(initial=0)
        if variety < 20 or variety > 0.8 * n_rows:
            continue
        rest = whole - np.sum([mixes[j] for j in stamps], axis=0)
        n_left = _n_distinct(rest)
        if (
            n_left < min(0.8 * n_rows, 2 * variety)
            and _n_distinct(rest + labels[rows].astype(np.uint64)) < 1.05 * n_left
        ):
            return [column for j, column in enumerate(values) if j not in stamps], True
    return values, False


def _n_distinct(bits: Array) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(bits))))


def _often_disagree(patterns: Array, labels: Ints, cases: Floats) -> bool:
    """Copies share their label. Equal rows that disagree about as any two might are separate."""
    equal = np.bincount(first_sightings(patterns)[0], cases)
    among_equals = ((equal**2).sum() - (cases**2).sum()) / max((equal * (equal - 1)).sum(), 1e-9)
    among_all = 1 - ((np.bincount(labels, cases) / cases.sum()) ** 2).sum()
    return bool(among_equals > 0.25 * among_all)


def _expected_by_chance(values: list[Array], labels: Ints, weights: Floats, rows: Ints) -> Floats:
    """The weight that naive Bayes expects of rows just like these."""
    class_weights = np.bincount(labels, weights)[labels[rows]]
    chance = class_weights.astype(np.float64)
    for column in values:
        cell = first_sightings(column + labels.astype(np.uint64))[0]
        chance *= np.bincount(cell, weights)[cell[rows]] / class_weights
    return chance
