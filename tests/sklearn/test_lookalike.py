"""The look-alikes inside scikit-learn, as models of ours, and where they differ on purpose."""

import io
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import naive_bayes as theirs
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris, make_multilabel_classification
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks
from textbook import ABUSIVE, POSTS

import plainbayes as pb
from plainbayes import sklearn as ours
from plainbayes.sklearn import BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MultinomialNB

IRIS, SPECIES = load_iris(return_X_y=True)
BASE, AB = np.arange(6.0)[:, None], list("AAABBB")
WITH_OPTIONS = [
    GaussianNB(var_smoothing=0.1, priors=[0.2, 0.3, 0.5]),
    MultinomialNB(alpha=[0.1, 1, 2, 3], fit_prior=False),
    ComplementNB(),
    ComplementNB(alpha=[0.1, 1, 2, 3], norm=True),
    BernoulliNB(binarize=3.0, class_prior=[1, 2, 3]),
    BernoulliNB(binarize=3.0, alpha=[0, 1, 2, 0]),
    CategoricalNB(min_categories=[9, 2, 2, 5]),
    CategoricalNB(alpha=0),
]


@parametrize_with_checks([getattr(ours, name)() for name in ours.__all__])
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ours.__all__)
def test_wrappers_give_what_they_do_with_the_original(name):
    partly = np.where(np.arange(150) % 3, SPECIES, -1)
    counts, tags = make_multilabel_classification(200, 6, n_classes=3, random_state=0)
    settings = {"min_categories": 30} if name == "CategoricalNB" else {}
    for wrapper, X, y in (
        (CalibratedClassifierCV, IRIS, SPECIES),
        (OneVsRestClassifier, counts, tags),
        (SelfTrainingClassifier, IRIS, partly),
    ):
        our, their = (wrapper(getattr(one, name)(**settings)).fit(X, y) for one in (ours, theirs))
        assert_allclose(our.predict_proba(X), their.predict_proba(X), atol=1e-4)


def test_a_pipeline_in_a_grid_search_with_processes():
    def search(model, n_jobs):
        pipeline = make_pipeline(CountVectorizer(analyzer=list), model)
        grid = {"multinomialnb__alpha": [0.01, 1, 100]}
        found = GridSearchCV(pipeline, grid, cv=3, scoring="neg_log_loss", n_jobs=n_jobs)
        return found.fit(POSTS, ABUSIVE).cv_results_["mean_test_score"]

    assert_allclose(search(MultinomialNB(), 2), search(theirs.MultinomialNB(), 1))


@pytest.mark.parametrize("blank", WITH_OPTIONS, ids=repr)
class TestAsModelsOfOurs:
    def test_saving(self, blank, tmp_path):
        model = clone(blank).fit(IRIS, SPECIES.astype(np.int8))
        model.save(tmp_path / "model")
        for again in (pb.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
            assert type(again) is type(model)
            assert again.get_params() == model.get_params()
            assert again.classes_.dtype == np.int8
            assert_allclose(
                again.predict_joint_log_proba(IRIS), model.predict_joint_log_proba(IRIS)
            )

    def test_merging_forgetting_and_single_rows(self, blank):
        odd, even = (clone(blank).fit(IRIS[i::2], SPECIES[i::2]) for i in (1, 0))
        whole, merged = clone(blank).fit(IRIS, SPECIES), pb.merge([odd, even])
        assert type(merged) is type(whole)
        assert_allclose(merged.predict_proba(IRIS), whole.predict_proba(IRIS), atol=1e-12)
        merged.forget(IRIS[::2], SPECIES[::2])
        assert_allclose(merged.predict_proba(IRIS), odd.predict_proba(IRIS), atol=1e-12)
        for row, label in zip(IRIS[::2], SPECIES[::2], strict=True):
            merged.learn_one(row, label).predict_one(row)
        assert_allclose(merged.predict_proba(IRIS), whole.predict_proba(IRIS), atol=1e-12)

    def test_explaining(self, blank):
        model = clone(blank).fit(IRIS, SPECIES)
        for row in ([6.0, 3.2, 4.5, 1.5], [8.0, np.nan, 2.0, 40.0]):
            explanation, expected = model.explain(row), model.predict_proba([row])[0]
            assert_allclose(explanation.posterior, expected)
            if np.isfinite(explanation.log_joint).any():
                joints = np.exp(explanation.log_joint - explanation.log_joint.max())
                assert_allclose(joints / joints.sum(), expected)
            assert "posterior" in repr(explanation)
        assert "150 rows in 3 classes" in model.describe()

    def test_a_missing_value_is_no_evidence(self, blank):
        model = clone(blank).fit(np.where(np.eye(150, 4), np.nan, IRIS), SPECIES)
        prior = np.exp(model.explain([1, 1, 1, 1]).log_prior)
        assert_allclose(model.predict_proba([[None] * 4])[0], prior)


def test_the_command_line_predicts_alike_without_scikit_learn_or_pandas(tmp_path):
    table = pd.DataFrame(IRIS, columns=list("abcd"))
    table.to_csv(tmp_path / "rows.csv", index=False)
    without = "import sys; sys.modules['sklearn'] = sys.modules['pandas'] = None"
    program = f"{without}; from plainbayes.cli import main; main()"
    for blank in (WITH_OPTIONS[0], WITH_OPTIONS[3], WITH_OPTIONS[6]):
        model = clone(blank).fit(table, SPECIES)
        model.save(tmp_path / "model")
        command = [sys.executable, "-c", program, "predict", "model", "rows.csv"]
        out = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
        assert_allclose(
            pd.read_csv(io.BytesIO(out)).iloc[:, 1:], model.predict_proba(table), atol=1e-5
        )


@pytest.mark.parametrize(
    ("module", "kind"),
    [("gaussian", GaussianNB), ("counts", BernoulliNB), ("categorical", CategoricalNB)],
)
def test_a_pickle_finds_its_class_where_the_first_release_had_it(module, kind):
    model = kind().fit(IRIS, SPECIES)
    pickled = pickle.dumps(model, 0).replace(
        kind.__module__.encode(), f"plainbayes.sklearn.{module}".encode()
    )
    assert_allclose(pickle.loads(pickled).predict_proba(IRIS), model.predict_proba(IRIS))


def test_a_sparse_row_is_explained_with_its_own_alpha():
    X = sparse.csr_array([[3, 0, 1], [0, 2, 2]])
    (term,) = MultinomialNB(alpha=[2, 1, 1]).fit(X, [0, 1]).explain(X[:1] * [1, 0, 0]).terms
    assert term.working == ("(3+2)/(4+4)", "(0+2)/(4+4)")
    assert_allclose(term.log_evidence, 3 * np.log([5 / 8, 2 / 8]))


def test_models_with_other_options_do_not_merge():
    with pytest.raises(pb.MergeError, match=r"threshold=1.*threshold=2"):
        pb.merge([BernoulliNB(binarize=at).fit(IRIS, SPECIES) for at in (1, 2)])


def test_a_constant_column_cannot_round_the_others_away():
    model = GaussianNB().fit(np.c_[BASE, [7] * 6], AB)
    assert model.predict_proba([[2, 10007]])[0, 0] == pytest.approx(1 / (1 + np.exp(-2.25)))


def test_a_class_s_floor_is_the_mean_of_its_rows_batches():
    model = GaussianNB(var_smoothing=0.5)
    model.partial_fit([[0, 1], [4, 1]], ["A", "B"], classes=["A", "B"])  # 0.5 × 4
    model.partial_fit([[0, 1], [0, 9]], ["A", "A"], sample_weight=[3, 0])  # 0.5 × 16
    assert model.epsilon_ == pytest.approx(8)
    assert_allclose(model.var_, [[(1 * 2 + 3 * 8) / 4] * 2, [2, 2]])


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.partial_fit([[90.0]], ["A"]).forget([[90.0], [0.0]], ["A", "A"]),
        lambda model: pb.merge([model, clone(model).fit(BASE[:2], AB[:2])]),
        lambda model: model.learn_one([1.0], "B"),
    ],
)
def test_after_other_changes_all_the_rows_are_one_batch(change):
    model = GaussianNB(var_smoothing=0.5).fit(BASE[:4], AB[:4]).partial_fit(BASE[4:], AB[4:])
    model = change(model)
    shares, means = model.class_prior_, model.theta_[:, 0]
    variance = shares @ (model.var_[:, 0] - model.epsilon_ + (means - shares @ means) ** 2)
    assert model.epsilon_ == pytest.approx(0.5 * variance)


