"""When to change a text. A reading must beat the hypothesis that the text is right as it stands.

Only prose is read. Addresses, code and markup are never touched.
"""

import math
import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from io import StringIO
from itertools import pairwise
from typing import NamedTuple, TypeVar

import regex

from plainbayes.spelling.language import PAUSE, SPACE, UNSPACED, WORD, is_plain, split_ending
from plainbayes.spelling.reading import EXTRA_SPACE, Reader, Reading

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
LONGEST_RUN = 500  # characters with no space; more than this is data

# Every repeat is bounded, possessive or tied to a line's start, which keeps the scan linear.
# `re` does these two scans of the whole text several times faster than `regex`.
_CODE = re.compile(
    r"""(?x)
    [\r\n`<] (?:
        (?<=[\r\n]) [ \t>]*+ (?: (?:[-*+]|\d++\.)[ ]++ )? (?P<fence> `{3,}+ | ~{3,}+ )
            [^`\r\n]*+ [\r\n] (?s: .*? (?<![`~]) (?P=fence) | .* )
      | (?<=\A\n) --- \r?\n \w++: (?s: .*? ) \n---                # front matter
      | (?<=[\r\n]) [ \t]*+ (?:
            \$\$ [^$]{1,2000}+ \$\$                               # a formula
          | (?: \$[ ] | >>>[ ] | \#include\b | \#define\b | from[ ][\w.]++[ ]import[ ]
              | import[ ][\w.]++ (?:[ ]as[ ]\w++)? [ \t]*+ (?![^\r\n])
              | (?:def|fn|func|function)[ ]\w++\(
              | (?:\w++[ ])? [\w.\[\]]++ [ ][-+*/:]?=[ ]          # an assignment
              | (?=[^\r\n]*+ (?<=\{))                             # a block's opening
              | (?=[^\r\n]*+ (?<=\);)) [^(\r\n]*+ (?<=\w)         # a call
            ) [^\r\n]*+
        )
      | (?<=`) ` [^`\r\n]*+ (?: `[^`\r\n]++ ){0,8} ``
      | (?<=`) [^`\r\n]++ (?: \r?\n [^`\r\n]++ )? `
      | (?<=<) (?P<tag> code|pre|script|style ) [ >] (?s: .*? ) (?: </(?P=tag)> | \Z )
      | (?<=<) (?: / | (?<!\w<) ) [A-Za-z] [^<>]{0,1000}+ >      # a tag, unlike vec<int>
    )
    """
)
# Markdown's indented code. In other text, such a block that holds a sentence is a paragraph.
_INDENTED = re.compile(
    r"""(?x)
    \n (?: (?<=\A\n) | (?<=:\n) | (?<=:\r\n) | (?: [ \t]*+ | \#.*+ ) \r?\n )
    (?: (?: [ ]{4} | \t ) [ \t]*+ (?![-*+][ ] | \d+\.[ ]) \S.*+ )
    (?: \n (?: [ ]{4} | \t ) [ \t]*+ \S.*+ )*+
    """
)
_SENTENCES = regex.compile(
    r"(?s)\s*+(?:\#.*+\s*+)?[\"'\p{Pi}]?\p{Lu}[\p{Ll}'’ ].*?\p{Ll}[.!?](?!\w)"
)
_MARKDOWN = ("\n# ", "\n## ", "```", "](")
_LABEL = re.compile(r"\[([^\[\]]{1,200})\]")
_DEFINITION = re.compile(rf"\n[ >]*{_LABEL.pattern}:\s*+\S++(?: +[\"'(].*)?[ \r]*+(?![^\n])")
_USE = re.compile(rf"\]{_LABEL.pattern}")
_CHUNK = re.compile(r"[^\s\0]+")
_ADDRESS = regex.compile(r"://|@|www\.")
# One ideograph inside a word is more likely a wrongly decoded apostrophe than Chinese.
_BREAK = regex.compile(
    rf"({UNSPACED}{{2,}}|(?<=[\p{{L}},])--(?=\p{{L}})|\.\.\.|[—–…，。、；：！？])"
)
_PHRASE = regex.compile(
    rf"""(?:(\*{{1,3}})(?=.*\*))?[(\["'\p{{Pi}}„‚¿¡（「]*+"""
    rf"""(?P<word>{WORD})(?:-(?P<word>{WORD}))*+"""
    rf"""[)\]"'\p{{Pi}}\p{{Pf}}.,;:!?*）」।؟،]*+"""
)
_SENTENCE_END = regex.compile(
    r"""(?rx)
    (?: \A
      | (?: \A\ufeff? | [\r\n] ) [ \t]* (?: \#{1,6} | [-*+•>] ) [ ]   # a heading or a bullet
      | (?: \n | \r(?!\n) ) [ \t]* [\r\n]                             # an empty line
      | (?: [!?。！？]
          | (?<! \b (?: \p{Lu} | [DMSJ]r | Mr?s | St | Mt | Prof | Capt | Gen | Col | Rev | Sen
                      | Mme | Mlle | e\.g | i\.e | vs? | cf ) ) \.
        ) ["'”’»)\]*]*
    ) [\s\ufeff"'“‘«„(\[*¿¡]* \Z
    """
)
_BROKEN_ACROSS_LINES = regex.compile(r"(?r)\p{L}-[ \t]*[\r\n]\s*\Z")
_WORD_BEFORE = rf"(?<![^\s\"'(\p{{Pi}}\p{{Pd}}])(\p{{L}}[\p{{L}}\p{{M}}'’]*){SPACE}"
_WORD_AFTER = rf"{SPACE}({WORD})(?!\w)"
_BEFORE = regex.compile(rf"(?r)(?:(?:{_WORD_BEFORE})?{_WORD_BEFORE})?\Z")
_AFTER = regex.compile(rf"(?:{_WORD_AFTER}(?:{_WORD_AFTER})?)?( ?[.,;!?](?!\w))?")
_LOOK_BACK = 80
_APOSTROPHES = ("'", "‘", "’")
_HIDE = "\0"
_HIDDEN = re.compile(f"{_HIDE}{_HIDE}*")  # quicker to find than with +
_IDENTIFIER = re.compile(r"[._/=@(A-Z\d](?:(?<=\w[._/=@])\w|(?<=\w\()|(?<=[a-z][A-Z\d]))")
_LETTERS = re.compile(r"[^\W\d_][^\W\d_A-Z]*")
_QUOTES = frozenset("\"'“”‘’")
_LINE_END = re.compile(r"\r\n?|\n")
Value = TypeVar("Value")


