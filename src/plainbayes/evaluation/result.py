"""How a model did on labelled rows: as data, for a terminal, and in words if it is off."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, field, is_dataclass
from heapq import nlargest
from operator import call
from textwrap import fill
from typing import Any

import numpy as np

from plainbayes.base.arrays import Floats
from plainbayes.base.phrases import listed
from plainbayes.explaining.calculation import percent
from plainbayes.explaining.printing import as_text, printable
from plainbayes.values.labels import Label

_Format = Callable[[Any], str]
_MOST_CLASSES_SHOWN, _MOST_MISTAKES_SHOWN, _WIDEST_LINE = 50, 15, 100
# Probabilities are called off only if chance cannot explain the gap, and it is enough to matter.
_DEVIATIONS = 3.5  # chance goes so far in about one test of 2,000
_MATTERS = 0.15  # of the rows that were expected, or of those that were not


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

    @property
    def subject(self) -> str:
        """Whose probability it is, in words."""
        return "the predicted class" if self.label is None else repr(self.label)

    def of(self, label: Label | None) -> "Calibration":
        """With two classes, the same as it looks from this one."""
        if self.label is None or label in (None, self.label):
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


@dataclass(frozen=True, repr=False)
class Evaluation:
    """`classes` has the model's classes and then `unseen`, the labels that it does not know.

    `confusion[i][j]` counts the rows of `classes[i]` that were predicted as `classes[j]`.
    It is empty past 2,000 classes. Where rows have weights, each counts as its weight.
    """

    rows: float
    accuracy: float
    baseline_accuracy: float  # of always answering `baseline_class`, the commonest in these rows
    baseline_class: Label
    log_loss: float
    auc: float | None  # the mean over the classes that have one
    classes: list[Label]
    unseen: list[Label]
    per_class: list[ClassScore]
    confusion: list[list[float]]
    mistakes: list[Mistake]  # the 100 commonest
    calibration: Calibration
    cost: Cost | None
    positive: Label | None  # the class that the next two are about
    average_precision: float | None
    thresholds: list[Threshold]
    warning: str | None  # in plain words, if the probabilities are off
    fold_accuracies: list[float] = field(default_factory=list)

    def to_json(self) -> str:
        """As standard JSON, with null for None."""

        def plain(value: Any) -> Any:  # `asdict` would copy each cell of the matrix in Python
            return vars(value) if is_dataclass(value) else str(value)

        return json.dumps(self, ensure_ascii=False, allow_nan=False, default=plain)

    def __repr__(self) -> str:
        """The headline figures, then a table for each topic that there is anything to say of."""
        blocks = [
            _headline(self),
            self.warning and fill(printable(self.warning), _WIDEST_LINE),
            _unseen(self) if self.unseen else None,
            _classes(self.per_class),
            _confusion(self),
            _calibration(self.calibration.of(self.positive)),
            _thresholds(self) if self.thresholds else None,
            _cost(self.cost) if self.cost else None,
        ]
        return "\n\n".join(filter(None, blocks))


def _headline(result: Evaluation) -> str:
    in_folds = by_fold = mean = ""
    if folds := result.fold_accuracies:
        in_folds = f"in {len(folds)} folds"
        by_fold = f"{min(folds):.1%} to {max(folds):.1%} by fold"
    if len(result.classes) > 2 and result.auc is not None:
        mean = "the mean over the classes"
    always = f"always answering {result.baseline_class!r}"
    return as_text(
        [
            ["rows", _amount(result.rows), in_folds],
            ["accuracy", _share(result.accuracy), by_fold],
            ["baseline", _share(result.baseline_accuracy), always],
            ["log loss", _decimal(result.log_loss)],
            ["AUC", _decimal(result.auc), mean],
        ]
    )


def _unseen(result: Evaluation) -> str:
    rows = sum(score.rows for score in result.per_class[-len(result.unseen) :])
    counted = "row counts as a mistake" if rows == 1 else "rows count as mistakes"
    names = listed(result.unseen, 5)
    return printable(f"{_amount(rows)} {counted} because the model never saw the label: {names}.")


def _classes(scores: list[ClassScore]) -> str:
    lines = []
    if len(scores) > _MOST_CLASSES_SHOWN:
        lines = [f"--json has the {len(scores) - _MOST_CLASSES_SHOWN:,} smaller classes too."]
        scores = nlargest(_MOST_CLASSES_SHOWN, scores, key=lambda score: score.rows)
    shares = dict.fromkeys(["precision", "recall", "F1"], _share)
    return as_text(
        _table(scores, {"class": str, "rows": _amount, **shares, "AUC": _decimal}), lines
    )


def _confusion(result: Evaluation) -> str:
    """The matrix if it fits across a terminal, or else its largest cells."""
    names = [*map(str, result.classes)]
    known = len(names) - len(result.unseen)
    if len(names) <= _WIDEST_LINE // 3:
        table = [["true \\ predicted", *names[:known]]]
        for name, counts in zip(names, result.confusion, strict=True):
            table.append([name, *map(_amount, counts[:known])])
        matrix = as_text(table, title="Confusion matrix")
        if max(map(len, matrix.splitlines())) <= _WIDEST_LINE:
            return matrix
    mistakes = result.mistakes[:_MOST_MISTAKES_SHOWN]
    table = _table(mistakes, {"true": str, "predicted": str, "rows": _amount})
    return as_text(table if mistakes else [["none"]], title="Commonest mistakes (--json has more)")


def _calibration(calibration: Calibration) -> str:
    table = [["probability", "rows", "predicted", "observed"]]
    for band in calibration.bands:
        span = f"{band.low:.0%} to {band.high:.0%}"
        table.append([span, _amount(band.rows), _share(band.predicted), _share(band.observed)])
    title = (
        f"Calibration: the probability of {calibration.subject} is off by "
        f"{100 * calibration.error:.1f} points on average"
    )
    return as_text(table, title=title)


def _thresholds(result: Evaluation) -> str:
    share = next(s.rows for s in result.per_class if s.label == result.positive) / result.rows
    columns: dict[str, _Format] = {
        "threshold": _amount,
        "rows flagged": _amount,
        "precision": _share,
        "recall": _share,
        "lift": "{:.2f}".format,
    }
    if result.cost:
        columns["cost per row"] = _amount
    title = (
        f"Finding {result.positive!r}: average precision {_decimal(result.average_precision)}, "
        f"where guessing scores {share:.4f}"
    )
    return as_text(_table(result.thresholds, columns), title=title)


def _cost(cost: Cost) -> str:
    columns: dict[str, _Format] = {
        "decision": str,
        "rows": _amount,
        "actual cost": _amount,
        "expected cost": _amount,
    }
    lines = [
        f"Mean cost per row: {_amount(cost.met)}, "
        f"where the model expected {_amount(cost.expected)}. "
        f"A gap of up to {_amount(2 * cost.standard_error)} can be chance.",
        f"Always choosing {cost.baseline_action!r} would cost {_amount(cost.baseline)}.",
    ]
    return as_text(_table(cost.actions, columns), lines)


def _table(records: Sequence[Any], columns: dict[str, _Format]) -> list[list[str]]:
    """The headings, then a row for each dataclass. `columns` follows the first of its fields."""
    return [[*columns], *([*map(call, columns.values(), vars(row).values())] for row in records)]


def _share(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


def _decimal(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}"


def _amount(value: float | None) -> str:
    """A number of rows, or a cost."""
    if value is None:
        return "-"
    return format(value, ",.0f" if abs(value) >= 1000 else ".4g")


def wrong_share(
    classes: Sequence[Label], expected: Floats, met: Floats, n_cases: float
) -> str | None:
    """A warning if some class's share of the rows is not what its probabilities add up to."""
    gaps, spreads = np.abs(met - expected), np.minimum(expected, 1 - expected).clip(0)
    deviations = n_cases * gaps / np.sqrt(n_cases * spreads * (1 - spreads) + 2)
    bar = _DEVIATIONS + math.log(max(len(classes) / 2, 1)) / 3  # many classes are many tests
    is_off = (deviations > bar) & (gaps > _MATTERS * np.minimum(spreads, 0.3))
    if not is_off.any():
        return None
    worst = int(met.argmin() if len(classes) == 2 else (deviations * is_off).argmax())
    return (
        f"The probabilities are off: the model expects {percent(expected[worst])} of these rows to "
        f"be {classes[worst]!r}, but {percent(met[worst])} are. If the classes' shares are not "
        "those of training, give them with --prior, or priors= in Python."
    )


