"""Rows sorted out by a code, such as their class."""

import numpy as np

from plainbayes.base.arrays import Ints


def rows_by_code(codes: Ints) -> list[tuple[int, Ints]]:
    """Each code that occurs, with its positions."""
    order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    ends = sizes.cumsum().tolist()
    return [(c, order[ends[c] - sizes[c] : ends[c]]) for c in np.flatnonzero(sizes).tolist()]
