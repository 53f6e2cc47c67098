"""The tuned model against LightGBM on tables, and against TF-IDF with a linear SVM on text.

Row i of n belongs to fold default_rng(0).permutation(n)[i] % 5. A set of up to 10,000 rows is
tested on every fold, a larger one on fold 0, and one with a `split` column on its test rows.

With --numeric, the tables are the CSV files of that folder, each with a column `label`, and times
are those of the processor, on one thread. Slow peers are run once and kept in the folder's
peers.json: `--record CatBoost`, or `--record NAME` with an earlier release on PYTHONPATH.
"""

import json
import re
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import arguments, heading, read, row
from lightgbm import LGBMClassifier
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import plainbayes as pb

# Each table's label, and the error in % of Khiops 11 at its defaults under this protocol.
TABLES = {
    "adult": ("income", 12.83),
    "bank_marketing": ("y", 8.73),
    "car": ("class", 6.25),
    "german_credit": ("class", 26.70),
    "house_votes_84": ("Class", 5.29),
    "letter": ("letter", 12.12),
    "mushroom": ("class", 0.00),
    "nursery": ("class", 4.75),
    "spambase": ("class", 6.37),
    "telco_churn": ("Churn", 19.82),
    "titanic": ("Survived", 20.54),
}
TEXTS = [
    "20newsgroups", "abusive_tweets", "chnsenticorp_hotel", "sentence_polarity", "sms_spam",
    "thucnews_titles", "waimai_10k",
]  # fmt: skip
WORDS_CHARACTERS_AND_MARKS = re.compile(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+|[^\w\s]")


def splits(table):
    if "split" in table:
        return [(table.pop("split") == "test").to_numpy()]
    folds = np.random.default_rng(0).permutation(len(table)) % 5
    return [folds == fold for fold in range(5 if len(table) <= 10_000 else 1)]


def linear_svm():
    words = TfidfVectorizer(
        tokenizer=WORDS_CHARACTERS_AND_MARKS.findall,
        token_pattern=None,
        ngram_range=(1, 2),
        sublinear_tf=True,
    )
    return make_pipeline(words, LinearSVC())


def for_lightgbm(X):
    X = X.astype({name: "category" for name in X if X[name].dtype.kind not in "if"})
    return X.set_axis([f"c{j}" for j in range(X.shape[1])], axis=1)


def measure(new_model, X, y, tests, clock=time.perf_counter):
    """Error in %, log loss, and the seconds spent fitting and predicting."""
    wrong, losses, fitting, predicting = [], [], 0, 0
    for test in tests:
        train_X, test_X, model = X[~test], X[test], new_model()
        start = clock()
        model.fit(train_X, y[~test])
        middle = clock()
        answers = getattr(model, "predict_proba", model.predict)(test_X)
        fitting, predicting = fitting + middle - start, predicting + clock() - middle
        if answers.ndim == 2:
            own = (answers * (model.classes_ == y[test][:, None])).sum(axis=1)
            losses.extend(-np.log(np.maximum(own, 1e-15)))
            answers = model.classes_[answers.argmax(axis=1)]
        wrong.extend(answers != y[test])
    return np.array([100 * np.mean(wrong), np.mean(losses or np.nan), fitting, predicting])


def compare(title, sets, peer_name, peer, prepare, slack=None):
    """`sets` gives (name, X, y, tests, the error to stay near or None for the peer's)."""
    heading(title, "tuned", peer_name, "plain", "fit, × faster", "predict, × faster")
    results = []
    for name, X, y, tests, bar in sets:
        pb.TunedNaiveBayes().fit(X[::20], y[::20]).predict_proba(X[:9])  # load the kernels
        ours, plain = (measure(model, X, y, tests) for model in (pb.TunedNaiveBayes, pb.NaiveBayes))
        theirs = measure(peer, prepare(X), y, tests)
        behind = slack is not None and ours[0] > (theirs[0] if bar is None else bar) + slack
        report(name + " MISSED" * int(behind), ours, theirs, plain)
        results.append((ours, theirs, plain))
    if results:
        report("**mean; times in total**", *np.mean(results, axis=0))


def report(name, ours, theirs, plain):
    scores = [
        f"{error:.2f} / {loss:.3f}".removesuffix(" / nan")
        for error, loss, *_ in (ours, theirs, plain)
    ]
    row(name, *scores, *(f"{speed:.1f}" for speed in theirs[2:] / ours[2:]))


def tables(data, only):
    for name, (label, khiops) in TABLES.items():
        if only in f"tables {name}":
            X = read(data, name)
            yield name, X, X.pop(label).to_numpy(), splits(X), khiops


def texts(data, only):
    for name in TEXTS:
        if only in f"texts {name}":
            table = read(data, name)
            yield name, table["text"], table["label"].to_numpy(), splits(table), None


def other_tables(only):
    """Sets that come with scikit-learn and river. Three are among the numeric tables too."""
    from river import datasets as streams

    if only not in "others":
        return
    for name in ("breast_cancer", "digits", "iris"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
        yield name, X, y.to_numpy(), splits(X), None
    for name in ("ImageSegments", "Phishing", "Shuttle"):
        rows, labels = zip(*getattr(streams, name)(), strict=True)
        X = pd.DataFrame(rows)
        yield name, X, np.array(labels), splits(X), None


def on_one_thread(name, X, y, tests):
    """`measure`, for a peer by name; any other name is the plainbayes that was imported."""
    if name == "LightGBM":
        new_model, X = partial(LGBMClassifier, verbose=-1, n_jobs=1), for_lightgbm(X)
    elif name == "CatBoost":
        from catboost import CatBoostClassifier

        levels = [column for column in X if X[column].dtype.kind not in "if"]
        X = X.fillna(dict.fromkeys(levels, ""))
        quietly = {"verbose": 0, "allow_writing_files": False}
        new_model = partial(CatBoostClassifier, thread_count=1, cat_features=levels, **quietly)
    else:
        new_model = partial(pb.TunedNaiveBayes, n_jobs=1)
        new_model().fit(X[:1000], y[:1000]).predict_proba(X[:9])  # load the kernels
    with threadpool_limits(1):
        return measure(new_model, X, y, tests, time.process_time)


def numeric_tables(folder, record):
    kept = folder / "peers.json"
    peers, results = json.loads(kept.read_text()) if kept.exists() else {}, []
    if record:
        peers.setdefault(record, {})
    heading("table", "rows × columns, classes", "tuned", "LightGBM", *peers)
    for path in sorted(folder.glob("*.csv")):
        X = pd.read_csv(path)
        table = X, (y := X.pop("label").to_numpy()), splits(X)
        if record:
            peers[record][path.stem] = on_one_thread(record, *table).tolist()
            kept.write_text(json.dumps(peers))
        own = [on_one_thread(name, *table) for name in ("tuned", "LightGBM")]
        own += [recorded.get(path.stem, [np.nan] * 4) for recorded in peers.values()]
        shape = f"{len(X):,} × {X.shape[1]}, {len(set(y))}"
        row(path.stem, shape, *(f"{error:.2f} / {loss:.3f}" for error, loss, *_ in own))
        results.append(own)
    means, totals = np.mean(results, axis=0), np.sum(results, axis=0)
    row("**mean**", "", *(f"{error:.2f} / {loss:.3f}" for error, loss, *_ in means))
    for stage, seconds in zip(("fitting", "predicting"), totals.T[2:], strict=True):
        row(f"{stage}, in total", "", *(f"{s:.3g} s, {s / seconds[0]:.1f}×" for s in seconds))


def letter_as_sql(data):
    X = read(data, "letter")
    size = len(pb.TunedNaiveBayes().fit(X, "letter").to_sql("letters").encode())
    print(f"\nThe tuned model of letter is {size / 1e6:.2f} MB of SQL (target 4.75 MB).")


def costs(data):
    """The cost that the model expects of its own decisions, beside the cost that they meet."""
    heading("set and loss", "expected", "met", "standard error", "met / expected")
    for name in (
        "german_credit",
        "adult",
        "letter",
        "telco_churn",
        "thucnews_titles",
        "waimai_10k",
    ):
        X = read(data, name)
        y, tests = X.pop(TABLES.get(name, ["label"])[0]).to_numpy(), splits(X)
        loss = {a: {c: float(a != c) for c in set(y)} for a in sorted(set(y))}
        if name == "german_credit":
            loss["good"]["bad"] = 5
        else:
            loss["review"] = dict.fromkeys(set(y), 0.2)
        expected, met = [], []
        for test in tests:
            model = pb.TunedNaiveBayes().fit(X[~test], y[~test])
            expected.extend(model.risk(X[test], loss).min(axis=1))
            met.extend(
                loss[a][c] for a, c in zip(model.decide(X[test], loss), y[test], strict=True)
            )
        gaps = np.subtract(met, expected)
        noise = gaps.std() / np.sqrt(len(gaps))
        missed = abs(gaps.mean()) > max(0.1 * np.mean(expected), 2 * noise)
        kind = "review at 0.2" if "review" in loss else "5 to 1"
        figures = (f"{value:.4f}" for value in (np.mean(expected), np.mean(met), noise))
        row(
            f"{name}, {kind}",
            *figures,
            f"{np.mean(met) / np.mean(expected):.2f}" + " MISSED" * int(missed),
        )


def newsgroups_memory(data):
    code = (
        "import sys, polars as pl, plainbayes as pb;"
        "posts = pl.read_csv(sys.argv[1]).drop('split');"
        "pb.TunedNaiveBayes().fit(posts, 'label').predict_one('a');"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    peak = subprocess.check_output([sys.executable, "-c", code, data / "text/20newsgroups.csv.gz"])
    print(f"\nTuning all of 20 newsgroups peaks at {int(peak) / 1024:.0f} MB (target 2 GB).")


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--numeric", type=Path, help="score only the tables in this folder")
    parser.add_argument("--record", help="with --numeric, run this peer and keep its results")
    options = parser.parse_args()
    data, only, lightgbm = options.data, options.only, partial(LGBMClassifier, verbose=-1)
    print("Cells are error in % / log loss.")
    if options.numeric:
        sys.exit(numeric_tables(options.numeric, options.record))
    compare("table", tables(data, only), "LightGBM", lightgbm, for_lightgbm, slack=1)
    print("\nTargets: 8.6 / 0.195, letter under 3.2, fit 1×, predict 10×.")
    compare("text", texts(data, only), "TF-IDF + LinearSVC", linear_svm, lambda X: X, slack=0.5)
    print("\nTargets: 10.4 / 0.30, no set half a point behind the SVM, fit 2×, predict 10×.")
    compare("other table", other_tables(only), "LightGBM", lightgbm, for_lightgbm)
    if only in "tables letter sql":
        letter_as_sql(data)
    if only in "costs":
        costs(data)
    if only in "memory":
        newsgroups_memory(data)
