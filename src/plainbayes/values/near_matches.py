"""Levels and labels that are spelled a little differently from those that a model knows."""

import re
import unicodedata
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Ints
from plainbayes.errors import CellError
from plainbayes.limits import MOST_NEAR_MATCHED
from plainbayes.values.labels import Label, Labels, sorted_classes
from plainbayes.values.single import level_text, shown
from plainbayes.values.strings import Strings
from plainbayes.values.vocabulary import Vocabulary

_ZERO_PADDED = re.compile(r"0[0-9]+$")
_PADDED_NUMBER = re.compile(r"(-?)0*(\d+)(?:[.,](\d*?)0*)?")
_WHOLE_NUMBER = re.compile(r"([-+]?\d{1,19})(?:[.,]0*)?")
TRUTHS = {"true": True, "false": False, "1": True, "0": False}


def tidy(text: str) -> str:
    """Stripped, and with accents composed."""
    return unicodedata.normalize("NFC", text.strip())


def case_key(text: str) -> str:
    """Without letter case, full width or a final full stop."""
    return unicodedata.normalize("NFKC", text).strip().casefold().removesuffix(".")


def level_key(text: str) -> str:
    """What is left of a value whichever way it was saved.

    >>> [level_key(text) for text in ("PARIS", "Ｐａｒｉｓ", "00501", "501.0", "2,50")]
    ['paris', 'paris', '501', '501', '2.5']
    """
    text = case_key(text)
    if len(text) < 40 and (number := _PADDED_NUMBER.fullmatch(text)):
        return f"{number[1]}{number[2]}.{number[3] or ''}".removesuffix(".")
    return text


def nearest(
    text: str, with_key: Callable[[str], Collection[str]], were_numbers: bool = False
) -> str:
    """An unseen value that shares its `level_key` with exactly one known value is that one.

    Saving loses zeros but adds none, so 007 is 7 only if the known values `were_numbers`.
    """
    if not were_numbers and _ZERO_PADDED.match(text):
        return text
    like = with_key(level_key(text))
    return next(iter(like)) if len(like) == 1 else text


class KnownLevels:
    """One column's levels: a view of a tally, which stays true as the model learns and forgets.

    `cells` has the counts. Without them, every level in the vocabulary is known.
    """

    def __init__(self, vocabulary: Vocabulary, group: int, cells: Any) -> None:
        self._vocabulary, self._group, self._cells = vocabulary, np.array([group], np.int32), cells
        self._ids: dict[str, int] = {}  # of the levels that single rows have asked about
        self._by_key: dict[str, tuple[int, ...]] = {}
        self._n_keyed = 0

    def __len__(self) -> int:
        return (
            len(self._all()) if self._cells is None else int(self._cells.distinct[self._group[0]])
        )

    def __contains__(self, text: str) -> bool:
        if (found := self._ids.get(text)) is None:
            if (found := int(self._vocabulary.find(Strings.of([text]), self._group)[0])) < 0:
                return False
            self._ids[text] = found
        return self._cells is None or self._cells.rows.item(found, 1) > 0

    @property
    def has_near_matches(self) -> bool:
        """Very many levels are identifiers, and too many to index."""
        return 0 < len(self) <= MOST_NEAR_MATCHED

    def holds(self, texts: Strings) -> Array:
        """Whether each is a level."""
        return self._are_held(self._vocabulary.find(texts, self._group))

    def totals(self, texts: Strings) -> Array:
        """The weight of the rows that have each."""
        if self._cells is None:
            return np.zeros(len(texts.spans))
        return self._cells.key_totals(self._vocabulary.find(texts, self._group))

    def texts(self) -> list[str]:
        """All of them, but for a tuned model's stand-in for a gap."""
        ids = self._all()
        return [text for text in self._vocabulary.texts(ids[self._are_held(ids)]) if text != "\0"]

    def with_key(self, key: str) -> list[str]:
        """The levels that have this `level_key`."""
        # Threads may do this at once. They write the same entries, so they need no lock.
        if (size := self._vocabulary.size) > self._n_keyed:
            fresh = self._all(self._n_keyed)
            for level, text in zip(fresh.tolist(), self._vocabulary.texts(fresh), strict=True):
                if level not in (others := self._by_key.get(own := level_key(text), ())):
                    self._by_key[own] = (*others, level)
            self._n_keyed = size
        if key not in self._by_key:
            return []
        ids = np.array(self._by_key[key], np.int32)
        return self._vocabulary.texts(ids[self._are_held(ids)])

    def _all(self, first: int = 0) -> Ints:
        groups = self._vocabulary.groups[first : self._vocabulary.size]
        return first + np.flatnonzero(groups == self._group[0])

    def _are_held(self, ids: Ints) -> Array:
        return (ids >= 0) & (self._cells is None or self._cells.rows[ids, 1] > 0)


