import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import plainbayes as pb

REAL = {"<=50K": 0.95, ">50K": 0.05}


def people(share, n):
    random = np.random.default_rng(n)
    y = random.random(n) < share
    shared = random.normal(1.0 * y)
    X = pd.DataFrame({"a": shared + random.normal(size=n), "b": shared + random.normal(0.5 * y)})
    return X, np.where(y, ">50K", "<=50K")


@pytest.fixture(scope="module")
def undersampled():
    return pb.TunedNaiveBayes().fit(*people(0.45, 3000))


@pytest.fixture
def model(undersampled):
    return pb.merge([undersampled])


def test_trained_at_45_percent_it_predicts_the_true_5(model):
    X, _ = people(0.05, 10_000)
    before = model.predict_proba(X)
    after = model.set_params(priors=REAL).predict_proba(X)
    assert before[:, 1].mean() > 0.3 and after[:, 1].mean() == pytest.approx(0.05, abs=0.006)
    shifted = before * [0.95, 0.05] / model.class_count_
    assert_allclose(after, shifted / shifted.sum(axis=1, keepdims=True))
    assert_allclose(clone(model).fit(*people(0.45, 3000)).predict_proba(X), after)
    assert model.predict_proba_one({}) == pytest.approx(REAL)
    assert_allclose(model.set_params(priors=None).predict_proba(X), before)


def test_priors_are_saved_and_the_command_takes_them(model, run):
    X, y = people(0.05, 2000)
    X.assign(y=y).to_csv("rows.csv", index=False)
    model.save("as trained")
    model.set_params(priors=REAL).save("shifted")
    assert pb.load("shifted").priors == REAL
    for arguments in (["shifted"], ["as trained", "--prior", ">50k=5%"]):
        written = pd.read_csv(io.StringIO(run("predict", *arguments, "rows.csv").out))
        assert_allclose(written["p_>50K"], model.predict_proba(X)[:, 1])
    measured = ("evaluate", "as trained", "rows.csv", "--target", "y")
    assert "probabilities are off" in run(*measured).out
    assert "probabilities are off" not in run(*measured, "--prior", "<=50K=0.95").out
    for prior, cause in [
        ("rich=0.1", "no class 'rich'"),
        (">50K=5", "from 0 to 1"),
        ("0.1", "CLASS=P"),
    ]:
        assert cause in run("predict", "shifted", "rows.csv", "--prior", prior).err


def test_wrong_priors_can_be_put_right_without_a_new_fit(model):
    with pytest.raises(pb.SettingError, match="nothing for the class '>50K'"):
        model.set_params(priors={"<=50K": 1}).predict_one({})
    assert model.set_params(priors="uniform").predict_proba_one({})[">50K"] == pytest.approx(0.5)


@pytest.mark.parametrize("priors", [None, {"<=50K": 0.9, ">50K": 0.05, "retired": 0.05}])
def test_priors_can_make_room_for_a_new_class(model, priors):
    model.set_params(priors=REAL).predict_one({})
    model.set_params(priors=priors).learn_one({}, "retired")
    assert "retired" in model.classes_


def test_a_pickle_from_before_there_were_priors_still_predicts(model):
    state = model.__getstate__()
    del state["priors"], state["adapt"]
    (old := pb.TunedNaiveBayes.__new__(pb.TunedNaiveBayes)).__setstate__(state)
    assert old.predict_proba_one({}) == model.predict_proba_one({})
