"""Rows whose class is where they are kept: text files in folders, and mail in folders or boxes."""

import os
import random
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from plainbayes import limits
from plainbayes.errors import DataError
from plainbayes.files.cells import FILE, MOST_KEPT_PIECES, Cells, OpenFile, Piece, Wanted
from plainbayes.files.flags import SUFFIXES, ReadOptions
from plainbayes.files.messages import COLUMNS, FIELD_NAME, HEADERS, TEXT, cells_of, unix_lines
from plainbayes.files.streams import Input, encodable, too_long
from plainbayes.values.adapters import DOCUMENTS

_LITTER = r"(?is)\..*|thumbs\.db|desktop\.ini|__macosx"  # what systems leave in any folder
ABOUT = r"(?i:(readme|licen[cs]e)(\.\w+)?)"
_BESIDE_MAIL = re.compile(
    rf"{_LITTER}|{ABOUT}|table_of_contents|.*\.(msf|lock|dat|plist)|dovecot[-.].*"
)
_MOST_NAMED = 5  # of the files left out of a folder

_BOX_SUFFIXES = (".mbox", ".mbx")
_MAILDIR = ("cur", "new")
# Not every writer quotes a body's "From ", so the line must also look like an envelope's.
_NEXT_MESSAGE = re.compile(
    rb"\nFrom (?:.{0,300}\b[A-Z][a-z]{2} [A-Z][a-z]{2} +\d\d? +\d\d?:\d\d.{0,40}\n"
    rb"|(?:\S{0,300}+ {0,9}|\S{0,300}+ .{0,40}\d:\d\d.{0,40})\n(?=%b))" % FIELD_NAME
)
_LONGEST_ENVELOPE = 600
_TRASHED = r"[:;!]2,[A-Z]*T[A-Za-z]*$"  # among a Maildir's flags
# Thunderbird leaves a message in the box that it was moved from, and IMAP servers add their own.
_NOT_THERE = rb"(?:.+\n){1,9}?(?:X-Mozilla-Status: [0-9a-f]{3}[89a-f]\n|X-IMAP: )"
# Many a document begins with "From:" and "Subject:", so mail needs signs that add up to 3.
_SIGNS = {
    b"from": 1,
    b"to": 1,
    b"date": 1,
    b"subject": 1,
    b"received": 2,
    b"return-path": 2,
    b"delivered-to": 2,
    b"message-id": 2,
    b"mime-version": 2,
}
_READ_BYTES, _FILES_TO_JUDGE_BY = 1 << 16, 15


class _Stored(NamedTuple):
    """A document or a message as it was found. One that is to be skipped has no content."""

    place: str
    label: str | None
    content: Any
    done: float


class _Rows(NamedTuple):
    """How what is stored becomes rows. Of the `columns`, the last is the label."""

    columns: list[str]
    parse: Callable[[Any], dict[str, Any]]
    why_skipped: str

    def pieces(self, found: Iterable[_Stored]) -> Iterator[Piece]:
        batch, size = [], 0
        for stored in found:
            batch.append(stored)
            size += len(stored.content or "") + 200
            if size >= limits.PIECE_BYTES:
                yield Piece(partial(self._cells, batch), stored.done)
                batch, size = [], 0
        if batch:
            yield Piece(partial(self._cells, batch), 1.0)

    def _cells(self, batch: list[_Stored]) -> Cells:
        there = [stored for stored in batch if stored.content is not None]
        rows = [
            {FILE: place, **self.parse(content), self.columns[-1]: label}
            for place, label, content, _ in there
        ]
        return Cells(
            pl.DataFrame(rows, dict.fromkeys(self.columns, pl.String)),
            pl.DataFrame({FILE: [stored.place for stored in there]}),
            +Counter({self.why_skipped: len(batch) - len(there)}),
        )


# Text files


