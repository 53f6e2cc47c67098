import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn import datasets
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

import plainbayes as pb

both = pytest.mark.parametrize("family", ["joint_gaussian", "pooled_gaussian"])
WINE = datasets.load_wine(return_X_y=True)


def chances(family, X, y, asked=None):
    return pb.NaiveBayes(family).fit(X, y).predict_proba(X if asked is None else asked)


def with_gaps(X, share, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer"])
def test_it_is_scikit_learns_discriminant_analysis(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    linear, quadratic = LinearDiscriminantAnalysis(), QuadraticDiscriminantAnalysis(tol=1e-12)
    assert_allclose(chances("pooled_gaussian", X, y), linear.fit(X, y).predict_proba(X), atol=1e-8)
    assert_allclose(
        chances("joint_gaussian", X, y), quadratic.fit(X, y).predict_proba(X), atol=1e-8
    )


def test_a_missing_value_is_integrated_out():
    X, y = WINE
    asked = with_gaps(X[::9], 0.3)
    joints = pb.NaiveBayes("joint_gaussian").fit(X, y).predict_joint_log_proba(asked)
    for row, joint in zip(asked, joints, strict=True):
        given = X[:, ~np.isnan(row)]
        curves = [
            multivariate_normal(given[y == c].mean(axis=0), np.cov(given[y == c].T, ddof=0))
            for c in range(3)
        ]
        densities = [curve.logpdf(row[~np.isnan(row)]) for curve in curves]
        assert_allclose(joint, np.log(np.bincount(y) / len(y)) + densities)


@both
def test_copies_sums_constants_and_units_change_nothing(family):
    X, y = WINE
    more = np.column_stack([X, X[:, 0], X[:, 1] + X[:, 2], np.full(len(X), 7)])
    assert_allclose(chances(family, more, y), chances(family, X, y), atol=1e-5)
    moved = X * np.geomspace(1e-12, 1e12, 13) + np.eye(13)[-1] * 1.7e18
    assert_allclose(chances(family, moved, y), chances(family, X, y), atol=1e-8)


@both
def test_gaps_in_training_cost_little(family):
    X, y = WINE
    assert (
        np.mean(chances(family, with_gaps(X[::2], 0.2), y[::2], X[1::2]).argmax(1) == y[1::2]) > 0.9
    )


@both
def test_more_columns_than_rows(family):
    y = np.arange(230) % 2
    X = np.random.default_rng(0).normal(y[:, None] * 0.7, size=(230, 80))
    assert np.mean(chances(family, X[:30], y[:30], X[30:]).argmax(axis=1) == y[30:]) > 0.9


@both
def test_forgetting_a_far_outlier_is_exact_or_refused(family):
    X, y = WINE
    model = pb.NaiveBayes(family).fit(X, y).partial_fit(X[:1] * 30, [1]).forget(X[:1] * 30, [1])
    assert_allclose(model.predict_proba(X), chances(family, X, y), atol=1e-8)
    with pytest.raises(pb.ForgetError, match="precision was lost"):
        model.partial_fit(X[:1] * 1e10, [1]).forget(X[:1] * 1e10, [1])


def test_credit_does_not_depend_on_the_order_of_the_columns():
    X, y = WINE
    row = with_gaps(X[70], 0.2)
    forth = pb.NaiveBayes("joint_gaussian").fit(X, y).explain(row.tolist())
    back = pb.NaiveBayes("joint_gaussian").fit(X[:, ::-1], y).explain(row[::-1].tolist())
    logs = [[term.log_evidence for term in each.terms] for each in (forth, back)]
    assert_allclose(logs[0], logs[1][::-1], atol=1e-9)


def test_groups_are_independent_of_each_other():
    X, y = WINE
    frame = {name: X[:, j] for j, name in enumerate("ab")}
    apart = {name: pb.JointGaussian(group=name) for name in "ab"}
    assert_allclose(chances(apart, frame, y), chances("gaussian", frame, y))


def test_too_many_products_are_refused():
    with pytest.raises(pb.SettingError, match="5,000 columns"):
        pb.NaiveBayes("joint_gaussian").fit(np.eye(2, 5000), [0, 1])
