"""The fields and parts of a message, as far as they go. Nothing here raises, whatever the bytes.

The standard library decodes parameters, encoded words, transfer encodings and charsets. But its
parser takes several times as long to find where they are, a line at a time, and has no limit on
nesting. So that is done here, and the tests hold the two to the same results.
"""

import binascii
import re
from collections.abc import Iterator
from contextlib import suppress
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from encodings import normalize_encoding
from encodings.aliases import aliases
from functools import lru_cache
from itertools import repeat
from typing import NamedTuple

from plainbayes.limits import (
    DEEPEST_NESTING,
    LONGEST_DOCUMENT,
    LONGEST_MAIL_FIELD,
    LONGEST_MAIL_TEXT,
    MOST_MAIL_PARTS,
)

FIELD_NAME = rb"[!-9;-~]{1,100}+[ \t]*+:"
_FIELD = re.compile(r"\n([!-9;-~]{1,100}+)[ \t]*+:(.*+(?:\n[ \t].*+)*)")
_STARTS_WITH_FIELD = re.compile(FIELD_NAME).match
_ENCODED_WORD = r"=\?[!->@-~]++\?[bBqQ]\?[ ->@-~]*+\?="
_ENCODED_WORDS = re.compile(rf"{_ENCODED_WORD}(?:\s*+{_ENCODED_WORD})*")
_MEDIA_TYPE = re.compile(r"\s*([\w.+-]+/[\w.+-]+)", re.ASCII)
# Senders name one charset and write its larger successor, so these are read as browsers read them.
_CHARSETS = {name: name for name in (*aliases.values(), "koi8_u") if name != "ascii"} | {
    "latin_1": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "x_gbk": "gb18030",
    "big5": "big5hkscs",
    "euc_kr": "cp949",
    "shift_jis": "cp932",
    "x_sjis": "cp932",
    "windows_874": "cp874",
    "iso_8859_8_i": "iso8859_8",
}

# In bytes gone through, since each level of nesting goes through its parts' bytes again.
_MOST_WORK = 6 * LONGEST_DOCUMENT
_MOST_PARAMETERS = 50  # `email` takes quadratic time over them

Fields = list[tuple[str, str]]  # each name in lower case, and its value's bytes as Latin-1


class Content(NamedTuple):
    """What a part says of itself."""

    type: str
    charset: str
    boundary: bytes
    name: str
    is_attached: bool


class Part(NamedTuple):
    """A message, or a part of one. Its lines end in \\n."""

    fields: Fields
    content: Content
    body: bytes

    def decoded(self, most: int) -> bytes:
        """The start of the body, without its transfer encoding."""
        encoding = first_field(self.fields, "content-transfer-encoding").lower()
        if "quoted-printable" in encoding:
            return binascii.a2b_qp(self.body[: 4 * most])[:most]
        if "base64" in encoding:
            return _from_base64(self.body[: 2 * most])[:most]
        return self.body[:most]


def part_of(data: bytes, default_type: str = "text/plain") -> Part:
    """Lines of the header that are no fields count as the body's first, unless it is encoded."""
    if not _STARTS_WITH_FIELD(data):
        return Part([], _content(default_type, ""), data.removeprefix(b"\n"))
    head, _, body = data.partition(b"\n\n")
    cut = _FIELD.split("\n" + head[:LONGEST_MAIL_TEXT].decode("latin-1"))
    fields = [*zip(map(str.lower, cut[1::3]), cut[2::3], strict=True)]
    strays = "".join(cut[::3]).strip()
    if strays and not (body and first_field(fields, "content-transfer-encoding")):
        body = strays.encode("latin-1") + b"\n" + body
    declared = first_field(fields, "content-type") or default_type
    return Part(fields, _content(declared, first_field(fields, "content-disposition")), body)


def leaves(message: Part) -> Iterator[Part]:
    """In order, each enclosed message and each part that has no parts, within the limits."""
    waiting, work = [iter([message])], 0
    for _ in range(MOST_MAIL_PARTS):
        while waiting and (part := next(waiting[-1], None)) is None:
            waiting.pop()
        if part is None or work > _MOST_WORK:
            return
        kind, has_room = part.content.type, len(waiting) <= DEEPEST_NESTING
        work += len(part.body) + 100 * len(part.fields)
        if kind.startswith("multipart/") and has_room and (inner := _between_boundaries(part)):
            default = "message/rfc822" if kind == "multipart/digest" else "text/plain"
            waiting.append(map(part_of, inner, repeat(default)))
            continue
        yield part
        if kind in ("message/rfc822", "message/global") and has_room:
            waiting.append(iter([part_of(unix_lines(part.decoded(len(part.body))))]))


