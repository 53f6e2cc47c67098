"""What a tuned model reads for a disguised word."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import plainbayes as pb
from plainbayes.values.strings import Strings
from plainbayes.words.cut import Cut

SPAM = ["claim your free cash prize", "call now for free pills", "免费领取发票", "новый кредит"]
HAM = ["see you at lunch", "a good film is still on", "god knows", "good, good", "a16 at 1000"]


def new():
    return pb.TunedNaiveBayes(pb.Text(ngrams=2, punctuation=True))


@pytest.fixture(scope="module")
def model():
    return new().fit(SPAM + HAM, ["spam"] * len(SPAM) + ["ham"] * len(HAM))


def read(model, *texts):
    cut, lexicon = model.model_.parts[0].family.cut, model.model_.fitted()[0].table.lexicon
    tokens = cut._replace(ngrams=1).tokens(Strings.of(texts), lexicon)
    return " ".join(tokens.strings.to_list())


@pytest.mark.parametrize(
    "disguised",
    [
        "frее саѕh", "FRΕΕ CΑSΗ", "ꜰʀᴇᴇ ᴄᴀꜱʜ", "frëé çàsh", "f̶r̶e̶e̶ c̶a̶s̶h̶", "fr\u200bee ca\u3164sh",
        "f r e e c a s h", "f.r.e.e c-a-s-h", "f_r_e_e c**a**s**h", "fr33 c45h", "fr-ee c@$h",
        "freeeee ccaasshh", "🅵🆁🅴🅴 𝐜𝐚𝐬𝐡", "ƒᎡᎬᎬ ᏟᎪᏚᎻ", "f r е e cash",
    ],
)  # fmt: skip
def test_a_disguise_changes_nothing(model, disguised):
    plain, other = model.predict_proba(["your free cash!", f"your {disguised}!"])
    assert_allclose(other, plain)
    assert model.predict_proba_one(f"your {disguised}!")["spam"] == pytest.approx(plain[1])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ca11 pi11s p1lls", "call pills pills"),  # 1 is an i or an l
        ("gooood god", "good god"),  # the commoner one, and a known word stays
        ("a g o o d f i l m s t i l l", "a good film still"),
        ("d a h l i a s", "dahlias"),
        ("нoвый кpeдит", "новый кредит"),
        ("免*費*領*取", "免 免费 费 费领 领 领取 取"),
        ("ca$h...pr!ze", "cash . . . prize"),
        ("g0000d 6ood a19", "good good a19"),
        ("_free 10000 u.s.a", "_free 10000 u . s . a"),
    ],
)
def test_readings_by_hand(model, text, words):
    assert read(model, text) == words


@settings(max_examples=150)
@given(st.lists(st.text("acehs$@-. 1é\u0301ß好", max_size=30) | st.none(), min_size=1, max_size=5))
def test_a_document_is_read_alike_among_others(model, texts):
    assert read(model, *texts).split() == " ".join(read(model, text) for text in texts).split()


def test_what_was_learned_is_read_as_it_was_counted():
    model = new().fit(SPAM + HAM, ["spam"] * len(SPAM) + ["ham"] * len(HAM))
    before = model.predict_proba(["fr33 ca$h"])
    model.partial_fit(["fr33 ca$h"] * 9, ["ham"] * 9)
    assert model.predict(["fr33 ca$h", "free cash"]).tolist() == ["ham", "spam"]
    model.forget(["fr33 ca$h"] * 9, ["ham"] * 9)
    assert_allclose(model.predict_proba(["fr33 ca$h"]), before, atol=1e-6)


def test_a_word_is_seen_through_from_when_it_is_learned_until_it_is_forgotten(tmp_path):
    model = new().fit(SPAM + HAM, ["spam"] * len(SPAM) + ["ham"] * len(HAM))
    assert read(model, "v1agra") == "v1agra"
    model.partial_fit(["v i a g r a"] * 9, ["spam"] * 9).save(tmp_path / "m")
    assert read(model, "v1agra") == read(pb.load(tmp_path / "m"), "v1agra") == "viagra"
    model.forget(["viagra"] * 9, ["spam"] * 9)
    assert read(model, "v1agra") == "v1agra"


def test_corrections_see_through_disguises_but_for_those_that_they_were_taught(database):
    model = new().fit((SPAM + HAM) * 20, (["spam"] * len(SPAM) + ["ham"] * len(HAM)) * 20)
    model.learn_one("free cash", "ham").learn_one("pr1ze c@ll", "ham")
    asked = ["free cash", "fr33 ca$h", "prize call", "pr1ze c@ll"]
    ham = model.predict_proba(asked)[:, 0]
    assert ham[0] == pytest.approx(ham[1]) and ham[3] > ham[2]
    assert model.predict_proba_one(asked[1])["ham"] == pytest.approx(ham[0])
    if database.dialect != "sqlite":
        database.check(model, pl.DataFrame({"text": asked}))


def test_the_plain_model_folds_no_disguise():
    assert pb.Text().tokens("f r e e 發\u200b票") == ["f", "r", "e", "e", "發", "票"]


def plain_char_ngrams(line, shortest, longest):
    line, pieces = f" {line} ", []
    for n in range(shortest, longest + 1):
        for window in (line[i : i + n] for i in range(len(line) - n + 1)):
            if not window[0] == window[-1] == " ":
                start = window[1:] if window[0] == " " else f"‥{window}"
                pieces.append(start[:-1] if window[-1] == " " else f"{start}‥")
    return pieces


@settings(max_examples=150)
@given(
    st.lists(st.text("ab é𐐨Я", max_size=20), min_size=1, max_size=3), st.integers(1, 8), st.data()
)
def test_char_ngrams_are_their_plain_twin(texts, shortest, data):
    chars = shortest, data.draw(st.integers(shortest, 8))
    strings, bounds = Cut(chars=chars).tokens(Strings.of(texts))
    for text, own in zip(texts, np.split(strings.to_list(), bounds[1:-1]), strict=True):
        words = text.lower().split()
        assert sorted(own) == sorted(words + plain_char_ngrams(" ".join(words), *chars))
        assert sorted(own) == sorted(pb.Text(chars=chars).tokens(words))


@pytest.mark.parametrize("chars", [(0, 2), (3, 2), (1, 9), "14", True, (1.5, 2), (1, 2, 3)])
def test_bad_lengths_are_refused(chars):
    with pytest.raises(pb.SettingError, match=r"such as \(1, 4\)"):
        pb.Text(chars=chars)
