"""Where a command's output goes."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from plainbayes.errors import SettingError
from plainbayes.files.flags import STANDARD
from plainbayes.storage import replacing


def refuse_to_overwrite(output: Path, inputs: Iterable[Path | None]) -> None:
    """Raise SettingError if `output` is one of the inputs under any name, or a file in one."""
    if output == STANDARD or not output.is_file():
        return
    for path in filter(Path.exists, filter(None, inputs)):
        if output.samefile(path) or output.resolve().is_relative_to(path.resolve()):
            raise SettingError(f"The output would overwrite {path}. Choose another with -o.")


def check_model_path(output: Path, inputs: Iterable[Path]) -> None:
    """Raise SettingError, before the work is done, if a model may not be saved there."""
    refuse_to_overwrite(output, inputs)
    if output.is_dir() or not output.parent.is_dir() or output == STANDARD:
        raise SettingError(f"Cannot save to {output}. Name a file in a folder that exists.")


@contextmanager
def writing(output: Path) -> Iterator[BinaryIO]:
    """Standard output, or a file that appears whole or not at all."""
    if output == STANDARD:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with replacing(output) as file:
            yield file


def write_all(file: BinaryIO, data: bytes | memoryview) -> None:
    """An unbuffered standard output may take only part at a time."""
    rest = memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]


def write(output: Path, data: bytes) -> None:
    """Make `data` the whole of the output."""
    with writing(output) as file:
        write_all(file, data)