def unix_lines(data: bytes) -> bytes:
    """With every kind of line end made \\n."""
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def text_in(data: bytes, charset: str) -> str:
    """With no charset, or an unknown one, it is UTF-8 if it can be, and else Windows-1252.

    >>> text_in("发票".encode("gbk"), "GB2312"), text_in(b"caf\\xe9", "default")
    ('发票', 'café')
    """
    if codec := _codec(charset):
        with suppress(LookupError):  # some, such as "hex", are not for text
            text = data.decode(codec, "replace")
            return text.encode(errors="replace").decode() if codec == "utf_7" else text
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def field_text(value: str, charset: str = "") -> str:
    """A field's value on one line. Bytes beyond ASCII that are not UTF-8 are in `charset`.

    >>> field_text(" =?utf-8?q?Gr=C3=BC?=\\n =?utf-8?b?w59l?= aus Wien")
    'Grüße aus Wien'
    """
    value = value[:LONGEST_MAIL_FIELD]
    if not value.isascii():
        try:
            value = value.encode("latin-1").decode()
        except UnicodeDecodeError:
            value = text_in(value.encode("latin-1"), charset)
    if "=?" in value:
        value = _ENCODED_WORDS.sub(_decoded_words, value)
    return " ".join(value.split())


def _decoded_words(run: re.Match[str]) -> str:
    try:
        words = decode_header(" ".join(run[0].split()))
    except HeaderParseError:
        return run[0]
    return "".join(text_in(data, (charset or "").partition("*")[0]) for data, charset in words)


def first_field(fields: Fields, name: str) -> str:
    """Its value, up to the limit; empty if there is none."""
    for own, value in fields:
        if own == name:
            return value[:LONGEST_MAIL_FIELD]
    return ""


@lru_cache(1024)
def _content(declared: str, disposition: str) -> Content:
    header = Message()
    for field, value in (("content-type", declared), ("content-disposition", disposition)):
        header[field] = ";".join(value.replace("\n", "").split(";")[:_MOST_PARAMETERS])

    def parameter(name: str, field: str = "content-type") -> str:
        try:
            value = header.get_param(name, "", field)
        except (TypeError, ValueError):  # its pieces are numbered wrongly
            return ""
        if isinstance(value, str):
            return value
        text = text_in(value[2].encode("latin-1", "replace"), value[0] or "")
        return text.encode().decode("latin-1")

    kind = match[1].lower() if (match := _MEDIA_TYPE.match(declared)) else "text/plain"
    if kind.startswith("multipart/"):
        return Content(kind, "", parameter("boundary").rstrip().encode("latin-1"), "", False)
    name = parameter("filename", "content-disposition") or parameter("name")
    is_attached = header.get_content_disposition() == "attachment"
    return Content(kind, parameter("charset"), b"", name, is_attached)


@lru_cache(256)
def _codec(charset: str) -> str | None:
    name = normalize_encoding(charset.lower())
    return _CHARSETS.get(aliases.get(name, name))


def _between_boundaries(part: Part) -> list[bytes]:
    """What stands before the first and after the last is not shown to the reader."""
    mark, found = b"\n--" + part.content.boundary, list[list[bytes]]()
    pieces = (b"\n" + part.body).split(mark, MOST_MAIL_PARTS) if part.content.boundary else []
    for piece in pieces[1:]:
        rest, _, data = piece.partition(b"\n")
        if rest.rstrip() == b"--":
            break
        if not rest.strip():
            found.append([data])
        elif found:  # the line only begins like the boundary
            found[-1].append(piece)
    return [*map(mark.join, found)]


def _from_base64(data: bytes) -> bytes:
    try:
        return binascii.a2b_base64(data + b"==")
    except binascii.Error:  # it is cut short, one letter into a group of four
        return binascii.a2b_base64(re.sub(rb"[^A-Za-z0-9+/]+", b"", data)[:-1])
