import pickle
import subprocess
import sys
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks
from textbook import ABUSIVE, POSTS, WATERMELONS

import plainbayes as pb


def customers(n, seed=0):
    """Rows of every kind, labels, and the true P(leave). Two columns matter only together."""
    rng = np.random.default_rng(seed)
    x, a, b, angry = rng.normal(size=n), *(rng.random((3, n)) < 0.5)
    days = rng.integers(700, size=n)
    odds = 1.2 * x + 2.5 * (a ^ b) + 1.5 * angry + (days % 7 >= 5) - 2.3
    chance = 1 / (1 + np.exp(-odds))
    fillers = rng.choice([f"w{i}" for i in range(300)], (n, 6)).tolist()
    X = pl.DataFrame(
        {
            "x": x,
            "x again": 3 * x + rng.normal(size=n) / 100,
            "noise": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            "a": np.where(a, "north", "south"),
            "b": b,
            "town": rng.choice([f"town {i}" for i in range(60)], n),
            "day": [datetime(2024, 1, 1) + timedelta(day) for day in days.tolist()],
            "note": [
                " ".join([*w, "太差" if bad else "fine"])
                for w, bad in zip(fillers, angry, strict=True)
            ],
        }
    )
    return X, np.where(rng.random(n) < chance, "leave", "stay"), chance


@pytest.fixture(scope="module")
def saved():
    return pickle.dumps(pb.TunedNaiveBayes().fit(*customers(4000)[:2]))


@pytest.fixture
def model(saved):
    return pickle.loads(saved)


NEW_X, NEW_Y, NEW_CHANCE = customers(4000, seed=1)
ROW = NEW_X.row(0, named=True)


def noisy(n, seed, n_columns=8):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, n_columns))
    return X, (X[:, 0] + 1.5 * rng.normal(size=n) > 0).astype(int)


@parametrize_with_checks([pb.TunedNaiveBayes()])
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


def test_it_comes_close_to_the_true_probabilities(model):
    plain = pb.NaiveBayes().fit(*customers(4000)[:2])
    gaps = [np.abs(m.predict_proba(NEW_X)[:, 0] - NEW_CHANCE).mean() for m in (model, plain)]
    assert gaps[0] < 0.05 < 0.15 < gaps[1]


def test_its_estimate_holds_on_new_rows(model):
    found = model.model_.notes["tuning"]
    assert found["accuracy"] == pytest.approx(model.score(NEW_X, NEW_Y), abs=0.025)
    met = log_loss(NEW_Y, model.predict_proba(NEW_X))
    assert found["log_loss"] == pytest.approx(met, abs=2.5 * found["log_loss_error"])
    assert "太差" in model.summary()
    assert "Warning" not in model.summary()


def test_the_explanation_is_the_score_with_one_term_for_each_column(model):
    rows = [ROW, {**ROW, "a": "west", "noise": None, "note": None}, {}]
    for row, joint in zip(rows, model.predict_joint_log_proba(rows), strict=True):
        explained = model.explain(row)
        assert_allclose(explained.log_joint, joint, atol=1e-12)
        assert_allclose(explained.posterior, np.exp(joint) / np.exp(joint).sum())
    terms = {term.columns: term for term in model.explain(ROW).terms if term.count is None}
    assert terms.keys() >= {(name,) for name in NEW_X.columns[:7]}
    assert terms["a",].note == "with b"
    assert "north, True" in model.describe() or "True, north" in model.describe()
    assert set(model.families_.values()) == {"gaussian", "categorical", "date", "text"}


def test_what_was_never_seen_or_never_missing_is_no_evidence(model):
    unseen = {"a": "west", "town": "Atlantis", "note": "xyzzy", "noise": 0.0}
    terms = model.explain(unseen).terms
    assert [t.columns for t in terms if t.log_evidence.any() and "noise" not in t.columns] == []


def test_gaps_are_evidence_where_training_had_them():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    for values in (rng.normal(size=400).tolist(), rng.choice(["p", "q"], 400).tolist()):
        X = {"v": [None if label else value for label, value in zip(y, values, strict=True)]}
        assert pb.TunedNaiveBayes().fit(X, y).predict_proba_one({})[1] > 0.9


