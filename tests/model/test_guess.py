import numpy as np
import polars as pl
import pytest

import plainbayes as pb


@pytest.mark.parametrize("kind", [pb.NaiveBayes, pb.TunedNaiveBayes])
def test_postal_codes_are_no_amounts(kind, tmp_path):
    rng = np.random.default_rng(0)
    which = rng.integers(100, size=3000)
    codes = rng.integers(10_000, 100_000, 100)[which]
    rows = pl.DataFrame({"zip": codes, "y": (which < 50) ^ (rng.random(3000) < 0.1)})
    rows[:2000].write_csv(tmp_path / "a.csv")
    for source in (rows[:2000], pb.scan(tmp_path / "a.csv")):
        assert kind().fit(source, "y").score(rows[2000:], "y") > 0.87


@pytest.mark.parametrize(
    ("name", "values", "family"),
    [
        ("ZIP Code", [501, 10001] * 30, "categorical"),
        ("billingPostalCode", [2000.0, 3121.0, None] * 20, "categorical"),
        ("PLZ", [10115], "categorical"),
        ("收货邮编", [100080, 200120] * 30, "categorical"),
        ("status_code", [200, 404, 500] * 20, "categorical"),
        ("postcode", range(10_000, 16_000, 100), "kernel"),
        ("lines_of_code", [8, 120, 3400] * 20, "gaussian"),
        ("zip_size", [10_000, 20_000] * 30, "gaussian"),
        ("posts", [10_000, 20_000] * 30, "gaussian"),
        ("zip", [1000.5, 2000.25] * 30, "gaussian"),
    ],
)
def test_a_name_tells_codes_from_amounts(name, values, family):
    model = pb.NaiveBayes().fit({name: values}, np.arange(len(values)) % 2)
    assert model.families_ == {name: family}
