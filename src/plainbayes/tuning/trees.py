"""Growing extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), and judging them.

A tree is grown on some folds and judged on the others, with counts from all but the row's own.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.compiling import inline, kernel, lean_kernel
from plainbayes.tuned.table_design import ATOM, CHILD, HIGH, LOW, Atom, Forest
from plainbayes.tuned.table_estimate import leaf_logs
from plainbayes.tuning.columns import ColumnViews, CutFeature
from plainbayes.tuning.combinations import level_atom
from plainbayes.tuning.folds import TuningRows
from plainbayes.tuning.weights import Proposal, Proposer, View, Weights, dense_view

_N_TREES = 32
_MOST_LEAVES = 1024
_MOST_CELLS = 18_000  # leaves × classes, in one tree
_TURNS = 4  # of so many trees, one is not grown on a given row
_MOST_GROWN_ON = 8000  # rows, for a tree
_MOST_TRIED_ON = 192  # rows, for a test
_TRIES = 12  # random tests at each node
_LEAST_GAIN = 0.006  # of the cost
# Where many rows repeat others, more repeats may come, and trees remember them. The folds cannot
# show that, since copies share one. So the trees get a least weight, and the rest is fitted to it.
_LEAST_FOR_COPIES = 0.7


class _Ground(NamedTuple):
    """What the trees are grown on, and room to work in."""

    slots: Array  # (rows, atoms)
    gaps: Ints  # the slot of each number's missing values; -1 for levels
    labels: Array
    weights: Floats
    sums: Floats  # (2, classes): the weight of a node's rows, and of those that pass a test
    random_state: Array
    asked: Floats  # how many rows each atom was tested on


class TreeViews(Proposer):
    """One view: the mean evidence of a row's leaves, in the trees that were not grown on it."""

    _view: View | None = None

    def __init__(self, columns: ColumnViews) -> None:
        self._columns = columns

    def propose(self, weights: Weights) -> Iterator[Proposal]:
        columns = self._columns
        rows = columns.rows
        counts = columns.counts
        telling = columns.telling
        has_fine = any(cut.is_fine for cut in telling)
        if len(telling) < 2 or not has_fine or not columns.suits_trees(weights):
            return
        self._tested, by_atom = zip(*map(self._atom, telling), strict=True)
        slots = np.array(by_atom)
        gaps = np.array([-1 if cut.is_level else len(cut.mass) - 1 for cut in telling])
        self._forest, judges, asked = _grown(slots, gaps, rows)
        leaves = np.empty((_N_TREES, len(rows.labels)), np.int32)
        self._forest.find_leaves(slots, 0, leaves)
        evidence = np.zeros_like(weights.scores)
        for cells, some in zip(leaves, judges, strict=True):
            cells -= cells.min()
            lines = counts.lines(cells, rows.judged[some])
            logs = leaf_logs(counts.taught(cells, lines), counts.prior)
            evidence[some] += logs.take(lines.codes, axis=0)
        subject = tuple(zip([cut.column.name for cut in telling], asked, strict=True))
        self._view = view = dense_view(subject, evidence * (_TURNS / _N_TREES), price=1)
        if rows.recurs:
            view.least = _LEAST_FOR_COPIES
            yield Proposal([view], steps=8)
        else:
            yield Proposal([view], steps=5, least_gain=_LEAST_GAIN)

    def finish(self) -> dict[str, Any]:
        if not self._view or not self._view.weight:
            return {}
        forest = replace(self._forest, weight=self._view.weight / _N_TREES)
        return {"tested": self._tested, "forest": forest}

    def _atom(self, cut: CutFeature) -> tuple[Atom, Ints]:
        if cut.is_level:
            return level_atom(cut, self._columns.table)
        n_bins = len(cut.mass)
        return Atom(cut.index, tuple(range(1, n_bins - 1)), True, n_bins), cut.cells


