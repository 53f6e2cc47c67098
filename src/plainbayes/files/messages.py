"""One mail message as a row. It is read as far as it goes, and no bytes make that fail.

The standard library decodes parameters, encoded words, transfer encodings, charsets and entities.
But its parsers of mail and of HTML take several times as long to find where those are, and have no
limit on nesting. So that is done here, and the tests hold the two to the same results.
"""

import binascii
import html
import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from encodings import normalize_encoding
from encodings.aliases import aliases
from functools import lru_cache
from typing import NamedTuple

from plainbayes.errors import DataError
from plainbayes.files.streams import encodable
from plainbayes.limits import (
    DEEPEST_NESTING,
    LONGEST_DOCUMENT,
    LONGEST_MAIL_FIELD,
    LONGEST_MAIL_TEXT,
    MOST_MAIL_PARTS,
)
from plainbayes.values.column import shown

# The subject is in both. As a column by itself, its few words would have too much say in a model
# that began with no rows, and so was never tuned.
HEADERS, TEXT = COLUMNS = ("headers", "text")
# The characters of a long body that count. Read whole, long messages get the most extreme scores,
# right or wrong, and SpamAssassin's corpus is ranked twice as badly.
_OPENING, _ENDING = 4000, 1000
# In bytes gone through, since each level of nesting goes through its parts' bytes again.
_MOST_WORK = 6 * LONGEST_DOCUMENT
_MOST_PARAMETERS = 50  # `email` takes quadratic time over them

FIELD_NAME = rb"[!-9;-~]{1,100}+[ \t]*+:"
_FIELD = re.compile(r"\n([!-9;-~]{1,100}+)[ \t]*+:(.*+(?:\n[ \t].*+)*)")
_ENVELOPE = re.compile(rb"\A(?:\xef\xbb\xbf)?\s*+(?:>?From (?![ \t]*:).*\n?)?")
_ENCODED_WORD = r"=\?[!->@-~]++\?[bBqQ]\?[ ->@-~]*+\?="
# Senders name one charset and write its larger successor, so these are read as browsers read them.
_CHARSETS = {name: name for name in aliases.values() if name != "ascii"} | {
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
    "koi8_u": "koi8_u",
}

# A filter's verdict would be learned as the class itself, and a client's flags change between
# learning a message and forgetting it. Both invent names, nearly all of which begin with "X-".
# So of those, only the ones that senders are known to write are kept.
_OF_SENDERS = (
    r"x-(mailer|mailer-version|newsreader|mimeole|priority|msmail-priority|accept-language"
    r"|originating-ip|originating-email|sender|url|php-originating-script|php-script|antiabuse"
    r"|complaints-to|report-abuse|campaign|campaign-?id|auto-response-suppress)"
)
_NO_EVIDENCE = (
    r"x-.*|old-.*|.*(spam|junk|virus|filter|scan|score|verdict).*"
    r"|status|lines|keywords|delivery-date|delivered-to|envelope-to|msip_labels"
    r"|content-.*|mime-version"  # how the words were packed, which a sender can change at will
    r"|subject"  # which is put first
)
# Beside a List-Id these only repeat the list's name, which would then count many times over.
_OF_LISTS = r"list-(?!id$).*|errors-to"
# No later message will have the same time, or the same signature.
_TIME = re.compile(r" ?(?:\w{3}, ?)?\d\d? \w{3} \d{2,4} \d\d?:\d\d(?::\d\d)?", re.ASCII)
_SIGNATURE = r"\b(?:bh?|t|x|keydata)=[^;]*"
_VERDICT = r"(?:(?:possible|probable|suspected|likely) )?(?:spam|junk|phishing|bulk|unsure)"
_SUBJECT_TAGS = re.compile(
    rf"(?i)^(?:(?:[\[{{(]|\*++) ?{_VERDICT}[\d\s.:?=/()%-]{{0,20}}?(?:[\]}})]|\*++):? ?"
    rf"|{_VERDICT}: ?)+"
)

