import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from plainbayes.sources import sampler
from plainbayes.sources.source import Batch, Roles
from plainbayes.values.adapters import as_frame


@pytest.fixture
def rows(monkeypatch):
    """Sorted by class. The texts grow longer towards the end, and some rows have no weight."""
    monkeypatch.setattr(sampler, "SAMPLE_ROWS", 3000)
    monkeypatch.setattr(sampler, "FEWEST_ROWS", 100)
    monkeypatch.setattr(sampler, "SAMPLE_BYTES", 200_000)
    numbers = np.arange(100_020)
    return pl.DataFrame(
        {
            "i": numbers,
            "text": ["word " * (30 if i > 90_000 else 1) for i in numbers],
            "w": (numbers % 10 != 3) * 0.7,
            "y": np.repeat(["a", "b", "rare"], [60_000, 40_000, 20]),
        }
    )


def drawn(batches, seed=0, position=0):
    drawer = sampler.Sampler(seed)
    drawer.position = position
    for batch in batches:
        drawer.add(Batch(as_frame(batch), Roles("y", "w")))
    return drawer


def numbers(drawer):
    return drawer.examples().frame.column(0).numbers().tolist()


def test_the_sample_is_bounded_and_even_and_keeps_a_rare_class(rows):
    frame, labels, *_ = drawn(rows.iter_slices(5000)).examples()
    kept = frame.column(0).numbers()
    assert 2400 < frame.n_rows < 3000  # a tenth of the rows cost over twice as much
    assert np.bincount(labels.codes)[2] == 18
    assert_allclose(labels.totals, 0.7 * np.array([54_000, 36_000, 18]), rtol=1e-6)
    assert kept[labels.codes == 0].mean() == pytest.approx(30_000, rel=0.05)
    assert (np.diff(kept) > 0).all() and (kept % 10 != 3).all()


def test_it_depends_on_the_seed_and_not_on_the_batches(rows):
    whole = numbers(drawn([rows]))
    assert numbers(drawn(rows.iter_slices(777))) == whole
    assert numbers(drawn([rows.filter(pl.col("w") > 0).to_pandas()])) == whole
    first, later = drawn([rows[:95_000]]), drawn([rows[95_000:]], position=85_500)
    first.merge(pickle.loads(pickle.dumps(later)))
    assert numbers(first) == whole
    assert numbers(drawn([rows], seed=1)) != whole
