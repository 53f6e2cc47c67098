import gc
import json
import weakref
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import plainbayes as pb
from plainbayes import limits
from plainbayes.cli import cross_validation
from plainbayes.sources.source import Roles, as_source

DATA = Path(__file__).resolve().parents[2] / "examples" / "data"
PENGUINS = pl.read_csv(DATA / "penguins.csv", null_values="NA")
CROSSVAL = ("crossval", DATA / "penguins.csv", "--target", "species", "--json")


def figures(result):
    assert result.status == 0, result.err
    return json.loads(result.out)


def dealt(X, y, n_folds, seed, families=None):
    source = as_source(X, Roles(y), None, families)
    return cross_validation.CrossValidation(source, n_folds, seed).folds.of_row


def test_evaluate_equals_scikit_learns_metrics(run):
    pb.NaiveBayes().fit(PENGUINS[::2], "species").save("m")
    test, model = PENGUINS[1::2], pb.load("m")
    test.write_csv("test.csv")
    found = figures(run("evaluate", "m", "test.csv", "--json", "--unsure", 0.1))
    chances, truth = model.predict_proba(test), test["species"].to_list()
    assert found["confusion"] == metrics.confusion_matrix(truth, model.predict(test)).tolist()
    assert_allclose(found["log_loss"], metrics.log_loss(truth, chances))
    assert_allclose(found["auc"], metrics.roc_auc_score(truth, chances, multi_class="ovr"))
    wrong, doubt = model.predict(test) != truth, 1 - chances.max(axis=1)
    assert_allclose(found["cost"]["met"], np.where(doubt > 0.1, 0.1, wrong).mean())
    assert_allclose(found["cost"]["expected"], np.minimum(doubt, 0.1).mean())
    text = run("evaluate", "m", "test.csv", "--loss", DATA / "penguin_costs.csv").out
    assert f"accuracy  {found['accuracy']:.2%}" in text and "the model expected" in text


@pytest.mark.parametrize(
    ("classes", "stranger"),
    [(["a", "b"], "c"), ([0, 1], 2)],
)
def test_unseen_labels_are_mistakes_and_empty_ones_are_reported(run, classes, stranger):
    pb.NaiveBayes().fit({"x": ["p", "q"], "y": classes}, "y").save("m")
    Path("test.csv").write_text(f"x,y\np,{classes[0]}\nq,{classes[1]}\np,{stranger}\nq,\n")
    result = run("evaluate", "m", "test.csv", "--json")
    found = figures(result)
    assert (found["rows"], found["accuracy"], found["unseen"]) == (3, 2 / 3, [stranger])
    assert "1 row with no label" in result.err


def test_a_scored_batch_is_freed_without_the_garbage_collector():
    model, batch = pb.TunedNaiveBayes().fit(PENGUINS, "species"), PENGUINS.clone()
    model.predict_proba(PENGUINS)  # loading a kernel makes cycles of its own
    alive = weakref.ref(batch)
    gc.disable()
    try:
        model.predict_proba(batch)
        del batch
        assert alive() is None
    finally:
        gc.enable()


def test_mistakes_get_messages(run):
    pb.NaiveBayes().fit({"x": [1.0, 2.0], "y": ["a", "b"]}, "y").save("m")
    for content, cause in [
        ("x\n1\n", "'y'"),
        ("x,y\n1,a\nbig,b\n", "line 3"),
        ("x,y\n", "no rows"),
    ]:
        Path("test.csv").write_text(content)
        result = run("evaluate", "m", "test.csv")
        assert (result.status, result.out) == (2, "") and cause in result.err
    assert "need at least 400 different rows" in run(*CROSSVAL, "--folds", 400).err


def test_folds_are_stratified_and_seeded():
    labels = list("ab" * 11 + "c" * 3 + "a" * 20 + "d")
    X = {"x": range(len(labels))}
    folds = dealt(X, labels, 4, 0)
    for rows in [*(np.equal(labels, label) for label in "abcd"), slice(None)]:
        assert np.ptp(np.bincount(folds[rows], minlength=4)) <= 1
    assert folds.tolist() == dealt(X, labels, 4, 0).tolist() != dealt(X, labels, 4, 1).tolist()