def files_in(folder: Path) -> Iterator[Path]:
    """The files at any depth, in order, without those that systems and tools leave."""
    for entry in sorted(os.scandir(folder), key=os.fspath):
        if re.fullmatch(_LITTER, entry.name):
            continue
        path = folder / entry.name
        if not entry.is_dir():
            yield path
        elif not folder.resolve().is_relative_to(path.resolve()):  # a link may lead back up
            yield from files_in(path)


def open_documents(folder: Input, wanted: Wanted) -> OpenFile:
    """A document in each file, whose label is the subfolder that it is in."""
    paths = [*files_in(folder.path)]
    if not paths:
        raise DataError(f"The folder {folder.name} has no files in it.")
    name = wanted.document or DOCUMENTS
    label = wanted.label_beside(FILE, name)
    rows = _Rows([FILE, name, label], partial(dict.fromkeys, [name]), "unreadable")
    return OpenFile(
        folder,
        rows.columns,
        lambda: rows.pieces(_documents(folder, paths)),
        extras=[FILE],
        documents=[name],
        label=label,
    )


def _documents(folder: Input, paths: list[Path]) -> Iterator[_Stored]:
    """Each file's text. A few that are not text have none, and a remark."""
    encodings, n_unreadable = set(), 0
    for number, path in enumerate(paths, 1):
        file, text = Input(path, encodable(str(path)), folder.given_encoding), None
        if path.stat().st_size > limits.LONGEST_DOCUMENT:
            raise too_long(file.name)
        try:
            text = file.text()
        except DataError as error:
            n_unreadable += 1
            if n_unreadable > max(1, len(paths) / 10) or len(paths) == 1:
                raise
            if n_unreadable <= _MOST_NAMED:
                folder.remarks.append(f"Left out a file: {error}")
        else:
            if file.encoding not in encodings:
                encodings.add(file.encoding)
                folder.remarks += file.remarks
        top, *below = path.parts[len(folder.path.parts) :]
        yield _Stored(file.name, encodable(top) if below else None, text, number / len(paths))


# Mail


class _Box(NamedTuple):
    """A file of mail: an mbox, or one message."""

    file: Input
    folder_class: str | None  # the class of a single message there
    box_class: str | None  # and of the messages of an mbox
    is_one: bool  # whether it is one message, whatever lines it holds
    is_loose: bool  # whether it was named by itself, and so may lie in any folder

    def messages(self) -> Iterator[tuple[bytes | None, float]]:
        """Each, up to the limit, with the share of the file so far. A deleted one is None."""
        file = self.file
        try:
            start = file.read(_READ_BYTES)
            is_all = len(start) < _READ_BYTES  # as with most, which so need no second opening
            if self.is_one and not self.is_loose and re.search(_TRASHED, file.name):
                yield None, 1.0
            elif not self.is_one and (
                _without_lead(start).startswith(b"From ") or file.suffix in _BOX_SUFFIXES
            ):
                chunks = [(unix_lines(start), 1.0)] if is_all else file.chunks(_READ_BYTES)
                yield from _split_box(chunks)
            elif self.is_one or start.strip():
                yield start if is_all else file.read(limits.LONGEST_DOCUMENT), 1.0
        except FileNotFoundError:  # a mail program has moved it since its folder was listed
            yield None, 1.0
        except DataError:  # it is packed, and damaged
            if not self.is_one:
                raise
            yield b"", 1.0

    def looks_like_mail(self) -> bool:
        if self.is_one or self.file.suffix in _BOX_SUFFIXES:
            return True
        try:
            start = unix_lines(_without_lead(self.file.read(_READ_BYTES)))
        except DataError:
            return False
        names = re.findall(rb"(?m)^([\w-]+):", start.partition(b"\n\n")[0].lower())
        signs = sum(_SIGNS.get(name, 0) for name in set(names))
        if _NEXT_MESSAGE.match(b"\n" + start):
            signs += 2
        return signs >= 3 and bool(re.match(rb"From |" + FIELD_NAME, start))

    def label(self, first: bytes, has_several: bool, wanted: Wanted) -> str | None:
        """The class of its messages, of which this is the first."""
        # A message that was saved with its envelope is no mbox, and its name tells it from one.
        is_word = first.startswith(b"From ") and not re.search(r"[\d.]", self.box_class or "")
        is_mbox = has_several or is_word or self.file.suffix in _BOX_SUFFIXES
        label = self.box_class if is_mbox and not self.is_one else self.folder_class
        # A message that lies in Downloads must not found a class of that name.
        is_by_chance = self.is_loose and label != self.box_class and wanted.classes
        if wanted.target and (
            not label or (is_by_chance and label.casefold() not in wanted.classes)
        ):
            raise DataError(
                f"{self.file.name} is in no folder or box that names its class. Pass --label."
            )
        return label


