import pytest

import plainbayes as pb

ROWS = [
    {"grade": "a", "amount": 1000},
    {"grade": "a", "amount": "20000"},
    {"grade": "b", "amount": 1000},
]


@pytest.fixture
def lender(service):
    """P(bad) is 1/20 and 1/2 for the two grades."""
    rows = {"grade": list("aabb"), "risk": ["good", "bad"] * 2}
    pb.NaiveBayes(alpha=0).fit(rows, "risk", [19, 1, 1, 1]).save(service.path)
    return service


@pytest.mark.parametrize("copies", [1, 6000])
@pytest.mark.parametrize("as_array", [False, True])
def test_costs_by_row_and_reasons(lender, as_array, copies):
    rows = [{"grade": row["grade"]} for row in ROWS] if as_array else ROWS
    cost = [1000, 20_000, 1000] * copies if as_array else "amount"
    loss = {"lend": {"bad": cost, "good": 0}, "refuse": {"bad": 0, "good": 400}}
    answers = lender.post("/predict", rows=rows * copies, loss=loss, reasons=2).json()[
        "predictions"
    ]
    assert [(a["decision"], round(a["risk"]), a["reasons"]) for a in answers] == copies * [
        ("lend", 50, ["grade = a"]),
        ("refuse", 380, []),
        ("refuse", 200, ["grade = b"]),
    ]
    small = lender.post("/predict", rows=rows * copies, loss=loss).json()["predictions"]
    assert small[-2]["decision"] == "refuse" and "reasons" not in small[0]


def test_a_missing_cost_is_refused_with_its_row_and_column(lender):
    refused = lender.post("/predict", rows=[*ROWS, {"grade": "a"}], loss={"lend": "amount"})
    assert refused.status_code == 422
    assert refused.json()["column"] == "amount" and "row 3" in refused.json()["detail"]
    assert lender.post("/predict", rows=ROWS).status_code == 422  # no loss names the column
