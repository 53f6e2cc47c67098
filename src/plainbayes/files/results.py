"""Results, in the format that the output's extension names."""

import gzip
import io
import re
import tempfile
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from plainbayes.errors import DataError, SettingError
from plainbayes.files.writing import write_all, writing

Tables = Iterable[pl.DataFrame]
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
_HARMLESS = r"^ *[-+]*$|^ *[-+][\d.,]+([eE][-+]?\d+|%)? *$"  # a number, or the label "+"


def write_tables(tables: Tables, output: Path) -> None:
    """Write one table or more end to end. CSV is the default."""
    name = Path(output.name.lower().removesuffix(".gz"))
    if re.fullmatch(r"\.(xls[mb]?|ods|arff|pbayes|zip|bz2|xz)", name.suffix):
        raise SettingError(f"Cannot write {output}. Choose from {', '.join(_WRITERS)}.")
    is_packed = output.suffix.lower() == ".gz"
    with (
        writing(output) as file,
        gzip.GzipFile(name.name, "wb", 6, file) if is_packed else nullcontext(file) as stream,
    ):
        _WRITERS.get(name.suffix, _write_csv)(tables, stream)


def _inert(texts: pl.Series) -> pl.Series:
    """The texts with an apostrophe before whatever a spreadsheet would run as a formula.

    >>> _inert(pl.Series(["=1+1", "-1", "@SUM(A1)", "a=b"])).to_list()
    ["'=1+1", '-1', "'@SUM(A1)", 'a=b']
    """
    risky = texts.str.contains(_FORMULA)
    if not risky.any():
        return texts
    return texts.zip_with(~risky | texts.str.contains(_HARMLESS), "'" + texts)


def _flat(column: pl.Series) -> pl.Series:
    """The column in a type that a cell can hold."""
    if isinstance(column.dtype, pl.List | pl.Array):
        return column.cast(pl.List(pl.String)).list.join(" ")
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype == pl.Duration:
        return column.dt.to_string()
    return column if column.dtype.is_numeric() else column.cast(pl.String)


def _write_csv(tables: Tables, file: Any, separator: str = ",") -> None:
    for number, table in enumerate(tables):
        table = pl.DataFrame([_inert(c) if c.dtype == pl.String else c for c in map(_flat, table)])
        table.columns = _inert(pl.Series(table.columns)).to_list()
        # Through Python's file, so that a full disk or a closed pipe is an ordinary OSError.
        table.write_csv(text := io.BytesIO(), include_header=not number, separator=separator)
        write_all(file, text.getbuffer())


def _write_json_lines(tables: Tables, file: Any) -> None:
    for table in tables:
        file.write(table.write_ndjson().encode())


def _write_json(tables: Tables, file: Any) -> None:
    file.write(b"[")
    for number, table in enumerate(tables):
        if number:
            file.write(b",")
        file.write(table.write_json()[1:-1].encode())
    file.write(b"]\n")


def _write_parquet(tables: Tables, file: Any) -> None:
    # polars writes one Parquet file only from a query, so the tables wait on disk.
    with tempfile.TemporaryDirectory(prefix="plainbayes-") as folder:
        parts = []
        for number, table in enumerate(tables):
            table.write_ipc(path := Path(folder, str(number)), compression="lz4")
            parts.append(pl.scan_ipc(path, glob=False))
        try:
            pl.concat(parts, how="vertical_relaxed").sink_parquet(file)
        except pl.exceptions.PolarsError as error:
            raise DataError(f"Cannot write Parquet: {error}") from None


def _write_excel(tables: Tables, file: Any) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    with tempfile.TemporaryDirectory(prefix="plainbayes-") as folder:
        options = {"constant_memory": True, "tmpdir": folder, "nan_inf_to_errors": True}
        book = Workbook(file, options)
        sheet, at = book.add_worksheet("predictions"), 0
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))  # no formulas
        sheet.freeze_panes(1, 0)
        for table in tables:
            table = pl.DataFrame([c if c.dtype == pl.Boolean else _flat(c) for c in table])
            for row in table.rows() if at else [table.columns, *table.rows()]:
                if sheet.write_row(at, 0, row):  # which gives a code if a cell does not fit
                    raise DataError(
                        "An Excel sheet holds 1,048,576 rows and 16,384 columns, and a cell 32,767 "
                        "characters. Write CSV or Parquet instead."
                    )
                at += 1
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None


_WRITERS: dict[str, Callable[[Tables, Any], None]] = {
    ".csv": _write_csv,
    ".tsv": partial(_write_csv, separator="\t"),
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".json": _write_json,
    ".xlsx": _write_excel,
}
