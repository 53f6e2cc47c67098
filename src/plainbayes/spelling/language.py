"""What a speller knows of a language, as plain data, and how it is counted from users' words."""

import math
import reprlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Self

import regex

from plainbayes.base.codec import require
from plainbayes.errors import DataError
from plainbayes.spelling.word_pairs import WordPairs, count_pairs
from plainbayes.spelling.word_triples import WordTriples
from plainbayes.spelling.words import (
    LONGEST_WORD,
    SPACE,
    UNSPACED,
    WORD,
    fold,
    in_capitals,
    is_plain,
    is_turkish,
)

ADDED_SHARE = 1e-5  # an added word is taken to be about as common as "spelling"
LARGEST_COUNT = 1e30

_UNSPACED = regex.compile(f"{UNSPACED}+")
_PHRASE = regex.compile(f"{WORD.pattern}(?:{SPACE}{WORD.pattern})*+")
_BETWEEN_WORDS = regex.compile(r"[\s\p{Pd}]+")


@dataclass(frozen=True, eq=False, repr=False)
class Vocabulary:
    """Folded words with their counts. The `proper` ones are written with a capital.

    `sightings` counts strings that are no words of the dictionary yet occur in the same corpus:
    slang, rare words, and common misspellings too. `jargon` is known to be right in its place.
    Neither is ever suggested. `technical` words mark the kind of text in which new words abound.
    """

    counts: Mapping[str, float]
    sightings: Mapping[str, float] = field(default_factory=dict)
    jargon: frozenset[str] = frozenset()
    proper: frozenset[str] = frozenset()
    pairs: WordPairs = field(default_factory=lambda: WordPairs.from_counts({}, {}))
    turkish: bool = False
    technical: frozenset[str] = frozenset()
    triples: WordTriples = field(default_factory=WordTriples)

    @classmethod
    def from_counts(cls, written: Mapping[str, float]) -> Self:
        """From a user's counts of words, as they are written."""
        _check_counts(written)
        written = dict(written.items())
        turkish = is_turkish("".join(written))
        proper = _proper(written, written, turkish)
        return cls(_folded(written, turkish), proper=proper, turkish=turkish)

    @classmethod
    def from_text(cls, text: str) -> Self:
        """The words of a text, and its pairs."""
        turkish = is_turkish(text)
        written: Counter[str] = Counter()
        inside: set[str] = set()  # a capital at the start of a phrase may be the sentence's
        for phrase in phrases_in(text):
            words = phrase.split()
            written.update(words)
            inside.update(words[1:])
        counts = _folded(written, turkish)
        pairs = count_pairs(fold(phrase, turkish).split() for phrase in phrases_in(text))
        proper = _proper(inside, written, turkish)
        return cls(
            counts, proper=proper, pairs=WordPairs.from_counts(counts, pairs), turkish=turkish
        )

    def with_words(self, listed: list[str]) -> Self:
        """The same, with every listed word known and common enough to be suggested."""
        written = dict.fromkeys(" ".join(phrases_in(" ".join(listed))).split(), 1)
        if not (added := _folded(written, self.turkish)):
            return self
        old = self.counts
        least = max(ADDED_SHARE * sum(old.values()), min(old.values(), default=1.0))
        counts = {**old, **{word: max(least, old.get(word, 0)) for word in added}}
        proper = self.proper | _proper(written, written, self.turkish).difference(old)
        return replace(self, counts=counts, proper=proper)

    def fold(self, word: str) -> str:
        return fold(word, self.turkish)

    def styled_like(self, typed: str, folded: str) -> str:
        """One or more words, with the case and apostrophe of the typed one and their own capitals.

        >>> Vocabulary({}, proper=frozenset({"i"})).styled_like("Dosen’t", "doesn't i")
        'Doesn’t I'
        """
        if len(typed) > 1 and typed.isupper():
            styled = in_capitals(folded, self.turkish)
        else:
            styled = " ".join(
                in_capitals(word[0], self.turkish).title() + word[1:]
                if word in self.proper or (place == 0 and typed[0].isupper())
                else word
                for place, word in enumerate(folded.split())
            )
        return styled.replace("'", "’") if "’" in typed else styled

    def to_data(self) -> dict[str, Any]:
        return {
            "counts": dict(sorted(self.counts.items())),
            "sightings": dict(sorted(self.sightings.items())),
            "jargon": sorted(self.jargon),
            "proper": sorted(self.proper),
            "pairs": self.pairs.to_data(),
            "turkish": self.turkish,
            "technical": sorted(self.technical),
            "triples": list(self.triples),
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        """The data holds no index and no table, so no damage to it can mislead a kernel."""
        counts, sightings = data["counts"], data["sightings"]
        numbers = [*counts.values(), *sightings.values()]
        require(counts and all(map(is_plain, counts)), "word")
        require(min(numbers) > 0 and math.isfinite(sum(numbers)), "count")
        if "pairs" not in data:  # format 1
            return cls(counts, sightings)
        pairs, triples = WordPairs.from_data(data["pairs"]), WordTriples(*data["triples"]).checked()
        jargon, proper, technical = (frozenset(data[k]) for k in ("jargon", "proper", "technical"))
        turkish = data["turkish"] is True
        return cls(counts, sightings, jargon, proper, pairs, turkish, technical, triples)


def phrases_in(text: str) -> Iterator[str]:
    """Each run of words that only spaces or a line's end part."""
    return (phrase[0] for phrase in _PHRASE.finditer(_UNSPACED.sub(",", text)))


def _check_counts(counts: Mapping[str, float]) -> None:
    if not hasattr(counts, "items"):
        raise DataError(
            f"A speller takes a dict of word counts, not a {type(counts).__name__}. "
            "For a text use Speller.from_text, and for a saved speller Speller.load."
        )
    for entry, count in counts.items():
        if not isinstance(entry, str):
            raise DataError(f"A dictionary's words must be strings, not {reprlib.repr(entry)}.")
        if not (isinstance(count, (int, float, Real)) and 0 <= count <= LARGEST_COUNT):
            raise DataError(
                f"The count of {reprlib.repr(entry)} must be a number from 0 to 1e30, "
                f"not {reprlib.repr(count)}."
            )


def _folded(written: Mapping[str, float], turkish: bool) -> dict[str, float]:
    """Counts by folded word. A phrase counts for each word in it; a number or code, for none."""
    counts: dict[str, float] = {}
    for entry, count in written.items():
        word = fold(entry, turkish)
        is_one_word = word.isalpha() and len(word) <= LONGEST_WORD
        for part in [word] if is_one_word else filter(is_plain, _BETWEEN_WORDS.split(word)):
            if count:
                counts[part] = counts.get(part, 0.0) + float(count)
    return counts


def _proper(words: Iterable[str], written: Mapping[str, float], turkish: bool) -> frozenset[str]:
    """Those of `words` that open with a capital, and are nowhere written without it."""
    capitalised = (word for word in words if word[:1].isupper() and not word[1:].isupper())
    return frozenset(fold(word, turkish) for word in capitalised).difference(written)
