"""Every feature of both models through every container, from tiny inputs to awkward ones.

Each is set against the fastest peer or, where there is none, against reading the input once.
"""

import pickle
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from common import arguments, duration, heading, peak_bytes, ratio, read, row, seconds
from lightgbm import LGBMClassifier
from river import naive_bayes as river
from scipy.special import softmax
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder

import plainbayes as pb

RNG = np.random.default_rng(1)
KINDS = {"plain": pb.NaiveBayes, "tuned": pb.TunedNaiveBayes}


def numbers(n_rows, n_columns, n_classes):
    y = RNG.permutation(n_rows) % n_classes
    return RNG.normal(size=(n_rows, n_columns)) + RNG.normal(size=(n_classes, n_columns))[y] / 3, y


def strings(n_rows, n_columns, n_levels):
    levels = np.array([f"level {i}" for i in range(n_levels)], object)
    columns = {
        f"c{j}": levels[RNG.permutation(n_rows) % n_levels].tolist() for j in range(n_columns)
    }
    return columns, RNG.integers(2, size=n_rows)


class KernelNB:
    """scikit-learn's KernelDensity for each class and column."""

    def fit(self, X, y):
        self.priors = np.bincount(y) / len(y)
        self.densities = [
            [KernelDensity(bandwidth="silverman", rtol=1e-3).fit(x[:, None]) for x in X[y == c].T]
            for c in range(len(self.priors))
        ]

    def predict_proba(self, X):
        logs = [
            sum(density.score_samples(x[:, None]) for density, x in zip(own, X.T, strict=True))
            for own in self.densities
        ]
        return softmax(np.transpose(logs) + np.log(self.priors), axis=1)


def encoded():
    return make_pipeline(OrdinalEncoder(), CategoricalNB())


def as_categories(columns):
    return pd.DataFrame(columns, dtype="category")


def as_dicts(columns):
    return pl.DataFrame(columns).to_dicts()


