"""Dask DataFrames and `train --cluster`, on a real cluster of worker processes on loopback."""

import os
import signal
import socket
import sys
from subprocess import PIPE, Popen

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from gathered import whole
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import plainbayes as pb
from plainbayes import limits
from plainbayes.model import file, scoring
from plainbayes.sklearn import GaussianNB
from plainbayes.sources import cluster as cluster_files
from plainbayes.sources import sampler
from plainbayes.sources.source import Roles
from plainbayes.sources.trainer import Recipe
from plainbayes.values import guess

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
}


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **LOOPBACK) as cluster,
        Client(cluster) as connected,
    ):
        yield connected


@pytest.fixture(scope="module")
def table():
    """Sorted by class, so that no partition has them all."""
    rng, n_rows = np.random.default_rng(0), 3000
    kind = np.sort(rng.integers(3, size=n_rows))
    words = np.array([f"w{i}" for i in range(300)])
    return pd.DataFrame(
        {
            "id": np.arange(n_rows),
            "time": 1.7e9 + rng.normal(kind),
            "size": np.where(rng.random(n_rows) < 0.1, np.nan, rng.lognormal(kind)),
            "town": [f"town {t}" for t in rng.poisson(3 + kind)],
            "grade": pd.Categorical(rng.binomial(4, 0.3 + kind / 5)),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.poisson(40 + 9 * kind), "D"),
            "note": [" ".join(rng.choice(words[20 * k : 200 + 50 * k], 8)) for k in kind],
            "kind": np.array(["a", "b", "c"])[kind],
        }
    )


def assert_same(model, expected, rows):
    assert model.families_ == expected.families_
    assert model.classes_.tolist() == expected.classes_.tolist()
    assert_allclose(model.class_count_, expected.class_count_, rtol=1e-12)
    joints = model.predict_joint_log_proba(rows), expected.predict_joint_log_proba(rows)
    assert_allclose(*joints, rtol=0, atol=1e-9)


@pytest.mark.parametrize("n_partitions", [1, 70])
def test_the_cluster_s_model_is_the_one_machine_model(client, table, n_partitions):
    settings = {"families": {"size": "kernel"}, "priors": [0.2, 0.3, 0.5], "alpha": 0.5}
    model = pb.NaiveBayes(**settings).fit(dd.from_pandas(table, n_partitions), "kind")
    assert_same(model, pb.NaiveBayes(**settings).fit(table, "kind"), table)
    assert model.families_["id"] == "ignore"


def test_labels_and_weights_as_series_with_empty_partitions(client, table):
    rows, kept = dd.from_pandas(table, 9), table[table["id"] > 700]
    rows = rows[rows["id"] > 700]
    model = pb.NaiveBayes().fit(rows["note"], rows["kind"], rows["id"] % 3 / 2)
    expected = pb.NaiveBayes().fit(kept["note"], kept["kind"], kept["id"] % 3 / 2)
    assert_same(model, expected, table["note"].tolist())
    assert model.score(rows["note"], rows["kind"]) == expected.score(kept["note"], kept["kind"])


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_labels_from_other_files_stay_with_their_rows(client, table, tmp_path, kind):
    def written(columns, n_files):
        folder = tmp_path / f"{columns[0]} {n_files}"
        folder.mkdir()
        for number, rows in enumerate(np.array_split(table.index, n_files)):
            getattr(table.loc[rows, columns], f"to_{kind}")(
                folder / f"{number}.{kind}", index=False
            )
        return getattr(dd, f"read_{kind}")(f"{folder}/*.{kind}")

    rows, labels = written(["size", "town"], 4), written(["kind", "id", "note"], 4)
    model = pb.NaiveBayes().fit(rows, labels["kind"], labels["id"] % 3)
    expected = pb.NaiveBayes().fit(table[["size", "town"]], table["kind"], table["id"] % 3)
    assert_same(model, expected, table)
    with pytest.raises(pb.DataError, match="X has 4 partitions and it has 1"):
        model.fit(rows, written(["kind"], 1)["kind"])
    with pytest.raises(pb.DataError, match="differ in length or index"):
        model.fit(rows, labels["kind"][labels["id"] != 2999])
    with pytest.raises(pb.DataError, match="differ in length or index"):
        model.fit(labels[labels["id"] % 2 == 0][["note"]].reset_index(drop=True), labels["kind"])


