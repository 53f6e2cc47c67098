"""Joint curves and trees: what they win, and the laws of a tally."""

import pickle
from functools import cache

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import multivariate_t

import plainbayes as pb
from plainbayes.model import file
from plainbayes.model.model import Model
from plainbayes.sources.source import examples
from plainbayes.tables.table import NUMBERS
from plainbayes.tuned.joint_curves import FREEDOM, Bells, pair_products
from plainbayes.tuned.table_design import CHILD
from plainbayes.tuning.folds import FoldCounts


def measurements(n_rows, seed, gaps=0.0):
    """Classes that differ across a strong correlation, and within a corner of three columns."""
    random = np.random.default_rng(seed)
    y, boxes = random.integers(2, size=n_rows), random.random((n_rows, 3))
    sizes = 8 * random.normal(size=(n_rows, 1)) + random.normal(size=(n_rows, 3))
    sizes += np.outer(y, [2, -2, 0]) * random.choice([1, 2], (n_rows, 1))
    town = random.choice(list("abc"), n_rows)
    y = np.where((boxes < 0.7).all(axis=1) & (town != "a"), 2, y)
    numbers = np.column_stack([sizes, boxes])
    numbers[random.random(numbers.shape) < gaps] = np.nan
    frame = pl.DataFrame(numbers, list("pqruvw")).fill_nan(None).with_columns(town=pl.Series(town))
    return frame, np.array(["low", "mid", "top"])[y]


@cache
def fitted():
    model = pb.TunedNaiveBayes().fit(*measurements(1200, 0, gaps=0.01))
    family = model.model_.parts[0].family
    assert family.forest
    assert family.curves.n_parts > 1
    return model


def counted(*batches):
    """The tuning of `fitted`, with only these rows counted, and no corrections."""
    model = Model(fitted().model_.schema, fitted().model_.settings)
    for X, y in batches:
        rows = examples(model.schema.frame(X), y)
        model.learn(rows.frame, rows.labels)
    return pb.NaiveBayes.around(model)


def chances(model):
    return model.predict_proba(measurements(200, 9, gaps=0.05)[0])


def test_bells_are_students_densities():
    random = np.random.default_rng(0)
    means, spread, X = (random.normal(size=shape) for shape in ((3, 2), (3, 2, 5), (2, 7)))
    covariances, shares = spread @ spread.swapaxes(1, 2), np.array([0.25, 0.75, 1])
    bells, rows = Bells(np.array([0, 0, 1]), shares, means, covariances), np.vstack([[1] * 7, X])
    logs = np.log(shares)[:, None] + [
        multivariate_t(mean, own, FREEDOM).logpdf(X.T)
        for mean, own in zip(means, covariances, strict=True)
    ]
    found = bells.log_densities(pair_products(rows))
    assert_allclose(found[0] - found[1], logsumexp(logs[:2], axis=0) - logs[2])
    assert_allclose(bells.by_column(NUMBERS, rows).sum(axis=0), found)


def test_the_walk_has_a_plain_twin():
    family = fitted().model_.parts[0].family
    forest, slots = family.forest, np.random.default_rng(0).integers(-1, 200, (7, 600), np.int32)
    forest.find_leaves(slots, 5, found := np.empty((forest.n_trees, 600), np.int32))
    for tree, row in np.ndindex(4, 600):
        node = tree
        while forest.nodes[node, CHILD]:
            atom, low, high, child = forest.nodes[node]
            node = child + (not low <= slots[atom, row] <= high)
        assert found[tree, row] == 5 + node


def test_they_find_what_single_columns_hide():
    X, y = measurements(2000, 1)
    assert pb.NaiveBayes().fit(*measurements(1200, 0)).score(X, y) < 0.75
    assert fitted().score(X, y) > 0.9


def test_a_simple_table_gets_a_simple_model():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 3))
    model = pb.TunedNaiveBayes().fit(X, X[:, 0] + random.logistic(size=3000) > 0)
    assert not model.model_.parts[0].family.forest
    assert not model.model_.parts[0].family.curves


