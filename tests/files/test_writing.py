"""What a command may replace."""

import shutil
from pathlib import Path

import pytest

import plainbayes as pb
from plainbayes.model import file

TRAIN = ["train", "days.csv", "--target", "go", "--classic"]
COMMANDS = {
    "other.pbayes": TRAIN,
    "query.txt": ["export", "m", "--sql", "sqlite", "--table", "days"],
    "page": ["report", "m"],
    "answers.out": ["predict", "m", "days.csv"],
    "right.txt": ["spell", "words.txt", "--corpus", "words.txt"],
}


@pytest.fixture(autouse=True)
def files(run):
    Path("days.csv").write_text("sky,go\nsun,walk\nrain,bus\n")
    Path("words.txt").write_text("some words\n")
    assert run(*TRAIN, "-o", "m").status == 0


def test_a_command_replaces_its_own_kind_of_file_and_others_only_by_force(run):
    for output, command in COMMANDS.items():
        Path(output).touch()
        assert [run(*command, "-o", output).status for _ in range(2)] == [0, 0]
    for own, command in COMMANDS.items():
        for output in COMMANDS.keys() - {own}:
            before, result = Path(output).read_bytes(), run(*command, "-o", output)
            assert result.status == 2 and "--force" in result.err
            assert Path(output).read_bytes() == before
        shutil.copy("m" if own != "other.pbayes" else "days.csv", "victim")
        assert run(*command, "-o", "victim", "--force").status == 0
        assert Path("victim").read_bytes() == Path(own).read_bytes()


def test_a_table_or_a_speller_is_no_place_for_a_model(run):
    shutil.copy("days.csv", "test.csv")
    pb.Speller.from_text("some words").save("speller")
    for command in (TRAIN, ["merge", "m"]):
        assert "test.csv holds a table" in run(*command, "-o", "test.csv").err
        assert "holds a speller" in run(*command, "-o", "speller").err
    assert "would overwrite" in run(*TRAIN, "-o", "days.csv", "--force").err


@pytest.mark.parametrize("update", ["learn", "forget"])
def test_training_keeps_off_a_model_that_has_been_updated(run, update):
    Path("one.csv").write_text("sky,go\nsun,walk\n")
    run(update, "m", "one.csv")
    before, result = Path("m").read_bytes(), run(*TRAIN, "-o", "m")
    assert result.status == 2 and "since it was trained" in result.err and "--force" in result.err
    assert Path("m").read_bytes() == before
    assert [run(*TRAIN, "-o", "m", *flag).status for flag in (["--force"], [])] == [0, 0]


def test_updates_are_noticed_from_python_and_in_a_journal_of_format_1(run):
    model = pb.NaiveBayes().fit(pb.scan("days.csv"), "go")
    model.save("fitted")
    pb.NaiveBayes().fit(["a"], [0]).learn_one("b", 1).save("taught")
    for name in ("journal", "complement"):
        shutil.copy(Path(__file__).parents[1] / "saved" / "format1" / f"{name}.pbayes", name)
    names = ["fitted", "taught", "complement", "journal"]
    assert [run(*TRAIN, "-o", name).status for name in names] == [0, 2, 0, 2]


def test_an_update_that_comes_during_training_is_kept(run, monkeypatch):
    check = file.refuse_to_drop_updates

    def check_then_update(path):
        monkeypatch.setattr(file, "refuse_to_drop_updates", check)
        check(path)
        pb.load(path).learn_one({"sky": "snow"}, "ski").save(path)

    monkeypatch.setattr(file, "refuse_to_drop_updates", check_then_update)
    assert run(*TRAIN, "-o", "m").status == 2 and "ski" in pb.load("m").classes_


def test_merging_copies_needs_their_base_and_may_be_repeated(run):
    for name in "ab":
        run("learn", shutil.copy("m", name), "days.csv")
    refused = run("merge", "a", "b", "-o", "both")
    assert refused.status == 2 and "a and b are copies" in refused.err and "--base" in refused.err
    merge = ["merge", "a", "b", "--base", "m", "-o", "both"]
    for rows in (6, 8):
        assert run(*merge).status == 0 and pb.load("both").class_count_.sum() == rows
        run("learn", "a", "days.csv")
    run("learn", "both", "days.csv")
    assert [run(*merge, *flag).status for flag in ([], ["--force"])] == [2, 0]


@pytest.mark.parametrize(("length", "status"), [(32_767, 0), (32_768, 2)])
def test_a_cell_too_long_for_a_workbook_is_refused(run, length, status):
    Path("new.csv").write_text(f"sky,note\nsun,{'a' * length}\n")
    result = run("predict", "m", "new.csv", "--keep", "note", "-o", "out.xlsx")
    assert result.status == status
    assert ("32,767 characters" in result.err) == (not Path("out.xlsx").exists()) == bool(status)
