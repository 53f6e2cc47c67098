"""A column's cells into tokens: as words, as tags, or whole, and into pieces of words too."""

from collections.abc import Hashable, Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import ONES, Array, Bytes, Ints, frozen
from plainbayes.compiling import kernel, lean_kernel
from plainbayes.compiling.machine import load_eight_bytes, store_eight_bytes
from plainbayes.errors import CellError, CellTypeError
from plainbayes.limits import LONGEST_DOCUMENT, MOST_CHARACTERS_CUT
from plainbayes.values.column import Column, is_token_list, level_text, text_size
from plainbayes.values.strings import Strings
from plainbayes.words.disguises import Lexicon, unmasked_units
from plainbayes.words.tokenizer import Tokens, Units, alphabet, set_row, total_size, units_of

# Stands for the rest of a word, as in ‥ing. Folding turns it into dots, so no word holds one.
GAP = "‥"
_GAP_BYTES = int.from_bytes(GAP.encode(), "little")


class Cut(NamedTuple):
    """With a `separator` a cell holds tags and not words. With an empty one, it is one name."""

    ngrams: int = 1  # or 0, for no tokens but the pieces
    punctuation: bool = False
    chars: tuple[int, int] | None = None  # the shortest and longest pieces, in characters
    disguises: bool = False
    simplified: bool = False  # whether traditional Chinese characters are folded
    separator: str | None = None

    def tokens(self, cells: Strings, lexicon: Lexicon | None = None) -> Tokens:
        """With a `lexicon`, an unknown word is read as any known one that it disguises.

        >>> Cut(chars=(3, 3)).tokens(Strings.of(["Go far"])).strings.to_list()
        ['go', 'far', 'go‥', '‥go', '‥o f‥', 'fa‥', '‥far‥', '‥ar']
        """
        letters = alphabet(self.disguises, self.simplified)
        if self.separator == "":
            units = _tags(Strings.of([*map(lower_case, cells.to_list())]), "")
        elif self.separator:
            units = _tags(cells, self.separator)
        elif self.disguises:
            units = unmasked_units(cells, self.ngrams, self.punctuation, letters, lexicon)
        else:
            units = units_of(cells, self.punctuation, letters)
        if self.ngrams:
            tokens = units.runs(self.ngrams)
        else:
            tokens = Tokens(units.strings.take(slice(0)), np.zeros(len(cells.spans) + 1, np.int64))
        return _with_pieces(tokens, units.lines().spans, *self.chars) if self.chars else tokens

    def listed(self, words: list[str]) -> list[str]:
        """The tokens of a document that the user has cut up."""
        runs = range(2, self.ngrams + 1)
        pairs = [" ".join(words[i : i + n]) for n in runs for i in range(len(words) - n + 1)]
        if not self.chars:
            return words + pairs
        line = _as_tokens([[" ".join(words)]])
        pieces = _with_pieces(line, line.strings.spans, *self.chars).strings.to_list()[1:]
        return words + pairs + pieces


def lower_case(text: str) -> str:
    """Lower case that changes one character for one, wherever it stands, as any database can."""
    return text.replace("Σ", "σ").replace("İ", "i").lower()


def tokens_of(
    column: Column, rows: slice, cut: Cut, lexicon: Lexicon | None = None
) -> tuple[Tokens, Array | None]:
    """The tokens of these rows, and which rows have no document, if any."""
    if column.stored != "tokens":
        try:
            documents = column.strings(rows)
        except CellTypeError:
            pass  # token lists among strings, or a value that is refused again below
        else:
            starts, stops = documents.spans.T
            if len(too_long := np.flatnonzero(stops - starts > LONGEST_DOCUMENT)):
                problem = f"the document is longer than the limit of {LONGEST_DOCUMENT >> 20} MB."
                raise CellError(column.name, rows.start + too_long[0], problem)
            missing = starts < 0
            return cut.tokens(documents, lexicon), missing if missing.any() else None
    return tokens_of_values(column.values(rows), column.name, rows.start, cut, lexicon)


def tokens_of_values(
    values: Sequence[Any], name: Hashable, first_row: int, cut: Cut, lexicon: Lexicon | None = None
) -> tuple[Tokens, Array | None]:
    """What `tokens_of` gives, for Python values. They are mostly lists of tokens."""
    if cut.ngrams == 1 and not cut.chars and set(map(type, values)) == {list}:
        try:
            return _as_tokens(values), None
        except TypeError:  # a token that is no string
            pass
    lists = []
    missing = np.zeros(len(values), bool)
    for row, value in enumerate(values, first_row):
        if is_token_list(value):
            words = [word for token in value if (word := level_text(token, name, row))]
            lists.append(cut.listed(sorted(words) if isinstance(value, set | frozenset) else words))
        else:
            text = level_text(value, name, row)
            missing[row - first_row] = text is None
            lists.append(cut.tokens(Strings.of([text]), lexicon).strings.to_list() if text else [])
    return _as_tokens(lists), missing if missing.any() else None


