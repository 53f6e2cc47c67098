"""Documents into tokens, with no Python object made for any token.

A document is first rewritten as its *units*: folded words, and single characters in scripts
written without spaces. One space parts two units, and none parts two neighbouring characters, so
every n-gram is simply a longer span of the same buffer.
"""

import unicodedata
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import Bytes, Ints, frozen
from plainbayes.compiling import inline, lean_kernel
from plainbayes.compiling.machine import (
    bytes_within,
    load_eight_bytes,
    lowercase,
    lowest_bit,
    store_eight_bytes,
)
from plainbayes.values.strings import Strings

# The kinds of character. A COMBINING one, such as an accent, belongs to the one before it.
INVISIBLE, COMBINING, LETTER, UNSPACED, EMOJI, PUNCTUATION, SPACE = range(1, 8)
# An entry of an alphabet's table holds, from its lowest bit: the kind; whether the character can
# be folded without its neighbours; the size of its folded form in bytes; and those, with a space.
KIND_BITS, _FOLDS_ALONE, _SIZE_SHIFT, _BYTES_SHIFT = 7, 8, 4, 8

_UNSPACED_SCRIPTS = (
    "CJK",
    "IDEOGRAPHIC",
    "HIRAGANA",
    "KATAKANA",
    "BOPOMOFO",
    "YI ",
    "THAI",
    "LAO",
    "KHMER",
    "MYANMAR",
)
# Chinese uses it all the time. Folding it to "..." would only send those texts the slow way.
_ELLIPSIS = "…"
_COMMON_CHINESE = range(0x4E00, 0xA000)  # known in advance, since a text meets thousands
# Blanks of no width become the word joiner, which is invisible, and 🅐 and 🅰 become a.
_DISGUISES = dict.fromkeys("\u200b\u115f\u1160", "\u2060") | {
    chr(a + letter): chr(ord("a") + letter) for a in (0x1F150, 0x1F170) for letter in range(26)
}


def fold(text: str) -> str:
    """Case and width folded: Unicode's NFKC with case folding.

    >>> fold("ＦＥＥ Straße")
    'fee strasse'
    """
    return _ELLIPSIS.join(
        unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", piece).casefold())
        for piece in text.split(_ELLIPSIS)
    )


def kind_of(character: str) -> int:
    """The part that a folded character plays in tokens."""
    category = unicodedata.category(character)
    name = unicodedata.name(character, "")
    if (category == "Cf" and name != "ZERO WIDTH SPACE") or name.startswith("VARIATION SELECTOR"):
        return INVISIBLE
    if category[0] == "M":
        return COMBINING
    if category[0] in "LN" or character == "_":
        return UNSPACED if name.startswith(_UNSPACED_SCRIPTS) and category != "Nd" else LETTER
    if "\u2600" <= character <= "\u27bf" or "\U0001f000" <= character <= "\U0001faff":
        return EMOJI
    return PUNCTUATION if category[0] in "PS" else SPACE


def data_lines(name: str) -> list[str]:
    """The lines of a table that `tools/build_foldings.py` wrote."""
    return (Path(__file__).parent / "data" / name).read_text("utf-8").splitlines()


class Alphabet:
    """A `table` of characters, each entered when it is first met. `changes` come after `fold`."""

    def __init__(self, changes: dict[str, str]) -> None:
        self.changes = changes
        self._translation = str.maketrans(changes)
        # Zeros cost no memory until written, and a text uses few of Unicode's 1,114,112 characters.
        self.table = np.zeros(0x110000, np.int64)
        chinese = np.frombuffer(" ".join(map(chr, _COMMON_CHINESE)).encode() + b" ", np.int32)
        self.table[_COMMON_CHINESE] = _entry(chinese.astype(np.int64), 3, UNSPACED | _FOLDS_ALONE)
        self.table[[*map(ord, changes)]] = 0
        self.enter(map(chr, range(128)))

    def fold(self, text: str) -> str:
        """The text with case and width folded, and the changes made."""
        return fold(text).translate(self._translation) if self.changes else fold(text)

    def enter(self, characters: Iterable[str]) -> None:
        """See that these characters are in the table."""
        for character in set(characters):
            if self.table[ord(character)]:
                continue
            folded = self.fold(character)
            if len(folded) != 1:
                folded, flags = character, kind_of(character)
            else:
                flags = kind_of(folded)
                if (
                    flags != COMBINING and not "\u1100" <= folded <= "\u11ff"
                ):  # Hangul forms syllables
                    flags |= _FOLDS_ALONE
            utf8 = folded.encode(errors="surrogatepass")
            self.table[ord(character)] = _entry(
                int.from_bytes(utf8 + b" ", "little"), len(utf8), flags
            )


def _entry(utf8: int | Ints, size: int, flags: int) -> int | Ints:
    return utf8 << _BYTES_SHIFT | size << _SIZE_SHIFT | flags


