import gzip
import json
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import plainbayes as pb

TRAINING = (
    "id;Home city;zip;size;day;y\n1;Paris;00501;1,5;25/04/2024;-1\n2;Lyon;10001;2,25;03/04/2024;1\n"
    "3;Paris;00501;1;05/03/2024;-1\n4;Lyon;02134;1.000,5;01/04/2024;1\n5;Nice;10001;7;06/03/2024;\n"
)
CLEAN = "Home city,zip,size,day\nLyon,00501,1.234,2024-04-03\n"


@pytest.fixture(autouse=True)
def model(in_a_scratch_folder, save, train):
    assert "Left out 1 row with no label" in train(save(TRAINING), "--target", "y").err


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("a.csv", "Home city;zip;size;day\nLyon;00501;1,234;03/04/2024\n", []),
        (
            "a.csv",
            "New rows\nDAY\tSIZE\tother\tZip\thome_city\n3 Apr 2024\t1.234\t\t501\tLYON\n",
            [],
        ),
        ("a.csv", "9,Lyon,00501,1.234,2024-04-03\n", ["--no-header"]),
        ("a.jsonl", '{"Home city": "lyon", "zip": 501, "size": 1.234, "day": "2024-04-03"}', []),
    ],
)
def test_a_later_file_is_read_alike(save, predict, name, content, flags):
    assert_frame_equal(predict(save(content, name), *flags), predict(save(CLEAN)))


def test_a_tuned_model_matches_levels_too(run, save, predict):
    assert (
        run("train", save("x,y\n" + "Lyon,a\nNice,b\n" * 20), "--target", "y", "-o", "m").status
        == 0
    )
    assert predict(save("x\nLYON\nnice\n"))["prediction"].to_list() == ["a", "b"]


def test_explain_types_values_as_files_do(run, save, predict):
    values = ["home_city=LYON", "zip=00501", "size=1,234", "day=03/04/2024"]
    posterior = json.loads(run("explain", "m", *values, "--json").out)["posterior"]
    assert posterior == pytest.approx(predict(save(CLEAN)).row(0)[1:], rel=1e-9)


def test_a_value_that_matches_two_levels_is_neither(save, train, predict):
    assert "both 'Aa' and 'aa'" in train(save("x,y\nAa,u\naa,v\n"), "--target", "y").err
    assert predict(save("x\nAA\naa\n"))["p_v"].to_list() == pytest.approx([1 / 2, 2 / 3])


def test_a_code_with_zeros_is_not_the_number(save, train, predict):
    train(save("x,y\n501,u\n00777,v\n"), "--target", "y")
    assert predict(save("x\n00501\n777\n"))["p_v"].to_list() == pytest.approx([1 / 2, 2 / 3])


def test_a_legacy_encoding_is_mentioned(save, train):
    data = save("色泽,y\n青绿,是\n乌黑,否\n".encode("gbk"))
    assert train(data, "--target", "y").err.count("Read data.csv as GBK") == 1


def test_a_model_that_uses_no_column_still_answers_every_row(save, train, predict):
    train(save("x,y\nu,a\nv,a\nw,b\n"), "--target", "y", "--family", "x=ignore")
    assert predict("data.csv")["p_a"].to_list() == pytest.approx([2 / 3] * 3)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "^x$,*,y\n u,1,a\nv,2,b\n"),
        ("a.jsonl", '{"^x$":"u","":1,"y":"a"}\n{"^x$":"v","y":"b"}'),
    ],
)
def test_names_that_polars_treats_specially(save, train, predict, name, content):
    train(save(content, name), "--target", "y")
    assert predict(name, "--keep", "^x$")["prediction"].to_list() == ["a", "b"]


def test_a_model_from_python_reads_files(save, predict):
    pb.NaiveBayes().fit([[1.0, "u"], [2.0, "u"], [8.0, "v"], [9.0, "v"]], list("aabb")).save("m")
    assert predict(save("8,5;V\n1;u\n"))["prediction"].to_list() == ["b", "a"]
    pb.NaiveBayes().fit(pd.DataFrame({7: [1.0, 2, 8, 9], 3: list("uuvv")}), list("aabb")).save("m")
    assert predict(save("3,7\nv,8\n"))["prediction"].to_list() == ["b"]


