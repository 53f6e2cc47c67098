"""words/cut.py and words/tokenizer.py in SQL.

Of its own knowledge of characters the engine supplies only NFC, which Unicode keeps stable.
"""

from collections.abc import Sequence
from functools import partial

from plainbayes.limits import MOST_CHARACTERS_CUT
from plainbayes.sql.engines import TextEngine
from plainbayes.sql.patterns import UNASSIGNED, ascii_unit, characters, none_of, of_kinds, one_of
from plainbayes.sql.query import Query
from plainbayes.sql.syntax import Sql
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
        return query.let(_tags(query, document, cut.separator), "tokens")
    if cut.separator == "":
        line = query.let(
            query.sql("TRIM(x, ' ')", x=_in_lower_case(query, document, known)), "name"
        )
        tokens = engine.list_of(line)
    else:
        assert isinstance(engine, TextEngine)
        unmasker = Unmasker(engine, cut, known, lexicon) if lexicon and known else None
        units = _units(query, engine, document, cut, unmasker)
        tokens = _runs(query, engine, units, cut.ngrams)
        line = engine.replaced(engine.joined(units), pattern=" $", new="")
    if cut.chars:
        pieces = _char_ngrams(query, line, *cut.chars)
        tokens = engine.cat(tokens, pieces) if cut.ngrams else pieces
    return query.let(tokens, "tokens")


def _tags(query: Query, document: Sql, separator: str) -> Sql:
    engine = query.engine
    pieces = engine.split(engine.as_text(document), separator=separator)
    tags = engine.each(pieces, lambda tag: query.sql("NULLIF(TRIM(x, ' '), '')", x=tag))
    if not isinstance(engine, TextEngine):
        return tags
    is_list, listed = engine.is_list(document), engine.as_list(document)
    return engine.case([(is_list, listed)], tags)


def _in_lower_case(query: Query, document: Sql, known: Sequence[str]) -> Sql:
    """A capital whose small letter the model has never seen is unknown either way."""
    engine, letters = query.engine, set("".join(known))
    every = map(chr, range(0x20000))
    capitals = [c for c in every if c.lower() != c and lower_case(c) in letters]
    pairs = [(engine.value(c), engine.value(lower_case(c))) for c in capitals]
    text = engine.as_text(document)
    return engine.mapped(text, lambda character: engine.case(pairs, character, of=character))


def _char_ngrams(query: Query, line: Sql, shortest: int, longest: int) -> Sql:
    engine, template = query.engine, "' ' || SUBSTRING(x, 1, most) || ' '"
    line = query.let(query.sql(template, x=line, most=MOST_CHARACTERS_CUT), "line")

    def window(length: int, first: Sql) -> Sql:
        return query.sql(
            "CASE WHEN i + n > LENGTH(x) + 1 THEN NULL WHEN SUBSTRING(x, i, 1) = ' ' THEN CASE"
            " WHEN SUBSTRING(x, i + n - 1, 1) <> ' ' THEN SUBSTRING(x, i + 1, n - 1) || gap END"
            " WHEN SUBSTRING(x, i + n - 1, 1) = ' ' THEN gap || SUBSTRING(x, i, n - 1)"
            " ELSE gap || SUBSTRING(x, i, n) || gap END",
            x=line, i=first, n=length, gap=GAP,
        )  # fmt: skip

    firsts = query.let(engine.one_to(engine.call("LENGTH", line)), "firsts")
    lists = [engine.each(firsts, partial(window, n)) for n in range(shortest, longest + 1)]
    return engine.cat(*[query.let(pieces, "pieces") for pieces in lists])


def _runs(query: Query, engine: TextEngine, units: Sql, ngrams: int) -> Sql:
    def run(length: int, first: Sql) -> Sql:
        text = engine.item(units, place=first)
        for offset in range(1, length):
            unit = engine.item(units, place=query.sql("i + n", i=first, n=offset))
            text = query.sql("x || unit", x=text, unit=unit)  # NULL past the end
        if length > ngrams:  # only a pair of characters that touch
            template = "CASE WHEN unit NOT LIKE '% ' THEN x END"
            text = query.sql(template, unit=engine.item(units, place=first), x=text)
        return engine.call("REGEXP_REPLACE", text, engine.value(" $"), engine.value(""))

    firsts = query.let(engine.one_to(engine.size(units)), "firsts")
    lengths = range(1, max(ngrams, 2) + 1)
    return engine.cat(*[engine.each(firsts, partial(run, n)) for n in lengths])


def _units(
    query: Query, engine: TextEngine, document: Sql, cut: Cut, unmasker: Unmasker | None
) -> Sql:
    """Words and single characters. Each ends in a space, unless the next one touches it."""
    text, anywhere = engine.as_text(document), partial(of_kinds, engine)
    if unmasker:
        text = query.let(unmasker.with_signs_read(text), "text")
    marks, singles = f"{anywhere(MARK)}*", (EMOJI, PUNCTUATION)[: 1 + cut.punctuation]
    word, character = f"{anywhere(LETTER)}{anywhere(LETTER, MARK)}*", anywhere(UNSPACED) + marks
    stretches = engine.sql(
        "CASE WHEN is_ascii THEN plain ELSE other END",
        is_ascii=engine.is_ascii(text),
        plain=engine.matches(
            engine.call("LOWER", text), pattern=ascii_unit(engine, cut.punctuation)
        ),
        other=engine.matches(
            _folded(engine, text, cut),
            pattern=f"{word}|(?:{character})+|{anywhere(*singles)}{marks}",
        ),
    )
    line = query.let(engine.sql("x || ' '", x=engine.joined(stretches, " ")), "line")
    if cut.disguises:
        line = query.let(with_letters_joined(engine, line, unmasker), "line")
    units = engine.matches(line, pattern=f"(?:{character}|[^ {anywhere(UNSPACED)[1:]}[^ ]*) ?")
    if unmasker:
        units = unmasker.with_words_read(query.let(units, "units"))
    template = "CASE WHEN x <> '' THEN x || ' ' END"
    listed = engine.each(engine.as_list(document), lambda x: engine.sql(template, x=x))
    return query.let(engine.case([(engine.is_list(document), listed)], units), "units")


def _folded(engine: TextEngine, text: Sql, cut: Cut) -> Sql:
    def changed(text: Sql, changes: dict[str, str]) -> Sql:
        changing = one_of(engine, changes)
        pieces = engine.matches(text, pattern=f"{changing}|{none_of(changing)}+")
        return engine.joined(
            engine.each(pieces, lambda x: engine.call("COALESCE", engine.looked_up(x, changes), x))
        )

    # An engine with a later Unicode might compose characters that are only spaces to us.
    text = engine.replaced(text, pattern=of_kinds(engine, UNASSIGNED), new=" ")
    for changes in (characters().widths, characters().cases):
        text = engine.composed(changed(text, changes))
    if changes := alphabet(cut.disguises, cut.simplified).changes:
        text = changed(text, changes)
    return engine.replaced(text, pattern=of_kinds(engine, INVISIBLE), new="")
