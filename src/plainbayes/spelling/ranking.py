"""Bayes' rule for one typed word: a dictionary, an error model, and the search between them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import blocks, in_order, thread_count
from plainbayes.spelling.dictionary import PRIOR_POWER, Dictionary
from plainbayes.spelling.edits import UNIT, default_costs, edit_table
from plainbayes.spelling.index import spell_out
from plainbayes.spelling.language import Vocabulary
from plainbayes.spelling.learning import EditTally
from plainbayes.spelling.search import search
from plainbayes.spelling.words import LONGEST_WORD, is_plain, split_ending, without_elision

SHORTEST_WORD = 3  # shorter ones are near too many words, and most are units or variables
BLOCK = 128  # words for each task on the pool
WINDOW = 7 * UNIT  # candidates a thousand times less likely than the best are dropped
USUAL_CANDIDATES = 256
# The rival to every correction is that the typed word is right but missing from the dictionary.
# It scores as a string of random letters does: so much for being new, and so much a letter.
NEW_WORD, NEW_LETTER = 15.0, 1.5
# Or it scores by its own sightings, less this, since a common slip is sighted too, and long
# words are the ones that most people get wrong.
SIGHTED_WORD, SIGHTED_LETTER = 4.0, 0.8

_NO_FLOOR = np.array([-(1 << 16)], np.int64)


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


class Ranker:
    """Takes folded words, or `typed` ones. It never changes, so threads may share it."""

    def __init__(self, vocabulary: Vocabulary, tally: EditTally) -> None:
        self.vocabulary, self.tally = vocabulary, tally
        self.dictionary = dictionary = Dictionary(vocabulary.counts)
        table = edit_table(tally.costs(default_costs(dictionary.alphabet)))
        self._arrays = (dictionary.prior_scores, *dictionary.index, *table)

    def knows(self, word: str) -> bool:
        """Whether the dictionary has this word, or has it without an 's or an l'."""
        counts = self.vocabulary.counts
        return word in counts or (
            "'" in word and (split_ending(word)[0] in counts or without_elision(word) in counts)
        )

    def is_doubtful(self, typed: str) -> bool:
        """Whether the dictionary lacks a word, as typed, that it could be expected to have."""
        return (
            len(typed) >= SHORTEST_WORD
            and not self.knows(folded := self.vocabulary.fold(typed))
            and is_plain(typed)
            and len(folded) <= LONGEST_WORD  # folding lengthens a few letters
            and self.dictionary.is_native(folded)
            and len(split_ending(typed)[0]) >= SHORTEST_WORD
        )

    def corrections(self, typed: Sequence[str], n_jobs: int | None) -> dict[str, str]:
        """The correction of each doubtful word, as typed, that has a likely one."""
        if len(typed) > BLOCK:
            found = in_order(
                lambda block: self.corrections(typed[block], 1),
                blocks(len(typed), BLOCK),
                thread_count(n_jobs),
            )
            return {word: fix for fixes in found for word, fix in fixes.items()}
        parts = [split_ending(word) for word in typed]
        stems = [self.vocabulary.fold(stem) for stem, _ in parts]
        bests = self.best(stems, [self._score_as_typed(stem) for stem in stems])
        return {
            word: self.vocabulary.styled_like(word, best) + ending * ("'" not in best)
            for word, (_, ending), stem, best in zip(typed, parts, stems, bests, strict=True)
            if best and not self.drops_a_word(stem, best)
        }

    def drops_a_word(self, typed: str, meant: str) -> bool:
        """Whether a correction loses part of what was said: "don't" to "done", "ihad" to "had"."""
        if "'" in typed and "'" not in meant:
            return True
        before, found, after = typed.partition(meant)
        pair = (before, meant) if before else (meant, after)
        return (
            bool(found)
            and self.vocabulary.pairs.lift(*pair) > 1
            and before + after in self.vocabulary.counts
        )

    def best(self, words: Sequence[str], rivals: Sequence[float]) -> list[str | None]:
        """The likeliest correction of each plain word, if it scores as well as its rival."""
        floors = (np.array(rivals) * UNIT).astype(np.int64)
        found = np.empty((len(words), 2), np.int64)
        search(spell_out(words), floors, 0, found, *self._arrays)
        known = self.dictionary.words
        return [known[number] if number >= 0 else None for number in found[:, 0].tolist()]

    def candidates(self, word: str, n: int) -> list[Candidate]:
        """The `n` likeliest words for a plain word, with posteriors over all that come close."""
        ranked = self._ranked(word)
        odds = [math.exp((ranked[0][0] - loss) / UNIT) for loss, _, _ in ranked]
        total, words, log_prior = sum(odds), self.dictionary.words, self.dictionary.log_priors.item
        return [
            Candidate(
                words[number], odd / total, math.exp(log_prior(number)), math.exp(-cost / UNIT)
            )
            for odd, (_, number, cost) in zip(odds[:n], ranked, strict=False)
        ]

    def close_words(self, word: str, n: int) -> list[tuple[str, float, float]]:
        """The same words as `candidates`, each with its log prior and its cost."""
        words, log_prior = self.dictionary.words, self.dictionary.log_priors.item
        ranked = self._ranked(word)[:n]
        return [(words[number], log_prior(number), cost / UNIT) for _, number, cost in ranked]

    def _ranked(self, word: str, room: int = USUAL_CANDIDATES) -> list[tuple[int, int, int]]:
        """The loss, number and cost of each word close to the best, best first."""
        found = np.empty((room, 2), np.int64)
        count = search(spell_out([word]), _NO_FLOOR, WINDOW, found, *self._arrays)
        if count > room:
            return self._ranked(word, count)
        score = self.dictionary.prior_scores.item
        ranked = sorted([(cost - score(n), n, cost) for n, cost in found[:count].tolist()])
        return [one for one in ranked if one[0] <= ranked[0][0] + WINDOW]

    def _score_as_typed(self, word: str) -> float:
        """The score of an unknown word's being right as it stands."""
        if word in self.vocabulary.jargon:
            return 0.0
        score = -NEW_WORD - NEW_LETTER * len(word)
        if sighted := self.vocabulary.sightings.get(word):
            seen = PRIOR_POWER * (math.log(sighted) - self.dictionary.log_total)
            return max(score, seen - SIGHTED_WORD - SIGHTED_LETTER * len(word))
        return score
