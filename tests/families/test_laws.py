"""The laws of counting, each stated once and run on every family."""

import pickle
from datetime import datetime
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from new_families import examples
from numpy.testing import assert_allclose

import plainbayes as pb
from plainbayes.families import named_families

numbers = st.integers(-40, 40).map(lambda n: n / 10)
counts = st.integers(0, 4)
documents = st.lists(st.sampled_from(["a", "bb", "Ccc", "很", "好", "é"]), max_size=6).map(" ".join)
CASES = {
    "categorical": ("categorical", st.sampled_from(["p", "q", 3, 0.5, True])),
    "listed levels": (pb.Categorical(levels=list("pqrs")), st.sampled_from("pqr")),
    "gaussian": ("gaussian", numbers),
    "timestamps": ("gaussian", st.integers(0, 9).map(lambda n: 1.7e9 + n)),
    "lognormal": ("lognormal", st.integers(1, 500).map(lambda n: n / 10)),
    "poisson": ("poisson", counts),
    "kernel": ("kernel", numbers),
    "bernoulli": ("bernoulli", counts),
    "multinomial": ("multinomial", counts),
    "complement": ("complement", counts),
    "date": ("date", st.datetimes(datetime(1960, 1, 1), datetime(2030, 1, 1))),
    "text": ("text", documents),
    "word pairs": (pb.Text(ngrams=2, event="bernoulli"), documents),
    "complement text": (pb.Text(event="complement"), documents),
    "pieces": (pb.Text(chars=(2, 3)), documents),
    "tags": ("tags", st.sampled_from(["A|b c", "b c | 很好|A", "A|A", "很好", "|"])),
    "token lists": ("text", st.lists(st.sampled_from(["A", "b c", "很好"]), max_size=3)),
}
for name in named_families().keys() - CASES.keys():
    CASES[name] = name, st.sampled_from(examples(name))
every_family = pytest.mark.parametrize("case", sorted(CASES))


def draw_rows(data, case, weights=(1, 1, 2, 0.1, 0.7), **sizes):
    """(row, label, weight), with gaps."""
    value = st.none() | CASES[case][1] | CASES[case][1]
    row = st.fixed_dictionaries({"u": value, "v": value})
    example = st.tuples(
        row, st.sampled_from("ABCDEFGHI"[: data.draw(st.integers(1, 9))]), st.sampled_from(weights)
    )
    return data.draw(st.lists(example, **{"min_size": 1, "max_size": 14, **sizes}))


def new(case, **settings):
    return pb.NaiveBayes(CASES[case][0], **settings)


def learn(model, rows, method="partial_fit"):
    X, y, weights = map(list, zip(*rows, strict=True))
    return getattr(model, method)(X, y, sample_weight=weights)


def assert_same(model, expected, rows):
    X = [row for row, _, _ in rows]
    assert model.classes_.tolist() == expected.classes_.tolist()
    assert_allclose(
        model.predict_joint_log_proba(X), expected.predict_joint_log_proba(X), 1e-6, 1e-8
    )


@every_family
@given(data=st.data())
def test_any_split_in_any_order_gives_one_fit(case, data):
    rows = draw_rows(data, case)
    shuffled = data.draw(st.permutations(rows))
    cuts = sorted({0, len(rows), *data.draw(st.lists(st.integers(0, len(rows)), max_size=3))})
    shards = [shuffled[a:b] for a, b in pairwise(cuts)]
    whole, streamed = learn(new(case), rows), new(case)
    for shard in shards:
        learn(streamed, shard).predict([rows[0][0]])  # so that tables must be mended
    assert_same(streamed, whole, rows)
    assert_same(pb.merge([learn(new(case), shard) for shard in shards]), whole, rows)


@every_family
@given(data=st.data())
def test_one_row_at_a_time_gives_one_fit(case, data):
    rows = draw_rows(data, case, weights=[1])
    model = new(case)
    for row, label, _ in rows:
        model.learn_one(row, label).predict_one(row)
    assert_same(model, learn(new(case), rows), rows)