class KnownClasses:
    """Reads labels as a model's classes. With `is_exact`, other spellings are other classes."""

    def __init__(self, classes: Sequence[Label], is_exact: bool = False) -> None:
        self._listed, self._is_exact = classes, is_exact
        self.type = type(classes[0]) if classes else None

    @cached_property
    def _classes(self) -> set[Label]:
        return set(self._listed)

    def __contains__(self, label: Label) -> bool:
        return label in self._classes

    def read(self, label: Label, column: Hashable = "label", row: int = 0) -> Label:
        """The class that a label names, which may be a new one.

        >>> KnownClasses(["ham", "spam"]).read("Spam "), KnownClasses([0, 1]).read("1.0")
        ('spam', 1)
        """
        if label in self._classes or self.type is None:
            return label
        if self.type is str:
            text = level_text(label, column, row) or ""
            if not self._is_exact and (text := tidy(text)) not in self._classes:
                text = nearest(text, lambda key: self._by_key.get(key, ()))
            return text if text in self._classes else label
        if not isinstance(label, str):
            return label
        if (typed := typed_label(label, self.type)) is None:
            like = "true or false" if self.type is bool else "whole numbers"
            problem = f"the label {shown(label)} is unlike the classes, which are {like}."
            raise CellError(column, row, problem)
        return typed

    def read_all(self, labels: Labels, column: Hashable = "label") -> Labels:
        """`read` for the labels of many rows."""
        if labels.are_read or self.type is None or self._classes.issuperset(labels.classes):
            return labels
        read = []
        for code, label in enumerate(labels.classes):
            try:
                read.append(self.read(label, column))
            except CellError as error:
                raise CellError(
                    column, int((labels.codes == code).argmax()), error.problem
                ) from None
        classes = sorted_classes(read)
        position = {label: code for code, label in enumerate(classes)}
        codes = np.array([position[label] for label in read], np.int32)
        totals = np.bincount(codes, labels.totals, len(classes)).astype(np.float64)
        return Labels(classes, codes.take(labels.codes), labels.weights, totals, True)

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        by_key: dict[str, list[str]] = {}
        for label in self._classes:
            by_key.setdefault(level_key(str(label)), []).append(str(label))
        return by_key


class Known(NamedTuple):
    """What a model holds, that values are matched with. If `is_exact`, only to the letter."""

    levels: Mapping[Hashable, KnownLevels] = {}
    classes: KnownClasses = KnownClasses([])
    is_exact: bool = False


NOTHING_KNOWN = Known()


def typed_label(text: str, like: type) -> Label | None:
    """A written label as a boolean or a whole number; None if it is not one."""
    text = unicodedata.normalize("NFKC", text).strip().lower().replace("−", "-")
    if like is bool:
        return TRUTHS.get(text)
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return like(int(whole[1])) if abs(int(whole[1])) < 2**63 else None
    try:
        number = float(text.replace("_", " "))
    except ValueError:
        return None
    return like(number) if number.is_integer() and abs(number) < 2**53 else None
