"""Reading a disguised word as the known word that it looks like.

Letters that were parted, as in "f r e e" or "f.r.e.e", are always joined. The rest needs a lexicon,
so it is done in predicting and never in counting. It changes only what the model does not know,
or knows less well, so clean text is read as it was counted.

A word's *skeleton* has each character replaced by the letter that it looks like, and no accents or
marks: that of "frée", "fr33" and "ꜰʀᴇᴇ" is "free". *Squeezed*, it has no letter twice running.
"""

from collections.abc import Callable
from copy import copy
from functools import lru_cache
from string import punctuation as ascii_punctuation
from typing import NamedTuple, Self

import numpy as np

from plainbayes.base.arrays import Array, Bytes, Ints, frozen, grown
from plainbayes.compiling import inline, kernel, lean_kernel
from plainbayes.compiling.machine import bytes_within, folded_product, lowest_bit
from plainbayes.values.strings import Strings, Vocabulary
from plainbayes.words.tokenizer import (
    EMOJI,
    KIND_BITS,
    LETTER,
    PUNCTUATION,
    UNSPACED,
    Alphabet,
    Units,
    alphabet,
    code_at,
    data_lines,
    set_row,
    total_size,
    units_of,
    width_of,
    word_bytes,
)

# In bytes. Short words are too often one another's look-alikes, as "good" and "god" are.
SHORTEST_DISGUISE, SHORTEST_STRETCHED, LONGEST_DISGUISE = 3, 5, 256
FEWEST_PARTED = 4  # letters, for the gaps between them to be a disguise
MOST_MARKS_BETWEEN = 2  # two parted letters
SHORTEST_PART, LONGEST_PART = 4, 16  # in letters, of the words in a run with no spaces
# The signs that stand for letters. Any other mark, and !, may not be the last of a word.
SIGNS = "@$|+!"

_ACCENTS = ((0x300, 0x370), (0x483, 0x48A), (0x1AB0, 0x1B00), (0x1DC0, 0x1E00), (0x20D0, 0x2100))
_DROPPED = -1
_SPARED_FREQUENCY = 1e30
_SKELETON, _SQUEEZED, _NEXT = range(3)
# The role of each byte in a stretch of ASCII such as "ca$h" or "ca-sh".
_OUTSIDE, _MARK, _OPENING_SIGN, _SIGN, _ALPHANUMERIC = range(5)
_ROLES = np.zeros(256, np.uint8)
_ROLES[33:127] = _ALPHANUMERIC
_ROLES[[*ascii_punctuation.encode()]] = _MARK
_ROLES[[*SIGNS.encode()]] = _SIGN
_ROLES[ord("!")] = _OPENING_SIGN
_ROLES[ord("'")] = _OUTSIDE


def readings(native: str) -> tuple[dict[str, str], dict[str, str]]:
    """The letter that each character looks most like, and another that it may stand for.

    The `native` letters stand only for themselves.
    """
    accents = [chr(code) for start, stop in _ACCENTS for code in range(start, stop)]
    dropped = dict.fromkeys([*ascii_punctuation, *accents], "")
    lines = [line for line in data_lines("look_alikes.txt") if line[0] not in native]
    return dropped | {x[0]: x[1] for x in lines}, dropped | {x[0]: x[-1] for x in lines}


@lru_cache(16)
def _looks(native: str) -> Ints:
    """(2, characters): the `readings` for kernels. Zero leaves a character as it is."""
    looks = np.zeros((2, 0x110000), np.int32)
    for row, letters in zip(looks, readings(native), strict=True):
        row[[*map(ord, letters)]] = [ord(like) if like else _DROPPED for like in letters.values()]
    return looks


class _Table(NamedTuple):
    """Known words, chained by the hashes of their squeezed skeletons."""

    looks: Ints
    chains: Ints  # the first key of each chain, or -1
    links: Ints  # by key: the hash of its skeleton, that of it squeezed, and the next key
    frequencies: Array  # by key
    ranks: Array  # by key: settles ties. Zero for a token that was never offered as a word


