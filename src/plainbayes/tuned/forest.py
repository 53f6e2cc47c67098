"""Trees whose leaves are cells: each counts the rows that pass the same few tests."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints, frozen
from plainbayes.base.storage import require
from plainbayes.compiling import lean_kernel
from plainbayes.tables.lookup import Lookup
from plainbayes.tables.table import Gains
from plainbayes.tallies.count_matrix import CountMatrix
from plainbayes.tuned.array_options import ArrayOptions

# A node tests whether an atom's slot lies in LOW..HIGH. If so the row goes on to the node CHILD,
# and otherwise to the one after that. A leaf's CHILD is 0.
ATOM, LOW, HIGH, CHILD = range(4)
SHRINKAGE = 0.25
_TILE_ROWS = 512


@dataclass(frozen=True, eq=False)
class Forest(ArrayOptions):
    """`nodes` is (nodes, 4), with the roots first and every parent before its children."""

    n_trees: int
    nodes: Ints
    weight: float  # of each tree

    def check(self, n_atoms: int) -> None:
        """Raise ValueError unless every walk ends in a leaf, since it may come from a file."""
        nodes, n_trees = self.nodes, self.n_trees
        require(nodes.dtype == np.int32 and nodes.shape[1:] == (4,), "forest")
        inner = np.flatnonzero(nodes[:, CHILD])
        children = nodes[inner, CHILD]
        require(type(n_trees) is int and n_trees > 0 and 0 <= self.weight < 1e9, "forest")
        require(len(nodes) == n_trees + 2 * len(inner), "forest")
        require(((nodes[:, ATOM] >= 0) & (nodes[:, ATOM] < n_atoms)).all(), "forest")
        require((nodes[inner, LOW] >= 0).all() and (children > inner).all(), "forest")
        require(np.array_equal(np.sort(children), np.arange(n_trees, len(nodes), 2)), "forest")

    def with_leaves(self, gains: Gains, keys: Ints, cells: CountMatrix, shares: Floats) -> Gains:
        """Other cells' dense gains, and those of the leaves that have these keys."""
        which, labels, counts = cells.entries(keys)
        sizes = np.bincount(which, minlength=len(keys))
        gains.rows[keys, 0], gains.rows[keys, 1] = len(gains.values) + sizes.cumsum() - sizes, sizes
        logs = (self.weight * leaf_logs(counts, shares[labels])).round(6)  # shorter in SQL
        return Gains(
            gains.rows,
            np.concatenate([np.zeros(len(gains.values), np.int32), labels]),
            np.concatenate([gains.values, logs]),
        )

    def find_leaves(self, slots: Ints, first_cell: int, out: Ints) -> None:
        """Fill (trees, rows) with cells, from the (atoms, rows) slots."""
        _walk(frozen(self.nodes), slots, first_cell, np.empty(_TILE_ROWS, np.uint32), out)

    @cached_property
    def parents(self) -> Ints:
        """Each node's; a root is its own."""
        parents, inner = np.arange(len(self.nodes)), np.flatnonzero(self.nodes[:, CHILD])
        parents[self.nodes[inner, CHILD]] = parents[self.nodes[inner, CHILD] + 1] = inner
        return parents

    @cached_property
    def generations(self) -> list[Ints]:
        """The nodes at each depth."""
        found: list[Ints] = [np.arange(self.n_trees)]
        while len(first := (own := self.nodes[found[-1], CHILD])[own > 0]):
            found.append(np.concatenate([first, first + 1]))
        return found

    def summed(self, values: Floats) -> Floats:
        """Give each node the sum of its leaves' values, in place."""
        for own in reversed(self.generations):
            inner = own[self.nodes[own, CHILD] > 0]
            first = self.nodes[inner, CHILD]
            values[inner] = values[first] + values[first + 1]
        return values


def leaf_logs(counts: Array, shares: Array) -> Array:
    """The evidence of a class's count in a leaf, given its share of all the rows.

    The leaf's size would only add the same to every class, so a class that is absent has none.
    """
    return np.log(1 + counts / (SHRINKAGE * shares))


class Credit:
    """Each test on a row's path is credited with the change in the mean evidence of the rows that
    are left, after Saabas (2014). So over the rows learned, the changes cancel."""

    def __init__(
        self, forest: Forest, first_cell: int, columns: Ints, table: Lookup, rows: Floats
    ) -> None:
        """`columns` has each atom's; `rows` has the weight that was counted in each node."""
        self._first_cell = first_cell
        logs = table.evidence(first_cell + np.arange(len(rows)), np.zeros(len(rows), int))
        means = forest.summed(logs * rows[:, None])
        self._root_sums = means[: forest.n_trees].copy()
        means /= np.maximum(forest.summed(rows.copy()), 1e-300)[:, None]
        self._parents, self._changes = forest.parents, means - means[forest.parents]
        self._changes[: forest.n_trees] = means[: forest.n_trees]
        self._columns = columns[forest.nodes[forest.parents, ATOM]]

    def add_by_column(self, block: Ints, out: Floats) -> None:
        """From codes that end with the trees' leaves, to (rows, columns, classes)."""
        leaves = block[-len(self._root_sums) :] - np.int32(self._first_cell)
        _add_paths(leaves, self._parents, self._columns, self._changes, out)

    def of_leaves(self, keys: Ints, n_columns: int) -> Floats:
        """(leaves, columns, classes), for the leaves of one tree."""
        out = np.zeros((len(keys), n_columns, self._changes.shape[1]))
        leaves = (keys[None] - self._first_cell).astype(np.int32)
        _add_paths(leaves, self._parents, self._columns, self._changes, out)
        return out

    def add_learned(self, out: Floats) -> None:
        """The same, summed over the rows learned, to (columns, classes)."""
        np.add.at(out, self._columns[: len(self._root_sums)], self._root_sums)


@lean_kernel
def _walk(nodes: Ints, slots: Ints, first_cell: int, going: Array, out: Ints) -> None:
    """A step for many rows at a time, with no branch to guess and loads that overlap."""
    for tree in range(len(out)):
        for top in range(0, out.shape[1], len(going)):
            n_rows = min(len(going), out.shape[1] - top)
            for i in range(n_rows):
                going[i], out[tree, np.uint64(top + i)] = top + i, tree
            n_going = np.uint64(n_rows if nodes[tree, CHILD] else 0)
            while n_going:
                n_before, n_going = n_going, np.uint64(0)
                for j in range(n_before):
                    row = going[j]
                    node = np.uint32(out[tree, row])
                    slot = slots[np.uint32(nodes[node, ATOM]), row]
                    outside = (slot < nodes[node, LOW]) | (slot > nodes[node, HIGH])
                    node = np.uint32(nodes[node, CHILD] + outside)
                    out[tree, row], going[n_going] = node, row
                    n_going += np.uint64(nodes[node, CHILD] > 0)
        for i in range(out.shape[1]):
            out[tree, i] += first_cell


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
