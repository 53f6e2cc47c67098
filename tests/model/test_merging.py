import copy
import json
import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import plainbayes as pb
from plainbayes.model import history

SAVED = Path(__file__).parents[1] / "saved" / "format1"


@pytest.fixture
def base():
    return pb.NaiveBayes().fit(["free prize", "at lunch", "see you"], ["spam", "ham", "ham"])


def taught(model, text):
    return copy.deepcopy(model).learn_one(text, "ham")


@pytest.mark.parametrize("name", sorted(path.stem for path in SAVED.glob("*.json")))
def test_copies_of_every_kind_of_model_count_their_base_once(name):
    saved = json.loads((SAVED / f"{name}.json").read_text("utf-8"))
    base, whole, *copies = (pb.load(SAVED / f"{name}.pbayes") for _ in range(5))
    rows, labels = saved["rows"], saved["labels"]
    for model in (whole, *copies) if isinstance(base, pb.TunedNaiveBayes) else ():
        model.set_params(adapt=False)
    for start, one in enumerate(copies):
        one.partial_fit(rows[start::3], labels[start::3])
    with pytest.raises(pb.MergeError, match=r"models\[0\] and models\[1\] are copies.*base="):
        pb.merge(copies)
    merged = pb.merge(copies, base=base)
    assert merged.class_count_.sum() == sum(saved["class_count"]) + len(rows)
    expected = whole.partial_fit(rows, labels).predict_proba(rows)
    assert_allclose(merged.predict_proba(rows), expected, 1e-7, 1e-12)


def test_a_value_forgotten_after_a_merge_leaves_the_file(base, tmp_path):
    merged = pb.merge([taught(base, "hi"), taught(base, "hi")], base)
    merged.forget_one("free prize", "spam").save(tmp_path / "m")
    assert merged.class_count_.tolist() == [4] and b"prize" not in (tmp_path / "m").read_bytes()


def test_given_priors_do_not_stand_in_the_way_of_a_base():
    base = pb.NaiveBayes(priors=[0.3, 0.7]).fit(["free prize", "at lunch"], ["spam", "ham"])
    assert pb.merge([taught(base, "hi"), taught(base, "ho")], base).class_count_.tolist() == [3, 1]


def test_what_one_copy_forgot_stays_forgotten(base):
    forgetful = copy.deepcopy(base).forget_one("free prize", "spam")
    assert pb.merge([forgetful, taught(base, "hi")], base).classes_.tolist() == ["ham"]
    twin = copy.deepcopy(base).forget_one("free prize", "spam")
    with pytest.raises(pb.MergeError, match="forgotten the same row"):
        pb.merge([forgetful, twin], base)


def test_copies_may_have_gained_columns():
    base = pb.NaiveBayes().learn_one({"a": "x", "later": None}, 0)
    rows = [{"a": "y", "later": 2.0}, {"a": "y", "new": "z"}]
    merged = pb.merge([copy.deepcopy(base).learn_one(row, 1) for row in rows], base)
    assert merged.class_count_.tolist() == [1, 2] and [*merged.families_] == ["a", "later", "new"]


def test_rows_that_come_by_two_routes_are_refused(base, tmp_path):
    other = pb.NaiveBayes().fit(["other"], ["ham"])
    pb.merge([base, other]).save(tmp_path / "both")
    both = pb.load(tmp_path / "both")
    for models in ([base, base], [both, other], [base, pickle.loads(pickle.dumps(base))]):
        with pytest.raises(pb.MergeError, match="count some rows twice"):
            pb.merge(models)


def test_shards_that_only_look_alike_are_added():
    shards = [pickle.loads(pickle.dumps(pb.NaiveBayes().fit(["hi"], ["ham"]))) for _ in range(2)]
    assert pb.merge(shards).class_count_.tolist() == [2]


def test_models_tuned_alike_are_copies():
    twins = [pb.TunedNaiveBayes().fit(["free prize", "at lunch"] * 9, [1, 0] * 9) for _ in range(3)]
    with pytest.raises(pb.MergeError, match="copies"):
        pb.merge(twins[:2])
    assert pb.merge(twins[:2], twins[2]).class_count_.tolist() == [9, 9]


def test_a_wrong_base_is_refused(base):
    middle = taught(base, "see you")
    copies = [taught(middle, "see you"), taught(middle, "see you")]
    for wrong, cause in [
        (base, "more in common than the base"),
        (taught(middle, "see you"), "changed since they parted"),
        (pb.NaiveBayes().fit(["other"], ["ham"]), "more in common than the base"),
    ]:
        with pytest.raises(pb.MergeError, match=cause):
            pb.merge(copies, wrong)
    with pytest.raises(pb.MergeError, match=r"not the model that models\[1\] began as"):
        pb.merge([middle, pb.NaiveBayes().fit(["other"], ["ham"])], base)


def test_a_merger_is_the_base_of_the_next_round_however_long_it_lasts(base, monkeypatch):
    monkeypatch.setattr(history, "MOST_MARKS", 4)
    for rounds, lessons in enumerate([1, 6, 2, 1]):
        copies, before = [base, base], base.class_count_.sum()
        for _ in range(lessons):
            copies = [taught(one, f"round {rounds}") for one in copies]
        base = pb.merge(copies, base)
        assert base.class_count_.sum() == before + 2 * lessons


def test_the_same_training_is_known_across_releases(tmp_path):
    pb.NaiveBayes().fit(["free prize", "see you"], ["spam", "ham"]).save(tmp_path / "again.pbayes")
    both = [pb.load(SAVED.parent / "format2_two_posts.pbayes"), pb.load(tmp_path / "again.pbayes")]
    with pytest.raises(pb.MergeError):
        pb.merge(both)