def test_counts_add_and_subtract_under_one_tuning(model, saved):
    X, y, _ = customers(300, seed=2)
    X, y[:5] = X.with_columns(pl.col("town", "note") + "x"), "pause"
    before, saved = model.predict_proba(NEW_X), pickle.dumps(model.set_params(adapt=False))
    whole = pickle.loads(saved).partial_fit(X, y)
    for row, label in zip(X[:40].to_dicts(), y[:40], strict=True):
        model.learn_one(row, label).predict_one(row)
    shard = pickle.loads(saved).partial_fit(X[40:], y[40:])
    merged = pb.merge([model, shard], base=pickle.loads(saved))
    assert_allclose(merged.predict_proba(X), whole.predict_proba(X), atol=1e-12)
    model.partial_fit(X[40:], y[40:])
    assert_allclose(model.predict_proba(X), whole.predict_proba(X), atol=1e-12)
    model.forget_one(X.row(9, named=True), y[9]).predict_one(ROW)
    model.forget(X[:9], y[:9]).forget(X[10:], y[10:])
    assert_allclose(model.predict_proba(NEW_X), before, atol=1e-12)


def test_models_tuned_apart_do_not_merge(model):
    for other in (pb.TunedNaiveBayes(), pb.NaiveBayes()):
        with pytest.raises(pb.MergeError, match="tuned apart"):
            pb.merge([model, other.fit(NEW_X[:200], NEW_Y[:200])])


def test_a_correction_moves_the_next_prediction():
    X, y, _ = customers(3000)
    model = pb.TunedNaiveBayes().fit(X["note"], y)
    for message in ("w1 w2 w3 fine", "entirely novel wording here"):
        before = model.predict_proba_one(message)["leave"]
        assert model.learn_one(message, "leave").predict_proba_one(message)["leave"] > before + 0.03
    for _ in range(3):
        model.learn_one("please send my parcel to the new address", "move")
    assert model.predict_one("send my parcel to the new address") == "move"
    assert model.predict_one("w5 w6 fine") != "move"


def test_forgetting_erases_a_word_with_its_weight_and_a_level_and_a_class(tmp_path):
    X, y, _ = customers(600)
    secret = X[:8].with_columns(note=pl.col("note") + " secretword", a=pl.lit("secretlevel"))
    model = pb.TunedNaiveBayes().fit(pl.concat([X, secret]), [*y, *["secretclass"] * 8])
    model.save(tmp_path / "before")
    assert (tmp_path / "before").read_bytes().count(b"secretword") > 1
    model.predict(X)
    model.forget(secret, ["secretclass"] * 8).save(tmp_path / "after")
    assert b"secret" not in (tmp_path / "after").read_bytes() + pickle.dumps(model)
    reloaded = pb.load(tmp_path / "after")
    assert_allclose(model.predict_proba(secret), reloaded.predict_proba(secret), atol=1e-12)
    for each in (model, reloaded):
        each.partial_fit(secret, y[:8])
    assert_allclose(model.predict_proba(secret), reloaded.predict_proba(secret), atol=1e-12)


def test_the_same_rows_give_the_same_file_on_any_number_of_threads(tmp_path):
    X, y, _ = customers(12_000)
    for jobs in (1, 3):
        pb.TunedNaiveBayes(n_jobs=jobs).fit(X, y).save(tmp_path / str(jobs))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()


def test_a_tuned_file_of_format_1_opens_whole():
    folder = Path(__file__).parents[1] / "saved"
    model = pb.load(folder / "format1_tuned.pbayes")
    assert isinstance(model, pb.TunedNaiveBayes)
    X = pl.read_csv(folder / "format1_tuned.csv", try_parse_dates=True)
    assert_allclose(model.predict_proba(X)[:, 0], X["p_leave"], atol=1e-9)


def test_few_rows_give_sensible_answers():
    melons = pb.TunedNaiveBayes().fit(WATERMELONS, "好瓜")
    assert 0.7 < melons.predict_proba_one(WATERMELONS.row(0, named=True))["是"] < 0.999
    assert melons.score(WATERMELONS, WATERMELONS["好瓜"]) > 0.75
    posts = pb.TunedNaiveBayes().fit(POSTS, ABUSIVE)
    assert posts.predict(["love my dalmation", "stupid garbage"]).tolist() == [0, 1]
    assert "too few separate rows" in posts.summary()
    two = pb.TunedNaiveBayes().fit({"x": [1, 9], "c": ["p", "q"]}, ["A", "B"])
    assert two.predict({"x": [0, 10], "c": ["p", "q"]}).tolist() == ["A", "B"]
    by_row = pb.TunedNaiveBayes()
    for x in range(20):
        by_row.learn_one({"x": x}, "AB"[x >= 10])
    assert by_row.predict({"x": [2, 17]}).tolist() == ["A", "B"]
    first = pb.TunedNaiveBayes().learn_one("free prize", "spam").learn_one("lunch today", "ham")
    assert first.predict(["a prize", "lunch"]).tolist() == ["spam", "ham"]


