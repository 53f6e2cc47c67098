"""Tuning's fast paths against the slow, obvious way."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import logsumexp

from plainbayes.families.family import Fitted, Smoothing
from plainbayes.tuned import combinations
from plainbayes.tuned.cell_ratios import blurred
from plainbayes.tuned.column_views import binned
from plainbayes.tuned.table_columns import TableColumns
from plainbayes.tuned.table_tuner import TableTuner
from plainbayes.tuned.text_family import TunedText
from plainbayes.tuned.text_tuner import TextColumn, TextTuner
from plainbayes.tuned.tuning_rows import TuningRows
from plainbayes.tuned.view_weights import View, Weights
from plainbayes.values.adapters import as_frame
from plainbayes.values.labels import as_labels


def all_distinct(y):
    everyone, classes = np.arange(len(y)), [*range(y.max() + 1)]
    return TuningRows(
        everyone, classes, y.astype(np.int32), np.ones(len(y)), everyone, everyone, False
    )


def evidence_without(row, family, frame, rows):
    """The finished model's evidence for a row, counted from the other folds."""
    others = np.flatnonzero(rows.folds.train(rows.folds.of_row[row]))
    tally = family.count(frame.take(others), as_labels(rows.labels[others], None, len(others)), 1)
    smoothing, scores = Smoothing(classes=tuple(rows.classes)), np.zeros((1, rows.n_classes))
    fitted = Fitted(frame.names, tally, family.table(tally, smoothing), smoothing)
    fitted.table.add(next(family.blocks(frame, slice(row, row + 1), fitted))[1], scores)
    return scores[0]


def assert_left_out(views, family, frame, rows, tolerance):
    """Tuning keeps the class shares of all the rows, which is what the tolerance is for."""
    for row in range(8):
        ours = sum(view.weight * view.table[view.codes[row]] for view in views)
        plain = evidence_without(row, family, frame, rows)
        assert_allclose(ours - ours[0], plain - plain[0], atol=tolerance)


def test_a_rows_evidence_is_that_of_a_table_that_never_saw_its_fold(monkeypatch):
    monkeypatch.setattr("plainbayes.tuned.table_tuner._CASES_FOR_TREES", np.inf)
    rng = np.random.default_rng(0)
    a, b = rng.integers(4, size=(2, 3000))
    y = np.where(rng.random(3000) < 0.2, rng.integers(3, size=3000), (a + b) % 3)
    frame = as_frame({"x": a + rng.random(3000) / 2, "b": b, "rare": rng.integers(900, size=3000)})
    rows = all_distinct(y)
    tuner = TableTuner(TableColumns(frame, ["gaussian", "categorical", "categorical"], 1), rows)
    weights = Weights(rows, rows.judged, True, 1)
    weights.start(tuner.views)
    tuner.search(weights, weights.fit(5, 1e-3), 0)
    for view in weights.views:
        view.weight = 0.5
    family = tuner.family()
    assert family.combinations
    assert_left_out(weights.views, family, frame, rows, 0.01)


def test_a_documents_evidence_is_that_of_counts_that_never_saw_its_fold():
    rng = np.random.default_rng(0)
    y = rng.integers(6, size=2000)
    words = (3000 ** rng.random((2000, 9))).astype(int) + y[:, None]
    frame, rows = as_frame([" ".join(f"w{w}" for w in row) for row in words]), all_distinct(y)
    tuner = TextTuner(TextColumn(frame, TunedText(), 1), rows, False)
    counted = tuner.views[:-2]
    for view in counted:
        view.weight = rng.random()
    assert_left_out(counted, tuner.family(), frame, rows, 0.05)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_newtons_method_finds_the_least_cost(n_classes):
    rng = np.random.default_rng(0)
    y, everyone = rng.integers(n_classes, size=500), np.arange(500)
    tables = rng.normal(size=(4, 500, n_classes)).astype(np.float32)
    tables[:, everyone, y] += np.float32([[1], [0.5], [0], [-1]])
    weights = Weights(all_distinct(y), everyone, True, 1)
    weights.start([View(everyone.astype(np.int32), table, 0, 2, price=1) for table in tables])

    def cost(parameters):
        views, bias = parameters[:4], parameters[4:]
        scores = weights.log_prior + bias + np.tensordot(views, tables, 1)
        loss = (logsumexp(scores, axis=1) - scores[everyone, y]).sum()
        return loss + views @ views + views.sum() + bias @ bias / 4

    least = minimize(
        cost, np.zeros(4 + n_classes), bounds=[(0, None)] * 4 + [(None, None)] * n_classes
    )
    assert weights.fit(50, 1e-7) == pytest.approx(least.fun, rel=1e-4)
    assert_allclose(weights.parameters()[:4], least.x[:4], atol=0.01)


@pytest.mark.parametrize("n_distinct", [1, 2, 30, 5000])
def test_binning_gives_each_row_the_bin_that_its_cuts_do(n_distinct):
    rng = np.random.default_rng(0)
    values = rng.choice(np.append(rng.normal(size=n_distinct), np.nan), 3000)
    feature, bins = binned(0, "number", values, rng.random(3000) + 0.1)
    expected = np.where(np.isnan(values), feature.n_bins - 1, np.searchsorted(feature.cuts, values))
    assert bins.tolist() == expected.tolist()
    assert min(n_distinct, 200) <= len(feature.positions) <= min(n_distinct, 300)


def test_blurring_is_a_triweight_kernel_that_spares_the_gaps():
    rng = np.random.default_rng(0)
    counts, positions = rng.poisson(3, (41, 3)) * 1.0, np.sort(rng.random(40))
    shares = np.maximum(1 - (np.subtract.outer(positions, positions) / 0.3) ** 2, 0) ** 3
    assert_allclose(blurred(counts, positions, 0.1), [*shares @ counts[:-1], counts[-1]])


def test_atoms_halve_the_heaviest_slot():
    counts = np.array([[8.0], [1], [1], [1], [1], [4], [0]])  # the last bin is for gaps
    atoms = combinations.bin_atoms(0, None, counts)
    assert [atom.keys for atom in atoms] == [(1,), (1, 3, 5), (1, 2, 3, 4, 5)]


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
    gain, out = slopes @ move, np.empty((2, 2))
    scratch = np.empty(700, "u4"), np.empty(700, "c8"), np.zeros(2 * width**2 + 700, "c8")
    pairs = np.array([[0, 1, width, width**2]] * 2)
    combinations._promise(cells, pairs, 2, labels, slopes, curvatures, *scratch, out)
    saving = gain**2 / max(2 * curvatures @ move**2, gain)
    assert_allclose(out, [[saving, gain / np.sqrt(2 * np.sum((slopes * move) ** 2))]] * 2, 1e-4)
