"""A filter that learns from its errors, through the service and the command line."""

from contextlib import closing

import pytest
from numpy.testing import assert_allclose
from served import Service
from streams import mixed, one_by_one, posts, taught

import plainbayes as pb
from plainbayes.model import file
from plainbayes.server.live import LiveModel
from plainbayes.server.reading import named_rows


def as_json(frame):
    return frame.cast({"joined": str}) if "joined" in frame.columns else frame


def update(live, frame, forgets=False):
    live.update(frame.drop("label").to_dicts(), frame["label"].to_list(), -1 if forgets else 1, 1)


def assert_same(path, model, asked):
    assert_allclose(pb.load(path).predict_proba(asked), model.predict_proba(asked), atol=1e-9)


@pytest.mark.parametrize("make", [posts, mixed])
def test_the_journal_and_the_command_teach_what_python_does(make, run, tmp_path):
    model, rows = pb.TunedNaiveBayes().fit(make(100, 0), "label"), as_json(make(60, 1))
    model.save(tmp_path / "served")
    model.save(tmp_path / "told")
    live = LiveModel(tmp_path / "served")
    for piece in [rows[:30], *rows[30:36].iter_slices(3), *rows[36:].iter_slices(1)]:
        update(live, piece)
    rows.write_csv(tmp_path / "rows.csv")
    assert run("learn", "told", "rows.csv").status == 0
    data, asked = live.path.read_bytes(), make(30, 2)
    assert data[file.journal_start(data) :].count(b"\n") >= 24
    assert_same(live.path, taught(model, rows), asked)
    assert_same(tmp_path / "told", model, asked)

    for number, gone in enumerate([rows[-1:], rows[10:20]]):
        update(live, gone, forgets=True)
        gone.write_csv(tmp_path / f"gone{number}.csv")
        assert run("forget", "told", f"gone{number}.csv").status == 0
        assert_same(live.path, model.forget(gone, "label"), asked)
        assert_same(tmp_path / "told", model, asked)
    live.fold(1)
    assert_same(live.path, model, asked)
    assert "On the last 49 rows, judged just before" in run("show", "served").out


def test_an_update_that_cannot_be_saved_teaches_nothing(tmp_path, monkeypatch):
    model = taught(pb.TunedNaiveBayes().fit(posts(100, 0), "label"), posts(2, 3))
    model.save(tmp_path / "model")
    live, asked = LiveModel(tmp_path / "model"), posts(1, 1)
    with monkeypatch.context() as patched, pytest.raises(OSError, match="full"):
        patched.setattr("os.fsync", lambda _: (_ for _ in ()).throw(OSError("the disk is full")))
        update(live, asked)
    in_memory = pb.TunedNaiveBayes.around(live.model)
    assert_allclose(in_memory.predict_proba(asked), model.predict_proba(asked), rtol=1e-12)


def test_a_service_starts_from_nothing_and_survives_a_kill(tmp_path):
    rows, asked, path = posts(40, 1), posts(5, 2), tmp_path / "new.pbayes"
    with closing(Service(path)) as service:
        assert service.health()["model_rows"] == 0 and service.health()["lately"] is None
        assert service.client.get("/columns").json() == {"columns": []}
        assert "learned nothing yet" in service.post("/predict", rows=["hi"]).json()["detail"]
        assert service.update("/learn", [7], ["a"]).status_code == 422
        assert service.update("/learn", [], []).status_code == 422
        assert service.update("/forget", ["hi"], ["a"]).status_code == 422 and not path.exists()
        for row, label in one_by_one(rows):
            service.update("/learn", [row], [label]).raise_for_status()
        model = taught(pb.TunedNaiveBayes(), rows)
        assert_allclose(service.chances(*asked["text"]), model.predict_proba(asked))
        record = model.model_.corrections.latest.record()
        assert service.health()["lately"] == pytest.approx(record._asdict()) and record.rows == 39
        later = {"text": "garden1", "links": 2}
        service.update("/learn", [later], ["garden"]).raise_for_status()
    assert_same(path, model.learn_one(later, "garden"), asked.with_columns(links=2))


def test_the_command_starts_from_nothing(run, tmp_path):
    first, later, asked = posts(1, 0), posts(40, 1), posts(5, 2)
    first.write_csv(tmp_path / "first.csv")
    later.write_csv(tmp_path / "later.csv")
    assert run("learn", "no folder/new", "first.csv", "--target", "label").status
    assert run("learn", "new", "first.csv").status and not (tmp_path / "new").exists()
    assert "start a new model" in run("learn", "new", "first.csv", "--target", "label").err
    assert run("learn", "new", "later.csv").status == 0
    assert_same(
        tmp_path / "new", model := taught(taught(pb.TunedNaiveBayes(), first), later), asked
    )
    assert run("learn", "new", "later.csv", "--no-adapt").status == 0
    assert_same(tmp_path / "new", taught(model.set_params(adapt=False), later), asked)
    assert run("train", "later.csv", "--target", "label", "--no-adapt").status == 0
    assert pb.load(tmp_path / "model.pbayes").adapt is False


def test_a_row_may_have_the_column_that_grouped_the_training_rows():
    rows = {"customer": ["a", "a", "b", "c"], "plan": ["basic", "plus"] * 2}
    model = pb.TunedNaiveBayes().fit(rows, ["stays", "leaves"] * 2, groups="customer")
    assert named_rows(model.model_, [{"customer": "d", "plan": "plus"}]) == [{"plan": "plus"}]