def test_a_column_that_fills_late_gets_one_family(client, table, monkeypatch):
    monkeypatch.setattr(guess, "ROWS_TO_GUESS_FROM", 500)
    # Alone, the last partitions would take this column for categories.
    late = table.assign(
        note=table["note"].where(table["id"] >= 1000).mask(table["id"] > 2400, "w1")
    )
    model = pb.NaiveBayes().fit(dd.from_pandas(late, 6), "kind")
    assert_same(model, pb.NaiveBayes().fit(late, "kind"), table)


def test_learning_more_and_forgetting(client, table):
    first, rest = table[:1500], dd.from_pandas(table[1500:], 4)
    model = pb.NaiveBayes().fit(first, "kind").partial_fit(rest, "kind")
    assert_same(model, pb.NaiveBayes().fit(table, "kind"), table)
    assert_same(model.forget(rest, "kind"), pb.NaiveBayes().fit(first, "kind"), table)
    with pytest.raises(pb.ForgetError):
        model.forget(rest, "kind")


def test_answers_are_lazy_and_keep_the_index(client, table):
    rows = table.set_index(table["id"].rename("key") * 2)
    model, lazy = pb.NaiveBayes().fit(rows, "kind"), dd.from_pandas(rows, 5)
    loss = {"skip": 0.1, "take": {"a": 0, "b": 1, "c": 1}}
    asked = model.predict(lazy), model.predict_proba(lazy), model.decide(lazy, loss=loss)
    risks = model.risk(lazy, loss)
    labels, chances, actions = (
        model.predict(rows),
        model.predict_proba(rows),
        model.decide(rows, loss),
    )
    model.partial_fit(rows[:9], ["z"] * 9)  # too late to change the answers
    assert_series_equal(asked[0].compute(), pd.Series(labels, rows.index, name="prediction"))
    assert_frame_equal(asked[1].compute(), pd.DataFrame(chances, rows.index, ["a", "b", "c"]))
    assert asked[2].compute().tolist() == actions.tolist()
    assert_allclose(risks["take"].compute(), 1 - chances[:, 0], atol=1e-12)


def test_a_lookalike_answers_with_arrays(client, table):
    model = GaussianNB().fit(table[["time"]], table["kind"])
    lazy = dd.from_pandas(table[["time"]], 3)
    assert model.predict(lazy).tolist() == model.predict(table[["time"]]).tolist()


def test_a_small_table_is_tuned_as_on_one_machine(client, table):
    rows = table.assign(weight=1 + table["id"] % 2)
    model = pb.TunedNaiveBayes().fit(dd.from_pandas(rows, 10), "kind", "weight")
    expected = pb.TunedNaiveBayes().fit(rows, "kind", "weight")
    assert model.families_ == expected.families_
    assert_allclose(model.predict_proba(table), expected.predict_proba(table), atol=1e-6)


def test_mixed_types_and_periods_are_tuned_as_on_one_machine(client, table):
    rows = table[["kind"]].assign(
        mixed=table["town"].astype(object).mask(table["size"] > 2, 7),
        month=table["day"].dt.to_period("M"),
    )
    with dask.config.set({"dataframe.convert-string": False}):
        model = pb.TunedNaiveBayes().fit(dd.from_pandas(rows, 3), "kind")
    expected = pb.TunedNaiveBayes().fit(rows, "kind")
    assert_allclose(model.predict_proba(rows), expected.predict_proba(rows), atol=1e-6)


