"""A linear table whose sum is damped by the length of the document."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints, frozen
from plainbayes.compiling import lean_kernel
from plainbayes.tables import products
from plainbayes.tables.linear import Amounts, Linear
from plainbayes.tables.table import Sliding
from plainbayes.words.bags import Bags
from plainbayes.words.lexicon import Lexicon

_MANY_TOKENS, _FEW_CLASSES = 50_000, 6  # in a block; then a dense table repays its building


def damping(n_tokens: Floats, n_words: Floats, power: float, caution: float) -> Floats:
    """From how many known tokens a document has, and how many of them are more than punctuation.

    The words of a long document repeat one another, so each counts for less. With `caution`, so do
    the tokens of one with hardly a known word.
    """
    return (n_tokens + 1) ** -power * trust(n_words, caution)


def trust(n_words: Floats, caution: float) -> Floats:
    """From 0 for a document with no known word, towards 1."""
    return n_words / (n_words + caution) if caution else np.ones_like(n_words)


@dataclass(eq=False)
class Scaled(Sliding):
    """(counted + weighted) × damping + biases × trust. Known tokens have `counted` cells."""

    counted: Linear
    weighted: Linear
    power: float
    caution: float
    biases: Floats
    are_words: Array  # by key
    shares: Floats  # what `counted` was built with
    any_apart: bool  # whether `weighted` holds anything
    lexicon: Lexicon | None  # of the known words, if they may come disguised
    columns: Ints | None = None  # each key's column, if the words stand for columns

    def add(self, block: Amounts, scores: Floats) -> None:
        bags, (n_rows, n_classes) = block.present, scores.shape
        assert isinstance(bags, Bags)
        if len(bags.keys) > _MANY_TOKENS and n_classes <= _FEW_CLASSES:
            sums = np.zeros((n_rows, n_classes + 2))
            products.add_bags(*bags, self._dense, np.empty(products.SCRATCH), sums)
            factors = self._factors(*sums.T[n_classes:])
        else:
            sums, factors = np.zeros(scores.shape), self.factors(block)
            self.counted.add(block, sums)
            if self.any_apart:
                self.weighted.add(block, sums)
        _add_damped(sums, *factors, self.biases, scores)

    def add_by_column(self, block: Amounts, out: Floats) -> None:
        if self.columns is None:
            self.add(block, out[:, 0])
            return
        bags, (dampings, trusts) = block.present, self.factors(block)
        assert isinstance(bags, Bags)
        rows = np.arange(len(out)).repeat(np.diff(bags.bounds))[bags.keys >= 0]
        keys = bags.keys[bags.keys >= 0]
        out[rows, self.columns[keys]] += self.evidence(keys) * dampings[rows, None]
        out += trusts[:, None, None] * self.biases / out.shape[1]

    def summed_by_column(
        self, keys: Ints, labels: Ints, counts: Floats, documents: Floats, n_columns: int
    ) -> Floats:
        """`add_by_column`, summed over the documents that gave these counts of keys in classes.

        Counts do not tell each document's length, so it is taken to be the mean of its class.
        """
        n_tokens, n_words = (
            np.bincount(labels, each, len(documents)) / np.maximum(documents, 1e-300)
            for each in (counts, counts * self.are_words[keys])
        )
        amounts = np.bincount(
            keys, counts * damping(n_tokens, n_words, self.power, self.caution)[labels]
        )
        keys = np.flatnonzero(amounts).astype(np.int32)
        columns = np.zeros(len(keys), int) if self.columns is None else self.columns[keys]
        keys, bounds = (
            keys[np.argsort(columns)],
            np.bincount(columns + 1, None, n_columns + 1).cumsum(),
        )
        out = np.tile(
            documents @ trust(n_words, self.caution) * self.biases / n_columns, (n_columns, 1)
        )
        for table in (self.counted, self.weighted):
            table.add(Amounts(Bags(bounds, keys, frozen(amounts[keys].astype(float)))), out)
        return out

    def given(self, block: Amounts) -> Array:
        return self._known(block)[1:] > 0

    def slide(self, block: Amounts, slides: Floats, weights: Floats, scores: Floats) -> None:
        evidence = np.zeros(scores.shape)
        self.add(block, evidence)
        scores += (weights[0] - slides)[:, None] * evidence

    def evidence(self, keys: Ints) -> Floats:
        """(keys, classes), before damping."""
        return self.counted.evidence(keys) + self.weighted.evidence(keys)

    def factors(self, block: Amounts) -> tuple[Floats, Floats]:
        """Each row's damping and trust."""
        return self._factors(*self._known(block))

    def _factors(self, n_tokens: Floats, n_words: Floats) -> tuple[Floats, Floats]:
        return damping(n_tokens, n_words, self.power, self.caution), trust(n_words, self.caution)

    @cached_property
    def _dense(self) -> Floats:
        """Each key's evidence, then 1 if it is known and 1 if a word: one read in place of six."""
        keys = np.flatnonzero(self.counted.gains.rows[:, 1])
        dense = products.zeros(keys.max(initial=0) + 1, len(self.biases) + 2)
        dense[keys] = np.column_stack(
            [self.evidence(keys), np.ones(len(keys)), self.are_words[keys]]
        )
        return dense

    def _known(self, block: Amounts) -> Floats:
        bags = block.present
        assert isinstance(bags, Bags)
        known = np.empty((2, len(bags.bounds) - 1))
        _count_known(bags.bounds, bags.keys, self.counted.gains.rows, self.are_words, known)
        return known


@lean_kernel
def _add_damped(
    sums: Floats, dampings: Floats, trusts: Floats, biases: Floats, scores: Floats
) -> None:
    for row in range(len(scores)):
        for label in range(len(biases)):
            scores[row, label] += sums[row, label] * dampings[row] + biases[label] * trusts[row]


@lean_kernel
def _count_known(bounds: Ints, keys: Ints, rows: Ints, are_words: Array, known: Floats) -> None:
    for row in range(known.shape[1]):
        n_tokens = n_words = 0
        for token in range(bounds[row], bounds[row + 1]):
            key = keys[np.uint64(token)]
            if key >= 0 and rows[np.uint64(key), 1] > 0:
                n_tokens += 1
                n_words += are_words[np.uint64(key)]
        known[0, row], known[1, row] = n_tokens, n_words
