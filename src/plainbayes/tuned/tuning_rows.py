"""The rows that tuning learns from: in a shuffled order, weighed in cases, and dealt into folds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints, frozen
from plainbayes.model.examples import Examples
from plainbayes.tuning.copies import Trait, agreement, mixed
from plainbayes.tuning.folds import Folds, deal, dealt_together, linked_cases, numbered
from plainbayes.values.labels import Label, Labels
from plainbayes.values.vocabulary import first_sightings

_FOLDS = 20
_MOST_ROWS = 70_000  # that a table of counts is written out to
_MOST_SCORES = 1_200_000  # rows × classes, in what the weights are fitted on


@dataclass(frozen=True)
class TuningRows:
    """`positions` are in the sample. Exact copies are one row here, with all their weight."""

    positions: Ints
    classes: list[Label]
    labels: Ints
    given_weights: Floats
    cases: Ints
    blocks: Ints
    forward: bool
    copied: float = 0.0  # the share of the rows that repeat others, unless groups were named

    @classmethod
    def of(cls, rows: Examples, traits: list[Trait], hashes: Array, seed: int) -> "TuningRows":
        """The result does not depend on the rows' order, nor on whether repeats are weights."""
        weights = np.broadcast_to(rows.labels.weights, len(hashes))
        contents = mixed(hashes + rows.labels.codes.astype(np.uint64))
        counts = _counts(weights, contents)
        cases = linked_cases(rows, traits, hashes, counts)
        # A row that stands for several separate cases is written out, so that folds can part them.
        pieces = np.where(cases < 0, np.ceil(counts / max(counts.sum() / _MOST_ROWS, 1)), 1)
        order = np.argsort(contents, kind="stable")
        positions = order.repeat(pieces.astype(int)[order])
        cases = numbered(cases[positions])
        blocks = dealt_together(rows, positions, cases, traits)
        keys = mixed(
            mixed(contents[positions] + cases.astype(np.uint64)) + blocks.astype(np.uint64)
        )
        copy_of, first = first_sightings(keys)
        totals: Array = np.bincount(copy_of, (weights / pieces)[positions])
        shuffled = np.random.default_rng(seed).permutation(len(first))
        kept, labels = first[shuffled], rows.labels
        every = cls(
            positions[kept], labels.classes, labels.codes[positions[kept]], totals[shuffled],
            cases[kept], blocks[kept], rows.time is not None,
            0.0 if rows.groups is not None else 1 - (cases.max() + 1) / len(cases),
        )  # fmt: skip
        return every.only(np.ones(len(kept), bool))

    def only(self, chosen: Array) -> "TuningRows":
        """Some of the rows, with their classes, cases and blocks numbered afresh."""
        present, labels = np.unique(self.labels[chosen], return_inverse=True)
        blocks = self.blocks[chosen]
        return TuningRows(
            self.positions[chosen], [self.classes[code] for code in present],
            labels.astype(np.int32), self.given_weights[chosen],
            first_sightings(self.cases[chosen])[0].astype(np.int64),
            numbered(blocks) if self.forward else first_sightings(blocks)[0].astype(np.int64),
            self.forward, self.copied,
        )  # fmt: skip

    def dealt(self, n_folds: int, by_class: bool = True) -> Folds:
        """The rows in at most so many folds."""
        return deal(self.blocks, self.labels * by_class, n_folds, self.forward)

    def as_labels(self) -> Labels:
        """For counting these rows into a model."""
        weights = frozen(self.given_weights)
        totals: Array = np.bincount(self.labels, weights)
        return Labels(self.classes, self.labels, weights, totals)

    @property
    def n_classes(self) -> int:
        """Of those that have rows here."""
        return len(self.classes)

    @cached_property
    def rows_per_case(self) -> float:
        """How many rows say as much as one separate case does (Kish's design effect)."""
        size = len(self.cases) / (self.cases.max() + 1)
        alike = max(agreement(self.cases, self.labels, np.ones(len(self.cases))), 0)
        return 1 + (size - 1) * alike**2

    @cached_property
    def unit(self) -> float:
        """The given weight of one typical case."""
        return float(self.given_weights.mean() * self.rows_per_case)

    @cached_property
    def weights(self) -> Floats:
        """In units of one typical case."""
        return self.given_weights / self.unit

    @cached_property
    def prior(self) -> Floats:
        """Each class's share."""
        return np.bincount(self.labels, self.weights) / self.weights.sum()

    @cached_property
    def folds(self) -> Folds:
        """A row's evidence comes from the counts of the folds that may teach its own."""
        return self.dealt(_FOLDS)

    @cached_property
    def judged(self) -> Ints:
        """The rows that the weights are fitted on: those whose class was seen without them."""
        of_row, n_folds, _ = self.folds
        seen = np.zeros((n_folds + 1, self.n_classes), bool)
        for fold in range(n_folds // 4 if self.forward else 0, n_folds):  # once enough has passed
            seen[fold, self.labels[self.folds.train(fold)]] = self.n_classes > 1
        return np.flatnonzero(seen[of_row, self.labels])[
            : max(_MOST_SCORES // self.n_classes, 2000)
        ]


def _counts(weights: Floats, contents: Array) -> Floats:
    """How many rows each stands for. Whole weights are counts, in a table that repeats no row."""
    if (weights % 1).any() or weights.max() > 2**53 or len(np.unique(contents)) < len(contents):
        return np.ones(len(weights))
    return weights / (np.gcd.reduce(weights.astype(np.int64)) if len(weights) > 8 else 1)
