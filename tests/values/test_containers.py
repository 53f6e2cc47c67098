"""Every container gives the same model, and columns are guessed as a person would."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import plainbayes as pb


def table(n):
    rng = np.random.default_rng(0)
    words = ["red", "green", "很好", "a much longer level than most"]
    columns = {
        "x": rng.normal(size=n).tolist(),
        "n": rng.integers(9, size=n).tolist(),
        "flag": (rng.random(n) < 0.3).tolist(),
        "colour": [words[i] for i in rng.integers(4, size=n)],
        "when": [
            datetime(2024, 1, 1) + timedelta(hours=h) for h in rng.integers(9000, size=n).tolist()
        ],
        "note": [" ".join(rng.choice(words, 8)) for _ in range(n)],
        "tokens": [rng.choice(words, 2).tolist() for _ in range(n)],
    }
    for gap, values in enumerate(columns.values()):
        values[gap::11] = [None] * len(values[gap::11])
    return columns, rng.choice(["a", "b", "c"], n).tolist()


def in_chunks(columns):
    whole = pa.table(columns)
    return pa.concat_tables([whole.slice(0, 13), whole.slice(13)])


CONTAINERS = {
    "pandas": pd.DataFrame,
    "pandas objects": lambda c: pd.DataFrame(c, dtype=object),
    "pandas nullable": lambda c: pd.DataFrame(c).convert_dtypes(),
    "pandas on Arrow": lambda c: pa.table(c).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas categories": lambda c: pd.DataFrame(c).astype({"colour": "category"}),
    "polars": pl.DataFrame,
    "polars categories": lambda c: pl.DataFrame(c).cast({"colour": pl.Categorical}),
    "Arrow": pa.table,
    "Arrow in chunks": in_chunks,
    "dicts": lambda c: pl.DataFrame(c).to_dicts(),
}


@pytest.mark.parametrize("n", [40, 3000])
@pytest.mark.parametrize("container", CONTAINERS)
def test_every_table_gives_the_same_model(container, n):
    columns, y = table(n)
    expected, X = pb.NaiveBayes().fit(columns, y), CONTAINERS[container](columns)
    model = pb.NaiveBayes().fit(X, y)
    families = "gaussian gaussian categorical categorical date text text"
    assert list(model.families_.values()) == families.split()
    assert_allclose(model.predict_proba(columns), expected.predict_proba(columns), atol=1e-12)
    assert_allclose(expected.predict_proba(X), expected.predict_proba(columns), atol=1e-12)


@pytest.mark.parametrize(
    "container",
    [np.asfortranarray, np.ndarray.tolist, pd.DataFrame, pl.DataFrame, sparse.csr_array]
    + [lambda X: X.astype(object), lambda X: np.repeat(X, 2, axis=1)[:, ::2]]
    + [
        lambda X, t=t: np.asfortranarray(X, t)
        for t in ("f4", "f2", "i8", "i4", "i2", "i1", "u1", ">f8")
    ],
)
def test_every_matrix_gives_the_same_model(container):
    rng = np.random.default_rng(0)
    X, y = rng.integers(100, size=(7000, 11)).astype(float), rng.integers(3, size=7000)
    model = pb.NaiveBayes("gaussian").fit(container(X), y)
    assert_allclose(model.predict_proba(container(X)), pb.NaiveBayes().fit(X, y).predict_proba(X))


@pytest.mark.parametrize("container", [list, tuple, np.array, pd.Series, pl.Series, pa.array, iter])
def test_documents_and_labels_in_any_container(container):
    model = pb.NaiveBayes().fit(container(["win cash", "hi mum"]), container(["spam", "ham"]))
    assert model.families_ == {"text": "text"}
    assert model.predict(container(["cash", "mum"])).tolist() == ["spam", "ham"]
    assert model.predict({"message": ["cash"]}).tolist() == ["spam"]


def test_a_time_zone_keeps_its_own_clock():
    local = pd.Series(pd.to_datetime(["2024-03-31 23:30", "2024-04-01 09:00"]))
    expected = pb.NaiveBayes().fit({"t": local}, [0, 1]).describe()
    zoned = local.dt.tz_localize("Asia/Shanghai")
    for column in (zoned, pl.from_pandas(zoned), zoned.tolist()):
        assert pb.NaiveBayes().fit({"t": column}, [0, 1]).describe() == expected


@pytest.mark.parametrize(
    ("name", "values", "family"),
    [
        ("id", [3, 1, 2], "ignore"),
        ("PassengerId", range(9), "ignore"),
        ("Unnamed: 0", range(9), "ignore"),
        ("store_id", [1, 1, 2, 2, 3], "gaussian"),
        ("paid", range(99), "gaussian"),
        ("ref", [f"{i}-VHVEG" for i in range(99)], "ignore"),
        ("ref", [f"{i % 98}-VHVEG" for i in range(99)], "categorical"),
        ("town", ["Leeds", "York", "Hull"], "categorical"),
        ("zip", [f"{i % 40:05}" for i in range(99)], "categorical"),
        ("method", ["Bank transfer (automatic)", "Mailed check"] * 9, "categorical"),
        ("name", ["Braund, Mr. Owen Harris", "Heikkinen, Miss. Laina"], "text"),
        ("day", [date(2024, 1, 1)], "date"),
        ("day", ["2024-01-31", "2024-02-01 10:00"], "date"),
        ("charges", [" ", *(f"{i}.5" for i in range(99))], "gaussian"),
        ("wait", [timedelta(1), timedelta(2)], "gaussian"),
        ("rare", [None] * 5000 + ["p", None], "categorical"),
    ],
)
def test_guesses(name, values, family):
    assert pb.NaiveBayes().fit({name: values}, [0] * len(values)).families_ == {name: family}


def test_labels_and_weights_may_be_columns():
    rows = {"sky": ["sun", "rain"], "play": ["yes", "no"], "days": [3, 1]}
    model = pb.NaiveBayes().fit(rows, "play", sample_weight="days")
    assert model.families_ == {"sky": "categorical"}
    assert model.class_count_.tolist() == [1, 3]
    assert model.score({**rows, "sky": ["sun", "sun"]}, "play", "days") == 3 / 4


@pytest.mark.parametrize(
    ("X", "y", "families", "message"),
    [
        ("one document", [0], None, "learn_one"),
        ({"a": [1, 2], "b": [1]}, [0, 1], None, "'b' has 1 values"),
        ([[1, 2], [3]], [0, 1], None, "Row 1 should be a list of 2"),
        ({"a": [1, 2]}, [0], None, "2 rows but there are 1 labels"),
        ({"Label": [1, 2]}, "label", None, "Did you mean 'Label'"),
        ({"a": [1, 2]}, [0.5, 1.5], None, "0.5 is no class label"),
        ({"age": [1]}, [0], {"agee": "poisson"}, "Did you mean 'age'"),
        ({"a": [1]}, [0], "normal", "'normal' is no family"),
        ({"a": [1, 0]}, [0, 1], "lognormal", "row 1: 0 has no logarithm"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), [0], None, "Two columns are named 'a'"),
        (sparse.csr_array([[0, 1], [-2, 0]]), [0, 1], None, "Column 0, row 1: -2"),
    ],
)
def test_mistakes_are_named(X, y, families, message):
    with pytest.raises(pb.PlainBayesError, match=message):
        pb.NaiveBayes(families).fit(X, y)


@pytest.mark.parametrize("layout", ["csr", "csc", "bsr"])
@pytest.mark.parametrize(
    ("array", "at", "value"),
    [("indices", 1, 9), ("indices", 1, -1), ("indptr", 1, 99), ("indptr", -1, 0)],
)
def test_a_damaged_sparse_matrix_is_refused(layout, array, at, value):
    X = sparse.eye_array(3, format=layout)
    model = pb.NaiveBayes().fit(X, [0, 1, 2])
    getattr(X, array)[at] = value
    with pytest.raises(pb.DataError, match="damaged"):
        model.predict(X)


def test_zero_and_one_stand_for_a_columns_booleans():
    model = pb.NaiveBayes().fit({"b": [True, False] * 9}, list("AB") * 9)
    assert (
        model.predict({"b": [1, 0]}).tolist()
        == model.predict(np.array([[1.0], [0]])).tolist()
        == ["A", "B"]
    )
    assert model.predict_one({"b": 0}) == "B"
    assert model.predict({"b": ["True", 0, *[True] * 2000, 0]})[[1, -1]].tolist() == ["B", "B"]


def test_a_long_integer_is_a_level_or_is_named():
    model = pb.NaiveBayes("categorical").fit({"code": [10**400, 10**400 + 1]}, ["a", "b"])
    assert model.predict_one({"code": 10**400 + 1}) == "b"
    with pytest.raises(pb.CellError, match="too many digits"):
        model.predict_one({"code": 10**5000})


def test_one_row_finds_its_columns_as_a_batch_does():
    rows = pd.DataFrame({"a": [0.0, 1, 5, 6], "b": [9.0, 8, 1, 2]})
    assert pb.NaiveBayes().fit(rows.to_numpy(), list("AABB")).predict_one(rows.iloc[3]) == "B"
    documents = pb.NaiveBayes().fit(["hi mum", "free prize"], ["ham", "spam"])
    assert (
        documents.predict_one({"msg": "a prize"}) == documents.predict([["a prize"]])[0] == "spam"
    )
    with pytest.raises(pb.DataError, match="no column 'A'"):
        pb.NaiveBayes().fit(rows, list("AABB")).learn_one({"A": 1}, "A")


def test_one_token_each_is_still_token_lists():
    model = pb.NaiveBayes().fit({"tokens": [["you"], ["I", "am"]]}, list("AB"))
    assert model.predict([["I"]]).tolist() == ["B"]


def test_a_duration_is_seconds_in_any_unit():
    hours = np.array([1, 2, 3, 10, 11, 12], "timedelta64[h]")
    model = pb.NaiveBayes().fit({"t": hours}, list("AAABBB"))
    in_nanoseconds = list(hours.astype("timedelta64[ns]"))
    assert model.predict({"t": in_nanoseconds}).tolist() == list("AAABBB")
    assert model.predict_one({"t": in_nanoseconds[0]}) == "A"


def test_a_short_first_message_is_still_text():
    assert pb.NaiveBayes().learn_one({"msg": "Hi"}, "ham").families_ == {"msg": "text"}


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("mixed", [False, True])
def test_a_wide_table_is_guessed_and_read_column_by_column(container, mixed):
    rng = np.random.default_rng(0)
    matrix, names = rng.normal(size=(1003, 42)), ["id", "later", *map("x{}".format, range(40))]
    matrix[:, 0], matrix[:, 1], matrix[5, 7] = np.arange(1003), np.nan, np.nan
    X, y = pd.DataFrame(matrix, columns=names), rng.integers(3, size=1003)
    if mixed:
        X = X.astype({"x5": "f4", "x6": "f4"}).assign(x20=y)
    model = pb.NaiveBayes().fit(container(X), y)
    assert [*model.families_.values()] == ["ignore"] * 2 + ["gaussian"] * 40
    numbers = np.ascontiguousarray(X.to_numpy(float)[:, 2:])
    expected = pb.NaiveBayes().fit(numbers, y).predict_proba(numbers)
    assert_allclose(model.predict_proba(container(X[names[::-1]])), expected, atol=1e-12)


def test_dicts_of_equal_length_may_have_different_keys():
    model = pb.NaiveBayes().fit([{"a": "p", "b": "q"}, {"a": "r", "c": "s"}], [0, 1])
    assert model.families_ == dict.fromkeys("abc", "categorical")


def test_dicts_that_are_really_bags_of_words_are_refused_before_they_fill_memory():
    with pytest.raises(pb.DataError, match="token lists or a sparse matrix"):
        pb.NaiveBayes().fit([{f"w{i}": 1} for i in range(20_000)], np.arange(20_000) % 2)
    model = pb.NaiveBayes().fit({"x": ["p", "q"]}, [0, 1])
    assert model.predict([{"x": "q", f"stray{i}": 1} for i in range(20_000)]).all()
