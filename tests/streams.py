"""Made-up posts and customers, for the tests of learning one row at a time."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

TOPICS = ["garden", "kitchen", "money", "travel"]


def posts(n_rows, seed, topics=TOPICS[:2]):
    """Each has common words, and some of its topic's, of which one in five is another topic's."""
    random, rows = np.random.default_rng(seed), []
    for topic in random.choice(topics, n_rows):
        sources = np.where(random.random(4) < 0.8, topic, random.choice(topics, 4))
        words = [f"{source}{int(60 ** random.random())}" for source in sources]
        words += [f"word{int(300 ** random.random())}" for _ in range(random.integers(2, 9))]
        rows.append((" ".join(random.permutation(words)), str(topic)))
    return pl.DataFrame(rows, ["text", "label"], orient="row")


def customers(n_rows, seed):
    """Spending tells twice over, and is far from a bell curve. A twentieth of it is missing."""
    random = np.random.default_rng(seed)
    leaves = random.random(n_rows) < 0.4
    spent = random.lognormal(2 * leaves, 1.5).round(2)
    hours = random.integers(3000, size=n_rows) * 24 + random.integers(12, size=n_rows) + 6 * leaves
    return pl.DataFrame({
        "spent": pl.Series(spent).scatter(np.flatnonzero(random.random(n_rows) < 0.05), None),
        "tax": spent / 5,
        "balance": random.normal(leaves * -1.0).round(1),
        "town": [f"Town {i}" for i in random.integers(8, size=n_rows) + 2 * leaves],
        "joined": [datetime(2015, 1, 1) + timedelta(hours=int(h)) for h in hours],
        "label": np.where(leaves, "leaves", "stays"),
    })  # fmt: skip


def mixed(n_rows, seed):
    return customers(n_rows, seed).with_columns(posts(n_rows, seed)["text"])


def one_by_one(frame):
    return zip(frame.drop("label").to_dicts(), frame["label"], strict=True)


def taught(model, frame):
    for row, label in one_by_one(frame):
        model.learn_one(row, label)
    return model


def error(model, frame):
    return 1 - model.score(frame, "label")


def log_loss(model, frame):
    own = np.searchsorted(model.classes_, frame["label"].to_numpy())
    return -model.predict_log_proba(frame)[np.arange(len(own)), own].mean()
