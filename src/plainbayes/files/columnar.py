"""Parquet and Arrow files, and folders of them that are one table, as polars queries."""

import base64
import os
import re
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import polars as pl

from plainbayes.base.extras import require_extra
from plainbayes.errors import DataError
from plainbayes.files.streams import Input

DELTA_LOG = "_delta_log"
ARROW_STREAM = b"\xff\xff\xff\xff"  # how the streaming form of Arrow begins
_ODD_OFFSET = re.compile(rb"[-+]\d\d:(?!00)\d\d")
_CODE = re.compile(r"0\d+")


def partition_of(path: Path, root: Path) -> dict[str, str]:
    """The cells that a file's folders hold.

    >>> partition_of(Path("sales/year=2024/part-0.parquet"), Path("sales"))
    {'year': '2024'}
    """
    named = (folder.partition("=") for folder in path.relative_to(root).parent.parts)
    return {key: value for key, equals, value in named if key and equals}


def query_of(file: Input) -> pl.LazyFrame:
    """Raises polars' own errors if it is damaged."""
    if (file.path / DELTA_LOG).is_dir():
        return _delta(file)
    if not file.parts and file.start().startswith(ARROW_STREAM):
        return pl.read_ipc_stream(file.path).lazy()
    if not file.parts and file.start().startswith(b"ARROW1"):
        query = pl.scan_ipc(file.path.resolve(), glob=False, hive_partitioning=False)
        return _without_wide_decimals(query, file, "ipc")
    paths = [path.absolute() for path in file.parts or [file.path]]
    _allow_odd_offsets(paths[0])
    cells = {cell for part in file.parts for cell in partition_of(part, file.path).items()}
    scan = partial(
        pl.scan_parquet,
        paths,
        glob=False,
        hive_partitioning=bool(file.parts),
        missing_columns="insert",
        cast_options=pl.ScanCastOptions(integer_cast="upcast", float_cast="upcast"),
    )
    query = scan()
    schema = query.collect_schema()
    if file.parts:  # polars would drop a code's zeros, and read the folders above the table too
        types = {
            key: schema.get(key, pl.String())
            for key in partition_of(paths[0], Path(paths[0].anchor))
        }
        types |= {key: pl.String() for key, value in cells if _CODE.fullmatch(value)}
        query = scan(hive_schema=types).drop(set(types) - {key for key, _ in cells})
    return _without_wide_decimals(query, file, "parquet")


def _allow_odd_offsets(path: Path) -> None:
    """polars panics at a time zone such as +05:30, unless this switch of its own is on."""
    schema = pl.read_parquet_metadata(path).get("ARROW:schema", "")
    if _ODD_OFFSET.search(base64.b64decode(schema)):
        os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"


def _without_wide_decimals(query: pl.LazyFrame, file: Input, form: str) -> pl.LazyFrame:
    """polars panics at decimals of 256 bits, so pyarrow makes floats of them."""
    # Parquet's are that wide only past 38 digits. Of an Arrow file's, only pyarrow can tell.
    most = 0 if form == "ipc" and find_spec("pyarrow") else 38
    types = query.collect_schema().items()
    wide = [n for n, t in types if isinstance(t, pl.Decimal) and (t.precision or 0) > most]
    if not wide:
        return query
    require_extra("tables", f"Reading the wide decimals in {wide[0]!r} of {file.name}", "pyarrow")
    import pyarrow as pa
    from pyarrow.dataset import dataset

    paths = [str(path) for path in file.parts or [file.path]]
    hive = {"partitioning": "hive", "partition_base_dir": str(file.path)} if file.parts else {}
    opened = partial(dataset, paths, format=form, **hive)
    fields = (f.with_type(pa.float64()) if f.name in wide else f for f in opened().schema)
    return pl.scan_pyarrow_dataset(opened(schema=pa.schema(fields)))


def _delta(file: Input) -> pl.LazyFrame:
    require_extra("tables", f"Reading the Delta table {file.name}", "deltalake")
    from deltalake.exceptions import DeltaError

    try:
        query = pl.scan_delta(str(file.path.resolve()))
        query.collect_schema()
    except DeltaError as error:
        raise DataError(f"{file.name} is a Delta table that cannot be read: {error}") from None
    return query
