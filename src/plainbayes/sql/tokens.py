"""columns/tokenizer.py in SQL.

The kinds of characters and their folding are written out from our own tables, so the engine's idea
of a letter or of case plays no part. All that it supplies is NFC, which Unicode keeps stable.
"""

import sys
import unicodedata
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from plainbayes.arrays import Array, Bytes
from plainbayes.columns.characters import (
    EMOJI,
    INVISIBLE,
    LETTER,
    MARK,
    PUNCTUATION,
    SPACE,
    UNSPACED,
    fold,
    kind_of,
)
from plainbayes.sql.engines.engine import ListEngine
from plainbayes.sql.query import Query
from plainbayes.sql.syntax import Sql, call

_UNASSIGNED = 0


class _Characters(NamedTuple):
    """`fold` is: replace by `widths`, NFC, replace by `cases`, NFC."""

    kinds: Bytes
    widths: dict[str, str]
    cases: dict[str, str]


def tokens(query: Query, document: Sql, ngrams: int, punctuation: bool) -> Sql:
    """The list of a document's tokens. The column may hold text, or lists of tokens."""
    engine = query.engine
    assert isinstance(engine, ListEngine)
    units = query.let("units", _units(engine, document, punctuation))

    def run(length: int, first: Sql) -> Sql:
        text = engine.item(units, first)
        for offset in range(1, length):
            unit = engine.item(units, query.sql("i + n", i=first, n=offset))
            text = query.sql("x || unit", x=text, unit=unit)  # NULL past the end
        if length > ngrams:  # only a pair of characters that touch
            template = "CASE WHEN unit NOT LIKE '% ' THEN x END"
            text = query.sql(template, unit=engine.item(units, first), x=text)
        return call("REGEXP_REPLACE", text, engine.text(" $"), engine.text(""))

    firsts = query.let("firsts", query.sql(engine.one_to, x=query.sql(engine.size, x=units)))
    runs = engine.each(firsts, partial(run, 1), "place")
    for length in range(2, max(ngrams, 2) + 1):
        runs = call("ARRAY_CAT", runs, engine.each(firsts, partial(run, length), "place"))
    return query.let("tokens", runs)


def _units(engine: ListEngine, document: Sql, punctuation: bool) -> Sql:
    """Words and single characters. Each ends in a space, unless the next one touches it."""
    text, singles = engine.sql(engine.as_text, x=document), (EMOJI, PUNCTUATION)[: 1 + punctuation]
    anywhere, in_ascii = partial(_any_of, engine, sys.maxunicode), partial(_any_of, engine, 127)

    def spaced(words: Sql) -> Sql:
        template = "CASE WHEN x <> '' THEN x || ' ' END"
        return engine.each(words, lambda word: engine.sql(template, x=word))

    plain = f"{in_ascii(LETTER)}+" + f"|{in_ascii(PUNCTUATION)}" * punctuation
    marks = f"{anywhere(MARK)}*"
    word, character = f"{anywhere(LETTER)}{anywhere(LETTER, MARK)}*", anywhere(UNSPACED) + marks
    stretches = engine.matches(
        _folded(engine, text, anywhere), f"{word}|(?:{character})+|{anywhere(*singles)}{marks}"
    )
    line = engine.sql("x || ' '", x=call("ARRAY_TO_STRING", stretches, engine.text(" ")))
    return engine.sql(
        "CASE WHEN is_list THEN listed WHEN is_ascii THEN plain ELSE other END",
        is_list=engine.sql(engine.is_list, x=document),
        listed=spaced(engine.sql(engine.as_list, x=document)),
        is_ascii=engine.sql(engine.is_ascii, x=text),
        plain=spaced(engine.matches(call("LOWER", text), plain)),
        other=engine.matches(line, f"(?:{character}|[^ {anywhere(UNSPACED)[1:]}[^ ]*) ?"),
    )


def _folded(engine: ListEngine, text: Sql, any_of: Callable[[int], str]) -> Sql:
    def replace(text: Sql, kind: int, new: str) -> Sql:
        return call("REGEXP_REPLACE", text, *map(engine.text, (any_of(kind), new, "g")))

    # An engine with a later Unicode might compose characters that are only spaces to us.
    text = replace(text, _UNASSIGNED, " ")
    for changes in (_characters().widths, _characters().cases):
        changing = _one_of(engine, np.bincount([*map(ord, changes)]) > 0)
        pieces = engine.matches(text, f"{changing}|[^{changing[1:]}+")
        changed = engine.each(pieces, partial(engine.changed, changes=changes))
        text = engine.sql(engine.composed, x=call("ARRAY_TO_STRING", changed, engine.text("")))
    return replace(text, INVISIBLE, "")


def _any_of(engine: ListEngine, last: int, *kinds: int) -> str:
    """A pattern for one character of these kinds, up to the code point `last`."""
    return _one_of(engine, np.isin(_characters().kinds[: last + 1], kinds))


def _one_of(engine: ListEngine, chosen: Array) -> str:
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)
    write = engine.code_point.format
    return f"[{''.join(f'{write(start)}-{write(stop - 1)}' for start, stop in edges.tolist())}]"


@cache
def _characters() -> _Characters:
    found = _Characters(np.full(sys.maxunicode + 1, _UNASSIGNED, np.uint8), {}, {})
    for code in range(sys.maxunicode + 1):
        character = chr(code)
        category = unicodedata.category(character)
        if category == "Cn" and code > 0x1FFFF:
            continue
        kind = kind_of(character)
        found.kinds[code] = _UNASSIGNED if category == "Cn" and kind == SPACE else kind
        narrow = unicodedata.normalize("NFKC", character)
        if narrow == character:
            if character.casefold() != character:
                found.cases[character] = unicodedata.normalize("NFKC", character.casefold())
        elif fold(character) != character:
            found.widths[character] = narrow
    return found
