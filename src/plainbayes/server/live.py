"""A model in memory that stays equal to its file, whoever changes either."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from plainbayes.base.storage import remove_drafts, replacing, sync
from plainbayes.errors import DataError, ModelFileError
from plainbayes.model import file, journal
from plainbayes.model.adapting_model import AdaptingModel
from plainbayes.model.journal import Change
from plainbayes.model.locking import is_new, locked
from plainbayes.model.model import Model
from plainbayes.server.reading import frame_of, known_labels, named_rows
from plainbayes.server.starting import first_model
from plainbayes.values.labels import as_labels

_TAIL = 512  # bytes that tell our file from a new one that was given the same inode
Stamp = tuple[int, int, int] | None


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
        """Learn a request's rows or, with a sign of -1, forget them."""
        return self.change(lambda model: _change(model, rows, labels, sign < 0), patience)

    def change(self, count: Callable[[Model], Change | Model], patience: float) -> Model:
        """Check a change, put it on the disk, and only then let predictions see it.

        Where a journal cannot hold the change, `count` returns a whole new model.
        """
        with self._turn(patience):
            change = count(self.model)
            if isinstance(change, Change):
                change.apply(self.model, check_only=True)
                with self._appended(change.line()), self._changing() as model:
                    change.apply(model)
            else:
                file.save(change, self.path)
                self._catch_up()
            return self.model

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
                self._mark(source, end, os.fstat(source.fileno()))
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

    @contextmanager
    def _changing(self) -> Iterator[Model]:
        with self.model.lock:
            model = self.model.copy() if self.model in self._lent else self.model
            yield model
            self.model = model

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
                self.model, self._start, self._loads = model, journal.start(data), self._loads + 1
            self._mark(source, end, status)

    def _replay_new_lines(self, source: BinaryIO, status: os.stat_result) -> int | None:
        """Returns the journal's new end, or None if this is not the file that we know."""
        if not self._tail or self._stamp is None or status.st_ino != self._stamp[0]:
            return None
        if status.st_size == self._end and _stamp_of(status) != self._stamp:
            return None  # written over in place
        source.seek(self._end - len(self._tail))
        if source.read(len(self._tail)) != self._tail:
            return None
        self._tail = b""  # if the replay stops halfway, only a whole load can be trusted
        try:
            if not (lines := source.read()):
                return self._end
            with self._changing() as model:
                return self._end + journal.replay(lines, model)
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
                self._mark(target, self._end, os.fstat(target.fileno()))
                raise
            self._mark(target, self._end + len(line), os.fstat(target.fileno()))

    def _mark(self, source: BinaryIO, end: int, status: os.stat_result) -> None:
        """Record that the model equals the file up to `end`."""
        source.seek(max(end - _TAIL, 0))
        self._tail, self._end = source.read(min(end, _TAIL)), end
        self._stamp, self.problem = _stamp_of(status), None

    def _stamp_now(self) -> Stamp:
        try:
            return _stamp_of(self.path.stat())
        except OSError:
            return None


def _change(model: Model, rows: list[Any], written: list[Any], forgets: bool) -> Change | Model:
    """The rows, counted apart from the model; or a new model, if a journal cannot hold them."""
    if len(written) != len(rows):
        raise DataError(f"There are {len(rows):,} rows but {len(written):,} labels.")
    given = known_labels(model, written)
    if not (model.schema.names or forgets):
        return first_model(rows, given, model.families)
    frame = frame_of(model, named_rows(model, rows, not forgets))
    labels, counts = as_labels(given, None, frame.n_rows), model.blank()
    counts.learn(frame, labels)
    fits = counts.schema == model.schema  # unless a column has its first values
    if not (isinstance(model, AdaptingModel) and (model.adapts or forgets) and frame.n_rows):
        if fits or forgets:
            return Change(counts, forgets)
        (grown := model.copy()).add(counts)
        return grown
    if forgets:
        model.subtract(counts, check_only=True)
        lesson = model.unlearn(frame, labels, on_trial=True)
        return Change(counts, forgets, lesson and lesson.content())
    if fits and (lesson := model.try_learning(frame, labels)):
        return Change(counts, forgets, lesson.content())
    (taught := model.copy()).prepare_for(counts)
    taught.learn_in_order(frame, labels)
    return taught


def _stamp_of(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns
