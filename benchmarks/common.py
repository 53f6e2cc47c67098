"""What the benchmarks share: the data folder, timing, and a Markdown table."""

import argparse
import gc
import time
import tracemalloc
from pathlib import Path

import pandas as pd

DEFAULT_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def arguments(description):
    """A parser with --data and --only."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA, help="the benchmark data")
    parser.add_argument("--only", default="", help="run the rows whose name holds this")
    return parser


def read(data, name):
    """A table or text set by name. Only an empty cell is missing."""
    path = next(path for folder in ("tables", "text") for path in data.glob(f"{folder}/{name}.*"))
    table = pd.read_csv(path, keep_default_na=False, na_values=[""])
    return table.fillna({"text": ""})


def seconds(work, repeats=3, setup=lambda: None):
    """The best of several runs. `setup` runs before each, off the clock."""
    best = float("inf")
    for _ in range(repeats):
        setup()
        gc.collect()
        start = time.perf_counter()
        work()
        best = min(best, time.perf_counter() - start)
    return best


def peak_bytes(work):
    """Of Python and NumPy, beyond what was held before."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def duration(time_in_seconds):
    """With a unit that suits it."""
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if time_in_seconds >= size:
            return f"{time_in_seconds / size:.3g} {unit}"
    return f"{time_in_seconds * 1e6:.3g} µs"


def ratio(peer, ours, target=None):
    """How many times faster we are, with our time and any target."""
    verdict = "" if target is None else f", target {target}×" + " MISSED" * (peer / ours < target)
    return f"{peer / ours:.1f}× ({duration(ours)}{verdict})"


def heading(*cells):
    """Start a table."""
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells):
    """One line of a table, printed as soon as it is known."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
