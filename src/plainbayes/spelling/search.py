"""The dictionary words that a typed word may be a slip for, scored in `UNIT`s of log probability.

An index files each word under its keys: how it sounds, and its first letters with up to two of them
deleted. Two words within two edits of each other always share a key (Garbe's symmetric delete).
In the kernels a word is an array of code points, with an `EDGE` at each end.
"""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import Ints
from plainbayes.compiling import inline, kernel, lean_kernel
from plainbayes.compiling.machine import prefetch
from plainbayes.spelling.edits import DOUBLE, NOTHING, OTHER_PAIR, SWAP, UNDOUBLE, UNIT, EditTable
from plainbayes.spelling.language import EDGE, LONGEST_WORD

PREFIX = 7
NEAR_KEYS = 2 + PREFIX  # the sound, the whole prefix, and each single deletion
MOST_KEYS = NEAR_KEYS + PREFIX * (PREFIX - 1) // 2
FIRST_SOUND = 0x7F << 24  # the bits of a sound key that hold the word's opening sound

FARTHEST = 4  # edits, for a word that does not sound like the typed one
# Costs of the whole word: people seldom slip, and when they do they tend to keep the sound,
# above all the opening one.
ANY_SLIP, NEW_SOUND, NEW_OPENING = 3 * UNIT, 1 * UNIT, 2 * UNIT
# And for each typed letter that the word lacks altogether: slips tend to reuse the word's own.
STRAY_LETTER = UNIT // 2

_SWAP, _DOUBLE, _UNDOUBLE = (round(cost * UNIT) for cost in (SWAP, DOUBLE, UNDOUBLE))
_HUGE = 1 << 20
_LETTER, _SINGLE, _PAIR, _INSERT = range(4)
_SIDE = LONGEST_WORD + 4  # two edges, and two cells of margin so that no edit needs a range check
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

    letters: Ints  # word n is `letters[edges[n]:edges[n + 1] + 1]`
    edges: Ints
    priors: Ints  # falling
    sounds: Ints
    buckets: Ints
    entries: Ints


def spell_out(words: Sequence[str]) -> Ints:
    """The code points of the words, which must hold no `EDGE`, with one on either side of each."""
    # Writable, as it would be after pickling, or numba would compile once for each kind.
    return np.frombuffer(bytearray(f"{EDGE}{EDGE.join(words)}{EDGE}", "utf-32-le"), np.int32)


