"""values/readers.py in SQL. A value means what it does elsewhere, or else it stops the query."""

from collections.abc import Hashable

import numpy as np

from plainbayes.families.inputs import NUMBER
from plainbayes.families.transform import ANY_NUMBER, Allowed, Transform, evaluated
from plainbayes.model.model import Model
from plainbayes.sql.level_matching import LevelMatcher
from plainbayes.sql.query import BAR, Query
from plainbayes.sql.syntax import Sql
from plainbayes.values.kinds import CLOCK, VERBATIM
from plainbayes.values.numbers import LARGEST

_OPERATIONS = {
    "add": "a + b", "subtract": "a - b", "multiply": "a * b", "divide": "a / b",
    "negative": "0 - a", "power": "POWER(a, b)",
    "log": "LN(a)", "exp": "EXP(a)", "sqrt": "SQRT(a)", "absolute": "ABS(a)",
}  # fmt: skip


class ColumnReader:
    """Reads the table's columns in the model's notation."""

    def __init__(self, query: Query, model: Model) -> None:
        self._query, self._engine, self._schema = query, query.engine, model.schema
        self.level = LevelMatcher(query, model).code

    def number(
        self, column: Hashable, allowed: Allowed = ANY_NUMBER, transform: Transform | None = None
    ) -> Sql:
        """A double, or NULL."""
        query, source = self._query, self._query.column(column)
        if self._schema.kind(column) == CLOCK:
            x = query.let(self._hours(column, source), "number")
        else:
            written = self._written_number(column, source)
            x = query.let(self._engine.number(source, written=written), "number")
        outside = query.refusal(column, x, allowed.problem)
        marks = self._schema.notation.numeric_marks(self._schema.kind(column))
        checks = [
            *(("x = n", mark, None) for mark in marks if np.isfinite(mark)),
            ("ABS(x) > n", LARGEST, query.refusal(column, x, "is infinite or too large.")),
            *[("x < n", allowed.least, outside)] * (allowed.least > -LARGEST),
            *[("x > n", allowed.most, outside)] * (allowed.most < LARGEST),
        ]
        x = query.let(
            query.engine.case([(query.sql(t, x=x, n=n), then) for t, n, then in checks], x),
            "number",
        )
        if transform is None or transform.formula == "x":
            return x
        y = query.let(evaluated(transform.formula, x, self._operation), "changed")
        template = "CASE WHEN ABS(y) <= most THEN y WHEN x IS NOT NULL THEN wrong END"
        wrong = query.refusal(column, x, transform.problem)
        return query.let(query.sql(template, x=x, y=y, most=LARGEST, wrong=wrong), "number")

    def part(self, column: Hashable, part: str, allowed: Allowed = ANY_NUMBER) -> Sql:
        """A number, or a part of a date, as a double."""
        if part == NUMBER:
            return self.number(column, allowed)
        value = self._engine.date_part(self._clock(column), part)
        return self._query.let(self._engine.as_double(value), part)

    def document(self, column: Hashable) -> Sql:
        """As the table has it; NULL if it is blank or a mark."""
        query, source = self._query, self._query.column(column)
        if self._schema.kind(column) == VERBATIM:
            return source
        gap = query.is_among(query.trimmed(source), {"", *self._schema.notation.missing})
        return query.let(query.sql("CASE WHEN NOT gap THEN x END", gap=gap, x=source), "document")

    def _written_number(self, column: Hashable, source: Sql) -> Sql:
        """Plain digits, with the model's decimal mark and unit. Any other form is refused."""
        query, kind, notation = self._query, self._schema.kind(column), self._schema.notation
        text = bare = query.trimmed(source)
        gaps = {"", "nan"} if kind == VERBATIM else notation.no_values()
        if kind.unit:
            template = "RTRIM(REPLACE(x || bar, unit || bar, ''), bar || ' ')"
            bare = query.sql(template, x=text, unit=kind.unit, bar=BAR)
        if notation.has_commas(kind):  # a point may then mark thousands or decimals
            bare = query.sql("TRIM(REPLACE(REPLACE(x, '.', '?'), ',', '.'))", x=bare)
        like = "1234,5" if notation.has_commas(kind) else "1234.5"
        wrong = query.refusal(column, source, f"is not a number such as {like}.")
        return query.sql(
            "CASE WHEN NOT gap THEN x END",
            gap=query.is_among(text, gaps, any_case=True), x=self._engine.parsed(bare, wrong=wrong),
        )  # fmt: skip

    def _hours(self, column: Hashable, source: Sql) -> Sql:
        """A time of day such as 14:05, 2:05:33 PM or a TIME. Any other form is refused."""
        query = self._query
        text = query.let(query.trimmed(source), "time")
        padded = "LOWER(CASE WHEN x LIKE '_:%' THEN '0' || x ELSE x END)"
        x = query.let(query.sql(padded, x=text), "time")
        wrong = query.refusal(column, source, "is not a time such as 14:05.")
        h, m, s = (
            self._engine.parsed(query.sql(f"SUBSTRING(x, {at}, 2)", x=x), wrong=wrong)
            for at in (1, 4, 7)
        )
        half = query.sql("LTRIM(SUBSTRING(x, 6), '0123456789:.,+- ')", x=x)
        return query.sql(
            "CASE WHEN x IS NULL OR gap THEN NULL"
            " WHEN NOT x LIKE '__:__%' OR NOT half IN ('', 'z', 'am', 'pm') THEN wrong"
            " ELSE (3600 * (h + CASE WHEN half = 'pm' AND h < 12 THEN 12"
            " WHEN half = 'am' AND h >= 12 THEN -12 ELSE 0 END)"
            " + 60 * m + CASE WHEN x LIKE '__:__:%' THEN s ELSE 0 END) / 3600 END",
            x=x, h=h, m=m, s=s, half=half, wrong=wrong,
            gap=query.is_among(text, self._schema.notation.no_values(), any_case=True),
        )  # fmt: skip

    def _clock(self, column: Hashable) -> Sql:
        """A date as text, to the second, on the clock of its own time zone."""
        query = self._query
        x = query.let(query.trimmed(self._engine.date_text(query.column(column))), "date")
        clock = query.sql(
            "CASE WHEN x IS NULL OR gap THEN NULL WHEN x LIKE '____-__-__' THEN x"
            " WHEN NOT x LIKE '____-__-_____:__%' OR SUBSTRING(x, 12, 2) > '23'"
            " OR NOT LOWER(LTRIM(SUBSTRING(x, 17), '0123456789:.,+- ')) IN ('', 'z', 'utc')"
            " THEN CAST(wrong AS TEXT) WHEN SUBSTRING(x, 17, 1) = ':' THEN SUBSTRING(x, 1, 19)"
            " ELSE SUBSTRING(x, 1, 16) || ':00' END",
            x=x, gap=query.is_among(x, self._schema.notation.no_values(), any_case=True),
            wrong=query.refusal(column, x, "is not a date such as 2024-03-31 or 2024-03-31 22:30."),
        )  # fmt: skip
        return query.let(clock, "clock")

    def _operation(self, operation: np.ufunc, a: Sql, b: Sql | None = None) -> Sql:
        return self._query.sql(_OPERATIONS[operation.__name__], a=a, b=b)