@every_family
@given(data=st.data())
def test_forgetting_undoes_learning(case, data):
    kept, dropped = draw_rows(data, case), draw_rows(data, case)
    model = learn(new(case), data.draw(st.permutations(kept + dropped)))
    model.predict([kept[0][0]])
    for row in dropped[:2]:
        learn(model, [row], "forget")
    if dropped[2:]:
        learn(model, dropped[2:], "forget")
    expected = learn(new(case), kept)
    assert_same(model, expected, kept + dropped)
    assert_same(learn(model, dropped), learn(expected, dropped), kept + dropped)


@every_family
@given(data=st.data())
def test_a_weight_is_a_repeat(case, data):
    rows = draw_rows(data, case, weights=[0, 1, 3])
    repeated = [(row, label, 1) for row, label, weight in rows for _ in range(weight)]
    assume(repeated)
    assert_same(learn(new(case), rows), learn(new(case), repeated), rows)


@every_family
@given(data=st.data())
def test_a_file_or_a_pickle_gives_the_model_back(case, data, tmp_path):
    rows = draw_rows(data, case)
    model = learn(new(case, alpha=0.5), rows)
    model.save(tmp_path / "model")
    for copy in (pb.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.get_params() == model.get_params()
        assert_same(copy, model, rows)
        assert copy.describe().count("\n") == model.describe().count("\n")


@every_family
@given(data=st.data(), alpha=st.sampled_from([0, 0.3, 1]))
def test_one_row_a_batch_and_the_explanation_agree(case, data, alpha):
    model = learn(new(case, alpha=alpha or ("complement" in case)), draw_rows(data, case))
    X = [row for row, _, _ in draw_rows(data, case, max_size=5)]
    posteriors, joints = model.predict_proba(X), model.predict_joint_log_proba(X)
    assert_allclose(posteriors.sum(axis=1), 1)
    assert_allclose(np.exp(model.predict_log_proba(X)), posteriors, atol=1e-12)
    for row, posterior, joint, label in zip(X, posteriors, joints, model.predict(X), strict=True):
        assert_allclose(list(model.predict_proba_one(row).values()), posterior, atol=1e-10)
        explained = model.explain(row).to_dict()
        terms = [term["log_evidence"] for term in explained["terms"]]
        assert_allclose(np.sum([explained["log_prior"], *terms], axis=0), joint, 1e-10, 1e-10)
        assert_allclose(explained["posterior"], posterior, atol=1e-10)
        assert explained["prediction"] == label == model.predict_one(row)
        assert f"prediction: {label}" in str(model.explain(row))


@every_family
@given(data=st.data())
def test_a_row_of_gaps_leaves_the_prior(case, data):
    model = learn(new(case), draw_rows(data, case))
    prior = model.class_count_ / model.class_count_.sum()
    assert_allclose(model.predict_proba([{"u": None, "v": None}])[0], prior)


@every_family
@given(data=st.data())
def test_a_failed_call_changes_nothing(case, data):
    rows = draw_rows(data, case)
    model = learn(new(case), rows)
    before, bad = pickle.dumps(model), {"u": rows[0][0]["u"], "v": {"not": "a value"}}
    with pytest.raises(pb.CellError, match="'v'"):
        learn(model, [*rows, (bad, "Z", 1)])
    with pytest.raises(pb.CellError, match="'v'"):
        model.learn_one(bad, "Z")
    with pytest.raises(pb.ForgetError):
        learn(model, rows + rows, "forget")
    assert pickle.dumps(model) == before


def test_what_is_forgotten_is_gone_from_the_file(tmp_path):
    model = pb.NaiveBayes({"note": "text"}).fit({"note": ["plain"], "town": ["Leeds"]}, ["ok"])
    model.save(tmp_path / "before")
    row = {"note": "plain secretword", "town": "Secretville"}
    model.learn_one(row, "ok").learn_one(row, "secretclass").save(tmp_path / "during")
    model.forget_one(row, "secretclass").forget_one(row, "ok").save(tmp_path / "after")
    assert (tmp_path / "during").read_bytes().lower().count(b"secret") == 3
    assert b"secret" not in (tmp_path / "after").read_bytes().lower()
    before, after = (pb.load(tmp_path / name) for name in ("before", "after"))
    after.model_.history = before.model_.history  # which says only that it has changed
    assert pickle.dumps(after) == pickle.dumps(before)
    assert b"ecret" not in pickle.dumps(model)


def test_a_filter_that_learns_and_forgets_for_ever_stays_small():
    model = pb.NaiveBayes().fit(["hello"], ["ham"])
    for day in range(40):
        message = " ".join(f"w{day}x{i}" for i in range(2000))
        model.learn_one(message, "ham").forget_one(message, "ham")
    assert model.model_.parts[0].tally.vocabulary.size < 15_000


def test_a_model_that_forgot_everything_can_learn_again():
    model = pb.NaiveBayes().fit(["a"], ["x"]).forget(["a"], ["x"])
    with pytest.raises(pb.DataError, match="holds no rows"):
        model.predict(["a"])
    assert pickle.loads(pickle.dumps(model)).learn_one("b", "y").predict_one("a") == "y"


def test_columns_may_get_their_first_values_late():
    rows = [{"x": 1.0, "c": None}, {"x": 2.0, "c": "p"}, {"x": 4.0, "c": "q"}]
    whole = pb.NaiveBayes().fit(rows, list("AAB"))
    early, late = pb.NaiveBayes().fit(rows[:1], ["A"]), pb.NaiveBayes().fit(rows[1:], list("AB"))
    by_row = (
        pb.NaiveBayes().learn_one({"x": 1.0}, "A").learn_one(rows[1], "A").learn_one(rows[2], "B")
    )
    for model in (pb.merge([early, late]), early.partial_fit(rows[1:], list("AB")), by_row):
        assert model.families_ == {"x": "gaussian", "c": "categorical"}
        assert_allclose(model.predict_proba(rows), whole.predict_proba(rows))


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: pb.NaiveBayes(alpha=2).fit({"x": [1]}, ["A"]), "differ in alpha"),
        (lambda: pb.NaiveBayes("poisson").fit({"x": [1]}, ["A"]), "'x' is Gaussian.*Poisson"),
        (lambda: pb.NaiveBayes().fit({"z": [1]}, ["A"]), "'x' is Gaussian.*absent"),
    ],
)
def test_unlike_models_do_not_merge(other, message):
    with pytest.raises(pb.MergeError, match=message):
        pb.merge([pb.NaiveBayes().fit({"x": [1]}, ["A"]), other()])


