"""SQLite, which has neither arrays nor lateral subqueries."""

import math
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, ClassVar

from sqlglot import exp

from plainbayes.base.arrays import Array, Floats
from plainbayes.base.threads import blocks
from plainbayes.sql.engines.engine import Engine, Step, row_and
from plainbayes.sql.syntax import NULL, Sql, bin_of, call, case, in_groups, search, verbatim
from plainbayes.sql.typed_levels import TypedLevels

_LEAF = 12  # levels that are tried one by one
_DATE_PARTS = {
    "month": ("%m", "n - 1"),
    "weekday": ("%w", "(n + 6) % 7"),
    "hour": ("%H", "n + 0"),
    "time": ("%s", "n + 0.0"),
}


class SQLite(Engine):
    """A subquery scores one row and hands its results to the outer SELECT as JSON."""

    title, dialect, double = "SQLite", "sqlite", "REAL"
    extremes = ("MIN", "MAX")
    most_columns, most_levels = 2000, 100_000
    fence: ClassVar = {
        "limit": exp.Limit(expression=verbatim(-1)),
        "offset": exp.Offset(expression=verbatim(0)),
    }
    as_text = "CAST(x AS TEXT) COLLATE BINARY"
    is_ascii = "LENGTH(CAST(x AS BLOB)) = LENGTH(x)"
    # A list is a JSON array.
    size = "JSON_ARRAY_LENGTH(x)"
    distinct = "(SELECT JSON_GROUP_ARRAY(DISTINCT value) FROM JSON_EACH(x))"
    one_to = (
        "(WITH RECURSIVE walk(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM walk WHERE i < x)"
        " SELECT JSON_GROUP_ARRAY(i) FROM walk)"
    )
    list_of = "JSON_ARRAY(x)"

    def real(self, number: float) -> Sql:
        if math.isinf(number):
            return verbatim("-9e999" if number < 0 else "9e999")
        # SQLite can misread the shortest spelling by one bit, which would move a cut past a value.
        exact = Decimal(repr(number)) == Decimal(number)
        return verbatim(repr(number) if exact else f"{number:.17e}")

    def select(self, table: Sql, steps: list[Step], results: dict[str, Sql]) -> Sql:
        # QUOTE keeps every digit, and LOWER makes its NULL JSON; JSON_QUOTE keeps a label's type.
        label, *numbers = results.values()
        items = [call("JSON_QUOTE", label), *(call("LOWER", call("QUOTE", x)) for x in numbers)]
        listed = in_groups(lambda some: self._printed(",".join(["%s"] * len(some)), some), items)
        scores = self.chain(steps, [self._printed("[[%s]]", [listed])])
        # `pick` counts bytes, and `position` relies on their order.
        is_utf8 = self.sql(
            "CASE WHEN LENGTH(CAST('a' AS BLOB)) = 1 THEN 1 ELSE wrong END",
            wrong=self.fail(self.text("This query needs a database whose encoding is UTF-8.")),
        )
        alias = exp.to_identifier("_pb_scores")
        row = exp.Table(
            this=call("JSON_EACH", exp.Subquery(this=scores)), alias=exp.TableAlias(this=alias)
        )
        unpacked = {
            key: call("JSON_EXTRACT", exp.column("value", alias), self.text(f"$[{i}]"))
            for i, key in enumerate(results)
        }
        return exp.Select(
            expressions=row_and(unpacked),
            from_=exp.From(this=table),
            joins=[exp.Join(this=row)],
            where=exp.Where(this=is_utf8),
        )

    def fail(self, message: Sql) -> Sql:
        # Only triggers can RAISE, but the error for a bad path quotes it.
        return call("JSON_EXTRACT", self.text("{}"), message)

    def number(self, x: Sql, written: Sql) -> Sql:
        template = (
            "CASE WHEN TYPEOF(x) IN ('integer', 'real') THEN CAST(x AS REAL) ELSE written END"
        )
        return self.sql(template, x=x, written=written)

    def parsed(self, text: Sql, wrong: Sql) -> Sql:
        # CAST makes 0 of any text, while a comparison converts only text that is a number.
        template = "CASE WHEN CAST(x AS REAL) = x THEN CAST(x AS REAL) ELSE wrong END"
        return self.sql(template, x=text, wrong=wrong)

    def level(self, x: Sql, typed: TypedLevels) -> Sql:
        # There are no booleans here: they are stored as 1 and 0.
        booleans = [(1, typed.true), (0, typed.false)]
        whole = case(
            [
                (verbatim(n), self.text(t))
                for n, t in booleans
                if t in typed.levels and str(n) not in typed.levels
            ],
            self.sql("CAST(CAST(x AS INTEGER) AS TEXT)", x=x),
            of=x,
        )
        # A float prints with too few digits to be told from its neighbours.
        unseen = self.sql("CAST(x AS TEXT) || '…'", x=x)
        other = self._look_up(x, x, [*map(float, typed.floats)], typed.floats, unseen)
        return self.sql(
            "CASE WHEN NOT TYPEOF(x) IN ('integer', 'real') THEN t"
            " WHEN x = CAST(x AS INTEGER) THEN whole ELSE other END",
            x=x, t=self.sql(self.as_text, x=x), whole=whole, other=other,
        )  # fmt: skip

    def mapped(self, text: Sql, change: Callable[[Sql], Sql]) -> Sql:
        return self.sql(
            "(WITH RECURSIVE walk(rest, done) AS (SELECT x, '' UNION ALL SELECT SUBSTRING(rest, 2),"
            " done || changed FROM walk WHERE rest <> '') SELECT done FROM walk WHERE rest = '')",
            x=text, changed=change(self.sql("SUBSTRING(rest, 1, 1)")),
        )  # fmt: skip

    def each(self, items: Sql, change: Callable[[Sql], Sql], variable: str = "item") -> Sql:
        template = "(SELECT JSON_GROUP_ARRAY(changed) FROM JSON_EACH(x))"
        changed = self.sql(template, x=items, changed=change(exp.column("value")))
        template = "(SELECT JSON_GROUP_ARRAY(value) FROM JSON_EACH(x) WHERE value IS NOT NULL)"
        return self.sql(template, x=changed)

    def sum_over(
        self, items: Sql, term: Callable[[Sql], Sql], variable: str = "item", how: str = "SUM"
    ) -> Sql:
        template = f"(SELECT {how}(term) FROM JSON_EACH(x))"
        return self.sql(template, x=items, term=term(exp.column("value")))

    def cat(self, *lists: Sql) -> Sql:
        return self.sql(
            "(SELECT JSON_GROUP_ARRAY(items.value)"
            " FROM JSON_EACH(x) AS lists, JSON_EACH(lists.value) AS items)",
            x=call("JSON_ARRAY", *lists),
        )

    def split(self, text: Sql, separator: str) -> Sql:
        return self.sql(
            "(WITH RECURSIVE walk(piece, rest) AS (SELECT NULL, x || mark UNION ALL"
            " SELECT SUBSTRING(rest, 1, INSTR(rest, mark) - 1),"
            " SUBSTRING(rest, INSTR(rest, mark) + LENGTH(mark)) FROM walk WHERE INSTR(rest, mark))"
            " SELECT JSON_GROUP_ARRAY(piece) FROM walk)",
            x=text, mark=separator,
        )  # fmt: skip

    def date_text(self, x: Sql) -> Sql:
        return self.sql("CAST(x AS TEXT)", x=x)

    def date_part(self, clock: Sql, part: str) -> Sql:
        code, template = _DATE_PARTS[part]
        wrong = self.fail(self.sql("x || ' is no date.'", x=clock))
        # Adding no days moves the 30th of February into March.
        day = call("DATE", clock, self.text("+0 days"))
        n = self.sql(
            "CASE WHEN day = SUBSTRING(x, 1, 10) THEN CAST(written AS INTEGER)"
            " WHEN x IS NOT NULL THEN wrong END",
            x=clock, day=day, written=call("STRFTIME", self.text(code), clock), wrong=wrong,
        )  # fmt: skip
        return self.sql(template, n=n)

    def position(self, text: Sql, texts: Sequence[str]) -> Sql:
        exact = self.sql("x COLLATE BINARY", x=text)
        return self._look_up(exact, text, texts, range(1, len(texts) + 1), NULL)

    def bin(self, x: Sql, cuts: Floats) -> Sql:
        return bin_of(x, [self._unshared(cut, x) for cut in cuts.tolist()])

    def pick(self, values: Array, position: Sql) -> Sql:
        # Fields of one width, in a blob, since SUBSTR would walk through text from its start.
        fields = [*map(repr, values.tolist())]
        width, kind = max(map(len, fields)) + 1, "REAL" if values.dtype.kind == "f" else "INTEGER"
        blob = self.sql("CAST(x AS BLOB)", x="".join(field.rjust(width) for field in fields))
        start = self.sql("i * width - less", i=position, width=width, less=width - 1)
        return self.sql(f"CAST(x AS {kind})", x=call("SUBSTR", blob, start, verbatim(width)))

    def _printed(self, form: str, values: Sequence[Sql]) -> Sql:
        return call("PRINTF", self.text(form), *values)

    def _look_up(
        self, sought: Sql, x: Sql, keys: Sequence[Any], values: Sequence[Any], otherwise: Sql
    ) -> Sql:
        """The value of one of the sorted keys. `sought` is `x` with its collation."""
        leaves = blocks(len(keys), _LEAF)
        key = "COALESCE(k{0}, x)" if len(keys) > 100 else "k{0}"  # as in `_unshared`
        branch = f" WHEN {key} THEN v{{0}}"

        def found(leaf: int) -> Sql:
            own = {f"k{i}": key for i, key in enumerate(keys[leaves[leaf]])}
            template = f"CASE sought{''.join(map(branch.format, range(len(own))))} ELSE other END"
            own |= {f"v{i}": value for i, value in enumerate(values[leaves[leaf]])}
            return self.sql(template, sought=sought, x=x, other=otherwise, **own)

        lasts = [self._unshared(keys[leaf.stop - 1], x) for leaf in leaves[:-1]]
        return search(sought, lasts, found) if leaves else otherwise

    def _unshared(self, constant: str | float, variable: Sql) -> Sql:
        """SQLite compares a constant with all the earlier ones, unless it looks variable."""
        return self.sql("COALESCE(constant, x)", constant=constant, x=variable)
