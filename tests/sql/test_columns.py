"""Names, types and values as databases really hold them."""

from datetime import date, datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from databases import ERRORS
from numpy.testing import assert_allclose

import plainbayes as pb

AWKWARD = [
    "it's", 'say "hi"', "back\\slash", "end\\", "\\'; DROP TABLE rows; --", "%s ? :x $1 {x}",
    "/* */", "名字", "😀", " padded ", "no\u00a0break", "select", "a.b", "$$", "[x]", "`x`",
]  # fmt: skip


def one_class_each(values, family="categorical"):
    """A model in which every value has its own answer."""
    return pb.NaiveBayes(family).fit(pl.DataFrame({"x": values}), np.arange(len(values)))


@pytest.mark.parametrize("more", [[], ["two\n  lines", "a\rb"], ["__SENTINEL__LB__"]])
def test_names_levels_and_labels_stay_text(database, more):
    texts = AWKWARD + more
    frame = pl.DataFrame({name: np.roll(texts, i).tolist() for i, name in enumerate(texts)})
    model = pb.NaiveBayes("categorical").fit(frame, texts)
    database.check(model, frame, table='my "rows".\\\'')
    database.check(pb.NaiveBayes("gaussian").fit(dict.fromkeys(texts, (1, 2)), [0, 1]),
                   pl.DataFrame(dict.fromkeys(texts, (1.4, None))))  # fmt: skip


@pytest.mark.parametrize(
    "values",
    [
        [1, -2, 0, 2**62 + 1, 2**62],
        [1.0, -0.0, 0.3, 0.1 + 0.2, 1e-5, -2.5e-7, 1e15, 2.0**60, 1e22, 123456.789],
        pl.Series([0.2, 3, 1.5, 123456792], dtype=pl.Float32),
        [True, False],
        ["a", "A", "é", "1", "01", "1.0", "True", "NaN", "null"],
        [date(2024, 1, 31), date(1999, 12, 1)],
    ],
    ids=["integers", "doubles", "floats", "booleans", "strings", "dates"],
)
def test_levels_of_each_type(database, values):
    values = pl.Series(values)
    if database.dialect == "sqlite" and values.dtype == pl.Float32:
        values = values.cast(pl.Float64)  # it has no other kind
    frame = pl.DataFrame({"x": values.extend_constant(None, 1)})
    chances = database.check(one_class_each(values), frame)
    assert chances[:-1].argmax(axis=1).tolist() == list(range(len(values)))


@pytest.mark.parametrize(
    "asked", [[2, 7, None], [2.0, 2.5, 2.6, np.nan], ["2", "2.0", "2.5", ""]], ids=str
)
def test_a_level_is_the_same_in_any_type_and_missing_differs_from_unseen(database, asked):
    x = ["2", "2.5", "3", None] * 50
    model = pb.TunedNaiveBayes("categorical").fit({"x": x}, [0, 1, 2, 3] * 50)
    database.check(model, pl.DataFrame({"x": asked}))


def test_decimals_and_midnights_are_levels_too(database):
    if database.dialect == "sqlite":
        pytest.skip("SQLite has neither type")
    for values in (
        [Decimal("2.00"), Decimal("2.50"), Decimal(10**20)],
        [datetime(2024, 1, 1), datetime(2024, 1, 1, 10, 30)],
    ):
        database.check(one_class_each(values), pl.DataFrame({"x": values}))


@pytest.mark.parametrize("levels", [["No", "Yes"], ["false", "true"], [0, 1]])
def test_a_boolean_column_finds_a_model_s_two_words_for_it(database, levels):
    frame = pl.DataFrame({"x": [False, True]})
    database.check(one_class_each(levels), frame, asked={"x": levels})


def test_a_collation_does_not_join_levels_or_words(database):
    if database.dialect == "postgres":
        database.execute(
            "CREATE COLLATION pg_temp.nocase "
            "(provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
        )
    kind = "TEXT COLLATE " + "pg_temp." * (database.dialect == "postgres") + "nocase"
    frame = pl.DataFrame({"x": ["a", "A", "b", "B", "É", "é", "e", "Z"]})
    database.check(one_class_each(["a", "B", "b", "é", "z"]), frame, types={"x": kind})
    many = [*"aBbéz|;=", "a=1;B", *map(str, range(30))]  # too many to try one by one
    asked = pl.DataFrame({"x": [*many, *(a + b for a in "aAÉZ;" for b in ["", *"=;|", "=1;b"])]})
    database.check(one_class_each(many), asked, types={"x": kind})
    if database.dialect != "sqlite":
        database.check(one_class_each(["a", "é", "b"], "text"), frame, types={"x": kind})


