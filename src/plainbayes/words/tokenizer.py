"""Documents into tokens, with no Python object made for any token.

A document is first rewritten as its *units*: folded words, and single characters in scripts
written without spaces. One space parts two units, and none parts two neighbouring characters, so
every n-gram is simply a longer span of the same buffer.
"""

from collections.abc import Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import Bytes, Ints, frozen
from plainbayes.compiling import lean_kernel
from plainbayes.compiling.machine import (
    bytes_within,
    load_eight_bytes,
    lowercase,
    lowest_bit,
    store_eight_bytes,
)
from plainbayes.values.strings import Strings
from plainbayes.words.characters import (
    EMOJI,
    FOLDED_SHIFT,
    INVISIBLE,
    KIND_BITS,
    LETTER,
    MARK,
    NEEDS_CONTEXT,
    PLAIN,
    PUNCTUATION,
    SPACE,
    UNSPACED,
    Alphabet,
)

_NEEDS_FOLDING, _HAS_NEIGHBOURS = 1, 2


class Tokens(NamedTuple):
    """Document d holds the tokens `bounds[d]:bounds[d + 1]` of `strings`."""

    strings: Strings
    bounds: Ints


class Units(NamedTuple):
    """Document d holds the units `starts[d]:stops[d]` of `strings`.

    `bounds` says the same, if the documents lie in order and no two units touch.
    """

    strings: Strings
    starts: Ints
    stops: Ints
    bounds: Ints | None

    def replaced(self, documents: Ints, others: "Units") -> "Units":
        """With other units for some documents. They go at the end."""
        (data, spans), starts, stops = self.strings, self.starts.copy(), self.stops.copy()
        starts[documents], stops[documents] = others.starts + len(spans), others.stops + len(spans)
        spans = np.concatenate([spans, others.strings.spans + len(data)])
        data = frozen(np.concatenate([data, others.strings.data]))
        return Units(Strings(data, spans), starts, stops, None)

    def lines(self) -> Strings:
        """Each document as its units, and the spaces between them."""
        (data, spans), some = self.strings, self.stops > self.starts
        lines = np.zeros((len(some), 2), np.int64)
        lines[some, 0], lines[some, 1] = spans[self.starts[some], 0], spans[self.stops[some] - 1, 1]
        return Strings(data, lines)

    def runs(self, ngrams: int) -> Tokens:
        """The units, runs of up to `ngrams` of them, and pairs of unspaced characters."""
        if ngrams == 1 and self.bounds is not None:
            return Tokens(self.strings, self.bounds)
        data, spans = self.strings
        runs = np.empty(2 * len(spans) * max(ngrams, 2), np.int64)
        bounds = np.empty(len(self.starts) + 1, np.int64)
        _runs(spans.ravel(), self.starts, self.stops, ngrams, runs, bounds)
        return Tokens(Strings(data, runs[: 2 * bounds[-1]].reshape(-1, 2)), bounds)


def tokenize(documents: Strings, ngrams: int = 1, punctuation: bool = False) -> Tokens:
    """Each document's units, runs of up to `ngrams` of them, and pairs of unspaced characters.

    >>> tokenize(Strings.of(["Ｆree wifi，很好!"])).strings.to_list()
    ['free', 'wifi', '很', '很好', '好']
    """
    return units_of(documents, punctuation, PLAIN).runs(ngrams)


