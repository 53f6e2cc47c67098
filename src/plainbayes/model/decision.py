"""The action with the least expected loss."""

import math
import re
from collections.abc import Hashable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints, is_instance
from plainbayes.errors import CellError, DataError, SettingError
from plainbayes.model.schema import Schema, hint
from plainbayes.model.scoring import TIE, as_array
from plainbayes.values.adapters import as_column
from plainbayes.values.column import level_text, shown
from plainbayes.values.frame import Frame
from plainbayes.values.labels import Label
from plainbayes.values.notation import NUMBER
from plainbayes.values.readers import read_column

UNSURE = "unsure"
_FACTOR = (
    r"(?![-+]?[1-9]\d*,\d{3}\b)([-+]?\d*[.,]?\d+(?:[eE][-+]?\d{1,2})?%?)"  # 1,000 is ambiguous
)
_FACTOR_FIRST = re.compile(_FACTOR + r"\s*[*×](.+)")
_FACTOR_LAST = re.compile(r"[*×]\s*" + _FACTOR + "$")


class RowCost(NamedTuple):
    """A cost that differs from row to row: `factor` times a column, or times an array."""

    action: int
    labels: slice  # the classes that it is for
    factor: float
    values: Any  # a column's name, until `for_rows` reads it


class Loss(NamedTuple):
    """`costs[a, c]`, plus any of `by_row`, is the cost of `actions[a]` when the true class is c."""

    actions: list[Any]
    costs: Floats
    by_row: tuple[RowCost, ...] = ()

    @classmethod
    def of(cls, loss: Any, classes: Sequence[Label]) -> "Loss":
        """From {action: {true class: cost}}, where one cost stands for every class.

        Also from a pandas frame indexed by action, or a square matrix with classes for actions.
        A cost is a number, a column such as "amount" or "0.6 * amount", or a value for each row.

        >>> Loss.of({"approve": {"good": 0, "bad": 5}, "review": 0.3}, ["bad", "good"]).costs
        array([[5. , 0. ],
               [0.3, 0.3]])
        """
        if is_instance(loss, "pandas", "DataFrame"):
            loss = loss.to_dict("index")
        elif _has_length(loss, len(classes)) and all(_has_length(r, len(classes)) for r in loss):
            rows = (dict(zip(classes, np.array(row, object), strict=True)) for row in loss)
            loss = dict(zip(classes, rows, strict=True))
        if not isinstance(loss, Mapping) or not loss:
            raise SettingError(
                "loss must be {action: {true class: cost}}, or a matrix with a row and a column "
                f"for each of the {len(classes)} classes."
            )
        costs, by_row = np.zeros((len(loss), len(classes))), []
        for at, (action, given) in enumerate(loss.items()):
            row = _by_class(action, given, classes) if isinstance(given, Mapping) else [given]
            if set(map(type, row)) <= {int, float} and all(map(math.isfinite, row)):
                costs[at] = row  # a thousand classes have a million costs
                continue
            for label, cost in enumerate(row):
                labels = slice(label, label + 1) if len(row) > 1 else slice(None)
                if isinstance(cost, Real | Decimal) and math.isfinite(cost):
                    costs[at, labels] = cost
                else:
                    by_row.append(RowCost(at, labels, *_varying(action, cost)))
        return cls(list(loss), costs, tuple(by_row))

    @classmethod
    def zero_one(cls, classes: Sequence[Label]) -> "Loss":
        """Every mistake costs 1, so the best action is the most probable class."""
        return cls(list(classes), 1 - np.eye(len(classes)))

    def with_unsure(self, cost: float) -> "Loss":
        """With one more action, which costs the same whatever the class."""
        if UNSURE in self.actions:
            raise SettingError(f"There is already an action or class called {UNSURE!r}.")
        row = Loss.of({UNSURE: cost}, range(self.costs.shape[1])).costs
        return Loss([*self.actions, UNSURE], np.vstack([self.costs, row]), self.by_row)

    @property
    def columns(self) -> list[str]:
        """The columns that its costs name."""
        return [*dict.fromkeys(cost.values for cost in self.by_row if isinstance(cost.values, str))]

    def for_rows(self, frame: Frame, schema: Schema) -> "Loss":
        """With the costs of these rows in it, which the methods below need."""
        by_row = tuple(cost._replace(values=_read(cost, frame, schema)) for cost in self.by_row)
        return self._replace(by_row=by_row)

    def take(self, rows: slice | Ints) -> "Loss":
        """The loss of some of the rows that `for_rows` was given."""
        return self._replace(by_row=tuple(c._replace(values=c.values[rows]) for c in self.by_row))

    def risk(self, posteriors: Floats) -> Floats:
        """(rows, actions) expected losses."""
        risk = posteriors @ self.costs.T
        for action, labels, factor, values in self.by_row:
            risk[:, action] += factor * values * posteriors[:, labels].sum(axis=1)
        return risk

    def of_actions(self, chosen: Ints) -> Floats:
        """(rows, classes): what each row's action would cost."""
        costs = self.costs.take(chosen, axis=0)
        for action, labels, factor, values in self.by_row:
            costs[:, labels] += (factor * values * (chosen == action))[:, None]
        return costs

    def best(self, posteriors: Floats) -> Ints:
        """Each row's action of least risk, by position; of several that tie, the first."""
        risk = self.risk(posteriors)
        least = risk.argmin(axis=1)
        size = np.einsum("ij,ij->i", posteriors, np.abs(self.of_actions(least)))
        reach = risk[np.arange(len(risk)), least] + TIE * size
        return (risk <= reach[:, None]).argmax(axis=1)

    def decide(self, posteriors: Floats) -> Array:
        """Each row's action of least risk."""
        return as_array(self.actions)[self.best(posteriors)]


