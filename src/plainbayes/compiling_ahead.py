"""Compiling every kernel now, for the types that `kernels.txt` lists, so that no later run must."""

import logging
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from numba import types

from plainbayes.errors import SettingError

LISTED = Path(__file__).with_name("kernels.txt")  # tools/record_kernels.py writes it


def listed() -> dict[str, list[str]]:
    """{a kernel's full name: the types of its arguments, in each way that it is called}."""
    signatures = defaultdict(list)
    for line in LISTED.read_text().splitlines():
        name, signature = line.split(" ", 1)
        signatures[name].append(signature)
    return signatures


def parsed(signature: str) -> Any:
    """numba's types, from their `repr`."""
    return eval(signature, {**vars(types), "bool": types.boolean})


def compile_all(processes: int) -> tuple[int, set[str]]:
    """Returns how many kernels were compiled, and the folders that hold them."""
    signatures = listed()
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        counts, folders = zip(*pool.map(_compile, signatures, signatures.values()), strict=True)
    return sum(counts), set(folders)


def _compile(name: str, signatures: list[str]) -> tuple[int, str]:
    logging.disable()
    module, _, function = name.rpartition(".")
    kernel = getattr(import_module(f"plainbayes.{module}"), function)
    if kernel.stats.cache_path is None:
        raise SettingError("The cache cannot be written. Set NUMBA_CACHE_DIR to a writable folder.")
    for signature in signatures:
        kernel.compile(parsed(signature))
    return len(kernel.stats.cache_misses), kernel.stats.cache_path
