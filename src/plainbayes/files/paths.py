"""From the paths, patterns and folders that a user gives to the files that they stand for."""

import errno
import glob
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from plainbayes.errors import DataError
from plainbayes.files.documents import files_in
from plainbayes.files.flags import STANDARD, ReadOptions
from plainbayes.files.formats import SUFFIXES
from plainbayes.files.streams import Input
from plainbayes.storage import PathLike


def inputs(paths: Iterable[PathLike], options: ReadOptions) -> list[Input]:
    """Standard input and pipes are copied to disk, so that they can be read again."""
    found = [file for path in paths for file in _expanded(Path(path))]
    if not found:
        raise DataError("There are no files to read.")
    return [_input(path, options.encoding) for path in found]


def _input(path: Path, encoding: str | None) -> Input:
    if path == STANDARD:
        return _spooled(sys.stdin.buffer, path, "standard input", encoding)
    if path.is_file() or path.is_dir():
        return Input(path, str(path), encoding)
    with path.open("rb") as pipe:
        return _spooled(pipe, path, str(path), encoding)


def _spooled(stream: BinaryIO, pipe: Path, name: str, encoding: str | None) -> Input:
    descriptor, path = tempfile.mkstemp(prefix="plainbayes-")
    spooled = Input(Path(path), name, encoding, pipe=pipe)
    weakref.finalize(spooled, spooled.path.unlink, missing_ok=True)
    with os.fdopen(descriptor, "wb") as copy:
        shutil.copyfileobj(stream, copy)
    return spooled


def _expanded(path: Path) -> list[Path]:
    """A name that exists is never a pattern. A folder of tables stands for those tables."""
    if path == STANDARD:
        return [path]
    path = path if path.exists() else path.expanduser()
    if path.is_dir():
        files = [file for file in files_in(path) if not file.name.startswith(("_", "~$"))]
        tables = files and all(Input(file, file.name).suffix in SUFFIXES for file in files)
        return files if tables else [path]
    if path.exists():
        return [path]
    if matches := sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207
        return [found for match in matches for found in _expanded(Path(match))]
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