@pytest.mark.parametrize(
    ("options", "model"),
    [
        (["--alpha", 3, "--family", "island=ignore"], pb.NaiveBayes({"island": "ignore"}, alpha=3)),
        ([], pb.TunedNaiveBayes(random_state=7)),
    ],
)
def test_crossval_equals_scikit_learns_on_the_same_folds(run, options, model):
    found = figures(run(*CROSSVAL, "--folds", 3, "--seed", 7, *options))
    X, y = PENGUINS.drop("species"), PENGUINS["species"].to_list()
    folds = dealt(X, y, 3, 7, model.families)
    chances = cross_val_predict(model, X, y, cv=PredefinedSplit(folds), method="predict_proba")
    assert_allclose(found["log_loss"], metrics.log_loss(y, chances), 1e-6)
    right = np.array(found["classes"])[chances.argmax(axis=1)] == y
    assert_allclose(found["fold_accuracies"], [right[folds == j].mean() for j in range(3)])


def test_a_file_too_large_to_keep_gives_the_same_result(run, monkeypatch):
    whole = figures(run(*CROSSVAL, "--classic"))
    monkeypatch.setattr(cross_validation, "MOST_KEPT_BYTES", 3000)
    monkeypatch.setattr(limits, "PIECE_BYTES", 4000)
    streamed = figures(run(*CROSSVAL, "--classic"))
    assert streamed["confusion"] == whole["confusion"]
    assert_allclose(streamed["log_loss"], whole["log_loss"])


def test_no_row_is_scored_by_a_model_that_learned_it(run):
    rows = [f"word{j} word{j} word{j},{'ab'[j % 2]}" for j in range(40)]
    content = "\n".join(["text,y", *rows, "alone,c"]).encode()
    options = ("--target", "y", "--family", "text=text", "--classic", "--json")
    result = run("crossval", "-", *options, stdin=content)
    assert figures(result)["accuracy"] <= 0.5 and figures(result)["confusion"][2] in (
        [1, 0, 0],
        [0, 1, 0],
    )
    assert "single row" in result.err


def test_a_weight_is_a_repeat_in_train_and_evaluate(run):
    rows = PENGUINS.with_columns(times=pl.int_range(pl.len()) % 4)
    rows.write_csv("weighted.csv")
    rows[np.repeat(range(len(rows)), rows["times"])].drop("times").write_csv("repeated.csv")
    found = []
    for name, weight in (("weighted.csv", ["--weight", "times"]), ("repeated.csv", [])):
        run("train", name, "--target", "species", "--classic", "-o", f"{name}.pbayes", *weight)
        found.append(figures(run("evaluate", f"{name}.pbayes", name, "--json", *weight)))
    assert found[0]["confusion"] == found[1]["confusion"]
    for figure in ("log_loss", "auc", "average_precision"):
        assert found[0][figure] == pytest.approx(found[1][figure])


def test_crossval_takes_weights_a_positive_class_and_costs_by_row(run):
    random = np.random.default_rng(0)
    y, weight = random.integers(2, size=400), np.arange(400) % 2
    rows = {"x": np.where(y == weight, "p", "q"), "w": 2 * weight, "amount": 10 + y, "y": y}
    pl.DataFrame(rows).write_csv("rows.csv")  # the weightless half says the opposite
    Path("loss.csv").write_text("action,0,1\npass,0,amount\nflag,3,1\n")
    options = ("--weight", "w", "--positive", 0, "--loss", "loss.csv", "--family", "amount=ignore")
    found = figures(run("crossval", "rows.csv", "--target", "y", "--classic", "--json", *options))
    assert (found["rows"], found["accuracy"], found["positive"]) == (400, 1, 0)
    assert found["cost"]["met"] == pytest.approx(y[1::2].mean())
    assert "no class '2'" in run("crossval", "rows.csv", "--target", "y", "--positive", 2).err
