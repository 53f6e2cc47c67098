"""A file's bytes, unpacked if need be, and its text in blocks of whole lines."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import filterfalse, islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from plainbayes import limits
from plainbayes.errors import DataError, SettingError

_PACKED = re.compile(rb"(\x1f\x8b)|(BZh[1-9]1AY)|(\xfd7zXZ)")
_UNPACKERS: dict[int | None, Any] = {1: gzip.open, 2: bz2.open, 3: lzma.open}  # by its groups
# Left to choose among all encodings, a detector misreads many short files.
_LEGACY_ENCODINGS = {
    "cp1252": "Windows-1252",
    "gb18030": "GBK",
    "big5hkscs": "Big5",
    "cp932": "Shift-JIS",
    "cp949": "EUC-KR",
    "cp1251": "Windows-1251",
    "cp1253": "Windows-1253",
    "cp1255": "Windows-1255",
    "cp1256": "Windows-1256",
}
# Any bytes fit these alphabets. chardet gives a stray £ or ° about 0.02, and a real word 0.1.
_ALPHABETS = ("cp1251", "cp1253", "cp1255", "cp1256")
_LEAST_CONFIDENCE = 0.05
_SAMPLE_BYTES = 1 << 20  # from which the encoding is told
_LONGEST_HEAD = 4 << 20


class Block(NamedTuple):
    """Whole lines in UTF-8, each ended by \\n."""

    file: str
    line: int  # the number of the first
    data: bytes
    done: float  # the share of the file up to here

    @property
    def text(self) -> str:
        """The lines, decoded. Raises DataError if the file is not UTF-8 after all."""
        try:
            return self.data.decode()
        except UnicodeError as error:
            raise undecodable(self.file, "utf-8", error) from None

    @property
    def lines(self) -> list[str]:
        """Each line, without its end."""
        return self.text.split("\n")[:-1]


@dataclass
class Input:
    """A file that can be read more than once. `name` is what the user calls it."""

    path: Path
    name: str
    given_encoding: str | None = None
    remarks: list[str] = field(default_factory=list)
    pipe: Path | None = None  # what `path` is a copy of
    parts: Sequence["Input"] = ()  # if `path` is a partitioned table, its files

    @property
    def found_at(self) -> list[Path]:
        """The paths that the user knows it by."""
        return [self.pipe or self.path]

    @property
    def suffix(self) -> str:
        """The extension of its name, in lower case, and before any .gz."""
        return os.path.splitext(re.sub(r"\.(gz|bz2|xz)$", "", self.name.lower()))[1]  # noqa: PTH122

    @cached_property
    def encoding(self) -> str:
        """The text's encoding. A legacy one gets a remark, since a word or two may fit several."""
        samples = (data for data, _ in self.chunks(_SAMPLE_BYTES))
        longest = _SAMPLE_BYTES + limits.LONGEST_DOCUMENT  # past this a line will be refused
        readable = takewhile(lambda data: len(data) <= longest, samples)
        encoding = encoding_of(readable, self.given_encoding)
        if not self.given_encoding and encoding in _LEGACY_ENCODINGS:
            name = _LEGACY_ENCODINGS[encoding]
            self.remarks.append(f"Read {self.name} as {name}; see --encoding.")
        return encoding

    def read(self, size: int = -1) -> bytes:
        """The first `size` unpacked bytes, or all of them."""
        with self._opened() as (stream, _):
            return stream.read(size)

    def chunks(self, size: int, encoding: str | None = None) -> Iterator[tuple[bytes, float]]:
        """About `size` bytes at a time, each with the share of the file that has been read.

        Every kind of line end is made \\n. A chunk ends with a line, unless that is past the limit.
        Text in a given `encoding` is made UTF-8; other bytes pass through Latin-1 unchanged.
        """
        with self._opened() as (stream, file):
            text = io.TextIOWrapper(stream, encoding or "latin-1")
            while chunk := text.read(size):
                chunk += text.readline(limits.LONGEST_DOCUMENT + 1)
                done = file.tell() / max(os.fstat(file.fileno()).st_size, 1)
                yield chunk.encode("utf-8" if encoding else "latin-1"), done

    def blocks(self, size: int = 0, skip: int = 0) -> Iterator[Block]:
        """The text after `skip` lines, without NUL characters or a byte order mark."""
        # UTF-8 is not decoded here, since polars takes it as it is.
        is_utf8 = codecs.lookup(self.encoding).name.startswith("utf-8")
        line = 1
        for data, done in self.chunks(
            size or limits.PIECE_BYTES, None if is_utf8 else self.encoding
        ):
            if line == 1:
                refuse_binary(data[:4000].decode(errors="replace"), self.name)
                while data.startswith(codecs.BOM_UTF8):
                    data = data[3:]
            data = data.replace(b"\0", b"")
            if data and not data.endswith(b"\n"):
                data += b"\n"
            following = line + count_lines(data)
            if len(data) - data.rfind(b"\n", 0, -1) - 2 > limits.LONGEST_DOCUMENT:
                raise too_long(f"{self.name}, line {following - 1},")
            *skipped, data = data.split(b"\n", max(skip + 1 - line, 0))
            if data:
                yield Block(self.name, line + len(skipped), data, done)
            line = following

    def text(self) -> str:
        """The whole text."""
        return "".join(block.text for block in self.blocks())

    def head(self) -> str:
        """The first lines: enough to see how the file is laid out."""
        text = ""
        for block in self.blocks(1 << 16):
            text += block.text[:_LONGEST_HEAD]
            if text.count("\n") > 200 or len(text) >= _LONGEST_HEAD:
                break
        return text

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        """The stream of unpacked bytes, and the file under it."""
        with self.path.open("rb") as file:
            packed = _PACKED.match(file.peek(8))
            try:
                yield _UNPACKERS[packed.lastindex](file) if packed else file, file
            except UnicodeError as error:
                raise undecodable(self.name, self.encoding, error) from None
            except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
                if getattr(error, "errno", None):
                    raise
                raise DataError(f"{self.name} is cut short or damaged: {error}.") from None


