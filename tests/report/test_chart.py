import math

import numpy as np
import pytest

import plainbayes as pb
from plainbayes.explaining.calculation import MOST_STEPS, chart, steps


@pytest.mark.parametrize("model", [pb.NaiveBayes(), pb.TunedNaiveBayes()])
def test_the_steps_lead_from_the_prior_to_predict_proba(model, penguins):
    row = penguins.iloc[[200]]
    chances = model.fit(penguins, "species").predict_proba(row)[0]
    path = steps(model.explain(row.iloc[0]), 2, 0)
    assert sum(step.log_odds for step in path) == pytest.approx(np.log(chances[2] / chances[0]))


def test_lesser_terms_are_pooled_and_none_is_lost():
    document = " ".join(f"w{i}" for i in range(40))
    model = pb.NaiveBayes().fit([document, "w1 w1 w1 other"], ["a", "b"])
    path, (a, b) = steps(model.explain(document), 0, 1), model.predict_proba([document])[0]
    assert [path[1].name, path[-1].name] == ["text: w1", f"{40 - MOST_STEPS} others"]
    assert sum(step.log_odds for step in path) == pytest.approx(math.log(a / b))


def test_factors_of_zero_are_drawn():
    model = pb.NaiveBayes(alpha=0).fit({c: list("pqr") for c in "xyz"}, list("ABC"))
    drawn = chart(model.explain({"x": "p", "y": "q", "z": "r"}))
    assert all(text in drawn for text in ("×∞", "×0", "both 0"))
    assert "nan" not in drawn


def test_a_notebook_draws_bars_in_proportion(page):
    model = pb.NaiveBayes().fit({"sky": list("sssrrr")}, ["out"] * 4 + ["in"] * 2)
    page.set_content(model.explain({"sky": "s"})._repr_html_())
    prior, sky, posterior = (bar.bounding_box() for bar in page.locator("i + i").all())
    assert sky["width"] / prior["width"] == pytest.approx(math.log(8 / 3) / math.log(2), 0.01)
    assert sky["x"] == pytest.approx(prior["x"] + prior["width"], abs=1)
    assert posterior["width"] == pytest.approx(prior["width"] + sky["width"], abs=1)
    assert f"{16 / 19:.1%}" in page.inner_text("body")


def test_the_words_that_misled_are_named_though_each_is_weak():
    strong, weak = ([f"{kind}{i}" for i in range(n)] for kind, n in (("true", 12), ("false", 200)))
    model = pb.NaiveBayes().fit([" ".join(strong * 20 + weak), " ".join(weak * 2)], ["a", "b"])
    explanation = model.explain(" ".join(strong + weak))
    path = steps(explanation, 1, 0)
    assert explanation.prediction == "b"
    assert [step.log_odds > 0 for step in path[1:-1]] == [False] * 3 + [True] * 7
    assert sum(step.log_odds for step in path) == pytest.approx(np.diff(explanation.log_joint)[0])


def test_a_word_with_a_comma_is_quoted():
    model = pb.NaiveBayes("text").fit([[", mr", "a"], ["mrs", "a"]], [0, 1])
    names = [step.name for step in steps(model.explain([", mr", ", dr", "lady"]), 0, 1)]
    assert names == ["prior", 'text: ", mr"']
