"""How every fast loop is compiled."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import __version__, njit
from numba.core import event

from plainbayes.source_stamp import source_stamp

Function = TypeVar("Function", bound=Callable[..., Any])
_NUMBA = __version__.replace(".", "_")


def kernel(function: Function, **options: Any) -> Function:
    """Compile at the first call, release the GIL, and keep the result on disk.

    Kernels are serial and run on the pool in `threads`: numba's own `parallel=True` kills forked
    children. They check no bounds, so callers validate first.
    """
    options = {"nogil": True, "error_model": "numpy", **_NO_WRAPPER, **options}
    try:
        return cast(Function, _cached(function, options))
    except (OSError, RuntimeError):  # no source to read, or no folder to write in
        return cast(Function, njit(**options)(function))


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so need not count references to its arrays.

    The counting is atomic, and made loops that pass arrays to helpers several times slower.
    Products may fuse with sums, but nothing is reordered and NaN tests hold.
    """
    return kernel(function, fastmath={"contract"}, **_NO_COUNTING)


def summing_kernel(function: Function) -> Function:
    """A lean kernel whose sums may be reordered, so that they use vector instructions."""
    return kernel(function, fastmath={"reassoc", "contract"}, **_NO_COUNTING)


def inline(function: Function) -> Function:
    """A function that is pasted into the kernels that call it."""
    return cast(Function, njit(inline="always", error_model="numpy")(function))


def _cached(function: Any, options: dict[str, Any]) -> Any:
    """numba names a kernel's files after the function, so its name carries the stamp."""
    function.__qualname__ += f"_{_stamp(function)}"
    with suppress(Exception):
        from plainbayes.kernel_cache import KernelCache

        compiled = njit(**options)(function)
        if hasattr(compiled, "_cache"):
            compiled._cache = KernelCache(function)  # all that `cache=True` does
            return compiled
    function.__qualname__ += "_public"  # its files have another form
    return njit(cache=True, **options)(function)


def _stamp(function: Any) -> str:
    return f"{source_stamp(function.__code__.co_filename)}_{_NUMBA}"


def _remove_stale(compiled: Any) -> None:
    """Delete what was cached for this module's earlier source, and for modules that are gone."""
    source, stamp = Path(compiled.py_func.__code__.co_filename), _stamp(compiled.py_func)
    for entry in Path(compiled.stats.cache_path).glob("*.nb[ic]*"):
        owner = source.with_stem(entry.name.partition(".")[0])
        if (owner == source and stamp not in entry.name) or not owner.exists():
            entry.unlink(missing_ok=True)


def _is_known(option: str) -> bool:
    """Whether numba still has an option that it does not document."""
    with suppress(ImportError):
        from numba.core.cpu import CPUTargetOptions

        return hasattr(CPUTargetOptions, option)
    return False


_NO_WRAPPER = {"no_cfunc_wrapper": True} if _is_known("no_cfunc_wrapper") else {}
_NO_COUNTING = {"_nrt": False} if _is_known("_nrt") else {}


class _CacheMiss(event.Listener):
    """Clears away old entries, and says once why this run is slow."""

    said = False

    def on_start(self, started: Any) -> None:
        compiled = started.data["dispatcher"]
        if not compiled.__module__.startswith("plainbayes."):
            return
        with suppress(Exception):  # it may have no cache, or one that is not ours to change
            _remove_stale(compiled)
        if not self.said:
            self.said = True
            logging.getLogger("plainbayes").warning(
                "plainbayes is compiling its fast loops, which takes a few seconds. "
                "Later runs reuse them."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CacheMiss())
