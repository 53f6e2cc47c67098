"""What each shape of table adds to the scores, and its twin to the counts of zeros."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.sql.scores import Scores
from plainbayes.sql.syntax import Sql
from plainbayes.tables.linear import Linear
from plainbayes.tables.lookup import Lookup
from plainbayes.tables.quadratic import CURVE, Quadratic
from plainbayes.tables.scaled import Scaled
from plainbayes.values.numbers import LARGEST

Terms = list[Sql]  # one class's
# PostgreSQL stops where a product underflows, so factors too small to matter are made zero.
_NEGLIGIBLE = 1e-140
_MOST_CELLS_READ = 50_000_000


def add_lookup(query: Scores, table: Lookup, column: int, keys: Ints, code: Sql) -> None:
    """`code` is a position in `keys`, where -1 is no evidence."""
    columns = np.full(len(keys), column)
    targets, evidence, rows = _stacked(query, table, keys, lambda t: t.evidence(keys, columns))
    if rows is not None and targets:
        code = query.let(query.pick(rows, code), "row")
    for terms, values in zip(targets, evidence.T, strict=True):
        terms.append(query.pick(values, code))


def add_quadratic(query: Scores, table: Quadratic, column: int, x: Sql) -> None:
    """`x` is a number, or NULL."""
    if not table.coefficients[:, column, CURVE].any():
        x = _flushed(query, x)
    for twin, targets in _twins(query, table):
        for terms, coefficients in zip(targets, twin.coefficients[:, column], strict=True):
            if coefficients[1:].any():
                terms.append(_quadratic(query, x, *coefficients.tolist()))


def add_linear(query: Scores, table: Linear | Scaled, keys: Ints, amounts: Sequence[Sql]) -> None:
    """Each key has a column, whose amount is NULL where it is missing."""
    present = [
        query.let(query.sql("COALESCE(x, 0)", x=_flushed(query, x)), "amount") for x in amounts
    ]
    if isinstance(table, Scaled):
        n_known = query.let(query.total(present or [query.engine.value(0)]), "known")
        damping = _add_biases(query, table, n_known, n_known)
        for terms, weights in zip(query.scores, table.evidence(keys).T, strict=True):
            if products := _products(query, present, weights):
                terms.append(query.sql("x * damping", x=query.total(products), damping=damping))
        return
    gaps = []
    if table.if_missing is not None:
        gap = "CASE WHEN x IS NULL THEN 0 ELSE -1 END"  # so a column adds its own part of the bias
        gaps = [query.let(query.engine.as_double(query.sql(gap, x=x)), "gap") for x in amounts]
    for twin, targets in _twins(query, table):
        for label, terms in enumerate(targets):
            terms += _products(query, present, twin.dense[keys, label])
            if twin.if_missing is not None:
                terms += _products(query, gaps, twin.if_missing.dense[keys, label])


def add_bag(
    query: Scores, table: Linear | Scaled, keys: Ints, bag: Sql, document: Sql
) -> Sql | None:
    """`bag` is a list of positions in `keys`. A `document` that is NULL is no evidence.

    For a scaled table, returns how many known words the document has.
    """
    engine = query.engine
    targets, evidence, rows = _stacked(query, table, keys, lambda twin: twin.evidence(keys))
    damping = n_words = None
    if isinstance(table, Scaled):
        n_words = engine.size(bag)
        if table.caution:
            are_words = table.are_words[keys].astype(int)
            n_words = engine.sum_over(bag, lambda code: query.pick(are_words, code))
        n_words = query.let(query.sql("COALESCE(x, 0)", x=n_words), "words")
        damping = _add_biases(query, table, engine.size(bag), n_words)
    if rows is not None and targets:
        bag = query.let(engine.each(bag, lambda code: query.pick(rows, code)), "rows")
    for terms, values in zip(targets, evidence.T, strict=True):
        summed = engine.sum_over(bag, lambda code: query.pick(values, code))  # noqa: B023
        if damping is not None:
            summed = query.sql("x * damping", x=summed, damping=damping)
        terms.append(query.sql("COALESCE(x, 0)", x=summed))
    for twin, each_class in _twins(query, table):
        if isinstance(twin, Linear) and twin.bias is not None:
            for terms, bias in zip(each_class, twin.bias, strict=True):
                template = "CASE WHEN x IS NULL THEN 0 ELSE bias END"
                terms.append(query.sql(template, x=document, bias=bias))
    return n_words


def _twins(query: Scores, table: Any) -> Iterator[tuple[Any, list[Terms]]]:
    yield table, query.scores
    if table.zeros is not None:
        yield table.zeros, query.zeros


def _stacked(
    query: Scores, table: Any, keys: Ints, read: Callable[[Any], Floats]
) -> tuple[list[Terms], Floats, Ints | None]:
    """The sums that a table adds to, its (rows, sums) evidence, and each key's row if they share.

    Only differences between classes matter, so the first class is spared its lookup, unless that
    would fill a table that is mostly zeros, or contributions are wanted.
    """
    if (cells := len(keys) * len(query.scores)) > _MOST_CELLS_READ:
        query.spend(constants=cells)
    twins = [*_twins(query, table)]
    each = [read(twin) for twin, _ in twins]
    if query.credits is None:
        each = [min(own - own[:, :1], own, key=np.count_nonzero) for own in each]
    evidence = np.hstack(each)
    sums = [terms for _, targets in twins for terms in targets]
    used = np.flatnonzero(evidence.any(axis=0))
    targets = [sums[i] for i in used]
    evidence = np.ascontiguousarray(evidence[:, used])
    # Empty cells, and words seen once, have the same evidence as many others.
    if len(keys) > 256 and targets:
        as_bytes = evidence.view(f"V{8 * len(targets)}").ravel()
        _, first, rows = np.unique(as_bytes, return_index=True, return_inverse=True)
        if 2 * len(first) < len(keys):
            return targets, evidence[first], rows
    return targets, evidence, None


def _quadratic(
    query: Scores, x: Sql, centre: float, constant: float, slope: float, curve: float
) -> Sql:
    gap = query.sql("x - centre", x=x, centre=centre) if centre else x
    rate = " + ".join(["slope"] * bool(slope) + ["curve * gap"] * bool(curve)) or "0"
    template, guards = f"height + gap * ({rate})", ""
    root = math.sqrt(abs(curve)) or 1.0
    near, far = _NEGLIGIBLE / root, math.sqrt(sys.float_info.max) / root
    if curve and abs(centre) < 1e17 * near:  # any other centre leaves gaps of zero or above `near`
        guards += " WHEN ABS(gap) < near THEN height"
    if far < 2 * LARGEST:  # PostgreSQL stops at an overflow too
        guards += " WHEN ABS(gap) > far THEN never"
    return query.sql(
        f"COALESCE(CASE{guards} ELSE {template} END, 0)" if guards else f"COALESCE({template}, 0)",
        gap=gap, height=constant, slope=slope, curve=curve, near=near, far=far, never=-math.inf,
    )  # fmt: skip


def _flushed(query: Scores, x: Sql) -> Sql:
    template = "CASE WHEN ABS(x) < tiny THEN 0 ELSE x END"
    return query.let(query.sql(template, x=x, tiny=_NEGLIGIBLE), "number")


def _products(query: Scores, amounts: Sequence[Sql], weights: Floats) -> Terms:
    pairs = zip(amounts, weights, strict=True)
    return [query.sql("x * w", x=x, w=w) for x, w in pairs if abs(w) > _NEGLIGIBLE]


def _add_biases(query: Scores, table: Scaled, n_tokens: Sql, n_words: Sql) -> Sql:
    """Returns the damping."""
    damping = query.sql(
        "POWER(n + 1, p)", n=query.engine.as_double(n_tokens), p=-float(table.power)
    )
    if table.caution:
        n = query.engine.as_double(n_words)
        trust = query.let(
            query.sql("n / (n + caution)", n=n, caution=float(table.caution)), "trust"
        )
        damping = query.sql("x * trust", x=damping, trust=trust)
        for terms, bias in zip(query.scores, table.biases, strict=True):
            terms += _products(query, [trust], bias[None])
    return query.let(damping, "damping")
