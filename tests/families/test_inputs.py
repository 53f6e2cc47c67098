"""Every registered family works everywhere; one that hides how it reads is refused by name."""

import math
import pickle
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from databases import ERRORS
from new_families import examples
from numpy.testing import assert_allclose

import plainbayes as pb
from plainbayes.base.arrays import frozen
from plainbayes.families import named_families
from plainbayes.families.categorical import Categorical
from plainbayes.families.gaussian import Gaussian
from plainbayes.families.transform import Transform
from plainbayes.report.profiles import Ranking

every_family = pytest.mark.parametrize("name", sorted(named_families()))


def fitted(name, kind=pb.NaiveBayes):
    random, values = np.random.default_rng(0), examples(name)
    y = np.arange(120) % 2
    places = random.binomial(len(values) - 1, 0.3 + 0.4 * y, (2, len(y)))
    places[1] = len(values) - 1 - places[1]
    rows = {c: [None, *(values[i] for i in own[1:])] for c, own in zip("uv", places, strict=True)}
    frame = pl.DataFrame(rows, strict=False)
    return kind(name).fit(frame, y), frame, y


@every_family
@pytest.mark.parametrize("kind", [pb.NaiveBayes, pb.TunedNaiveBayes])
def test_it_saves_explains_and_reports(name, kind, tmp_path):
    model, frame, y = fitted(name, kind)
    model.save(tmp_path / "m")
    expected, row = model.predict_proba(frame), frame.row(5, named=True)
    for again in (pb.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert_allclose(again.predict_proba(frame), expected)
    assert_allclose([*model.predict_proba_one(row).values()], expected[5])
    assert_allclose(model.explain(row).log_joint, model.predict_joint_log_proba(frame[5])[0])
    model.report(tmp_path / "r.html", frame, y)
    assert 'id="column-1"' in (tmp_path / "r.html").read_text("utf-8")


@every_family
def test_its_sql_agrees(name, database):
    model, frame, _ = fitted(name)
    if (name, database.dialect) != ("text", "sqlite"):
        assert database.check(model, frame).std() > 0.01


def test_the_logit_worked_by_hand():
    model = pb.NaiveBayes("logit").fit(
        {"x": [1 / (1 + math.exp(-z)) for z in (-2, 0, 0, 2)]}, [*"aabb"]
    )
    # The logits have means -1 and 1 and variance 1, so the log odds are twice the logit.
    assert model.predict_proba_one({"x": 0.75})["b"] == pytest.approx(9 / 10)
    curve = Ranking(model.model_).entries[0].profiles[0].view()
    assert_allclose(
        curve.log_factors[:, 1], 2 * np.log(curve.values / (1 - curve.values)), atol=1e-9
    )


@pytest.mark.parametrize("value", [0.0, 1.0, 1.5])
def test_a_value_that_the_transform_cannot_take_is_refused(value, database):
    model = fitted("logit")[0]
    for ask in (model.predict_one, lambda row: model.learn_one(row, 0)):
        with pytest.raises(pb.DataError, match="out of range for ln"):
            ask({"u": value})
    database.load(pl.DataFrame({"u": [value], "v": [0.5]}))
    with pytest.raises(ERRORS):
        database.run(model.to_sql("rows", database.dialect))


def test_every_operation_of_a_transform_is_the_same_in_sql(database):
    class Tangled(Gaussian):
        transform = Transform("--x ** 2 / (1 / 3) - (sqrt(abs(x)) - exp(-x) * 2) + (-2) ** 2")

    frame = fitted("gaussian")[1]
    database.check(pb.NaiveBayes(Tangled()).fit(frame, np.arange(120) % 2), frame)


def test_a_formula_that_sql_cannot_follow_is_refused():
    class Periodic(Gaussian):
        transform = Transform("sin(x)")

    with pytest.raises(pb.SettingError, match=r"cannot hold 'sin\(x\)'"):
        pb.NaiveBayes(Periodic()).fit([[1.0]], [0])


@dataclass(frozen=True)
class HiddenLogit(Gaussian):
    identifier = "tests.hidden_logit"

    def transformed(self, tile, names, first_row):
        return frozen(np.log(tile / (1 - tile)))


class Backwards:
    def codes(self, frame, rows, vocabulary, add):
        return super().codes(frame.select([1, 0], frame.names), rows, vocabulary, add)


class Swapped(Backwards, Categorical):
    pass


@pytest.mark.parametrize("family", [HiddenLogit, Swapped])
def test_a_reading_that_is_not_declared_is_refused_by_name(family, tmp_path):
    declared, frame, y = fitted("logit")
    model, streamed = pb.NaiveBayes(family()).fit(frame, y), pb.NaiveBayes(family())
    for row, label in zip(frame.to_dicts(), y, strict=True):
        streamed.learn_one(row, label)
    answers = [[*streamed.predict_proba_one(row).values()] for row in frame.to_dicts()]
    assert_allclose(answers, model.predict_proba(frame), atol=1e-12)
    for export in (lambda: model.to_sql("rows"), lambda: model.report(tmp_path / "r.html")):
        with pytest.raises(pb.ExportError, match=family.__name__):
            export()
    assert not (tmp_path / "r.html").exists()
    if family is HiddenLogit:
        assert_allclose(answers, declared.predict_proba(frame), atol=1e-12)
