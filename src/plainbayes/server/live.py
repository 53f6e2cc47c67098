"""The service's model, which stays equal to its file, whoever changes either.

An update appends a line to the file's journal. From time to time the journal is *folded*: the file
is written anew, which erases the words that were forgotten.
"""

import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from plainbayes.base.storage import is_new, locked, remove_drafts, replacing, sync
from plainbayes.errors import DataError, ModelFileError
from plainbayes.model import file
from plainbayes.model.model import Model, Settings
from plainbayes.model.schema import Schema
from plainbayes.model.tallies import CountedRows
from plainbayes.server.reading import frame_of, known_labels, named_rows, refuse_past_limit
from plainbayes.sources.source import Roles, as_source
from plainbayes.sources.trainer import Recipe, read_rows, train
from plainbayes.values.adapters import DOCUMENTS
from plainbayes.values.column import Column, shown
from plainbayes.values.frame import Frame
from plainbayes.values.labels import Label

_TAIL = 512  # bytes that tell our file from a new one that was given the same inode
_LEAST_PAUSE = 2.0  # seconds between folds
_PAUSE_FOR_EACH_SECOND = 40  # so that a large model is not rewritten all day
_PATIENCE = 1.0  # seconds that a fold waits for the file's lock
Stamp = tuple[int, int, int] | None  # a file's inode, size and time of change


class _Replaced(Exception):
    """Someone wrote a whole new file while we prepared ours."""


class LiveModel:
    """Read `model` once for each request: a new file brings a new object.

    The file's lock is always taken before `_state`, so waiting for it holds up no prediction.
    """

    model: Model

    def __init__(self, path: Path, at_first: Model | None = None) -> None:
        """`at_first` stands in for the model if there is no file yet, until there is one."""
        self.path = path
        self.problem: str | None = None  # why the file could not be read the last time it changed
        self._state = threading.Lock()
        self._writing = False
        self._stamp: Stamp = None
        self._start = self._end = 0  # of the journal's whole lines, in the file
        self._tail = b""
        self._loads = 0
        self._lent: list[Model] = []
        self._may_be_new = at_first is not None
        if at_first:
            self.model = at_first
        self._catch_up()

    @property
    def is_stale(self) -> bool:
        """Whether someone else has changed the file. Cheap enough to ask at every request."""
        return not self._writing and self._stamp_now() != self._stamp

    @property
    def revision(self) -> str:
        """Text that changes whenever the model does, and sometimes when it does not."""
        return f"{hash(self._stamp) % 2**64:x}"

    @property
    def has_journal(self) -> bool:
        """Whether there is anything to fold."""
        return self._end > self._start

    @contextmanager
    def unchanging(self) -> Iterator[Model]:
        """The model as it is now. An update does not wait for the block, but is made on a copy."""
        self._lent.append(model := self.model)
        try:
            yield model
        finally:
            self._lent.remove(model)

    def refresh(self) -> None:
        """Take in others' changes. If the file is gone or damaged, keep the model that we have."""
        with self._state:
            if (stamp := self._stamp_now()) == self._stamp:
                return
            try:
                self._catch_up()
            except (OSError, ModelFileError) as error:
                self._stamp, self._tail, self.problem = stamp, b"", str(error)
                logging.getLogger("plainbayes").warning("Keeping the model in memory: %s", error)

    def update(self, rows: list[Any], labels: list[Any], sign: int, patience: float) -> Model:
        """Learn a request's rows or, with a sign of -1, forget them.

        The change is checked, then put on the disk, and only then do predictions see it.
        """
        if len(labels) != len(rows):
            raise DataError(f"There are {len(rows):,} rows but {len(labels):,} labels.")
        with self._turn(patience):
            labels = known_labels(self.model, labels)
            if sign > 0 and not self.model.schema.names:
                self._replace(_first_model(rows, labels, self.model.families))
            else:
                self._change(self._read(rows, labels, sign), sign)
            return self.model

    def rehearse(self, rows: list[Any], labels: list[Any]) -> None:
        """Load the kernels that updates need, by one that takes no effect."""
        read = self._read(rows, labels, 1)
        self._line(read, 1)
        twin = read.counts.moved(read.counts.schema, read.counts.classes)
        twin.plan_subtraction(read.counts, np.zeros(len(twin.classes)))()

    def _read(self, rows: list[Any], labels: list[Label], sign: int) -> CountedRows:
        frame = frame_of(self.model, named_rows(self.model, rows, sign > 0))
        return read_rows(self.model, as_source(frame, Roles(labels), self.model), sign, 1)

    def _line(self, rows: CountedRows, sign: int) -> bytes | None:
        with self.model.lock:
            return file.journal_line(self.model, self.model.prepare(rows, sign))

    def _change(self, rows: CountedRows, sign: int) -> None:
        """The model changes by the very line that it wrote, or else a whole file is written."""
        if line := self._line(rows, sign):
            with self._appended(line):
                self._replay(line)
        else:
            successor = self.model.copy()
            successor.change(rows, sign)
            self._replace(successor)

    def _replace(self, successor: Model) -> None:
        file.save(successor, self.path)
        self._catch_up()

    def fold(self, patience: float) -> float:
        """Rewrite the file without its journal. Returns the seconds that its counts took to write.

        The work is done on a second copy of the model, so predictions and updates go on meanwhile.
        """
        seconds = 0.0
        with suppress(_Replaced), ExitStack() as held:
            with self._turn(patience):
                if not self.has_journal:
                    return seconds
                remove_drafts(self.path)
                source, folded, loads = self.path.open("rb"), self._end, self._loads
            with source:
                model, _ = file.parse(source.read(folded), str(self.path))
            with replacing(self.path) as draft:
                began = time.monotonic()
                file.write(model, draft)
                draft.flush()
                sync(draft.fileno())
                seconds, start = time.monotonic() - began, draft.tell()
                held.enter_context(self._turn(patience))
                if self._loads != loads:
                    raise _Replaced
                with self.path.open("rb") as source:  # the lines that came meanwhile
                    source.seek(folded)
                    end = start + draft.write(source.read(self._end - folded))
            with self.path.open("rb") as source:
                self._start = start
                self._stands_at(source, end, os.fstat(source.fileno()))
        return seconds

    @contextmanager
    def _turn(self, patience: float) -> Iterator[None]:
        with locked(self.path, patience, self._may_be_new), self._state:
            self._catch_up()
            self._writing = True
            try:
                yield
            finally:
                self._writing = False

    def _replay(self, lines: bytes) -> int:
        """Make the changes in some lines of the journal. Returns the number of bytes used."""
        with self.model.lock:
            model = self.model.copy() if self.model in self._lent else self.model
            used = file.replay(lines, model)
            self.model = model
        return used

    def _catch_up(self) -> None:
        self._may_be_new = self._may_be_new and is_new(self.path)
        if self._may_be_new:
            return
        with self.path.open("rb") as source:
            status = os.fstat(source.fileno())
            end = self._replay_new_lines(source, status)
            if end is None:
                source.seek(0)
                data = source.read()
                model, end = file.parse(data, str(self.path))
                model.fitted()
                self.model, self._start = model, file.journal_start(data)
                self._loads += 1
            self._stands_at(source, end, status)

    def _replay_new_lines(self, source: BinaryIO, status: os.stat_result) -> int | None:
        """Take in others' lines. Returns the journal's end; None if this is another file."""
        if not self._tail or self._stamp is None or status.st_ino != self._stamp[0]:
            return None
        if status.st_size == self._end and _stamp_of(status) != self._stamp:
            return None  # written over in place
        source.seek(self._end - len(self._tail))
        if source.read(len(self._tail)) != self._tail:
            return None
        self._tail = b""  # if the replay stops halfway, only a whole load can be trusted
        try:
            lines = source.read()
            return self._end + self._replay(lines) if lines else self._end
        except (ValueError, LookupError, TypeError):
            return None

    @contextmanager
    def _appended(self, line: bytes) -> Iterator[None]:
        """The line is on the disk when the block begins, and is taken back if the block fails."""
        with self.path.open("r+b", buffering=0) as target:
            try:
                if os.fstat(target.fileno()).st_size > self._end:  # a line that a crash cut short
                    target.truncate(self._end)
                target.seek(self._end)
                rest = memoryview(line)
                while rest:
                    rest = rest[target.write(rest) :]
                sync(target.fileno())
                yield
            except Exception:
                target.truncate(self._end)  # what was refused must not take effect later
                self._stands_at(target, self._end, os.fstat(target.fileno()))
                raise
            self._stands_at(target, self._end + len(line), os.fstat(target.fileno()))

    def _stands_at(self, source: BinaryIO, end: int, status: os.stat_result) -> None:
        """Record that the model equals the file up to `end`."""
        source.seek(max(end - _TAIL, 0))
        self._tail, self._end = source.read(min(end, _TAIL)), end
        self._stamp, self.problem = _stamp_of(status), None

    def _stamp_now(self) -> Stamp:
        try:
            return _stamp_of(self.path.stat())
        except OSError:
            return None


