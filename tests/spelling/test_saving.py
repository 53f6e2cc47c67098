import json
import math
from pathlib import Path

import numpy as np
import pytest

import plainbayes as pb
from plainbayes.base.storage import pack_archive
from plainbayes.errors import ModelFileError
from plainbayes.spelling import ENGLISH
from plainbayes.spelling.language import Language

SAVED = Path(__file__).parent / "saved"
# Format 1, which every later release must read.
CONTENT = {
    "counts": {"clear": 1.0, "dean": 1.0},
    "sightings": {},
    "errors": {"edits": [["cl", "d", 80]], "pieces": {"cl": 80}},
}


def save_as(path, version, content):
    with path.open("wb") as file:
        pack_archive(file, "speller", version, content)


def test_a_loaded_speller_answers_alike_and_goes_on_learning(tmp_path):
    saved = pb.Speller(extra_words=["numba"]).learn_errors([("dose", "close")] * 40)
    saved.save(tmp_path / "speller")
    loaded = pb.Speller.load(tmp_path / "speller")
    assert loaded.correct("numba on github: speling") == "numba on github: spelling"
    for speller in (saved, loaded):
        speller.learn_errors([("bam", "barn")])
    assert loaded.explain("dear") == saved.explain("dear")


@pytest.mark.parametrize("name", ["english", "own"])
def test_a_speller_saved_by_the_first_release_gives_its_answers(name, tmp_path):
    answers = json.loads((SAVED / "format1_answers.json").read_text("utf-8"))[name]
    loaded = pb.Speller.load(SAVED / f"format1_{name}.speller")
    loaded.save(tmp_path / "again")
    for speller in (loaded, pb.Speller.load(tmp_path / "again")):
        assert repr(speller) == answers["repr"]
        assert {text: speller.correct(text) for text in answers["texts"]} == answers["texts"]
        for word, answer in answers["words"].items():
            assert speller.correct_words([word]) == [answer["correction"]]
            for found, then in zip(speller.explain(word, 2), answer["candidates"], strict=True):
                assert list(found[:4]) == pytest.approx(then)


def test_format_1_loads(tmp_path):
    save_as(tmp_path / "speller", 1, CONTENT)
    assert pb.Speller.load(tmp_path / "speller").correct_words(["dear"]) == ["clear"]


@pytest.mark.parametrize(
    "damage",
    [
        *({"counts": {word: 1}} for word in ("", "a\nb", "a" * 61, "\ud800")),
        *({"counts": {"cat": count}} for count in (0, -1, math.nan, math.inf, "1", 10**400)),
        {"counts": {}},
        {"counts": ["cat"]},
        {"sightings": {"cat": -1}},
        {"errors": {"edits": [["abc", "d", 1]], "pieces": {}}},
        {"errors": {"edits": [["a", "d", -1]], "pieces": {}}},
        {"errors": {"edits": [], "pieces": {"a": -300}}},
    ],
)
def test_damaged_content_is_refused(tmp_path, damage):
    save_as(tmp_path / "speller", 1, CONTENT | damage)
    with pytest.raises(ModelFileError, match="damaged"):
        pb.Speller.load(tmp_path / "speller")


@pytest.mark.parametrize(
    ("part", "damage"),
    [(0, lambda words: words[1:]), (1, lambda starts: starts[::-1]), (3, lambda lifts: lifts[1:])],
)
def test_damaged_pairs_are_refused(tmp_path, part, damage):
    content = CONTENT | Language.from_text("a top hat, a black cat").to_data()
    content["pairs"][part] = damage(content["pairs"][part])
    save_as(tmp_path / "speller", 2, content)
    with pytest.raises(ModelFileError, match="damaged"):
        pb.Speller.load(tmp_path / "speller")


def test_damaged_triples_are_refused(tmp_path):
    content = CONTENT | Language({"cat": 1}).to_data()
    content["triples"][0] = np.arange(3, dtype=np.int32)
    save_as(tmp_path / "speller", 2, content)
    with pytest.raises(ModelFileError, match="damaged"):
        pb.Speller.load(tmp_path / "speller")


def test_pairs_capitals_and_turkish_case_are_saved(tmp_path):
    saved = pb.Speller.from_text("bu ışık ve İzmir, bu sıcak ışık")
    saved.save(tmp_path / "speller")
    loaded = pb.Speller.load(tmp_path / "speller")
    assert loaded.correct("Işıkk ve izmirr") == "Işık ve İzmir"
    assert loaded.explain("ışk", before="bu") == saved.explain("ışk", before="bu")


def test_the_english_data_is_at_most_8_megabytes():
    assert len(ENGLISH.read_bytes()) <= 8e6


def test_a_truncated_file_is_refused(tmp_path):
    path = tmp_path / "speller"
    pb.Speller({"cat": 1}).save(path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ModelFileError, match="truncated"):
        pb.Speller.load(path)
