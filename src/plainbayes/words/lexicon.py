"""A model's words by their looks, to find the known word that an unknown one disguises.

A word's *skeleton* has each character replaced by the letter that it looks like, and no accents or
marks: that of "frée", "fr33" and "ꜰʀᴇᴇ" is "free". *Squeezed*, it has no letter twice running.
"""

from collections.abc import Callable
from copy import copy
from functools import lru_cache
from string import punctuation
from typing import Any, Self

import numpy as np

from plainbayes.base.arrays import Array, Bytes, Ints, grown
from plainbayes.compiling import inline, lean_kernel
from plainbayes.compiling.machine import folded_product
from plainbayes.values.strings import Strings
from plainbayes.values.vocabulary import Vocabulary
from plainbayes.words.characters import PLAIN, data_lines
from plainbayes.words.tokenizer import units_of

# In bytes. Short words are too often one another's look-alikes, as "good" and "god" are.
SHORTEST_DISGUISE, SHORTEST_STRETCHED, LONGEST_DISGUISE = 3, 5, 256
FEWEST_PARTED = 4  # letters, for the gaps between them to be a disguise
SHORTEST_PART, LONGEST_PART = 4, 16  # in letters, of the words in a run with no spaces
_ACCENTS = ((0x300, 0x370), (0x483, 0x48A), (0x1AB0, 0x1B00), (0x1DC0, 0x1E00), (0x20D0, 0x2100))
_SKELETON, _SQUEEZED, _RANK = range(3)
_DROPPED, _SPARED = -1, np.float32(1e30)


def readings(native: str) -> tuple[dict[str, str], dict[str, str]]:
    """The letter that each character looks most like, and another that it may stand for.

    The `native` letters stand only for themselves.
    """
    accents = [chr(code) for start, stop in _ACCENTS for code in range(start, stop)]
    dropped = dict.fromkeys([*punctuation, *accents], "")
    lines = [line for line in data_lines("look_alikes.txt") if line[0] not in native]
    return dropped | {x[0]: x[1] for x in lines}, dropped | {x[0]: x[-1] for x in lines}


@lru_cache(16)
def _looks(native: str) -> Ints:
    """(characters, 2): the `readings` for kernels. Zero leaves a character as it is."""
    looks = np.zeros((0x110000, 2), np.int32)
    for column, letters in zip(looks.T, readings(native), strict=True):
        column[[*map(ord, letters)]] = [ord(own) if own else _DROPPED for own in letters.values()]
    return looks


