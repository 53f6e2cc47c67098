"""A tuned model that is stopped in the middle of a batch keeps a true account of what it holds."""

import pytest

import plainbayes as pb
from plainbayes.model import scoring


def test_the_rows_that_it_kept_count_in_its_prior_and_as_an_update(monkeypatch, tmp_path):
    path = tmp_path / "model.pbayes"
    model = pb.TunedNaiveBayes().fit({"c": ["a", "b"] * 100}, [0, 1] * 100)
    model.save(path)
    stale, judge = pb.load(path), scoring.counted_evidence

    def interrupted(*arguments):
        if model.class_count_[0] > 1000:
            raise KeyboardInterrupt
        return judge(*arguments)

    model.predict_proba_one({})
    monkeypatch.setattr(scoring, "counted_evidence", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit({"c": ["a"] * 20_000}, [0] * 20_000)
    model.save(path)
    assert 1000 < model.class_count_[0] < 20_000
    assert model.predict_proba_one({}) == pytest.approx(pb.load(path).predict_proba_one({}))
    with pytest.raises(pb.ModelFileError):
        stale.save(path)
