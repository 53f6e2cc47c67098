import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import BernoulliNB
from sklearn.preprocessing import MultiLabelBinarizer

import plainbayes as pb

GENRES = ["Action", "Comedy", "Drama", "Film Noir", "Sci-Fi", "战争"]
random = np.random.default_rng(0)
FILMS = [random.choice(GENRES, random.integers(1, 4), replace=False).tolist() for _ in range(200)]
LIKED = [("Comedy" in film) != (random.random() < 0.1) for film in FILMS]
FORMS = {
    "lists": list, "sets": set, "bars": "|".join, "semicolons": "; ".join, "commas": ",".join,
}  # fmt: skip
both_models = pytest.mark.parametrize("new", [pb.NaiveBayes, pb.TunedNaiveBayes])


def table(films, form="bars"):
    return {"genres": [*map(FORMS[form], films)]}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_guessed_and_is_scikit_learns_bernoulli_model(form):
    model = pb.NaiveBayes().fit(table(FILMS, form), LIKED)
    X = MultiLabelBinarizer().fit_transform(FILMS)
    assert model.families_ == {"genres": "tags"}
    assert_allclose(
        model.predict_proba(table(FILMS, form)), BernoulliNB().fit(X, LIKED).predict_proba(X)
    )


@both_models
def test_order_repeats_and_form_mean_nothing(new, tmp_path):
    new().fit(table(FILMS), LIKED).save(tmp_path / "m")
    model = pb.load(tmp_path / "m")
    expected = model.predict_proba(table(FILMS))
    assert model.score(table(FILMS), LIKED) > 0.8
    for form in ("lists", "sets", "bars"):
        assert_allclose(model.predict_proba(table([f[::-1] + f for f in FILMS], form)), expected)
    assert_allclose([*model.predict_proba_one({"genres": set(FILMS[0])}).values()], expected[0])


@both_models
def test_every_database_reads_them(new, database):
    model = new().fit(table(FILMS), LIKED)
    odd = ["", None, "|", " Comedy | Comedy||new", 'a"b\\|战争', "comedy"]
    database.check(model, pl.DataFrame({"genres": table(FILMS[:20])["genres"] + odd}))
    if database.dialect != "sqlite":
        database.check(model, pl.DataFrame({"genres": [*FILMS[:20], [], None]}))


@pytest.mark.parametrize(
    ("cells", "family"),
    [
        (["Paris, France", "Lyon, France", "Rome, Italy"] * 30, "categorical"),
        (["0|1", "1|0", "0|0", "1|1"] * 30, "categorical"),
        (
            ["well, I think that it was a fine film, all in all", "no, I do not think so"] * 30,
            "text",
        ),
        ([["to", "be", "or", "not", "to", "be"], ["be", "it"]] * 30, "text"),
        (["Toys|Dolls", "Toys", "Books|Crime|Nordic"] * 30, "tags"),
    ],
)
def test_what_is_and_is_not_tags(cells, family):
    assert pb.NaiveBayes().fit({"x": cells}, np.arange(len(cells)) % 2).families_ == {"x": family}


def test_a_separator_of_several_characters():
    assert pb.Tags(" :: ").tokens("a:b :: c ::  :: d") == ["a:b", "c", "d"]
    with pytest.raises(pb.SettingError, match="separator"):
        pb.Tags("")


@both_models
@pytest.mark.parametrize("form", ["lists", "sets", "bars"])
def test_as_a_target_they_are_refused(new, form):
    frame = pd.DataFrame({"x": LIKED, **table(FILMS, form)})
    for y in ("genres", frame["genres"].tolist()):
        with pytest.raises(pb.DataError, match=r"several labels.*OneVsRestClassifier"):
            new().fit(frame, y)


def test_the_advice_works():
    plots = pd.DataFrame({"plot": [f"a film of {' and '.join(film)} and more" for film in FILMS]})
    Y = MultiLabelBinarizer().fit_transform(FILMS)
    assert (
        OneVsRestClassifier(pb.TunedNaiveBayes()).fit(plots, Y).predict(plots) == Y
    ).mean() > 0.95
