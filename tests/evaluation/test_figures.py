import json
import math
import tracemalloc
from dataclasses import astuple

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.calibration import calibration_curve

from plainbayes import DataError, SettingError
from plainbayes.evaluation import roc
from plainbayes.evaluation.evaluator import Evaluator
from plainbayes.model.decision import Loss
from plainbayes.values.labels import as_labels


def scored(n_classes, sharpness, rows=3000):
    """Half the rows repeat, for ties. Sharp scores round to 0 and 1, as naive Bayes' do."""
    random = np.random.default_rng(n_classes)
    truth = random.integers(n_classes, size=rows)
    scores = random.normal(size=(rows, n_classes)) + np.eye(n_classes)[truth]
    scores[: rows // 2] = scores[rows // 2 :]
    return softmax(sharpness * scores, axis=1), truth


def evaluated(posteriors, labels, classes=None, loss=None, batch=700):
    posteriors = np.asarray(posteriors)
    evaluator = Evaluator(classes or range(posteriors.shape[1]), loss)
    for start in range(0, len(labels), batch):
        evaluator.add(posteriors[start : start + batch], labels[start : start + batch])
    return evaluator.result()


def sklearn_auc(posteriors, truth):
    scores = posteriors[:, 1] if posteriors.shape[1] == 2 else posteriors
    return metrics.roc_auc_score(truth, scores, multi_class="ovr")


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("sharpness", [1, 60])
def test_figures_equal_scikit_learns(n_classes, sharpness):
    posteriors, truth = scored(n_classes, sharpness)
    result, predicted = evaluated(posteriors, truth), posteriors.argmax(axis=1)
    assert result.accuracy == metrics.accuracy_score(truth, predicted)
    assert result.baseline_accuracy == np.bincount(truth).max() / len(truth)
    assert result.confusion == metrics.confusion_matrix(truth, predicted).tolist()
    assert_allclose(result.log_loss, metrics.log_loss(truth, posteriors), 1e-12)
    assert_allclose(result.auc, sklearn_auc(posteriors, truth), 1e-12)
    assert_allclose(
        [[s.precision, s.recall, s.f1, s.rows] for s in result.per_class],
        np.transpose(metrics.precision_recall_fscore_support(truth, predicted)),
    )
    event = (truth, posteriors[:, 1]) if n_classes == 2 else (predicted == truth, posteriors.max(1))
    observed, chances = calibration_curve(*event, n_bins=10)
    bands = result.calibration.bands
    assert_allclose([[b.observed, b.predicted] for b in bands], np.transpose([observed, chances]))
    gap = np.average(abs(observed - chances), weights=[b.rows for b in bands])
    assert_allclose(result.calibration.error, gap)


def test_roc_points_are_few_and_lie_on_the_whole_curve():
    posteriors, truth = scored(3, 1)
    score = evaluated(posteriors, truth).per_class[2]
    whole = metrics.roc_curve(truth == 2, posteriors[:, 2], drop_intermediate=False)
    assert set(score.roc) <= set(zip(*whole[:2], strict=True))
    assert (score.roc[0], score.roc[-1]) == ((0, 0), (1, 1)) and len(score.roc) <= 201
    assert_allclose(metrics.auc(*np.transpose(score.roc)), score.auc, atol=2e-3)


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("sharpness", [0.05, 1, 300])
def test_the_grid_gives_nearly_the_exact_area(n_classes, sharpness, monkeypatch):
    posteriors, truth = scored(n_classes, sharpness)
    evaluator = Evaluator(range(n_classes))
    monkeypatch.setattr(roc, "MOST_EXACT", 4000)
    for rows in np.split(np.arange(3000), 5):
        evaluator.add(posteriors[rows], truth[rows])
    assert_allclose(evaluator.result().auc, sklearn_auc(posteriors, truth), atol=1e-4)


def test_memory_stops_growing():
    posteriors, truth = scored(2, 1, 200_000)
    evaluator = Evaluator([0, 1], Loss.zero_one([0, 1]))
    tracemalloc.start()
    for _ in range(15):
        evaluator.add(posteriors, truth)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 5e6
    assert_allclose(evaluator.result().auc, sklearn_auc(posteriors, truth), atol=1e-6)


def test_unseen_labels_are_mistakes():
    result = evaluated([[0.9, 0.1]] * 4, ["a", "z", "c", "z"], ["a", "b"], batch=1)
    assert (result.rows, result.accuracy, result.unseen) == (4, 1 / 4, ["c", "z"])
    assert [row[0] for row in result.confusion] == [1, 0, 1, 2]
    assert_allclose(result.log_loss, (-math.log(0.9) + 3 * 52 * math.log(2)) / 4)
    assert [(s.precision, s.recall) for s in result.per_class[:3]] == [
        (1 / 4, 1),
        (None, None),
        (None, 0),
    ]
    assert "3 rows count as mistakes because the model never saw the label: 'c', 'z'" in str(result)


def test_costs_worked_by_hand():
    classes = ["bad", "good"]
    costs = {"approve": {"good": 0, "bad": 5}, "refuse": {"good": 1, "bad": 0}, "review": 0.6}
    posteriors = [[0.1, 0.9], [0.1, 0.9], [0.3, 0.7], [0.8, 0.2], [0.9, 0.1]]
    labels = ["good", "bad", "good", "bad", "never seen"]
    cost = evaluated(posteriors, labels, classes, Loss.of(costs, classes), batch=2).cost
    met, expected = np.array([0, 5, 0.6, 0, 1]), np.array([0.5, 0.5, 0.6, 0.2, 0.1])
    assert_allclose([cost.met, cost.expected], [met.mean(), expected.mean()])
    assert_allclose(cost.standard_error, np.std(met - expected, ddof=1) / math.sqrt(5))
    assert [(a.rows, a.met) for a in cost.actions] == [(2, 2.5), (2, 0.5), (1, 0.6)]
    assert (cost.baseline_action, cost.baseline) == ("refuse", 3 / 5)


def test_one_class_has_no_auc_and_the_json_is_standard():
    result = evaluated([[1.0, 0.0]] * 2, ["a", "a"], ["a", "b"])
    assert json.loads(result.to_json(), parse_constant=pytest.fail)["auc"] is None
    assert "AUC       -" in str(result)


def test_many_classes_print_within_a_terminal():
    text = str(evaluated(*scored(200, 1)))
    assert max(map(len, text.splitlines())) <= 100 and len(text.splitlines()) < 100
    assert "Commonest mistakes" in text


def test_thousands_of_classes_list_their_mistakes_without_a_matrix():
    result = evaluated(np.eye(3000)[[5, 5, 5, 7, 9]], [5, 2, 2, 1, 9])
    assert [(m.true, m.predicted, m.rows) for m in result.mistakes] == [(2, 5, 2), (1, 7, 1)]
    assert (result.confusion, result.per_class[5].precision) == ([], 1 / 3)


def test_labels_cannot_drive_the_terminal():
    assert "\x1b" not in str(evaluated([[1.0, 0.0]], ["\x1b[2J"], ["\x1b[0m", "\x1b[1m"]))


def test_what_does_not_match_the_classes_or_the_rows_is_refused():
    with pytest.raises(DataError, match="holds no rows"):
        Evaluator([])
    with pytest.raises(SettingError, match="no class 'c'"):
        Evaluator(["a", "b"], positive="c")
    with pytest.raises(DataError, match="2 labels"):
        Evaluator(["a", "b"]).add([[0.5, 0.5]], ["a", "b"])


def test_no_rows_and_identifiers_are_refused():
    with pytest.raises(DataError, match="no labelled rows"):
        Evaluator(["a"]).result()
    with pytest.raises(DataError, match="right label column"):
        evaluated(np.ones((30_000, 1)), list(range(30_000)))


@pytest.mark.parametrize("on_grid", [False, True])
@pytest.mark.parametrize("n_classes", [2, 40])
def test_areas_equal_a_count_of_pairs(n_classes, on_grid, monkeypatch):
    """Few values, so that most pairs tie; among them the ends of the scale. Some labels are new."""
    random = np.random.default_rng(0)
    values = [-0.0, 0, 1e-300, 1e-20, 0.3, 0.5, 0.7, 1 - 1e-12, 1]
    posteriors = random.choice(values, (400, n_classes))
    truth = random.integers(n_classes + 1, size=400)
    if on_grid:
        monkeypatch.setattr(roc, "MOST_EXACT", 300)
    for label, score in enumerate(evaluated(posteriors, truth, batch=100).per_class[:-1]):
        column = posteriors[:, label] if n_classes > 2 or label else -posteriors[:, 1]
        wins = np.sign(column[truth == label, None] - column[truth != label])
        assert score.auc == pytest.approx((wins.mean() + 1) / 2)


@pytest.mark.parametrize(
    ("posteriors", "message"),
    [
        ([[0.2, 0.3, 0.5]], "each of the 2 classes"),
        ([0.2], "each of the 2 classes"),
        ([[-1.6, -0.2]], "from 0 to 1"),
        ([[math.nan, 0.5]], "from 0 to 1"),
    ],
)
def test_what_is_no_posterior_is_refused(posteriors, message):
    with pytest.raises(DataError, match=message):
        Evaluator(["a", "b"]).add(posteriors, ["a"])


@pytest.mark.parametrize("on_grid", [False, True])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_weighted_figures_equal_scikit_learns(n_classes, on_grid, monkeypatch):
    posteriors, truth = scored(n_classes, 1)
    weights = np.random.default_rng(0).choice([0, 0.3, 1, 7], len(truth))
    if on_grid:
        monkeypatch.setattr(roc, "MOST_EXACT", 300)
    evaluator, by = Evaluator(range(n_classes)), {"sample_weight": weights}
    evaluator.add(posteriors, as_labels(truth, weights, len(truth)))
    result, predicted = evaluator.result(), posteriors.argmax(axis=1)
    assert_allclose(result.confusion, metrics.confusion_matrix(truth, predicted, **by))
    assert_allclose(result.log_loss, metrics.log_loss(truth, posteriors, **by))
    for label, score in enumerate(result.per_class):
        own = truth == label, posteriors[:, label]
        expected = metrics.roc_auc_score(*own, **by), metrics.average_precision_score(*own, **by)
        assert_allclose((score.auc, score.average_precision), expected, 1e-2 if on_grid else 1e-9)


def test_thresholds_worked_by_hand():
    classes, chances = ["bad", "good"], np.array([0.8, 0.35, 0.3, 0.06, 0.06])
    loss = Loss.of({"lend": {"good": 0, "bad": 5}, "refuse": {"good": 1, "bad": 0}}, classes)
    labels = ["bad", "good", "bad", "good", "good"]
    result = evaluated(np.column_stack([chances, 1 - chances]), labels, classes, loss, batch=2)
    assert (result.positive, result.average_precision) == ("bad", pytest.approx((1 + 2 / 3) / 2))
    assert_allclose(
        [astuple(threshold) for threshold in result.thresholds],
        [
            [0.8, 1, 1, 1 / 2, 5 / 2, 5 / 5],
            [0.3, 3, 2 / 3, 1, 5 / 3, 1 / 5],
            [0.05, 5, 2 / 5, 1, 1, 3 / 5],
        ],
    )
    assert "Finding 'bad': average precision 0.8333, where guessing scores 0.4000" in str(result)


@pytest.mark.parametrize(
    ("shift", "slope", "words"),
    [(0, 1, None), (1, 1, "expects 1"), (0, 3, "too sure"), (0, 0.4, "not sure enough")],
)
def test_it_says_when_the_probabilities_are_off(shift, slope, words):
    for seed in range(20):
        random = np.random.default_rng(seed)
        log_odds = random.normal(-3 * (slope == 1), 1.5, 3000)
        chances = expit(shift + slope * log_odds)
        truth = (random.random(3000) < expit(log_odds)) * 1
        warning = evaluated(np.column_stack([1 - chances, chances]), truth, batch=3000).warning
        assert words in warning if words else warning is None
