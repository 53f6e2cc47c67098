import json
from collections import Counter
from pathlib import Path

import polars as pl
import pytest

from plainbayes import DataError


@pytest.mark.parametrize("kept", [1, 100])
def test_json_lines_with_late_keys_nesting_and_nan(read, small_pieces, monkeypatch, kept):
    monkeypatch.setattr("plainbayes.files.lines.MOST_KEPT_PIECES", kept)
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


def test_deep_rows_stay_away_from_the_parser_that_takes_gigabytes(read, monkeypatch):
    monkeypatch.delattr(pl, "read_ndjson")
    table = read('{"y": "u", "a": ' + '{"a": ' * 48 + "7" + "}" * 49, "a.jsonl")
    assert table[".".join("a" * 49)] == [7]


def test_brackets_in_strings_and_long_lists_are_no_nesting(read):
    row = {"x": '\\"{[' * 99, "y": "a", **{f"k{n}": {"v": n} for n in range(99)}}
    assert read(json.dumps(row), "a.jsonl")["x"] == [row["x"]]


@pytest.mark.parametrize("form", ["\n".join, lambda rows: f"[{','.join(rows)}]"])
def test_json_whose_rows_share_no_keys_is_refused(read, monkeypatch, form):
    monkeypatch.setattr("plainbayes.limits.MOST_GAPS", 100_000)
    with pytest.raises(DataError, match="share so few keys"):
        read(form([json.dumps({"y": 1, f"k{n}": 1}) for n in range(600)]), "a.json")


def test_parquet_keeps_its_types(read):
    pl.DataFrame({"zip": ["10001", "2"], "x": [1, 2], "y": [1.0, None]}).write_parquet(
        "a[1].parquet"
    )
    assert read(None, "a[1].parquet") == {"zip": ["10001"], "x": [1], "y": [1]}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"x": 1, "y": 1}\n\n{"x": 1,\n', "line 3, is not JSON"),
        ("a.jsonl", '{"x": 1, "y": 1}\n[1]\n', "line 2, is not an object"),
        ("a.parquet", b"PAR1 cut short", "not Parquet, or is damaged"),
        ("a.xlsx", b"PK\x03\x04 cut short", "not a workbook, or is damaged"),
        ("a", b"ORC\x11\x00\x00", "is ORC, which cannot be read"),
        ("a.csv.zst", b"\x28\xb5\x2f\xfd\x00", "Zstandard"),
        ("a.jsonl", '{"y": 1}\n' + '{"a":' * 300 + "1" + "}" * 300, "line 2, is nested deeper"),
        ("a.json", "[" * 100_000, "nested deeper than the limit of 50"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_read_is_named(read, name, content, message):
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
