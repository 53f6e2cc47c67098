"""A linear table whose sum is damped by the length of the document."""

import numpy as np

from plainbayes.arrays import Floats, Ints
from plainbayes.columns.bags import Bags
from plainbayes.compiling import lean_kernel
from plainbayes.tables.linear import Amounts, Linear
from plainbayes.tables.table import Table


def damping(n_known: Floats, power: float) -> Floats:
    """The words of a long document repeat one another, so each counts for less."""
    return (n_known + 1) ** -power


class Scaled(Table):
    """(counted + weighted) × damping. A word is known if `counted` has cells for it."""

    def __init__(
        self, counted: Linear, weighted: Linear, power: float, shares: Floats, any_apart: bool
    ) -> None:
        self.counted, self.weighted, self.power = counted, weighted, power
        self.shares = shares  # what `counted` was built with
        self.any_apart = any_apart  # whether `weighted` holds anything

    def add(self, block: Amounts, scores: Floats) -> None:
        sums = np.zeros(scores.shape)
        self.counted.add(block, sums)
        if self.any_apart:
            self.weighted.add(block, sums)
        sums *= self.dampings(block.present)[:, None]
        scores += sums

    def evidence(self, keys: Ints) -> Floats:
        """(keys, classes), before damping."""
        return self.counted.evidence(keys) + self.weighted.evidence(keys)

    def dampings(self, bags: Bags | Floats) -> Floats:
        """Each row's damping."""
        assert isinstance(bags, Bags)
        n_known = np.empty(len(bags.bounds) - 1)
        _count_known(bags.bounds, bags.keys, self.counted.gains.rows, n_known)
        return damping(n_known, self.power)


@lean_kernel
def _count_known(bounds: Ints, keys: Ints, rows: Ints, n_known: Floats) -> None:
    for row in range(len(n_known)):
        known = 0
        for token in range(bounds[row], bounds[row + 1]):
            key = keys[np.uint64(token)]
            known += (key >= 0) & (rows[np.uint64(max(key, 0)), 1] > 0)
        n_known[row] = known
