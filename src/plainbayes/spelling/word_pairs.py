"""Which words follow which: the part of the prior that depends on a word's neighbours."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np

from plainbayes.base.arrays import Array, Bytes, Ints
from plainbayes.base.codec import require

DISCOUNT = 0.85  # what each pair's count gives up to the pairs not yet seen (Ney and others, 1994)
LEAST = 0.003  # no neighbour rules a word out
STEP, ZERO = 0.125, 128  # a lift is stored in a byte, as ZERO + lift / STEP


class WordPairs:
    """Each pair's lift: log P(second | first) - log P(second).

    `seconds[starts[n]:starts[n + 1]]` are the numbers of the words seen after word `n`, rising,
    with their `lifts`. Any other word after it has the lift `unseen[n]`.
    """

    def __init__(
        self, words: list[str], starts: Ints, seconds: Ints, lifts: Bytes, unseen: Bytes
    ) -> None:
        self._numbers = dict(zip(words, range(len(words)), strict=True))
        self._starts, self._seconds, self._lifts, self._unseen = starts, seconds, lifts, unseen

    @classmethod
    def from_counts(
        cls, counts: Mapping[str, float], pair_counts: Mapping[tuple[str, str], float]
    ) -> Self:
        """From counts of words, and discounted ones of pairs. Pairs of other words are dropped."""
        kept = {
            pair: n for pair, n in pair_counts.items() if pair[0] in counts and pair[1] in counts
        }
        words = sorted({word for pair in kept for word in pair}, key=lambda w: (-counts[w], w))
        numbers = {word: number for number, word in enumerate(words)}
        firsts, seconds = (np.array([numbers[p[side]] for p in kept], np.int32) for side in (0, 1))
        order = np.lexsort((seconds, firsts))
        firsts, seconds = firsts[order], seconds[order]

        uses = np.array([counts[word] for word in words], float)
        chances = np.array([*kept.values()], float)[order] / uses[firsts]
        left_over = 1 - np.bincount(firsts, chances, len(words))
        lifts = left_over[firsts] + chances * sum(counts.values()) / uses[seconds]
        starts = np.searchsorted(firsts, np.arange(len(words) + 1)).astype(np.int32)
        return cls(words, starts, seconds, _stored(lifts), _stored(left_over))

    def lift(self, first: str, second: str) -> float:
        """How much likelier, in logs, `second` is after `first`. With either one empty, 0."""
        row, column = self._numbers.get(first), self._numbers.get(second)
        if row is None or not second:
            return 0.0
        if column is not None:
            stop, seconds = self._starts.item(row + 1), self._seconds.data
            at = bisect_left(seconds, column, self._starts.item(row), stop)
            if at < stop and seconds[at] == column:
                return (self._lifts.item(at) - ZERO) * STEP
        return (self._unseen.item(row) - ZERO) * STEP

    def __len__(self) -> int:
        return len(self._seconds)

    def to_data(self) -> list[Any]:
        return [list(self._numbers), self._starts, self._seconds, self._lifts, self._unseen]

    @classmethod
    def from_data(cls, data: list[Any]) -> Self:
        words, starts, seconds, lifts, unseen = data
        require(starts.dtype == seconds.dtype == np.int32, "pair")
        require(lifts.dtype == unseen.dtype == np.uint8, "lift")
        require(starts.shape == (len(words) + 1,) and unseen.shape == (len(words),), "pair")
        require(seconds.shape == lifts.shape == (starts[-1],), "pair")
        require(starts[0] == 0 and (starts[:-1] <= starts[1:]).all(), "pair")
        return cls(words, starts, seconds, lifts, unseen)


def count_pairs(phrases: Iterable[Sequence[str]]) -> dict[tuple[str, str], float]:
    """How often each word follows another, less the discount.

    >>> count_pairs([["a", "b", "a", "b"], ["c"]])
    {('a', 'b'): 1.15, ('b', 'a'): 0.15...}
    """
    pairs = Counter(pair for phrase in phrases for pair in pairwise(phrase))
    return {pair: count - DISCOUNT for pair, count in pairs.items()}


def _stored(factors: Array) -> Bytes:
    return np.clip(np.round(ZERO + np.log(factors.clip(LEAST)) / STEP), 0, 255).astype(np.uint8)
