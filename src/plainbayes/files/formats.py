"""Which format a file is in, and how a query is read in pieces."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from plainbayes import limits
from plainbayes.errors import DataError
from plainbayes.files.arff import open_arff
from plainbayes.files.cells import Cells, OpenFile, Piece, flattened
from plainbayes.files.columnar import ARROW_STREAM, DELTA_LOG, query_of
from plainbayes.files.delimited import open_delimited
from plainbayes.files.excel import open_workbook
from plainbayes.files.flags import SUFFIXES, Format, ReadOptions
from plainbayes.files.libsvm import is_libsvm, open_libsvm
from plainbayes.files.mail.boxes import Mail, as_mail
from plainbayes.files.mail.message import COLUMNS
from plainbayes.files.mail.rows import open_mail
from plainbayes.files.names import Wanted, distinct
from plainbayes.files.one_label import with_label, without_target
from plainbayes.files.plain_text import FASTTEXT_LABEL, open_fasttext, open_folder, open_lines
from plainbayes.files.records import open_records
from plainbayes.files.streams import Input
from plainbayes.files.text_layout import TextLayout, find_layout
from plainbayes.values.arrow_types import ordinary

_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_NAME = re.compile(r"[A-Za-z_][A-Za-z_0-9]*")
_ARFF_START = re.compile(r"(?i)(\s*+%.*+)*+\s*@relation\s")
_UNREAD = {
    rb"ORC[\x00-\x08\x0a-\x1f\x80-\xff]|ORC.[\x00-\x08]": "ORC",
    rb"Obj\x01": "Avro",
    rb"SQLite format 3": "an SQLite database",
    rb"\x28\xb5\x2f\xfd": "packed with Zstandard",
    rb"%PDF-": "a PDF",
}
_PANDAS_INDEX = ("__index_level_", "__null_dask_index__")


def open_file(file: Input, wanted: Wanted, reading: ReadOptions) -> OpenFile:
    """Any file, or a folder of documents or mail."""
    if reading.label is None:
        opened = _open(file, wanted, reading)
    else:
        opened = with_label(_open(file, without_target(wanted), reading), wanted, reading.label)
    # One list, since the encoding may be settled only far into the file.
    file.remarks.extend(opened.remarks)
    opened.remarks = file.remarks
    return opened


def _open(file: Input, wanted: Wanted, reading: ReadOptions) -> OpenFile:
    if file.parts or (file.path / DELTA_LOG).is_dir():
        return _open_columnar(file)
    is_sure = not reading.format and _must_be_mail(file, wanted)
    if mail := file if isinstance(file, Mail) else as_mail([file], reading, is_sure):
        return open_mail(mail, wanted, reading.label is not None)
    if file.path.is_dir():
        return open_folder(file, wanted)
    match reading.format or _format(file, reading):
        case "parquet":
            return _open_columnar(file)
        case "excel":
            return open_workbook(file, wanted, reading)
        case "jsonl":
            return open_records(file)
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


def _format(file: Input, reading: ReadOptions) -> Format:
    """The content has the last word: many an .xls is really text."""
    start = file.start()
    if start.startswith((b"PAR1", b"ARROW1", ARROW_STREAM)):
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
    if not (reading.separator or reading.header is not None or reading.header_row):
        if FASTTEXT_LABEL.search(head.lstrip().partition("\n")[0]) and not _JSON_START.match(head):
            return "fasttext"
        if is_libsvm(head):
            return "libsvm"
    if named == "csv":
        return named
    return "jsonl" if _JSON_START.match(head) else "arff" if _ARFF_START.match(head) else "csv"


def _must_be_mail(file: Input, wanted: Wanted) -> bool:
    """For a model of mail, whatever is not a table of its columns is a message, however odd."""
    if not set(COLUMNS).issubset(wanted.names) or file.suffix in SUFFIXES:
        return False
    if file.path.is_dir():
        return True
    start = file.start(1 << 16)
    is_table = re.match(rb"PAR1|ARROW1|PK\x03\x04|\s*[\[{]\s*[{\"]|.*\bheaders\b", start)
    return not is_table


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


def _open_columnar(file: Input) -> OpenFile:
    @contextmanager
    def checked() -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            problem = "has a part that is unlike the first" if file.parts else "is not Parquet"
            cause = str(error).partition("\n")[0]
            raise DataError(f"{file.name} {problem}, or is damaged ({cause}).") from None

    with checked():
        query = query_of(file)
        rows = query.select(pl.len()).collect().item()
        columns = flattened(query.head(0).collect()).columns

    def pieces() -> Iterator[Piece]:
        with checked():
            for piece in lazy_pieces(query, f"{file.name}, row ", 1, rows):
                cells = piece.read()
                table = pl.DataFrame([*map(ordinary, flattened(cells.table))])
                yield Piece.of(Cells(table, cells.places), piece.done)

    index = tuple(name for name in columns if name.startswith(_PANDAS_INDEX))
    columns = distinct(columns, file.name)[0]
    return OpenFile(file.name, columns, pieces, declares_types=True, extras=index)
