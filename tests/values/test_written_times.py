from datetime import time

import numpy as np
import polars as pl
import pytest
from databases import ERRORS
from numpy.testing import assert_allclose

import plainbayes as pb

KINDS = [pb.NaiveBayes, pb.TunedNaiveBayes]
SPELLINGS = {
    "14:30": 14.5,
    " 2:30:00 PM": 14.5,
    "14:30:00.9+02:00": 14.5,
    "12:15am": 0.25,
    "12:15 PM": 12.25,
    "6:00:36": 6.01,
    "NA": None,
    None: None,
}


def calls(n_rows, seed):
    """Nine in ten of those from 22:30 to 09:30 are fraud, and one in ten of the others."""
    rng = np.random.default_rng(seed)
    seconds = rng.integers(86400, size=n_rows)
    is_night = (seconds + 5400) % 86400 < 11 * 3600
    times = [time(s // 3600, s // 60 % 60, s % 60) for s in seconds.tolist()]
    return pl.DataFrame({"at": times, "fraud": is_night ^ (rng.random(n_rows) < 0.1)})


@pytest.fixture(scope="module", params=KINDS)
def model(request):
    return request.param().fit(calls(1500, 0), "fraud")


def test_night_is_told_from_day(model):
    assert model.score(calls(2000, 1), "fraud") > 0.87


@pytest.mark.parametrize("form", ["%H:%M:%S", "%-I:%M:%S %p"])
@pytest.mark.parametrize("families", [None, "gaussian"])
def test_written_times_give_the_model_of_typed_ones(form, families, tmp_path):
    typed = calls(200, 0)
    written = typed.with_columns(pl.col("at").dt.strftime(form))
    written.write_csv(tmp_path / "a.csv")
    typed.write_parquet(tmp_path / "a.parquet")
    expected = pb.NaiveBayes(families).fit(typed, "fraud").predict_proba(typed)
    for rows in (written.to_pandas(), pb.scan(tmp_path / "a.csv"), pb.scan(tmp_path / "a.parquet")):
        model = pb.NaiveBayes(families).fit(rows, "fraud")
        assert model.families_ == {"at": families or "kernel"}
        assert_allclose(model.predict_proba(rows), expected)


def test_every_spelling_means_its_hours_in_python_and_sql(model, database, tmp_path):
    model.save(tmp_path / "m")
    model, expected = pb.load(tmp_path / "m"), model.predict_proba({"at": [*SPELLINGS.values()]})
    assert_allclose(model.predict_proba({"at": [*SPELLINGS]}), expected)
    assert_allclose([[*model.predict_proba_one({"at": t}).values()] for t in SPELLINGS], expected)
    query = model.to_sql("rows", database.dialect)
    database.load(pl.DataFrame({"at": [*SPELLINGS]}))
    assert_allclose([row[2:] for row in database.run(query)[1]], expected)
    database.load(pl.DataFrame({"at": ["14:30:00"]}), types={"at": "TIME"})
    assert_allclose(database.run(query)[1][0][2:], expected[0])


@pytest.mark.parametrize("odd", ["noon", "1405", 1405, "2024-03-31 14:05"])
def test_what_is_no_time_is_refused(model, database, odd):
    with pytest.raises(pb.DataError, match=r"'at', row 2: .* is not a time"):
        model.predict({"at": ["14:05", "14:05", odd]})
    database.load(pl.DataFrame({"at": [odd]}))
    with pytest.raises(ERRORS, match="is not a time"):
        database.run(model.to_sql("rows", database.dialect))


def test_an_explanation_shows_the_time_as_it_was_given(model):
    assert "at = 2:05 PM" in str(model.explain({"at": "2:05 PM"}))
    assert "None" not in str(model.explain({}))


def test_a_timetables_few_times_are_levels():
    model = pb.NaiveBayes().fit({"at": ["09:00", "12:30", "17:00"] * 9}, [0, 1, 1] * 9)
    assert model.families_ == {"at": "categorical"}
