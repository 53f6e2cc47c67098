"""Each column's evidence in many rows, and its share of the evidence in all.

A contribution is measured from the average row learned. Otherwise a value that nearly every row has
would seem to be a reason for every answer.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from plainbayes.base.arrays import Array, Floats, blocks, in_order
from plainbayes.errors import DataError
from plainbayes.limits import MOST_CONTRIBUTIONS
from plainbayes.model.model import Model
from plainbayes.model.scoring import Rows, Score
from plainbayes.values.frame import Frame

_BLOCK_BYTES = 1 << 23
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 3000, 300, 1 << 25  # for measuring `spreads`


def contributions(model: Model, X: Any, threads: int = 1) -> Floats:
    """(rows, columns, classes). With `constants`, a row's add up to its log joints."""
    with model.lock:
        score, frame = Score(model), model.schema.frame(X)
        if frame.n_rows * score.means.size > MOST_CONTRIBUTIONS:
            raise DataError(
                f"{frame.n_rows:,} rows of {len(model.schema.names):,} columns have too many "
                f"contributions to hold. Ask for {MOST_CONTRIBUTIONS // score.means.size:,} rows "
                "at a time."
            )
        out = np.empty((frame.n_rows, *score.means.shape))

        def fill(rows: Rows) -> None:
            np.add(*score.by_column(rows), out=out[rows.run].transpose(1, 2, 0))

        for_runs(fill, score, frame, threads)
    return out


def for_runs(work: Callable[[Rows], Any], score: Score, frame: Frame, threads: int) -> list[Any]:
    """The results of some work on each run of rows that is short enough to explain at once."""
    if not frame.n_rows:
        return []
    frames = score.model.schema.select(frame, score.model.known)
    size = int(_BLOCK_BYTES / (8 * score.means.size + score.row_cost(frames)))
    return [*in_order(lambda run: work(Rows(frames, run)), blocks(frame.n_rows, size), threads)]


def constants(model: Model) -> Floats:
    """(classes,): the log joints of the average row learned."""
    with model.lock:
        return model.log_prior() + Score(model).means.sum(axis=0)


def importances(model: Model) -> Floats:
    """(columns,) shares that sum to 1, or all 0 if no column tells anything.

    A tuned model measured its `spreads` on the rows that it held out. Any other has only its
    counts, from which each row is left out in turn.
    """
    with model.lock:
        measured = dict(model.notes.get("tuning", {}).get("columns", ()))
        sizes = np.array([measured.get(name, 0.0) for name in model.schema.names])
        if n_rows := model.tallied_weight:
            if not sizes.any():
                score = Score(model)
                for term, places in zip(score.counted, score.places, strict=True):
                    sizes[places] = np.sqrt(term.family.association(term.fitted, n_rows).clip(0))
            sizes *= give_evidence(model)  # the last tuning may have dropped a column
    return sizes / (sizes.sum() or 1)


def give_evidence(model: Model) -> Array:
    """(columns,): whether each moves the scores of the rows learned at all."""
    return (np.abs(Score(model).means).max(axis=1) > 1e-12) & (len(model.classes) > 1)


def spreads(model: Model, frame: Frame, weights: Floats, threads: int) -> Floats:
    """(columns,): how far each one's contributions part the classes, summed over these rows.

    Zeros for a model so wide that too few rows could be afforded.
    """
    score, shares = Score(model), model.class_weights / model.class_weights.sum()
    most = min(_MOST_CELLS // score.means.size, _MOST_ROWS)
    if most < _FEWEST_ROWS:
        return np.zeros(len(score.means))
    some = np.arange(0, frame.n_rows, math.ceil(frame.n_rows / most))

    def spread(rows: Rows) -> Floats:
        each = np.add(*score.by_column(rows))
        variances = shares @ np.square(each) - np.square(shares @ each)
        return np.sqrt(np.abs(variances)) @ weights[some[rows.run]]

    sums = sum(for_runs(spread, score, frame.take(some), threads))
    return sums * weights.sum() / weights[some].sum()
