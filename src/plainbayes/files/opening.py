"""From the paths, patterns and folders that a user gives to files, each opened in its format."""

import base64
import errno
import glob
import os
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import BinaryIO

import polars as pl

from plainbayes import limits
from plainbayes.base.phrases import require_extra
from plainbayes.base.storage import PathLike
from plainbayes.errors import DataError
from plainbayes.files.cells import (
    LABEL,
    Cells,
    OpenFile,
    Piece,
    Wanted,
    distinct,
    flattened,
    matched,
)
from plainbayes.files.delimited import Layout, find_layout, open_delimited
from plainbayes.files.flags import STANDARD, SUFFIXES, Format, ReadOptions
from plainbayes.files.folders import ABOUT, Mail, as_mail, files_in, open_documents, open_mail
from plainbayes.files.lines import (
    FASTTEXT_LABEL,
    is_libsvm,
    open_arff,
    open_fasttext,
    open_json,
    open_libsvm,
    open_lines,
)
from plainbayes.files.messages import COLUMNS
from plainbayes.files.streams import Input
from plainbayes.values.adapters import ordinary

_PART = r"part-([mr]-)?\d{5}[-.\w]*|\d{6}_\d+(_copy_\d+)?(\.\w+)?|\d+\.part"  # Spark, Hive, Dask
_BOOKKEEPING = re.compile(
    r"_(SUCCESS|temporary|delta_log|(spark_|common_)?metadata|(started|committed)_.*)|\..*\.crc"
)
_LOGGED = {
    "_spark_metadata": (
        "the output of a Spark stream (_spark_metadata)",
        "If the stream ended cleanly, name its files with a pattern such as '*.parquet'.",
    ),
    ".hoodie": ("a Hudi table", "Save the table as plain Parquet."),
    "metadata/*.metadata.json": ("an Iceberg table", "Save the table as plain Parquet."),
}
_ARROW_STREAM = b"\xff\xff\xff\xff"  # how the streaming form of Arrow begins
_UNREAD = {
    rb"ORC[\x00-\x08\x0a-\x1f\x80-\xff]|ORC.[\x00-\x08]": "ORC",
    rb"Obj\x01": "Avro",
    rb"SQLite format 3": "an SQLite database",
    rb"\x28\xb5\x2f\xfd": "packed with Zstandard",
    rb"%PDF-": "a PDF",
}


# Which files there are


def inputs(paths: Iterable[PathLike], options: ReadOptions) -> list[Input]:
    """The files that these stand for. Pipes are copied to disk, so that they can be read again."""
    named = [
        Input(match, str(match), options.encoding)
        for path in paths
        for match in _matches(Path(path))
    ]
    are_stored = all(file.path.is_file() or file.path.is_dir() for file in named)
    if are_stored and (mail := as_mail(named, options)):
        return [mail]
    if are_stored and len(named) > 1 and len({file.path.anchor for file in named}) == 1:
        found = _together(named)
    else:
        found = [inner for file in named for inner in _expanded(file)]
    if not found:
        raise DataError("There are no files to read.")
    return found


def _matches(path: Path) -> list[Path]:
    """The paths that a pattern matches. A name that exists is never a pattern."""
    path = path if path.exists() else path.expanduser()
    if path == STANDARD or path.exists():
        return [path]
    if matches := sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207
        return [*map(Path, matches)]
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))


def _expanded(file: Input) -> list[Input]:
    """The tables in a folder of them; otherwise the input itself, on disk if it was a pipe."""
    if file.path == STANDARD:
        file.name = "standard input"
        _spool(file, sys.stdin.buffer)
    elif file.path.is_dir():
        return _tables_in(file) or [file]
    elif not file.path.is_file():
        with file.path.open("rb") as pipe:
            _spool(file, pipe)
    return [file]


def _spool(file: Input, stream: BinaryIO) -> None:
    """Point the input at a copy of the stream, which lasts as long as the input does."""
    descriptor, path = tempfile.mkstemp(prefix="plainbayes-")
    file.pipe, file.path = file.path, Path(path)
    weakref.finalize(file, file.path.unlink, missing_ok=True)
    with os.fdopen(descriptor, "wb") as copy:
        shutil.copyfileobj(stream, copy)


