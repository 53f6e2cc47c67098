"""Moments that a real process cannot be stopped at."""

import pytest

import plainbayes as pb
from plainbayes.model import file
from plainbayes.server.live import LiveModel


@pytest.fixture
def live(tmp_path, posts):
    posts.save(tmp_path / "m")
    return LiveModel(tmp_path / "m")


def learn(live, text="hello"):
    live.update([text], ["ham"], 1, 1)


def rows_held(live):
    live.refresh()
    return live.model.class_weights.sum(), pb.load(live.path).class_count_.sum()


def during_the_fold(monkeypatch, event):
    write = file.write

    def write_then(*arguments):
        monkeypatch.undo()
        write(*arguments)
        event()

    monkeypatch.setattr(file, "write", write_then)


def test_an_update_during_a_fold_is_kept_once(live, monkeypatch):
    learn(live)
    model = live.model
    during_the_fold(monkeypatch, lambda: (learn(live), learn(LiveModel(live.path))))
    live.fold(1)
    assert rows_held(live) == (8, 8) and live.has_journal
    live.fold(1)
    assert rows_held(live) == (8, 8) and not live.has_journal and live.model is model


def test_a_fold_gives_way_to_a_new_file(live, monkeypatch):
    def learn_by_command():
        with pb.updating(live.path) as model:
            model.learn_one("hi", "ham")

    learn(live)
    during_the_fold(monkeypatch, learn_by_command)
    live.fold(1)
    assert rows_held(live) == (7, 7) and list(live.path.parent.iterdir()) == [live.path]


def test_an_update_that_fails_after_its_check_leaves_no_line(live, monkeypatch):
    before = live.path.read_bytes()

    def refuse(model, change):
        raise pb.DataError("too many words")

    monkeypatch.setattr(type(live.model), "commit", refuse)
    with pytest.raises(pb.DataError):
        learn(live)
    assert live.path.read_bytes() == before and not live.is_stale


def test_a_torn_line_is_written_over(live):
    learn(live)
    live.path.write_bytes(live.path.read_bytes() + b"0123 {torn" * 500)
    learn(live)
    assert rows_held(live) == (7, 7) and b"torn" not in live.path.read_bytes()


def test_a_model_copied_over_the_file_is_taken_up(live, tmp_path):
    learn(live)
    pb.NaiveBayes().fit([f"word{j}" for j in range(999)], [0] * 999).save(tmp_path / "other")
    live.path.write_bytes((tmp_path / "other").read_bytes())
    assert live.is_stale and rows_held(live) == (999, 999)


def test_an_update_writes_the_same_bytes_to_any_size_of_model(live, posts, tmp_path):
    posts.partial_fit([f"word{j}" for j in range(20_000)], ["ham"] * 20_000).save(tmp_path / "big")
    added = []
    for one in (live, LiveModel(tmp_path / "big")):
        before = one.path.read_bytes()
        learn(one)
        added.append(one.path.read_bytes().removeprefix(before))
    first, second = (line.partition(b",")[2] for line in added)  # after the line's own mark
    assert first == second


@pytest.mark.parametrize("by_another", [False, True])
def test_an_update_leaves_a_model_that_is_lent_as_it_was(live, by_another):
    with live.unchanging() as lent:
        learn(LiveModel(live.path) if by_another else live)
        assert rows_held(live) == (6, 6) and lent.class_weights.sum() == 5
    model = live.model
    learn(live)
    assert live.model is model and rows_held(live) == (7, 7)
