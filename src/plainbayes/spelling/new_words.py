"""The chance that a string is a right word which the dictionary lacks.

Each way of being one has its own log probability, on the scale of a known word's log prior, and
the likeliest way stands for them all.
"""

import math
import re
from collections.abc import Iterator

import numpy as np

from plainbayes.base.arrays import Ints
from plainbayes.spelling.dictionary import Dictionary
from plainbayes.spelling.index import EDGE
from plainbayes.spelling.language import Vocabulary

JARGON = -12.0
# A common slip is sighted too, and long words are the ones that most people get wrong.
SIGHTED, SIGHTED_LETTER = -1.0, -0.5
ABBREVIATION, ABBREVIATION_LETTER = -8.5, -3.0  # any letters will do, if they are few
# Spelled as words are. That counts for little, as most misspellings are spelled so too.
PLAUSIBLE, PLAUSIBLE_LETTER, PLAUSIBLE_POWER = -12.0, -1.2, 0.25
# A stem and an affix. A short stem is often there by chance.
DERIVED, STEM_LETTER, STEM_POWER = -15.5, 0.4, 0.5
SECOND_AFFIX = -3.5
# Two words. They are seldom long, or among the commonest, or inflected in the middle.
COMPOUND, COMPOUND_POWER, INFLECTED = -3.5, 0.9, -2.0
LONG, LONG_LETTER = 8, -1.2
COMMON, COMMON_POWER = -7.5, -5.0

_PREFIX = re.compile(
    "un|re|pre|de|non|sub|dis|mis|over|under|inter|multi|co|anti|semi|auto|super|out|post|meta"
    "|micro|mini|hyper|cross|pseudo"
)
# Each with its log odds: almost any noun takes a plural, but few take -ity.
_SUFFIXES = {
    **dict.fromkeys(("s", "es"), 1.0),
    **dict.fromkeys(("ed", "ing", "er", "able", "ably", "ability", "ness", "ize", "ise"), 0.0),
    **dict.fromkeys(("ify", "ish", "less", "like", "wise"), 0.0),
    **dict.fromkeys(("or", "ee", "ly", "ism", "ist", "ic", "al", "ian", "ful", "ity"), -2.5),
    **dict.fromkeys(("ive", "ion", "ation", "ment", "y"), -2.5),
}
_INFLECTIONS = ("s", "ed", "ing", "ly")
_DRAWN_OUT = re.compile(r"(.)\1\1\1|([ahmy])\2\2$|^[ns]ooo")  # pleeeease, ohhh
_HISS = re.compile("(?:[sxz]|[cs]h|[^aeiou]y)$")
_SHORT_VOWEL = re.compile("[^aeiou][aeiou][^aeiouwxy]$")
_ONE_SYLLABLE = re.compile("[^aeiou]*[aeiou][^aeiou]$")
_SYMBOLS, _ORDER, _SMOOTHING = 32, 4, 10


class NewWords:
    """Takes folded words. It never changes, so threads may share it."""

    def __init__(self, vocabulary: Vocabulary, dictionary: Dictionary) -> None:
        self._vocabulary, self._log_total = vocabulary, dictionary.log_total
        self._letters = LetterModel(dictionary.index.letters)

    def log_chance(self, word: str) -> float:
        """Of meeting `word`, rightly spelled, in running text."""
        if word in self._vocabulary.jargon or _DRAWN_OUT.search(word):
            return JARGON
        length, spelling = len(word), PLAUSIBLE_POWER * self._letters.log_chance(word)
        return max(
            self._log_share(self._vocabulary.sightings.get(word))
            + SIGHTED
            + SIGHTED_LETTER * length,
            ABBREVIATION + ABBREVIATION_LETTER * length,
            PLAUSIBLE + PLAUSIBLE_LETTER * length + spelling,
            *self._as_derived(word),
            *self._as_compound(word),
        )

    def _as_derived(self, word: str) -> Iterator[float]:
        for stem, log_odds in self._stems(word):
            deeper = (self._log_use(root) + SECOND_AFFIX + n for root, n in self._stems(stem))
            log_use = max([self._log_use(stem), *deeper])
            yield DERIVED + log_odds + STEM_LETTER * len(stem) + STEM_POWER * log_use

    def _stems(self, word: str) -> Iterator[tuple[str, float]]:
        """What is left when an affix is taken off by the rules of English, and its log odds."""
        if (prefix := _PREFIX.match(word)) and len(word) - prefix.end() >= 3:
            yield word[prefix.end() :], 0.0
        known = self._vocabulary.counts
        for suffix in filter(word.endswith, _SUFFIXES):
            rest = word[: -len(suffix)]
            for stem in {rest, rest + "e", rest[:-1], rest[:-1] + "y"}:
                if len(stem) >= 3 and word in _with_suffix(stem, suffix):
                    # "occured" is no new word, since the dictionary has "occurred".
                    others = stem + suffix, stem + stem[-1] + suffix, stem[:-1] + suffix
                    if not any(other in known for other in others if other != word):
                        yield stem, _SUFFIXES[suffix]

    def _as_compound(self, word: str) -> Iterator[float]:
        for cut in range(2, len(word) - 1):
            head, tail = word[:cut], word[cut:]
            if self._uses(head) and self._uses(tail):
                parts = self._log_use(head), self._log_use(tail)
                yield (
                    COMPOUND
                    + sum(COMPOUND_POWER * p + COMMON_POWER * max(p - COMMON, 0) for p in parts)
                    + self._vocabulary.pairs.lift(head, tail)
                    + LONG_LETTER * max(len(word) - LONG, 0)
                    + INFLECTED * head.endswith(_INFLECTIONS)
                )

    def _uses(self, word: str) -> float | None:
        return self._vocabulary.counts.get(word) or self._vocabulary.sightings.get(word)

    def _log_use(self, word: str) -> float:
        return self._log_share(self._uses(word))

    def _log_share(self, count: float | None) -> float:
        return math.log(count) - self._log_total if count else -math.inf


