"""Rows a second that each engine scores from exported SQL, beside predict_proba.

To include PostgreSQL: .ci/postgres python benchmarks/sql.py
"""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from common import arguments, duration, heading, read, row, seconds
from report import cpu_seconds, levels, numbers

import plainbayes as pb

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from databases import connect

TARGETS = {"adult": "income", "letter": "letter"}
# (data, model, rows to score)
CASES = [
    ("adult", pb.NaiveBayes, 48_000),
    ("adult", pb.TunedNaiveBayes, 48_000),
    ("letter", pb.TunedNaiveBayes, 20_000),
    ("sms_spam", pb.NaiveBayes, 5_000),
    ("waimai_10k", pb.TunedNaiveBayes, 5_000),
]


def measure(model, frame, database):
    """The query's size, the time to write it and to plan it, its speed and its largest error."""
    start = time.perf_counter()
    query = model.to_sql("rows", database.dialect)
    writing = time.perf_counter() - start
    database.load(frame[:1])
    one_row = seconds(lambda: database.run(query), 1)
    database.load(frame)

    def score():
        database.execute(f"CREATE TEMP TABLE scored AS {query}")

    taken = seconds(score, 1)
    posteriors = np.array([r[frame.width + 1 :] for r in database.run("SELECT * FROM scored")[1]])
    error = np.abs(posteriors - model.predict_proba(frame)).max()
    verdict = f"{error:.0e}" + " MISSED" * bool(not error <= 1e-9)
    speed = f"{len(frame) / taken:,.0f}"
    return size_of(query), duration(writing), duration(one_row), speed, verdict


def size_of(query):
    return f"{len(query.encode()) / 1e3:,.0f} kB"


def awkward_exports(only):
    """The time to write made-up models, and how it grows from a tenth of the size."""
    heading("model", "engine", "query", "export", "against a tenth (target 11×)")
    for title, dialect, size, made in [
        ("5,000 columns", "duckdb", 5000, lambda n: numbers(200, n, 2)),
        ("1,000 classes", "postgres", 1000, lambda n: numbers(5 * n, 20, n)),
        ("1,000,000 levels", "duckdb", 1_000_000, levels),
        ("100,000 levels", "sqlite", 100_000, levels),
    ]:
        if only in title:
            small, large = (partial(made(n)[0].to_sql, "rows", dialect) for n in (size // 10, size))
            query, tenth, taken = large(), cpu_seconds(small), cpu_seconds(large, 1)
            row(title, dialect, size_of(query), duration(taken), f"{taken / tenth:.1f}×")


def main():
    options = arguments(__doc__).parse_args()
    heading("model", "engine", "query", "export", "one row", "rows/s", "error (target 1e-9)")
    for name, kind, n_rows in CASES:
        title = f"{name}, {'plain' if kind is pb.NaiveBayes else 'tuned'}"
        if options.only not in title:
            continue
        table = pl.from_pandas(read(options.data, name))
        target = TARGETS.get(name, "label")
        frame, labels = table.drop(target), table[target]
        model = kind().fit(frame[::2], labels[::2])  # so that half the rows are new to it
        frame = frame[:n_rows]
        taken = seconds(lambda: model.predict_proba(frame))  # noqa: B023
        row(title, "predict_proba", "", "", "", f"{len(frame) / taken:,.0f}", "")
        for database in filter(None, map(connect, ("duckdb", "sqlite", "postgres"))):
            try:
                row(title, database.dialect, *measure(model, frame, database))
            except pb.ExportError:
                row(title, database.dialect, "refused", "", "", "", "")
            database.connection.close()
    awkward_exports(options.only)


if __name__ == "__main__":
    main()
