"""What a fit on a Dask cluster costs, step by step, and whether it gives the one-machine model."""

import pickle
import tempfile
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
from common import arguments, duration, heading, row, seconds
from distributed import Client, LocalCluster

import plainbayes as pb

N_PARTITIONS = 8


def table(rng, n_rows=500_000):
    """Ten numbers and ten categories."""
    y = rng.integers(10, size=n_rows)
    levels = pd.array([f"level {i}" for i in range(110)], "str")
    numbers = {f"x{j}": rng.normal(y / 10) for j in range(10)}
    strings = {f"c{j}": levels.take(rng.integers(100, size=n_rows) + y) for j in range(10)}
    return pd.DataFrame({**numbers, **strings, "y": y})


def text(rng, n_rows=50_000):
    """Forty words a document, from 200,000 by Zipf's law."""
    words = np.array([f"w{i}" for i in range(200_000)], object)
    drawn = words[(len(words) ** rng.random((n_rows, 40))).astype(int) - 1]
    return pd.DataFrame({"text": [*map(" ".join, drawn)], "y": rng.integers(10, size=n_rows)})


def merged(tallies):
    """As a worker merges them: opened, added up and packed again."""
    return pickle.dumps(pb.merge([*map(pickle.loads, tallies)]))


def measure(name, make, folder):
    rng = np.random.default_rng(0)
    tallies = []
    for number in range(N_PARTITIONS):
        (partition := make(rng)).to_parquet(f"{folder}/{number}.parquet")
        tallies.append(pickle.dumps(pb.NaiveBayes().fit(partition, "y")))
    one, alone, together = pb.NaiveBayes(n_jobs=1), pb.NaiveBayes(), pb.NaiveBayes()
    count = seconds(lambda: pickle.dumps(one.fit(pd.read_parquet(f"{folder}/0.parquet"), "y")))
    here = seconds(lambda: alone.fit(pd.read_parquet(folder), "y"), 2)
    there = seconds(lambda: together.fit(dd.read_parquet(folder), "y"), 2)
    gap = np.abs(alone.predict_proba(partition) - together.predict_proba(partition)).max()
    row(
        f"{name}, {N_PARTITIONS} × {len(partition):,} rows",
        duration(count),
        f"{len(tallies[0]) / 1e6:.2f} MB",
        duration(seconds(partial(merged, tallies))),
        duration(here),
        duration(there),
        f"{gap:.0e} (target 1e-9{' MISSED' * bool(gap > 1e-9)})",
    )


if __name__ == "__main__":
    only = arguments(__doc__).parse_args().only
    heading(
        "Parquet files", "read and count one", "its tally", "merge 8",
        "one machine", "2 workers", "largest difference",
    )  # fmt: skip
    loopback = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, dashboard_address=None, **loopback
        ) as local,
        Client(local),
    ):
        for name, make in (("table", table), ("text", text)):
            if only in name:
                with tempfile.TemporaryDirectory() as folder:
                    measure(name, make, folder)
