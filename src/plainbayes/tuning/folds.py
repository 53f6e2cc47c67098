"""Dealing rows into folds, so that no fold knows what a new row would not.

A *case* is a row with its copies, or the rows of one group. A *block* is what is dealt as one: a
case or, where the rows have dates, all the cases of one stretch of time.
"""

from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.errors import CellError, DataError
from plainbayes.model.examples import Examples
from plainbayes.tuning.copies import Trait, agreement, find_cases, level_hashes, mixed, seconds
from plainbayes.values.kinds import LEVEL
from plainbayes.values.near_matches import NOTHING_KNOWN
from plainbayes.values.readers import reader_for
from plainbayes.values.typed_columns import guess_kind

_STRETCHES, _FEWEST_STRETCHES = 100, 20


class Folds(NamedTuple):
    """Each row's fold. Going `forward`, folds are in order of time, and -1 comes before them."""

    of_row: Ints
    n_folds: int
    forward: bool

    def test(self, fold: int) -> Array:
        """Whether each row is in a fold."""
        return self.of_row == fold

    def train(self, fold: int) -> Array:
        """Whether each row may be learned from, to judge that fold."""
        return self.of_row < fold if self.forward else self.of_row != fold


def row_folds(rows: Examples, traits: list[Trait], hashes: Array, n_folds: int, seed: int) -> Folds:
    """For cross-validation. Raises DataError if the rows cannot fill the folds."""
    labels, ones = rows.labels.codes, np.ones(len(hashes))
    cases = numbered(linked_cases(rows, traits, hashes, ones))
    blocks = dealt_together(rows, np.arange(len(cases)), cases, traits)
    lots = mixed(blocks.astype(np.uint64) + mixed(np.array([seed], np.uint64)))
    forward = rows.time is not None
    if (n_blocks := blocks.max() + 1) < n_folds + forward:
        what = "times" if forward else "groups" if rows.groups is not None else "rows"
        raise DataError(
            f"{n_folds:,} folds need at least {n_folds + forward:,} different {what}, "
            f"but there are {n_blocks:,}."
        )
    return deal(blocks if forward else numbered(lots), labels, n_folds, forward)


def linked_cases(rows: Examples, traits: list[Trait], hashes: Array, counts: Floats) -> Ints:
    """A number for each row's case; -1 where each row that it stands for is a case of its own."""
    if rows.groups is None:
        return find_cases(traits, hashes, rows.labels.codes, counts)
    groups = level_hashes(rows.groups)
    return np.where(groups == 0, -1, (groups >> np.uint64(2)).astype(np.int64))


def numbered(keys: Array) -> Ints:
    """From 0, in the order of the keys. Each negative key gets a number of its own."""
    alone = keys < 0
    codes = np.empty(len(keys), np.int64)
    distinct, codes[~alone] = np.unique(keys[~alone], return_inverse=True)
    codes[alone] = len(distinct) + np.arange(np.count_nonzero(alone))
    return codes


def dealt_together(rows: Examples, positions: Ints, cases: Ints, traits: list[Trait]) -> Ints:
    """The block of each of these rows. With `rows.time`, the blocks are in order of time."""
    if rows.time is not None:
        times = _times(rows)[positions]
        if rows.groups is None:  # a later row of a known case is what such a model will meet
            return _stretches(times)
        return _stretches(numbered(numbered(_earliest(times, cases)) << 32 | cases))
    # Rows of one day share its luck, which a model must not take for a rule about Mondays.
    labels, ones = rows.labels.codes[positions], np.ones(len(cases))
    choices = []
    for trait in traits:
        if trait.is_date:
            times = _earliest(trait.values[positions], cases)
            stretches = _stretches(times)
            if stretches.max() >= _FEWEST_STRETCHES:
                choices.append(numbered(np.where(np.isinf(times), cases + _STRETCHES, stretches)))
    return max(choices, key=lambda blocks: agreement(blocks, labels, ones), default=cases)


def deal(blocks: Ints, labels: Ints, n_folds: int, forward: bool) -> Folds:
    """At most `n_folds`, none empty. Blocks are numbered from 0, by lot or else by time."""
    sizes = np.bincount(blocks)
    n_folds = min(n_folds, len(sizes) - forward)
    if forward:
        turns = np.arange(len(sizes))
        even: Array = (np.cumsum(sizes) - sizes / 2) * (n_folds + 1) // len(blocks)
        if len(np.unique(even)) <= n_folds:  # a few times hold most of the rows
            even = turns * (n_folds + 1) // len(sizes)
        return Folds(even.astype(np.int64)[blocks] - 1, n_folds, True)
    # Class by class and the large blocks first, so that the folds are alike.
    mean_label = np.rint(np.bincount(blocks, labels) / sizes)
    order = np.lexsort((-sizes, mean_label))
    folds = np.empty(len(sizes), np.int64)
    folds[order] = np.arange(len(sizes)) % n_folds
    return Folds(folds[blocks], n_folds, False)


def _times(rows: Examples) -> Floats:
    column, notation = rows.time, rows.notation
    assert column is not None
    if (kind := guess_kind(column, notation)) != LEVEL:
        column = reader_for(kind, notation).column(column, column.name, NOTHING_KNOWN)
    try:
        times = seconds(column) if kind.name == "date" else np.asarray(column.numbers(), np.float64)
    except CellError as error:
        (value,) = column.values(slice(error.row, error.row + 1))
        raise DataError(
            f"The time, {column.name!r}, must be numbers or dates such as 2024-03-31, "
            f"but it holds {value!r}."
        ) from None
    if np.isnan(times).any():
        raise DataError(
            f"The time, {column.name!r}, is missing in some rows, so they have no place in order. "
            "Fill it in, or leave those rows out."
        )
    return times - times.min()


def _earliest(times: Floats, cases: Ints) -> Floats:
    earliest = np.full(cases.max() + 1, np.inf)
    np.minimum.at(earliest, cases, times)
    return earliest[cases]


def _stretches(times: Array) -> Ints:
    """Runs of about equal size, numbered in order. Equal times stay together."""
    _, moment, sizes = np.unique(times, return_inverse=True, return_counts=True)
    return numbered((np.cumsum(sizes) - sizes) * _STRETCHES // len(times))[moment]
