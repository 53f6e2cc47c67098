"""Text, which the engines must cut up exactly as the tokenizer does."""

import unicodedata

import numpy as np
import polars as pl
import pytest
from sqlglot import exp

import plainbayes as pb
from plainbayes.sql.engines import engine_for
from plainbayes.sql.engines.engine import ROW
from plainbayes.sql.query import Query
from plainbayes.sql.tokens import tokens

POSTS = [
    "Claim your FREE prize, free!", "ＦＲＥＥ Straße café", "lunch at the cafe\u0301?",
    "很好吃，很快", "it's a back\\slash…", "win 💰💰 now", "the lunch was 很好", "", None,
]  # fmt: skip
LABELS = [*"aabbcacbc"]
ASKED = [*POSTS, "free free free lunch", "STRASSE 好吃", "unknown", "...", "the prize " * 3000]
TRICKY = (
    "aZ9_ .'\\\t\n|;=…ßİıΣςǅﬁ㍿½Ａｶﾞか\u3099很好ก\u0e33\u0e48๑한\u1112\u1161\u11abㅏ"
    "\u0301\u0323\u0345\u200d\u200b\u00ad\ufe0f\u00a0\u0378❤😀🏽\U0001faff\U00020000"
    "कि\u093cᾳΐ¨™＜\u0338"
)


def tokens_in(database, documents, family):
    engine = engine_for(database.dialect)
    query = Query(engine, {"x": "x"}, 1)
    found = tokens(query, query.column("x"), family.ngrams, family.punctuation)
    select = engine.select(exp.table_("rows", alias=ROW), query.steps([found]), {"found": found})
    database.load(pl.DataFrame({"x": documents}))
    return [sorted(row[1]) for row in database.run(select.sql(database.dialect))[1]]


@pytest.mark.parametrize("family", [pb.Text(), pb.Text(ngrams=3, punctuation=True)], ids=repr)
def test_random_mixtures_of_hard_characters(text_database, family):
    random = np.random.default_rng(0)
    documents = ["".join(random.choice([*TRICKY], n % 12)) for n in range(4000)]
    documents += ["".join(map(chr, random.integers(1, 128, 30))) for _ in range(200)]
    expected = [sorted(family.tokens(document)) for document in documents]
    assert tokens_in(text_database, documents, family) == expected


def test_every_character_that_folds_and_a_sample_of_the_rest(text_database):
    family = pb.Text(punctuation=True)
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
    expected = [sorted(family.tokens(document)) for document in documents]
    assert tokens_in(text_database, documents, family) == expected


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
