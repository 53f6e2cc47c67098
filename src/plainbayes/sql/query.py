"""A query while it is being written: the values that it works out, and the limits on its size."""

import csv
import operator
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial, reduce

import numpy as np

from plainbayes.base.arrays import Array, Floats
from plainbayes.errors import ExportError, SettingError
from plainbayes.sql.engines import ASCII_LOWER, ROW, Body, Engine, Steps
from plainbayes.sql.syntax import Sql, Value, in_groups, quoted

Let = Callable[[Sql, str], Sql]
BAR = "¦"  # parts the entries of a list that is kept in one string
_MOST_TERMS = 50_000  # columns and combinations, times classes
_MOST_CONSTANTS = 5_000_000
_NAME = re.compile(r"_pb_\w+")  # one that is found in a user's text only keeps a value longer
_SPACES = " || ".join(f"CHR({code})" for code in range(0x3001) if chr(code).isspace())


class _Values:
    """Named values, each in the first step that has all that it needs."""

    def __init__(self, engine: Engine, prefix: str) -> None:
        self.engine = engine
        self._prefix = prefix
        self._added: dict[int, list[str]] = {}  # by step, each as `value AS name`
        self._step_of: dict[str, int] = {}  # by name
        self._names: dict[str, str] = {}  # by the value's text, and by itself

    def let(self, value: Value, role: str = "value") -> Sql:
        """A name for a value, so that it is worked out once."""
        text = self._typed(value).text
        if text not in self._names:
            name = f"{self._prefix}{role}_{len(self._step_of) + 1}"
            step = 1 + max(map(self._step_of.__getitem__, self._read_by([text])), default=0)
            self._added.setdefault(step, []).append(f"{text} AS {name}")
            self._step_of[name] = step
            self._names[text] = self._names[name] = name
        return Sql(self.engine, self._names[text])

    def steps(self, results: Iterable[Sql]) -> Steps:
        """Each step's columns: the earlier values that are needed after it, and those it adds."""
        steps: Steps = []
        needed = self._read_by(map(str, results))
        for step, added in reversed(self._added.items()):
            kept = sorted(name for name in needed if self._step_of[name] < step)
            steps.insert(0, kept + added)
            needed = self._read_by(steps[0])
        return steps

    def _read_by(self, texts: Iterable[str]) -> set[str]:
        return self._step_of.keys() & _NAME.findall(" ".join(texts))

    def _typed(self, value: Value) -> Sql:
        """As an expression. With no double beside it, PostgreSQL takes a float for a decimal."""
        return (
            self.engine.as_double(value) if isinstance(value, float) else self.engine.value(value)
        )


