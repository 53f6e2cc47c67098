"""The rows that a model is tuned on, drawn from each partition and pooled."""

from collections.abc import Hashable
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from plainbayes.columns.values import level_text
from plainbayes.distributed.partitions import Roles, located
from plainbayes.errors import DataError
from plainbayes.model.training import Examples, examples
from plainbayes.tuned.sampling import Sampler


def drawn(partition: Any, number: int, roles: Roles, seed: int) -> Sampler:
    """The sampler takes polars tables: the columns under their positions, then weight and label."""
    sampler = Sampler((seed, number))
    if not len(partition):
        return sampler
    with located(partition, number):
        labels = roles.examples(partition).labels
        columns = [_for_polars(column) for _, column in roles.others(partition).items()]
    table = pl.DataFrame([column.alias(str(j)) for j, column in enumerate(columns)]).with_columns(
        weight=np.broadcast_to(labels.weights, len(partition)).copy(),
        label=pl.Series(labels.classes, strict=False).gather(labels.codes),
    )
    sampler.add(table.filter(pl.col("weight") > 0), "label")
    return sampler.shrink()


def pooled(*samplers: Sampler) -> Sampler:
    """Several samples as one of the same size."""
    return reduce(Sampler.merge, samplers, Sampler())


def as_given(sample: Examples, names: list[Hashable], roles: Roles) -> Examples:
    """The sample under the user's names, with the user's weights times its own."""
    frame, labels, _ = sample
    if not frame.n_rows:
        raise DataError("There are no rows to learn from, or every weight is zero.")
    columns = frame.select(range(len(names)), names)
    for position, name in enumerate(names):
        columns.column(position).name = name  # guesses and messages go by it
    columns.is_documents = roles.is_series and columns.column(0).kind in ("string", "tokens")
    if roles.weight is None:
        return Examples(columns, labels, roles.target)
    weights = labels.weights * frame.column(len(names)).numbers()
    classes = [labels.classes[code] for code in labels.codes]
    return Examples(columns, examples(columns, classes, weights).labels, roles.target)


def _for_polars(column: Any) -> pl.Series:
    if column.dtype == "category":
        texts = pl.Series([*_texts(column.cat.categories, column.name), None], dtype=pl.Categorical)
        return texts.gather(column.cat.codes.to_numpy(int))
    if not isinstance(column.dtype, pd.PeriodDtype):
        with suppress(TypeError, ValueError, OverflowError):  # a mixture counts as strings
            return pl.Series(pl.from_pandas(column))
    if pd.api.types.infer_dtype(column.dropna()) == "integer":  # beyond 64 bits
        with suppress(TypeError, OverflowError):
            return pl.Series(column.where(column.notna(), None).tolist(), dtype=pl.Int128)
    return pl.Series(_texts(column, column.name), dtype=pl.String)


def _texts(values: Any, name: Hashable) -> list[str | None]:
    return [level_text(value, name, row) for row, value in enumerate(values)]
