"""numba's cache, made quick to load and harmless when damaged. It extends private classes."""

import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any
from zlib import crc32

from numba.core import caching
from numba.core.runtime import rtsys
from numba.core.serialize import dumps


class _FilledOrWritable:
    """numba passes over a folder that it cannot write to, such as one filled in a container."""

    def __init__(self, function: Any, source: str) -> None:
        super().__init__(function, source)  # type: ignore[call-arg]
        self._entries = f"*.{function.__qualname__}-*.nbi"

    def ensure_cache_path(self: Any) -> None:
        try:
            super().ensure_cache_path()  # type: ignore[misc]
        except OSError:
            if not any(Path(self.get_cache_path()).glob(self._entries)):
                raise


class _Finder(caching.CompileResultCacheImpl):
    _locator_classes = tuple(
        type(locator.__name__, (_FilledOrWritable, locator), {})
        for locator in caching.CompileResultCacheImpl._locator_classes
    )


class KernelCache(caching.FunctionCache):
    """Whatever goes wrong, the kernel is compiled afresh."""

    _impl_class = _Finder

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file: Any = _CheckedFiles(self._cache_file)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba's own first sets up the whole compiler, which is a third of a short command.
        # Code that is compiled already needs only the runtime.
        with suppress(Exception):
            rtsys.initialize(context)
            return self._load_overload(signature, context)
        with suppress(Exception):
            return super().load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


class _CheckedFiles:
    """Each entry holds a checksum, since damaged machine code would run, and its own key.

    Two processes that compile at once may give one file to two sets of argument types.
    """

    def __init__(self, files: Any) -> None:
        self._load, self._save, self.flush = files.load, files.save, files.flush

    def load(self, key: Any) -> Any:
        checksum, entry = self._load(key) or (None, b"")
        if checksum != crc32(entry):
            return None
        saved_key, code = pickle.loads(entry)
        return code if saved_key == key else None

    def save(self, key: Any, code: Any) -> None:
        entry = dumps((key, code))
        try:
            self._save(key, (crc32(entry), entry))
        except Exception:  # numba reads its index before adding to it, and that may be damaged
            self.flush()
            self._save(key, (crc32(entry), entry))
