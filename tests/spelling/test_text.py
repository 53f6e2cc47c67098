"""`correct` and `check` on English: what changes, and above all what does not."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("speling", "spelling"),
        ("Becuase", "Because"),
        ("Definately", "Definitely"),
        ("yes, the pakage came.", "yes, the package came."),
        ("teh  freind\r\n\trecieved\u00a0it\r", "the  friend\r\n\treceived\u00a0it\r"),
        ('"(speling)," **speling** “speling”', '"(spelling)," **spelling** “spelling”'),
        ("well-knwon—speling--speling...teh", "well-known—spelling--spelling...the"),
        ("the pakage's box dosen’t fit, I dont", "the package's box doesn’t fit, I don't"),
        ("这个pakage很好。", "这个package很好。"),
        ("\ufeffBecuase", "\ufeffBecause"),
        ("It came. Becuase", "It came. Because"),
        ("A title\r\n\r\nBecuase", "A title\r\n\r\nBecause"),
        ("# Speling\n- Becuase", "# Spelling\n- Because"),
        ('<p class="a speling b">speling</p>', '<p class="a speling b">spelling</p>'),
        ("```\nspeling\n```\nspeling", "```\nspeling\n```\nspelling"),
        ("`a speling b` speling", "`a speling b` spelling"),
        ("a fotograf of a sertain nife", "a photograph of a certain knife"),
    ],
)
def test_misspellings_are_corrected_in_place(english, typed, meant):
    assert english.correct(typed) == meant


@pytest.mark.parametrize(
    "text",
    [
        *("open 24/7 for $5", "the GPU is fast", "don't", "don’t", "café", "质量 is good", "-", ""),
        *("https://example.org/speling?pakage", "www.speling.org", "speling@example.org"),
        *("https://example.org/质量pakage", "speling.txt", "/usr/speling", "C:\\speling"),
        *("  a   b \r\n\r\n\tc\r", "cafe\u0301 résumé naïve señor", "превет μέρα", "\ud800 \0"),
        *("SPELING", "GPUs", "spelingError", "speling_error", "speling2", "#speling", "@speling"),
        *("--speling", "speling()", "*speling", "{speling}", "&speling;", "speling<int>"),
        *("import speling", "speling = teh + 1", "$ grep speling", "if speling {", "foo( teh );"),
        *("~~~\nspeling", "````\n```\nspeling\n```\n````", "``a ` speling b``"),
        "<pre>\nspeling\n</pre>",
        *("a new pak-\nkage", "the dog's bone, who'd've thought"),
        *("colour and color, realise and realize", "the frontend config on github"),
        *("indurated leucocytes", "a struct named foo, part vii", "5 kg of xy"),
        "doesn抰",  # Windows-1252 taken for GBK
    ],
)
def test_everything_else_is_left_alone(english, text):
    assert english.correct(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "I met Speling today",
        "I met\r\nSpeling today",
        "Dr. Speling and J. Speling",
        "Speling came in. We like Speling's hat.",
    ],
)
def test_a_name_is_not_turned_into_a_common_word(english, text):
    assert english.correct(text) == text


def test_a_word_with_no_likely_correction_stays_and_is_reported(english):
    word = "zqxjkvwpzqxjkvwp"
    assert english.correct(word) == word
    assert english.correct_words([word]) == [word]
    assert english.suggest(word) == []
    assert english.check(word) == [(word, 1, 1, None, ())]


def test_check_counts_lines_and_columns_as_an_editor_does(english):
    found = english.check("\ufeffteh\r\né teh\rand Speling\n\nGPU teh", n=1)
    assert found == [
        ("teh", 1, 1, "the", ("the",)),
        ("teh", 2, 3, "the", ("the",)),
        ("Speling", 3, 5, None, ("Spelling",)),
        ("teh", 5, 5, "the", ("the",)),
    ]


@pytest.mark.parametrize("unit", ["a", "speling,", "teh—", "质", "`", "<a", "(", "'a", "*", "a-"])
def test_a_megabyte_with_no_spaces_passes_through(english, unit):
    text = unit * (1_000_000 // len(unit))
    assert english.correct(text) == text
    assert english.correct_words([text]) == [text]
    assert english.suggest(text) == []


PIECES = ["teh", "Speling", "pakage's", "the", "é", "质量", " ", " ", "\r\n", "\n", "\ufeff"]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, *".,-`<>*(\"'’1"]), max_size=12).map("".join))
def test_correct_makes_just_the_changes_that_check_lists(english, text):
    lines = re.findall(r"[^\n]*\n|[^\n]+", text.removeprefix("\ufeff"))
    for word, line, column, correction, _ in reversed(english.check(text)):
        before, rest = lines[line - 1][: column - 1], lines[line - 1][column - 1 :]
        assert rest.startswith(word)
        lines[line - 1] = before + (correction or word) + rest[len(word) :]
    assert english.correct(text).removeprefix("\ufeff") == "".join(lines)
