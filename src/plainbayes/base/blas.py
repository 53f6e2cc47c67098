"""Matrix products on the calling thread alone.

Our own threads share the work. The BLAS's would fight them, spin while another process has the
cores, and change the rounding.
"""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

from plainbayes.base.threads import fork_safe_lock

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_lock = fork_safe_lock()
_callers = 0
_before: list[int] = []


def one_blas_thread(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """The limit is the whole process's, so the first caller sets it and the last one lifts it."""

    @wraps(function)
    def limited(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        _count(1)
        try:
            return function(*arguments, **options)
        finally:
            _count(-1)

    return limited


def _count(change: int) -> None:
    global _callers
    with _lock:
        if not _callers:
            _before[:] = [library.get_num_threads() for library in _libraries()]
        _callers += change
        if _callers == (change > 0):
            for library, threads in zip(_libraries(), _before, strict=True):
                library.set_num_threads(1 if _callers else threads)


@cache
def _libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers
