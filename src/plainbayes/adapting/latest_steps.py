"""The steps on the latest rows: enough to take each back, and to say how the model is doing."""

from typing import NamedTuple

import numpy as np

from plainbayes.adapting.steps import ERROR, IS_RIGHT, LOSS, WEIGHT
from plainbayes.base.arrays import Floats, Ints, grown

KEPT_STEPS = 1000


class Record(NamedTuple):
    """How a model did on its latest rows, each judged just before it was learned."""

    rows: int
    accuracy: float
    log_loss: float

    def __str__(self) -> str:
        which = "row" if self.rows == 1 else f"{self.rows:,} rows"
        return (
            f"On the last {which}, judged just before being learned: "
            f"accuracy {self.accuracy:.1%}, log loss {self.log_loss:.3f}."
        )


class LatestSteps:
    """A window that slides along a buffer, so that a new step moves no other."""

    def __init__(self, n_classes: int) -> None:
        self._buffer = np.zeros((0, ERROR + n_classes))
        self._start = self._stop = 0

    @property
    def steps(self) -> Floats:
        """(steps, ERROR + classes), the oldest first."""
        return self._buffer[self._start : self._stop]

    def extend(self, steps: Floats) -> None:
        """Add these, and drop the oldest."""
        if self._stop + len(steps) > len(self._buffer):
            steps, kept = steps[-KEPT_STEPS:], self.steps.copy()
            self._buffer = grown(kept, 2 * len(kept) + len(steps))
            self._start, self._stop = 0, len(kept)
        self._buffer[self._stop : self._stop + len(steps)] = steps
        self._stop += len(steps)
        self._start = max(self._start, self._stop - KEPT_STEPS)

    def remove(self, positions: Ints) -> None:
        """Drop the steps at these places in `steps`."""
        for position in sorted(set(positions.tolist()), reverse=True):
            later = self.steps[position:]
            later[:-1] = later[1:]
            self._stop -= 1

    def record(self) -> Record | None:
        """None if no row has been judged."""
        steps = self.steps
        if not (total := steps[:, WEIGHT].sum()):
            return None
        accuracy, log_loss = steps[:, WEIGHT] @ steps[:, [IS_RIGHT, LOSS]] / total
        return Record(len(steps), float(accuracy), float(log_loss))
