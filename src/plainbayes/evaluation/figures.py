"""The parts of an evaluation, as plain data."""

from dataclasses import dataclass
from typing import Any

from plainbayes.values.labels import Label


def as_count(rows: float) -> float:
    """An integer, unless weights make it a fraction."""
    return int(rows) if float(rows).is_integer() else float(rows)


@dataclass(frozen=True)
class ClassScore:
    """One class against the rest. A figure that would divide by zero is None."""

    label: Label
    rows: float
    precision: float | None
    recall: float | None
    f1: float | None
    auc: float | None
    average_precision: float | None
    roc: list[tuple[float, float]]  # (false positive rate, true positive rate); at most 201


@dataclass(frozen=True)
class Mistake:
    """A cell of the confusion matrix, off its diagonal."""

    true: Label
    predicted: Label
    rows: float


@dataclass(frozen=True)
class Band:
    """Rows whose probability is above `low` and at most `high`."""

    low: float
    high: float
    rows: float
    predicted: float  # their mean probability
    observed: float  # the share for which it came true


@dataclass(frozen=True)
class Calibration:
    """Of the probability of `label`; with more than two classes, of each row's predicted class."""

    label: Label | None
    error: float  # the mean gap between predicted and observed, weighted by rows
    bands: list[Band]  # those that have rows

    def of(self, label: Label | None) -> "Calibration":
        """With two classes, the same as it looks from this one."""
        if self.label is None or label is None or label == self.label:
            return self
        bands = [
            Band(1 - b.high, 1 - b.low, b.rows, 1 - b.predicted, 1 - b.observed) for b in self.bands
        ]
        return Calibration(label, self.error, bands[::-1])


@dataclass(frozen=True)
class Threshold:
    """The rows whose probability of the positive class is at least `threshold`."""

    threshold: float
    rows: float
    precision: float
    recall: float
    lift: float  # the precision over the class's share of all the rows
    cost: float | None  # the mean over all the rows, if there is a loss


@dataclass(frozen=True)
class Action:
    """The rows for which an action was chosen, and their mean costs."""

    action: Any
    rows: float
    met: float | None
    expected: float | None


@dataclass(frozen=True)
class Cost:
    """Mean costs for a row. `baseline` is that of always taking the best single action."""

    met: float
    expected: float
    standard_error: float  # of met - expected
    baseline: float
    baseline_action: Any
    actions: list[Action]
