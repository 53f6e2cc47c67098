"""How a query cuts text into tokens, and reads disguises, as the package `words` does.

The query carries our own tables of characters. Of its own knowledge of them the engine supplies
only NFC, which Unicode keeps stable.
"""

import re
import string
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import groupby

import numpy as np

from plainbayes.base.arrays import Array
from plainbayes.limits import MOST_CHARACTERS_CUT
from plainbayes.sql.engines import TextEngine
from plainbayes.sql.query import Query
from plainbayes.sql.syntax import Sql
from plainbayes.values.strings import Strings
from plainbayes.words.cut import GAP, Cut, lower_case
from plainbayes.words.disguises import (
    FEWEST_PARTED,
    LONGEST_DISGUISE,
    LONGEST_PART,
    MOST_MARKS_BETWEEN,
    SHORTEST_DISGUISE,
    SHORTEST_PART,
    SHORTEST_STRETCHED,
    SIGNS,
    Lexicon,
    readings,
)
from plainbayes.words.tokenizer import (
    COMBINING,
    EMOJI,
    INVISIBLE,
    LETTER,
    PUNCTUATION,
    SPACE,
    UNSPACED,
    alphabet,
    fold,
    kind_of,
)

_ALPHANUMERIC = string.ascii_letters + string.digits
_PUNCTUATION = string.punctuation.replace("'", "")


def token_lists(
    query: Query, document: Sql, cut: Cut, known: Sequence[str] = (), lexicon: Lexicon | None = None
) -> Sql:
    """The list of a cell's tokens, as far as they may be among the `known`.

    The column may hold text, or lists of tokens.
    """
    engine = query.engine
    text = engine.as_text(document)
    if cut.separator:
        pieces = engine.split(text, separator=cut.separator)
        tokens = engine.each(pieces, partial(query.sql, "NULLIF(TRIM(x, ' '), '')"))
        if isinstance(engine, TextEngine):
            tokens = query.where(engine.is_list(document), engine.as_list(document), tokens)
        return query.let(tokens, "tokens")
    if cut.separator == "":
        # A capital whose small letter the model has never seen is unknown either way.
        letters = set("".join(known))
        capitals = [c for c in map(chr, range(0x20000)) if c.lower() != c]
        lower = query.translation({c: lower_case(c) for c in capitals if lower_case(c) in letters})
        line = query.let(query.sql("TRIM(x, ' ')", lower(text)), "name")
        tokens = engine.list_of(line)
    else:
        assert isinstance(engine, TextEngine)
        unmasker = _Unmasker(engine, cut, known, lexicon) if lexicon and known else None
        units = _units(query, engine, text, cut, unmasker)
        listed = engine.each(engine.as_list(document), partial(query.sql, "NULLIF(x, '') || ' '"))
        units = query.let(query.where(engine.is_list(document), listed, units), "units")
        tokens = _word_ngrams(query, engine, units, cut.ngrams)
        line = engine.without(engine.joined(units), pattern=" $")
    if cut.chars:
        pieces = _char_ngrams(query, line, *cut.chars)
        tokens = engine.cat(tokens, pieces) if cut.ngrams else pieces
    return query.let(tokens, "tokens")


def _char_ngrams(query: Query, line: Sql, shortest: int, longest: int) -> Sql:
    """The pieces of a line's words. GAP stands at each end that is inside a word."""
    engine = query.engine
    padded = query.sql("' ' || SUBSTRING(x, 1, most) || ' '", line, most=MOST_CHARACTERS_CUT)
    line = query.let(padded, "line")
    firsts = query.let(engine.places(line), "firsts")

    def pieces(length: int) -> Sql:
        template = (
            "CASE WHEN i + n > LENGTH(x) + 1 THEN NULL WHEN SUBSTRING(x, i, 1) = ' ' THEN CASE"
            " WHEN SUBSTRING(x, i + n - 1, 1) <> ' ' THEN SUBSTRING(x, i + 1, n - 1) || gap END"
            " WHEN SUBSTRING(x, i + n - 1, 1) = ' ' THEN gap || SUBSTRING(x, i, n - 1)"
            " ELSE gap || SUBSTRING(x, i, n) || gap END"
        )
        found = engine.each(firsts, lambda i: query.sql(template, line, i=i, n=length, gap=GAP))
        return query.let(found, "pieces")

    return engine.cat(*map(pieces, range(shortest, longest + 1)))


