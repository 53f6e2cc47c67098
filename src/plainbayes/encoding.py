"""Which encoding a user's file is in."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from contextlib import suppress
from itertools import islice

from plainbayes.errors import DataError, SettingError

# Left to choose among all encodings, a detector misreads many short files.
_LIKELY = ["utf-8", "utf-16", "gb18030", "cp1252"]
_BETWEEN_WORDS = re.compile(rb"[\x00-/;]")  # none is ever part of a GBK character


def encoding_of(data: bytes, given: str | None = None) -> str:
    """The encoding that was given, or else chardet's choice from a file's first whole lines.

    >>> encoding_of("质量很好，味道很好".encode("gbk"))
    'gb18030'
    """
    if given:
        try:
            "".encode(given)
        except LookupError:
            raise SettingError(f"There is no text encoding called {given!r}.") from None
        return given
    with suppress(UnicodeDecodeError):  # as chardet would say too, but it loads for 0.14 s
        data.decode()
        return "utf-8"
    import chardet

    sample = data if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else _telling_words(data)
    found = chardet.detect(
        sample, include_encodings=_LIKELY, compat_names=False, no_match_encoding=None
    )
    return found["encoding"] or "utf-8"


def _telling_words(data: bytes) -> bytes:
    """chardet weighs prose, and a table's numbers and repeats would drown the words that tell."""
    lines = b" ".join(islice((line for line in data.split(b"\n") if not line.isascii()), 1000))
    distinct = dict.fromkeys(_BETWEEN_WORDS.split(lines))
    return b"".join(word + b" " for word in distinct if not word.isascii())


def undecodable(name: str, encoding: str, error: UnicodeError) -> DataError:
    """The error for bytes that do not fit the encoding."""
    at = getattr(error, "start", 0)
    near = getattr(error, "object", b"")[max(at - 20, 0) : at + 20].decode("ascii", "replace")
    return DataError(
        f"{name} is not {encoding} text, near {near!r}. "
        "Either it is not text, or --encoding must name its encoding, such as cp1252 or gbk."
    )


def refuse_binary(text: str, name: str) -> None:
    """Raise DataError if a file's first text is full of NUL characters."""
    if text.count("\0", 0, 1000) > min(len(text), 1000) / 10:
        raise DataError(
            f"{name} is full of NUL characters, so it is not text. "
            "If it is UTF-16 with no byte order mark, pass --encoding utf-16-le."
        )
