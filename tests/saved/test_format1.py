"""Files that release 0.1.0 saved open whole, give its answers, and go on learning."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import plainbayes as pb

SAVED = Path(__file__).parent / "format1"
every_model = pytest.mark.parametrize("name", sorted(path.stem for path in SAVED.glob("*.json")))
from_files = pytest.mark.parametrize("name", sorted(path.stem for path in SAVED.glob("*.out")))


def opened(name):
    released = json.loads((SAVED / f"{name}.json").read_text("utf-8"))
    return pb.load(SAVED / f"{name}.pbayes"), released


def saved_again(model, path):
    model.save(path)
    return pb.load(path)


def assert_answers(model, rows, posteriors):
    assert_allclose(model.predict_proba(rows), posteriors, rtol=1e-6, atol=1e-12)


@every_model
def test_it_gives_the_released_answers(name, tmp_path):
    model, released = opened(name)
    for one in (model, saved_again(model, tmp_path / "again.pbayes")):
        assert type(one).__name__ == released["class"]
        assert one.classes_.tolist() == released["classes"]
        assert one.class_count_.tolist() == released["class_count"]
        assert [*one.families_.values()] == released["families"]
        assert_answers(one, released["rows"], released["posteriors"])


@every_model
def test_it_goes_on_learning_and_forgetting(name, tmp_path):
    model, released = opened(name)
    rows, labels = released["rows"], released["labels"]
    learned = saved_again(model.partial_fit(rows, labels), tmp_path / "learned.pbayes")
    assert learned.class_count_.sum() == sum(released["class_count"]) + len(rows)
    assert not np.allclose(learned.predict_proba(rows), released["posteriors"])
    assert_answers(learned, rows, released.get("after_learning") or model.predict_proba(rows))
    assert_answers(learned.forget(rows, labels), rows, released["posteriors"])


def test_a_model_begun_by_learn_one_still_takes_on_columns():
    model, _ = opened("learn_one")
    model.learn_one({"claims": 2, "colour": "red"}, "yes")
    assert (model.families_["claims"], model.families_["colour"]) == ("gaussian", "categorical")


@from_files
def test_it_remembers_how_its_file_was_spelled(name, run, tmp_path):
    model, released = opened(name)
    new = SAVED / f"{name}.csv"
    assert_answers(model, pb.scan(new), released["posteriors"])
    model.save(tmp_path / "again.pbayes")
    for path in (SAVED / f"{name}.pbayes", "again.pbayes"):
        written = pl.read_csv(io.StringIO(run("predict", path, new).out))
        assert_frame_equal(written, pl.read_csv(SAVED / f"{name}.out"))


@from_files
def test_the_command_line_goes_on_teaching_it(name, run, tmp_path):
    model, released = opened(name)
    rows, path = released["rows"], shutil.copy(SAVED / f"{name}.pbayes", tmp_path)
    assert run("learn", path, SAVED / f"{name}.csv").status == 0
    learned = model.partial_fit(rows, released["labels"]).predict_proba(rows)
    assert_answers(pb.load(path), rows, learned)
    assert run("forget", path, SAVED / f"{name}.csv").status == 0
    assert_answers(pb.load(path), rows, released["posteriors"])
