"""Columns that a user should look at: one that gives the answer away, or names the rows' groups."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from plainbayes.base.arrays import Array, Ints
from plainbayes.folds.copies import agreement
from plainbayes.folds.traits import Trait
from plainbayes.tuned.tuning_rows import TuningRows
from plainbayes.values.vocabulary import first_sightings

_FEWEST_GROUPS, _LEAST_AGREEMENT = 20, 0.15


def leaks(
    errors: dict[Hashable, tuple[float, float, float]], traits: list[Trait], rows: TuningRows
) -> list[list[Any]]:
    """[column, its accuracy alone], or [column, None] if it is enough to know that it is filled.

    `errors` has each column's errors alone, those of guessing, and the cases tried.
    """
    found: dict[Hashable, float | None] = {}
    for name, (wrong, guessing, cases) in errors.items():
        # A row at each border between two classes may fall on the wrong side of a cut.
        if guessing >= 10 and wrong < 0.05 * guessing + min(rows.n_classes - 1, guessing / 20):
            found[name] = 1 - wrong / cases
    for values, name, _ in traits:
        if name is not None and name not in found:
            is_gap = (np.isinf(values) if values.dtype.kind == "f" else values == 0)[rows.positions]
            if is_gap.any() and (_marks_a_class(is_gap, rows) or _marks_a_class(~is_gap, rows)):
                found[name] = None
    return [[name, accuracy] for name, accuracy in found.items()]


def group_column(traits: list[Trait], rows: TuningRows) -> Hashable | None:
    """The column, if any, with many values, whose rows share their label as one customer's do."""
    best, most = None, _LEAST_AGREEMENT
    labels, ones = rows.labels, np.ones(len(rows.labels))
    for values, name, is_date in traits:
        is_number = values.dtype.kind == "f"
        if name is None or is_date:
            continue
        values = values[rows.positions]
        sets, first = first_sightings(values)
        sizes = np.bincount(sets)
        if not _may_be_groups(sizes) or (is_number and (values[np.isfinite(values)] % 1).any()):
            continue
        own = agreement(sets, labels, ones) - 4 / np.sqrt(len(sets) - len(sizes))
        if is_number and own > most:  # near values agree too, if it is an amount and no name
            own -= max(_agreement_of_neighbours(np.argsort(values[first]), labels[first]), 0)
        if own > most:
            best, most = name, own
    return best


def _may_be_groups(sizes: Ints) -> bool:
    return bool(
        np.count_nonzero(sizes > 1) >= _FEWEST_GROUPS
        and sizes[sizes > 1].sum() > sizes.sum() / 2
        and sizes.max() <= sizes.sum() / 10
    )


def _agreement_of_neighbours(rising: Ints, labels: Ints) -> float:
    differing = np.mean(np.diff(labels[rising]) != 0)
    return float(1 - differing / (1 - np.square(np.bincount(labels) / len(labels)).sum() + 1e-9))


def _marks_a_class(chosen: Array, rows: TuningRows) -> bool:
    """Whether these rows are all of one class, a good part of it, and too many to be luck."""
    by_class = np.bincount(rows.labels[chosen], rows.weights[chosen], rows.n_classes)
    label = by_class.argmax()
    return bool(
        by_class[label] >= 0.99 * by_class.sum()
        and by_class[label] >= 0.3 * rows.prior[label] * rows.weights.sum()
        and by_class[label] * np.log(rows.prior[label]) < -15
    )
