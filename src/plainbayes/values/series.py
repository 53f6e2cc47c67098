"""Each one-dimensional container that users bring, as a Column."""

import re
import sys
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from plainbayes.base.arrays import Array
from plainbayes.base.extras import is_instance
from plainbayes.errors import DataError
from plainbayes.values.column import (
    ArrowStringColumn,
    CodedColumn,
    Column,
    DateColumn,
    NumberColumn,
    ObjectColumn,
    PolarsColumn,
)
from plainbayes.values.single import shown

_BEYOND_POLARS = re.compile("decimal256|run_end_encoded|nano_interval|_union<|tz=[-+]")


def as_column(name: Hashable, values: Any) -> Column:
    """Any one-dimensional container."""
    if isinstance(values, list | tuple):
        return Column(name, values)
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind != "c":
        return _from_numpy(name, values)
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
        return CodedColumn(name, array.codes, as_column(name, array.categories))
    if getattr(dtype, "storage", None) == "pyarrow":
        return _from_arrow(name, array.__arrow_array__())
    if dtype.name.startswith("period"):  # as text, so that a period of a day is a date
        return ObjectColumn(name, np.where(array.isna(), np.array(None), array.astype(str)))
    if getattr(dtype, "tz", None):
        return DateColumn(name, np.asarray(array.tz_localize(None)))
    if hasattr(dtype, "numpy_dtype") and dtype.kind in "biu" and dtype.name[0].isupper():
        return _from_numpy(name, _nullable_integers(array))
    return _from_numpy(name, unmasked(array))


def _nullable_integers(array: Any) -> Array:
    """With gaps they become floats, unless that would round two long codes into one."""
    numbers = np.asarray(array)
    rounded = numbers.dtype.kind == "f" and (np.abs(numbers) >= 2.0**53).any()
    return array.to_numpy(object) if rounded else numbers


def _from_polars(name: Hashable, series: Any) -> Column:
    import polars as pl

    from plainbayes.values.arrow_types import ordinary

    if series.dtype.is_float():
        return NumberColumn(name, series.to_numpy())
    series = ordinary(series)
    dtype = series.dtype
    if isinstance(dtype, pl.Categorical | pl.Enum):
        distinct = series.unique().drop_nulls().cast(pl.String)
        codes = series.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(-1)
        return CodedColumn(name, codes.to_numpy(), PolarsColumn(name, distinct))
    whole = (dtype.is_integer() or dtype == pl.Boolean) and dtype not in (pl.Int128, pl.UInt128)
    dated = dtype in (pl.Date, pl.Datetime, pl.Duration)
    if dated or (whole and not series.null_count()):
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
    if kind.startswith("timestamp") and array.type.tz:
        from pyarrow.compute import local_timestamp

        array = local_timestamp(array)
    elif _BEYOND_POLARS.search(kind):
        return Column(name, array.to_pylist())
    import polars as pl

    return _from_polars(name, pl.Series(array))