class Lexicon:
    """Follows a vocabulary. Of the words that look alike, it gives the commonest."""

    def __init__(self, vocabulary: Vocabulary, native: str = "") -> None:
        self.vocabulary, self.native = vocabulary, native
        self.n_readings = 0  # how often it has been in a position to change a document
        self._frequencies = np.zeros(1, np.float32)  # by key
        self._marks = np.zeros((1, 3), np.uint64)  # by key: two hashes, and a rank for ties
        self._slots = np.zeros(8, np.int32)  # a key + 1, placed by its squeezed skeleton
        self._keys = np.zeros(0, np.int32)
        self._has_forgotten = False  # until it has, every token of the vocabulary is known
        self._is_spared: Callable[[Strings], Array] | None = None

    def update(self, keys: Ints, frequencies: Array, may_be_words: Array) -> None:
        """Take note of these tokens' frequencies."""
        self._frequencies = grown(self._frequencies, self.vocabulary.size)
        self._marks = grown(self._marks, self.vocabulary.size)
        self._frequencies[keys] = frequencies
        self._has_forgotten |= not frequencies.all()
        new = keys[may_be_words]
        new = np.unique(new[self._marks[new, _RANK] == 0])
        if not len(new):
            return
        # A token that came in a list may be no word as we cut them.
        units = units_of(self.vocabulary.strings(new), True, PLAIN)
        firsts = np.append(self.vocabulary.find(units.strings), -1).take(units.starts)
        self._marks[new, _RANK] = self.vocabulary.strings(new).fingerprints() | np.uint64(1)
        new = new[firsts == new]
        _hash_words(*self.vocabulary.strings(new), new, _looks(self.native), self._marks)
        self._keys = np.concatenate([self._keys, new])
        if 4 * len(self._keys) > len(self._slots):
            self._slots, new = np.zeros(8 << len(self._keys).bit_length(), np.int32), self._keys
        _place(new, self._marks, self._slots)

    def words(self) -> list[str]:
        """The words that may be found, each after all those that it is preferred to."""
        keys = self._keys[self._frequencies[self._keys] > 0]
        keys = keys[self._marks[keys, _SQUEEZED] != 0]
        order = np.lexsort((self._marks[keys, _RANK], self._frequencies[keys]))
        return self.vocabulary.texts(keys[order])

    def sparing(self, is_spared: Callable[[Strings], Array]) -> Self:
        """One to which some other tokens are known as well, and very common."""
        twin = copy(self)
        twin._is_spared = is_spared
        return twin

    def frequencies_of(self, tokens: Strings) -> Array:
        """Zero for one that is not known."""
        keys = self.vocabulary.find(tokens)
        frequencies = self._frequencies.take(keys, mode="clip") * (keys >= 0)
        if self._is_spared:
            frequencies[self._is_spared(tokens)] = _SPARED
        return frequencies

    def disguised(self, words: Strings) -> tuple[Ints, Strings]:
        """The positions of the words that are unknown but look like known ones, and those."""
        keys, positions = self.vocabulary.find(words), np.empty(len(words.spans), np.int64)
        if self._has_forgotten:
            keys[self._frequencies.take(keys, mode="clip") == 0] = -1
        if not (n := _find_disguised(*words, keys, positions, *self._tables())):
            return positions[:0], words
        kept, self.n_readings = np.arange(n), self.n_readings + 1
        if self._is_spared:
            kept = kept[~self._is_spared(words.take(positions[:n]))]
        return positions[kept], self.vocabulary.strings(keys[kept])

    def parted(self, runs: Strings) -> Strings:
        """Runs of letters, with spaces put around the known words in them."""
        sizes, self.n_readings = np.diff(runs.spans), self.n_readings + 1
        out, spans = np.empty(2 * sizes.sum(), np.uint8), np.empty_like(runs.spans)
        places, lengths = np.empty((2, sizes.max() + 1), np.int64)
        _part(*runs, places, lengths, out, spans, *self._tables())
        return Strings(out, spans)

    def _tables(self) -> tuple[Ints, Ints, Array, Array]:
        return _looks(self.native), self._slots, self._marks, self._frequencies


@inline
def code_at(data: Bytes, at: int) -> tuple[int, int]:
    """The character that starts here in valid UTF-8, and its width."""
    byte = np.int64(data[at])
    width = 1 + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0)
    code = byte & (0xFF >> width)
    for follower in range(at + 1, at + width):
        code = code << 6 | data[follower] & 0x3F
    return int(code), int(width)


@lean_kernel
def _hashes(data: Bytes, at: int, stop: int, looks: Ints, reading: int) -> tuple[Any, Any]:
    """Of a word's skeleton, and of that squeezed. Zeros if it has no letter, as in 1000."""
    skeleton = squeezed = np.uint64(0)
    last, has_letter, factor = 0, False, np.uint64(0x9E3779B97F4A7C15)
    while at < stop:
        code, width = code_at(data, at)
        code, at = code + 32 * (65 <= code <= 90), at + width
        letter = looks[code, reading] or code
        if letter != _DROPPED:
            has_letter |= code > 127 or 97 <= code <= 122
            skeleton = folded_product(skeleton + np.uint64(letter), factor)
            if letter != last:
                squeezed, last = folded_product(squeezed + np.uint64(letter), factor), letter
    return skeleton * np.uint64(has_letter), squeezed * np.uint64(has_letter)


@lean_kernel
def _commonest(
    sought: Any, kind: int, squeezed: Any, slots: Ints, marks: Array, frequencies: Array
) -> int:
    """The known word whose hash of this kind is the one sought, or -1."""
    mask = np.uint64(len(slots) - 1)
    best, best_frequency, best_rank, slot = -1, np.float32(0), np.uint64(0), squeezed & mask
    while slots[slot]:
        key, slot = slots[slot] - 1, (slot + np.uint64(1)) & mask
        if marks[key, kind] == sought and frequencies[key] > 0:
            frequency, rank = frequencies[key], marks[key, _RANK]
            if frequency > best_frequency or (frequency == best_frequency and rank > best_rank):
                best, best_frequency, best_rank = key, frequency, rank
    return best