_HTML_UNSHOWN = r"(?s)<(?:!--.*?(?:-->|\Z)|(?i:(script|style)\b.*?(?:</\1\s*>|\Z)))"
_HTML_TAG = r"""(?a)<(?=[a-zA-Z/!?])/?(\w*+)[^>=]*+(?:=\s*+(?:"[^"]*+"|'[^']*+')?[^>=]*+)*>?"""
_HTML_ADDRESS = r"""(?i)=\s*+["']?((?:https?://|mailto:)[^\s"'<>]++)"""
# Any other tag may stand inside a word, as in V<b>ia</b>gra.
_HTML_BLOCKS = (
    "address article aside blockquote body br button caption center dd div dl dt figcaption footer "
    "form h1 h2 h3 h4 h5 h6 header hr img input li main nav ol option p pre section select table "
    "td textarea th title tr ul"
)
_BREAKS = dict.fromkeys(_HTML_BLOCKS.split(), "\n")


def read_mail(message: bytes | str | Message) -> dict[str, str]:
    """A mail message as the row that the commands and the service make of it.

    Give its bytes, its text or an `email` object. One that is malformed is read as far as it goes.

    >>> import plainbayes as pb
    >>> pb.read_mail(b"From: ann@example.org\\nSubject: =?utf-8?q?Caf=C3=A9?=\\n\\nAt noon?\\n")
    {'headers': 'subject: Café\\nfrom: ann@example.org', 'text': 'Café\\nAt noon?'}
    """
    if isinstance(message, Message):
        policy = message.policy.clone(max_line_length=None)  # so fields stay folded as they came
        try:
            return read_mail(message.as_bytes(policy=policy))
        except UnicodeError:  # it was made from a string
            message = message.as_string(policy=policy)
    if isinstance(message, str):
        message = message.encode(errors="surrogateescape")
    if not isinstance(message, bytes | bytearray):
        raise DataError(
            f"A message must be bytes, a string or an email object, not {shown(message)}. "
            "To read files, use scan."
        )
    cells = cells_of(bytes(message))
    return {name: cells[name] for name in COLUMNS}


def row_for(row: dict[str, str], columns: Sequence[Hashable]) -> dict[Hashable, str]:
    """A message's row for a model of these columns. A model of one other text gets the text."""
    if len(columns) == 1 and columns[0] not in COLUMNS:
        return {columns[0]: row[TEXT]}
    if lacking := [name for name in columns if name not in COLUMNS]:
        raise DataError(f"The model needs the column {lacking[0]!r}, which mail does not have.")
    return {name: text for name, text in row.items() if name in columns}


def cells_of(data: bytes) -> dict[str, str]:
    """A message's `COLUMNS`, message_id and subject, which are the same however it was stored."""
    data = _ENVELOPE.sub(b"", unix_lines(data[:LONGEST_DOCUMENT]))
    # An mbox puts ">" before "From ", and does not always say whether one stood there already.
    message = _Part(re.sub(rb"\n>++From ", b"\nFrom ", data).rstrip(b"\n"))
    texts, attachments = [], []
    charset, room = message.content.charset, LONGEST_MAIL_TEXT
    for part in _leaves(message):
        content = part.content
        if content.is_shown:
            data = part.decoded(room)
            room -= len(data)
            charset = charset or content.charset
            text = _text_in(data, content.charset)
            texts.append((_shown_text(text) if content.type == "text/html" else text).strip())
        else:
            name = _field_text(content.name, charset)
            attachments.append(f"attachment: {content.type} {name}".rstrip())
    subject = _SUBJECT_TAGS.sub("", _field_text(message.field("subject"), charset))
    headers = [f"subject: {subject}"] if subject else []
    return {
        HEADERS: "\n".join([*headers, *_header_lines(message, charset), *attachments]),
        TEXT: f"{subject}\n{_body(texts)}".strip(),
        "message_id": _field_text(message.field("message-id"), ""),
        "subject": subject,
    }


class _Content(NamedTuple):
    """What a part says of itself."""

    type: str
    charset: str = ""
    boundary: str = ""
    name: str = ""
    is_shown: bool = True  # as is a multipart whose boundary never comes


