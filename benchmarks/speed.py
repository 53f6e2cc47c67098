"""The plain model against scikit-learn and river, and its memory and first-run cost."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from common import arguments, duration, heading, ratio, read, row, seconds
from river import feature_extraction, naive_bayes
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import plainbayes as pb


def gaussian(container):
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=1_000_000)
    return GaussianNB, container(rng.normal(size=(len(y), 50)) + y[:, None] / 20), y


def strings(dtype):
    rng = np.random.default_rng(0)
    y = rng.integers(5, size=1_000_000)
    columns = {}
    for j, n_levels in enumerate(np.geomspace(2, 300, 20).astype(int)):
        levels = np.array([f"level {j}-{i}" for i in range(n_levels)], object)
        values = levels[(rng.integers(n_levels, size=len(y)) * (y + 5) // 9) % n_levels]
        columns[f"c{j}"] = pd.Series(values, dtype=dtype)
    return lambda: make_pipeline(OrdinalEncoder(), CategoricalNB()), pd.DataFrame(columns), y


def sparse_counts():
    rng = np.random.default_rng(0)
    n_rows, n_words, length = 200_000, 100_000, 100
    words = (n_words ** rng.random(n_rows * length)).astype(np.int32) - 1  # Zipf's law
    words = rng.permutation(n_words).astype(np.int32)[words]
    bounds = np.arange(n_rows + 1, dtype=np.int32) * length
    X = sparse.csr_matrix((np.ones(len(words)), words, bounds), (n_rows, n_words))
    X.sum_duplicates()
    return MultinomialNB, X, rng.integers(20, size=n_rows)


def documents(data, name, **options):
    table = read(data, name)
    peer = lambda: make_pipeline(CountVectorizer(**options), MultinomialNB())  # noqa: E731
    return peer, table["text"].tolist(), table["label"].tolist()


def compare_batches(data, only):
    chinese = partial(documents, data, analyzer="char", ngram_range=(1, 2))
    cases = [
        ("Gaussian, NumPy", lambda: gaussian(np.asarray), 20, 20),
        ("Gaussian, float32", lambda: gaussian(np.float32), 20, 20),
        ("Gaussian, pandas", lambda: gaussian(pd.DataFrame), 30, 30),
        ("Gaussian, polars", lambda: gaussian(pl.DataFrame), 30, 30),
        ("strings, pandas", lambda: strings("str"), 25, 15),
        ("strings, pandas objects", lambda: strings(object), 25, 15),
        ("sparse counts", sparse_counts, 6, 6),
        ("English, 20 newsgroups", lambda: documents(data, "20newsgroups"), 30, 30),
        ("English, tweets", lambda: documents(data, "abusive_tweets"), 20, 15),
        ("Chinese, hotel reviews", lambda: chinese("chnsenticorp_hotel"), 25, 25),
        ("Chinese, takeaway reviews", lambda: chinese("waimai_10k"), 25, 25),
    ]
    heading("work", "fit", "predict_proba")
    for name, make, fit_target, predict_target in cases:
        if only in name:
            peer, X, y = make()
            peer_fit, peer_predict = fit_and_predict(peer(), X, y, repeats=2)
            fit, predict = fit_and_predict(pb.NaiveBayes(), X, y, repeats=7)
            row(
                name, ratio(peer_fit, fit, fit_target), ratio(peer_predict, predict, predict_target)
            )


def fit_and_predict(model, X, y, repeats):
    """Each prediction follows a fresh fit, so that tables built on first use are paid for."""
    fits, predictions = [], []
    for _ in range(repeats):
        fits.append(seconds(lambda: model.fit(X, y), 1))
        predictions.append(seconds(lambda: model.predict_proba(X), 1))
    return min(fits), min(predictions)


class RiverFilter:
    """river's two steps, without the cost of its pipeline."""

    def __init__(self):
        self.words, self.model = feature_extraction.BagOfWords(), naive_bayes.MultinomialNB()

    def learn_one(self, text, label):
        self.model.learn_one(self.words.transform_one(text), label)

    def predict_proba_one(self, text):
        return self.model.predict_proba_one(self.words.transform_one(text))


def compare_messages(data):
    table = read(data, "sms_spam")
    messages = list(zip(table["text"], table["label"], strict=True))
    known, fresh = messages[:4000], messages[4000:]
    filler = [(" ".join(f"w{i}x{j}" for j in range(1000)), "ham") for i in range(1000)]
    heading("one message, against river", "predict_proba_one", "learn, then predict")
    for name, learned in (("8,000 words", known), ("1,000,000 words", known + filler)):
        times = []
        for model in (RiverFilter(), pb.NaiveBayes()):
            for text, label in learned:
                model.learn_one(text, label)

            def ask(model=model):
                for text, _ in fresh:
                    model.predict_proba_one(text)

            def alternate(model=model):
                for text, label in fresh:
                    model.learn_one(text, label)
                    model.predict_proba_one(text)

            times.append([seconds(work, 5) / len(fresh) for work in (ask, alternate)])
        (peer_ask, peer_both), (our_ask, our_both) = times
        row(name, ratio(peer_ask, our_ask, 3), ratio(peer_both, our_both, 2))


PEAK = """
import re, numpy as np, plainbayes as pb
def megabytes(name):
    return int(re.search(name + r":\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024
rng = np.random.default_rng(0)
"""
DENSE_FIT = """
X, y = rng.normal(size=(1_000_000, 50)), rng.integers(10, size=1_000_000)
pb.NaiveBayes().fit(X[:200_000], y[:200_000])
before = megabytes("VmRSS")
pb.NaiveBayes().fit(X, y)
print(f"{(megabytes('VmHWM') - before) / (X.nbytes / 2**20):.1%} of the input")
"""
MANY_CLASSES = """
words = np.array([f"w{i}" for i in range(500_000)], object)
texts = [" ".join(words[rng.integers(500_000, size=100)]) for _ in range(100_000)]
model = pb.NaiveBayes().fit(texts, rng.integers(1000, size=len(texts)))
model.predict(texts), model.predict_proba(texts[:10_000])
print(f"{megabytes('VmHWM'):.0f} MB, the whole process")
"""


def measure_processes(data):
    def run(*command, **variables):
        return subprocess.run(
            [sys.executable, *command], env=os.environ | variables, capture_output=True, check=True
        ).stdout.decode()

    heading("cost", "measured", "target")
    row("memory added by a dense fit", run("-c", PEAK + DENSE_FIT).strip(), "under 25%")
    row("1,000 classes, 500,000 words", run("-c", PEAK + MANY_CLASSES).strip(), "under 2 GB")
    for name, *options in (
        ("tables/adult.csv.gz", "income", "--classic"),
        ("text/waimai_10k.csv.gz", "label", "--classic"),
        ("tables/adult.csv.gz", "income"),
        ("tables/titanic.csv", "Survived"),  # a table with text, which needs the most kernels
    ):
        with tempfile.TemporaryDirectory() as folder:
            train = ["-m", "plainbayes", "train", data / name, "-o", f"{folder}/model", "--target"]
            work = partial(run, *train, *options, NUMBA_CACHE_DIR=folder)
            first, later = seconds(work, 1), seconds(work, 1)
        kind = "plain" if "--classic" in options else "tuned"
        row(f"compiling in a first `train`, {kind}, {name}", duration(first - later), "under 10 s")


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    compare_batches(options.data, options.only)
    if options.only in "messages":
        compare_messages(options.data)
    if options.only in "processes":
        measure_processes(options.data)
