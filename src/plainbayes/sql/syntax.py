"""Expressions in SQL, as text. Only templates of ours are ever parsed: users' text is quoted."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, ClassVar, TypeAlias

import numpy as np

from plainbayes.base.arrays import blocks
from plainbayes.errors import ExportError
from plainbayes.values.single import shown

Value: TypeAlias = "Sql | float | str | None"  # None is NULL
LOOSE, SUM, PRODUCT, ATOM = range(4)  # how tightly an expression holds together
_BRANCHES = 8  # with two, a long list would nest deeper than SQLite's parser can follow
_MOST_ARGUMENTS = 32  # engines limit both a call's arguments and an expression's depth
_WORD = re.compile(r"""'[^']*'|"[^"]*"|\w+""")
_INNERMOST = re.compile(r"'[^']*'|\([^()]*\)|\[[^][]*\]|CASE (?:(?!CASE ).)*? END")
# Between one of each of these, an expression needs no brackets.
_OPENS = ("(", "[", ", ", "WHEN ", "THEN ", "ELSE ")
_CLOSES = (")", "]", ",", " AS ", " WHEN ", " THEN ", " ELSE ", " END")


class Sql:
    """An expression. Python's operators write a longer one, with the brackets that it needs.

    >>> age = Dialect().sql("age")
    >>> print(2 * (age + 1) ** 2 - (age - 0.5) / 4 > 0)
    POWER(age + 1, 2) * 2 - (age - 0.5e0) / 4.0e0 > 0
    """

    __array_ufunc__ = None  # so NumPy's scalars leave the arithmetic to us

    def __init__(self, dialect: "Dialect", text: str, binding: int = ATOM) -> None:
        self.dialect, self.text, self.binding = dialect, text, binding

    def __str__(self) -> str:
        return self.text

    def __format__(self, binding: str) -> str:
        """The text, in brackets unless it holds together as tightly as is asked."""
        return f"({self.text})" if binding and self.binding < int(binding) else self.text

    def _with(self, sign: str, other: Value, binding: int = LOOSE) -> "Sql":
        text = f"{self:{binding or SUM}} {sign} {self.dialect.value(other):{binding + 1}}"
        return Sql(self.dialect, text, binding)

    def __add__(self, other: Value) -> "Sql":
        return self if other == 0 else self._with("+", other, SUM)

    def __sub__(self, other: Value) -> "Sql":
        return self if other == 0 else self._with("-", other, SUM)

    def __mul__(self, other: Value) -> Any:
        """Times 0 it is the float 0.0, even where it would be NULL, so that sums stay short."""
        if other == 0:
            return 0.0
        return self if other == 1 else self._with("*", other, PRODUCT)

    def __truediv__(self, other: "Sql | float") -> "Sql":
        # PostgreSQL and SQLite would divide integers as integers.
        divisor = self.dialect.as_double(other) if isinstance(other, Sql) else float(other)
        return self._with("/", divisor, PRODUCT)

    def __pow__(self, other: Value) -> "Sql":
        return self.dialect.call("POWER", self, other)

    def __rsub__(self, other: Value) -> "Sql":
        return self.dialect.value(other) - self

    def __rtruediv__(self, other: Value) -> "Sql":
        return self.dialect.value(other) / self

    def __rpow__(self, other: Value) -> "Sql":
        return self.dialect.value(other) ** self

    def __neg__(self) -> "Sql":
        return 0 - self

    def __lt__(self, other: Value) -> "Sql":
        return self._with("<", other)

    def __le__(self, other: Value) -> "Sql":
        return self._with("<=", other)

    def __gt__(self, other: Value) -> "Sql":
        return self._with(">", other)

    def __ge__(self, other: Value) -> "Sql":
        return self._with(">=", other)

    def __and__(self, other: Value) -> "Sql":
        return self._with("AND", other)

    def __or__(self, other: Value) -> "Sql":
        return self._with("OR", other)

    __radd__, __rmul__, __rand__, __ror__ = __add__, __mul__, __and__, __or__

    def equals(self, other: Value) -> "Sql":
        """SQL's `=`. Python's `==` keeps its meaning, so that an expression can be a key."""
        return self._with("=", other)


class Dialect:
    """Writes literals, calls and CASEs, and fills templates."""

    spellings: ClassVar[dict[str, str]] = {}  # for the words of a template or a call

    def sql(self, template: str, x: Value = None, **parts: Value) -> Sql:
        """A template, with values in the places of `x` and of the other names.

        >>> print(Dialect().sql("x || LOWER(more)", "it's", more=Dialect().sql("a || b")))
        'it''s' || LOWER(a || b)
        """
        parts["x"] = x
        form, binding = _compiled(type(self), template, *parts)  # type: ignore[arg-type]
        values = {name: self.value(part) for name, part in parts.items()}
        return Sql(self, form.format_map(values), binding)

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

        def among(places: range) -> Sql:
            if len(places) == 1:
                return self.value(found[places[0]])
            size = math.ceil(len(places) / _BRANCHES)
            *runs, last = (places[run] for run in blocks(len(places), size))
            return self.case([(x <= bounds[run[-1]], among(run)) for run in runs], among(last))

        return among(range(len(found)))


def checked(text: str) -> str:
    """The same text. Raises ExportError if no statement can hold it."""
    if "\0" in text:
        raise ExportError(f"{shown(text)} holds a NUL character, which SQL cannot express.")
    return text


def quoted(name: str) -> str:
    """Any text as an identifier."""
    return '"' + checked(name).replace('"', '""') + '"'


def in_groups(combine: Callable[[Sequence[Sql]], Sql], terms: Sequence[Sql]) -> Sql:
    """Combine any number of terms, a few at a time."""
    while len(terms) > 1:
        groups = (terms[some] for some in blocks(len(terms), _MOST_ARGUMENTS))
        terms = [combine(group) if len(group) > 1 else group[0] for group in groups]
    return terms[0]


@cache
def _compiled(dialect: Any, template: str, *names: str) -> tuple[str, int]:
    """A template as a format string, and how tightly its result holds together."""

    def written(word: re.Match[str]) -> str:
        if word[0] not in names:
            return dialect.spellings.get(word[0], word[0]).replace("{", "{{").replace("}", "}}")
        before, after = template[: word.start()], template[word.end() :]
        is_enclosed = before.endswith(_OPENS) and after.startswith(_CLOSES)
        return f"{{{word[0]}:{LOOSE if is_enclosed else ATOM}}}"

    outermost = template
    while _INNERMOST.search(outermost):
        outermost = _INNERMOST.sub("", outermost)
    return _WORD.sub(written, template), LOOSE if " " in outermost else ATOM