def wrong_bands(calibration: Calibration, n_cases: float) -> str | None:
    """A warning, which quotes the worst band, if the bands stray from what they predicted."""
    bands = calibration.bands
    *_, rows, predicted, observed = np.transpose([*map(astuple, bands)])
    cases, gaps = rows * n_cases / rows.sum(), observed - predicted
    squares = (cases * gaps) ** 2 / (cases * predicted * (1 - predicted) + 1)
    # Wilson and Hilferty's cube root makes χ² nearly normal.
    spread = 2 / (9 * len(bands))
    deviations = (squares.mean() ** (1 / 3) - 1 + spread) / math.sqrt(spread)
    doubt = cases @ np.minimum(predicted, 1 - predicted)
    if deviations < _DEVIATIONS or cases @ np.abs(gaps) < _MATTERS * doubt:
        return None
    band = bands[int(squares.argmax())]
    leaning = band.predicted - 0.5 if calibration.label is not None else 1
    fault = "too sure" if leaning * (band.predicted - band.observed) > 0 else "not sure enough"
    return (
        f"The probabilities are off: the model is {fault}. "
        f"Where it gives {calibration.subject} about {percent(band.predicted)}, "
        f"that comes true in {percent(band.observed)} of {band.rows:,.0f} rows."
    )
