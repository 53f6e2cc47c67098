"""From the paths, patterns and folders that a user gives to the files that they stand for."""

import errno
import glob
import os
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from plainbayes.base.storage import PathLike
from plainbayes.errors import DataError
from plainbayes.files.columnar import DELTA_LOG, partition_of
from plainbayes.files.flags import STANDARD, SUFFIXES, ReadOptions
from plainbayes.files.mail.boxes import as_mail
from plainbayes.files.plain_text import files_in
from plainbayes.files.streams import Input

_PART = re.compile(
    r"part-([mr]-)?\d{5}[-.\w]*|\d{6}_\d+(_copy_\d+)?(\.\w+)?|\d+\.part"
)  # Spark, Hive, Dask
_BOOKKEEPING = re.compile(
    r"_(SUCCESS|temporary|delta_log|(spark_|common_)?metadata|(started|committed)_.*)|\..*\.crc"
)
_ABOUT = re.compile(r"(?i)(readme|licen[cs]e)(\.\w+)?")
_SAVE_PLAINLY = "Save the table as plain Parquet."
_LOGGED = {
    "_spark_metadata": (
        "the output of a Spark stream (_spark_metadata)",
        "If the stream ended cleanly, name its files with a pattern such as '*.parquet'.",
    ),
    ".hoodie": ("a Hudi table", _SAVE_PLAINLY),
    "metadata/*.metadata.json": ("an Iceberg table", _SAVE_PLAINLY),
}


def inputs(paths: Iterable[PathLike], options: ReadOptions) -> list[Input]:
    """Standard input and pipes are copied to disk, so that they can be read again."""
    named = [match for path in paths for match in _matches(Path(path))]
    are_stored = all(path.is_file() or path.is_dir() for path in named)
    if are_stored and (mail := as_mail([Input(p, str(p)) for p in named], options)):
        return [mail]
    if len(named) > 1 and are_stored:
        found = _together(named, options.encoding)
    else:
        found = [file for path in named for file in _opened(path, options.encoding)]
    if not found:
        raise DataError("There are no files to read.")
    return found


def _matches(path: Path) -> list[Path]:
    """A name that exists is never a pattern."""
    path = path if path.exists() else path.expanduser()
    if path == STANDARD or path.exists():
        return [path]
    if matches := sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207
        return [*map(Path, matches)]
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))


def _opened(path: Path, encoding: str | None) -> list[Input]:
    if path == STANDARD:
        return [_spooled(sys.stdin.buffer, path, "standard input", encoding)]
    if path.is_dir():
        return _folder(path, encoding)
    if path.is_file():
        return [Input(path, str(path), encoding)]
    with path.open("rb") as pipe:
        return [_spooled(pipe, path, str(path), encoding)]


def _spooled(stream: BinaryIO, pipe: Path, name: str, encoding: str | None) -> Input:
    descriptor, path = tempfile.mkstemp(prefix="plainbayes-")
    spooled = Input(Path(path), name, encoding, pipe=pipe)
    weakref.finalize(spooled, spooled.path.unlink, missing_ok=True)
    with os.fdopen(descriptor, "wb") as copy:
        shutil.copyfileobj(stream, copy)
    return spooled


def _folder(folder: Path, encoding: str | None) -> list[Input]:
    """A folder of tables stands for those tables, and any other holds documents."""
    whole = Input(folder, str(folder), encoding)
    if (folder / DELTA_LOG).is_dir():
        return [whole]
    for mark, (kind, cure) in _LOGGED.items():
        if any(folder.glob(mark)):
            raise DataError(
                f"{folder} is {kind}, whose log says which of its files count, and that log cannot "
                f"be read. {cure}"
            )
    files = [Input(path, str(path), encoding) for path in files_in(folder)]
    files = [file for file in files if not _is_aside(file.path.relative_to(folder))]
    if not files or not all(map(_is_table, files)):
        return [whole]
    _refuse_parts_of_delta(files)
    tables = _without_empty(files)
    partitioned = _partitioned(tables, folder)
    if not partitioned and any(partition_of(file.path, folder) for file in tables):
        raise DataError(
            f"{folder} is partitioned, so its folders' names hold a column, and that is read only "
            "for Parquet. Save it as Parquet, or name its files with a pattern to do without it."
        )
    return partitioned or tables


def _together(paths: list[Path], encoding: str | None) -> list[Input]:
    """Several files or folders, which a pattern may have picked out of one table's folder."""
    if len({path.anchor for path in paths}) > 1:
        return [file for path in paths for file in _opened(path, encoding)]
    root = Path(os.path.commonpath([path.parent for path in paths]))
    found = []
    for path in paths:
        if not any(map(_BOOKKEEPING.fullmatch, path.relative_to(root).parts)):
            found += _opened(path, encoding)
    if any(file.path.is_dir() and not file.parts for file in found):
        return found
    paths = [part for file in found for part in file.parts or [file.path]]
    tables = _without_empty([Input(path, str(path), encoding) for path in paths])
    _refuse_parts_of_delta(tables)
    return _partitioned(tables, root) or (found if any(f.parts for f in found) else tables)


def _is_aside(path: Path) -> bool:
    """Whether it only stands beside a table's files. Spark's rule: `_x=1` is still a partition."""
    hidden = any(part.startswith(("_", "~$")) and "=" not in part for part in path.parts)
    return hidden or bool(_ABOUT.fullmatch(str(path)))


def _is_table(file: Input) -> bool:
    named = file.suffix in SUFFIXES or _PART.fullmatch(file.path.name)
    return bool(named or file.start().startswith((b"PAR1", b"ORC", b"Obj\x01")))


def _refuse_parts_of_delta(files: list[Input]) -> None:
    for folder in {above for file in files for above in file.path.absolute().parents}:
        if (folder / DELTA_LOG).is_dir():
            raise DataError(
                f"Some of these files belong to the Delta table {folder}, and may hold rows that "
                "were deleted. Name that folder itself."
            )


def _without_empty(files: list[Input]) -> list[Input]:
    """A writer leaves a file of no bytes for a part with no rows."""
    return [file for file in files if file.start()] or files


def _partitioned(files: list[Input], root: Path) -> list[Input]:
    """The one table that these are, if they are Parquet in folders such as `year=2024`."""
    if files and all(partition_of(f.path, root) and f.start()[:4] == b"PAR1" for f in files):
        return [Input(root, str(root), parts=tuple(file.path for file in files))]
    return []
