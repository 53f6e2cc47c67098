"""Tuning's fast paths against the slow, obvious way."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import logsumexp

import plainbayes as pb
from plainbayes.model.model import Settings
from plainbayes.model.scoring import log_posteriors
from plainbayes.sources.source import examples
from plainbayes.sources.trainer import new_model
from plainbayes.tuned.table_design import Feature
from plainbayes.tuned.table_estimate import blurred
from plainbayes.tuned.text_family import TunedText
from plainbayes.tuning.attempt import Attempt, Sample
from plainbayes.tuning.columns import binned
from plainbayes.tuning.combinations import Residuals, halvings, savings
from plainbayes.tuning.copies import row_traits
from plainbayes.tuning.folds import TuningRows
from plainbayes.tuning.weights import Weights, dense_view
from plainbayes.values.adapters import as_frame


def prepared(X, y, families=None):
    """The sample, and its rows with each as a case by itself."""
    given = examples(as_frame(X), y, groups=np.arange(len(y)))
    schema = new_model(given, families, Settings()).schema
    rows = TuningRows.of(given, *row_traits(given.frame, schema), seed=0, threads=1)
    return Sample(given, schema, 1), rows


def assert_left_out(attempt, sample, rows, tolerance):
    """Hold a row's evidence against the finished model's, when that counts the other folds.

    Tuning keeps the class shares of all the rows, which is what the tolerance is for.
    """
    for row in range(8):
        ours = sum(view.weight * view.table[view.codes[row]] for view in attempt.weights.views)
        others, model = rows.folds.train(rows.folds.of_row[row]), attempt.model()
        taught = examples(sample.frame.take(rows.positions[others]), rows.labels[others])
        model.learn(taught.frame, taught.labels)
        logs = log_posteriors(model, sample.frame.take(rows.positions[[row]]), 1)[0]
        plain = logs - model.log_prior()
        assert_allclose(ours - ours[0], plain - plain[0], atol=tolerance)


def test_a_rows_evidence_is_that_of_a_table_that_never_saw_its_fold(monkeypatch):
    monkeypatch.setattr("plainbayes.tuning.columns._CASES_FOR_TREES", np.inf)
    rng = np.random.default_rng(0)
    a, b = rng.integers(4, size=(2, 3000))
    y = np.where(rng.random(3000) < 0.2, rng.integers(3, size=3000), (a + b) % 3)
    X = {"x": a + rng.random(3000) / 2, "b": b, "rare": rng.integers(900, size=3000)}
    sample, rows = prepared(X, y, {"b": pb.Categorical(), "rare": pb.Categorical()})
    attempt = Attempt(sample, rows)
    for view in attempt.weights.views:
        view.weight = 0.5
    assert attempt.model().parts[0].family.combinations
    assert_left_out(attempt, sample, rows, 0.01)


def test_a_documents_evidence_is_that_of_counts_that_never_saw_its_fold():
    rng = np.random.default_rng(0)
    y = rng.integers(6, size=2000)
    words = (3000 ** rng.random((2000, 9))).astype(int) + y[:, None]
    sample, rows = prepared([" ".join(f"w{w}" for w in row) for row in words], y, TunedText())
    attempt = Attempt(sample, rows)
    n_counted = len(attempt.model().parts[0].family.views)
    for position, view in enumerate(attempt.weights.views):
        view.weight = rng.random() if position < n_counted else 0
    assert_left_out(attempt, sample, rows, 0.05)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_newtons_method_finds_the_least_cost(n_classes):
    rng = np.random.default_rng(0)
    y, everyone = rng.integers(n_classes, size=500), np.arange(500)
    tables = rng.normal(size=(4, 500, n_classes)).astype(np.float32)
    tables[:, everyone, y] += np.float32([[1], [0.5], [0], [-1]])
    rows = prepared(everyone[:, None] * 0.5, y)[1]
    weights = Weights(rows, np.argsort(rows.positions), n_biases=n_classes)
    weights.start([dense_view((), table, stiffness=2, price=1) for table in tables])

    def cost(parameters):
        views, bias = parameters[:4], parameters[4:]
        scores = np.log(rows.prior) + bias + np.tensordot(views, tables, 1)
        loss = (logsumexp(scores, axis=1) - scores[everyone, y]).sum()
        return loss + views @ views + views.sum() + bias @ bias / 4

    least = minimize(
        cost, np.zeros(4 + n_classes), bounds=[(0, None)] * 4 + [(None, None)] * n_classes
    )
    weights.fit(50, 1e-7)
    assert weights.cost == pytest.approx(least.fun, rel=1e-4)
    assert_allclose([view.weight for view in weights.views], least.x[:4], atol=0.01)


@pytest.mark.parametrize("n_distinct", [1, 2, 30, 5000])
def test_binning_gives_each_row_the_bin_that_its_cuts_do(n_distinct):
    rng = np.random.default_rng(0)
    values = rng.choice(np.append(rng.normal(size=n_distinct), np.nan), 3000)
    feature, bins = binned(Feature(0, "number"), values, rng.random(3000) + 0.1)
    expected = np.where(np.isnan(values), feature.n_bins - 1, np.searchsorted(feature.cuts, values))
    assert bins.tolist() == expected.tolist()
    assert min(n_distinct, 200) <= len(feature.positions) <= min(n_distinct, 300)


def test_blurring_is_a_triweight_kernel_that_spares_the_gaps():
    rng = np.random.default_rng(0)
    counts, positions = rng.poisson(3, (41, 3)) * 1.0, np.sort(rng.random(40))
    shares = np.maximum(1 - (np.subtract.outer(positions, positions) / 0.3) ** 2, 0) ** 3
    assert_allclose(blurred(counts, positions, 0.1), [*shares @ counts[:-1], counts[-1]])


def test_atoms_halve_the_heaviest_slot():
    starts = dict.fromkeys(halvings(np.array([8.0, 1, 1, 1, 1, 4])))
    assert list(starts) == [(1,), (1, 3, 5), (1, 2, 3, 4, 5)]


@pytest.mark.parametrize("width", [2, 9, 90])
def test_a_pairs_promise_is_what_each_entry_gains_from_the_rest_of_its_cell(width):
    rng = np.random.default_rng(0)
    cells = rng.integers(width, size=(2, 700), dtype=np.int32)
    labels = rng.integers(2, size=700, dtype=np.int32)
    slopes, curvatures = rng.random((2, 700), np.float32)
    slopes -= (cells[0] + cells[1]) % 2
    where = (labels * width + cells[0]) * width + cells[1]
    others = np.bincount(where, slopes)[where] - slopes
    move = others / (np.bincount(where, curvatures)[where] - curvatures + 1)
    gain, residuals = slopes @ move, Residuals(np.arange(700), labels, slopes, curvatures)
    out = savings(cells, np.array([width, width]), np.array([[0, 1]] * 2), residuals)
    saving = gain**2 / max(2 * curvatures @ move**2, gain)
    assert_allclose(out, [[saving, gain / np.sqrt(2 * np.sum((slopes * move) ** 2))]] * 2, 1e-4)
