"""The bounded, seeded sample that a model is tuned on. It keeps the rare classes.

Each row draws a lot, by its number and the seed, and has a cost by its size. The sample is the rows
with the lowest lots that one budget pays for, together with the lowest of each class that half an
equal share of it pays for. So it does not depend on where batches end, or on who drew which.
"""

from collections import Counter
from numbers import Integral
from typing import Any, Self

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints, frozen
from plainbayes.errors import SettingError
from plainbayes.sources.source import Batch, Examples, joined
from plainbayes.values.frame import SparseFrame
from plainbayes.values.labels import Label

# What the budget pays for. However large the rows are, it pays for the fewest.
SAMPLE_ROWS, SAMPLE_CELLS, SAMPLE_BYTES, FEWEST_ROWS = 70_000, 10_000_000, 40 << 20, 2000
_SPARSE_CELLS = 200  # of a sparse row, beside its entries
_CLASSES_IN_BUDGET = 50  # with more, each word's counts take more room


def as_seed(random_state: Any) -> int:
    """The seed that a `random_state` stands for. Raises SettingError if it is none."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    seed = 0 if random_state is None else random_state
    if not (isinstance(seed, Integral) and 0 <= int(seed) < 2**63):
        raise SettingError(f"random_state must be a whole number, zero or more, not {seed!r}.")
    return int(seed)


class Sampler:
    """Draws the sample. Rows of weight 0 have no number; `position` is the next row's."""

    def __init__(self, seed: int) -> None:
        self.seed, self.position = seed, 0
        self._parts: list[Examples] = []
        self._lots, self._sizes = np.zeros(0), np.zeros(0, np.int64)
        self._totals: Counter[Label] = Counter()
        self._bars: dict[Label, float] = {}  # a class's rows with higher lots have no place

    def add(self, batch: Batch) -> None:
        """Take in the next rows."""
        rows, labels = batch.examples, batch.examples.labels
        self._totals.update(dict(zip(labels.classes, labels.totals.tolist(), strict=True)))
        held = np.flatnonzero(np.broadcast_to(labels.weights, len(labels.codes)))
        generator = np.random.Generator(np.random.PCG64(self.seed).advance(self.position))
        lots, codes = generator.random(len(held)), labels.codes[held]
        self.position += len(held)
        bars = np.array([self._bars.get(label, 1.0) for label in labels.classes])
        likely = np.flatnonzero(lots <= bars[codes])
        # Rows that would have no place even if they held no text need not be measured.
        likely = likely[self._placed(rows, codes[likely], lots[likely], 0)]
        if len(likely) < len(labels.codes):
            rows = rows.take(held[likely])
        if len(likely):
            self._keep([rows], lots[likely], rows.frame.text_sizes())

    def merge(self, later: Self) -> None:
        """Take in what another sampler drew from the rows after ours."""
        self._totals.update(later._totals)
        self._keep(later._parts, later._lots, later._sizes)

    def examples(self) -> Examples | None:
        """The sample, in order, weighted so that each class has the weight of all its rows."""
        if not self._parts:
            return None
        rows = self._thinned()
        labels = rows.labels
        totals = np.array([self._totals[label] for label in labels.classes])
        stands_for = totals / np.maximum(labels.totals, 1e-300)
        if np.allclose(stands_for[totals > 0], 1, 0, 1e-9):
            return rows
        # Rounded, since each source adds the totals up in another order. Never whole numbers,
        # which would be taken for counts of cases.
        stands_for = stands_for.astype(np.float32).astype(np.float64) * (1 + 1e-9)
        weights = frozen(labels.weights * stands_for[labels.codes])
        return rows._replace(labels=labels._replace(weights=weights).take(slice(None)))

    def __getstate__(self) -> dict[str, Any]:
        if self._parts:
            self._parts = [self._thinned().joined([])]
        return vars(self)

    def _keep(self, parts: list[Examples], lots: Floats, sizes: Ints) -> None:
        # The latest part lets go of its batch only now, so a table in memory is never copied.
        self._parts[-1:] = [latest.joined([]) for latest in self._parts[-1:]] + parts
        self._lots, self._sizes = np.append(self._lots, lots), np.append(self._sizes, sizes)
        if len(self._parts) > 1 and self._costs(self._parts[0], self._sizes).sum() > 3:
            self._thinned()

    def _thinned(self) -> Examples:
        """All the parts as one, without the rows that have no place."""
        rows = joined(self._parts)
        placed = self._placed(rows, rows.labels.codes, self._lots, self._sizes)
        if len(placed) < len(self._lots):
            rows = rows.take(placed)
            self._lots, self._sizes = self._lots[placed], self._sizes[placed]
        self._parts = [rows]
        return rows

    def _placed(self, rows: Examples, codes: Ints, lots: Floats, sizes: Ints | int) -> Ints:
        """The positions of the rows that have a place, so far as these rows alone can tell."""
        costs = np.broadcast_to(self._costs(rows, sizes), len(lots))
        if costs.sum() <= 1:
            return np.arange(len(lots))
        order = np.argsort(lots)
        has_place = np.zeros(len(lots), bool)
        has_place[order] = _spent_before(costs[order]) < 1
        by_class = order[np.argsort(codes[order], kind="stable")]
        spent = _spent_before(costs[by_class])
        spent -= spent[np.searchsorted(codes[by_class], codes[by_class])]
        has_place[by_class] |= spent < 0.5 / self._n_classes
        bars = np.ones(len(rows.labels.classes))
        np.minimum.at(bars, codes[~has_place], lots[~has_place])
        for label, bar in zip(rows.labels.classes, bars.tolist(), strict=True):
            self._bars[label] = min(bar, self._bars.get(label, 1.0))
        return np.flatnonzero(has_place)

    def _costs(self, rows: Examples, sizes: Any) -> Array:
        """Each row's share of the budget, in steps that add up exactly in any order."""
        width = len(rows.frame.names)
        cells = min(width, _SPARSE_CELLS) if isinstance(rows.frame, SparseFrame) else width
        text = sizes * (max(self._n_classes / _CLASSES_IN_BUDGET, 1) / SAMPLE_BYTES)
        costs = np.clip(text, max(1 / SAMPLE_ROWS, cells / SAMPLE_CELLS), 1 / FEWEST_ROWS)
        return np.floor(costs * 2.0**32) / 2.0**32

    @property
    def _n_classes(self) -> int:
        return max(sum(total > 0 for total in self._totals.values()), 1)


def _spent_before(costs: Floats) -> Floats:
    return np.cumsum(costs) - costs
