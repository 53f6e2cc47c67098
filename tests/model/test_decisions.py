import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import plainbayes as pb

LOSS = {"approve": {"good": 0, "bad": 5}, "refuse": {"good": 1, "bad": 0}, "review": 0.3}
ASKED = {"grade": ["a", "b", "c"]}


@pytest.fixture
def model():
    """P(bad) is 1/20, 1/2 and 9/10 for the three grades."""
    rows = {"grade": list("aabbcc"), "risk": ["good", "bad"] * 3}
    return pb.NaiveBayes(alpha=0).fit(rows, "risk", [19, 1, 1, 1, 1, 9])


def test_risk_is_the_expected_loss(model):
    expected = [[5 / 20, 19 / 20, 0.3], [2.5, 0.5, 0.3], [4.5, 0.1, 0.3]]
    np.testing.assert_allclose(model.risk(ASKED, LOSS), expected)
    assert model.decide(ASKED, LOSS).tolist() == ["approve", "review", "refuse"]


def test_zero_one_loss_predicts(model):
    frame = pd.DataFrame(1 - np.eye(2), model.classes_, model.classes_)
    for loss in ([[0, 1], [1, 0]], frame):
        assert model.decide(ASKED, loss).tolist() == model.predict(ASKED).tolist()


def test_a_tie_goes_to_the_first_action_however_large_another_costs(model):
    assert set(model.decide(ASKED, {"never": 1e18, "dear": 0.31, "wait": 0.3, "ask": 0.3})) == {
        "wait"
    }


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        ({"approve": {"good": 0, "Bad": 5}}, "no cost for 'approve' when the class is 'bad'"),
        ({"review": float("nan")}, "finite number"),
        ([[0, 1]], "each of the 2 classes"),
    ],
)
def test_a_bad_loss_is_named(model, loss, message):
    with pytest.raises(pb.SettingError, match=message):
        model.decide(ASKED, loss)


LOANS = {"grade": ["a", "a", "b"], "amount": [1000, 20_000, 1000]}


@pytest.mark.parametrize(
    "cost",
    [
        "amount",
        "1 * amount",
        LOANS["amount"],
        np.array(LOANS["amount"]),
        pd.Series(LOANS["amount"]),
    ],
)
def test_a_cost_may_be_a_column_or_an_array(model, cost):
    loss = {"lend": {"bad": cost, "good": 0}, "refuse": 400}
    np.testing.assert_allclose(model.risk(LOANS, loss), [[50, 400], [1000, 400], [500, 400]])
    assert model.decide(LOANS, loss).tolist() == ["lend", "refuse", "refuse"]


def test_an_array_as_long_as_the_classes_is_still_one_cost_for_each_row(model):
    assert model.risk({"grade": ["a", "b"]}, {"refuse": np.array([1, 9])}).tolist() == [[1], [9]]


def test_costs_by_row_reach_files_queries_and_dask(model, run):
    import dask.dataframe as dd
    import polars as pl

    loss = {"lend": {"bad": "0.5 * amount", "good": "-0.1*amount"}, "refuse": 0}
    expected = [[25 - 95, 0], [500 - 1900, 0], [250 - 50, 0]]
    Path("loans.csv").write_text("Amount;grade\n1.000,00;a\n20.000,00;a\n1.000,00;b\n")
    Path("loss.csv").write_text("good;bad;action\n−0,1\xa0* amount;amount × 50%;lend\n0;0;refuse\n")
    np.testing.assert_allclose(model.risk(pb.scan("loans.csv"), loss), expected)
    np.testing.assert_allclose(model.risk(pl.LazyFrame(LOANS), loss), expected)
    lazy = dd.from_pandas(pd.DataFrame(LOANS), npartitions=2)
    np.testing.assert_allclose(model.risk(lazy, loss).compute(), expected)
    model.save("m")
    written = pd.read_csv(io.StringIO(run("predict", "m", "loans.csv", "--loss", "loss.csv").out))
    np.testing.assert_allclose(written["risk"], [-70, -1400, 0])
    with pytest.raises(pb.DataError, match="name of one of their columns"):
        model.decide(lazy, {"lend": LOANS["amount"]})
    Path("gap.csv").write_text("amount,grade\n5,a\n,b\n")
    assert "line 3, column 'amount'" in run("predict", "m", "gap.csv", "--loss", "loss.csv").err


def test_a_text_model_takes_costs_from_another_column(run):
    pb.NaiveBayes(alpha=0).fit(["free", "lunch"], ["spam", "ham"]).save("m")
    Path("posts.csv").write_text("post,readers\nfree,1\nfree,50\n")
    Path("loss.csv").write_text("action,ham,spam\nshow,0,readers\nhide,9,9\n")
    assert run("predict", "m", "posts.csv", "--loss", "loss.csv").out.split()[1:] == [
        "spam,show,1.0,0.0,1.0",
        "spam,hide,9.0,0.0,1.0",
    ]


@pytest.mark.parametrize(
    ("cost", "message"),
    [
        ("amont", "column 'amont'.*Did you mean 'amount'"),
        ("1,000 * amount", "column '1,000"),
        ("grade", "'a' is not a number"),
        ([1, 2], "3 rows but a cost has 2"),
        ([1, None, 2], "row 1.*missing"),
    ],
)
def test_a_bad_cost_is_named(model, cost, message):
    with pytest.raises(pb.DataError, match=message):
        model.decide(LOANS, {"lend": {"bad": cost, "good": 0}, "refuse": 1})
