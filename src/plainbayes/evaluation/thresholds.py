"""What happens if the rows whose probability of one class reaches a threshold are flagged."""

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.evaluation.costs import costs_met
from plainbayes.evaluation.figures import Threshold, as_count
from plainbayes.model.decision import Loss

_THRESHOLDS = np.array([0.001, 0.002, 0.005, 0.01, 0.02, 0.05, *np.arange(1, 10) / 10, 0.99, 0.999])


class Thresholds:
    """Sums for the rows between each threshold and the next.

    A flagged row gets the action that is best if it is of the class; any other, if it is not.
    """

    def __init__(self, label: int) -> None:
        self._label, self._has_costs = label, False
        self._sums = np.zeros((4, len(_THRESHOLDS) + 1))  # rows, own rows, cost if flagged, if not

    def add(self, posteriors: Floats, truth: Ints, weights: Floats, loss: Loss | None) -> None:
        """`truth` is each row's class by position."""
        steps = np.searchsorted(_THRESHOLDS, posteriors[:, self._label], "right")
        each = [weights, weights * (truth == self._label)]
        if loss:
            self._has_costs, is_own = True, np.arange(posteriors.shape[1]) == self._label
            for side in (is_own, ~is_own):
                each.append(
                    weights * costs_met(loss, loss.best((posteriors + 1e-30) * side), truth)
                )
        for sums, values in zip(self._sums, each, strict=False):
            sums += np.bincount(steps, values, len(sums))

    def result(self) -> list[Threshold]:
        """From the highest down, without those that flag no more rows than the one before."""
        above, found = self._sums[:, ::-1].cumsum(axis=1).T.tolist(), []
        n_rows, n_own, _, passing_all = above[-1]
        for threshold, more, (rows, own, flagging, passing) in zip(
            _THRESHOLDS[::-1].tolist(), self._sums[0, ::-1], above, strict=False
        ):
            if more and n_own:
                cost = (flagging + passing_all - passing) / n_rows if self._has_costs else None
                lift = own / rows / (n_own / n_rows)
                found.append(
                    Threshold(threshold, as_count(rows), own / rows, own / n_own, lift, cost)
                )
        return found
