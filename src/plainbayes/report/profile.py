"""What was learned from a column, in the three forms that a report draws.

Every array has a place on its last axis for each class that is shown. `log_factors` is what a
value does to the log odds of a class against all the others, if nothing else is known.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.families.terms import Sheet
from plainbayes.model.model import Model

MOST_SHOWN, MOST_LEVELS, MOST_WORDS = 40, 12, 10  # classes, a column's levels, a class's words
_FEW_CLASSES = 6  # so many each have a colour; more are drawn as a row each
POINTS = 96  # along a curve
_IMPOSSIBLE = -1e300  # a log of zero that can be subtracted


@dataclass(frozen=True)
class Levels:
    """A row for each of the commonest values."""

    names: list[str]
    overall: Floats  # (levels,) the share of all the rows
    shares: Floats  # (levels, classes) the share of each class's rows
    log_factors: Floats
    left_out: int = 0


@dataclass(frozen=True)
class Curve:
    """Numbers along an axis, on which `values` stand evenly spaced whatever their scale."""

    values: Floats
    shares: Floats  # (values, classes) the share of each class's rows that lie nearest each value
    log_factors: Floats
    source: str  # how the distributions were had
    is_time: bool = False  # whether the values are seconds since 1970
    cuts: Floats | None = None  # (place from 0 to 1, value), where bins are not drawn to scale
    missing: Levels | None = None
    sheet: Sheet | None = None


class Word(NamedTuple):
    """`times` is how often it was counted in the class that it speaks for."""

    text: str
    times: float
    log_factor: float


@dataclass(frozen=True)
class Words:
    """The telling words, or count columns, of each class."""

    by_class: list[list[Word]]
    vocabulary: int
    noun: str  # what it is a vocabulary of
    meaning: str  # of a factor


@dataclass(frozen=True)
class Profile:
    """One table of a model. `view` is put off because a wide model's are not all drawn."""

    columns: Sequence[Hashable]
    caption: str
    view: Callable[[], Levels | Curve | Words] = field(repr=False)
    is_combination: bool = False


class Classes:
    """A model's classes, and which of them are shown: the largest, in the model's order."""

    def __init__(self, model: Model) -> None:
        self.log_prior, self.weights = model.log_prior(), model.class_weights
        if model.settings.partial_rows and len(model.schema.used) > 1:
            # A row of one value starts from the classes' own shares, as its explanation does.
            self.log_prior = self.log_prior + model.settings.unbias(model.classes, self.log_prior)
        self.shown: Ints = np.sort(np.argsort(-self.weights, kind="stable")[:MOST_SHOWN])
        self.are_few = len(self.shown) <= _FEW_CLASSES
        self._prior_log_odds = self._log_odds(self.log_prior[None])

    def log_factors(self, logs: Floats) -> Floats:
        """From (values, every class) log evidence. A value that no class allows tells nothing."""
        with np.errstate(invalid="ignore"):
            factors = self._log_odds(self.log_prior + logs) - self._prior_log_odds
        return np.where(np.isnan(factors), 0, factors)

    def _log_odds(self, log_joint: Floats) -> Floats:
        """The best class is kept out of the sum, since taking it away would lose a small rest."""
        is_best = np.arange(log_joint.shape[1]) == log_joint.argmax(axis=1, keepdims=True)
        others, shown = np.where(is_best, -np.inf, log_joint), log_joint[:, self.shown]
        second = others.max(axis=1, keepdims=True).clip(_IMPOSSIBLE)
        with np.errstate(divide="ignore", invalid="ignore"):
            rest = second + np.log(np.exp(others - second).sum(axis=1, keepdims=True))
            whole = np.logaddexp(log_joint[is_best][:, None], rest)
            but_shown = whole + np.log1p(-np.exp(shown - whole))
            return shown - np.where(is_best[:, self.shown], rest, but_shown)


def commonest(counts: Floats, limit: int) -> Ints:
    """The positions of the largest counts above zero, largest first."""
    return np.argsort(-counts, kind="stable")[: min(limit, np.count_nonzero(counts))]
