"""The class and the weight of each training row."""

import warnings
from collections.abc import Hashable
from contextlib import suppress
from numbers import Integral, Real
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import ONES, Floats, Ints, frozen
from plainbayes.base.extras import is_instance
from plainbayes.base.threads import blocks
from plainbayes.compiling import lean_kernel
from plainbayes.errors import CellError, DataError
from plainbayes.limits import MOST_CLASSES
from plainbayes.values.column import Column, NumberColumn
from plainbayes.values.numbers import LARGEST
from plainbayes.values.series import as_column
from plainbayes.values.single import is_missing, is_token_list, shown
from plainbayes.values.vocabulary import UNKNOWN, Vocabulary

Label = str | int | float | bool
SEVERAL_LABELS = (
    "holds several labels, but a model gives each row one. Train a model for each label, as "
    "scikit-learn's OneVsRestClassifier does with the columns that MultiLabelBinarizer makes."
)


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
        """Those of some rows, with all the classes."""
        codes, weights = self.at(rows)
        totals = np.bincount(codes, np.broadcast_to(weights, len(codes)), len(self.classes))
        return self._replace(codes=codes, weights=weights, totals=totals.astype(np.float64))


def as_labels(y: Any, sample_weight: Any, n_rows: int) -> Labels:
    """Check and code the labels and weights. Classes come sorted, and may have no weight."""
    if y is None:
        raise DataError("Learning requires y to be passed, but the target y is None.")
    column = y if isinstance(y, Column) else as_column("label", _flat(y))
    if len(column) != n_rows:
        raise DataError(
            f"X has {n_rows} rows but there are {len(column)} labels: "
            "inconsistent numbers of samples."
        )
    classes, codes = _coded(column)
    weights = ONES if sample_weight is None else _weights(sample_weight, n_rows)
    totals = np.zeros(len(classes))
    _add_weights(codes, weights, totals)
    return Labels(classes, codes, weights, totals)


def as_label(value: Any, column: Hashable = "label", row: int = 0) -> Label:
    """One label, as a plain Python value."""
    if isinstance(value, np.generic):
        value = value.item()
    if is_missing(value) or (isinstance(value, str) and not value):
        raise CellError(column, row, "the label is missing (empty, None or NaN).")
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bool | Integral):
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


def sorted_classes(labels: Any) -> list[Label]:
    """The distinct labels in order."""
    distinct = set(labels)
    if len(distinct) > MOST_CLASSES:
        raise too_many_classes("label")
    texts = [label for label in distinct if isinstance(label, str)]
    if 0 < len(texts) < len(distinct):
        number = min(distinct.difference(texts))
        raise DataError(f"The labels mix strings and numbers: {min(texts)!r} and {number!r}.")
    return sorted(distinct)


def too_many_classes(column: Hashable) -> DataError:
    """The error for a target such as an identifier or a price."""
    return DataError(
        f"Column {column!r} is no class label: it has over {MOST_CLASSES:,} different values, "
        "which is the limit."
    )


def _flat(y: Any) -> Any:
    if isinstance(y, list | tuple) and not (y and isinstance(y[0], list | tuple)):
        return y
    if not hasattr(y, "shape") and (isinstance(y, list | tuple) or hasattr(y, "__array__")):
        if isinstance(y, list | tuple) and any(
            len(row) != len(y[0]) for row in filter(is_token_list, y)
        ):
            raise DataError(f"y {SEVERAL_LABELS}")
        y = y if is_instance(y, "pyarrow", "Array", "ChunkedArray") else np.asarray(y)
    shape = getattr(y, "shape", (0,))
    if len(shape) == 1:
        return y
    if shape[1:] != (1,):
        raise DataError(f"y should be a 1d array, but its shape is {shape}: it {SEVERAL_LABELS}")
    from sklearn.exceptions import DataConversionWarning

    message = "A column-vector y was passed when a 1d array was expected."
    warnings.warn(message, DataConversionWarning, stacklevel=2)
    return np.asarray(y).ravel()


def _coded(column: Column) -> tuple[list[Label], Ints]:
    if isinstance(column, NumberColumn) and column.source.dtype.kind in "ib":
        integers = frozen(np.ascontiguousarray(column.source, np.int64))
        codes, rank = np.empty(len(column), np.int32), np.zeros(1024, np.int32)
        if _rank_small(integers, rank, codes):
            return np.flatnonzero(rank >= 0).astype(column.source.dtype).tolist(), codes
    if column.kind == "tokens":
        row = int(np.argmax([*map(is_token_list, column.values(slice(0, len(column))))]))
        as_label(column.values(slice(row, row + 1))[0], column.name, row)
    if type(column) is Column and len(column) > 1:
        # The few distinct values of a list are quicker to find than the text of each.
        ids: dict[Any, int] = {}
        with suppress(TypeError):
            ids = {value: code for code, value in enumerate(set(column.source))}
        if ids:
            found = itemgetter(*column.source)(ids)
            codes = np.frombuffer(bytes(found), np.uint8) if len(ids) <= 256 else np.array(found)
            return _ranked(column, codes, len(ids))
    seen, codes = Vocabulary(), np.empty(len(column), np.int32)
    for rows in blocks(len(column), 1 << 16):
        texts, which = column.levels(rows)
        codes[rows] = seen.add(texts) if which is None else seen.add(texts).take(which)
    if len(codes) and codes.min() == UNKNOWN:
        as_label(None, column.name, int(codes.argmin()))
    some = column.values(slice(0, len(column), len(column) // 64 + 1))
    if len(set(map(type, some))) > 1:  # 1 and "1" have one text, so `_ranked` would miss them
        sorted_classes(as_label(value, column.name) for value in some)
    return _ranked(column, codes, seen.size)


def _ranked(column: Column, codes: Ints, n_codes: int) -> tuple[list[Label], Ints]:
    """Renumber `codes` in the order of the labels that they stand for."""
    if n_codes > MOST_CLASSES and len(np.unique(codes)) > MOST_CLASSES:
        raise too_many_classes(column.name)
    first = np.full(n_codes, -1)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    used = np.flatnonzero(first >= 0)
    used = used[np.argsort(first[used])]  # so that an error names the earliest bad row
    labels = [
        as_label(column.values(slice(row, row + 1))[0], column.name, row)
        for row in first[used].tolist()
    ]
    classes = sorted_classes(labels)
    position = {label: code for code, label in enumerate(classes)}
    rank = np.zeros(n_codes, np.int32)
    rank[used] = [position[label] for label in labels]
    return classes, rank.take(codes)


def _weights(sample_weight: Any, n_rows: int) -> Floats:
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    column = sample_weight
    if not isinstance(column, Column):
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


@lean_kernel
def _rank_small(integers: Ints, rank: Ints, codes: Ints) -> bool:
    """Code labels such as 0, 1, 2; `rank` ends as -1 for those absent. False for other labels."""
    for row in range(len(integers)):
        if np.uint64(integers[row]) >= np.uint64(len(rank)):
            return False
        rank[np.uint64(integers[row])] = 1
    n_classes = 0
    for label in range(len(rank)):
        rank[label], n_classes = n_classes if rank[label] else -1, n_classes + rank[label]
    for row in range(len(integers)):
        codes[row] = rank[np.uint64(integers[row])]
    return True


@lean_kernel
def _add_weights(codes: Ints, weights: Floats, totals: Floats) -> None:
    step = np.uint64(len(weights) > 1)
    for row in range(np.uint64(len(codes))):
        totals[np.uint64(codes[row])] += weights[row * step]
