"""Counts in many classes, whose rows grow, move and fill up, against a dense matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from plainbayes.sklearn import MultinomialNB


@pytest.mark.parametrize("n_classes", [3, 9, 70])
@pytest.mark.parametrize("first", [5, 3000])
def test_batches_learned_and_forgotten_leave_the_dense_counts(n_classes, first):
    rng = np.random.default_rng(0)
    X = rng.poisson(4 / np.arange(1, 1501), (3400, 1500))
    y, weights = rng.integers(n_classes, size=len(X)), rng.integers(1, 4, len(X)) / 2
    model, expected = MultinomialNB(), np.zeros((n_classes, X.shape[1]))
    for rows in np.split(np.arange(first + 400), range(first, first + 400, 20)):
        model.partial_fit(sparse.csr_array(X[rows]), y[rows], range(n_classes), weights[rows])
        gone, kept = rows[:3], rows[3:]
        model.forget(X[gone], y[gone], weights[gone])
        np.add.at(expected, y[kept], X[kept] * weights[kept, None])
        assert_allclose(model.feature_count_, expected)
