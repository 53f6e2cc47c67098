"""Reading the sentence: right words that the dictionary lacks, neighbours, spaces and capitals."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plainbayes as pb
from plainbayes.spelling.language import DISCOUNT, LEAST, STEP, WordPairs, count_pairs


@pytest.mark.parametrize(
    "text",
    [
        *("untrusted", "hashable", "endian", "prepended", "eval", "serializer", "callee"),
        *("builtins", "Never load untrusted input", "a priori", "'tis", "somethin'"),
        "The colour of the aluminium tyre was grey, and he apologised whilst travelling.",
        "The patient had a resected tumour, infective endocarditis and clonic seizures.",
        "Nous sommes dans le jardin avec les enfants, mais elle reste dans la maison.",
        "Il est tres content de la maison et nous sommes dans le jardin.",
        "lol that was sooooo good, gonna go now",
        "Pass the message id. It lets us shed its shell, as we were well.",
        "I will pay any one of them a part of the sum, and it may be late.",
    ],
)
def test_right_text_is_left_alone(english, text):
    assert english.correct(text) == text


@pytest.mark.parametrize("word", ["unlatchable", "refrobbed", "hingeable", "shelfmap", "deskewing"])
def test_a_regular_derivation_or_compound_that_no_list_has_is_left_alone(english, word):
    language = english._reader.language
    assert word not in {*language.counts, *language.sightings, *language.jargon}
    assert english.correct(f"It is {word} now.") == f"It is {word} now."


@pytest.mark.parametrize(("typed", "meant"), [("occured", "occurred"), ("stoped", "stopped")])
def test_a_derivation_against_the_rules_is_mended(english, typed, meant):
    assert english.correct(f"It {typed} at night.") == f"It {meant} at night."


def test_use_elsewhere_in_the_text_speaks_for_a_word(english):
    sentence = "Then the flowr is ready."
    assert english.correct(sentence) != sentence
    text = f"Get `flowr` from `pipz` or `condax`. Each flowr has a name. Start a flowr. {sentence}"
    assert english.correct(text) == text


def test_no_correction_negates_a_word():
    speller = pb.Speller({"uninterruptible": 1, "questionable": 1})
    assert speller.correct("interruptible, inquestionable") == "interruptible, inquestionable"


def test_a_habitual_misspelling_is_mended_every_time(english):
    assert english.correct("We recieve it. " * 10) == "We receive it. " * 10


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *(("youre", "you're"), ("ihad", "I had"), ("witha", "with a"), ("febuary", "February")),
        ("Thanks alot, it was inthe box.", "Thanks a lot, it was in the box."),
        ("It was a beau tiful morn ing.", "It was a beautiful morning."),
        ("I cant go, and Im sure its not far.", "I can't go, and I'm sure it's not far."),
        ("We flew to londn on wendsday.", "We flew to London on Wednesday."),
        ("my favourit colour", "my favourite colour"),
    ],
)
def test_spaces_apostrophes_and_capitals_are_mended(english, typed, meant):
    assert english.correct(typed) == meant


def test_the_neighbours_choose_the_correction(english):
    assert english.correct("a peice of cake") == "a piece of cake"
    assert english.correct("the peice treaty") == "the peace treaty"


def test_a_triple_adds_to_the_context_of_its_pairs(english):
    by_pair, by_triple = (english.explain("peice", 1, after=text)[0] for text in ("of", "of cake"))
    assert by_pair.word == by_triple.word == "piece"
    assert by_triple.context > 10 * by_pair.context > 10


def test_a_single_word_is_never_split_nor_cut_short(english):
    assert english.correct_words(["ihad", "witha", "febuary"]) == ["ihad", "witha", "February"]


def test_a_slip_that_makes_another_word_is_listed_and_left(english):
    text = "I got a letter form my mother."
    assert english.correct(text) == text
    assert english.check(text) == [("form", 1, 16, None, ("from",))]
    assert english.changes(text) == []


@pytest.mark.parametrize(
    "code",
    [
        "Run:\n\n    pip install numba\n",
        "# Errors\n\n    The pakage is gone.\n",
        "- a step\n\n      teh pakage\n",
        "> ```\n> teh pakage\n> ```",
        "1. ```sh\n   teh pakage\n   ```",
        "---\ntags: pakage\n---",
        "$$\nteh + 1\n$$",
        "See [this][instl] and [instl].\n\n[instl]: https://example.org",
    ],
)
def test_markdown_code_and_labels_are_left_and_its_prose_is_mended(english, code):
    assert english.correct(f"{code}\n\nIt came becuase") == f"{code}\n\nIt came because"


def test_an_indented_paragraph_of_plain_text_is_prose(english):
    assert english.correct("\tThe pakage came.\n") == "\tThe package came.\n"


def test_the_context_is_bayes_rule_worked_by_hand():
    # Of 8 words, "top" is 2, and "hat", 2 more, follows it both times. "cat" never does.
    speller = pb.Speller.from_text("top hat, top hat, cat cat cat, dog")
    hat, cat = speller.explain("zat", before="my top")
    seen = (2 - DISCOUNT) / 2
    assert (hat.word, hat.prior, cat.prior) == pytest.approx(("hat", 2 / 8, 3 / 8))
    assert hat.context == pytest.approx(1 - seen + seen / (2 / 8), rel=STEP / 2)
    assert cat.context == pytest.approx(1 - seen, rel=STEP / 2)
    joints = [one.prior * one.context * one.likelihood for one in (hat, cat)]
    assert hat.posterior == pytest.approx(joints[0] / sum(joints))
    assert [(one.word, one.context) for one in speller.explain("zat")] == [("cat", 1), ("hat", 1)]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from("abcde"), min_size=2, max_size=30))
def test_stored_lifts_agree_with_the_formula(words):
    counts, seen = {word: words.count(word) for word in words}, count_pairs([words])
    pairs = WordPairs.from_counts(counts, seen)
    for first in counts:
        left_over = 1 - sum(n for pair, n in seen.items() if pair[0] == first) / counts[first]
        for second in counts:
            chance = seen.get((first, second), 0) / counts[first]
            lift = math.log(max(LEAST, left_over + chance / (counts[second] / len(words))))
            assert pairs.lift(first, second) == pytest.approx(lift, abs=STEP / 2 + 1e-9)
