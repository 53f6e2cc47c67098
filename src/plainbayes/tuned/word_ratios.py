"""A tuned model's evidence from word counts.

A word seen `count` times in a class that holds `share` of all the words gives
log(1 + count / (strength × share)). Up to a constant, that is log P(class | word) / P(class), with
the word shrunk towards the prior by `strength` documents. A *band* is a kind of token, a word, a
pair or a piece of a word, within a range of document frequency. Each band and strength has a view.
"""

import math

import numpy as np

from plainbayes.base.arrays import Array, Bytes, Floats, Ints
from plainbayes.compiling import lean_kernel
from plainbayes.tables.table import add_gains
from plainbayes.tallies.count_matrix import SIZE, START
from plainbayes.values.strings import Strings
from plainbayes.words.cut import GAP
from plainbayes.words.lexicon import code_at

STRENGTHS = (1.0, 16.0)
_FREQUENCY_LIMITS = (1.5, 8.5, 60.5)
N_FREQUENCIES = len(_FREQUENCY_LIMITS) + 1
WORD, PAIR, PIECE = range(3)  # kinds of token; a piece is an n-gram of characters
_GAP = ord(GAP)
# Outside ASCII and these blocks of signs, nearly every character is a letter or an emoji.
_IS_LETTER = np.ones(0x3041, np.uint8)
_IS_LETTER[:0xC0] = [chr(code).isalnum() for code in range(0xC0)]
_IS_LETTER[0x2000:0x2600] = _IS_LETTER[0x27C0:0x2C00] = _IS_LETTER[0x3000:0x3040] = 0


def class_shares(totals: Floats) -> Floats:
    """Rounded to about 1%, so that learning a message seldom changes every word's evidence."""
    shares = np.maximum(totals, 1e-300) / max(totals.sum(), 1e-300)
    return np.exp2(np.round(48 * np.log2(np.maximum(shares, 1e-12))) / 48)


def n_views(has_pieces: bool) -> int:
    """One for each band and strength."""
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
def _band(kind: int, frequency: float) -> int:
    band = N_FREQUENCIES * kind
    for limit in _FREQUENCY_LIMITS:
        band += frequency > limit
    return band


@lean_kernel
def _gain(count: float, share: float, strength: float) -> float:
    return math.log(1 + count / (strength * share)) if count > 0 else 0.0


@lean_kernel
def fill_gains(
    keys: Ints, kinds: Bytes, rows: Ints, labels: Ints, counts: Floats, unit: float,
    shares: Floats, weights: Floats, values: Floats, per_key: Floats,
) -> None:  # fmt: skip
    """Fold the views, under (bands, strengths) weights, into these keys' gains."""
    for i in range(len(keys)):
        key, frequency = keys[i], 0.0
        cells = range(rows[key, START], rows[key, START] + rows[key, SIZE])
        for cell in cells:
            frequency += counts[cell] / unit
            values[cell] = 0.0
        band = _band(kinds[i], frequency)
        per_key[key] = 0.0
        for s in range(len(STRENGTHS)):
            weight = weights[band, s]
            if weight != 0:
                per_key[key] -= weight * _gain(frequency, 1.0, STRENGTHS[s])
                for cell in cells:
                    values[cell] += weight * _gain(
                        counts[cell] / unit, shares[labels[cell]], STRENGTHS[s]
                    )


@lean_kernel
def fill_strengths(
    keys: Ints, rows: Ints, labels: Ints, counts: Floats, shares: Floats,
    gains: Floats, frequencies: Floats,
) -> None:  # fmt: skip
    """These keys' (strengths, cells) gains, and their frequencies."""
    for key in keys:
        frequencies[key] = 0.0
        for cell in range(rows[key, START], rows[key, START] + rows[key, SIZE]):
            frequencies[key] += counts[cell]
            for s in range(len(STRENGTHS)):
                gains[s, cell] = _gain(counts[cell], shares[labels[cell]], STRENGTHS[s])


@lean_kernel
def sum_views(
    bounds: Ints, keys: Ints, documents: Ints, places: Ints, kinds: Bytes, are_words: Array,
    frequencies: Floats, rows: Ints, labels: Ints, gains: Floats,
    sums: Floats, out: Array, n_known: Floats,
) -> None:  # fmt: skip
    """Each document's (bands × strengths, classes) evidence, and its known tokens and words.

    `gains[s]` holds every cell's gain at strength s, and `sums` is room to work in.
    """
    n_classes, n_strengths = sums.shape[1], len(STRENGTHS)
    for i in places:
        for view in range(len(sums)):
            for label in range(n_classes):
                sums[view, label] = 0.0
        for key in keys[bounds[documents[i]] : bounds[documents[i] + 1]]:
            if frequencies[key] > 0:
                n_known[0, i] += 1
                n_known[1, i] += are_words[key]
                first = n_strengths * _band(kinds[key], frequencies[key])
                for s in range(n_strengths):
                    add_gains(
                        rows[key, START], rows[key, SIZE], 1.0, labels, gains[s], sums, first + s
                    )
        for view in range(len(sums)):
            for label in range(n_classes):
                out[view, i, label] = sums[view, label] - sums[view, 0]
