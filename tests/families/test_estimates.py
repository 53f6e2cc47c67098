"""Each family against SciPy, scikit-learn or arithmetic by hand."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.special import softmax
from sklearn import naive_bayes
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import OrdinalEncoder

import plainbayes as pb

EVENTS = {
    "multinomial": naive_bayes.MultinomialNB,
    "bernoulli": naive_bayes.BernoulliNB,
    "complement": naive_bayes.ComplementNB,
}


def assert_agree(ours, theirs):
    assert_allclose(ours, theirs, rtol=0, atol=1e-9)


def with_event(event, families, **settings):
    """scikit-learn's ComplementNB leaves the prior out."""
    return pb.NaiveBayes(families, priors="uniform" if event == "complement" else None, **settings)


def log_likelihoods(family, values, asked, **settings):
    model = pb.NaiveBayes(family, **settings).fit({"x": values}, [0] * len(values))
    return model.predict_joint_log_proba({"x": asked})[:, 0]


def test_gaussian_agrees_with_scikit_learn():
    X, y = load_breast_cancer(return_X_y=True)
    weights = np.random.default_rng(0).random(len(y))
    theirs = naive_bayes.GaussianNB(var_smoothing=0, priors=[0.2, 0.8]).fit(X, y, weights)
    ours = pb.NaiveBayes(priors=[0.2, 0.8]).fit(X, y, weights)
    assert_agree(ours.predict_proba(X), theirs.predict_proba(X))
    assert_allclose(ours.predict_joint_log_proba(X), theirs.predict_joint_log_proba(X), 1e-9)


@pytest.mark.parametrize("n_classes", [1, 3, 4, 9])
def test_gaussian_with_gaps_agrees_with_its_plain_twin(n_classes):
    rng = np.random.default_rng(n_classes)
    X, y = rng.normal(size=(2001, 11)), rng.integers(n_classes, size=2001)
    X[rng.random(X.shape) < 0.02] = np.nan
    expected = [
        np.log((y == c).mean())
        + np.nansum(stats.norm.logpdf(X, np.nanmean(X[y == c], 0), np.nanstd(X[y == c], 0)), 1)
        for c in range(n_classes)
    ]
    assert_agree(pb.NaiveBayes().fit(X, y).predict_joint_log_proba(X).T, expected)


@pytest.mark.parametrize("event", EVENTS)
@pytest.mark.parametrize(
    "container", [np.asarray, sparse.csr_matrix, sparse.csc_array, pd.DataFrame]
)
def test_counts_agree_with_scikit_learn(event, container):
    X, y = load_digits(return_X_y=True)
    weights = np.random.default_rng(0).random(len(y))
    ours = with_event(event, event, alpha=0.3).fit(container(X), y, weights)
    expected = EVENTS[event](alpha=0.3).fit(X, y, weights).predict_proba(X)
    assert_agree(ours.predict_proba(container(X)), expected)
    assert_agree(ours.predict_proba(sparse.coo_array(X.astype(np.uint8))), expected)


@pytest.mark.parametrize("event", EVENTS)
def test_many_classes_with_sparse_rows_agree_with_scikit_learn(event):
    rng = np.random.default_rng(0)
    X = sparse.random_array((4000, 3000), density=0.02, format="csr", random_state=0)
    y = rng.integers(200, size=4000)
    model = with_event(event, event).fit(X[:3000], y[:3000]).partial_fit(X[3000:], y[3000:])
    assert_agree(model.predict_proba(X), EVENTS[event]().fit(X, y).predict_proba(X))


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_a_missing_bernoulli_value_is_neither_present_nor_absent(container):
    X = container([[1, 0], [np.nan, 1], [0, np.nan], [1, 1]])
    model = pb.NaiveBayes("bernoulli").fit(X, list("AAAB"))
    joints = np.exp(model.predict_joint_log_proba(container([[0, np.nan]])))
    assert_allclose(joints, [[3 / 4 * (1 + 1) / (2 + 2), 1 / 4 * (0 + 1) / (1 + 2)]])


def test_small_and_large_integer_levels_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    codes, y = rng.integers(6, size=(70_000, 4)), rng.integers(3, size=70_000)
    expected = naive_bayes.CategoricalNB().fit(codes, y).predict_proba(codes)
    for X in (codes, codes - 3, codes + 2**60, codes / 4):
        assert_agree(pb.NaiveBayes("categorical").fit(X, y).predict_proba(X), expected)


def test_listed_levels_widen_the_smoothing_and_refuse_others():
    family = pb.Categorical(levels=["sun", "rain", "snow"])
    logs = log_likelihoods(family, ["sun", "sun"], ["sun", "snow", "hail"])
    assert_allclose(np.exp(logs), [3 / 5, 1 / 5, 1])
    with pytest.raises(pb.CellError, match="row 1: 'hail' is not one of"):
        log_likelihoods(family, ["sun", "hail"], [])


