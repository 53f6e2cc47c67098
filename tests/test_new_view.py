"""Two views that only this file knows, which reasons, the report and SQL serve as they are."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import plainbayes as pb
from plainbayes.families.moment_family import MomentFamily
from plainbayes.tables.table import NUMBERS, Table
from plainbayes.tuned.table_family import TunedColumns


@dataclass
class GapTable(Table):
    """The second number less the first lies near each class's usual gap, as in Cauchy's curve."""

    means: np.ndarray  # (classes, 2)

    def by_column(self, on, block):
        usual = self.means.mean(axis=0)[:, None]
        first, second = on.let(on.if_missing(block.T, usual, block.T))
        surprise = second - first - np.diff(self.means)
        yield [0, 1], on.log(1 + surprise**2) * -0.5  # a half for each column


@dataclass(frozen=True)
class Gap(MomentFamily):
    identifier = "tests.gap"
    name = "gap"

    def table(self, tally, smoothing, earlier=None):
        return GapTable(tally.summary().mean)

    def evidence_learned(self, fitted):
        """As if every row lay at its class's means."""
        [(_, half)] = fitted.table.by_column(NUMBERS, fitted.table.means)
        return np.tile(half @ fitted.tally.summary().weight[:, 0], (2, 1))


@dataclass
class Agreement(Table):
    """In a tuned table: the second class gains where two numbers lie in bins of the same rank."""

    ranks: np.ndarray  # by key

    def by_column(self, on, block):
        first, second = on.pick(self.ranks, block[:2])
        yield [0, 1], on.if_above(on.abs(first - second), 0.25, 0.0, np.array([[0], [1.5]]))

    def summed(self, sums):
        pass


def with_a_gap():
    rows = pl.DataFrame({"sent": [0.0, 2, 0, 2], "paid": [1.0, 3, 4, 6]})
    return pb.NaiveBayes(Gap()).fit(rows, ["prompt", "prompt", "late", "late"])


def add_agreement(monkeypatch):
    original = TunedColumns.table

    def table(family, *arguments):
        found = original(family, *arguments)
        ranks = [np.linspace(0, 1, feature.n_bins) for feature in family.features]
        found.views.append(Agreement(np.concatenate(ranks)))
        return found

    monkeypatch.setattr(TunedColumns, "table", table)


def tuned():
    random = np.random.default_rng(0)
    sent, paid = random.uniform(0, 6, (2, 600))
    labels = np.where(sent + paid + random.normal(size=600) > 6, "late", "prompt")
    return pb.TunedNaiveBayes().fit({"sent": sent, "paid": paid}, labels)


@pytest.fixture(params=["plain", "tuned"])
def model(request, monkeypatch):
    add_agreement(monkeypatch)
    return with_a_gap() if request.param == "plain" else tuned()


ASKED = pl.DataFrame({"sent": [5.0, 1, None, 3, 0.5], "paid": [6.0, 5, 2, None, 0.5]})


def test_the_gap_worked_by_hand():
    # The usual gaps are 4 days and 1. A gap of 1 is 3 from the first, and 0 from the second.
    late, prompt = 1 / (1 + 3**2), 1 / (1 + 0**2)
    chances = with_a_gap().predict_proba_one({"sent": 5, "paid": 6})
    assert chances["late"] == pytest.approx(late / (late + prompt))


def test_the_tuned_table_gains_the_view(monkeypatch):
    model = tuned()
    before = model.predict_joint_log_proba(ASKED[:2])
    add_agreement(monkeypatch)
    after = pb.merge([model]).predict_joint_log_proba(ASKED[:2])  # a copy builds its table anew
    assert_allclose(after - before, [[0, 2 * 1.5], [0, 0]], atol=1e-9)


def test_contributions_and_explanations_add_up(model):
    joints = model.predict_joint_log_proba(ASKED)
    assert_allclose(model.expected_score_ + model.contributions(ASKED).sum(axis=1), joints)
    for row, expected in zip(ASKED.to_dicts(), joints, strict=True):
        assert_allclose(model.explain(row).log_joint, expected, atol=1e-9)


def test_reasons_name_its_columns():
    assert with_a_gap().reasons(ASKED[:2], 2).tolist() == [
        ["sent = 5", "paid = 6"],
        ["sent = 1", "paid = 5"],
    ]


def test_sql_agrees_on_probabilities_and_contributions(model, database):
    database.check(model, ASKED)
    _, rows = database.run(model.to_sql("rows", database.dialect, contributions=True))
    found = np.array([row[-4:] for row in rows], float).reshape(-1, 2, 2)
    assert_allclose(found, model.contributions(ASKED), atol=1e-9)


def test_the_report_draws_its_columns(model, tmp_path):
    model.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert sorted(re.findall(r"<h3>(sent|paid) ", page)) == ["paid", "sent"]
    assert page.count('<path class="line') == 2
