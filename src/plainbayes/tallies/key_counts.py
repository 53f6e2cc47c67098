"""Tallies of how often each level, word, count column or bin was seen in each class."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from plainbayes.base.arrays import Floats, Ints, grown
from plainbayes.base.codec import Shape, Within, decode, require
from plainbayes.tallies.count_matrix import CountMatrix, Entries
from plainbayes.tallies.moments import OuterProducts
from plainbayes.tallies.tally import (
    Changed,
    NotHeld,
    Tally,
    difference,
    in_our_classes,
    refuse_excess,
)
from plainbayes.values.strings import Strings, Vocabulary


@dataclass
class _SavedCounts:
    """The cells of each key in turn, and how many each key has."""

    sizes: Annotated[NDArray[np.int32], Shape("keys"), Within(0)]
    labels: Annotated[NDArray[np.int32], Shape("cells"), Within(0, "classes")]
    counts: Annotated[Floats, Shape("cells"), Within(0)]
    documents: Annotated[Floats, Shape("classes"), Within(0)]
    peak: float


class Counts(Tally):
    """Counts by key and class. Subclasses say what a key is."""

    def __init__(self, n_classes: int, n_groups: int, once_a_row: bool) -> None:
        self.cells = CountMatrix(len(self.groups), n_classes, n_groups)
        self.documents = np.zeros(n_classes)  # the weight of the rows that were counted
        self._once_a_row = once_a_row
        # If once a row: at least this many of each class's rows lack any given key. Adding rows
        # keeps that true, so most subtractions need not look through every count.
        self._lacking = np.zeros(n_classes)

    @property
    @abstractmethod
    def groups(self) -> Ints:
        """Each key's group."""

    @abstractmethod
    def _keys_of(self, other: Self, keys: Ints, columns: Ints | None) -> Ints:
        """Ours for the other's keys. New ones are made if `columns` is given, else they are -1."""

    @abstractmethod
    def _column_of(self, key: int) -> int:
        """The position of the column that a key belongs to."""

    def count(self, entries: Entries) -> None:
        """Add amounts for keys of our own."""
        self.cells.add(entries, self.groups)

    def add(self, other: Self, classes: Ints, columns: Ints) -> Changed:
        theirs = other.cells.live_keys()
        keys = self._keys_of(other, theirs, columns)
        which, labels, amounts = other.cells.entries(theirs)
        self.count(Entries(keys.take(which), classes.take(labels), amounts))
        self.documents += in_our_classes(other.documents, classes, len(self.documents))
        self.peak = max(self.peak, other.peak)
        return keys

    def plan_subtraction(
        self, other: Self, classes: Ints, class_weights: Floats
    ) -> Callable[[], Changed]:
        matrix, theirs = self.cells, other.cells.live_keys()
        keys = self._keys_of(other, theirs, None)
        which, labels, amounts = other.cells.entries(theirs)
        cells = matrix.find(keys[which], classes[labels])
        peak = max(self.peak, matrix.totals.max(), self.documents.max())
        counts = difference(matrix.counts_at(keys[which], classes[labels]), amounts, peak)
        if (short := (counts < 0) | (cells < 0)).any():
            raise NotHeld(other._column_of(theirs[which[short.argmax()]]))

        def left(held: Floats, removed: Floats) -> Floats:
            return difference(held, in_our_classes(removed, classes, len(held)), peak)

        totals = left(matrix.totals.T, other.cells.totals.T)
        documents = left(self.documents, other.documents)
        self._refuse_leftovers(totals, documents, class_weights, peak)
        lacking = self._lacking - (self.documents - documents)
        if self._once_a_row and (lacking < 0).any():
            after = matrix.counts.copy()
            after[cells] = counts
            lacking = self._fewest_lacking(after, documents, peak)

        def subtract() -> Changed:
            matrix.lower(keys, cells, counts, self.groups)
            matrix.totals = totals.T.copy()
            self.documents, self._lacking, self.peak = documents, lacking, peak
            return keys

        return subtract

    def _refuse_leftovers(
        self, totals: Floats, documents: Floats, class_weights: Floats, peak: float
    ) -> None:
        """Refuse (classes, groups) totals that the rows which are left could not account for."""
        too_many = difference(documents, class_weights, peak) > 0
        if (too_many | (documents < 0)).any() or totals[documents == 0].any():
            raise NotHeld(None)

    def _fewest_lacking(self, counts: Floats, documents: Floats, peak: float) -> Floats:
        """`_lacking`, if the pool held these counts. Refuses a key that is in too many rows."""
        keys = self.cells.live_keys()
        which, cells = self.cells.positions(keys)
        labels = self.cells.labels[cells]
        lacking = difference(documents[labels], counts[cells], peak)
        if (lacking < 0).any():
            raise NotHeld(self._column_of(keys[which[lacking.argmin()]]))
        fewest = documents.copy()
        np.minimum.at(fewest, labels, lacking)
        return fewest

    def _content_for(self, keys: Ints) -> dict[str, Any]:
        which, labels, counts = self.cells.entries(keys)
        is_whole = counts.max(initial=0) < 2**31 and (counts == np.floor(counts)).all()
        return {
            "sizes": np.bincount(which, minlength=len(keys)).astype(np.int32),
            "labels": labels,
            "counts": counts.astype(np.int32) if is_whole else counts,
            "documents": self.documents.copy(),
            "peak": 0.0 if is_whole else self.peak,
        }

    def _load_for(self, keys: Ints, content: dict[str, Any]) -> None:
        saved = decode(_SavedCounts, content, keys=len(keys), classes=len(self.documents))
        require(saved.sizes.sum() == len(saved.labels), "row sizes")
        require((saved.sizes <= len(self.documents)).all(), "row sizes")
        self.count(Entries(keys.repeat(saved.sizes), saved.labels, saved.counts))
        self.documents[:], self.peak = saved.documents, saved.peak


