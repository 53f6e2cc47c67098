import json
import pickle

import pytest

import plainbayes as pb


def test_a_long_document_shows_the_words_that_mattered():
    filler = " ".join(f"w{i}" for i in range(40))
    model = pb.NaiveBayes().fit([f"{filler} prize", f"{filler} lunch"], ["spam", "ham"])
    lines = str(model.explain(f"{filler} prize prize xyzzy")).splitlines()
    assert lines[2].startswith("text: prize ×2")
    assert "((1+1)/(41+42))^2" in lines[2]
    assert [line.split("  ")[0] for line in lines[17:19]] == ["26 others", "text: xyzzy"]


def test_of_many_classes_the_likeliest_are_shown():
    model = pb.NaiveBayes().fit([f"w{i}" for i in range(30)], [f"c{i}" for i in range(30)])
    text = str(model.explain("w17"))
    assert "c17" in text.splitlines()[0]
    assert "26 less likely classes" in text


def test_users_text_stays_text():
    value = "<script>\x1b[2J"
    model = pb.NaiveBayes().fit({value: [value, "b"]}, [value, "b"])
    explanation = model.explain({value: value})
    assert "<script>" not in explanation._repr_html_()
    assert "&lt;script&gt;" in explanation._repr_html_()
    assert "\x1b" not in str(explanation) + model.describe()


def test_json_is_strict_even_with_a_factor_of_zero():
    model = pb.NaiveBayes(alpha=0).fit({"c": ["-Infinity", "q"]}, ["A", "B"])
    explanation = model.explain({"c": "-Infinity"})
    finite = json.dumps(explanation.to_dict()).replace(" -Infinity", " -1e308")
    assert json.loads(explanation.to_json()) == json.loads(finite.replace("[-Infinity", "[-1e308"))


@pytest.mark.parametrize("family", ["categorical", "gaussian", "poisson", "complement"])
def test_an_explanation_stays_as_it_was_when_the_model_learns_on(family):
    model = pb.NaiveBayes(family).fit({"x": [1, 2, 4, 9]}, list("aabb"))
    expected, unread = model.explain({"x": 2}).to_dict(), model.explain({"x": 2})
    model.learn_one({"x": 2}, "a").partial_fit({"x": [2]}, ["b"]).predict_one({"x": 2})
    assert unread.to_dict() == pickle.loads(pickle.dumps(unread)).to_dict() == expected
