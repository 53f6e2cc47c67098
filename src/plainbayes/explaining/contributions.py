"""Each column's evidence in many rows, and its share of the evidence in all.

A contribution is measured from the average row learned. Otherwise a value that nearly every row has
would seem to be a reason for every answer.
"""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from plainbayes.base.arrays import Array, Floats, blocks, run_all
from plainbayes.errors import DataError
from plainbayes.limits import MOST_CONTRIBUTIONS
from plainbayes.model.model import Model
from plainbayes.model.scoring import Rows, Score
from plainbayes.values.frame import Frame

_BLOCK_BYTES = 1 << 23
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 3000, 300, 1 << 22  # for measuring `spreads`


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
            out[rows.run] = np.moveaxis(np.add(*score.by_column(rows)), -1, 0)

        for_runs(fill, score, frame, threads)
    return out


def for_runs(work: Callable[[Rows], None], score: Score, frame: Frame, threads: int) -> None:
    """Work on runs of rows that are short enough to hold the contributions of."""
    if frame.n_rows:
        frames = score.model.schema.select(frame, score.model.known)
        runs = blocks(
            frame.n_rows, int(_BLOCK_BYTES / (8 * score.means.size + score.row_cost(frames)))
        )
        run_all(lambda run: work(Rows(frames, run)), runs, threads)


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
        names, n_rows = model.schema.names, model.tallied_weight
        sizes = np.zeros(len(names))
        if measured := dict(model.notes.get("tuning", {}).get("columns", ())):
            sizes[:] = [measured.get(name, 0.0) for name in names]
        if not sizes.any() and n_rows:
            score = Score(model)
            for term, places in zip(score.counted, score.places, strict=True):
                sizes[places] = np.sqrt(term.family.association(term.fitted, n_rows).clip(0))
        if n_rows:
            sizes *= give_evidence(model)  # the last tuning may have dropped a column
    return sizes / (sizes.sum() or 1)


def give_evidence(model: Model) -> Array:
    """(columns,): whether each moves the scores of the rows learned at all."""
    return np.abs(Score(model).means).max(axis=1) * (len(model.classes) > 1) > 1e-12


def ranking(model: Model) -> list[tuple[Hashable, float]]:
    """The columns that have a share, largest first."""
    shares, names = importances(model), model.schema.names
    order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    return [(names[j], float(shares[j])) for j in order.tolist()]


def spreads(model: Model, frame: Frame, weights: Floats, threads: int) -> Floats:
    """(columns,): how far each one's contributions part the classes, summed over these rows.

    Zeros for a model so wide that too few rows could be afforded.
    """
    shares = model.class_weights / model.class_weights.sum()
    n_columns = len(model.schema.names)
    if (most := min(_MOST_CELLS * 8 // (n_columns * len(shares)), _MOST_ROWS)) < _FEWEST_ROWS:
        return np.zeros(n_columns)
    rows, sums = np.arange(0, frame.n_rows, -(-frame.n_rows // most)), np.zeros(n_columns)
    for some in np.array_split(rows, len(rows) * n_columns * len(shares) // _MOST_CELLS + 1):
        each = contributions(model, frame.take(some), threads).reshape(-1, len(shares))
        variances = np.abs(np.square(each) @ shares - np.square(each @ shares))
        sums += weights[some] @ np.sqrt(variances).reshape(len(some), -1)
    return sums * weights.sum() / weights[rows].sum()