def cases(data):
    """(name, our model, the peer, our X, the peer's X, y)"""
    for shape in ((200, 5, 2), (2_000_000, 5, 2), (5000, 5000, 2), (50_000, 20, 1000)):
        X, y = numbers(*shape)
        name = "{:,} × {:,}, {:,} classes".format(*shape)
        containers = {"C order": X, "F order": np.asfortranarray(X), "pandas": pd.DataFrame(X)}
        containers |= {"polars": pl.DataFrame(X), "Arrow": pl.DataFrame(X).to_arrow()}
        if shape[1] > 1000:
            containers["pandas, a block each"] = pd.concat(map(pd.Series, X.T.copy()), axis=1)
        for container, own in containers.items():
            if shape[2] == 2 or container == "C order":
                yield f"gaussian, {name}, {container}", pb.NaiveBayes(), GaussianNB(), own, own, y
    X, y = numbers(100_000, 10, 5)
    yield "gaussian, 100,000 × 10, lists", pb.NaiveBayes(), GaussianNB(), X.tolist(), X.tolist(), y
    logs = make_pipeline(FunctionTransformer(np.log), GaussianNB())
    yield "lognormal, 100,000 × 10", pb.NaiveBayes("lognormal"), logs, np.exp(X), np.exp(X), y
    yield "kernel, 2,000 × 10", pb.NaiveBayes("kernel"), KernelNB(), X[:2000], X[:2000], y[:2000]
    counts = RNG.poisson(1.0, X.shape) * 1.0
    peers = {"multinomial": MultinomialNB, "bernoulli": BernoulliNB, "complement": ComplementNB}
    for family, peer in (peers | {"poisson": GaussianNB}).items():
        yield f"{family}, 100,000 × 10", pb.NaiveBayes(family), peer(), counts, counts, y
    dates = pd.DataFrame({"d": pd.to_datetime(RNG.integers(2e9, size=len(y)), unit="s")})
    parts = FunctionTransformer(
        lambda X: np.column_stack([X.d.dt.month, X.d.dt.day_of_week, X.d.dt.hour])
    )
    yield "date, 100,000", pb.NaiveBayes(), make_pipeline(parts, CategoricalNB()), dates, dates, y
    for shape in ((200, 5, 9), (400_000, 5, 30), (500, 5000, 4), (2_000_000, 1, 1_000_000)):
        columns, y = strings(*shape)
        name, frame = "{:,} × {:,}, {:,} levels".format(*shape), pd.DataFrame(columns)
        makers = {"pandas str": pd.DataFrame, "pandas objects": partial(pd.DataFrame, dtype=object)}
        makers |= {"pandas categories": as_categories, "polars": pl.DataFrame, "Arrow": pa.table}
        makers |= {"lists": dict, "dicts": as_dicts}
        for container, make in list(makers.items())[: 7 if shape[1] == 5 else 1]:
            ours = pb.NaiveBayes("categorical" if shape[1] == 1 else None)
            own = make(columns)
            theirs = own if container.startswith("pandas") else frame
            yield f"categorical, {name}, {container}", ours, encoded(), own, theirs, y
    posts = read(data, "sentence_polarity")
    for n in (200, len(posts)):
        texts, y = posts["text"].sample(n, random_state=0).tolist(), np.arange(n) % 2
        for container in (list, pd.Series, pl.Series):
            peer = make_pipeline(CountVectorizer(), MultinomialNB())
            name = f"text, {n:,}, {container.__module__.split('.')[0].replace('builtins', 'list')}"
            yield name, pb.NaiveBayes(), peer, container(texts), texts, y
    tokens = [text.split() for text in texts]
    peer = make_pipeline(CountVectorizer(analyzer=list), MultinomialNB())
    yield f"token lists, {len(y):,}", pb.NaiveBayes(), peer, tokens, tokens, y
    for shape in ((200, 5, 2), (1_000_000, 10, 2), (2000, 1000, 2), (10_000, 10, 100)):
        X, y = numbers(*shape)
        name = "tuned (against LightGBM), {:,} × {:,}, {:,} classes".format(*shape)
        yield name, pb.TunedNaiveBayes(), LGBMClassifier(verbose=-1), X, X, y


def best(work):
    """Short work is repeated more."""
    first = seconds(work, 1)
    return first if first > 1 else min(first, seconds(work, 5 if first < 0.05 else 2))


def compare_batches(data, only):
    heading("against scikit-learn", "fit", "predict_proba")
    for name, ours, peer, X, peer_X, y in cases(data):
        if only in name:
            ours.fit(X, y).predict_proba(X)  # loads the kernels
            fit = ratio(best(partial(peer.fit, peer_X, y)), best(partial(ours.fit, X, y)))
            times = (best(partial(m.predict_proba, own)) for m, own in ((peer, peer_X), (ours, X)))
            row(name, fit, ratio(*times))


def row_cases(data):
    for n_columns, n_classes in ((5, 2), (50, 10)):
        X, y = numbers(500, n_columns, n_classes)
        name, rows = f"{n_columns} numbers, {n_classes} classes", pd.DataFrame(X).to_dict("records")
        yield name, river.GaussianNB(), pb.NaiveBayes(), rows, rows, y.tolist()
    messages = read(data, "sms_spam")[:500]
    tokens, y = [text.split() for text in messages["text"]], messages["label"].tolist()
    bags = [dict(Counter(own)) for own in tokens]
    yield "a token list", river.MultinomialNB(), pb.NaiveBayes(), bags, tokens, y
    ours = pb.NaiveBayes("multinomial")
    yield "a dict with a column for each word", river.MultinomialNB(), ours, bags, bags, y


