"""words/disguises.py and words/lexicon.py in SQL."""

import string
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby

from plainbayes.sql.engines import TextEngine
from plainbayes.sql.patterns import ascii_unit, none_of, of_kinds, one_of
from plainbayes.sql.syntax import Sql
from plainbayes.values.strings import Strings
from plainbayes.words.characters import EMOJI, LETTER, PUNCTUATION, UNSPACED
from plainbayes.words.cut import GAP, Cut
from plainbayes.words.disguises import MOST_MARKS_BETWEEN, SIGNS
from plainbayes.words.lexicon import (
    FEWEST_PARTED,
    LONGEST_DISGUISE,
    LONGEST_PART,
    SHORTEST_DISGUISE,
    SHORTEST_PART,
    SHORTEST_STRETCHED,
    Lexicon,
    readings,
)

_ALPHANUMERIC = string.ascii_letters + string.digits
_MARKS = string.punctuation.replace("'", "")
_N_LENGTHS = LONGEST_PART - SHORTEST_PART + 1


class Unmasker:
    """Reads what the model does not know. `known` has all its tokens, in order."""

    def __init__(
        self, engine: TextEngine, cut: Cut, known: Sequence[str], lexicon: Lexicon
    ) -> None:
        self._engine, self._sql, self._cut, self._lexicon = engine, engine.sql, cut, lexicon
        self._known = [token for token in known if GAP not in token]
        self._readings = readings(lexicon.native)
        dropped = [character for character, letter in self._readings[0].items() if not letter]
        self._no_letters = {*dropped, *string.digits, *string.punctuation}
        first = str.maketrans(self._readings[0])
        words = lexicon.words()
        self._by_skeleton = {word.translate(first): word for word in words}
        self._by_looks = self._by_skeleton | {
            " " + "".join(letter for letter, _ in groupby(word.translate(first))): word
            for word in words
        }  # a squeezed skeleton comes after a space

    def with_signs_read(self, text: Sql) -> Sql:
        """With a known word for each stretch such as ca$h."""
        engine = self._engine
        opening = one_of(engine, _ALPHANUMERIC + SIGNS)
        closing = one_of(engine, _ALPHANUMERIC + SIGNS.replace("!", ""))

        def pieces(whole: Sql, inside: str) -> Sql:
            pattern = f"{opening}{inside}*{closing}|{none_of(opening)}+|{opening}"
            return engine.matches(whole, pattern=pattern)

        def read(piece: Sql) -> Sql:
            likelier = partial(self._if_likelier, piece)
            checked = self._sql(
                "CASE WHEN has_mark AND has_neighbours THEN word END",
                has_mark=engine.holds(piece, pattern=one_of(engine, _MARKS.replace("_", ""))),
                has_neighbours=engine.holds(piece, pattern=opening * 2),
                word=engine.bound(self._disguised(piece), likelier),
            )  # fmt: skip
            return engine.call("COALESCE", checked, piece)

        def read_all(stretch: Sql) -> Sql:
            own = self._sql(
                "CASE WHEN has_sign THEN signed ELSE ARRAY[x] END",
                has_sign=engine.holds(stretch, pattern=one_of(engine, SIGNS)),
                signed=pieces(stretch, opening), x=stretch,
            )  # fmt: skip
            return engine.joined(engine.each(own, read))

        stretches = pieces(text, one_of(engine, _ALPHANUMERIC + _MARKS))
        return engine.joined(engine.each(stretches, read_all))

    def with_words_read(self, units: Sql) -> Sql:
        """With a known word for each unit that disguises one."""

        def read(unit: Sql) -> Sql:
            word = self._disguised(self._sql("RTRIM(x, ' ')", x=unit))
            template = "COALESCE(word || CASE WHEN x LIKE '% ' THEN ' ' ELSE '' END, x)"
            return self._sql(template, word=word, x=unit)

        return self._engine.each(units, read)

    def parted(self, letters: Sql) -> Sql:
        """With spaces around the known words.

        Each letter gets a code before it, for the word that would be taken from there: @ for none,
        D for one of four letters, and so on. A pattern then walks along the codes.
        """
        engine, sql = self._engine, self._sql
        lengths = engine.one_to(_N_LENGTHS)

        def known_length(skeleton: Sql, cell: Sql) -> Sql:
            first = sql("CAST(FLOOR((i - 1) / n) AS INT) + 1", i=cell, n=_N_LENGTHS)
            length = sql("(i - 1) % n + least", i=cell, n=_N_LENGTHS, least=SHORTEST_PART)
            word = engine.call("SUBSTRING", skeleton, first, length)
            return sql(
                "CASE WHEN LENGTH(word) = n AND found IS NOT NULL THEN n ELSE 0 END",
                word=word, n=length, found=engine.position(word, sorted(self._by_skeleton)),
            )  # fmt: skip

        def coded(run: Sql, known: Sql) -> Sql:
            def most(first: Sql, worth: Callable[[Sql], Sql]) -> Sql:
                def term(k: Sql) -> Sql:
                    cell = sql("(i - 1) * n + k", i=first, n=_N_LENGTHS, k=k)
                    return worth(sql("NULLIF(x, 0)", x=engine.item(known, place=cell)))

                return sql("COALESCE(x, 0)", x=engine.max_over(lengths, term))

            def with_code(first: Sql) -> Sql:
                def reach(length: Sql) -> Sql:
                    following = most(sql("i + n", i=first, n=length), lambda n: n)
                    return sql("32 * (n + following) + n", n=length, following=following)

                template = "CHR(CAST(64 + best % 32 AS INT)) || SUBSTRING(x, i, 1)"
                return sql(template, best=most(first, reach), x=run, i=first)

            return engine.joined(engine.each(self._places(run), with_code))

        def codes(run: Sql, skeleton: Sql) -> Sql:
            cells = engine.one_to(sql("LENGTH(x) * n", x=run, n=_N_LENGTHS))
            known = engine.each(cells, lambda cell: known_length(skeleton, cell))
            return engine.bound(known, lambda own: coded(run, own))

        walk = [f"{chr(64 + n)}.{{{2 * n - 1}}}" for n in range(SHORTEST_PART, LONGEST_PART + 1)]
        text = engine.bound(self._skeleton(letters, 0), lambda own: codes(letters, own))
        words = engine.matches(text, pattern="|".join(["(?:@.)+", *walk]))
        return engine.replaced(engine.joined(words, " "), pattern="[@-Z]", new="")

    def _disguised(self, word: Sql) -> Sql:
        engine, sql = self._engine, self._sql

        def looked_up(skeleton: Sql) -> Sql:
            def letter(place: Sql) -> Sql:
                template = "NULLIF(SUBSTRING(x, i, 1), SUBSTRING(x, i - 1, 1))"
                return sql(template, x=skeleton, i=place)

            looks = sql(
                "ARRAY[x, other, CASE WHEN size >= least THEN ' ' || NULLIF(squeezed, x) END]",
                x=skeleton, other=self._skeleton(word, 1), size=size, least=SHORTEST_STRETCHED,
                squeezed=engine.joined(engine.each(self._places(skeleton), letter)),
            )  # fmt: skip
            found = engine.each(looks, lambda own: engine.looked_up(own, self._by_looks))
            return engine.item(found, place=engine.value(1))

        size = engine.byte_size(word)
        return sql(
            "CASE WHEN size BETWEEN least AND most AND known IS NULL"
            " THEN CASE WHEN has_letter AND NOT is_code THEN found END END",
            is_code=engine.holds(word, pattern=f"^[^_]*(?:_[^_]*){{1,{FEWEST_PARTED - 2}}}$"),
            size=size, least=SHORTEST_DISGUISE, most=LONGEST_DISGUISE,
            known=engine.position(word, [token for token in self._known if " " not in token]),
            has_letter=engine.holds(word, pattern=none_of(one_of(engine, self._no_letters))),
            found=engine.bound(self._skeleton(word, 0), looked_up),
        )  # fmt: skip

    def _if_likelier(self, piece: Sql, word: Sql) -> Sql:
        """The word, if it is commoner than one of the units of a piece of ASCII, or their pairs."""
        engine, sql, cut = self._engine, self._sql, self._cut
        # Where marks are units, two words never meet in a piece.
        possible = [
            token
            for token in self._known
            if " " not in token or (token.isascii() and not (cut.punctuation and _is_wordy(token)))
        ]
        frequencies = self._lexicon.frequencies_of(Strings.of(possible)).astype(float)

        def compared(units: Sql) -> Sql:
            def frequency(place: Sql) -> Sql:
                token = sql(
                    "CASE WHEN i = 1 THEN word WHEN i <= n + 1 THEN (x)[i - 1]"
                    " ELSE (x)[i - n - 1] || ' ' || (x)[i - n] END",
                    x=units, i=place, n=n_units, word=word,
                )  # fmt: skip
                found = engine.pick(frequencies, engine.position(token, possible))
                return sql("COALESCE(x, 0)", x=found)

            def first_is_not_least(own: Sql) -> Sql:
                least = -engine.max_over(own, lambda x: -x)
                return sql("CASE WHEN (x)[1] > least THEN word END", x=own, least=least, word=word)

            n_units = engine.size(units)
            places = engine.one_to(sql("2 * n" if cut.ngrams > 1 else "n + 1", n=n_units))
            return engine.bound(engine.each(places, frequency), first_is_not_least)

        units = engine.matches(
            engine.call("LOWER", piece), pattern=ascii_unit(engine, cut.punctuation)
        )
        likelier = engine.bound(units, compared)
        return sql("CASE WHEN word IS NOT NULL THEN x END", word=word, x=likelier)

    def _skeleton(self, word: Sql, reading: int) -> Sql:
        letters = self._readings[reading]
        letters = letters | {c.upper(): letters.get(c, c) for c in string.ascii_lowercase}
        dropped_last = sorted(letters, key=lambda character: not letters[character])
        texts = "".join(dropped_last), "".join(map(letters.__getitem__, dropped_last))
        return self._engine.call("TRANSLATE", word, *texts)

    def _places(self, text: Sql) -> Sql:
        return self._engine.one_to(self._engine.call("LENGTH", text))


def with_letters_joined(engine: TextEngine, line: Sql, unmasker: Unmasker | None) -> Sql:
    """`line` has a space after each word, mark, and stretch of unspaced characters."""
    mark, fewest = of_kinds(engine, EMOJI, PUNCTUATION), FEWEST_PARTED
    runs = [
        f"(?:{letter} ){{{fewest},}}"
        f"|{letter} (?:(?:{mark} ){{1,{MOST_MARKS_BETWEEN}}}{letter} ){{{fewest - 1},}}"
        for letter in (of_kinds(engine, LETTER, but="0123456789_"), of_kinds(engine, UNSPACED))
    ]

    def joined(piece: Sql) -> Sql:
        letters = engine.replaced(piece, pattern=f" |{mark}", new="")
        words = engine.bound(letters, unmasker.parted) if unmasker else letters
        template = "CASE WHEN x LIKE '% % ' THEN words || ' ' ELSE x END"
        return engine.sql(template, x=piece, words=words)

    pieces = engine.matches(line, pattern="|".join([*runs, "[^ ]+ "]))
    return engine.joined(engine.each(pieces, joined))


def _is_wordy(token: str) -> bool:
    return " " in token and token.replace(" ", "").isalnum()
