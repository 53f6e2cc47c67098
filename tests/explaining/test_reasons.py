import io
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import plainbayes as pb

LOSS = {"lend": {"good": 0, "bad": 10}, "refuse": {"good": 1, "bad": 0}}


@pytest.fixture(scope="module")
def book():
    """`arrears` is 0 in 99.5% of the rows, and the others are all good."""
    random, n = np.random.default_rng(0), 8000
    is_bad = random.random(n) < 0.05
    arrears = np.where(~is_bad & (random.random(n) < 0.005), random.gamma(2, 900, n), 0)
    columns = {"arrears": arrears.round(), "debt": random.normal(1.0 * is_bad).round(2)}
    columns["home"] = np.where(random.random(n) < 0.2 + 0.3 * is_bad, "rents", "owns")
    X, y = pd.DataFrame(columns), np.where(is_bad, "bad", "good")
    return pb.TunedNaiveBayes().fit(X[:6000], y[:6000]), X[6000:]


def test_a_value_that_nearly_every_row_has_is_no_reason(book):
    model, X = book
    refused = model.reasons(X, 3, LOSS)[model.decide(X, LOSS) == "refuse"]
    assert len(refused) > 100 and (refused == "arrears = 0").sum() < 0.02 * len(refused)
    assert model.feature_importances_[0] < 0.05


def test_the_reasons_are_for_the_decision_and_not_the_prediction(book):
    model, _ = book
    row = [{"arrears": 0, "debt": 2.2, "home": "owns"}]
    assert (model.predict(row)[0], model.decide(row, LOSS)[0]) == ("good", "refuse")
    assert model.reasons(row, 2)[0].tolist() == ["home = owns", None]
    assert model.reasons(row, 2, LOSS)[0].tolist() == ["debt = 2.2", None]


def test_the_first_reason_is_the_largest_contribution(book):
    model, X = book
    for_bad = model.contributions(X) @ [1, -1]
    is_refused = model.decide(X, LOSS) == "refuse"
    named = [text.split()[0] for text in model.reasons(X, 1, LOSS)[is_refused, 0]]
    assert named == X.columns[for_bad[is_refused].argmax(axis=1)].tolist()


def test_a_referral_is_explained_by_what_kept_it_from_the_usual_action():
    rows = {"grade": list("aabbcc"), "tidy": ["yes", "yes", "yes", "no", "no", "no"]}
    model = pb.NaiveBayes().fit(rows, ["good", "bad"] * 3, [190, 4, 10, 2, 1, 9])
    loss = {"lend": {"good": 0, "bad": 5}, "refuse": {"good": 1, "bad": 0}, "refer": 0.4}
    row = [{"grade": "c", "tidy": "yes"}]
    assert model.decide(row, loss).tolist() == ["refer"]
    assert model.reasons(row, 2, loss).tolist() == [["grade = c", None]]


def test_a_column_that_gave_no_evidence_is_no_reason():
    rows = {"sky": ["sun"] * 8 + ["rain"] * 2, "wind": ["calm"] * 8 + ["gale"] * 2}
    model = pb.NaiveBayes(alpha=0.01).fit(rows, ["out"] * 8 + ["in"] * 2)
    asked = {"sky": [None, "fog"], "wind": ["gale", "gale"]}
    assert model.reasons(asked, 2).tolist() == [["wind = gale", None]] * 2


def test_a_text_gives_its_telling_words():
    texts, labels = ["free prize free", "free lunch", "see you at lunch", "you"], list("ssoo")
    alone = pb.NaiveBayes().fit(texts, labels)
    assert alone.reasons(["prize prize free xyzzy you", None]).tolist() == [
        ["prize", "free", None],
        [None, None, None],
    ]
    mixed = pb.NaiveBayes({"note": "text"}).fit({"note": texts, "from": list("xyyy")}, labels)
    assert mixed.reasons([{"note": "a free prize", "from": "x"}], 2).tolist() == [
        ['note: "free", "prize"', "from = x"]
    ]


def test_a_word_is_named_once_whatever_marks_stand_beside_it():
    family = pb.Text(ngrams=2, punctuation=True)
    model = pb.NaiveBayes(family).fit(["Ash, Mr. Al", "Ash, Mrs. Al"], [0, 1])
    assert model.reasons(["Oak, Mr. Bo"]).tolist() == [["mr", None, None]]


def test_a_factor_of_zero_is_the_strongest_reason():
    rows = {"sky": list("ssssrr"), "wind": list("cgcgcc")}
    model = pb.NaiveBayes(alpha=0).fit(rows, list("ooooio"))
    assert model.reasons([{"sky": "s", "wind": "c"}], 1).tolist() == [["sky = s"]]


def test_the_command_gives_the_same_reasons(book, run):
    model, X = book
    model.save("m")
    X[:50].to_csv("rows.csv", index=False)
    pd.DataFrame(LOSS).T.to_csv("loss.csv", index_label="action")
    result = run("predict", "m", "rows.csv", "--reasons", 2, "--loss", "loss.csv")
    written = pd.read_csv(io.StringIO(result.out), keep_default_na=False)[["reason_1", "reason_2"]]
    expected = [[text or "" for text in row] for row in model.reasons(X[:50], 2, LOSS)]
    assert written.values.tolist() == expected
    assert "from 1 to 100" in run("predict", "m", "rows.csv", "--reasons", -1).err


def test_the_credit_example_refuses_with_reasons_and_earns_by_it(capsys):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "credit.py"))
    earnings, is_lent = example["earnings"], example["decisions"] == "lend"
    assert earnings.filter(is_lent).sum() > 1.2 * earnings.sum()
    assert all(example["reasons"][~is_lent, 0])
    assert "card_use = " in capsys.readouterr().out


def test_pieces_speak_through_their_words_even_one_never_seen():
    texts = ["free prize now", "claim free cash", "see you at lunch", "lunch at noon"] * 10
    model = pb.TunedNaiveBayes(pb.Text(chars=(1, 4))).fit(
        texts, ["spam", "spam", "ham", "ham"] * 10
    )
    message = "free prizes at"
    assert sorted(model.reasons([message], 2)[0]) == ["free", "prizes"]
    explanation = model.explain(message)
    words = {term.value: term.log_evidence @ [-1, 1] for term in explanation.terms if term.count}
    assert words.keys() == {"free", "prizes", "at"} and words["prizes"] > 0 > words["at"]
    assert not any(term.note == "never seen" or not term.columns for term in explanation.terms)
    np.testing.assert_allclose(explanation.log_joint, model.predict_joint_log_proba([message])[0])