class Lexicon:
    """A vocabulary's words by their looks. Of the words that look alike, it gives the commonest."""

    def __init__(self, vocabulary: Vocabulary, native: str = "") -> None:
        self.vocabulary = vocabulary
        self.native = native
        self.n_readings = 0  # how often it has been in a position to change a document
        self._links = np.zeros((1, 3), np.int64)
        self._frequencies = np.zeros(1, np.float32)
        self._ranks = np.zeros(1, np.uint64)
        self._chains = np.full(1, -1, np.int32)
        self._n_words = 0
        self._has_forgotten = False  # until it has, every token of the vocabulary is known
        self._is_spared: Callable[[Strings], Array] | None = None

    def update(self, keys: Ints, frequencies: Array, may_be_words: Array) -> None:
        """Take note of these tokens' frequencies."""
        vocabulary = self.vocabulary
        self._links = grown(self._links, vocabulary.size)
        self._frequencies = grown(self._frequencies, vocabulary.size)
        self._ranks = grown(self._ranks, vocabulary.size)
        self._frequencies[keys] = frequencies
        self._has_forgotten |= not frequencies.all()
        new = np.unique(keys[may_be_words & (self._ranks[keys] == 0)]).astype(np.int64)
        if not len(new):
            return
        words = vocabulary.strings(new)
        self._ranks[new] = words.fingerprints() | np.uint64(1)
        # A token that came in a list may be no word as we cut them.
        units = units_of(words, True, alphabet(False, False))
        new = new[new == np.append(vocabulary.find(units.strings), -1)[units.starts]]
        self._n_words += len(new)
        if len(self._chains) < 4 * self._n_words:  # few chains then have a second word
            self._chains = np.full(8 << self._n_words.bit_length(), -1, np.int32)
            new = np.append(np.flatnonzero(self._links[:, _SQUEEZED]), new)
        _link(*vocabulary.strings(new), new, self._table())

    def words(self) -> list[str]:
        """The words that may be found, each after all those that it is preferred to."""
        keys = np.flatnonzero((self._links[:, _SQUEEZED] != 0) & (self._frequencies > 0))
        return self.vocabulary.texts(keys[np.lexsort((self._ranks[keys], self._frequencies[keys]))])

    def sparing(self, is_spared: Callable[[Strings], Array]) -> Self:
        """A lexicon to which some other tokens are known as well, and very common."""
        twin = copy(self)
        twin._is_spared = is_spared
        return twin

    def frequencies_of(self, tokens: Strings) -> Array:
        """Each token's frequency, which is zero if it is not known."""
        keys = self.vocabulary.find(tokens)
        frequencies = self._frequencies.take(keys, mode="clip") * (keys >= 0)
        if self._is_spared:
            frequencies[self._is_spared(tokens)] = _SPARED_FREQUENCY
        return frequencies

    def disguised(self, words: Strings) -> tuple[Ints, Strings]:
        """The positions of the words that are unknown but look like known ones, and those."""
        keys = self.vocabulary.find(words)
        if self._has_forgotten:
            keys[self._frequencies.take(keys, mode="clip") == 0] = -1
        if not _find_disguised(*words, keys, self._table()):
            return keys[:0], words
        self.n_readings += 1
        positions = np.flatnonzero(keys >= 0)
        if self._is_spared:
            positions = positions[~self._is_spared(words.take(positions))]
        return positions, self.vocabulary.strings(keys[positions])

    def parted(self, runs: Strings) -> Strings:
        """Runs of letters, with spaces put around the known words in them."""
        self.n_readings += 1
        cuts = np.array(_find_cuts(runs, self._table()), np.int64)
        spans = runs.spans + np.searchsorted(cuts, runs.spans)
        return Strings(np.insert(runs.data, cuts, ord(" ")), spans)

    def _table(self) -> _Table:
        return _Table(
            _looks(self.native), self._chains, self._links, self._frequencies, self._ranks
        )


