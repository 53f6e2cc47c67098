"""SQL reads a value as Python does, or stops. It never scores it otherwise."""

import unicodedata
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from databases import ERRORS
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import plainbayes as pb


def trained(tmp_path, values, family=None, **options):
    """Tuned, so that a gap and an unseen value differ. Each value, and a gap, has its class."""
    cells = [*values, ""] * 30
    rows = pl.DataFrame({"x": cells, "y": [f"c{i}" for i in range(len(values) + 1)] * 30})
    rows.write_csv(tmp_path / "rows.csv")
    model = pb.TunedNaiveBayes(family and {"x": family})
    return model.fit(pb.scan(tmp_path / "rows.csv", **options), "y")


def classes(database, model, values, **options):
    """Asserts that the query agrees with Python. None stands for no class being sure."""
    chances = database.check(model, pl.DataFrame({"x": values}), **options)
    return [int(row.argmax()) if row.max() > 0.7 else None for row in chances]


def stops(database, model, value, message):
    database.load(pl.DataFrame({"x": [value]}))
    with pytest.raises(ERRORS, match=message):
        database.run(model.to_sql("rows", database.dialect))


def test_levels_are_tidied_and_matched(database, tmp_path):
    model = trained(tmp_path, ["Paris", "Évry", "北京（朝阳）", "Straße", "서울"], missing=["n/k"])
    asked = {
        0: ["paris", " Paris\t", "PARIS.", "Ｐａｒｉｓ", "\u3000Paris\xa0", "𝐏𝐚𝐫𝐢𝐬\r\n"],
        1: ["évry", "E\u0301VRY"],
        2: ["北京(朝阳)", " 北京（朝阳）"],
        3: ["STRASSE"],
        4: [unicodedata.normalize("NFD", "서울")],
        5: ["", " ", "?", " #N/A ", "n/k", None],
        None: [
            "Lyon",
            "Evry",
            "NA",
            "N/K",
            "上海（浦东）",
            "Москва",
            "é" * 5000,
            "¦",
            "a¦A",
            "...",
        ],
    }
    every = [value for values in asked.values() for value in values]
    assert classes(database, model, every) == [c for c, values in asked.items() for _ in values]


def test_a_spelling_that_two_levels_share_is_neither(database, tmp_path):
    model = trained(tmp_path, ["ab", "AB", "x"])
    assert classes(database, model, [" AB", "ab ", "Ab", "X"]) == [1, 0, None, 2]


def test_codes_that_lost_their_zeros(database, tmp_path):
    model = trained(tmp_path, ["00501", "01", "1200"], missing=["999", "9.5"])
    texts = ["501", "501.0", " 00501", "0501", "1200,00", "12", "999", "-501"]
    assert classes(database, model, texts) == [0, 0, 0, None, 2, None, 3, None]
    assert classes(database, model, [501, 1, 1200, 999, 0]) == [0, 1, 2, 3, None]
    assert classes(database, model, [501.0, 501.5, 999.0, 9.5]) == [0, None, 3, 3]


def test_levels_that_are_numbers(database, tmp_path):
    model = trained(tmp_path, ["2", "2.5", "-10"], "categorical", missing=["999"])
    texts = ["2.0", "2.50", "2,5", "-10.00", "999.0", "20", "-1", "02.0", "2.", "--10"]
    assert classes(database, model, texts) == [0, 1, 1, 2, 3, None, None, 0, 0, None]


def test_codes_whose_zeros_were_lost_before_training(database):
    model = pb.NaiveBayes("categorical").fit({"x": [2134, 10001] * 30}, ["a", "b"] * 30)
    assert classes(database, model, ["02134", "10001", "02135"]) == [0, 1, None]


def test_booleans(database, tmp_path):
    model = trained(tmp_path, ["FALSE", "TRUE"])
    texts = ["TRUE", "true", " False", "1", "0", "1.0", "01", "NA", "null", "maybe", "2"]
    assert classes(database, model, texts) == [1, 1, 0, 1, 0, 1, 1, 2, 2, None, None]
    for values in ([False, True, None], [0, 1, None], [0.0, 1.0, np.nan]):
        assert classes(database, model, values) == [0, 1, 2]


spellings = st.text("aAéÉe\u0301ßsSＡ北 \xa0.,-?001５", max_size=4)


def test_any_spelling_agrees(database):
    @settings(phases=[Phase.generate])
    @given(st.lists(spellings, min_size=2, max_size=30), st.lists(spellings, min_size=60))
    def check(levels, asked):
        model = pb.NaiveBayes("categorical").fit({"x": [*levels, "z"]}, range(len(levels) + 1))
        near = [change(t) for t in levels for change in (str.upper, " {}.".format, "{}.0".format)]
        try:
            database.check(model, pl.DataFrame({"x": asked + near}))
        except ERRORS as error:
            assert database.dialect == "sqlite"
            assert "another spelling" in str(error)

    check()


