import gc
import pickle
import resource
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import plainbayes as pb
from plainbayes import limits
from plainbayes.sources.source import Roles
from plainbayes.values.frame import Frame


@pytest.fixture
def table(small_pieces):
    """Sorted by class, with a column that is empty at first; also saved as all.csv."""
    random, y = np.random.default_rng(0), np.repeat(["a", "b", "c"], [600, 590, 10])
    table = pl.DataFrame(
        {
            "x": random.normal(3 * (y == "b")),
            "colour": random.choice(["red", "green"], len(y)),
            "late": [None] * 700 + list(random.normal(size=500)),
            "note": [f"one of the words is {word}" for word in random.integers(30, size=len(y))],
            "y": y,
        }
    )
    table.write_csv("all.csv")
    table.write_parquet("all.parquet")
    return table


STREAMS = {
    "csv": lambda: pb.scan("all.csv"),
    "parquet": lambda: pb.scan(["all.parquet"]),
    "query": lambda: pl.scan_parquet("all.parquet"),
}


@pytest.mark.parametrize("kind", STREAMS)
def test_a_stream_gives_the_model_of_the_whole(table, kind):
    stream, priors = STREAMS[kind](), [0.2, 0.3, 0.5]
    expected = pb.NaiveBayes(priors=priors).fit(table, "y").predict_proba(table)
    model = pb.NaiveBayes(priors=priors).fit(stream, "y")
    assert_allclose(model.predict_proba(stream), expected, atol=1e-9)
    assert model.partial_fit(stream, "y").class_count_.tolist() == [1200, 1180, 20]
    assert_allclose(model.forget(stream, "y").predict_proba(table), expected, atol=1e-9)
    assert (model.predict(stream) == model.predict(table)).all()


@pytest.mark.parametrize("kind", STREAMS)
def test_a_tuned_stream_sees_every_class(table, kind):
    model = pb.TunedNaiveBayes().fit(STREAMS[kind](), "y")
    assert model.class_count_.tolist() == [600, 590, 10]
    assert model.score(table, table["y"]) > 0.9


@pytest.mark.parametrize("estimator", [pb.NaiveBayes, pb.TunedNaiveBayes])
def test_no_batch_waits_for_the_cycle_collector(table, estimator):
    """It seldom runs in a command, so a batch in a cycle would stay in memory to the end."""

    def frames():
        return sum(type(thing) is Frame for thing in gc.get_objects())

    model = estimator().fit(table, "y")
    gc.collect()
    gc.disable()
    try:
        before = frames()
        model.partial_fit(pb.scan("all.csv"), "y").predict(pb.scan("all.csv"))
        assert frames() == before
    finally:
        gc.enable()


def test_weights_come_from_a_column(save):
    model = pb.NaiveBayes().fit(pb.scan(save("x,w,y\nu,2,a\nv,0.5,b\n")), "y", sample_weight="w")
    assert (model.class_count_.tolist(), list(model.families_)) == ([2, 0.5], ["x"])
    with pytest.raises(pb.DataError, match="name of one of their columns"):
        model.fit(pb.scan("data.csv"), ["a", "b"])


@pytest.mark.parametrize("estimator", [pb.NaiveBayes, pb.TunedNaiveBayes])
def test_the_models_own_errors_name_the_line(save, small_pieces, estimator):
    data = save('x,note,y\n1,"two\nlines",a\n\n5,,\n' + "2,u,b\n" * 900 + "inf,u,b\n")
    with pytest.raises(pb.DataError, match=r"data\.csv, line 906, column 'x'"):
        estimator().fit(pb.scan(data), "y")


def test_pieces_can_be_read_elsewhere(table):
    ((opened, typing, _),) = pb.scan("all.csv").for_training(Roles("y")).files()
    typed = [pickle.loads(pickle.dumps(partial(typing.read, p)))() for p in opened.pieces()]
    assert len(typed) > 5
    assert pl.concat(cells.table for cells in typed).equals(table.drop("y"))


