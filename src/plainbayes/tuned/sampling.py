"""A bounded, seeded sample that keeps the rare classes."""

import io
from collections.abc import Hashable
from typing import Any

import numpy as np
import polars as pl

from plainbayes.arrays import Floats, Ints
from plainbayes.columns.adapters import as_frame
from plainbayes.columns.labels import as_labels
from plainbayes.columns.series import as_column
from plainbayes.model.training import Examples, examples

SAMPLE_ROWS = 70_000
SAMPLE_BYTES = 40 << 20


def fair_sample(classes: Ints, lots: Floats, size: int) -> Ints:
    """About `size` rows, in order: from each class, those that drew the lowest lots.

    A class gets its share of the places, or half of an equal share if that is more.
    """
    if len(classes) <= size:
        return np.arange(len(classes))
    counts = np.bincount(classes)
    places = _places(counts, size)
    # Only rows that may get a place need sorting.
    likely = np.flatnonzero(lots <= ((1.2 * places + 50) / np.maximum(counts, 1))[classes])
    likely = likely[np.lexsort((lots[likely], classes[likely]))]
    rank = np.arange(len(likely)) - np.searchsorted(classes[likely], classes[likely])
    return np.sort(likely[rank < places[classes[likely]]])


def _places(counts: Ints, size: int) -> Ints:
    equal = size / 2 / np.count_nonzero(counts)
    places = np.ceil(np.maximum(equal, counts * (size / counts.sum())))
    return np.minimum(counts, places).astype(int)


class Sampler:
    """Draws the sample from batches that pass by, in any order of classes.

    >>> sampler = Sampler(random_state=0)
    >>> sampler.add(pl.DataFrame({"x": [1, 2, 3], "y": ["a", "b", "a"]}), "y")
    >>> sampler.examples().labels.totals
    array([2., 1.])
    """

    def __init__(self, random_state: Any = 0) -> None:
        """Give each partition's sampler its own seed, such as (seed, partition)."""
        self._random = np.random.default_rng(random_state)
        self._pieces: list[tuple[pl.DataFrame, Floats]] = []
        self._seen: dict[Any, float] = {}
        self._bars: dict[Any, float] = {}  # a class's rows with higher lots have been dropped
        self._target: Hashable = None
        self._rows = self._bytes = 0.0
        self._unshrunk = 0

    def add(self, batch: pl.DataFrame, target: str) -> None:
        """Take in labelled rows."""
        labels = as_labels(as_column(target, batch[target]), None, len(batch))
        self._target = target
        for label, count in zip(labels.classes, labels.totals, strict=True):
            self._seen[label] = self._seen.get(label, 0) + count
        self._rows += len(batch)
        self._bytes += batch.estimated_size()
        lots = self._random.random(len(batch))
        bars = np.array([self._bars.get(label, 1.0) for label in labels.classes])
        self._keep(batch, lots, np.flatnonzero(lots <= bars[labels.codes]))

    def merge(self, other: "Sampler") -> "Sampler":
        """Take in what another sampler saw."""
        for label, count in other._seen.items():
            self._seen[label] = self._seen.get(label, 0) + count
            self._bars[label] = min(self._bars.get(label, 1.0), other._bars.get(label, 1.0))
        self._rows, self._bytes = self._rows + other._rows, self._bytes + other._bytes
        self._target = other._target if self._target is None else self._target
        self._pieces += other._pieces
        return self.shrink()

    def shrink(self) -> "Sampler":
        """Drop the rows that have no place, as before sending a sampler elsewhere."""
        if not self._pieces:
            return self
        table = pl.concat([piece for piece, _ in self._pieces], how="diagonal_relaxed")
        lots = np.concatenate([lots for _, lots in self._pieces])
        labels = as_labels(as_column(self._target, table[str(self._target)]), None, len(table))
        size = int(min(SAMPLE_ROWS, max(2000, SAMPLE_BYTES * self._rows / max(self._bytes, 1))))
        seen = np.array([self._seen[label] for label in labels.classes])
        if self._rows > size:
            # A class's bar only ever falls, so its rows stay a uniform sample of all that it had.
            for label, share in zip(labels.classes, _places(seen, size) / seen, strict=True):
                self._bars[label] = min(self._bars.get(label, 1.0), share)
        bars = np.array([self._bars.get(label, 1.0) for label in labels.classes])
        self._pieces, self._unshrunk = [], 0
        self._keep(table, lots, np.flatnonzero(lots <= bars[labels.codes]), shrunk=True)
        return self

    def examples(self) -> Examples:
        """The sample, weighted so that each class has the weight of all its rows."""
        table = self.shrink()._pieces[0][0] if self._pieces else pl.DataFrame({"label": []})
        frame, labels, target = examples(as_frame(table), self._target or "label")
        seen = np.array([self._seen[label] for label in labels.classes], np.float64)
        if (seen == labels.totals).all():
            return Examples(frame, labels, target)
        return examples(as_frame(table), target, (seen / labels.totals)[labels.codes])

    def _keep(self, table: pl.DataFrame, lots: Floats, rows: Ints, shrunk: bool = False) -> None:
        if len(rows) < len(table):
            # A plain gather of strings would keep the whole batch's buffers alive.
            table = pl.DataFrame.deserialize(io.BytesIO(table[rows].serialize()))
        self._pieces.append((table, lots[rows]))
        self._unshrunk += 0 if shrunk else int(table.estimated_size()) + 256 * len(table)
        if self._unshrunk > SAMPLE_BYTES:
            self.shrink()