@pytest.mark.parametrize("name", ours.__all__)
def test_an_undeclared_label_is_refused_and_nothing_is_learned(name):
    model = getattr(ours, name)().partial_fit(BASE, AB, classes=["A", "B"])
    with pytest.raises(ValueError, match=r"\['C'\] in y do not exist"):
        model.partial_fit([[1], [2]], ["A", "C"])
    assert model.class_count_.tolist() == [3, 3]


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_alpha_zero_gives_the_limit(container):
    X = container([[2, 0], [1, 1]])
    for alpha in (0, [0, 0]):
        model = MultinomialNB(alpha=alpha).fit(X, ["A", "B"])
        assert_allclose(model.predict_proba(container([[1, 0], [1, 1]])), [[2 / 3, 1 / 3], [0, 1]])
        assert_allclose(np.exp(model.feature_log_prob_), [[1, 0], [0.5, 0.5]])
        model = BernoulliNB(alpha=alpha).fit(X, ["A", "B"])
        assert_allclose(model.predict_proba(X), np.eye(2))
    with pytest.raises(pb.SettingError, match="feature 1 would be infinite evidence"):
        ComplementNB(alpha=0).fit(X, ["A", "B"])


def test_bernoulli_takes_an_alpha_for_each_feature():
    model = BernoulliNB(alpha=[1, 2]).fit([[1, 0], [1, 1], [0, 1]], [0, 0, 1])
    assert_allclose(np.exp(model.feature_log_prob_), [[3 / 4, 3 / 6], [1 / 3, 3 / 5]])
    joints = [2 / 3 * 3 / 4 * 3 / 6, 1 / 3 * 1 / 3 * 2 / 5]
    assert_allclose(np.exp(model.predict_joint_log_proba([[1, 0]])), [joints])


def test_a_cell_listed_twice_is_one_value():
    twice = sparse.csr_array(([0.4, 0.1, 0.4, 1.0], [1, 0, 1, 0], [0, 3, 4]), (2, 2))
    assert BernoulliNB(binarize=0.5).fit(twice, [0, 1]).feature_count_.tolist() == [[0, 1], [1, 0]]


def test_values_that_are_not_binary_are_refused_without_a_threshold():
    with pytest.raises(pb.CellError, match="row 2: 2 is not between 0 and 1"):
        BernoulliNB(binarize=None).fit(BASE, AB)


def test_a_gap_in_the_codes_is_a_category_and_a_code_past_the_last_is_no_evidence():
    model = CategoricalNB().fit([[0], [0], [2], [2], [9]], list("AAABB"), [1, 1, 1, 1, 0])
    assert model.n_categories_.tolist() == [3]
    joints = np.exp(model.predict_joint_log_proba([[1], [3], [9], [1e12]]))
    assert_allclose(joints, [[3 / 4 * 1 / 6, 1 / 4 * 1 / 4]] + [[3 / 4, 1 / 4]] * 3)


def test_large_codes_take_no_room_and_huge_ones_are_refused():
    assert CategoricalNB().fit([[0], [99_000_000]], [0, 1]).predict([[99_000_000]]) == [1]
    with pytest.raises(pb.CellError, match=r"row 1: 1e\+12 is too large for a category"):
        CategoricalNB().fit([[0], [1e12]], [0, 1])


def test_fitted_attributes_follow_the_model_and_cannot_be_written():
    model = MultinomialNB().fit([[1, 2]], [0])
    assert model.feature_count_ is model.feature_count_
    assert_array_equal(model.partial_fit([[1, 0]], [0]).feature_count_, [[2, 2]])
    with pytest.raises(ValueError, match="read-only"):
        model.feature_log_prob_[0, 0] = 0


def test_no_private_check_of_scikit_learn_s_is_needed(monkeypatch):
    monkeypatch.setattr(GaussianNB, "_validate_params", None)
    assert GaussianNB(var_smoothing=0.123).fit(BASE, AB).predict([[1]]) == ["A"]
    with pytest.raises(ValueError, match="'var_smoothing' parameter"):
        GaussianNB(var_smoothing=-1).fit(BASE, AB)


def test_a_table_is_read_without_pandas_private_way_to_its_columns(monkeypatch):
    table = pd.DataFrame({"x": BASE.ravel(), "sky": ["sun", "rain"] * 3})
    expected = pb.NaiveBayes().fit(table, AB).predict_proba(table)
    monkeypatch.delattr(pd.DataFrame, "_iter_column_arrays", raising=False)
    assert_array_equal(pb.NaiveBayes().fit(table, AB).predict_proba(table), expected)
