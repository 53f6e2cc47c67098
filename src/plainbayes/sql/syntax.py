"""Expressions in SQL, as text. Only templates of ours are ever parsed: users' text is quoted."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, ClassVar, TypeAlias

import numpy as np

from plainbayes.base.arrays import blocks
from plainbayes.errors import ExportError
from plainbayes.values.column import shown

Value: TypeAlias = "Sql | float | str | None"  # None is NULL
LOOSE, SUM, PRODUCT, ATOM = range(4)  # how tightly an expression holds together
_BRANCHES = 8  # with two, a long list would nest deeper than SQLite's parser can follow
_MOST_ARGUMENTS = 32  # engines limit both a call's arguments and an expression's depth
_WORD = re.compile(r"""('[^']*'|"[^"]*"|\w+)""")
_INNERMOST = re.compile(r"'[^']*'|\([^()]*\)|\[[^][]*\]|CASE (?:(?!CASE ).)*? END")
Operator = Callable[["Sql", Value], "Sql"]


def _operator(sign: str, binding: int = LOOSE, neutral: float = math.nan) -> Operator:
    """The method for an operator that changes nothing if `neutral` is on its right."""

    def method(left: "Sql", right: Value) -> "Sql":
        if right == neutral:
            return left
        operands = left.bracketed(binding or SUM), left.dialect.value(right).bracketed(binding + 1)
        return Sql(left.dialect, f" {sign} ".join(operands), binding)

    return method


def _reflected(method: Callable[["Sql", "Sql"], "Sql"]) -> Operator:
    return lambda right, left: method(right.dialect.value(left), right)


class Sql:
    """An expression. Python's operators write a longer one, with the brackets that it needs.

    >>> age = Dialect().sql("age")
    >>> print(2 * (age + 1) ** 2 - (age - 0.5) / 4 > 0)
    POWER(age + 1, 2) * 2 - (age - 0.5e0) / 4.0e0 > 0
    """

    __array_ufunc__ = None  # so NumPy's scalars leave the arithmetic to us

    def __init__(self, dialect: "Dialect", text: str, binding: int = ATOM) -> None:
        self.dialect = dialect
        self.text = text
        self.binding = binding

    def __str__(self) -> str:
        return self.text

    def bracketed(self, binding: int = ATOM) -> str:
        """The text, in brackets unless it holds together so tightly."""
        return f"({self})" if self.binding < binding else self.text

    _times = _operator("*", PRODUCT, neutral=1)
    _over = _operator("/", PRODUCT)

    def __mul__(self, other: Value) -> Any:
        """Times 0 it is the float 0.0, even where it would be NULL, so that sums stay short."""
        return 0.0 if other == 0 else self._times(other)

    def __truediv__(self, other: "Sql | float") -> "Sql":
        """The divisor is made a double, or integers would be divided as integers."""
        return self._over(self.dialect.as_double(other) if isinstance(other, Sql) else float(other))

    def __pow__(self, other: Value) -> "Sql":
        return self.dialect.call("POWER", self, other)

    def __neg__(self) -> "Sql":
        return 0 - self

    __add__ = __radd__ = _operator("+", SUM, neutral=0)
    __sub__ = _operator("-", SUM, neutral=0)
    __rsub__ = _reflected(__sub__)
    __rmul__ = __mul__
    __rtruediv__ = _reflected(__truediv__)
    __rpow__ = _reflected(__pow__)
    __lt__ = _operator("<")
    __le__ = _operator("<=")
    __gt__ = _operator(">")
    __ge__ = _operator(">=")
    __and__ = __rand__ = _operator("AND")
    __or__ = __ror__ = _operator("OR")
    equals = _operator("=")  # Python's == keeps its meaning, so that an expression can be a key


class Dialect:
    """Writes literals, calls and CASEs, and fills templates."""

    spellings: ClassVar[dict[str, str]] = {}  # for the words of a template or a call

    def sql(self, template: str, x: Value = None, **parts: Value) -> Sql:
        """A template, with values in the places of `x` and of the other names.

        >>> print(Dialect().sql("x || more", "it's", more=Dialect().sql("a || b")))
        'it''s' || (a || b)
        """
        parts["x"] = x
        words = self.spellings | {
            name: self.value(part).bracketed() for name, part in parts.items()
        }
        pieces, binding = _parsed(template)
        return Sql(self, "".join(map(words.get, pieces, pieces)), binding)

    def value(self, value: Any) -> Sql:
        """A plain value as a literal. An expression stays as it is."""
        match value:
            case Sql():
                return value
            case np.generic():
                return self.value(value.item())
            case str():
                return Sql(self, self.text(checked(value)))
            case float():
                return Sql(self, self.real(value))
        return Sql(self, "NULL" if value is None else str(value).upper())

    def text(self, text: str) -> str:
        """A string literal."""
        return "'" + text.replace("'", "''") + "'"

    def real(self, number: float) -> str:
        """A literal that is read as exactly this double."""
        if math.isinf(number):
            return self.as_double(str(number)).text
        # Without an exponent, DuckDB would read a decimal.
        return repr(number) if "e" in repr(number) else f"{number}e0"

    def as_double(self, x: Value) -> Sql:
        """A cast to a double."""
        return self.sql("CAST(x AS DOUBLE)", x)

    def call(self, function: str, *arguments: Value) -> Sql:
        """A call of one of the database's functions."""
        listed = ", ".join(self.value(argument).text for argument in arguments)
        return Sql(self, f"{self.spellings.get(function, function)}({listed})")

    def case(
        self, branches: Iterable[tuple[Value, Value]], default: Value = None, of: Sql | None = None
    ) -> Sql:
        """CASE, from (when, then) pairs. Each `when` is a test, or else a value that `of` has."""
        tests = [f"WHEN {self.value(when)} THEN {self.value(then)}" for when, then in branches]
        if not tests:
            return self.value(default)
        opening = "CASE" if of is None else f"CASE {of}"
        return Sql(self, f"{opening} {' '.join(tests)} ELSE {self.value(default)} END")

    def search(self, x: Sql, bounds: Sequence[Value], found: Sequence[Value]) -> Sql:
        """A tree of CASEs, which gives `found[n]` where n of the sorted bounds lie below x."""
        if len(found) == 1:
            return self.value(found[0])
        runs = blocks(len(found), math.ceil(len(found) / _BRANCHES))
        *branches, last = (self.search(x, bounds[run], found[run]) for run in runs)
        tests = [x <= bounds[run.stop - 1] for run in runs[:-1]]
        return self.case(zip(tests, branches, strict=True), last)


def checked(text: str) -> str:
    """The same text. Raises ExportError if no statement can hold it."""
    if "\0" in text:
        raise ExportError(f"{shown(text)} holds a NUL character, which SQL cannot express.")
    return text


def quoted(name: str) -> str:
    """Any text as an identifier."""
    return '"' + checked(name).replace('"', '""') + '"'


def in_groups(combine: Callable[..., Sql], terms: Sequence[Sql]) -> Sql:
    """Combine any number of terms, a few at a time."""
    while len(terms) > 1:
        groups = (terms[some] for some in blocks(len(terms), _MOST_ARGUMENTS))
        terms = [combine(*group) if len(group) > 1 else group[0] for group in groups]
    return terms[0]


@cache
def _parsed(template: str) -> tuple[list[str], int]:
    """A template's words and what is between them, and how tightly the whole holds together."""
    outermost = template
    while _INNERMOST.search(outermost):
        outermost = _INNERMOST.sub("", outermost)
    return _WORD.split(template), LOOSE if " " in outermost else ATOM
