"""The kernels that score a typed word's candidates. Scores are in `UNIT`s of log probability."""

import numpy as np

from plainbayes.base.arrays import Array, Bytes, Ints
from plainbayes.compiling import inline, kernel
from plainbayes.spelling.edits import DOUBLE, NOTHING, OTHER_PAIR, SWAP, UNDOUBLE, UNIT
from plainbayes.spelling.index import EDGE, FIRST_SOUND, MOST_KEYS, NEAR_KEYS, write_keys
from plainbayes.spelling.words import LONGEST_WORD

FARTHEST = 4  # edits, for a word that does not sound like the typed one
# Costs of the whole word: people seldom slip, and when they do they tend to keep the sound,
# above all the opening one.
ANY_SLIP, NEW_SOUND, NEW_OPENING = 3 * UNIT, 1 * UNIT, 2 * UNIT
# And for each typed letter that the word lacks altogether: slips tend to reuse the word's own.
STRAY_LETTER = UNIT // 2

_EDGE = ord(EDGE)
_SWAP, _DOUBLE, _UNDOUBLE = (round(cost * UNIT) for cost in (SWAP, DOUBLE, UNDOUBLE))
_HUGE = 1 << 20
_SIDE = LONGEST_WORD + 4  # two edges, and two cells of margin so that no edit needs a range check
_LETTER, _SINGLE, _PAIR, _EXTRA = range(4)


@inline
def _distance(places: Ints, length: int, letters: Ints, start: int, stop: int) -> tuple[int, int]:
    """The edit distance, and how many of the typed letters are nowhere in the word.

    It counts insertions, deletions, replacements and swaps, by Hyyrö's bit-vector method (2003).
    `places[letter & 255]` has a bit for each place where the typed word has that letter. Letters
    that share a cell look alike, which can only make the two counts too small.
    """
    distance, rising, falling, same, before = length, -1, 0, 0, 0
    unmatched = (1 << length) - 1
    for at in range(start + 1, stop):
        here = places[letters[np.uint64(at)] & 255]
        unmatched &= ~here
        swapped = (~same & here) << 1 & before
        same = ((here & rising) + rising ^ rising) | here | falling | swapped
        up, down = falling | ~(same | rising), same & rising
        distance += (up >> length - 1 & 1) - (down >> length - 1 & 1)
        up = up << 1 | 1
        rising, falling, before = down << 1 | ~(same | up), same & up, here
    strays = 0
    while unmatched:
        unmatched &= unmatched - 1
        strays += 1
    return distance, strays


@kernel
def _edit_cost(
    letters: Ints,
    start: int,
    stop: int,
    typed: Ints,
    width: int,
    letter_pieces: Ints,
    pair_pieces: Ints,
    costs: Bytes,
    cheapest: int,
    grid: Ints,
    budget: int,
) -> int:
    """The cheapest edits from a word to the typed one, or any number over `budget`.

    `grid[i + 2, j + 2]` is the cost up to letter i of the word and letter j of the typed one,
    where letter 0 is the opening edge. Rows and columns 0 and 1 never change.
    """
    letter_before, single_before, best_above = 0, NOTHING, 0
    for row in range(2, stop - start + 3):
        letter = letters[start + row - 2]
        single = letter_pieces[min(letter, len(letter_pieces) - 1)]
        pair = pair_pieces[single_before, single]
        omit = int(costs[single, NOTHING])
        if letter == letter_before:
            omit = min(omit, _UNDOUBLE)
        from_single, from_pair, from_nothing = costs[single], costs[pair], costs[NOTHING]
        here, above, two_above = grid[row], grid[row - 1], grid[row - 2]
        surplus = width - (stop - start + 3 - row)  # of typed letters left over the word's
        best = left = _HUGE
        for done in range(width):  # counting from 0 spares numba its checks for negative indices
            column = done + 2
            one, two = np.uint32(typed[_SINGLE, column]), np.uint32(typed[_PAIR, column])
            replace = 0 if letter == typed[_LETTER, column] else from_single[one]
            cost = min(above[column - 1] + replace, above[column] + omit)
            if letter == typed[_LETTER, column - 1] and letter_before == typed[_LETTER, column]:
                cost = min(cost, two_above[column - 2] + _SWAP)
            if two != OTHER_PAIR:
                cost = min(cost, here[column - 2] + from_nothing[two])
                cost = min(cost, above[column - 2] + from_single[two])
                cost = min(cost, two_above[column - 2] + from_pair[two])
            if pair != OTHER_PAIR:
                cost = min(cost, two_above[column] + from_pair[NOTHING])
                cost = min(cost, two_above[column - 1] + from_pair[one])
            here[column] = left = min(cost, left + typed[_EXTRA, column])
            best = min(best, left + abs(surplus - done) * cheapest)
        if min(best, best_above) > budget:  # an edit can step over one row, but not two
            return _HUGE
        letter_before, single_before, best_above = letter, single, best
    return grid[stop - start + 2, width + 1]


