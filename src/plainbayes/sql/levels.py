"""How a query finds a value's level, as Python's reader of levels does.

Case and width are folded by a table of our own, so that no engine's idea of them plays a part. It
holds only the characters that could lead to one of the model's levels.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property, partial
from itertools import count, pairwise

from plainbayes.model.model import Model
from plainbayes.sql.engines import Body, SQLite, TextEngine
from plainbayes.sql.query import Let, Query
from plainbayes.sql.syntax import Sql
from plainbayes.values.column import level_text
from plainbayes.values.notation import NO_LEVEL, TRUTHS, level_key

_INSTANT = "¦"  # begins a zoned timestamp, which is written as its microseconds since 1970
_TRUE, _FALSE = ("true", "t", "yes", "y", "1"), ("false", "f", "no", "n", "0")
_LIKE_A_FLOAT = re.compile(r"-?(?:[0-9]+[.,eE].*|[0-9]{19,})")
_LIKE_A_MOMENT = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ].+)?")
_NUMBER = re.compile(r"(?=.{1,39}$)(-?)([0-9]+)(?:\.([0-9]+))?")
_ZERO_PADDED = re.compile("0[0-9]+")

# Templates about a text x. SQLite has no regular expressions.
_DIGITS = "'0123456789'"
_UNSIGNED = "LTRIM(x, '-')"
_IS_NUMBER = (
    f"TRIM({_UNSIGNED}, {_DIGITS}) IN ('', '.', ',')"
    f" AND LTRIM({_UNSIGNED}, {_DIGITS}) <> {_UNSIGNED} AND NOT x LIKE '--%'"
)
_WITHOUT_ZERO_FRACTION = (
    f"CASE WHEN NOT is_mark AND x LIKE '%0' AND {_IS_NUMBER}"
    " AND RTRIM(x, '0') <> RTRIM(RTRIM(x, '0'), '.,') THEN RTRIM(RTRIM(x, '0'), '.,') ELSE x END"
)
_NUMBER_KEY = (
    f"CASE WHEN LENGTH(x) < 40 AND {_IS_NUMBER}"
    " THEN CASE WHEN x LIKE '-%' THEN 'N-' ELSE 'N' END || TRIM(LTRIM("
    "CASE WHEN LTRIM(x, '-0123456789') = '' THEN x || '.' ELSE REPLACE(x, ',', '.') END"
    ", '-'), '0') ELSE x END"
)
_IS_PADDED = f"x LIKE '0_%' AND LTRIM(x, {_DIGITS}) = ''"


class LevelReader:
    """A value is looked up as it is, then tidied, and then by its `level_key`."""

    def __init__(self, query: Query, model: Model) -> None:
        self.query = query
        self.engine = query.engine
        self.sql = query.sql
        self.schema = model.schema
        self.notation = model.schema.notation
        # Corrections may have levels that the tallies lack so far, and nothing is near those.
        self._matched = {
            column: set(known.texts())
            for column, known in model.known.levels.items()
            if known.has_near_matches
        }

    def level(self, column: Hashable, levels: list[str]) -> Sql:
        """A position in `levels`; `len(levels)` if it is unseen, and one more if it is missing."""
        query = self.query
        codes = dict(zip(levels, count()))
        text = query.let(self._as_level(query.column(column), levels), "level")
        exact = query.where(query.is_null(text), len(levels) + 1, self.engine.code_of(text, codes))
        if not self.engine.fence:  # every row takes every step, which is quick for a NULL
            exact = query.let(exact, "code")
            text = query.where(query.is_null(exact), text)
        other = query.on_demand(partial(self._spelled_otherwise, column, text, codes))
        return query.let(query.coalesce(exact, other, len(levels)), "code")

    def _as_level(self, x: Sql, levels: list[str]) -> Sql:
        """A value of any type as `level_text` has it; NULL for NaN."""
        engine = self.engine
        text = self.engine.as_text(x)
        false, true = _booleans(levels)
        floats = _floats([*levels, *self.notation.missing])
        if isinstance(engine, SQLite):
            # Booleans are stored as 0 and 1. A float prints with too few digits to be told from
            # its neighbours.
            booleans = [
                (n, level)
                for n, level in enumerate([false, true])
                if level in levels and str(n) not in levels
            ]
            return self.sql(
                "CASE WHEN NOT TYPEOF(x) IN ('integer', 'real') THEN text"
                " WHEN x = CAST(x AS INTEGER) THEN whole ELSE other END",
                x,
                text=text,
                whole=engine.case(booleans, self.sql("CAST(CAST(x AS INTEGER) AS TEXT)", x), of=x),
                other=engine.code_of(x, floats, self.sql("CAST(x AS TEXT) || '…'", x)),
            )
        assert isinstance(engine, TextEngine)
        template = (
            "CASE WHEN {boolean} THEN CASE text WHEN 'true' THEN yes WHEN 'false' THEN no END"
            " WHEN {decimal} AND RTRIM(text, '0') LIKE '%.' THEN SPLIT_PART(text, '.', 1)"
            " WHEN {decimal} AND NOT text LIKE '%.%' THEN NULLIF(text, 'NaN')"
            " WHEN {decimal} OR {float} THEN CASE"
            " WHEN n = FLOOR(n) AND ABS(n) < 9e18 THEN CAST(CAST(n AS BIGINT) AS TEXT)"
            " WHEN n IS NOT NULL THEN other END"
        )
        if _instants(levels):
            template += (
                " WHEN {instant} THEN tag || CAST(CAST(EXTRACT(EPOCH FROM"
                " CAST(iso AS TIMESTAMPTZ)) * 1000000 AS BIGINT) AS TEXT)"
            )
        template += (
            " WHEN {moment} THEN CASE WHEN clock LIKE '%.%' THEN RPAD(clock, 26, '0')"
            " ELSE REPLACE(clock, ' 00:00:00', '') END ELSE text END"
        )
        number = engine.number(x, written=None)
        iso = engine.date_text(x)
        huge = [pair for pair in floats.items() if abs(pair[0]) >= 9e18]  # beyond 64-bit integers
        without_zone = "REGEXP_REPLACE(REPLACE(x, 'T', ' '), '( [0-9:.]+)[-+].*', CHR(92) || '1')"
        return self.sql(
            template.format_map(engine.types),
            x,
            text=text,
            yes=true,
            no=false,
            n=number,
            other=engine.case(huge, self.sql("CAST(CAST(x AS DOUBLE) AS TEXT)", text), of=number),
            tag=_INSTANT,
            iso=iso,
            clock=self.sql(without_zone, iso),
        )

    def _spelled_otherwise(
        self, column: Hashable, text: Sql, codes: dict[str, int], let: Let
    ) -> Sql:
        """The code of a text that is no level as it stands; NULL or `unseen` if it has none."""
        query = self.query
        engine = self.engine
        kind = self.schema.kind(column).name
        unseen = len(codes)
        missing = len(codes) + 1
        marks = sorted({*NO_LEVEL, *self.notation.missing})
        tidy = let(engine.composed(query.trimmed(text)), "tidy")
        if kind == "numeral":
            is_mark = query.is_among(tidy, marks)
            tidy = let(self.sql(_WITHOUT_ZERO_FRACTION, tidy, is_mark=is_mark), "tidy")

        keys = {level: _key(level) for level in codes if level in self._matched.get(column, ())}
        sharers = Counter(keys.values())
        by_key = {key: codes[level] for level, key in keys.items() if sharers[key] == 1}
        by_text = {instant: codes[level] for instant, level in _instants([*codes]).items()}
        for level, code in codes.items():  # those that their key does not lead to
            if keys.get(level) not in by_key or _ZERO_PADDED.fullmatch(level):
                by_text[level] = code

        tries = []
        is_padded = _IS_PADDED
        if kind == "boolean":
            tries.append(query.where(self.is_gap(tidy), missing))
            by_text = {text: by_text[text] for text in by_text if level_key(text) not in TRUTHS}
            for written, truth in TRUTHS.items():
                by_key[_key(written)] = codes.get(str(truth), by_key.get(_key(str(truth)), unseen))
            is_padded += " AND NOT LTRIM(x, '0') IN ('', '1')"
        tries.append(engine.code_of(tidy, by_text | dict.fromkeys(marks, missing)))
        if keys or by_key:
            key = self._key_of(tidy, [*sharers, *by_key], let)
            if kind != "numeral":  # saving a number loses its zeros, but adds none
                tries.append(query.where(self.sql(is_padded, tidy), unseen))
            tries.append(engine.code_of(key, by_key))
            if isinstance(engine, SQLite):
                tries.append(self._doubt(column, tidy, key, sharers))
        return query.coalesce(*tries, None)

    def is_gap(self, text: Sql) -> Sql:
        """Whether a text means no value, where a number, a date or a boolean belongs."""
        return self.query.is_among(text, self.notation.no_values(), any_case=True)

    def _key_of(self, tidy: Sql, keys: list[str], let: Let) -> Sql:
        """A text's `_key`, or NULL if it is too long to be one of these."""
        is_ascii = self.engine.is_ascii(tidy)
        # Folding never shortens a text, and a number's zeros are fewer than 40.
        template = "CASE WHEN NOT is_ascii AND LENGTH(x) < most THEN x END"
        other = self.sql(template, tidy, is_ascii=is_ascii, most=max(map(len, keys)) + 42)
        template = "CASE WHEN is_ascii THEN LOWER(x) WHEN other IS NOT NULL THEN TRIM(folded) END"
        folded = let(self._fold(other), "folded")
        key = self.sql(template, tidy, is_ascii=is_ascii, other=other, folded=folded)
        template = "CASE WHEN x LIKE '%.' THEN SUBSTRING(x, 1, LENGTH(x) - 1) ELSE x END"
        key = let(self.sql(template, key), "key")
        has_numbers = any(key.startswith("N") for key in keys)
        return let(self.sql(_NUMBER_KEY, key), "key") if has_numbers else key

    def _doubt(self, column: Hashable, tidy: Sql, key: Sql, sharers: Counter[str]) -> Sql:
        """Without NFC, stop where it would decide: between two levels, or the order of accents."""
        doubts = []
        accented = [text for text in sharers if not text.isascii()]
        if shared := [text for text in accented if sharers[text] > 1]:
            doubts.append(self.query.is_among(key, shared))
        for first, second in sorted({pair for text in accented for pair in pairwise(text)}):
            if 0 != unicodedata.combining(first) != unicodedata.combining(second) != 0:
                doubts.append(self.sql("STRPOS(x, pair) > 0", key, pair=second + first))
        problem = "may be another spelling of a category. Correct it."
        return self.engine.case(
            (doubt, self.query.refusal(column, tidy, problem)) for doubt in doubts
        )

    @cached_property
    def _fold(self) -> Body:
        alphabet = set(" .,-0123456789" + "".join(TRUTHS))
        for levels in self._matched.values():
            alphabet.update("".join(levels).translate(_foldings()))
        useful = {chr(old): new for old, new in _foldings().items() if alphabet.issuperset(new)}
        return self.query.translation(useful)