def _has_length(values: Any, length: int) -> bool:
    return isinstance(values, list | tuple | np.ndarray) and len(values) == length


def _by_class(action: Hashable, costs: Mapping[Any, Any], classes: Sequence[Label]) -> list[Any]:
    row = [*map(costs.get, classes)]
    if any(cost is None for cost in row):  # JSON and CSV can only name the class 1 as "1"
        by_text = {level_text(label, "loss", 0): cost for label, cost in costs.items()}
        row = [costs.get(c, by_text.get(level_text(c, "loss", 0))) for c in classes]
    for label, cost in zip(classes, row, strict=True):
        if cost is None:
            raise SettingError(
                f"The loss gives no cost for {action!r} when the class is {label!r}."
            )
    return row


def _varying(action: Hashable, cost: Any) -> tuple[float, Any]:
    """A cost that is no number, as a factor and a column or an array.

    >>> [_varying("lend", cost) for cost in ("amount", "0.6 * amount", "amount*2%", "-fee")]
    [(1.0, 'amount'), (0.6, 'amount'), (0.02, 'amount'), (-1.0, 'fee')]
    """
    name = cost.strip().replace("−", "-") if isinstance(cost, str) else ""
    if name and not re.fullmatch(_FACTOR, name):
        factor = "1"
        if found := _FACTOR_FIRST.fullmatch(name):
            factor, name = found[1], found[2].strip()
        elif found := _FACTOR_LAST.search(name):
            factor, name = found[1], name[: found.start()].strip()
        size = float(factor.replace(",", ".").removesuffix("%")) / (100 if "%" in factor else 1)
        return -size if name.startswith("-") else size, name.removeprefix("-")
    if not (isinstance(cost, list | tuple) or len(getattr(cost, "shape", ())) == 1):
        raise SettingError(
            "A cost must be a finite number, a column's name or a value for each row, "
            f"but {action!r} has {shown(cost)}."
        )
    return 1.0, cost


def _read(cost: RowCost, frame: Frame, schema: Schema) -> Floats:
    """A column is read as the model reads its numbers, even if the model does not use it."""
    name, kind = cost.values, NUMBER
    if not isinstance(name, str):
        column = as_column("cost", cost.values)
        if len(column) != frame.n_rows:
            raise DataError(f"X has {frame.n_rows:,} rows but a cost has {len(column):,} values.")
    elif not frame.n_rows:
        return np.zeros(0)
    else:
        if schema.families.get(name):
            frame = next(part for part in schema.found(frame) if name in part.names)
            kind = schema.kind(name) if schema.kind(name).name == "number" else NUMBER
        if name not in frame.names:
            problem = f"The loss names the column {name!r}, which these rows do not have."
            raise DataError(problem + hint(name, frame.names))
        column = frame.column(frame.names.index(name))
    read = read_column(column, kind, schema.notation)
    values = np.asarray(read.numbers(), np.float64)
    if not np.isfinite(values).all():
        row = int(np.isfinite(values).argmin())
        problem = "is missing" if np.isnan(values[row]) else "is infinite"
        raise CellError(column.name, row, f"the value {problem}, but it is a cost in the loss.")
    return values
