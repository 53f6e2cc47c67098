"""Each table that users bring, as a Frame. No library is imported just to recognise it."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, count
from operator import itemgetter
from typing import Any

import numpy as np

from plainbayes.base.arrays import Array
from plainbayes.base.extras import is_instance
from plainbayes.errors import DataError
from plainbayes.limits import MOST_COLUMNS, MOST_GAPS
from plainbayes.values.column import (
    Column,
)
from plainbayes.values.frame import Frame, MatrixFrame, Names, SparseFrame
from plainbayes.values.series import as_column, unmasked
from plainbayes.values.single import is_missing, is_token_list, shown

DOCUMENTS = "text"  # the column's name when X is a bare list of documents


def as_frame(X: Any, expect_documents: bool = False) -> Frame:
    """`expect_documents` reads equally long lists of strings as token lists, not as rows."""
    if isinstance(X, np.ndarray):
        return _from_array(X)
    if isinstance(X, Frame):
        return X
    if isinstance(X, list | tuple):
        return _from_list(X, expect_documents)
    if is_instance(X, "scipy.sparse", "sparray", "spmatrix"):
        return _from_sparse(X)
    if is_instance(X, "pandas", "DataFrame"):
        return _from_pandas_frame(X)
    if is_instance(X, "polars", "DataFrame"):
        return _named(X.columns, len(X), X.to_series)
    if is_instance(X, "pyarrow", "Table", "RecordBatch"):
        return _named(X.schema.names, len(X), X.column)
    if isinstance(X, Mapping):
        return _from_mapping(X)
    if is_instance(X, "pandas", "Series") or is_instance(X, "polars", "Series"):
        return _one_column(as_column(DOCUMENTS if X.name in (None, "") else X.name, X))
    if is_instance(X, "pyarrow", "Array", "ChunkedArray"):
        return _one_column(as_column(DOCUMENTS, X))
    if hasattr(X, "__array__"):
        return _from_array(np.asarray(X))
    if isinstance(X, Iterable) and not isinstance(X, str | bytes | set):
        return _from_list(list(X), expect_documents)
    raise DataError(
        f"X must be a table or a list of documents, not {shown(X)}. "
        "For a single row or document, use predict_one or learn_one."
    )


def _from_pandas_frame(X: Any) -> Frame:
    # A Series for each column takes ten times as long, but this method is not a public one.
    each = getattr(X, "_iter_column_arrays", lambda: (column for _, column in X.items()))
    return _named(X.columns.tolist(), len(X), list(each()).__getitem__)


def _named(names: Names, n_rows: int, fetch: Callable[[int], Any]) -> Frame:
    if len(names) > MOST_COLUMNS:
        raise DataError(
            f"X has {len(names):,} columns; the limit is {MOST_COLUMNS:,}, except for an array of "
            "numbers or a sparse matrix."
        )
    if len(set(names)) < len(names):
        raise DataError(f"Two columns are named {Counter(names).most_common(1)[0][0]!r}.")
    return Frame(names, n_rows, lambda position: as_column(names[position], fetch(position)))


def _one_column(column: Column) -> Frame:
    frame = Frame.of([column])
    frame.is_documents = len(column) == 0 or column.kind in ("string", "tokens", "empty")
    return frame


def _from_mapping(X: Mapping[Hashable, Any]) -> Frame:
    columns = [as_column(name, values) for name, values in X.items()]
    for column in columns:
        if len(column) != len(columns[0]):
            raise DataError(
                f"Column {column.name!r} has {len(column)} values, "
                f"but column {columns[0].name!r} has {len(columns[0])}."
            )
    return Frame.of(columns) if columns else _named([], 0, columns.__getitem__)


def _from_array(X: Array) -> Frame:
    if X.dtype.names:
        return _from_mapping({name: X[name] for name in X.dtype.names})
    X = unmasked(X)
    if X.ndim == 1 and X.dtype.kind in "OUST":
        return _from_list(X.tolist(), expect_documents=True)
    if X.ndim != 2:
        raise DataError(
            f"X must have two dimensions, rows and columns, but its shape is {X.shape}. "
            "Reshape your data: X.reshape(-1, 1) for one column, X.reshape(1, -1) for one row."
        )
    if X.dtype.kind in "biuf":
        return MatrixFrame(range(X.shape[1]), X)
    return _named(range(X.shape[1]), len(X), lambda position: X[:, position])


def _from_list(rows: list[Any] | tuple[Any, ...], expect_documents: bool) -> Frame:
    first = next((row for row in rows if not is_missing(row)), "")
    if isinstance(first, str | bytes | set | frozenset):
        frame = Frame.of([Column(DOCUMENTS, rows)])
        frame.is_documents = True
        return frame
    row_types = set(map(type, rows))  # going by types is far quicker than asking each value
    if isinstance(first, Mapping):
        if row_types != {dict}:
            _require_each(rows, lambda row: isinstance(row, Mapping), "a dict, as the first row is")
        return _from_dicts(rows, all_plain=row_types == {dict})
    if not is_token_list(first):
        return _from_array(np.zeros(len(rows)))  # for its advice on shapes
    lists = rows if row_types <= {list, tuple, np.ndarray} else [*filter(is_token_list, rows)]
    width = len(first)
    even = len(lists) == len(rows) and set(map(len, lists)) == {width}
    if even and width:
        with suppress(TypeError):  # which this method, that changes no float, raises for all else
            floats = map(float.conjugate, chain.from_iterable(rows))
            return _from_array(np.fromiter(floats, float, len(rows) * width).reshape(-1, width))
    cell_types = set(map(type, chain.from_iterable(lists)))
    if (expect_documents or not even) and all(issubclass(kind, str) for kind in cell_types):
        return _one_column(Column(DOCUMENTS, rows))
    if not even:
        expected = f"a list of {width} values, as the first row is"
        _require_each(rows, lambda row: is_token_list(row) and len(row) == width, expected)
    if cell_types == {int} and (array := np.array(rows)).dtype.kind == "i":
        return _from_array(array)
    return _named(range(width), len(rows), lambda j: list(map(itemgetter(j), rows)))


def _from_dicts(rows: Sequence[Mapping[Hashable, Any]], all_plain: bool) -> Frame:
    if all_plain and set(map(len, rows)) == {len(names := list(rows[0]))}:
        with suppress(KeyError):
            columns = [list(map(itemgetter(name), rows)) for name in names]
            return _named(names, len(rows), columns.__getitem__)
    names = list(dict.fromkeys(chain.from_iterable(rows)))
    too_many_gaps, nearly_empty = len(rows) * len(names) - sum(map(len, rows)) > MOST_GAPS, count()

    def fetch(position: int) -> list[Any]:
        """The limit applies only once many of the empty columns are wanted, not to stray keys."""
        cells = [row.get(names[position]) for row in rows]
        mostly_gaps = too_many_gaps and sum(cell is None for cell in cells) > 0.9 * len(rows)
        if mostly_gaps and next(nearly_empty) > 50:
            raise DataError(
                f"These {len(rows):,} dicts have {len(names):,} different keys, and each key is a "
                f"column; the limit is {MOST_GAPS:,} empty cells. Give bags of words as token "
                "lists or a sparse matrix."
            )
        return cells

    return _named(names, len(rows), fetch)


def _require_each(rows: Iterable[Any], is_right: Callable[[Any], bool], expected: str) -> None:
    for number, row in enumerate(rows):
        if not is_right(row):
            raise DataError(f"Row {number} should be {expected}, but it is {shown(row)}.")


def _from_sparse(X: Any) -> Frame:
    if X.ndim != 2 or X.dtype.kind == "c":
        return _from_array(np.zeros((0,) * X.ndim, X.dtype))  # for its error
    try:
        if X.format == "coo":
            X = type(X)((X.data, X.coords), X.shape)  # the constructor checks the bounds
        elif X.format == "bsr":
            _check_compressed(X, *(np.array(X.shape) // X.blocksize))
        elif X.format == "csc":
            _check_compressed(X, *X.shape[::-1])
        X = X.tocsr()
        _check_compressed(X, *X.shape)
    except ValueError as error:
        raise DataError(f"The sparse matrix is damaged: {error}.") from error
    return SparseFrame(range(X.shape[1]), X)


def _check_compressed(X: Any, n_lines: int, line_length: int) -> None:
    """SciPy's own check passes some damage that then crashes its conversions."""
    bounds = X.indptr
    if len(bounds) != n_lines + 1 or bounds[0] != 0 or (bounds[1:] < bounds[:-1]).any():
        raise ValueError("its pointers are out of order")
    if bounds[-1] > min(len(X.indices), len(X.data)):
        raise ValueError("its pointers run past its data")
    indices = X.indices[: bounds[-1]]
    if indices.view(f"u{indices.itemsize}").max(initial=0) >= max(line_length, 1):
        raise ValueError("an index is out of range")
