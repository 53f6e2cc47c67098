"""DuckDB, where each step works on whole columns."""

from collections.abc import Callable, Sequence
from hashlib import md5
from itertools import chain, count, islice
from typing import ClassVar

from sqlglot import exp

from plainbayes.base.arrays import Floats
from plainbayes.sql.engines.engine import (
    Step,
    TextEngine,
    aliased,
    named,
    with_steps,
)
from plainbayes.sql.syntax import NULL, Sql, bin_of, call, case, verbatim

_FEW_LEVELS = 24
_DATE_PARTS = {
    "month": "MONTH(t) - 1",
    "weekday": "EXTRACT(ISODOW FROM t) - 1",
    "hour": "EXTRACT(HOUR FROM t)",
    "time": "EXTRACT(EPOCH FROM t)",
}


class DuckDB(TextEngine):
    """TYPEOF is settled when the query is planned, so a branch for another type costs nothing."""

    title, dialect = "DuckDB", "duckdb"
    most_columns = 10_000  # no limit of its own, but planning slows
    code_point = r"\x{{{:X}}}"
    types: ClassVar = {
        "boolean": "TYPEOF(x) = 'BOOLEAN'",
        "decimal": "TYPEOF(x) LIKE 'DECIMAL%'",
        "float": "TYPEOF(x) IN ('FLOAT', 'DOUBLE')",
        "moment": "TYPEOF(x) LIKE 'TIMESTAMP%'",
        "instant": "TYPEOF(x) = 'TIMESTAMP WITH TIME ZONE'",
    }
    is_list = "TYPEOF(x) LIKE '%]'"
    as_list = "CAST(x AS TEXT[])"
    as_text = 'CAST(x AS TEXT) COLLATE "binary"'
    is_ascii = "STRLEN(x) = LENGTH(x)"
    size = "ARRAY_LENGTH(x)"
    distinct = "LIST_DISTINCT(x)"
    byte_size = "STRLEN(x)"
    has_match = "REGEXP_MATCHES(x, pattern)"
    composed = "NFC_NORMALIZE(x)"
    one_to = "GENERATE_SERIES(1, x)"

    def select(self, table: Sql, steps: list[Step], results: dict[str, Sql]) -> Sql:
        selects = [exp.Select(expressions=[exp.Star(), *aliased(step.added)]) for step in steps]
        selects[0].set("from_", exp.From(this=table))
        ours = [exp.column(key) for step in steps for key in step.added]
        return with_steps(
            selects, exp.Select(expressions=[exp.Star(except_=ours), *named(results)])
        )

    def fail(self, message: Sql) -> Sql:
        return call("ERROR", message)

    def number(self, x: Sql, written: Sql) -> Sql:
        return self.sql(
            "NULLIF(CASE WHEN TYPEOF(x) = 'VARCHAR' OR TYPEOF(x) LIKE 'ENUM%' THEN written"
            " ELSE CAST(x AS DOUBLE) END, CAST('nan' AS DOUBLE))",
            x=x, written=written,
        )  # fmt: skip

    def parsed(self, text: Sql, wrong: Sql) -> Sql:
        return self.sql("COALESCE(TRY_CAST(x AS DOUBLE), wrong)", x=text, wrong=wrong)

    def date_text(self, x: Sql) -> Sql:
        return self.sql("CAST(x AS TEXT)", x=x)

    def date_part(self, clock: Sql, part: str) -> Sql:
        return self.sql(_DATE_PARTS[part], t=self.sql("CAST(x AS TIMESTAMP)", x=clock))

    def position(self, text: Sql, texts: Sequence[str]) -> Sql:
        exact = self.sql(self.as_text, x=text)
        if len(texts) <= _FEW_LEVELS:
            branches = [(self.text(level), verbatim(i)) for i, level in enumerate(texts, 1)]
            return case(branches, NULL, of=exact)
        positions = {level: str(i) for i, level in enumerate(texts, 1)}
        found = self._look_up(positions, text)
        return self.sql("TRY_CAST(x AS INT)", x=found)

    def bin(self, x: Sql, cuts: Floats) -> Sql:
        return bin_of(x, [*map(self.real, cuts.tolist())])

    def array(self, items: str, kind: str) -> Sql:
        return self.sql(f"CAST(x AS {kind}[])", x=f"[{items}]")

    def each(self, items: Sql, change: Callable[[Sql], Sql], variable: str = "item") -> Sql:
        changed = call("LIST_TRANSFORM", items, _function(change, variable))
        present = _function(lambda item: self.sql("x IS NOT NULL", x=item), variable)
        return call("LIST_FILTER", changed, present)

    def sum_over(
        self, items: Sql, term: Callable[[Sql], Sql], variable: str = "item", how: str = "SUM"
    ) -> Sql:
        return call(f"LIST_{how}", call("LIST_TRANSFORM", items, _function(term, variable)))

    def bound(self, value: Sql, body: Callable[[Sql], Sql], variable: str) -> Sql:
        one = call("LIST_TRANSFORM", call("LIST_VALUE", value), _function(body, variable))
        return self.item(one, verbatim(1))

    def matches(self, text: Sql, pattern: str) -> Sql:
        return call("REGEXP_EXTRACT_ALL", text, self.text(pattern))

    def looked_up(self, text: Sql, mapping: dict[str, str]) -> Sql:
        return self.sql("NULLIF(x, '')", x=self._look_up(mapping, text))

    def _look_up(self, mapping: dict[str, str], text: Sql) -> Sql:
        """A hash table whose buckets read `;key=value;key=value`. Other keys give "".

        A join would reorder the rows, a MAP is searched from its start, and a cast to an ENUM
        writes out all its values in an error message for each key that it lacks.
        """
        used = {*"".join(mapping), *"".join(mapping.values())}
        marks = (mark for mark in chain("|;=", map(chr, count(0x2500))) if mark not in used)
        between, before, after = islice(marks, 3)
        buckets = [""] * (len(mapping) // 2 + 1)
        for own, value in mapping.items():
            buckets[_digest(own) % len(buckets)] += f"{before}{own}{after}{value}"
        listed = call("STRING_SPLIT", self.text(between.join(buckets)), self.text(between))
        key, key_hash = self.sql(self.as_text, x=text), call("MD5_NUMBER_LOWER", text)
        place = self.sql("CAST(x % n AS INT) + 1", x=key_hash, n=len(buckets))
        # No bucket holds `between`, so a key with a mark in it finds nothing.
        sought = self.sql(
            "before || REPLACE(x, before, apart) || after",
            x=key, before=before, apart=between, after=after,
        )  # fmt: skip
        rest = call("SPLIT_PART", self.item(listed, place), sought, verbatim(2))
        return call("SPLIT_PART", rest, self.text(before), verbatim(1))


def _digest(text: str) -> int:
    """MD5_NUMBER_LOWER, which unlike HASH is the same in every release."""
    return int.from_bytes(md5(text.encode(), usedforsecurity=False).digest()[8:], "little")


def _function(body: Callable[[Sql], Sql], variable: str) -> Sql:
    argument = exp.to_identifier(f"_pb_{variable}")
    return exp.Lambda(this=body(exp.column(argument)), expressions=[argument], colon=True)
