"""A tuned model that goes on learning."""

import io
import json
import pickle
from copy import deepcopy
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from streams import TOPICS, customers, error, log_loss, mixed, one_by_one, posts, taught

import plainbayes as pb
from plainbayes.model import file
from plainbayes.sources.source import Roles, as_source
from plainbayes.sources.trainer import read_rows

STARTS = [(posts, 1), (posts, 200), (customers, 1), (mixed, 200)]
every_start = pytest.mark.parametrize(("make", "n_first"), STARTS)


@cache
def _fitted(make, n_first):
    return pb.TunedNaiveBayes().partial_fit(make(n_first, 0), "label")


def fitted(make, n_first, adapt=True):
    return deepcopy(_fitted(make, n_first)).set_params(adapt=adapt)


def assert_same(one, other, rows, within=1e-9):
    assert_allclose(one.predict_proba(rows), other.predict_proba(rows), rtol=0, atol=within)


def counts_alone(model):
    """A twin without the corrections."""
    twin = deepcopy(model).set_params(adapt=False)
    twin.model_.learner.corrections = None
    return twin


def saved_bytes(model):
    """Those of every array and string that a file would hold, uncompressed."""
    pickle.dump(file.content(model.model_), stream := io.BytesIO())
    return stream.getvalue()


@every_start
def test_rows_teach_the_same_one_by_one_in_batches_and_across_saves(make, n_first, tmp_path):
    rows, asked = make(80, 1), make(40, 2)
    single = taught(fitted(make, n_first), rows)
    assert_same(single, fitted(make, n_first).partial_fit(rows, "label"), asked)
    pieces = fitted(make, n_first)
    for piece in rows.iter_slices(37):
        pieces.partial_fit(piece.lazy(), "label").save(tmp_path / "model")
        pieces = pb.load(tmp_path / "model")
    assert_same(single, pieces, asked)
    alone = [[*single.predict_proba_one(row).values()] for row, _ in one_by_one(asked)]
    assert_allclose(alone, single.predict_proba(asked), atol=1e-12)


def test_a_long_backlog_of_single_rows_is_counted_whole():
    rows, asked = posts(400, 1), posts(40, 2)
    assert_same(
        taught(fitted(posts, 5000), rows), fitted(posts, 5000).partial_fit(rows, "label"), asked
    )


@every_start
def test_the_record_is_that_of_predicting_each_row_first(make, n_first):
    model, chances = taught(fitted(make, n_first), make(20, 3)), []
    model.model_.corrections.latest.remove(np.arange(20))
    for row, label in one_by_one(make(30, 1)):
        chances.append(model.predict_proba_one(row)[label])
        model.learn_one(row, label)
    accuracy, loss = np.mean(np.array(chances) > 0.5), -np.log(np.maximum(chances, 1e-15)).mean()
    within = 1e-9 if make is customers else 0.02  # corrections learn words as they are written
    assert_allclose(model.model_.corrections.latest.record(), (30, accuracy, loss), within)
    assert f"last 30 rows, judged just before being learned: accuracy {accuracy:.1%}" in (
        model.describe()
    )


@every_start
def test_forgetting_a_row_at_once_restores_every_prediction(make, n_first):
    model, asked = taught(fitted(make, n_first), make(6, 3)), make(20, 2)
    for number, (row, label) in enumerate(one_by_one(make(20, 1))):  # some fill the backlog
        before = model.predict_proba(asked)
        wrong = "new" if number % 7 == 0 else next(c for c in model.classes_ if c != label)
        model.learn_one(row, wrong).forget_one(row, wrong)
        assert_allclose(model.predict_proba(asked), before, rtol=0, atol=1e-9)
        model.learn_one(row, label)


@every_start
@settings(max_examples=4)
@given(st.lists(st.tuples(st.integers(1, 12), st.booleans(), st.integers(0, 99)), max_size=6))
def test_the_counts_are_exactly_those_of_the_rows_held(make, n_first, changes):
    model, counting = fitted(make, n_first), fitted(make, n_first, adapt=False)
    held = make(n_first, 0)
    for n_rows, forgets, seed in changes:
        if forgets and n_rows < len(held):
            held = held.sample(fraction=1, shuffle=True, seed=seed)
            rows, held = held[:n_rows], held[n_rows:]
        else:
            rows, forgets = make(n_rows, seed + 1), False
            held = pl.concat([held, rows])
        for one in (model, counting):
            (one.forget if forgets else one.partial_fit)(rows, "label")
    assert_same(counts_alone(model), counting, make(20, 200), 1e-7)
    assert not model.forget(held, "label").model_.classes
    assert not model.model_.corrections or not len(model.model_.corrections.live_keys())