@dataclass(kw_only=True)
class Mail(Input):
    """Many files of mail as one input, since most hold a single row."""

    boxes: list[_Box]
    given: Sequence[Input]

    @property
    def found_at(self) -> list[Path]:
        return [path for file in self.given for path in file.found_at]


def as_mail(given: Sequence[Input], options: ReadOptions, is_sure: bool = False) -> Mail | None:
    """These files and folders, if they are said to be mail or most of their files look it."""
    is_said = options.format in ("eml", "mbox")
    has_tables = any(file.suffix in SUFFIXES and file.path.is_file() for file in given)
    if not is_said and (options.format or has_tables):
        return None
    found = [box for file in given for box in _boxes(file, options.label is None)]
    boxes = [box for box in found if box.is_one or box.is_loose or box.file.suffix not in SUFFIXES]
    if is_said:
        boxes = [box._replace(is_one=options.format == "eml") for box in boxes]
    elif not found:
        is_sure = any(_is_maildir(file.path) for file in given)
    elif not is_sure and 2 * len(boxes) >= len(found):
        judged = random.Random(0).sample(boxes, min(len(boxes), _FILES_TO_JUDGE_BY))
        is_sure = 2 * sum(map(_Box.looks_like_mail, judged)) > len(judged)
    if not (is_said or is_sure):
        return None
    mail = Mail(given[0].path, given[0].name, boxes=boxes, given=given)
    if left_out := len(found) - len(boxes):
        mail.remarks.append(f"Left out {left_out:,} of the files, as tables and not mail.")
    return mail


def open_mail(mail: Mail, wanted: Wanted, has_label: bool) -> OpenFile:
    """A message in each row. A model of one other text gets `text` by the name that it knows."""
    texts = COLUMNS if wanted.document in (None, *COLUMNS) else [str(wanted.document)]
    extras = [name for name in (FILE, "message_id", "subject") if name not in texts]
    label = wanted.label_beside(*extras, *texts)
    if not (wanted.names or has_label):  # a new model takes the labels that the mail has
        wanted = wanted._replace(target=label)
    rows = _Rows([*extras, *texts, label], partial(_message_cells, texts[-1]), "deleted")
    opened = OpenFile(
        mail,
        rows.columns,
        lambda: rows.pieces(_messages(mail, wanted)),
        extras=extras,
        documents=texts,
        label=label,
    )
    opened.keep_pieces(MOST_KEPT_PIECES)
    if wanted.document and HEADERS not in wanted.names:
        mail.remarks.append(f"Read each message's subject and body as {wanted.document!r}.")
    return opened


def only_message(files: Sequence[Input]) -> bytes:
    """The one message in these files. Raises DataError unless there is just one."""
    mail = files[0] if isinstance(files[0], Mail) else as_mail(files, ReadOptions(), is_sure=True)
    if mail and len(mail.boxes) == 1:
        match [*islice(mail.boxes[0].messages(), 2)]:
            case [(data, _)] if data:
                return data
    raise DataError(f"Expected one mail message in {files[0].name}.")


def _message_cells(text_name: str, data: bytes) -> dict[str, str]:
    cells = cells_of(data)
    return cells | {text_name: cells[TEXT]}


