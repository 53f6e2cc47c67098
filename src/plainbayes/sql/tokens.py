"""words/cut.py and words/tokenizer.py in SQL.

Of its own knowledge of characters the engine supplies only NFC, which Unicode keeps stable.
"""

from collections.abc import Sequence
from functools import partial

from plainbayes.limits import MOST_CHARACTERS_CUT
from plainbayes.sql.engines.engine import TextEngine
from plainbayes.sql.patterns import UNASSIGNED, ascii_unit, characters, none_of, of_kinds, one_of
from plainbayes.sql.query import Query
from plainbayes.sql.syntax import Sql, call, case
from plainbayes.sql.unmasking import Unmasker, with_letters_joined
from plainbayes.words.characters import (
    EMOJI,
    INVISIBLE,
    LETTER,
    MARK,
    PUNCTUATION,
    UNSPACED,
    alphabet,
)
from plainbayes.words.cut import GAP, Cut, lower_case
from plainbayes.words.lexicon import Lexicon


def token_lists(
    query: Query, document: Sql, cut: Cut, known: Sequence[str] = (), lexicon: Lexicon | None = None
) -> Sql:
    """The list of a cell's tokens, as far as they may be among the `known`.

    The column may hold text, or lists of tokens.
    """
    engine = query.engine
    if cut.separator:
        return query.let("tokens", _tags(query, document, cut.separator))
    if cut.separator == "":
        line = query.let(
            "name", query.sql("TRIM(x, ' ')", x=_in_lower_case(query, document, known))
        )
        tokens = query.sql(engine.list_of, x=line)
    else:
        assert isinstance(engine, TextEngine)
        unmasker = Unmasker(engine, cut, known, lexicon) if lexicon and known else None
        units = _units(query, engine, document, cut, unmasker)
        tokens = _runs(query, engine, units, cut.ngrams)
        line = engine.replaced(engine.joined(units), " $", "")
    if cut.chars:
        pieces = _char_ngrams(query, line, *cut.chars)
        tokens = engine.cat(tokens, pieces) if cut.ngrams else pieces
    return query.let("tokens", tokens)


def _tags(query: Query, document: Sql, separator: str) -> Sql:
    engine = query.engine
    pieces = engine.split(query.sql(engine.as_text, x=document), separator)
    tags = engine.each(pieces, lambda tag: query.sql("NULLIF(TRIM(x, ' '), '')", x=tag))
    if not isinstance(engine, TextEngine):
        return tags
    is_list, listed = (query.sql(own, x=document) for own in (engine.is_list, engine.as_list))
    return case([(is_list, listed)], tags)


def _in_lower_case(query: Query, document: Sql, known: Sequence[str]) -> Sql:
    """A capital whose small letter the model has never seen is unknown either way."""
    engine, letters = query.engine, set("".join(known))
    every = map(chr, range(0x20000))
    capitals = [c for c in every if c.lower() != c and lower_case(c) in letters]
    pairs = [(engine.text(c), engine.text(lower_case(c))) for c in capitals]
    text = query.sql(engine.as_text, x=document)
    return engine.mapped(text, lambda character: case(pairs, character, of=character))


def _char_ngrams(query: Query, line: Sql, shortest: int, longest: int) -> Sql:
    engine, template = query.engine, "' ' || SUBSTRING(x, 1, most) || ' '"
    line = query.let("line", query.sql(template, x=line, most=MOST_CHARACTERS_CUT))

    def window(length: int, first: Sql) -> Sql:
        return query.sql(
            "CASE WHEN i + n > LENGTH(x) + 1 THEN NULL WHEN SUBSTRING(x, i, 1) = ' ' THEN CASE"
            " WHEN SUBSTRING(x, i + n - 1, 1) <> ' ' THEN SUBSTRING(x, i + 1, n - 1) || gap END"
            " WHEN SUBSTRING(x, i + n - 1, 1) = ' ' THEN gap || SUBSTRING(x, i, n - 1)"
            " ELSE gap || SUBSTRING(x, i, n) || gap END",
            x=line, i=first, n=length, gap=GAP,
        )  # fmt: skip

    firsts = query.let("firsts", query.sql(engine.one_to, x=call("LENGTH", line)))
    lists = [engine.each(firsts, partial(window, n), "place") for n in range(shortest, longest + 1)]
    return engine.cat(*[query.let("pieces", pieces) for pieces in lists])


def _runs(query: Query, engine: TextEngine, units: Sql, ngrams: int) -> Sql:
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
    lengths = range(1, max(ngrams, 2) + 1)
    return engine.cat(*[engine.each(firsts, partial(run, n), "place") for n in lengths])


def _units(
    query: Query, engine: TextEngine, document: Sql, cut: Cut, unmasker: Unmasker | None
) -> Sql:
    """Words and single characters. Each ends in a space, unless the next one touches it."""
    text, anywhere = engine.sql(engine.as_text, x=document), partial(of_kinds, engine)
    if unmasker:
        text = query.let("text", unmasker.with_signs_read(text))
    marks, singles = f"{anywhere(MARK)}*", (EMOJI, PUNCTUATION)[: 1 + cut.punctuation]
    word, character = f"{anywhere(LETTER)}{anywhere(LETTER, MARK)}*", anywhere(UNSPACED) + marks
    stretches = engine.sql(
        "CASE WHEN is_ascii THEN plain ELSE other END",
        is_ascii=engine.sql(engine.is_ascii, x=text),
        plain=engine.matches(call("LOWER", text), ascii_unit(engine, cut.punctuation)),
        other=engine.matches(
            _folded(engine, text, cut), f"{word}|(?:{character})+|{anywhere(*singles)}{marks}"
        ),
    )
    line = query.let("line", engine.sql("x || ' '", x=engine.joined(stretches, " ")))
    if cut.disguises:
        line = query.let("line", with_letters_joined(engine, line, unmasker))
    units = engine.matches(line, f"(?:{character}|[^ {anywhere(UNSPACED)[1:]}[^ ]*) ?")
    if unmasker:
        units = unmasker.with_words_read(query.let("units", units))
    template = "CASE WHEN x <> '' THEN x || ' ' END"
    listed = engine.each(
        engine.sql(engine.as_list, x=document), lambda x: engine.sql(template, x=x)
    )
    return query.let("units", case([(engine.sql(engine.is_list, x=document), listed)], units))


def _folded(engine: TextEngine, text: Sql, cut: Cut) -> Sql:
    def changed(text: Sql, changes: dict[str, str]) -> Sql:
        changing = one_of(engine, changes)
        pieces = engine.matches(text, f"{changing}|{none_of(changing)}+")
        return engine.joined(
            engine.each(pieces, lambda x: call("COALESCE", engine.looked_up(x, changes), x))
        )

    # An engine with a later Unicode might compose characters that are only spaces to us.
    text = engine.replaced(text, of_kinds(engine, UNASSIGNED), " ")
    for changes in (characters().widths, characters().cases):
        text = engine.sql(engine.composed, x=changed(text, changes))
    if changes := alphabet(cut.disguises, cut.simplified).changes:
        text = changed(text, changes)
    return engine.replaced(text, of_kinds(engine, INVISIBLE), "")
