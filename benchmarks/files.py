"""Commands as whole processes: against a pandas and scikit-learn script, and as files grow."""

import gzip
import io
import os
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from common import arguments, duration, heading, ratio, read, row

PENGUINS = Path(__file__).resolve().parents[1] / "examples" / "data" / "penguins.csv"
TABLE_SCRIPT = """
import sys, joblib, pandas as pd
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.preprocessing import OrdinalEncoder
X = pd.read_csv(sys.argv[1]); y = X.pop(sys.argv[2]); numbers = X.select_dtypes("number")
encoder = OrdinalEncoder(); codes = encoder.fit_transform(X.drop(columns=numbers.columns))
joblib.dump((encoder, CategoricalNB().fit(codes, y), GaussianNB().fit(numbers, y)), "peer.joblib")
"""
TEXT_SCRIPT = """
import sys, joblib, pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
X = pd.read_csv(sys.argv[1]); y = X.pop(sys.argv[2])
joblib.dump(make_pipeline(CountVectorizer(), MultinomialNB()).fit(X["text"], y), "peer.joblib")
"""


def process(*command):
    """The seconds and the peak megabytes of one run of Python."""
    start = time.perf_counter()
    with Path("log").open("w+") as log:
        child = subprocess.Popen([sys.executable, *map(str, command)], stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
    child.returncode = status
    if status:
        sys.exit(Path("log").read_text())
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def ours(*words):
    return process("-m", "plainbayes", *words)


def repeated(table, name, megabytes):
    """The table's rows over and over, up to a size."""
    body = table.write_csv(include_header=False).encode()
    copies, share = divmod(megabytes * 1e6 / len(body), 1)
    with Path(name).open("wb") as file:
        table.head(int(share * len(table))).write_csv(file)
        for _ in range(int(copies)):
            file.write(body)
    return name


def sorted_table(name, megabytes):
    """Made-up customers, sorted by class, with a rare class at the very end."""
    random, rows = np.random.default_rng(0), 20_000
    with Path(name).open("wb") as file:
        while (done := file.tell() / (megabytes * 1e6)) < 1:
            label = int(3 * done)
            table = pl.DataFrame(
                {f"x{j}": random.normal(label * j / 8, 1, rows).round(4) for j in range(8)}
                | {f"c{j}": random.binomial(5 * j, 0.4 + label / 20, rows) for j in range(1, 7)}
            )
            levels = ("level" + pl.col("^c.$").cast(str)).name.keep()
            table = table.with_columns(levels, label=pl.lit(label))
            table.write_csv(file, include_header=not done)
        table.head(5).with_columns(label=3).write_csv(file, include_header=False)
    return name


def against_script(title, path, target, script, goal, repeats):
    train = ("train", path, "--target", target, "--classic")
    ours(*train)  # so that no run pays for compiling
    runs = [(process("-c", script, path, target), ours(*train)) for _ in range(repeats)]
    peer, (time_taken, memory) = map(min, zip(*runs, strict=True))
    row(title, duration(peer[0]), ratio(peer[0], time_taken, goal), f"{peer[1]:.0f} MB",
        f"{memory:.0f} MB")  # fmt: skip


def speed(data):
    heading("train --classic", "pandas + scikit-learn", "plainbayes", "their memory", "ours")
    pl.read_csv(PENGUINS).drop_nulls().sample(200, seed=0).write_csv("small.csv")
    against_script("200 rows", "small.csv", "species", TABLE_SCRIPT, 1.3, 5)
    news = pl.from_pandas(read(data, "20newsgroups")[["label", "text"]])
    against_script("100 MB of text", repeated(news, "text.csv", 100), "label", TEXT_SCRIPT, 6, 2)
    adult = repeated(pl.from_pandas(read(data, "adult").dropna()), "adult.csv", 100)
    against_script("100 MB table", adult, "income", TABLE_SCRIPT, None, 1)


def commands(path):
    """Each streaming command's seconds and peak memory."""
    return {
        "train --classic": ours("train", path, "--target", "label", "--classic"),
        "train": ours("train", path, "--target", "label"),
        "predict": ours("predict", "model.pbayes", path, "-o", os.devnull),
        "evaluate": ours("evaluate", "model.pbayes", path),
    }


def growth(megabytes):
    commands(sorted_table("sorted.csv", 1))  # so that no run pays for compiling
    small = commands(sorted_table("sorted.csv", megabytes / 10))
    large = commands(sorted_table("sorted.csv", megabytes))
    heading("CSV sorted by class", f"{megabytes // 10} MB", f"{megabytes} MB",
            "growth, target 11×", "peak memory, target 1,000 MB")  # fmt: skip
    for name, (seconds, memory) in large.items():
        times = seconds / small[name][0]
        row(name, duration(small[name][0]), duration(seconds),
            f"{times:.1f}×" + " MISSED" * (times > 11),
            f"{memory:.0f} MB" + " MISSED" * (memory > 1000))  # fmt: skip


def awkward_files():
    """Each file's title and name, with the polars function that reads it."""
    random, colours = np.random.default_rng(0), np.array(["red", "green", "blue", "grey"])

    def table(rows, numbers, strings, classes=2):
        return pl.DataFrame(
            {f"x{j}": random.normal(size=rows).round(3) for j in range(numbers)}
            | {f"c{j}": random.choice(colours, rows) for j in range(strings)}
            | {"label": random.integers(classes, size=rows)}
        )

    users = "u" + pl.Series(random.integers(1_000_000, size=3_000_000)).cast(str)
    usual = table(500_000, 6, 6)
    for title, rows in {
        "5,000 columns of numbers": table(1000, 5000, 0),
        "5,000 columns of strings": table(1000, 0, 5000),
        "1,000 classes": table(50_000, 5, 1, classes=1000),
        "a million levels": table(len(users), 1, 0).with_columns(user=users),
        "CSV": usual,
    }.items():
        rows.write_csv("a.csv")
        yield title, "a.csv", pl.read_csv
    Path("a.csv.gz").write_bytes(gzip.compress(Path("a.csv").read_bytes(), 1))
    yield "gzip", "a.csv.gz", pl.read_csv
    usual.write_parquet("a.parquet")
    yield "Parquet", "a.parquet", pl.read_parquet
    usual.head(200_000).write_ndjson("a.jsonl")
    yield "JSON Lines", "a.jsonl", pl.read_ndjson
    usual.head(30_000).write_excel("a.xlsx")
    yield "Excel", "a.xlsx", pl.read_excel


def processor_seconds(work):
    """The better of two runs in this process, so without start-up."""
    seconds = []
    for _ in range(2):
        start = time.process_time()
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            work()
        seconds.append(time.process_time() - start)
    return min(seconds)


def shapes():
    from plainbayes.cli import app

    heading("processor time", "polars reads it", "train --classic", "predict", "evaluate")
    for title, path, reader in awkward_files():
        once = processor_seconds(partial(reader, path))
        seconds = [
            processor_seconds(partial(app, words, standalone_mode=False))
            for words in (
                ["train", path, "--target", "label", "--classic"],
                ["predict", "model.pbayes", path, "-o", os.devnull],
                ["evaluate", "model.pbayes", path],
            )
        ]
        row(title, duration(once), *(f"{taken / once:.1f}× as long" for taken in seconds))


def faults(kills=12):
    """Two `learn`s at a time, of which one is killed, ever later in its run."""
    import plainbayes as pb

    ours("train", PENGUINS, "--target", "species", "--classic")
    learn = [sys.executable, "-m", "plainbayes", "learn", "model.pbayes", PENGUINS]
    whole, held, wrong, landed = ours(*learn[3:])[0], 2, 0, 0
    for share in np.linspace(0.6, 1.5, kills):
        doomed, other = (subprocess.Popen(learn, stderr=subprocess.DEVNULL) for _ in range(2))
        time.sleep(share * whole)
        doomed.kill()
        done = (doomed.wait() == 0) + (other.wait() == 0)
        now = pb.load("model.pbayes").class_count_.sum() / 344
        wrong += not (other.returncode == 0 and now - held in (done, 2))
        held, landed = now, landed + (doomed.returncode != 0)
    heading("pairs of learn", "killed while running", "lost or partial updates, target 0")
    row(kills, landed, wrong)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--huge", action="store_true", help="grow to 3 GB; takes some minutes")
    parser.add_argument("--shapes", action="store_true", help="time awkward files instead")
    options = parser.parse_args()
    data = options.data.resolve()
    parts = {
        "speed": lambda: speed(data),
        "growth": lambda: growth(3000 if options.huge else 200),
        "faults": faults,
    }
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        # As pip leaves them, both sides' libraries are byte-compiled.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.setdefault("PYTHONPYCACHEPREFIX", folder)
        for name, part in ({"shapes": shapes} if options.shapes else parts).items():
            if options.only in name:
                part()
        os.chdir(Path(folder).parent)


if __name__ == "__main__":
    main()
