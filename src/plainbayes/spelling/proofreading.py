"""When to change a text. A reading must beat the hypothesis that the text is right as it stands."""

import math
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple, TypeVar

from plainbayes.spelling import prose
from plainbayes.spelling.sentence import EXTRA_SPACE, Reader, Reading
from plainbayes.spelling.words import is_plain, split_ending

# Further log odds that words are right as typed, if they
CAPITALISED = 3.0  # are unknown and open a sentence, where they may be a name;
STRANGER, NEARBY = 0.7, 60  # have right unknown words this close, times their number squared;
IN_CODE = 4.0  # are also in the text's code;
QUOTED, HYPHENATED = 3.0, 2.0  # are set off from the sentence;
TECHNICAL = 9.0  # stand among technical words, times the share of those;
REPEATED, MOST_USES = 6.0, 8  # are used again, for each factor of e in their uses;
CLEAN_TEXT, MOST_CAUTION = 2.5, 4.0  # stand in a text where most unknown words are right.
# Unless a word is both in code and used again, all but the first two count for less against a slip
# cheap enough to be a habit: for nothing at the first of these costs, and in full from the second.
HABIT, ACCIDENT = 3.0, 9.5
# The further log odds needed to join two known words, and to list one as a slip for another.
TO_JOIN, TO_LIST = 3.0, 2.5
USUAL_WORD = -9.5  # above this log prior, a word needs that much more to gain an apostrophe
LOST_CAPITAL = 2.0  # "id" is two slips from "I'd"
# To save time, the neighbours are consulted only if they might decide: for a reading that trails by
# less than this, for a join whose log odds are above this, and for a word with less lift than this.
BEST_FIT, HOPELESS, ILL_FITTING = 9.0, -6.0, 2.0

_QUOTES = frozenset("\"'“”‘’")
Value = TypeVar("Value")


class Doubt(NamedTuple):
    """A stretch of text, and the log odds that `best` was meant there. Above 0, it is changed."""

    start: int
    stop: int
    best: Reading | None = None
    log_odds: float = -math.inf

    def less(self, caution: float) -> "Doubt":
        return Doubt(self.start, self.stop, self.best, self.log_odds - caution)


class _Memo(dict[str, Value]):
    """A function's results, each computed at first need. Far quicker to make than a `cache`."""

    def __init__(self, compute: Callable[[str], Value]) -> None:
        self.compute = compute

    def __missing__(self, key: str) -> Value:
        value = self[key] = self.compute(key)
        return value