def test_batches_rows_merging_and_forgetting_give_one_count():
    first, (X, y) = measurements(300, 2, gaps=0.05), measurements(12, 3, gaps=0.05)
    y[:2] = "new"
    whole, merged, by_row = counted(first, (X, y)), counted((X, y)), counted(first)
    merged = pb.merge([merged, counted(first)], base=counted())
    for row, label in zip(X.to_dicts(), y.tolist(), strict=True):
        by_row.learn_one(row, label)
    assert_allclose(chances(merged), chances(whole), atol=1e-9)
    assert_allclose(chances(by_row), chances(whole), atol=1e-9)
    for row, label in zip(X.to_dicts(), y.tolist(), strict=True):
        whole.forget_one(row, label)
    assert_allclose(chances(whole), chances(counted(first)), atol=1e-9)


def test_corrections_join_the_parts_of_their_own_classes():
    (X, y), model = measurements(150, 3), pickle.loads(pickle.dumps(fitted()))
    for row, label in zip(X.to_dicts(), y.tolist(), strict=True):
        model.learn_one(row, label)
    model.forget(X, y)
    sums = (own.model_.parts[0].tally.products.sums for own in (model, fitted()))
    assert_allclose(*sums)


def test_a_file_one_row_and_the_explanation_agree(tmp_path):
    X, model = measurements(8, 4, gaps=0.15)[0], fitted()
    model.save(tmp_path / "model")
    expected = model.predict_proba(X)
    for copy in (pb.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.model_.schema == model.model_.schema
        assert_allclose(copy.predict_proba(X), expected)
    for row, own, logs in zip(X.to_dicts(), expected, model.contributions(X), strict=True):
        assert_allclose(model.explain(row).posterior, own)
        scores = logs.sum(axis=0) + model.expected_score_
        assert_allclose(np.exp(scores - logsumexp(scores)), own)


def test_a_tree_that_loops_is_refused():
    saved = file.content(fitted().model_)
    n_trees, nodes, weight = (options := saved["parts"][0]["family"]["options"])["forest"]
    nodes = nodes.copy()
    nodes[np.flatnonzero(nodes[:, CHILD])[-1], CHILD] = 1
    options["forest"] = n_trees, nodes, weight
    with pytest.raises(ValueError, match="forest"):
        file.from_content(saved)


def test_outliers_constants_copies_and_more_columns_than_rows():
    random, y = np.random.default_rng(0), np.arange(500) % 2
    X = 5 * random.normal(size=(500, 1)) + random.normal(size=(500, 120))
    X += np.outer(y, np.resize([0.7, -0.7], 120))
    X = np.column_stack([X, X[:, 0], np.ones(500)])
    X[::25, 1] = 1e30
    assert pb.TunedNaiveBayes().fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.95


def test_a_tree_that_is_only_a_root_is_judged_on_its_one_cell(monkeypatch):
    def checked(self, cells, lines):
        assert cells.min() >= 0
        sizes.append(cells.max() + 1)
        return taught(self, cells, lines)

    taught, sizes = FoldCounts.taught, []
    monkeypatch.setattr(FoldCounts, "taught", checked)
    pb.TunedNaiveBayes().fit(np.random.default_rng(0).random((3000, 2)), np.arange(3000) < 4)
    assert 1 in sizes


def test_cases_that_keep_coming_back_are_remembered():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 8))
    y = X[:, 0] + random.logistic(size=300) > 0
    seen = [X + random.normal(0, 0.01, X.shape) for _ in range(4)]
    model = pb.TunedNaiveBayes().fit(np.vstack(seen[:3]), np.tile(y, 3))
    assert model.score(seen[3], y) > 0.9
    assert model.model_.notes["tuning"]["accuracy"] < 0.75  # the promise is still for new cases


def test_sql_agrees(database):
    database.check(
        fitted(),
        measurements(150, 5, gaps=0.1)[0].with_columns(
            town=pl.Series(["a", "b", "c", "new", None] * 30)
        ),
    )
