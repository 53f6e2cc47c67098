"""From a tuned text's counts to its evidence.

A word seen `count` times in a class that holds `share` of all the words gives
log(1 + count / (strength × share)). Up to a constant, that is log P(class | word) / P(class), with
the word shrunk towards the prior by `strength` documents. A *band* is a kind of token, a word, a
pair or a piece of a word, within a range of document frequency. Each band and strength has a view.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Bytes, Floats, Ints, frozen
from plainbayes.compiling import kernel, lean_kernel
from plainbayes.tables.linear import Amounts, Linear, add_dense, padded
from plainbayes.tables.lookup import Gains
from plainbayes.tables.table import NUMBERS, Arithmetic, Share, Sliding
from plainbayes.tallies.count_matrix import SIZE, START, Entries
from plainbayes.values.strings import Strings
from plainbayes.words.cut import GAP, Bags
from plainbayes.words.disguises import Lexicon
from plainbayes.words.tokenizer import code_at

STRENGTHS = (1.0, 16.0)
_FREQUENCY_LIMITS = (1.5, 8.5, 60.5)
N_FREQUENCIES = len(_FREQUENCY_LIMITS) + 1
WORD, PAIR, PIECE = range(3)  # kinds of token; a piece is an n-gram of characters
_GAP = ord(GAP)
# Outside ASCII and these blocks of signs, nearly every character is a letter or an emoji.
_IS_LETTER = np.ones(0x3041, np.uint8)
_IS_LETTER[:0xC0] = [chr(code).isalnum() for code in range(0xC0)]
_IS_LETTER[0x2000:0x2600] = _IS_LETTER[0x27C0:0x2C00] = _IS_LETTER[0x3000:0x3040] = 0
# For so many tokens in a block, and so few classes, a dense table repays its building.
_MANY_TOKENS = 50_000
_FEW_CLASSES = 6


def damping(n_tokens: Array, n_words: Array, power: float, caution: float) -> Array:
    """From how many known tokens a document has, and how many of them are more than punctuation.

    The words of a long document repeat one another, so each counts for less. With `caution`, so do
    the tokens of one with hardly a known word.
    """
    return (n_tokens + 1) ** -power * trust(n_words, caution)


def trust(n_words: Array, caution: float) -> Array:
    """From 0 for a document with no known word, towards 1."""
    return n_words / (n_words + caution) if caution else np.ones_like(n_words)


@dataclass(eq=False, kw_only=True)
class Damped(Linear, Sliding):
    """A linear table's sum times the document's `damping`, plus `biases` times its `trust`."""

    word_weights: Floats  # (words, classes), after a first row of zeros
    weight_rows: Ints  # by key, and 0 for the key -1
    power: float
    caution: float
    biases: Floats
    is_known: Array  # by key
    is_word: Array  # by key: whether it is known, and more than punctuation
    shares: Floats  # the classes' shares that the gains were worked out with
    lexicon: Lexicon | None  # of the known words, if they may come disguised

    def evidence(self, keys: Ints) -> Floats:
        """(keys, classes), before damping."""
        return super().evidence(keys) + self.word_weights[self.weight_rows[keys]]

    def formula(self, on: Arithmetic, block: Amounts) -> Array:
        return self._damped(on.sum_over(self.evidence, block.present), *self.dampings(on, block))

    def dampings(self, on: Arithmetic, block: Amounts) -> tuple[Array, Array]:
        """Each row's damping and trust."""
        known = (on.count(mask, block.present) for mask in (self.is_known, self.is_word))
        dampings, trusts = self._factors(*known)
        return on.let(dampings), on.let(trusts)

    def add(self, block: Amounts, scores: Floats) -> None:
        n_rows, n_classes = scores.shape
        if len(block.present.keys) > _MANY_TOKENS and n_classes <= _FEW_CLASSES:
            sums = np.zeros((n_rows, n_classes + 2))
            add_dense(block.present, self._by_key, sums)
            scores += self._damped(sums.T[:-2], *self._factors(*sums.T[-2:])).T
        else:
            sums = np.zeros(scores.shape)
            self._add_undamped(block.present, sums)
            scores += self._damped(sums.T, *self.dampings(NUMBERS, block)).T

    def by_column(self, on: Arithmetic, block: Amounts) -> Iterator[Share]:
        if on is not NUMBERS:
            yield from super().by_column(on, block)
            return
        scores = np.zeros((len(block.present.bounds) - 1, len(self.biases)))
        self.add(block, scores)
        yield [0], scores.T

    def given(self, on: Arithmetic, block: Amounts) -> Array:
        return on.if_above(on.count(self.is_word, block.present), 0, 1, 0)[None]

    def summed(self, bags: Bags, entries: Entries, documents: Floats) -> Floats:
        """(bags, classes): the evidence in the rows learned, with a bag for each column's keys.

        `entries` has their counts. Counts do not tell each document's length, so
        it is taken to be the mean of its class.
        """
        which, labels, counts = entries
        n_tokens, n_words = (
            np.bincount(labels, counted, len(documents)) / np.maximum(documents, 1e-300)
            for counted in (counts, counts * self.is_word[bags.keys[which]])
        )
        dampings, trusts = self._factors(n_tokens, n_words)
        amounts = np.bincount(which, counts * dampings[labels], len(bags.keys)).astype(np.float64)
        n_columns = len(bags.bounds) - 1
        sums = np.tile(documents @ trusts * self.biases / n_columns, (n_columns, 1))
        self._add_undamped(bags._replace(amounts=frozen(amounts)), sums)
        return sums

    def _factors(self, n_tokens: Array, n_words: Array) -> tuple[Array, Array]:
        return damping(n_tokens, n_words, self.power, self.caution), trust(n_words, self.caution)

    def _damped(self, sums: Array, dampings: Array, trusts: Array) -> Array:
        return sums * dampings + self.biases[:, None] * trusts

    def _add_undamped(self, bags: Bags, sums: Floats) -> None:
        super().add(Amounts(bags), sums)
        add_dense(bags._replace(keys=self.weight_rows.take(bags.keys)), self.word_weights, sums)

    @cached_property
    def _by_key(self) -> Floats:
        """Each key's evidence, and whether it is known and a word, so that one pass sums all."""
        keys = np.arange(np.flatnonzero(self.is_known).max(initial=0) + 1)
        return padded(
            np.column_stack([self.evidence(keys), self.is_known[keys], self.is_word[keys]])
        )


