"""Which words might have been meant: a hash table from keys to words, in flat arrays.

A word's keys are how it sounds, and its first letters with up to two of them deleted. Two words
within two edits of each other always share a key (Garbe's symmetric delete).
"""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Ints
from plainbayes.compiling import inline, kernel
from plainbayes.compiling.machine import prefetch

EDGE = "\n"  # stands before and after each word, so that an edit can name the start or the end
PREFIX = 7
NEAR_KEYS = 2 + PREFIX  # the sound, the whole prefix, and each single deletion
MOST_KEYS = NEAR_KEYS + PREFIX * (PREFIX - 1) // 2
FIRST_SOUND = 0x7F << 24  # the bits of a sound key that hold the word's opening sound

_AHEAD = 2  # words
_EDGE = ord(EDGE)
_A, _C, _D, _E, _F, _G, _H, _I, _J, _K, _M, _N, _P, _R, _S, _T, _W, _X, _Y = map(
    ord, "acdefghijkmnprstwxy"
)
# The sound of each Latin letter, less its accent, where its neighbours do not matter.
# "a" is any vowel, or a letter too faint to count.
_LATIN = "".join(unicodedata.normalize("NFD", chr(code))[0] for code in range(0x250))
_SOUNDS = np.array([*map(ord, _LATIN.translate(str.maketrans("eiouyhw'cqzv", "aaaaaaaakksf")))])


class Index(NamedTuple):
    """Bucket `b` is `entries[buckets[b]:buckets[b + 1]]`: word numbers, in rising order."""

    letters: Ints
    edges: Ints
    sounds: Ints
    buckets: Ints
    entries: Ints


def spell_out(words: Sequence[str]) -> Ints:
    """The code points of the words, which must hold no `EDGE`, with one on either side of each."""
    # Writable, as it would be after pickling, or numba would compile once for each kind.
    return np.frombuffer(bytearray(f"{EDGE}{EDGE.join(words)}{EDGE}", "utf-32-le"), np.int32)


def build_index(words: Sequence[str]) -> Index:
    """Index one or more words. Given the commonest first, every bucket has them first too."""
    letters = spell_out(words)
    edges = np.flatnonzero(letters == _EDGE)
    keys = np.empty((len(words), MOST_KEYS), np.int32)
    sizes = np.empty(len(words), np.int32)
    _list_keys(letters, edges, keys, sizes)
    sounds, n_entries = keys[:, 0].copy(), int(sizes.sum())
    buckets = np.zeros((1 << (n_entries // 2).bit_length()) + 1, np.int32)
    entries = np.empty(n_entries, np.int32)
    _fill_buckets(keys, sizes, buckets, entries)
    return Index(letters, edges, sounds, buckets, entries)


@inline
def _mix(key: int, letter: int) -> int:
    key = (key + letter) * 0x2C1B3C6D & 0x7FFFFFFF
    return key ^ (key >> 15)


@kernel
def _sound(before: int, letter: int, after: int, later: int) -> int:
    """The consonant that an English reader hears for `letter`, or "a" for none."""
    soft = after in (_E, _I, _Y)
    if letter in (_C, _S, _T) and after == _I and _SOUNDS[later & 0xFF] == _A:
        return _S  # social, mansion, nation
    if letter == _T and after == _C and later == _H:
        return _A
    if letter == _C and (soft or after == _H):
        return _S
    if letter == _G and after in (_H, _N) and before != _EDGE:
        return _A  # night, sign
    if letter == _J or (letter == _D and after == _G):
        return _G
    if letter == _P and after == _H:
        return _F
    if before == _EDGE and letter in (_G, _K, _P) and after in (_N, _S):
        return after  # gnaw, knife, psalm
    if before == _EDGE and letter == _W and after == _R:
        return _R
    if before == _M and letter == _N and after == _EDGE:
        return _A
    return _SOUNDS[letter] if letter < len(_SOUNDS) else letter


@kernel
def write_keys(letters: Ints, start: int, stop: int, keys: Array) -> int:
    """Write the keys of the word between the edges at `start` and `stop`, and say how many.

    The sound comes first; the keys from `NEAR_KEYS` on all have two letters deleted.
    """
    key, first, previous = 1, 0, 0
    for at in range(start + 1, stop):
        sound = _sound(letters[at - 1], letters[at], letters[at + 1], letters[min(at + 2, stop)])
        if sound == _X:  # k, then s
            key, sound = key if previous == _K else _mix(key, _K), _S
        if at == start + 1:
            first = sound
        if sound != _A and sound != previous:
            key, previous = _mix(key, sound), sound
    keys[0] = _mix(key, first) & ~FIRST_SOUND | first << 24 & FIRST_SOUND

    length, count = min(stop - start - 1, PREFIX), 1
    for one in range(-1, length):
        # -1 deletes nothing, so the first round gives the whole prefix and its single deletions.
        for other in range(one + 1 if one >= 0 else -1, length):
            key = 0
            for at in range(length):
                if at != one and at != other:
                    key = _mix(key, letters[start + 1 + at])
            keys[count] = key
            count += 1
    return count


@kernel
def _list_keys(letters: Ints, edges: Ints, keys: Array, sizes: Ints) -> None:
    for word in range(len(sizes)):
        sizes[word] = write_keys(letters, edges[word], edges[word + 1], keys[word])


@kernel
def _fill_buckets(keys: Array, sizes: Ints, buckets: Ints, entries: Ints) -> None:
    """A counting sort. Filling from the back leaves each bucket's counter at its start.

    Nearly every step misses the cache, so each loop asks early for what a later word will need.
    """
    mask, last = len(buckets) - 2, len(sizes) - 1
    for word in range(len(sizes)):
        for at in range(sizes[word]):
            prefetch(buckets, keys[min(word + _AHEAD, last), at] & mask)
            buckets[keys[word, at] & mask] += 1
    for bucket in range(1, len(buckets)):
        buckets[bucket] += buckets[bucket - 1]
    for word in range(last, -1, -1):  # each key gives way to its place
        for at in range(sizes[word]):
            prefetch(buckets, keys[max(word - _AHEAD, 0), at] & mask)
            bucket = keys[word, at] & mask
            keys[word, at] = buckets[bucket] = buckets[bucket] - 1
    for word in range(len(sizes)):
        for at in range(sizes[word]):
            prefetch(entries, keys[min(word + _AHEAD, last), at])
            entries[keys[word, at]] = word
