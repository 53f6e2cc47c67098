"""Every family, in every engine, against predict_proba."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import plainbayes as pb
from plainbayes import sklearn as lookalikes

FAMILIES = {
    "height": "gaussian", "price": "lognormal", "claims": "poisson", "speed": "kernel",
    "town": "categorical", "member": "categorical", "when": "date", "a": "multinomial",
    "b": "multinomial", "c": "complement", "d": "complement", "e": "bernoulli", "f": "bernoulli",
}  # fmt: skip


def customers(n_rows, seed, towns=40):
    """A column for each family, a tenth of each missing, and three classes."""
    random = np.random.default_rng(seed)
    y = random.integers(3, size=n_rows)
    hours = random.integers(9000, size=n_rows) // (y + 1)
    columns = {
        "height": random.normal(y, 2).round(1),
        "price": random.lognormal(y / 3),
        "claims": random.poisson(y),
        "speed": random.normal(y, 3) * random.choice([-1, 1], n_rows),
        "town": [f"town {i}" for i in random.integers(towns, size=n_rows) // (y + 1)],
        "member": random.random(n_rows) < 0.2 + y / 4,
        "when": [datetime(1969, 6, 1) + timedelta(hours=int(h), seconds=0.5) for h in hours],
        **{name: random.poisson(y * (i % 2) + 0.3 * (i % 3)) for i, name in enumerate("abcdef")},
    }
    frame = pl.DataFrame(columns)
    gaps = [
        frame[name].scatter(np.flatnonzero(random.random(n_rows) < 0.1), None) for name in columns
    ]
    return pl.DataFrame(gaps), np.array(["low", "mid", "top"])[y]


def test_an_answer_worked_by_hand(database):
    model = pb.NaiveBayes().fit({"sky": ["sun", "sun", "rain"]}, ["walk", "walk", "bus"])
    bus, walk = 1 / 3 * (0 + 1) / (1 + 2), 2 / 3 * (2 + 1) / (2 + 2)
    chances = database.check(model, pl.DataFrame({"sky": ["sun", "snow", None, ""]}))
    assert_allclose(chances[:, 0], [bus / (bus + walk), 1 / 3, 1 / 3, 1 / 3])


@pytest.mark.parametrize("alpha", [1, 0])
def test_every_family_with_gaps_and_unseen_levels(database, alpha):
    families = FAMILIES | ({"c": "ignore", "d": "ignore"} if alpha == 0 else {})
    model = pb.NaiveBayes(families, alpha=alpha).fit(*customers(90, 0))
    database.check(model, customers(300, 1, towns=60)[0])


@pytest.fixture(scope="module")
def tuned():
    frame, y = customers(3000, 2)
    crossed = ((frame["height"] > 1) ^ frame["member"]).fill_null(False)
    model = pb.TunedNaiveBayes().fit(frame, np.where(crossed, "crossed", y))
    assert model.model_.parts[0].family.combinations
    return model


def test_a_tuned_model(database, tuned):
    database.check(tuned, pl.concat([customers(300, 3, towns=60)[0], customers(3000, 2)[0][:300]]))


@pytest.mark.filterwarnings("ignore:Column .* is mostly missing")
def test_a_tuned_model_on_rows_that_give_few_columns(database, tuned):
    rows, rng = customers(300, 5)[0], np.random.default_rng(0)
    shares = rng.random(300)
    blanked = [pl.when(pl.Series(rng.random(300) < shares)).then(name) for name in rows.columns]
    database.check(tuned, rows.select(blanked))


def test_a_tuned_model_on_and_beside_its_cuts(database, tuned):
    (part,) = tuned.model_.parts
    for reading in part.family.features:
        if part.names[reading.column] == "speed":
            cuts = np.array(reading.cuts)
    values = np.concatenate([cuts, np.nextafter(cuts, -np.inf), np.nextafter(cuts, np.inf)])
    assert len(values)
    database.check(tuned, customers(len(values), 4)[0].with_columns(speed=values))


@pytest.mark.parametrize("kind", [pb.NaiveBayes, pb.TunedNaiveBayes])
def test_a_forgotten_level_is_not_in_the_query(database, kind):
    frame, y = customers(400, 5)
    model = kind().fit(frame, y)
    secret = frame[:1].with_columns(town=pl.lit("Atlantis"))
    model.partial_fit(secret, y[:1])
    assert "Atlantis" in model.to_sql("rows", database.dialect)
    model.forget(secret, y[:1])
    assert "Atlantis" not in model.to_sql("rows", database.dialect)
    database.check(model, pl.concat([secret, frame[:20]]))


@pytest.mark.parametrize(
    "model",
    [
        lookalikes.GaussianNB(),
        lookalikes.MultinomialNB(alpha=[0, 1, 2, 0]),
        lookalikes.ComplementNB(norm=True),
        lookalikes.BernoulliNB(binarize=1.5, alpha=0),
        lookalikes.BernoulliNB(alpha=[0, 1, 0, 2]),
        lookalikes.CategoricalNB(min_categories=9, alpha=0),
        lookalikes.CategoricalNB(),
    ],
    ids=repr,
)
def test_the_look_alikes(database, model):
    random = np.random.default_rng(6)
    y = random.integers(3, size=30)
    model.fit(random.poisson(y[:, None] * [1, 0.1, 2, 0.5]), y)
    asked = random.poisson(2, (100, 4)) * random.choice([1, 1.7, 4, np.nan], (100, 4))
    asked[0, 0] = -0.5
    database.check(model, pl.DataFrame(asked, [*"wxyz"]), asked=asked, columns=[*"wxyz"])


def test_a_tuned_sparse_matrix(database):
    random = np.random.default_rng(7)
    y = random.integers(2, size=400)
    counts = random.poisson(random.random((2, 300))[y] / 15)
    model = pb.TunedNaiveBayes().fit(sparse.csr_array(counts), y)
    database.check(model, pl.DataFrame(counts[:40], [*map(str, range(300))]), asked=counts[:40])


def test_when_every_class_is_ruled_out_the_fewest_zeros_win(database):
    rows = {"x": [*"abc"], "y": [*"abc"], "z": [*"abc"]}
    model = pb.NaiveBayes(alpha=0).fit(rows, [1, 2, 3])
    chances = database.check(model, pl.DataFrame({"x": [*"aa"], "y": [*"bb"], "z": [*"bc"]}))
    assert_allclose(chances, [[0, 1, 0], [1 / 3, 1 / 3, 1 / 3]])


def test_a_prior_of_zero_outweighs_factors_of_zero(database):
    model = pb.NaiveBayes(alpha=0, priors=[0, 1]).fit({"x": [*"ab"]}, [False, True])
    assert_allclose(database.check(model, pl.DataFrame({"x": [*"ab"]})), [[0, 1], [0, 1]])


def test_a_tie_goes_to_the_first_class(database):
    model = pb.NaiveBayes().fit({"x": [0.1, 0.3, 0.7, 0.9]}, ["b", "b", "a", "a"])
    frame = pl.DataFrame({"x": [0.5, None, 0.5 - 1e-14, 0.5 - 1e-9]})
    database.check(model, frame)
    assert model.predict(frame).tolist() == ["a", "a", "a", "b"]


@pytest.mark.parametrize("family", ["gaussian", "kernel", "poisson", "lognormal", "multinomial"])
@pytest.mark.parametrize("scale", [1, 1e-120, 1e90])
def test_extreme_values_neither_overflow_nor_underflow(database, family, scale):
    x = np.array([1.0, 2, 4, 5, 9, 14]) * scale
    x -= 1.5 * scale * (family == "gaussian")  # a mean of zero
    model = pb.NaiveBayes(family).fit({"x": x, "y": x[::-1]}, [*"aabbcc"])
    values = [5e-324, 1e-300, 1e-170, 1e-30, 40.0, 1e6, 1e30, 1e100, 3 * scale, float("nan")]
    database.check(model, pl.DataFrame({"x": values, "y": [3.0 * scale] * len(values)}))


def test_timestamps_a_second_apart_keep_their_digits(database):
    x = 1.7e9 + np.array([0.1, 1.2, 2.3, 1.9, 3.4, 4.5])
    model = pb.NaiveBayes().fit({"x": x}, [*"aaabbb"])
    database.check(model, pl.DataFrame({"x": x}))


def test_one_class_and_no_columns_that_matter(database):
    frame = pl.DataFrame({"x": [1.0, 1.0], "y": [*"ab"]})
    database.check(pb.NaiveBayes().fit(frame, ["only", "only"]), frame)
    database.check(pb.NaiveBayes("ignore").fit(frame, [*"ab"]), frame)


def test_more_columns_and_classes_than_one_call_or_sum_may_have(database):
    random = np.random.default_rng(8)
    for n_columns, n_classes in ((1010, 2), (1, 130)):
        frame = pl.DataFrame(random.normal(size=(5 * n_classes, n_columns)), orient="row")
        model = pb.NaiveBayes().fit(frame, np.arange(len(frame)) % n_classes)
        database.check(model, frame[:3])


def test_a_column_of_very_many_levels(database):
    random, x = np.random.default_rng(9), np.arange(20_000)
    model = pb.NaiveBayes("categorical").fit({"x": x}, x % 2, random.random(len(x)))
    database.check(model, pl.DataFrame({"x": random.integers(-999, 21_000, 500)}))


def test_a_thousand_classes_fit_within_every_engines_width(database):
    y = np.arange(3000) % 1000
    frame = pl.DataFrame({"x": np.random.default_rng(0).normal(y)})
    database.check(pb.NaiveBayes().fit(frame, y), frame[::150])


def test_hundreds_of_levels_that_are_floats(database):
    values = np.append(np.arange(-150, 150) / 7, [1e-7, 9e18, 1e22, -3e30])
    frame = pl.DataFrame({"x": values})
    model = pb.NaiveBayes("categorical").fit(frame, np.arange(len(values)) % 3)
    database.check(model, pl.DataFrame({"x": [*values, 0.123, 5e40, None]}))