@lean_kernel
def _hash_words(data: Bytes, spans: Ints, keys: Ints, looks: Ints, marks: Array) -> None:
    for i in range(len(keys)):
        skeleton, squeezed = _hashes(data, spans[i, 0], spans[i, 1], looks, 0)
        for at in range(spans[i, 0], spans[i, 1]):  # nothing disguises a code: a16, or is_ok
            squeezed *= np.uint64(not (48 <= data[at] <= 57 or data[at] == 95))
        marks[keys[i], _SKELETON], marks[keys[i], _SQUEEZED] = skeleton, squeezed


@lean_kernel
def _place(keys: Ints, marks: Array, slots: Ints) -> None:
    mask = np.uint64(len(slots) - 1)
    for key in keys:
        if marks[key, _SQUEEZED]:
            slot = marks[key, _SQUEEZED] & mask
            while slots[slot]:
                slot = (slot + np.uint64(1)) & mask
            slots[slot] = key + 1


@lean_kernel
def _find_disguised(
    data: Bytes, spans: Ints, keys: Ints, positions: Ints,
    looks: Ints, slots: Ints, marks: Array, frequencies: Array,
) -> int:  # fmt: skip
    """By the skeleton, by its other reading, and last squeezed. Overwrites the first `keys`."""
    count = 0
    for i in range(len(keys)):
        if keys[np.uint64(i)] >= 0:
            continue
        start, stop = spans[i, 0], spans[i, 1]
        underscores = 0
        for at in range(start, stop):
            underscores += data[at] == 95
        is_code = 0 < underscores < FEWEST_PARTED - 1  # such as _open, but not f_r_e_e
        if SHORTEST_DISGUISE <= stop - start <= LONGEST_DISGUISE and not is_code:
            skeleton, squeezed = _hashes(data, start, stop, looks, 0)
            key = _commonest(skeleton, _SKELETON, squeezed, slots, marks, frequencies)
            if key < 0:
                other, its_squeezed = _hashes(data, start, stop, looks, 1)
                key = _commonest(other, _SKELETON, its_squeezed, slots, marks, frequencies)
            if key < 0 and squeezed != skeleton and stop - start >= SHORTEST_STRETCHED:
                key = _commonest(squeezed, _SQUEEZED, squeezed, slots, marks, frequencies)
            positions[count], keys[count] = i, key
            count += key >= 0
    return count


@lean_kernel
def _part(
    data: Bytes, runs: Ints, places: Ints, lengths: Ints, out: Bytes, spans: Ints,
    looks: Ints, slots: Ints, marks: Array, frequencies: Array,
) -> None:  # fmt: skip
    """From the left, take the word that reaches furthest together with the next (Tsai's MMSEG).

    `lengths` gets a bit for the length of each known word that starts at a letter.
    """
    written = 0
    for run in range(len(runs)):
        n = 0
        for at in range(runs[run, 0], runs[run, 1]):
            places[n] = at
            n += data[at] & 0xC0 != 0x80
        places[n] = runs[run, 1]
        for first in range(n + 1):
            lengths[first] = 0
            for length in range(SHORTEST_PART, min(LONGEST_PART, n - first) + 1):
                skeleton, squeezed = _hashes(data, places[first], places[first + length], looks, 0)
                key = _commonest(skeleton, _SKELETON, squeezed, slots, marks, frequencies)
                lengths[first] |= (key >= 0) << length
        spans[run, 0], first, after_word = written, 0, False
        while first < n:
            best, furthest = 1, 0
            for length in range(SHORTEST_PART, LONGEST_PART + 1):
                if lengths[first] >> length & 1:
                    reach = length
                    while lengths[first + length] >> reach - length + 1:
                        reach += 1
                    if reach >= furthest:
                        best, furthest = length, reach
            if first and (after_word or best > 1):
                out[written], written = 32, written + 1
            for at in range(places[first], places[first + best]):
                out[written], written = data[at], written + 1
            first, after_word = first + best, best > 1
        spans[run, 1] = written
