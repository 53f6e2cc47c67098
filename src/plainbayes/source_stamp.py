"""A name for the source that a kernel is compiled from.

numba watches only a kernel's own file, yet it bakes in helpers and constants from others.
"""

# Every command pays for this, and pathlib nearly doubles the time.
# ruff: noqa: PTH116, PTH120, PTH123
import os
import re
import time
from functools import cache
from hashlib import sha256

_PACKAGE, _STARTED = os.path.dirname(__file__), time.time()
# A kernel sees only globals, so an import inside a function does not count.
_IMPORT = re.compile(rb"\nfrom plainbayes([\w.]*) import (\([^)]*\)|.*)")


@cache
def source_stamp(source: str) -> str:
    """A digest of this file and of the package's modules that it imports, at any remove."""
    digests = sorted(_read(path)[0] for path in sources_of(source))
    return sha256(b"".join(digests)).hexdigest()[:12]


def sources_of(source: str) -> set[str]:
    """The files that its stamp covers."""
    found, waiting = {source}, [source]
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
    imported = {file for line in _IMPORT.findall(b"\n" + text) for file in _files(*line) if file}
    if _STARTED < os.stat(source).st_ctime <= time.time():
        text += os.urandom(8)  # replaced while we ran, so the code in memory may be the old one
    return sha256(text).digest(), imported


def _files(module: bytes, names: bytes) -> list[str]:
    """What `from plainbayes{module} import {names}` reads. A package's names may be modules."""
    file = _file(module)
    if not file.endswith("__init__.py"):
        return [file]
    return [_file(b"%b.%b" % (module, name)) or file for name in re.findall(rb"\w+", names)]


@cache
def _file(module: bytes) -> str:
    path = _PACKAGE + module.decode().replace(".", os.sep)
    return next(filter(os.path.isfile, (f"{path}.py", f"{path}{os.sep}__init__.py")), "")
