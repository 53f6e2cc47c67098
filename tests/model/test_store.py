import copy
import os
import subprocess
import sys
import threading
import time

import pytest
from every_family import ROWS, of_every_family
from numpy.testing import assert_allclose

import plainbayes as pb
from plainbayes.model import file
from plainbayes.model.tallies import CountedRows
from plainbayes.sources.source import examples

LEARNER = """
import sys
import plainbayes as pb
for _ in range(int(sys.argv[2])):
    with pb.updating(sys.argv[1]) as model:
        model.learn_one("more words", "ham")
    print(flush=True)
"""


@pytest.fixture
def path(tmp_path):
    pb.NaiveBayes().fit(["free prize", "at lunch"], ["spam", "ham"]).save(tmp_path / "m.pbayes")
    return tmp_path / "m.pbayes"


def line(path, X, y, forgets=False):
    model = file.load(path)
    counts = model.counted(*examples(model.schema.frame(X), y)[:2])
    return file.journal_line(model, model.prepare(CountedRows(counts), -1 if forgets else 1))


def append(path, data):
    path.write_bytes(path.read_bytes() + data)


def hams(path):
    return pb.load(path).class_count_[0]


def learner(path, times):
    command = [sys.executable, "-c", LEARNER, path, str(times)]
    return subprocess.Popen(command, stdout=subprocess.PIPE)


def test_the_journal_replays_every_family(path):
    model, labels = of_every_family(), ["no", "yes", "no", "yes"]
    model.save(path)
    for forgets in (False, False, True):
        append(path, line(path, ROWS, labels, forgets))
    expected = model.partial_fit(ROWS, labels).predict_joint_log_proba(ROWS)
    assert_allclose(pb.load(path).predict_joint_log_proba(ROWS), expected)


def test_the_journal_does_not_spell_out_the_rows(path, monkeypatch):
    monkeypatch.setattr(file, "new_mark", lambda: 1)
    assert line(path, ["pin four seven two"], ["ham"]) == line(
        path, ["two pin seven four"], ["ham"]
    )


def test_a_line_cut_anywhere_is_left_out(path):
    whole, one = path.read_bytes(), line(path, ["hello"], ["ham"])
    for cut in [*range(0, len(one), 23), len(one) - 1]:
        path.write_bytes(whole + one + one[:cut])
        assert hams(path) == 2
    path.write_bytes(whole + one + bytes(50) + one[50:])
    assert hams(path) == 2


def test_a_damaged_line_is_reported(path):
    append(path, line(path, ["hello"], ["ham"]).replace(b"ham", b"jam"))
    with pytest.raises(pb.ModelFileError, match="damaged"):
        pb.load(path)


def test_updating_folds_the_journal_in_once(path):
    append(path, line(path, ["hello"], ["ham"]) + line(path, ["free prize"], ["spam"], True))
    with pb.updating(path) as model:
        model.learn_one("hi", "ham")
    assert pb.load(path).class_count_.tolist() == [3]
    assert b"prize" not in path.read_bytes() and b"forgets" not in path.read_bytes()


def test_a_replaced_model_takes_nothing_from_the_old_journal(path):
    append(path, line(path, ["hello"], ["ham"]))
    pb.NaiveBayes().fit(["free prize", "at lunch"], ["spam", "ham"]).save(path)
    assert hams(path) == 1


def test_a_failed_update_changes_nothing(path):
    before = path.read_bytes()
    with pytest.raises(KeyError), pb.updating(path) as model:
        model.learn_one("hi", "ham")
        raise KeyError
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_saving_waits_for_an_update(path):
    other = pb.NaiveBayes().fit(["x"], ["other"])
    saving = threading.Thread(target=other.save, args=[path])
    with pb.updating(path):
        saving.start()
        time.sleep(0.2)
    saving.join()
    assert pb.load(path).classes_.tolist() == ["other"]


def test_loading_writes_nothing(path):
    append(path, line(path, ["hello"], ["ham"]) + b"torn")
    os.utime(path.parent, (0, 0))
    before = path.read_bytes()
    assert (hams(path), path.parent.stat().st_mtime, path.read_bytes()) == (2, 0, before)


def test_learners_at_once_lose_nothing_even_through_a_link(path):
    path.with_name("link").symlink_to(path)
    learners = [learner(name, 60) for name in (path, path, path.with_name("link"))]
    assert [len(one.communicate()[0]) for one in learners] == [60] * 3
    assert hams(path) == 181


def test_a_kill_keeps_what_was_reported_and_frees_the_lock(path):
    with learner(path, 10**6) as process:
        done = len(process.stdout.read(20))
        process.kill()
        done += len(process.stdout.read())
    with pb.updating(path) as model:
        assert model.class_count_[0] - 1 in (done, done + 1)
    assert list(path.parent.iterdir()) == [path]


def test_each_forgetting_of_a_bernoulli_model_is_checked():
    model = pb.NaiveBayes(pb.Text(event="bernoulli")).fit(["a", "a b", "b", "b"], ["x"] * 4)
    model.forget(["a"], ["x"])  # now every row that is left has b
    with pytest.raises(pb.ForgetError):
        model.forget(["a"], ["x"])
    assert model.forget(["a b"], ["x"]).class_count_ == [2]


@pytest.mark.parametrize(
    "change",
    [
        lambda path: append(path, line(path, ["hello"], ["ham"])),
        lambda path: pb.load(path).forget_one("at lunch", "ham").save(path),
        lambda path: pb.NaiveBayes().fit(["free prize", "at supper"], ["spam", "ham"]).save(path),
        lambda path: path.write_text("some,table"),
    ],
    ids=["served", "saved", "trained", "overwritten"],
)
def test_saving_onto_a_file_that_has_changed_is_refused(path, change, monkeypatch):
    monkeypatch.chdir(path.parent)
    path.with_name("link").symlink_to(path)
    model, other = pb.load(path.name).learn_one("hi", "ham"), pb.NaiveBayes().fit(["x"], ["ham"])
    change(path)
    before = path.read_bytes()
    copies = model, copy.deepcopy(model), pb.merge([other, model])
    for stale, name in [(model, "link"), *((one, path) for one in copies)]:
        with pytest.raises(pb.ModelFileError, match=r"changed since.*loaded.*pb\.updating"):
            stale.save(name)
    model.save("elsewhere")
    assert path.read_bytes() == before and hams("elsewhere") == 2


def test_a_model_may_be_saved_again_and_again_and_after_a_fold(path):
    append(path, line(path, ["hello"], ["ham"]))
    model = pb.load(path)
    with pb.updating(path):
        pass
    for _ in range(2):
        model.learn_one("hi", "ham").save(path)
    path.unlink()
    model.save(path)
    assert hams(path) == 4


def test_a_model_replaces_another_but_not_its_own_corrections(path):
    model = pb.NaiveBayes().fit(["first"], ["ham"])
    for one in (model, pb.NaiveBayes().fit(["second"], ["ham"]), model):
        one.save(path)
    append(path, line(path, ["hello"], ["ham"]))
    with pytest.raises(pb.ModelFileError, match="changed since this model was saved to it"):
        model.save(path)


def test_updating_gives_an_estimator_and_saves_whatever_it_becomes(path):
    with pb.updating(path) as model:
        model.partial_fit(["hi"], ["ham"]).save(path)
        model.learn_one("hello", "ham")
    assert hams(path) == 3
    with pb.updating(path) as model:
        model.fit(["afresh"], ["ham"])
    assert hams(path) == 1
    with pytest.raises(FileNotFoundError), pb.updating(path.parent / "no" / "such"):
        pass
