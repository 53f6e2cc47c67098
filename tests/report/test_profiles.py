"""What the report says of a column is what predictions do with it."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import plainbayes as pb
from plainbayes.report import drawing
from plainbayes.report.profiles import Ranking


def ranking(model):
    return Ranking(model.model_)


def view(model, name):
    return next(entry for entry in ranking(model).entries if entry.name == name).profiles[0].view()


def log_odds(chances):
    others = chances @ (1 - np.eye(chances.shape[-1]))
    with np.errstate(divide="ignore"):
        return np.log(chances / others)


def log_factors(model, X):
    return log_odds(model.predict_proba(X)) - log_odds(np.exp(model.model_.log_prior()))


def test_a_level_worked_by_hand():
    model = pb.NaiveBayes().fit({"sky": list("sssrrr")}, ["out"] * 4 + ["in"] * 2)
    levels = view(model, "sky")
    sun = levels.names.index("s")
    assert_allclose(levels.shares[sun], [0 / 2, 3 / 4])
    ratio = ((0 + 1) / (2 + 2)) / ((3 + 1) / (4 + 2))
    assert_allclose(np.exp(levels.log_factors[sun]), [ratio, 1 / ratio])


@pytest.mark.parametrize("model", [pb.NaiveBayes(), pb.NaiveBayes(alpha=0), pb.TunedNaiveBayes()])
def test_levels_agree_with_predict_proba(model, penguins):
    levels = view(model.fit(penguins[["island"]], penguins.species), "island")
    assert_allclose(levels.log_factors, log_factors(model, {"island": levels.names}), atol=1e-9)
    counted = pd.crosstab(penguins.island, penguins.species, normalize="columns")
    assert_allclose(levels.shares, counted.loc[levels.names])


@pytest.mark.parametrize("family", ["gaussian", "lognormal", "poisson", "kernel", None])
def test_curves_agree_with_predict_proba_and_with_the_rows(family, penguins):
    name = "flipper_length_mm"
    model = pb.NaiveBayes(family) if family else pb.TunedNaiveBayes()
    curve = view(model.fit(penguins[[name]], penguins.species), name)
    assert_allclose(curve.log_factors, log_factors(model, {name: curve.values}), atol=1e-7)
    assert_allclose(curve.shares.sum(axis=0), 1, atol=0.01)
    means = curve.values @ curve.shares / curve.shares.sum(axis=0)
    assert_allclose(means, penguins.groupby("species")[name].mean(), atol=1.1)
    for at, text in drawing.value_ticks(curve):
        there = np.interp(at, np.linspace(0, 100, len(curve.values)), curve.values)
        assert there == pytest.approx(float(text), abs=0.1)


@pytest.mark.parametrize("is_corrected", [False, True])
def test_a_tuned_models_factors_are_those_of_each_value_alone(is_corrected, penguins):
    """Sex says nothing of a penguin's species, though it does once its size is known."""
    model = pb.TunedNaiveBayes().fit(penguins, "species")
    if is_corrected:
        model.partial_fit(penguins[:30].drop(columns="species"), ["Gentoo", "Chinstrap"] * 15)
    entries = ranking(model).entries
    assert {"island", "sex", "body_mass_g"} < {entry.name for entry in entries}
    for entry in entries:
        drawn = entry.profiles[0].view()
        if entry.name == "year":
            values = [2007, 2008, 2009]
        else:
            values = getattr(drawn, "names", None) or drawn.values
        for value, log_factors in zip(values, drawn.log_factors, strict=True):
            explained = model.explain({entry.name: None if value == "(missing)" else value})
            change = log_odds(explained.posterior) - log_odds(np.exp(explained.log_prior))
            assert_allclose(log_factors, change, atol=1e-9)


def test_a_skewed_column_is_spread_out_and_its_gaps_are_evidence():
    random = np.random.default_rng(0)
    y = random.integers(0, 2, 3000)
    x = np.where(random.random(3000) < 0.9 - 0.2 * y, 0, random.lognormal(5 + y, 2))
    x[random.random(3000) < 0.2 * y] = np.nan
    model = pb.TunedNaiveBayes().fit({"gain": x}, y)
    curve = view(model, "gain")
    assert not drawing.is_to_scale(curve)
    assert drawing.value_ticks(curve)[0].text.startswith("≤")
    assert curve.values.min() >= 0
    assert_allclose(curve.log_factors, log_factors(model, {"gain": curve.values}), atol=1e-9)
    assert_allclose(curve.missing.log_factors, log_factors(model, {"gain": [np.nan]}))


