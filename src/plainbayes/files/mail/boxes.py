"""Where mail is kept: which files hold it, the class that their names give, and their messages."""

import os
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from itertools import islice, repeat
from operator import attrgetter
from pathlib import Path
from typing import IO, NamedTuple

from plainbayes import limits
from plainbayes.errors import DataError
from plainbayes.files.flags import SUFFIXES, ReadOptions
from plainbayes.files.mail.mime import FIELD_NAME, unix_lines
from plainbayes.files.streams import Input

_BOX_SUFFIXES = (".mbox", ".mbx")
_ENDINGS = re.compile(r"(?i)^\.|(\.(mbox|mbx|sbd))?(\.(gz|bz2|xz))?$")
_MAILDIR = ("cur", "new")
_ASIDE = re.compile(
    r"(?i)\..*|(readme|licen[cs]e)(\.\w+)?|thumbs\.db|desktop\.ini|__macosx|table_of_contents"
    r"|.*\.(msf|lock|dat|plist)|dovecot[-.].*"
)  # what systems and mail programs leave beside the mail
# Not every writer quotes a body's "From ", so the line must also look like an envelope's.
_NEXT_MESSAGE = re.compile(
    rb"\nFrom (?:.{0,300}\b[A-Z][a-z]{2} [A-Z][a-z]{2} +\d\d? +\d\d?:\d\d.{0,40}\n"
    rb"|(?:\S{0,300}+ {0,9}|\S{0,300}+ .{0,40}\d:\d\d.{0,40})\n(?=%b))" % FIELD_NAME
)
_TRASHED = re.compile(r"[:;!]2,[A-Z]*T[A-Za-z]*$")  # among a Maildir's flags
_LONGEST_ENVELOPE = 600
_FIELD_NAMES = re.compile(rb"^([\w-]+):", re.M)
_OPENING = re.compile(rb"From |%b" % FIELD_NAME)
_SIGNS = {b"from", b"to", b"date", b"subject"}
_SURE_SIGNS = {b"received", b"return-path", b"delivered-to", b"message-id", b"mime-version"}
_READ_BYTES, _FILES_TO_JUDGE_BY = 1 << 16, 15


class Box(NamedTuple):
    """A file of mail. `folder` is the class of a message there, and `own` that of an mbox."""

    path: str
    folder: str | None
    own: str | None
    is_one: bool  # whether it is one message, whatever lines it holds
    is_loose: bool = False  # whether it was named by itself, and so may lie in any folder

    def messages(self, name: str) -> Iterator[tuple[bytes | None, float]]:
        """Each with the share of the file that has been read. One that was deleted is None."""
        if self.is_one and not self.is_loose and _TRASHED.search(self.path):
            yield None, 1.0
            return
        try:
            with open(self.path, "rb") as file:  # noqa: PTH123
                start = file.read(_READ_BYTES)
            if len(start) < _READ_BYTES and start[:8].isascii() and not start.startswith(b"BZh"):
                # Small and not packed, as most are. This way takes a third of the time.
                yield from zip(messages_in(BytesIO(start), self.is_one, name), repeat(1.0))
                return
            with Input(Path(self.path), name).opened() as (stream, done):
                yield from ((message, done()) for message in messages_in(stream, self.is_one, name))
        except FileNotFoundError:  # a mail program has moved it since its folder was listed
            yield None, 1.0
        except DataError:  # it is packed, and damaged
            if not self.is_one:
                raise
            yield b"", 1.0


@dataclass(frozen=True)
class Mail(Input):
    """Many files of mail as one input, since most hold a single row."""

    boxes: tuple[Box, ...] = ()
    given: tuple[Input, ...] = ()

    @property
    def found_at(self) -> list[Path]:
        return [path for file in self.given for path in file.found_at]


def as_mail(given: Sequence[Input], options: ReadOptions, is_sure: bool = False) -> Mail | None:
    """These files and folders, if they are said to be mail or most of their files look it."""
    format = options.format
    is_said = format in ("eml", "mbox")
    if not is_said and (format or any(f.suffix in SUFFIXES and f.path.is_file() for f in given)):
        return None
    found = [box for file in given for box in _boxes(file, options.label is None)]
    boxes = [b for b in found if b.is_one or b.is_loose or _suffix(b.path) not in SUFFIXES]
    if is_said:
        boxes = [box._replace(is_one=format == "eml") for box in boxes]
    elif not found:
        is_sure = any(_is_maildir(file.path) for file in given)
    elif not is_sure and 2 * len(boxes) >= len(found):
        judged = random.Random(0).sample(boxes, min(len(boxes), _FILES_TO_JUDGE_BY))
        is_sure = 2 * sum(map(_is_mail, judged)) > len(judged)
    if not (is_said or is_sure):
        return None
    first = given[0]
    mail = Mail(first.path, first.name, pipe=first.pipe, boxes=tuple(boxes), given=tuple(given))
    if left_out := len(found) - len(boxes):
        mail.remarks.append(f"Left out {left_out:,} of the files, as tables and not mail.")
    return mail