class Misspelling(NamedTuple):
    """An unknown word or a likely slip. Lines and columns count from 1, in characters.

    `correction` is what `Speller.correct` would put there, or None if it would leave the word.
    """

    word: str
    line: int
    column: int
    correction: str | None
    suggestions: tuple[str, ...]


@dataclass(slots=True)
class _Doubt:
    """A stretch of text, and the log odds that `best` was meant there. Above 0, it is changed."""

    start: int
    stop: int
    best: Reading | None = None
    log_odds: float = -math.inf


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
        self._reader = reader
        self._language = reader.language
        self._text = text
        self._prose = _without_code(text)
        self._folded = _Memo(reader.language.fold)
        self._readings = _Memo(reader.readings)
        self._is_doubtful = _Memo(reader.is_doubtful)
        self._looks = _Memo(self._look)
        self._as_typed = _Memo(lambda typed: reader.reading(*self._folded[typed].split()))

    def corrected(self) -> str:
        """The text with its slips mended."""
        pieces: list[str] = []
        done = 0
        for doubt in _apart(self._doubts()):
            if doubt.best and doubt.log_odds > 0:
                typed = self._text[doubt.start : doubt.stop]
                pieces += (
                    self._text[done : doubt.start],
                    self._language.styled_like(typed, doubt.best.text),
                )
                done = doubt.stop
        return "".join([*pieces, self._text[done:]])

    def misspellings(self, n: int, with_misfits: bool) -> Iterator[Misspelling]:
        """Each unknown word and each likely slip, in order, with up to `n` suggestions."""
        text = self._text
        styled_like = self._language.styled_like
        line_starts = [
            int(text.startswith("\ufeff")),
            *(end.end() for end in _LINE_END.finditer(text)),
        ]
        for doubt in _apart([*self._doubts(), *(self._misfits() if with_misfits else ())]):
            typed = text[doubt.start : doubt.stop]
            line = bisect(line_starts, doubt.start)
            readings = [doubt.best] if doubt.best else []
            correction = styled_like(typed, readings[0].text) if doubt.log_odds > 0 else None
            if self._is_doubtful[typed]:
                around = self._neighbours(doubt)
                readings = self._reader.best_first(self._readings[self._folded[typed]], around)
            suggestions = tuple(styled_like(typed, reading.text) for reading in readings[:n])
            column = doubt.start - line_starts[line - 1] + 1
            yield Misspelling(typed, line, column, correction, suggestions)

    def _doubts(self) -> list[_Doubt]:
        """Each unknown word, each likely lost apostrophe, and each likely extra space."""
        unknown, slips, foreign = [], [], []
        for typed, start in self._suspects():
            if " " in typed:
                slips.append(self._weigh_join(typed, start))
            elif self._is_doubtful[typed]:
                if not _is_broken_off(self._text, start):
                    unknown.append((typed, start))
            elif contraction := self._reader.contractions.get(self._folded[typed]):
                caution = max(0, self._as_typed[typed].log_prior - USUAL_WORD)
                if typed in self._language.counts and contraction.text in self._language.proper:
                    caution += LOST_CAPITAL
                slips.append(self._weigh(typed, start, [contraction], caution))
            elif not self._language.known_form(self._folded[typed]):
                foreign.append(start)
        doubts, caution = self._weigh_unknown(unknown, foreign)
        for slip in slips:
            if slip.log_odds > 0:
                slip.log_odds -= caution + self._caution_around(slip)
                doubts.append(slip)
        return doubts

    def _suspects(self) -> Iterator[tuple[str, int]]:
        """Each word that may be wrong, and each two that would make one, with the offset.

        Only this loop sees every word, so it looks at each distinct chunk once.
        """
        known = self._language.counts
        looks = self._looks
        at = 0
        for line in self._prose.split("\n"):
            ending = written = ""
            for chunk in line.split(" "):
                opening, suspects, last = looks[chunk]
                if ending and opening and ending + opening in known:
                    yield f"{written} {opening}", at - 1 - len(written)
                for word, offset in suspects:
                    yield word, at + offset
                ending, written = last
                at += len(chunk) + 1

    def _look(self, chunk: str) -> tuple[str, list[tuple[str, int]], tuple[str, str]]:
        """A chunk's opening word in lower case, its suspects, and its last word folded and not."""
        known = self._language.counts
        contractions = self._reader.contractions
        bare = chunk.rstrip(',.;:!?"\r')
        folded = self._folded[bare] if bare.istitle() and bare.isalpha() else bare
        if folded in known and folded not in contractions:  # most chunks, and the quick way
            return bare if bare == folded else "", [], (folded if bare == chunk else "", bare)
        opening = last = ""
        suspects = []
        for word, offset in _words_of(chunk):
            if is_plain(word):
                folded = self._folded[word]
                if folded not in known or folded in contractions:
                    suspects.append((word, offset))
                if offset == 0 and word == folded:
                    opening = word
                last = word if offset + len(word) == len(chunk) else ""
        return opening, suspects, (self._folded[last], last)

    def _neighbours(self, doubt: _Doubt) -> list[str]:
        return [self._folded[word] for word in neighbours(self._prose, doubt.start, doubt.stop)]

    def _weigh(self, typed: str, start: int, readings: list[Reading], caution: float = 0) -> _Doubt:
        """The best of these readings against the words as typed, which get further log odds."""
        text = self._text
        doubt = _Doubt(start, start + len(typed))
        as_typed = self._as_typed[typed]
        least = as_typed.log_prior - BEST_FIT
        if readings := [r for r in readings if r.log_prior + r.log_likelihood > least]:
            around = self._neighbours(doubt)
            scores = [self._reader.score(reading, around) for reading in readings]
            doubt.best = readings[scores.index(max(scores))]
            doubt.log_odds = max(scores) - self._reader.score(as_typed, around)
            if doubt.log_odds > 0 and (
                (_is_name(text, start) and not doubt.best.text.startswith("i'"))
                # An apostrophe on one side may stand for more letters.
                or text.endswith(_APOSTROPHES, 0, start)
                != text.startswith(_APOSTROPHES, doubt.stop)
                or _is_broken_off(text, start)
            ):
                caution = math.inf
            doubt.log_odds -= caution
        return doubt

    def _caution_around(self, doubt: _Doubt) -> float:
        """The log odds that quotes, a hyphen and technical words nearby give to what was typed."""
        start = doubt.start
        stop = doubt.stop
        around = self._text[start - 1 : start] + self._text[stop : stop + 1]
        line = f"{_just_before(self._prose, start)} {self._prose[stop : stop + _LOOK_BACK]}"
        near = _LETTERS.findall(line.lower())
        technical = sum(map(self._language.technical.__contains__, near)) / (len(near) + 1)
        is_quoted = not _QUOTES.isdisjoint(around)
        return QUOTED * is_quoted + HYPHENATED * ("-" in around) + TECHNICAL * technical

    def _weigh_join(self, typed: str, start: int) -> _Doubt:
        """Two words against the one that they make."""
        apart = self._as_typed[typed]
        joined = self._as_typed[typed.replace(" ", "")]
        are_known = all(word in self._language.counts for word in apart.text.split())
        caution = EXTRA_SPACE + TO_JOIN * are_known
        is_hopeless = joined.log_prior - apart.log_prior - caution < HOPELESS
        return self._weigh(typed, start, [] if is_hopeless else [joined], caution)

    def _weigh_unknown(
        self, places: list[tuple[str, int]], foreign: list[int]
    ) -> tuple[list[_Doubt], float]:
        """The unknown words in the light of the whole text, and the caution that it calls for.

        `foreign` has the offsets of those too short to doubt, or with letters of another language.
        """
        text = self._text
        stems = {start: self._folded[split_ending(word)[0]] for word, start in places}
        # A name may open a sentence too; its other uses give it away.
        names = {
            stem
            for start, stem in stems.items()
            if _is_name(text, start) and stem not in self._reader.contractions
        }
        doubts = []
        is_slip = {}
        for word, start in places:
            if word[0].isupper() and stems[start] in names:
                doubt = _Doubt(start, start + len(word))
            else:
                readings = self._readings[self._folded[word]]
                doubt = self._weigh(word, start, readings, CAPITALISED * word[0].isupper())
                is_slip[stems[start]] = doubt.log_odds > 0
            doubts.append(doubt)

        # The odds that one more of its unknown words is right, by Laplace's rule of succession.
        # Where there is code there is jargon, so the code's words count as right ones.
        code = [text[hidden.start() : hidden.end()] for hidden in _HIDDEN.finditer(self._prose)]
        code += filter(_IDENTIFIER.search, self._looks)
        in_code = set(map(str.lower, _LETTERS.findall(" ".join(code))))
        slips = sum(is_slip.values())
        odds = (len(is_slip) - slips + len(in_code) + 1) / max(slips, 1)
        caution = min(MOST_CAUTION, max(0, CLEAN_TEXT * math.log(odds)))

        uses = Counter(stems.values())
        left = foreign + [doubt.start for doubt in doubts if doubt.log_odds <= 0]
        strangers = sorted(start for start in left if text[start].islower())
        for doubt in doubts:
            if doubt.best and doubt.log_odds > 0:
                stem = stems[doubt.start]
                is_term = stem in in_code and uses[stem] > 1
                weight = 1.0 if is_term else _as_accident(doubt.best)
                repeated = REPEATED * odds / (1 + odds) * math.log(min(uses[stem], MOST_USES))
                further = repeated + IN_CODE * (stem in in_code) + self._caution_around(doubt)
                near = bisect(strangers, doubt.stop + NEARBY)
                near -= bisect(strangers, doubt.start - NEARBY)
                doubt.log_odds -= weight * (caution + further) + STRANGER * near**2
        return doubts, caution

    def _misfits(self) -> Iterator[_Doubt]:
        """Known words where another would fit far better. That is too unsure for a change."""
        lookalikes = _Memo(self._reader.lookalikes)
        lift_before = 0.0
        for (word, start), (after, _) in pairwise(_words_of(self._prose)):
            lift_after = self._language.pairs.lift(self._folded[word], self._folded[after])
            if (
                lift_before + lift_after < ILL_FITTING
                and word in self._language.counts
                and word[1:]
            ):
                doubt = self._weigh(word, start, lookalikes[word])
                if doubt.log_odds > TO_LIST:
                    doubt.log_odds = -math.inf
                    yield doubt
            lift_before = lift_after


