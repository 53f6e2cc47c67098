"""The same rows give the same model from every source, and it the same answer at every door."""

import io
from functools import partial

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from databases import connect
from numpy.testing import assert_allclose
from served import Service

import plainbayes as pb
from plainbayes import limits
from plainbayes.sources import sampler

assert_close = partial(assert_allclose, rtol=0, atol=1e-9)


def customers(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    left = rng.random(n_rows) < 0.4

    def leaning(values):
        usual = np.where(left, 0, len(values) - 1)
        own = np.where(rng.random(n_rows) < 0.5, usual, rng.integers(len(values), size=n_rows))
        return [values[at] for at in own]

    amounts = np.round(rng.normal(50 + 10 * left, 10), 2)
    return pl.DataFrame(
        {
            "member": leaning([True, False]),
            "code": leaning(["00501", "01234", "10001"]),
            "town": leaning(["Paris", None, "Évry", "北京"]),
            "amount": pl.Series(np.where(rng.random(n_rows) < 0.1, np.nan, amounts)).fill_nan(None),
            "joined": leaning([f"2024-{month:02}-1{month % 7}" for month in range(1, 13)]),
            "note": [
                " ".join(words)
                for words in zip(*(leaning([*"abcdefgh"]) for _ in range(6)), strict=True)
            ],
            "weight": rng.integers(4, size=n_rows) / 2,
            "y": np.where(left, "left", "stayed"),
        }
    )


ROWS = customers(240)
# Each is spelled otherwise than the training rows have it, and then as they do.
ASKED = pl.DataFrame(
    {
        "member": ["TRUE", "false", "1", "NA"],
        "code": ["501", "01234", "10001.0", "77"],
        "town": ["paris", " ÉVRY ", "?", "Lyon"],
        "amount": [" 61.5", "n/a", "4e1", ""],
        "joined": ["2024-01-11", " 2024-12-15", "NA", "2025-06-01 10:30"],
        "note": ["a b a", " ", "H h g", "unheard of"],
    }
)
MEANT = pl.DataFrame(
    {
        "member": [True, False, True, None],
        "code": ["00501", "01234", "10001", "77"],
        "town": ["Paris", "Évry", None, "Lyon"],
        "amount": [61.5, None, 40, None],
        "joined": ["2024-01-11", "2024-12-15", None, "2025-06-01 10:30"],
        "note": ["a b a", None, "h h g", "unheard of"],
    }
)


def saved(rows, name):
    (rows.write_csv if name.endswith("csv") else rows.write_parquet)(name)
    return name


SOURCES = {
    "polars": lambda rows: rows,
    "pandas": lambda rows: rows.to_pandas(),
    "lists": lambda rows: rows.to_dict(as_series=False),
    "lazy": lambda rows: rows.lazy(),
    "csv": lambda rows: pb.scan(saved(rows, "rows.csv")),
    "parquet": lambda rows: pb.scan(saved(rows, "rows.parquet")),
    "dask": lambda rows: dd.from_pandas(rows.to_pandas(), npartitions=3),
}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    path = tmp_path_factory.mktemp("doors") / "model.pbayes"
    pb.NaiveBayes().fit(["a", "b"], [0, 1]).save(path)
    service = Service(path)
    yield service
    service.close()


@pytest.fixture
def doors(run, service):
    """{door: its probabilities} for a model and some rows."""

    def answers(model, rows):
        model.save(service.path)
        printed = run("predict", service.path, saved(rows, "asked.csv"))
        assert printed.status == 0, printed.err
        database = connect("duckdb")
        database.load(rows)
        scored = database.run(model.to_sql("rows"))[1]
        return {
            "batch": model.predict_proba(rows),
            "one": [[*model.predict_proba_one(row).values()] for row in rows.to_dicts()],
            "scan": model.predict_proba(pb.scan("asked.csv")),
            "command": pl.read_csv(io.StringIO(printed.out)).select("^p_.*$").to_numpy(),
            "service": service.chances(*rows.to_dicts()),
            "sql": [row[rows.width + 1 :] for row in scored],
        }

    return answers


def assert_every_door(answers, expected, source=""):
    for door, chances in answers.items():
        within = 1e-6 if door == "command" else 1e-9  # which prints six digits
        assert_close(chances, expected, err_msg=f"{source} {door}", atol=within)


@pytest.mark.parametrize("priors", [None, [0.3, 0.7]], ids=["shares", "priors"])
@pytest.mark.parametrize("weight", [None, "weight"])
@pytest.mark.parametrize("kind", [pb.NaiveBayes, pb.TunedNaiveBayes])
def test_every_source_and_door_agree(kind, weight, priors, doors, run, monkeypatch):
    if priors and "priors" not in kind().get_params():
        pytest.skip("no priors")
    monkeypatch.setattr(limits, "PIECE_BYTES", 4000)
    rows = ROWS if weight else ROWS.drop("weight")
    options = {"families": {"note": "text"}} | ({"priors": priors} if priors else {})
    with dask.config.set(scheduler="threads"):
        models = {
            name: kind(**options).fit(source(rows), "y", weight) for name, source in SOURCES.items()
        }
    if not priors:
        flags = ["--weight", weight] * bool(weight) + ["--classic"] * (kind is pb.NaiveBayes)
        assert not run("train", "rows.csv", "--target", "y", "--family", "note=text", *flags).status
        models["train"] = pb.load("model.pbayes")

    expected = models["polars"].predict_proba(MEANT)
    assert np.ptp(expected[:, 0]) > 0.5
    for name, model in models.items():
        assert model.families_ == models["polars"].families_, name
        assert_every_door(doors(model, ASKED), expected, name)


@pytest.mark.parametrize("flags", [["--classic"], []])
def test_the_training_file_s_spellings_hold_at_every_door(flags, run, doors, service):
    rows = ROWS.select(
        pl.col("member").cast(str).str.to_uppercase(), pl.col("amount").fill_null(999), "code", "y"
    )
    assert not run("train", saved(rows, "a.csv"), "--target", "y", "--missing", 999, *flags).status
    model = pb.load("model.pbayes")
    expected = model.predict_proba(ROWS)
    assert_every_door(doors(model, rows.drop("y")), expected)
    assert_every_door(doors(model, rows.drop("y").cast({"code": int})), expected)

    row = {"member": "TRUE", "amount": 999, "code": 501}
    assert service.update("/learn", [row], ["Left "]).status_code == 200
    learned = pb.load(service.path)
    assert learned.classes_.tolist() == ["left", "stayed"]
    learned.forget_one({"member": True, "code": "00501"}, "left")
    first = rows.row(0, named=True)
    assert service.update("/forget", [first], [first.pop("y")]).status_code == 200


def test_a_service_with_listed_priors_learns(service):
    pb.NaiveBayes(priors=[0.3, 0.7]).fit(["a", "b"], ["x", "y"]).save(service.path)
    assert service.update("/learn", ["c"], ["x"]).status_code == 200
    assert_close(service.chances("unheard"), [[0.3, 0.7]])


def test_weightless_rows_play_no_part_in_a_lazy_fit():
    x = np.random.default_rng(0).normal(size=2000)
    weight = np.arange(2000) % 2
    rows = pl.DataFrame({"x": x, "w": weight, "y": (x > 0) == (weight == 1)})
    eager, lazy = (pb.TunedNaiveBayes().fit(X, "y", "w") for X in (rows, rows.lazy()))
    assert lazy.predict_proba_one({"x": 1.0})[True] > 0.98
    assert_close(lazy.predict_proba(rows), eager.predict_proba(rows))


def test_more_rows_than_the_sample_give_one_model(run, monkeypatch):
    monkeypatch.setattr(sampler, "SAMPLE_ROWS", 500)
    monkeypatch.setattr(sampler, "FEWEST_ROWS", 500)
    monkeypatch.setattr(limits, "PIECE_BYTES", 9000)
    customers(2000).drop("weight", "code").write_csv("rows.csv")
    assert not run("train", "rows.csv", "--target", "y").status
    frame = pd.read_csv("rows.csv")
    expected = pb.TunedNaiveBayes().fit(frame, "y").predict_proba(frame)
    assert_close(pb.load("model.pbayes").predict_proba(frame), expected)


@pytest.mark.parametrize("source", SOURCES)
def test_any_source_is_scored(source, run):
    model = pb.NaiveBayes().fit(ROWS, "y")
    right = (model.predict(ROWS) == ROWS["y"].to_numpy()).mean()
    with dask.config.set(scheduler="threads"):
        assert model.score(SOURCES[source](ROWS), "y") == pytest.approx(right)