@cache
def alphabet(disguises: bool, simplified: bool) -> Alphabet:
    """With or without the changes for disguises, and those of traditional Chinese characters."""
    chinese = {line[0]: line[1] for line in data_lines("simplified.txt")} if simplified else {}
    return Alphabet(_DISGUISES | chinese if disguises else chinese)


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
    bounds: Ints | None = None

    def replaced(self, documents: Ints, others: "Units") -> "Units":
        """With other units for some documents. They go at the end."""
        data, spans = self.strings
        starts = self.starts.copy()
        stops = self.stops.copy()
        starts[documents] = others.starts + len(spans)
        stops[documents] = others.stops + len(spans)
        spans = np.concatenate([spans, others.strings.spans + len(data)])
        data = frozen(np.concatenate([data, others.strings.data]))
        return Units(Strings(data, spans), starts, stops)

    def lines(self) -> Strings:
        """Each document as its units, and the spaces between them."""
        data, spans = self.strings
        filled = self.stops > self.starts
        lines = np.zeros((len(filled), 2), np.int64)
        lines[filled, 0] = spans[self.starts[filled], 0]
        lines[filled, 1] = spans[self.stops[filled] - 1, 1]
        return Strings(data, lines)

    def runs(self, longest: int) -> Tokens:
        """The units, runs of up to `longest` of them, and pairs of unspaced characters."""
        if longest == 1 and self.bounds is not None:
            return Tokens(self.strings, self.bounds)
        data, spans = self.strings
        runs = np.empty((len(spans) * max(longest, 2), 2), np.int64)
        bounds = np.empty(len(self.starts) + 1, np.int64)
        _runs(spans.ravel(), self.starts, self.stops, longest, runs.ravel(), bounds)
        return Tokens(Strings(data, runs[: bounds[-1]]), bounds)


def units_of(
    documents: Strings, punctuation: bool, alphabet: Alphabet, are_folded: bool = False
) -> Units:
    """If the documents `are_folded` already, their characters must be in the alphabet.

    >>> plain = alphabet(False, False)
    >>> units_of(Strings.of(["Ｆree wifi，很好!"]), False, plain).lines().to_list()
    ['free wifi 很好']
    """
    size = total_size(documents.spans)
    text = np.empty(2 * size + 24, np.uint8)  # at worst each byte is a unit, with its space
    edges = np.empty(2 * size + 2, np.int64)
    bounds = np.empty(len(documents.spans) + 1, np.int64)
    unfolded = np.empty_like(bounds)
    written, any_touch, n_unfolded = _scan(
        *documents, alphabet.table, punctuation, (text, edges, bounds, unfolded)
    )
    text.setflags(write=False)
    # With room after the last unit, which lets a vocabulary read it in two loads.
    strings = Strings(text[: written + 16], edges[: 2 * bounds[-1]].reshape(-1, 2))
    units = Units(strings, bounds[:-1], bounds[1:], None if any_touch else bounds)
    if are_folded or not n_unfolded:
        return units
    chosen = unfolded[:n_unfolded]
    texts = documents.take(chosen).to_list()
    folded = [*map(alphabet.fold, texts)]
    alphabet.enter("".join(texts + folded))
    return units.replaced(chosen, units_of(Strings.of(folded), punctuation, alphabet, True))


@lean_kernel
def total_size(spans: Ints) -> int:
    """The bytes in some strings, and one more for each. NumPy would be slow for just one."""
    size = 0
    for i in range(len(spans)):
        size += spans[i, 1] - spans[i, 0] + 1
    return size


@inline
def set_row(array: Ints, row: int, values: tuple[int, ...]) -> None:
    """`array[row] = values`, which numba would take seconds to compile."""
    for column, value in enumerate(values):
        array[row, column] = value


@inline
def width_of(byte: int) -> int:
    """The size of the UTF-8 character that opens with this byte."""
    return 1 + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0)


@inline
def word_bytes(data: Bytes, at: int) -> int:
    """A bit for each of the next 64 bytes that is an ASCII letter, a digit or an underscore."""
    letters: int = bytes_within(data, at, 97, 122) | bytes_within(data, at, 65, 90)
    return letters | bytes_within(data, at, 48, 57) | bytes_within(data, at, 95, 95)


@inline
def code_at(data: Bytes, at: int) -> tuple[int, int]:
    """The character that starts here in UTF-8, and its width in bytes."""
    byte = int(np.int64(data[at]))
    width = width_of(byte)
    code = byte & (0xFF >> width)
    for follower in range(at + 1, min(at + width, len(data))):
        code = code << 6 | data[follower] & 0x3F
    return code, width


