"""The cost that decisions met, beside the cost that the model expected of them."""

import math
from typing import Any

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.evaluation.figures import Action, Cost, as_count
from plainbayes.model.decision import Loss


def costs_met(loss: Loss, chosen: Ints, truth: Ints) -> Floats:
    """What each row's action cost. A label that the loss does not cover costs it its worst."""
    costs = loss.of_actions(chosen)
    met = costs[np.arange(len(truth)), np.minimum(truth, costs.shape[1] - 1)]
    unseen = np.flatnonzero(truth >= costs.shape[1])
    met[unseen] = costs[unseen].max(axis=1)
    return met


class Ledger:
    """Sums for each action."""

    def __init__(self, actions: list[Any]) -> None:
        self._actions = actions
        self._rows, self._met, self._expected, self._if_always = np.zeros((4, len(actions)))
        self._squared_gaps = 0.0

    def add(self, posteriors: Floats, truth: Ints, weights: Floats, loss: Loss) -> None:
        """`truth` is each row's class by position; past the last class for an unseen label."""
        (n_actions, n_classes), chosen = loss.costs.shape, loss.best(posteriors)
        met = costs_met(loss, chosen, truth)
        expected = np.einsum("rc,rc->r", posteriors, loss.of_actions(chosen))
        self._rows += np.bincount(chosen, weights, n_actions)
        self._met += np.bincount(chosen, weights * met, n_actions)
        self._expected += np.bincount(chosen, weights * expected, n_actions)
        self._squared_gaps += float(np.square(met - expected) @ weights)
        by_class = np.bincount(np.minimum(truth, n_classes), weights, n_classes + 1)
        always = np.column_stack([loss.costs, loss.costs.max(axis=1)]) @ by_class
        for action in {cost.action for cost in loss.by_row}:
            always[action] = costs_met(loss, np.full(len(truth), action), truth) @ weights
        self._if_always += always

    def result(self, n_cases: float) -> Cost:
        """The means. The rows are worth `n_cases` of equal weight."""
        rows, best = float(self._rows.sum()), int(self._if_always.argmin())
        met, expected = float(self._met.sum()) / rows, float(self._expected.sum()) / rows
        scatter = max(self._squared_gaps - rows * (met - expected) ** 2, 0)
        sums = np.column_stack([self._rows, self._met, self._expected]).tolist()
        return Cost(
            met=met,
            expected=expected,
            standard_error=math.sqrt(scatter / max(n_cases - 1, 1) / rows),
            baseline=float(self._if_always[best]) / rows,
            baseline_action=self._actions[best],
            actions=[
                Action(action, as_count(n), paid / n if n else None, risk / n if n else None)
                for action, (n, paid, risk) in zip(self._actions, sums, strict=True)
            ],
        )
