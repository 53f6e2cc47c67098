"""X as scikit-learn reads it: numbers, by position, under names that are only checked."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array

from plainbayes.base.arrays import is_instance
from plainbayes.values.adapters import as_frame
from plainbayes.values.frame import Frame, Names

_LONG = 10_000  # rows, from which copying a table costs more than visiting each column


def feature_names(X: Any) -> list[str] | None:
    """The columns' names, if they are all strings."""
    arrow = is_instance(X, "pyarrow", "Table", "RecordBatch")
    columns = X.column_names if arrow else getattr(X, "columns", None)
    if columns is None:
        return None
    names = columns.tolist() if hasattr(columns, "tolist") else list(columns)
    return names if set(map(type, names)) == {str} else None


def numeric_frame(X: Any, estimator: Any, accept_sparse: bool) -> Frame:
    """Usual containers are read in place; scikit-learn converts or refuses any other."""
    numbers = _in_place(X, accept_sparse)
    if numbers is None or 0 in numbers.shape:
        numbers = check_array(
            X,
            accept_sparse=accept_sparse and "csr",
            ensure_all_finite=False,
            estimator=estimator,
            input_name="X",
        )
        if numbers.dtype == object:  # a list that holds None
            numbers = numbers.astype(np.float64)
    return as_frame(numbers)


def renamed(frame: Frame, names: Names) -> Frame:
    """The same columns under other names."""
    return frame.select(range(len(names)), names)


def _in_place(X: Any, accept_sparse: bool) -> Any:
    if is_instance(X, "pandas", "DataFrame"):
        if not all(isinstance(t, np.dtype) and t.kind in "biuf" for t in set(X.dtypes.tolist())):
            return None
        if len(X) >= _LONG:
            return X.set_axis(range(X.shape[1]), axis=1)
        numbers = X.to_numpy()
        return X.to_numpy(np.float64) if numbers.dtype == object else numbers
    if is_instance(X, "polars", "DataFrame"):
        if not all(dtype.is_numeric() and not dtype.is_decimal() for dtype in set(X.dtypes)):
            return None
        return X if len(X) >= _LONG else X.to_numpy()
    if isinstance(X, list):
        X = np.asarray(X)
    usual = type(X) in (np.ndarray, np.memmap) or (accept_sparse and issparse(X))
    return X if usual and X.ndim == 2 and X.dtype.kind in "biuf" else None
