"""plainbayes compile: every kernel, for the types of argument that `kernels.txt` lists."""

import logging
import os
from collections import defaultdict
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from plainbayes.cli.options import notice, some
from plainbayes.errors import SettingError

KERNELS = Path(__file__).parents[1] / "compiling" / "kernels.txt"  # from tools/record_kernels.py


def compile() -> None:
    """Compile all the fast loops now, so that later runs need not.

    Run it once after installing, or while building a container. It takes a minute or two.
    """
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    from plainbayes.base.arrays import thread_count

    kernels = listed_kernels()
    with ProcessPoolExecutor(min(thread_count(None), 8), get_context("spawn")) as pool:
        counts, folders = zip(*pool.map(_compile, kernels, kernels.values()), strict=True)
    folder = os.path.commonpath(folders)
    notice(f"Compiled {some(sum(counts), 'loop')}. The cache is under {folder}.")


def listed_kernels() -> dict[str, list[str]]:
    """{a kernel's full name: the types of its arguments, in each way that it is called}."""
    signatures = defaultdict(list)
    for line in KERNELS.read_text().splitlines():
        name, signature = line.split(" ", 1)
        signatures[name].append(signature)
    return signatures


def parsed(signature: str) -> Any:
    """numba's types, from a line of `kernels.txt`. A named tuple is `named(class, types)`."""
    from numba import types

    def named(name: str, fields: Any) -> Any:
        return types.BaseTuple.from_types(fields, resolve_name(name))

    return eval(signature, {**vars(types), "bool": types.boolean, "named": named})


def _compile(name: str, signatures: list[str]) -> tuple[int, str]:
    """Returns how many of the signatures were not in the cache, and the cache's folder."""
    logging.disable()
    kernel = resolve_name(f"plainbayes.{name}")
    if kernel.stats.cache_path is None:
        raise SettingError("The cache cannot be written. Set NUMBA_CACHE_DIR to a writable folder.")
    for signature in signatures:
        kernel.compile(parsed(signature))
    return len(kernel.stats.cache_misses), kernel.stats.cache_path