class Proofreader:
    """Reads one text."""

    def __init__(self, reader: Reader, text: str) -> None:
        self._reader, self._text, self._prose = reader, text, prose.without_code(text)
        self._known, self._folded = reader.vocabulary.counts, _Memo(reader.vocabulary.fold)
        self._readings, self._looks = _Memo(reader.readings), _Memo(self._look)
        self._is_doubtful = _Memo(reader.ranker.is_doubtful)
        self._as_typed = _Memo(lambda typed: reader.reading(*self._folded[typed].split()))

    def doubts(self, with_misfits: bool = False) -> list[Doubt]:
        """Each unknown word and each likely slip, in order."""
        unknown, slips, foreign = [], [], []
        for typed, start in self._suspects():
            if " " in typed:
                slips.append(self._weigh_join(typed, start))
            elif self._is_doubtful[typed]:
                unknown.append((typed, start))
            elif contraction := self._reader.contraction(self._folded[typed]):
                slips.append(self._weigh_contraction(typed, start, contraction))
            elif not self._reader.ranker.knows(self._folded[typed]):
                foreign.append(start)
        doubts, caution = self._weigh_unknown(unknown, foreign)
        doubts += [
            slip.less(caution + self._caution_around(slip)) for slip in slips if slip.log_odds > 0
        ]
        return _apart([*doubts, *(self._misfits() if with_misfits else ())])

    def correction(self, doubt: Doubt) -> str | None:
        """What to write in a doubt's place, if anything."""
        return self._styled(doubt, doubt.best) if doubt.best and doubt.log_odds > 0 else None

    def suggestions(self, doubt: Doubt, n: int) -> tuple[str, ...]:
        """The `n` likeliest things to write there."""
        typed = self._text[doubt.start : doubt.stop]
        found = [doubt.best] if doubt.best else []
        if self._is_doubtful[typed]:
            readings = self._readings[self._folded[typed]]
            found = self._reader.ranked(readings, self._neighbours(doubt.start, doubt.stop))
        return tuple(self._styled(doubt, reading) for reading in found[:n])

    def _styled(self, doubt: Doubt, reading: Reading) -> str:
        typed = self._text[doubt.start : doubt.stop]
        return self._reader.vocabulary.styled_like(typed, reading.text)

    def _suspects(self) -> Iterator[tuple[str, int]]:
        """Each word that may be wrong, and each two that would make one, with the offset.

        Only this loop sees every word, so it looks at each distinct chunk once.
        """
        known, looks, at = self._known, self._looks, 0
        for line in self._prose.split("\n"):
            ending = written = ""
            for chunk in line.split(" "):
                opening, suspects, next_ending, next_written = looks[chunk]
                if ending and opening and ending + opening in known:
                    yield f"{written} {opening}", at - 1 - len(written)
                if suspects:
                    yield from ((word, at + offset) for word, offset in suspects)
                ending, written, at = next_ending, next_written, at + len(chunk) + 1

    def _look(self, chunk: str) -> tuple[str, tuple[tuple[str, int], ...], str, str]:
        """A chunk's opening word in lower case, its suspects, and its last word folded and not."""
        bare = chunk.rstrip(',.;:!?"\r')
        folded = self._folded[bare] if bare.istitle() and bare.isalpha() else bare
        if folded in self._known and not self._reader.contraction(folded):
            return bare * (bare == folded), (), folded * (bare == chunk), bare
        opening, suspects, last = "", [], ""
        for word, offset in prose.words_of(chunk):
            if is_plain(word):
                folded = self._folded[word]
                if folded not in self._known or self._reader.contraction(folded):
                    suspects.append((word, offset))
                opening = word if offset == 0 and word == folded else opening
                last = word if offset + len(word) == len(chunk) else ""
        return opening, tuple(suspects), self._folded[last], last

    def _neighbours(self, start: int, stop: int) -> list[str]:
        return [self._folded[word] for word in prose.neighbours(self._prose, start, stop)]

    def _weigh(self, typed: str, start: int, readings: list[Reading]) -> Doubt:
        stop, as_typed = start + len(typed), self._as_typed[typed]
        least = as_typed.log_prior - BEST_FIT
        if not (readings := [r for r in readings if r.log_prior + r.log_likelihood > least]):
            return Doubt(start, stop)
        around = self._neighbours(start, stop)
        scores = [self._reader.score(reading, around) for reading in readings]
        best = readings[scores.index(max(scores))]
        log_odds = max(scores) - self._reader.score(as_typed, around)
        if log_odds > 0:
            is_name = prose.is_name(self._text, start) and not best.text.startswith("i'")
            if is_name or prose.is_part_of_a_word(self._text, start, stop):
                log_odds = -math.inf
        return Doubt(start, stop, best, log_odds)

    def _caution_around(self, doubt: Doubt) -> float:
        around = self._text[doubt.start - 1 : doubt.start] + self._text[doubt.stop : doubt.stop + 1]
        near = prose.words_near(self._prose, doubt.start, doubt.stop)
        technical = sum(map(self._reader.vocabulary.technical.__contains__, near)) / (len(near) + 1)
        is_quoted = not _QUOTES.isdisjoint(around)
        return QUOTED * is_quoted + HYPHENATED * ("-" in around) + TECHNICAL * technical

    def _weigh_contraction(self, typed: str, start: int, contraction: Reading) -> Doubt:
        caution = max(0, self._as_typed[typed].log_prior - USUAL_WORD)
        if typed in self._known and contraction.text in self._reader.vocabulary.proper:
            caution += LOST_CAPITAL
        return self._weigh(typed, start, [contraction]).less(caution)

    def _weigh_join(self, typed: str, start: int) -> Doubt:
        apart, joined = self._as_typed[typed], self._as_typed[typed.replace(" ", "")]
        caution = EXTRA_SPACE + TO_JOIN * (apart.first in self._known and apart.last in self._known)
        is_hopeless = joined.log_prior - apart.log_prior - caution < HOPELESS
        return self._weigh(typed, start, [] if is_hopeless else [joined]).less(caution)

    def _weigh_unknown(
        self, places: list[tuple[str, int]], foreign: list[int]
    ) -> tuple[list[Doubt], float]:
        """The unknown words in the light of the whole text, and the caution that it calls for.

        `foreign` has the offsets of those too short to doubt, or with letters of another language.
        """
        places = [place for place in places if not prose.is_broken_off(self._text, place[1])]
        stems = [self._folded[split_ending(word)[0]] for word, _ in places]
        # A name may open a sentence too; its other uses give it away.
        names = {
            stem
            for stem, (_, start) in zip(stems, places, strict=True)
            if prose.is_name(self._text, start) and not self._reader.contraction(stem)
        }
        doubts, is_slip = [], {}
        for stem, (word, start) in zip(stems, places, strict=True):
            if word[0].isupper() and stem in names:
                doubts.append(Doubt(start, start + len(word)))
            else:
                doubt = self._weigh(word, start, self._readings[self._folded[word]])
                doubts.append(doubt.less(CAPITALISED * word[0].isupper()))
                is_slip[stem] = doubts[-1].log_odds > 0

        # The odds that one more of its unknown words is right, by Laplace's rule of succession.
        # Where there is code there is jargon, so the code's words count as right ones.
        in_code, uses = prose.words_in_code(self._text, self._prose, self._looks), Counter(stems)
        slips = sum(is_slip.values())
        right = len(is_slip) - slips + len(in_code)
        odds = (right + 1) / max(slips, 1)
        caution = min(MOST_CAUTION, max(0, CLEAN_TEXT * math.log(odds)))
        left = foreign + [doubt.start for doubt in doubts if doubt.log_odds <= 0]
        strangers = sorted(start for start in left if self._text[start].islower())
        for number, stem in enumerate(stems):
            repeated = REPEATED * odds / (1 + odds) * math.log(min(uses[stem], MOST_USES))
            if (doubt := doubts[number]).best and doubt.log_odds > 0:
                is_term = stem in in_code and uses[stem] > 1
                weight = 1.0 if is_term else _as_accident(doubt.best)
                own = repeated + IN_CODE * (stem in in_code) + self._caution_around(doubt)
                near = bisect(strangers, doubt.stop + NEARBY)
                near -= bisect(strangers, doubt.start - NEARBY)
                doubts[number] = doubt.less(weight * (caution + own) + STRANGER * near**2)
        return doubts, caution

    def _misfits(self) -> Iterator[Doubt]:
        """Known words where another would fit far better. That is too unsure for a change."""
        lookalikes, lift, lift_before = _Memo(self._reader.lookalikes), self._reader.lift, 0.0
        for (word, start), (after, _) in pairwise(prose.words_of(self._prose)):
            lift_after = lift(self._folded[word], self._folded[after])
            if lift_before + lift_after < ILL_FITTING and word in self._known and word[1:]:
                doubt = self._weigh(word, start, lookalikes[word])
                if doubt.log_odds > TO_LIST:
                    yield doubt.less(math.inf)
            lift_before = lift_after


def _as_accident(reading: Reading) -> float:
    """From 0 for a slip that many make by habit, to 1. Running words together is seldom one."""
    share = (-reading.log_likelihood - HABIT) / (ACCIDENT - HABIT)
    return 1.0 if " " in reading.text else min(1.0, max(0.0, share))


def _apart(doubts: list[Doubt]) -> list[Doubt]:
    """The doubts in the text's order. Of any that overlap, the surest is kept."""
    kept: list[Doubt] = []
    for doubt in sorted(doubts, key=lambda doubt: doubt.start):
        if not kept or doubt.start >= kept[-1].stop:
            kept.append(doubt)
        elif doubt.log_odds > kept[-1].log_odds:
            kept[-1] = doubt
    return kept
