"""Each container that users bring, as a Frame. No library is imported just to recognise it."""

import sys
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from plainbayes.arrays import Array
from plainbayes.columns.column import (
    ArrowStringColumn,
    CodedColumn,
    Column,
    DateColumn,
    NumberColumn,
    ObjectColumn,
    PolarsColumn,
)
from plainbayes.columns.frame import Frame, MatrixFrame, Names, SparseFrame
from plainbayes.columns.values import is_missing, is_token_list, shown
from plainbayes.errors import DataError
from plainbayes.limits import MOST_COLUMNS, MOST_GAPS

DOCUMENTS = "text"  # the column's name when X is a bare list of documents
_MANY_COLUMNS = 30


def is_instance(value: Any, module: str, *classes: str) -> bool:
    """`isinstance` for a library that, if it is not loaded, cannot have made `value`."""
    library = sys.modules.get(module)
    for name in classes:  # noqa: SIM110, since `any` would double the cost of each call
        if isinstance(value, getattr(library, name, ())):
            return True
    return False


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


def as_column(name: Hashable, values: Any) -> Column:
    """Any one-dimensional container."""
    if isinstance(values, list | tuple):
        return Column(name, values)
    if is_instance(values, "pandas", "Series", "Index", "Categorical"):
        if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
            return NumberColumn(name, values.values)
        return _from_pandas(name, getattr(values, "array", values))
    if is_instance(values, "polars", "Series"):
        return _from_polars(name, values)
    if is_instance(values, "pyarrow", "Array", "ChunkedArray"):
        return _from_arrow(name, values)
    if hasattr(values, "__array__") and np.ndim(array := _unmasked(values)) == 1:
        return _from_numpy(name, array)
    if isinstance(values, Iterable) and not isinstance(values, str | bytes | Mapping | np.ndarray):
        return Column(name, list(values))
    raise DataError(
        f"Column {name!r} must hold one value for each row, not {shown(values)}. "
        "For a single row, use predict_one or learn_one."
    )


def _unmasked(values: Any) -> Array:
    if is_instance(values, "numpy.ma", "MaskedArray"):
        numeric = values.dtype.kind in "iuf"
        return np.where(values.mask, np.nan if numeric else np.array(None), values.data)
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise DataError("Complex data not supported: numbers must be real.")
    return array


def _from_numpy(name: Hashable, array: Array) -> Column:
    if array.dtype.kind in "biuf":
        return NumberColumn(name, array)
    if array.dtype.kind == "M":
        return DateColumn(name, array)
    if array.dtype.kind == "m":
        return NumberColumn(name, array / np.timedelta64(1, "s"))
    return ObjectColumn(name, array) if array.dtype == object else Column(name, array.tolist())


def _from_pandas_frame(X: Any) -> Frame:
    names = X.columns.tolist()
    if len(names) > _MANY_COLUMNS and _is_one_matrix(X):
        _check_names(names)
        return MatrixFrame(names, X.to_numpy())
    series = [column for _, column in X.items()]
    return _named(names, len(X), series.__getitem__)


def _is_one_matrix(X: Any) -> bool:
    """Whether a pandas frame's numbers can be had without copying them."""
    first = X.iloc[:1, 0].values
    numeric = isinstance(first, np.ndarray) and first.dtype.kind in "iuf"
    return numeric and np.shares_memory(X.iloc[:1].to_numpy(), first)


def _from_pandas(name: Hashable, array: Any) -> Column:
    dtype = array.dtype
    if dtype.name == "category":
        return CodedColumn(name, array.codes, as_column(name, array.categories))
    if getattr(dtype, "storage", None) == "pyarrow":
        return _from_arrow(name, array.__arrow_array__())
    if getattr(dtype, "tz", None):
        return DateColumn(name, np.asarray(array.tz_localize(None)))
    if hasattr(dtype, "numpy_dtype") and dtype.kind in "biu" and dtype.name[0].isupper():
        return _from_numpy(name, _nullable_integers(array))
    return _from_numpy(name, _unmasked(array))