class LetterModel:
    """The chance of each letter after the three before it, among a dictionary's words.

    The commonest letters have a symbol each, and the rest share symbol 0.
    """

    def __init__(self, letters: Ints) -> None:
        uses = np.bincount(letters)
        alphabet = np.flatnonzero(uses)
        commonest = alphabet[np.argsort(-uses[alphabet], kind="stable")][: _SYMBOLS - 1]
        symbols = np.zeros(len(uses), np.int32)
        symbols[commonest] = np.arange(len(commonest)) + 1
        self._symbols = {chr(code): int(symbols[code]) for code in commonest}

        # With three edges before each word, no history reaches into another word.
        padded = np.repeat(symbols[letters], np.where(letters == ord(EDGE), _ORDER - 1, 1))
        runs = np.lib.stride_tricks.sliding_window_view(padded, _ORDER)
        runs = runs[(runs[:, -2:] != symbols[ord(EDGE)]).any(axis=1)]
        shape = (_SYMBOLS,) * _ORDER
        counts = np.bincount(np.ravel_multi_index(tuple(runs.T), shape), minlength=math.prod(shape))
        chances = np.full(_SYMBOLS, 1 / _SYMBOLS, np.float32)
        for order in range(1, _ORDER + 1):
            seen = counts.reshape(-1, *shape[:order]).sum(axis=0, dtype=np.float32)
            chances = (seen + _SMOOTHING * chances) / (seen.sum(-1, keepdims=True) + _SMOOTHING)
        chances[..., 0] /= max(len(alphabet) - len(commonest), 1)
        self._log_chances = np.log(chances).ravel()

    def log_chance(self, word: str) -> float:
        """Of a word's being spelled so, its end included."""
        total, cell = 0.0, 0
        for place, letter in enumerate(EDGE * (_ORDER - 1) + word + EDGE):
            cell = (cell * _SYMBOLS + self._symbols.get(letter, 0)) % len(self._log_chances)
            if place >= _ORDER - 1:
                total += self._log_chances.item(cell)
        return total


def _with_suffix(stem: str, suffix: str) -> list[str]:
    """The regular spellings of a stem with a suffix.

    >>> _with_suffix("try", "ed"), _with_suffix("grep", "ing"), _with_suffix("parse", "able")
    (['tried'], ['grepping'], ['parsable', 'parseable'])
    """
    if suffix in ("s", "es") and (suffix == "es") != bool(_HISS.search(stem)):
        return []
    if stem[-1] == "y" and stem[-2] not in "aeiou" and suffix[0] != "i":
        return [stem[:-1] + "i" + suffix]
    if suffix[0] not in "aeiouy":
        return [stem + suffix]
    if stem[-1] == "e":
        return [stem[:-1] + suffix] + [stem + suffix] * suffix.startswith("ab")
    if _SHORT_VOWEL.search(stem):
        return [stem + stem[-1] + suffix] + [stem + suffix] * (not _ONE_SYLLABLE.match(stem))
    return [stem + suffix]
