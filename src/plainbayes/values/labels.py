"""The class and the weight of each training row."""

import re
import unicodedata
import warnings
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from itertools import count
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import ONES, Array, Floats, Ints, blocks, frozen, is_instance
from plainbayes.compiling import lean_kernel
from plainbayes.errors import CellError, DataError
from plainbayes.limits import MOST_CLASSES
from plainbayes.values.adapters import as_column
from plainbayes.values.column import (
    ArrowStringColumn,
    CodedColumn,
    Column,
    NumberColumn,
    PolarsColumn,
    is_missing,
    is_token_list,
    level_text,
    plain_number,
    shown,
)
from plainbayes.values.frame import LARGEST
from plainbayes.values.notation import TRUTHS, level_key, nearest, tidy
from plainbayes.values.strings import (
    Strings,
    Vocabulary,
    first_sightings,
    level_fingerprints,
    renumber,
)

Label = str | int | float | bool
SEVERAL_LABELS = (
    "holds several labels, but a model gives each row one. Train a model for each label, as "
    "scikit-learn's OneVsRestClassifier does with the columns that MultiLabelBinarizer makes."
)
_WHOLE_NUMBER = re.compile(r"([-+]?\d{1,19})(?:[.,]0*)?")


class Labels(NamedTuple):
    """Row r belongs to `classes[codes[r]]`. `weights` has one for each row, or one for all."""

    classes: list[Label]
    codes: Ints
    weights: Floats
    totals: Floats  # each class's weight
    are_read: bool = False  # whether they have been matched with a model's classes already

    def at(self, rows: slice | Ints) -> tuple[Ints, Floats]:
        """The codes and weights of some rows."""
        weights = self.weights if len(self.weights) == 1 else frozen(self.weights[rows])
        return self.codes[rows], weights

    def take(self, rows: slice | Ints) -> "Labels":
        """The labels of some rows, with all the classes."""
        return _summed(self.classes, *self.at(rows))._replace(are_read=self.are_read)


def _summed(classes: list[Label], codes: Ints, weights: Floats) -> Labels:
    totals = np.zeros(len(classes))
    _add_weights(codes, weights, totals)
    return Labels(classes, codes, weights, totals)


@lean_kernel
def _add_weights(codes: Ints, weights: Floats, totals: Floats) -> None:
    step = np.uint64(len(weights) > 1)
    for row in range(np.uint64(len(codes))):
        totals[np.uint64(codes[row])] += weights[row * step]


def _ranked(labels: list[Label], codes: Ints, weights: Floats) -> Labels:
    """From positions in `labels`, which may be in any order and may repeat. Rewrites `codes`."""
    classes = sorted_classes(labels)
    position = {label: code for code, label in enumerate(classes)}
    renumber(codes, np.array([position[label] for label in labels], np.int32))
    return _summed(classes, codes, weights)


def as_labels(y: Any, sample_weight: Any, n_rows: int) -> Labels:
    """Check and code the labels and weights. Classes come sorted, and may have no weight."""
    if y is None:
        raise DataError("Learning requires y to be passed, but the target y is None.")
    column = as_column("label", _flat(y))
    if len(column) != n_rows:
        raise DataError(
            f"X has {n_rows} rows but there are {len(column)} labels: "
            "inconsistent numbers of samples."
        )
    codes, first_rows = first_sightings(_identities(column))
    if len(first_rows) > MOST_CLASSES:
        raise too_many_classes(column.name)
    labels = [
        as_label(column.values(slice(row, row + 1))[0], column.name, row)
        for row in first_rows.tolist()
    ]
    return _ranked(labels, codes, _weights(sample_weight, n_rows))


def _identities(column: Column) -> Array:
    """A number for each row, which only rows with the same label share."""
    if isinstance(column, NumberColumn | CodedColumn):
        return column.source
    if isinstance(column, PolarsColumn | ArrowStringColumn) and column.stored == "string":
        seen, ids = Vocabulary(), np.empty(len(column), np.int64)
        for rows in blocks(len(column), 1 << 16):
            ids[rows] = seen.add(column.strings(rows))
        return ids
    values, first_rows = column.values(), dict[Any, int]()
    try:
        return np.fromiter(map(first_rows.setdefault, values, count()), np.int64, len(values))
    except TypeError:  # a list or a dict, which `as_label` refuses in the user's terms
        for row, value in enumerate(values):
            as_label(value, column.name, row)
        raise