def _nullable_integers(array: Any) -> Array:
    """With gaps they become floats, unless that would round two long codes into one."""
    numbers = np.asarray(array)
    rounded = numbers.dtype.kind == "f" and (np.abs(numbers) >= 2.0**53).any()
    return array.to_numpy(object) if rounded else numbers


def _from_polars(name: Hashable, series: Any) -> Column:
    import polars as pl

    dtype = series.dtype
    if type(dtype) in (pl.Float64, pl.Float32):
        return NumberColumn(name, series.to_numpy())
    if dtype == pl.Datetime and dtype.time_zone:
        series = series.dt.replace_time_zone(None)
    if isinstance(dtype, pl.Categorical | pl.Enum):
        distinct = series.unique().drop_nulls().cast(pl.String)
        codes = series.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(-1)
        return CodedColumn(name, codes.to_numpy(), PolarsColumn(name, distinct))
    whole = (dtype.is_integer() or dtype == pl.Boolean) and dtype not in (pl.Int128, pl.UInt128)
    dated = dtype in (pl.Date, pl.Datetime, pl.Duration)
    if dtype.is_float() or dated or (whole and not series.null_count()):
        return _from_numpy(name, series.to_numpy())
    return PolarsColumn(name, series)


def _from_arrow(name: Hashable, array: Any) -> Column:
    if (kind := str(array.type)) in ("double", "float"):
        return NumberColumn(name, array.to_numpy(zero_copy_only=False))
    if kind in ("string", "large_string"):
        chunked = (
            array if hasattr(array, "chunks") else sys.modules["pyarrow"].chunked_array([array])
        )
        return ArrowStringColumn(name, chunked)
    import polars as pl

    return _from_polars(name, pl.Series(array))


def _named(names: Names, n_rows: int, fetch: Callable[[int], Any]) -> Frame:
    _check_names(names)
    return Frame(names, n_rows, lambda position: as_column(names[position], fetch(position)))


def _check_names(names: Names) -> None:
    if len(names) > MOST_COLUMNS:
        raise DataError(
            f"X has {len(names):,} columns; the limit is {MOST_COLUMNS:,}, except for an array of "
            "numbers or a sparse matrix."
        )
    if len(set(names)) < len(names):
        raise DataError(f"Two columns are named {Counter(names).most_common(1)[0][0]!r}.")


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
    X = _unmasked(X)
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
    if isinstance(first, str | bytes):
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
    cell_types = set(map(type, chain.from_iterable(lists)))
    even = len(lists) == len(rows) and set(map(len, lists)) == {len(first)}
    if (expect_documents or not even) and all(issubclass(kind, str) for kind in cell_types):
        return _one_column(Column(DOCUMENTS, rows))
    if not even:
        expected = f"a list of {len(first)} values, as the first row is"
        _require_each(rows, lambda row: is_token_list(row) and len(row) == len(first), expected)
    if cell_types in ({float}, {np.float64}):
        cells = np.fromiter(chain.from_iterable(rows), np.float64, len(rows) * len(first))
        return _from_array(cells.reshape(len(rows), -1))
    if cell_types == {int} and (array := np.array(rows)).dtype.kind == "i":
        return _from_array(array)
    return _named(range(len(first)), len(rows), lambda j: list(map(itemgetter(j), rows)))


def _from_dicts(rows: Sequence[Mapping[Hashable, Any]], all_plain: bool) -> Frame:
    if all_plain and set(map(len, rows)) == {len(names := list(rows[0]))}:
        with suppress(KeyError):
            columns = [list(map(itemgetter(name), rows)) for name in names]
            return _named(names, len(rows), columns.__getitem__)
    names = list(dict.fromkeys(chain.from_iterable(rows)))
    if len(rows) * len(names) - sum(map(len, rows)) > MOST_GAPS:
        raise DataError(
            f"These {len(rows):,} dicts have {len(names):,} different keys, and each key is a "
            f"column; the limit is {MOST_GAPS:,} empty cells. Give bags of words as token lists "
            "or a sparse matrix."
        )
    return _named(names, len(rows), lambda j: [row.get(names[j]) for row in rows])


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
