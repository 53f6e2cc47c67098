import numpy as np
import pandas as pd
import pytest
from new_families import examples
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.feature_selection import SelectFromModel

import plainbayes as pb
from plainbayes.families import named_families

BOTH = pytest.mark.parametrize("kind", [pb.NaiveBayes, pb.TunedNaiveBayes])


def table(n, seed):
    random = np.random.default_rng(seed)
    y = random.integers(2, size=n)
    columns = {
        "strong": random.normal(1.5 * y),
        "ticket": [f"t{k}" for k in random.integers(600, size=n)],
        "weak": np.where(random.random(n) < 0.3 + 0.35 * y, "p", "q"),
        "noise": random.normal(size=n),
        "id": np.arange(n),
    }
    return pd.DataFrame(columns), y


@BOTH
def test_a_column_that_only_memorises_has_next_to_none(kind):
    selector = SelectFromModel(kind({"ticket": "categorical", "id": "ignore"})).fit(*table(1500, 0))
    shares = selector.estimator_.feature_importances_
    assert selector.get_feature_names_out().tolist() == ["strong", "weak"]
    assert shares.sum() == pytest.approx(1) and shares[[1, 3]].max() < 0.05 and shares[4] == 0


def test_a_tuned_model_says_what_new_rows_show(tmp_path):
    pb.TunedNaiveBayes({"ticket": "categorical"}).fit(*table(1500, 0)).save(tmp_path / "m")
    model = pb.load(tmp_path / "m")
    sizes = np.abs(model.contributions(table(2000, 1)[0]) @ [1, -1]).mean(axis=0)
    assert_allclose(model.feature_importances_, sizes / sizes.sum(), atol=0.04)
    assert f"strong{' ' * 20}{model.feature_importances_[0]:.0%}" in model.summary()


def test_a_plain_models_shares_are_correlations_with_the_label():
    X, y = table(20_000, 0)
    X = X[["strong", "weak"]]
    correlations = [np.corrcoef(own, y)[0, 1] for own in (X["strong"], X["weak"] == "p")]
    shares = pb.NaiveBayes().fit(X, y).feature_importances_
    assert_allclose(shares, correlations / np.sum(correlations), atol=0.002)


@pytest.mark.parametrize("name", sorted(named_families()))
def test_every_family_tells_a_useful_column_from_noise(name):
    random, values = np.random.default_rng(0), examples(name)
    y, ends = random.integers(2, size=600), [values[0], values[-1]]
    follows = np.where(random.random(600) < 0.85, y, 1 - y)
    X = {"useful": [ends[i] for i in follows], "against": [ends[1 - i] for i in follows]}
    X["noise"] = [ends[i] for i in random.integers(2, size=600)]
    shares = pb.NaiveBayes(name).fit(X, y).feature_importances_
    assert shares[:2].min() > 3 * shares[2]


@BOTH
def test_the_columns_of_a_wide_sparse_matrix_are_ranked(kind):
    random = np.random.default_rng(0)
    y = random.integers(2, size=400)
    X = sparse.random_array((400, 100_000), density=2e-4, rng=random, format="lil")
    X[np.flatnonzero(y & (random.random(400) < 0.5)), 77] = 1
    assert kind().fit(X.tocsr(), y).feature_importances_.argmax() == 77


@BOTH
def test_too_few_rows_or_one_class_give_zeros(kind):
    assert kind().fit({"x": [1.0, 2], "c": ["a", "b"]}, [0, 1]).feature_importances_[1] == 0
    assert not kind().fit({"x": [1.0, 2, 4]}, [0, 0, 0]).feature_importances_.any()