def test_a_combination_is_credited_to_its_columns():
    rows = {"a": ["p", "p", "q", "q"] * 50, "b": ["x", "y", "x", "y"] * 50}
    model = pb.TunedNaiveBayes().fit(rows, ["same", "differ", "differ", "same"] * 50)
    found = ranking(model)
    assert_allclose([entry.share for entry in found.entries], 0.5, atol=0.02)
    views = [each.view() for each in found.combinations]
    summed = sum(v.log_factors[v.names.index("p & y")] for v in views)
    assert_allclose(summed, log_factors(model, {"a": ["p"], "b": ["y"]})[0])


@pytest.mark.parametrize("model", [pb.NaiveBayes(), pb.TunedNaiveBayes()])
def test_the_ranking_is_the_models_one_importance(model, penguins):
    model.fit(penguins, "species")
    shares = {entry.name: entry.share for entry in ranking(model).entries}
    for name, share in zip(model.feature_names_in_, model.feature_importances_, strict=True):
        assert shares.get(name, 0) == share


POSTS = ["win cash", "win prize", "lunch today", "lunch soon", "cash today", "prize soon"] * 20
KINDS = ["spam", "spam", "ham", "ham", "spam", "ham"] * 20


@pytest.mark.parametrize("event", ["multinomial", "bernoulli", "complement"])
def test_words_agree_with_predict_proba(event):
    model = pb.NaiveBayes(pb.Text(event=event)).fit(POSTS, KINDS)
    ham, spam = view(model, "text").by_class
    assert {word.text: word.times for word in spam} == {"win": 40, "cash": 40}
    for place, words in enumerate([ham, spam]):
        for word in words:
            with_it, without = log_odds(model.predict_proba([word.text, "unknown"]))[:, place]
            assert word.log_factor == pytest.approx(with_it - without)


def test_tuned_words_are_those_of_a_document_of_usual_length():
    model = pb.TunedNaiveBayes(pb.Text(ngrams=2, punctuation=True)).fit(POSTS, KINDS)
    spam = {word.text: word.log_factor for word in view(model, "text").by_class[1]}
    tokens = model.model_.parts[0].family.tokens("win cash")
    summed = sum(spam[token] for token in tokens)
    terms = model.explain("win cash").terms
    bias = sum(term.log_evidence @ [-1, 1] for term in terms if term.value == "absent words")
    assert summed + bias == pytest.approx(log_factors(model, ["win cash"])[0, 1])


@pytest.mark.parametrize("model", [pb.NaiveBayes(), pb.TunedNaiveBayes()])
def test_a_wide_sparse_matrix_names_its_telling_columns(model, written):
    y = np.arange(200) % 2
    X = sparse.csr_array((np.ones(200), (np.arange(200), 4000 + y)), shape=(200, 5000))
    by_class = view(model.fit(X, y), "5,000 count columns").by_class
    assert [words[0].text for words in by_class] == ["4000", "4001"]
    assert re.search("4001( = 1|: present)", written(model, X, 1 - y))
    explained = model.explain(dict(enumerate(X[[1]].toarray()[0].tolist())))
    assert_allclose(explained.log_joint, model.predict_joint_log_proba(X[[1]])[0])


def test_factors_keep_a_tiny_rest_and_survive_zeros():
    found = ranking(pb.NaiveBayes().fit({"x": list("abc")}, [0, 1, 2]))
    never, two = -np.inf, np.log(2)  # the prior odds of each class are 1 to 2
    logs = np.array([[0, -900, -900], [0, 0, never], [0, never, never], [never] * 3])
    expected = [[900, -900 + two, -900 + two], [two, two, never], [np.inf, never, never], [0] * 3]
    assert_allclose(found.log_factors(logs), expected)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_curves_of_many_classes_agree_with_predict_proba(family):
    y = np.arange(600) % 30
    model = pb.NaiveBayes(family).fit({"x": np.random.default_rng(0).poisson(20 + y)}, y)
    curve = view(model, "x")
    assert_allclose(curve.log_factors, log_factors(model, {"x": curve.values}), atol=1e-7)


def test_bins_of_whole_numbers_are_named_by_whole_numbers():
    for values, names in (([1, 2, 3], ["≤ 1", "2", "≥ 3"]), ([0.25, 0.75], ["≤ 0.5", "> 0.5"])):
        model = pb.TunedNaiveBayes({"x": "gaussian"}).fit(
            {"x": values * 60}, [*range(len(values))] * 60
        )
        assert view(model, "x").names == names