def unmasked_units(
    documents: Strings, ngrams: int, punctuation: bool, alphabet: Alphabet, lexicon: Lexicon | None
) -> Units:
    """As `units_of`, but with the disguises taken off."""

    def edited(places: Ints, words: Strings) -> Units:
        alphabet.enter("".join(words.to_list()))
        lines, changed = _spliced(units.lines(), places, words)
        again = units_of(lines.take(changed), punctuation, alphabet, are_folded=True)
        return units.replaced(changed, again)

    if lexicon:
        documents = _with_signs_read(documents, min(ngrams, 2), punctuation, alphabet, lexicon)
    units = units_of(documents, punctuation, alphabet)

    # "f r e e c a s h" is "freecash", and with a lexicon "free cash".
    data, spans = units.strings
    found = np.empty((len(spans) // FEWEST_PARTED, 4), np.int64)
    letters = np.empty_like(data)
    if n := _find_parted(data, spans, units.starts, units.stops, alphabet.table, letters, found):
        runs = Strings(letters, found[:n, 2:].copy())
        units = edited(found[:n, :2], lexicon.parted(runs) if lexicon else runs)

    # "fr33" and "freeee" are "free".
    if lexicon:
        positions, words = lexicon.disguised(units.strings)
        if len(positions):
            units = edited(units.strings.spans[positions], words)
    return units


def _with_signs_read(
    documents: Strings, ngrams: int, punctuation: bool, alphabet: Alphabet, lexicon: Lexicon
) -> Strings:
    """With "cash" for "ca$h" or "ca-sh", if that word is commoner than one of their tokens."""
    found = np.empty((total_size(documents.spans) // 2 + 1, 3), np.int64)
    if not (n := _find_signed(*documents, found)):
        return documents
    stretches = Strings(documents.data, found[:n, 1:].copy())
    positions, words = lexicon.disguised(stretches)
    if not len(positions):
        return documents
    tokens, bounds = units_of(stretches.take(positions), punctuation, alphabet).runs(ngrams)
    rarest = np.minimum.reduceat(lexicon.frequencies_of(tokens), bounds[:-1])
    is_likelier = lexicon.frequencies_of(words) > rarest
    if not is_likelier.any():
        return documents
    found = found[positions[is_likelier]]
    text, lengths = documents.packed()  # their buffer may be a whole column's
    packed = Strings.from_offsets(text, np.append(0, lengths.cumsum()))
    moves = (packed.spans - documents.spans)[found[:, 0]]
    return _spliced(packed, found[:, 1:] + moves, words.take(is_likelier))[0]


def _spliced(texts: Strings, places: Ints, words: Strings) -> tuple[Strings, Ints]:
    """The texts with a word in each of these spans of their buffer, and which texts changed."""
    edits = np.hstack([places, words.spans])[places[:, 0].argsort()]
    old = texts.data.data
    new = words.data.data
    spliced = bytearray()
    done = 0
    for start, stop, first, last in zip(*edits.T.tolist(), strict=True):
        spliced += old[done:start]
        spliced += new[first:last]
        done = stop
    data = frozen(np.frombuffer(spliced + old[done:], np.uint8))
    starts, stops, firsts, lasts = edits.T
    growth = np.append(0, np.cumsum(lasts - firsts - (stops - starts)))
    n_before = np.searchsorted(stops, texts.spans, "right")
    return Strings(data, texts.spans + growth[n_before]), np.flatnonzero(np.diff(n_before))


@inline
def _trimmed(data: Bytes, start: int, stop: int) -> tuple[int, int]:
    """A stretch without the marks that can neither open nor close a word."""
    while start < stop and _ROLES[data[start]] < _OPENING_SIGN:
        start += 1
    while start < stop and _ROLES[data[stop - 1]] < _SIGN:
        stop -= 1
    return start, stop


@lean_kernel
def _find_signed(data: Bytes, spans: Ints, found: Ints) -> int:
    """Stretches of ASCII with signs for letters, or else with other marks between letters.

    Each gets a row of `found`: its document, its start and its stop. Returns how many there are.
    """
    count = 0
    for document in range(len(spans)):
        at = begin = spans[document, 0]
        end = spans[document, 1]
        while at < end:
            if at + 64 <= len(data):  # on to the next mark, unless it is followed by a space
                marks = bytes_within(data, at, 33, 126) & ~word_bytes(data, at)
                marks &= ~(bytes_within(data, at, 44, 46) & bytes_within(data, at, 32, 32) >> 1)
                at += lowest_bit(marks | -1 << 62)
            if at >= end or not _MARK <= _ROLES[data[at]] <= _SIGN:
                at += 1
                continue
            start = at
            while start > begin and _ROLES[data[start - 1]]:
                start -= 1
            while at < end and _ROLES[data[at]]:
                at += 1
            start, last = _trimmed(data, start, at)
            has_sign = False
            for byte in data[start:last]:
                has_sign |= _MARK < _ROLES[byte] < _ALPHANUMERIC
            while start < last:  # among signs, the other marks part the words
                after = start if has_sign else last
                while after < last and _ROLES[data[after]] != _MARK:
                    after += 1
                first, stop = _trimmed(data, start, after)
                start = after + 1
                has_mark = has_neighbours = was_letter = False
                for byte in data[first:stop]:
                    has_mark |= _ROLES[byte] != _ALPHANUMERIC and byte != 95  # _ is in words
                    is_letter = _ROLES[byte] > _MARK
                    has_neighbours |= was_letter and is_letter  # else they are parted letters
                    was_letter = is_letter
                if has_mark and has_neighbours:
                    set_row(found, count, (document, first, stop))
                    count += 1
    return count


@inline
def _lone_kind(data: Bytes, spans: Ints, unit: int, table: Ints) -> int:
    """The kind of a unit that is one character, touches no other and is no digit; else 0."""
    start = spans[unit, 0]
    code, width = code_at(data, start)
    touches_last = unit > 0 and spans[unit - 1, 1] == start
    if data[start + width] != 32 or touches_last or 48 <= code <= 57 or code == 95:
        return 0
    kind = table[code] & KIND_BITS
    return PUNCTUATION if kind == EMOJI else kind


@lean_kernel
def _find_parted(
    data: Bytes, spans: Ints, starts: Ints, stops: Ints, table: Ints, letters: Bytes, found: Ints
) -> int:
    """Runs of lone letters with marks between each two, or with none between any.

    Each gets a row of `found`: its span in `data`, and that of its letters in `letters`.
    """
    count = written = 0
    for document in range(len(starts)):
        first = starts[document]
        end = stops[document]
        while first + FEWEST_PARTED <= end:
            # Most text fails here. A run from any of the next four units would hold the fourth,
            # which would then be one character with a space after it.
            fourth = np.uint64(first + FEWEST_PARTED - 1)
            start = spans[fourth, 0]
            if data[np.uint64(start + width_of(data[np.uint64(start)]))] != 32:
                first += FEWEST_PARTED
                continue
            kind = _lone_kind(data, spans, first, table)
            unit = last = first
            n_letters = 0
            has_marks = False
            joined = written
            while kind in (LETTER, UNSPACED) and _lone_kind(data, spans, unit, table) == kind:
                for at in range(spans[unit, 0], spans[unit, 1]):
                    letters[joined] = data[at]
                    joined += 1
                last = unit
                unit += 1
                n_letters += 1
                while unit < end and _lone_kind(data, spans, unit, table) == PUNCTUATION:
                    unit += 1
                n_marks = unit - last - 1
                if n_letters == 1:
                    has_marks = n_marks > 0
                if unit == end or n_marks > MOST_MARKS_BETWEEN or has_marks != (n_marks > 0):
                    break
            if n_letters >= FEWEST_PARTED:
                set_row(found, count, (spans[first, 0], spans[last, 1], written, joined))
                written = joined
                count += 1
                first = last
            first += 1
    return count


@inline
def _mixed(bits: int, letter: int) -> int:
    return int(np.int64(folded_product(bits + letter, 0x1E3779B97F4A7C15)))


@lean_kernel
def _hashes(word: Bytes, looks: Ints) -> tuple[int, int]:
    """The hashes of a word's skeleton, and of that squeezed. Zeros if it has no letter."""
    skeleton = squeezed = last = at = 0
    has_letter = False
    while at < len(word):
        code, width = code_at(word, at)
        at += width
        if 65 <= code <= 90:
            code += 32
        letter = looks[code] or code
        if letter != _DROPPED:
            has_letter |= code > 127 or 97 <= code <= 122
            skeleton = _mixed(skeleton, letter)
            if letter != last:
                squeezed = _mixed(squeezed, letter)
            last = letter
    return (skeleton, squeezed) if has_letter else (0, 0)


@lean_kernel
def _link(data: Bytes, spans: Ints, keys: Ints, table: _Table) -> None:
    for i, key in enumerate(keys):
        word = data[spans[i, 0] : spans[i, 1]]
        skeleton, squeezed = _hashes(word, table.looks[0])
        for byte in word:
            if 48 <= byte <= 57 or byte == 95:
                squeezed = 0  # nothing disguises a code, such as a16 or is_ok
        if squeezed:
            chain = squeezed & len(table.chains) - 1
            set_row(table.links, key, (skeleton, squeezed, int(np.int64(table.chains[chain]))))
            table.chains[chain] = key


@inline
def _commonest(hashes: tuple[int, int], form: int, table: _Table) -> int:
    """The commonest word whose `form`, _SKELETON or _SQUEEZED, has the same hash; or else -1."""
    _, chains, links, frequencies, ranks = table
    best = -1
    key = chains[hashes[_SQUEEZED] & len(chains) - 1]
    while key >= 0:
        fits = links[key, form] == hashes[form] and frequencies[key] > 0
        standing = frequencies[key], ranks[key]
        if fits and (best < 0 or standing > (frequencies[best], ranks[best])):
            best = key
        key = links[key, _NEXT]
    return best


@lean_kernel
def _find_disguised(data: Bytes, spans: Ints, keys: Ints, table: _Table) -> bool:
    """Replace each word's key by that of the word that it disguises, or -1. Says if any does."""
    is_any = False
    for i, key in enumerate(keys):
        keys[i] = -1
        if key >= 0:
            continue
        word = data[spans[i, 0] : spans[i, 1]]
        underscores = 0
        for byte in word:
            underscores += byte == 95
        is_code = 0 < underscores < FEWEST_PARTED - 1  # such as _open, but not f_r_e_e
        if SHORTEST_DISGUISE <= len(word) <= LONGEST_DISGUISE and not is_code:
            hashes = _hashes(word, table.looks[0])
            found = _commonest(hashes, _SKELETON, table)
            if found < 0:
                found = _commonest(_hashes(word, table.looks[1]), _SKELETON, table)
            if found < 0 and hashes[0] != hashes[1] and len(word) >= SHORTEST_STRETCHED:
                found = _commonest(hashes, _SQUEEZED, table)
            keys[i] = found
            is_any |= found >= 0
    return is_any


@kernel
def _word_lengths(data: Bytes, places: Ints, table: _Table) -> list[int]:
    """The lengths of the known words that open a run, whose letters start at these `places`."""
    lengths = []
    for length in range(SHORTEST_PART, min(LONGEST_PART + 1, len(places))):
        hashes = _hashes(data[places[0] : places[length]], table.looks[0])
        if _commonest(hashes, _SKELETON, table) >= 0:
            lengths.append(length)
    return lengths


@kernel
def _find_cuts(runs: Strings, table: _Table) -> list[int]:
    """From the left, take the word that reaches furthest together with the next (Tsai's MMSEG)."""
    data = runs.data
    cuts = []
    for start, stop in runs.spans:
        places = np.array([at for at in range(start, stop + 1) if at == stop or data[at] >> 6 != 2])
        after_word = False
        while len(places) > 1:
            best, furthest = 1, 0
            for length in _word_lengths(data, places, table):
                following = _word_lengths(data, places[length:], table)
                reach = length + following[-1] if following else length
                if reach >= furthest:
                    best, furthest = length, reach
            if places[0] > start and (after_word or best > 1):
                cuts.append(places[0])
            after_word = best > 1
            places = places[best:]
    return cuts