def document_sizes(column: Column) -> Array:
    """Roughly how many bytes there are in some documents, evenly spaced along the column."""
    values = column.values(slice(0, len(column), len(column) // 200 + 1))
    return 16 + np.fromiter(map(text_size, values), np.int64)


def _as_tokens(documents: Sequence[Sequence[str]]) -> Tokens:
    words = Strings.of(list(chain.from_iterable(documents)))
    return Tokens(words, np.array([*accumulate(map(len, documents), initial=0)]))


def _tags(cells: Strings, separator: str) -> Units:
    spans = np.empty((total_size(cells.spans), 2), np.int64)
    bounds = np.zeros(len(cells.spans) + 1, np.int64)
    _find_tags(cells, np.frombuffer(separator.encode(), np.uint8), spans, bounds)
    return Units(Strings(cells.data, spans[: bounds[-1]]), bounds[:-1], bounds[1:], bounds)


@lean_kernel
def _find_tags(cells: Strings, separator: Bytes, spans: Ints, bounds: Ints) -> None:
    """Write the spans of the tags, less the spaces around them. Empty tags are left out."""
    data = cells.data
    count = 0
    for cell, (start, end) in enumerate(cells.spans):
        while start < end:
            stop = start if len(separator) else end
            matched = 0
            while matched < len(separator) and stop + matched < end:
                if data[stop + matched] == separator[matched]:
                    matched += 1
                else:
                    stop += 1
                    matched = 0
            if matched < len(separator):
                stop = end
            after = stop + len(separator)
            while start < stop and data[start] == 32:
                start += 1
            while start < stop and data[stop - 1] == 32:
                stop -= 1
            set_row(spans, count, (start, stop))
            count += start < stop
            start = after
        bounds[cell + 1] = count


def _with_pieces(tokens: Tokens, lines: Ints, shortest: int, longest: int) -> Tokens:
    """Each document's tokens and then the pieces of its line, which is a span of the same data."""
    data, spans = tokens.strings
    sizes = np.minimum(lines[:, 1] - lines[:, 0], 4 * MOST_CHARACTERS_CUT) + 2
    most = sizes.sum() * (longest - shortest + 1)
    text = np.empty(len(data) + most * (longest + 6) + 32, np.uint8)
    text[: len(data)] = data
    every = np.empty((len(spans) + most, 2), np.int64)
    bounds = np.zeros_like(tokens.bounds)
    written = _add_pieces(tokens, lines, shortest, longest, Strings(text, every), bounds)
    return Tokens(Strings(frozen(text[: written + 16]), every[: bounds[-1]]), bounds)


@kernel
def _add_pieces(
    tokens: Tokens, lines: Ints, shortest: int, longest: int, result: Strings, bounds: Ints
) -> int:
    """A window slides along a line that has a space at each end. Returns the bytes written.

    A space at the window's edge is left out, and any other edge gets a GAP. A window with spaces at
    both edges holds whole words, which are counted already.
    """
    text, spans = result
    written = len(tokens.strings.data)
    room = min(written, 4 * MOST_CHARACTERS_CUT)
    line = np.empty(room + 10, np.uint8)
    places = np.empty(room + 3, np.int64)  # where each character of the line starts
    count = places[0] = 0
    for document, (begin, end) in enumerate(lines):
        for token in range(tokens.bounds[document], tokens.bounds[document + 1]):
            set_row(spans, count, (tokens.strings.spans[token, 0], tokens.strings.spans[token, 1]))
            count += 1
        size = n_places = 1
        for byte in text[begin : min(end, begin + room)]:
            is_first_byte = byte >> 6 != 2
            if is_first_byte and n_places > MOST_CHARACTERS_CUT:
                break
            line[size] = byte
            places[n_places] = size
            size += 1
            n_places += is_first_byte
        line[0] = line[size] = 32
        places[n_places] = size
        places[n_places + 1] = size + 1
        for first in range(n_places + 1):
            opens = line[places[first]] == 32
            start = places[first] + opens
            for after in range(first + shortest, min(first + longest, n_places + 1) + 1):
                closes = line[places[after] - 1] == 32
                length = places[after] - closes - start
                if opens & closes:
                    continue
                spans[count, 0] = written
                store_eight_bytes(text, written, _GAP_BYTES)
                written += 0 if opens else 3
                done = 0
                while done < length:
                    store_eight_bytes(text, written + done, load_eight_bytes(line, start + done))
                    done += 8
                store_eight_bytes(text, written + length, _GAP_BYTES)
                written += length if closes else length + 3
                spans[count, 1] = written
                count += 1
        bounds[document + 1] = count
    return written


class Bags(NamedTuple):
    """Row r holds `keys[bounds[r]:bounds[r + 1]]`, each with its amount or with one for all.

    A negative key is an unknown word. `amounts` is read-only.
    """

    bounds: Ints
    keys: Ints
    amounts: Array = ONES


def joined(pieces: Sequence[Bags]) -> Bags:
    """The rows of several bags of words, one after another."""
    starts = np.cumsum([0] + [len(piece.keys) for piece in pieces])
    bounds = [piece.bounds[:-1] + start for piece, start in zip(pieces, starts, strict=False)]
    return Bags(np.concatenate([*bounds, starts[-1:]]), np.concatenate([p.keys for p in pieces]))


def drop_repeats(bags: Bags) -> None:
    """Make each key after its first in a row unknown, in place."""
    is_one = len(bags.bounds) == 2  # then NumPy would cost more than the work
    longest = len(bags.keys) if is_one else int(np.diff(bags.bounds).max(initial=1))
    _drop_repeats(bags.bounds, bags.keys, np.empty(8 << longest.bit_length(), np.int32))


@lean_kernel
def _drop_repeats(bounds: Ints, keys: Ints, seen: Ints) -> None:
    """`seen` is a hash set, of which each row clears and uses only what it needs."""
    for row in range(len(bounds) - 1):
        size = 8
        while size < 4 * (bounds[row + 1] - bounds[row]):
            size *= 2
        seen[:size] = -1
        for token in range(bounds[row], bounds[row + 1]):
            key = keys[token]
            if key >= 0:
                slot = (key * 0x9E3779B1 >> 15) & (size - 1)
                while (seen[slot] != -1) & (seen[slot] != key):
                    slot = (slot + 1) & (size - 1)
                keys[token] = -1 if seen[slot] == key else key
                seen[slot] = key