@pytest.mark.parametrize("n_later", [0, 1100])
def test_a_forgotten_word_or_level_leaves_no_trace(n_later):
    model, (row, label) = fitted(mixed, 200), next(one_by_one(mixed(1, 5)))
    row |= {"text": "my password is swordfish", "town": "Atlantis"}
    model.learn_one(row, label).learn_one(row, label).partial_fit(mixed(n_later + 1, 6), "label")
    assert b"swordfish" in saved_bytes(model.forget_one(row, label))
    data = saved_bytes(model.forget_one(row, label))
    assert b"swordfish" not in data and b"Atlantis" not in data


@every_start
def test_what_is_refused_changes_nothing(make, n_first):
    model = taught(fitted(make, n_first), make(21, 1))
    before, rows = saved_bytes(model), make(30, 1)
    with pytest.raises(pb.ForgetError):
        model.forget(pl.concat([rows] * 9), "label")
    with pytest.raises(pb.DataError):
        model.partial_fit(rows.drop("label"), [*rows["label"][:-1], None])
    with pytest.raises(pb.DataError):
        model.learn_one({"text": 1j, "spent": "a lot"}, "a new class")
    assert saved_bytes(model) == before


@every_start
@pytest.mark.parametrize("sign", [1, -1])
def test_a_change_that_is_prepared_and_written_down_changes_nothing(make, n_first, sign):
    rows = make(21, 1)
    model, (row, label) = taught(fitted(make, n_first), rows), next(one_by_one(rows[-1:]))
    before, inner = saved_bytes(model), model.model_
    source = as_source(rows[-1:], Roles("label"), inner)
    assert file.journal_line(inner, inner.prepare(read_rows(inner, source, sign, 1), sign))
    inner.prepare_row(row, label, sign)
    inner.prepare_row(row, "a new class", 1)
    assert saved_bytes(model) == before


def test_rows_of_no_weight_teach_nothing_and_heavy_ones_more():
    rows, asked = posts(30, 1), posts(20, 2)
    some = fitted(posts, 200).partial_fit(rows, "label", sample_weight=[0, 1, 1] * 10)
    assert_same(some, taught(fitted(posts, 200), rows.filter(np.arange(30) % 3 > 0)), asked)
    light, heavy = (
        fitted(posts, 200).partial_fit(["quince jam"], ["kitchen"], sample_weight=[weight])
        for weight in (0.2, 3)
    )
    assert (
        0.5
        < light.predict_proba_one("quince jam")["kitchen"]
        < heavy.predict_proba_one("jam")["kitchen"]
    )


@pytest.mark.parametrize(("make", "n_first"), [(posts, 1), (customers, 1)])
def test_from_next_to_nothing_it_far_outdoes_counting(make, n_first):
    rows, asked = make(1500, 1), make(1500, 2)
    adapted, counted = (
        log_loss(fitted(make, n_first, adapt).partial_fit(rows, "label"), asked)
        for adapt in (True, False)
    )
    assert adapted < 0.6 * counted


def test_a_few_more_rows_do_not_spoil_a_table_with_noisy_labels():
    def noisy(n_rows, seed):
        random = np.random.default_rng(seed)
        x, kind = random.normal(50, 10, n_rows), random.choice(list("abcde"), n_rows)
        label = random.logistic(size=n_rows) < (x - 60) / 15 + (kind == "a")
        return pl.DataFrame({"x": x, "kind": kind, "label": np.where(label, "yes", "no")})

    model, asked = pb.TunedNaiveBayes().fit(noisy(1000, 0), "label"), noisy(3000, 1)
    later = [deepcopy(model).partial_fit(noisy(30, seed), "label") for seed in range(2, 10)]
    assert np.mean([log_loss(one, asked) for one in later]) < 1.015 * log_loss(model, asked)


