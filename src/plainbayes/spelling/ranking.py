"""Bayes' rule for one typed word: a dictionary, an error model, and the search between them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plainbayes.spelling.dictionary import PRIOR_POWER, Dictionary
from plainbayes.spelling.edits import UNIT, default_costs, edit_table
from plainbayes.spelling.index import spell_out
from plainbayes.spelling.learning import EditTally
from plainbayes.spelling.search import search
from plainbayes.spelling.words import split_ending, without_elision

WINDOW = 7 * UNIT  # candidates a thousand times less likely than the best are dropped
USUAL_CANDIDATES = 256
# The rival to every correction is that the typed word is right but missing from the dictionary.
# It scores as a string of random letters does: so much for being new, and so much a letter.
NEW_WORD, NEW_LETTER = 15.0, 1.5
# Or it scores by its own sightings, less this, since a common slip is sighted too, and long
# words are the ones that most people get wrong.
SIGHTED_WORD, SIGHTED_LETTER = 4.0, 0.8
LOST_SPACE = 6.0  # or, in a text, as two words run together: "frontend", "alot"

_NO_FLOOR = np.array([-(1 << 16)], np.int64)


class Candidate(NamedTuple):
    """A word that may have been meant. The posterior is in proportion to prior⁰·⁸ × likelihood."""

    word: str
    posterior: float
    prior: float
    likelihood: float


class Ranker:
    """Takes and gives folded words. It never changes, so threads may share it."""

    def __init__(self, dictionary: Dictionary, tally: EditTally) -> None:
        self.dictionary, self.tally = dictionary, tally
        table = edit_table(tally.costs(default_costs(dictionary.alphabet)))
        self._arrays = (dictionary.prior_scores, *dictionary.index, *table)

    def knows(self, word: str) -> bool:
        """Whether the dictionary has this word, or has it without an 's or an l'."""
        counts = self.dictionary.counts
        return word in counts or (
            "'" in word and (split_ending(word)[0] in counts or without_elision(word) in counts)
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
        close = self._close_words(word, USUAL_CANDIDATES)
        score = self.dictionary.prior_scores.item
        ranked = sorted([(cost - score(number), number, cost) for number, cost in close])
        least = ranked[0][0] if ranked else 0
        odds = [math.exp((least - loss) / UNIT) for loss, _, _ in ranked if loss <= least + WINDOW]
        total, words, log_prior = sum(odds), self.dictionary.words, self.dictionary.log_priors.item
        return [
            Candidate(
                words[number], odd / total, math.exp(log_prior(number)), math.exp(-cost / UNIT)
            )
            for odd, (_, number, cost) in zip(odds[:n], ranked, strict=False)
        ]

    def score_as_typed(self, word: str) -> float:
        """The score of an unknown word's being right as it stands."""
        score = -NEW_WORD - NEW_LETTER * len(word)
        if sighted := self.dictionary.sightings.get(word):
            return max(score, self._score(sighted) - SIGHTED_WORD - SIGHTED_LETTER * len(word))
        return score

    def score_as_compound(self, word: str) -> float:
        """The score of its being two known words."""
        counts, best = self.dictionary.counts, -math.inf
        for cut in range(1, len(word) - 1):
            if (head := counts.get(word[:cut])) and (tail := counts.get(word[cut:])):
                best = max(best, self._score(head) + self._score(tail) - LOST_SPACE)
        return best

    def _close_words(self, word: str, room: int) -> list[list[int]]:
        found = np.empty((room, 2), np.int64)
        count = search(spell_out([word]), _NO_FLOOR, WINDOW, found, *self._arrays)
        return found[:count].tolist() if count <= room else self._close_words(word, count)

    def _score(self, count: float) -> float:
        return PRIOR_POWER * (math.log(count) - self.dictionary.log_total)
