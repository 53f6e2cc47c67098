"""The laws of contributions, run on every family and on every kind of tuned model."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from new_families import examples
from numpy.testing import assert_allclose
from scipy import sparse

import plainbayes as pb
from plainbayes import sklearn as lookalikes
from plainbayes.families import REGISTRY, named_families

pytestmark = pytest.mark.filterwarnings("ignore::plainbayes.DataWarning")

CHOICES = {name: (name, examples(name)) for name in named_families()} | {
    "bernoulli text": (pb.Text(ngrams=2, event="bernoulli"), examples("text")),
    "complement text": (pb.Text(event="complement"), examples("text")),
}
JOINT = ("joint_gaussian", "pooled_gaussian")  # their tallies do not keep the patterns of gaps


def assert_adds_up(model, X):
    each = model.contributions(X)
    assert each.shape[1:] == (model.n_features_in_, len(model.classes_))
    assert_allclose(
        each.sum(axis=1) + model.expected_score_, model.predict_joint_log_proba(X), 1e-9, 1e-9
    )
    return each


def between_classes(each):
    return each - each[..., :1]


def drawn(values, n_rows=60, gaps=True):
    random = np.random.default_rng(0)
    column = lambda: [[*values, None][i] for i in random.integers(len(values) + gaps, size=n_rows)]  # noqa: E731
    X = {"u": column(), "left out": ["x"] * n_rows, "v": column(), "w": column()}
    return X, random.integers(3, size=n_rows), random.choice([0.5, 1, 3], n_rows)


CASES = [
    (own, alpha) for own in sorted(CHOICES) for alpha in (1, 0) if alpha or "complement" not in own
]


@pytest.mark.parametrize(("choice", "alpha"), CASES)
def test_every_family_adds_up_and_is_centred(choice, alpha):
    family, values = CHOICES[choice]
    X, y, weights = drawn(values, 60 if alpha else 9, gaps=choice not in JOINT)
    families = {"u": family, "v": family, "w": family, "left out": "ignore"}
    model = pb.NaiveBayes(families, alpha=alpha).fit(X, y, weights)
    assert not assert_adds_up(model, drawn(values, 30)[0])[:, 1].any()
    if alpha:
        mean = np.average(between_classes(model.contributions(X)), 0, weights)
        assert_allclose(mean, 0, atol=2e-3 if choice == "kernel" else 1e-9)


def test_worked_by_hand():
    model = pb.NaiveBayes(alpha=0).fit({"sky": list("sssrsrr")}, list("aaaabbb"))
    logs = np.log([[3 / 4, 1 / 3], [1 / 4, 2 / 3]])  # sun, rain
    centre = (4 * logs[0] + 3 * logs[1]) / 7
    assert_allclose(
        model.contributions({"sky": ["s", "r", None]})[:, 0], [*(logs - centre), -centre]
    )
    assert_allclose(model.expected_score_, np.log([4 / 7, 3 / 7]) + centre)


def test_the_centre_follows_what_is_learned():
    X, y, _ = drawn(["p", "q", "r"])
    model = pb.NaiveBayes().fit(X, y)
    model.contributions(X)
    model.learn_one(row := {"u": "q", "left out": "x", "v": "new", "w": "p"}, 2)
    every = {name: [*values, row[name]] for name, values in X.items()}
    assert_allclose(model.contributions(every).mean(axis=0), 0, atol=1e-12)


@pytest.mark.parametrize(
    "model",
    [
        lookalikes.GaussianNB(),
        lookalikes.CategoricalNB(),
        lookalikes.MultinomialNB(alpha=[1, 2, 3, 4]),
        lookalikes.ComplementNB(norm=True),
        lookalikes.BernoulliNB(alpha=[1, 2, 3, 4], binarize=1),
    ],
    ids=repr,
)
def test_the_lookalikes_add_up_and_are_centred(model):
    X = np.random.default_rng(0).integers(4, size=(50, 4))
    model.fit(X, np.arange(50) % 3)
    assert_allclose(assert_adds_up(model, X).mean(axis=0), 0, atol=1e-9)
    if model._accepts_sparse:
        assert_allclose(model.contributions(sparse.csr_array(X)), model.contributions(X))


@cache
def tuned(kind):
    """Rows that reward each kind of view: combinations, correlated numbers, words and counts."""
    random, n = np.random.default_rng(1), 900
    y = random.integers(3 if kind == "numbers" else 2, size=n)
    shared, a = 3 * random.normal(size=(n, 1)), random.integers(2, size=n)
    numbers = shared + random.normal(size=(n, 4)) + np.outer(y, [1, -1, 0.5, 0])
    words = [" ".join(f"w{k}" for k in random.integers(30, size=8) + 6 * c) for c in y]
    X = pd.DataFrame(numbers, columns=list("pqrs"))
    if kind == "mixed":
        X["a"], X["b"] = np.array(["x", "z"])[a], np.where(random.random(n) < 0.9, a ^ y, a)
        X["when"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(
            7 * random.integers(50, size=n) + y, "D"
        )
        X.insert(2, "note", words)
        X["when"] += pd.to_timedelta(random.integers(4, size=n), "D")
    elif kind == "text":
        X = pd.DataFrame({"note": words})
    elif kind == "names":
        stems = ["".join(random.choice(list("bdklmnrst"), 6)) for _ in y]
        X = X[["p"]].assign(
            name=[stem + ("ov", "ini")[c] for stem, c in zip(stems, y, strict=True)]
        )
        X["tags"] = [set(text.split()[:3]) for text in words]
    elif kind == "counts":
        X = (
            sparse.csr_array(
                random.random((n, 300)) < 0.03 + 0.1 * np.outer(y, np.arange(300) < 30)
            )
            * 1.0
        )
    families = {"note": "text"} if kind in ("text", "mixed") else None
    return pb.TunedNaiveBayes(families).fit(X, y), X, y


TUNED = ["numbers", "mixed", "text", "names", "counts"]


@pytest.mark.parametrize("kind", TUNED)
def test_a_tuned_model_adds_up_and_is_centred(kind):
    model, X, _ = tuned(kind)
    each = between_classes(assert_adds_up(model, X))
    assert (np.abs(each.mean(axis=0)) <= 0.05 * each.std(axis=0) + 1e-3).all()


@pytest.mark.parametrize("kind", ["numbers", "mixed", "names"])
def test_rows_with_gaps_add_up_too(kind):
    model, X, _ = tuned(kind)
    gaps = np.random.default_rng(0).random(X.shape) < np.linspace(0, 1, len(X))[:, None]
    assert_adds_up(model, X.mask(gaps))


@pytest.mark.parametrize("kind", TUNED)
def test_a_corrected_model_adds_up(kind):
    first, X, y = tuned(kind)
    model = pb.merge([first]).partial_fit(X[:40], 1 - y[:40].clip(0, 1))
    assert_adds_up(model, X)


def test_every_tuned_family_is_among_those_tried():
    tried = {part.family.identifier for kind in TUNED for part in tuned(kind)[0].model_.parts}
    assert {name for name in REGISTRY if name.startswith("tuned.")} <= tried


def test_a_combination_is_shared_between_its_columns():
    rows = {"a": [0, 0, 1, 1] * 50, "b": [0, 1, 0, 1] * 50}
    each = pb.TunedNaiveBayes().fit(rows, [0, 1, 1, 0] * 50).contributions(rows)
    for_one = each[:4, :, 1] - each[:4, :, 0]
    assert_allclose(for_one[:, 0], for_one[:, 1], atol=0.05)
    assert (for_one[:, 0] * [-1, 1, 1, -1] > 1).all()


def test_every_source_gives_the_same(tmp_path):
    import dask.dataframe as dd
    import polars as pl

    model, X, _ = tuned("numbers")
    X.to_csv(tmp_path / "rows.csv", index=False)
    expected, lazy = model.contributions(X), dd.from_pandas(X, npartitions=3)
    assert_allclose(model.contributions(pb.scan(tmp_path / "rows.csv")), expected)
    assert_allclose(model.contributions(pl.from_pandas(X).lazy()), expected)
    assert_allclose(model.contributions(lazy).compute(), expected)
    assert model.reasons(lazy).compute().fillna("").values.tolist() == [
        [text or "" for text in row] for row in model.reasons(X)
    ]
    assert model.contributions(X[:0]).shape == (0, 4, 3)


def test_bad_rows_and_too_many_are_refused():
    model = pb.NaiveBayes().fit([[1.0], [2.0], [4.0], [7.0]], [0, 0, 1, 1])
    with pytest.raises(pb.CellError, match="row 1"):
        model.contributions([[1.0], [np.inf]])
    wide = pb.NaiveBayes().fit(sparse.eye_array(2, 100_000).tocsr(), [0, 1])
    with pytest.raises(pb.DataError, match="5,368 rows at a time"):
        wide.contributions(sparse.csr_array((10_000, 100_000)))