def _key(level: str) -> str:
    """`level_key` in the form that the query reaches: decomposed, and a number marked as one."""
    key = level_key(level)
    if number := _NUMBER.fullmatch(key):
        return f"N{number[1]}{number[2].lstrip('0')}.{number[3] or ''}"
    return key.translate(_foldings())


@cache
def _foldings() -> dict[int, str]:
    """What becomes of each character that changes when it is decomposed and its case folded."""
    every = [*map(chr, range(1, 0x2FA20))]  # no later character has a case or a decomposition
    folded = unicodedata.normalize("NFKD", "\0".join(every)).casefold()
    pairs = zip(every, unicodedata.normalize("NFKD", folded).split("\0"), strict=True)
    return {ord(old): new for old, new in pairs if old != new}


def _booleans(levels: list[str]) -> list[str]:
    """The levels of false and true. They have another spelling if the levels have only that.

    >>> _booleans(["no", "yes"]), _booleans(["maybe", "no"])
    (['no', 'yes'], ['False', 'True'])
    """
    spelled = ["False", "True"]
    if len(levels) <= 2 and all(level.lower() in _TRUE + _FALSE for level in levels):
        for level in reversed(levels):
            spelled[level.lower() in _TRUE] = level
    return spelled


def _floats(levels: list[str]) -> dict[float, str]:
    """The floats that may match a level and are no integers, each with its text.

    >>> _floats(["1", "1,50", "1.2.3", "x"])
    {1.5: '1.5'}
    """
    floats = {}
    for key in map(level_key, filter(_LIKE_A_FLOAT.fullmatch, levels)):
        with suppress(ValueError):
            if level_text(float(key), None, 0) == key:
                floats[float(key)] = key
    return floats


def _instants(levels: list[str]) -> dict[str, str]:
    """The level of each instant, if levels have zones. A midnight has lost its own."""
    moments = {}
    for level in filter(_LIKE_A_MOMENT.fullmatch, levels):
        with suppress(ValueError):
            moments[level] = datetime.fromisoformat(level)
    zones = {moment.tzinfo for moment in moments.values()} - {None}
    epoch = datetime.fromtimestamp(0, UTC)
    return {
        f"{_INSTANT}{(moment.replace(tzinfo=zone) - epoch) // timedelta(microseconds=1)}": level
        for level, moment in moments.items()
        for zone in ([moment.tzinfo] if moment.tzinfo else zones)
    }
