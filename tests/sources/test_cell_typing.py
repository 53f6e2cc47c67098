from datetime import datetime

import pytest

from plainbayes import DataError


@pytest.fixture
def column(read):
    """What some cells become."""

    def typed(cells, separator="\t", **flags):
        return read(f"x{separator}y\n" + "".join(f"{c}{separator}a\n" for c in cells), **flags)["x"]

    return typed


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12", "1,000"], [1234.5, 12, 1000]),
        (["1.234,5", "12", "1.000"], [1234.5, 12, 1000]),
        (["1\u202f234,5", "0,125"], [1234.5, 0.125]),
        (["1,234,567", "12,34,567", "1'000"], [1234567, 1234567, 1000]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["−1", "(2)", "3-", "４．５", "1E3"], [-1, -2, -3, 4.5, 1000]),
        (["$5", "-$6.50", "7 €"], [5, -6.5, 7]),
        (["50%", "2.5 %"], [0.5, 0.025]),
        ([f"{n} mm" for n in range(20)], list(range(20))),
        (["1", "NA", "?", "n/a", "#DIV/0!", " "], [1, None, None, None, None, None]),
        (["00501", "10001"], ["00501", "10001"]),
        (["12345678901234567", "12345678901234568"], ["12345678901234567", "12345678901234568"]),
        (["NA", "US", "?", "none"], ["NA", "US", None, "none"]),
        (["2", "3", "4", "5more"] * 5, ["2", "3", "4", "5more"] * 5),
        (["TRUE", "false", "True", "NA"], ["True", "False", "True", None]),
    ],
)
def test_cells_are_read_as_they_were_meant(column, cells, values):
    assert column(cells) == values


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-25", "2024/3/25", "25/03/2024", "3/25/24", "25.03.2024", "25-Mar-24"),
        *("March 25th, 2024", "Mon, 25 Mar 2024", "2024年3月25日", "2024-03-25T00:00:00.000+05:30"),
        *("3/25/2024 12:00 AM", "2024-03-25 00:00:00 UTC"),
    ],
)
def test_usual_spellings_of_a_date(column, cell):
    assert column([cell]) == [datetime(2024, 3, 25)]


def test_eight_digits_are_a_date_only_among_dates(column):
    assert column(["20240325", "2024-03-25"] * 3) == [datetime(2024, 3, 25)] * 6
    assert column(["20240325", "NA"]) == [20240325, None]


def test_one_date_tells_the_order_of_all(column):
    assert column(["03/04/2024 1:30 PM", "25/04/2024"])[0] == datetime(2024, 4, 3, 13, 30)
    assert column(["03/04/2024", "04/25/2024"])[0] == datetime(2024, 3, 4)


@pytest.mark.parametrize(
    ("cell", "separator", "flag", "choice", "value"),
    [
        ("1,234", "\t", "decimal", "comma", 1.234),
        ("1,234", ";", "decimal", "point", 1234),
        ("1.234", ";", "decimal", "comma", 1234),
        ("03/04/2024", ",", "dates", "day-first", datetime(2024, 4, 3)),
        ("03/04/2024", ",", "dates", "month-first", datetime(2024, 3, 4)),
    ],
)
def test_what_is_ambiguous_names_the_flag_that_settles_it(
    column, cell, separator, flag, choice, value
):
    with pytest.raises(DataError, match=f"line 2, column 'x'.*--{flag} {choice}"):
        column([cell], separator)
    assert column([cell], separator, **{flag: choice}) == [value]


def test_another_column_tells_the_decimal_mark(read):
    assert read("x;z;y\n1.234;2,5;a\n")["x"] == [1234]
    assert read('x,z,y\n"1,234",2.5,a\n')["x"] == [1234]


def test_a_late_row_tells_how_to_read_the_first(column, small_pieces):
    assert column(["1,234"] * 2000 + ["2,5"])[0] == 1.234
    assert column(["03/04/2024"] * 2000 + ["25/04/2024"])[0] == datetime(2024, 4, 3)
    assert column(["10001"] * 2000 + ["00501"])[::2000] == ["10001", "00501"]
    assert column(["NA"] * 2000 + ["US"])[0] == "NA"
    assert column(["NA"] * 2000 + ["7"])[::2000] == [None, 7]
    assert column(["4"] * 2000 + ["5more"] * 2000)[::2000] == ["4", "5more"]


@pytest.mark.parametrize("rows", [10, 3000])
@pytest.mark.parametrize(
    ("usual", "odd"), [("1.5", "1.5O"), ("1.5", "2,5"), ("2024-01-31", "soon")]
)
def test_one_odd_cell_is_named_by_its_line(column, small_pieces, rows, usual, odd):
    with pytest.raises(DataError, match=f"data.csv, line {rows + 2}, column 'x': '{odd}' is not"):
        column([usual] * rows + [odd])


def test_a_word_for_missing_can_be_named(column):
    cells = [*map(str, range(30)), *["unknown"] * 20]
    with pytest.raises(DataError, match="--missing"):
        column(cells)
    assert column(cells, missing=["unknown", "29"])[28:31] == [28, None, None]


def test_a_given_family_decides_the_type(column):
    assert column(["007", "8"], families={"X": "gaussian"}) == [7, 8]
    assert column(["1.0", "1", "1.10"], families={"x": "categorical"}) == ["1", "1", "1.10"]


@pytest.fixture
def labels(read):
    return lambda cells, **flags: read("x,y\n" + "".join(f"1,{c}\n" for c in cells), **flags)["y"]


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["-1", "+1", "1.0", "NA", "", "１"], [-1, 1, 1, 1]),
        (["TRUE", "false"], [True, False]),
        (["01", "1"], ["01", "1"]),
        (["NA", " EU ", "?"], ["NA", "EU"]),
        (["0.5", "1"] * 5, ["0.5", "1"] * 5),
        (["1"] * 2000 + ["other"], ["1"] * 2000 + ["other"]),
    ],
)
def test_labels_are_typed(labels, small_pieces, cells, classes):
    assert list(map(repr, labels(cells))) == list(map(repr, classes))


def test_labels_that_differ_in_case_need_a_flag(labels):
    with pytest.raises(DataError, match=r"'Yes' and 'yes'.*--label-case"):
        labels(["Yes", "no", "yes"])
    assert labels(["Yes", "no", "yes"], label_case="merge") == ["Yes", "no", "Yes"]
    assert labels(["Yes", "no", "yes"], label_case="keep") == ["Yes", "no", "yes"]


@pytest.mark.parametrize(
    "cells",
    [["9.99", "12.5", "3"], [f"C{n}" for n in range(30)], [1000 * (n % 70) for n in range(130)]],
)
def test_a_price_or_an_identifier_is_no_label(labels, cells):
    with pytest.raises(DataError, match="no class label"):
        labels(cells)
    assert len(labels(cells, families={"y": "categorical"})) == len(cells)