def test_it_follows_a_change_of_rules_that_counts_alone_cannot():
    def banning(topic, n_rows, seed):
        return posts(n_rows, seed, TOPICS).with_columns(pl.col("label") == topic)

    first = pb.TunedNaiveBayes().fit(banning("money", 1500, 0), "label")
    errors = [
        error(
            deepcopy(first).set_params(adapt=adapt).partial_fit(banning("travel", 700, 1), "label"),
            banning("travel", 500, 2),
        )
        for adapt in (True, False)
    ]
    assert errors[0] < 0.12 and errors[1] > 0.3


def test_a_correction_turns_its_message_and_near_copies():
    model = fitted(posts, 200)
    message = "garden1 garden2 garden3 word1 cheap pills from our pharmacy"
    assert model.predict_one(message) == "garden"
    model.learn_one(message, "kitchen")
    assert model.predict([message, message.replace("word1", "word2")]).tolist() == ["kitchen"] * 2


@pytest.mark.parametrize(("make", "n_first"), [(posts, 1), (posts, 200), (customers, 200)])
def test_rows_sorted_by_class_do_not_teach_that_all_are_of_the_last(make, n_first):
    rows, asked = make(1000, 1).sort("label", maintain_order=True), make(1000, 2)
    adapted, counted = (
        error(fitted(make, n_first, adapt).partial_fit(rows, "label"), asked)
        for adapt in (True, False)
    )
    assert adapted < counted + 0.03


def test_a_disguised_message_is_judged_and_learned_alone_as_in_a_batch():
    texts = ["g a r d e n 1 garden2", "kitch3n1 word1", "gar-den1 w0rd1", "kitchen1 quince"] * 2
    rows = pl.DataFrame({"text": texts, "label": ["garden", "kitchen"] * 4})
    single, batch = fitted(posts, 200), fitted(posts, 200).partial_fit(rows, "label")
    for text, label in rows.rows():
        alone = [*single.predict_proba_one(text).values()]
        assert_allclose(alone, single.predict_proba([text])[0], atol=1e-12)
        single.learn_one(text, label)
    assert_same(single, batch, rows)


def test_being_sent_only_its_mistakes_does_not_undo_a_model():
    model, asked = fitted(posts, 200), posts(1000, 2)
    before = error(model, asked)
    for row, label in one_by_one(posts(2000, 1)):
        if model.predict_one(row) != label:
            model.learn_one(row, label)
    assert error(model, asked) < before + 0.02 and model.model_.corrections.scale > 0.9


@every_start
def test_sql_agrees(make, n_first, database):
    model, asked = fitted(make, n_first).partial_fit(make(70, 1), "label"), make(30, 2)
    asked = pl.concat([asked, make(70, 1)[-3:], asked.clear(1)]).drop("label")
    if database.dialect == "sqlite" and make is not customers:
        pytest.skip("text is refused for SQLite")
    database.check(model, asked)


@every_start
def test_contributions_and_explanations_add_up_to_the_prediction(make, n_first):
    model, asked = (
        fitted(make, n_first).partial_fit(make(70, 1), "label"),
        make(70, 1).drop("label"),
    )
    rows = [*asked[-3:].to_dicts(), {asked.columns[-1]: asked[-1, -1]}]
    asked = pl.DataFrame(rows, asked.schema)
    joints, each = model.predict_joint_log_proba(asked), model.contributions(asked)
    assert_allclose(each.sum(axis=1) + model.expected_score_, joints, atol=1e-9)
    for row, joint in zip(rows, joints, strict=True):
        assert_allclose(np.diff(model.explain(row).log_joint), np.diff(joint), atol=1e-9)


def test_a_word_just_learned_is_named_as_a_reason():
    model = fitted(posts, 200).learn_one("pills", "kitchen")
    terms = {str(term.value): term for term in model.explain("pills word1 quince").terms}
    assert np.diff(terms["pills"].log_evidence) > 0.3 and terms["['quince']"].note == "never seen"
    assert model.reasons(["word1 pills"], n=1).tolist() == [["pills"]]
    assert "pills" in model.describe().partition("the largest corrections")[2]


