"""Files that release 0.2.0 saved give its answers, and go on learning."""

import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import plainbayes as pb

SAVED = Path(__file__).parent / "format2"
ANSWERS = json.loads((SAVED / "answers.json").read_text("utf-8"))


@pytest.mark.parametrize("name", ["plain", "adapted", "pieces"])
def test_a_model(name):
    model, rows = pb.load(SAVED / f"{name}.pbayes"), ANSWERS["rows"]
    for _ in range(2):
        chances = [[*model.predict_proba_one(row).values()] for row in rows]
        assert_allclose(chances, ANSWERS[name], rtol=0, atol=1e-9)
        model.learn_one(rows[0], True).forget_one(rows[0], True)


def test_a_speller():
    assert pb.Speller.load(SAVED / "cats.speller").correct("the cta sat") == "the cat sat"
