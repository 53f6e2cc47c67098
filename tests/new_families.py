"""Families as a user would write them. Importing this file puts them through the tests too."""

import math
from dataclasses import dataclass
from datetime import datetime

import numpy as np

import plainbayes as pb
from plainbayes.families import REGISTRY
from plainbayes.families.categorical import Categorical
from plainbayes.families.gaussian import Gaussian
from plainbayes.families.inputs import Binned
from plainbayes.families.moment_family import MomentFamily
from plainbayes.families.terms import Sheet, number
from plainbayes.families.transform import Allowed, Transform
from plainbayes.tables.quadratic import Quadratic
from plainbayes.values.frame import MatrixFrame


@dataclass(frozen=True)
class Logit(Gaussian):
    name = "logit"
    transform = Transform("ln(x / (1 - x))", inverse="1 / (1 + exp(-x))")


@dataclass(frozen=True)
class Exponential(MomentFamily):
    name = "exponential"
    allowed = Allowed(0.0, math.inf, "is no waiting time.")

    def rates(self, tally):
        weight, mean, _, _ = tally.summary()
        return (weight + 1) / (weight * mean + 1)

    def table(self, tally, smoothing, earlier=None):
        rates = self.rates(tally)
        return Quadratic(0 * rates, np.log(rates), -rates, 0 * rates)

    def formulas(self, fitted):
        return [[f"Exp({number(rate)})" for rate in own] for own in self.rates(fitted.tally).T]

    def sheets(self, fitted, limit):
        columns = zip(fitted.names, self.formulas(fitted), strict=True)
        return [Sheet((name,), self.name, [("density", own)]) for name, own in columns]


@dataclass(frozen=True)
class Sign(Categorical):
    """Whether a number is above zero."""

    name, kind = "sign", "number"

    def codes(self, frame, rows, vocabulary, add):
        signs = np.vstack([np.ceil(tile.clip(0, 1)) for _, tile in frame.numbers.tiles(rows)])
        return super().codes(MatrixFrame(frame.names, signs), slice(0, len(signs)), vocabulary, add)

    def inputs(self, fitted):
        inputs = []
        for column, keys, texts, _ in super().inputs(fitted):
            known = dict(zip(texts(keys), keys, strict=True))
            inputs.append(Binned(column, np.array([known.get(s, -1) for s in "01"]), np.zeros(1)))
        return inputs


_VALUES = {
    "number": [-2.5, -1, 0, 0.1, 0.25, 0.5, 0.8, 0.95, 1, 2, 3, 7],
    "level": ["p", "q", "r", "很好"],
    "date": [datetime(2024, month, month, month) for month in range(1, 8)],
    "text": ["free prize", "see you", "free lunch, you", "很好", "prize prize"],
}


def examples(name):
    """Values that a registered family takes."""

    def takes(value):
        try:
            return pb.NaiveBayes(name).fit({"x": [value]}, [0]) is not None
        except pb.DataError:
            return False

    return [*filter(takes, _VALUES[REGISTRY[name].kind])]
