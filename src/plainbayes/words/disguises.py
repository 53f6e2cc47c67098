"""The units of documents whose words may be disguised.

Letters that were parted, as in "f r e e" or "f.r.e.e", are always joined. The rest needs a lexicon,
so it is done in predicting and never in counting. It changes only what the model does not know,
or knows less well, so clean text is read as it was counted.
"""

from itertools import groupby

import numpy as np

from plainbayes.base.arrays import Bytes, Ints
from plainbayes.compiling import inline, lean_kernel
from plainbayes.compiling.machine import bytes_within, lowest_bit
from plainbayes.values.strings import Strings
from plainbayes.words.characters import (
    EMOJI,
    KIND_BITS,
    LETTER,
    PUNCTUATION,
    UNSPACED,
    Alphabet,
)
from plainbayes.words.lexicon import FEWEST_PARTED, Lexicon, code_at
from plainbayes.words.tokenizer import Units, units_of

MOST_MARKS_BETWEEN = 2
# The signs that stand for letters. Any other mark, and !, may not be the last of a word.
SIGNS = "@$|+!"
_OUTSIDE, _MARK, _OPENING_SIGN, _SIGN, _ALPHANUMERIC = range(5)
_ROLES = np.zeros(256, np.uint8)
_ROLES[33:127] = [_ALPHANUMERIC if chr(byte).isalnum() else _MARK for byte in range(33, 127)]
_ROLES[[*SIGNS.encode()]], _ROLES[ord("!")], _ROLES[ord("'")] = _SIGN, _OPENING_SIGN, _OUTSIDE


