"""A small model with a column of each family."""

from datetime import date

import plainbayes as pb

ROWS = {
    "id": [1, 2, 3, 4],
    "colour": ["red", "red", "绿", None],
    "size": [1.0, 2.0, 4.0, 7.0],
    "price": [1.0, 3.0, 10.0, 30.0],
    "claims": [0, 1, 2, 5],
    "height": [1.0, 1.5, 2.0, 4.0],
    "owns": [1, 0, None, 1],
    "hits": [3, 0, 1, 1],
    "misses": [0, 2, 1, 5],
    "other": [1, 0, 2, 2],
    "day": [date(2024, 1, d) for d in (1, 2, 8, 9)],
    "note": ["very good", "很好 good", "very bad", "很差"],
}
FAMILIES = {
    "colour": pb.Categorical(levels=["red", "绿", "blue"]),
    "price": "lognormal",
    "claims": "poisson",
    "height": "kernel",
    "owns": "bernoulli",
    "hits": "multinomial",
    "misses": "multinomial",
    "other": "complement",
    "note": pb.Text(ngrams=2),
}


def of_every_family():
    model = pb.NaiveBayes(FAMILIES, alpha=0.5, priors={"no": 0.4, "yes": 0.6}, ddof=1)
    return model.fit(ROWS, ["yes", "yes", "no", "no"], [1, 2, 1.5, 1])
