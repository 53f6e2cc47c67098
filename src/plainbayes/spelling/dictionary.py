"""A vocabulary made ready for the search: its words in order, their priors, and their index."""

import math
from collections.abc import Mapping

import numpy as np

from plainbayes.base.arrays import Floats
from plainbayes.errors import DataError
from plainbayes.spelling.edits import UNIT
from plainbayes.spelling.index import build_index
from plainbayes.spelling.words import script

# Below 1 because the words that people misspell are rarer than the words that they write.
PRIOR_POWER = 0.8
NATIVE_SHARE = 0.003  # of a dictionary's letters; English has a tenth of this in accented ones


class Dictionary:
    """Folded words with their counts, indexed. It never changes, so threads may share it."""

    def __init__(self, counts: Mapping[str, float]) -> None:
        if not counts:
            raise DataError("A speller needs at least one word of letters with a count above 0.")
        self.words, in_order = _commonest_first(counts)
        self.log_total = math.log(in_order.sum())
        self.log_priors = np.log(in_order) - self.log_total
        self.prior_scores = np.round(PRIOR_POWER * UNIT * self.log_priors).astype(np.int32)
        self.index = build_index(self.words)

        uses = np.bincount(self.index.letters)
        self.alphabet = [chr(code) for code in np.flatnonzero(uses)]
        shares: dict[str, float] = {}
        for letter in filter(str.isalpha, self.alphabet):
            share = uses[ord(letter)] / len(self.index.letters)
            shares[script(letter)] = shares.get(script(letter), 0) + share
        self.scripts = {name for name, share in shares.items() if share >= NATIVE_SHARE}

    def is_native(self, word: str) -> bool:
        """Whether the dictionary has more than a few loans in each script that `word` uses."""
        if word.isascii():
            return "ASCII" in self.scripts
        return all(script(letter) in self.scripts for letter in word if letter.isalpha())


def _commonest_first(counts: Mapping[str, float]) -> tuple[list[str], Floats]:
    """The words and their counts. Equal counts fall in alphabetical order, which settles ties."""
    numbers = np.fromiter(counts.values(), np.float64, len(counts))
    order = np.argsort(-numbers, kind="stable")
    words, numbers = np.fromiter(counts, object, len(counts))[order].tolist(), numbers[order]
    # Sorting only within each run of equals spares most of the comparisons of strings.
    tied = np.diff(numbers[1:] == numbers[:-1], prepend=False, append=False)
    for first, last in np.flatnonzero(tied).reshape(-1, 2).tolist():
        words[first : last + 1] = sorted(words[first : last + 1])
    return words, numbers
