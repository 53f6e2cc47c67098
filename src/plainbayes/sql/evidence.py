"""The evidence of the inputs that a family declares: `Family.blocks`, in SQL."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any

import numpy as np

from plainbayes.base.arrays import Ints
from plainbayes.errors import ExportError
from plainbayes.families.inputs import (
    Binned,
    Coded,
    Counted,
    Crossed,
    Document,
    Input,
    Joint,
    Level,
    Measure,
    Scored,
    Slots,
    Texts,
    Tree,
)  # fmt: skip
from plainbayes.sql.column_reader import ColumnReader
from plainbayes.sql.engines import TextEngine
from plainbayes.sql.joint import add_bells, add_joint
from plainbayes.sql.scores import Scores
from plainbayes.sql.shapes import add_bag, add_linear, add_lookup, add_quadratic
from plainbayes.sql.syntax import Sql
from plainbayes.sql.tokens import token_lists
from plainbayes.sql.trees import credit_leaves, leaf_of
from plainbayes.tables.scaled import Scaled
from plainbayes.values.vocabulary import UNKNOWN

Found = tuple[Ints, Sql]  # keys, and the position of a row's key among them


def add_evidence(
    query: Scores, reader: ColumnReader, inputs: Sequence[Input], table: Any
) -> dict[int, Found]:
    """Add a table's evidence to the query's scores. Returns what it found, by input.

    A document's keys are 0 and 1, for whether it has a known word.
    """
    found: dict[int, Found] = {}

    @cache
    def slot(member: Slots) -> Sql:
        """From 0; NULL where a value has none."""
        keys, code = found[member.position]
        slots = np.append(member.slots, -1)[np.where(keys >= 0, keys - member.first_key, -1)]
        return query.let(query.sql("NULLIF(x, -1)", x=query.pick(slots, code)), "slot")

    @cache
    def tested(member: Slots) -> Sql:
        return query.let(query.sql("COALESCE(x, -1)", x=slot(member)), "s")

    def add(position: int, own: Input) -> None:
        if isinstance(own, Measure):
            x = reader.number(own.column, own.allowed, own.transform)
            add_quadratic(query, table, position, x)
        elif isinstance(own, Joint):
            add_joint(query, reader, own, table)
        elif isinstance(own, Scored):
            names = [_owners(inputs[earlier], inputs)[0] for earlier in own.positions]
            add_bells(query, own, [found[earlier][1] for earlier in own.positions], names)
        elif isinstance(own, Tree):
            keys, leaf = leaf_of(query, own, [*map(tested, own.members)])
            add_lookup(query, table, position, np.array(keys), leaf)
            credit_leaves(query, table, inputs, np.array(keys), leaf)
        elif isinstance(own, Counted):
            _add_counted(query, reader, own, table)
        elif isinstance(own, Document):
            if (n_words := _add_document(query, reader, own, table)) is not None:
                found[position] = (
                    np.arange(2),
                    query.sql("CASE WHEN n > 0 THEN 1 ELSE 0 END", n=n_words),
                )
        else:
            found[position] = _found(query, reader, own, slot)
            add_lookup(query, table, position, *found[position])

    for position, own in enumerate(inputs):
        with query.crediting(_owners(own, inputs)):
            add(position, own)
    return found


def _owners(own: Any, inputs: Sequence[Any]) -> list[Hashable]:
    """The columns that share an input's evidence equally; none if it shares that out itself."""
    if isinstance(own, Crossed):
        return [*dict.fromkeys(inputs[member.position].column for member in own.members)]
    return [own.column] if hasattr(own, "column") else []


def _add_counted(query: Scores, reader: ColumnReader, own: Counted, table: Any) -> None:
    amounts = [amount_of(query, reader, own, name) for name in own.columns]
    if query.credits is None:
        add_linear(query, table, own.keys, amounts)
        return
    if isinstance(table, Scaled):
        raise ExportError("SQL has no contributions for a tuned model of a wide sparse matrix.")
    for j, name in enumerate(own.columns):
        with query.crediting([name]):
            add_linear(query, table, own.keys[j : j + 1], amounts[j : j + 1])


def _found(
    query: Scores,
    reader: ColumnReader,
    own: Level | Coded | Binned | Crossed,
    slot: Callable[[Slots], Sql],
) -> Found:
    if isinstance(own, Level):
        levels, keys = _in_order(query, own.texts, own.keys)
        return np.append(keys, [UNKNOWN, own.missing]), reader.level(own.column, levels)
    if isinstance(own, Binned):
        return np.append(own.keys, own.missing), query.bin(
            reader.part(own.column, own.part), own.cuts
        )
    if isinstance(own, Coded):
        query.spend(constants=len(own.keys))
        x = reader.part(own.column, own.part, own.allowed)
        code = "CASE WHEN x < 1 THEN 0 WHEN x < size THEN CAST(FLOOR(x) AS INT) ELSE size END"
    else:
        query.spend(terms=len(query.scores))
        sizes = [member.size for member in own.members]
        x = query.total([
            query.sql("x * stride", x=slot(member), stride=math.prod(sizes[at:]))
            for at, member in enumerate(own.members, 1)
        ])  # fmt: skip
        code = "COALESCE(x, size)"
    return np.append(own.keys, UNKNOWN), query.let(query.sql(code, x=x, size=len(own.keys)), "code")


def amount_of(query: Scores, reader: ColumnReader, own: Counted, column: Hashable) -> Sql:
    """How much one column of counts holds; NULL if it is missing."""
    x = reader.number(column, own.allowed, own.transform)
    if own.above is None:
        return x
    present = query.sql("CAST(x > above AS INT)", x=x, above=own.above)
    return query.let(query.engine.as_double(present), "present")


def _add_document(query: Scores, reader: ColumnReader, own: Document, table: Any) -> Sql | None:
    engine = query.engine
    if own.cut.separator is None and not isinstance(engine, TextEngine):
        raise ExportError(
            f"Column {own.column!r} is text, and {engine.title} cannot cut text into words as "
            "plainbayes does: it has no Unicode normalisation or regular expressions. Export for "
            "duckdb or postgres, or give the column the family 'ignore'."
        )
    words, keys = _in_order(query, own.texts, own.keys)
    document = reader.document(own.column)
    if words:
        found = token_lists(query, document, own.cut, words, own.lexicon)
        bag = engine.each(found, lambda token: engine.position(token, words))
        bag = query.let(engine.distinct(bag) if own.once else bag, "bag")
        return add_bag(query, table, keys, bag, document)
    return None


def _in_order(query: Scores, texts_of: Texts, keys: Ints) -> tuple[list[str], Ints]:
    query.spend(levels=len(keys))
    texts = texts_of(keys)
    keys = keys[sorted(range(len(texts)), key=texts.__getitem__)]
    return texts_of(keys), keys  # afresh, since strings made in order are read sooner
