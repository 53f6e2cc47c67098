"""Bayes' rule for a word among its neighbours: what may have been meant, and how likely it is."""

import math
import re
from functools import cached_property
from typing import NamedTuple

from plainbayes.spelling.language import Vocabulary
from plainbayes.spelling.learning import EditTally
from plainbayes.spelling.new_words import NewWords
from plainbayes.spelling.ranking import Candidate, Ranker
from plainbayes.spelling.words import split_ending, without_elision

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


class Reading(NamedTuple):
    """One or two folded words that may have been meant."""

    first: str
    last: str
    text: str
    log_prior: float
    log_likelihood: float


class Reader:
    """Takes and gives folded words. It never changes, so threads may share it."""

    def __init__(self, vocabulary: Vocabulary, tally: EditTally) -> None:
        self.vocabulary, self.ranker = vocabulary, Ranker(vocabulary, tally)
        self.lift, self._assumed_lift = vocabulary.pairs.lift, 0 if vocabulary.pairs else USUAL_LIFT

    @cached_property
    def _new_words(self) -> NewWords:
        return NewWords(self.vocabulary, self.ranker.dictionary)

    @cached_property
    def _contractions(self) -> dict[str, str]:
        rarest_first = reversed(self.ranker.dictionary.words)
        found = (word for word in rarest_first if "'" in word and _CONTRACTION.fullmatch(word))
        return {word.replace("'", ""): word for word in found}

    def reading(self, *words: str, cost: float = 0.0) -> Reading:
        """Of any one or two strings, each taken for a right word."""
        log_prior = sum(map(self._log_prior, words))
        if words[1:]:
            log_prior += self.lift(*words) + self._assumed_lift
        return Reading(words[0], words[-1], " ".join(words), log_prior, -cost)

    def readings(self, word: str) -> list[Reading]:
        """What else may have been meant by a plain word."""
        stem, ending = split_ending(word)
        found = {
            other: Reading(other, other, other, log_prior, -cost)
            for other, log_prior, cost in self.ranker.close_words(stem, MOST_READINGS)
            if not _is_same_or_opposite(stem, other) and not self.ranker.drops_a_word(stem, other)
        }
        for cut in range(1, len(stem)):
            if self._stands_alone(head := stem[:cut]) and self._stands_alone(tail := stem[cut:]):
                found[f"{head} {tail}"] = self.reading(head, tail, cost=LOST_SPACE)
        if contraction := self.contraction(stem):
            found[contraction.text] = contraction
        if not ending:
            return [*found.values()]
        bare = (one for one in found.values() if "'" not in one.last)
        return [one._replace(last=one.last + ending, text=one.text + ending) for one in bare]

    def lookalikes(self, word: str) -> list[Reading]:
        """The words that a known word may be a slip for."""
        if (own := self._log_prior(word)) < RAREST_COMPARED:
            return []
        return [
            Reading(other, other, other, min(log_prior, own + MOST_COMMONER), -COST_POWER * cost)
            for other, log_prior, cost in self.ranker.close_words(word, MOST_READINGS)
            if other != word and cost <= LOOKALIKE_COST
        ]

    def contraction(self, word: str) -> Reading | None:
        """The contraction, if any, that is `word` with an apostrophe."""
        other = self._contractions.get(word)
        return self.reading(other, cost=LOST_APOSTROPHE) if other else None

    def score(self, reading: Reading, around: list[str]) -> float:
        """The log of prior × context × likelihood."""
        return reading.log_prior + self.log_context(reading, around) + reading.log_likelihood

    def log_context(self, reading: Reading, around: list[str]) -> float:
        """What the two words before a reading, and the two after it, do for it."""
        earlier, before, after, later = around
        lifts = self.lift(before, reading.first), self.lift(reading.last, after)
        if max(lifts) <= 0:  # a common triple is made of common pairs, so save the search
            return sum(lifts)
        words = earlier, before, *reading.text.split(), after, later
        return sum(lifts) + self.vocabulary.triples.lift(words)

    def ranked(self, readings: list[Reading], around: list[str]) -> list[Reading]:
        return sorted(readings, key=lambda reading: -self.score(reading, around))

    def candidates(self, word: str, around: list[str]) -> list[Candidate]:
        """Every reading of a plain word with its posterior, best first. A known word is one."""
        readings = [self.reading(word)] * self.ranker.knows(word) + self.readings(word)
        readings = self.ranked(readings, around)
        joints = [math.exp(self.score(reading, around)) for reading in readings]
        return [
            Candidate(
                one.text,
                joint / sum(joints),
                math.exp(one.log_prior),
                math.exp(one.log_likelihood),
                math.exp(self.log_context(one, around)),
            )
            for one, joint in zip(readings, joints, strict=True)
        ]

    def _stands_alone(self, part: str) -> bool:
        """Dictionaries list every letter, but only the commonest, like "a", are words."""
        return self.ranker.knows(part) and (len(part) > 1 or self._log_prior(part) > COMMON_LETTER)

    def _log_prior(self, word: str) -> float:
        counts = self.vocabulary.counts
        if word not in counts:
            stem = split_ending(word)[0]
            word = without_elision(word) if without_elision(word) in counts else stem
        if word in counts:
            return math.log(counts[word]) - self.ranker.dictionary.log_total
        return self._new_words.log_chance(word) - self._assumed_lift


def _is_same_or_opposite(typed: str, other: str) -> bool:
    """No correction may negate a word, as "uninterruptible" would "interruptible"."""
    shorter, longer = sorted((typed, other), key=len)
    return longer.endswith(shorter) and longer.removesuffix(shorter) in (
        "",
        "un",
        "in",
        "non",
        "dis",
    )
