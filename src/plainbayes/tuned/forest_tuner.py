"""Growing extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), and judging them.

A tree is grown on some folds and judged on the others, with counts from all but the row's own.
"""

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.compiling import lean_kernel
from plainbayes.tuned.fold_counts import FoldCounts
from plainbayes.tuned.forest import ATOM, CHILD, HIGH, LOW, Forest, leaf_logs
from plainbayes.tuned.tuning_rows import TuningRows
from plainbayes.tuned.view_weights import View

N_TREES, MOST_LEAVES = 32, 1024
_MOST_CELLS = 18_000  # leaves × classes, in one tree
_TURNS = 4  # of so many trees, one is not grown on a given row
_MOST_GROWN_ON, _MOST_TRIED_ON, _TRIES = 8000, 192, 12
_STIFFNESS = _PRICE = 1.0


class ForestTuner:
    """`view` is the mean evidence of the trees that were not grown on a row."""

    def __init__(self, slots: Ints, gaps: Ints, folded: FoldCounts, seed: int) -> None:
        """`slots` is (atoms, rows). `gaps` has the slot of a number's gaps, and -1 for levels."""
        rows, random = folded.rows, np.random.default_rng(seed)
        by_row, of_row = np.ascontiguousarray(slots.T, np.int16), folded.folds.of_row
        trees, is_judge = [], np.empty((N_TREES, len(of_row)), bool)
        for tree in range(N_TREES):
            if tree % _TURNS == 0:
                turns = (random.permutation(folded.folds.n_folds + 1) % _TURNS)[of_row]
            is_judge[tree] = turns == tree % _TURNS
            grown_on = random.permutation(np.flatnonzero(~is_judge[tree]))[:_MOST_GROWN_ON]
            trees.append(_tree(by_row, gaps, rows, grown_on, random))
        self._forest = forest = _joined(trees)
        leaves = np.empty((N_TREES, len(of_row)), np.int32)
        forest.find_leaves(slots, 0, leaves)
        evidence = np.zeros((len(rows.judged), rows.n_classes), np.float32)
        for tree, own in enumerate(leaves):
            cells = own - np.int32(forest.nodes[tree, CHILD] or tree)  # a root may be a leaf
            judges = np.flatnonzero(is_judge[tree, rows.judged])
            counts = folded.at(cells, len(trees[tree]), rows.judged[judges])
            evidence[judges] += leaf_logs(counts, folded.prior)
        evidence *= np.float32(_TURNS / N_TREES)
        self.view = View(np.arange(len(evidence), dtype=np.int32), evidence, 0, _STIFFNESS, _PRICE)
        passing = forest.summed(
            np.bincount(leaves.ravel(), None, len(forest.nodes)).astype(np.float64)
        )
        inner = forest.nodes[:, CHILD] > 0
        # How often each atom is tested.
        self.uses = np.bincount(forest.nodes[inner, ATOM], passing[inner], len(slots))

    def weighted(self) -> Forest | None:
        """With the weight that the view ended at."""
        weight = float(self.view.weight) / N_TREES
        return Forest(N_TREES, self._forest.nodes, weight) if weight else None


def _tree(
    slots: Array, gaps: Ints, rows: TuningRows, some: Ints, random: np.random.Generator
) -> Ints:
    n_leaves = max(min(MOST_LEAVES, _MOST_CELLS // rows.n_classes), 2)
    nodes, spans = np.zeros((2, 2 * n_leaves, 4), np.int32)
    sums, fewest = np.zeros((2, rows.n_classes)), max(len(some) // n_leaves, 2)
    state = random.integers(1, 2**63, 1, np.uint64)
    return nodes[
        : _grow(slots, gaps, rows.labels, rows.weights, some, fewest, state, sums, spans, nodes)
    ]


def _joined(trees: list[Ints]) -> Forest:
    starts = np.cumsum([len(trees), *(len(tree) - 1 for tree in trees)])
    for tree, start in zip(trees, starts, strict=False):
        tree[tree[:, CHILD] > 0, CHILD] += start - 1
    return Forest(len(trees), np.vstack([t[:1] for t in trees] + [t[1:] for t in trees]), 0.0)


@lean_kernel
def _below(limit: int, state: Array) -> int:
    """A random whole number, from a linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(state[0] >> np.uint64(33)) * limit >> 31  # type: ignore[return-value]


@lean_kernel
def _grow(
    slots: Array, gaps: Ints, labels: Ints, weights: Floats, rows: Ints, fewest: int,
    state: Array, sums: Floats, spans: Ints, nodes: Ints,
) -> int:  # fmt: skip
    """Breadth first. A node's `spans` bound its part of `rows`. Returns the number of nodes.

    Each try cuts one atom between two random rows, and the best by Gini's impurity is kept.
    """
    n_nodes, spans[0, 1] = 1, len(rows)
    for node in range(len(nodes)):
        first, size = int(spans[node, 0]), int(spans[node, 1] - spans[node, 0])
        if node == n_nodes or n_nodes + 2 > len(nodes):
            break
        if size < fewest:
            continue
        tried_on = range(np.uint64(first), np.uint64(first + size), size // _MOST_TRIED_ON + 1)
        total = purity = 0.0
        for label in range(sums.shape[1]):
            sums[0, label] = 0
        for i in tried_on:
            sums[0, np.uint64(labels[np.uint64(rows[i])])] += weights[np.uint64(rows[i])]
        for label in range(sums.shape[1]):
            total, purity = total + sums[0, label], purity + sums[0, label] ** 2
        best, atom, low, high = purity / total * (1 + 1e-9), -1, 0, 0
        for _ in range(_TRIES if best < total else 0):
            own = _below(len(gaps), state)
            a = int(slots[rows[first + _below(size, state)], own])
            b = int(slots[rows[first + _below(size, state)], own])
            start, end = 0, min(a, b) + _below(abs(a - b), state) - (0 < a == b) * _below(2, state)
            if gaps[own] < 0:
                start = end = max(a, 0)
            elif max(a, b) == gaps[own]:
                end = gaps[own] - 1
            for label in range(sums.shape[1]):
                sums[1, label] = 0
            for i in tried_on:
                row = np.uint64(rows[i])
                is_inside = (start <= slots[row, own]) & (slots[row, own] <= end)
                sums[1, np.uint64(labels[row])] += weights[row] * is_inside
            inside = pure_inside = pure_outside = 0.0
            for label in range(sums.shape[1]):
                inside, pure_inside = inside + sums[1, label], pure_inside + sums[1, label] ** 2
                pure_outside += (sums[0, label] - sums[1, label]) ** 2
            purity = pure_inside / inside + pure_outside / (total - inside)
            if purity > best and min(inside, total - inside) > 1e-9 * total:
                best, atom, low, high = purity, own, start, end
                if 2 * inside > total and end < gaps[own] - 1:  # gaps go with the larger side
                    low, high = end + 1, gaps[own] - 1
        if atom < 0:
            continue
        middle = first
        for at in range(first, first + size):
            moved = rows[np.uint64(at)]
            rows[np.uint64(at)], rows[np.uint64(middle)] = rows[np.uint64(middle)], moved
            slot = slots[np.uint64(moved), np.uint64(atom)]
            middle += (low <= slot) & (slot <= high)
        nodes[node, ATOM], nodes[node, LOW], nodes[node, HIGH] = atom, low, high
        nodes[node, CHILD], spans[n_nodes, 0], spans[n_nodes, 1] = n_nodes, first, middle
        spans[n_nodes + 1, 0], spans[n_nodes + 1, 1] = middle, first + size
        n_nodes += 2
    return n_nodes
