"""libsvm's and SVMlight's lines, such as "+1 3:0.5 7:1". A number that is left out is 0."""

import re
from functools import partial

import numpy as np
import polars as pl

from plainbayes.base.arrays import Array
from plainbayes.errors import DataError
from plainbayes.files.cells import Cells, OpenFile, pieces_of
from plainbayes.files.names import Wanted
from plainbayes.files.plain_text import own_label
from plainbayes.files.streams import Input
from plainbayes.limits import MOST_COLUMNS, MOST_GAPS

_NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_LINE = rf"^([^\s:]+)(?:\s+qid:\S+)?((?:\s+[0-9]{{1,18}}:{_NUMBER})*)$"
_START = re.compile(r"(?:\s*+#.*+)*+\s*+[-+.\d][-+.,\deE]*+(?:\s++[-+.\d]++)*+[ \t]*+(?:qid)?:")
_INDEX = re.compile("[0-9]{1,18}")


def is_libsvm(head: str) -> bool:
    """Whether the first lines are such, and not numbers beside a time of day."""
    if not _START.match(head):
        return False
    pairs = _split(head, 1)["pairs"].head(20)
    times = pairs.explode().str.contains(r"^\d\d?:[0-5]\d$").all()
    return pairs.count() > len(pairs) / 2 and not (times and (pairs.list.len() < 2).all())


def open_libsvm(file: Input, wanted: Wanted) -> OpenFile:
    """Each index is a column. They are gathered from the whole file first, and from the model."""
    indices = {int(name) for name in wanted.names if _INDEX.fullmatch(name)}
    n_rows = n_values = 0
    for block in file.blocks():
        rows, (_, found, _) = _parsed(file.name, block.text, block.line)
        indices.update(np.unique(found).tolist())
        n_rows, n_values = n_rows + rows.height, n_values + len(found)
        if len(indices) > MOST_COLUMNS or n_rows * len(indices) - n_values > MOST_GAPS:
            raise DataError(
                f"{file.name} has over {MOST_COLUMNS:,} columns or {MOST_GAPS:,} zeros, the limits "
                "for a file. In Python, fit on the matrix from scikit-learn's load_svmlight_file."
            )
    if not n_rows:
        raise DataError(f"{file.name} is empty.")
    names = [*map(str, sorted(indices))]
    label = own_label(wanted, names)
    read = partial(_cells, file.name, label, sorted(indices))
    return OpenFile(
        file.name, [label, *names], lambda: pieces_of(file.lines(len(names) + 1), read),
        declares_types=True, label=label,
    )  # fmt: skip


def _split(text: str, first: int) -> pl.DataFrame:
    """The number, label and pairs of each line that holds more than a comment."""
    line = pl.col("line").str.replace("#.*", "").str.strip_chars()
    lines = pl.DataFrame({"line": text.split("\n")}).select(line).with_row_index("number", first)
    return lines.filter(pl.col("line") != "").select(
        "number",
        label=pl.col("line").str.extract(r"^([^\s:]+)"),
        pairs=pl.when(pl.col("line").str.contains(_LINE)).then(
            pl.col("line").str.replace(r"\sqid:\S+", "").str.extract_all(r"[0-9]+:\S+")
        ),
    )


def _parsed(file: str, text: str, first: int) -> tuple[pl.DataFrame, tuple[Array, Array, Array]]:
    """The lines, and the row, index and value of each pair."""
    rows = _split(text, first)
    odd = rows.filter(pl.col("pairs").is_null() | pl.col("label").str.contains(","))
    if odd.height:
        raise DataError(
            f"{file}, line {odd['number'][0]}, is not one label and then pairs, as in "
            '"+1 3:0.5 7:1".'
        )
    pairs = rows["pairs"].explode().drop_nulls().str.split_exact(":", 1).struct.unnest()
    row = np.repeat(np.arange(rows.height), rows["pairs"].list.len().to_numpy())
    index, value = pairs.to_series(0).cast(pl.Int64), pairs.to_series(1).cast(pl.Float64)
    return rows, (row, index.to_numpy(), value.to_numpy())


def _cells(file: str, label: str, indices: list[int], text: str, first: int) -> Cells:
    rows, (row, index, value) = _parsed(file, text, first)
    matrix = np.zeros((len(indices), rows.height))
    matrix[np.searchsorted(indices, index), row] = value
    labels = rows["label"].str.strip_prefix("+").alias(label)
    table = pl.DataFrame([labels, *map(pl.Series, map(str, indices), matrix)])
    return Cells.numbered(table, f"{file}, line ", rows["number"])
