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