def _stamp_of(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns


def no_model(families: dict[str, str]) -> Model:
    """A model with no columns, that only remembers the families which some are to get."""
    return Model(Schema([], ()), Settings(), families or None)


def _first_model(rows: list[Any], labels: list[Label], families: Any) -> Model:
    """A model tuned on these rows. Like one that began with `learn_one`, it takes on columns."""
    from plainbayes.tuning.tuner import tune

    are_texts = all(isinstance(row, str) for row in rows)
    if are_texts:
        name = next(iter(families)) if len(families or ()) == 1 else DOCUMENTS
        rows, families = [{name: row} for row in rows], {name: "text"} | (families or {})
    for number, row in enumerate(rows):
        if not isinstance(row, dict):
            raise DataError(f"Row {number} must be {{column: value}}, not {shown(row)}.")
    names = [*dict.fromkeys(name for row in (*rows, families or ()) for name in row)]
    refuse_past_limit(len(rows), "rows", len(names))
    frame = Frame(names, len(rows), lambda j: Column(names[j], [row.get(names[j]) for row in rows]))
    source = as_source(frame, Roles(labels), None, families)
    model = train(source, Recipe(partial(tune, random_state=0), 0), 1, [])
    model.schema = replace(model.schema, is_open=not are_texts, from_documents=are_texts)
    return model


@contextmanager
def folding(live: LiveModel) -> Iterator[None]:
    """Fold at the start, every few seconds while there are updates, and at the end."""
    stop = threading.Event()

    def keep_folding() -> None:
        while not stop.wait(_fold(live)):
            pass
        _fold(live)

    thread = threading.Thread(target=keep_folding, name="folding", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _fold(live: LiveModel) -> float:
    """Fold the journal, if there is one. Returns the seconds to wait before the next fold."""
    try:
        if live.has_journal:
            return max(_LEAST_PAUSE, _PAUSE_FOR_EACH_SECOND * live.fold(_PATIENCE))
    except TimeoutError:
        pass  # whoever has the lock will write a whole file
    except (OSError, ModelFileError) as error:
        logging.getLogger("plainbayes").warning(
            "The updates are saved, but the model's file could not be compacted: %s", error
        )
        return 15 * _LEAST_PAUSE
    return _LEAST_PAUSE