class Query(_Values):
    """The steps of one SELECT. `names` has what the table calls each of the model's columns.

    >>> from plainbayes.sql.engines import DuckDB
    >>> query = Query(DuckDB(), "people", {"Age": "age"})
    >>> print(query.select({"older": query.column("Age") + 1}))
    WITH _pb_step_1 AS (SELECT
      *,
      _pb_row."age" AS _pb_column_1
    FROM "people" AS _pb_row)
    SELECT
      * EXCLUDE (_pb_column_1),
      _pb_column_1 + 1 AS "older"
    FROM _pb_step_1
    """

    def __init__(self, engine: Engine, table: str, names: Mapping[Hashable, str]) -> None:
        super().__init__(engine, "_pb_")
        self.sql = engine.sql
        self.names = names
        self._table = _table_name(table)
        self._spent: Counter[str] = Counter()

    def on_demand(self, build: Callable[[Let], Sql]) -> Sql:
        """A value with steps of its own. An engine that works by rows takes them only if needed."""
        if not self.engine.fence:
            return build(self.let)
        inner = _Values(self.engine, "_pb_inner_")
        result = [build(inner.let)]
        return Sql(self.engine, f"({self.engine.chain(inner.steps(result), result)})")

    def select(self, results: dict[str, Sql]) -> str:
        """The statement: each row of the table with these results. The first is the label."""
        steps = self.steps(results.values())
        self.check_width(max(map(len, steps)))
        return self.engine.select(f"{self._table} AS {ROW}", steps, results)

    # Arithmetic, as NumPy names it.

    def where(self, test: Sql, then: Value, otherwise: Value = None) -> Sql:
        """`then` where the test holds, and `otherwise` where it fails or is NULL."""
        if not isinstance(otherwise, Sql):
            then = self._typed(then)
        return self.engine.case([(test, then)], otherwise)

    def is_null(self, x: Sql) -> Sql:
        """Whether a value is missing."""
        return self.sql("x IS NULL", x)

    def coalesce(self, *values: Value) -> Sql:
        """The first of two or more values that is not NULL."""
        return self.engine.call("COALESCE", *values)

    def log(self, x: Value) -> Sql:
        """The natural logarithm of a positive number."""
        return self.engine.call("LN", x)

    def exp(self, x: Sql) -> Sql:
        """e to the x, which is written twice; 0 where PostgreSQL would stop at an underflow."""
        return self.where(x > -708, self.engine.call("EXP", x), 0)

    def abs(self, x: Value) -> Sql:
        """The absolute value."""
        return self.engine.call("ABS", x)

    def greatest(self, values: Iterable[Value]) -> Sql:
        """The greatest of some values. None may be NULL, on which engines differ."""
        return in_groups(partial(self.engine.call, "GREATEST"), [*map(self.engine.value, values)])

    def total(self, terms: Iterable[Value]) -> Sql:
        """The sum of any number of terms, nested no deeper than the engines allow."""
        kept = [self._typed(term) for term in terms if term != 0]
        return in_groups(lambda *some: reduce(operator.add, some), kept or [self._typed(0.0)])

    def pick(self, values: Array, position: Sql) -> Sql:
        """`values[position]`, for integers or floats. NULL picks NULL."""
        self.spend(constants=len(values))
        return self.engine.pick(np.asarray(values), position)

    def bin(self, x: Sql, cuts: Floats) -> Sql:
        """How many cuts lie below a number; one past the last bin if it is missing."""
        self.spend(constants=10 * len(cuts))  # a cut is a branch, which costs more than a number
        found = self.engine.bin(x, cuts.tolist()) if len(cuts) else 0
        return self.let(self.where(self.is_null(x), len(cuts) + 1, found), "code")

    # The table's values.

    def column(self, column: Hashable) -> Sql:
        """One of the model's columns, as the table has it."""
        # Qualified, or SQLite would take a name that the table lacks for a string.
        return self.let(Sql(self.engine, f"{ROW}.{quoted(self.names[column])}"), "column")

    def refusal(self, column: Hashable, value: Sql, problem: str) -> Sql:
        """Stops the query at a value that `predict` too would refuse."""
        opening = f"Column {self.names[column]}: "
        closing = f" {problem}"
        template = "opening || CAST(x AS TEXT) || closing"
        return self.engine.fail(self.sql(template, value, opening=opening, closing=closing))

    def trimmed(self, x: Sql) -> Sql:
        """Any value as text, stripped as Python strips."""
        spaces = self.let(self.sql(_SPACES), "spaces")
        return self.engine.call("TRIM", self.engine.as_text(x), spaces)

    def is_among(self, x: Sql, texts: Iterable[str], any_case: bool = False) -> Sql:
        """Whether a text is one of a few. DuckDB would plan a join for each IN."""
        if any_case:  # only DuckDB's LOWER goes beyond ASCII
            x = self.engine.call("LOWER", x)
            cases = str.lower, str.upper, str.title
            texts = {case(text).translate(ASCII_LOWER) for text in texts for case in cases}
        listed = self.let(BAR.join(["", *sorted(texts), ""]), "marks")
        return self.sql("STRPOS(listed, bar || x || bar) > 0", x, listed=listed, bar=BAR)

    def translation(self, changes: dict[str, str]) -> Body:
        """A function that changes a text's characters by a table, in which none becomes an X."""
        # The table reads ¦AaX¦ßss: each character, and what it becomes, padded with X.
        width = max(map(len, changes.values()), default=1)
        entries = "".join(BAR + old + new.ljust(width, "X") for old, new in changes.items())
        template = "COALESCE(RTRIM(SUBSTRING(t, NULLIF(STRPOS(t, bar || x), 0) + 2, n), 'X'), x)"
        change = partial(self.sql, template, t=self.let(entries, "changes"), bar=BAR, n=width)
        return partial(self.engine.mapped, body=change)

    # Limits.

    def check_width(self, width: int) -> None:
        """Raises ExportError if one SELECT cannot have this many columns."""
        self._check(width, self.engine.most_columns, "values at once")

    def spend(self, terms: int = 0, constants: int = 0, levels: int = 0) -> None:
        """Count what is about to be written. Raises ExportError once the query is too large."""
        for what, more, most in (
            ("terms in its sums", terms, _MOST_TERMS),
            ("numbers", constants, _MOST_CONSTANTS),
            ("categories and words", levels, self.engine.most_levels),
        ):
            self._spent[what] += more
            self._check(self._spent[what], most, what)

    def _check(self, count: int, most: int, what: str) -> None:
        if count > most:
            raise ExportError(
                f"The model is too large for {self.engine.title}: the query would have {count:,} "
                f"{what} or more, and the limit is {most:,}. Fit it with fewer columns or "
                "classes, or score with plainbayes predict."
            )


def _table_name(table: str) -> str:
    """Dots part a schema from its table, except within double quotes."""
    try:
        (parts,) = csv.reader([table], delimiter=".")
    except (csv.Error, ValueError):
        parts = []
    if not 1 <= len(parts) <= 3 or not all(parts):
        raise SettingError(f"{table!r} is no table name such as customers or sales.customers.")
    return ".".join(map(quoted, parts))
