"""Text, which the engines must cut up exactly as the tokenizer does."""

import unicodedata
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

import plainbayes as pb
from plainbayes.sql.engines import engine_for
from plainbayes.sql.query import Query
from plainbayes.sql.tokens import token_lists
from plainbayes.values.strings import Strings
from plainbayes.words.cut import Cut

POSTS = [
    "Claim your FREE prize, free!", "ＦＲＥＥ Straße café", "lunch at the cafe\u0301?",
    "很好吃，很快", "it's a back\\slash…", "win 💰💰 now", "the lunch was 很好", "", None,
]  # fmt: skip
LABELS = [*"aabbcacbc"]
ASKED = [*POSTS, "free free free lunch", "STRASSE 好吃", "unknown", "...", "the prize " * 3000]
TRICKY = (
    "aZ9_ .'\\\t\n|;=…ßİıΣςǅﬁ㍿½Ａｶﾞか\u3099很好ก\u0e33\u0e48๑한\u1112\u1161\u11abㅏ"
    "\u0301\u0323\u0345\u200d\u200b\u00ad\ufe0f\u00a0\u0378❤😀🏽\U0001faff\U00020000"
    "कि\u093cᾳΐ¨™＜\u0338發🅵\u3164‥"
)
KNOWN = [
    "free cash prize now!", "films till still film fail", "e-mail email good god b4 win32",
    "привет нового καλημέρα café", "免费领取 发票 something some thing",
]  # fmt: skip
LOOKS = {"a": "а@4ᴀáΑ", "e": "3еéΕ", "i": "1!іl", "l": "1I|", "s": "$5ѕ", "o": "0оσ", "n": "Νп"}
LOOKS |= {"р": "p", "е": "e", "н": "H", "发": "發"}
WAYS = [
    lambda word, random: word,
    lambda word, random: " ".join(word),
    lambda word, random: random.choice([".", "-", "_", "**", "\u200b", "|", "😀", "..."]).join(
        word
    ),
    lambda word, random: "".join(random.choice([c, *LOOKS.get(c, "")]) for c in word),
    lambda word, random: "".join(c * random.integers(1, 4) for c in word),
    lambda word, random: "".join(c + random.choice(["", "", "\u0336", "-", " "]) for c in word),
]


def check_tokens(database, documents, cut, model=None):
    fitted = model and model.model_.fitted()[0]
    lexicon = model and fitted.table.lexicon
    known = model and sorted(fitted.tally.vocabulary.texts(fitted.tally.cells.live_keys()))
    strings, bounds = cut.tokens(Strings.of(documents), lexicon)
    expected = [sorted(strings.take(slice(*span)).to_list()) for span in pairwise(bounds)]
    query = Query(engine_for(database.dialect), "rows", {"x": "x"})
    found = token_lists(query, query.column("x"), cut, known, lexicon)
    database.load(pl.DataFrame({"x": documents}))
    rows = database.run(query.select({"found": found}))[1]
    for (document, tokens), wanted in zip(rows, expected, strict=True):
        assert sorted(tokens or []) == wanted, document


@pytest.mark.parametrize("cut", [Cut(), Cut(3, True), Cut(1, True, (1, 4), True, True)], ids=repr)
def test_random_mixtures_of_hard_characters(text_database, cut):
    random = np.random.default_rng(0)
    documents = ["".join(random.choice([*TRICKY], n % 12)) for n in range(3000)]
    documents += ["".join(map(chr, random.integers(1, 128, 30))) for _ in range(200)]
    check_tokens(text_database, documents, cut)


@pytest.mark.parametrize("family", ["text", pb.Text(ngrams=1, chars=(2, 3))], ids=repr)
def test_disguises_are_read_alike(text_database, family):
    random = np.random.default_rng(0)
    model = pb.TunedNaiveBayes(family).fit([*KNOWN, "fall free"], [0, 1, 0, 1, 0, 1])
    words = [*" ".join(KNOWN).split(), "dahlia", "FREE", "a", "1000"]
    documents = [
        "".join(
            random.choice(WAYS)(word, random) + random.choice([" ", " ", " ", ", ", "!", "-", "\n"])
            for word in random.choice(words, n % 6)
        )
        for n in range(700)
    ]
    check_tokens(text_database, documents, model.model_.parts[0].family.cut, model)


def test_every_character_that_folds_and_a_sample_of_the_rest(text_database):
    every = (chr(code) for code in range(1, 0x110000) if not 0xD800 <= code < 0xE000)
    chosen = [
        c
        for c in every
        if ord(c) % 97 == 0
        or c.casefold() != c
        or unicodedata.decomposition(c)
        or unicodedata.combining(c)
    ]
    documents = ["a".join(chosen[i : i + 4]) for i in range(0, len(chosen), 4)]
    check_tokens(text_database, documents, Cut(punctuation=True))


@pytest.mark.parametrize(
    ("family", "alpha"),
    [
        (pb.Text(), 1), (pb.Text(ngrams=2, punctuation=True), 0), (pb.Text(event="bernoulli"), 1),
        (pb.Text(event="bernoulli"), 0), (pb.Text(event="complement"), 1),
    ],
    ids=repr,
)  # fmt: skip
def test_each_event_model(text_database, family, alpha):
    model = pb.NaiveBayes(family, alpha=alpha).fit({"post": POSTS}, LABELS)
    text_database.check(model, pl.DataFrame({"post": ASKED}))


def test_tuned_text_beside_a_number(text_database):
    random = np.random.default_rng(1)
    y = random.integers(3, size=600)
    posts = [" ".join(f"w{w}" for w in random.integers(9 * c, 9 * c + 60, 6)) for c in y]
    frame = pl.DataFrame({"post": posts, "x": random.normal(y)})
    model = pb.TunedNaiveBayes({"post": "text"}).fit(frame[:500], y[:500])
    odd = pl.DataFrame({"post": ["w1 W1 w1，w70 new", "", None], "x": [None, 1.0, 2.0]})
    text_database.check(model, pl.concat([frame[450:], odd]))


@pytest.mark.parametrize("ngrams", [1, 2])
def test_lists_of_tokens_are_taken_as_they_are(text_database, ngrams):
    lists = [["New York", "a,b", "it's"], ['"q"', "New", "end "], ["很好", "NULL", "\\", "x\n"]]
    model = pb.NaiveBayes(pb.Text(ngrams=ngrams)).fit({"words": lists}, [0, 1, 2])
    asked = [*lists, ["new", "end", "x"], ["New York", None, "", "a,b"], [], None]
    text_database.check(model, pl.DataFrame({"words": asked}))