def _word_ngrams(query: Query, engine: TextEngine, units: Sql, ngrams: int) -> Sql:
    """Each run of up to `ngrams` units, and each pair of characters that touch."""

    def run(length: int, first: Sql) -> Sql:
        each = [engine.item(units, place=first + offset) for offset in range(length)]
        text = Sql(engine, " || ".join(map(str, each)))  # NULL past the end
        if length > ngrams:
            text = query.where(query.sql("x NOT LIKE '% '", each[0]), text)
        return engine.without(text, pattern=" $")

    firsts = query.let(engine.one_to(engine.size(units)), "firsts")
    return engine.cat(*(engine.each(firsts, partial(run, n + 1)) for n in range(max(ngrams, 2))))


def _units(
    query: Query, engine: TextEngine, text: Sql, cut: Cut, unmasker: "_Unmasker | None"
) -> Sql:
    """Words and single characters. Each ends in a space, unless the next one touches it."""
    if unmasker:
        text = query.let(unmasker.with_signs_read(text), "text")
    of_kinds = partial(_of_kinds, engine)
    accents = of_kinds(COMBINING) + "*"
    word = f"{of_kinds(LETTER)}{of_kinds(LETTER, COMBINING)}*"
    character = of_kinds(UNSPACED) + accents
    single = of_kinds(EMOJI, PUNCTUATION) if cut.punctuation else of_kinds(EMOJI)
    stretches = query.where(
        engine.is_ascii(text),
        _ascii_units(engine, text, cut),
        engine.matches(
            _folded(engine, text, cut), pattern=f"{word}|(?:{character})+|{single}{accents}"
        ),
    )
    line = query.let(query.sql("x || ' '", engine.joined(stretches, " ")), "line")
    if cut.disguises:
        line = query.let(_with_letters_joined(engine, line, unmasker), "line")
    units = engine.matches(line, pattern=f"(?:{character}|[^ {of_kinds(UNSPACED)[1:]}[^ ]*) ?")
    return engine.each(query.let(units, "units"), unmasker.unit_read) if unmasker else units


def _ascii_units(engine: TextEngine, text: Sql, cut: Cut) -> Sql:
    pattern = "[0-9_a-z]+|[!-~]" if cut.punctuation else "[0-9_a-z]+"
    return engine.matches(engine.call("LOWER", text), pattern=pattern)


def _folded(engine: TextEngine, text: Sql, cut: Cut) -> Sql:
    """With case and width folded, the cut's own changes made, and nothing invisible."""

    def changed(text: Sql, changes: dict[str, str]) -> Sql:
        pattern = f"[{_escaped(changes)}]|[^{_escaped(changes)}]+"
        return engine.rewritten(
            text, pattern, lambda x: engine.call("COALESCE", engine.looked_up(x, changes), x)
        )

    # An engine with a later Unicode might compose characters that are only spaces to us.
    spaces = _of_kinds(engine, SPACE, but="\0 \N{ZERO WIDTH SPACE}")
    text = engine.call("REGEXP_REPLACE", text, spaces, " ", "g")
    for changes in _foldings():
        text = engine.composed(changed(text, changes))
    if changes := alphabet(cut.disguises, cut.simplified).changes:
        text = changed(text, changes)
    return engine.without(text, pattern=_of_kinds(engine, INVISIBLE))


def _with_letters_joined(engine: TextEngine, line: Sql, unmasker: "_Unmasker | None") -> Sql:
    """Joins f r e e. `line` has a space after each word, sign, and run of unspaced characters."""
    sign = _of_kinds(engine, EMOJI, PUNCTUATION)
    runs = [
        f"(?:{letter} ){{{FEWEST_PARTED},}}"
        f"|{letter} (?:(?:{sign} ){{1,{MOST_MARKS_BETWEEN}}}{letter} ){{{FEWEST_PARTED - 1},}}"
        for letter in (_of_kinds(engine, LETTER, but="0123456789_"), _of_kinds(engine, UNSPACED))
    ]

    def joined(piece: Sql) -> Sql:
        letters = engine.without(piece, pattern=f" |{sign}")
        words = engine.bound(letters, unmasker.parted) if unmasker else letters
        return engine.sql("CASE WHEN x LIKE '% % ' THEN y || ' ' ELSE x END", piece, y=words)

    return engine.rewritten(line, "|".join([*runs, "[^ ]+ "]), joined)


