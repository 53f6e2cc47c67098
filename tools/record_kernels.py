"""Add the kernels that are in the compile cache to the list that `plainbayes compile` works from.

Run it after the tests, when a kernel is new or is called with new types.
"""

import inspect
import pickle
import pkgutil
from importlib import import_module
from pathlib import Path

from numba.core import types
from numba.core.dispatcher import Dispatcher

import plainbayes
from plainbayes.cli.compile import KERNELS, listed_kernels, parsed


def kernels():
    """Each cached kernel, by its name within the package."""
    for found in pkgutil.walk_packages(plainbayes.__path__, "plainbayes."):
        if not found.name.endswith("__main__"):
            for name, value in vars(import_module(found.name)).items():
                is_cached = isinstance(value, Dispatcher) and value.stats.cache_path
                if is_cached and value.__module__ == found.name:
                    yield f"{found.name.removeprefix('plainbayes.')}.{name}", value


def cached(kernel):
    """The signatures in a kernel's index, but for those that only other kernels call it with."""
    for index in Path(kernel.stats.cache_path).glob(f"*.{kernel.py_func.__qualname__}-*.nbi"):
        if index.name.partition(".")[0] == kernel.__module__.rpartition(".")[2]:
            with index.open("rb") as file:
                pickle.load(file)  # numba's version
                for signature, *_ in pickle.load(file)[1]:
                    if not any(isinstance(kind, types.Literal) for kind in signature):
                        yield written_all(signature)


def written_all(kinds):
    """A tuple of numba's types, as `parsed` reads it."""
    return f"({', '.join(map(written, kinds))}{',' if len(kinds) == 1 else ''})"


def written(kind):
    if isinstance(kind, types.BaseNamedTuple):
        named = kind.instance_class
        return f"named('{named.__module__}:{named.__name__}', {written_all(kind.types)})"
    if isinstance(kind, types.BaseTuple):
        return f"Tuple({written_all(kind.types)})"
    return repr(kind).replace(", aligned=True", "")


def fits(signature, kernel):
    try:
        return len(parsed(signature)) == len(inspect.signature(kernel.py_func).parameters)
    except (ImportError, AttributeError):  # it names a class that is gone
        return False


if __name__ == "__main__":
    before = listed_kernels()
    lines = {
        f"{name} {signature}\n"
        for name, kernel in kernels()
        for signature in (*before[name], *cached(kernel))
        if fits(signature, kernel)
    }
    KERNELS.write_text("".join(sorted(lines)))
    print(f"{KERNELS.name} lists {len(lines)} signatures.")
