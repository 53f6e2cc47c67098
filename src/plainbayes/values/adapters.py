"""Each container that users bring, as a Frame or a Column.

No library is imported just to recognise its objects.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from itertools import chain, count
from operator import itemgetter
from typing import Any

import numpy as np

from plainbayes.base.arrays import Array, is_instance
from plainbayes.errors import DataError
from plainbayes.limits import MOST_COLUMNS, MOST_GAPS
from plainbayes.values.column import (
    ArrowStringColumn,
    CodedColumn,
    Column,
    DateColumn,
    NumberColumn,
    ObjectColumn,
    PolarsColumn,
    is_missing,
    is_token_list,
    shown,
)
from plainbayes.values.frame import Frame, MatrixFrame, Names, SparseFrame

DOCUMENTS = "text"  # the column's name when X is a bare list of documents
_BEYOND_POLARS = re.compile("decimal256|run_end_encoded|nano_interval|_union<|tz=[-+]")
_OFFSET = re.compile(r"([-+])(\d\d):(\d\d)")
_WEEK_ENDS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
# pandas' units of a period, as NumPy's.
_PERIOD_UNITS = {"Y": "Y", "A": "Y", "M": "M", "D": "D", "h": "h", "H": "h", "min": "m", "T": "m"}


def as_frame(X: Any, expect_documents: bool = False) -> Frame:
    """Any table. With `expect_documents`, equally long lists of strings are token lists."""
    if isinstance(X, np.ndarray):
        return _from_array(X)
    if isinstance(X, Frame):
        return X
    if is_instance(X, "scipy.sparse", "sparray", "spmatrix"):
        return _from_sparse(X)
    if is_instance(X, "pandas", "DataFrame"):
        # A Series for each column takes ten times as long, but this method is not a public one.
        each = getattr(X, "_iter_column_arrays", lambda: (column for _, column in X.items()))
        return _named(X.columns.tolist(), len(X), list(each()).__getitem__)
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
    frame.is_documents = len(column) == 0 or column.stored in ("string", "tokens", "empty")
    return frame


def _from_mapping(X: Mapping[Hashable, Any]) -> Frame:
    columns = [as_column(name, values) for name, values in X.items()]
    for column in columns:
        if len(column) != len(columns[0]):
            raise DataError(
                f"Column {column.name!r} has {len(column)} values, "
                f"but column {columns[0].name!r} has {len(columns[0])}."
            )
    return Frame(list(X), len(columns[0]) if columns else 0, columns.__getitem__)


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


def _from_list(rows: list[Any], expect_documents: bool) -> Frame:
    first = next((row for row in rows if not is_missing(row)), "")
    if isinstance(first, str | bytes | set | frozenset):
        frame = Frame.of([Column(DOCUMENTS, rows)])
        frame.is_documents = True
        return frame
    if isinstance(first, Mapping):
        return _from_dicts(rows)
    if not is_token_list(first):
        return _from_array(np.zeros(len(rows)))  # for its advice on shapes
    lists, width = [*filter(is_token_list, rows)], len(first)
    is_even = len(lists) == len(rows) and set(map(len, lists)) == {width}
    types = set(map(type, chain.from_iterable(lists)))
    if (expect_documents or not is_even) and all(issubclass(each, str) for each in types):
        return _one_column(Column(DOCUMENTS, rows))
    if not is_even:
        expected = f"a list of {width} values"
        _require_each(rows, lambda row: is_token_list(row) and len(row) == width, expected)
    if types in ({float}, {np.float64}, {int}):
        with suppress(OverflowError):
            return _from_array(np.fromiter(chain(*rows), types.pop()).reshape(-1, width))
    return _named(range(width), len(rows), lambda j: list(map(itemgetter(j), rows)))


def _from_dicts(rows: Sequence[Mapping[Hashable, Any]]) -> Frame:
    if set(map(type, rows)) != {dict}:  # going by types is far quicker than asking each row
        _require_each(rows, lambda row: isinstance(row, Mapping), "a dict")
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
            raise DataError(
                f"Row {number} should be {expected}, as the first row is, but it is {shown(row)}."
            )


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


def as_column(name: Hashable, values: Any) -> Column:
    """Any one-dimensional container as a Column."""
    if isinstance(values, Column):
        return values
    if isinstance(values, list | tuple):
        return Column(name, values)
    if is_instance(values, "pandas", "Series", "Index"):
        return _from_pandas(name, values.array)
    if is_instance(values, "pandas.api.extensions", "ExtensionArray"):
        return _from_pandas(name, values)
    if is_instance(values, "polars", "Series"):
        return _from_polars(name, values)
    if is_instance(values, "pyarrow", "Array", "ChunkedArray"):
        return _from_arrow(name, values)
    if hasattr(values, "__array__") and np.ndim(array := unmasked(values)) == 1:
        return _from_numpy(name, array)
    if isinstance(values, Iterable) and not isinstance(values, str | bytes | Mapping | np.ndarray):
        return Column(name, list(values))
    raise DataError(
        f"Column {name!r} must hold one value for each row, not {shown(values)}. "
        "For a single row, use predict_one or learn_one."
    )


def unmasked(values: Any) -> Array:
    """A plain array, with any masked values made missing."""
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


def _from_pandas(name: Hashable, array: Any) -> Column:
    dtype = array.dtype
    if dtype.name == "category":
        return CodedColumn(name, array.codes, as_column(name, array.categories).values())
    if getattr(dtype, "storage", None) == "pyarrow":
        return _from_arrow(name, array.__arrow_array__())
    if dtype.name.startswith("period"):  # as text, so that a period of a day is a date
        return ObjectColumn(name, np.where(array.isna(), np.array(None), array.astype(str)))
    if getattr(dtype, "tz", None):
        return DateColumn(name, np.asarray(array.tz_localize(None)))
    numbers = unmasked(array)
    # Integers with gaps become floats, unless that would round two long codes into one.
    if dtype.kind in "iu" and numbers.dtype.kind == "f" and (np.abs(numbers) >= 2.0**53).any():
        return ObjectColumn(name, array.to_numpy(object))
    return _from_numpy(name, numbers)


def _from_polars(name: Hashable, series: Any) -> Column:
    import polars as pl

    if series.dtype.is_float():
        return NumberColumn(name, series.to_numpy())
    series = ordinary(series)
    dtype = series.dtype
    if isinstance(dtype, pl.Categorical | pl.Enum):
        distinct = series.unique().drop_nulls().cast(pl.String)
        codes = series.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(-1)
        return CodedColumn(name, codes.to_numpy(), distinct.to_list())
    whole = (dtype.is_integer() or dtype == pl.Boolean) and dtype not in (pl.Int128, pl.UInt128)
    dated = dtype in (pl.Date, pl.Datetime, pl.Duration)
    if dated or (whole and not series.null_count()):
        return _from_numpy(name, series.to_numpy())
    return PolarsColumn(name, series)


def _from_arrow(name: Hashable, array: Any) -> Column:
    if (kind := str(array.type)) in ("double", "float"):
        return NumberColumn(name, array.to_numpy(zero_copy_only=False))
    if kind in ("string", "large_string"):
        from pyarrow import chunked_array

        return ArrowStringColumn(name, chunked_array(getattr(array, "chunks", [array]), kind))
    if kind.startswith("timestamp") and array.type.tz:
        from pyarrow.compute import local_timestamp

        array = local_timestamp(array)
    elif _BEYOND_POLARS.search(kind):
        return Column(name, array.to_pylist())
    import polars as pl

    return _from_polars(name, pl.Series(array))


def ordinary(series: Any) -> Any:
    """A polars Series in a type that polars can work with, and not only hold.

    Times are on their local clock, and pandas' periods and intervals are as pandas prints them.
    """
    import polars as pl

    dtype = series.dtype
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        if not (offset := _OFFSET.fullmatch(dtype.time_zone)):
            return series.dt.replace_time_zone(None)
        sign, hours, minutes = offset.groups()
        shift = timedelta(hours=int(sign + hours), minutes=int(sign + minutes))
        return series.to_physical().cast(pl.Datetime(dtype.time_unit)) + shift
    if not isinstance(dtype, pl.BaseExtension):
        return series
    stored, extension, about = series.ext.storage(), dtype.ext_name(), dtype.ext_metadata() or ""
    if extension == "pandas.period":
        frequency = json.loads(about)["freq"]
        texts = {n: _period(n, frequency, series.name) for n in stored.unique().drop_nulls()}
        return stored.replace_strict(texts, default=None, return_dtype=pl.String)
    if extension == "pandas.interval":
        closed = json.loads(about)["closed"]
        return pl.Series(series.name, [_interval(ends, closed) for ends in stored], pl.String)
    return stored.cast(pl.Boolean) if extension == "arrow.bool8" else stored


def _period(number: int, frequency: str, column: str) -> str:
    """The text of a period, which pandas counts from the one that began 1970.

    >>> [_period(201, frequency, "x") for frequency in ("M", "Q-DEC", "W-SUN", "h")]
    ['1986-10', '2020Q2', '1973-10-29/1973-11-04', '1970-01-09 09:00']
    """
    unit, _, anchor = frequency.lstrip("0123456789").partition("-")
    if unit == "Q":
        return f"{1970 + number // 4}Q{number % 4 + 1}"
    if unit == "W":
        end = np.datetime64(7 * number - 4 + _WEEK_ENDS.index(anchor or "SUN"), "D")
        return f"{end - np.timedelta64(6, 'D')}/{end}"
    if unit not in _PERIOD_UNITS:
        raise DataError(
            f"Column {column!r} holds periods of {frequency!r}. Save them as timestamps."
        )
    text = str(np.array(number, f"datetime64[{_PERIOD_UNITS[unit]}]")).replace("T", " ")
    return f"{text}:00" if unit in "hH" else text


def _interval(ends: dict[str, Any] | None, closed: str) -> str | None:
    if not ends or ends["left"] is None:
        return None
    brackets = {"left": "[)", "right": "(]", "both": "[]", "neither": "()"}[closed]
    return f"{brackets[0]}{ends['left']}, {ends['right']}{brackets[1]}"
