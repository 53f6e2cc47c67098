"""The dense products and the table of small integers, against their plain twins."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from plainbayes.base.arrays import frozen
from plainbayes.tables.linear import Amounts, Linear
from plainbayes.tables.lookup import Gains
from plainbayes.tables.table import NUMBERS
from plainbayes.tallies.count_matrix import sum_bags
from plainbayes.values.adapters import as_frame
from plainbayes.values.frame import level_codes
from plainbayes.values.strings import Vocabulary
from plainbayes.words.cut import Bags


@pytest.mark.parametrize("n_classes", [1, 4, 5, 8, 9, 13, 17, 24, 25, 50])
@pytest.mark.parametrize(("n_rows", "n_keys"), [(1, 1), (7, 3), (9, 600)])
def test_products_are_matrix_products(n_rows, n_keys, n_classes):
    rng = np.random.default_rng(0)
    table, tile = rng.normal(size=(n_keys, n_classes)), rng.poisson(1, (n_rows, n_keys)) * 0.5
    rows, linear = sparse.csr_array(tile), Linear(Gains.full(table), np.zeros(n_classes), n_keys)
    bags = Bags(rows.indptr.astype(np.int64), rows.indices, frozen(rows.data))
    for block in (Amounts(frozen(tile)), Amounts(bags), Amounts(bags, batch_tokens=10**9)):
        linear.add(block, scores := np.ones((n_rows, n_classes)))
        assert_allclose(scores, 1 + tile @ table, atol=1e-12)
        assert_allclose(linear.formula(NUMBERS, block).T, tile @ table, atol=1e-12)


@pytest.mark.parametrize("late", [5, 256, 30_000, 10**9, -1, 0.5])
def test_a_late_large_integer_keeps_every_level_its_text(late):
    X = np.random.default_rng(0).integers(200, size=(40_000, 2)).astype(type(late))
    X[-2, 1], X[-3, 0] = late, 222
    seen = Vocabulary()
    codes = level_codes(as_frame(X), slice(0, len(X)), seen, add=True)
    assert np.array(seen.texts(codes.ravel()), float).tolist() == X.T.ravel().tolist()
    assert (seen.groups[codes] == [[0], [1]]).all()


@pytest.mark.parametrize(("n_rows", "n_keys"), [(900, 20), (30, 5000), (40_000, 300)])
def test_bags_are_summed_by_class(n_rows, n_keys):
    rng = np.random.default_rng(0)
    keys = rng.integers(-1, n_keys, size=(n_rows, 15), dtype=np.int32)
    amounts, weights = frozen(rng.random(keys.shape)), frozen(rng.random(n_rows))
    y, expected = rng.integers(3, size=n_rows, dtype=np.int32), np.zeros((n_keys + 1, 3))
    np.add.at(expected, (keys, y[:, None]), amounts * weights[:, None])
    bags = Bags(np.arange(n_rows + 1) * 15, keys.ravel(), amounts.ravel())
    entries, found = sum_bags(bags, y, weights, n_keys, 3, 2), np.zeros((n_keys, 3))
    found[entries.keys, entries.labels] = entries.amounts
    assert_allclose(found, expected[:-1])
