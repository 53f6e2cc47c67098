"""Which format a file is in, and the readers of Parquet and ARFF."""

import re
from collections.abc import Iterator

import polars as pl

from plainbayes import limits
from plainbayes.errors import DataError
from plainbayes.files.cells import Cells, OpenFile, Piece, flattened
from plainbayes.files.delimited import TextLayout, find_layout, open_delimited
from plainbayes.files.documents import open_folder, open_lines
from plainbayes.files.excel import open_workbook
from plainbayes.files.flags import Format, ReadOptions
from plainbayes.files.names import Wanted, distinct
from plainbayes.files.records import open_records
from plainbayes.files.streams import Input

SUFFIXES: dict[str, Format] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".data"), "csv"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    ".arff": "arff",
}
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_NAME = re.compile(r"[A-Za-z_][A-Za-z_0-9]*")
_ARFF_START = re.compile(r"(?i)(\s*+%.*+)*+\s*@relation\s")
_ARFF_DATE = re.compile(r"""(?im)^(@attribute\s+(?:'.*?'|".*?"|\S+)\s+)date\b.*$""")


def open_file(file: Input, wanted: Wanted, reading: ReadOptions) -> OpenFile:
    """Any file, or a folder of documents."""
    opened = _open(file, wanted, reading)
    # One list, since the encoding may be settled only far into the file.
    file.remarks.extend(opened.remarks)
    opened.remarks = file.remarks
    return opened


def _open(file: Input, wanted: Wanted, reading: ReadOptions) -> OpenFile:
    if file.path.is_dir():
        return open_folder(file.path, wanted, reading.encoding)
    match reading.format or _format(file):
        case "parquet":
            return _open_parquet(file)
        case "excel":
            return open_workbook(file, wanted, reading)
        case "jsonl":
            return open_records(file)
        case "arff":
            return _open_arff(file)
        case "lines":
            return open_lines(file, wanted)
    layout = find_layout(file, wanted, reading)
    if _holds_lines(file, layout, wanted, reading):
        lines = open_lines(file, wanted)
        lines.remarks.append(f"Read each line of {file.name} as a document.")
        return lines
    return open_delimited(file, layout, reading)


def lazy_pieces(frame: pl.LazyFrame, prefix: str, first: int, rows: int = 0) -> Iterator[Piece]:
    """A query's result in pieces of about the usual size. `rows` is its length, if known."""
    head = frame.head(1000).collect()
    row_bytes = head.estimated_size() / max(head.height, 1) + 8 * head.width
    size = max(int(4 * limits.PIECE_BYTES / max(row_bytes, 1)), 1)
    done = 0
    for table in [head] if head.height < 1000 else frame.collect_batches(chunk_size=size):
        cells = Cells.numbered(table, prefix, first + done)
        done += table.height
        yield Piece.of(cells, done / rows if rows else 0.0)


def _format(file: Input) -> Format:
    """The content has the last word: many an .xls is really text."""
    with file.opened() as (stream, _):
        start = stream.read(4)
    if start == b"PAR1":
        return "parquet"
    if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return "excel"
    named = SUFFIXES.get(file.suffix)
    if named and named != "excel":
        return named
    head = file.head()
    return "jsonl" if _JSON_START.match(head) else "arff" if _ARFF_START.match(head) else "csv"


def _holds_lines(file: Input, layout: TextLayout, wanted: Wanted, reading: ReadOptions) -> bool:
    """Whether a file for a model of one text is bare documents rather than a table."""
    says_table = reading.format or reading.separator or reading.header or reading.header_row
    if not wanted.document or wanted.target or says_table or file.suffix in SUFFIXES:
        return False
    header, wide = layout.header, len(layout.header.names) > 1
    if header.found:  # but a document further down may be just that word
        return not (header.rows == 1 or (wide and layout.evenness > 0.9))
    if wide and layout.evenness > 0.9 and header.cells and all(map(_NAME.fullmatch, header.cells)):
        return False  # a table whose text column has another name
    return not (wanted.document in header.names and layout.separator == "\t")


def _open_parquet(file: Input) -> OpenFile:
    def damaged(error: Exception) -> DataError:
        return DataError(f"{file.name} is not Parquet, or is damaged ({error}).")

    try:
        frame = pl.scan_parquet(file.path.resolve(), glob=False, hive_partitioning=False)
        rows = frame.select(pl.len()).collect().item()
        columns = flattened(pl.DataFrame(schema=frame.collect_schema())).columns
    except pl.exceptions.PolarsError as error:
        raise damaged(error) from None

    def pieces() -> Iterator[Piece]:
        try:
            for piece in lazy_pieces(frame, f"{file.name}, row ", 1, rows):
                cells = piece.read()
                yield Piece.of(Cells(flattened(cells.table), cells.places), piece.done)
        except pl.exceptions.PolarsError as error:
            raise damaged(error) from None

    index = tuple(name for name in columns if name.startswith("__index_level_"))  # pandas's
    columns = distinct(columns, file.name)[0]
    return OpenFile(file.name, columns, pieces, declares_types=True, extras=index)


def _open_arff(file: Input) -> OpenFile:
    import arff

    # The library has no date type, so dates are read as strings and typed like any others.
    text = _ARFF_DATE.sub(r"\1string", file.text())
    try:
        content = arff.loads(text)
    except (arff.ArffException, ValueError) as error:
        raise DataError(f"{file.name} cannot be read as ARFF: {error}") from None
    schema = {
        name: pl.Categorical if isinstance(kind, list) else pl.String if kind == "STRING" else float
        for name, kind in content["attributes"]
    }
    table = pl.DataFrame(content["data"], schema, orient="row", strict=False)
    opened = OpenFile.of(file.name, Cells.numbered(table, f"{file.name}, data row ", 1))
    opened.declares_types = True
    return opened