def units_of(
    documents: Strings, punctuation: bool, alphabet: Alphabet, are_folded: bool = False
) -> Units:
    """If the documents `are_folded` already, their characters must be in the alphabet."""
    data, spans = documents
    n = len(spans)
    length = n + int(spans[0, 1] - spans[0, 0] if n == 1 else (spans[:, 1] - spans[:, 0]).sum())
    out = np.empty(2 * length + 24, np.uint8)  # at worst each byte is a unit, with its space
    edges, bounds = np.empty(2 * length + 2, np.int64), np.empty(n + 1, np.int64)
    notes = np.empty(n, np.uint8)
    written, n_edges, noted = _scan(
        data, spans, alphabet.table, punctuation, out, edges, bounds, notes
    )
    out.setflags(write=False)
    # With room after the last unit, which lets a vocabulary read it in two loads.
    strings = Strings(out[: written + 16], edges[:n_edges].reshape(-1, 2))
    units = Units(strings, bounds[:-1], bounds[1:], None if noted else bounds)
    if are_folded or not noted & _NEEDS_FOLDING:
        return units
    # One character at a time would not do, as in e + ´ or ß, or one is new.
    chosen = np.flatnonzero(notes & _NEEDS_FOLDING)
    texts = documents.take(chosen).to_list()
    folded = [*map(alphabet.fold, texts)]
    alphabet.enter("".join(texts + folded))
    return units.replaced(chosen, units_of(Strings.of(folded), punctuation, alphabet, True))


def take_as_tokens(documents: Sequence[Sequence[str]]) -> Tokens:
    """Documents that the user has cut up. A token that is no string raises TypeError."""
    words = Strings.of(list(chain.from_iterable(documents)))
    return Tokens(words, np.array([*accumulate(map(len, documents), initial=0)]))