@kernel
def search(
    queries: Ints,
    floors: Ints,
    window: int,
    found: Array,
    prior_scores: Ints,
    letters: Ints,
    edges: Ints,
    sounds: Ints,
    buckets: Ints,
    entries: Ints,
    letter_pieces: Ints,
    pair_pieces: Ints,
    costs: Bytes,
    cheapest: int,
) -> int:
    """Find candidates for each word in `queries`, as laid out by `spell_out`.

    No word may be empty or over `LONGEST_WORD`, and `prior_scores` must fall. A candidate scores
    its prior less its cost, and must reach the query's floor. `found` gets (word, cost) rows:

    - with no `window`, each query's best in that query's row, the commoner word winning a tie;
    - with one, all that come within it of the best so far, as far as there is room.
      Returns how many there were.
    """
    keys = np.empty(MOST_KEYS, np.int32)
    spans = np.empty((MOST_KEYS, 3), np.int64)  # each bucket's start, stop and highest prior
    places = np.empty(256, np.int64)
    visited = np.empty(len(prior_scores) // 64 + 1, np.int64)
    typed = np.empty((4, _SIDE), np.int64)
    grid = np.empty((_SIDE, _SIDE), np.int64)
    for at in range(_SIDE):
        grid[0, at] = grid[1, at] = grid[at, 0] = grid[at, 1] = _HUGE
    grid[1, 1] = typed[_LETTER, 1] = typed[_SINGLE, 1] = 0
    n_found = stop = 0

    for query in range(len(floors)):
        start, stop = stop, stop + 1
        while queries[stop] != _EDGE:
            stop += 1
        length = stop - start - 1
        for at in range(len(visited)):
            visited[at] = 0
        for at in range(len(places)):
            places[at] = 0
        for at in range(length):
            places[queries[start + 1 + at] & 255] |= 1 << at
        for column in range(2, length + 4):
            letter = queries[start + column - 2]
            single = letter_pieces[min(letter, len(letter_pieces) - 1)]
            typed[_LETTER, column], typed[_SINGLE, column] = letter, single
            typed[_PAIR, column] = pair_pieces[typed[_SINGLE, column - 1], single]
            typed[_EXTRA, column] = costs[NOTHING, single]
            if letter == typed[_LETTER, column - 1]:
                typed[_EXTRA, column] = min(typed[_EXTRA, column], _DOUBLE)

        needed, best_score, best_word = floors[query], -_HUGE, -1
        n_keys = write_keys(queries, start, stop, keys)
        # Each bucket is a cache miss or two. Loops that wait on nothing let the misses overlap.
        for key in range(n_keys):
            bucket = keys[key] & len(buckets) - 2
            spans[key, 0], spans[key, 1] = buckets[bucket], buckets[bucket + 1]
        for key in range(n_keys):
            spans[key, 2] = prior_scores[entries[min(spans[key, 0], len(entries) - 1)]]
        for key in range(n_keys):
            # Earlier keys have led to every word that sounds alike, then to all one edit away.
            least = 0 if key == 0 else ANY_SLIP + NEW_SOUND + cheapest * (1 + (key >= NEAR_KEYS))
            if spans[key, 2] - needed < least:  # not even the bucket's commonest word will do
                continue
            for entry in range(spans[key, 0], spans[key, 1]):
                word = entries[entry]
                budget = prior_scores[word] - needed
                if budget < least:
                    break
                if visited[word >> 6] >> (word & 63) & 1:
                    continue
                visited[word >> 6] |= 1 << (word & 63)
                first, last = edges[word], edges[word + 1]
                if abs(last - first - 1 - length) * cheapest > budget:
                    continue
                change = sounds[word] ^ keys[0]
                cost = (NEW_SOUND if change else 0) + (NEW_OPENING if change & FIRST_SOUND else 0)
                distance, strays = _distance(places, length, letters, first, last)
                if change and distance > FARTHEST:
                    continue
                cost += STRAY_LETTER * strays
                spare = budget - cost - (ANY_SLIP if distance else 0)
                if distance * cheapest > spare:
                    continue
                edits = _edit_cost(
                    letters, first, last, typed, length + 2,
                    letter_pieces, pair_pieces, costs, cheapest, grid, spare,
                )  # fmt: skip
                cost += edits + (ANY_SLIP if edits else 0)
                if cost > budget:
                    continue
                score = prior_scores[word] - cost
                if window and n_found < len(found):
                    found[n_found, 0], found[n_found, 1] = word, cost
                n_found += 1
                if score > best_score or (score == best_score and word < best_word):
                    needed, best_score, best_word = max(needed, score - window), score, word
        if not window:
            found[query, 0] = best_word
            found[query, 1] = prior_scores[max(best_word, 0)] - best_score
    return n_found
