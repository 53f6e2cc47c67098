"""Our own tables of characters as regular expressions, so that the engine's play no part."""

import sys
import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Bytes
from plainbayes.sql.engines import TextEngine
from plainbayes.words.characters import LETTER, PUNCTUATION, SPACE, fold, kind_of

UNASSIGNED = 0


class Characters(NamedTuple):
    """`fold` is: replace by `widths`, NFC, replace by `cases`, NFC."""

    kinds: Bytes
    widths: dict[str, str]
    cases: dict[str, str]


def of_kinds(engine: TextEngine, *kinds: int, last: int = sys.maxunicode, but: str = "") -> str:
    """A pattern for one character of these kinds, up to the code point `last`."""
    chosen = np.isin(characters().kinds[: last + 1], kinds)
    chosen[[*map(ord, but)]] = False
    return _ranges(engine, chosen)


def ascii_unit(engine: TextEngine, punctuation: bool) -> str:
    """A pattern for a word of ASCII, or for a mark too."""
    word, mark = (of_kinds(engine, kind, last=127) for kind in (LETTER, PUNCTUATION))
    return f"{word}+" + f"|{mark}" * punctuation


def one_of(engine: TextEngine, some: Iterable[str]) -> str:
    """A pattern for one of these characters."""
    return _ranges(engine, np.bincount([*map(ord, some)]) > 0)


def none_of(pattern: str) -> str:
    """The opposite of such a pattern."""
    return f"[^{pattern[1:]}"


def _ranges(engine: TextEngine, chosen: Array) -> str:
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)
    write = engine.code_point.format
    return f"[{''.join(f'{write(start)}-{write(stop - 1)}' for start, stop in edges.tolist())}]"


@cache
def characters() -> Characters:
    """The kind of every character, and what folding changes."""
    found = Characters(np.full(sys.maxunicode + 1, UNASSIGNED, np.uint8), {}, {})
    for code in range(sys.maxunicode + 1):
        character = chr(code)
        category = unicodedata.category(character)
        if category == "Cn" and code > 0x1FFFF:
            continue
        kind = kind_of(character)
        found.kinds[code] = UNASSIGNED if category == "Cn" and kind == SPACE else kind
        narrow = unicodedata.normalize("NFKC", character)
        if narrow == character:
            if character.casefold() != character:
                found.cases[character] = unicodedata.normalize("NFKC", character.casefold())
        elif fold(character) != character:
            found.widths[character] = narrow
    return found