def _tables_in(whole: Input) -> list[Input]:
    """The tables that a folder stands for; none if it is a Delta table, or holds documents."""
    folder = whole.path
    if _is_delta(folder):
        return []
    for log, (kind, cure) in _LOGGED.items():
        if any(folder.glob(log)):
            raise DataError(
                f"{folder} is {kind}, whose log says which of its files count, and that log cannot "
                f"be read. {cure}"
            )
    files = [
        Input(path, str(path), whole.given_encoding)
        for path in files_in(folder)
        if not _is_aside(path.relative_to(folder))
    ]
    tables = _as_tables(files, folder) if all(map(_is_table, files)) else []
    if any(not file.parts and _partition_of(file.path, folder) for file in tables):
        raise DataError(
            f"{folder} is partitioned, so its folders' names hold a column, and that is read only "
            "for Parquet. Save it as Parquet, or name its files with a pattern to do without it."
        )
    return tables


def _together(named: list[Input]) -> list[Input]:
    """Several files or folders, which a pattern may have picked out of one table's folder."""
    root = Path(os.path.commonpath([file.path.parent for file in named]))
    found = []
    for file in named:
        if not any(map(_BOOKKEEPING.fullmatch, file.path.relative_to(root).parts)):
            found += _expanded(file)
    parts = [part for file in found for part in file.parts or [file]]
    if any(part.path.is_dir() for part in parts):
        return found
    tables = _as_tables(parts, root)
    # Folders that are each partitioned, but not together, stay a table each.
    return tables if parts == found or tables[0].parts else found


def _as_tables(files: list[Input], root: Path) -> list[Input]:
    """Those that have rows; or one table, if they are Parquet in folders such as `year=2024`."""
    for folder in {above for file in files for above in file.path.absolute().parents}:
        if _is_delta(folder):
            raise DataError(
                f"Some of these files belong to the Delta table {folder}, and may hold rows that "
                "were deleted. Name that folder itself."
            )
    files = [file for file in files if file.read(1)] or files  # a part with no rows may be empty
    if files and all(_partition_of(file.path, root) and file.read(4) == b"PAR1" for file in files):
        return [Input(root, str(root), parts=files)]
    return files


def _is_aside(path: Path) -> bool:
    """Whether it only stands beside a table's files. Spark's rule: `_x=1` is still a partition."""
    return bool(re.fullmatch(rf"(.*/)?(_|~\$)[^/=]*(/.*)?|{ABOUT}", path.as_posix()))


def _is_table(file: Input) -> bool:
    is_named = file.suffix in SUFFIXES or re.fullmatch(_PART, file.path.name)
    return bool(is_named or re.match(rb"PAR1|ORC|Obj\x01", file.read(4)))


def _is_delta(folder: Path) -> bool:
    return (folder / "_delta_log").is_dir()


def _partition_of(path: Path, root: Path) -> dict[str, str]:
    """The cells that a file's folders hold.

    >>> _partition_of(Path("sales/year=2024/part-0.parquet"), Path("sales"))
    {'year': '2024'}
    """
    return dict(re.findall("(?:^|/)([^/=]+)=([^/]*)", path.relative_to(root).parent.as_posix()))


# Which format each is in


def open_file(file: Input, wanted: Wanted, options: ReadOptions) -> OpenFile:
    """Open any file, or a folder of documents or mail."""
    if options.label is None:
        return _open(file, wanted, options)
    # Every row gets this label, in place of any that the file has.
    label, names = options.label, [name for name in wanted.names if name != wanted.target]
    opened = _open(file, wanted._replace(names=names, target=None), options)
    target = wanted.target or opened.label or LABEL
    written = opened.label or matched([target], opened.columns, opened.name).get(target)
    if written and not opened.label:
        opened.remarks.append(
            f"Took every row of {opened.name} for {label!r}, whatever its {written}."
        )
    pieces = opened.pieces
    opened.pieces = lambda: (
        Piece(partial(_labelled, piece, target, label), piece.done) for piece in pieces()
    )
    opened.columns = [*(name for name in opened.columns if name not in (written, target)), target]
    opened.label = target
    return opened


