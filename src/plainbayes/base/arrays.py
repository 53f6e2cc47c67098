"""Arrays, and the threads that work on blocks of their rows."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache, wraps
from numbers import Integral
from typing import Any, ParamSpec, TypeAlias, TypeVar
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from plainbayes.errors import SettingError

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Bytes: TypeAlias = NDArray[np.uint8]


def frozen(array: Array) -> Array:
    """A read-only view. Users' arrays come both ways, and numba would compile for each."""
    view = array.view()
    view.setflags(write=False)
    return view


def grown(array: Array, length: int) -> Array:
    """`array` with room for `length` rows, padded with zeros. Doubling keeps growth linear."""
    if length <= len(array):
        return array
    larger = np.zeros((max(length, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


# For kernels' optional arguments: no values at all, and a 1 that stands for every row or key.
NOTHING, ONES = np.zeros(0), frozen(np.ones(1))


def is_instance(value: Any, module: str, *classes: str) -> bool:
    """`isinstance` for a library that, if it is not loaded, cannot have made `value`."""
    library = sys.modules.get(module)
    for name in classes:  # noqa: SIM110, since `any` would double the cost of each call
        if isinstance(value, getattr(library, name, ())):
            return True
    return False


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


Arguments = ParamSpec("Arguments")
_blas_lock = fork_safe_lock()
_blas_callers = 0
_blas_threads_before: list[int] = []


def one_blas_thread(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make a function do its matrix products on the calling thread alone.

    Our own threads share the work. The BLAS's would fight them, spin while another process has the
    cores, and change the rounding.
    """

    @wraps(function)
    def limited(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        _count_blas_callers(1)
        try:
            return function(*arguments, **options)
        finally:
            _count_blas_callers(-1)

    return limited


def _count_blas_callers(change: int) -> None:
    """The limit is the whole process's, so the first caller sets it and the last one lifts it."""
    global _blas_callers
    with _blas_lock:
        if not _blas_callers:
            _blas_threads_before[:] = [library.get_num_threads() for library in _blas_libraries()]
        _blas_callers += change
        if _blas_callers == (change > 0):
            for library, threads in zip(_blas_libraries(), _blas_threads_before, strict=True):
                library.set_num_threads(1 if _blas_callers else threads)


@cache
def _blas_libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers
