"""The tuned model keeps its word on awkward rows."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import plainbayes as pb

DATA = Path(__file__).parents[2] / "examples" / "data"


def tuned(X, y, families=None, **roles):
    return pb.TunedNaiveBayes(families, n_jobs=1).fit(X, y, **roles)


def promise(model):
    return model.model_.notes["tuning"]


def loss(model, X, y):
    return log_loss(y, model.predict_proba(X))


def constant_loss(y, new_y):
    return log_loss(new_y, np.full(len(new_y), np.mean(y)))


def drawn(rng, log_odds):
    return rng.random(len(log_odds)) < 1 / (1 + np.exp(-log_odds))


def assert_kept(X, y, n_rows, families=None):
    """Learn from the first rows, and hold the promise against the rest."""
    model = tuned(X[:n_rows], y[:n_rows], families)
    found, met = promise(model), model.score(X[n_rows:], y[n_rows:])
    noise = np.sqrt(0.25 / found["held_out"] + 0.25 / (len(y) - n_rows))
    assert found["accuracy"] < met + 3.5 * noise
    assert loss(model, X[n_rows:], y[n_rows:]) < 1.03 * constant_loss(y[:n_rows], y[n_rows:])
    return model, met


def reviews(rng, y):
    words = rng.integers(200, size=(len(y), 8)) + 30 * y[:, None]
    return pd.Series([" ".join(f"w{word}" for word in row) for row in words])


def orders(rng, n):
    numbers = zip(rng.integers(10**5, size=n), rng.integers(2**32, size=n), strict=True)
    return pd.Series([f"Your order {a} has shipped, follow it at /t/{b:x}" for a, b in numbers])


@pytest.mark.parametrize("seed", range(40))
def test_a_sweep_of_damaged_columns(seed):
    rng = np.random.default_rng(seed)
    n_rows = int(100 * 20 ** rng.random())
    y = rng.random(n := n_rows + 2000) < rng.uniform(0.1, 0.5)
    X = pd.DataFrame()
    for j in range(rng.integers(1, 4)):
        values = pd.Series(rng.normal(y * rng.choice([0, 0.5, 1.5])))
        hit = rng.random(n) < rng.uniform(0.3, 0.97) * (1 - y * rng.choice([0, rng.random()]))
        X[f"c{j}"] = [
            values.mask(hit, 0),
            values.mask(hit),
            (3 * values).round().astype(str).add("x").mask(hit),
            reviews(rng, y).mask(hit, "") if seed % 2 else orders(rng, n),
        ][rng.integers(4)]
    assert_kept(X, y, n_rows)


def test_a_column_that_is_mostly_zero():
    rng = np.random.default_rng(0)
    y = rng.random(6000) < 0.3
    amount = y * (rng.random(6000) < 0.6) * rng.lognormal(3, size=6000)
    model, met = assert_kept(pd.DataFrame({"amount": amount, "x": rng.normal(y)}), y, 3000)
    assert met > 0.87
    assert promise(model)["baseline"] == pytest.approx(0.7, abs=0.03)


def test_text_that_is_mostly_blank():
    rng = np.random.default_rng(0)
    y = rng.random(4000) < 0.3
    text = reviews(rng, 5 * y).mask(rng.random(4000) < 0.85, "")
    model, met = assert_kept(pd.DataFrame({"text": text, "noise": rng.random(4000)}), y, 2000)
    assert promise(model)["accuracy"] == pytest.approx(met, abs=0.03) and met > 0.72


def test_templates_labelled_at_random_are_no_better_than_guessing():
    rng = np.random.default_rng(0)
    model, _ = assert_kept(orders(rng, 3000), rng.random(3000) < 0.4, 1000)
    assert promise(model)["accuracy"] == pytest.approx(promise(model)["baseline"], abs=0.01)
    assert "no better than guessing" in model.summary()


def loans(n, seed, copies=1):
    """Each case comes `copies` times, with its numbers jittered by a tenth."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.lognormal(size=(n, 3)), columns=["income", "debt", "rent"])
    for j in range(8):
        X[f"answer {j}"] = rng.choice(list("abcde"), n)
    y = drawn(rng, np.log(X["debt"] / X["income"]).to_numpy() + (X["answer 0"] == "a").to_numpy())
    cases = np.arange(n).repeat(copies)
    X = X.iloc[cases].reset_index(drop=True)
    X.iloc[:, :3] *= 1 + 0.1 * rng.normal(size=(len(X), 3))
    return X, y[cases], cases


def test_near_copies_are_worth_about_one_row_each():
    (X, y, cases), new = loans(500, 0, copies=4), loans(3000, 1)[:2]
    once, found, grouped = tuned(X[::4], y[::4]), tuned(X, y), tuned(X, y, groups=cases)
    assert loss(found, *new) < 1.12 * loss(once, *new)
    assert loss(grouped, *new) < 1.04 * loss(once, *new)
    for model in (found, grouped):
        assert promise(model)["accuracy"] == pytest.approx(model.score(*new), abs=0.05)
    assert "repeat others" in found.summary() and "On new groups" in grouped.summary()


def test_documents_sent_again_with_a_few_words_changed_are_near_copies():
    rng = np.random.default_rng(0)
    words = rng.integers(5000, size=(300, 20)).repeat(4, axis=0)
    texts = [" ".join(f"w{word}" for word in row if rng.random() > 0.1) for row in words]
    found = promise(tuned(texts, rng.integers(2, size=300).repeat(4)))
    assert found["copies"] == pytest.approx(900, abs=30) and found["accuracy"] < 0.6


def visits(n_customers=300, n_each=6):
    """Several rows for each customer, alike in nothing but the label."""
    rng = np.random.default_rng(0)
    who = np.arange(n_customers).repeat(n_each)
    y = (rng.random(n_customers) < 0.5)[who]
    return pd.DataFrame({"who": who, "x": rng.normal(0.3 * y), "y": y})


@pytest.mark.parametrize("spelled", [int, "c{}".format])
def test_a_customers_id_is_pointed_out_with_the_figure_for_new_customers(spelled):
    rows = visits()
    model = tuned(rows.assign(who=rows["who"].map(spelled)), "y")
    assert "rows with the same 'who'" in model.summary()
    assert promise(model)["group"]["accuracy"] < 0.62


def crossval(run, rows, *options):
    rows.to_csv("rows.csv", index=False)
    result = run("crossval", "rows.csv", "--target", "y", "--json", *options)
    assert result.status == 0, result.err
    return json.loads(result.out)


@pytest.mark.parametrize("options", [[], ["--classic"]])
def test_crossval_is_not_fooled_by_an_oversampled_class(run, options):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(900, 30))).add_prefix("x").assign(y=np.arange(900) < 100)
    assert crossval(run, pd.concat([rows, *[rows[:100]] * 7]), *options)["auc"] < 0.58


def test_crossval_keeps_a_group_together(run):
    rows = visits(100, 30).assign(town=lambda rows: rows["who"].map("t{}".format))
    assert crossval(run, rows, "--classic")["accuracy"] > 0.95
    assert crossval(run, rows, "--classic", "--group", "who")["accuracy"] < 0.65


def test_crossval_judges_later_rows_from_earlier_ones(run):
    day = np.random.default_rng(0).permutation(600)
    rows = pd.DataFrame({"day": day, "offer": [f"o{d // 100}" for d in day], "y": day // 100 % 2})
    options = ("--classic", "--family", "day=ignore")
    assert crossval(run, rows, *options)["accuracy"] == 1
    found = crossval(run, rows, *options, "--time", "day")
    assert found["rows"] == pytest.approx(500, abs=6) and found["accuracy"] < 0.7


def departures(n=12_000):
    """Evenings are late. So are some days, and the last month before the cut."""
    rng = np.random.default_rng(0)
    day, hour = rng.integers(270, size=n), rng.integers(6, 23, size=n)
    when = pd.Timestamp("2013-01-01") + pd.to_timedelta(24 * day + hour, "h")
    luck = rng.normal(size=270) / 2 + 2 * (np.arange(270) // 30 == 5)
    X = pd.DataFrame({"x": rng.normal(size=n), "when": when, "month": when.month})
    return X, drawn(rng, X["x"].to_numpy() / 2 + (hour - 22) / 6 + luck[day]), day < 180


@pytest.mark.parametrize("roles", [{}, {"time": "when"}])
def test_a_date_leaves_later_rows_better_off(roles):
    X, y, old = departures()
    model, undated = tuned(X[old], y[old], **roles), tuned(X[["x"]][old], y[old])
    assert loss(model, X[~old], y[~old]) < loss(undated, X[~old], y[~old]) - 0.02
    assert ("On later rows" in model.summary()) == bool(roles)


def test_a_promise_for_later_rows_leaves_out_what_does_not_last():
    rng = np.random.default_rng(0)
    day = rng.integers(400, size=3000)
    X, y = pd.DataFrame({"offer": [f"o{d // 10}" for d in day]}), (rng.random(40) < 0.5)[day // 10]
    assert promise(tuned(X, y))["accuracy"] > 0.95
    assert promise(tuned(X, y, time=day))["accuracy"] < 0.7
    with pytest.raises(pb.DataError, match="missing in some rows"):
        tuned(X, y, time=np.where(day, day, np.nan))


def passengers(n, seed):
    """The title repeats the sex, and the fare the deck."""
    rng = np.random.default_rng(seed)
    is_female, deck, age = rng.random(n) < 0.4, rng.integers(3, size=n), rng.uniform(1, 70, n)
    X = pd.DataFrame({"sex": np.where(is_female, "female", "male"), "deck": deck, "age": age})
    X["title"] = np.where(age < 14, "child", np.where(is_female, "Mrs", "Mr"))
    X["fare"], X["port"] = rng.lognormal(-deck, 0.3), rng.choice(list("CQS"), n)
    return X, drawn(rng, 2.6 * (X["title"] != "Mr").to_numpy() - deck - age / 50)


@pytest.mark.filterwarnings("ignore:Column .* is mostly missing")
@pytest.mark.parametrize("given", [["sex"], ["fare"], ["sex", "title"], ["deck", "fare", "age"]])
def test_a_partial_row_wins_most_of_what_its_columns_can(given):
    (X, y), (new_X, new_y) = passengers(2000, 0), passengers(3000, 1)
    ours = loss(tuned(X, y), new_X[given].reindex(columns=X.columns), new_y)
    refit, constant = loss(tuned(X[given], y), new_X[given], new_y), constant_loss(y, new_y)
    assert constant - ours > 0.8 * (constant - refit)


def test_one_column_gives_the_share_among_such_rows():
    X, y = passengers(2000, 0)
    model, share = tuned(X, y), y[X["sex"] == "female"].mean()
    for row in ({"sex": "female"}, {"sex": "female", "age": None, "port": "never seen"}):
        assert model.predict_proba_one(row)[True] == pytest.approx(share, abs=0.02)
        assert model.explain(row).posterior[1] == pytest.approx(share, abs=0.02)


def test_a_few_nearly_blank_rows_do_not_stop_a_partial_row_from_sliding():
    X, y = passengers(2000, 0)
    share = y[X["sex"] == "female"].mean()
    X.iloc[::30, 1:] = None
    assert tuned(X, y).predict_proba_one({"sex": "female"})[True] == pytest.approx(share, abs=0.02)


def test_unknown_words_leave_the_prior_whatever_their_punctuation():
    model = tuned(pd.read_csv(DATA / "posts.csv"), "label")
    for message in ("Gorgeous dahlias!", "Gorgeous dahlias?", "!!! $$$ ..."):
        assert model.predict_proba_one(message)["spam"] == pytest.approx(20 / 50)
    assert model.predict_proba_one("free cash now")["spam"] > 0.75


def test_four_reviews_give_sensible_answers():
    texts = ["味道很好，送餐也快", "质量很好", "态度很差", "太慢了，菜都凉了"]
    model = tuned(texts, ["好评", "好评", "差评", "差评"])
    assert model.predict(["送餐快", "包装很差"]).tolist() == ["好评", "差评"]
    assert model.predict_proba_one("")["好评"] == pytest.approx(0.5)


def test_leaks_are_pointed_out_in_a_small_table():
    rng = np.random.default_rng(0)
    x, other = rng.normal(size=(2, 150))
    sold = other > 0.5
    for suspect, y in [
        (x, x > 0.3),
        (np.arange(150), np.repeat(list("abc"), 50)),
        (np.where(sold & (x > -0.5), np.exp(x), np.nan), sold),
    ]:
        model = tuned({"Sr": suspect, "noise": rng.random(150)}, y)
        assert [name for name, _ in promise(model)["leaks"]] == ["Sr"]
        assert "may give the answer away" in model.summary()
    assert "Warning" not in tuned({"x": x + sold}, sold).summary()


def test_a_table_with_no_usable_column_is_refused(run):
    pd.DataFrame({"id": range(100), "y": ["a", "b"] * 50}).to_csv("rows.csv", index=False)
    result = run("train", "rows.csv", "--target", "y")
    assert result.status == 2 and "'id' (an identifier" in result.err
    assert not Path("model.pbayes").exists()


def test_train_says_what_it_does_with_each_column(run):
    a, b = np.random.default_rng(0).integers(2, size=(2, 400))
    rows = pd.DataFrame({"a": a, "b": np.where(b, "p", "q"), "same": 1.5, "y": a ^ b})
    rows.to_csv("rows.csv", index=False)
    _, a, b, same, *_ = run("train", "rows.csv", "--target", "y").out.splitlines()
    assert "in 1 combination" in a and "gaussian" not in a
    assert "categories, in 1 combination" in b and "no weight" in same


def test_the_women_on_the_titanic(real_data):
    model = tuned(pd.read_csv(real_data / "tables/titanic.csv"), "Survived")
    assert model.predict_proba_one({"Sex": "female"})[1] == pytest.approx(0.74, abs=0.03)


def test_the_census_in_part(real_data):
    rows = pd.read_csv(real_data / "tables/adult.csv.gz")
    row = {"age": 45, "education": "Masters", "sex": "Male", "hours-per-week": 50}
    chances = tuned(rows, "income").predict_proba_one(
        row | {"marital-status": "Married-civ-spouse"}
    )
    assert chances[">50K"] == pytest.approx(0.84, abs=0.05)
    y = (rows["income"] == ">50K").to_numpy()
    assert assert_kept(rows[["capital-gain", "race"]], y, 30_000)[1] > 0.8
