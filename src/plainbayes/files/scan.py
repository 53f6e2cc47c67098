"""Files that are to be read a batch at a time."""

import errno
import glob
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from plainbayes.errors import DataError, SettingError
from plainbayes.files.documents import LABEL, files_in
from plainbayes.files.flags import STANDARD, Reading
from plainbayes.files.formats import SUFFIXES, open_source
from plainbayes.files.model_rows import ModelRows
from plainbayes.files.names import Wanted
from plainbayes.files.source import Source
from plainbayes.files.streams import Input
from plainbayes.files.training_rows import TrainingRows
from plainbayes.model.model import Model
from plainbayes.storage import PathLike


def scan(paths: PathLike | Iterable[PathLike], **reading: Any) -> "Scan":
    """Files, globs or a folder of documents, for a model to stream in place of a table.

    The options are the command line's reading flags, such as `header=False` or `decimal="comma"`.

    >>> import plainbayes as pb
    >>> penguins = pb.scan("examples/data/penguins.csv")
    >>> pb.NaiveBayes().fit(penguins, "species").predict(penguins)[:2].tolist()
    ['Adelie', 'Adelie']
    """
    if unknown := set(reading) - set(vars(Reading())):
        options = ", ".join(vars(Reading()))
        raise SettingError(f"scan has no option {min(unknown)!r}. It has {options}.")
    return Scan([paths] if isinstance(paths, str | os.PathLike) else paths, Reading(**reading))


class Scan:
    """`paths` are the files that were found. Standard input and pipes are copied to disk."""

    def __init__(self, paths: Iterable[PathLike], reading: Reading) -> None:
        self.reading = reading
        self.paths = [found for path in paths for found in _expanded(Path(path))]
        if not self.paths:
            raise DataError("There are no files to read.")
        self.inputs = [self._input(path) for path in self.paths]

    def __repr__(self) -> str:
        return f"scan({[str(path) for path in self.paths]})"

    def for_training(
        self, target: str | None, families: Any = None, weight: str | None = None
    ) -> TrainingRows:
        """Labelled rows for a new model. Only a folder of documents needs no `target`."""
        return TrainingRows(self._openers, self.reading, target, families, weight)

    def for_model(
        self, model: Model, labelled: bool = False, target: str | None = None,
        keep: Sequence[str] = (), weight: str | None = None,
    ) -> ModelRows:  # fmt: skip
        """Rows typed as the model's were. `keep` names columns for each batch's `kept`."""
        if labelled and target is None:
            if model.target is None and not self.paths[0].is_dir():
                raise SettingError("The model's labels had no name. Name their column: --target.")
            target = LABEL if model.target is None else str(model.target)
        target = target if labelled else None
        return ModelRows(self._openers, self.reading, model, target, keep, weight)

    def _openers(self, wanted: Wanted) -> list[Callable[[], Source]]:
        return [partial(open_source, file, wanted, self.reading) for file in self.inputs]

    def _input(self, path: Path) -> Input:
        if path == STANDARD:
            return self._spooled(sys.stdin.buffer, "standard input")
        if path.is_file() or path.is_dir():
            return Input(path, str(path), self.reading.encoding)
        with path.open("rb") as pipe:
            return self._spooled(pipe, str(path))

    def _spooled(self, stream: BinaryIO, name: str) -> Input:
        descriptor, path = tempfile.mkstemp(prefix="plainbayes-")
        spooled = Input(Path(path), name, self.reading.encoding)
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