def _grown(slots: Ints, gaps: Ints, rows: TuningRows) -> tuple[Forest, list[Ints], Floats]:
    """The forest, the judged rows that each tree never saw, and each atom's share of the tests."""
    ground = _Ground(
        slots=np.ascontiguousarray(slots.T, np.int16),
        gaps=gaps,
        labels=rows.labels.astype(np.uint32),
        weights=rows.weights,
        sums=np.zeros((2, rows.n_classes)),
        random_state=np.zeros(1, np.uint64),
        asked=np.zeros(len(slots)),
    )
    n_leaves = max(min(_MOST_LEAVES, _MOST_CELLS // rows.n_classes), 2)
    nodes = np.zeros((2 * n_leaves * _N_TREES, 4), np.int32)
    n_nodes = _N_TREES
    random = np.random.default_rng(rows.seed)
    judges = []
    for tree in range(_N_TREES):
        if tree % _TURNS == 0:
            turns = (random.permutation(rows.folds.n_folds + 1) % _TURNS)[rows.folds.of_row]
        is_judge = turns == tree % _TURNS
        judges.append(np.flatnonzero(is_judge[rows.judged]))
        grown_on = random.permutation(np.flatnonzero(~is_judge))[:_MOST_GROWN_ON]
        ground.random_state[0] = random.integers(1, 2**63)
        n_nodes = _grow(ground, grown_on.astype(np.uint32), n_leaves, tree, nodes, n_nodes)
    forest = Forest(_N_TREES, nodes[:n_nodes].copy(), 0.0)
    return forest, judges, ground.asked / max(ground.asked.sum(), 1)


@kernel
def _grow(ground: _Ground, rows: Array, n_leaves: int, root: int, nodes: Ints, n_nodes: int) -> int:
    """Grow a tree breadth first, after the `n_nodes` in use. Returns how many are then in use."""
    fewest = max(len(rows) // n_leaves, 2)
    queue = [(root, 0, len(rows))]  # a node, and the bounds of its part of the rows
    for node, first, stop in queue:
        if len(queue) + 2 > 2 * n_leaves:
            break
        if stop - first < fewest:
            continue
        atom, low, high = _best_test(ground, rows[first:stop])
        if atom < 0:
            continue
        middle = first
        for at in range(first, stop):
            row = rows[at]
            rows[at] = rows[middle]
            rows[middle] = row
            middle += _passes(ground.slots[row, atom], low, high)
        ground.asked[atom] += stop - first
        nodes[node, ATOM] = atom
        nodes[node, LOW] = low
        nodes[node, HIGH] = high
        nodes[node, CHILD] = n_nodes
        queue.append((n_nodes, first, middle))
        queue.append((n_nodes + 1, middle, stop))
        n_nodes += 2
    return n_nodes


@lean_kernel
def _best_test(ground: _Ground, rows: Array) -> tuple[int, int, int]:
    """Of some random tests, the (atom, low, high) that is best by Gini's impurity; or atom -1.

    Each cuts a number between two random rows, or asks for the level of one.
    """
    slots, gaps, labels, weights, (whole, passed), state, _ = ground
    tried_on = rows[:: len(rows) // _MOST_TRIED_ON + 1]
    whole[:] = 0
    for row in tried_on:
        whole[labels[row]] += weights[row]
    total = squares = 0.0
    for weight in whole:
        total += weight
        squares += weight**2
    best_purity = squares / total * (1 + 1e-9)
    best = -1, 0, 0
    for _ in range(_TRIES if best_purity < total else 0):
        atom = _random_below(len(gaps), state)
        a = slots[rows[_random_below(len(rows), state)], atom]
        b = slots[rows[_random_below(len(rows), state)], atom]
        low = 0
        high = min(a, b) + _random_below(abs(a - b), state) - (0 < a == b) * _random_below(2, state)
        last_bin = gaps[atom] - 1
        if gaps[atom] < 0:
            low = high = a
        elif max(a, b) > last_bin:
            high = last_bin
        passed[:] = 0
        for row in tried_on:
            passed[labels[row]] += weights[row] * _passes(slots[row, atom], low, high)
        inside = squares_inside = squares_outside = 0.0
        for label, weight in enumerate(passed):
            inside += weight
            squares_inside += weight**2
            squares_outside += (whole[label] - weight) ** 2
        purity = squares_inside / inside + squares_outside / (total - inside)
        if purity > best_purity and min(inside, total - inside) > 1e-9 * total:
            if 2 * inside > total and high < last_bin:  # missing values go with the larger side
                low = high + 1
                high = last_bin
            best_purity = purity
            best = atom, low, high
    return best


@inline
def _passes(slot: int, low: int, high: int) -> bool:
    return (low <= slot) & (slot <= high)


@lean_kernel
def _random_below(limit: int, state: Array) -> Any:
    """A random whole number, from a linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(state[0] >> np.uint64(33)) * limit >> 31