class _Part:
    """A message, or a part of one, whose lines end in \\n.

    `fields` has each name in lower case, and its value's bytes as Latin-1. Lines of the header that
    are no fields count as the body's first, unless it is encoded.
    """

    def __init__(self, data: bytes, default_type: str = "text/plain") -> None:
        head, body = b"", data.removeprefix(b"\n")
        if re.match(FIELD_NAME, data):
            head, _, body = data.partition(b"\n\n")
        cut = _FIELD.split("\n" + head[:LONGEST_MAIL_TEXT].decode("latin-1"))
        self.fields = [*zip(map(str.lower, cut[1::3]), cut[2::3], strict=True)]
        self._first_values = dict(reversed(self.fields))
        self._packing = self.field("content-transfer-encoding").lower()
        strays = "".join(cut[::3]).strip()
        if strays and not (body and self._packing):
            body = strays.encode("latin-1") + b"\n" + body
        self.body = body
        declared = self.field("content-type") or default_type
        self.content = _content(declared, self.field("content-disposition"))

    def field(self, name: str) -> str:
        """The value of the first field of this name, up to the limit; empty if there is none."""
        return self._first_values.get(name, "")[:LONGEST_MAIL_FIELD]

    def decoded(self, most: int) -> bytes:
        """The start of the body, without its transfer encoding."""
        if "quoted-printable" in self._packing:
            return binascii.a2b_qp(self.body[: 4 * most])[:most]
        if "base64" not in self._packing:
            return self.body[:most]
        letters = self.body[: 2 * most]
        try:
            return binascii.a2b_base64(letters + b"==")[:most]
        except binascii.Error:  # it is cut short, one letter into a group of four
            return binascii.a2b_base64(re.sub(rb"[^A-Za-z0-9+/]+", b"", letters)[:-1])[:most]

    def between_boundaries(self) -> list[bytes]:
        """A multipart's parts. What stands before the first and after the last is not shown."""
        if not self.content.boundary:
            return []
        line, parts = f"\n--{self.content.boundary}".encode("latin-1"), list[list[bytes]]()
        for piece in (b"\n" + self.body).split(line, MOST_MAIL_PARTS)[1:]:
            rest, _, data = piece.partition(b"\n")
            if rest.rstrip() == b"--":
                break
            if not rest.strip():
                parts.append([data])
            elif parts:  # the line only begins like the boundary
                parts[-1].append(piece)
        return [*map(line.join, parts)]


def _leaves(message: _Part) -> Iterator[_Part]:
    """In order, each enclosed message and each part that has no parts, within the limits."""
    n_parts = work = 0

    def within(part: _Part, depth: int) -> Iterator[_Part]:
        nonlocal n_parts, work
        n_parts += 1
        work += len(part.body) + 100 * len(part.fields)
        kind, has_room = part.content.type, depth < DEEPEST_NESTING
        inner = part.between_boundaries() if has_room else []
        if not inner:
            yield part
        if kind in ("message/rfc822", "message/global") and has_room:
            inner = [unix_lines(part.decoded(len(part.body)))]
        default = "message/rfc822" if kind == "multipart/digest" else "text/plain"
        for data in inner:
            if n_parts < MOST_MAIL_PARTS and work <= _MOST_WORK:
                yield from within(_Part(data, default), depth + 1)

    return within(message, 0)


@lru_cache(1024)
def _content(declared: str, disposition: str) -> _Content:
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
        text = _text_in(value[2].encode("latin-1", "replace"), value[0] or "")
        return text.encode().decode("latin-1")

    match = re.match(r"(?a)\s*([\w.+-]+/[\w.+-]+)", declared)
    kind = match[1].lower() if match else "text/plain"
    if kind.startswith("multipart/"):
        return _Content(kind, boundary=parameter("boundary").rstrip())
    is_text = kind.startswith(("text/plain", "text/html"))
    return _Content(
        kind,
        parameter("charset"),
        name=parameter("filename", "content-disposition") or parameter("name"),
        is_shown=is_text and header.get_content_disposition() != "attachment",
    )