def compare_rows(data):
    heading("one row, against river", "learn_one", "predict_proba_one", "both")
    for name, peer, ours, peer_rows, rows, y in row_cases(data):
        times = zip(time_rows(peer, peer_rows, y), time_rows(ours, rows, y), strict=True)
        row(name, *(ratio(*pair) for pair in times))


def time_rows(model, rows, y):
    learn, ask, examples = model.learn_one, model.predict_proba_one, [*zip(rows, y, strict=True)]
    works = [
        lambda: [learn(*example) for example in examples],
        lambda: [ask(values) for values in rows],
        lambda: [(learn(*example), ask(example[0])) for example in examples],
    ]
    return [seconds(work) / len(rows) for work in works]


def call_cases(data):
    for name, label in (("adult", "income"), ("waimai_10k", "label")):
        X = read(data, name)
        yield name, None, X, X.pop(label)
    for shape in ((1000, 5000, 2), (20_000, 10, 1000)):
        X, y = numbers(*shape)
        yield "{:,} × {:,}, {:,} classes".format(*shape), None, pd.DataFrame(X), y
    columns, y = strings(2_000_000, 1, 1_000_000)
    yield "a million levels", "categorical", pd.DataFrame(columns), y


def time_other_calls(data):
    calls = ["partial_fit", "forget", "merge", "decide", "explain", "save", "load"]
    heading("no peer", "pickling the rows", *calls, "predict_proba_one", "learn_one, then predict")
    for name, family, X, y in call_cases(data):
        for title, kind in KINDS.items():
            with tempfile.TemporaryDirectory() as folder:
                model, first = kind(family).fit(X, y), X.iloc[0].to_dict()
                times = time_calls(model, X, y, first, Path(folder) / "model")
            row(f"{name}, {title}", *map(duration, times))


def time_calls(model, X, y, first, path):
    classes = model.classes_.tolist()
    loss = {"review": 0.3, "act": dict.fromkeys(classes, 1) | {classes[0]: 0}}
    base = pickle.loads(pickle.dumps(model))
    works = [
        lambda: pickle.dumps(X),
        lambda: model.partial_fit(X, y),
        lambda: model.forget(X, y),
        lambda: pb.merge([model, base], base),
        lambda: model.decide(X, loss),
        lambda: model.explain(first),
        lambda: model.save(path),
        lambda: pb.load(path),
    ]
    one = [
        lambda: [model.predict_proba_one(first) for _ in range(10)],
        lambda: [model.learn_one(first, y[0]).predict_proba_one(first) for _ in range(10)],
    ]
    return [seconds(work) for work in works] + [seconds(work) / 10 for work in one]


def compare_growth():
    heading("ten times the rows", "fit: time", "memory", "predict_proba: time", "memory")
    words = np.array([f"w{i}" for i in range(200_000)], object)
    makers = {
        "numbers": lambda n: RNG.normal(size=(10 * n, 10)),
        "100 levels": lambda n: pd.DataFrame(strings(10 * n, 3, 100)[0]),
        "a level for every ten rows": lambda n: pd.DataFrame(strings(10 * n, 3, n)[0]),
        "text": lambda n: [*map(" ".join, words[RNG.zipf(1.3, (n, 20)) % len(words)].tolist())],
    }
    for name, make in makers.items():
        for title, kind in KINDS.items():
            costs, model = [], kind("categorical" if "level" in name else None)
            for X in (make(30_000), make(300_000)):
                y = RNG.integers(3, size=len(X))
                works = partial(model.fit, X, y), partial(model.predict_proba, X)
                costs.append([cost(work) for work in works for cost in (best, peak_bytes)])
            row(f"{name}, {title}", *(f"{growth:.1f}×" for growth in np.divide(*costs[::-1])))


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    parts = {
        "rows": partial(compare_rows, options.data),
        "calls": partial(time_other_calls, options.data),
        "growth": compare_growth,
    }
    if options.only not in parts:
        compare_batches(options.data, options.only)
    for name, part in parts.items():
        if options.only in ("", name):
            part()
