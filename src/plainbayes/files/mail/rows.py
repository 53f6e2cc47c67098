"""Messages as an opened file's cells."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import polars as pl

from plainbayes import limits
from plainbayes.errors import DataError
from plainbayes.files.cells import Cells, OpenFile, Piece
from plainbayes.files.mail.boxes import Box, Mail, class_of
from plainbayes.files.mail.message import COLUMNS, HEADERS, TEXT, parsed, texts_of
from plainbayes.files.mail.mime import field_text, first_field
from plainbayes.files.names import Wanted
from plainbayes.files.plain_text import FILE, LABEL, own_label

_TO_KEEP = (FILE, "message_id", "subject")
_MOST_KEPT_PIECES = 16  # the rest of the mail is parsed again for each pass
# Thunderbird leaves a message in the box that it was moved from, and IMAP servers add their own.
_NOT_THERE = re.compile(rb"(?:.+\n){1,9}?(?:X-Mozilla-Status: [0-9a-f]{3}[89a-f]\n|X-IMAP: )")


class _Stored(NamedTuple):
    """A message as it was found. A deleted one has no data."""

    place: str
    label: str | None
    data: bytes | None
    done: float


def open_mail(mail: Mail, wanted: Wanted, has_label: bool) -> OpenFile:
    """A model of one other text, such as one of short messages, gets `text` by its own name."""
    alone = wanted.document if wanted.document not in COLUMNS else None
    texts = (alone,) if alone else COLUMNS
    extras = tuple(name for name in _TO_KEEP if name != alone)
    label = own_label(wanted, [*extras, *texts])
    if not (wanted.names or has_label):  # a new model takes the labels that the mail has
        wanted = replace(wanted, target=label)
    read = partial(_cells, extras, alone, label)
    batches = _batches(_stored(mail, wanted))
    kept, n_kept = [], 0
    for batch in islice(batches, _MOST_KEPT_PIECES):
        kept.append(Piece.of(read(batch), batch[-1].done))
        n_kept += len(batch)

    def pieces() -> Iterator[Piece]:
        yield from kept
        if len(kept) == _MOST_KEPT_PIECES:
            for batch in _batches(islice(_stored(mail, wanted), n_kept, None)):
                yield Piece(partial(read, batch), batch[-1].done)

    opened = OpenFile(mail.name, [*extras, *texts, label], pieces, declares_types=True)
    opened.extras, opened.documents, opened.label = extras, texts, label
    if wanted.document and HEADERS not in wanted.names:
        opened.remarks.append(f"Read each message's subject and body as {wanted.document!r}.")
    return opened


def _cells(extras: Sequence[str], alone: str | None, label: str, batch: list[_Stored]) -> Cells:
    rows = []
    for stored in batch:
        if stored.data is not None:
            message = parsed(stored.data)
            identifier = field_text(first_field(message.fields, "message-id"))
            rows.append((stored.place, identifier, *texts_of(message), stored.label))
    schema = dict.fromkeys([*_TO_KEEP, *COLUMNS, LABEL], pl.String)
    table = pl.DataFrame(rows, schema, orient="row")
    places = table.select(number=pl.lit(None, pl.Int64), prefix=pl.col(FILE))
    texts = [pl.col(TEXT).alias(alone)] if alone else COLUMNS
    skipped = +Counter(deleted=len(batch) - len(rows))
    return Cells(table.select(*extras, *texts, pl.col(LABEL).alias(label)), places, skipped)


def _batches(messages: Iterator[_Stored]) -> Iterator[list[_Stored]]:
    batch, size = [], 0
    for stored in messages:
        batch.append(stored)
        if (size := size + len(stored.data or b"") + 200) >= limits.PIECE_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _stored(mail: Mail, wanted: Wanted) -> Iterator[_Stored]:
    for at, box in enumerate(mail.boxes):
        name = mail.name if mail.pipe else box.path.encode(errors="replace").decode()
        messages = box.messages(name)
        first = [*islice(messages, 2)]
        has_several = len(first) > 1
        label = _label(box, name, has_several, first[0][0] or b"", wanted) if first else None
        for number, (data, done) in enumerate(chain(first, messages), 1):
            place = f"{name}, message {number}" if has_several else name
            data = None if has_several and data and _NOT_THERE.match(data) else data
            yield _Stored(place, label, data, (at + done) / len(mail.boxes))


def _label(box: Box, name: str, has_several: bool, first: bytes, wanted: Wanted) -> str | None:
    """A message that lies in Downloads must not found a class of that name."""
    label = class_of(box, has_several, first)
    if not wanted.target:
        return label
    is_by_chance = box.is_loose and label != box.own and wanted.classes
    if label is None or (is_by_chance and label.casefold() not in wanted.classes):
        raise DataError(f"{name} is in no folder or box that names its class. Pass --label.")
    return label
