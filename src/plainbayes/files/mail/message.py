"""One message as a row."""

import re
from collections.abc import Hashable, Sequence
from email.message import Message

from plainbayes.errors import DataError
from plainbayes.files.mail.fields import header_lines, subject_text
from plainbayes.files.mail.markup import shown_text
from plainbayes.files.mail.mime import Part, field_text, leaves, part_of, text_in, unix_lines
from plainbayes.limits import LONGEST_DOCUMENT, LONGEST_MAIL_TEXT
from plainbayes.values.single import shown

# The subject is in both. As a column by itself, its few words would have too much say in a model
# that began with no rows, and so was never tuned.
HEADERS, TEXT = COLUMNS = ("headers", "text")
# The characters of a long body that count. Read whole, long messages get the most extreme scores,
# right or wrong, and SpamAssassin's corpus is ranked twice as badly.
_OPENING, _ENDING = 4000, 1000
_ENVELOPE = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:>?From (?![ \t]*:).*\n?)?")
# An mbox puts ">" before "From ", and does not always say whether one stood there already.
_QUOTED_FROM = re.compile(rb"\n>++From ")


def read_mail(message: bytes | str | Message) -> dict[str, str]:
    """A mail message as the row that the commands and the service make of it.

    Give its bytes, its text or an `email` object. One that is malformed is read as far as it goes.

    >>> import plainbayes as pb
    >>> pb.read_mail(b"From: ann@example.org\\nSubject: =?utf-8?q?Caf=C3=A9?=\\n\\nAt noon?\\n")
    {'headers': 'subject: Café\\nfrom: ann@example.org', 'text': 'Café\\nAt noon?'}
    """
    if isinstance(message, Message):
        message = _as_bytes(message)
    if isinstance(message, str):
        message = message.encode(errors="surrogateescape")
    if not isinstance(message, bytes | bytearray):
        raise DataError(
            f"A message must be bytes, a string or an email object, not {shown(message)}. "
            "To read files, use scan."
        )
    return dict(zip(COLUMNS, texts_of(parsed(bytes(message)))[1:], strict=True))


def row_for(row: dict[str, str], columns: Sequence[Hashable]) -> dict[Hashable, str]:
    """A model of one other text, such as one of short messages, gets the text."""
    if len(columns) == 1 and columns[0] not in COLUMNS:
        return {columns[0]: row[TEXT]}
    if lacking := [name for name in columns if name not in COLUMNS]:
        raise DataError(f"The model needs the column {lacking[0]!r}, which mail does not have.")
    return {name: text for name, text in row.items() if name in columns}


def parsed(data: bytes) -> Part:
    """The same, however the message was stored."""
    data = unix_lines(data[:LONGEST_DOCUMENT])
    envelope = _ENVELOPE.match(data)
    data = data[envelope.end() :] if envelope else data
    return part_of(_QUOTED_FROM.sub(b"\nFrom ", data).rstrip(b"\n"))


def texts_of(message: Part) -> tuple[str, str, str]:
    """The subject, and the cells of `COLUMNS`. Each attachment is a line among the headers."""
    texts: list[str] = []
    attached, charset, room = [], message.content.charset, LONGEST_MAIL_TEXT
    for part in leaves(message):
        content = part.content
        if _is_shown(part):
            data, charset = part.decoded(room), charset or content.charset
            text, room = text_in(data, content.charset), room - len(data)
            texts.append((shown_text(text) if content.type == "text/html" else text).strip())
        else:
            name = field_text(content.name, charset)
            attached.append(f"attachment: {content.type} {name}".rstrip())
    if len(texts) > 1:  # most mail says the same twice, as text and as HTML
        texts = [*{" ".join(text.split()): text for text in texts if text}.values()]
    subject = subject_text(message.fields, charset)
    headers = [f"subject: {subject}"] * bool(subject) + header_lines(message.fields, charset)
    text = f"{subject}\n{_shortened(texts)}".strip()
    return subject, "\n".join(headers + attached), text


def _shortened(texts: list[str]) -> str:
    """The spaces go first, so that neither they nor the layout of a page move the cut."""
    body = "\n".join(texts)
    if len(body) > _OPENING + _ENDING:
        body = " ".join(body.split())
    return body if len(body) <= _OPENING + _ENDING else f"{body[:_OPENING]}\n{body[-_ENDING:]}"


def _is_shown(part: Part) -> bool:
    """A multipart whose boundary never comes is shown as text."""
    is_text = part.content.type.startswith(("text/plain", "text/html", "multipart/"))
    return is_text and not part.content.is_attached


def _as_bytes(message: Message) -> bytes | str:
    """With its fields folded as they came."""
    policy = message.policy.clone(max_line_length=None)
    try:
        return message.as_bytes(policy=policy)
    except UnicodeError:  # it was made from a string
        return message.as_string(policy=policy)