def build_index(words: Sequence[str], priors: Ints) -> Index:
    """Index one or more words. Given the commonest first, every bucket has them first too."""
    letters = spell_out(words)
    edges = np.flatnonzero(letters == _EDGE)
    keys = np.empty(len(words) * MOST_KEYS, np.int32)
    sizes = _list_keys(letters, edges, keys)
    sounds = keys[sizes.cumsum() - sizes]
    numbers = np.arange(len(words), dtype=np.int32).repeat(sizes)
    buckets = np.zeros((1 << (len(numbers) // 2).bit_length()) + 1, np.int32)
    places = keys[: len(numbers)] & len(buckets) - 2
    _sort_by_counting(places, buckets)
    entries = np.empty_like(numbers)
    entries[places] = numbers
    return Index(letters, edges, priors, sounds, buckets, entries)


@kernel
def _list_keys(letters: Ints, edges: Ints, keys: Ints) -> Ints:
    """Write all the words' keys end to end, and say how many each has."""
    sizes = np.empty_like(edges[1:])
    for n in range(len(sizes)):
        sizes[n] = _write_keys(letters[edges[n] : edges[n + 1] + 1], keys)
        keys = keys[sizes[n] :]
    return sizes


@lean_kernel
def _sort_by_counting(places: Ints, buckets: Ints) -> None:
    """Turn each entry's bucket into its place. Going backwards leaves each counter at its start."""
    for bucket in places:
        buckets[bucket] += 1
    for bucket in range(1, len(buckets)):
        buckets[bucket] += buckets[bucket - 1]
    for entry in range(len(places) - 1, -1, -1):
        bucket = places[entry]
        places[entry] = buckets[bucket] = buckets[bucket] - 1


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


@lean_kernel
def _write_keys(word: Ints, keys: Ints) -> int:
    """Write a word's keys, and say how many.

    The sound comes first; the keys from `NEAR_KEYS` on all have two letters deleted.
    """
    last = len(word) - 1
    key = 1
    first = previous = 0
    for at in range(1, last):
        sound = _sound(word[at - 1], word[at], word[at + 1], word[min(at + 2, last)])
        if sound == _X:  # k, then s
            key = key if previous == _K else _mix(key, _K)
            sound = _S
        if at == 1:
            first = sound
        if sound != _A and sound != previous:
            key = _mix(key, sound)
            previous = sound
    keys[0] = _mix(key, first) & ~FIRST_SOUND | first << 24 & FIRST_SOUND

    prefix = word[1:last][:PREFIX]
    count = 1
    for one in range(-1, len(prefix)):
        # -1 deletes nothing, so the first round gives the whole prefix and its single deletions.
        for other in range(one + 1 if one >= 0 else -1, len(prefix)):
            key = 0
            for at, letter in enumerate(prefix):
                if at != one and at != other:
                    key = _mix(key, letter)
            keys[count] = key
            count += 1
    return count


@inline
def _distance(places: Ints, length: int, word: Ints) -> tuple[int, int]:
    """The edit distance, and how many of the typed letters are nowhere in the word.

    It counts insertions, deletions, replacements and swaps, by Hyyrö's bit-vector method (2003).
    `places[letter & 255]` has a bit for each place where the typed word has that letter. Letters
    that share a cell look alike, which can only make the two counts too small.
    """
    distance = length
    rising = -1
    falling = same = before = strays = 0
    unmatched = (1 << length) - 1
    for letter in word[1:-1]:
        here = places[letter & 255]
        unmatched &= ~here
        swapped = (~same & here) << 1 & before
        same = ((here & rising) + rising ^ rising) | here | falling | swapped
        up = falling | ~(same | rising)
        down = same & rising
        distance += (up >> length - 1 & 1) - (down >> length - 1 & 1)
        up = up << 1 | 1
        rising = down << 1 | ~(same | up)
        falling = same & up
        before = here
    while unmatched:
        unmatched &= unmatched - 1
        strays += 1
    return distance, strays


@inline
def _piece(letter: int, table: EditTable) -> int:
    return table.letter_pieces[min(letter, len(table.letter_pieces) - 1)]


@lean_kernel
def _edit_cost(word: Ints, typed: Ints, table: EditTable, grid: Ints, budget: int) -> int:
    """The cheapest edits from a word to the typed one, or any number over `budget`.

    `grid[i + 2, j + 2]` is the cost up to letter i of the word and letter j of the typed one,
    where letter 0 is the opening edge. Rows and columns 0 and 1 never change. `typed[j + 2]` has
    letter j, its piece, the piece that it makes with the letter before, and its cost if inserted.
    """
    costs = table.costs
    letter_before = best_above = 0
    single_before = NOTHING
    for row, letter in enumerate(word, 2):
        single = _piece(letter, table)
        pair = table.pair_pieces[single_before, single]
        from_nothing, from_single, from_pair = costs[NOTHING], costs[single], costs[pair]
        here, above, two_above = grid[row], grid[row - 1], grid[row - 2]
        omit = min(from_single[NOTHING], _UNDOUBLE if letter == letter_before else _HUGE)
        best = left = _HUGE
        for done in range(len(typed) - 2):  # from 0, numba need not check for negative indices
            column = done + 2
            one = np.uint32(typed[column, _SINGLE])
            two = np.uint32(typed[column, _PAIR])
            replace = 0 if letter == typed[column, _LETTER] else from_single[one]
            cost = min(above[column - 1] + replace, above[column] + omit)
            if letter == typed[column - 1, _LETTER] and letter_before == typed[column, _LETTER]:
                cost = min(cost, two_above[column - 2] + _SWAP)
            if two != OTHER_PAIR:
                cost = min(
                    cost,
                    here[column - 2] + from_nothing[two],
                    above[column - 2] + from_single[two],
                    two_above[column - 2] + from_pair[two],
                )
            if pair != OTHER_PAIR:
                omit_both = two_above[column] + from_pair[NOTHING]
                cost = min(cost, omit_both, two_above[column - 1] + from_pair[one])
            here[column] = left = min(cost, left + typed[column, _INSERT])
            best = min(best, left)
        if min(best, best_above) > budget:  # an edit can step over one row, but not two
            return _HUGE
        letter_before = letter
        single_before = single
        best_above = best
    return grid[len(word) + 1, len(typed) - 1]


@kernel
def close_words(
    query: Ints, floor: int, window: int, index: Index, table: EditTable
) -> list[tuple[int, int, int]]:
    """The loss, number and cost of each word that came within `window` of the best so far.

    A word scores its prior less its cost, and must reach the `floor`. Its loss is minus its score.
    The query may be neither empty nor over `LONGEST_WORD`.
    """
    letters, edges, priors, sounds, buckets, entries = index
    cheapest = table.cheapest
    keys = np.empty(MOST_KEYS, np.int32)
    sought = keys[: _write_keys(query, keys)] & len(buckets) - 2
    for bucket in sought:  # each is a cache miss or two, and this lets them overlap
        prefetch(entries, buckets[bucket])
    length = len(query) - 2
    places = np.zeros(256, np.int64)
    for at in range(length):
        places[query[at + 1] & 255] |= 1 << at
    typed = np.zeros((length + 4, 4), np.int64)
    for column, letter in enumerate(query, 2):
        single = _piece(letter, table)
        before = typed[column - 1]
        insert = min(table.costs[NOTHING, single], _DOUBLE if letter == before[_LETTER] else _HUGE)
        typed[column] = letter, single, table.pair_pieces[before[_SINGLE], single], np.int32(insert)
    grid = np.full((_SIDE, length + 4), _HUGE)
    grid[1, 1] = 0
    visited = np.zeros(len(priors) // 64 + 1, np.int64)

    found = []
    for turn, bucket in enumerate(sought):
        # Earlier keys have led to every word that sounds alike, then to all one edit away.
        least = ANY_SLIP + NEW_SOUND + cheapest * (1 + (turn >= NEAR_KEYS)) if turn else 0
        for entry in range(buckets[bucket], buckets[bucket + 1]):
            number = entries[entry]
            budget = priors[number] - floor
            if budget < least:
                break
            if visited[number >> 6] >> (number & 63) & 1:
                continue
            visited[number >> 6] |= 1 << (number & 63)
            start = edges[number]
            stop = edges[number + 1] + 1
            if abs(stop - start - len(query)) * cheapest > budget:
                continue
            change = sounds[number] ^ keys[0]
            distance, strays = _distance(places, length, letters[start:stop])
            cost = (NEW_SOUND if change else 0) + (NEW_OPENING if change & FIRST_SOUND else 0)
            cost += STRAY_LETTER * strays
            spare = budget - cost - (ANY_SLIP if distance else 0)
            if (change and distance > FARTHEST) or distance * cheapest > spare:
                continue
            edits = _edit_cost(letters[start:stop], typed, table, grid, spare)
            cost += edits + (ANY_SLIP if edits else 0)
            if cost <= budget:
                found.append((cost - priors[number], number, cost))
                floor = max(floor, priors[number] - cost - window)
    return found


@kernel
def best_words(queries: Ints, floors: Ints, index: Index, table: EditTable) -> list[int]:
    """For each word of `spell_out`, the number of the best that reaches its floor, or -1."""
    edges = [at for at, letter in enumerate(queries) if letter == _EDGE]
    bests = []
    for i, floor in enumerate(floors):
        found = close_words(queries[edges[i] : edges[i + 1] + 1], floor, 0, index, table)
        bests.append(min(found)[1] if found else -1)
    return bests