def test_results_do_not_depend_on_the_number_of_threads(tmp_path):
    rng = np.random.default_rng(0)
    n, words = 140_000, np.array([f"w{i}" for i in range(3000)])
    X = {
        "x": rng.normal(size=n),
        "level": rng.choice(words, n).tolist(),
        "text": [" ".join(row) for row in rng.choice(words, (n, 3)).tolist()],
    }
    y, weights = rng.integers(7, size=n), rng.random(n)
    one, three = (pb.NaiveBayes(n_jobs=jobs).fit(X, y, weights) for jobs in (1, 3))
    assert np.array_equal(one.predict_proba(X), three.predict_proba(X))


def test_a_kernel_keeps_timestamps_apart_from_the_first_row_or_beside_a_sentinel():
    times, y = 1.7e9 + np.arange(200), ["A"] * 100 + ["B"] * 100
    late = pb.NaiveBayes("kernel").fit({"t": times[:1]}, y[:1]).partial_fit({"t": times[1:]}, y[1:])
    for model in (late, pb.NaiveBayes("kernel").fit({"t": [0, *times]}, ["A", *y])):
        assert model.predict({"t": times[[9, 190]]}).tolist() == ["A", "B"]


def test_models_that_began_with_different_dicts_merge():
    one, other = pb.NaiveBayes().learn_one({"a": "p"}, 0), pb.NaiveBayes().learn_one({"b": "q"}, 1)
    merged = pb.merge([one, other])
    one.learn_one({"b": "q"}, 1)
    assert merged.describe() == one.describe()