def test_lognormal_and_poisson_are_their_densities():
    values, asked = np.array([1, 2, 2, 7]), [1, 3, 20]
    curve = stats.lognorm(np.log(values).std(), scale=np.exp(np.log(values).mean()))
    assert_allclose(log_likelihoods("lognormal", values, asked), curve.logpdf(asked))
    assert_allclose(log_likelihoods("poisson", values, asked), stats.poisson(3).logpmf(asked))


def test_a_poisson_class_with_no_events_is_granted_alpha():
    assert_allclose(log_likelihoods("poisson", [0, 0, 0], [2]), stats.poisson(1 / 4).logpmf(2))
    assert log_likelihoods("poisson", [0, 0, 0], [0, 2], alpha=0).tolist() == [0, -np.inf]


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (1, 1.7e9)])
@pytest.mark.parametrize("n", [20, 20_000])
def test_kernel_follows_the_exact_density(scale, offset, n):
    values = np.random.default_rng(0).normal([-3, 3], 1, (n, 2)).ravel()
    asked = np.linspace(-4, 4, 30)
    bandwidth = 0.9 * values.std() * len(values) ** -0.2
    exact = np.log(stats.norm.pdf(asked[:, None], values, bandwidth).mean(axis=1) / scale)
    ours = log_likelihoods("kernel", values * scale + offset, asked * scale + offset)
    assert_allclose(ours, exact, atol=0.04)


def test_a_date_is_its_month_weekday_and_hour():
    dates = [datetime(2024, 1, 1, 9), datetime(2024, 1, 8, 17), datetime(1969, 6, 7, 9)]
    model = pb.NaiveBayes(alpha=0).fit({"when": dates}, [0, 0, 0])
    terms = model.explain({"when": "2025-06-02T09:30"}).terms
    assert [(term.value, *term.working) for term in terms] == [
        ("June", "1/3"),
        ("Monday", "2/3"),
        ("09:00–09:59", "2/3"),
    ]


@pytest.mark.parametrize("priors", [{"B": 0.9, "A": 0.1}, [0.1, 0.9]])
def test_given_priors(priors):
    model = pb.NaiveBayes(priors=priors).fit(["a", "b"], ["A", "B"])
    assert model.predict_proba_one("") == pytest.approx({"A": 0.1, "B": 0.9})
    with pytest.raises(pb.SettingError, match="priors"):
        model.learn_one("c", "C")
    assert model.classes_.tolist() == ["A", "B"]


def test_a_real_mixed_table_agrees_with_scikit_learn(real_data):
    table = pd.read_csv(real_data / "tables/adult.csv.gz").dropna()
    y, numbers = table.pop("income"), table.select_dtypes("number")
    codes = OrdinalEncoder().fit_transform(table.drop(columns=numbers.columns))
    categorical = naive_bayes.CategoricalNB().fit(codes, y)
    expected = categorical.predict_joint_log_proba(codes) - categorical.class_log_prior_
    expected += (
        naive_bayes.GaussianNB(var_smoothing=0).fit(numbers, y).predict_joint_log_proba(numbers)
    )
    assert_agree(pb.NaiveBayes().fit(table, y).predict_proba(table), softmax(expected, axis=1))


@pytest.mark.parametrize("event", EVENTS)
@pytest.mark.parametrize("ngrams", [1, 2])
def test_real_text_agrees_with_scikit_learn(real_data, event, ngrams):
    table = pd.read_csv(real_data / "text/sms_spam.csv.gz")
    table = table[table["text"].map(str.isascii)]
    train, test = table[::2], table[1::2]
    words = CountVectorizer(token_pattern=r"\w+", ngram_range=(1, ngrams)).fit(train["text"])
    theirs = EVENTS[event]().fit(words.transform(train["text"]), train["label"])
    ours = with_event(event, pb.Text(ngrams, event)).fit(train, "label")
    assert_agree(ours.predict_proba(test), theirs.predict_proba(words.transform(test["text"])))


@pytest.mark.parametrize("n_rows", [20, 3000])
def test_narrow_floats_are_counted_as_the_wide_ones_that_they_equal(n_rows):
    rng = np.random.default_rng(0)
    X, y = (1e4 + rng.normal(size=(n_rows, 7))).astype(np.float32), rng.integers(3, size=n_rows)
    X[::5, 2] = np.nan
    narrow, wide = (pb.NaiveBayes().fit(rows, y) for rows in (X, X.astype(float)))
    assert_allclose(narrow.predict_log_proba(X), wide.predict_log_proba(X), atol=1e-10)
    X[7, 1] = np.inf
    with pytest.raises(pb.CellError, match="infinite"):
        pb.NaiveBayes().fit(X, y)
