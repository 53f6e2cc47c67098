"""What a word is, and what a speller knows of a language, as plain data counted from its words."""

import math
import reprlib
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from numbers import Real
from typing import Annotated, Any, NamedTuple, Self
from zlib import crc32

import numpy as np
import regex
from numpy.typing import NDArray

from plainbayes.base.arrays import Array, Bytes, Ints
from plainbayes.base.codec import Shape, decode, require
from plainbayes.errors import DataError

LONGEST_WORD = 60  # in the search, a word's positions are the bits of one integer
EDGE = "\n"  # stands before and after each word, so that an edit can name the start or the end
PAUSE = "."  # stands, among the word pairs, for the punctuation that ends a clause
ADDED_SHARE = 1e-5  # an added word is taken to be about as common as "spelling"
LARGEST_COUNT = 1e30
DISCOUNT = 0.85  # what each pair's count gives up to the pairs not yet seen (Ney and others, 1994)
LEAST = 0.003  # no neighbour rules a word out
STEP, ZERO = 0.125, 128  # a pair's lift is stored in a byte, as ZERO + lift / STEP

# Scripts that put no spaces between words, so that a run of their letters is not one word.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー]"
# `re` has no class for the combining marks that Hindi, Tamil and others cannot do without.
WORD = r"\p{L}[\p{L}\p{M}]*+(?:['’]\p{L}[\p{L}\p{M}]*+)*+"
SPACE = r"(?:[^\S\r\n]*(?:\r\n?|\n)[^\S\r\n]*|[^\S\r\n]+)"  # with no empty line in it

_ONE_WORD = regex.compile(WORD)
_ENDING = regex.compile(r"(?i)['’](?:s|d|ll|re|ve)\Z")
_ELISION = regex.compile(r"\A(?:\p{L}|\p{L}*(?:qu|ll))'")  # l'arbre, jusqu'ici, dell'arte
_BETWEEN_WORDS = regex.compile(r"[\s\p{Pd}]+")


def fold(word: str, turkish: bool = False) -> str:
    """The one form in which the dictionary holds a word.

    >>> fold("Don’t"), fold("Işık", turkish=True)
    ("don't", 'ışık')
    """
    if turkish:
        word = unicodedata.normalize("NFC", word).replace("I", "ı").replace("İ", "i")
    if word.isascii():
        return word.lower()
    return unicodedata.normalize("NFC", word.lower()).replace("’", "'")


def is_plain(word: str) -> bool:
    """Whether this is one word of a usable length, with no capital after its first letter."""
    return (
        len(word) <= LONGEST_WORD
        and (word.isalpha() or _ONE_WORD.fullmatch(word) is not None)
        and word[1:] == word[1:].lower()
    )


def split_ending(word: str) -> tuple[str, str]:
    """A word and the ending, such as 's, that any English noun may take."""
    ending = None if word.isalpha() else _ENDING.search(word)
    return (word[: ending.start()], ending[0]) if ending else (word, "")


def phrases_in(text: str) -> Iterator[str]:
    """Each run of words that only spaces or a line's end part."""
    spaced = regex.sub(f"{UNSPACED}+", ",", text)
    return (phrase[0] for phrase in regex.finditer(f"{WORD}(?:{SPACE}{WORD})*+", spaced))


def count_pairs(phrases: Iterable[Sequence[str]]) -> dict[tuple[str, str], float]:
    """How often each word follows another, less the discount.

    >>> count_pairs([["a", "b", "a", "b"], ["c"]])
    {('a', 'b'): 1.15, ('b', 'a'): 0.15...}
    """
    pairs = Counter(pair for phrase in phrases for pair in pairwise(phrase))
    return {pair: count - DISCOUNT for pair, count in pairs.items()}


