"""Small pieces of sqlglot's trees.

Nodes are shared rather than copied, so none may be changed, and none knows its true parent.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

from sqlglot import exp

from plainbayes.base.threads import blocks
from plainbayes.errors import ExportError
from plainbayes.values.single import shown

Sql = Any  # a node of sqlglot's tree
NULL = exp.Null()
_BRANCHES = 8  # with two, a long list would nest deeper than SQLite's parser can follow
_MOST_ARGUMENTS = 32  # engines limit both a call's arguments and an expression's depth


def has_operator(node: Sql) -> bool:
    """Whether it needs brackets as an operand."""
    return isinstance(node, exp.Binary) or node.args.get("has_operator", False)


def verbatim(number: int | str) -> Sql:
    """A number, spelled just so."""
    return exp.Literal(this=str(number), is_string=False)


def checked_text(text: str) -> str:
    """Raises ExportError for text that no statement can hold."""
    if "\0" in text:
        raise ExportError(f"{shown(text)} holds a NUL character, which SQL cannot express.")
    return text


def name(text: str) -> Sql:
    """A quoted identifier."""
    return exp.Identifier(this=checked_text(text), quoted=True)


def call(function: str, *arguments: Sql) -> Sql:
    """A function that sqlglot is to leave as it is."""
    return exp.Anonymous(this=function, expressions=list(arguments))


def case(branches: Iterable[tuple[Sql, Sql]], default: Sql, of: Sql = None) -> Sql:
    """CASE, from (when, then) pairs."""
    ifs = [exp.If(this=when, true=then) for when, then in branches]
    return exp.Case(this=of, ifs=ifs, default=default) if ifs else default


def total(terms: Sequence[Sql]) -> Sql:
    """The sum of one term or more."""

    def add(left: Sql, right: Sql) -> Sql:
        return exp.Add(
            this=left, expression=exp.Paren(this=right) if has_operator(right) else right
        )

    return in_groups(lambda some: reduce(add, some), terms)


def in_groups(combine: Callable[[Sequence[Sql]], Sql], terms: Sequence[Sql]) -> Sql:
    """Combine any number of terms, a few at a time."""
    while len(terms) > 1:
        groups = (terms[some] for some in blocks(len(terms), _MOST_ARGUMENTS))
        terms = [combine(group) if len(group) > 1 else group[0] for group in groups]
    return terms[0]


def search(x: Sql, bounds: Sequence[Sql], found: Callable[[int], Sql]) -> Sql:
    """A tree of CASEs: `found` of how many of the sorted bounds lie below x."""

    def among(places: range) -> Sql:
        if len(places) == 1:
            return found(places[0])
        size = -(-len(places) // _BRANCHES)
        *runs, last = (places[first : first + size] for first in range(0, len(places), size))
        branches = [(exp.LTE(this=x, expression=bounds[run[-1]]), among(run)) for run in runs]
        return case(branches, among(last))

    return among(range(len(bounds) + 1))


def bin_of(x: Sql, cuts: Sequence[Sql]) -> Sql:
    """1 + how many of the sorted cuts lie below x."""
    return search(x, cuts, lambda below: verbatim(below + 1))
