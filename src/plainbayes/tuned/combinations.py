"""The search for columns that say more together than apart."""

import math
from bisect import bisect_left
from collections import Counter
from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints, blocks, in_order, run_all
from plainbayes.compiling import summing_kernel
from plainbayes.tuned.cell_ratios import ratio, shares_given
from plainbayes.tuned.fold_counts import FoldCounts
from plainbayes.tuned.table_design import MOST_CELLS, Atom, Feature
from plainbayes.tuned.tuning_rows import TuningRows
from plainbayes.tuned.view_weights import View, Weights, margins_and_rivals, softplus, thinned

SHRINKAGE = 0.6
_SLOT_COUNTS, _MOST_LEVEL_SLOTS = (2, 4, 8, 16), 40
_MOST_ROUNDS, _ADDED_EACH_ROUND, _MOST_COMBINATIONS = 8, 12, 200
_LEAST_GAIN = 0.004  # of the cost, in a round
_PRICE = _STIFFNESS = 2.0
_MOST_RESIDUALS, _WORK_EACH_ROUND = 12_000, 1.2e7  # the second is candidates × residuals

Atoms = tuple[Atom, ...]


def bin_atoms(index: int, feature: Feature, counts: Floats) -> list[Atom]:
    """A number in a few slots of about equal weight, at several degrees of coarseness."""
    mass, spare = counts.sum(axis=1)[:-1], bool(counts[-1].any())
    halvings = _halvings(mass, max(_SLOT_COUNTS) - 1)
    every = dict.fromkeys(tuple(sorted(halvings[: n_slots - 1])) for n_slots in _SLOT_COUNTS)
    return [
        Atom(index, starts, spare, len(starts) + 1 + spare) for starts in every if starts or spare
    ]


def _halvings(mass: Floats, most: int) -> list[int]:
    """Where the heaviest run of bins that can be halved is halved, again and again."""
    before, starts = [0.0, *np.cumsum(mass).tolist()], list[int]()
    runs = [(0.0, 0, len(mass))]  # a heap, by minus their weight
    while runs and len(starts) < most:
        _, first, stop = heappop(runs)
        if stop - first > 1:
            half = (before[first] + before[stop]) / 2
            start = bisect_left(before, half, first + 1, stop - 1)
            start -= start > first + 1 and half - before[start - 1] <= before[start] - half
            starts.append(start)
            heappush(runs, (before[first] - before[start], first, start))
            heappush(runs, (before[start] - before[stop], start, stop))
    return starts


def level_atom(index: int, fingerprints: Ints, counts: Floats) -> tuple[Atom, Ints]:
    """The commonest levels, each in a slot of its own; and the slot of every level."""
    mass = counts.sum(axis=1)
    common = np.lexsort((fingerprints, -mass))[:_MOST_LEVEL_SLOTS]
    common = common[mass[common] >= 3]
    spare = bool(len(common) < np.count_nonzero(mass))
    slots = np.full(len(fingerprints), len(common) if spare else -1)
    slots[common] = np.arange(len(common))
    return Atom(index, tuple(fingerprints[common].tolist()), spare, len(common) + spare), slots


class _Residuals(NamedTuple):
    """The (row, class) pairs that the model is least sure of, with their slopes and curvatures."""

    rows: Ints
    labels: Ints
    slopes: Array
    curvatures: Array


class _Ranking(NamedTuple):
    """Candidates, best first: a side crossed with an atom, the loss it promises to save, and how
    many standard errors that is."""

    pairs: Ints
    gains: Floats
    z_scores: Floats