class WordPairs:
    """Each pair's lift: log P(second | first) - log P(second).

    `seconds[starts[n]:starts[n + 1]]` are the numbers of the words seen after word `n`, rising,
    with their `lifts`. Any other word after it has the lift `unseen[n]`.
    """

    def __init__(
        self, words: list[str], starts: Ints, seconds: Ints, lifts: Bytes, unseen: Bytes
    ) -> None:
        require(starts.dtype == seconds.dtype == np.int32, "pair")
        require(lifts.dtype == unseen.dtype == np.uint8, "lift")
        require(starts.shape == (len(words) + 1,) and unseen.shape == (len(words),), "pair")
        require(seconds.shape == lifts.shape == (starts[-1],), "pair")
        require(starts[0] == 0 and (starts[:-1] <= starts[1:]).all(), "pair")
        self.numbers = {word: number for number, word in enumerate(words)}
        self.arrays = starts, seconds, lifts, unseen

    @classmethod
    def from_counts(
        cls, counts: Mapping[str, float], pair_counts: Mapping[tuple[str, str], float]
    ) -> Self:
        """From counts of words, and discounted ones of pairs. Pairs of other words are dropped."""
        pairs = [pair for pair in pair_counts if pair[0] in counts and pair[1] in counts]
        words = commonest_first({word: counts[word] for pair in pairs for word in pair})
        numbers = {word: number for number, word in enumerate(words)}
        numbered = np.array([numbers[word] for pair in pairs for word in pair], np.int32)
        order = np.lexsort((numbered[1::2], numbered[::2]))
        firsts, seconds = numbered.reshape(-1, 2)[order].T.copy()

        uses = np.array([counts[word] for word in words])
        chances = np.array([pair_counts[pair] for pair in pairs])[order] / uses[firsts]
        left_over = 1 - np.bincount(firsts, chances, len(words))
        lifts = left_over[firsts] + chances * sum(counts.values()) / uses[seconds]
        starts = np.searchsorted(firsts, np.arange(len(words) + 1)).astype(np.int32)
        return cls(words, starts, seconds, _stored(lifts), _stored(left_over))

    def lift(self, first: str, second: str) -> float:
        """How much likelier, in logs, `second` is after `first`. With either one empty, 0."""
        row = self.numbers.get(first)
        if row is None or not second:
            return 0.0
        starts, seconds, lifts, unseen = self.arrays
        column = self.numbers.get(second, -1)
        stop = starts.item(row + 1)
        at = bisect_left(seconds.data, column, starts.item(row), stop)
        stored = lifts.item(at) if at < stop and seconds.item(at) == column else unseen.item(row)
        return (stored - ZERO) * STEP


def _stored(factors: Array) -> Bytes:
    return np.round(ZERO + np.log(factors.clip(LEAST)) / STEP).clip(0, 255).astype(np.uint8)


class WordTriples(NamedTuple):
    """Runs of three words that are commoner than their pairs foretell, such as "a piece of".

    It has each run's further lift, in `STEP`s, by the rising `triple_key`s of the runs. One other
    run in a few thousand shares a key. That matters less than the room it saves.
    """

    keys: Annotated[NDArray[np.int32], Shape("runs")] = np.empty(0, np.int32)
    lifts: Annotated[Bytes, Shape("runs")] = np.empty(0, np.uint8)

    def lift(self, words: Sequence[str]) -> float:
        """The sum, in logs, over each three in a row.

        >>> keys = np.int32(sorted(map(triple_key, ["abc", "bcd"])))
        >>> triples = WordTriples(keys, np.uint8([8, 12]))
        >>> triples.lift("abcd"), triples.lift("abd")
        (2.5, 0.0)
        """
        keys = self.keys.data
        steps = 0
        for key in map(triple_key, filter(all, zip(words, words[1:], words[2:], strict=False))):
            at = bisect_left(keys, key)
            if at < len(keys) and keys[at] == key:
                steps += self.lifts.item(at)
        return steps * STEP


def triple_key(run: Sequence[str]) -> int:
    """A checksum of three words, as a signed 32-bit number."""
    return crc32(" ".join(run).encode()) - (1 << 31)


