"""Turns for those who change a model file. Readers need none."""

import errno
import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from plainbayes.base.permissions import require_writable
from plainbayes.base.storage import PathLike

if TYPE_CHECKING:
    from filelock import BaseFileLock

_POLL = 0.003  # seconds; short enough to find the gaps between a busy service's updates
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_held: set[tuple[int, int, Path]] = set()  # by process and thread


def is_new(path: PathLike) -> bool:
    """Whether there is no such file yet, in a folder that there is."""
    return not os.path.lexists(path) and Path(path).parent.is_dir()


@contextmanager
def locked(
    path: PathLike, patience: float | None = None, may_be_new: bool = False
) -> Iterator[None]:
    """Hold the file's lock, or raise TimeoutError after `patience` seconds.

    A thread may take it again. A process that is killed loses it, and a forked child never has it.
    """
    if not (may_be_new and is_new(path)):
        require_writable(path)
    target, process = Path(path).resolve(), os.getpid()
    if (holder := (process, threading.get_ident(), target)) in _held:
        yield
        return
    try:
        lock = _taken(target, 1 if patience is None else patience)
    except TimeoutError:
        if patience is not None:
            raise
        logging.getLogger("plainbayes").warning(
            "Waiting for another process to finish changing %s.", os.fspath(path)
        )
        lock = _taken(target, -1)
    _held.add(holder)
    try:
        yield
    finally:
        _held.remove(holder)
        if os.getpid() == process:
            with suppress(OSError):  # Windows cannot remove an open file
                Path(lock.lock_file).unlink()
            with suppress(OSError):  # the change is saved, and must not be reported as failed
                lock.release()


def _taken(target: Path, patience: float) -> "BaseFileLock":
    from filelock import FileLock, SoftFileLock, Timeout

    name, refusals = target.with_name(f".{target.name[:60]}.lock"), count()
    opened: list[os.stat_result] = []
    # The file is empty, and every account that shares the model must be able to open it.
    lock = FileLock(name, mode=0o666, on_acquired=lambda fd: opened.append(os.fstat(fd)))
    while True:
        try:
            lock.acquire(patience, _POLL)
        except Timeout:
            raise
        except OSError as error:
            if error.errno in _NO_FLOCK:  # then a file that names its holder is the lock
                name.unlink(missing_ok=True)
                (marker := SoftFileLock(f"{name}ed", mode=0o644)).acquire(patience, _POLL)
                return marker
            if error.errno != errno.EACCES or next(refusals) > 20:
                raise OSError(error.errno, f"{error.strerror} ({name})", str(target)) from error
            time.sleep(_POLL)  # another account may have made it, and be about to set its mode
            continue
        # The last holder removes the lock's file, and a lock on a removed file keeps nobody out.
        with suppress(FileNotFoundError):
            if os.path.samestat(opened[-1], name.stat()):
                return lock
        lock.release()
