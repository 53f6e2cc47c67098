"""The evidence of trees, whose leaves each count the rows that pass the same few tests."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.compiling import lean_kernel
from plainbayes.tables.lookup import Gains, Lookup
from plainbayes.tables.table import NUMBERS, Arithmetic, Share, Table
from plainbayes.tallies.count_matrix import CountMatrix
from plainbayes.tuned.table_design import ATOM as ATOM
from plainbayes.tuned.table_design import CellLayout
from plainbayes.tuned.table_design import Forest as Forest

SHRINKAGE = 0.25


def leaf_logs(counts: Array, shares: Array) -> Array:
    """The evidence of a class's count in a leaf, given its share of all the rows.

    The leaf's size would only add the same to every class, so a class that is absent has none.
    """
    return np.log(1 + counts / (SHRINKAGE * shares))


class Leaves(Table):
    """It reads a tuned table's codes, which end with a leaf of each tree.

    Each test on a row's path is credited with the change in the mean evidence of the rows that
    are left, after Saabas (2014). So over the rows learned, the changes cancel.
    """

    def __init__(
        self, forest: Forest, layout: CellLayout, cells: CountMatrix, shares: Floats
    ) -> None:
        """`shares` has each class's share of the rows, times the weight of a typical case."""
        self._forest, self._layout = forest, layout
        self._nodes = np.arange(layout.first_node, layout.n_cells)
        which, labels, counts = cells.entries(self._nodes)
        self._weights = cells.key_totals(self._nodes)
        rows, sizes = (
            np.zeros((layout.n_cells, 3), np.int32),
            np.bincount(which, None, len(self._nodes)),
        )
        rows[self._nodes, 0], rows[self._nodes, 1] = sizes.cumsum() - sizes, sizes
        logs = (forest.weight * leaf_logs(counts, shares[labels])).round(6)  # shorter in SQL
        self._lookup = Lookup(
            Gains(rows, labels, logs), np.zeros((forest.n_trees, len(shares))), True
        )

    def formula(self, on: Arithmetic, block: Array) -> Array:
        return self._lookup.formula(on, block[self._layout.first_tree :])

    def add(self, block: Ints, scores: Floats) -> None:
        self._lookup.add(block[self._layout.first_tree :], scores)

    def by_column(self, on: Arithmetic, block: Array) -> Iterator[Share]:
        leaves, (columns, _, _) = block[self._layout.first_tree :], self._paths
        # Numbers go through the kernel for all the trees at once.
        each = [on.look_up(self._credits, some) for some in ([leaves] if on is NUMBERS else leaves)]
        yield columns, on.total(each).reshape(len(columns), -1, block.shape[1])

    def summed(self, sums: Floats) -> None:
        """Add `by_column`, over the rows learned, to (columns, classes) sums."""
        (columns, places, changes), roots = self._paths, slice(self._forest.n_trees)
        weights = self._forest.summed(self._weights.copy())
        np.add.at(sums, columns[places[roots]], changes[roots] * weights[roots, None])

    @cached_property
    def _paths(self) -> tuple[Ints, Ints, Floats]:
        """The columns tested; and for each node, which was tested last and what that changed."""
        forest, layout, weights = self._forest, self._layout, self._weights
        means = forest.summed(self._lookup.evidence(self._nodes, 0) * weights[:, None])
        means /= np.maximum(forest.summed(weights.copy()), 1e-300)[:, None]
        changes = means - means[forest.parents]
        changes[: forest.n_trees] = means[: forest.n_trees]
        columns = np.array([layout.features[atom.feature].column for atom in layout.atoms])
        return *np.unique(columns[forest.nodes[forest.parents, ATOM]], return_inverse=True), changes

    def _credits(self, leaves: Ints) -> Floats:
        """(rows, columns × classes), for the leaves of one tree or summed over (trees, rows)."""
        columns, places, changes = self._paths
        nodes = np.atleast_2d(leaves - self._layout.first_node).astype(np.int32)
        credits = np.zeros((nodes.shape[1], len(columns), changes.shape[1]))
        _add_paths(nodes, self._forest.parents, places, changes, credits)
        return credits.reshape(len(credits), -1)


@lean_kernel
def _add_paths(leaves: Ints, parents: Ints, columns: Ints, changes: Floats, out: Floats) -> None:
    for tree in range(len(leaves)):
        for row in range(leaves.shape[1]):
            node, last = np.uint64(leaves[tree, row]), np.uint64(len(parents))
            while node != last:
                column = np.uint64(columns[node])
                for label in range(out.shape[2]):
                    out[row, column, label] += changes[node, label]
                node, last = np.uint64(parents[node]), node
