"""A column of documents, raw or already cut up, as tokens."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from plainbayes.base.arrays import Array
from plainbayes.errors import CellError, CellTypeError
from plainbayes.limits import LONGEST_DOCUMENT
from plainbayes.values.column import Column
from plainbayes.values.single import is_token_list, level_text, text_size
from plainbayes.values.strings import Strings
from plainbayes.words.cut import Cut
from plainbayes.words.lexicon import Lexicon
from plainbayes.words.tokenizer import Tokens, take_as_tokens


def tokens_of(
    column: Column, rows: slice, cut: Cut, lexicon: Lexicon | None = None
) -> tuple[Tokens, Array | None]:
    """The tokens of these rows, and which rows have no document, if any."""
    if column.kind != "tokens":
        try:
            documents = column.strings(rows)
        except CellTypeError:
            pass  # token lists among strings, or a value that is refused again below
        else:
            refuse_long(documents, column.name, rows.start)
            missing = documents.spans[:, 0] < 0
            return cut.tokens(documents, lexicon), missing if missing.any() else None
    return tokens_of_values(column.values(rows), column.name, rows.start, cut, lexicon)


def tokens_of_values(
    values: Sequence[Any], name: Hashable, first_row: int, cut: Cut, lexicon: Lexicon | None = None
) -> tuple[Tokens, Array | None]:
    """The same for Python values, which are mostly token lists."""
    if cut.ngrams == 1 and not cut.chars and set(map(type, values)) == {list}:
        try:
            return take_as_tokens(values), None
        except TypeError:
            pass
    lists = [
        _token_list(value, name, row, cut, lexicon) for row, value in enumerate(values, first_row)
    ]
    missing = np.array([tokens is None for tokens in lists])
    return take_as_tokens([tokens or () for tokens in lists]), missing if missing.any() else None


def refuse_long(documents: Strings, name: Hashable, first_row: int) -> None:
    """Raise CellError for a document past the limit."""
    if len(documents.data) > LONGEST_DOCUMENT:
        long = np.flatnonzero(documents.spans[:, 1] - documents.spans[:, 0] > LONGEST_DOCUMENT)
        if len(long):
            problem = f"the document is longer than the limit of {LONGEST_DOCUMENT >> 20} MB."
            raise CellError(name, first_row + long[0], problem)


def document_sizes(column: Column) -> Array:
    """Roughly how many bytes there are in some documents, evenly spaced along the column."""
    values = column.values(slice(0, len(column), len(column) // 200 + 1))
    return 16 + np.fromiter(map(text_size, values), np.int64, len(values))


def _token_list(
    value: Any, name: Hashable, row: int, cut: Cut, lexicon: Lexicon | None
) -> list[str] | None:
    if not is_token_list(value):
        text = level_text(value, name, row)
        return None if text is None else cut.tokens(Strings.of([text]), lexicon).strings.to_list()
    words = [word for token in value if (word := level_text(token, name, row))]
    return cut.listed(sorted(words) if isinstance(value, set | frozenset) else words)
