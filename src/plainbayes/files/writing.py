"""Where a command's output goes."""

import re
import sys
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from plainbayes.base.storage import archive_kind, replacing
from plainbayes.errors import SettingError
from plainbayes.files.flags import STANDARD

MODEL, PAGE, QUERY, TABLE, TEXT = "a plainbayes model", "a web page", "SQL", "a table", "text"
# A file's opening tells its kind, and failing that its name does.
_OPENINGS = {
    PAGE: rb"(?i)\s*<!doctype html",
    QUERY: rb"(?s)(WITH|SELECT)\s.*_pb_",
    TABLE: rb"([^\n]*,)?prediction,",
}
_SUFFIXES = {
    PAGE: r"\.html?",
    QUERY: r"\.sql",
    TABLE: r"\.(csv|tsv|parquet|json|jsonl|ndjson|xlsx|arff|gz)",
}


def refuse_to_overwrite(output: Path, inputs: Iterable[Path | None]) -> None:
    """Raise SettingError if `output` is one of the inputs under any name, or a file in one."""
    if output == STANDARD or not output.is_file():
        return
    for path in filter(Path.exists, filter(None, inputs)):
        if output.samefile(path) or output.resolve().is_relative_to(path.resolve()):
            raise SettingError(f"The output would overwrite {path}. Choose another with -o.")


def refuse_other_kinds(output: Path, kinds: Container[str], force: bool) -> None:
    """Raise SettingError if `output` holds something of none of these kinds."""
    if force or output == STANDARD or not (output.is_file() and output.stat().st_size):
        return
    if (found := kind_of(output)) not in kinds:
        raise SettingError(
            f"{output} holds {found}, which is not what this command writes. "
            "Choose another file with -o, or add --force to replace it."
        )


def kind_of(path: Path) -> str:
    """What a file holds, in the words of a message."""
    if saved := archive_kind(path):
        return f"a {saved}"
    with path.open("rb") as file:
        head = file.read(1 << 16)
    for kind, opening in _OPENINGS.items():
        if re.match(opening, head):
            return kind
    for kind, suffix in _SUFFIXES.items():
        if re.fullmatch(suffix, path.suffix.lower()):
            return kind
    is_text = b"\0" not in head or head.startswith((b"\xff\xfe", b"\xfe\xff"))
    return TEXT if is_text else "other or damaged data"


def check_model_path(output: Path, inputs: Iterable[Path], force: bool) -> None:
    """Raise SettingError, before the work is done, if a model may not be saved there."""
    refuse_to_overwrite(output, inputs)
    if output.is_dir() or not output.parent.is_dir() or output == STANDARD:
        raise SettingError(f"Cannot save to {output}. Name a file in a folder that exists.")
    refuse_other_kinds(output, [MODEL], force)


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
    """Write all of it, though an unbuffered standard output may take only part at a time."""
    rest = memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]


def write(output: Path, data: bytes) -> None:
    """Make `data` the whole of the output."""
    with writing(output) as file:
        write_all(file, data)
