"""What differs between databases.

A column's type is not known until the query runs, so each reading must suit any type.
"""

import json
import math
import string
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import partial, reduce
from hashlib import md5
from itertools import chain, count, islice
from typing import Any, ClassVar

import numpy as np

from plainbayes.base.arrays import Array, blocks
from plainbayes.errors import SettingError
from plainbayes.sql.syntax import Dialect, Sql, Value, checked, in_groups, quoted

ROW = "_pb_row"  # the alias of the user's table
ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
Steps = list[list[str]]  # the columns of each SELECT in a chain
Idiom = Callable[..., Sql]
Body = Callable[[Sql], Sql]


def idiom(template: str) -> Idiom:
    """A method that fills a template. Its first argument is x."""
    return lambda engine, x, **parts: engine.sql(template, x, **parts)


def loop(template: str) -> Idiom:
    """A method that takes x and a function, which writes the template's `body` from its `item`."""

    def method(engine: "Engine", x: Sql, body: Body) -> Sql:
        item = Sql(engine, engine.item_name.format(engine.depth))
        engine.depth += 1
        written = body(item)
        engine.depth -= 1
        return engine.sql(template, x, item=item, body=written)

    return method


class Engine(Dialect, ABC):
    """What every database must be able to say."""

    title: str
    most_columns: int  # in one SELECT
    most_levels = 2_000_000  # or words
    longest_name = math.inf  # in bytes
    fence = ""  # a clause that keeps a step from being inlined, if the engine works by rows
    item_name = "_pb_item_{}"  # in a loop
    depth = 0  # of the loops that are being written

    fail: Idiom  # stops the query with the message x, if it is reached; its type is a number's
    as_text: Idiom  # which compares byte for byte
    is_ascii = idiom("OCTET_LENGTH(x) = LENGTH(x)")
    composed: Idiom  # NFC, if the engine has it
    number: Idiom  # a column as a double; NULL for NaN, and `written` if it holds text
    parsed: Idiom  # the number in a text, or else `wrong`
    date_text = idiom("CAST(x AS TEXT)")  # a column of dates or times, in ISO 8601
    date_parts: ClassVar[dict[str, str]]  # a template for each part of such a text, from 0
    mapped: Idiom  # a loop that changes each character of a text
    # Lists.
    list_of = idiom("ARRAY[x]")
    one_to: Idiom
    split: Idiom  # a text at each `separator`
    size: Idiom
    distinct: Idiom
    each: Idiom  # a loop that changes each item, and drops those that become NULL
    sum_over: Idiom  # a loop that adds up; NULL if there are no items

    def name_key(self, name: str) -> str:
        """Equal for two names that the engine cannot tell apart."""
        return name.translate(ASCII_LOWER)

    def chain(self, steps: Steps, last: Iterable[object], source: str = "") -> str:
        """A SELECT for each step, which reads the one before, and then SELECT `last`."""
        written = []
        for number, columns in enumerate(steps, 1):
            written.append(f"_pb_step_{number} AS ({_select(columns, source, self.fence)})")
            source = f"FROM _pb_step_{number}"
        return f"WITH {', '.join(written)}\n{_select(last, source)}"

    def bin(self, x: Sql, cuts: Sequence[Value]) -> Sql:
        """How many of the sorted cuts lie below a number."""
        return self.search(x, cuts, range(len(cuts) + 1))

    def position(self, text: Sql, texts: Sequence[str]) -> Sql:
        """Where a text is in a list, counting from 0; NULL if it is not there."""
        return self.code_of(text, dict(zip(texts, count())))

    def places(self, text: Sql) -> Sql:
        """The list of the places of a text's characters, counting from 1."""
        return self.one_to(self.call("LENGTH", text))

    @abstractmethod
    def select(self, table: str, steps: Steps, results: dict[str, Sql]) -> str:
        """The statement: each row of the table with the results."""

    @abstractmethod
    def code_of(self, text: Sql, codes: dict[str, int]) -> Sql:
        """The code of a text that was made from `as_text`, found byte for byte; else NULL."""

    @abstractmethod
    def pick(self, values: Array, position: Sql) -> Sql:
        """`values[position]` in constant time. NULL picks NULL."""

    @abstractmethod
    def cat(self, *lists: Sql) -> Sql:
        """Lists end to end."""