def unix_lines(data: bytes) -> bytes:
    """The bytes with every kind of line end made \\n."""
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _text_in(data: bytes, charset: str) -> str:
    """Decode some text. With no known charset, it is UTF-8 if it can be, and else Windows-1252.

    >>> _text_in("发票".encode("gbk"), "GB2312"), _text_in(b"caf\\xe9", "default")
    ('发票', 'café')
    """
    with suppress(LookupError):  # also for a codec such as "hex", which is not for text
        return encodable(data.decode(_codec(charset), "replace"))
    with suppress(UnicodeError):
        return data.decode()
    return data.decode("cp1252", "replace")


@lru_cache(256)
def _codec(charset: str) -> str:
    name = normalize_encoding(charset.lower())
    return _CHARSETS[aliases.get(name, name)]


def _field_text(value: str, charset: str) -> str:
    """A field's value on one line. Bytes beyond ASCII that are not UTF-8 are in `charset`.

    >>> _field_text(" =?utf-8?q?Gr=C3=BC?=\\n =?utf-8?b?w59l?= aus Wien", "")
    'Grüße aus Wien'
    """
    text = value[:LONGEST_MAIL_FIELD]
    if not text.isascii():
        try:
            text = text.encode("latin-1").decode()
        except UnicodeError:
            text = _text_in(text.encode("latin-1"), charset)
    if "=?" in text:
        text = re.sub(rf"{_ENCODED_WORD}(?:\s*+{_ENCODED_WORD})*", _decoded_words, text)
    return " ".join(text.split())


def _decoded_words(run: re.Match[str]) -> str:
    try:
        words = decode_header(" ".join(run[0].split()))
    except HeaderParseError:
        return run[0]
    return "".join(_text_in(data, (charset or "").partition("*")[0]) for data, charset in words)


def _header_lines(message: _Part, charset: str) -> Iterator[str]:
    """A line for each field that is evidence."""
    is_of_list = bool(message.field("list-id"))
    for name, value in message.fields:
        if _is_evidence(name, is_of_list):
            text = _field_text(value, charset)
            if name in ("received", "date", "resent-date"):
                route, semicolon, time = text.rpartition(";")
                text = (route + semicolon + _TIME.sub("", time)).strip()
            elif name in ("dkim-signature", "arc-seal", "arc-message-signature", "autocrypt"):
                text = re.sub(_SIGNATURE, "", text)
            yield f"{name}: {text}"


@lru_cache(1024)
def _is_evidence(name: str, is_of_list: bool) -> bool:
    if is_of_list and re.fullmatch(_OF_LISTS, name):
        return False
    return bool(re.fullmatch(_OF_SENDERS, name) or not re.fullmatch(_NO_EVIDENCE, name))


def _shown_text(page: str) -> str:
    """The words that a page of HTML shows, and the addresses that it links to.

    >>> _shown_text('<p>Fr<!-- x -->ee <a href="http://a.example">caf&eacute;</a>').split()
    ['Free', 'café', 'http://a.example']
    """
    page = re.sub(_HTML_UNSHOWN, "", page)
    cut = re.split(_HTML_TAG, page)
    cut[1::2] = [_BREAKS.get(name.lower(), "") for name in cut[1::2]]
    text = "\n".join(["".join(cut), *dict.fromkeys(re.findall(_HTML_ADDRESS, page))])
    return html.unescape(re.sub(r"&#0*(\d{1,8})\d*", r"&#\1", text))  # `int` refuses endless digits


def _body(texts: list[str]) -> str:
    """The parts' texts as one, without the middle if it is long."""
    if len(texts) > 1:  # most mail says the same twice, as text and as HTML
        texts = [*{" ".join(text.split()): text for text in texts if text}.values()]
    body = "\n".join(texts)
    if len(body) > _OPENING + _ENDING:  # so that neither spaces nor a page's layout move the cut
        body = " ".join(body.split())
    return body if len(body) <= _OPENING + _ENDING else f"{body[:_OPENING]}\n{body[-_ENDING:]}"
