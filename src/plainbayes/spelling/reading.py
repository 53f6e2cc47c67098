"""Bayes' rule for a typed word, alone or among its neighbours: what may have been meant.

The rival to every correction is that the word is right, and the dictionary lacks it. Each way of
being such a word has its own log probability, on the scale of a known word's log prior, and the
likeliest way stands for them all.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import Ints
from plainbayes.errors import DataError
from plainbayes.spelling.edits import UNIT, EditTally, default_costs, edit_table
from plainbayes.spelling.language import (
    EDGE,
    LONGEST_WORD,
    Language,
    commonest_first,
    is_plain,
    split_ending,
)
from plainbayes.spelling.search import best_words, build_index, close_words, spell_out

# Below 1 because the words that people misspell are rarer than the words that they write.
PRIOR_POWER = 0.8
NATIVE_SHARE = 0.003  # of a dictionary's letters; English has a tenth of this in accented ones
SHORTEST_WORD = 3  # shorter ones are near too many words, and most are units or variables
WINDOW = 7 * UNIT  # candidates a thousand times less likely than the best are dropped
_NO_FLOOR = -(1 << 16)

# The costs, as -log of their chances, of the slips that the edits within a word do not cover.
LOST_SPACE, EXTRA_SPACE, LOST_APOSTROPHE = 6.5, 8.0, 1.5
# What neighbours usually do for the right reading. A speller without pairs has to assume it.
USUAL_LIFT = 2.5
MOST_READINGS = 10
COMMON_LETTER = -6.0
# A known word is compared with those a likely slip away. Its being rarer, and the slip's cost, are
# discounted: they would list every rare word, and miss "form" for "from".
LOOKALIKE_COST, MOST_COMMONER, COST_POWER = 11.5, 2.0, 0.5
RAREST_COMPARED = -13.0  # too few of a rarer word's pairs are known to tell that it does not fit

# An apostrophe lost from one of these may leave another word. "dogs" is never taken for "dog's".
_CONTRACTION = re.compile(r".*(?:n't|'re|'ve|'ll|'m|'d)|(?:it|let|he|she|that|what|who|t?here)'s")
_NEGATIONS = ("", "un", "in", "non", "dis")

# An unknown word that stands alone scores as a string of random letters does: so much for being
# new, and so much a letter. Or it scores by its sightings, less so much and so much a letter.
NEW_WORD, NEW_LETTER = 15.0, 1.5
SIGHTED_ALONE, SIGHTED_ALONE_LETTER = 4.0, 0.8

# The ways in which an unknown word in a text may be right. The first is to be listed as jargon.
JARGON = -12.0
# A common slip is sighted too, and long words are the ones that most people get wrong.
SIGHTED, SIGHTED_LETTER = -1.0, -0.5
ABBREVIATION, ABBREVIATION_LETTER = -8.5, -3.0  # any letters will do, if they are few
# Spelled as words are. That counts for little, as most misspellings are spelled so too.
PLAUSIBLE, PLAUSIBLE_LETTER, PLAUSIBLE_POWER = -12.0, -1.2, 0.25
# A stem and an affix. A short stem is often there by chance.
DERIVED, STEM_LETTER, STEM_POWER = -15.5, 0.4, 0.5
SECOND_AFFIX = -3.5
# Two words. They are rarely long, or among the commonest, or inflected in the middle.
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


class Candidate(NamedTuple):
    """What may have been meant. `context` is the factor by which the neighbours raise the prior.

    The posterior is in proportion to prior × context × likelihood in a sentence, and to
    prior⁰·⁸ × likelihood for a word alone.
    """

    word: str
    posterior: float
    prior: float
    likelihood: float
    context: float = 1.0


class Reading(NamedTuple):
    """One or two folded words that may have been meant. The text ends with any `ending`."""

    text: str
    log_prior: float
    log_likelihood: float = 0.0
    ending: str = ""


class Reader:
    """A language and an error model, indexed. It never changes, so threads may share it.

    Its methods take folded words, but for arguments named `typed`.
    """

    def __init__(self, language: Language, tally: EditTally) -> None:
        if not language.counts:
            raise DataError("A speller needs at least one word of letters with a count above 0.")
        self.language = language
        self.tally = tally
        self.words = commonest_first(language.counts)
        counts = np.sort(np.fromiter(language.counts.values(), float))[::-1]
        priors = np.round(PRIOR_POWER * UNIT * (np.log(counts) - language.log_total))
        self.index = build_index(self.words, priors.astype(np.int32))
        self._assumed_lift = 0 if language.pairs.numbers else USUAL_LIFT

        uses = np.bincount(self.index.letters)
        alphabet = [chr(code) for code in np.flatnonzero(uses)]
        self._table = edit_table(tally.costs(default_costs(alphabet)))
        scripts: Counter[str] = Counter()
        for letter in filter(str.isalpha, alphabet):
            scripts[_script(letter)] += uses[ord(letter)]
        self._scripts = {name for name in scripts if scripts[name] >= NATIVE_SHARE * uses.sum()}

    def is_doubtful(self, typed: str) -> bool:
        """Whether the dictionary lacks a word, as typed, that it could be expected to have."""
        word = self.language.fold(typed)
        letters = "a" if word.isascii() else filter(str.isalpha, word)
        return (
            not self.language.known_form(word)
            and is_plain(typed)
            and len(split_ending(typed)[0]) >= SHORTEST_WORD
            and len(word) <= LONGEST_WORD  # folding lengthens a few letters
            and self._scripts.issuperset(map(_script, letters))
        )

    def corrections(self, typed: Sequence[str]) -> dict[str, str]:
        """The correction of each doubtful word, as typed and alone, that has a likely one."""
        stems = [self.language.fold(split_ending(word)[0]) for word in typed]
        floors = np.array([int(UNIT * self._score_as_typed(stem)) for stem in stems])
        numbers = best_words(spell_out(stems), floors, self.index, self._table)
        return {
            word: self.written(word, self.words[number])
            for word, stem, number in zip(typed, stems, numbers, strict=True)
            if number >= 0 and not self._drops_a_word(stem, self.words[number])
        }

    def written(self, typed: str, word: str) -> str:
        """A word in the style of the typed one, and with its ending unless it has one itself."""
        ending = "" if "'" in word else split_ending(typed)[1]
        return self.language.styled_like(typed, word) + ending

    def candidates(self, word: str, n: int) -> list[Candidate]:
        """The `n` likeliest words for a plain word alone, with posteriors over all close ones."""
        ranked = self._ranked(word)
        odds = [math.exp((ranked[0][0] - loss) / UNIT) for loss, _, _ in ranked]
        total = sum(odds)
        return [
            Candidate(
                self.words[number],
                odd / total,
                math.exp(self.log_prior(self.words[number])),
                math.exp(-cost / UNIT),
            )
            for odd, (_, number, cost) in zip(odds[:n], ranked, strict=False)
        ]

    def candidates_among(self, word: str, around: list[str]) -> list[Candidate]:
        """Every reading of a plain word with its posterior, best first. A known word is one."""
        readings = self.readings(word)
        if self.language.known_form(word):
            readings.insert(0, self.reading(word))
        total = sum(math.exp(self.score(reading, around)) for reading in readings)
        return [
            Candidate(
                reading.text,
                math.exp(self.score(reading, around)) / total,
                math.exp(reading.log_prior),
                math.exp(reading.log_likelihood),
                math.exp(self._log_context(reading, around)),
            )
            for reading in self.best_first(readings, around)
        ]

    def reading(self, *words: str, cost: float = 0.0) -> Reading:
        """The reading of any one or two strings, each taken for a right word."""
        log_prior = sum(map(self.log_prior, words))
        if words[1:]:
            log_prior += self.language.pairs.lift(*words) + self._assumed_lift
        return Reading(" ".join(words), log_prior, -cost)

    def readings(self, word: str) -> list[Reading]:
        """What else may have been meant by a plain word."""
        stem, ending = split_ending(word)
        found = {
            other: Reading(other, self.log_prior(other), -cost)
            for other, cost in self._closest(stem)
            if not _is_same_or_opposite(stem, other) and not self._drops_a_word(stem, other)
        }
        for cut in range(1, len(stem)):
            if self._stands_alone(head := stem[:cut]) and self._stands_alone(tail := stem[cut:]):
                found[f"{head} {tail}"] = self.reading(head, tail, cost=LOST_SPACE)
        if contraction := self.contractions.get(stem):
            found[contraction.text] = contraction
        if not ending:
            return [*found.values()]
        return [
            reading._replace(text=text + ending, ending=ending)
            for text, reading in found.items()
            if "'" not in text.split()[-1]
        ]

    def lookalikes(self, word: str) -> list[Reading]:
        """The words that a known word may be a slip for."""
        if (log_prior := self.log_prior(word)) < RAREST_COMPARED:
            return []
        return [
            Reading(
                other, min(self.log_prior(other), log_prior + MOST_COMMONER), -COST_POWER * cost
            )
            for other, cost in self._closest(word)
            if other != word and cost <= LOOKALIKE_COST
        ]

    @cached_property
    def contractions(self) -> dict[str, Reading]:
        """The commonest contraction that each word is, but for an apostrophe."""
        return {
            word.replace("'", ""): self.reading(word, cost=LOST_APOSTROPHE)
            for word in reversed(self.words)
            if "'" in word and _CONTRACTION.fullmatch(word)
        }

    def score(self, reading: Reading, around: list[str]) -> float:
        """The log of prior × context × likelihood."""
        return reading.log_prior + self._log_context(reading, around) + reading.log_likelihood

    def best_first(self, readings: list[Reading], around: list[str]) -> list[Reading]:
        """The readings in order of their scores."""
        return sorted(readings, key=lambda reading: -self.score(reading, around))

    def log_prior(self, word: str) -> float:
        """The log chance of meeting any string, rightly spelled, in running text."""
        language = self.language
        if known := language.known_form(word):
            return language.log_share(language.counts[known])
        return self._new_words.log_chance(split_ending(word)[0]) - self._assumed_lift

    @cached_property
    def _new_words(self) -> "NewWords":
        return NewWords(self.language, self.index.letters)

    def _log_context(self, reading: Reading, around: list[str]) -> float:
        """What the two words before a reading, and the two after it, do for it."""
        earlier, before, after, later = around
        words = reading.text.split()
        first = reading.text.removesuffix(reading.ending).partition(" ")[0]
        lifts = self.language.pairs.lift(before, first), self.language.pairs.lift(words[-1], after)
        if max(lifts) <= 0:  # a common triple is made of common pairs, so save the search
            return sum(lifts)
        return sum(lifts) + self.language.triples.lift([earlier, before, *words, after, later])

    def _ranked(self, word: str) -> list[tuple[int, int, int]]:
        """The loss, number and cost of each word close to the best, best first."""
        found = sorted(close_words(spell_out([word]), _NO_FLOOR, WINDOW, self.index, self._table))
        return [one for one in found if one[0] <= found[0][0] + WINDOW]

    def _closest(self, word: str) -> list[tuple[str, float]]:
        """The few likeliest words for a word alone, each with the cost of the slip."""
        ranked = self._ranked(word)[:MOST_READINGS]
        return [(self.words[number], cost / UNIT) for _, number, cost in ranked]

    def _drops_a_word(self, typed: str, meant: str) -> bool:
        """Whether a correction loses part of what was said: "don't" to "done", "ihad" to "had"."""
        if "'" in typed and "'" not in meant:
            return True
        before, found, after = typed.partition(meant)
        pair = (before, meant) if before else (meant, after)
        is_word = bool(found) and before + after in self.language.counts
        return is_word and self.language.pairs.lift(*pair) > 1

    def _stands_alone(self, part: str) -> bool:
        """Dictionaries list every letter, but only the commonest, like "a", are words."""
        is_known = bool(self.language.known_form(part))
        return is_known and (len(part) > 1 or self.log_prior(part) > COMMON_LETTER)

    def _score_as_typed(self, word: str) -> float:
        """The score of an unknown word's being right as it stands, when it stands alone."""
        language = self.language
        if word in language.jargon:
            return 0.0
        sighted = PRIOR_POWER * language.log_share(language.sightings.get(word))
        return max(
            -NEW_WORD - NEW_LETTER * len(word),
            sighted - SIGHTED_ALONE - SIGHTED_ALONE_LETTER * len(word),
        )


