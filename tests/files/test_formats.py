import json
from collections import Counter
from datetime import datetime
from pathlib import Path

import openpyxl
import polars as pl
import pytest

from plainbayes import DataError


def workbook(name="data.xlsx", **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)
    return name


def test_excel_keeps_codes_digits_dates_and_late_text(read):
    day = datetime(2024, 3, 4, 5, 6)
    rows = [[None, "00501", 1.23456789e-12, day, 2, 1]] * 1100 + [
        [None, "7", "2", day, "more", 0]
    ] * 99
    name = workbook(
        notes=[["Read me"]], data=[["Title"], [], [None, "zip", "x", "day", "doors", "Y"], *rows]
    )
    table = read(None, name)
    assert [values[0] for values in table.values()] == ["00501", 1.23456789e-12, day, "2", 1]
    assert [values[-1] for values in table.values()] == ["7", 2, day, "more", 0]


def test_excel_names_the_sheet_and_row_of_an_odd_cell(read):
    name = workbook(a=[["x", "y"], [1, "u"]], b=[[], ["x", "y"], *[[1, "u"]] * 9, ["l", "u"]])
    assert read(None, name) == {"x": [1], "y": ["u"]}
    with pytest.raises(DataError, match="sheet 'b', row 12, column 'x'"):
        read(None, name, sheet="b")
    with pytest.raises(DataError, match="Its sheets are"):
        read(None, name, sheet="c")


@pytest.mark.parametrize("kept", [1, 100])
def test_json_lines_with_late_keys_nesting_and_nan(read, small_pieces, monkeypatch, kept):
    monkeypatch.setattr("plainbayes.files.records._MOST_KEPT_PIECES", kept)
    rows = [{"x": 1, "y": "a"}] * 500 + [
        {"x": float("nan"), "y": "b"},
        {"x": "2.5", "y": "b", "u": {"age": 3}},
    ]
    table = read("\n".join(map(json.dumps, rows)), "data.jsonl")
    assert (table["x"][-3:], table["u.age"][-2:], len(table["y"])) == (
        [1, None, 2.5],
        [None, 3],
        502,
    )


def test_a_json_array_and_token_lists(read):
    rows = [{"words": ["很", "好"], "y": True}, {"words": ["差"], "y": False}]
    expected = {"words": [["很", "好"], ["差"]], "y": [True, False]}
    assert read(json.dumps(rows, indent=1), "data.json") == expected
    assert read("\n".join(map(json.dumps, rows)), "data") == expected


def test_parquet_keeps_its_types(read):
    pl.DataFrame({"zip": ["10001", "2"], "x": [1, 2], "y": [1.0, None]}).write_parquet(
        "a[1].parquet"
    )
    assert read(None, "a[1].parquet") == {"zip": ["10001"], "x": [1], "y": [1]}


def test_arff(read):
    text = (
        "% comment\n@RELATION r\n@attribute 'a b' {1,2}\n@attribute n real\n@attribute s string\n"
        "@attribute d date 'yyyy-MM-dd'\n@attribute y {u,v}\n@data\n1,?,'x, z',2024-03-04,u\n"
    )
    table = read(text, "data.txt")
    assert table == {
        "a b": ["1"],
        "n": [None],
        "s": ["x, z"],
        "d": [datetime(2024, 3, 4)],
        "y": ["u"],
    }


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"x": 1, "y": 1}\n\n{"x": 1,\n', "line 3, is not JSON"),
        ("a.jsonl", '{"x": 1, "y": 1}\n[1]\n', "line 2, is not an object"),
        ("a.parquet", b"PAR1 cut short", "not Parquet, or is damaged"),
        ("a.xlsx", b"PK\x03\x04 cut short", "not a workbook, or is damaged"),
        ("a.arff", "@relation r\n@attribute y {u}\n@data\nv\n", "line 4"),
    ],
)
def test_a_damaged_file_is_named(read, name, content, message):
    with pytest.raises(DataError, match=message):
        read(content, name)


def test_files_and_globs_are_one_table(read, save):
    save("x,z,y\n1,u,a\n", "parts/1.csv")
    save("Y;Z;X\nb;v;2,5\n", "parts/2.csv")
    save('{"x": 3, "y": "a"}', "parts/3.jsonl")
    save("", "parts/_SUCCESS")
    expected = {"x": [1, 2.5, 3], "z": ["u", "v", None], "y": ["a", "b", "a"]}
    assert read(None, "parts/[0-9]*") == read(None, "parts") == expected
    save("x,y\n1,a\n", "parts/4.csv")
    with pytest.raises(DataError, match=r"4\.csv has no column 'z'"):
        read(None, "parts")


def test_a_folder_of_classes_and_a_file_of_lines(run, save, train, predict):
    save("free prize", "mail/spam/1.txt")
    save("gagné un café très cher".encode("cp1252"), "mail/spam/2.txt")
    save("see you, at lunch", "mail/ham/2024/3")
    save(b"\0\0\1", "mail/ham/.DS_Store")
    assert "Learned 3 rows in 2 classes" in train("mail").err
    assert predict("mail", "--keep", "file")["file", "prediction"].rows() == [
        (str(Path("mail/ham/2024/3")), "ham"),
        (str(Path("mail/spam/1.txt")), "spam"),
        (str(Path("mail/spam/2.txt")), "spam"),
    ]
    lines = '"lunch, you, see\n\ntext\ncafé\n'
    for table in (predict(save(lines, "new.txt")), predict("-", stdin=lines.encode())):
        assert table["prediction"].to_list() == ["ham", "spam", "spam", "spam"]
    assert "no column 'text'" in run("predict", "m", "-", stdin=b"id,message\n1,hi there\n").err


@pytest.mark.parametrize(
    ("name", "flags", "rows", "families"),
    [
        ("adult_head.data", ["last", "--no-header"], 500, {"gaussian": 6, "categorical": 8}),
        ("bank_semicolon_head.csv", ["y"], 700, {"gaussian": 10, "categorical": 10}),
        ("car.xlsx", ["class"], 1728, {"ignore": 1, "categorical": 6}),
        ("sms_tab_head.tsv", ["1", "--no-header"], 500, {"text": 1}),
        ("spam_latin1_head.csv", ["v1"], 699, {"text": 1}),
        ("vote.arff", ["Class"], 435, {"categorical": 16}),
        ("watermelon_gbk.csv", ["好瓜"], 17, {"categorical": 6, "gaussian": 2}),
        ("watermelon_gbk_stray_mark.csv", ["好瓜"], 17,
         {"ignore": 1, "categorical": 6, "gaussian": 2}),
        ("watermelon_missing_utf8_bom.csv", ["好瓜"], 17, {"categorical": 6}),
        ("weather.numeric.arff", ["play"], 14, {"categorical": 2, "gaussian": 2}),
    ],
)  # fmt: skip
def test_real_files_as_they_were_saved(real_data, train, predict, name, flags, rows, families):
    path = real_data / "as_saved" / name
    result = train(path, "--target", *flags)
    assert f"Learned {rows:,} rows" in result.err
    assert Counter(line.split()[1] for line in result.out.splitlines()[1:]) == families
    assert predict(path).height == rows