def test_learn_forget_and_merge_commands(table, run, train, predict):
    table[::2].write_csv("even.csv")
    table[1::2].with_columns(pl.col("y").str.to_uppercase()).write_ndjson("odd.jsonl")
    table[1::2].write_parquet("odd.parquet")
    for name in ("all.csv", "even.csv", "odd.parquet"):
        train(name, "--target", "y", output=name.split(".")[0])
    whole, half = (predict("all.csv", model=name)[:, 1:] for name in ("all", "even"))
    assert "Cannot save to -." in run("merge", "even", "odd", "-o", "-").err
    assert run("merge", "even", "odd", "-o", "m").status == 0
    assert_allclose(predict("all.csv")[:, 1:], whole, atol=1e-9)
    assert "Forgot 600 rows" in run("forget", "m", "odd.jsonl").err
    assert_allclose(predict("all.csv")[:, 1:], half, atol=1e-9)
    assert run("learn", "m", "-", stdin=Path("odd.jsonl").read_bytes()).status == 0
    assert_allclose(predict("all.csv")[:, 1:], whole, atol=1e-9)


def test_a_refused_update_changes_nothing(table, run, save, train):
    train("all.csv", "--target", "y")
    before, text = Path("m").read_bytes(), Path("all.csv").read_text()
    assert "line 1202" in run("learn", "m", save(text + "oops,red,1,hi,a\n")).err
    assert "Cannot forget" in run("forget", "m", save(text + "1,red,1,hi,c\n")).err
    assert Path("m").read_bytes() == before


def command(*words, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "plainbayes", *words], stderr=subprocess.PIPE, text=True, **options
    )


def test_learns_at_once_all_count(table, train):
    train("all.csv", "--target", "y")
    for process in [command("learn", "m", "all.csv") for _ in range(3)]:
        assert "Learned 1,200 rows" in process.communicate()[1]
    assert pb.load("m").class_count_.sum() == 4 * 1200


def test_a_disk_that_fills_loses_nothing(table, run, train):
    train("all.csv", "--target", "y")
    run("learn", "m", "all.csv")  # so that nothing is left to compile, or to cache
    run("predict", "m", "all.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    commands = [["learn", "m", "all.csv"]]
    commands += [
        ["predict", "m", "all.csv", "-o", f"out.{kind}"] for kind in ("csv", "parquet", "xlsx")
    ]
    for words in commands:
        process = command(*words, preexec_fn=little_room)
        message = process.communicate()[1]
        assert process.returncode == 2 and "too large" in message and "Traceback" not in message
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_limits_hold_for_python_and_files_alike(save, monkeypatch):
    many = limits.MOST_CLASSES + 1
    with pytest.raises(pb.DataError, match="no class label"):
        pb.NaiveBayes().fit(np.zeros((many, 1)), np.arange(many))
    with pytest.raises(pb.DataError, match="over 20,000"):
        data = save("x,y\n" + "".join(f"1,c{n}\n" for n in range(many)))
        pb.NaiveBayes({"y": "categorical"}).fit(pb.scan(data), "y")
    with pytest.raises(pb.DataError, match="limit is 100,000"):
        pb.NaiveBayes().fit([dict.fromkeys(range(limits.MOST_COLUMNS + 1), 1)], ["a"])
    long = "a " * (limits.LONGEST_DOCUMENT // 2 + 1)
    with pytest.raises(pb.DataError, match=r"row 1.*limit of 64 MB"):
        pb.NaiveBayes().fit(["short", long], ["a", "b"])
    with pytest.raises(pb.DataError, match=r"line 2.*limit of 64 MB"):
        pb.NaiveBayes().fit(pb.scan(save(f"y,text\na,{long}{long[: 10 << 20]}\n")), "y")
    monkeypatch.setattr("plainbayes.model.tallies.MOST_LEVELS", 3)
    model = pb.NaiveBayes().fit(["one two"], ["a"])
    with pytest.raises(pb.DataError, match="limit of 3 different categories"):
        model.partial_fit(["three four"], ["b"])
    assert model.classes_.tolist() == ["a"]
