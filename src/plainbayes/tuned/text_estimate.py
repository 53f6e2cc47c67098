"""From a tuned text's counts to its evidence.

A word seen `count` times in a class that holds `share` of all the words gives
log(1 + count / (strength × share)). Up to a constant, that is log P(class | word) / P(class), with
the word shrunk towards the prior by `strength` documents. A *band* is a kind of token, a word, a
pair or a piece of a word, within a range of document frequency. Each band and strength has a view.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Bytes, Floats, Ints, frozen
from plainbayes.compiling import lean_kernel
from plainbayes.tables.linear import Amounts, Linear, add_dense, padded
from plainbayes.tables.lookup import Gains
from plainbayes.tables.partial_rows import Sliding
from plainbayes.tables.table import NUMBERS, Arithmetic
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
_MANY_TOKENS, _FEW_CLASSES = 50_000, 6  # in a block; then a dense table repays its building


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

    apart: Linear  # the tuned weights of the words whose cells cannot hold them
    any_apart: bool
    power: float
    caution: float
    biases: Floats
    is_known: Array  # by key
    is_word: Array  # by key: whether it is known, and more than punctuation
    shares: Floats  # the classes' shares that the gains were worked out with
    lexicon: Lexicon | None  # of the known words, if they may come disguised

    def evidence(self, keys: Ints) -> Floats:
        """(keys, classes), before damping."""
        return super().evidence(keys) + self.apart.evidence(keys)

    def formula(self, on: Arithmetic, block: Amounts) -> Array:
        dampings, trusts = self.dampings(on, block)
        return on.sum_over(self.evidence, block.present) * dampings + self.biases[:, None] * trusts

    def dampings(self, on: Arithmetic, block: Amounts) -> tuple[Array, Array]:
        """Each row's damping and trust."""
        n_tokens, n_words = (
            on.count(mask, block.present) for mask in (self.is_known, self.is_word)
        )
        dampings = damping(n_tokens, n_words, self.power, self.caution)
        return on.let(dampings), on.let(trust(n_words, self.caution))

    def add(self, block: Amounts, scores: Floats) -> None:
        sums = np.zeros(scores.shape)
        if len(block.present.keys) > _MANY_TOKENS and scores.shape[1] <= _FEW_CLASSES:
            add_dense(block.present, self._by_key, sums)
        else:
            self._add_undamped(block, sums)
        dampings, trusts = self.dampings(NUMBERS, block)
        scores += (sums.T * dampings + self.biases[:, None] * trusts).T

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
        dampings = damping(n_tokens, n_words, self.power, self.caution)
        amounts = np.bincount(which, counts * dampings[labels], len(bags.keys)).astype(np.float64)
        n_columns, trusted = len(bags.bounds) - 1, documents @ trust(n_words, self.caution)
        sums = np.tile(trusted * self.biases / n_columns, (n_columns, 1))
        self._add_undamped(Amounts(bags._replace(amounts=frozen(amounts))), sums)
        return sums

    def _add_undamped(self, block: Amounts, sums: Floats) -> None:
        super().add(block, sums)
        if self.any_apart:
            self.apart.add(block, sums)

    @cached_property
    def _by_key(self) -> Floats:
        return padded(self.evidence(np.arange(np.flatnonzero(self.is_known).max(initial=0) + 1)))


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


def sorts_of(tokens: Strings, has_pieces: bool) -> tuple[Bytes, Array]:
    """The kind of each token, and whether it holds more than punctuation."""
    kinds, are_words = np.empty(len(tokens.spans), np.uint8), np.empty(len(tokens.spans), bool)
    _sort_tokens(*tokens, has_pieces, kinds, are_words)
    return kinds, are_words


@lean_kernel
def _sort_tokens(
    data: Bytes, spans: Ints, has_pieces: bool, kinds: Bytes, are_words: Array
) -> None:
    for i in range(len(spans)):
        spaces = wide = gaps = letters = 0
        at = spans[i, 0]
        while at < spans[i, 1]:
            code, width = code_at(data, at)
            spaces, gaps, at = spaces + (code == 32), gaps + (code == _GAP), at + width
            wide += 0x3000 <= code < 0xA000  # Chinese characters and kana
            letters += _IS_LETTER[min(code, len(_IS_LETTER) - 1)]
        kinds[i] = PIECE if gaps and has_pieces else PAIR if spaces > 0 or wide > 1 else WORD
        are_words[i] = letters > 0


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
    for i, key in enumerate(keys):
        cells = range(table.rows[key, START], table.rows[key, START] + table.rows[key, SIZE])
        frequency = per_key[key] = 0.0
        for cell in cells:
            frequency += counts[cell] / views.unit
            table.values[cell] = 0.0
        for s, strength in enumerate(STRENGTHS):
            weight = views.weights[band_of(kinds[i], frequency), s]
            if weight != 0:
                per_key[key] -= weight * gain_of(frequency, 1.0, strength)
                for cell in cells:
                    share = views.shares[table.labels[cell]]
                    table.values[cell] += weight * gain_of(
                        counts[cell] / views.unit, share, strength
                    )


@lean_kernel
def place_weights(table: Gains, keys: Ints, found: Ints, apart: Gains, n_classes: int) -> int:
    """Add each word's tuned weights, its `found` row of `apart`, to its gains if it has a cell for
    every class, so that scoring reads one row and not two. Otherwise point its row of `apart` at
    them. Returns how many are left apart."""
    n_apart = 0
    for i, key in enumerate(keys):
        first, size = found[i] * n_classes, table.rows[key, SIZE]
        apart.rows[key, START], apart.rows[key, SIZE] = 0, 0
        if first >= 0 and size == n_classes:
            for label in range(n_classes):
                table.values[table.rows[key, START] + label] += apart.values[first + label]
        elif first >= 0 and size:
            apart.rows[key, START], apart.rows[key, SIZE] = first, n_classes
            n_apart += 1
    return n_apart
