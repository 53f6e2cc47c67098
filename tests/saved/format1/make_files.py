"""Made this folder from invented rows. Run it only with release 0.1.0, which saves format 1.

NAME.json has new rows and the release's answers. For a model that the command line trained,
NAME.csv has those rows as its training file spelled them, and NAME.out what `predict` wrote.
"""

import json
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

import plainbayes as pb

HERE = Path(__file__).parent
WORDS = {
    "no": ["late", "broken", "refund", "cold", "rude", "很差", "太慢", "never", "again"],
    "yes": ["quick", "lovely", "fresh", "kind", "thanks", "很好", "好吃", "would", "again"],
}
COMMON = ["the", "parcel", "was", "and", "it", "my", "order", "box", "driver", "送餐", "!", "?"]
NEW = 12  # rows that are kept back from training
rng = np.random.default_rng(1)


def note(label):
    other = "no" if label == "yes" else "yes"
    return " ".join(rng.choice(WORDS[label] * 2 + WORDS[other] + COMMON * 2, rng.integers(5, 12)))


def orders(n):
    """`left` and `right` tell the label only together, and `size` is blank more often for "no"."""
    rows, labels = [], [str(label) for label in rng.choice(["no", "yes"], n)]
    for label in labels:
        yes, left = int(label == "yes"), int(rng.integers(2))
        day = timedelta(days=7 * int(rng.integers(50)) + int(rng.integers(4)) + 2 * yes)
        hour = timedelta(hours=int(rng.integers(8)) + 3 * yes)
        rows.append({
            "city": str(rng.choice(["Paris", "Oslo", "北京", "Lima"][yes : yes + 3])),
            "left": "ab"[left],
            "right": "xy"[left ^ yes ^ (rng.random() < 0.15)],
            "size": None if rng.random() < 0.3 - 0.2 * yes else round(rng.normal(5 + yes), 2),
            "price": round(rng.lognormal(6 + yes / 2), 2),
            "claims": int(rng.poisson(1 + yes)),
            "height": round(rng.normal(rng.choice([-2, 2]) * yes), 2),
            "owns": bool(rng.random() < 0.3 + 0.3 * yes),
            "hits": int(rng.poisson(2 + yes)),
            "misses": int(rng.poisson(3 - yes)),
            "zip": str(rng.choice(["00501", "01001", "10001", "02134"][yes : yes + 3])),
            "sent": (datetime(2024, 1, 1, 8) + day + hour).isoformat(),
            "note": note(label),
        })  # fmt: skip
    return rows, labels


def only(names, rows):
    return [{name: row[name] for name in names.split()} for row in rows]


def record(name, rows, labels):
    model = pb.load(HERE / f"{name}.pbayes")
    released = {
        "class": type(model).__name__,
        "rows": rows,
        "labels": labels,
        "classes": model.classes_.tolist(),
        "class_count": model.class_count_.tolist(),
        "families": [*model.families_.values()],
        "posteriors": model.predict_proba(rows).tolist(),
    }
    if released["class"] != "TunedNaiveBayes":
        released["after_learning"] = model.partial_fit(rows, labels).predict_proba(rows).tolist()
    lines = (f"{json.dumps(k)}: {json.dumps(v, ensure_ascii=False)}" for k, v in released.items())
    (HERE / f"{name}.json").write_text("{" + ",\n".join(lines) + "}\n", "utf-8")


def fitted(name, model, rows, labels, weights=None):
    model.fit(rows[NEW:], labels[NEW:], weights).save(HERE / f"{name}.pbayes")
    record(name, rows[:NEW], labels[:NEW])
    return model


