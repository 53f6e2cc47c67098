"""What a database must be able to say. Positions count from 1, as in SQL's own arrays."""

import math
import string
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import ClassVar, NamedTuple

from sqlglot import exp

from plainbayes.base.arrays import Array, Floats
from plainbayes.sql.syntax import NULL, Sql, call, case, checked_text, in_groups, name, verbatim
from plainbayes.sql.templates import filled
from plainbayes.sql.typed_levels import INSTANT, TypedLevels

ROW = "_pb_row"  # the alias of the user's table
ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_CLOCK = (
    "REGEXP_REPLACE(REPLACE(x, 'T', ' '), '( [0-9:.]+)[-+].*', CHR(92) || '1')"  # without its zone
)


class Step(NamedTuple):
    """One subquery: the names that it passes on, and the values that it adds."""

    kept: list[str]
    added: dict[str, Sql]


class Engine(ABC):
    """A column's type is not known until the query runs, so each reading must suit any type."""

    title: ClassVar[str]
    dialect: ClassVar[str]
    double: ClassVar[str] = "DOUBLE"
    extremes: ClassVar[tuple[str, str]] = ("LEAST", "GREATEST")
    most_columns: ClassVar[int]  # in one SELECT
    most_terms: ClassVar[int] = 50_000  # columns and combinations, times classes
    most_constants: ClassVar[int] = 5_000_000
    most_levels: ClassVar[int] = 2_000_000  # or words
    longest_name: ClassVar[float] = math.inf  # in bytes
    fence: ClassVar[dict[str, Sql]] = {}  # clauses that keep a step from being inlined
    # Templates, in which x is the operand.
    as_text: ClassVar[str]  # which compares byte for byte
    is_ascii: ClassVar[str]
    size: ClassVar[str]  # of a list
    distinct: ClassVar[str]
    one_to: ClassVar[str]
    list_of: ClassVar[str] = "ARRAY[x]"

    def sql(self, template: str, **parts: Sql | int | float | str) -> Sql:
        """Fill a template with nodes, or with plain values."""
        nodes = {key: self.value(part) for key, part in parts.items() if key in template}
        return filled(template, self.dialect, nodes)

    def value(self, value: Sql | int | float | str) -> Sql:
        """A plain value as a literal."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, bool):
            return exp.Boolean(this=value)
        if isinstance(value, float):
            return self.real(float(value))
        return verbatim(value) if isinstance(value, int) else value

    def text(self, text: str) -> Sql:
        """A string literal."""
        return exp.Literal.string(checked_text(text))

    def real(self, number: float) -> Sql:
        """A literal that is read as exactly this double."""
        if math.isinf(number):
            return self.as_double(self.text(str(number)))
        # Without an exponent, DuckDB would read a decimal.
        return verbatim(repr(number) + "e0" * ("e" not in repr(number)))

    def as_double(self, x: Sql) -> Sql:
        """A cast."""
        return self.sql(f"CAST(x AS {self.double})", x=x)

    def extreme(self, values: Sequence[Sql], greatest: bool) -> Sql:
        """The least or the greatest."""
        return in_groups(lambda some: call(self.extremes[greatest], *some), values)

    def name_key(self, name: str) -> str:
        """Equal for two names that the engine cannot tell apart."""
        return name.translate(ASCII_LOWER)

    def chain(self, steps: list[Step], last: list[Sql]) -> Sql:
        """For one row, SELECT `last` after the steps."""
        selects = [
            exp.Select(expressions=[*map(exp.column, kept), *aliased(added)], **self.fence)
            for kept, added in steps
        ]
        return with_steps(selects, exp.Select(expressions=last))

    @abstractmethod
    def select(self, table: Sql, steps: list[Step], results: dict[str, Sql]) -> Sql:
        """The statement: each row of the table with the results."""

    @abstractmethod
    def fail(self, message: Sql) -> Sql:
        """Stops the query, if it is reached. Its type is a number's."""

    @abstractmethod
    def number(self, x: Sql, written: Sql) -> Sql:
        """A column as a double; NULL for NaN, and `written` if it holds text."""

    @abstractmethod
    def parsed(self, text: Sql, wrong: Sql) -> Sql:
        """The number in a text, or else `wrong`."""

    @abstractmethod
    def level(self, x: Sql, typed: TypedLevels) -> Sql:
        """A column as `level_text` has it; NULL for NaN."""

    @abstractmethod
    def mapped(self, text: Sql, change: Callable[[Sql], Sql]) -> Sql:
        """A text with each character changed."""

    @abstractmethod
    def date_text(self, x: Sql) -> Sql:
        """A column of dates or times, in ISO 8601."""

    @abstractmethod
    def date_part(self, clock: Sql, part: str) -> Sql:
        """From such text without a zone: "month" or "weekday" from 0, "hour", or "time"."""

    @abstractmethod
    def position(self, text: Sql, texts: Sequence[str]) -> Sql:
        """Where a text is in a sorted list, byte for byte whatever the collation; else NULL."""

    @abstractmethod
    def bin(self, x: Sql, cuts: Floats) -> Sql:
        """1 + how many of the cuts, which are one or more, lie below a number."""

    @abstractmethod
    def pick(self, values: Array, position: Sql) -> Sql:
        """One of an array of integers or floats, in constant time. NULL picks NULL."""

    @abstractmethod
    def each(self, items: Sql, change: Callable[[Sql], Sql], variable: str = "item") -> Sql:
        """A list with each item changed, and without those that become NULL."""

    @abstractmethod
    def sum_over(
        self, items: Sql, term: Callable[[Sql], Sql], variable: str = "item", how: str = "SUM"
    ) -> Sql:
        """The sum, MIN or MAX of a term for each item; NULL if there are none."""

    @abstractmethod
    def cat(self, *lists: Sql) -> Sql:
        """Lists end to end."""

    @abstractmethod
    def split(self, text: Sql, separator: str) -> Sql:
        """The list of a text's pieces."""