def test_integers_beyond_64_bits_are_tuned_as_on_one_machine(client, table):
    codes = [int(town[5:]) + 2**70 * (row > 1500) for row, town in enumerate(table["town"])]
    rows = table[["kind"]].assign(
        code=pd.Series(codes, dtype=object).mask(table["size"].isna()),
        uuid=pd.Series([2**127 + row for row in range(len(table))], dtype=object),
    )
    with dask.config.set({"dataframe.convert-string": False}):
        model = pb.TunedNaiveBayes().fit(dd.from_pandas(rows, 3), "kind")
    expected = pb.TunedNaiveBayes().fit(rows, "kind")
    assert_allclose(model.predict_proba(rows), expected.predict_proba(rows), atol=1e-6)


def test_a_large_table_is_tuned_on_a_bounded_sample_and_counted_whole(client):
    rng, n_rows, sizes = np.random.default_rng(0), 3 * sampler.SAMPLE_ROWS, []
    rows = pd.DataFrame(rng.integers(2, size=(n_rows, 2)))
    rows[2] = rows[0] + rows[1]

    class Watched(pb.TunedNaiveBayes):
        def _recipe(self):
            design, seed, _ = super()._recipe()
            return Recipe(
                lambda *given: sizes.append(given[0].frame.n_rows) or design(*given), seed
            )

    model = Watched().fit(dd.from_pandas(rows.sort_values(2, ignore_index=True), 12), 2)
    assert sizes[0] < 1.1 * sampler.SAMPLE_ROWS
    assert model.class_count_.sum() == n_rows
    assert model.score(rows[[0, 1]], rows[2]) == 1


def test_mistakes_are_named_and_change_nothing(client, table):
    model, rows = pb.NaiveBayes().fit(table, "kind"), dd.from_pandas(table, 3)
    wrong = dd.from_pandas(table.assign(time=table["time"].mask(table["id"] == 2500, np.inf)), 3)
    with pytest.raises(pb.DataError, match="index 2500 in partition 2, column 'time': inf"):
        model.partial_fit(wrong, "kind")
    with pytest.raises(pb.DataError, match="index 2500, column 'time': inf"):
        model.predict(wrong).compute()
    with pytest.raises(pb.DataError, match="Did you mean 'kind'"):
        model.fit(rows, "Kind")
    with pytest.raises(pb.DataError, match="or a Dask Series, not a list"):
        model.fit(rows, table["kind"].tolist())
    with pytest.raises(pb.DataError, match="needs the column 'town'"):
        model.predict(rows.drop(columns="town"))
    for blank in (model, pb.TunedNaiveBayes()):
        with pytest.raises(pb.DataError, match="no rows to learn from"):
            blank.fit(rows[rows["id"] < 0], "kind")
    assert model.class_count_.sum() == len(table)


@pytest.fixture
def both_ways(client, run, monkeypatch):
    """Train on the cluster and on one machine, in small pieces, and require the same outcome."""
    monkeypatch.setattr(limits, "PIECE_BYTES", 1 << 14)

    def train(*arguments):
        here = run("train", *arguments, "-o", "model")
        expected = None if here.status else file.load("model")
        there = run("train", *arguments, "-o", "model", "--cluster", client.scheduler.address)
        assert (there.status, there.out, there.err) == (here.status, here.out, here.err)
        if expected:
            model = file.load("model")
            assert (model.notes, model.classes) == (expected.notes, expected.classes)
            rows = whole(pb.scan(arguments[0]).for_model(expected, Roles())).frame
            joints = scoring.log_joints(model, rows), scoring.log_joints(expected, rows)
            assert_allclose(*joints, rtol=0, atol=1e-9)
        return here

    return train


@pytest.mark.parametrize("flags", [["--classic"], []])
def test_the_command_gives_the_same_model(both_ways, table, flags, monkeypatch):
    read_here, settled = [], cluster_files.settled
    monkeypatch.setattr(cluster_files, "settled", lambda *job: read_here.append(1) or settled(*job))
    rows = table.assign(
        kind=table["kind"].mask(table["id"] % 500 == 7), town="镇 " + table["town"].str[5:]
    )
    rows[:1500].to_csv("1.csv.gz", index=False, sep=";", decimal=",", encoding="gbk")
    rows[1500:2500].to_csv("2.csv", index=False)
    rows[2500:].to_parquet("3.parquet")
    outcome = both_ways("1.csv.gz", "2.csv", "3.parquet", "--target", "kind", *flags)
    assert "Left out 6 rows with no label" in outcome.err
    assert not read_here