def messages_in(stream: IO[bytes], is_one: bool, name: str = "") -> Iterator[bytes]:
    """An mbox's messages, or else all of the file as one. Each is cut off at the limit."""
    most, data = limits.LONGEST_DOCUMENT, stream.read(_READ_BYTES)
    has_more = len(data) == _READ_BYTES
    if is_one or not (_without_lead(data).startswith(b"From ") or _suffix(name) in _BOX_SUFFIXES):
        if is_one or data.strip():
            yield data + stream.read(most - len(data)) if has_more else data
        return
    message, data = bytearray(), _without_lead(data)
    while data:
        more = stream.read(_READ_BYTES) if has_more else b""
        held = b"\r" if more and data.endswith(b"\r") else b""  # its \n may be next
        data, start = unix_lines(data.removesuffix(held)), 0
        sure = len(data) - _LONGEST_ENVELOPE if more else len(data)
        for envelope in _NEXT_MESSAGE.finditer(data):
            if envelope.start() < sure:
                yield bytes(message + data[start : envelope.start()])
                message, start = bytearray(), envelope.start() + 1
        sure = max(sure, start)
        message += data[start:sure] if len(message) < most else b""
        data = data[sure:] + held + more
    if message:
        yield bytes(message)


def only_message(files: Sequence[Input]) -> bytes:
    """Raises DataError unless there is just one."""
    mail = files[0] if isinstance(files[0], Mail) else as_mail(files, ReadOptions(), is_sure=True)
    if mail and len(mail.boxes) == 1:
        found = [data for data, _ in islice(mail.boxes[0].messages(mail.name), 2)]
        if len(found) == 1 and found[0]:
            return found[0]
    raise DataError(f"Expected one mail message in {files[0].name}.")


def class_of(box: Box, has_several: bool, first: bytes) -> str | None:
    """A message that was saved with its envelope is no mbox, and its name tells it from one."""
    if box.is_one or box.own == box.folder:
        return box.folder
    is_word = first.startswith(b"From ") and not re.search(r"[\d.]", box.own or "")
    return box.own if has_several or is_word or _suffix(box.path) in _BOX_SUFFIXES else box.folder


def _boxes(file: Input, with_subfolders: bool) -> Iterator[Box]:
    """A label that is given for a Maildir is not meant for its .Junk."""
    if file.pipe:
        yield Box(str(file.path), None, None, is_one=False, is_loose=True)
    elif file.path.is_dir():
        label = _class_of(Path(os.path.normpath(file.path.absolute())))
        yield from _in_folder(file.path, label, with_subfolders, ())
    elif file.suffix not in (".msf", ".lock"):
        is_one = file.suffix == ".eml" or _is_in_maildir(file.path.parent)
        yield Box(file.name, _class_of(file.path.parent), _name(file.path.name), is_one, True)


def _in_folder(
    folder: Path, label: str | None, with_subfolders: bool, above: tuple[Path, ...]
) -> Iterator[Box]:
    """The name just below the folder that the user gave is the class of all that it holds."""
    if (real := folder.resolve()) in above:  # a link may lead back up
        return
    is_maildir, holds_messages = _is_maildir(folder), _is_in_maildir(real)
    for entry in sorted(os.scandir(folder), key=attrgetter("name")):
        name = entry.name
        own = label if above or name == "mbox" else _name(name)  # Apple Mail's Junk.mbox/mbox
        if is_maildir:
            is_entered = name in _MAILDIR or (with_subfolders and _is_maildir(folder / name))
            own = label if name in _MAILDIR else _name(name)
        elif _ASIDE.fullmatch(name):
            continue
        elif not (is_entered := entry.is_dir()) and entry.is_file():
            yield Box(entry.path, label, own, holds_messages or name.lower().endswith(".eml"))
        if is_entered:
            yield from _in_folder(folder / name, own, with_subfolders, (*above, real))


def _is_maildir(folder: Path) -> bool:
    """A copy may have lost an empty `cur`."""
    return (folder / "cur").is_dir() or ((folder / "new").is_dir() and (folder / "tmp").is_dir())


def _is_in_maildir(folder: Path) -> bool:
    return folder.name in _MAILDIR and _is_maildir(folder.parent)


def _class_of(folder: Path) -> str | None:
    return _name((folder.parent if _is_in_maildir(folder) else folder).name)


def _name(name: str) -> str | None:
    """A Maildir's .Junk, and Junk.mbox.gz, are both Junk."""
    return _ENDINGS.sub("", name).encode(errors="replace").decode().strip(".") or None


def _suffix(path: str) -> str:
    return os.path.splitext(re.sub(r"\.(gz|bz2|xz)$", "", path.lower()))[1]  # noqa: PTH122


def _without_lead(data: bytes) -> bytes:
    return data.removeprefix(b"\xef\xbb\xbf").lstrip()


def _is_mail(box: Box) -> bool:
    """Many a document begins with "From:" and "Subject:", so those two are not enough."""
    if box.is_one or _suffix(box.path) in _BOX_SUFFIXES:
        return True
    try:
        start = unix_lines(_without_lead(Input(Path(box.path), box.path).start(_READ_BYTES)))
    except DataError:
        return False
    if not _OPENING.match(start):
        return False
    names = {name.lower() for name in _FIELD_NAMES.findall(start.partition(b"\n\n")[0])}
    signs = len(names & _SIGNS) + 2 * len(names & _SURE_SIGNS)
    return signs + 2 * bool(_NEXT_MESSAGE.match(b"\n" + start)) >= 3
