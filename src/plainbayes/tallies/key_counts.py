"""How often each level, word or count column was seen in each class."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from plainbayes.base.arrays import Floats, Ints, grown
from plainbayes.base.storage import require
from plainbayes.tallies.count_matrix import CountMatrix, Entries
from plainbayes.tallies.tally import Changed, NotHeld, Tally, checked, difference, refuse_excess
from plainbayes.values.strings import Strings
from plainbayes.values.vocabulary import Vocabulary


class Counts(Tally):
    """Counts by key and class. Subclasses say what a key is."""

    def __init__(self, n_keys: int, n_classes: int, n_groups: int, once_a_row: bool) -> None:
        self.cells = CountMatrix(n_keys, n_classes, n_groups)
        self.documents = np.zeros(n_classes)  # the weight of the rows that were counted
        self._once_a_row = once_a_row
        self._peak = 0.0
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
        self.documents[classes[classes >= 0]] += other.documents[classes >= 0]
        self._peak = max(self._peak, other._peak)
        return keys

    def plan_subtraction(
        self, other: Self, classes: Ints, class_weights: Floats
    ) -> Callable[[], Changed]:
        theirs = other.cells.live_keys()
        keys = self._keys_of(other, theirs, None)
        which, labels, amounts = other.cells.entries(theirs)
        cells, kept = self.cells.find(keys[which], classes[labels]), classes >= 0
        peak = max(self._peak, self.cells.totals.max(), self.documents.max())
        counts = difference(self.cells.counts_at(keys[which], classes[labels]), amounts, peak)
        if (short := (counts < 0) | (cells < 0)).any():
            raise NotHeld(other._column_of(theirs[which[short.argmax()]]))
        totals, documents = self.cells.totals.copy(), self.documents.copy()
        ours = classes[kept]
        totals[:, ours] = difference(totals[:, ours], other.cells.totals[:, kept], peak)
        documents[ours] = difference(documents[ours], other.documents[kept], peak)
        self._refuse_leftovers(totals, documents, class_weights, peak)
        if self._once_a_row and (self.documents - documents > self._lacking).any():
            live = self.cells.live_keys()
            owners, everywhere = self.cells.positions(live)
            after, owned_by = self.cells.counts.copy(), self.cells.labels[everywhere]
            most = np.zeros(len(documents))
            np.maximum.at(most, owned_by, after[everywhere])
            self._lacking = self.documents - most
            after[cells] = counts
            excess = difference(after[everywhere], documents[owned_by], peak)
            if (excess > 0).any():
                raise NotHeld(self._column_of(live[owners[excess.argmax()]]))

        def subtract() -> Changed:
            self.cells.lower(keys, cells, counts, self.groups)
            self._lacking = np.maximum(self._lacking - (self.documents - documents), 0)
            self.cells.totals, self.documents, self._peak = totals, documents, peak
            return keys

        return subtract

    def _refuse_leftovers(
        self, totals: Floats, documents: Floats, class_weights: Floats, peak: float
    ) -> None:
        """Rows other than those learned could leave counts that no row accounts for."""
        if (documents < 0).any() or totals[:, documents == 0].any():
            raise NotHeld(None)
        if (difference(documents, class_weights, peak) > 0).any():
            raise NotHeld(None)

    def _content_for(self, keys: Ints) -> dict[str, Any]:
        which, labels, counts = self.cells.entries(keys)
        whole = counts.max(initial=0) < 2**31 and (counts == np.floor(counts)).all()
        return {
            "sizes": np.bincount(which, minlength=len(keys)).astype(np.int32),
            "labels": labels,
            "counts": counts.astype(np.int32) if whole else counts,
            "documents": self.documents.copy(),
            "peak": 0.0 if whole else self._peak,
        }

    def _load_for(self, keys: Ints, content: dict[str, Any]) -> None:
        n_classes, n_cells = len(self.documents), len(content["labels"])
        sizes = checked(content["sizes"], (len(keys),), np.int32, n_classes + 1)
        require(sizes.sum() == n_cells, "row sizes")
        labels = checked(content["labels"], (n_cells,), np.int32, n_classes)
        counts = checked(content["counts"], (n_cells,), np.float64)
        self.count(Entries(np.repeat(keys, sizes), labels, counts))
        self.documents = checked(content["documents"], (n_classes,), np.float64).copy()
        self._peak = float(content["peak"])


class ColumnCounts(Counts):
    """For count columns. Key j is column j; key `n_columns + j` counts its missing values."""

    def __init__(self, n_columns: int, n_classes: int, once_a_row: bool = False) -> None:
        super().__init__(2 * n_columns, n_classes, 2, once_a_row)
        self.n_columns = n_columns
        self._groups = np.zeros(2 * n_columns, np.int32)
        self._groups[n_columns:] = 1

    @property
    def groups(self) -> Ints:
        return self._groups

    def add(self, other: Self, classes: Ints, columns: Ints) -> Changed:
        changed = super().add(other, classes, columns)
        if not self._once_a_row or len(columns) == self.n_columns:
            return changed
        # Their rows came before our other columns did, so those are missing in them, not absent.
        gaps = np.delete(np.arange(self.n_columns, dtype=np.int32), columns) + self.n_columns
        for label, weight in zip(classes[classes >= 0], other.documents[classes >= 0], strict=True):
            self.count(Entries(gaps, np.array([label], np.int32), np.array([weight])))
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
        super().__init__(len(self.groups), n_classes, n_groups, once_a_row)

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
        self._load_for(self._load_keys(content), content)

    def _load_keys(self, content: dict[str, Any]) -> Ints:
        n_keys, n_groups = len(content["lengths"]), len(self.cells.totals)
        group_sizes = checked(content["group_sizes"], (n_groups,), np.int64, n_keys + 1)
        require(group_sizes.sum() == n_keys, "vocabulary")
        strings = Strings.unpacked(content["text"], content["lengths"])
        return self.vocabulary.add(strings, np.arange(n_groups, dtype=np.int32).repeat(group_sizes))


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
        by_column = totals.reshape(-1, self.groups_per_column, totals.shape[1])
        refuse_excess(by_column.max(axis=1), class_weights, peak)
