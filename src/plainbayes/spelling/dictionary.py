"""The words that are right, and how common each is: the prior."""

import math
import reprlib
from collections import Counter
from collections.abc import Iterable, Mapping
from numbers import Real

import numpy as np
import regex

from plainbayes.arrays import Floats
from plainbayes.errors import DataError
from plainbayes.spelling.edits import UNIT
from plainbayes.spelling.index import build_index
from plainbayes.spelling.words import LONGEST_WORD, UNSPACED, WORD, fold, is_plain, script

# Below 1 because the words that people misspell are rarer than the words that they write.
PRIOR_POWER = 0.8
ADDED_SHARE = 1e-5  # an added word is taken to be about as common as "spelling"
NATIVE_SHARE = 0.003  # of a dictionary's letters; English has a tenth of this in accented ones
LARGEST_COUNT = 1e30

_UNSPACED = regex.compile(f"{UNSPACED}+")
_BETWEEN_WORDS = regex.compile(r"[\s\p{Pd}]+")


class Dictionary:
    """Folded words with their counts, indexed. It never changes, so threads may share it.

    `sightings` counts strings that are no words of the dictionary yet occur in the same corpus:
    slang, jargon, and common misspellings too.
    """

    def __init__(self, counts: Mapping[str, float], sightings: Mapping[str, float]) -> None:
        if not counts:
            raise DataError("A speller needs at least one word of letters with a count above 0.")
        self.counts, self.sightings = counts, sightings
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


def count_words(text: str) -> Counter[str]:
    """How often each word occurs, as it was written."""
    counts: Counter[str] = Counter()
    for chunk, count in Counter(text.split()).items():
        for word in [chunk] if chunk.isascii() and chunk.isalpha() else _words_in(chunk):
            counts[word] += count
    return counts


def checked_counts(counts: Mapping[str, float]) -> dict[str, float]:
    """Counts by folded word. A phrase counts for each word in it; a number or code, for none."""
    if not hasattr(counts, "items"):
        raise DataError(
            f"A speller takes a dict of word counts, not a {type(counts).__name__}. "
            "For a text use Speller.from_text, and for a saved speller Speller.load."
        )
    if (ready := _if_ready(counts)) is not None:
        return ready
    folded: dict[str, float] = {}
    for entry, count in counts.items():
        if not isinstance(entry, str):
            raise DataError(f"A dictionary's words must be strings, not {reprlib.repr(entry)}.")
        if not (isinstance(count, (int, float, Real)) and 0 <= count <= LARGEST_COUNT):
            raise DataError(
                f"The count of {reprlib.repr(entry)} must be a number from 0 to 1e30, "
                f"not {reprlib.repr(count)}."
            )
        if count:
            word = fold(entry)
            if word.isalpha() and len(word) <= LONGEST_WORD:
                folded[word] = folded.get(word, 0.0) + float(count)
            else:
                for part in filter(is_plain, _BETWEEN_WORDS.split(word)):
                    folded[part] = folded.get(part, 0.0) + float(count)
    return folded


def with_words(counts: Mapping[str, float], words: list[str]) -> Mapping[str, float]:
    """`counts`, with every word in `words` known and common enough to be suggested."""
    added = checked_counts(count_words(" ".join(words)))
    if not added:
        return counts
    least = max(ADDED_SHARE * sum(counts.values()), min(counts.values(), default=1.0))
    return {**counts, **{word: max(least, counts.get(word, 0)) for word in added}}


def checked_words(words: Iterable[str], name: str) -> list[str]:
    """`words` as a list of strings. `name` is the argument's, for the message."""
    if isinstance(words, (str, bytes)) or not hasattr(words, "__iter__"):
        raise DataError(f"{name} must be a list of words, not {reprlib.repr(words)}.")
    listed = list(words)
    for position, word in enumerate(listed):
        if not isinstance(word, str):
            raise DataError(f"Item {position} of {name} is {reprlib.repr(word)}, not a string.")
    return listed


def _if_ready(counts: Mapping[str, float]) -> dict[str, float] | None:
    """A copy, if no word needs folding and no count dropping. It shares the strings."""
    if not (isinstance(counts, dict) and set(map(type, counts)) == {str}):
        return None
    letters = "".join(counts)
    is_ready = (
        "" not in counts
        and letters.isalpha()
        and fold(letters) == letters
        and max(map(len, counts)) <= LONGEST_WORD
        and all(type(n) in (int, float) and 0 < n <= LARGEST_COUNT for n in counts.values())
    )
    return dict(counts) if is_ready else None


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


def _words_in(chunk: str) -> list[str]:
    return WORD.findall(_UNSPACED.sub(" ", chunk))
