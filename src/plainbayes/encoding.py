"""Which encoding a user's file is in."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from itertools import islice

from plainbayes.errors import DataError, SettingError

# Left to choose among all encodings, a detector misreads many short files.
_LIKELY = ["utf-8", "gb18030", "cp1252"]
_BETWEEN_WORDS = re.compile(rb"[\x00-/;]")  # none is ever part of a GBK character
_OTHER_SCRIPT = re.compile(rb"[\xa1-\xff]{4,}")  # no Western word has so many accents in a row


def encoding_of(data: bytes, given: str | None = None) -> str:
    """The encoding that was given, or else chardet's choice from bytes that end with a character.

    >>> encoding_of("质量很好，味道很好".encode("gbk"))
    'gb18030'
    """
    if given:
        try:
            "".encode(given)
        except LookupError:
            raise SettingError(f"There is no text encoding called {given!r}.") from None
        return given
    if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        return "utf-16"
    if data.startswith(BOM_UTF8) or _is_utf8(data):  # chardet takes 0.14 s to load
        return "utf-8"
    import chardet

    words = _telling_words(data)
    sample = b"".join(word + b" " for word in words)
    found = chardet.detect(sample, include_encodings=_LIKELY, compat_names=False)["encoding"]
    # Nearly any bytes decode as GBK or Windows-1252. To call them UTF-8 has them refused instead.
    share_in_utf8 = sum(map(_is_utf8, words)) / len(words)
    if found == "gb18030":
        return found if share_in_utf8 < 0.8 else "utf-8"  # a short GBK word may pass for UTF-8
    is_western = 2 * sum(map(len, _OTHER_SCRIPT.findall(sample))) < len(sample)
    return "cp1252" if is_western and share_in_utf8 < 0.5 else "utf-8"


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _telling_words(data: bytes) -> list[bytes]:
    """chardet weighs prose, and a table's numbers and repeats would drown the words that tell."""
    lines = b" ".join(islice((line for line in data.splitlines() if not line.isascii()), 1000))
    return [word for word in dict.fromkeys(_BETWEEN_WORDS.split(lines)) if not word.isascii()]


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
