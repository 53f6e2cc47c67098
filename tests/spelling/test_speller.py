"""Posteriors, dictionaries, learning and threads."""

import math
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations, product
from types import MappingProxyType

import numpy as np
import pytest

import plainbayes as pb
from plainbayes.errors import DataError, SettingError
from plainbayes.spelling.language import Language, commonest_first


def test_the_posterior_is_bayes_rule_worked_by_hand():
    # Any slip costs 3, a single l for a double one 2, an e for an a 3.5, and a letter that the
    # word lacks 0.5. All three sound alike.
    bell, bal = pb.Speller({"bell": 1, "bal": 3}).explain("bel")
    assert (bell.word, bell.prior, bell.likelihood) == pytest.approx(("bell", 1 / 4, math.exp(-5)))
    assert (bal.word, bal.prior, bal.likelihood) == pytest.approx(("bal", 3 / 4, math.exp(-7)))
    odds = (1 / 3) ** 0.8 * math.exp(7 - 5)
    assert bell.posterior == pytest.approx(odds / (1 + odds), abs=0.01)
    assert bell.posterior + bal.posterior == pytest.approx(1)


def test_asking_for_fewer_suggestions_changes_no_posterior(english):
    five = english.suggest("wrod")
    assert len(five) == 5
    assert english.suggest("wrod", n=2) == five[:2]


def test_suggestions_take_the_case_and_ending_of_the_word(english):
    firsts = [english.suggest(word)[0][0] for word in ("SPELING", "Pakage’s", "spelling")]
    assert firsts == ["SPELLING", "Package’s", "spelling"]


@pytest.mark.parametrize("word", ["", " ", "24/7", "two words", "a\nb", "\ud800"])
def test_what_is_not_one_word_has_no_suggestions(english, word):
    assert english.suggest(word) == []
    assert english.correct_words([word]) == [word]


def test_a_tie_has_one_answer_whatever_the_order_of_the_dictionary():
    for order in permutations(["bat", "cat", "hat", "mat"]):
        speller = pb.Speller(dict.fromkeys(order, 1))
        assert speller.correct("zat") == "bat"


@pytest.mark.parametrize(
    ("corpus", "typed", "meant"),
    [
        ("Привет, мир", "Превет hello", "Привет hello"),
        ("καλημέρα κόσμε", "καλημερα", "καλημέρα"),
        ("नमस्ते दुनिया", "दुनीया।", "दुनिया।"),
        ("안녕하세요 여러분", "안녕하세오", "안녕하세요"),
        ("l'élève d'arbre arbre", "l'eleve, l'arbre", "l'élève, l'arbre"),
        ("e\u0301le\u0300ve", "élève e\u0301le\u0300ve", "élève e\u0301le\u0300ve"),
        ("质量很好 good", "质量很差 goood", "质量很差 good"),
        ("done dont cafe", "don't café", "don't café"),
    ],
)
def test_any_alphabet_can_be_learned_from_text(corpus, typed, meant):
    assert pb.Speller.from_text(corpus).correct(typed) == meant


def test_counts_are_merged_across_case_and_cleared_of_what_is_no_word():
    counts = {"Word": 1, "word": np.int64(2), "well-worn": 1, "w0rd": 9, "ward": 0, "": 1}
    speller = pb.Speller(counts)
    assert repr(speller) == "<Speller of 3 words>"
    assert speller.explain("word")[0].prior == pytest.approx(3 / 5)


def test_extra_words_are_kept_and_suggested():
    speller = pb.Speller(extra_words=["Polars", "scikit-learn"])
    assert speller.correct("polars and scikti") == "polars and scikit"
    assert "numba" not in speller
    assert "numba" in speller.add_words(["numba"])


def test_edits_are_counted_with_their_context():
    pairs = [("fone", "phone"), ("Fone", "Phone"), ("same", "same"), ("a b", "ab")]
    tally = pb.Speller({"phone": 1}).learn_errors(pairs)._reader.tally
    assert tally.edits == Counter(
        dict.fromkeys([("p", "f"), ("h", ""), ("\np", "\nf"), ("ph", "f"), ("ho", "o")], 2)
    )
    assert tally.costs({("ph", "f"): 3})["ph", "f"] == pytest.approx(
        -math.log((2 + 300 * math.exp(-3)) / (2 + 300))
    )