class ColumnCounts(Counts):
    """For count columns. Key j is column j; key `n_columns + j` counts its missing values."""

    def __init__(self, n_columns: int, n_classes: int, once_a_row: bool = False) -> None:
        self.n_columns = n_columns
        super().__init__(n_classes, 2, once_a_row)

    @cached_property
    def groups(self) -> Ints:
        return np.arange(2, dtype=np.int32).repeat(self.n_columns)

    def add(self, other: Self, classes: Ints, columns: Ints) -> Changed:
        changed = super().add(other, classes, columns)
        if not self._once_a_row or len(columns) == self.n_columns:
            return changed
        # Their rows came before our other columns did, so those are missing in them, not absent.
        gaps = np.delete(np.arange(self.n_columns, dtype=np.int32), columns) + self.n_columns
        for label in np.flatnonzero(classes >= 0):
            self.count(Entries(gaps, classes[[label]], other.documents[[label]]))
        return None

    def _keys_of(self, other: Self, keys: Ints, columns: Ints | None) -> Ints:
        if columns is None:
            return keys
        return np.concatenate([columns, columns + self.n_columns], dtype=np.int32)[keys]

    def _column_of(self, key: int) -> int:
        return key % self.n_columns

    def content(self) -> dict[str, Any]:
        return self._content_for(np.arange(2 * self.n_columns))

    def load(self, content: dict[str, Any]) -> None:
        self._load_for(np.arange(2 * self.n_columns, dtype=np.int32), content)


