"""Results, in the format that the output's extension names."""

import gzip
import io
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import polars as pl

from plainbayes.errors import DataError, SettingError
from plainbayes.files.writing import write_all, writing

Tables = Iterable[pl.DataFrame]
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
_HARMLESS = r"^ *[-+]*$|^ *[-+][\d.,]+([eE][-+]?\d+|%)? *$"  # a number, or the label "+"
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_LENGTH = 1_048_576, 16_384, 32_767


def write_tables(tables: Tables, output: Path) -> None:
    """Write one table or more end to end. CSV is the default."""
    name = Path(output.name.lower().removesuffix(".gz"))
    if name.suffix in (".xls", ".xlsm", ".xlsb", ".ods", ".arff", ".pbayes", ".zip", ".bz2", ".xz"):
        raise SettingError(f"Cannot write {output}. Choose from {', '.join(_WRITERS)}.")
    write = _WRITERS.get(name.suffix, _write_csv)
    with writing(output) as file:
        if output.suffix.lower() == ".gz":
            with gzip.GzipFile(name.name, "wb", 6, file) as packed:
                write(tables, packed)
        else:
            write(tables, file)


def inert(texts: pl.Series) -> pl.Series:
    """With an apostrophe before whatever a spreadsheet would run as a formula.

    >>> inert(pl.Series(["=1+1", "-1", "@SUM(A1)", "a=b"])).to_list()
    ["'=1+1", '-1', "'@SUM(A1)", 'a=b']
    """
    risky = texts.str.contains(_FORMULA)
    if not risky.any():
        return texts
    risky = (risky & ~texts.str.contains(_HARMLESS)).fill_null(False)
    return ("'" + texts).zip_with(risky, texts).alias(texts.name)


def _flat(column: pl.Series) -> pl.Series:
    """In a type that a cell can hold."""
    if isinstance(column.dtype, pl.List | pl.Array):
        return column.cast(pl.List(pl.String)).list.join(" ")
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype == pl.Duration:
        return column.dt.to_string()
    return column if column.dtype.is_numeric() else column.cast(pl.String)


def _write_csv(tables: Tables, file: Any, separator: str = ",") -> None:
    for number, table in enumerate(tables):
        columns = [_flat(column) for column in table]
        table = pl.DataFrame([inert(c) if c.dtype == pl.String else c for c in columns])
        table.columns = inert(pl.Series(table.columns)).to_list()
        # Through Python's file, so that a full disk or a closed pipe is an ordinary OSError.
        table.write_csv(text := io.BytesIO(), include_header=not number, separator=separator)
        write_all(file, text.getbuffer())


def _write_json_lines(tables: Tables, file: Any) -> None:
    for table in tables:
        file.write(table.write_ndjson().encode())


def _write_json(tables: Tables, file: Any) -> None:
    file.write(b"[")
    for number, table in enumerate(tables):
        file.write(b"," * bool(number) + table.write_json()[1:-1].encode())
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
            lengths = table.select(pl.col(pl.String).str.len_chars().max().fill_null(0))
            longest = max((length[0] for length in lengths), default=0)
            too_many = max(at, 1) + table.height > _SHEET_ROWS or table.width > _SHEET_COLUMNS
            if too_many or longest > _CELL_LENGTH:
                raise DataError(
                    f"An Excel sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns, "
                    f"and a cell {_CELL_LENGTH:,} characters. Write CSV or Parquet instead."
                )
            for row in table.rows() if at else [table.columns, *table.rows()]:
                sheet.write_row(at, 0, row)
                at += 1
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None


_WRITERS: dict[str, Callable[[Tables, Any], None]] = {
    ".csv": _write_csv,
    ".tsv": lambda tables, file: _write_csv(tables, file, "\t"),
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".json": _write_json,
    ".xlsx": _write_excel,
}
