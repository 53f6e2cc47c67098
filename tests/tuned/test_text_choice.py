"""Which columns the tuned model cuts into pieces of words."""

import uuid

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import plainbayes as pb

random = np.random.default_rng(0)
Y = np.sort(random.integers(2, size=400))
X = random.normal(Y, 3)


def made_up(size):
    return "".join(random.choice([*"bcdghklmnprstaeiouø"], size))


NAMES = [(made_up(5) + ("sen", "ová")[y]).capitalize() for y in Y]
TELLING = {
    "names": NAMES,
    "names that may repeat": [*NAMES[:100], *NAMES[:50], *NAMES[150:]],
    "addresses": [f"https://{made_up(6)}.{('org', 'biz')[y]}/{i}" for i, y in enumerate(Y)],
    "titles": [f"{made_up(5)} {name}" for name in NAMES],
}
IDENTIFIERS = {
    "random": [made_up(9) for _ in Y],
    "uuid": [str(uuid.UUID(bytes=random.bytes(16))) for _ in Y],
    "serial": [f"INV-{i:05}" for i in range(len(Y))],
    "serial in hex": [f"{i:010x}" for i in range(len(Y))],
    "user_id": NAMES,
}


def family_of(model):
    return model.model_.schema.families["s"]


@pytest.mark.parametrize("kind", TELLING)
def test_strings_that_never_repeat_are_used_if_they_tell(kind):
    frame = pl.DataFrame({"s": TELLING[kind], "x": X})
    model = pb.TunedNaiveBayes().fit(frame[::2], Y[::2])
    assert model.families_["s"] == "text"
    assert model.score(frame[1::2], Y[1::2]) > 0.95


@pytest.mark.parametrize("name", IDENTIFIERS)
def test_an_identifier_stays_ignored_even_in_a_file_sorted_by_class(name):
    model = pb.TunedNaiveBayes().fit({name: IDENTIFIERS[name], "x": X}, Y)
    assert model.families_[name] == "ignore"


def test_a_table_of_names_reaches_a_file_and_every_database(database, tmp_path):
    frame = pl.DataFrame({"s": NAMES, "x": X})
    pb.TunedNaiveBayes().fit(frame, Y).save(tmp_path / "m")
    odd = pl.DataFrame({"s": [" NOVÁ ", "SØRENSEN", "a  b", "İΣ", "", None], "x": X[:6]})
    model = pb.load(tmp_path / "m")
    database.check(model, pl.concat([frame[::40], odd]))
    assert model.predict(odd[:2]).tolist() == [1, 0]


def test_pieces_are_left_out_where_they_do_not_pay():
    noise = [" ".join(map(made_up, (4, 5, 6))) for _ in Y]
    long = [f"{name} {'and so on ' * 40}" for name in NAMES]
    for texts in (noise, long):
        assert family_of(pb.TunedNaiveBayes().fit({"s": texts}, Y)).chars is None
    assert family_of(pb.TunedNaiveBayes(pb.Text(ngrams=2)).fit({"s": NAMES}, Y)).chars is None


@pytest.mark.parametrize(
    ("known", "unknown"),
    [("miền bắc phi lễ phí", "miễn"), ("новый обновлении", "обновлений"), ("πότε", "ποτέ")],
)
def test_an_accent_of_the_texts_own_language_makes_another_word(known, unknown):
    model = pb.TunedNaiveBayes().fit([known, "other words"], [0, 1])
    assert_allclose(*model.predict_proba([unknown, "zzz"]))


def test_traditional_characters_are_folded_unless_the_text_is_written_in_them():
    simplified = pb.TunedNaiveBayes().fit(["代开发票", "明天见"], [1, 0])
    assert_allclose(*simplified.predict_proba(["代開發票", "代开发票"]))
    both = pb.TunedNaiveBayes().fit(["开发软件", "開發軟體"], ["cn", "tw"])
    assert both.predict(["开发", "開發"]).tolist() == ["cn", "tw"]