def test_forgetting_heavy_rows_spares_a_light_class():
    model = pb.NaiveBayes().fit({"x": [1, 2, 5, 6]}, list("AABB"), [1e8, 1e8, 1e-4, 1e-4])
    assert model.forget({"x": [1]}, ["A"], [1e8]).class_count_.tolist() == [1e8, 2e-4]


def test_a_failed_call_does_not_apply_new_settings():
    model = pb.NaiveBayes().fit({"c": list("ppqq")}, list("AABA"))
    before = model.predict_proba_one({"c": "p"})
    with pytest.raises(pb.CellError):
        model.set_params(alpha=50).partial_fit({"c": ["p"]}, [None])
    assert model.predict_proba_one({"c": "p"}) == before


@pytest.mark.parametrize("family", ["multinomial", "bernoulli", "gaussian"])
def test_dicts_that_keep_bringing_new_keys_give_one_fit(family):
    rng = np.random.default_rng(0)
    rows = [
        {f"w{j}": int(rng.integers(4)) for j in rng.integers(1 + i, size=4)} for i in range(600)
    ]
    y, model = rng.integers(3, size=600).tolist(), pb.NaiveBayes(family)
    for number, (row, label) in enumerate(zip(rows, y, strict=True)):
        model.learn_one(row, label)
        if number % 50 == 0:
            model.predict_one(row)
    expected = pb.NaiveBayes(family).fit(rows, y)
    assert_allclose(model.predict_proba(rows), expected.predict_proba(rows), atol=1e-9)
    assert model.forget_one(rows[0], y[0]).class_count_.sum() == 599


def test_a_row_that_is_changed_after_learning_stays_as_it_was_learned():
    model, row = pb.NaiveBayes(), {}
    for value in (1.0, 2.0, 6.0):
        row["x"] = value
        model.learn_one(row, "a")
    assert model.explain(row).terms[0].working[0] == "normal(μ=3, σ=2.16)"  # √(14/3)


def test_levels_met_in_several_blocks_are_counted_as_one():
    rng = np.random.default_rng(0)
    ids, y = rng.integers(90_000, size=200_000), rng.integers(2, size=200_000)
    X, counts = {"code": [f"k{i}" for i in ids]}, np.zeros((90_000, 2))
    np.add.at(counts, (ids, y), 1)
    n_levels, rows = np.count_nonzero(counts.any(axis=1)), counts.sum(axis=0)
    expected = np.log(rows / len(y) * (counts[ids] + 1) / (rows + n_levels))
    assert_allclose(pb.NaiveBayes("categorical").fit(X, y).predict_joint_log_proba(X), expected)


@every_family
@given(data=st.data())
def test_a_pickle_in_progress_is_untouched_by_learning(case, data):
    rows = draw_rows(data, case)
    model = learn(new(case), rows)
    state = model.__getstate__()
    before = pickle.dumps(state)
    learn(model, rows)
    assert pickle.dumps(state) == before


@pytest.mark.parametrize("n_jobs", [2, 3, 7])
def test_threads_share_out_uneven_documents_and_lose_none(n_jobs, monkeypatch):
    monkeypatch.setattr("plainbayes.families.text._CHUNK_BYTES", 300)
    monkeypatch.setattr("plainbayes.families.text._BATCH_BYTES", 9000)
    texts = [f"w{i % 50} " * (1 + i**3 // 10**6) for i in range(500)] + ["long " * 5000, None]
    y = np.arange(len(texts)) % 2
    one, many = (pb.NaiveBayes(n_jobs=n).fit(texts, y) for n in (1, n_jobs))
    assert np.array_equal(one.predict_joint_log_proba(texts), many.predict_joint_log_proba(texts))