class Views(NamedTuple):
    """The views' (bands, strengths) weights, each class's share, and a typical case's weight."""

    weights: Floats
    shares: Floats
    unit: float


def class_shares(totals: Floats) -> Floats:
    """Rounded to about 1%, so that learning a message seldom changes every word's evidence."""
    shares = np.maximum(totals, 1e-300) / max(totals.sum(), 1e-300)
    return np.exp2(np.round(48 * np.log2(np.maximum(shares, 1e-12))) / 48)


def n_views(has_pieces: bool) -> int:
    """How many views a text has: one for each band and strength."""
    return (2 + has_pieces) * N_FREQUENCIES * len(STRENGTHS)


@kernel
def sorts_of(tokens: Strings, has_pieces: bool) -> tuple[Bytes, Array]:
    """The kind of each token, and whether it holds more than punctuation."""
    data, spans = tokens
    kinds = np.empty(len(spans), np.uint8)
    are_words = np.empty(len(spans), np.bool_)
    for i, (at, end) in enumerate(spans):
        spaces = wide = gaps = letters = 0
        while at < end:
            code, width = code_at(data, at)
            at += width
            spaces += code == 32
            gaps += code == _GAP
            wide += 0x3000 <= code < 0xA000  # Chinese characters and kana
            letters += _IS_LETTER[min(code, len(_IS_LETTER) - 1)]
        kinds[i] = PIECE if gaps and has_pieces else PAIR if spaces > 0 or wide > 1 else WORD
        are_words[i] = letters > 0
    return kinds, are_words


@lean_kernel
def band_of(kind: int, frequency: float) -> int:
    """The band of a token of this kind, seen in so many documents."""
    band = N_FREQUENCIES * kind
    for limit in _FREQUENCY_LIMITS:
        band += frequency > limit
    return band


@lean_kernel
def gain_of(count: float, share: float, strength: float) -> float:
    """The evidence of a word's count in a class that has this share of all the words."""
    return math.log(1 + count / (strength * share)) if count > 0 else 0.0


@lean_kernel
def fill_gains(
    table: Gains, keys: Ints, kinds: Bytes, counts: Floats, views: Views, per_key: Floats
) -> None:
    """Fold the views into these keys' gains."""
    weights, shares, unit = views
    for i, key in enumerate(keys):
        start = table.rows[key, START]
        cells = range(start, start + table.rows[key, SIZE])
        frequency = per_key[key] = 0.0
        for cell in cells:
            frequency += counts[cell] / unit
            table.values[cell] = 0.0
        for s, strength in enumerate(STRENGTHS):
            weight = weights[band_of(kinds[i], frequency), s]
            if weight != 0:
                per_key[key] -= weight * gain_of(frequency, 1.0, strength)
                for cell in cells:
                    gain = gain_of(counts[cell] / unit, shares[table.labels[cell]], strength)
                    table.values[cell] += weight * gain
