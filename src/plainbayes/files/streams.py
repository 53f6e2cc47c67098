"""A file's bytes, unpacked if need be, and its text in blocks of whole lines."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple

from plainbayes import limits
from plainbayes.encoding import LEGACY_NAMES, encoding_of, refuse_binary, undecodable
from plainbayes.errors import DataError
from plainbayes.limits import LONGEST_DOCUMENT

_UNPACKERS: dict[tuple[bytes, ...], Callable[[Any], Any]] = {
    (b"\x1f\x8b",): gzip.open,
    tuple(b"BZh%d1AY" % level for level in range(1, 10)): bz2.open,
    (b"\xfd7zXZ",): lzma.open,
}
_SAMPLE_BYTES = 1 << 20  # from which the encoding is told
_LONGEST_RUN = 1 << 20  # of bytes beyond ASCII, at a sample's end
_LONGEST_HEAD = 4 << 20


class Block(NamedTuple):
    """Whole lines, each ended by \\n. `line` is the number of the first."""

    text: str
    line: int
    done: float


@dataclass(frozen=True)
class Input:
    """A file that can be read more than once. `name` is what the user calls it."""

    path: Path
    name: str
    given_encoding: str | None = None
    remarks: list[str] = field(default_factory=list, compare=False)
    pipe: Path | None = None  # what `path` is a copy of
    parts: tuple[Path, ...] = ()  # if `path` is a partitioned table, its files

    @property
    def found_at(self) -> Path:
        """The path that the user knows it by."""
        return self.pipe or self.path

    @property
    def suffix(self) -> str:
        """In lower case, and before any .gz."""
        path = Path(self.name.lower())
        return (path.with_suffix("") if path.suffix in (".gz", ".bz2", ".xz") else path).suffix

    @contextmanager
    def opened(self) -> Iterator[tuple[IO[bytes], Callable[[], float]]]:
        """The unpacked bytes, and a function for the share that has been read."""
        with self.path.open("rb") as file:
            start, size = file.peek(8), max(self.path.stat().st_size, 1)
            unpack = next((u for magic, u in _UNPACKERS.items() if start.startswith(magic)), None)
            try:
                yield unpack(file) if unpack else file, lambda: file.tell() / size
            except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
                if getattr(error, "errno", None):
                    raise
                raise DataError(f"{self.name} is cut short or damaged: {error}.") from None

    def start(self) -> bytes:
        """The first unpacked bytes, by which a format is known."""
        with self.opened() as (stream, _):
            return stream.read(16)

    def blocks(self, size: int = 0) -> Iterator[Block]:
        """The text, with every kind of line end made \\n."""
        line = 1
        with self.opened() as (stream, done), io.TextIOWrapper(stream, self.encoding) as file:
            try:
                while text := file.read(size or limits.PIECE_BYTES):
                    text += self._rest_of_line(file, text, line)
                    if line == 1:
                        refuse_binary(text, self.name)
                        text = text.lstrip("\ufeff")
                    text = text.replace("\0", "") if "\0" in text else text
                    yield Block(text if text.endswith("\n") else text + "\n", line, done())
                    line += text.count("\n")
            except UnicodeError as error:
                raise undecodable(self.name, self.encoding, error) from None

    def lines(self, width: int) -> Iterator[Block]:
        """Blocks of few enough lines that each line may become `width` numbers."""
        most = max(4 * limits.PIECE_BYTES // (8 * width), 1)
        for block in self.blocks():
            lines = block.text.split("\n")[:-1]
            for at in range(0, len(lines), most):
                yield Block("\n".join(lines[at : at + most]) + "\n", block.line + at, block.done)

    def text(self) -> str:
        """All of it."""
        return "".join(block.text for block in self.blocks())

    def head(self) -> str:
        """The first lines: enough to see how the file is laid out."""
        text = ""
        for block in self.blocks(1 << 16):
            text += block.text[:_LONGEST_HEAD]
            if text.count("\n") > 200 or len(text) >= _LONGEST_HEAD:
                break
        return text

    def _rest_of_line(self, file: IO[str], text: str, line: int) -> str:
        parts = [text[text.rfind("\n") + 1 :]]
        size = len(parts[0].encode(errors="replace"))
        while parts[-1] and not parts[-1].endswith("\n"):
            parts.append(file.readline(1 << 20))
            size += len(parts[-1].rstrip("\n").encode(errors="replace"))
            if size > LONGEST_DOCUMENT:
                line += text.count("\n")
                raise too_long(f"{self.name}, line {line},")
        return "".join(parts[1:])

    @cached_property
    def encoding(self) -> str:
        """A legacy encoding gets a remark, since a word or two may fit several."""
        with self.opened() as (stream, _):
            encoding = encoding_of(_pieces(stream), self.given_encoding)
        if not self.given_encoding and encoding in LEGACY_NAMES:
            self.remarks.append(f"Read {self.name} as {LEGACY_NAMES[encoding]}; see --encoding.")
        return encoding


def after(blocks: Iterator[Block], lines: int) -> Iterator[Block]:
    """Without the file's first lines."""
    for block in blocks:
        if (skip := lines + 1 - block.line) > 0:
            *above, text = block.text.split("\n", skip)
            block = Block(text, block.line + len(above), block.done)
        yield block


def _pieces(stream: IO[bytes]) -> Iterator[bytes]:
    """Each ends with a character, as it does after any ASCII byte, whatever the line ends."""
    unended = 0  # past the limit the line will be refused, so nothing after it matters
    while unended <= LONGEST_DOCUMENT and (sample := stream.read(_SAMPLE_BYTES)):
        unended = 0 if b"\n" in sample or b"\r" in sample else unended + len(sample)
        last, rest = sample[-1:], bytearray()
        while not last.isascii() and len(rest) < _LONGEST_RUN:
            rest += (last := stream.read(1))
        yield sample + rest


def too_long(what: str) -> DataError:
    """The error for a row past the limit."""
    return DataError(f"{what} is longer than the limit of {LONGEST_DOCUMENT >> 20} MB.")