def _as_accident(reading: Reading) -> float:
    """From 0 for a slip that many make by habit, to 1. Running words together is seldom one."""
    share = (-reading.log_likelihood - HABIT) / (ACCIDENT - HABIT)
    return 1.0 if " " in reading.text else min(1.0, max(0.0, share))


def _apart(doubts: list[_Doubt]) -> list[_Doubt]:
    """The doubts in the text's order. Of any that overlap, the surest is kept."""
    kept: list[_Doubt] = []
    for doubt in sorted(doubts, key=lambda doubt: doubt.start):
        if not kept or doubt.start >= kept[-1].stop:
            kept.append(doubt)
        elif doubt.log_odds > kept[-1].log_odds:
            kept[-1] = doubt
    return kept


def _without_code(text: str) -> str:
    """`text` with a NUL in place of each character of its code, markup and link labels."""
    # With a line end before the first line too, every match opens with one of a few characters.
    text = "\n" + text.replace("\ufeff", " ")
    found = [*_CODE.finditer(text)]
    blocks = [*_INDENTED.finditer(text)]
    is_markdown = blocks and any(sign in text for sign in _MARKDOWN)
    found += (block for block in blocks if is_markdown or not _SENTENCES.match(block[0]))
    if "]:" in text or "][" in text:
        labels = {_label(label) for label in _DEFINITION.findall(text) + _USE.findall(text)}
        found += (use for use in _LABEL.finditer(text) if _label(use[1]) in labels)
    prose = StringIO(text, newline="")
    for code in found:
        prose.seek(code.start())
        prose.write(_HIDE * len(code[0]))
    return prose.getvalue()[1:]


