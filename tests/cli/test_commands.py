import io
import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose

import plainbayes as pb

EXAMPLES = Path(__file__).parents[2] / "examples" / "data"
PENGUINS = EXAMPLES / "penguins.csv"


def table_of(result):
    assert result.status == 0, result.err
    return pl.read_csv(io.StringIO(result.out), infer_schema_length=None)


@pytest.fixture
def model(run):
    assert run("train", PENGUINS, "--target", "species", "--classic", "-o", "m").status == 0
    return "m"


def test_train_says_what_it_made_of_each_column(run):
    result = run(
        "train",
        EXAMPLES / "watermelons.csv",
        "--target",
        "好瓜",
        "--classic",
        "--family",
        "密度=kernel",
    )
    made = {line.split()[0]: line.split()[1] for line in result.out.splitlines() if line.strip()}
    assert [made[name] for name in ("编号", "色泽", "密度", "含糖率")] == [
        "ignore",
        "categorical",
        "kernel",
        "gaussian",
    ]


def test_predict_agrees_with_python_from_csv_and_parquet(run, model):
    penguins = pl.read_csv(PENGUINS)
    penguins.write_parquet("penguins.parquet")
    expected = pb.NaiveBayes().fit(penguins, "species")
    for data in (PENGUINS, "penguins.parquet"):
        table = table_of(run("predict", model, data, "--keep", "island"))
        assert table.columns == ["island", "prediction", "p_Adelie", "p_Chinstrap", "p_Gentoo"]
        assert table["prediction"].to_list() == expected.predict(penguins).tolist()
        assert_allclose(table[:, 2:].to_numpy(), expected.predict_proba(penguins), atol=1e-12)


def test_a_loss_file_and_unsure(run, model):
    by_file = table_of(run("predict", model, PENGUINS, "--loss", EXAMPLES / "penguin_costs.csv"))
    by_flag = table_of(run("predict", model, PENGUINS, "--unsure", 0.1))
    doubtful = by_file.select(pl.max_horizontal("^p_.*$") < 0.9).to_series()
    assert 0 < doubtful.sum() < 30
    assert (by_file["decision"] == "measure again").equals(doubtful)
    assert (by_flag["decision"] == "unsure").equals(doubtful)


def test_explain_and_show(run, model):
    text = run("explain", model, "island=Dream", "bill_length_mm=45").out
    assert "(56+1)/(152+3)" in text
    assert "prediction: Chinstrap" in text
    explained = json.loads(run("explain", model, "island=Dream", "--json").out)
    assert explained["posterior"] == list(
        pb.load(model).predict_proba_one({"island": "Dream"}).values()
    )
    assert "152/344" in run("show", model).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", PENGUINS, "--target", "Specie"], "Did you mean 'species'"),
        (["train", "absent.csv", "--target", "y"], "absent.csv"),
        (["train", PENGUINS, "--target", "species", "--alpha", "-1"], "alpha must be"),
        (["train", PENGUINS, "--target", "species", "--family", "year"], "COL=NAME"),
        (["predict", PENGUINS, PENGUINS], "not a plainbayes model"),
        (["predict", "m", EXAMPLES / "watermelons.csv"], "'island'"),
        (["explain", "m", "iland=Dream"], "Did you mean 'island'"),
        (["explain", "m", "year=soon"], "'soon' is not a number"),
    ],
)
def test_a_mistake_gets_a_short_message(run, model, arguments, message):
    result = run(*arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_predict_loads_neither_scikit_learn_nor_pandas(model):
    command = [sys.executable, "-X", "importtime", "-m", "plainbayes", "predict", model, PENGUINS]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert loaded & {"sklearn", "pandas", "numba"} == {"numba"}


def test_help_loads_no_large_library():
    command = [sys.executable, "-X", "importtime", "-m", "plainbayes", "train", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert loaded & {"numpy", "polars", "numba", "typer"} == {"typer"}


def test_a_second_run_does_not_set_up_the_compiler(run, model):
    run("predict", model, PENGUINS)
    command = [sys.executable, "-X", "importtime", "-m", "plainbayes", "predict", model, PENGUINS]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "numba.np.linalg" not in imports


@pytest.mark.parametrize(
    ("name", "target", "least"),
    [
        ("tables/adult", "income", 0.82),
        ("text/20newsgroups", "label", 0.85),
        ("text/waimai_10k", "label", 0.88),
    ],
)
def test_real_files_need_no_preparing(run, real_data, name, target, least):
    data = real_data / f"{name}.csv.gz"
    assert run("train", data, "--target", target, "--classic", "-o", "m").status == 0
    table = table_of(run("predict", "m", data, "--keep", target))
    assert (table["prediction"] == table[target]).mean() > least


def test_train_tunes_unless_given_a_textbook_setting(run):
    tuned = run("train", "-", "--target", "species", stdin=PENGUINS.read_bytes())
    assert tuned.out.endswith(pb.load("model.pbayes").summary() + "\n")
    assert run("train", PENGUINS, "--target", "species", "--alpha", 1).status == 0
    assert type(pb.load("model.pbayes")) is pb.NaiveBayes


def test_the_version(run):
    assert run("--version").out == f"plainbayes {pb.__version__}\n"


def test_rows_are_learned_and_forgotten_by_the_weights_that_training_used(run):
    Path("all.csv").write_text("town,n,bought\nOslo,3,yes\nRome,2,no\nBern,5,no\n")
    Path("bare.csv").write_text("town,bought\nOslo,yes\n")
    run("train", "all.csv", "--target", "bought", "--weight", "n", "--classic", "-o", "m")
    assert run("forget", "m", "-", stdin=b"town,N,bought\nBern,5,no\n").status == 0
    assert "Bern" not in pb.load("m").describe()
    assert run("learn", "m", "all.csv", "--target", "bought").status == 0
    assert run("learn", "m", "bare.csv").status == 0
    assert pb.load("m").class_count_.tolist() == [2 + 7, 3 + 3 + 1]
