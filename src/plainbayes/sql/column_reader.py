"""How a query reads a column. A value means what it does in Python, or else it stops the query."""

from collections.abc import Hashable

import numpy as np

from plainbayes.families.inputs import NUMBER
from plainbayes.families.transform import ANY_NUMBER, Allowed, Transform, evaluated
from plainbayes.sql.levels import LevelReader
from plainbayes.sql.query import BAR
from plainbayes.sql.syntax import Sql, Value
from plainbayes.values.frame import LARGEST
from plainbayes.values.notation import CLOCK, VERBATIM

_OPERATIONS = {
    "add": "x + y",
    "subtract": "x - y",
    "multiply": "x * y",
    "divide": "x / y",
    "negative": "0 - x",
    "power": "POWER(x, y)",
    "log": "LN(x)",
    "exp": "EXP(x)",
    "sqrt": "SQRT(x)",
    "absolute": "ABS(x)",
}


class ColumnReader(LevelReader):
    """Reads levels, numbers, dates and documents in the model's notation."""

    def number(
        self, column: Hashable, allowed: Allowed = ANY_NUMBER, transform: Transform | None = None
    ) -> Sql:
        """A double, or NULL."""
        query = self.query
        kind = self.schema.kind(column)
        x = query.let(self._hours(column) if kind == CLOCK else self._double(column), "number")
        marks = filter(np.isfinite, self.notation.numeric_marks(kind))
        checks: list[tuple[Sql, Value]] = [(x.equals(mark), None) for mark in marks]
        checks.append(
            (query.abs(x) > LARGEST, query.refusal(column, x, "is infinite or too large."))
        )
        outside = query.refusal(column, x, allowed.problem)
        if allowed.least > -LARGEST:
            checks.append((x < allowed.least, outside))
        if allowed.most < LARGEST:
            checks.append((x > allowed.most, outside))
        x = query.let(self.engine.case(checks, x), "number")
        if transform is None or transform.formula == "x":
            return x
        y = query.let(evaluated(transform.formula, x, self._operation), "changed")
        template = "CASE WHEN ABS(y) <= most THEN y WHEN x IS NOT NULL THEN wrong END"
        wrong = query.refusal(column, x, transform.problem)
        return query.let(self.sql(template, x, y=y, most=LARGEST, wrong=wrong), "number")

    def part(self, column: Hashable, part: str, allowed: Allowed = ANY_NUMBER) -> Sql:
        """A number, or a part of a date, as a double."""
        if part == NUMBER:
            return self.number(column, allowed)
        value = self.sql(self.engine.date_parts[part], self._date(column))
        return self.query.let(self.engine.as_double(value), part)

    def document(self, column: Hashable) -> Sql:
        """As the table has it; NULL if it is blank or a mark for a missing value."""
        query = self.query
        source = self.query.column(column)
        if self.schema.kind(column) == VERBATIM:
            return source
        is_gap = query.is_among(query.trimmed(source), {"", *self.notation.missing})
        return query.let(query.where(is_gap, None, source), "document")

    def _double(self, column: Hashable) -> Sql:
        """A number, or plain digits with the model's decimal mark and unit. The rest is refused."""
        query = self.query
        kind = self.schema.kind(column)
        source = self.query.column(column)
        text = bare = query.trimmed(source)
        example = "1234.5"
        if kind.unit:
            template = "RTRIM(REPLACE(x || bar, unit || bar, ''), bar || ' ')"
            bare = self.sql(template, text, unit=kind.unit, bar=BAR)
        if self.notation.has_commas(kind):  # a point may then mark thousands or decimals
            bare = self.sql("TRIM(REPLACE(REPLACE(x, '.', '?'), ',', '.'))", bare)
            example = "1234,5"
        wrong = query.refusal(column, source, f"is not a number such as {example}.")
        gaps = {"", "nan"} if kind == VERBATIM else self.notation.no_values()
        written = self.sql(
            "CASE WHEN NOT is_gap THEN x END",
            self.engine.parsed(bare, wrong=wrong),
            is_gap=query.is_among(text, gaps, any_case=True),
        )
        return self.engine.number(source, written=written)

    def _hours(self, column: Hashable) -> Sql:
        """A time of day such as 14:05, 2:05:33 PM or a TIME. Any other form is refused."""
        query = self.query
        source = self.query.column(column)
        text = query.let(query.trimmed(source), "time")
        padded = self.sql("LOWER(CASE WHEN x LIKE '_:%' THEN '0' || x ELSE x END)", text)
        x = query.let(padded, "time")
        wrong = query.refusal(column, source, "is not a time such as 14:05.")
        fields = {
            field: self.engine.parsed(self.engine.call("SUBSTRING", x, start, 2), wrong=wrong)
            for field, start in {"h": 1, "m": 4, "s": 7}.items()
        }
        template = (
            "CASE WHEN x IS NULL OR is_gap THEN NULL"
            " WHEN NOT x LIKE '__:__%' OR NOT half IN ('', 'z', 'am', 'pm') THEN wrong"
            " ELSE (3600 * (h + CASE WHEN half = 'pm' AND h < 12 THEN 12"
            " WHEN half = 'am' AND h >= 12 THEN -12 ELSE 0 END)"
            " + 60 * m + CASE WHEN x LIKE '__:__:%' THEN s ELSE 0 END) / 3600 END"
        )
        half = self.sql("LTRIM(SUBSTRING(x, 6), '0123456789:.,+- ')", x)
        return self.sql(template, x, is_gap=self.is_gap(text), half=half, wrong=wrong, **fields)

    def _date(self, column: Hashable) -> Sql:
        """A date as text, to the second, on the clock of its own time zone."""
        query = self.query
        x = query.let(query.trimmed(self.engine.date_text(query.column(column))), "date")
        template = (
            "CASE WHEN x IS NULL OR is_gap THEN NULL WHEN x LIKE '____-__-__' THEN x"
            " WHEN NOT x LIKE '____-__-_____:__%' OR SUBSTRING(x, 12, 2) > '23'"
            " OR NOT LOWER(LTRIM(SUBSTRING(x, 17), '0123456789:.,+- ')) IN ('', 'z', 'utc')"
            " THEN CAST(wrong AS TEXT) WHEN SUBSTRING(x, 17, 1) = ':' THEN SUBSTRING(x, 1, 19)"
            " ELSE SUBSTRING(x, 1, 16) || ':00' END"
        )
        wrong = query.refusal(column, x, "is not a date such as 2024-03-31 or 2024-03-31 22:30.")
        return query.let(self.sql(template, x, is_gap=self.is_gap(x), wrong=wrong), "clock")

    def _operation(self, operation: np.ufunc, x: Value, y: Value = None) -> Sql:
        return self.sql(_OPERATIONS[operation.__name__], x, y=y)