def unmasked_units(
    documents: Strings, ngrams: int, punctuation: bool, alphabet: Alphabet, lexicon: Lexicon | None
) -> Units:
    """As `units_of`, but with the disguises taken off."""

    def rewritten(units: Units, edits: Ints, words: Strings) -> Units:
        alphabet.enter("".join(words.to_list()))
        chosen, lines = _edited(units.lines(), edits, words)
        return units.replaced(chosen, units_of(lines, punctuation, alphabet, are_folded=True))

    if lexicon:
        documents = _with_signs_read(documents, min(ngrams, 2), punctuation, alphabet, lexicon)
    units = units_of(documents, punctuation, alphabet)
    data, spans = units.strings
    edits, letters = np.empty((len(spans) // FEWEST_PARTED, 5), np.int64), np.empty_like(data)
    if n := _find_parted(data, spans, units.starts, units.stops, alphabet.table, letters, edits):
        runs = Strings(letters, edits[:n, 3:].copy())
        units = rewritten(units, edits[:n, :3], lexicon.parted(runs) if lexicon else runs)
    if lexicon:
        positions, words = lexicon.disguised(units.strings)
        if len(positions):
            owners = _owners(units, positions)
            edits = np.column_stack([owners, units.strings.spans[positions]])[owners >= 0]
            units = rewritten(units, edits, words.take(owners >= 0))
    return units


def _owners(units: Units, positions: Ints) -> Ints:
    """The document that each of these units is in; -1 for one that was replaced."""
    order = np.lexsort((units.stops, units.starts))
    owners = order[np.searchsorted(units.starts[order], positions, "right") - 1]
    is_inside = (units.starts[owners] <= positions) & (positions < units.stops[owners])
    return np.where(is_inside, owners, -1)


def _with_signs_read(
    documents: Strings, ngrams: int, punctuation: bool, alphabet: Alphabet, lexicon: Lexicon
) -> Strings:
    """With "cash" for "ca$h" or "ca-sh", if that word is commoner than one of their tokens."""
    data, spans = documents
    edits = np.empty(((spans[:, 1] - spans[:, 0]).sum() // 2 + 1, 3), np.int64)
    if not (n := _find_signed(data, spans, edits)):
        return documents
    positions, words = lexicon.disguised(Strings(data, edits[:n, 1:].copy()))
    if not len(edits := edits[positions]):
        return documents
    pieces = units_of(Strings(data, edits[:, 1:].copy()), punctuation, alphabet)
    tokens, bounds = pieces.runs(ngrams)
    rarest = np.minimum.reduceat(lexicon.frequencies_of(tokens), bounds[:-1])
    is_likelier = lexicon.frequencies_of(words) > rarest
    chosen, texts = _edited(documents, edits[is_likelier], words.take(is_likelier))
    if not len(chosen):
        return documents
    text, lengths = documents.packed()  # their buffer may be a whole column's
    return Strings.from_offsets(text, np.append(0, lengths.cumsum())).replaced(
        chosen, texts.to_list()
    )


def _edited(documents: Strings, edits: Ints, words: Strings) -> tuple[Ints, Strings]:
    """The documents that change, and their new texts. An edit is a document, a start and a stop."""
    old, new = documents.data.data, words.data.data
    chosen, texts = [], []
    for document, own in groupby(np.hstack([edits, words.spans]).tolist(), lambda edit: edit[0]):
        (at, end), pieces = documents.spans[document].tolist(), list[memoryview]()
        for _, start, stop, first, last in own:
            pieces += old[at:start], new[first:last]
            at = stop
        chosen.append(document)
        texts.append(b"".join([*pieces, old[at:end]]))
    offsets = np.cumsum([0, *map(len, texts)])
    data = np.frombuffer(b"".join(texts), np.uint8)
    return np.array(chosen, np.int64), Strings.from_offsets(data, offsets)


@inline
def _trimmed(data: Bytes, start: int, stop: int) -> tuple[int, int]:
    while start < stop and _ROLES[data[start]] < _OPENING_SIGN:
        start += 1
    while start < stop and _ROLES[data[stop - 1]] < _SIGN:
        stop -= 1
    return start, stop


@lean_kernel
def _find_signed(data: Bytes, spans: Ints, edits: Ints) -> int:
    """Stretches of ASCII with signs for letters, or else with other marks between letters."""
    count = 0
    for document in range(len(spans)):
        at = begin = spans[document, 0]
        end = spans[document, 1]
        while at < end:
            if at + 64 <= len(data):  # on to the next mark, unless it is followed by a space
                marks = bytes_within(data, at, 33, 47) | bytes_within(data, at, 58, 64)
                marks |= bytes_within(data, at, 91, 96) | bytes_within(data, at, 123, 126)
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
            for place in range(start, last):
                has_sign |= _MARK < _ROLES[data[place]] < _ALPHANUMERIC
            while start < last:
                after = start if has_sign else last
                while after < last and _ROLES[data[after]] != _MARK:
                    after += 1
                (first, stop), start = _trimmed(data, start, after), after + 1
                has_mark = has_neighbours = was_letter = False
                for place in range(first, stop):
                    role = _ROLES[data[place]]
                    has_mark |= role != _ALPHANUMERIC and data[place] != 95  # _ is in words
                    has_neighbours |= was_letter and role > _MARK  # else they are parted letters
                    was_letter = role > _MARK
                edits[count, 0], edits[count, 1], edits[count, 2] = document, first, stop
                count += has_mark and has_neighbours
    return count


@inline
def _lone_kind(data: Bytes, spans: Ints, unit: int, table: Ints) -> int:
    """The kind of a unit that is one character, touches no other and is no digit; else 0."""
    start, stop = spans[unit, 0], spans[unit, 1]
    code, width = code_at(data, start)
    touches = data[stop] != 32 or (unit > 0 and spans[unit - 1, 1] == start)
    is_alone = start + width == stop and not touches
    kind = table[code] & KIND_BITS if is_alone and not (48 <= code <= 57 or code == 95) else 0
    return PUNCTUATION if kind == EMOJI else kind


@lean_kernel
def _find_parted(
    data: Bytes, spans: Ints, starts: Ints, stops: Ints, table: Ints, letters: Bytes, edits: Ints
) -> int:
    """Runs of lone letters with marks between each two, or with none between any.

    Each gets an edit, and then where its letters start and stop in `letters`.
    """
    count = written = 0
    for document in range(len(starts)):
        first, end = starts[document], stops[document]
        while first + FEWEST_PARTED <= end:
            # Most text fails here: the fourth unit too would be one character, between spaces.
            start, stop = spans[np.uint64(first + 3), 0], spans[np.uint64(first + 3), 1]
            byte = data[np.uint64(start)]
            width = 1 + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0)
            if (stop - start > width) | (data[np.uint64(stop)] != 32):
                first += FEWEST_PARTED
                continue
            kind = _lone_kind(data, spans, first, table)
            last, n_letters, has_marks, joined = first, 0, False, written
            unit = first
            while kind in (LETTER, UNSPACED) and _lone_kind(data, spans, unit, table) == kind:
                for at in range(spans[unit, 0], spans[unit, 1]):
                    letters[joined], joined = data[at], joined + 1
                last, unit, n_letters = unit, unit + 1, n_letters + 1
                while unit < end and _lone_kind(data, spans, unit, table) == PUNCTUATION:
                    unit += 1
                n_marks = unit - last - 1
                has_marks = n_marks > 0 if n_letters == 1 else has_marks
                if unit == end or n_marks > MOST_MARKS_BETWEEN or has_marks != (n_marks > 0):
                    break
            if n_letters < FEWEST_PARTED:
                first += 1
                continue
            edits[count, 0], edits[count, 1], edits[count, 2] = (
                document,
                spans[first, 0],
                spans[last, 1],
            )
            edits[count, 3], edits[count, 4] = written, joined
            count, written, first = count + 1, joined, last + 1
    return count