class WordCounts(Counts):
    """For the words of one text column. A key is an id in `vocabulary`."""

    groups_per_column = 1

    def __init__(self, n_classes: int, once_a_row: bool = False, n_groups: int = 1) -> None:
        self.vocabulary = Vocabulary()
        super().__init__(n_classes, n_groups, once_a_row)

    @property
    def n_levels(self) -> int:
        return self.vocabulary.size

    @property
    def groups(self) -> Ints:
        return self.vocabulary.groups

    @property
    def is_mostly_forgotten(self) -> bool:
        return self.vocabulary.size > 2 * self.cells.distinct.sum() + 10_000

    def _keys_of(self, other: Self, keys: Ints, columns: Ints | None) -> Ints:
        strings, groups = other.vocabulary.strings(keys), other.groups[keys]
        if columns is None:
            return self.vocabulary.find(strings, groups)
        column, within = np.divmod(groups, self.groups_per_column)
        groups = columns[column] * self.groups_per_column + within
        return self.vocabulary.add(strings, groups.astype(np.int32))

    def _column_of(self, key: int) -> int:
        return self.groups[key] // self.groups_per_column

    def saved_keys(self) -> Ints:
        """The keys that have counts, in an order that depends on their text alone.

        The order of first sight would spell out the first rows.
        """
        keys = self.cells.live_keys()
        keys = keys[np.argsort(self.vocabulary.strings(keys).fingerprints())]
        return keys[np.argsort(self.groups[keys], kind="stable")]

    def content(self) -> dict[str, Any]:
        keys = self.saved_keys()
        text, lengths = self.vocabulary.strings(keys).packed()
        return {
            "text": text,
            "lengths": lengths,
            "group_sizes": np.bincount(self.groups[keys], minlength=len(self.cells.totals)),
            **self._content_for(keys),
        }

    def load(self, content: dict[str, Any]) -> None:
        strings = Strings.unpacked(content["text"], content["lengths"])
        sizes, groups = content["group_sizes"], np.arange(len(self.cells.totals), dtype=np.int32)
        n_keys = len(content["lengths"])
        require(sizes.shape == groups.shape and sizes.max() <= sizes.sum() == n_keys, "vocabulary")
        self._load_for(self.vocabulary.add(strings, groups.repeat(sizes)), content)


class LevelCounts(WordCounts):
    """For columns in which a row holds one level. Each column has its own group or groups."""

    def __init__(self, n_columns: int, n_classes: int, groups_per_column: int = 1) -> None:
        super().__init__(n_classes, n_groups=n_columns * groups_per_column)
        self.groups_per_column = groups_per_column

    def declare(self, levels: Strings, groups: Ints) -> None:
        """Give ids to levels that may have no counts."""
        self.vocabulary.add(levels, groups)
        self.cells.rows = grown(self.cells.rows, len(self.groups))

    def _refuse_leftovers(
        self, totals: Floats, documents: Floats, class_weights: Floats, peak: float
    ) -> None:
        by_column = totals.reshape(len(totals), -1, self.groups_per_column)
        refuse_excess(by_column.max(axis=2), class_weights, peak)


class GridCounts(Tally):
    """`cell_columns` and `group_columns` say which column a cell or a group of levels is about."""

    _saved = ("grid", "levels", "products")

    def __init__(
        self,
        cell_columns: Ints,
        group_columns: Ints,
        n_classes: int,
        products: OuterProducts | None,
    ) -> None:
        self.products = products  # of the numbers, if they are also seen together
        self.grid = ColumnCounts(max(len(cell_columns), 1), n_classes)
        self.levels = LevelCounts(max(len(group_columns), 1), n_classes)
        self._columns = {"levels": group_columns, "grid": cell_columns}

    @property
    def is_mostly_forgotten(self) -> bool:
        return self.levels.is_mostly_forgotten

    @property
    def n_levels(self) -> int:
        return self.levels.n_levels

    def add(self, other: Self, classes: Ints, columns: Ints) -> None:
        self.grid.add(other.grid, classes, np.arange(self.grid.n_columns))
        self.levels.add(other.levels, classes, np.arange(len(self.levels.cells.totals)))
        if self.products and other.products:
            self.products.add(other.products, classes, columns)

    def plan_subtraction(
        self, other: Self, classes: Ints, class_weights: Floats
    ) -> Callable[[], Changed]:
        steps = []
        for name, columns in self._columns.items():
            try:
                ours, theirs = getattr(self, name), getattr(other, name)
                steps.append(ours.plan_subtraction(theirs, classes, class_weights))
            except NotHeld as error:
                raise NotHeld(
                    None if error.column is None else int(columns[error.column])
                ) from None
        if self.products and other.products:
            steps.append(self.products.plan_subtraction(other.products, classes, class_weights))

        def subtract() -> None:
            for step in steps:
                step()

        return subtract
