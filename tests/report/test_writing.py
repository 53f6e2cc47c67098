"""The file, from Python and from the command line."""

import datetime
import re
import sys

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest

import plainbayes as pb
from plainbayes.errors import DataError, SettingError
from plainbayes.report.page import Trial
from plainbayes.sources.source import Roles, as_source

DAYS = [datetime.datetime(2024, 1, 1) + datetime.timedelta(hours=37 * i) for i in range(240)]
AWKWARD = {
    "one class": ({"x": [1.0, 2.0]}, ["a", "a"]),
    "one row each": ({"x": [1.0, 2.0], "c": ["p", "q"]}, [True, False]),
    "constant": ({"x": [1.0] * 4, "c": ["p"] * 4}, [0, 1, 0, 1]),
    "gaps": ({"x": [None, None, 1.0, 2.0], "none": [None] * 4}, list("aabb")),
    "offset": ({"x": 1.7e9 + np.arange(100) / 100}, np.arange(100) // 50),
    "huge and tiny": ({"x": np.arange(1, 81) * 1e90, "y": np.arange(1, 81) * 1e-90}, [*"ab"] * 40),
    "dates": ({"when": DAYS}, np.arange(240) // 30),
    "many classes": ({"x": np.arange(300.0), "c": list("abc") * 100}, np.arange(300) // 3),
    "empty texts": (["", "", "a b", None], list("abab")),
    "tokens": ([["很", "好"], ["不", "好"], ["很", "好"]], list("aba")),
    "unnamed": (np.arange(40.0).reshape(20, 2), np.arange(20) // 10),
}


def assert_sound(text):
    assert not re.search(r"\b(nan|inf|None|Undefined)\b|np\.float", text.partition("</style>")[2])


@pytest.mark.parametrize("model", [pb.NaiveBayes(), pb.NaiveBayes(alpha=0), pb.TunedNaiveBayes()])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_models_have_sound_reports(model, case, written):
    X, y = AWKWARD[case]
    assert_sound(written(model.fit(X, y), X, list(y)[::-1]))


@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.parametrize("family", ["poisson", "kernel", "bernoulli", "multinomial", "categorical"])
def test_each_family_bears_an_empty_class_and_one_of_zeros(family, alpha, written):
    X, y = {"x": [0, 0, 3, 9, None], "z": [1, 0, 0, 2, 1]}, list("aabbc")
    model = pb.NaiveBayes(family, alpha=alpha).partial_fit(X, y, classes=list("abcd"))
    assert_sound(written(model, X, y[::-1]))


@pytest.mark.parametrize(
    "name", ["Gaussian", "Multinomial", "Bernoulli", "Complement", "Categorical"]
)
def test_the_lookalikes_have_reports(name, written):
    from plainbayes import sklearn

    X, y = np.array([[0, 2], [0, 3], [2, 0], [3, 1]]), [0, 0, 1, 1]
    text = written(getattr(sklearn, f"{name}NB")().fit(X, y), X, y[::-1])
    assert_sound(text)
    assert 'id="column-1"' in text


def test_mistakes_are_the_surest_even_past_underflow_and_across_batches():
    model = pb.NaiveBayes().fit(["a " * 1000, "b " * 1000], ["a", "b"]).model_
    lengths = [1, 300, 2, 500, 500, 400]
    rows = pl.DataFrame({"text": ["a " * n for n in lengths], "y": ["b"] * 6})
    more = Trial(model, as_source(rows[3:], Roles("y"), model), 4, 1)
    assert [row.place[:5] for row in more.wrong_rows] == ["Row 0", "Row 2"]  # a twin is left out
    halves = as_source(dd.from_pandas(rows.to_pandas(), 2), Roles("y"), model)
    trial = Trial(model, halves, 4, 1)
    assert [len(row.values["text"]) // 2 for row in trial.wrong_rows] == [500, 400, 300, 2]


def test_every_way_of_giving_the_rows_gives_one_report(penguins, penguins_file, written, run):
    run("train", penguins_file, "--target", "species", "--classic")
    model = pb.load("model.pbayes")
    result = run("report", "model.pbayes", penguins_file, "-o", "-")
    assert result.out == written(model, pb.scan(penguins_file))
    assert "flatter" in result.out
    assert "· penguins.csv, line " in result.out
    assert str(penguins_file.parent) not in result.out
    ways = [
        (penguins,),
        (penguins, "species"),
        (penguins.drop(columns="species"), penguins.species),
        (pl.from_pandas(penguins).lazy(),),
    ]
    texts = [result.out, *(written(model, *way) for way in ways)]
    assert len({re.sub(r"sure · [^<]*", "", text) for text in texts}) == 1


@pytest.mark.parametrize("columns", [slice(None), ["species", "body_mass_g"]])
@pytest.mark.parametrize("model", [pb.NaiveBayes(), pb.TunedNaiveBayes()])
def test_only_the_models_own_rows_are_called_flattering(model, columns, penguins, written):
    learned, new = penguins[columns][::2], penguins[columns][1::2]  # as many of each class
    assert "flatter" in written(model.fit(learned, "species"), learned[::-1])
    assert "flatter" not in written(model, new)
    assert "flatter" not in written(model, learned[:50])


def test_without_rows_a_tuned_model_shows_what_tuning_found(penguins, written):
    model = pb.TunedNaiveBayes().fit(penguins.assign(code=penguins.species.str[0]), "species")
    assert "Expected accuracy" in written(model)
    assert "<b>code</b> alone gets 100% of the rows right" in written(model)


def test_a_row_is_quoted_only_as_a_mistake_and_without_ignored_columns(written):
    rows = {"name": ["Ann Secret", "Bo Secret"], "text": ["yes", "no"]}
    model = pb.NaiveBayes({"name": "ignore", "text": "text"}).fit(rows, ["a", "b"])
    asked = rows | {"text": ["no private", "yes"]}
    assert "private" in written(model, asked, ["a", "eggs"])
    assert "Secret" not in written(model, asked, ["a", "eggs"])
    assert "private" not in written(model, asked, ["a", "eggs"], mistakes=0)


def test_a_forgotten_word_is_gone(written):
    model = pb.NaiveBayes().fit(["hello", "bye", "secret secret"], list("aba"))
    assert "secret" in written(model)
    assert "secret" not in written(model.forget(["secret secret"], ["a"]))


def test_bad_input_is_named_and_an_old_report_survives(written, tmp_path):
    model = pb.NaiveBayes().fit({"x": [1, 2, 3, 4]}, list("aabb"))
    before = written(model)
    for arguments, message in [
        (({"x": [1]},), "need labels"),
        ((None, ["a"]), "without their rows"),
        (({"z": [1]}, ["a"]), "needs the column 'x'"),
        (({"x": []}, []), "no labelled rows"),
    ]:
        with pytest.raises(DataError, match=message):
            written(model, *arguments)
    with pytest.raises(SettingError, match="mistakes must be"):
        written(model, {"x": [1]}, ["a"], mistakes=-1)
    assert (tmp_path / "report.html").read_text("utf-8") == before


def test_the_command_never_overwrites_its_inputs(run, tmp_path):
    (tmp_path / "rows.csv").write_text("x,y\n1,a\n2,b\n")
    run("train", "rows.csv", "--target", "y", "--classic")
    for path in ("rows.csv", "model.pbayes"):
        assert "would overwrite" in run("report", "model.pbayes", "rows.csv", "-o", path).err
    with pytest.raises(SettingError, match="would overwrite"):
        pb.load("model.pbayes").report("rows.csv", pb.scan("rows.csv"))
    assert run("report", "model.pbayes", "--title", "流失").err == "Wrote report.html.\n"
    assert "<h1>流失</h1>" in (tmp_path / "report.html").read_text("utf-8")


def test_a_missing_extra_says_what_to_install(run, written, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert 'pip install ".[report]"' in run("report", "model.pbayes").err
    model = pb.NaiveBayes().fit(["a", "b"], ["a", "b"])
    with pytest.raises(ImportError, match="needs jinja2"):
        written(model)
    assert "posterior" in model.explain("a")._repr_html_()
