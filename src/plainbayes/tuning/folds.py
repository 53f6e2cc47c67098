"""Dealing rows into folds, so that no fold knows what a new row would not; and their counts.

A *case* is a row with its copies, or the rows of one group. A *block* is what is dealt as one: a
case or, where the rows have dates, all the cases of one stretch of time.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.compiling import kernel
from plainbayes.errors import CellError, DataError
from plainbayes.sources.source import Examples
from plainbayes.tuning.copies import Trait, agreement, find_cases, level_hashes, mixed, seconds
from plainbayes.values.guess import guess_kind
from plainbayes.values.labels import Label
from plainbayes.values.notation import LEVEL
from plainbayes.values.readers import read_column
from plainbayes.values.strings import first_sightings

_STRETCHES = 100  # of time, in all the rows
_FEWEST_STRETCHES = 20  # for a column of dates to decide the blocks
_FOLDS = 20
_MOST_ROWS = 70_000  # that a table of counts is written out to
_MOST_SCORES = 1_200_000  # rows × classes, in what the weights are fitted on
_MANY_COPIES = 0.1  # of the rows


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
    """Folds for cross-validation. Raises DataError if the rows cannot fill them."""
    cases = _numbered(_linked_cases(rows, traits, hashes, np.ones(len(hashes))))
    blocks = _blocks(rows, np.arange(len(cases)), cases, traits)
    forward = rows.time is not None
    n_blocks = blocks.max() + 1
    if n_blocks < n_folds + forward:
        what = "times" if forward else "groups" if rows.groups is not None else "rows"
        raise DataError(
            f"{n_folds:,} folds need at least {n_folds + forward:,} different {what}, "
            f"but there are {n_blocks:,}."
        )
    if not forward:
        blocks = _numbered(mixed(blocks.astype(np.uint64) + mixed(np.array([seed], np.uint64))))
    return _deal(blocks, rows.labels.codes, n_folds, forward)


@dataclass(frozen=True)
class TuningRows:
    """The rows that tuning learns from: in a shuffled order, weighed in cases, and in folds.

    Exact copies are one row here, with all their weight.
    """

    positions: Ints  # in the sample
    hashes: Array
    classes: list[Label]
    labels: Ints
    given_weights: Floats
    cases: Ints
    blocks: Ints
    forward: bool
    recurs: bool  # whether many rows repeat others, so that more repeats may come
    seed: int
    threads: int

    @classmethod
    def of(
        cls, rows: Examples, traits: list[Trait], hashes: Array, seed: int, threads: int
    ) -> "TuningRows":
        """The result does not depend on the rows' order, nor on whether repeats are weights."""
        labels = rows.labels
        weights = np.broadcast_to(labels.weights, len(hashes))
        contents = mixed(hashes + labels.codes.astype(np.uint64))
        counts = _counts(weights, contents)
        cases = _linked_cases(rows, traits, hashes, counts)
        # A row that stands for several separate cases is written out, so that folds can part them.
        pieces = np.where(cases < 0, np.ceil(counts / max(counts.sum() / _MOST_ROWS, 1)), 1)
        order = np.argsort(contents, kind="stable")
        positions = order.repeat(pieces.astype(int)[order])
        cases = _numbered(cases[positions])
        blocks = _blocks(rows, positions, cases, traits)
        keys = mixed(contents[positions] + cases.astype(np.uint64)) + blocks.astype(np.uint64)
        copy_of, first = first_sightings(keys)
        totals: Array = np.bincount(copy_of, (weights / pieces)[positions])
        every = cls(
            positions=positions,
            hashes=contents[positions],
            classes=labels.classes,
            labels=labels.codes[positions],
            given_weights=totals[copy_of],
            cases=cases,
            blocks=blocks,
            forward=rows.time is not None,
            recurs=rows.groups is None and 1 - (cases.max() + 1) / len(cases) > _MANY_COPIES,
            seed=seed,
            threads=threads,
        )
        return every.only(np.random.default_rng(seed).permutation(first))

    def only(self, chosen: Array) -> "TuningRows":
        """Some of the rows, with their classes, cases and blocks numbered afresh."""
        present, labels = np.unique(self.labels[chosen], return_inverse=True)
        blocks = self.blocks[chosen]
        return replace(
            self,
            positions=self.positions[chosen],
            hashes=self.hashes[chosen],
            classes=[self.classes[code] for code in present],
            labels=labels.astype(np.int32),
            given_weights=self.given_weights[chosen],
            cases=first_sightings(self.cases[chosen])[0].astype(np.int64),
            blocks=_numbered(blocks) if self.forward else first_sightings(blocks)[0].astype(int),
        )

    def dealt(self, n_folds: int, by_class: bool = True) -> Folds:
        """The rows in at most so many folds, which may be made alike in their classes."""
        return _deal(self.blocks, self.labels * by_class, n_folds, self.forward)

    @property
    def n_classes(self) -> int:
        """The number of classes that have rows here."""
        return len(self.classes)

    @cached_property
    def rows_per_case(self) -> float:
        """How many rows say as much as one separate case does (Kish's design effect)."""
        size = len(self.cases) / (self.cases.max() + 1)
        return 1 + (size - 1) * max(agreement(self.cases, self.labels), 0) ** 2

    @cached_property
    def unit(self) -> float:
        """The given weight of one typical case."""
        return float(self.given_weights.mean() * self.rows_per_case)

    @cached_property
    def weights(self) -> Floats:
        """Each row's weight, in units of one typical case."""
        return self.given_weights / self.unit

    @cached_property
    def n_cases(self) -> float:
        """The weight of all the rows."""
        return self.weights.sum()

    @cached_property
    def prior(self) -> Floats:
        """Each class's share of the weight."""
        return np.bincount(self.labels, self.weights) / self.n_cases

    @cached_property
    def folds(self) -> Folds:
        """A row's evidence comes from the counts of the folds that may teach its fold."""
        return self.dealt(_FOLDS)

    @cached_property
    def judged(self) -> Ints:
        """The rows that the weights are fitted on: those whose class was seen without them."""
        of_row, n_folds, _ = self.folds
        seen = np.zeros((n_folds + 1, self.n_classes), bool)
        for fold in range(n_folds // 4 if self.forward else 0, n_folds):  # once enough has passed
            seen[fold, self.labels[self.folds.train(fold)]] = self.n_classes > 1
        most = max(_MOST_SCORES // self.n_classes, 2000)
        return np.flatnonzero(seen[of_row, self.labels])[:most]


class Lines(NamedTuple):
    """Rows that share a cell and a fold have the same evidence, which is one line of a view."""

    codes: Array  # each row's line
    rows: Ints  # one row of each line, fold by fold
    bounds: Ints  # where each fold's lines start


class _Teachers(NamedTuple):
    """The rows that are counted. Fold f holds the rows `order[bounds[f]:bounds[f + 1]]`."""

    order: Ints
    bounds: Ints
    labels: Ints
    weights: Floats
    forward: bool
    scales: Floats  # (folds, classes), for what each fold is taught


class FoldCounts:
    """What the other folds counted in a row's cell. A view that only memorises finds nothing there.

    `cells` always has a cell for each of the rows, numbered from 0.
    """

    def __init__(self, rows: TuningRows, folds: Folds) -> None:
        self.folds = folds
        self.prior = rows.prior.astype(np.float32)
        scales = np.ones((folds.n_folds, rows.n_classes))
        order = folds.of_row.astype(np.int8).argsort(kind="stable")
        self._every_fold = np.arange(folds.n_folds + 1)
        bounds = folds.of_row[order].searchsorted(self._every_fold)
        self._teachers = _Teachers(order, bounds, rows.labels, rows.weights, folds.forward, scales)
        # Classes are brought back to their overall shares, or a fold's lack of one would show.
        totals = self.by_fold(np.zeros_like(rows.labels), 1)[:, 0]
        scales[:] = totals.sum(axis=1, keepdims=True) * rows.prior / np.maximum(totals, 1e-9)

    def lines(self, cells: Ints, rows: Ints) -> Lines:
        """The lines of these rows."""
        n_cells = cells.max() + 1
        keys = self.folds.of_row[rows] * n_cells + cells[rows]
        by_key = np.full(self.folds.n_folds * n_cells, -1, np.int32)
        by_key[keys] = rows
        held = np.flatnonzero(by_key >= 0)
        examples = by_key[held]
        by_key[held] = np.arange(len(held))
        bounds = held.searchsorted(self._every_fold * n_cells)
        return Lines(by_key[keys].view(np.uint32), examples, bounds)

    def taught(self, cells: Ints, lines: Lines) -> Array:
        """(lines, classes): what each line's fold was taught about its cell."""
        return _taught(self._teachers, cells, cells[lines.rows], lines.bounds, int(cells.max()) + 1)

    def by_fold(self, cells: Ints, n_cells: int) -> Array:
        """(folds, cells, classes): what each fold was taught about every cell."""
        asked = np.arange(self.folds.n_folds * n_cells, dtype=np.int32) % n_cells
        taught = _taught(self._teachers, cells, asked, self._every_fold * n_cells, n_cells)
        return taught.reshape(-1, n_cells, len(self.prior))


@kernel
def _taught(teachers: _Teachers, cells: Ints, asked: Ints, starts: Ints, n_cells: int) -> Array:
    """Count all rows, and take out each fold from the last. Going forward, it is not put back.

    Fold f asks about the cells `asked[starts[f]:starts[f + 1]]`.
    """
    order, bounds, labels, weights, forward, scales = teachers
    n_folds, n_classes = scales.shape
    counts = np.zeros((n_cells, n_classes))
    taught = np.empty((len(asked), n_classes), np.float32)
    for row, cell in enumerate(cells):
        counts[cell, labels[row]] += weights[row]
    for fold in range(n_folds - 1, -1, -1):
        held_out = order[bounds[fold] : bounds[fold + 1]]
        for row in held_out:
            counts[cells[row], labels[row]] -= weights[row]
        for i in range(starts[fold], starts[fold + 1]):
            cell = asked[i]
            for label in range(n_classes):
                count = counts[cell, label]
                taught[i, label] = count * scales[fold, label] if count > 1e-9 else 0.0
        if not forward:
            for row in held_out:
                counts[cells[row], labels[row]] += weights[row]
    return taught


def _counts(weights: Floats, contents: Array) -> Floats:
    """How many rows each stands for. Whole weights are counts, in a table that repeats no row."""
    if (weights % 1).any() or weights.max() > 2**53 or len(np.unique(contents)) < len(contents):
        return np.ones(len(weights))
    return weights / (np.gcd.reduce(weights.astype(np.int64)) if len(weights) > 8 else 1)


def _linked_cases(rows: Examples, traits: list[Trait], hashes: Array, counts: Floats) -> Ints:
    """A number for each row's case; -1 where each row that it stands for is a case of its own."""
    if rows.groups is None:
        return find_cases(traits, hashes, rows.labels.codes, counts)
    groups = level_hashes(rows.groups)
    return np.where(groups == 0, -1, (groups >> np.uint64(2)).astype(np.int64))


def _numbered(keys: Array) -> Ints:
    """Numbers from 0, in the order of the keys. Each negative key gets a number to itself."""
    alone = keys < 0
    codes = np.empty(len(keys), np.int64)
    distinct, codes[~alone] = np.unique(keys[~alone], return_inverse=True)
    codes[alone] = len(distinct) + np.arange(np.count_nonzero(alone))
    return codes


def _blocks(rows: Examples, positions: Ints, cases: Ints, traits: list[Trait]) -> Ints:
    """The block of each of these rows. With `rows.time`, the blocks are in order of time."""
    if rows.time is not None:
        times = _times(rows)[positions]
        if rows.groups is None:  # a later row of a known case is what such a model will meet
            return _stretches(times)
        return _stretches(_numbered(_numbered(_earliest(times, cases)) << 32 | cases))
    # Rows of one day share its luck, which a model must not take for a rule about Mondays.
    labels = rows.labels.codes[positions]
    choices = []
    for trait in traits:
        if trait.is_date:
            times = _earliest(trait.values[positions], cases)
            stretches = _stretches(times)
            if stretches.max() >= _FEWEST_STRETCHES:
                choices.append(_numbered(np.where(np.isinf(times), cases + _STRETCHES, stretches)))
    return max(choices, key=lambda blocks: agreement(blocks, labels), default=cases)


def _deal(blocks: Ints, labels: Ints, n_folds: int, forward: bool) -> Folds:
    """At most so many folds, none empty. Blocks are numbered from 0, by lot or else by time."""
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
    column = rows.time
    assert column is not None
    kind = guess_kind(column, rows.notation)
    if kind != LEVEL:
        column = read_column(column, kind, rows.notation)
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
    return _numbered((np.cumsum(sizes) - sizes) * _STRETCHES // len(times))[moment]
