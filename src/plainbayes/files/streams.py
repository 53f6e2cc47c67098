"""A file's bytes, unpacked if need be, and its text in blocks of whole lines."""

import bz2
import codecs
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from plainbayes import limits
from plainbayes.base.encoding import LEGACY_NAMES, encoding_of, refuse_binary, undecodable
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
    """Whole lines in UTF-8, each ended by \\n. `line` is the number of the first."""

    data: bytes
    line: int
    done: float
    file: str

    @property
    def text(self) -> str:
        """Raises DataError if the file is not in its encoding after all."""
        try:
            return self.data.decode()
        except UnicodeError as error:
            raise undecodable(self.file, "utf-8", error) from None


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
    def found_at(self) -> list[Path]:
        """The paths that the user knows it by."""
        return [self.pipe or self.path]

    @property
    def suffix(self) -> str:
        """In lower case, and before any .gz."""
        path = Path(self.name.lower())
        return (path.with_suffix("") if path.suffix in (".gz", ".bz2", ".xz") else path).suffix

    @contextmanager
    def opened(self) -> Iterator[tuple[Any, Callable[[], float]]]:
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

    def start(self, size: int = 16) -> bytes:
        """The first unpacked bytes, by which a format is known."""
        with self.opened() as (stream, _):
            return stream.read(size)

    def blocks(self, size: int = 0) -> Iterator[Block]:
        """The text, with every kind of line end made \\n."""
        line, unended = 1, list[bytes]()
        with self.opened() as (stream, done):
            for chunk in _plain_lines(self._utf8(stream, size or limits.PIECE_BYTES), self.name):
                if chunk and not (chunk.endswith(b"\n") or stream.peek(1)):
                    chunk += b"\n"  # a total is known only beside the rows above it
                end = chunk.rfind(b"\n") + 1
                first_end = chunk.find(b"\n") if end else len(chunk)
                if sum(map(len, unended)) + first_end > LONGEST_DOCUMENT:
                    raise too_long(f"{self.name}, line {line},")
                if end:
                    data, unended = b"".join([*unended, memoryview(chunk)[:end]]), []
                    yield Block(data, line, done(), self.name)
                    line += count_lines(data)
                unended.append(chunk[end:])
        if any(unended):
            yield Block(b"".join([*unended, b"\n"]), line, 1.0, self.name)

    def lines(self, width: int) -> Iterator[Block]:
        """Blocks of few enough lines that each line may become `width` numbers."""
        most = max(4 * limits.PIECE_BYTES // (8 * width), 1)
        for block in self.blocks():
            lines = block.data.split(b"\n")[:-1]
            for at in range(0, len(lines), most):
                data = b"\n".join(lines[at : at + most]) + b"\n"
                yield block._replace(data=data, line=block.line + at)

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

    def _utf8(self, stream: IO[bytes], size: int) -> Iterator[bytes]:
        """UTF-8 is not decoded here, since polars takes it as it is."""
        chunks = iter(partial(stream.read, size), b"")
        if codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig"):
            yield from chunks
            return
        try:
            yield from map(str.encode, codecs.iterdecode(chunks, self.encoding))
        except UnicodeError as error:
            raise undecodable(self.name, self.encoding, error) from None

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
            *above, data = block.data.split(b"\n", skip)
            block = block._replace(data=data, line=block.line + len(above))
        yield block


def count_lines(data: bytes) -> int:
    """Several times quicker than `bytes.count`, and other threads run meanwhile."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def _plain_lines(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    """With \\n for each line end, and without NUL characters or a byte order mark."""
    follows_return = False
    for number, chunk in enumerate(chunks):
        if not number:
            refuse_binary(chunk[:4000].decode(errors="replace"), name)
            while chunk.startswith(codecs.BOM_UTF8):
                chunk = chunk[3:]
        chunk = chunk.removeprefix(b"\n") if follows_return else chunk
        follows_return = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        yield chunk.replace(b"\0", b"") if b"\0" in chunk else chunk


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
