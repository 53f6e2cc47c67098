"""How every fast loop is compiled."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, **options: Any) -> Function:
    """Compile at the first call, release the GIL, and keep the result on disk.

    Kernels are serial and run on the pool in `threads`: numba's own `parallel=True` kills forked
    children. They check no bounds, so callers validate first.
    """
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    compiled: Any = njit(**options)(function)
    with suppress(RuntimeError):  # no cache folder is writable, as in a read-only container
        compiled._cache = _QuickCache(function)  # all that `cache=True` does
    return cast(Function, compiled)


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so need not count references to its arrays.

    The counting is atomic, and made loops that pass arrays to helpers several times slower.
    Products may fuse with sums, but nothing is reordered and NaN tests hold.
    """
    return kernel(function, _nrt=False, fastmath={"contract"})


def summing_kernel(function: Function) -> Function:
    """A lean kernel whose sums may be reordered, so that they use vector instructions."""
    return kernel(function, _nrt=False, fastmath={"reassoc", "contract"})


def inline(function: Function) -> Function:
    """A function that is pasted into the kernels that call it."""
    return cast(Function, njit(inline="always", error_model="numpy")(function))


class _QuickCache(FunctionCache):
    """numba's own cache first sets up the whole compiler, which is a third of a short command.

    Code that is compiled already needs only the runtime.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with suppress(OSError):  # then it is compiled afresh
            return self._load_overload(sig, target_context)


class _FirstRunNotice(event.Listener):
    """Says once why the first run is slow. numba sends the event only when its cache misses."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].__module__.startswith("plainbayes."):
            self.said = True
            logging.getLogger("plainbayes").warning(
                "plainbayes is compiling its fast loops, which takes a few seconds. "
                "Later runs reuse them."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _FirstRunNotice())