def test_sql_matches_other_spellings_of_a_new_level_as_python_does(database):
    model, (row, label) = deepcopy(_fitted(customers, 200)), next(one_by_one(customers(1, 5)))
    model.learn_one(row | {"town": "Lyon"}, label).learn_one(row | {"town": "town 1"}, label)
    towns = ["Lyon", "lyon", " Lyon", "town 1", "Town 1", "TOWN 1", "Town 2"]
    database.check(model, pl.DataFrame([row | {"town": town} for town in towns]))


def test_a_wide_sparse_matrix_adapts_too(database):
    matrix = sparse.random_array((90, 210), density=0.03, rng=np.random.default_rng(0)).tocsr()
    labels = matrix[:, :100].sum(axis=1) > matrix[:, 100:].sum(axis=1)
    model = pb.TunedNaiveBayes().fit(matrix[:20], labels[:20]).partial_fit(matrix[20:], labels[20:])
    assert model.score(matrix[20:], labels[20:]) > 0.9
    frame = pl.DataFrame(matrix[:9].toarray(), [str(j) for j in range(210)])
    database.check(model, frame, asked=matrix[:9])
    whole = model.contributions(matrix[-2:]).sum(axis=1) + model.expected_score_
    assert_allclose(whole, model.predict_joint_log_proba(matrix[-2:]))


def test_columns_may_appear_as_it_learns():
    model = pb.TunedNaiveBayes().learn_one({"text": "see you at lunch"}, "ham")
    for _ in range(5):
        model.learn_one({"text": "win a prize", "links": 4, "from": "abroad"}, "spam")
        model.learn_one({"text": "lunch again", "links": 0, "from": "home"}, "ham")
    assert model.predict_one({"links": 4}) == model.predict_one({"from": "abroad"}) == "spam"


@pytest.mark.parametrize("make", [posts, mixed])
def test_merged_copies_hold_each_row_once_and_keep_their_corrections(make):
    base, (row, label) = taught(fitted(make, 200), make(10, 3)), next(one_by_one(make(1, 5)))
    secret, wrong = row | {"text": "my password is swordfish"}, min({*base.classes_} - {label})
    base.learn_one(secret, label)
    one, other = taught(deepcopy(base), make(15, 1)), deepcopy(base).learn_one(row, wrong)
    merged, asked = pb.merge([one, other], base), make(20, 2)
    assert_same(counts_alone(merged), counts_alone(deepcopy(one).learn_one(row, wrong)), asked)
    assert merged.predict_proba_one(row)[wrong] > one.predict_proba_one(row)[wrong] + 0.01
    assert b"swordfish" not in saved_bytes(merged.forget_one(secret, label))


@pytest.mark.parametrize("name", ["tuned_text", "tuned_table", "tuned_counts", "tuned_journal"])
def test_a_model_of_format_1_adapts(name, tmp_path):
    path = Path(__file__).parents[1] / "saved" / "format1" / f"{name}.pbayes"
    saved = json.loads(path.with_suffix(".json").read_text("utf-8"))
    rows, labels = saved["rows"], saved["labels"][::-1]
    adapted = pb.load(path).partial_fit(rows, labels)
    counted = pb.load(path).set_params(adapt=False).partial_fit(rows, labels)
    own = np.arange(len(rows)), np.searchsorted(adapted.classes_, labels)
    assert adapted.predict_log_proba(rows)[own].sum() > counted.predict_log_proba(rows)[own].sum()
    adapted.save(tmp_path / "model")
    assert_same(adapted, pb.load(tmp_path / "model"), rows)


def test_without_adapting_order_does_not_matter_and_the_choice_is_saved(tmp_path):
    rows, asked = posts(50, 1), posts(20, 2)
    model = taught(fitted(posts, 200, adapt=False), rows)
    assert_same(model, fitted(posts, 200, False).partial_fit(rows.reverse(), "label"), asked)
    assert_same(model.forget(rows, "label"), fitted(posts, 200), asked)
    model.save(tmp_path / "model")
    assert pb.load(tmp_path / "model").adapt is False
    with pytest.raises(pb.SettingError, match="adapt must be True or False"):
        pb.TunedNaiveBayes(adapt="no").fit(rows, "label")
