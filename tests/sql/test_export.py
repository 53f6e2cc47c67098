"""The command, and what is refused."""

import sqlite3

import numpy as np
import polars as pl
import pytest

import plainbayes as pb

SKY = {"sky": ["sun", "rain"]}


def test_the_command_writes_a_query_that_runs(run, tmp_path):
    pb.NaiveBayes().fit(SKY, ["走", "bus"]).save(tmp_path / "m.pbayes")
    command = ["export", "m.pbayes", "--sql", "sqlite", "--table", "days", "--column", "sky=天"]
    printed = run(*command)
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE days AS SELECT 'sun' AS 天")
    assert database.execute(printed.out).fetchall() == [
        ("sun", "走", pytest.approx(1 / 3), pytest.approx(2 / 3))
    ]
    assert run(*command, "-o", "q.sql").status == 0
    assert (tmp_path / "q.sql").read_text("utf-8") == printed.out
    assert "would overwrite" in run(*command, "-o", "m.pbayes").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("days", "oracle"), "Choose from duckdb, sqlite, postgres"),
        (("", "duckdb"), "no table name"),
        (("a..b", "duckdb"), "no table name"),
        (("days", "duckdb", {"skye": "x"}), "Did you mean 'sky'"),
        (("days", "duckdb", ["a", "b"]), "each of the model's 1 columns"),
    ],
)
def test_wrong_arguments(arguments, message):
    with pytest.raises(pb.SettingError, match=message):
        pb.NaiveBayes().fit(SKY, [0, 1]).to_sql(*arguments)


@pytest.mark.parametrize(
    ("dialect", "rows", "labels", "message"),
    [
        ("sqlite", ["free prize now", "see you soon"], [0, 1], "cannot cut text into words"),
        ("duckdb", SKY, ["Yes", "yes"], "'p_Yes' and 'p_yes'"),
        ("sqlite", {"x": [1, 2], "X": [2, 1]}, [0, 1], "'x' and 'X'"),
        ("postgres", {"prediction": [1, 2]}, [0, 1], "cannot tell apart"),
        ("postgres", SKY, ["长" * 21, "b"], "63 bytes"),
        ("postgres", {"x": ["a\0b", "c"]}, [0, 1], "NUL"),
        ("postgres", np.eye(2, 1700), [0, 1], "too large for PostgreSQL.*1,664"),
        ("sqlite", np.eye(2, 2000), [0, 1], "too large for SQLite.*2,000"),
        ("duckdb", np.eye(400), np.arange(400), "too large for DuckDB.*terms"),
    ],
)
def test_what_an_engine_cannot_do_is_refused(dialect, rows, labels, message):
    with pytest.raises(pb.ExportError, match=message):
        pb.NaiveBayes().fit(rows, labels).to_sql("rows", dialect)


def test_too_many_levels_are_refused():
    model = pb.NaiveBayes("categorical").fit({"x": np.arange(100_001)}, np.arange(100_001) % 2)
    with pytest.raises(pb.ExportError, match="100,001 categories"):
        model.to_sql("rows", "sqlite")


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_postgresql_does_not_stop_to_compile_a_large_query(database):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(rng.normal(size=(5000, 40)))
    query = pb.NaiveBayes().fit(rows, rng.integers(20, size=5000)).to_sql("rows", "postgres")
    database.load(rows)
    database.execute("ANALYZE rows; SET jit = on")
    assert not [line for (line,) in database.execute(f"EXPLAIN {query}") if "JIT" in line]