def _labelled(piece: Piece, target: str, label: str) -> Cells:
    cells = piece.read()
    labels = pl.repeat(label, len(cells.places), eager=True)
    cells.table = pl.DataFrame(cells.table.to_dict() | {target: labels})
    return cells


def _open(file: Input, wanted: Wanted, options: ReadOptions) -> OpenFile:
    if file.parts or _is_delta(file.path):
        return _open_columnar(file)
    mail = file if isinstance(file, Mail) else as_mail([file], options, _must_be_mail(file, wanted))
    if mail:
        return open_mail(mail, wanted, options.label is not None)
    if file.path.is_dir():
        return open_documents(file, wanted)
    match options.format or _format(file, options):
        case "parquet":
            return _open_columnar(file)
        case "excel":
            from plainbayes.files.workbooks import open_workbook

            return open_workbook(file, wanted, options)
        case "jsonl":
            return open_json(file)
        case "arff":
            return open_arff(file)
        case "fasttext":
            return open_fasttext(file, wanted)
        case "libsvm":
            return open_libsvm(file, wanted)
        case "documents":
            raise DataError(f"{file.name} is no folder of documents. Try --format lines.")
        case "lines":
            return open_lines(file, wanted)
    layout = find_layout(file, wanted, options)
    says_table = options.format or options.separator or options.header or options.header_row
    if not (says_table or file.suffix in SUFFIXES) and _holds_lines(layout, wanted):
        file.remarks.append(f"Read each line of {file.name} as a document.")
        return open_lines(file, wanted)
    return open_delimited(file, layout, options)


def _format(file: Input, options: ReadOptions) -> Format:
    """A file's format. Its content has the last word: many an .xls is really text."""
    start = file.read(16)
    if start.startswith((b"PAR1", b"ARROW1", _ARROW_STREAM)):
        return "parquet"
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "excel"
    for magic, kind in _UNREAD.items():
        if re.match(magic, start):
            raise DataError(f"{file.name} is {kind}, which cannot be read. Give Parquet or CSV.")
    named = SUFFIXES.get(file.suffix)
    if named and named not in ("excel", "csv"):
        return named
    head = file.head()
    if re.match(r'\s*(\[\s*)?\{\s*"', head):
        return "csv" if named == "csv" else "jsonl"
    if not (options.separator or options.header is not None or options.header_row):
        if re.search(FASTTEXT_LABEL, head.lstrip().partition("\n")[0]):
            return "fasttext"
        if is_libsvm(head):
            return "libsvm"
    return "arff" if named != "csv" and re.match(r"(?i)(\s*+%.*+)*+\s*@relation\s", head) else "csv"


def _must_be_mail(file: Input, wanted: Wanted) -> bool:
    """For a model of mail, whatever is not a table of its columns is a message, however odd."""
    if not set(COLUMNS).issubset(wanted.names) or file.suffix in SUFFIXES:
        return False
    table = rb"PAR1|ARROW1|PK\x03\x04|\s*[\[{]\s*[{\"]|.*\bheaders\b"
    return file.path.is_dir() or not re.match(table, file.read(1 << 16))


def _holds_lines(layout: Layout, wanted: Wanted) -> bool:
    """Whether a file is bare documents for a model of one text, rather than a table."""
    if not wanted.document or wanted.target:
        return False
    header = layout.header
    is_even = len(header.names) > 1 and layout.evenness > 0.9
    if header.found:  # but a document further down may be just that word
        return not (header.rows == 1 or is_even)
    if is_even and re.fullmatch(r"(?a)([^\W\d]\w*\n)+", "\n".join(header.cells) + "\n"):
        return False  # a table whose text column has another name
    return not (wanted.document in header.names and layout.separator == "\t")


# Parquet, Arrow and Delta, which polars reads


def query_cells(query: pl.LazyFrame, prefix: str, first: int) -> Iterator[Cells]:
    """A query's result, about a piece at a time. Its rows are numbered from `first`."""
    head = query.head(1000).collect()
    row_bytes = head.estimated_size() / max(head.height, 1) + 8 * head.width + 1
    size = int(4 * limits.PIECE_BYTES / row_bytes) + 1
    for table in [head] if head.height < 1000 else query.collect_batches(chunk_size=size):
        yield Cells.numbered(table, prefix, first)
        first += table.height


