"""Templates of ours, filled in. Users' text is never parsed.

sqlglot writes each template once, and a filled one is a single node that holds its text. A tree
for each of a wide model's terms took several times as long to copy and write.
"""

from collections.abc import Iterable
from functools import cache

import sqlglot
from sqlglot import exp

from plainbayes.sql.syntax import Sql, has_operator

_MARK = "\0"  # around the name of a place; no template holds it


def filled(template: str, dialect: str, parts: dict[str, Sql]) -> Sql:
    """With nodes in the places of its names.

    >>> one_more = filled("x + 1", "duckdb", {"x": exp.column("age")})
    >>> twice = filled("2 * x + ABS(x)", "duckdb", {"x": one_more})
    >>> twice.sql(), names_read([twice])
    ('2 * (age + 1) + ABS(age + 1)', {'age'})
    """
    pieces, places, is_operation = _written(template, dialect, tuple(parts))
    used = {name: parts[name] for name, _ in places}
    texts = {name: _text(part, dialect) for name, part in used.items()}
    text = [pieces[0]]
    for (name, is_operand), piece in zip(places, pieces[1:], strict=True):
        text += (
            f"({texts[name]})" if is_operand and has_operator(used[name]) else texts[name],
            piece,
        )
    return exp.Var(this="".join(text), reads=names_read(used.values()), has_operator=is_operation)


def names_read(nodes: Iterable[Sql]) -> set[str]:
    """The unqualified columns in these nodes."""
    names = set()
    for node in nodes:
        for inner in (node,) if isinstance(node, exp.Var | exp.Literal) else node.walk():
            if isinstance(inner, exp.Column) and not inner.table:
                names.add(inner.name)
            names.update(inner.args.get("reads", ()))
    return names


@cache
def _written(
    template: str, dialect: str, names: tuple[str, ...]
) -> tuple[list[str], list[tuple[str, bool]], bool]:
    """The text between places, each place as (name, is an operand), and `has_operator`."""
    tree = sqlglot.parse_one(template, dialect)
    for place in [column for column in tree.find_all(exp.Column) if column.name in names]:
        is_operand = isinstance(place.parent, exp.Binary)
        place.replace(exp.Var(this=f"{_MARK}{place.name}{'!' * is_operand}{_MARK}"))
    pieces = tree.sql(dialect).split(_MARK)
    places = [(place.rstrip("!"), place.endswith("!")) for place in pieces[1::2]]
    return pieces[::2], places, has_operator(tree)


def _text(node: Sql, dialect: str) -> str:
    if isinstance(node, exp.Literal):
        return _writer(dialect).literal_sql(node)
    return str(node.this if isinstance(node, exp.Var) else node.sql(dialect))


@cache
def _writer(dialect: str) -> sqlglot.Generator:
    return sqlglot.Dialect.get_or_raise(dialect).generator()
