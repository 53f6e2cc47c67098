import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import plainbayes as pb
from plainbayes.explaining.calculation import percent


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


@pytest.fixture(scope="module")
def wide():
    random = np.random.default_rng(0)
    y = (random.random(1500) < 0.2) * 1
    X = random.normal(np.outer(y, np.linspace(0.3, 0.9, 30))).round(2)
    return pb.TunedNaiveBayes().fit(X, y), X, y


def test_a_tuned_explanation_leads_from_the_real_shares_to_the_answer(wide):
    model, X, y = wide
    explanation = model.explain(X[0])
    assert_allclose(np.exp(explanation.log_prior), [1 - y.mean(), y.mean()])
    assert_allclose(explanation.log_joint, model.predict_joint_log_proba(X[:1])[0])
    sizes = [abs(np.diff(term.log_evidence)[0]) for term in explanation.terms]
    assert sizes == sorted(sizes, reverse=True)
    for term in (term for term in explanation.terms if term.columns and term.log_evidence.any()):
        assert_allclose(term.log_evidence, model.contributions(X[:1])[0, term.columns[0]])
    lines, best = str(explanation).splitlines(), explanation.posterior.argmax()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert lines[1].startswith(f"prior: {(y == best).sum()}/1500")
    assert lines[lines.index("") - 1].endswith(percent(explanation.posterior[best]))


def test_a_notebook_shows_tables_in_which_text_stays_text(wide):
    shown = pb.NaiveBayes().fit({"<b>": ["<i>", "q"]}, ["<u>", "b"]).describe()
    assert repr(shown) == shown and "<td" in shown._repr_html_()
    assert not any(tag in shown._repr_html_() for tag in ("<b>", "<i>", "<u>"))
    assert "columns that matter most</th>" in wide[0].summary()._repr_html_()
    assert pickle.loads(pickle.dumps(shown)) == shown