def encoding_of(samples: Iterable[bytes], given: str | None = None) -> str:
    """The encoding that was given, or else chardet's choice from the first sample beyond ASCII.

    >>> encoding_of(["质量很好，味道很好".encode("gbk")])
    'gb18030'
    """
    if given:
        try:
            "".encode(given)
        except LookupError:
            raise SettingError(f"There is no text encoding called {given!r}.") from None
        return given
    for sample in filterfalse(bytes.isascii, samples):
        import chardet

        likely = ["utf-8", "utf-8-sig", "utf-16", *_LEGACY_ENCODINGS]
        for guess in chardet.detect_all(
            _telling(sample), ignore_threshold=True, include_encodings=likely, compat_names=False
        ):
            if guess["encoding"] not in _ALPHABETS or guess["confidence"] >= _LEAST_CONFIDENCE:
                return guess["encoding"] or "utf-8"
        break
    return "utf-8"  # if nothing fits, reading it so has the file refused


def _telling(sample: bytes) -> bytes:
    """The words beyond ASCII in the first 100 lines that have any.

    chardet weighs prose, and a table's numbers and repeats would drown these.
    """
    if b"\0" in sample[:1000]:  # UTF-16 cannot be cut up by bytes
        return sample
    lines = b" ".join([*islice(filterfalse(bytes.isascii, sample.splitlines()), 100)])
    words = re.split(rb"[\x00-/;]", lines)  # none is part of a longer character
    return b" ".join(word for word in dict.fromkeys(words) if not word.isascii())


def encodable(text: str) -> str:
    """The text with ? for what UTF-8 cannot hold: half an emoji, or a stray byte of a name."""
    return text.encode(errors="replace").decode()


def count_lines(data: bytes) -> int:
    """Count the line ends, several times quicker than `bytes.count`, and without the GIL."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def undecodable(name: str, encoding: str, error: UnicodeError) -> DataError:
    """The error for bytes that do not fit the encoding."""
    at = getattr(error, "start", 0)
    near = getattr(error, "object", b"")[max(at - 20, 0) : at + 20].decode("ascii", "replace")
    return DataError(
        f"{name} is not {encoding.removesuffix('-sig')} text, near {near!r}. "
        "Either it is not text, or --encoding must name its encoding, such as cp1252 or gbk."
    )


def refuse_binary(text: str, name: str) -> None:
    """Raise DataError if a file's first text is full of NUL characters."""
    if text.count("\0", 0, 1000) > min(len(text), 1000) / 10:
        raise DataError(
            f"{name} is full of NUL characters, so it is not text. "
            "If it is UTF-16 with no byte order mark, pass --encoding utf-16-le."
        )


def too_long(what: str) -> DataError:
    """The error for a row past the limit."""
    return DataError(f"{what} is longer than the limit of {limits.LONGEST_DOCUMENT >> 20} MB.")
