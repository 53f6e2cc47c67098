import numpy as np
import polars as pl
import pytest

import plainbayes as pb


def measurements(n_columns, gappy):
    random = np.random.default_rng(0)
    y = random.integers(3, size=300)
    X = random.normal(y[:, None] / 4, size=(300, n_columns)).cumsum(axis=1)
    X[:, :gappy][random.random((300, gappy)) < 0.2] = np.nan
    return pl.DataFrame(X).fill_nan(None), y


@pytest.mark.parametrize("family", ["joint_gaussian", "pooled_gaussian"])
def test_gaps_copies_and_constants(database, family):
    frame, y = measurements(4, gappy=3)
    frame = frame.with_columns(copy=pl.col("column_3"), constant=7.0)
    database.check(pb.NaiveBayes(family).fit(frame, y), frame)


def test_a_wide_model_allows_for_gaps_only_in_some_columns(database, monkeypatch):
    monkeypatch.setattr("plainbayes.tables.correlated._MOST_VALUES", 20)
    frame, y = measurements(6, gappy=2)
    model = pb.NaiveBayes("joint_gaussian").fit(frame, y)
    database.check(model, frame)
    with pytest.raises(Exception, match="column_2: a missing value"):
        database.check(model, measurements(6, gappy=3)[0])
    with pytest.raises(pb.ExportError, match="gaps in 3 columns"):
        pb.NaiveBayes("joint_gaussian").fit(*measurements(6, gappy=4)).to_sql("rows")
