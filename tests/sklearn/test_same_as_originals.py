"""Each look-alike against the installed scikit-learn, over random shapes and settings."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import naive_bayes as theirs
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits

import plainbayes as pb
from plainbayes import sklearn as ours

COUNT_MODELS = ["MultinomialNB", "ComplementNB", "BernoulliNB"]
METHODS = ["predict_proba", "predict_log_proba", "predict_joint_log_proba"]
DENSE = [
    np.asarray,
    np.asfortranarray,
    np.ndarray.tolist,
    pd.DataFrame,
    lambda X: pd.DataFrame(X).add_prefix("x"),
    lambda X: pl.DataFrame(X, orient="row"),
]
SPARSE = [sparse.csr_matrix, sparse.csr_array, sparse.csc_array, sparse.coo_matrix]
LABELS = [
    np.arange(40),
    np.arange(40, dtype=np.int8) * 3 - 9,
    np.arange(40.0),
    np.arange(40).astype(str),
]


def values(name, rng, shape):
    if name == "GaussianNB":
        return (rng.normal(size=shape) + rng.normal(size=shape[1])) * rng.lognormal(size=shape[1])
    if name == "CategoricalNB":
        codes = rng.integers(rng.choice([1, 2, 7, 700], shape[1]), size=shape)
        return codes + rng.choice([0, 0.0, 0.5]) if rng.random() < 0.5 else codes
    amounts = rng.poisson(rng.choice([0.1, 2]), shape)
    if name == "BernoulliNB" and rng.random() < 0.5:
        return amounts * rng.normal(size=shape)
    return amounts * rng.random(shape) if rng.random() < 0.5 else amounts


def parameters(name, draw, rng, n_columns, n_classes):
    def one_of(*choices):
        return draw(st.sampled_from(choices))

    prior = rng.dirichlet(np.ones(n_classes))
    if name == "GaussianNB":
        return {"priors": one_of(None, prior), "var_smoothing": one_of(0.1, 1e-9, 0)}
    for_each = [] if name in ("BernoulliNB", "CategoricalNB") else [rng.random(n_columns) + 0.01]
    own = {
        "ComplementNB": {"norm": n_columns > 1 and one_of(False, True)},
        "BernoulliNB": {"binarize": one_of(0.0, 0.5, 2)},
        "CategoricalNB": {"min_categories": one_of(None, 4, rng.integers(1, 9, n_columns))},
    }
    return {
        "alpha": one_of(1.0, 1e-6, 3, *for_each),
        "fit_prior": one_of(True, False),
        "class_prior": one_of(None, None, prior, (3 * prior).tolist()),
        **own.get(name, {}),
    }


def assert_same(our, their, X, tolerance=1e-9):
    close = {"rtol": tolerance, "atol": tolerance}
    for attribute in (a for a in vars(their) if a.endswith("_")):
        mine, expected = getattr(our, attribute), getattr(their, attribute)
        if attribute in ("classes_", "feature_names_in_"):
            assert_array_equal(mine, expected)
            assert mine.dtype.kind == expected.dtype.kind
        elif isinstance(expected, list):
            for one, other in zip(mine, expected, strict=True):
                assert_allclose(one, other, **close, strict=True, err_msg=attribute)
        else:
            assert np.shape(mine) == np.shape(expected)
            assert_allclose(mine, expected, **close, err_msg=attribute)
    for method in METHODS:
        assert_allclose(getattr(our, method)(X), getattr(their, method)(X), **close)
    joints = np.sort(their.predict_joint_log_proba(X), axis=1)
    clear = (joints[:, -1:] - joints[:, -2:-1] > 1e3 * tolerance).all(axis=1)
    assert_array_equal(our.predict(X)[clear], their.predict(X)[clear])


@pytest.mark.parametrize("in_batches", [False, True])
@pytest.mark.parametrize("name", ours.__all__)
@given(data=st.data())
def test_results_agree(name, in_batches, data):
    draw = data.draw
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_classes, n_columns = rng.choice([1, 2, 3, 5, 9, 27]), rng.choice([1, 2, 7, 40])
    n_rows = 4 * n_classes + rng.choice([0, 3, 300])
    X = values(name, rng, (n_rows, n_columns))
    classes = draw(st.sampled_from(LABELS))[:n_classes]
    y = rng.permutation(np.resize(classes, n_rows))
    weights = rng.random(n_rows) + 0.1 if draw(st.booleans()) else None
    container = draw(st.sampled_from(DENSE + SPARSE * (name in COUNT_MODELS)))
    settings = parameters(name, draw, rng, n_columns, n_classes)
    their = getattr(theirs, name)(**settings).fit(container(X), y, weights)
    our = getattr(ours, name)(**settings)
    if in_batches:
        learners = [our]
        if name == "GaussianNB":  # whose smoothing depends on the batches
            learners.append(their := clone(their))
        for rows in np.array_split(np.arange(n_rows), 3):
            some = None if weights is None else weights[rows]
            for model in learners:
                model.partial_fit(container(X[rows]), y[rows], classes, some)
            our.predict(container(X[:1]))
    else:
        our.fit(container(X), y, weights)
    assert_same(our, their, container(rng.permuted(X, axis=0)))


@pytest.mark.parametrize("name", ours.__all__)
@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, pl.DataFrame, sparse.csr_array])
def test_long_inputs_agree(name, container):
    rng = np.random.default_rng(1)
    X, y = values(name, rng, (70_000, 6)), rng.integers(3, size=70_000)
    if container is sparse.csr_array and name not in COUNT_MODELS:
        with pytest.raises(TypeError, match="dense data is required"):
            getattr(ours, name)().fit(container(X), y)
        return
    X = container(X)
    assert_same(*(getattr(one, name)().fit(X, y) for one in (ours, theirs)), X)


@pytest.mark.parametrize("name", ours.__all__)
def test_float32_gives_what_the_same_numbers_do_in_float64(name):
    rng = np.random.default_rng(2)
    X, y = values(name, rng, (90, 5)).astype(np.float32), rng.integers(3, size=90)
    their = getattr(theirs, name)().fit(X.astype(np.float64), y)
    assert_same(getattr(ours, name)().fit(X, y), their, X)


@pytest.mark.parametrize("load", [load_digits, load_breast_cancer])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("n_batches", [1, 4])
def test_gaussian_smoothing_agrees_on_pixels_and_on_mixed_units(load, is_weighted, n_batches):
    """Some pixels are constant. Sorted by label, each batch lacks some classes."""
    X, y = load(return_X_y=True)
    weights = np.arange(len(y)) % 4 if is_weighted else None
    our, their = ours.GaussianNB(), theirs.GaussianNB()
    for number, rows in enumerate(np.array_split(np.argsort(y[::2]) * 2, n_batches)):
        for model in (our, their):
            model.set_params(var_smoothing=1e-9 * (1 + number // 2))
            model.partial_fit(X[rows], y[rows], y, None if weights is None else weights[rows])
        our = pickle.loads(pickle.dumps(pb.merge([our])))
    assert_same(our, their, X[1::2], 1e-7)
    assert_allclose(our.var_, their.var_, rtol=1e-9)


@pytest.mark.parametrize("name", [*COUNT_MODELS, "CategoricalNB"])
def test_classes_without_rows_agree(name):
    X, y = np.array([[0, 1], [1, 2], [3, 0], [1, 1]]), [0, 1, 0, 1]
    for learn in (
        lambda model: model.partial_fit(X, y, classes=[0, 1, 2]),
        lambda model: (
            model.fit(X, y, sample_weight=[1, 0, 2, 0]) if name in COUNT_MODELS else model.fit(X, y)
        ),
    ):
        our, their = (learn(getattr(one, name)(fit_prior=False)) for one in (ours, theirs))
        assert_same(our, their, X)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("BernoulliNB", {"binarize": None}),
        ("MultinomialNB", {"alpha": 0}),
        ("MultinomialNB", {"alpha": [0, 1, 2]}),
        ("ComplementNB", {"alpha": 0}),
    ],
)
def test_fractions_and_questions_below_zero_agree(name, settings, container):
    rng = np.random.default_rng(3)
    X, y = rng.random((30, 3)), rng.integers(3, size=30)
    our, their = (getattr(one, name)(**settings).fit(container(X), y) for one in (ours, theirs))
    assert_same(our, their, container(X - 0.1))


def test_new_parameters_apply_to_the_next_partial_fit():
    X, y = np.array([[0, 1], [1, 2], [3, 0], [1, 1]]), [0, 1, 0, 1]
    our, their = (
        one.ComplementNB().fit(X, y).set_params(alpha=[2, 3], norm=True).partial_fit(X, y)
        for one in (ours, theirs)
    )
    assert_same(our, their, X)


X = np.array([[0, 1], [1, 2], [3, 0], [1, 1]])
Y, TABLE = [0, 1, 0, 1], pd.DataFrame(X, columns=["a", "b"])
COMPLAINTS = [
    ("must match number of classes", lambda nb: nb.GaussianNB(priors=[0.5]).fit(X, Y)),
    ("The sum of the priors should be 1", lambda nb: nb.GaussianNB(priors=[0.5, 0.6]).fit(X, Y)),
    ("Priors must be non-negative", lambda nb: nb.GaussianNB(priors=[2, -1]).fit(X, Y)),
    ("'var_smoothing' parameter", lambda nb: nb.GaussianNB(var_smoothing=-1).fit(X, Y)),
    ("classes must be passed", lambda nb: nb.GaussianNB().partial_fit(X, Y)),
    ("same as on last call", lambda nb: nb.BernoulliNB().fit(X, Y).partial_fit(X, Y, [0, 2])),
    ("do not exist in the initial", lambda nb: nb.GaussianNB().partial_fit(X, Y, [0, 2])),
    ("GaussianNB is expecting 2 features", lambda nb: nb.GaussianNB().fit(X, Y).predict(X[:, :1])),
    ("does not have valid feature names", lambda nb: nb.GaussianNB().fit(TABLE, Y).predict(X)),
    ("fitted without feature names", lambda nb: nb.GaussianNB().fit(X, Y).predict(TABLE)),
    ("in the same order", lambda nb: nb.GaussianNB().fit(TABLE, Y).predict(TABLE[["b", "a"]])),
    ("0 sample", lambda nb: nb.GaussianNB().fit(X, Y).predict(X[:0])),
    ("Expected 2D array", lambda nb: nb.GaussianNB().fit(X, Y).predict(X[0])),
    ("Unknown label type", lambda nb: nb.GaussianNB().fit(X, [0.5, 1, 0.5, 1])),
    ("is not fitted yet", lambda nb: nb.MultinomialNB().predict(X)),
    ("alpha too small", lambda nb: nb.MultinomialNB(alpha=0, force_alpha=False).fit(X, Y)),
    ("must be greater than 0", lambda nb: nb.MultinomialNB(alpha=[-1, 1]).fit(X, Y)),
    ("Got 3 elements instead of 2", lambda nb: nb.MultinomialNB(alpha=[1, 1, 1]).fit(X, Y)),
    ("Number of priors must match", lambda nb: nb.ComplementNB(class_prior=[1]).fit(X, Y)),
    ("Negative values in data passed to ComplementNB", lambda nb: nb.ComplementNB().fit(-X, Y)),
    ("Negative values in data passed to Cat", lambda nb: nb.CategoricalNB().fit(X, Y).predict(-X)),
    ("should have integral type", lambda nb: nb.CategoricalNB(min_categories=[5.0, 2]).fit(X, Y)),
    ("should have shape", lambda nb: nb.CategoricalNB(min_categories=[[3, 2]]).fit(X, Y)),
    ("'fit_prior' parameter of BernoulliNB", lambda nb: nb.BernoulliNB(fit_prior=1).fit(X, Y)),
    ("'alpha' parameter of CategoricalNB", lambda nb: nb.CategoricalNB(alpha=[1, 1]).fit(X, Y)),
    ("at least one non-zero", lambda nb: nb.MultinomialNB().fit(X, Y, [0, 0, 0, 0])),
    ("column-vector y", lambda nb: nb.MultinomialNB().fit(X, np.c_[Y])),
]  # fmt: skip


@pytest.mark.parametrize(("words", "mistake"), COMPLAINTS, ids=[words for words, _ in COMPLAINTS])
def test_warnings_and_errors_agree(words, mistake):
    raised = []
    for library in (theirs, ours):
        with (
            warnings.catch_warnings(action="error"),
            pytest.raises((ValueError, Warning), match=words) as caught,
        ):
            mistake(library)
        raised.append(caught.type)
    assert issubclass(raised[1], raised[0])


@pytest.mark.parametrize("name", ours.__all__)
def test_parameters_and_public_names_agree(name):
    our, their = (getattr(one, name)().fit(TABLE, Y) for one in (ours, theirs))
    assert our.get_params() == their.get_params()
    assert [a for a in dir(their) if not a.startswith("_") and not hasattr(our, a)] == []