def _open_columnar(file: Input) -> OpenFile:
    @contextmanager
    def checked() -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            problem = "has a part that is unlike the first" if file.parts else "is not Parquet"
            cause = str(error).partition("\n")[0]
            raise DataError(f"{file.name} {problem}, or is damaged ({cause}).") from None

    def pieces() -> Iterator[Piece]:
        with checked():
            done = 0
            for cells in query_cells(query, f"{file.name}, row ", 1):
                done += cells.table.height
                cells.table = pl.DataFrame([*map(ordinary, flattened(cells.table))])
                yield Piece.of(cells, done / max(rows, 1))

    with checked():
        query = _query(file)
        rows = query.select(pl.len()).collect().item()
        columns = distinct(flattened(query.head(0).collect()).columns, file.name)[0]
    index = [name for name in columns if re.match("__index_level_|__null_dask_index__", name)]
    return OpenFile(file, columns, pieces, extras=index)


def _query(file: Input) -> pl.LazyFrame:
    if _is_delta(file.path):
        return _delta_query(file)
    paths = [part.path.absolute() for part in file.parts or [file]]
    start = b"PAR1" if file.parts else file.read(6)
    if start.startswith(_ARROW_STREAM):
        return pl.read_ipc_stream(file.path).lazy()
    if start == b"ARROW1":
        query = pl.scan_ipc(paths, glob=False, hive_partitioning=False)
        return _without_wide_decimals(query, file, "ipc")
    # polars panics at a time zone such as +05:30, unless this switch of its own is on.
    arrow_schema = base64.b64decode(pl.read_parquet_metadata(paths[0]).get("ARROW:schema", ""))
    if re.search(rb"[-+]\d\d:(?!00)\d\d", arrow_schema):
        os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"
    scan = partial(
        pl.scan_parquet,
        paths,
        glob=False,
        hive_partitioning=bool(file.parts),
        missing_columns="insert",
        cast_options=pl.ScanCastOptions(integer_cast="upcast", float_cast="upcast"),
    )
    query = scan()
    if file.parts:  # polars would drop a code's zeros, and read the folders above the table too
        schema, keys = query.collect_schema(), _partition_of(paths[0], Path(paths[0].anchor))
        cells = {
            cell for part in file.parts for cell in _partition_of(part.path, file.path).items()
        }
        types = {key: schema.get(key, pl.String()) for key in keys}
        types |= {key: pl.String() for key, value in cells if re.fullmatch(r"0\d+", value)}
        query = scan(hive_schema=types).drop(types.keys() - dict(cells))
    return _without_wide_decimals(query, file, "parquet")


def _without_wide_decimals(query: pl.LazyFrame, file: Input, form: str) -> pl.LazyFrame:
    """polars panics at decimals of 256 bits, so pyarrow makes floats of them."""
    # Parquet's are that wide only past 38 digits. Of an Arrow file's, only pyarrow can tell.
    most = 0 if form == "ipc" and find_spec("pyarrow") else 38
    types = query.collect_schema().items()
    wide = [name for name, dtype in types if getattr(dtype, "precision", 0) > most]
    if not wide:
        return query
    require_extra("tables", f"Reading the wide decimals in {wide[0]!r} of {file.name}", "pyarrow")
    import pyarrow as pa
    from pyarrow.dataset import dataset

    paths = [str(part.path) for part in file.parts or [file]]
    hive = {"partitioning": "hive", "partition_base_dir": file.name} if file.parts else {}
    opened = partial(dataset, paths, format=form, **hive)
    fields = (f.with_type(pa.float64()) if f.name in wide else f for f in opened().schema)
    return pl.scan_pyarrow_dataset(opened(schema=pa.schema(fields)))


def _delta_query(file: Input) -> pl.LazyFrame:
    require_extra("tables", f"Reading the Delta table {file.name}", "deltalake")
    from deltalake.exceptions import DeltaError

    try:
        query = pl.scan_delta(file.path.resolve())
        query.collect_schema()
    except DeltaError as error:
        raise DataError(f"{file.name} is a Delta table that cannot be read: {error}") from None
    return query
