"""The score in SQL: the arithmetic of formulas on expressions, and the inputs that they read.

To a formula the user's table is one row. Its arrays hold expressions, and plain floats for
whatever is the same in every row.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.errors import ExportError
from plainbayes.families.family import Term
from plainbayes.families.inputs import (
    Binned,
    Coded,
    Counted,
    Crossed,
    Document,
    Level,
    Measure,
    Slots,
    Tree,
)
from plainbayes.model.model import Model
from plainbayes.model.scoring import OneRow
from plainbayes.sql.column_reader import ColumnReader
from plainbayes.sql.engines import TextEngine
from plainbayes.sql.query import Query
from plainbayes.sql.syntax import Sql
from plainbayes.sql.tokens import token_lists
from plainbayes.tables.linear import Amounts
from plainbayes.tables.table import NEGLIGIBLE, Arithmetic, KeyEvidence, Table
from plainbayes.values.strings import UNKNOWN

_MOST_CELLS_READ = 50_000_000
_SLIGHT_WEIGHT = 1e-30  # whose product with a standard score might underflow when it is squared


class _Code(NamedTuple):
    """The keys that a row may have, and the position of its own among them."""

    keys: Ints
    position: Sql


class _Bag(NamedTuple):
    """The keys that a row may have, and how much of each it has.

    Columns of counts have an `amount` for each key. A document has one for all its words, and the
    list of their `positions` among the keys.
    """

    keys: Ints
    amount: Any
    positions: Sql | None = None


def _lines(values: Any) -> Array:
    """(values, 1): a line for each value, and one row."""
    return np.fromiter(values, object)[:, None]


def _each(function: Callable[..., Any], *arrays: Any) -> Array:
    return np.frompyfunc(function, len(arrays), 1)(*arrays)


class Expressions(Arithmetic):
    """Arithmetic that writes SQL.

    While `is_relative`, evidence may lack what is the same in every class, which spares the first
    class its tables.
    """

    is_relative = True

    def __init__(self, query: Query, n_classes: int) -> None:
        self.query = query
        self._n_classes = n_classes
        self.log = partial(_each, query.log)
        self.exp = partial(_each, query.exp)
        self.abs = partial(_each, query.abs)

    def add(self, table: Table, block: Any, scores: Array) -> None:
        scores += table.formula(self, block).T

    def afford(self, n_terms: int) -> None:
        self.query.spend(terms=n_terms)

    def let(self, values: Array) -> Array:
        return _each(lambda x: self.query.let(x) if isinstance(x, Sql) else x, values)

    def flushed(self, values: Array, least: Any = NEGLIGIBLE) -> Array:
        query = self.query
        return _each(
            lambda x, tiny: query.where(query.abs(x) < tiny, 0, x) if tiny else x, values, least
        )

    def if_above(self, values: Array, limit: Any, then: Any, otherwise: Any) -> Array:
        return _each(
            lambda x, limit, *both: self._choice(x > limit, *both), values, limit, then, otherwise
        )

    def if_missing(self, values: Array, then: Any, otherwise: Any) -> Array:
        return _each(
            lambda x, *both: self._choice(self.query.is_null(x), *both), values, then, otherwise
        )

    def clip(self, values: Array, low: Any, high: Any) -> Array:
        return self.if_above(values, high, high, self.if_above(-values, -low, low, values))

    def total(self, values: Any) -> Array:
        return self._reduced(self.query.total, values)

    def greatest(self, values: Array) -> Array:
        return self._reduced(self.query.greatest, values)

    def at_greatest(self, scores: Array, choices: Array) -> Array:
        tests = [score >= self.let(self.greatest(scores))[0] for score in scores[:-1, 0]]
        case = self.query.engine.case
        return self._reduced(lambda each: case(zip(tests, each, strict=False), each[-1]), choices)

    def dot(self, weights: Floats, values: Array) -> Array:
        weights = np.where(np.abs(weights) > _SLIGHT_WEIGHT, weights, 0)
        products = weights * (values[..., 0] if weights.ndim == 1 else values.swapaxes(-1, -2))
        return self.total(np.moveaxis(products, -1, 0)[..., None])

    def pick(self, by_key: Array, codes: Array, offsets: Any = 0) -> Array:
        def picked(code: _Code, offset: int) -> Sql:
            values = by_key.take(code.keys + offset)
            engine = self.query.engine
            if values.dtype.kind == "f":
                return self.query.pick(values, code.position)
            ends = np.flatnonzero(np.diff(values)).tolist()  # of the few runs in a mask
            return engine.as_double(
                engine.search(code.position, ends, [*map(int, values[[*ends, -1]])])
            )

        return _each(picked, codes, offsets)

    def look_up(self, evidence: KeyEvidence, codes: Array) -> Array:
        [(keys, position)] = codes
        logs, lines = self._tabulated(evidence, keys)
        if lines is not None:
            position = self.query.let(self.query.pick(lines, position), "line")
        return _lines(
            self.query.pick(values, position) if values.any() else 0.0 for values in logs.T
        )

    def sum_over(self, evidence: KeyEvidence, bags: _Bag) -> Array:
        query = self.query
        keys, amount, positions = bags
        if positions is None:
            return self.dot(evidence(keys).T, amount)
        logs, lines = self._tabulated(evidence, keys)
        if lines is not None:
            positions = query.let(query.engine.each(positions, partial(query.pick, lines)), "lines")
        return _lines(self._summed(values, positions) for values in logs.T) * amount

    def count(self, is_counted: Array, bags: _Bag) -> Array:
        counted = is_counted[bags.keys].astype(int)
        if bags.positions is None:
            return self.let(self.dot(counted, bags.amount))
        return self.let(_lines([self._summed(counted, bags.positions)])[0])

    def spread(self, bags: _Bag, n_keys: int) -> Array:
        return bags.amount

    def by_gaps(self, tile: Array) -> Iterator[tuple[Array, Ints]]:
        """The row is taken to have every column. If it lacks one, the results are NULL."""
        yield np.ones(tile.shape[1], bool), np.zeros(1, int)

    def _choice(self, test: Any, then: Any, otherwise: Any) -> Any:
        if isinstance(test, Sql) and then != otherwise:
            return self.query.where(test, then, otherwise)
        return then if test else otherwise

    def _reduced(self, combine: Callable[[Any], Any], values: Any) -> Array:
        """The lines along the first axis, combined."""
        if not len(values):
            return np.zeros(1)
        lines = np.array(values, object)
        return _lines(map(combine, lines.reshape(len(lines), -1).T)).reshape(lines.shape[1:])

    def _summed(self, values: Array, positions: Sql) -> Any:
        """The sum of the values at some positions."""
        query = self.query
        engine = self.query.engine
        if not values.any():
            return 0.0
        if (values == 1).all():
            return engine.as_double(query.coalesce(engine.size(positions), 0))
        summed = engine.sum_over(positions, partial(query.pick, values))
        return engine.as_double(query.coalesce(summed, 0))

    def _tabulated(self, evidence: KeyEvidence, keys: Ints) -> tuple[Floats, Ints | None]:
        """The (lines, classes) evidence of these keys, and each one's line if they share lines."""
        if (n_cells := len(keys) * self._n_classes) > _MOST_CELLS_READ:
            self.query.spend(constants=n_cells)
        logs = evidence(keys)
        if self.is_relative:  # unless that would fill a table that is mostly zeros
            logs = min(logs - logs[:, :1], logs, key=np.count_nonzero)
        # Empty cells, and words seen once, have the same evidence as many others.
        if len(keys) > 256 and logs.any():
            as_bytes = np.ascontiguousarray(logs).view(f"V{8 * logs.shape[1]}").ravel()
            _, first, lines = np.unique(as_bytes, return_index=True, return_inverse=True)
            if 2 * len(first) < len(keys):
                return logs[first], lines
        return logs, None


