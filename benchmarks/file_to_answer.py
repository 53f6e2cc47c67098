"""Whole processes on a large file of English documents, against Vowpal Wabbit.

It reads the same documents in its own format, already in lower case and without punctuation, and
makes one pass of logistic regression.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from common import arguments, duration, heading, read, row
from files import ours, process

LINES_IN_A_DOCUMENT = 20


def write_documents(data, megabytes):
    """Lines of newsgroup posts, dealt into new documents of two classes. About 1.3 KB each."""
    posts, random = pl.from_pandas(read(data, "20newsgroups")), np.random.default_rng(0)
    lines = posts.select(pl.col("text").str.split("\n"), side=pl.col("label").rank("dense") % 2)
    lines = lines.explode("text").filter(pl.col("text").str.len_bytes().is_between(30, 200))
    lines, n_first = lines.sort("side")["text"], (lines["side"] == 0).sum()
    with Path("posts.csv").open("wb") as table, Path("posts.vw").open("wb") as theirs:
        while table.tell() < megabytes * 1e6:
            labels = random.integers(2, size=5000)
            sides = np.repeat(labels, LINES_IN_A_DOCUMENT) ^ (random.random(100_000) < 0.3)
            picks = random.integers(sides * n_first, np.where(sides, len(lines), n_first))
            texts = lines.gather(picks).reshape((-1, LINES_IN_A_DOCUMENT)).arr.join("\n") + " ’"
            pl.DataFrame({"text": texts, "label": labels}).write_csv(
                table, include_header=not table.tell()
            )
            words = texts.str.to_lowercase().str.replace_all(r"\W+", " ")
            theirs.write(
                (pl.Series(2 * labels - 1).cast(str) + " | " + words + "\n")
                .str.join("")
                .item()
                .encode()
            )


def vowpal_wabbit(*words):
    return process("-m", "vowpalwabbit", "--quiet", "-d", "posts.vw", *words)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--megabytes", type=int, default=400)
    options = parser.parse_args()
    data, learn = options.data.resolve(), ("--loss_function", "logistic", "-f", "vw.model")
    train = ("train", "posts.csv", "--target", "label")
    jobs = {
        "train --classic, against words": (learn, (*train, "--classic")),
        "train, against word pairs": ((*learn, "--ngram", "2"), train),
        "predict, against word pairs": (
            ("-t", "-i", "vw.model", "-p", "vw.out"),
            ("predict", "model.pbayes", "posts.csv", "-o", "out.csv"),
        ),
    }
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_documents(data, options.megabytes)
        heading(f"{options.megabytes} MB", "Vowpal Wabbit", "plainbayes", "its time × ", "memory")
        for title, (theirs, words) in jobs.items():
            if options.only in title:
                runs = [(vowpal_wabbit(*theirs), ours(*words)) for _ in range(2)]
                (peer, _), (taken, memory) = map(min, zip(*runs, strict=True))
                row(
                    title,
                    duration(peer),
                    duration(taken),
                    f"{taken / peer:.1f}",
                    f"{memory:.0f} MB",
                )
        os.chdir(Path(folder).parent)


if __name__ == "__main__":
    main()
