"""How values/readers.py finds a level, in SQL.

As with text, case and width are folded by a table of our own, so that no engine's idea of them
plays a part. It holds only the characters that could lead to one of the model's levels.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable
from functools import cache, cached_property, partial
from itertools import pairwise

from plainbayes.model.model import Model
from plainbayes.sql.engines import TextEngine
from plainbayes.sql.query import BAR, Let, Query
from plainbayes.sql.syntax import Sql
from plainbayes.sql.typed_levels import TypedLevels
from plainbayes.values.kinds import NO_LEVEL
from plainbayes.values.near_matches import TRUTHS, level_key

# Templates about a text x, which is u without its sign. SQLite has no regular expressions.
_IS_NUMBER = "TRIM(u, digits) IN ('', '.', ',') AND LTRIM(u, digits) <> u AND NOT x LIKE '--%'"
_WITHOUT_ZERO_FRACTION = (
    f"CASE WHEN NOT is_mark AND x LIKE '%0' AND {_IS_NUMBER}"
    " THEN CASE WHEN RTRIM(x, '0') <> RTRIM(RTRIM(x, '0'), '.,')"
    " THEN RTRIM(RTRIM(x, '0'), '.,') ELSE x END ELSE x END"
)
_NUMBER_KEY = (
    f"CASE WHEN LENGTH(x) < 40 AND {_IS_NUMBER}"
    " THEN CASE WHEN x = u THEN 'N' ELSE 'N-' END || TRIM("
    "CASE WHEN LTRIM(u, digits) = '' THEN u || '.' ELSE REPLACE(u, ',', '.') END, '0') ELSE x END"
)
_NUMBER = re.compile(r"(?=.{1,39}$)(-?)([0-9]+)(?:\.([0-9]+))?")
_ZERO_PADDED = re.compile("0[0-9]+")


class LevelMatcher:
    """A value is looked up as it is, then tidied, and then by its `level_key`."""

    def __init__(self, query: Query, model: Model) -> None:
        self._query, self._schema, self._known = query, model.schema, model.known

    def code(self, column: Hashable, levels: list[str]) -> Sql:
        """A position in the sorted `levels`; one past them if unseen, and two past if missing."""
        query, engine = self._query, self._query.engine
        typed = TypedLevels(levels, self._schema.notation.missing)
        text = query.let(engine.level(query.column(column), typed), "level")
        exact = query.sql(
            "CASE WHEN x IS NULL THEN missing ELSE found END", x=text, missing=len(levels) + 1,
            found=engine.position(text, levels) if levels else None,
        )  # fmt: skip
        if not engine.fence:
            exact = query.let(exact, "code")
            text = query.sql("CASE WHEN exact IS NULL THEN x END", exact=exact, x=text)
        others = query.on_demand(partial(self._spelled_otherwise, column, text, typed))
        return query.let(engine.call("COALESCE", exact, others, len(levels)), "code")

    def _spelled_otherwise(self, column: Hashable, text: Sql, typed: TypedLevels, let: Let) -> Sql:
        query, engine, notation = self._query, self._query.engine, self._schema.notation
        codes = {level: code for code, level in enumerate(typed.levels)}
        kind, unseen, missing = self._schema.kind(column).name, len(codes), len(codes) + 1
        marks, has_nfc = {*NO_LEVEL, *notation.missing}, isinstance(engine, TextEngine)
        tidy = query.trimmed(text)
        tidy = let(engine.composed(tidy) if isinstance(engine, TextEngine) else tidy, "tidy")
        if kind == "numeral":
            is_mark = query.is_among(tidy, marks)
            tidy = let(self._filled(_WITHOUT_ZERO_FRACTION, tidy, is_mark=is_mark), "tidy")

        # Corrections may have levels that the tallies lack so far, and nothing is near those.
        known = set(self._known.levels[column].texts()) if self._has_near_matches(column) else ()
        keys = {level: _key(level) for level in codes if level in known}
        sharers = Counter(keys.values())
        by_key = {key: codes[level] for level, key in keys.items() if sharers[key] == 1}
        by_text = {instant: codes[level] for instant, level in typed.instants.items()}
        for level, code in codes.items():  # those that their key does not lead to
            if keys.get(level) not in by_key or _ZERO_PADDED.fullmatch(level):
                by_text[level] = code
        tries: list[Sql | None] = []
        is_padded = "x LIKE '0_%' AND LTRIM(x, digits) = ''"
        if kind == "boolean":
            gap = query.is_among(tidy, notation.no_values(), any_case=True)
            tries.append(query.sql("CASE WHEN gap THEN missing END", gap=gap, missing=missing))
            by_text = {t: code for t, code in by_text.items() if level_key(t) not in TRUTHS}
            for written, truth in TRUTHS.items():
                by_key[_key(written)] = codes.get(str(truth), by_key.get(_key(str(truth)), unseen))
            is_padded += " AND NOT LTRIM(x, '0') IN ('', '1')"
        tries.append(self._look_up(tidy, by_text | dict.fromkeys(marks, missing)))
        if keys or by_key:
            key = self._key_of(tidy, [*sharers, *by_key], let)
            if kind != "numeral":  # saving a number loses its zeros, but adds none
                tries.append(self._filled(f"CASE WHEN {is_padded} THEN c END", tidy, c=unseen))
            tries += [
                self._look_up(key, by_key),
                None if has_nfc else self._doubt(column, tidy, key, sharers),
            ]
        return engine.call("COALESCE", *tries, None)

    def _key_of(self, tidy: Sql, keys: list[str], let: Let) -> Sql:
        query, engine = self._query, self._query.engine

        foldings, width = self._foldings

        def folded(character: Sql) -> Sql:
            return query.sql(
                "COALESCE(RTRIM(SUBSTRING(t, NULLIF(STRPOS(t, bar || c), 0) + 2, n), 'X'), c)",
                t=foldings, c=character, bar=BAR, n=width,
            )  # fmt: skip

        # Folding never shortens a text, and a number's zeros are fewer than 40.
        parts: dict[str, Sql | int] = {
            "x": tidy,
            "is_ascii": engine.is_ascii(tidy),
            "most": max(map(len, keys)) + 42,
        }
        other = query.sql("CASE WHEN NOT is_ascii AND LENGTH(x) < most THEN x END", **parts)
        template = "CASE WHEN is_ascii THEN LOWER(x) WHEN LENGTH(x) < most THEN TRIM(other) END"
        key = query.sql(template, other=let(engine.mapped(other, folded), "folded"), **parts)
        template = "CASE WHEN x LIKE '%.' THEN SUBSTRING(x, 1, LENGTH(x) - 1) ELSE x END"
        key = let(query.sql(template, x=key), "key")
        has_numbers = any(key.startswith("N") for key in keys)
        return let(self._filled(_NUMBER_KEY, key), "key") if has_numbers else key

    def _doubt(self, column: Hashable, tidy: Sql, key: Sql, sharers: Counter[str]) -> Sql:
        """Without NFC, stop where it would decide: between two levels, or the order of accents."""
        query, doubts = self._query, []
        accented = [text for text in sharers if not text.isascii()]
        if shared := [text for text in accented if sharers[text] > 1]:
            doubts.append(query.is_among(key, shared))
        for first, second in sorted({pair for text in accented for pair in pairwise(text)}):
            if 0 != unicodedata.combining(first) != unicodedata.combining(second) != 0:
                doubts.append(query.sql("STRPOS(x, pair) > 0", x=key, pair=second + first))
        wrong = query.refusal(column, tidy, "may be another spelling of a category. Correct it.")
        return query.engine.case([(doubt, wrong) for doubt in doubts], None)

    def _look_up(self, text: Sql, codes: dict[str, int]) -> Sql:
        return self._query.engine.code_of(text, dict(sorted(codes.items())))

    def _filled(self, template: str, x: Sql, **parts: Sql | int) -> Sql:
        unsigned = self._query.sql("LTRIM(x, '-')", x=x)
        return self._query.sql(template, x=x, u=unsigned, digits="0123456789", **parts)

    def _has_near_matches(self, column: Hashable) -> bool:
        return column in self._known.levels and self._known.levels[column].has_near_matches

    @cached_property
    def _foldings(self) -> tuple[Sql, int]:
        """`¦AaX¦ßss`: each character, and what it becomes, padded with X to the width given."""
        alphabet = set(" .,-0123456789" + "".join(TRUTHS))
        for column in filter(self._has_near_matches, self._known.levels):
            alphabet.update(_folded({*"".join(self._known.levels[column].texts())}))
        changes = {old: new for old, new in _changes().items() if alphabet.issuperset(new)}
        width = max(map(len, changes.values()))
        text = "".join(BAR + old + new.ljust(width, "X") for old, new in changes.items())
        return self._query.let(text, "foldings"), width


def _key(level: str) -> str:
    """`level_key` in the form that the query reaches: decomposed, and a number marked as one."""
    key = level_key(level)
    if number := _NUMBER.fullmatch(key):
        return f"N{number[1]}{number[2].lstrip('0')}.{number[3] or ''}"
    return key if key.isascii() else _folded(key)


def _folded(characters: Iterable[str]) -> str:
    changes = _changes()
    return "".join(changes.get(character, character) for character in characters)


@cache
def _changes() -> dict[str, str]:
    every = [*map(chr, range(1, 0x2FA20))]  # no later character has a case or a decomposition
    folded = unicodedata.normalize("NFKD", "\0".join(every)).casefold()
    pairs = zip(every, unicodedata.normalize("NFKD", folded).split("\0"), strict=True)
    return {old: new for old, new in pairs if old != new}
