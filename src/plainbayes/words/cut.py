"""The ways to cut a cell into tokens: as words, as tags, or not at all, and into characters too."""

from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import Bytes, Ints, frozen
from plainbayes.compiling import lean_kernel
from plainbayes.compiling.machine import load_eight_bytes, store_eight_bytes
from plainbayes.limits import MOST_CHARACTERS_CUT
from plainbayes.values.strings import Strings
from plainbayes.words.characters import alphabet
from plainbayes.words.disguises import unmasked_units
from plainbayes.words.lexicon import Lexicon
from plainbayes.words.tokenizer import Tokens, Units, take_as_tokens, units_of

# Stands for the rest of a word, as in ‥ing. Folding turns it into dots, so no word holds one.
GAP = "‥"
_GAP_BYTES = int.from_bytes(GAP.encode(), "little")


class Cut(NamedTuple):
    """With a `separator` a cell holds tags and not words. With an empty one, it is one name."""

    ngrams: int = 1  # or 0, for no tokens but the pieces
    punctuation: bool = False
    chars: tuple[int, int] | None = None  # the shortest and longest n-grams of characters
    disguises: bool = False
    simplified: bool = False  # whether traditional Chinese characters are folded
    separator: str | None = None

    def tokens(self, cells: Strings, lexicon: Lexicon | None = None) -> Tokens:
        """With a `lexicon`, an unknown word is read as any known one that it disguises.

        >>> Cut(chars=(3, 3)).tokens(Strings.of(["Go far"])).strings.to_list()
        ['go', 'far', 'go‥', '‥go', '‥o f‥', 'fa‥', '‥far‥', '‥ar']
        """
        letters = alphabet(self.disguises, self.simplified)
        if self.separator is not None:
            units = _tags(cells if self.separator else _in_lower_case(cells), self.separator)
        elif self.disguises:
            units = unmasked_units(cells, self.ngrams, self.punctuation, letters, lexicon)
        else:
            units = units_of(cells, self.punctuation, letters)
        if self.ngrams:
            tokens = units.runs(self.ngrams)
        else:
            tokens = Tokens(units.strings.take(slice(0)), np.zeros(len(cells.spans) + 1, np.int64))
        return _with_char_ngrams(tokens, units.lines(), self.chars) if self.chars else tokens

    def listed(self, words: list[str]) -> list[str]:
        """The tokens of a document that the user has cut up."""
        runs = range(2, self.ngrams + 1)
        pairs = [" ".join(words[i : i + n]) for n in runs for i in range(len(words) - n + 1)]
        if not self.chars:
            return words + pairs
        line = take_as_tokens([[" ".join(words)]])
        pieces = _with_char_ngrams(line, line.strings, self.chars).strings.to_list()[1:]
        return words + pairs + pieces


def lower_case(text: str) -> str:
    """One character for one, wherever it stands, which any database can do."""
    return text.replace("Σ", "σ").replace("İ", "i").lower()


def _in_lower_case(cells: Strings) -> Strings:
    return Strings.of([*map(lower_case, cells.to_list())])


def _tags(cells: Strings, separator: str) -> Units:
    mark = np.frombuffer(separator.encode(), np.uint8)
    most = len(cells.spans) + (
        (cells.spans[:, 1] - cells.spans[:, 0]).sum() // len(mark) if separator else 0
    )
    spans, bounds = np.empty((most, 2), np.int64), np.empty(len(cells.spans) + 1, np.int64)
    _find_tags(*cells, mark, spans, bounds)
    return Units(Strings(cells.data, spans[: bounds[-1]]), bounds[:-1], bounds[1:], bounds)


def _with_char_ngrams(tokens: Tokens, lines: Strings, chars: tuple[int, int]) -> Tokens:
    """Each document's tokens and then the n-grams of its line, which is in the same buffer."""
    (data, spans), (shortest, longest) = tokens.strings, chars
    sizes = np.minimum(lines.spans[:, 1] - lines.spans[:, 0], 4 * MOST_CHARACTERS_CUT) + 2
    most = int(sizes.sum()) * (longest - shortest + 1)
    out = np.empty(len(data) + most * (longest + 6) + 32, np.uint8)
    out[: len(data)] = data
    every, bounds = np.empty((len(spans) + most, 2), np.int64), np.empty_like(tokens.bounds)
    room = sizes.max(initial=0)
    line, places = np.empty(room + 8, np.uint8), np.empty(room + 1, np.int64)
    written = _add_char_ngrams(
        spans, tokens.bounds, lines.spans, shortest, longest,
        line, places, out, len(data), every, bounds,
    )  # fmt: skip
    return Tokens(Strings(frozen(out[: written + 16]), every[: bounds[-1]]), bounds)


@lean_kernel
def _find_tags(data: Bytes, cells: Ints, mark: Bytes, spans: Ints, bounds: Ints) -> None:
    count = bounds[0] = 0
    for cell in range(len(cells)):
        start, end = cells[cell, 0], cells[cell, 1]
        while start <= end:
            stop, matched = start if len(mark) else end, 0
            while matched < len(mark) and stop + matched < end:
                is_same = data[stop + matched] == mark[matched]
                stop, matched = stop + 1 - is_same, (matched + 1) * is_same
            stop = stop if matched == len(mark) else end
            first, last, start = start, stop, stop + max(len(mark), 1)
            while first < last and data[first] == 32:
                first += 1
            while first < last and data[last - 1] == 32:
                last -= 1
            spans[count, 0], spans[count, 1] = first, last
            count += first < last
        bounds[cell + 1] = count


@lean_kernel
def _add_char_ngrams(
    spans: Ints, old_bounds: Ints, lines: Ints, shortest: int, longest: int,
    line: Bytes, places: Ints, out: Bytes, written: int, every: Ints, bounds: Ints,
) -> int:  # fmt: skip
    """A window slides along a line that has a space at each end.

    A space at the window's edge is left out, and any other edge gets a GAP. A window with spaces at
    both edges holds whole words, which are counted already.
    """
    count = bounds[0] = 0
    for document in range(len(lines)):
        for token in range(old_bounds[document], old_bounds[document + 1]):
            every[count, 0], every[count, 1] = spans[token, 0], spans[token, 1]
            count += 1
        line[0], places[0], size, n_places = 32, 0, 1, 1
        for at in range(lines[document, 0], lines[document, 1]):
            is_first_byte = out[at] & 0xC0 != 0x80
            if (is_first_byte and n_places > MOST_CHARACTERS_CUT) or size > len(places) - 3:
                break
            line[size], places[n_places] = out[at], size
            size, n_places = size + 1, n_places + is_first_byte
        line[size], places[n_places], places[n_places + 1] = 32, size, size + 1
        for first in range(n_places + 1):
            opens = line[places[first]] == 32
            start = places[first] + opens
            for after in range(first + shortest, min(first + longest, n_places + 1) + 1):
                closes = line[places[after] - 1] == 32
                length = places[after] - closes - start
                if opens & closes:
                    continue
                every[count, 0] = written
                store_eight_bytes(out, written, _GAP_BYTES)
                written += 3 * (not opens)
                eight = 0
                while eight < length:
                    store_eight_bytes(out, written + eight, load_eight_bytes(line, start + eight))
                    eight += 8
                store_eight_bytes(out, written + length, _GAP_BYTES)
                written += length + 3 * (not closes)
                every[count, 1], count = written, count + 1
        bounds[document + 1] = count
    return written
