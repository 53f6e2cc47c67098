"""The tuned model on short texts against fastText, on disguised words, and on padded posts.

The folds are those of accuracy.py. Short texts and other scripts need Faker, fastText and the
gettext catalogues in /usr/share/locale.
"""

import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import text_sets
from accuracy import TEXTS, splits
from common import arguments, heading, read, row
from disguising import KNOWN, OTHERS, disguised

import plainbayes as pb
from plainbayes.tuned.text_family import TunedText
from plainbayes.tuning import tuner
from plainbayes.words.tokenizer import data_lines

ENGLISH = ["abusive_tweets", "sentence_polarity", "sms_spam", "20newsgroups"]
CHINESE = ["waimai_10k", "thucnews_titles"]
SCRIPTS = {"Russian": "ru", "Greek": "el", "Vietnamese": "vi", "Japanese": "ja"}


def folds(table, most=5):
    """(training rows, test rows), each with the columns `text` and `label`."""
    return [(table[~test], table[test]) for test in splits(table)[:most]]


def tuned(train):
    return pb.TunedNaiveBayes().fit(train, "label")


def error(model, test, texts=None):
    asked = test if texts is None else test.assign(text=texts)
    return 100 * np.mean(model.predict(asked) != test["label"])


def mean_error(table, fit=tuned):
    return np.mean([error(fit(train), test) for train, test in folds(table)])


def without_foldings(train):
    with patch.object(tuner, "_draft", lambda *_: TunedText()):
        return tuned(train)


def fasttext_error(table):
    """With its own n-grams of one to four characters, 25 epochs, a rate of 0.5, 50 dimensions."""
    import fasttext

    errors = []
    for train, test in folds(table):
        with tempfile.TemporaryDirectory() as folder:
            path, mixed = Path(folder) / "rows", train.sample(frac=1, random_state=0)
            path.write_text(
                "\n".join("__label__" + mixed["label"] + " " + mixed["text"].str.lower())
            )
            model = fasttext.train_supervised(
                str(path), epoch=25, lr=0.5, dim=50, minn=1, maxn=4, bucket=200_000, thread=1,
                verbose=0,
            )  # fmt: skip
        answers = [own[0] for own in model.predict(test["text"].str.lower().tolist())[0]]
        errors.append(100 * np.mean(answers != "__label__" + test["label"]))
    return np.mean(errors)


def short(data):
    heading("error in %", "rows", "tuned", "fastText")
    for name in ("languages", "surnames"):
        table = getattr(text_sets, name)()
        row(name, len(table), f"{mean_error(table):.1f}", f"{fasttext_error(table):.1f}")


def clean(data, names=TEXTS):
    heading("error in %", "tuned", "without foldings")
    errors = []
    for name in names:
        table = text_sets.programs(SCRIPTS[name]) if name in SCRIPTS else read(data, name)
        errors.append([mean_error(table.copy(), fit) for fit in (tuned, without_foldings)])
        row(name, *(f"{own:.2f}" for own in errors[-1]))
    row("**mean**", *(f"{own:.2f}" for own in np.mean(errors, axis=0)))


def scripts(data):
    clean(data, SCRIPTS)


def disguises(data):
    """On each set's first fold."""
    pairs = [folds(read(data, name), 1)[0] for name in ENGLISH]
    cases = [(tuned(train), test[:: len(test) // 3000 + 1]) for train, test in pairs]
    plain = np.array([error(*case) for case in cases])
    heading("error in %, and its rise in points", *ENGLISH)
    row("no disguise", *(f"{own:.1f}" for own in plain))
    for name, way in (KNOWN | OTHERS).items():
        errors = [error(model, test, disguised(test["text"], way)) for model, test in cases]
        row(name + " (unforeseen)" * (name in OTHERS), *(f"{x:+.1f}" for x in errors - plain))
    traditional = {ord(line[1]): line[0] for line in reversed(data_lines("simplified.txt"))}
    ways = {
        "traditional characters": lambda text: text.translate(traditional),
        "parted by spaces": " ".join,
        "parted by stars": "*".join,
    }
    heading("rise in points", *ways)
    for name in CHINESE:
        ((train, test),) = folds(read(data, name), 1)
        model = tuned(train)
        rises = [
            error(model, test, test["text"].map(way)) - error(model, test) for way in ways.values()
        ]
        row(name, *(f"{rise:+.1f}" for rise in rises))


def padding(data):
    """A post goes between two innocent ones."""
    heading("% flagged", "bad", "bad, padded", "innocent", "innocent, padded")
    random = np.random.default_rng(0)

    def padded(rows, innocent):
        before, after = (random.choice(innocent["text"], len(rows)) for _ in range(2))
        return rows.assign(text=before + " " + rows["text"] + " " + after)

    for name, good in (("abusive_tweets", "neither"), ("sms_spam", "ham")):
        ((train, test),) = folds(read(data, name), 1)
        bad, innocent = test[test["label"] != good], test[test["label"] == good]
        asked = [bad, padded(bad, innocent), innocent, padded(innocent, innocent)]
        fine = train[train["label"] == good]
        extra = [padded(train.sample(len(train) // 8, random_state=0), fine), padded(fine, fine)]
        for how, rows in (
            ("", train),
            (", trained on padded posts too", pd.concat([train, *extra])),
        ):
            model = tuned(rows)
            row(name + how, *(f"{100 * np.mean(model.predict(own) != good):.1f}" for own in asked))


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    for part in (short, clean, scripts, disguises, padding):
        if options.only in part.__name__:
            part(options.data)
