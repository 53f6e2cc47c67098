"""A formula gives in SQL what it gives in Python."""

import numpy as np
import polars as pl
import pytest

from plainbayes.sql.engines import engine_for
from plainbayes.sql.query import Query

FORMULAS = [
    lambda a, b: a - (b - a) - -b,
    lambda a, b: (a + b) * (a - -2.5) / (b * a),
    lambda a, b: a / b + a / 2 + 1 / b,
    lambda a, b: np.float64(0.1) * a - np.int32(3) * b + (1 - a) ** 2 + 2**b,
    lambda a, b: 0 + a * 1 - 0 + 0 * b,
]


def answers(database, write):
    query = Query(engine_for(database.dialect), "rows", {"a": "a", "b": "b"})
    results = write(query, query.column("a"), query.column("b"))
    database.load(pl.DataFrame({"a": [7], "b": [2]}))
    [row] = database.run(query.select({f"r{i}": x for i, x in enumerate(results)}))[1]
    return [*map(float, row[2:])]


def test_arithmetic_on_integers(database):
    found = answers(database, lambda query, a, b: [formula(a, b) for formula in FORMULAS])
    assert found == pytest.approx([formula(7, 2) for formula in FORMULAS], abs=1e-12)


def test_tests_keep_their_brackets(database):
    def write(query, a, b):
        tests = [((a > 1) | (b > 5)) & (a < b), (a >= 7) | ((b <= 1) & a.equals(b))]
        return [query.where(test, 1, 0) for test in tests]

    assert answers(database, write) == [0, 1]


def test_long_sums_and_tiny_powers_do_not_stop_a_query(database):
    def write(query, a, b):
        many = [query.engine.as_double(a) * n for n in range(1, 1501)]
        return [query.total(many), query.greatest(many), query.exp(-1000.0 * a), query.total([])]

    assert answers(database, write) == [7 * sum(range(1501)), 7 * 1500, 0, 0]
