"""Plain text: a file with a document on each line, or a folder with a document in each file."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

from plainbayes import limits
from plainbayes.columns.adapters import DOCUMENTS
from plainbayes.errors import DataError
from plainbayes.files.cells import Cells, OpenFile, Piece
from plainbayes.files.names import Wanted
from plainbayes.files.streams import Input, too_long
from plainbayes.limits import LONGEST_DOCUMENT

FILE, LABEL = "file", "label"
_LITTER = ("thumbs.db", "desktop.ini", "__macosx")


def open_lines(file: Input, wanted: Wanted) -> OpenFile:
    """A blank line is a row too, so that the results line up with the file."""
    name = wanted.document or DOCUMENTS

    def pieces() -> Iterator[Piece]:
        for block in file.blocks():
            yield Piece(partial(_lines, name, block.text, file.name, block.line), block.done)

    return OpenFile(file.name, [name], pieces, declares_types=True)


def _lines(name: str, text: str, file: str, first: int) -> Cells:
    table = pl.DataFrame({name: text.split("\n")[:-1]}, schema={name: pl.String})
    return Cells.numbered(table, f"{file}, line ", first)


def files_in(folder: Path) -> list[Path]:
    """At any depth, in order, without those that systems and tools leave."""
    found = []
    for path in sorted(folder.iterdir()):
        if not path.name.startswith(".") and path.name.lower() not in _LITTER:
            found += files_in(path) if path.is_dir() else [path]
    return found


def open_folder(folder: Path, wanted: Wanted, encoding: str | None) -> OpenFile:
    """The subfolder that a file is in is its label."""
    paths = files_in(folder)
    if not paths:
        raise DataError(f"The folder {folder} has no files in it.")
    columns = [FILE, wanted.document or DOCUMENTS, wanted.target or LABEL]
    if len(set(columns)) < len(columns):
        raise DataError(f"A folder's label cannot be called {columns[-1]!r}. Use {LABEL!r}.")

    def pieces() -> Iterator[Piece]:
        start = size = 0
        for stop, path in enumerate(paths, 1):
            size += (length := path.stat().st_size)
            if length > LONGEST_DOCUMENT:
                raise too_long(str(path))
            if size >= limits.PIECE_BYTES or stop == len(paths):
                read = partial(_documents, folder, paths[start:stop], columns, encoding)
                yield Piece(read, stop / len(paths))
                start, size = stop, 0

    opened = OpenFile(str(folder), columns, pieces, declares_types=True, extras=(FILE,))
    opened.documents = columns[1]
    return opened


def _documents(folder: Path, paths: list[Path], columns: list[str], encoding: str | None) -> Cells:
    rows = []
    for path in paths:
        name = str(path).encode(errors="replace").decode()
        inside = Path(name).parts[len(folder.parts) :]
        text = Input(path, name, encoding).text()
        rows.append((name, text, inside[0] if len(inside) > 1 else None))
    table = pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row")
    return Cells(table, table.select(number=pl.lit(None, pl.Int64), prefix=pl.col(FILE)))
