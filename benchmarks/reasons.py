"""What contributions and reasons cost beside predict_proba, in CPU time on one thread."""

import time

import numpy as np
from common import arguments, duration, heading, read, row

import plainbayes as pb


def cpu_seconds(work, *given):
    """The best of a few runs, after one that loads the kernels."""
    times = []
    for _ in range(4):
        start = time.process_time()
        work(*given)
        times.append(time.process_time() - start)
    return min(times[1:])


def cases(data):
    """Each name, with a function that gives its rows and labels."""

    def shared(name, label):
        table = read(data, name).drop(columns="split", errors="ignore")
        return table.drop(columns=label), table[label]

    def numbers():
        random = np.random.default_rng(0)
        y = random.integers(2, size=200_000)
        return random.normal(size=(len(y), 20)) + 0.2 * y[:, None], y

    yield "adult", lambda: shared("adult", "income")
    yield (
        "letter",
        lambda: shared("letter", read(data, "letter").select_dtypes(exclude="number").columns[0]),
    )
    yield "sms_spam", lambda: shared("sms_spam", "label")
    yield "200,000 × 20 numbers", numbers


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    heading("rows", "model", "predict_proba", "contributions", "3 reasons", "reasons for a row")
    for name, load in cases(options.data):
        for kind in (pb.TunedNaiveBayes, pb.NaiveBayes) if options.only in name else ():
            X, y = load()
            model = kind(n_jobs=1).fit(X[:: len(y) // 5000], y[:: len(y) // 5000])
            base, *others = (
                cpu_seconds(ask, X)
                for ask in (model.predict_proba, model.contributions, model.reasons)
            )
            ratios = [f"{own / base:.1f}×" for own in others]
            row(name, kind.__name__, duration(base), *ratios, duration(others[1] / len(y)))
