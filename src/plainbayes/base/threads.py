"""Blocks of rows on a pool of threads, and locks that a forked child never finds held."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from numbers import Integral
from typing import TypeVar
from weakref import WeakValueDictionary

from plainbayes.errors import SettingError

Task = TypeVar("Task")
Result = TypeVar("Result")
_locks: "WeakValueDictionary[int, threading.RLock]" = WeakValueDictionary()
_taken: "dict[int, list[threading.RLock]]" = {}  # by the thread that is forking


def thread_count(n_jobs: int | None) -> int:
    """None is every core this process may use; -1 is the same, -2 one fewer, and so on."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise SettingError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, (cores or 1) + 1 + (n_jobs or -1))


def blocks(stop: int, size: int, first: int = 0) -> list[slice]:
    """The rows from `first` up to `stop`, in runs of at most `size`."""
    size = max(1, size)
    return [slice(start, min(start + size, stop)) for start in range(first, stop, size)]


def in_order(
    work: Callable[[Task], Result], tasks: Sequence[Task], threads: int
) -> Iterator[Result]:
    """`map(work, tasks)` on the pool, with few results waiting. `work` must not use the pool."""
    if threads == 1 or len(tasks) <= 1:
        yield from map(work, tasks)
        return
    running: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            running.append(_pool(threads).submit(work, task))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        wait(running)  # after an error, nothing may still be reading the caller's arrays


def one_ahead(items: Iterable[Result]) -> Iterator[Result]:
    """The same items, each made on a thread of its own while the caller works on the last."""
    iterator = iter(items)
    with ThreadPoolExecutor(1, thread_name_prefix="plainbayes-reader") as reader:
        coming = reader.submit(next, iterator, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, iterator, None)
            yield item


def run_all(work: Callable[[Task], object], tasks: Sequence[Task], threads: int) -> None:
    """Do each task for its effect."""
    deque(in_order(work, tasks, threads), maxlen=0)


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix="plainbayes")


def fork_safe_lock() -> "threading.RLock":
    """A re-entrant lock. A fork waits for it, so the child sees no half of a change."""
    lock = threading.RLock()
    _locks[id(lock)] = lock
    return lock


def _take_locks() -> None:
    compiler = getattr(sys.modules.get("numba.core.compiler_lock"), "global_compiler_lock", None)
    taken = _taken[threading.get_ident()] = []
    while True:
        ours = [reference() for reference in _locks.valuerefs()]
        for lock in filter(None, [*ours, getattr(compiler, "_lock", None)]):
            if not lock.acquire(timeout=0.1):
                break
            taken.append(lock)
        else:
            return
        while taken:  # the holder of this lock may need one of the others
            taken.pop().release()
        lock.acquire()
        taken.append(lock)


def _release_locks() -> None:
    for lock in _taken.pop(threading.get_ident(), []):
        lock.release()


if hasattr(os, "register_at_fork"):
    # Later hooks run first, so this precedes the pool's own, whose lock a model's holder may need.
    os.register_at_fork(
        before=_take_locks, after_in_parent=_release_locks, after_in_child=_release_locks
    )
    os.register_at_fork(after_in_child=_pool.cache_clear)  # it has the pool but not its threads