@pytest.mark.parametrize("kind", ["five times", "bootstrap", "weights"])
@pytest.mark.parametrize("as_text", [False, True])
def test_repeated_rows_do_not_make_it_overconfident(kind, as_text):
    (X, y), (new_X, new_y) = noisy(300, 0), noisy(3000, 1)
    if as_text:
        X, new_X = (
            np.array([" ".join(f"c{j}v{int(3 * v + 20)}" for j, v in enumerate(row)) for row in A])
            for A in (X, new_X)
        )
    copies = np.random.default_rng(0).integers(1, 9, 300) if kind != "five times" else 5
    rows = np.arange(300) if kind == "weights" else np.arange(300).repeat(copies)
    words = pb.Text(ngrams=2) if as_text else None  # or only one of the two might take pieces
    once = pb.TunedNaiveBayes(words).fit(X, y)
    model = pb.TunedNaiveBayes(words).fit(X[rows], y[rows], copies if kind == "weights" else None)
    assert (
        log_loss(new_y, model.predict_proba(new_X))
        < log_loss(new_y, once.predict_proba(new_X)) + 0.025
    )


@pytest.mark.parametrize("as_counts", [False, True])
def test_equal_rows_of_a_narrow_table_are_separate_cases(as_counts):
    X = pl.DataFrame({"sex": list("ffmm"), "title": list("FFMM"), "lived": [1, 0, 1, 0]})
    counts = [301, 99, 200, 803]
    rows, weights = (X, counts) if as_counts else (X[np.arange(4).repeat(counts)], None)
    model = pb.TunedNaiveBayes().fit(rows, "lived", weights)
    assert_allclose(model.predict_proba(X)[::2, 1], [301 / 400, 200 / 1003], atol=0.02)


def test_the_scale_of_the_weights_does_not_matter():
    X, y = noisy(500, 0)
    weights = np.random.default_rng(0).uniform(0.5, 2, 500)
    small, large = (pb.TunedNaiveBayes().fit(X, y, weights * scale) for scale in (1e-3, 1e3))
    assert_allclose(small.predict_proba(X), large.predict_proba(X), atol=1e-3)


def test_many_rows_are_sampled_but_all_counted_and_rare_classes_kept():
    X, y = noisy(300_000, 0, n_columns=3)
    X[-25:, 1], y[-25:] = 9 + X[-25:, 1], 2
    model = pb.TunedNaiveBayes().fit(X, y)
    assert model.model_.notes["tuning"]["rows"] < 100_000
    assert model.class_count_.tolist() == np.bincount(y).tolist()
    assert model.predict_one([0, 9, 0]) == 2
    assert model.predict_proba(X[:9999])[:, 2].mean() < 1e-3


def test_many_classes_and_many_columns():
    rng = np.random.default_rng(0)
    y = rng.integers(120, size=3600)
    X = np.column_stack([y // 10, y % 10, rng.normal(size=3600)]) + rng.normal(size=(3600, 3)) / 9
    assert pb.TunedNaiveBayes().fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > 0.97
    X, y = noisy(1500, 0, n_columns=600)
    assert pb.TunedNaiveBayes().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.62


def test_a_sparse_bag_of_words():
    X = sparse.random_array((1500, 900), density=0.03, format="csr", random_state=0)
    y = X[:, :25].sum(axis=1) > 0
    model = pb.TunedNaiveBayes().fit(X[:1200], y[:1200])
    assert model.score(X[1200:], y[1200:]) > 0.9
    assert_allclose(model.predict_proba(X[:5].toarray()), model.predict_proba(X[:5]))
    assert_allclose(model.explain(X[[0]]).posterior, model.predict_proba(X[[0]])[0])


def test_a_column_that_gives_the_answer_away_is_pointed_out():
    X = NEW_X[:500].with_columns(closed=pl.Series(NEW_Y[:500] == "leave"))
    assert (
        "Warning: 'closed' alone gets 100.0%" in pb.TunedNaiveBayes().fit(X, NEW_Y[:500]).summary()
    )


def test_a_bad_cell_names_its_row():
    X, y = noisy(100, 0)
    X[70, 3] = np.inf
    with pytest.raises(pb.CellError, match="Column 3, row 70"):
        pb.TunedNaiveBayes().fit(X, y, [0] * 10 + [1] * 90)


def test_one_row_agrees_with_a_batch():
    X, y, _ = customers(2000)
    model = pb.TunedNaiveBayes().fit(X.drop("day"), y)
    rows = [*X[:30].to_dicts(), {"a": "west", "x": 1e9}, {"town": "", "b": True}, {}]
    one_by_one = [list(model.predict_proba_one(row).values()) for row in rows]
    assert_allclose(one_by_one, model.predict_proba(rows), atol=1e-12)
    with pytest.raises(pb.CellError, match="'x'"):
        model.predict_one({"x": np.inf})


def test_a_very_wide_table_keeps_its_combinations_when_idle_columns_are_dropped(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(9000, 450))
    y = np.where(X[:, 440] & X[:, 449], rng.random(9000) < 0.05, X[:, 440] | X[:, 449])
    pb.TunedNaiveBayes().fit(X[:6000], y[:6000]).save(tmp_path / "wide")
    model = pb.load(tmp_path / "wide")
    assert len(model.model_.parts[0].family.features) <= 400
    assert model.score(X[6000:], y[6000:]) > 0.97
    terms = [term for term in model.explain(X[0]).terms if term.columns]
    assert len(terms) == 450 and {term.columns for term in terms[:2]} == {(440,), (449,)}


def test_a_pickle_names_no_inner_module():
    X, y, _ = customers(600)
    state = pickle.dumps(pb.TunedNaiveBayes().fit(X, y).__getstate__())
    assert b"plainbayes." not in state


def test_wide_noise_stays_near_the_prior_and_says_so():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1300, 150)), rng.integers(2, size=1300)
    model = pb.TunedNaiveBayes().fit(X[:300], y[:300])
    assert model.model_.notes["tuning"]["accuracy"] < 0.6
    assert log_loss(y[300:], model.predict_proba(X[300:])) < 0.71


