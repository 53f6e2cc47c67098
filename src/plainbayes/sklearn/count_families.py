"""Count columns with an alpha for each, a threshold for presence, or normalised weights.

An alpha for each column does not split into a part for the column and one for the class, as
`estimates` needs, so those tables hold every (column, class).
"""

import reprlib
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from plainbayes.base.arrays import Floats
from plainbayes.errors import SettingError
from plainbayes.families.estimates import Events, absences
from plainbayes.families.family import Earlier, Fitted, Smoothing, checked_number
from plainbayes.families.multinomial import Bernoulli, Complement, Multinomial
from plainbayes.families.terms import Factor
from plainbayes.families.transform import ANY_NUMBER, Allowed
from plainbayes.tables.linear import Linear
from plainbayes.tables.lookup import Gains
from plainbayes.tables.table import SmoothedLog, smoothed_log, vanishes
from plainbayes.tallies.key_counts import ColumnCounts
from plainbayes.values.frame import Frame
from plainbayes.values.numbers import LARGEST, all_within

_BINARY = Allowed(0.0, 1.0, "is not between 0 and 1, as binarize=None requires. Set a threshold.")


@dataclass(frozen=True)
class _AlphaForEach(Multinomial):
    """`alphas` has one for each column, and replaces the model's alpha."""

    _estimator: ClassVar[str]
    alphas: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if self.alphas is not None:
            alphas = np.array(self.alphas, np.float64)
            if alphas.ndim != 1 or not all_within(alphas, 0.0, LARGEST):
                raise SettingError("All values in alpha must be greater than 0 or equal to it.")
            object.__setattr__(self, "alphas", tuple(alphas.tolist()))

    def __str__(self) -> str:
        options = (f"{name}={reprlib.repr(value)}" for name, value in self.options().items())
        return f"{type(self).__name__}({', '.join(options)})"

    def tally(self, n_columns: int, n_classes: int) -> ColumnCounts:
        if self.alphas is not None and len(self.alphas) != n_columns:
            raise SettingError(
                "When alpha is an array, it should contains `n_features`. "
                f"Got {len(self.alphas)} elements instead of {n_columns}."
            )
        return super().tally(n_columns, n_classes)

    def allowed(self, learning: bool) -> Allowed:
        # A scaler fitted on other rows may put a new row a little below zero.
        problem = f"is no count. Negative values in data passed to {self._estimator} (input X)."
        return Allowed(0.0, LARGEST, problem) if learning else ANY_NUMBER

    def table(
        self, tally: ColumnCounts, smoothing: Smoothing, earlier: Earlier | None = None
    ) -> Linear:
        if not self._needs_every_cell(smoothing):
            return super().table(tally, smoothing, earlier)
        alphas = np.broadcast_to(self._alpha(smoothing), tally.n_columns)[:, None]
        counts = tally.cells.dense(np.arange(tally.n_columns))
        table = self._full_table(tally, counts, alphas, smoothed_log(0))
        if not alphas.all():
            table.zeros = self._full_table(tally, counts, alphas, vanishes)
        return table

    def events(self, fitted: Fitted) -> Events:
        return replace(super().events(fitted), alpha=self._alpha(fitted.smoothing))

    def _alpha(self, smoothing: Smoothing) -> float | Floats:
        return smoothing.alpha if self.alphas is None else np.array(self.alphas)

    def _needs_every_cell(self, smoothing: Smoothing) -> bool:
        return self.alphas is not None

    @abstractmethod
    def _full_table(
        self, tally: ColumnCounts, counts: Floats, alphas: Floats, log: SmoothedLog
    ) -> Linear:
        """From (columns, classes) counts and (columns, 1) alphas."""


@dataclass(frozen=True)
class SklearnMultinomial(_AlphaForEach):
    """(count + the column's alpha) / (the class's total + every alpha)."""

    identifier = "sklearn.multinomial"
    _estimator = "MultinomialNB"

    def _full_table(
        self, tally: ColumnCounts, counts: Floats, alphas: Floats, log: SmoothedLog
    ) -> Linear:
        return _linear(_log_shares(counts + alphas, log))


@dataclass(frozen=True)
class SklearnComplement(_AlphaForEach, Complement):
    """`norm` scales each class's weights to sum to 1 (Rennie and others, 2003)."""

    identifier = "sklearn.complement"
    _estimator = "ComplementNB"
    norm: bool = False

    def check(self, smoothing: Smoothing) -> None:
        """Whether alpha=0 will do depends on the counts, so the table decides."""

    def factors(self, frame: Frame, fitted: Fitted, formulas: Any = ()) -> list[Factor]:
        found = super().factors(frame, fitted)
        return (
            [replace(one, working=(), note="normalised") for one in found] if self.norm else found
        )

    def _needs_every_cell(self, smoothing: Smoothing) -> bool:
        return self.norm or self.alphas is not None or smoothing.alpha == 0

    def _full_table(
        self, tally: ColumnCounts, counts: Floats, alphas: Floats, log: SmoothedLog
    ) -> Linear:
        others = counts.sum(axis=1, keepdims=True) - counts + alphas
        if not others.all():
            raise SettingError(
                f"With alpha=0, feature {others.min(axis=1).argmin()} would be infinite evidence, "
                "since it occurs in one class or none. Use an alpha above zero."
            )
        weights = -_log_shares(others, log)
        if self.norm:
            totals = weights.sum(axis=0)
            weights /= np.where(totals > 0, totals, 1)
        return _linear(weights)


@dataclass(frozen=True)
class SklearnBernoulli(_AlphaForEach, Bernoulli):
    """A value above `threshold` is present. With None, a value is how far it is present."""

    identifier = "sklearn.bernoulli"
    _estimator = "BernoulliNB"
    threshold: float | None = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.threshold is not None:
            object.__setattr__(self, "threshold", checked_number("binarize", self.threshold))

    def allowed(self, learning: bool) -> Allowed:
        return _BINARY if learning and self.threshold is None else ANY_NUMBER

    def present_above(self) -> float | None:
        return self.threshold

    def _full_table(
        self, tally: ColumnCounts, counts: Floats, alphas: Floats, log: SmoothedLog
    ) -> Linear:
        rows = tally.documents - tally.cells.dense(np.arange(len(counts), 2 * len(counts)))
        log_absent = log(absences(counts, rows) + alphas, 1)
        table = _linear(log(counts + alphas, 1) - log_absent)
        if_absent = log_absent - log(rows + 2 * alphas, 2)
        table.bias, table.if_missing = if_absent.sum(axis=0), _linear(-if_absent)
        return table


def _log_shares(padded: Floats, log: SmoothedLog) -> Floats:
    return log(padded, 1) - log(padded.sum(axis=0), len(padded))


def _linear(evidence: Floats) -> Linear:
    return Linear(Gains.full(evidence), np.zeros(evidence.shape[1]), len(evidence))