class TextEngine(Engine):
    """One with arrays, regular expressions and Unicode's NFC, which is what text needs."""

    code_point: str  # how a pattern writes one
    brackets: str  # around an array that is written as a string
    types: ClassVar[dict[str, str]]  # tests of x's type
    is_list: Idiom
    as_list: Idiom
    holds: Idiom  # whether a `pattern` matches anywhere
    matches: Idiom  # the list of a `pattern`'s matches
    max_over: Idiom  # a loop that finds the greatest; NULL if there are no items
    bound: Idiom  # a loop over x alone, which works it out once where a step is out of reach
    date_parts: ClassVar = {
        "month": "EXTRACT(MONTH FROM CAST(x AS TIMESTAMP)) - 1",
        "weekday": "EXTRACT(ISODOW FROM CAST(x AS TIMESTAMP)) - 1",
        "hour": "EXTRACT(HOUR FROM CAST(x AS TIMESTAMP))",
        "time": "EXTRACT(EPOCH FROM CAST(x AS TIMESTAMP))",
    }
    item = idiom("(x)[place]")  # counting from 1
    split = idiom("STRING_TO_ARRAY(x, separator)")
    without = idiom("REGEXP_REPLACE(x, pattern, '', 'g')")

    def pick(self, values: Array, position: Sql) -> Sql:
        return self.item(self.array(values), place=position + 1)

    def mapped(self, text: Sql, body: Body) -> Sql:
        """A text with each character changed."""
        return self.rewritten(text, "[^a]|a", body)

    def rewritten(self, text: Sql, pattern: str, change: Body) -> Sql:
        """A pattern's matches in a text, each changed, and joined again."""
        return self.joined(self.each(self.matches(text, pattern=pattern), change))

    def cat(self, *lists: Sql) -> Sql:
        return reduce(partial(self.call, "ARRAY_CAT"), lists)

    def joined(self, texts: Sql, between: str = "") -> Sql:
        """A list as one text."""
        return self.call("ARRAY_TO_STRING", texts, between)

    def array(self, values: Array) -> Sql:
        """A constant list of numbers. As one string it is parsed far sooner than as many."""
        items = ",".join(repr(value) if value else "0" for value in values.tolist())
        kind = "DOUBLE" if values.dtype.kind == "f" else "INT"
        return self.sql(f"CAST(x AS {kind}[])", self.brackets.format(items))

    @abstractmethod
    def looked_up(self, text: Sql, mapping: Mapping[str, object]) -> Sql:
        """What `mapping` has for a text, as text that is never empty; else NULL."""