def test_a_row_of_units_that_are_dashes_gets_no_prediction(run, save):
    result = run("predict", "m", save(CLEAN.replace("\n", "\n,-,-,\n", 1)))
    assert "Skipped 1 dashes-only row" in result.err
    assert result.out == run("predict", "m", save(CLEAN)).out


def test_each_row_of_data_gets_one_row(save, predict):
    table = predict(save(CLEAN + "\n?,?,NA,\n" + "Oslo,,,\n"), "--keep", "home city")
    assert table["home city"].to_list() == ["Lyon", "?", "Oslo"]
    assert predict(save(CLEAN.split("\n")[0])).columns == ["prediction", "p_-1", "p_1"]


@pytest.mark.parametrize(
    ("name", "reader"),
    [
        ("out.csv", pl.read_csv),
        ("out.csv.gz", lambda name: pl.read_csv(gzip.decompress(Path(name).read_bytes()))),
        ("out.tsv", lambda name: pl.read_csv(name, separator="\t")),
        ("out.parquet", pl.read_parquet),
        ("out.jsonl", pl.read_ndjson),
        ("out.json", pl.read_json),
        ("OUT.XLSX", pl.read_excel),
    ],
)
def test_the_extension_chooses_the_output(run, save, predict, small_pieces, name, reader):
    data = save(CLEAN + "Paris,10001,1.5,2024-03-01\n" * 150)
    assert run("predict", "m", data, "-o", name).status == 0
    assert_frame_equal(reader(name), predict(data), check_dtypes=False)


def test_text_never_becomes_a_formula(run, save):
    cells = ["=1+1", "@SUM(A1)", "-2+3", "{=A1}", "-1.5", "+"]
    data = save("=h,Home city,zip,size,day\n" + "".join(f"{cell},Paris,,,\n" for cell in cells))
    lines = run("predict", "m", data, "--keep", "=h").out.splitlines()
    kept = ["'=h", "'=1+1", "'@SUM(A1)", "'-2+3", "{=A1}", "-1.5", "+"]
    assert [line.split(",")[0] for line in lines] == kept
    assert lines[1].split(",")[1] == "-1"
    run("predict", "m", data, "--keep", "=h", "-o", "out.xlsx")
    first, second, *_ = openpyxl.load_workbook("out.xlsx").active.columns
    assert [(cell.value, cell.data_type) for cell in first] == [(c, "s") for c in ["=h", *cells]]
    assert second[1].value == -1


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_a_late_mistake_leaves_the_old_output(run, save, small_pieces, name):
    data = save(CLEAN + "Paris,10001,1.5,2024-03-01\n" * 500 + "Paris,10001,big,2024-03-01\n")
    before = {save("old", name), *(path.name for path in Path().iterdir())}
    assert "line 503, column 'size'" in run("predict", "m", data, "-o", name).err
    assert Path(name).read_text() == "old"
    assert {path.name for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    "arguments",
    [
        ["predict", "m", "data.csv", "-o", "link"],
        ["predict", "m", "data.csv", "-o", "m"],
        ["train", "*.csv", "--target", "y", "-o", "data.csv"],
        ["merge", "m", "m", "-o", "./m"],
    ],
)
def test_no_command_overwrites_its_input(run, arguments):
    Path("link").symlink_to("data.csv")
    assert "would overwrite" in run(*arguments).err
    assert Path("data.csv").read_text() == TRAINING


def test_a_loss_file_as_a_spreadsheet_saves_it(run, save, predict):
    data, clean = save(CLEAN), save("action,-1,1\ncall,0.5,1\nwait,2,0\n", "clean.csv")
    saved = save("Costs;;\n;1,0;-1\n call;1;0,5\n;;\nwait;0;2\n".encode("utf-16"), "saved.csv")
    assert_frame_equal(predict(data, "--loss", saved), predict(data, "--loss", clean))
    wrong = save("action,-1,1\ncall,0.5,1o\n", "wrong.csv")
    assert "wrong.csv, line 2, column '1'" in run("predict", "m", data, "--loss", wrong).err
    wordy = save("action,-1,1\ncall,0.5,much\n", "wordy.csv")
    assert (
        "no column 'much', which the loss names" in run("predict", "m", data, "--loss", wordy).err
    )
