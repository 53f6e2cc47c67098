"""A row's answer never depends on the rows beside it."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from served import Service

import plainbayes as pb

pytestmark = pytest.mark.filterwarnings("ignore::plainbayes.DataWarning")

KINDS = [pb.NaiveBayes, pb.TunedNaiveBayes]
GAPS = [None, np.nan, pd.NA, "", " ", "n/k"]
# Some of these are refused, by one model or by all.
VALUES = {
    "amount": [
        *("1,234", "2,5", "1.234", "2.5", "1.234,5", "1,234.5", "$7", "١٢", "1_000", "NA", "999"),
        *(
            3,
            2.5,
            True,
            999,
            Decimal("1.5"),
            np.float32(4),
            timedelta(0, 9),
            np.timedelta64(5, "m"),
        ),
    ],
    "day": [
        *("03/04/2024", "25/04/2024", "04/25/2024", "2024-04-03", "3 Apr 2024", "2024-04-03T10"),
        *(20240403, date(2024, 4, 3), datetime(2024, 3, 4, 5), np.datetime64("2024-04-03"), "soon"),
    ],
    "at": ["14:05", "2:05 PM", time(3, 30), 14.5, "noon"],
    "town": ["Lyon", "LYON", " nice", "Oslo", "?", "007", 7, 7.0, True, b"Lyon"],
    "member": [True, False, "TRUE", "false", 1, 0.0, "null", "maybe"],
    "note": ["good good", "bad", ["good"], ("bad", "bad"), [], 12, "?"],
}
CONTAINERS = [
    list,
    lambda rows: {name: [row[name] for row in rows] for name in VALUES},
    lambda rows: pd.DataFrame(rows, dtype=object),
]


def training_file(folder, separator, mark, dates):
    rng = np.random.default_rng(0)
    lines = [separator.join([*VALUES, "y"])]
    for y in rng.integers(2, size=200):
        leans = y ^ (rng.random(4) < 0.3)
        cells = [
            f"{rng.normal(400 + 500 * y, 500):.2f}".replace(".", mark),
            date(2024, 3 + leans[0], rng.integers(1, 29)).strftime(dates),
            f"{rng.integers(8) + 8 * y}:{rng.integers(60):02}",
            ["Lyon", "Nice", "007"][leans[1] + rng.integers(2)],
            str(bool(leans[2])),
            ["bad ", "good "][leans[3]] * 6,
            "ab"[y],
        ]
        lines.append(separator.join(cells))
    (folder / "rows.csv").write_text("\n".join(lines))
    return pb.scan(folder / "rows.csv", missing=["n/k", "999"])


@pytest.fixture(
    scope="module", params=[(",", ".", "%m/%d/%Y"), (";", ",", "%d/%m/%Y"), (",", ".", "%Y-%m-%d")]
)
def training(request, tmp_path_factory):
    return training_file(tmp_path_factory.mktemp("rows"), *request.param)


@pytest.fixture(scope="module", params=KINDS)
def model(request, training):
    return request.param().fit(training, "y")


@pytest.fixture(scope="module")
def points(tmp_path_factory):
    """A model of decimal points and month-first dates."""
    folder = tmp_path_factory.mktemp("points")
    return pb.NaiveBayes().fit(training_file(folder, ",", ".", "%m/%d/%Y"), "y")


def alone(model, row):
    try:
        return [*model.predict_proba_one(row).values()]
    except pb.DataError:
        return None


any_row = st.fixed_dictionaries({n: st.sampled_from(values + GAPS) for n, values in VALUES.items()})


@settings(max_examples=20)
@given(st.lists(any_row, min_size=2, max_size=8), st.sampled_from(CONTAINERS), st.booleans())
def test_any_row_has_one_answer_alone_and_in_any_batch(model, rows, container, is_long):
    answers = [alone(model, row) for row in rows]
    if None in answers:
        with pytest.raises(pb.DataError):
            model.predict_proba(container(rows))
    rows = [row for row, answer in zip(rows, answers, strict=True) if answer]
    if rows:
        padding = rows[:1] * 1200 if is_long else []  # so that a sample misses the others
        together = model.predict_proba(container(rows + padding))[: len(rows)]
        assert_allclose(together, [*filter(None, answers)], atol=1e-9)


@pytest.mark.parametrize("column", VALUES)
def test_every_value_has_one_answer_beside_all_the_others(model, column):
    rows = [dict.fromkeys(VALUES) | {column: value} for value in VALUES[column] + GAPS]
    rows = [row for row in rows if alone(model, row)]
    assert_allclose(model.predict_proba(rows), [alone(model, row) for row in rows], atol=1e-9)


DOUBTFUL = [{"amount": "1,234", "day": "03/04/2024"}, {"amount": "2,5", "day": "25/04/2024"}]
MEANT = [{"amount": 1234, "day": date(2024, 3, 4)}, {"amount": 2.5, "day": date(2024, 4, 25)}]


def whole(rows):
    return [dict.fromkeys(VALUES, "") | row for row in rows]


@pytest.mark.parametrize(
    "container",
    [list, pd.DataFrame, pl.DataFrame, pl.LazyFrame, lambda r: pl.DataFrame(r).to_arrow()],
)
def test_a_neighbour_does_not_settle_a_notation(points, container):
    assert_allclose(
        points.predict_proba(container(whole(DOUBTFUL))), points.predict_proba(whole(MEANT))
    )


def test_a_file_settles_its_own_notation(points, tmp_path):
    pl.DataFrame(whole(DOUBTFUL)).write_csv(tmp_path / "new.csv")
    meant = [{"amount": 1.234, "day": date(2024, 4, 3)}, MEANT[1]]
    assert_allclose(
        points.predict_proba(pb.scan(tmp_path / "new.csv")), points.predict_proba(whole(meant))
    )


def test_one_client_does_not_change_the_answers_of_another(points, tmp_path):
    points.save(tmp_path / "m")
    service = Service(tmp_path / "m")
    try:
        with ThreadPoolExecutor(8) as clients:
            answers = [chances for [chances] in clients.map(service.chances, DOUBTFUL * 100)]
        assert_allclose(answers, [alone(points, row) for row in MEANT] * 100)
        assert "is not a number" in service.post("/predict", rows=[{"amount": "1_000"}]).text
    finally:
        service.close()


@pytest.mark.parametrize(
    ("trained", "asked"),
    [([1.5, 9], ["1,234", "2,5"]), (["2024-01-31", "2024-02-01"], ["03/04/2024", "25/04/2024"])],
)
def test_a_doubt_that_training_left_open_is_refused_in_any_company(trained, asked):
    model = pb.NaiveBayes().fit({"x": trained}, [0, 1])
    with pytest.raises(pb.CellError, match=r"row 1: .* nothing tells which"):
        model.predict({"x": asked[::-1]})


@pytest.mark.parametrize(("teller", "meant"), [("2,5", [1.234, 2.5]), ("2.5", [1234, 2.5])])
def test_the_first_training_rows_settle_a_notation(teller, meant):
    model = pb.NaiveBayes("gaussian").fit({"x": ["1,234", teller, "3", "900"]}, [0, 1, 0, 1])
    expected = pb.NaiveBayes().fit({"x": [*meant, 3, 900]}, [0, 1, 0, 1])
    assert_allclose(alone(model, {"x": "1,234"}), alone(expected, {"x": meant[0]}))


def test_digits_parted_as_python_parts_them_are_no_number(points, tmp_path):
    rows = whole([{"amount": "1_000"}])
    pl.DataFrame(rows).write_csv(tmp_path / "new.csv")
    for source in rows, pd.DataFrame(rows), pl.DataFrame(rows), pb.scan(tmp_path / "new.csv"):
        with pytest.raises(pb.DataError, match="'1_000' is not a number"):
            points.predict(source)
    with pytest.raises(pb.DataError, match="'1_000' is not a number"):
        points.predict_one(rows[0])