@dataclass(frozen=True, eq=False, repr=False)
class Language:
    """Folded words with their counts. The `proper` ones are written with a capital.

    `sightings` counts strings that are no words of the dictionary yet occur in the same corpus:
    slang, rare words, and common misspellings too. `jargon` is known to be right in its place.
    Neither is ever suggested. `technical` words mark the kind of text in which new words abound.
    """

    counts: Mapping[str, float]
    sightings: Mapping[str, float] = field(default_factory=dict)
    jargon: frozenset[str] = frozenset()
    proper: frozenset[str] = frozenset()
    technical: frozenset[str] = frozenset()
    pairs: WordPairs = field(default_factory=lambda: WordPairs.from_counts({}, {}))
    triples: WordTriples = field(default_factory=WordTriples)
    turkish: bool = False

    @classmethod
    def from_counts(cls, counts: Mapping[str, float]) -> Self:
        """From a user's counts of words, as they are written."""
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
        written = dict(counts.items())
        return cls._counted(written, written, _is_turkish("".join(written)))

    @classmethod
    def from_text(cls, text: str) -> Self:
        """The words of a text, and its pairs."""
        written: Counter[str] = Counter()
        inside: set[str] = set()  # a capital at the start of a phrase may be the sentence's
        for words in map(str.split, phrases_in(text)):
            written.update(words)
            inside.update(words[1:])
        language = cls._counted(written, inside, _is_turkish(text))
        pairs = count_pairs(language.fold(phrase).split() for phrase in phrases_in(text))
        return replace(language, pairs=WordPairs.from_counts(language.counts, pairs))

    @classmethod
    def _counted(cls, written: Mapping[str, float], inside: Iterable[str], turkish: bool) -> Self:
        """A phrase counts for each word in it, and a number or code for none.

        A word is proper if it opens with a capital `inside`, and is nowhere written without it.
        """
        counts: dict[str, float] = {}
        for entry, count in written.items():
            word = fold(entry, turkish)
            is_one_word = word.isalpha() and len(word) <= LONGEST_WORD
            for part in [word] if is_one_word else filter(is_plain, _BETWEEN_WORDS.split(word)):
                if count:
                    counts[part] = counts.get(part, 0.0) + float(count)
        capitalised = (word for word in inside if word[:1].isupper() and not word[1:].isupper())
        proper = frozenset(fold(word, turkish) for word in capitalised).difference(written)
        return cls(counts, proper=proper, turkish=turkish)

    def with_words(self, listed: list[str]) -> Self:
        """The language with every listed word known, and common enough to be suggested."""
        written = Counter(" ".join(phrases_in(" ".join(listed))).split())
        added = self._counted(written, written, self.turkish)
        if not added.counts:
            return self
        old = self.counts
        least = max(ADDED_SHARE * sum(old.values()), min(old.values(), default=1.0))
        counts = {**old, **{word: max(least, old.get(word, 0)) for word in added.counts}}
        return replace(self, counts=counts, proper=self.proper | added.proper.difference(old))

    def fold(self, word: str) -> str:
        """The form in which this language's dictionary would hold a word."""
        return fold(word, self.turkish)

    def known_form(self, word: str) -> str | None:
        """What the dictionary has of a folded word: itself, or what is left without l' or 's."""
        if word in self.counts:
            return word
        if "'" in word:
            for form in _ELISION.sub("", word), split_ending(word)[0]:
                if form in self.counts:
                    return form
        return None

    @cached_property
    def log_total(self) -> float:
        """The log of the sum of the counts."""
        return math.log(sum(self.counts.values()))

    def log_share(self, count: float | None) -> float:
        """The log prior of a word that has this count."""
        return math.log(count) - self.log_total if count else -math.inf

    def styled_like(self, typed: str, folded: str) -> str:
        """One or more words, with the case and apostrophe of the typed one and their own capitals.

        >>> Language({}, proper=frozenset({"i"})).styled_like("Dosen’t", "doesn't i")
        'Doesn’t I'
        """
        if len(typed) > 1 and typed.isupper():
            styled = self._in_capitals(folded)
        else:
            styled = " ".join(
                self._in_capitals(word[0]).title() + word[1:]
                if word in self.proper or (place == 0 and typed[0].isupper())
                else word
                for place, word in enumerate(folded.split())
            )
        return styled.replace("'", "’") if "’" in typed else styled

    def _in_capitals(self, letters: str) -> str:
        return (letters.replace("i", "İ") if self.turkish else letters).upper()

    def to_data(self) -> dict[str, Any]:
        """What a saved speller holds of its language."""
        return {
            "counts": dict(sorted(self.counts.items())),
            "sightings": dict(sorted(self.sightings.items())),
            "jargon": sorted(self.jargon),
            "proper": sorted(self.proper),
            "pairs": [list(self.pairs.numbers), *self.pairs.arrays],
            "turkish": self.turkish,
            "technical": sorted(self.technical),
            "triples": list(self.triples),
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        """The reverse of `to_data`. It checks words in bulk, as `decode` would be slow for them.

        The data holds no index and no table, so no damage to it can mislead a kernel.
        """
        counts = data["counts"]
        sightings = data["sightings"]
        numbers = [*counts.values(), *sightings.values()]
        require(counts and all(map(is_plain, counts)), "word")
        require(min(numbers) > 0 and math.isfinite(sum(numbers)), "count")
        if "pairs" not in data:  # format 1
            return cls(counts, sightings)
        return cls(
            counts,
            sightings,
            frozenset(data["jargon"]),
            frozenset(data["proper"]),
            frozenset(data["technical"]),
            WordPairs(*data["pairs"]),
            decode(WordTriples, data["triples"]),
            data["turkish"] is True,
        )


def commonest_first(counts: Mapping[Any, float]) -> list[Any]:
    """The keys by falling count. Equal counts fall in alphabetical order, which settles ties."""
    return sorted(sorted(counts), key=counts.__getitem__, reverse=True)


def _is_turkish(text: str) -> bool:
    """Whether I pairs with ı and İ with i here. A few Turkish names do not make it so."""
    return 10 * (text.count("ı") + text.count("İ")) > text.count("i")
