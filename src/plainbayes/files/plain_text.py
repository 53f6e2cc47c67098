"""Plain text: a file with a document on each line, or a folder with a document in each file."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import polars as pl

from plainbayes import limits
from plainbayes.errors import DataError
from plainbayes.files.cells import Cells, OpenFile, Piece, pieces_of
from plainbayes.files.names import Wanted
from plainbayes.files.streams import Input, too_long
from plainbayes.limits import LONGEST_DOCUMENT
from plainbayes.values.adapters import DOCUMENTS

FILE, LABEL = "file", "label"
_LITTER = ("thumbs.db", "desktop.ini", "__macosx")
FASTTEXT_LABEL = re.compile(r"(?:^|\s)__label__([^\s,]+)(?: ?,)?")
_MOST_NAMED = 5  # of the files left out of a folder


def open_lines(file: Input, wanted: Wanted) -> OpenFile:
    """A blank line is a row too, so that the results line up with the file."""
    read = partial(_lines, name := wanted.document or DOCUMENTS, file.name)
    return OpenFile(file.name, [name], lambda: pieces_of(file.blocks(), read), declares_types=True)


def _lines(name: str, file: str, text: str, first: int) -> Cells:
    table = pl.DataFrame({name: text.split("\n")[:-1]}, schema={name: pl.String})
    return Cells.numbered(table, f"{file}, line ", first)


def open_fasttext(file: Input, wanted: Wanted) -> OpenFile:
    """Lines such as "__label__spam free cash"."""
    name, label = wanted.document or DOCUMENTS, own_label(wanted, [wanted.document or DOCUMENTS])
    read = partial(_labelled_lines, name, label, bool(wanted.target or not wanted.names), file.name)
    return OpenFile(
        file.name, [label, name], lambda: pieces_of(file.blocks(), read),
        declares_types=True, documents=(name,), label=label,
    )  # fmt: skip


def _labelled_lines(
    name: str, label: str, needs_labels: bool, file: str, text: str, first: int
) -> Cells:
    cells = _lines(name, file, text, first)
    line = pl.col(name)
    several = cells.table[name].str.count_matches(FASTTEXT_LABEL.pattern) > 1
    if needs_labels and several.any():
        raise DataError(
            f"{file}, line {first + several.arg_true()[0]}, has several labels, but a row belongs "
            "to one class. Keep one label on each line, or train a model for each label."
        )
    table = cells.table.select(
        line.str.extract(FASTTEXT_LABEL.pattern).alias(label),
        line.str.replace_all(FASTTEXT_LABEL.pattern, " ").str.strip_chars(),
    )
    blank = cells.table[name].str.strip_chars() == ""
    return Cells(table, cells.places).without(blank, "empty")


def own_label(wanted: Wanted, others: Sequence[str]) -> str:
    """The name for a label that has none in its file."""
    if (label := wanted.target or LABEL) in others:
        raise DataError(f"The label of these rows cannot be called {label!r}. Use {LABEL!r}.")
    return label


def files_in(folder: Path) -> list[Path]:
    """At any depth, in order, without those that systems and tools leave."""
    found = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name.lower() in _LITTER:
            continue
        if not path.is_dir():
            found.append(path)
        elif not folder.resolve().is_relative_to(path.resolve()):  # a link may lead back up
            found += files_in(path)
    return found


def open_folder(folder: Input, wanted: Wanted) -> OpenFile:
    """The subfolder that a file is in is its label."""
    paths = files_in(folder.path)
    if not paths:
        raise DataError(f"The folder {folder.name} has no files in it.")
    name = wanted.document or DOCUMENTS
    columns = [FILE, name, own_label(wanted, [FILE, name])]

    def pieces() -> Iterator[Piece]:
        rows, size = [], 0
        for number, row in enumerate(_documents(folder, paths), 1):
            rows.append(row)
            if (size := size + len(row[1] or "")) >= limits.PIECE_BYTES or number == len(paths):
                table = pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row")
                places = table.select(number=pl.lit(None, pl.Int64), prefix=pl.col(FILE))
                cells = Cells(table, places).without(table[name].is_null(), "unreadable")
                yield Piece.of(cells, number / len(paths))
                rows, size = [], 0

    opened = OpenFile(folder.name, columns, pieces, declares_types=True, extras=(FILE,))
    opened.documents, opened.label = (name,), columns[2]
    return opened


def _documents(folder: Input, paths: list[Path]) -> Iterator[tuple[str, str | None, str | None]]:
    """Each file's name, text and label. A few that are not text have none, and a remark."""
    encodings, unreadable = set(), 0
    for path in paths:
        name = str(path).encode(errors="replace").decode()
        inside = Path(name).parts[len(folder.path.parts) :]
        if path.stat().st_size > LONGEST_DOCUMENT:
            raise too_long(name)
        file, text = Input(path, name, folder.given_encoding), None
        try:
            text = file.text()
        except DataError as error:
            unreadable += 1
            if unreadable > max(1, len(paths) / 10) or len(paths) == 1:
                raise
            if unreadable <= _MOST_NAMED:
                folder.remarks.append(f"Left out a file: {error}")
        else:
            if file.encoding not in encodings:
                encodings.add(file.encoding)
                folder.remarks.extend(file.remarks)
        yield name, text, inside[0] if len(inside) > 1 else None
