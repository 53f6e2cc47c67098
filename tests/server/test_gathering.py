import asyncio
import json

import pytest
from every_family import FAMILIES, ROWS, of_every_family
from numpy.testing import assert_allclose

import plainbayes as pb
from plainbayes.server.answers import Gatherer
from plainbayes.server.messages import PredictRequest

# Values of every type meet in each column.
ODD_ROWS = [
    {"note": "very good", "colour": "red", "size": 2, "day": "2024-01-08"},
    {"note": ["very", "bad"], "colour": 1, "size": "4.5", "owns": True},
    {"note": 12, "colour": True, "size": None, "day": "2024-01-02T10:00:00+08:00"},
    {"note": "", "colour": 1.5, "size": "", "owns": 0, "hits": 2},
    {"note": None, "colour": "", "size": True},
]


def together(models, requests):
    async def ask():
        gatherer = Gatherer()
        return await asyncio.gather(*map(gatherer.answer, [m.model_ for m in models], requests))

    return [body and json.loads(body)["predictions"] for body in asyncio.run(ask())]


@pytest.mark.parametrize("tuned", [False, True])
def test_an_answer_does_not_depend_on_its_company(tuned):
    model = of_every_family()
    if tuned:
        many = {name: values * 10 for name, values in ROWS.items()}
        model = pb.TunedNaiveBayes(FAMILIES).fit(many, ["yes", "yes", "no", "no"] * 10)
    requests = [PredictRequest(rows=[row]) for row in ODD_ROWS * 15]
    requests.insert(1, PredictRequest(rows=ODD_ROWS, loss={"wait": 1}))
    found = together([model] * len(requests), requests)
    for request, answers in zip(requests, found, strict=True):
        for row, answer in zip(request.rows, answers, strict=True):
            expected = model.predict_proba_one(row)
            assert_allclose([*answer["probabilities"].values()], [*expected.values()])
            assert ("decision" in answer) == bool(request.loss)


def test_a_bad_request_sends_its_group_to_ask_alone(posts):
    requests = [PredictRequest(rows=["hi"]), PredictRequest(rows=[{"txt": "hi"}])]
    assert together([posts] * 2, requests) == [None, None]


def test_a_new_model_starts_a_new_group(posts):
    other = pb.NaiveBayes().fit(["hi"], ["other"])
    found = together([posts, other, posts], [PredictRequest(rows=["free"])] * 3)
    assert [answer["prediction"] for [answer] in found] == ["spam", "other", "spam"]
