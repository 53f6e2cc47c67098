"""The search for columns that say more together than apart.

An *atom* is a feature made coarse: a few slots, each of some bins or of one level. A *side* is an
atom, or a combination that was added. A *candidate* crosses a side with an atom.
"""

import math
from bisect import insort
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints, in_order
from plainbayes.compiling import kernel
from plainbayes.tuned.table_design import MOST_CELLS, Atom, Combination, bin_slots
from plainbayes.tuned.table_estimate import crossed_logs
from plainbayes.tuning.columns import ColumnViews, CutFeature, TableColumns
from plainbayes.tuning.folds import TuningRows
from plainbayes.tuning.weights import Proposal, Proposer, View, Weights, thinned

_SHRINKAGE = 0.6
_SLOT_COUNTS = (2, 4, 8, 16)  # a number has an atom for each
_MOST_LEVEL_SLOTS = 40
_MOST_ROUNDS = 8
_ADDED_EACH_ROUND = 12
_MOST_COMBINATIONS = 200
_LEAST_GAIN = 0.004  # of the cost, in a round
_MOST_SUMS = 1 << 18  # cells × classes, in a combination
_MOST_RESIDUALS = 12_000
_WORK_EACH_ROUND = 1.2e7  # candidates × residuals


class Side(NamedTuple):
    """Atoms crossed, and each row's cell among all the mixtures of their slots."""

    atoms: tuple[Atom, ...]
    cells: Ints
    size: int
    features: frozenset[int]


class Residuals(NamedTuple):
    """The (row, class) pairs that the model is least sure of, with their slopes and curvatures."""

    rows: Ints
    labels: Ints
    slopes: Array
    curvatures: Array