class _Unmasker:
    """Reads what the model does not know as the known word that it disguises."""

    def __init__(
        self, engine: TextEngine, cut: Cut, known: Sequence[str], lexicon: Lexicon
    ) -> None:
        self.engine = engine
        self.sql = engine.sql
        self.cut = cut
        self.lexicon = lexicon
        self.known = [token for token in known if GAP not in token]
        self.readings = readings(lexicon.native)
        first = str.maketrans(self.readings[0])
        self.by_skeleton = {}
        self.by_squeezed = {}
        for word in lexicon.words():
            skeleton = word.translate(first)
            self.by_skeleton[skeleton] = word
            # A space keeps the two kinds of key apart in one table.
            self.by_squeezed[" " + "".join(letter for letter, _ in groupby(skeleton))] = word

    def with_signs_read(self, text: Sql) -> Sql:
        """With a known word for each stretch such as ca$h."""
        engine = self.engine
        inside = _escaped(_ALPHANUMERIC + SIGNS)
        closing = _escaped(_ALPHANUMERIC + SIGNS.replace("!", ""))

        def pattern(between: str) -> str:
            return f"[{inside}][{between}]*[{closing}]|[^{inside}]+|[{inside}]"

        def read(piece: Sql) -> Sql:
            has_sign = engine.holds(piece, pattern=f"[{_escaped(_PUNCTUATION.replace('_', ''))}]")
            has_neighbours = engine.holds(piece, pattern=f"[{inside}]{{2}}")
            word = engine.bound(self._disguised(piece), partial(self._if_likelier, piece))
            template = "COALESCE(CASE WHEN is_suspect THEN word END, x)"
            return self.sql(template, piece, is_suspect=has_sign & has_neighbours, word=word)

        def read_all(stretch: Sql) -> Sql:
            pieces = self.sql(
                "CASE WHEN has_sign THEN pieces ELSE ARRAY[x] END",
                stretch,
                has_sign=engine.holds(stretch, pattern=f"[{_escaped(SIGNS)}]"),
                pieces=engine.matches(stretch, pattern=pattern(inside)),
            )
            return engine.joined(engine.each(pieces, read))

        return engine.rewritten(text, pattern(_escaped(_ALPHANUMERIC + _PUNCTUATION)), read_all)

    def unit_read(self, unit: Sql) -> Sql:
        """The known word that a unit disguises, or else the unit."""
        template = "COALESCE(word || CASE WHEN x LIKE '% ' THEN ' ' ELSE '' END, x)"
        return self.sql(template, unit, word=self._disguised(self.sql("RTRIM(x, ' ')", unit)))

    def parted(self, letters: Sql) -> Sql:
        """With spaces around the known words, chosen as `Lexicon.parted` chooses them.

        Each letter gets a code before it, for the word that would be taken from there: @ for none,
        D for one of four letters, and so on. A pattern then walks along the codes.
        """
        engine = self.engine
        lengths = range(SHORTEST_PART, LONGEST_PART + 1)
        each_length = engine.array(np.array(lengths))

        def length_bits(skeleton: Sql) -> Sql:
            """For each letter, a bit for the length of each known word that starts there."""

            def bit(first: Sql, length: Sql) -> Sql:
                word = engine.call("SUBSTRING", skeleton, first, length)
                found = engine.position(word, [*self.by_skeleton])
                template = "CASE WHEN LENGTH(x) = n AND found IS NOT NULL THEN 1 << n ELSE 0 END"
                return self.sql(template, word, n=length, found=found)

            return engine.each(
                engine.places(letters), lambda i: engine.sum_over(each_length, partial(bit, i))
            )

        def coded(bits: Sql) -> Sql:
            def with_code(first: Sql) -> Sql:
                # 32 times how far a word and the longest one after it reach, plus its length.
                reach = (
                    "CASE WHEN ((x)[i] >> n) % 2 = 1 THEN n + 32 *"
                    " (n + FLOOR(LN(COALESCE((x)[i + n], 0) + 1.5) / LN(2))) ELSE 0 END"
                )
                best = engine.max_over(each_length, lambda n: self.sql(reach, bits, i=first, n=n))
                template = "CHR(64 + CAST(best AS INT) % 32) || SUBSTRING(x, i, 1)"
                return self.sql(template, letters, best=best, i=first)

            return engine.joined(engine.each(engine.places(letters), with_code))

        text = engine.bound(engine.bound(self._skeleton(letters, 0), length_bits), coded)
        walk = "|".join(f"{chr(64 + n)}.{{{2 * n - 1}}}" for n in lengths)
        words = engine.matches(text, pattern=f"(?:@.)+|{walk}")
        return engine.without(engine.joined(words, " "), pattern="[@-Z]")

    def _disguised(self, word: Sql) -> Sql:
        """The known word that an unknown one looks like; else NULL."""
        engine = self.engine
        size = self.engine.call("OCTET_LENGTH", word)

        def looked_up(skeleton: Sql) -> Sql:
            unless_repeated = "NULLIF(SUBSTRING(x, i, 1), SUBSTRING(x, i - 1, 1))"
            letters = engine.each(
                engine.places(skeleton), lambda i: self.sql(unless_repeated, skeleton, i=i)
            )
            looks = self.sql(
                "ARRAY[x, other, CASE WHEN is_long THEN ' ' || NULLIF(squeezed, x) END]",
                skeleton,
                other=self._skeleton(word, 1),
                is_long=size >= SHORTEST_STRETCHED,
                squeezed=engine.joined(letters),
            )
            find = partial(engine.looked_up, mapping=self.by_skeleton | self.by_squeezed)
            return engine.item(engine.each(looks, find), place=1)

        dropped = [character for character, letter in self.readings[0].items() if not letter]
        no_letters = _escaped([*dropped, *string.digits, *string.punctuation])
        return self.sql(
            "CASE WHEN x BETWEEN least AND most AND known IS NULL"
            " THEN CASE WHEN has_letter AND NOT is_code THEN found END END",
            size,
            least=SHORTEST_DISGUISE,
            most=LONGEST_DISGUISE,
            known=engine.position(word, [token for token in self.known if " " not in token]),
            has_letter=engine.holds(word, pattern=f"[^{no_letters}]"),
            is_code=engine.holds(word, pattern=f"^[^_]*(?:_[^_]*){{1,{FEWEST_PARTED - 2}}}$"),
            found=engine.bound(self._skeleton(word, 0), looked_up),
        )

    def _if_likelier(self, piece: Sql, word: Sql) -> Sql:
        """The word, if it is commoner than one of the units of a piece of ASCII, or their pairs."""
        engine = self.engine
        possible = [*filter(self._may_be_in_piece, self.known)]
        frequencies = self.lexicon.frequencies_of(Strings.of(possible)).astype(float)

        def listed(units: Sql) -> Sql:
            """The frequency of the word, and then those of the units and of their pairs."""

            def frequency(place: Sql) -> Sql:
                template = (
                    "CASE WHEN i = 1 THEN word WHEN i <= n + 1 THEN (x)[i - 1]"
                    " ELSE (x)[i - n - 1] || ' ' || (x)[i - n] END"
                )
                token = self.sql(template, units, i=place, n=n, word=word)
                return engine.call(
                    "COALESCE", engine.pick(frequencies, engine.position(token, possible)), 0
                )

            n = engine.size(units)
            return engine.each(engine.one_to(2 * n if self.cut.ngrams > 1 else n + 1), frequency)

        def first_is_not_least(found: Sql) -> Sql:
            return engine.max_over(found, lambda x: engine.item(found, place=1) - x) > 0

        found = engine.bound(_ascii_units(engine, piece, self.cut), listed)
        template = "CASE WHEN x IS NOT NULL THEN CASE WHEN is_likelier THEN x END END"
        return self.sql(template, word, is_likelier=engine.bound(found, first_is_not_least))

    def _may_be_in_piece(self, token: str) -> bool:
        # Where punctuation makes units, two words never meet in a piece.
        are_words = self.cut.punctuation and token.replace(" ", "").isalnum()
        return " " not in token or (token.isascii() and not are_words)

    def _skeleton(self, word: Sql, reading: int) -> Sql:
        letters = self.readings[reading]
        letters = letters | {c.upper(): letters.get(c, c) for c in string.ascii_lowercase}
        old = "".join(sorted(letters, key=lambda c: not letters[c]))  # those to be dropped last
        return self.engine.call("TRANSLATE", word, old, "".join(letters[c] for c in old))


