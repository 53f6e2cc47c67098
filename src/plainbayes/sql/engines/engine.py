"""What a database must be able to say. Positions count from 1, as in SQL's own arrays."""

import math
import string
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

from sqlglot import exp

from plainbayes.arrays import Array, Floats
from plainbayes.sql.levels import Spelling
from plainbayes.sql.syntax import Sql, call, case, checked_text, in_groups, name, verbatim
from plainbayes.sql.templates import filled

ROW = "_pb_row"  # the alias of the user's table
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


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
        return name.translate(_ASCII_LOWER)

    def float_level(self, x: Sql, levels: list[str], otherwise: Sql) -> Sql:
        """The level that a double equals, of those that the engine would print otherwise."""
        return case([(self.real(float(t)), self.text(t)) for t in levels], otherwise, of=x)

    def chain(self, steps: list[Step], last: list[Sql], fence: Callable[[Sql], Sql]) -> Sql:
        """For one row, SELECT `last` after the steps. `fence` keeps a step from being inlined."""
        selects = [
            fence(exp.Select(expressions=[*map(exp.column, kept), *aliased(added)]))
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
    def number(self, x: Sql, wrong: Sql) -> Sql:
        """A column as a double; NULL for NaN and blank text. `wrong` may be used for other text."""

    @abstractmethod
    def level(self, x: Sql, spelling: Spelling) -> Sql:
        """A column as `level_text` has it; NULL for NaN and the empty string."""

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


class ListEngine(Engine):
    """One with lists, regular expressions and Unicode's NFC, which is what text needs."""

    code_point: ClassVar[str]  # how a pattern writes one
    # Templates, in which x is the operand.
    is_list: ClassVar[str]
    as_list: ClassVar[str]
    as_text: ClassVar[str]
    is_ascii: ClassVar[str]
    size: ClassVar[str]
    distinct: ClassVar[str]
    composed: ClassVar[str]  # NFC
    one_to: ClassVar[str]

    def item(self, items: Sql, position: Sql) -> Sql:
        """One of a list."""
        return self.sql("(x)[i]", x=items, i=position)

    def pick(self, values: Array, position: Sql) -> Sql:
        kind = self.double if values.dtype.kind == "f" else "INT"
        return self.item(self.array(",".join(map(repr, values.tolist())), kind), position)

    @abstractmethod
    def array(self, items: str, kind: str) -> Sql:
        """A constant list of numbers. As one string it is parsed far sooner than as many."""

    @abstractmethod
    def each(self, items: Sql, change: Callable[[Sql], Sql], variable: str = "item") -> Sql:
        """A list with each item changed, and without those that become NULL."""

    @abstractmethod
    def sum_over(self, items: Sql, term: Callable[[Sql], Sql]) -> Sql:
        """The sum of a term for each item; NULL if there are none."""

    @abstractmethod
    def matches(self, text: Sql, pattern: str) -> Sql:
        """The list of a pattern's matches."""

    @abstractmethod
    def changed(self, text: Sql, changes: dict[str, str]) -> Sql:
        """What `changes` has for a single character; any other text as it is."""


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