@lean_kernel
def _scan(
    data: Bytes, spans: Ints, table: Ints, punctuation: bool,
    out: Bytes, edges: Ints, bounds: Ints, notes: Bytes,
) -> tuple[int, int, int]:  # fmt: skip
    """`edges` gets where units start and end in `out`, by turns. Returns how much of each is used.

    Two quick loops take ASCII and plain Chinese. What follows them can take any character.
    """
    written = n_edges = noted = bounds[0] = 0
    for document in range(len(spans)):
        at, end = spans[document, 0], spans[document, 1]
        in_word = note = last_kind = 0
        after_single = -1  # where the last one-character unit ended in `data`
        while at < end:
            if data[np.uint64(at)] < 128 and at + 72 <= len(data):  # 63 bytes, a word at a time
                letters = bytes_within(data, at, 97, 122) | bytes_within(data, at, 65, 90)
                letters |= bytes_within(data, at, 48, 57) | bytes_within(data, at, 95, 95)
                marks = bytes_within(data, at, 33, 126) & ~letters if punctuation else 0
                size = min(lowest_bit(bytes_within(data, at, 128, 255) | -1 << 63), end - at)
                letters &= ~(-1 << size)
                marks &= ~(-1 << size)
                firsts = letters & ~(letters << 1) | marks | in_word
                lasts = letters & ~(letters >> 1) | marks
                if in_word and not letters & 1:
                    edges[n_edges], out[written] = written, 32
                    n_edges, written, in_word = n_edges + 1, written + 1, 0
                    firsts ^= 1 & ~marks
                while firsts:
                    first, stop = lowest_bit(firsts), lowest_bit(lasts) + 1
                    firsts, lasts = firsts & firsts - 1, lasts & lasts - 1
                    edges[np.uint64(n_edges)], n_edges = written, n_edges + 1 - in_word
                    eight = 0
                    while eight < stop - first:
                        word = lowercase(load_eight_bytes(data, at + first + eight))
                        store_eight_bytes(out, written + eight, word)
                        eight += 8
                    written += stop - first
                    edges[np.uint64(n_edges)], out[np.uint64(written)] = written, 32
                    n_edges, written, in_word = n_edges + 1, written + 1, 0
                if letters >> size - 1 & 1:  # the last word may go on
                    n_edges, written, in_word = n_edges - 1, written - 1, 1
                at += size
                if marks >> size - 1 & 1:
                    after_single, last_kind = at, PUNCTUATION
                continue
            while at + 3 <= end and not in_word:  # three bytes, folding to themselves or to nothing
                a, b, c = data[np.uint64(at)], data[np.uint64(at + 1)], data[np.uint64(at + 2)]
                code = np.int64(a & 0x0F) << 12 | np.int64(b & 0x3F) << 6 | np.int64(c & 0x3F)
                entry = table[np.uint64(code)]
                kept = entry == code << FOLDED_SHIFT | UNSPACED
                dropped = entry & (NEEDS_CONTEXT | KIND_BITS) == (
                    SPACE if punctuation else PUNCTUATION
                )
                if (a >> 4 != 0xE) | ~(kept | dropped):
                    break
                # Without branches, which the marks between phrases would mispredict.
                touches = (after_single == at) & (last_kind == UNSPACED) & kept
                written -= touches
                note |= _HAS_NEIGHBOURS * touches
                out[np.uint64(written)], out[np.uint64(written + 1)] = a, b
                out[np.uint64(written + 2)], out[np.uint64(written + 3)] = c, 32
                edges[np.uint64(n_edges)], edges[np.uint64(n_edges + 1)] = written, written + 3
                n_edges, written, at = n_edges + 2 * kept, written + 4 * kept, at + 3
                after_single, last_kind = at * kept - 1 + kept, UNSPACED
            if at == end or (data[at] < 128 and at + 72 <= len(data)):
                continue
            byte = np.int64(data[at])
            width = 1 + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0)
            code = byte & (0xFF >> width)
            for follower in range(at + 1, min(at + width, end)):
                code = code << 6 | data[follower] & 0x3F
            touching = after_single == at
            at += width
            if at > end or code >= len(table) or 0x80 <= byte < 0xC0:
                continue  # not UTF-8
            entry = table[code]
            kind, code = entry & KIND_BITS, entry >> FOLDED_SHIFT
            note |= _NEEDS_FOLDING * ((entry == 0) | (entry & NEEDS_CONTEXT > 0))
            if kind == INVISIBLE or (kind == MARK and not (in_word or touching)):
                after_single = at if touching else -1
                continue
            if in_word and kind != LETTER and kind != MARK:
                edges[n_edges], out[written] = written, 32
                n_edges, written, in_word = n_edges + 1, written + 1, 0
            if kind == MARK:
                if not in_word:  # reopen the character that it belongs to
                    n_edges, written = n_edges - 1, written - 1
            elif LETTER <= kind <= (PUNCTUATION if punctuation else EMOJI):
                if kind == UNSPACED and last_kind == UNSPACED and touching:
                    written -= 1
                    note |= _HAS_NEIGHBOURS
                edges[n_edges] = written
                n_edges += 1 - in_word
                in_word, last_kind = int(kind == LETTER), kind
            else:
                continue
            followers = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
            lead = 0xFF80 >> followers & 0xFF if followers else 0
            out[written] = lead | code >> 6 * followers
            for follower in range(1, followers + 1):
                out[written + follower] = 0x80 | code >> 6 * (followers - follower) & 0x3F
            written += followers + 1
            if not in_word:
                edges[n_edges], out[written] = written, 32
                n_edges, written, after_single = n_edges + 1, written + 1, at
        edges[n_edges], out[written] = written, 32
        n_edges, written = n_edges + in_word, written + in_word
        bounds[document + 1], notes[document] = n_edges // 2, note
        noted |= note
    return written, n_edges, noted


@lean_kernel
def _runs(edges: Ints, starts: Ints, stops: Ints, longest: int, runs: Ints, bounds: Ints) -> None:
    """The edges of all runs of up to `longest` units, and of any two units that touch."""
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    written = np.uint64(0)
    bounds[0] = 0
    for document in range(len(starts)):
        end = 2 * stops[document]
        for first in range(2 * starts[document], end, 2):
            own, after = np.uint64(first), np.uint64(min(first + 2, end - 2))
            start, stop = edges[own], edges[own + one]
            paired = (own < after) & ((longest > 1) | (stop == edges[after]))
            # The pair is always written, and kept only if wanted: a branch would be mispredicted.
            runs[written], runs[written + one] = start, stop
            runs[written + two], runs[written + three] = start, edges[after + one]
            written += two << np.uint64(paired)
            if longest > 2:
                for last in range(first + 5, min(first + 2 * longest, end), 2):
                    runs[written], runs[written + one] = start, edges[last]
                    written += two
        bounds[document + 1] = written // two