def _escaped(characters: Iterable[str]) -> str:
    """What a pattern has between brackets, to match one of these characters."""
    return re.escape("".join(characters))


def _of_kinds(engine: TextEngine, *kinds: int, but: str = "") -> str:
    """A pattern for one character of these kinds."""
    chosen = np.isin(_kinds(), kinds)
    chosen[[*map(ord, but)]] = False
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)
    write = engine.code_point.format
    return f"[{''.join(f'{write(start)}-{write(stop - 1)}' for start, stop in edges.tolist())}]"


@cache
def _kinds() -> Array:
    """The kind of every character. Most are unassigned, and need not be asked about."""
    return np.array(
        [
            kind_of(c) if c < "\U00020000" or unicodedata.category(c) != "Cn" else SPACE
            for c in map(chr, range(sys.maxunicode + 1))
        ],
        np.uint8,
    )


@cache
def _foldings() -> tuple[dict[str, str], dict[str, str]]:
    """The changes of width, and those of case. `fold` is each of them followed by NFC."""
    changing = [c for c in map(chr, range(0x2FA20)) if fold(c) != c]  # no later one changes
    narrow = {c: unicodedata.normalize("NFKC", c) for c in changing}
    widths = {c: narrow[c] for c in changing if narrow[c] != c}
    return widths, {c: fold(c) for c in changing if c not in widths}