@lean_kernel
def _scan(
    data: Bytes, spans: Ints, table: Ints, punctuation: bool, out: tuple[Bytes, Ints, Ints, Ints]
) -> tuple[int, bool, int]:
    """Write each unit with a space after it. What continues a unit takes that space back.

    `edges` gets the units' starts and stops, by turns. `unfolded` gets the documents that have a
    new character, or one that cannot be folded alone, as in e + ´ or ß. Returns the bytes written,
    whether any units touch, and how many documents are unfolded.
    """
    text, edges, bounds, unfolded = out
    last_kept = PUNCTUATION if punctuation else EMOJI
    written = count = n_unfolded = bounds[0] = 0
    any_touch = False
    for document in range(len(spans)):
        at = spans[document, 0]
        end = spans[document, 1]
        previous = SPACE  # the kind of the last character, unless combining or invisible
        folds = _FOLDS_ALONE
        while at < end:
            if data[np.uint64(at)] < 128 and at + 72 <= len(data):
                # Up to 63 bytes of ASCII at once, with a bit for each.
                size = min(lowest_bit(bytes_within(data, at, 128, 255) | -1 << 63), end - at)
                letters = word_bytes(data, at) & ~(-1 << size)
                symbols = bytes_within(data, at, 33, 126) if punctuation else 0
                symbols &= ~(letters | -1 << size)
                firsts = letters & ~(letters << 1) | symbols
                lasts = letters & ~(letters >> 1) | symbols
                start = written
                if previous == LETTER and letters & 1:
                    count -= 2
                    written -= 1
                    start = edges[count]
                while firsts:
                    first = lowest_bit(firsts)
                    length = lowest_bit(lasts) + 1 - first
                    firsts &= firsts - 1
                    lasts &= lasts - 1
                    done = 0
                    while done < length:
                        word = lowercase(load_eight_bytes(data, at + first + done))
                        store_eight_bytes(text, written + done, word)
                        done += 8
                    written += length
                    edges[np.uint64(count)] = start
                    edges[np.uint64(count + 1)] = written
                    text[np.uint64(written)] = 32
                    count += 2
                    start = written = written + 1
                previous = PUNCTUATION if symbols >> size - 1 else SPACE
                previous = LETTER if letters >> size - 1 else previous
                at += size
                continue
            # Three bytes, as in Chinese, are the commonest by far.
            if at + 3 <= end and data[np.uint64(at)] >> 4 == 0xE:
                code = (data[np.uint64(at)] & 0x0F) << 12 | (data[np.uint64(at + 1)] & 0x3F) << 6
                code |= data[np.uint64(at + 2)] & 0x3F
                at += 3
            else:
                code, width = code_at(data, at)
                at += width
                if at > end or code >= len(table) or data[at - width] >> 6 == 2:
                    previous = LETTER if previous == LETTER else SPACE
                    continue  # not UTF-8
            entry = table[np.uint64(code)]
            folds &= entry
            kind = entry & KIND_BITS
            if kind <= LETTER:
                if kind <= INVISIBLE or (kind == COMBINING and previous > last_kept):
                    continue
                if kind == COMBINING or previous == LETTER:
                    count -= 2
                    written -= 1
                    kind = previous
                else:
                    edges[np.uint64(count)] = written
            else:
                touches = (kind == UNSPACED) & (previous == UNSPACED)
                any_touch |= touches
                written -= touches
                edges[np.uint64(count)] = written
            # Always written, and kept only if wanted: a branch would be mispredicted.
            size = entry >> _SIZE_SHIFT & 7
            store_eight_bytes(text, written, entry >> _BYTES_SHIFT)
            edges[np.uint64(count + 1)] = written + size
            count += 2 * (kind <= last_kept)
            written += (size + 1) * (kind <= last_kept)
            previous = kind
        bounds[document + 1] = count // 2
        unfolded[n_unfolded] = document
        n_unfolded += not folds
    return written, any_touch, n_unfolded


@lean_kernel
def _runs(edges: Ints, starts: Ints, stops: Ints, longest: int, runs: Ints, bounds: Ints) -> None:
    """The edges of all runs of up to `longest` units, and of any two units that touch.

    Edges are starts and stops by turns. Unsigned indices spare numba its checks for negative ones.
    """
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    written = np.uint64(0)
    bounds[0] = 0
    for document in range(len(starts)):
        end = 2 * stops[document]
        for first in range(2 * starts[document], end, 2):
            this = np.uint64(first)
            following = np.uint64(min(first + 2, end - 2))
            start = edges[this]
            stop = edges[this + one]
            is_paired = (this < following) & ((longest > 1) | (stop == edges[following]))
            # The pair is always written, and kept only if wanted: a branch would be mispredicted.
            runs[written] = runs[written + two] = start
            runs[written + one] = stop
            runs[written + three] = edges[following + one]
            written += two << np.uint64(is_paired)
            if longest > 2:
                for last in range(first + 5, min(first + 2 * longest, end), 2):
                    runs[written] = start
                    runs[written + one] = edges[last]
                    written += two
        bounds[document + 1] = written // two