@pytest.mark.parametrize(
    ("levels", "value"), [(["É", "é"], "E\u0301"), (["Việt", "x"], "Viê\u0323t")]
)
def test_what_takes_nfc_is_read_or_stops(database, tmp_path, levels, value):
    model = trained(tmp_path, levels)
    if database.dialect == "sqlite":
        stops(database, model, value, "Column x: .* another spelling")
    else:
        assert classes(database, model, [value]) == [0]


def test_marks_among_numbers(database, tmp_path):
    model = trained(tmp_path, ["1.5", "2000"], missing=["999", "нет"])
    texts = [
        "1.5",
        "\t2e3\xa0",
        "NA",
        "n/a",
        "?",
        "-",
        "#DIV/0!",
        "999",
        "999.0",
        "Нет",
        "\\N",
        " ",
    ]
    assert classes(database, model, texts) == [0, 1] + [2] * 10
    assert classes(database, model, [2000, 999]) == classes(database, model, [2e3, 999.0]) == [1, 2]
    for value in ("1,5", "2,000", "0x10", "12%", "$5", "1_000"):
        stops(database, model, value, "Column x: .* is not a number such as 1234.5")


def test_numbers_with_a_decimal_comma_and_a_unit(database, tmp_path):
    rows = "".join(f"1,{i} mm;0\n15{i}0,25 mm;1\n" for i in range(10))
    (tmp_path / "rows.csv").write_text("x;y\n" + rows)
    model = pb.NaiveBayes().fit(pb.scan(tmp_path / "rows.csv"), "y")
    assert classes(database, model, ["1,500", "1,5 mm", "1500mm", "NA"]) == [0, 0, 1, None]
    assert classes(database, model, [1.5, 1500.0]) == [0, 1]
    for value in ("1.500", "mm"):
        stops(database, model, value, "is not a number such as 1234,5")


def test_dates_are_iso_or_stop(database, tmp_path):
    model = trained(tmp_path, ["31/03/2024 10:30", "31/03/2024 22:30"], missing=["never"])
    texts = [
        "2024-03-31 10:30",
        "\t2024-03-31T22:30:00.5Z",
        "2024-03-31 22:30:00 UTC",
        "NaT",
        "never",
    ]
    assert classes(database, model, texts) == [0, 1, 1, 2, 2]
    for value in ("2024-03-31 10:30 PM", "2024-03-31 10:30:00pm", "2024-03-31 24:00", "01/04/2024"):
        stops(database, model, value, "Column x: .* is not a date")


@pytest.mark.parametrize("zone", [None, UTC, ZoneInfo("Asia/Kolkata")])
@pytest.mark.parametrize("session", ["UTC", "America/New_York"])
def test_moments_are_levels_in_any_session(database, zone, session):
    if database.dialect == "sqlite":
        pytest.skip("SQLite has no such types")
    database.execute(f"SET TIME ZONE '{session}'")
    if database.dialect == "postgres":
        database.execute("SET DateStyle = German")
    times = [(0, 0), (10, 30), (5, 0), (10, 30, 1, 500_000)]
    moments = [datetime(2024, 3, 1, *time, tzinfo=zone) for time in times]
    for values, kind in (
        (moments, "TIMESTAMP" + "TZ" * bool(zone)),
        ([date(2024, 3, d) for d in (1, 2)], "DATE"),
    ):
        model = pb.NaiveBayes("categorical", alpha=0.01).fit({"x": values}, range(len(values)))
        database.load(pl.DataFrame({"x": values}), types={"x": kind})
        found = database.execute(
            f"SELECT prediction FROM ({model.to_sql('rows', database.dialect)}) AS t ORDER BY place"
        )
        assert [row[0] for row in found.fetchall()] == [*range(len(values))]


def test_a_blank_document_is_missing(text_database, tmp_path):
    (tmp_path / "rows.csv").write_text("x,y\nfree prize now,a\nsee you,b\nyou too,b\n")
    model = pb.NaiveBayes(pb.Text(event="bernoulli"))
    model.fit(pb.scan(tmp_path / "rows.csv", missing=["none"]), "y")
    asked = pl.DataFrame({"x": [None, "", " \n\u3000", " none", "?"]})
    chances = text_database.check(model, asked)[:, 0]
    assert chances[:4] == pytest.approx(1 / 3)
    assert chances[4] != pytest.approx(1 / 3)
