"""Models that release 0.2.0 saved give every kind of answer that it gave."""

import gzip
import json
import pickle
import zipfile
from functools import cache
from pathlib import Path

import pytest
import saved_answers as ask
from saved_answers import answer, assert_same

import plainbayes as pb

MODELS = Path(__file__).parent / "format2" / "models"
PATHS = {path.stem: path for path in sorted(MODELS.iterdir()) if path.suffix != ".gz"}
every_model = pytest.mark.parametrize("name", PATHS)
# A query that cuts text takes seconds to plan, and these would show nothing that others do not.
SAME_IN_SQL = {"counted_only", "journal", "mail", "pickled_plain", "pickled_tuned", "plain_journal"}
SAME_IN_SQL |= {"corrected_text", "few_rows", "weighted"}
WITHOUT_JOURNALS = sorted(set(MODELS.glob("*.pbayes")) - set(MODELS.glob("*journal*")))


@cache
def released(name):
    return json.loads(gzip.decompress((MODELS / f"{name}.json.gz").read_bytes()))


@every_model
@pytest.mark.parametrize("question", ask.QUESTIONS, ids=lambda question: question.__name__)
def test_it_gives_the_released_answer(question, name):
    case = released(name)
    assert_same(answer(question, ask.opened(PATHS[name]), case), case[question.__name__])


@every_model
@pytest.mark.parametrize("way", ["file", "pickle"])
def test_a_copy_gives_the_same_and_goes_on_learning(way, name, tmp_path):
    model, case = ask.opened(PATHS[name]), released(name)
    if way == "file":
        model.save(tmp_path / "again.pbayes")
        copy = pb.load(tmp_path / "again.pbayes")
    else:
        copy = pickle.loads(pickle.dumps(model))
    for question in (ask.probabilities, ask.description, ask.learning):
        assert_same(answer(question, copy, case), case[question.__name__], question.__name__)


@pytest.mark.parametrize("path", WITHOUT_JOURNALS, ids=lambda path: path.stem)
def test_it_is_saved_again_in_the_form_that_the_release_reads(path, tmp_path):
    def header(path):
        with zipfile.ZipFile(path) as archive:
            return json.loads(archive.read("header.json"))

    pb.load(path).save(tmp_path / "again.pbayes")
    assert header(tmp_path / "again.pbayes") == header(path)


@pytest.mark.parametrize("name", [name for name in PATHS if name not in SAME_IN_SQL])
@pytest.mark.parametrize("contributions", [False, True], ids=["scores", "contributions"])
def test_its_query_gives_the_released_answer(contributions, name, database):
    case = released(name)
    found = answer(ask.in_sql, ask.opened(PATHS[name]), case, database, contributions)
    assert_same(found, case["sql"][database.dialect][contributions])