@pytest.mark.parametrize(
    ("early", "late", "flags", "said"),
    [
        ("1;a", "2,5;b", [], "Saved"),  # the decimal mark shows late
        ("1,234;a", "2,5;b", [], "Saved"),  # and settles what came before
        ("1,234;a", "2,345;b", [], "--decimal"),
        ("17;a", "00501;b", [], "Saved"),  # numbers turn out to be codes
        (";a", "red;b", [], "Saved"),
        ("1;1", "2;two", [], "Saved"),
        ("1;yes", "2;Yes", [], "--label-case"),
        ("1;yes", "2;Yes", ["--label-case", "merge"], "1 class"),
        ("1;a", "-2;b", ["--family", "x=poisson"], "line 12002"),
    ],
)
def test_late_rows_change_the_reading_as_on_one_machine(
    both_ways, tmp_path, early, late, flags, said
):
    lines = ["z;x;y", *(f"{i % 7};{early if i < 12_000 else late}" for i in range(24_000))]
    (tmp_path / "rows.csv").write_text("\n".join(lines))
    assert said in both_ways("rows.csv", "--target", "y", "--classic", *flags).err


def test_no_scheduler_gets_a_short_message(run, table, monkeypatch):
    monkeypatch.setattr(cluster_files, "_SECONDS_TO_CONNECT", 0.2)
    table.to_csv("rows.csv")
    with socket.socket() as unused:  # ours, and not listening
        unused.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{unused.getsockname()[1]}", ""):
            outcome = run("train", "rows.csv", "--target", "kind", "--cluster", address)
            assert outcome.status and "Cannot reach a Dask scheduler" in outcome.err


def test_a_scheduler_that_dies_gets_a_short_message(table, tmp_path):
    """In processes of their own, since pytest would catch what Dask logs."""
    table.to_csv(tmp_path / "rows.csv")
    serve = (
        "import os, distributed; "
        f"cluster = distributed.LocalCluster(1, processes=False, protocol='tcp', **{LOOPBACK}); "
        "cluster.scheduler.stream_handlers['update-graph'] = lambda **_: os._exit(1); "
        "print(cluster.scheduler_address, flush=True); input()"
    )
    train = (
        "from plainbayes import cli; from plainbayes.sources import cluster; "
        "cluster._SECONDS_TO_CONNECT = 3; cli.main()"
    )
    with Popen([sys.executable, "-c", serve], stdin=PIPE, stdout=PIPE, text=True) as scheduler:
        address = scheduler.stdout.readline().strip()
        flags = ["train", "rows.csv", "--target", "kind", "--classic", "--cluster", address]
        with Popen([sys.executable, "-c", train, *flags], stderr=PIPE, cwd=tmp_path) as command:
            said = command.communicate()[1].decode()
    assert command.returncode == 2 and "Traceback" not in said and "reconnect" not in said
    assert said.endswith(f"Error: Lost the Dask scheduler at {address}. Nothing was saved.\n")
    assert not (tmp_path / "model.pbayes").exists()


def test_a_worker_killed_mid_fit_changes_nothing(client, table, tmp_path, monkeypatch):
    monkeypatch.setattr(guess, "ROWS_TO_GUESS_FROM", 100)
    died, parent = tmp_path / "died", os.getpid()

    def kill_once(partition):
        """Late in the pass, when this worker holds tallies that nobody else has."""
        if os.getpid() != parent and (partition["id"] == 2000).any() and not died.exists():
            died.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return partition

    before, rows = set(client.run(os.getpid).values()), dd.from_pandas(table, 30)
    model = pb.NaiveBayes().fit(rows.map_partitions(kill_once, meta=rows._meta), "kind")
    assert int(died.read_text()) in before
    assert_same(model, pb.NaiveBayes().fit(table, "kind"), table)
