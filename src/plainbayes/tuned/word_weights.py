"""The weight that tuning gave each word for each class. Learning leaves them as they are."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.base.storage import require
from plainbayes.values.fingerprints import class_fingerprints
from plainbayes.values.strings import Strings
from plainbayes.values.vocabulary import Vocabulary


class WordWeights:
    """Never changed in place, so copies of a model can share them."""

    def __init__(self, text: Array, lengths: Array, values: Array, marks: Sequence[int]) -> None:
        """(words, classes) `values`, for packed words and for the classes.

        `marks` holds the classes' fingerprints, under the name that saved files give them.
        """
        self._words, self._fingerprints = Vocabulary(), [*map(int, marks)]
        self._words.add(Strings.unpacked(text, lengths))
        require(values.shape == (self._words.size, len(marks)), "word weights")
        require(np.isfinite(values).all(), "word weights")
        self._values, self._erased = values, np.zeros(len(values), bool)

    @classmethod
    def of(cls, words: Strings, values: Array, classes: Sequence[Any]) -> Self:
        """In an order that says nothing of the order of the rows."""
        order = np.argsort(words.fingerprints())
        return cls(*words.take(order).packed(), values[order], class_fingerprints(classes))

    def content(self) -> dict[str, Any]:
        """The constructor's arguments, less the words that were erased."""
        kept = np.flatnonzero(~self._erased)
        text, lengths = self._words.strings(kept).packed()
        return {
            "text": text,
            "lengths": lengths,
            "values": self._values[kept],
            "marks": self._fingerprints,
        }

    def find(self, words: Strings) -> Ints:
        """Each word's row of `for_classes`, or -1."""
        rows = self._words.find(words)
        rows[rows >= 0] = np.where(self._erased[rows[rows >= 0]], -1, rows[rows >= 0])
        return rows

    def for_classes(self, classes: Sequence[Any]) -> Floats:
        """(words, classes) weights."""
        return self.in_order(self._values, classes)

    def in_order(self, values: Array, classes: Sequence[Any]) -> Floats:
        """Columns for the classes tuned on, as these. A later class has zeros, the average."""
        fingerprints = class_fingerprints(classes)
        if fingerprints == self._fingerprints and values.shape[1]:
            return values.astype(np.float64)
        position = dict(zip(self._fingerprints, range(values.shape[1]), strict=False))
        padded = np.hstack([values, np.zeros((len(values), 1))])
        return padded.take([position.get(fingerprint, -1) for fingerprint in fingerprints], axis=1)

    @property
    def n_classes(self) -> int:
        """Of those tuned on."""
        return len(self._fingerprints)

    def with_those_of(self, other: Self, words: Strings) -> Self:
        """With the other's weights for any of these words that have none here."""
        theirs = other.find(words)
        wanted = (theirs >= 0) & (self.find(words) < 0)
        if not wanted.any():
            return self
        own, (text, lengths) = self.content(), words.take(wanted).packed()
        added = {"text": text, "lengths": lengths, "values": other._values[theirs[wanted]]}
        return type(self)(**{**own, **{n: np.concatenate([own[n], added[n]]) for n in added}})

    def without(self, words: Strings) -> Self:
        """With these words erased."""
        rows = self.find(words)
        if (rows < 0).all():
            return self
        fewer = copy(self)
        fewer._erased = self._erased.copy()
        fewer._erased[rows[rows >= 0]] = True
        return fewer
