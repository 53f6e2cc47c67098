"""The query's contributions against the model's, in every engine."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from new_families import examples
from numpy.testing import assert_allclose

import plainbayes as pb
from plainbayes.families import REGISTRY, named_families

pytestmark = pytest.mark.filterwarnings("ignore::plainbayes.DataWarning")


def both(database, model, frame):
    database.load(frame)
    names, rows = database.run(model.to_sql("rows", database.dialect, contributions=True))
    first = frame.width + 1 + len(model.classes_)
    assert names[first:] == [f"c_{name}_{c}" for name in frame.columns for c in model.classes_]
    chances = np.array([row[frame.width + 1 : first] for row in rows], float)
    assert_allclose(chances, model.predict_proba(frame), atol=1e-9)
    expected = model.contributions(frame).clip(-1e308)
    return np.array([row[first:] for row in rows], float).reshape(expected.shape), expected


CASES = [(name, 1) for name in sorted(named_families())] + [("categorical", 0), ("bernoulli", 0)]


@pytest.mark.parametrize(("name", "alpha"), CASES)
def test_every_family(database, name, alpha):
    if (name, database.dialect) == ("text", "sqlite"):
        pytest.skip("SQLite cannot cut text into words")
    random, values = np.random.default_rng(0), examples(name)
    values += [None] * (not hasattr(REGISTRY[name], "is_pooled"))  # gaps would give NULL
    drawn = {c: [values[i] for i in random.integers(len(values), size=40)] for c in "uv"}
    frame = pl.DataFrame(drawn, strict=False)
    model = pb.NaiveBayes(name, alpha=alpha).fit(frame[:15], np.arange(15) % 3)
    found, expected = both(database, model, frame)
    if name in ("poisson", "lognormal"):  # the query leaves out a factor that all the classes share
        found, expected = (x - x.max(axis=2, keepdims=True) for x in (found, expected))
    assert_allclose(found, expected, 1e-9, 1e-9)


@cache
def tuned(has_text):
    """Its label follows a ring in two correlated numbers, and a pair of columns taken together."""
    random, n = np.random.default_rng(0), 2500
    x = random.normal(size=(n, 4)) @ (np.eye(4) + 0.8)
    a, b = random.integers(2, size=(2, n))
    y = np.where((x[:, 0] - x[:, 1]) ** 2 + (x[:, 2] - x[:, 3]) ** 2 > 3, 2, a ^ b)
    y = np.where(random.random(n) < 0.05, random.integers(3, size=n), y)
    frame = pl.DataFrame(x, list("pqrs")).with_columns(a=pl.Series(np.array(["l", "r"])[a]), b=b)
    if has_text:
        notes = [" ".join(f"w{k}" for k in random.integers(20, size=4) + 2 * c) for c in y]
        frame = frame.with_columns(note=pl.Series(notes))
    model = pb.TunedNaiveBayes({"note": "text"} if has_text else None).fit(frame[100:], y[100:])
    family = next(part.family for part in model.model_.parts if hasattr(part.family, "forest"))
    assert family.combinations and family.curves and family.forest
    gaps = random.random((frame.width, 100)) < np.linspace(0, 0.9, 100)
    asked = pl.DataFrame(
        [c[:100].set(pl.Series(gap), None) for c, gap in zip(frame, gaps, strict=True)]
    )
    return model.partial_fit(frame[:20], 2 - y[:20]), asked


def test_a_tuned_model_with_every_view_corrections_and_gaps(database):
    assert_allclose(*both(database, *tuned(database.dialect == "postgres")), 1e-8, 1e-8)
