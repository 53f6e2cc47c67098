"""PostgreSQL, where a lateral subquery scores each row."""

import json
from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np
from sqlglot import exp

from plainbayes.base.arrays import Floats
from plainbayes.sql.engines.engine import Step, TextEngine, aliased, named, row_and
from plainbayes.sql.syntax import Sql, call, checked_text, name, verbatim

_DATE_PARTS = {
    "month": "CAST(EXTRACT(MONTH FROM t) AS INT) - 1",
    "weekday": "CAST(EXTRACT(ISODOW FROM t) AS INT) - 1",
    "hour": "CAST(EXTRACT(HOUR FROM t) AS INT)",
    "time": "CAST(EXTRACT(EPOCH FROM t) AS DOUBLE PRECISION)",
}
_TYPE = "PG_TYPEOF(COALESCE(x, NULL))"  # COALESCE turns a domain into its base type
_FULL_DIGITS = (
    "CAST(CASE WHEN CAST(CURRENT_SETTING('extra_float_digits') AS INT) > 0 THEN '1'"
    " ELSE 'This session rounds numbers. First run: SET extra_float_digits = 1' END AS INT) = 1"
)


def _is(*types: str) -> str:
    return f"{_TYPE} IN ({', '.join(f'CAST({name!r} AS REGTYPE)' for name in types)})"


def _seeming_cheap(row: Sql) -> Sql:
    """The same row, as the first of a million that are never made.

    PostgreSQL compiles any query whose estimated cost is high, and ours could take it minutes.
    LIMIT divides the estimate by the rows that it leaves out.
    """
    row.set("offset", exp.Offset(expression=verbatim(0)))
    once = exp.Subquery(this=row, alias=exp.TableAlias(this=exp.to_identifier("_pb_once")))
    copies = call("GENERATE_SERIES", verbatim(1), verbatim(1_000_000))
    return exp.Select(
        expressions=[exp.Star(), *aliased({"_pb_copy": copies})],
        from_=exp.From(this=once),
        limit=exp.Limit(expression=verbatim(1)),
    )