def from_python(rows, labels):
    few, few_labels = rows[:72], labels[:72]
    families = {
        "city": pb.Categorical(levels=["Paris", "Oslo", "北京", "Lima", "Rome"]),
        "right": "ignore", "price": "lognormal", "claims": "poisson", "height": "kernel",
        "owns": "bernoulli", "hits": "multinomial", "misses": "multinomial",
        "note": pb.Text(ngrams=2),
    }  # fmt: skip
    every = pb.NaiveBayes(families, alpha=0.5, prior_alpha=1, ddof=1)
    fitted("every_family", every, few, few_labels, rng.choice([0.5, 1, 2], 60))
    complement = pb.NaiveBayes("complement", priors=[0.3, 0.7])
    fitted("complement", complement, only("hits misses claims", few), few_labels)
    notes = [row["note"] for row in rows]
    for event in ("multinomial", "bernoulli", "complement"):
        text = pb.NaiveBayes(pb.Text(event=event, punctuation=True))
        fitted(f"text_{event}", text, notes[:72], [label == "yes" for label in few_labels])
    tokens = [text.split() for text in notes[:72]]
    fitted("token_lists", pb.NaiveBayes("text"), tokens, few_labels)

    table = only("city left right size price owns sent note", rows)
    print(fitted("tuned_table", pb.TunedNaiveBayes(), table, labels).summary())
    fitted("tuned_text", pb.TunedNaiveBayes(), notes[:200], labels[:200])
    three = [
        (label == "yes") + (row["claims"] > 1) for row, label in zip(rows, labels, strict=True)
    ]
    numbers = [[row["price"], row["claims"], row["height"]] for row in rows]
    fitted("tuned_numbers", pb.TunedNaiveBayes(), numbers[:300], three[:300])
    counts = [[row["hits"], row["misses"], row["claims"]] for row in rows]
    fitted("tuned_counts", pb.TunedNaiveBayes("multinomial"), counts[:200], labels[:200])

    from plainbayes import sklearn

    # Columns of such different sizes show how the variances were smoothed.
    sizes = [[price * 100, claims, height / 100] for price, claims, height in numbers[:72]]
    fitted("GaussianNB", sklearn.GaussianNB(), sizes, three[:72])
    for kind in ("MultinomialNB", "ComplementNB", "BernoulliNB"):
        fitted(kind, getattr(sklearn, kind)(alpha=0.5), counts[:72], three[:72])
    fitted("CategoricalNB", sklearn.CategoricalNB(min_categories=12), counts[:72], three[:72])

    begun = pb.NaiveBayes()
    for row, label in zip(only("city price", few[NEW:]), few_labels[NEW:], strict=True):
        begun.learn_one(row | {"claims": None}, label)
    begun.save(HERE / "learn_one.pbayes")
    record("learn_one", only("city price claims", few[:NEW]), few_labels[:NEW])


def with_journal(rows, labels):
    from plainbayes.server import answers
    from plainbayes.server.live import LiveModel
    from plainbayes.server.messages import UpdateRequest

    rows = only("city size owns sent note", rows)
    for name, model in (("journal", pb.NaiveBayes()), ("tuned_journal", pb.TunedNaiveBayes())):
        model.fit(rows[40:200], labels[40:200]).save(HERE / f"{name}.pbayes")
        live = LiveModel(HERE / f"{name}.pbayes")
        for start, stop, forgets in ((NEW, 30, False), (30, 31, False), (40, 43, True)):
            body = UpdateRequest(rows=rows[start:stop], labels=labels[start:stop])
            live.change(lambda m, body=body, forgets=forgets: answers.change(m, body, forgets), 1)
        record(name, rows[:NEW], labels[:NEW])


def from_files(rows, labels):
    def spelled(row):
        sent = datetime.fromisoformat(row["sent"])
        size, price = 999 if row["size"] is None else row["size"], f"{row['price']:,.2f}"
        price = price.translate(str.maketrans(",.", ".,"))
        cells = [row["city"], str(row["owns"]).upper(), row["zip"], str(size).replace(".", ",")]
        return [*cells, price, f"{sent:%d/%m/%Y %H:%M}"]

    def plainbayes(*arguments):
        command = [sys.executable, "-m", "plainbayes", *map(str, arguments)]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout

    names = "city owns zip size price sent"
    # No new date tells day from month by itself, so the model must remember the order.
    order = sorted(range(300), key=lambda j: int(rows[j]["sent"][8:10]) > 12)
    rows, labels = [rows[j] for j in order], [labels[j] for j in order]
    lines = [";".join([*spelled(row), label]) for row, label in zip(rows, labels, strict=True)]
    for name, flags in {
        "file_classic": ["--classic"],
        "file_tuned": [],
        "headless_classic": ["--classic", "--no-header"],
        "headless_tuned": ["--no-header"],
    }.items():
        headless = "--no-header" in flags
        header = [] if headless else [";".join([*names.split(), "kept"])]
        model, new = HERE / f"{name}.pbayes", HERE / f"{name}.csv"
        new.write_text("\n".join(header + lines[:NEW]) + "\n", "utf-8")
        with tempfile.TemporaryDirectory() as folder:
            (old := Path(folder, "old.csv")).write_text("\n".join(header + lines[NEW:]), "utf-8")
            plainbayes("train", old, "--target", "last", "--missing", 999, "-o", model, *flags)
        (HERE / f"{name}.out").write_bytes(plainbayes("predict", model, new))
        typed = only(names, rows[:NEW])
        if headless:
            typed = [{f"column_{j}": v for j, v in enumerate(row.values(), 1)} for row in typed]
        record(name, typed, labels[:NEW])


if __name__ == "__main__":
    made = orders(600)
    from_python(*made)
    with_journal(*made)
    from_files(*made)