def test_learned_edits_carry_over_to_other_words_and_add_up():
    counts, pairs = {"clear": 1, "dean": 1}, [("dose", "close"), ("dock", "clock")] * 40
    assert pb.Speller(counts).correct_words(["dear"]) == ["dean"]
    whole = pb.Speller(counts).learn_errors(pairs)
    assert whole.correct_words(["dear"]) == ["clear"]
    halves = pb.Speller(counts).learn_errors(pairs[:9]).learn_errors(iter(pairs[9:]))
    assert halves.explain("dear") == whole.explain("dear")


def test_whole_words_are_not_memorised():
    speller = pb.Speller({"elephant": 1}).learn_errors([("zqxjkvwp", "elephant")] * 100)
    assert speller.suggest("zqxjkvwp") == []


def test_a_bad_pair_leaves_the_speller_unchanged():
    speller = pb.Speller({"clear": 1, "dean": 1})
    before = speller.explain("dear")
    with pytest.raises(DataError, match="Pair 80"):
        speller.learn_errors([("dose", "close")] * 80 + ["ab"])
    assert speller.explain("dear") == before


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda s: pb.Speller({}), DataError, "at least one word"),
        (lambda s: pb.Speller.from_text("1 2 3"), DataError, "at least one word"),
        (lambda s: pb.Speller("some text"), DataError, "from_text"),
        (lambda s: pb.Speller({1: 1}), DataError, "strings"),
        (lambda s: pb.Speller({"cat": -1}), DataError, "'cat'"),
        (lambda s: pb.Speller({"cat": math.nan}), DataError, "'cat'"),
        (lambda s: pb.Speller({"cat": 10**400}), DataError, "'cat'"),
        (lambda s: pb.Speller({"cat": "1"}), DataError, "'cat'"),
        (lambda s: pb.Speller(extra_words="numba"), DataError, "extra_words"),
        (lambda s: pb.Speller(n_jobs=0), SettingError, "n_jobs"),
        (lambda s: s.correct(b"teh"), DataError, "string"),
        (lambda s: s.correct_words("teh"), DataError, "list of words"),
        (lambda s: s.correct_words(["teh", None]), DataError, "Item 1"),
        (lambda s: s.suggest("teh", n=0), SettingError, "whole number"),
        (lambda s: s.learn_errors(None), DataError, "pairs"),
    ],
)
def test_bad_input_is_named(english, call, error, message):
    with pytest.raises(error, match=message):
        call(english)


def test_batches_and_threads_agree_with_one_word_at_a_time(english):
    words = ["".join(letters) for letters in product("bcst", "aeo", "lnrpk", "eist", "dgnsy")]
    expected = [english.correct_words([word])[0] for word in words]
    assert expected != words
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(english.correct_words, [words] * 4)) == [expected] * 4


def test_threads_that_change_one_speller_lose_nothing():
    speller, words = pb.Speller({"spelling": 1}), [letter * 5 for letter in "abcdefghijkl"]

    def work(word):
        return speller.add_words([word]).learn_errors([("teh", "the")]).correct("speling")

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, words)) == {"spelling"}
    assert all(word in speller for word in words)


def test_a_speller_can_be_sent_to_another_process():
    speller = pickle.loads(pickle.dumps(pb.Speller({"spelling": 1})))
    assert speller.correct("speling") == "spelling"


@pytest.mark.parametrize(
    "odd", [{}, {"Bat": 1}, {"": 1}, {"a b": 2}, {"c" * 61: 1}, {"mat": 0}, {"e\u0301a": 1}]
)
def test_a_dict_gives_the_same_words_as_any_other_mapping(odd):
    counts = {"hat": 2, "bat": 2.0, "cat": 5, "été": 1, **odd}
    words = Language.from_counts(counts).counts
    assert words == Language.from_counts(MappingProxyType(counts)).counts
    assert all(word.isalpha() and word.islower() and count > 0 for word, count in words.items())


def test_words_fall_by_count_and_then_by_letter():
    counts = {"d": 1, "c": 1, "z": 3, "m": 2, "y": 3, "b": 1, "f": 0.5, "e": 0.5}
    assert "".join(commonest_first(counts)) == "yzmbcdef"