class DuckDB(TextEngine):
    """Each step works on whole columns.

    TYPEOF is settled when the query is planned, so a branch for another type costs nothing.
    """

    title = "DuckDB"
    most_columns = 10_000  # no limit of its own, but planning slows
    spellings: ClassVar = {"OCTET_LENGTH": "STRLEN"}
    code_point = r"\x{{{:X}}}"
    brackets = "[{}]"
    types: ClassVar = {
        "boolean": "TYPEOF(x) = 'BOOLEAN'",
        "decimal": "TYPEOF(x) LIKE 'DECIMAL%'",
        "float": "TYPEOF(x) IN ('FLOAT', 'DOUBLE')",
        "moment": "TYPEOF(x) LIKE 'TIMESTAMP%'",
        "instant": "TYPEOF(x) = 'TIMESTAMP WITH TIME ZONE'",
    }
    fail = idiom("ERROR(x)")
    as_text = idiom('CAST(x AS TEXT) COLLATE "binary"')
    number = idiom(
        "NULLIF(CASE WHEN TYPEOF(x) = 'VARCHAR' OR TYPEOF(x) LIKE 'ENUM%' THEN written"
        " ELSE CAST(x AS DOUBLE) END, CAST('nan' AS DOUBLE))"
    )
    # A cast would read 1_000 as a number, which it is nowhere else.
    parsed = idiom("COALESCE(TRY_CAST(REPLACE(x, '_', '?') AS DOUBLE), wrong)")
    one_to = idiom("GENERATE_SERIES(1, x)")
    size = idiom("ARRAY_LENGTH(x)")
    distinct = idiom("LIST_DISTINCT(x)")
    each = loop("LIST_FILTER(LIST_TRANSFORM(x, LAMBDA item: body), LAMBDA item: item IS NOT NULL)")
    sum_over = loop("LIST_SUM(LIST_TRANSFORM(x, LAMBDA item: body))")
    max_over = loop("LIST_MAX(LIST_TRANSFORM(x, LAMBDA item: body))")
    bound = loop("LIST_TRANSFORM([x], LAMBDA item: body)[1]")
    is_list = idiom("TYPEOF(x) LIKE '%]'")
    as_list = idiom("CAST(x AS TEXT[])")
    composed = idiom("NFC_NORMALIZE(x)")
    holds = idiom("REGEXP_MATCHES(x, pattern)")
    matches = idiom("REGEXP_EXTRACT_ALL(x, pattern)")

    def select(self, table: str, steps: Steps, results: dict[str, Sql]) -> str:
        # A star passes on the table's columns, and so every earlier value too.
        added = [[column for column in step if " " in column] for step in steps]
        ours = ", ".join(column.rpartition(" ")[2] for step in added for column in step)
        steps = [["*", *step] for step in added]
        return self.chain(steps, [f"* EXCLUDE ({ours})", *_named(results)], f"FROM {table}")

    def code_of(self, text: Sql, codes: dict[str, int]) -> Sql:
        if len(codes) <= 24:  # so few are found sooner one by one
            return self.case(codes.items(), of=self.as_text(text))
        return self.sql("TRY_CAST(x AS INT)", self._found(text, codes))

    def looked_up(self, text: Sql, mapping: Mapping[str, object]) -> Sql:
        return self.call("NULLIF", self._found(text, mapping), "")

    def _found(self, text: Sql, mapping: Mapping[str, object]) -> Sql:
        """From a hash table whose buckets read `;key=value;key=value`. Other keys give "".

        A join would reorder the rows, a MAP is searched from its start, and a cast to an ENUM
        writes out all its values in an error message for each key that it lacks.
        """
        used = {*"".join(mapping), *"".join(map(str, mapping.values()))}
        signs = (sign for sign in chain("|;=", map(chr, count(0x2500))) if sign not in used)
        between, before, after = islice(signs, 3)
        buckets = [""] * (len(mapping) // 2 + 1)
        for key, value in mapping.items():
            # This is MD5_NUMBER_LOWER, which unlike HASH is the same in every release.
            digest = md5(key.encode(), usedforsecurity=False).digest()[8:]
            buckets[int.from_bytes(digest, "little") % len(buckets)] += (
                f"{before}{key}{after}{value}"
            )
        place = self.sql("CAST(MD5_NUMBER_LOWER(x) % n AS INT) + 1", text, n=len(buckets))
        bucket = self.item(self.split(between.join(buckets), separator=between), place=place)
        # No bucket holds `between`, so a text with `before` in it finds nothing.
        safe = self.call("REPLACE", self.as_text(text), before, between)
        template = "SPLIT_PART(SPLIT_PART(bucket, before || x || after, 2), before, 1)"
        return self.sql(template, safe, bucket=bucket, before=before, after=after)


def _has_type(*types: str) -> str:
    """In PostgreSQL, a test of x's type. COALESCE turns a domain into its base type."""
    listed = ", ".join(f"CAST({name!r} AS REGTYPE)" for name in types)
    return f"PG_TYPEOF(COALESCE(x, NULL)) IN ({listed})"


class PostgreSQL(TextEngine):
    """A lateral subquery scores each row.

    Every branch must suit every type, and the one cast that all types have is to text.
    """

    title = "PostgreSQL"
    most_columns = 1664
    longest_name = 63
    fence = "OFFSET 0"
    spellings: ClassVar = {"DOUBLE": "DOUBLE PRECISION"}
    code_point = r"\U{:08X}"
    brackets = "{{{}}}"
    types: ClassVar = {
        "boolean": _has_type("boolean"),
        "decimal": _has_type("numeric"),
        "float": _has_type("real", "float8"),
        "moment": _has_type("date", "timestamp", "timestamptz"),
        "instant": _has_type("timestamptz"),
    }
    fail = idiom("CAST(x AS INT)")
    as_text = idiom('CAST(x AS TEXT) COLLATE "C"')
    number = idiom(
        f"NULLIF(CASE WHEN {_has_type('float8', 'int8', 'int4', 'int2', 'numeric')}"
        " THEN CAST(CAST(x AS TEXT) AS DOUBLE)"
        f" WHEN {_has_type('real')} THEN CAST(CAST(x AS TEXT) AS REAL)"
        f" WHEN {_has_type('boolean')} THEN CAST(CAST(x AS TEXT) = 'true' AS INT)"
        " ELSE written END, 'NaN')"
    )
    parsed = idiom(
        "CASE WHEN x ~ '^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$'"
        " THEN CAST(x AS DOUBLE) ELSE wrong END"
    )
    # JSON has ISO 8601 whatever the session's DateStyle is.
    date_text = idiom("(TO_JSONB(x) #>> '{}') COLLATE \"C\"")
    one_to = idiom("ARRAY(SELECT GENERATE_SERIES(1, x))")
    size = idiom("CARDINALITY(x)")
    distinct = idiom("ARRAY(SELECT DISTINCT item FROM UNNEST(x) AS items(item))")
    each = loop("ARRAY_REMOVE(ARRAY(SELECT body FROM UNNEST(x) AS items(item)), NULL)")
    sum_over = loop("(SELECT SUM(body) FROM UNNEST(x) AS items(item))")
    max_over = loop("(SELECT MAX(body) FROM UNNEST(x) AS items(item))")
    bound = loop("(SELECT body FROM (SELECT x OFFSET 0) AS items(item))")
    is_list = idiom("CAST(PG_TYPEOF(COALESCE(x, NULL)) AS TEXT) LIKE '%]'")
    as_list = idiom("CAST(CAST(x AS TEXT) AS TEXT[])")
    composed = idiom("NORMALIZE(x)")
    holds = idiom("x ~ pattern")
    matches = idiom("ARRAY(SELECT hit[1] FROM REGEXP_MATCHES(x, pattern, 'g') AS hits(hit))")

    def text(self, text: str) -> str:
        if "\\" not in text:
            return super().text(text)
        # An escape string means the same whatever standard_conforming_strings is.
        return "E" + super().text(text.replace("\\", "\\\\"))

    def name_key(self, name: str) -> str:
        return name.encode()[:63].decode(errors="ignore")

    def select(self, table: str, steps: Steps, results: dict[str, Sql]) -> str:
        # PostgreSQL compiles any query whose estimated cost is high, and ours could take it
        # minutes. LIMIT divides the estimate by the million rows that are never made.
        return _select(
            [f"{ROW}.*", *(f"_pb_scores.{quoted(name)}" for name in results)],
            f"FROM {table} CROSS JOIN LATERAL (",
            "SELECT *, GENERATE_SERIES(1, 1000000) AS _pb_copy FROM (",
            self.chain(steps, _named(results)),
            "OFFSET 0) AS _pb_once LIMIT 1) AS _pb_scores",
            "WHERE CAST(CASE WHEN CAST(CURRENT_SETTING('extra_float_digits') AS INT) > 0 THEN '1'"
            " ELSE 'This session rounds numbers. First run: SET extra_float_digits = 1' END"
            " AS INT) = 1",
        )

    def code_of(self, text: Sql, codes: dict[str, int]) -> Sql:
        return self.sql("CAST(x AS INT)", self.looked_up(text, codes))

    def bin(self, x: Sql, cuts: Sequence[Any]) -> Sql:
        # WIDTH_BUCKET counts the cuts that are below a number or equal to it.
        return self.call("WIDTH_BUCKET", x, self.array(np.nextafter(cuts, np.inf)))

    def looked_up(self, text: Sql, mapping: Mapping[str, object]) -> Sql:
        """A JSONB object's keys are searched by bisection, byte for byte."""
        for key in mapping:
            checked(key)
        written = json.dumps(mapping, ensure_ascii=False, separators=(",", ":"))
        return self.sql("JSONB_OBJECT_FIELD_TEXT(CAST(pairs AS JSONB), x)", text, pairs=written)


# SQLite reads any text as some date. Adding no days moves the 30th of February into March.
_IF_DATE = (
    "CASE WHEN DATE(x, '+0 days') = SUBSTRING(x, 1, 10) THEN {}"
    " WHEN x IS NOT NULL THEN JSON_EXTRACT('{{}}', x || ' is no date.') END"
)


class SQLite(Engine):
    """A subquery scores one row, and hands its results to the outer SELECT as JSON.

    There are no arrays, so a list is a JSON array.
    """

    title = "SQLite"
    most_columns = 2000
    most_levels = 100_000
    fence = "LIMIT -1 OFFSET 0"
    item_name = "value"
    spellings: ClassVar = {
        "DOUBLE": "REAL",
        "GREATEST": "MAX",
        "STRPOS": "INSTR",
        "CHR": "CHAR",
    }
    # Only triggers can RAISE, but the error for a bad path quotes it.
    fail = idiom("JSON_EXTRACT('{}', x)")
    as_text = idiom("CAST(x AS TEXT) COLLATE BINARY")
    is_ascii = idiom("LENGTH(CAST(x AS BLOB)) = LENGTH(x)")
    composed = idiom("x")
    number = idiom(
        "CASE WHEN TYPEOF(x) IN ('integer', 'real') THEN CAST(x AS REAL) ELSE written END"
    )
    # CAST makes 0 of any text, while a comparison converts only text that is a number.
    parsed = idiom("CASE WHEN CAST(x AS REAL) = x THEN CAST(x AS REAL) ELSE wrong END")
    date_parts: ClassVar = {
        "month": _IF_DATE.format("STRFTIME('%m', x) - 1"),
        "weekday": _IF_DATE.format("(STRFTIME('%w', x) + 6) % 7"),
        "hour": _IF_DATE.format("STRFTIME('%H', x)"),
        "time": _IF_DATE.format("STRFTIME('%s', x)"),
    }
    mapped = loop(
        "(WITH RECURSIVE walk(done, item, rest) AS (SELECT '', SUBSTRING(x, 1, 1), SUBSTRING(x, 2)"
        " UNION ALL SELECT done || body, SUBSTRING(rest, 1, 1), SUBSTRING(rest, 2)"
        " FROM walk WHERE item <> '') SELECT done FROM walk WHERE item = '')"
    )
    list_of = idiom("JSON_ARRAY(x)")
    one_to = idiom(
        "(WITH RECURSIVE walk(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM walk WHERE i < x)"
        " SELECT JSON_GROUP_ARRAY(i) FROM walk)"
    )
    split = idiom(
        "(WITH RECURSIVE walk(piece, rest) AS (SELECT NULL, x || separator UNION ALL"
        " SELECT SUBSTRING(rest, 1, INSTR(rest, separator) - 1),"
        " SUBSTRING(rest, INSTR(rest, separator) + LENGTH(separator))"
        " FROM walk WHERE INSTR(rest, separator)) SELECT JSON_GROUP_ARRAY(piece) FROM walk)"
    )
    size = idiom("JSON_ARRAY_LENGTH(x)")
    distinct = idiom("(SELECT JSON_GROUP_ARRAY(DISTINCT value) FROM JSON_EACH(x))")
    each = loop(
        "(SELECT JSON_GROUP_ARRAY(item)"
        " FROM JSON_EACH((SELECT JSON_GROUP_ARRAY(body) FROM JSON_EACH(x))) WHERE item IS NOT NULL)"
    )
    sum_over = loop("(SELECT SUM(body) FROM JSON_EACH(x))")

    def real(self, number: float) -> str:
        if math.isinf(number):
            return "-9e999" if number < 0 else "9e999"
        # SQLite can misread the shortest spelling by one bit, which would move a cut past a value.
        return repr(number) if Decimal(repr(number)) == Decimal(number) else f"{number:.17e}"

    def select(self, table: str, steps: Steps, results: dict[str, Sql]) -> str:
        def listed(*items: Sql) -> Sql:
            return self.call("PRINTF", ",".join(["%s"] * len(items)), *items)

        # QUOTE keeps every digit, and LOWER makes its NULL JSON; JSON_QUOTE keeps a label's type.
        label, *numbers = results.values()
        items = [self.call("JSON_QUOTE", label), *(self.sql("LOWER(QUOTE(x))", x) for x in numbers)]
        packed = self.call("PRINTF", "[[%s]]", in_groups(listed, items))
        unpacked = {
            name: f"JSON_EXTRACT(_pb_scores.value, '$[{i}]')" for i, name in enumerate(results)
        }
        # `pick` counts bytes, and `code_of` relies on their order.
        wrong = self.fail("This query needs a database whose encoding is UTF-8.")
        return _select(
            [f"{ROW}.*", *_named(unpacked)],
            f"FROM {table}, JSON_EACH(({self.chain(steps, [packed])})) AS _pb_scores",
            f"WHERE CASE WHEN LENGTH(CAST('a' AS BLOB)) = 1 THEN 1 ELSE {wrong} END",
        )

    def code_of(self, text: Sql, codes: Mapping[Any, Value], default: Value = None) -> Sql:
        """A search that ends in a dozen keys, which are tried one by one. They may be floats."""
        pairs = sorted(codes.items())
        leaves = blocks(len(pairs), 12)
        lasts = [self._unshared(pairs[leaf.stop - 1][0], text) for leaf in leaves[:-1]]
        if len(pairs) > 100:
            pairs = [(self._unshared(key, text), code) for key, code in pairs]
        found = [self.case(pairs[leaf], default, of=text) for leaf in leaves]
        return self.search(text, lasts, found or [default])

    def bin(self, x: Sql, cuts: Sequence[Value]) -> Sql:
        return super().bin(x, [self._unshared(cut, x) for cut in cuts])

    def pick(self, values: Array, position: Sql) -> Sql:
        # Fields of one width, in a blob, since SUBSTR would walk through text from its start.
        fields = [*map(repr, values.tolist())]
        width = max(map(len, fields)) + 1
        kind = "REAL" if values.dtype.kind == "f" else "INTEGER"
        template = f"CAST(SUBSTR(CAST(x AS BLOB), start, width) AS {kind})"
        blob = "".join(field.rjust(width) for field in fields)
        return self.sql(template, blob, start=position * width + 1, width=width)

    def cat(self, *lists: Sql) -> Sql:
        template = (
            "(SELECT JSON_GROUP_ARRAY(items.value)"
            " FROM JSON_EACH(x) AS lists, JSON_EACH(lists.value) AS items)"
        )
        return self.sql(template, self.call("JSON_ARRAY", *lists))

    def _unshared(self, constant: Value, x: Sql) -> Sql:
        """SQLite compares a constant with all the earlier ones, unless it looks variable."""
        return self.call("COALESCE", constant, x)


_ENGINES: dict[str, type[Engine]] = {"duckdb": DuckDB, "sqlite": SQLite, "postgres": PostgreSQL}


def engine_for(dialect: str) -> Engine:
    """Raises SettingError for a database that we do not write for."""
    every = _ENGINES | {"postgresql": PostgreSQL, "sqlite3": SQLite}
    if engine := every.get(str(dialect).lower()):
        return engine()
    raise SettingError(f"There is no SQL for {dialect!r}. Choose from {', '.join(_ENGINES)}.")


def _select(columns: Iterable[object], *clauses: str) -> str:
    """A SELECT, with a line for each column and each clause."""
    listed = ",\n".join(f"  {column}" for column in columns)
    return "\n".join(["SELECT", listed, *filter(None, clauses)])


def _named(results: Mapping[str, object]) -> list[str]:
    return [f"{value} AS {quoted(name)}" for name, value in results.items()]
