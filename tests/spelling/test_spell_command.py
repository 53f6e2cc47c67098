import io
import subprocess
import sys
from pathlib import Path

import pytest

import plainbayes as pb
from plainbayes.cli import main


@pytest.fixture
def spell(monkeypatch, capsysbinary, tmp_path):
    """Runs the command in a folder that holds corpus.txt; gives (status, output, errors)."""
    monkeypatch.chdir(tmp_path)
    Path("corpus.txt").write_text("The package doesn't fit the spelling.")

    def run(arguments, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["plainbayes", "spell", *arguments.split()])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stop:
            main()
        output, errors = capsysbinary.readouterr()
        return stop.value.code, output, errors.decode()

    return run


def test_english_is_corrected_through_a_pipe():
    command = [sys.executable, "-m", "plainbayes", "spell"]
    done = subprocess.run(command, input=b"yes, teh pakage\r\n", capture_output=True, check=True)
    assert done.stdout == b"yes, the package\r\n"


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("utf-8", "The {} doesn’t fit 质量.\n"),
        ("utf-8", "\ufeffThe {}\r\n\r\nfit"),
        ("utf-16-le", "\ufeffThe {} 😀\r\n"),
        ("utf-16-be", "\ufeffThe {} 😀\r\n"),
        ("gbk", "质量很好，味道很好。 The {}\r\n"),
        ("cp1252", "The “{}” doesn’t fit – €5, café\r\n"),
        ("utf-8", ""),
    ],
)
def test_every_other_byte_is_kept(spell, encoding, text):
    typed, meant = (text.format(word).encode(encoding) for word in ("pakage", "package"))
    assert spell("--corpus corpus.txt", typed)[:2] == (0, meant)


def test_an_encoding_can_be_named(spell):
    Path("russian.txt").write_text("привет", "utf-8")
    status, output, _ = spell("--corpus russian.txt --encoding koi8-r", "превет".encode("koi8-r"))
    assert (status, output) == (0, "привет".encode("koi8-r"))


def test_correcting_in_place_lists_the_changes(spell):
    Path("a.txt").write_bytes(b"the pakage\nthe spel ling zqxjkvwp")
    changes = "a.txt:1:5: pakage -> package\na.txt:2:5: spel ling -> spelling\n"
    assert spell("a.txt -o a.txt --corpus corpus.txt") == (0, b"", changes)
    assert Path("a.txt").read_bytes() == b"the package\nthe spelling zqxjkvwp"
    assert spell("a.txt -o a.txt --corpus corpus.txt") == (0, b"", "")


def test_a_turkish_corpus_pairs_its_own_capitals(spell):
    Path("tr.txt").write_text("Her insan ışık ister. Bu ışık sıcak, bu insan iyi.", "utf-8")
    right = "İnsan ister. Işık sıcak.".encode()
    assert spell("--corpus tr.txt", right)[:2] == (0, right)
    assert spell("--corpus tr.txt --check", right)[:2] == (0, b"")
    assert spell("--corpus tr.txt", "İnssan ister. Işıkk sıcak.".encode())[:2] == (0, right)


def test_check_lists_places_and_sets_the_status(spell):
    Path("a.txt").write_bytes(b"the\r\nthe pakage zqxjkvwp")
    report = b"a.txt:2:5: pakage -> package\na.txt:2:12: zqxjkvwp is unknown\n"
    assert spell("a.txt --check --corpus corpus.txt")[:2] == (1, report)
    Path("words.txt").write_text("pakage\r\nzqxjkvwp\r\n", "utf-16")
    assert spell("a.txt --check --corpus corpus.txt --words words.txt")[:2] == (0, b"")


def test_a_saved_speller_can_be_used(spell):
    pb.Speller({"parakeet": 1}).save("birds")
    assert spell("--speller birds", b"parakeat")[:2] == (0, b"parakeet")


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        ("missing.txt", b"", "missing.txt: No such file"),
        ("", "text".encode("utf-16-le"), "--encoding"),
        ("", bytes(range(256)), "not text"),
        ("--encoding klingon", b"text", "no text encoding called 'klingon'"),
        ("--encoding ascii", b"\xe9", "not ascii text"),
        ("--encoding utf-8-sig", b"text", "more than its spelling"),
        ("--speller corpus.txt", b"", "not a speller"),
        ("--speller a --corpus b", b"", "not both"),
        ("--words -", b"", "Only one"),
        ("corpus.txt --check -o corpus.txt", b"", "overwrite"),
        ("--words corpus.txt -o corpus.txt", b"", "overwrite"),
    ],
)
def test_a_mistake_gets_a_message_and_no_output(spell, arguments, stdin, message):
    status, output, errors = spell(arguments, stdin)
    assert (status, output) == (2, b"")
    assert message in errors


def test_a_correction_that_the_encoding_cannot_hold_is_refused(spell):
    Path("french.txt").write_text("très", "utf-8")
    status, output, errors = spell("--corpus french.txt --encoding ascii", b"tres")
    assert (status, output) == (2, b"")
    assert "cannot hold" in errors
