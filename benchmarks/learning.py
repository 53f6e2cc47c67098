"""Learning from corrections, beside river's MultinomialNB and an online logistic regression.

    python benchmarks/learning.py [--only text|tables|change|corrections|speed] [--each]

Rows are shuffled, and repeated texts removed. A model starts from a fit on the first rows, learns
the rest of up to 4,000 in order, and is scored on up to 2,000 others. Cells are error in % / log
loss. The peers get the tokens that plainbayes counts. "Counts only" is `adapt=False`.
"""

import time
from collections import defaultdict
from copy import deepcopy
from functools import cache, partial

import numpy as np
import pandas as pd
from common import arguments, heading, read, row
from river import naive_bayes
from speed import RiverFilter

import plainbayes as pb

TEXTS = ["sms_spam", "abusive_tweets", "waimai_10k", "thucnews_titles", "sentence_polarity"]
TABLES = {
    "adult": "income", "bank_marketing": "y", "telco_churn": "Churn", "german_credit": "class",
    "spambase": "class",
}  # fmt: skip
INTERACTING = {"letter": "letter", "car": "class"}  # where one fit gains most from combinations
tokens = cache(pb.Text(ngrams=2, punctuation=True).tokens)


class Ours:
    def __init__(self, first):
        self.model = pb.TunedNaiveBayes(n_jobs=1).partial_fit(first, "label")

    def learn(self, rows):
        self.model.partial_fit(rows, "label")
        return self

    def chances(self, rows):
        return pd.DataFrame(self.model.predict_proba(rows), columns=self.model.classes_)


class River:
    def __init__(self, first):
        self.model = naive_bayes.MultinomialNB()
        self.learn(first)

    def learn(self, rows):
        for text, label in zip(rows["text"], rows["label"], strict=True):
            self.model.learn_one(dict.fromkeys(tokens(text), 1), label)
        return self

    def chances(self, rows):
        """As its predict_proba_one, which takes a second for each thousand rows and classes."""
        model, classes = self.model, sorted(self.model.class_counts)
        given = cache(lambda word: np.log([model.p_feature_given_class(word, c) for c in classes]))
        prior = np.log([model.p_class(c) for c in classes])
        scores = [sum(map(given, set(tokens(text))), prior) for text in rows["text"]]
        return pd.DataFrame(softmax(np.array(scores)), columns=classes)


class Logistic:
    """Softmax regression by AdaGrad, one step a row. It is told the classes and numbers' scales."""

    def __init__(self, first, every):
        self.classes, numbers = sorted(set(every["label"])), every.drop(columns="label")
        numbers = numbers.select_dtypes("number")
        self.mean, self.deviation = numbers.mean(), numbers.std().clip(1e-9)
        self.ids = defaultdict(lambda: len(self.ids))
        self.weights, self.squares = np.zeros((1 << 19, len(self.classes))), np.zeros(1 << 19)
        self.learn(first)

    def features(self, rows):
        if "text" in rows:
            bags = [dict.fromkeys(tokens(text), 1.0) for text in rows["text"]]
        else:
            numbers = ((rows[self.mean.index] - self.mean) / self.deviation).fillna(0).clip(-5, 5)
            levels = rows.drop(columns=["label", *self.mean.index]).fillna("")
            pairs = zip(numbers.to_numpy(), levels.to_numpy(), strict=True)
            bags = [dict(enumerate(x)) | dict.fromkeys(enumerate(own), 1.0) for x, own in pairs]
        for bag in bags:
            values = np.array([*bag.values()]) / np.sqrt(len(bag) or 1)
            yield np.array([self.ids[key] for key in (*bag, None)]), np.append(values, 0.3)

    def learn(self, rows):
        for (keys, values), label in zip(self.features(rows), rows["label"], strict=True):
            error = -softmax(values @ self.weights[keys])
            error[self.classes.index(label)] += 1
            self.squares[keys] += error @ error / 2 * values**2
            self.weights[keys] += np.outer(values / np.sqrt(0.1 + self.squares[keys]), error)
        return self

    def chances(self, rows):
        scores = [values @ self.weights[keys] for keys, values in self.features(rows)]
        return pd.DataFrame(softmax(np.array(scores)), columns=self.classes)


def softmax(scores):
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


@cache
def shuffled(name):
    target = (TABLES | INTERACTING).get(name, "label")
    rows = read(options.data, name).rename(columns={target: "label"})
    if name in TEXTS:
        rows = rows.drop_duplicates("text")[["text", "label"]]
    return rows.drop(columns="customerID", errors="ignore").sample(frac=1, random_state=0)