def _messages(mail: Mail, wanted: Wanted) -> Iterator[_Stored]:
    for at, box in enumerate(mail.boxes):
        name, messages = encodable(box.file.name), box.messages()
        first = [*islice(messages, 2)]
        has_several = len(first) > 1
        label = box.label(first[0][0] or b"", has_several, wanted) if first else None
        for number, (data, done) in enumerate(chain(first, messages), 1):
            place = f"{name}, message {number}" if has_several else name
            is_gone = has_several and re.match(_NOT_THERE, data or b"")
            yield _Stored(place, label, None if is_gone else data, (at + done) / len(mail.boxes))


def _split_box(chunks: Iterable[tuple[bytes, float]]) -> Iterator[tuple[bytes, float]]:
    """An mbox's messages, each with the share of it that has been read."""
    held = bytearray()
    for chunk, done in chunks:
        start, searched = 0, len(held) - _LONGEST_ENVELOPE
        held += chunk if held else _without_lead(chunk)
        for envelope in _NEXT_MESSAGE.finditer(held, searched):
            yield bytes(held[start : envelope.start()]), done
            start = envelope.start() + 1
        del held[:start]
        del held[limits.LONGEST_DOCUMENT : -_LONGEST_ENVELOPE]
    if held:
        yield bytes(held), 1.0


def _without_lead(data: bytes) -> bytes:
    return data.removeprefix(b"\xef\xbb\xbf").lstrip()


def _boxes(file: Input, with_subfolders: bool) -> Iterator[_Box]:
    """The files that may be mail. A label given for a Maildir is not meant for its .Junk."""
    path = file.path
    if file.pipe:
        yield _Box(file, None, None, is_one=False, is_loose=True)
    elif path.is_dir():
        label = _class_of(Path(os.path.normpath(path.absolute())))
        yield from _boxes_in(path, label, with_subfolders, ())
    elif file.suffix not in (".msf", ".lock"):
        is_one = file.suffix == ".eml" or _is_in_maildir(path.parent)
        yield _Box(file, _class_of(path.parent), _class_named(path.name), is_one, is_loose=True)


def _boxes_in(
    folder: Path, label: str | None, with_subfolders: bool, above: tuple[Path, ...]
) -> Iterator[_Box]:
    """The name just below the folder that the user gave is the class of all that it holds."""
    if (real := folder.resolve()) in above:  # a link may lead back up
        return
    is_maildir, holds_messages = _is_maildir(folder), _is_in_maildir(real)
    for entry in sorted(os.scandir(folder), key=os.fspath):
        name, path = entry.name, folder / entry.name
        inner = label if above or name == "mbox" else _class_named(name)  # Apple's Junk.mbox/mbox
        if is_maildir:
            is_entered = name in _MAILDIR or (with_subfolders and _is_maildir(path))
            inner = label if name in _MAILDIR else _class_named(name)
        elif _BESIDE_MAIL.fullmatch(name):
            continue
        elif not (is_entered := entry.is_dir()) and entry.is_file():
            is_one = holds_messages or name.lower().endswith(".eml")
            yield _Box(Input(path, entry.path), label, inner, is_one, is_loose=False)
        if is_entered:
            yield from _boxes_in(path, inner, with_subfolders, (*above, real))


def _is_maildir(folder: Path) -> bool:
    """Whether it has `cur`, or else, as a copy may have lost an empty `cur`, `new` and `tmp`."""
    return (folder / "cur").is_dir() or ((folder / "new").is_dir() and (folder / "tmp").is_dir())


def _is_in_maildir(folder: Path) -> bool:
    return folder.name in _MAILDIR and _is_maildir(folder.parent)


def _class_of(folder: Path) -> str | None:
    return _class_named((folder.parent if _is_in_maildir(folder) else folder).name)


def _class_named(name: str) -> str | None:
    """A Maildir's .Junk, and Junk.mbox.gz, are both Junk."""
    return (
        encodable(re.sub(r"(?i)(\.(mbox|mbx|sbd))?(\.(gz|bz2|xz))?$", "", name)).strip(".") or None
    )
