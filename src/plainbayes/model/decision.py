"""The action with the least expected loss."""

import math
from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from plainbayes.arrays import Array, Floats, Ints
from plainbayes.columns.labels import Label
from plainbayes.columns.values import level_text
from plainbayes.errors import SettingError
from plainbayes.extras import is_instance
from plainbayes.model.posterior import TIE

UNSURE = "unsure"


class Loss(NamedTuple):
    """`costs[a, c]` is the cost of taking `actions[a]` when the true class is c."""

    actions: list[Any]
    costs: Floats

    @classmethod
    def of(cls, loss: Any, classes: Sequence[Label]) -> "Loss":
        """From {action: {true class: cost}}, where one number stands for every class.

        Also from a pandas frame indexed by action, or a square matrix with classes for actions.

        >>> Loss.of({"approve": {"good": 0, "bad": 5}, "review": 0.3}, ["bad", "good"]).costs
        array([[5. , 0. ],
               [0.3, 0.3]])
        """
        if is_instance(loss, "pandas", "DataFrame"):
            loss = loss.to_dict("index")
        elif isinstance(loss, list | tuple | np.ndarray) and len(loss) == len(classes):
            loss = dict(zip(classes, loss, strict=True))
        if not isinstance(loss, Mapping) or not loss:
            raise SettingError(
                "loss must be {action: {true class: cost}}, or a matrix with a row and a column "
                f"for each of the {len(classes)} classes."
            )
        rows = [_costs(action, costs, classes) for action, costs in loss.items()]
        return cls(list(loss), np.array(rows, np.float64))

    @classmethod
    def zero_one(cls, classes: Sequence[Label]) -> "Loss":
        """Every mistake costs 1, so the best action is the most probable class."""
        return cls(list(classes), 1 - np.eye(len(classes)))

    def with_unsure(self, cost: float) -> "Loss":
        """With one more action, which costs the same whatever the class."""
        if UNSURE in self.actions:
            raise SettingError(f"There is already an action or class called {UNSURE!r}.")
        row = _costs(UNSURE, cost, range(self.costs.shape[1]))
        return Loss([*self.actions, UNSURE], np.vstack([self.costs, row]))

    def risk(self, posteriors: Floats) -> Floats:
        """(rows, actions) expected losses."""
        return posteriors @ self.costs.T

    def best(self, posteriors: Floats) -> Ints:
        """Each row's action of least risk, by position; of several that tie, the first."""
        risk = self.risk(posteriors)
        least = risk.argmin(axis=1)
        size = np.einsum("ij,ij->i", posteriors, np.abs(self.costs.take(least, axis=0)))
        reach = risk[np.arange(len(risk)), least] + TIE * size
        return (risk <= reach[:, None]).argmax(axis=1)

    def decide(self, posteriors: Floats) -> Array:
        """Each row's action of least risk."""
        return as_array(self.actions)[self.best(posteriors)]


def as_array(values: Sequence[Any]) -> Array:
    """Labels or actions in an array that gives each back as it was."""
    if len(set(map(type, values))) == 1 and isinstance(values[0], bool | int | float):
        array = np.array(values)
        if array.tolist() == list(values):
            return array
    return np.fromiter(values, object, len(values))


def _costs(action: Hashable, costs: Any, classes: Sequence[Label]) -> list[float]:
    if isinstance(costs, Mapping):
        row: list[Any] = [*map(costs.get, classes)]
        if any(cost is None for cost in row):  # JSON and CSV can only name the class 1 as "1"
            by_text = {level_text(label, "loss", 0): cost for label, cost in costs.items()}
            row = [costs.get(c, by_text.get(level_text(c, "loss", 0))) for c in classes]
    elif isinstance(costs, list | tuple | np.ndarray) and len(costs) == len(classes):
        row = list(costs)
    else:
        row = [costs] * len(classes)
    if set(map(type, row)) <= {int, float} and all(map(math.isfinite, row)):
        return row  # a thousand classes have a million costs
    for label, cost in zip(classes, row, strict=True):
        if cost is None:
            raise SettingError(
                f"The loss gives no cost for {action!r} when the class is {label!r}."
            )
        if not isinstance(cost, Real) or not abs(float(cost)) < math.inf:
            raise SettingError(f"A cost must be a finite number, but {action!r} has {cost!r}.")
    return row