@pytest.mark.parametrize(
    "values",
    [
        [1, 0, None], [True, False, None], [" 1.5 ", "", "1e-1", "NaN", "-2"],
        pl.Series([0.2, np.nan], dtype=pl.Float32),
    ],
    ids=["integers", "booleans", "strings", "floats"],
)  # fmt: skip
def test_numbers_of_each_type(database, values):
    model = pb.NaiveBayes().fit({"x": [0, 0.3, 0.2, 1.0]}, [*"aabb"])
    database.check(model, pl.DataFrame({"x": values}))


def test_dates_in_text_keep_their_own_clock(database):
    texts = [
        "2024-03-31", "2024-03-31T23:30:00-08:00", "2024-04-01 05:10+02:00",
        " 1969-12-31T23:59:59.9999Z ", "2023-07-04T10:00", "", None,
    ]  # fmt: skip
    database.check(one_class_each(texts[:5], "date"), pl.DataFrame({"x": texts}))


@pytest.mark.parametrize(
    ("family", "good", "bad", "message"),
    [
        ("gaussian", 1.0, np.inf, "Column x: .* too large"),
        ("gaussian", 1.0, "12 kg", "12 kg"),
        ("kernel", 1.0, -1e101, "Column x: .* too large"),
        ("lognormal", 1.0, 0.0, "Column x: 0.* has no logarithm"),
        ("poisson", 1, -1, "Column x: -1.* no Poisson count"),
        ("multinomial", 1, -1, "Column x: -1.* is no count"),
        ("date", "2024-01-01", "03/04/2024", "Column x: 03/04/2024 is not a date"),
        ("date", "2024-01-01", "2024-13-01", "2024-13-01"),
        ("date", "2024-01-01", "2023-02-30", "2023-02-30"),
    ],
)
def test_a_value_that_predict_refuses_stops_the_query(database, family, good, bad, message):
    other = "2024-02-02" if family == "date" else 3 * good
    model = pb.NaiveBayes(family).fit({"x": [good, other], "y": [other, good]}, [0, 1])
    frame = pl.DataFrame({"x": [bad], "y": [good]})
    with pytest.raises(pb.CellError):
        model.predict(frame)
    database.load(frame)
    with pytest.raises(ERRORS, match=message):
        database.run(model.to_sql("rows", database.dialect))


def test_a_column_that_the_table_lacks_is_an_error(database):
    database.load(pl.DataFrame({"other": ["x"]}))
    with pytest.raises(ERRORS, match="x"):
        database.run(one_class_each(["x", "y"]).to_sql("rows", database.dialect))


def test_a_view_keeps_its_rows_and_the_query_nests(database):
    frame = pl.DataFrame({"value": [3, 1, 1, 2], "colour": ["b", "a", "a", None]})
    database.load(frame)
    database.execute("CREATE TEMP VIEW seen AS SELECT * FROM rows")
    place = {"postgres": "pg_temp"}.get(database.dialect, "temp")
    query = one_class_each(["a", "b"]).to_sql(f"{place}.seen", database.dialect, {"x": "colour"})
    _, rows = database.run(query)
    assert [row[:3] for row in rows] == [(3, "b", 1), (1, "a", 0), (1, "a", 0), (2, None, 0)]
    summed = database.execute(f"SELECT SUM(p_0) FROM ({query}) AS scored WHERE prediction = 0")
    assert_allclose(summed.fetchall(), [[2 / 3 + 2 / 3 + 1 / 2]])
    database.execute("DELETE FROM rows")
    assert database.run(query)[1] == []


def test_a_session_s_settings_change_no_answer(database):
    model, frame = one_class_each(["a\\", "b'\\'"]), pl.DataFrame({"x": ["a\\", "b'\\'"]})
    if database.dialect == "duckdb":
        database.execute("SET default_collation = 'nocase'")
        database.check(model, pl.DataFrame({"x": ["a\\", "A\\"]}))
        return
    if database.dialect == "postgres":
        database.execute("SET standard_conforming_strings = off; SET DateStyle = 'SQL, DMY'")
        database.check(model, frame)
        days = [date(2024, 3, 4), date(2024, 4, 3)]
        database.check(one_class_each(days, "date"), pl.DataFrame({"x": days}))
    postgres = database.dialect == "postgres"
    database.execute("SET extra_float_digits = 0" if postgres else "PRAGMA encoding = 'UTF-16'")
    with pytest.raises(ERRORS, match="extra_float_digits" if postgres else "UTF-8"):
        database.check(model, frame)
