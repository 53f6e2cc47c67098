"""Which encoding a user's file is in."""

import re
from collections.abc import Iterable
from itertools import filterfalse, islice

from plainbayes.errors import DataError, SettingError

# Left to choose among all encodings, a detector misreads many short files.
LEGACY_NAMES = {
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
_LIKELY = ["utf-8", "utf-8-sig", "utf-16", *LEGACY_NAMES]
# Any bytes fit these alphabets. chardet gives a stray £ or ° about 0.02, and a real word 0.1.
_LEAST_CONFIDENCE = dict.fromkeys(("cp1251", "cp1253", "cp1255", "cp1256"), 0.05)
_BETWEEN_WORDS = re.compile(rb"[\x00-/;]")  # none is ever part of a longer character
_TELLING_LINES = 100


def encoding_of(pieces: Iterable[bytes], given: str | None = None) -> str:
    """The encoding that was given, or else chardet's choice from the first piece beyond ASCII.

    >>> encoding_of(["质量很好，味道很好".encode("gbk")])
    'gb18030'
    """
    if given:
        try:
            "".encode(given)
        except LookupError:
            raise SettingError(f"There is no text encoding called {given!r}.") from None
        return given
    if (piece := next(filterfalse(bytes.isascii, pieces), None)) is None:
        return "utf-8"
    import chardet

    ranked = chardet.detect_all(
        _sample(piece), ignore_threshold=True, include_encodings=_LIKELY, compat_names=False
    )
    fits = (
        it for it in ranked if it["confidence"] >= _LEAST_CONFIDENCE.get(it["encoding"] or "", 0)
    )
    return next((it["encoding"] for it in fits), None) or "utf-8"  # which has the file refused


def _sample(piece: bytes) -> bytes:
    """chardet weighs prose, and a table's numbers and repeats would drown the words that tell."""
    if b"\0" in piece[:1000]:  # UTF-16 cannot be cut up by bytes
        return piece
    lines = islice((line for line in piece.splitlines() if not line.isascii()), _TELLING_LINES)
    words = dict.fromkeys(_BETWEEN_WORDS.split(b" ".join(lines)))
    return b" ".join(word for word in words if not word.isascii())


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