class Search:
    """Round by round: rank combinations by the residuals, add the best, and refit the weights.

    A *side* is an atom, or a combination that was added. A candidate crosses a side with an atom.
    """

    def __init__(self, slots: dict[Atom, Ints], folded: FoldCounts, threads: int) -> None:
        """`slots` gives each distinct row's slot in each atom, the most telling atoms first."""
        self._sides: list[Atoms] = [(atom,) for atom in slots if atom.size > 1]
        self._cells = [slots[atom] for (atom,) in self._sides]
        self._features = np.array([atom.feature for (atom,) in self._sides], int)
        self._folded, self._threads = folded, threads
        self.views: dict[Atoms, list[View]] = {}  # of the joint table, and of the interplay
        self._tried: set[frozenset[Atom]] = set()
        self._speakers = _speakers(folded.rows)

    def run(self, weights: Weights, cost: float) -> None:
        """Add views to `weights` for as long as they pay."""
        fresh = np.column_stack(np.tril_indices(len(self._sides), -1))
        fresh = fresh[self._features[fresh[:, 0]] != self._features[fresh[:, 1]]]
        waiting = fresh[:0]
        for round_ in range(_MOST_ROUNDS):
            residuals = self._residuals(weights)
            room = int(_WORK_EACH_ROUND * (1 if round_ else 2) / (len(residuals.rows) + 200))
            waiting = waiting[: max(room - len(fresh), room // 3)]
            ranking = self._ranked(np.vstack([waiting, fresh])[:room], residuals)
            added = self._add_best(ranking, cost)
            if not added:
                return
            for (side, _), views in zip(
                added, in_order(self._views, added, self._threads), strict=True
            ):
                self.views[self._sides[side]] = views
                weights.views += views
            before, cost = cost, weights.fit(steps=3, tolerance=0.004)
            idle = {view for views in self.views.values() for view in views if not view.weight}
            weights.views = [view for view in weights.views if view not in idle]
            in_use = self.views = {
                atoms: own for atoms, own in self.views.items() if not idle.issuperset(own)
            }
            if before - cost < _LEAST_GAIN * before or len(in_use) > _MOST_COMBINATIONS:
                return
            if cost < 0.002 * weights.n_cases:
                return
            fresh = self._extensions([side for side, _ in added if self._sides[side] in in_use])
            waiting = ranking.pairs[ranking.z_scores > 1]

    def _extensions(self, sides: list[int]) -> Ints:
        pairs = [
            (side, atom)
            for atom, feature in enumerate(self._features.tolist())
            for side in sides
            if not any(member.feature == feature for member in self._sides[side])
        ]
        return np.array(pairs, int).reshape(-1, 2)

    def _add_best(self, ranking: _Ranking, cost: float) -> list[tuple[int, int]]:
        """The best few, but none that mostly repeats a better one: (its new side, its atom)."""
        added: list[tuple[int, int]] = []
        column_sets, uses = set(), Counter[int]()
        # Near the highest z that luck gives among so many candidates, which are much alike.
        sure = ranking.z_scores > max(3, math.sqrt(2 * math.log(len(ranking.pairs) + 1)) - 0.6)
        for (side, atom), gain in zip(
            ranking.pairs[sure].tolist(), ranking.gains[sure], strict=True
        ):
            if len(added) >= _ADDED_EACH_ROUND * (2 if gain > 0.004 * cost + 10 else 1):
                break
            atoms = self._sides[side] + self._sides[atom]
            columns = frozenset(member.feature for member in atoms)
            if (
                frozenset(atoms) in self._tried
                or columns in column_sets
                or max(uses[side], uses[atom]) >= 4
            ):
                continue
            self._tried.add(frozenset(atoms))
            column_sets.add(columns)
            uses.update([side, atom])
            added.append((len(self._sides), atom))
            self._sides.append(atoms)
            self._cells.append(self._cells[side] * np.int32(atoms[-1].size) + self._cells[atom])
        return added

    def _residuals(self, weights: Weights) -> _Residuals:
        margins, chances = margins_and_rivals(weights.scores, weights.labels)
        doubt, everyone = np.exp(-softplus(margins)), np.arange(len(margins))
        if chances.shape[1] == 2:  # the second class mirrors the first
            rows, labels = everyone, np.zeros(len(margins), np.int64)
            slopes = np.where(weights.labels == 0, doubt, -doubt)
        else:
            chances *= -doubt[:, None]
            chances[everyone, weights.labels] = doubt
            rows, labels = np.nonzero(np.abs(chances) > min(0.003, 0.1 * doubt.mean()))
            slopes = chances[rows, labels]
        speaks = self._speakers[rows] > 0
        rows, labels, slopes = rows[speaks], labels[speaks], slopes[speaks]
        size, scale = np.abs(slopes), self._speakers[rows]
        if len(rows) > _MOST_RESIDUALS:
            kept, stands_for = thinned(size + 1e-9, _MOST_RESIDUALS)
            rows, labels, slopes, size = rows[kept], labels[kept], slopes[kept], size[kept]
            scale = scale[kept] * stands_for / (size + 1e-9)
        numbers = np.array([scale * slopes, scale * size * (1 - size)], np.float32)
        return _Residuals(rows, labels.astype(np.int32), *numbers)

    def _ranked(self, candidates: Ints, residuals: _Residuals) -> _Ranking:
        sizes = np.array([_size(side) for side in self._sides], int)
        most = min(MOST_CELLS, (1 << 18) // self._folded.rows.n_classes)
        candidates = candidates[sizes[candidates].prod(axis=1) <= most]
        if not len(candidates) or not len(residuals.rows):
            return _Ranking(candidates[:0], np.zeros(0), np.zeros(0))
        sides, which = np.unique(candidates, return_inverse=True)
        rows = self._folded.rows.judged[residuals.rows]
        cells = np.array([self._cells[side][rows] for side in sides], np.int32)
        pairs = np.column_stack([which, sizes[candidates[:, 1]], sizes[candidates].prod(axis=1)])
        out, n_classes = np.empty((len(pairs), 2)), int(residuals.labels.max()) + 1

        def score(share: slice) -> None:
            sums = np.zeros(max(pairs[share, 3].max() * n_classes, len(rows)), np.complex64)
            where, found = np.empty(len(rows), np.uint32), np.empty(len(rows), np.complex64)
            _promise(cells, pairs[share], n_classes, *residuals[1:], where, found, sums, out[share])

        run_all(score, blocks(len(pairs), 1_000_000 // len(rows) + 1), self._threads)
        if n_classes > 1:  # a row's own class and its rival tell the same story twice
            out[:, 1] /= math.sqrt(2)
        order = np.argsort(-out[:, 0], kind="stable")
        return _Ranking(candidates[order], *out[order].T)

    def _views(self, added: tuple[int, int]) -> list[View]:
        folded, atoms, cells = self._folded, self._sides[added[0]], self._cells[added[0]]
        size, width = _size(atoms), atoms[-1].size
        codes, *_ = lines = folded.lines(cells, size)
        seen = folded.by_line(cells, size, lines)
        left = folded.by_line(cells // width, size // width, lines)
        right = folded.by_line(self._cells[added[1]], width, lines)
        expected = shares_given(left, right, folded.prior, SHRINKAGE)
        return [
            View(codes, np.log(ratio(seen, folded.prior, SHRINKAGE, shares)), 0, _STIFFNESS, _PRICE)
            for shares in (None, expected)
        ]


def _speakers(rows: TuningRows) -> Floats:
    """The judged rows' weights, with each case's given to as few rows as it is worth.

    Near copies would otherwise vouch for one another in any large table.
    """
    cases, weights = rows.cases[rows.judged], rows.weights[rows.judged]
    if rows.rows_per_case == 1 or not len(cases):
        return weights
    order = np.argsort(cases, kind="stable")
    turn = np.empty(len(cases))
    turn[order] = np.arange(len(cases)) - np.searchsorted(cases[order], cases[order])
    most = max(round(len(cases) / len(np.unique(cases)) / rows.rows_per_case), 1)
    spoken = weights * (turn < most)
    return spoken * np.bincount(cases, weights)[cases] / np.bincount(cases, spoken)[cases]


def _size(atoms: Atoms) -> int:
    return math.prod(atom.size for atom in atoms)


@summing_kernel
def _promise(
    cells: Ints, pairs: Ints, n_classes: int,
    labels: Ints, slopes: Array, curvatures: Array,
    where: Array, found: Array, sums: Array, out: Floats,
) -> None:  # fmt: skip
    """For each pair: move each entry as the others in its cell advise, and see what that gains.

    A cell's slope and curvature are summed as one complex number. Scattered reads and writes have
    loops of their own, so that the arithmetic is vectorised.
    """
    for pair in range(len(pairs)):
        left, right = np.uint64(pairs[pair, 0]), np.uint64(pairs[pair, 1])
        width, size = np.int32(pairs[pair, 2]), np.int32(pairs[pair, 3])
        # Additions to one cell wait for each other, so a small table is summed in four copies.
        shift = np.int32(2 * (16 * size * n_classes < len(labels)))
        last, n_cells = np.int32((1 << shift) - 1), size * n_classes << shift
        for i in range(len(labels)):
            own = np.int32(labels[i] * size + cells[left, i] * width + cells[right, i])
            where[i] = np.int32(own << shift) | np.int32(i) & last
        for i in range(len(labels)):
            sums[where[i]] += complex(slopes[i], curvatures[i])
        for at in range(0, n_cells if shift else 0, 4):
            total = sums[at] + sums[at + 1] + sums[at + 2] + sums[at + 3]
            sums[at] = sums[at + 1] = sums[at + 2] = sums[at + 3] = total
        for i in range(len(labels)):
            found[i] = sums[where[i]]
        gain = bend = noise = np.float32(0)
        for i in range(len(labels)):
            others = found[i].imag - curvatures[i] + np.float32(1)
            move = (found[i].real - slopes[i]) / others
            gain += slopes[i] * move
            bend += curvatures[i] * move * move
            noise += (slopes[i] * move) * (slopes[i] * move)
        if n_cells < 8 * len(labels):
            for swept in range(n_cells):
                sums[swept] = 0
        else:
            for i in range(len(labels)):
                sums[where[i]] = 0
        out[pair, 0] = (gain > 0) * gain * gain / (np.maximum(2 * bend, gain) + 1e-9)
        out[pair, 1] = gain / math.sqrt(2 * noise + 1e-9)