def as_label(value: Any, column: Hashable = "label", row: int = 0) -> Label:
    """One label, as a plain Python value."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str) and value:
        return str.__str__(value)
    if isinstance(value, str) or is_missing(value):
        raise CellError(column, row, "the label is missing (empty, None or NaN).")
    if isinstance(value, Integral):
        return value if isinstance(value, bool) else int(value)
    if isinstance(value, Real) and float(value).is_integer():
        return float(value)
    if is_token_list(value):
        raise CellError(column, row, f"{shown(value)} {SEVERAL_LABELS}")
    kind = "continuous" if isinstance(value, Real) else type(value).__name__
    raise CellError(
        column,
        row,
        f"{shown(value)} is no class label. Labels are strings, whole numbers or booleans "
        f"(Unknown label type: {kind}).",
    )


def sorted_classes(labels: Iterable[Any]) -> list[Label]:
    """The distinct labels in order."""
    distinct = set(labels)
    if len(distinct) > MOST_CLASSES:
        raise too_many_classes("label")
    texts = {label for label in distinct if isinstance(label, str)}
    if texts and (numbers := distinct - texts):
        raise DataError(f"The labels mix strings and numbers: {min(texts)!r} and {min(numbers)!r}.")
    return sorted(distinct)


def too_many_classes(column: Hashable) -> DataError:
    """The error for a target such as an identifier or a price."""
    return DataError(
        f"Column {column!r} is no class label: it has over {MOST_CLASSES:,} different values, "
        "which is the limit."
    )


def _flat(y: Any) -> Any:
    """The labels in one dimension. As in scikit-learn, a table of one column gets a warning."""
    if isinstance(y, list | tuple):
        if not (y and isinstance(y[0], list | tuple)):
            return y
        if len(set(map(len, filter(is_token_list, y)))) > 1:
            raise DataError(f"y {SEVERAL_LABELS}")
        y = np.asarray(y)
    is_arrow = is_instance(y, "pyarrow", "Array", "ChunkedArray")
    if hasattr(y, "__array__") and not (hasattr(y, "shape") or is_arrow):
        y = np.asarray(y)
    shape = getattr(y, "shape", (0,))
    if len(shape) == 1:
        return y
    if shape[1:] != (1,):
        raise DataError(f"y should be a 1d array, but its shape is {shape}: it {SEVERAL_LABELS}")
    from sklearn.exceptions import DataConversionWarning

    message = "A column-vector y was passed when a 1d array was expected."
    warnings.warn(message, DataConversionWarning, stacklevel=2)
    return np.asarray(y).ravel()


def _weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return ONES
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    column = as_column("sample_weight", sample_weight)
    if len(column) != n_rows:
        raise DataError(f"X has {n_rows} rows but there are {len(column)} weights.")
    weights = np.ascontiguousarray(column.numbers(), np.float64)
    wrong = ~((weights >= 0) & (weights <= LARGEST))
    if wrong.any():
        row = int(wrong.argmax())
        problem = f"a weight must be a finite number, zero or more, not {weights[row]:g}."
        raise CellError(column.name, row, problem)
    return frozen(weights)


class KnownClasses:
    """Reads labels as a model's classes. With `is_exact`, other spellings are other classes."""

    def __init__(self, classes: Sequence[Label], is_exact: bool = False) -> None:
        self._listed, self._is_exact = classes, is_exact
        self._new: dict[str, str] | None = None
        self.type = type(classes[0]) if classes else None

    def for_batch(self) -> "KnownClasses":
        """For one batch to be learned as if row by row: a new class keeps its first spelling."""
        twin = copy(self)
        twin._new = {}
        return twin

    @cached_property
    def _classes(self) -> set[Label]:
        return set(self._listed)

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        by_key: dict[str, list[str]] = {}
        for label in map(str, self._classes):
            by_key.setdefault(level_key(label), []).append(label)
        return by_key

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
            if text in self._classes:
                return text
            if self._is_exact:
                return label
            if tidy(text) in self._classes:
                return tidy(text)
            found = nearest(text, lambda key: self._by_key.get(key, []), self._new)
            return label if found == text else found
        if not isinstance(label, str):
            return label
        if (typed := typed_label(label, self.type)) is None:
            like = "true or false" if self.type is bool else "whole numbers"
            problem = f"the label {shown(label)} is unlike the classes, which are {like}."
            raise CellError(column, row, problem)
        return typed

    def read_all(self, labels: Labels, column: Hashable = "label") -> Labels:
        """The labels of many rows, each as the class that it names."""
        if labels.are_read or self.type is None or self._classes.issuperset(labels.classes):
            return labels
        codes, first_rows = first_sightings(labels.codes)
        read = [self.read(labels.classes[labels.codes[r]], column, r) for r in first_rows.tolist()]
        return _ranked(read, codes, labels.weights)._replace(are_read=True)


def typed_label(text: str, like: type) -> Label | None:
    """A written label as a boolean or a whole number; None if it is not one."""
    text = unicodedata.normalize("NFKC", text).strip().lower().replace("−", "-")
    if like is bool:
        return TRUTHS.get(text)
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return like(int(whole[1])) if abs(int(whole[1])) < 2**63 else None
    with suppress(ValueError):
        number = plain_number(text)
        if number.is_integer() and abs(number) < 2**53:
            return like(number)
    return None


def class_fingerprints(classes: Sequence[Any]) -> list[int]:
    """A fingerprint for each label. As in a dict, 1, 1.0 and True are one label."""
    texts = [label if isinstance(label, str) else str(int(label)) for label in classes]
    return level_fingerprints(Strings.of(texts)).tolist()


def rows_by_code(codes: Ints) -> list[tuple[int, Ints]]:
    """Each code that occurs, such as a class's, with the rows that have it."""
    each = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum())
    return [(code, rows) for code, rows in enumerate(each) if len(rows)]
