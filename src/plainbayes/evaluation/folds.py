"""Stratified folds for rows that pass by in batches."""

from collections.abc import Callable, Mapping
from itertools import pairwise

import numpy as np

from plainbayes.arrays import Array, Ints
from plainbayes.columns.labels import Label, Labels, sorted_classes
from plainbayes.compiling import lean_kernel
from plainbayes.errors import DataError


class Folds:
    """Each class's rows are shuffled and dealt out evenly. It keeps a byte or two for each row.

    >>> from plainbayes.columns.labels import as_labels
    >>> deal = Folds({"a": 4, "b": 2}, n_folds=2, seed=0).dealer()
    >>> folds = deal(as_labels(list("aaaabb"), None, 6)).tolist()
    >>> sorted(folds[:4]), sorted(folds[4:])
    ([0, 0, 1, 1], [0, 1])
    """

    def __init__(self, counts: Mapping[Label, int], n_folds: int, seed: int) -> None:
        if (rows := sum(counts.values())) < n_folds:
            raise DataError(
                f"{n_folds:,} folds need at least as many rows, but there are {rows:,}."
            )
        self.classes = sorted_classes(counts)
        self._positions = {label: position for position, label in enumerate(self.classes)}
        self._bounds = np.cumsum([0, *(counts[label] for label in self.classes)])
        # Each class goes on where the last stopped, so that the folds are of equal size too.
        turn = np.arange(n_folds, dtype=np.min_scalar_type(n_folds))
        self._deck = np.tile(turn, -(-rows // n_folds))
        random = np.random.default_rng(seed)
        for start, stop in pairwise(self._bounds):
            random.shuffle(self._deck[start:stop])

    def dealer(self) -> Callable[[Labels], Array]:
        """For one pass: gives each batch's folds. They do not depend on where batches end."""
        tops = self._bounds[:-1].copy()  # each class's next place in the deck

        def deal(labels: Labels) -> Array:
            own = np.array([self._positions.get(label, -1) for label in labels.classes], np.intp)
            starts, sizes = tops[own], np.bincount(labels.codes, minlength=len(own))
            if (own < 0).any() or (starts + sizes > self._bounds[own + 1]).any():
                raise DataError("The rows changed while they were being read.")
            tops[own] += sizes
            places = np.empty(len(labels.codes), np.intp)
            _take_turns(labels.codes, starts, places)
            return self._deck.take(places)

        return deal


@lean_kernel
def _take_turns(codes: Ints, tops: Ints, places: Ints) -> None:
    """Give each row the next place of its class."""
    for row in range(len(codes)):
        places[row] = tops[codes[row]]
        tops[codes[row]] += 1
