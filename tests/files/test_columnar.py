from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

import plainbayes as pb

MOMENTS = [datetime(2024, 3, 4, 23, 50), datetime(2024, 3, 5, 0, 10)]
LABELS = ["a", "b"]


def periods(frequency):
    values = pd.period_range("1969-12-31", periods=2, freq=frequency)
    return values, [*map(str, values)]


AWKWARD = {
    "east": (pd.DatetimeIndex(MOMENTS).tz_localize("+05:30"), MOMENTS),
    "west": (pd.DatetimeIndex(MOMENTS).tz_localize("-03:30"), MOMENTS),
    **{frequency: periods(frequency) for frequency in ("M", "Q", "Q-MAR", "W", "W-WED")},
    "days": (periods("D")[0], [datetime(1969, 12, 31), datetime(1970, 1, 1)]),
    "intervals": (pd.IntervalIndex.from_breaks([0, 1.5, 3]), ["(0.0, 1.5]", "(1.5, 3.0]"]),
    "decimal256": (
        pd.array([Decimal("1.5"), Decimal(2)], pd.ArrowDtype(pa.decimal256(76, 38))),
        [1.5, 2],
    ),
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_types_mean_the_same_in_a_file_and_in_memory(read, kind):
    values, meant = AWKWARD[kind]
    frame = pd.DataFrame({"x": values})
    frame.assign(y=LABELS).to_parquet("a.parquet")
    assert read(None, "a.parquet")["x"] == meant
    model = pb.NaiveBayes().fit({"x": meant}, LABELS)
    expected = model.predict_proba({"x": meant})
    assert expected[0, 0] > 0.5
    for table in (frame, pa.table(frame)):
        np.testing.assert_allclose(model.predict_proba(table), expected)


def test_the_bins_of_pandas_cut_are_levels_in_arrow_too():
    frame = pd.DataFrame({"x": pd.cut([1, 9], [0, 5, 10])})
    model = pb.NaiveBayes().fit(pa.table(frame), LABELS)
    assert (
        model.predict(frame).tolist()
        == LABELS
        == model.predict({"x": ["(0, 5]", "(5, 10]"]}).tolist()
    )


@pytest.mark.parametrize("writer", [pa.ipc.new_file, pa.ipc.new_stream])
def test_an_arrow_file(read, writer):
    table = pa.table({"x": ["1", "2"], "y": LABELS})
    with writer("a", table.schema) as file:
        file.write(table)
    assert read(None, "a") == table.to_pydict()


def test_wide_decimals_in_an_arrow_file(read):
    decimals = pa.array([Decimal("1.5"), None], pa.decimal256(20, 2))
    pyarrow.feather.write_feather(pa.table({"x": decimals, "y": LABELS}), "a")
    assert read(None, "a")["x"] == [1.5, None]