class CombinationViews(Proposer):
    """Round by round, ranks the candidates by the residuals, and proposes the best."""

    def __init__(self, columns: ColumnViews) -> None:
        self._columns = columns
        self._sides: list[Side] = []
        self._tried: set[frozenset[Atom]] = set()
        self._kept: dict[int, list[View]] = {}  # by side: views of its table, and of its interplay

    def propose(self, weights: Weights) -> Iterator[Proposal]:
        rows = self._columns.rows
        sides = self._sides
        features = []  # of the atoms, which are the first sides
        for atom, slots in self._atoms(weights):
            if atom.size > 1:
                sides.append(Side((atom,), slots, atom.size, frozenset([atom.feature])))
                features.append(atom.feature)
        fresh = np.argwhere(np.tril(np.not_equal.outer(features, features)))
        waiting = fresh[:0]
        for round_ in range(_MOST_ROUNDS if len(fresh) else 0):
            residuals = _residuals(weights, rows)
            room = int(_WORK_EACH_ROUND * (1 if round_ else 2) / (len(residuals.rows) + 200))
            waiting = waiting[: max(room - len(fresh), room // 3)]
            candidates, gains, z_scores = self._ranked(
                np.vstack([waiting, fresh])[:room], residuals
            )
            # Near the highest z that luck gives among so many candidates, which are much alike.
            sure = z_scores > max(3, math.sqrt(2 * math.log(len(candidates) + 1)) - 0.6)
            before = weights.cost
            added = {}
            best = self._best(candidates[sure], gains[sure], before)
            for side, views in in_order(self._crossed, best, rows.threads):
                added[len(sides)] = views
                sides.append(side)
            if not added:
                return
            yield Proposal([view for views in added.values() for view in views], steps=3)
            self._keep(self._kept | added, weights)
            if (
                before - weights.cost < _LEAST_GAIN * before
                or len(self._kept) > _MOST_COMBINATIONS
                or weights.cost < 0.002 * weights.n_cases
            ):
                return
            extensions = [
                (side, atom)
                for atom, feature in enumerate(features)
                for side in added
                if side in self._kept and feature not in sides[side].features
            ]
            fresh = np.array(extensions, int).reshape(-1, 2)
            waiting = candidates[z_scores > 1]

    def finish(self) -> dict[str, Any]:
        return {
            "combinations": [
                Combination(self._sides[side].atoms, _SHRINKAGE, joint.weight, interplay.weight)
                for side, (joint, interplay) in self._kept.items()
                if joint.weight or interplay.weight
            ]
        }

    def _atoms(self, weights: Weights) -> Iterator[tuple[Atom, Ints]]:
        """The atoms of the telling features, the most telling first, with each row's slot."""
        columns = self._columns
        # Where curves or trees serve a table of numbers, crossing the fine ones adds nothing.
        is_served = (
            columns.suits_trees(weights)
            and not any(cut.is_level for cut in columns.telling)
            and any(view.weight and len(view.subject) > 1 for view in weights.views)
        )
        for cut in columns.telling:
            if cut.is_level:
                yield level_atom(cut, columns.table)
            elif not (cut.is_fine and is_served):
                spare = bool(np.isnan(cut.values).any())
                for starts in dict.fromkeys(halvings(cut.mass[:-1])):
                    atom = Atom(cut.index, starts, spare, len(starts) + 1 + spare)
                    yield atom, bin_slots(atom, cut.feature).astype(np.int32)[cut.cells]

    def _ranked(self, candidates: Ints, residuals: Residuals) -> tuple[Ints, Floats, Floats]:
        """Those that are small enough, best first; the loss that each would save; and its z."""
        sizes = np.array([side.size for side in self._sides])
        most = min(MOST_CELLS, _MOST_SUMS // self._columns.rows.n_classes)
        candidates = candidates[sizes[candidates].prod(axis=1) <= most]
        cells = np.array([side.cells[residuals.rows] for side in self._sides])
        found = savings(cells, sizes, candidates, residuals)
        order = np.argsort(-found[:, 0], kind="stable")
        gains, z_scores = found[order].T
        if residuals.labels.any():  # a row's true class and its rival tell the same story twice
            z_scores /= math.sqrt(2)
        return candidates[order], gains, z_scores

    def _best(self, candidates: Ints, gains: Floats, cost: float) -> list[tuple[Side, Side]]:
        """The first few candidates, but none that mostly repeats a better one."""
        best: dict[frozenset[int], Any] = {}
        uses = Counter[int]()
        for pair, gain in zip(candidates.tolist(), gains, strict=True):
            if len(best) >= _ADDED_EACH_ROUND * (2 if gain > _LEAST_GAIN * cost + 10 else 1):
                break
            left, right = (self._sides[side] for side in pair)
            atoms = frozenset(left.atoms + right.atoms)
            features = left.features | right.features
            is_overused = max(uses[side] for side in pair) >= 4
            if not (atoms in self._tried or features in best or is_overused):
                self._tried.add(atoms)
                uses.update(pair)
                best[features] = left, right
        return list(best.values())

    def _crossed(self, pair: tuple[Side, Side]) -> tuple[Side, list[View]]:
        """The side that two make, with views of its cells against the prior and against theirs."""
        left, right = pair
        cells = left.cells * right.size + right.cells
        features = left.features | right.features
        counts = self._columns.counts
        lines = counts.lines(cells, self._columns.rows.judged)
        taught = [counts.taught(of_rows, lines) for of_rows in (cells, left.cells, right.cells)]
        names = dict.fromkeys(self._columns.features[i].column.name for i in sorted(features))
        subject = tuple((name, 1.0) for name in names)
        views = [
            View(subject, lines.codes, table, stiffness=2, price=2)
            for table in crossed_logs(taught, counts.prior, _SHRINKAGE)
        ]
        return Side(left.atoms + right.atoms, cells, left.size * right.size, features), views

    def _keep(self, by_side: dict[int, list[View]], weights: Weights) -> None:
        """Keep the combinations that have any weight, and take idle views out of the fit."""
        idle = {view for views in by_side.values() for view in views if not view.weight}
        weights.views = [view for view in weights.views if view not in idle]
        self._kept = {side: views for side, views in by_side.items() if not idle.issuperset(views)}


def level_atom(cut: CutFeature, table: TableColumns) -> tuple[Atom, Ints]:
    """A slot for each of a category's commonest levels, and one for any others; and each row's."""
    fingerprints = table.fingerprints[cut.feature.column]
    common = np.lexsort((fingerprints, -cut.mass))[:_MOST_LEVEL_SLOTS]
    common = common[cut.mass[common] >= 3]
    spare = bool(len(common) < np.count_nonzero(cut.mass))
    atom = Atom(cut.index, tuple(fingerprints[common].tolist()), spare, len(common) + spare)
    slots = np.full(len(fingerprints), atom.size - 1, np.int32)
    slots[common] = np.arange(len(common))
    return atom, slots[cut.cells]


def halvings(mass: Floats) -> Iterator[tuple[int, ...]]:
    """Where the slots start as the heaviest run of bins is halved, at several numbers of slots."""
    before = np.append(0, np.cumsum(mass))
    edges = [0, len(mass)]
    for n_slots in range(2, max(_SLOT_COUNTS) + 1):
        runs = [(before[a] - before[b], a, b) for a, b in pairwise(edges) if b - a > 1]
        if runs:
            _, first, stop = min(runs)
            from_half = abs(before[first + 1 : stop] - (before[first] + before[stop]) / 2)
            insort(edges, first + 1 + int(from_half.argmin()))
        if n_slots in _SLOT_COUNTS:
            yield tuple(edges[1:-1])


def _residuals(weights: Weights, rows: TuningRows) -> Residuals:
    every, doubt = weights.residuals()
    voters, votes = _voters(rows)
    every = every[voters]
    if rows.n_classes == 2:  # the second class mirrors the first
        which, labels = np.nonzero(every[:, :1])
    else:
        which, labels = np.nonzero(abs(every) > min(0.003, 0.1 * doubt.mean()))
    slopes = every[which, labels]
    kept, sizes = thinned(abs(slopes), _MOST_RESIDUALS)
    which = which[kept]
    slopes = slopes[kept]
    sizes *= votes[which]
    return Residuals(
        rows.judged[voters[which]],
        labels[kept].astype(np.int32),
        sizes * np.sign(slopes),
        sizes * (1 - abs(slopes)),
    )


def _voters(rows: TuningRows) -> tuple[Ints, Floats]:
    """Of each case's judged rows, as many as it is worth; and weights that stand for them all.

    Near copies would otherwise vouch for one another in any large table.
    """
    cases = rows.cases[rows.judged]
    weights = rows.weights[rows.judged]
    if rows.rows_per_case == 1:
        return np.arange(len(cases)), weights
    order = np.argsort(cases, kind="stable")
    rank = np.arange(len(cases)) - np.searchsorted(cases[order], cases[order])
    most = max(round(len(cases) / np.count_nonzero(rank == 0) / rows.rows_per_case), 1)
    voters = np.sort(order[rank < most])
    totals = np.bincount(cases, weights)
    cases = cases[voters]
    weights = weights[voters]
    return voters, weights * totals[cases] / np.bincount(cases, weights)[cases]


@partial(kernel, fastmath={"reassoc", "contract"})
def savings(cells: Ints, sizes: Ints, pairs: Ints, residuals: Residuals) -> Floats:
    """For each pair of sides: the loss saved if each residual moves as the others in its cell
    advise, and how many standard errors that is.

    `cells` is (sides, residuals). Scattered reads and writes have loops to themselves, so that the
    arithmetic is vectorised.
    """
    _, labels, slopes, curvatures = residuals
    # A cell's slope and curvature are summed as one number.
    sums = np.zeros(_MOST_SUMS, np.complex64)
    gathered = np.empty(len(labels), np.complex64)
    places = np.empty(len(labels), np.uint32)
    found = np.empty((len(pairs), 2))
    for pair, (left, right) in enumerate(pairs):
        width = sizes[right]
        size = sizes[left] * width
        for i in range(len(labels)):
            places[i] = labels[i] * size + cells[left, i] * width + cells[right, i]
        for i, place in enumerate(places):
            sums[place] += complex(slopes[i], curvatures[i])
        for i, place in enumerate(places):
            gathered[i] = sums[place]
        for place in places:
            sums[place] = 0
        gain = bend = noise = np.float32(0)
        for i in range(len(labels)):
            slope = slopes[i]
            move = (gathered[i].real - slope) / (gathered[i].imag - curvatures[i] + np.float32(1))
            gain += slope * move
            bend += curvatures[i] * move * move
            noise += slope * move * slope * move
        found[pair, 0] = (gain > 0) * gain**2 / (np.maximum(2 * bend, gain) + 1e-9)
        found[pair, 1] = gain / math.sqrt(2 * noise + 1e-9)
    return found