def _label(written: str) -> str:
    return " ".join(written.casefold().split())


def _words_of(prose: str) -> Iterator[tuple[str, int]]:
    """Each word that only punctuation surrounds, with its offset."""
    for found in _CHUNK.finditer(prose):
        chunk = found[0]
        offset = found.start()
        if chunk.isascii() and chunk.isalpha():
            yield chunk, offset
        elif len(chunk) <= LONGEST_RUN and not _ADDRESS.search(chunk):
            for number, part in enumerate(_BREAK.split(chunk)):
                if number % 2 == 0 and (phrase := _PHRASE.fullmatch(part)):
                    for start, stop in phrase.spans("word"):
                        yield part[start:stop], offset + start
                offset += len(part)


def neighbours(prose: str, start: int, stop: int) -> list[str]:
    """Two words on each side of a stretch, or a `PAUSE` after it. Anything else is empty.

    >>> neighbours("a b c, d", 2, 3), neighbours("a b c, d", 7, 8)
    (['', 'a', 'c', '.'], ['', '', '', ''])
    """
    before = _BEFORE.match(_just_before(prose, start))
    after = _AFTER.match(prose, stop, stop + _LOOK_BACK)
    assert before and after  # every part of them is optional
    following = [*filter(None, after.group(1, 2)), PAUSE if after[3] else "", ""]
    return [*before.groups(""), *following[:2]]


def _is_name(text: str, start: int) -> bool:
    """Whether a capital stands here that no sentence's start accounts for."""
    return text[start].isupper() and not _SENTENCE_END.match(_just_before(text, start))


def _is_broken_off(text: str, start: int) -> bool:
    """Whether the letters here end a word that was hyphenated at the end of the line above."""
    return _BROKEN_ACROSS_LINES.match(_just_before(text, start)) is not None


def _just_before(text: str, start: int) -> str:
    return text[max(0, start - _LOOK_BACK) : start]