class TableRow(OneRow):
    """A row of the user's table. A term's block is built from the inputs that it declares."""

    dtype = object
    on: Expressions

    def __init__(self, query: Query, model: Model) -> None:
        super().__init__([])
        self.on = Expressions(query, len(model.classes))
        self._n_classes = len(model.classes)
        self._query = query
        self._reader = ColumnReader(query, model)

    def read(self, term: Term) -> Any:
        inputs: Any = term.inputs()
        match inputs[0]:
            case Measure():
                return _lines(map(self._measure, inputs)).T
            case Counted():
                return self._counts(inputs[0])
            case Document():
                return self._document(inputs[0])
        codes: list[_Code] = []

        @cache
        def slot(member: Slots) -> Sql:
            """From 0; -1 where a value has none."""
            keys, position = codes[member.position]
            return self._query.let(self._query.pick(member.of_keys(keys), position), "s")

        for read in inputs:
            codes.append(self._code(read, slot))
        return _lines(codes)

    def _measure(self, read: Measure) -> Sql:
        query = self._query
        x = self._reader.number(read.column, read.allowed, read.transform)
        if read.gap_limit is not None:
            raise ExportError(
                f"In SQL, a joint Gaussian of this size can allow for gaps in {read.gap_limit} "
                f"columns, and more have them, such as {read.column!r}. Part the columns into "
                "smaller groups, or score with plainbayes predict."
            )
        if not read.is_required:
            return x
        problem = "value is more than a joint Gaussian of so many columns can allow for in SQL."
        # PostgreSQL would raise a message that is a constant while it plans.
        gap = query.where(query.is_null(x), "a missing")
        return query.let(query.coalesce(x, query.refusal(read.column, gap, problem)), "number")

    def _code(self, read: Any, slot: Callable[[Slots], Sql]) -> _Code:
        query = self._query
        reader = self._reader
        match read:
            case Level():
                position = reader.level(read.column, self._texts(read))
                return _Code(np.append(read.keys, [UNKNOWN, read.missing]), position)
            case Binned():
                position = query.bin(reader.part(read.column, read.part), read.cuts)
                return _Code(np.append(read.keys, read.missing), position)
            case Tree():
                return self._leaf(read, [*map(slot, read.members)])
            case Coded():
                query.spend(constants=len(read.keys))
                x = reader.part(read.column, read.part, read.allowed)
                template = "CASE WHEN x < 1 THEN 0 WHEN x < n THEN CAST(FLOOR(x) AS INT) ELSE n END"
            case Crossed():
                query.spend(terms=self._n_classes)
                sizes = [member.size for member in read.members]
                slots = (query.sql("NULLIF(x, -1)", slot(member)) for member in read.members)
                x = query.total(x * math.prod(sizes[at:]) for at, x in enumerate(slots, 1))
                template = "COALESCE(x, n)"
        position = query.let(query.sql(template, x, n=len(read.keys)), "code")
        return _Code(np.append(read.keys, UNKNOWN), position)

    def _leaf(self, tree: Tree, slots: list[Sql]) -> _Code:
        """A tree as nested CASEs, written as text since all three engines spell them alike."""
        keys: list[int] = []

        @cache
        def n_leaves(node: int) -> int:
            child = tree.nodes[node][3]
            return n_leaves(child) + n_leaves(child + 1) if child else 1

        def written(node: int) -> str:
            """Only the smaller side nests, so the depth grows with the log of the leaves."""
            branches = ""
            while tree.nodes[node][3]:
                member, low, high, child = tree.nodes[node]
                is_outside = n_leaves(child + 1) < n_leaves(child)
                if low == high:
                    tests = f"={low}", f"<>{low}"
                elif low == 0:  # of bins, which always have a slot
                    tests = f"<={high}", f">{high}"
                else:
                    tests = f" BETWEEN {low} AND {high}", f" NOT BETWEEN {low} AND {high}"
                nested = written(child + is_outside)
                branches += f"WHEN {slots[member]}{tests[is_outside]} THEN {nested} "
                node = child + (not is_outside)
            keys.append(tree.first_key + node)
            return f"CASE {branches}ELSE {len(keys) - 1} END" if branches else str(len(keys) - 1)

        leaf = Sql(self._query.engine, written(tree.root))
        self._query.spend(terms=self._n_classes, constants=10 * len(keys))
        return _Code(np.array(keys), self._query.let(leaf, "leaf"))

    def _counts(self, read: Counted) -> Amounts:
        on = self.on
        number = self._reader.number
        values = _lines(number(name, read.allowed, read.transform) for name in read.columns)
        if read.above is None:
            amounts = on.let(on.if_missing(values, 0.0, on.flushed(values)))
        else:
            amounts = on.let(on.if_above(values, read.above, 1.0, 0.0))
        if read.is_normed:
            amounts = amounts * self._norm(on.total(amounts)[0])
        return Amounts(_Bag(read.keys, amounts), _Bag(read.keys, on.if_missing(values, 1.0, 0.0)))

    def _document(self, read: Document) -> Amounts:
        query = self._query
        engine = self._query.engine
        if read.cut.separator is None and not isinstance(engine, TextEngine):
            raise ExportError(
                f"Column {read.column!r} is text, and {engine.title} cannot cut text into words as "
                "plainbayes does: it has no Unicode normalisation or regular expressions. Export "
                "for duckdb or postgres, or give the column the family 'ignore'."
            )
        words = self._texts(read)
        document = self._reader.document(read.column)
        if not words:
            return Amounts(_Bag(read.keys, _lines([])))
        known = [*dict.fromkeys([*words, *read.undisguised])]
        tokens = token_lists(query, document, read.cut, known, read.lexicon)
        amount = 1.0
        positions = engine.each(tokens, partial(engine.position, texts=words))
        positions = query.let(engine.distinct(positions) if read.once else positions, "bag")
        if read.is_normed:
            is_token = partial(query.sql, "CASE WHEN x <> '' THEN 1 ELSE 0 END")
            amount = self._norm(engine.sum_over(tokens, is_token))
        is_missing = _lines([query.where(query.is_null(document), 1, 0)])[0]
        return Amounts(_Bag(read.keys, amount, positions), None, is_missing)

    def _norm(self, n_tokens: Sql) -> Any:
        query = self._query
        n_tokens = query.let(query.engine.as_double(n_tokens), "tokens")
        return _lines([query.let(query.where(n_tokens > 0, n_tokens**-0.5, 0), "amount")])

    def _texts(self, read: Level | Document) -> list[str]:
        """The text of each of an input's keys."""
        self._query.spend(levels=len(read.keys))
        return read.texts(read.keys)
