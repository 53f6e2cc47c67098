"""Spellings of a new level or class are learned alike one at a time and in a batch."""

import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from served import Service

import plainbayes as pb
from plainbayes import limits

pytestmark = pytest.mark.filterwarnings("ignore::plainbayes.DataWarning")

TOWNS = ["Lyon", "PARIS", "LYON", " lyon", "Oslo", "OSLO."]
LABELS = ["a", "b", "a", "a", "b", "b"]
ASKED = {"town": ["Lyon", "LYON", "lYoN", "Paris", "oslo"]}


def fitted():
    return pb.NaiveBayes().fit({"town": ["Paris", "Nice", "Paris"]}, ["a", "b", "b"])


def one_by_one(towns, labels):
    model = fitted()
    for town, label in zip(towns, labels, strict=True):
        model.learn_one({"town": town}, label)
    return model


def test_the_first_spelling_of_a_new_level_stands_for_the_others():
    meant = fitted().partial_fit(
        {"town": ["Lyon", "Paris", "Lyon", "Lyon", "Oslo", "Oslo"]}, LABELS
    )
    assert_allclose(one_by_one(TOWNS, LABELS).predict_proba(ASKED), meant.predict_proba(ASKED))


@pytest.mark.parametrize("container", [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame])
def test_a_batch_learns_and_forgets_levels_as_single_rows_do(container):
    rows = container({"town": TOWNS, "y": LABELS})
    model, expected = fitted().partial_fit(rows, "y"), one_by_one(TOWNS, LABELS)
    assert_allclose(model.predict_proba(ASKED), expected.predict_proba(ASKED))
    assert_allclose(model.forget(rows, "y").predict_proba(ASKED), fitted().predict_proba(ASKED))


def test_the_pieces_of_a_file_agree_on_a_spelling(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PIECE_BYTES", 1000)
    rows = pl.DataFrame({"town": ["Lyon"] * 400 + ["LYON"] * 400, "y": ["a"] * 500 + ["b"] * 300})
    rows.write_csv(tmp_path / "rows.csv")
    model = fitted().partial_fit(pb.scan(tmp_path / "rows.csv"), "y")
    assert_allclose(model.predict_proba(ASKED), one_by_one(*rows).predict_proba(ASKED))


def test_the_service_learns_levels_as_single_rows_do(tmp_path):
    fitted().save(tmp_path / "m")
    service = Service(tmp_path / "m")
    try:
        service.update("/learn", [{"town": town} for town in TOWNS], LABELS).raise_for_status()
        chances = service.chances(*({"town": town} for town in ASKED["town"]))
    finally:
        service.close()
    assert_allclose(chances, one_by_one(TOWNS, LABELS).predict_proba(ASKED))


def test_a_new_class_goes_by_its_first_spelling():
    towns, labels = ["Nice"] * 3, ["eggs", "EGGS", "A"]
    for model in one_by_one(towns, labels), fitted().partial_fit({"town": towns}, labels):
        assert model.classes_.tolist() == ["a", "b", "eggs"]
        assert model.class_count_.tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    "codes", [["1", "1.0", "01"], ["01", "1", "1.0"], ["Oslo", "OSLO", "oslo"]]
)
def test_a_batch_of_near_spellings_can_be_forgotten(codes):
    model = fitted().partial_fit({"town": codes}, ["a"] * 3).forget({"town": codes}, ["a"] * 3)
    assert_allclose(model.predict_proba(ASKED), fitted().predict_proba(ASKED))
