"""The values that a query works out on the way, and how it reads the table's columns."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from sqlglot import exp

from plainbayes.arrays import Array, Floats
from plainbayes.columns.numbers import LARGEST
from plainbayes.errors import ExportError
from plainbayes.families.inputs import NUMBER
from plainbayes.families.transform import ANY_NUMBER, Allowed, Transform, evaluated
from plainbayes.sql.engines.engine import ROW, Engine, Step
from plainbayes.sql.levels import Spelling
from plainbayes.sql.syntax import Sql, name
from plainbayes.sql.templates import names_read

_OPERATIONS = {
    "add": "a + b", "subtract": "a - b", "multiply": "a * b", "divide": "a / b",
    "negative": "0 - a", "power": "POWER(a, b)",
    "log": "LN(a)", "exp": "EXP(a)", "sqrt": "SQRT(a)", "absolute": "ABS(a)",
}  # fmt: skip


class Query:
    """`let` names a value, and puts it in the first step that has all that it needs."""

    def __init__(self, engine: Engine, names: Mapping[Hashable, str], n_classes: int) -> None:
        self.engine, self.sql, self.names = engine, engine.sql, names
        self.scores: list[list[Sql]] = [[] for _ in range(n_classes)]  # each class's terms
        self.zeros: list[list[Sql]] = [[] for _ in range(n_classes)]  # its factors of zero
        self._added: list[dict[str, Sql]] = []
        self._made: dict[str, int] = {}  # each value's step
        self._last_read: dict[str, int] = {}
        self._named: dict[object, Sql] = {}  # values, by their text if they are written already
        self._spent: dict[str, int] = {}

    def let(self, role: str, value: Sql) -> Sql:
        """A name for a value, so that it is worked out once."""
        text = (type(value), value.name) if isinstance(value, exp.Var | exp.Column) else object()
        if text in self._named:
            return self._named[text]
        needs = self._needs(value)
        step = 1 + max((self._made[key] for key in needs), default=-1)
        for key in needs:
            self._last_read[key] = max(self._last_read[key], step)
        if step == len(self._added):
            self._added.append({})
        key = f"_pb_{role}_{len(self._made) + 1}"
        self._added[step][key] = value
        self._made[key] = self._last_read[key] = step
        return self._named.setdefault(text, exp.Var(this=key, reads={key}))

    def steps(self, results: Sequence[Sql]) -> list[Step]:
        """The steps that lead to these results."""
        last_read = self._last_read | {k: len(self._added) for r in results for k in self._needs(r)}
        steps = [
            Step([key for key, made in self._made.items() if made < i < last_read[key]], added)
            for i, added in enumerate(self._added)
        ]
        self.check_width(max(len(kept) + len(added) for kept, added in steps))
        return steps

    def check_width(self, width: int) -> None:
        """Raises ExportError if one SELECT cannot have this many columns."""
        self._check(width, self.engine.most_columns, "values at once")

    def spend(self, terms: int = 0, constants: int = 0, levels: int = 0) -> None:
        """Count what is about to be written. Raises ExportError once the query is too large."""
        for what, more, most in (
            ("terms in its sums", terms, self.engine.most_terms),
            ("numbers", constants, self.engine.most_constants),
            ("levels and words", levels, self.engine.most_levels),
        ):
            self._spent[what] = self._spent.get(what, 0) + more
            self._check(self._spent[what], most, what)

    def column(self, column: Hashable) -> Sql:
        """As the table has it."""
        # Qualified, or SQLite would take a name that the table lacks for a string.
        source = exp.Column(this=name(self.names[column]), table=exp.to_identifier(ROW))
        return self.let("column", source)

    def refusal(self, column: Hashable, value: Sql, problem: str) -> Sql:
        """Stops the query at a value that `predict` too would refuse."""
        message = self.sql(
            "opening || CAST(x AS TEXT) || closing",
            opening=f"Column {self.names[column]}: ", x=value, closing=f" {problem}",
        )  # fmt: skip
        return self.engine.fail(message)

    def number(
        self, column: Hashable, allowed: Allowed = ANY_NUMBER, transform: Transform | None = None
    ) -> Sql:
        """A double, or NULL."""
        source = self.column(column)
        wrong = self.refusal(column, source, "is not a number.")
        x = self.let("number", self.engine.number(source, wrong))
        checked = self.sql(
            "CASE WHEN ABS(x) > most THEN huge"
            + " WHEN x < lowest THEN outside" * (allowed.least > -LARGEST)
            + " WHEN x > highest THEN outside" * (allowed.most < LARGEST)
            + " ELSE x END",
            x=x, most=LARGEST, lowest=allowed.least, highest=allowed.most,
            outside=self.refusal(column, x, allowed.problem),
            huge=self.refusal(column, x, "is infinite or too large."),
        )  # fmt: skip
        x = self.let("number", checked)
        if transform is None or transform.formula == "x":
            return x
        y = self.let("changed", evaluated(transform.formula, x, self._operation))
        template = "CASE WHEN ABS(y) <= most THEN y WHEN x IS NOT NULL THEN wrong END"
        wrong = self.refusal(column, x, transform.problem)
        return self.let("number", self.sql(template, x=x, y=y, most=LARGEST, wrong=wrong))

    def part(self, column: Hashable, part: str, allowed: Allowed = ANY_NUMBER) -> Sql:
        """A number, or a part of a date, as a double."""
        if part == NUMBER:
            return self.number(column, allowed)
        return self.let(
            part, self.engine.as_double(self.engine.date_part(self.clock(column), part))
        )

    def level(self, column: Hashable, levels: Sequence[str]) -> Sql:
        """A position in the sorted `levels`; one past them if unseen, and two past if missing."""
        text = self.let("level", self.engine.level(self.column(column), Spelling(levels)))
        code = self.sql(
            "CASE WHEN x IS NULL THEN missing ELSE COALESCE(found, unseen) END",
            x=text, missing=len(levels) + 2, unseen=len(levels) + 1,
            found=self.engine.position(text, levels) if levels else len(levels) + 1,
        )  # fmt: skip
        return self.let("code", code)

    def bin(self, x: Sql, cuts: Floats) -> Sql:
        """1 + how many cuts lie below a number; one past the last bin if it is missing."""
        self.spend(constants=10 * len(cuts))  # a cut is a branch, which costs more than a number
        code = self.sql(
            "CASE WHEN x IS NULL THEN missing ELSE found END",
            x=x, missing=len(cuts) + 2, found=self.engine.bin(x, cuts) if len(cuts) else 1,
        )  # fmt: skip
        return self.let("code", code)

    def clock(self, column: Hashable) -> Sql:
        """A date as text, to the second, on the clock of its own time zone."""
        text = self.engine.date_text(self.column(column))
        x = self.let("date", self.sql("NULLIF(TRIM(x), '')", x=text))
        clock = self.sql(
            "CASE WHEN x LIKE '____-__-_____:__:__%' THEN SUBSTRING(x, 1, 19)"
            " WHEN x LIKE '____-__-_____:__%' THEN SUBSTRING(x, 1, 16) || ':00'"
            " WHEN x LIKE '____-__-__' THEN x WHEN x IS NOT NULL THEN CAST(wrong AS TEXT) END",
            x=x, wrong=self.refusal(column, x, "is not a date such as 2024-03-31."),
        )  # fmt: skip
        return self.let("clock", clock)

    def pick(self, values: Array, position: Sql) -> Sql:
        """One of these values."""
        self.spend(constants=len(values))
        return self.engine.pick(np.asarray(values), position)

    def _operation(self, operation: np.ufunc, a: Sql, b: Sql = None) -> Sql:
        return self.sql(_OPERATIONS[operation.__name__], a=a, **({} if b is None else {"b": b}))

    def _needs(self, value: Sql) -> set[str]:
        return self._made.keys() & names_read([value])

    def _check(self, count: int, most: int, what: str) -> None:
        if count > most:
            raise ExportError(
                f"The model is too large for {self.engine.title}: the query would have {count:,} "
                f"{what} or more, and the limit is {most:,}. Fit it with fewer columns or "
                "classes, or score with plainbayes predict."
            )
