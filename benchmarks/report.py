"""How long a report takes to write, and an evaluation beside scikit-learn's metrics.

Times are of the processor, summed over threads.
"""

import gc
import tempfile
import time
import timeit
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from common import arguments, duration, heading, peak_bytes, ratio, read, row
from scipy.special import softmax
from sklearn import metrics
from sklearn.calibration import calibration_curve

import plainbayes as pb
from plainbayes.evaluation.evaluator import Evaluator


def cpu_seconds(work, repeats=3):
    """The best of several runs."""
    return min(timeit.repeat(work, gc.enable, time.process_time, repeats, 1))


def real(data, name, target, kind):
    """A model of half the rows, and the other half with their labels."""
    table = read(data, name).drop(columns="split", errors="ignore").sample(frac=1, random_state=0)
    return kind().fit(table[::2], target), table[1::2], table[target][1::2]


def numbers(n_rows, n_columns, n_classes):
    """A plain model of made-up numbers, and new rows, of which it gets some wrong."""
    random, y = np.random.default_rng(0), np.arange(n_rows) % n_classes
    means = random.normal(size=(n_classes, n_columns))[y] / np.sqrt(n_columns)
    return pb.NaiveBayes().fit(random.normal(means), y), random.normal(means), y


def levels(n_levels, n_classes=2):
    """The same for one column, which has each level twice."""
    random = np.random.default_rng(0)
    X = pl.DataFrame({"code": np.tile(random.permutation(n_levels), 2)}).cast(pl.String)
    y = random.integers(n_classes, size=len(X))
    return pb.NaiveBayes("categorical").fit(X, y), X[:5000], y[:5000]


def reports(options, path):
    plain, tuned = pb.NaiveBayes, pb.TunedNaiveBayes
    cases = {
        f"{name}, {'tuned' if kind is tuned else 'plain'}": partial(
            real, options.data, name, target, kind
        )
        for name, target, kind in [
            ("titanic", "Survived", tuned),
            ("adult", "income", plain),
            ("adult", "income", tuned),
            ("waimai_10k", "label", tuned),
            ("20newsgroups", "label", plain),
        ]
    } | {
        "200 columns, 30 classes": partial(numbers, 1500, 200, 30),
        "500 columns": partial(numbers, 200, 500, 2),
        "5,000 columns": partial(numbers, 200, 5000, 2),
        "20 columns, 100 classes": partial(numbers, 5000, 20, 100),
        "20 columns, 1,000 classes": partial(numbers, 5000, 20, 1000),
        "100,000 levels": partial(levels, 100_000),
        "1,000,000 levels": partial(levels, 1_000_000),
        "1,000,000 levels, 1,000 classes": partial(levels, 1_000_000, 1000),
    }
    heading("model", "labelled rows", "report", "with mistakes=0", "file")
    for name, make in cases.items():
        if options.only in name:
            model, X, y = make()
            bare = cpu_seconds(partial(model.report, path, X, y, mistakes=0), 2)
            whole = cpu_seconds(partial(model.report, path, X, y), 2)
            size = f"{path.stat().st_size / 1000:.0f} KB"
            row(name, f"{len(y):,}", duration(whole), duration(bare), size)


def evaluate(posteriors, y):
    evaluator = Evaluator(range(posteriors.shape[1]))
    evaluator.add(posteriors, y)
    return evaluator.result().auc


def evaluate_with_sklearn(posteriors, y):
    """The same figures, but for the points of the ROC curves."""
    classes, predicted = np.arange(posteriors.shape[1]), posteriors.argmax(axis=1)
    metrics.accuracy_score(y, predicted)
    metrics.confusion_matrix(y, predicted, labels=classes)
    metrics.precision_recall_fscore_support(y, predicted, zero_division=0)
    metrics.log_loss(y, posteriors, labels=classes)
    if len(classes) == 2:
        calibration_curve(y, posteriors[:, 1], n_bins=10)
        return metrics.roc_auc_score(y, posteriors[:, 1])
    calibration_curve(predicted == y, posteriors.max(axis=1), n_bins=10)
    return np.mean([metrics.roc_auc_score(y == c, posteriors[:, c]) for c in np.unique(y)])


def evaluations(options):
    heading("evaluation", "against scikit-learn", "gap in AUC", "time, memory against a tenth")
    for n_rows, n_classes in [(200, 2), (2_000_000, 2), (500_000, 10), (200, 1000), (20_000, 1000)]:
        if options.only not in (name := f"{n_rows:,} rows, {n_classes:,} classes"):
            continue
        random = np.random.default_rng(0)
        y, scores = random.integers(n_classes, size=n_rows), random.normal(size=(n_rows, n_classes))
        scores[np.arange(n_rows), y] += 2
        posteriors = softmax(scores, axis=1)
        whole = partial(evaluate, posteriors, y)
        tenth = partial(evaluate, posteriors[: n_rows // 10], y[: n_rows // 10])
        areas = [whole()]
        peer = cpu_seconds(
            lambda: areas.append(evaluate_with_sklearn(posteriors, y)),  # noqa: B023
            3 if n_rows == 200 else 1,
        )
        ours = cpu_seconds(whole)
        growth = f"{ours / cpu_seconds(tenth):.1f}×, {peak_bytes(whole) / peak_bytes(tenth):.1f}×"
        row(name, ratio(peer, ours), f"{abs(areas[0] - areas[1]):.0e}", growth)


def main():
    options = arguments(__doc__).parse_args()
    warnings.filterwarnings("ignore", module="sklearn")  # it doubts that so many labels are classes
    with tempfile.TemporaryDirectory() as folder:
        reports(options, Path(folder, "report.html"))
    evaluations(options)


if __name__ == "__main__":
    main()