def test_copies_that_differ_in_a_stamp_are_still_copies():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=(100, 5)), (5, 1)), np.tile(rng.integers(2, size=100), 5)
    words = [" ".join(f"w{int(v * 9 + 50)}c{j}" for j, v in enumerate(row)) for row in X]
    stamped = [np.c_[X, rng.random(500)], np.c_[X, np.arange(500) // 100]]
    for rows in (*stamped, [f"{text} ref{i}" for i, text in enumerate(words)]):
        assert pb.TunedNaiveBayes().fit(rows, y).model_.notes["tuning"]["accuracy"] < 0.7


def test_the_values_of_a_sparse_matrixs_full_columns_count():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=600)
    one_hot = sparse.eye_array(250, format="csr")[rng.integers(250, size=600)]
    X = sparse.hstack([one_hot, sparse.csr_array(rng.normal(4 * y)[:, None])], "csr")
    assert pb.TunedNaiveBayes().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.95


def test_word_weights_merge_in_either_order():
    texts, y = (
        [f"{w} {w}{i % 9} x{i % 50}" for i, w in enumerate(["good", "bad"] * 99)],
        [1, 0] * 99,
    )
    whole = pb.TunedNaiveBayes(adapt=False).fit(texts, y)
    less, more = (pickle.loads(pickle.dumps(whole)) for _ in range(2))
    less.forget(texts[::2], y[::2])  # which erases the weights of their words
    more.partial_fit(texts[::2], y[::2])
    for models in ([less, more], [more, less]):
        merged = pb.merge(models, base=whole)
        assert_allclose(merged.predict_proba(texts), whole.predict_proba(texts))


def test_a_few_stray_gaps_are_little_evidence():
    penguins = pl.read_csv(Path(__file__).parents[2] / "examples/data/penguins.csv")
    model = pb.TunedNaiveBayes().fit(penguins, "species")
    assert model.predict_one({"island": "Dream", "bill_length_mm": 47}) == "Chinstrap"


@pytest.mark.parametrize("noise", [0, 0.1])
def test_it_learns_exclusive_or_from_two_columns_alone(noise):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(2000, 2))
    model = pb.TunedNaiveBayes().fit(X, X[:, 0] ^ X[:, 1] ^ (rng.random(2000) < noise))
    assert_allclose(model.predict_proba([[0, 0], [0, 1]])[:, 1], [noise, 1 - noise], atol=0.04)


def test_predicting_from_the_command_line_does_not_import_the_tuner():
    folder = Path(__file__).parents[1] / "saved"
    arguments = [folder / "format1_tuned.pbayes", folder / "format1_tuned.csv"]
    command = [sys.executable, "-X", "importtime", "-m", "plainbayes", "predict", *arguments]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "tuned.table_family" in imported
    assert "tuned.tuner" not in imported and "scipy.optimize" not in imported


def test_a_model_that_has_forgotten_every_post_still_has_a_summary():
    posts = [f"{words} {i}" for i in range(50) for words in ("free prize", "lunch today")]
    labels = ["spam", "ham"] * 50
    summary = pb.TunedNaiveBayes("text").fit(posts, labels).forget(posts, labels).summary()
    assert "accuracy" in summary
    assert "prize" not in summary
