"""The tokenizer and the vocabulary against their plain twins."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plainbayes as pb
from plainbayes.values.strings import Strings, Vocabulary, first_sightings
from plainbayes.words import tokenizer as kinds
from plainbayes.words.cut import Cut

AWKWARD = "aZ_9 ,!，。\u3000\0\n很好カｶﾞกัéße\u0301\u200d\ufe0fＦ…😀한\u1112\u1161İ\ud83d㎡"
mixtures = st.text(st.sampled_from(AWKWARD) | st.characters(), max_size=25)
# Long runs of ASCII, and anything that is followed by one, take the quick loop.
runs = st.text(st.characters(max_codepoint=127), max_size=70) | st.text("aZ ", min_size=60)
texts = st.lists(mixtures | runs, max_size=4).map("".join)


def plain_tokens(text, ngrams, punctuation):
    units, open_kind = [], None  # each unit is [its text, whether it touches the one before]
    for character in kinds.fold(text):
        kind = kinds.kind_of(character)
        if kind == kinds.INVISIBLE or (kind == kinds.COMBINING and open_kind is None):
            continue
        if kind == kinds.COMBINING or kind == open_kind == kinds.LETTER:
            units[-1][0] += character
        elif kind == kinds.SPACE or (kind == kinds.PUNCTUATION and not punctuation):
            open_kind = None
        else:
            units.append([character, kind == open_kind == kinds.UNSPACED])
            open_kind = kind
    runs = [units[i : i + n] for n in range(1, 4) for i in range(len(units) - n + 1)]
    return [
        "".join(unit if touches or not i else f" {unit}" for i, (unit, touches) in enumerate(run))
        for run in runs
        if len(run) <= ngrams or (len(run) == 2 and run[1][1])
    ]


@settings(max_examples=300)
@given(st.lists(texts | st.none(), min_size=1, max_size=4), st.integers(1, 3), st.booleans())
def test_the_tokenizer_is_its_plain_twin(documents, ngrams, punctuation):
    strings, bounds = Cut(ngrams, punctuation).tokens(Strings.of(documents))
    for document, first, stop in zip(documents, bounds, bounds[1:], strict=False):
        expected = plain_tokens(document or "", ngrams, punctuation)
        assert Counter(strings.take(slice(first, stop)).to_list()) == Counter(expected)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Don't PAY £5,000", "don t pay 5 000"),
        ("cafe\u0301 CAFÉ", "café café"),
        ("STRASSE Straße", "strasse strasse"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("ｶﾞｽ", "ガ ガス ス"),
        ("ดีมาก", "ดี ดีม ม มา า าก ก"),
        ("iPhone很好。不贵", "iphone 很 很好 好 不 不贵 贵"),
        ("vi\u00adagra👍👍", "viagra 👍 👍"),
        ("한국어 좋다", "한국어 좋다"),
    ],
)
def test_tokens_by_hand(text, tokens):
    assert pb.Text().tokens(text) == tokens.split()


def test_token_lists_are_taken_as_they_are():
    assert pb.Text(ngrams=2).tokens(["New York", "很好"]) == ["New York", "很好", "New York 很好"]


@settings(max_examples=100)
@given(st.lists(st.tuples(st.text("ab\0", max_size=40), st.integers(0, 2)), min_size=2))
def test_the_vocabulary_is_a_dict(pairs):
    words, groups = Strings.of([word for word, _ in pairs]), np.int32([g for _, g in pairs])
    ids = {}
    expected = [ids.setdefault(pair, len(ids)) if pair[0] else -1 for pair in pairs]
    vocabulary = Vocabulary()
    assert vocabulary.add(words, groups).tolist() == expected
    assert vocabulary.find(words, groups).tolist() == expected
    assert vocabulary.strings().to_list() == [word for word, _ in ids]


def test_words_that_hash_alike_stay_apart():
    vocabulary = Vocabulary()
    vocabulary._seed = 0  # eight zero bytes now hash to zero, whatever follows them
    words = Strings.of(["\0" * 16 + f"{i:03}" for i in range(200)])
    assert vocabulary.add(words).tolist() == vocabulary.find(words).tolist() == list(range(200))


def test_integers_are_written_and_coded_as_python_would():
    integers = np.array([0, -1, 7, -(2**63), 2**63 - 1, 7, *range(100, 40_000)])
    assert Strings.from_integers(integers).to_list() == [str(i) for i in integers.tolist()]
    assert np.array_equal(Strings.from_integers(integers).to_integers(), integers)
    codes, first = first_sightings(integers)
    assert codes[:7].tolist() == [0, 1, 2, 3, 4, 2, 5]
    assert np.array_equal(integers[first][codes], integers)


def test_bytes_that_are_not_utf8_are_refused():
    data = np.frombuffer("𠁁".encode() + b"\xff", np.uint8)
    with pytest.raises(pb.DataError, match="not valid UTF-8"):
        Cut().tokens(Strings.from_offsets(data, np.array([0, 5])))
