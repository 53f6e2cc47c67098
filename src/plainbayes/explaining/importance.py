"""Each column's share of the evidence, judged on rows that had no part in that evidence."""

from collections.abc import Hashable

import numpy as np

from plainbayes.base.arrays import Array, Floats
from plainbayes.explaining.contributions import centres, contributions, places
from plainbayes.model.model import Model
from plainbayes.values.frame import Frame

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 3000, 300, 1 << 22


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
            for part, fitted, own in zip(model.parts, model.fitted(), places(model), strict=True):
                sizes[own] = np.sqrt(part.family.association(fitted, n_rows).clip(0))
        if n_rows:
            sizes *= give_evidence(model)  # the last tuning may have dropped a column
    return sizes / (sizes.sum() or 1)


def give_evidence(model: Model) -> Array:
    """(columns,): whether each moves the scores of the rows learned at all."""
    return np.abs(centres(model)).max(axis=1) * (len(model.classes) > 1) > 1e-12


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
