"""How every fast loop is compiled, and kept on disk under a stamp of its source.

numba watches only a kernel's own file, yet it bakes in helpers and constants from others. So the
stamp covers every module of ours that the kernel's module imports, at any remove.
"""

# Every command pays for the stamps, and pathlib nearly doubles their time.
# ruff: noqa: PTH116, PTH120, PTH123
import logging
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import __version__, njit
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])
_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_STARTED = time.time()
# A kernel sees only globals, so an import inside a function does not count.
_IMPORT = re.compile(rb"\nfrom plainbayes([\w.]*) import (\([^)]*\)|.*)")


def kernel(function: Function, **options: Any) -> Function:
    """Compile at the first call, release the GIL, and keep the result on disk.

    Kernels are serial and run on our own pool: numba's own `parallel=True` kills forked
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
    function.__qualname__ += f"_{_stamp(function.__code__.co_filename)}"
    with suppress(Exception):
        from plainbayes.compiling.cache import KernelCache

        compiled = njit(**options)(function)
        if hasattr(compiled, "_cache"):
            compiled._cache = KernelCache(function)  # all that `cache=True` does
            return compiled
    function.__qualname__ += "_public"  # its files have another form
    return njit(cache=True, **options)(function)


@cache
def _stamp(source: str) -> str:
    """A digest of this file and of those that it imports, with numba's version."""
    digests = sorted(_read(path)[0] for path in sources_of(source))
    return sha256(b"".join(digests) + __version__.encode()).hexdigest()[:12]


def sources_of(source: str) -> set[str]:
    """The files that the stamp of this file covers."""
    found = {source}
    waiting = [source]
    while waiting:
        new = _read(waiting.pop())[1] - found
        found |= new
        waiting += new
    return found


@cache
def _read(source: str) -> tuple[bytes, set[str]]:
    """A file's digest, and the files that it imports."""
    with open(source, "rb", buffering=0) as stream:
        text = stream.read()
    imported = {
        _file(module + b"." + name) or _file(module)  # a package's names may be modules
        for module, names in _IMPORT.findall(b"\n" + text)
        for name in re.findall(rb"\w+", names)
    }
    if _STARTED < os.stat(source).st_ctime <= time.time():
        text += os.urandom(8)  # replaced while we ran, so the code in memory may be the old one
    return sha256(text).digest(), imported - {""}


@cache
def _file(module: bytes) -> str:
    """The file of one of our modules, or nothing if there is no such module."""
    path = _PACKAGE + module.decode().replace(".", os.sep)
    return next(filter(os.path.isfile, (f"{path}.py", f"{path}{os.sep}__init__.py")), "")


def _remove_stale(compiled: Any) -> None:
    """Delete what was cached for this module's earlier source, and for modules that are gone."""
    source = Path(compiled.py_func.__code__.co_filename)
    for entry in Path(compiled.stats.cache_path).glob("*.nb[ic]*"):
        owner = source.with_stem(entry.name.partition(".")[0])
        if (owner == source and _stamp(str(source)) not in entry.name) or not owner.exists():
            entry.unlink(missing_ok=True)


def _if_known(**options: bool) -> dict[str, bool]:
    """Those of these undocumented options that numba still has."""
    with suppress(ImportError):
        from numba.core.cpu import CPUTargetOptions

        return {name: on for name, on in options.items() if hasattr(CPUTargetOptions, name)}
    return {}


_NO_WRAPPER = _if_known(no_cfunc_wrapper=True)
_NO_COUNTING = _if_known(_nrt=False)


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