@cache
def _script(letter: str) -> str:
    """The first word of the letter's Unicode name. Plain a to z are a script of their own."""
    return "ASCII" if letter.isascii() else unicodedata.name(letter, "").partition(" ")[0]


def _is_same_or_opposite(typed: str, other: str) -> bool:
    """No correction may negate a word, as "uninterruptible" would "interruptible"."""
    shorter, longer = sorted((typed, other), key=len)
    return longer.endswith(shorter) and longer.removesuffix(shorter) in _NEGATIONS


class NewWords:
    """The chance that a string is a right word which the dictionary lacks."""

    def __init__(self, language: Language, letters: Ints) -> None:
        """Learns the chance of each letter after the three before it, from `spell_out`'s letters.

        The commonest letters have a symbol each, and the rest share symbol 0.
        """
        self._language = language
        uses = np.bincount(letters)
        n_letters = len(np.flatnonzero(uses))
        commonest = np.argsort(-uses, kind="stable")[: min(n_letters, _SYMBOLS - 1)]
        symbols = np.zeros(len(uses), np.int32)
        symbols[commonest] = np.arange(len(commonest)) + 1
        self._symbols = {chr(code): symbol for symbol, code in enumerate(commonest, 1)}

        # With three edges before each word, no history reaches into another word.
        padded = np.repeat(symbols[letters], np.where(letters == ord(EDGE), _ORDER - 1, 1))
        runs = np.convolve(padded, _SYMBOLS ** np.arange(_ORDER), "valid")
        counts = np.bincount(runs, minlength=_SYMBOLS**_ORDER).reshape([_SYMBOLS] * _ORDER)
        edge = symbols[ord(EDGE)]
        counts[..., edge, edge] = 0
        chances = np.full(_SYMBOLS, 1 / _SYMBOLS, np.float32)
        for forgotten in reversed(range(_ORDER)):
            seen = counts.sum(tuple(range(forgotten)), np.float32)
            chances = (seen + _SMOOTHING * chances) / (seen.sum(-1, keepdims=True) + _SMOOTHING)
        chances[..., 0] /= max(n_letters - len(commonest), 1)
        self._log_chances = np.log(chances).ravel()

    def log_chance(self, word: str) -> float:
        """The log chance of meeting a folded word, rightly spelled, in running text."""
        language = self._language
        if word in language.jargon or _DRAWN_OUT.search(word):
            return JARGON
        length = len(word)
        return max(
            language.log_share(language.sightings.get(word)) + SIGHTED + SIGHTED_LETTER * length,
            ABBREVIATION + ABBREVIATION_LETTER * length,
            PLAUSIBLE + PLAUSIBLE_LETTER * length + PLAUSIBLE_POWER * self._as_spelled(word),
            *self._as_derived(word),
            *self._as_compound(word),
        )

    def _as_spelled(self, word: str) -> float:
        """The log chance of these letters in this order, and of the word's ending there."""
        total = 0.0
        cell = 0
        for place, letter in enumerate(EDGE * (_ORDER - 1) + word + EDGE):
            cell = (cell * _SYMBOLS + self._symbols.get(letter, 0)) % len(self._log_chances)
            if place >= _ORDER - 1:
                total += self._log_chances.item(cell)
        return total

    def _as_derived(self, word: str) -> Iterator[float]:
        for stem, log_odds in self._stems(word):
            deeper = (self._log_use(root) + SECOND_AFFIX + n for root, n in self._stems(stem))
            log_use = max([self._log_use(stem), *deeper])
            yield DERIVED + log_odds + STEM_LETTER * len(stem) + STEM_POWER * log_use

    def _stems(self, word: str) -> Iterator[tuple[str, float]]:
        """What is left when an affix is taken off by the rules of English, and its log odds."""
        if (prefix := _PREFIX.match(word)) and len(word) - prefix.end() >= 3:
            yield word[prefix.end() :], 0.0
        known = self._language.counts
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
                    + self._language.pairs.lift(head, tail)
                    + LONG_LETTER * max(len(word) - LONG, 0)
                    + INFLECTED * head.endswith(_INFLECTIONS)
                )

    def _uses(self, word: str) -> float | None:
        return self._language.counts.get(word) or self._language.sightings.get(word)

    def _log_use(self, word: str) -> float:
        return self._language.log_share(self._uses(word))


def _with_suffix(stem: str, suffix: str) -> list[str]:
    """The regular spellings of a stem with a suffix.

    >>> _with_suffix("try", "ed"), _with_suffix("grep", "ing"), _with_suffix("parse", "able")
    (['tried'], ['grepping'], ['parsable', 'parseable'])
    """
    if suffix in ("s", "es") and (suffix == "es") != bool(_HISS.search(stem)):
        return []
    if stem[-1] == "y" and stem[-2] not in "aeiou" and suffix[0] != "i":
        return [stem[:-1] + "i" + suffix]
    regular = stem + suffix
    if suffix[0] not in "aeiouy":
        return [regular]
    if stem[-1] == "e":
        dropped = stem[:-1] + suffix
        return [dropped, regular] if suffix.startswith("ab") else [dropped]
    if _SHORT_VOWEL.search(stem):
        doubled = stem + stem[-1] + suffix
        return [doubled] if _ONE_SYLLABLE.match(stem) else [doubled, regular]
    return [regular]