def split(name):
    rows = shuffled(name)
    n_asked = min(2000, len(rows) // 3)
    return rows[n_asked : n_asked + 4000], rows[:n_asked]


def both_kinds(first):
    ours = Ours(first)
    (counting := deepcopy(ours)).model.set_params(adapt=False)
    return ours, counting


def peers(first, every):
    return River(first) if "text" in first else None, Logistic(first, every)


def starts(first, every):
    """Each contender, fitted on the first rows."""
    return [*both_kinds(first), *peers(first, every)]


def taught(rows, n_first):
    return [model and model.learn(rows[n_first:]) for model in starts(rows[:n_first], rows)]


def predicted(model, rows):
    return model.chances(rows).idxmax(axis=1).to_numpy()


def figures(model, rows):
    """Error in %, log loss, and the gap in points between its confidence and its accuracy."""
    if model is None:
        return np.full(3, np.nan)
    chances = model.chances(rows)
    own = chances.to_numpy()[np.arange(len(rows)), chances.columns.get_indexer(rows["label"])]
    is_right = chances.idxmax(axis=1).to_numpy() == rows["label"].to_numpy()
    gap = abs(chances.max(axis=1).mean() - is_right.mean())
    return np.array([100 * (1 - is_right.mean()), -np.log(own.clip(1e-15)).mean(), 100 * gap])


def line(name, form, values, refit=None):
    """Ours and the peers', and then one fit's."""
    cells = [np.atleast_1d(np.nan if own is None else own) for own in (*values, refit)]
    row(name, *("" if np.isnan(own[0]) else form.format(*own) for own in cells))


@cache
def one_fit(name):
    rows, asked = split(name)
    return figures(Ours(rows), asked)


def streamed(name, n_first):
    rows, asked = split(name)
    ours = [figures(model.learn(rows[n_first:]), asked) for model in both_kinds(rows[:n_first])]
    return np.array([*ours, *peers_streamed(name)])


@cache
def peers_streamed(name):
    """They take the first rows one by one too, so how many those are makes no difference."""
    rows, asked = split(name)
    return [figures(model, asked) for model in peers(rows, rows)]


def text():
    whole = np.mean([one_fit(name) for name in TEXTS], axis=0)
    for n_first, start in ((1, "nothing"), (20, "20 rows"), (2000, "2,000 rows")):
        each = [streamed(name, n_first) for name in TEXTS]
        line(f"text, from {start}: mean of five sets", "{:.2f} / {:.3f}", np.mean(each, 0), whole)
        if n_first == 1:
            line("its confidence, off by points", "{2:.1f}", np.mean(each, 0), whole)
        for name, own in zip(TEXTS, each, strict=True) if options.each else ():
            line(name, "{:.1f} / {:.3f}", own, one_fit(name))


def tables():
    every_start = ((1, "nothing"), (5, "5 rows"), (20, "20 rows"))
    for names, kind in ((TABLES, "five tables"), (INTERACTING, "letter and car")):
        for n_first, start in every_start if names is TABLES else every_start[:1]:
            each = [streamed(name, n_first)[:, 1] / one_fit(name)[1] for name in names]
            line(f"{kind}, from {start}: log loss over one fit's", "{:.2f}×", np.mean(each, 0), 1)
            for name, own in zip(names, each, strict=True) if options.each else ():
                line(name, "{:.2f}×", own, 1)


def change():
    tweets = shuffled("abusive_tweets")
    tweets = tweets.assign(label=np.where(tweets["label"] == "neither", "ham", "spam"))
    rows, asked = pd.concat([shuffled("sms_spam")[:3000], tweets[:2000]]), tweets[2000:4000]
    found = [figures(model, asked) for model in (*taught(rows, 3000), Ours(rows))]
    line("an SMS filter after 2,000 tweets, on tweets", "{:.1f} / {:.3f}", found[:-1], found[-1])

    rows, asked = split("thucnews_titles")
    topics, recalls = sorted(set(rows["label"])), []
    for late in topics[::5]:
        first = rows[:2000][rows["label"][:2000] != late]
        own, wanted = pd.concat([first, rows[2000:]]), asked[asked["label"] == late]
        models = [*taught(own, len(first)), Ours(own)]
        recalls.append([100 * (predicted(model, wanted) == late).mean() for model in models])
    *found, refit = np.mean(recalls, axis=0)
    line("a class that first appears after 2,000 rows: recall in %", "{:.1f}", found, refit)

    rows = shuffled("thucnews_titles")[:7000]
    is_banned = np.append(
        rows["label"][:4000].isin(topics[:3]), rows["label"][4000:].isin(topics[3:6])
    )
    rows, errors = rows.assign(label=is_banned), []
    for model in taught(rows[:6000], 4000):
        wrong = 0
        for start in range(6000, 7000, 50):
            some = rows[start : start + 50]
            wrong += (predicted(model, some) != some["label"]).sum()
            model.learn(some)
        errors.append(wrong / 10)
    line("the banned topics change: error in the third thousand after", "{:.1f}", errors)


def corrections():
    found = defaultdict(list)
    for name in TEXTS:
        rows = shuffled(name)[:5000]
        first, later = rows[:2000], rows[2000:]
        for number, model in enumerate(starts(first, rows)):
            is_wrong = predicted(model, later) != later["label"].to_numpy()
            mistakes = later[is_wrong][:40]
            turned = []
            for at in range(len(mistakes)):  # each correction comes on top of the ones before
                message = mistakes[at : at + 1]
                if not is_right(model, message):
                    once = is_right(model.learn(message), message)
                    copy = is_right(model, near_copy(message))
                    thrice = once or is_right(model.learn(pd.concat([message] * 2)), message)
                    turned.append([once, copy, thrice])
            once, copies, thrice = np.mean(turned, axis=0)
            others = ~later.index.isin(mistakes.index)
            after = predicted(model, later[others]) != later["label"][others]
            found[number].append([once, thrice, copies, after.mean() - is_wrong[others].mean()])
    once, thrice, copies, harm = 100 * np.mean([*found.values()], axis=1).T
    line("a wrong message turns after one correction, in %", "{:.0f}", once)
    line("after three", "{:.0f}", thrice)
    line("a near copy turns after one", "{:.0f}", copies)
    line("other messages after 40 corrections: error, in points", "{:+.2f}", harm)


def is_right(model, message):
    return predicted(model, message)[0] == message["label"].iloc[0]


def near_copy(message):
    """With its middle word or Chinese character replaced, and a greeting added."""
    text = message["text"].iloc[0]
    gap = " " if text.count(" ") > 2 else ""
    units = text.split() if gap else list(text)
    units[len(units) // 2] = " zzz "
    return message.assign(text=gap.join(units) + " hello")


def microseconds(model, works, rows, n_runs=3):
    """Of processor time for each row: the best of some runs of each work, done in turn."""
    runs = []
    for _ in range(n_runs):
        twin, marks = deepcopy(model), []
        twin.predict_proba_one(rows[0][0])
        for work in works:
            began = time.process_time()
            for one, label in rows:
                work(twin, one, label)
            marks.append((time.process_time() - began) / len(rows) * 1e6)
        runs.append(marks)
    return np.min(runs, axis=0)


def speed():
    def ask(model, one, _):
        model.predict_proba_one(one)

    def both(model, one, label):
        model.predict_proba_one(one)
        model.learn_one(one, label)

    def call(name, model, one, label):
        getattr(model, name)(one, label)

    learn, forget = partial(call, "learn_one"), partial(call, "forget_one")
    rows, asked = split("adult")
    fresh = [*zip(asked.drop(columns="label").to_dict("records"), asked["label"], strict=True)][
        :600
    ]
    ratios = []
    for model, n_rows in zip(both_kinds(rows), (600, 30), strict=True):
        ratios.append(np.divide(*microseconds(model.model, [both, ask], fresh[:n_rows])))
    line(
        "a tuned table: predict and learn a row, over predicting", "{:.1f}×", [*ratios, None, None]
    )

    rows, asked = split("sms_spam")
    fresh = [*zip(asked["text"], asked["label"], strict=True)][:1000]
    ours, peer = [model.model for model in both_kinds(rows)], RiverFilter()
    for one, label in zip(rows["text"], rows["label"], strict=True):
        peer.learn_one(one, label)
    ratios = [np.divide(*microseconds(model, [learn, forget], fresh)[::-1]) for model in ours]
    line("a message: forget_one over learn_one", "{:.1f}×", [*ratios, None, None])
    times = np.array([microseconds(model, [both, ask], fresh) for model in (*ours, peer)])
    line("a message: predict and learn", "{:.0f} µs", [*times[:, 0], None])
    line("a message: predict", "{:.0f} µs", [*times[:, 1], None])
    plain = microseconds(pb.NaiveBayes().fit(rows, "label"), [both], fresh)
    line("the plain model: predict and learn", "{:.0f} µs", [None, plain, times[-1, 0], None])
    filler = [" ".join(f"w{i}x{j}" for j in range(100)) for i in range(5000)]
    large = ours[0].partial_fit(filler, ["ham"] * len(filler))
    cost = microseconds(large, [both], fresh, 1)
    line(
        "predict and learn, after learning 500,000 more words",
        "{:.0f} µs",
        [cost, None, None, None],
    )


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--each", action="store_true", help="print each set's figures too")
    options = parser.parse_args()
    heading("", "plainbayes", "counts only", "river", "logistic regression", "one fit")
    for section in (text, tables, change, corrections, speed):
        if options.only in section.__name__:
            section()