class PostgreSQL(TextEngine):
    """Every branch must suit every type, and the one cast that all types have is to text."""

    title, dialect, double = "PostgreSQL", "postgres", "DOUBLE PRECISION"
    most_columns, longest_name = 1664, 63
    fence: ClassVar = {"offset": exp.Offset(expression=verbatim(0))}
    code_point = r"\U{:08X}"
    types: ClassVar = {
        "boolean": _is("boolean"),
        "decimal": _is("numeric"),
        "float": _is("real", "float8"),
        "moment": _is("date", "timestamp", "timestamptz"),
        "instant": _is("timestamptz"),
    }
    is_list = f"CAST({_TYPE} AS TEXT) LIKE '%]'"
    as_list = "CAST(CAST(x AS TEXT) AS TEXT[])"
    as_text = 'CAST(x AS TEXT) COLLATE "C"'
    is_ascii = "OCTET_LENGTH(x) = LENGTH(x)"
    size = "CARDINALITY(x)"
    distinct = "ARRAY(SELECT DISTINCT item FROM UNNEST(x) AS items(item))"
    byte_size = "OCTET_LENGTH(x)"
    has_match = "x ~ pattern"
    composed = "NORMALIZE(x)"
    one_to = "ARRAY(SELECT item FROM GENERATE_SERIES(1, x) AS items(item))"

    def text(self, text: str) -> Sql:
        if "\\" not in text:
            return super().text(text)
        # An escape string means the same whatever standard_conforming_strings is.
        doubled = checked_text(text).replace("\\", "\\\\").replace("'", "''")
        return exp.Var(this=f"E'{doubled}'")

    def name_key(self, name: str) -> str:
        return name.encode()[:63].decode(errors="ignore")

    def select(self, table: Sql, steps: list[Step], results: dict[str, Sql]) -> Sql:
        scores = _seeming_cheap(self.chain(steps, named(results)))
        alias = exp.to_identifier("_pb_scores")
        lateral = exp.Lateral(this=exp.Subquery(this=scores), alias=exp.TableAlias(this=alias))
        return exp.Select(
            expressions=row_and({key: exp.Column(this=name(key), table=alias) for key in results}),
            from_=exp.From(this=table),
            joins=[exp.Join(this=lateral, kind="CROSS")],
            where=exp.Where(this=self.sql(_FULL_DIGITS)),
        )

    def fail(self, message: Sql) -> Sql:
        return self.sql("CAST(message AS INT)", message=message)

    def number(self, x: Sql, written: Sql) -> Sql:
        return self.sql(
            f"NULLIF(CASE WHEN {_is('float8', 'int8', 'int4', 'int2', 'numeric')}"
            f" THEN CAST(t AS DOUBLE PRECISION) WHEN {_is('real')} THEN CAST(t AS REAL)"
            f" WHEN {_is('boolean')} THEN CAST(t = 'true' AS INT) ELSE written END, 'NaN')",
            x=x, t=self.sql(self.as_text, x=x), written=written,
        )  # fmt: skip

    def parsed(self, text: Sql, wrong: Sql) -> Sql:
        template = "CASE WHEN x ~ pattern THEN CAST(x AS DOUBLE PRECISION) ELSE wrong END"
        pattern = "^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$"
        return self.sql(template, x=text, pattern=pattern, wrong=wrong)

    def date_text(self, x: Sql) -> Sql:
        # JSON has ISO 8601 whatever the session's DateStyle is.
        return self.sql("(TO_JSONB(x) #>> '{}') COLLATE \"C\"", x=x)

    def date_part(self, clock: Sql, part: str) -> Sql:
        return self.sql(_DATE_PARTS[part], t=self.sql("CAST(x AS TIMESTAMP)", x=clock))

    def position(self, text: Sql, texts: Sequence[str]) -> Sql:
        positions = {checked_text(level): i for i, level in enumerate(texts, 1)}
        return self.sql("CAST(x AS INT)", x=self._look_up(positions, text))

    def bin(self, x: Sql, cuts: Floats) -> Sql:
        # WIDTH_BUCKET counts the cuts that are below a number or equal to it.
        above = ",".join(map(repr, np.nextafter(cuts, np.inf).tolist()))
        return self.sql("x + 1", x=call("WIDTH_BUCKET", x, self.array(above, self.double)))

    def array(self, items: str, kind: str) -> Sql:
        return self.sql(f"CAST(x AS {kind}[])", x=f"{{{items}}}")

    def each(self, items: Sql, change: Callable[[Sql], Sql], variable: str = "item") -> Sql:
        return self.sql(
            f"ARRAY_REMOVE(ARRAY(SELECT changed FROM UNNEST(x) AS items({variable})), NULL)",
            x=items, changed=change(exp.column(variable)),
        )  # fmt: skip

    def sum_over(
        self, items: Sql, term: Callable[[Sql], Sql], variable: str = "item", how: str = "SUM"
    ) -> Sql:
        template = f"(SELECT {how}(term) FROM UNNEST(x) AS items({variable}))"
        return self.sql(template, x=items, term=term(exp.column(variable)))

    def bound(self, value: Sql, body: Callable[[Sql], Sql], variable: str) -> Sql:
        template = f"(SELECT body FROM (SELECT x OFFSET 0) AS items({variable}))"
        return self.sql(template, x=value, body=body(exp.column(variable)))

    def matches(self, text: Sql, pattern: str) -> Sql:
        template = "ARRAY(SELECT hit FROM REGEXP_MATCHES(x, pattern, 'g') AS items(item))"
        first = self.item(exp.column("item"), self.value(1))
        return self.sql(template, x=text, pattern=pattern, hit=first)

    def looked_up(self, text: Sql, mapping: dict[str, str]) -> Sql:
        return self._look_up(mapping, text)

    def _look_up(self, mapping: dict[str, int] | dict[str, str], key: Sql) -> Sql:
        """A JSONB object's keys are searched by bisection, byte for byte."""
        written = json.dumps(mapping, ensure_ascii=False, separators=(",", ":"))
        return call("JSONB_OBJECT_FIELD_TEXT", self.sql("CAST(x AS JSONB)", x=written), key)
