"""A Dask DataFrame with its labels and weights, and what a worker makes of one partition."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np

from plainbayes.columns.adapters import DOCUMENTS, as_frame
from plainbayes.columns.frame import Frame
from plainbayes.columns.labels import as_labels
from plainbayes.errors import CellError, DataError
from plainbayes.extras import is_instance
from plainbayes.model.schema import hint
from plainbayes.model.training import Examples

_LABEL, _WEIGHT = "plainbayes label", "plainbayes weight"


@dataclass(frozen=True)
class Roles:
    """Which of a partition's columns hold the labels and the weights."""

    label: Hashable
    weight: Hashable
    target: Hashable  # the labels' own name
    is_series: bool  # whether X was a bare series, as of documents

    def others(self, partition: Any) -> Any:
        """The other columns, as a pandas frame."""
        return partition[[name for name in partition if name not in (self.label, self.weight)]]

    def frame(self, partition: Any) -> Frame:
        """The other columns, as a model reads them."""
        columns = self.others(partition)
        return as_frame(columns.iloc[:, 0] if self.is_series else columns)

    def examples(self, partition: Any, weighted: bool = True) -> Examples:
        """With the labels and weights."""
        weights = partition[self.weight] if weighted and self.weight is not None else None
        labels = as_labels(partition[self.label], weights, len(partition))
        return Examples(self.frame(partition), labels, self.target)


def labelled(X: Any, y: Any, sample_weight: Any) -> tuple[Any, Roles]:
    """One Dask DataFrame that holds everything, so that Dask keeps each label with its row."""
    is_series = X.ndim == 1
    table = X.to_frame(DOCUMENTS if X.name in (None, "") else X.name) if is_series else X
    table, label = _with_column(table, y, "y", _LABEL)
    weight = None
    if sample_weight is not None:
        table, weight = _with_column(table, sample_weight, "sample_weight", _WEIGHT)
    target = y.name if label == _LABEL else label
    return table, Roles(label, weight, target if isinstance(target, str | int) else None, is_series)


@contextmanager
def located(partition: Any, number: int | None = None) -> Iterator[None]:
    """Restate a CellError's row by its index, since nobody knows how many rows came before."""
    try:
        yield
    except CellError as error:
        index = partition.index[error.row : error.row + 1].tolist()[0]
        where = f"The row with index {index!r}" + f" in partition {number}" * (number is not None)
        raise DataError(f"{where}, column {error.column!r}: {error.problem}") from None


def _with_column(table: Any, values: Any, role: str, spare_name: str) -> tuple[Any, Hashable]:
    if is_instance(values, "dask.dataframe", "Series"):
        return _beside(table, values, role, spare_name), spare_name
    if not isinstance(values, str | int | np.integer):
        raise DataError(
            f"X is a Dask DataFrame, so {role} must be the name of one of its columns, or a Dask "
            f"Series, not a {type(values).__name__}."
        )
    if values not in table.columns:
        raise DataError(f"There is no column {values!r} for {role}." + hint(values, table.columns))
    return table, values


def _beside(table: Any, series: Any, role: str, name: str) -> Any:
    if table.known_divisions and series.known_divisions:
        return table.assign(**{name: series})
    # Dask would join them by index, and each file's index starts again at 0.
    if table.npartitions != series.npartitions:
        raise _unpaired(
            role, f"X has {table.npartitions} partitions and it has {series.npartitions}"
        )
    pairs = zip(*(one.to_delayed(optimize_graph=False) for one in (table, series)), strict=True)
    joined = [dask.delayed(_paired)(*pair, role, name) for pair in pairs]
    return dd.from_delayed(joined, table._meta.assign(**{name: series._meta}), verify_meta=False)


def _paired(partition: Any, values: Any, role: str, name: str) -> Any:
    if not partition.index.equals(values.index):
        raise _unpaired(role, "their partitions differ in length or index")
    return partition.assign(**{name: values})


def _unpaired(role: str, cause: str) -> DataError:
    return DataError(
        f"Cannot tell which row of X each value of {role} belongs to: {cause}. "
        "Put them in one Dask DataFrame, and give the column's name."
    )