class TextEngine(Engine):
    """One with arrays, regular expressions and Unicode's NFC, which is what text needs."""

    code_point: ClassVar[str]  # how a pattern writes one
    # More templates.
    types: ClassVar[dict[str, str]]  # whether x is a boolean, decimal, float, moment or instant
    is_list: ClassVar[str]
    as_list: ClassVar[str]
    byte_size: ClassVar[str]
    composed: ClassVar[str]  # NFC
    has_match: ClassVar[str]  # for `pattern`

    def level(self, x: Sql, typed: TypedLevels) -> Sql:
        t, n = self.sql(self.as_text, x=x), self.number(x, NULL)
        printed = self.sql("CAST(n AS TEXT)", n=self.as_double(t))
        huge = case(
            [(self.real(float(level)), self.text(level)) for level in typed.huge], printed, n
        )
        return self.sql(
            "CASE WHEN {boolean} THEN CASE t WHEN 'true' THEN yes WHEN 'false' THEN no END"
            " WHEN {decimal} AND RTRIM(t, '0') LIKE '%.' THEN SPLIT_PART(t, '.', 1)"
            " WHEN {decimal} AND NOT t LIKE '%.%' THEN NULLIF(t, 'NaN')"
            " WHEN {decimal} OR {float} THEN CASE"
            " WHEN n = FLOOR(n) AND ABS(n) < 9e18 THEN CAST(CAST(n AS BIGINT) AS TEXT)"
            " WHEN n IS NOT NULL THEN other END".format_map(self.types)
            + f" WHEN {self.types['instant']} THEN tag || CAST(CAST(EXTRACT(EPOCH FROM"
            " CAST(iso AS TIMESTAMPTZ)) * 1000000 AS BIGINT) AS TEXT)" * bool(typed.instants)
            + f" WHEN {self.types['moment']} THEN CASE WHEN clock LIKE '%.%'"
            " THEN RPAD(clock, 26, '0') ELSE REPLACE(clock, ' 00:00:00', '') END ELSE t END",
            x=x, t=t, n=n, yes=typed.true, no=typed.false, other=huge, tag=INSTANT,
            iso=self.date_text(x), clock=self.sql(_CLOCK, x=self.date_text(x)),
        )  # fmt: skip

    def mapped(self, text: Sql, change: Callable[[Sql], Sql]) -> Sql:
        return self.joined(self.each(self.matches(text, "[^a]|a"), change))

    def cat(self, *lists: Sql) -> Sql:
        return reduce(partial(call, "ARRAY_CAT"), lists)

    def split(self, text: Sql, separator: str) -> Sql:
        return call("STRING_TO_ARRAY", text, self.text(separator))

    def joined(self, texts: Sql, between: str = "") -> Sql:
        """A list as one text."""
        return call("ARRAY_TO_STRING", texts, self.text(between))

    def replaced(self, text: Sql, pattern: str, new: str) -> Sql:
        """With each match of a pattern replaced."""
        return call("REGEXP_REPLACE", text, *map(self.text, (pattern, new, "g")))

    def holds(self, text: Sql, pattern: str) -> Sql:
        """Whether a pattern matches anywhere."""
        return self.sql(self.has_match, x=text, pattern=pattern)

    def item(self, items: Sql, position: Sql) -> Sql:
        """One of a list."""
        return self.sql("(x)[i]", x=items, i=position)

    def pick(self, values: Array, position: Sql) -> Sql:
        kind = self.double if values.dtype.kind == "f" else "INT"
        items = ",".join(repr(value) if value else "0" for value in values.tolist())
        return self.item(self.array(items, kind), position)

    @abstractmethod
    def array(self, items: str, kind: str) -> Sql:
        """A constant list of numbers. As one string it is parsed far sooner than as many."""

    @abstractmethod
    def matches(self, text: Sql, pattern: str) -> Sql:
        """The list of a pattern's matches."""

    @abstractmethod
    def looked_up(self, text: Sql, mapping: dict[str, str]) -> Sql:
        """What `mapping` has for a text, which is never empty; else NULL."""

    @abstractmethod
    def bound(self, value: Sql, body: Callable[[Sql], Sql], variable: str) -> Sql:
        """`body` of a value that is worked out once, where a step would be out of reach."""


def aliased(values: dict[str, Sql]) -> list[Sql]:
    """Each AS its name, which is ours and needs no quotes."""
    return [exp.Alias(this=value, alias=exp.to_identifier(key)) for key, value in values.items()]


def with_steps(selects: list[Sql], last: Sql) -> Sql:
    """WITH, where each SELECT reads from the one before."""
    steps = []
    for i, (select, following) in enumerate(zip(selects, [*selects[1:], last], strict=True), 1):
        step = exp.to_identifier(f"_pb_step_{i}")
        following.set("from_", exp.From(this=exp.Table(this=step)))
        steps.append(exp.CTE(this=select, alias=exp.TableAlias(this=step)))
    last.set("with_", exp.With(expressions=steps))
    return last


def row_and(results: dict[str, Sql]) -> list[Sql]:
    """The table's columns, and then the results."""
    every = exp.Column(this=exp.Star(), table=exp.to_identifier(ROW))
    return [every, *named(results)]


def named(results: dict[str, Sql]) -> list[Sql]:
    """Each AS its name, which may be any text."""
    return [exp.Alias(this=value, alias=name(key)) for key, value in results.items()]
