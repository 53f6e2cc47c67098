"""How a model did on labelled rows, as data and for a terminal."""

import json
from dataclasses import dataclass, field, is_dataclass
from heapq import nlargest
from textwrap import fill
from typing import Any

from plainbayes.base.phrases import listed
from plainbayes.evaluation.figures import Calibration, ClassScore, Cost, Mistake, Threshold
from plainbayes.explaining.printing import as_text, printable
from plainbayes.values.labels import Label

_MOST_CLASSES_SHOWN = 50
_WIDEST_MATRIX = 100
_MOST_MISTAKES_SHOWN = 15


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
        return printed(self)


def printed(result: Evaluation) -> str:
    """The headline figures, then a table for each topic."""
    blocks = [_headline(result)]
    if result.warning:
        blocks.append(fill(printable(result.warning), _WIDEST_MATRIX))
    if result.unseen:
        blocks.append(_unseen(result))
    blocks += [
        _classes(result),
        _confusion(result),
        _calibration(result.calibration.of(result.positive)),
    ]
    if result.thresholds:
        blocks.append(_thresholds(result))
    if result.cost:
        blocks.append(_cost(result.cost))
    return "\n\n".join(blocks)


def _headline(result: Evaluation) -> str:
    folds = result.fold_accuracies
    baseline = f"always answering {result.baseline_class!r}"
    mean = "" if len(result.classes) <= 2 or result.auc is None else "the mean over the classes"
    return as_text(
        [
            ["rows", _count(result.rows), f"in {len(folds)} folds" if folds else ""],
            [
                "accuracy",
                _percent(result.accuracy),
                f"{min(folds):.1%} to {max(folds):.1%} by fold" if folds else "",
            ],
            ["baseline", _percent(result.baseline_accuracy), baseline],
            ["log loss", _decimal(result.log_loss)],
            ["AUC", _decimal(result.auc), mean],
        ]
    )


def _unseen(result: Evaluation) -> str:
    rows = sum(score.rows for score in result.per_class[-len(result.unseen) :])
    names = listed(result.unseen, 5)
    counted = "1 row counts as a mistake" if rows == 1 else f"{_count(rows)} rows count as mistakes"
    return printable(f"{counted} because the model never saw the label: {names}.")


def _classes(result: Evaluation) -> str:
    scores, left_out = result.per_class, len(result.per_class) - _MOST_CLASSES_SHOWN
    if left_out > 0:
        scores = nlargest(_MOST_CLASSES_SHOWN, scores, key=lambda score: score.rows)
    rows = [
        [
            str(s.label),
            _count(s.rows),
            *map(_percent, (s.precision, s.recall, s.f1)),
            _decimal(s.auc),
        ]
        for s in scores
    ]
    more = [f"--json has the {left_out:,} smaller classes too."] * (left_out > 0)
    return as_text([["class", "rows", "precision", "recall", "F1", "AUC"], *rows], more)


def _confusion(result: Evaluation) -> str:
    """The matrix if it fits across a terminal, or else its largest cells."""
    names = [str(label) for label in result.classes]
    known = len(names) - len(result.unseen)
    if len(names) <= _WIDEST_MATRIX // 3:
        rows = [
            [name, *(_count(count) for count in counts[:known])]
            for name, counts in zip(names, result.confusion, strict=True)
        ]
        matrix = as_text([["true \\ predicted", *names[:known]], *rows])
        if max(map(len, matrix.splitlines())) <= _WIDEST_MATRIX:
            return f"Confusion matrix\n{matrix}"
    rows = [
        [str(m.true), str(m.predicted), _count(m.rows)]
        for m in result.mistakes[:_MOST_MISTAKES_SHOWN]
    ]
    table = as_text([["true", "predicted", "rows"], *rows]) if rows else "none"
    return f"Commonest mistakes (--json has more)\n{table}"


def _calibration(calibration: Calibration) -> str:
    of = "the predicted class" if calibration.label is None else repr(calibration.label)
    rows = [
        [
            f"{b.low:.0%} to {b.high:.0%}",
            _count(b.rows),
            _percent(b.predicted),
            _percent(b.observed),
        ]
        for b in calibration.bands
    ]
    title = f"Calibration: the probability of {of} is off by {100 * calibration.error:.1f} points"
    table = as_text([["probability", "rows", "predicted", "observed"], *rows])
    return f"{printable(title)} on average\n{table}"


def _thresholds(result: Evaluation) -> str:
    share = next(s.rows for s in result.per_class if s.label == result.positive) / result.rows
    rows = [["threshold", "rows flagged", "precision", "recall", "lift", "cost per row"]]
    for t in result.thresholds:
        figures = _percent(t.precision), _percent(t.recall), f"{t.lift:.2f}", _money(t.cost)
        rows.append([f"{t.threshold:g}", _count(t.rows), *figures])
    title = (
        f"Finding {result.positive!r}: average precision {_decimal(result.average_precision)}, "
        f"where guessing scores {share:.4f}"
    )
    return as_text([row if result.cost else row[:-1] for row in rows], title=title)


def _cost(cost: Cost) -> str:
    rows = [
        [str(a.action), _count(a.rows), _money(a.met), _money(a.expected)] for a in cost.actions
    ]
    lines = [
        f"Mean cost per row: {_money(cost.met)}, where the model expected {_money(cost.expected)}. "
        f"A gap of up to {_money(2 * cost.standard_error)} can be chance.",
        f"Always choosing {cost.baseline_action!r} would cost {_money(cost.baseline)}.",
    ]
    return as_text([["decision", "rows", "actual cost", "expected cost"], *rows], lines)


def _count(rows: float) -> str:
    return f"{rows:,.0f}" if rows % 1 == 0 or rows >= 1000 else f"{rows:.4g}"


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


def _decimal(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}"


def _money(cost: float | None) -> str:
    return "-" if cost is None else f"{cost:,.0f}" if abs(cost) >= 1000 else f"{cost:.4g}"
