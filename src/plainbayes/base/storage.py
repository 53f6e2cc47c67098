"""Files that appear whole or not at all, and the archive that holds a saved model or speller.

An archive is an uncompressed zip: `header.json`, and the raw bytes of each array that the header
refers to. Reading one runs no code, and zip's checksums catch damage.
"""

import glob
import hashlib
import io
import json
import os
import secrets
import sys
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np

from plainbayes.base.codec import require as require
from plainbayes.base.permissions import copy_access, require_writable
from plainbayes.errors import ModelFileError

PathLike = str | os.PathLike[str]
Loaded = TypeVar("Loaded")
_ARRAY = "$array"
ARRAY_TYPES = {"|u1", "<i4", "<i8", "<f4", "<f8"}


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` only if the block ends without error."""
    if Path(path).exists() and not Path(path).is_file():  # a device or a pipe must stay one
        with Path(path).open("wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    draft = target.with_name(f"{_draft_prefix(target)}{secrets.token_hex(4)}.part")
    # Until it has the old file's permissions, nobody else may open the draft.
    opener = partial(os.open, mode=0o600 if (exists := target.exists()) else 0o666)
    try:
        if exists:
            require_writable(path)
        with open(draft, "xb", opener=opener) as file:
            if exists:
                copy_access(target, file.fileno())
            yield file
            file.flush()
            sync(file.fileno())
        _rename(draft, target)
    except OSError as error:
        if error.filename in (None, str(draft)) and error.errno:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise
    finally:
        with suppress(OSError):
            draft.unlink()
    # Some systems cannot sync a folder. The file is saved by now, and a retry would count twice.
    with suppress(OSError):
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            sync(folder)
        finally:
            os.close(folder)


def sync(descriptor: int) -> None:
    """Make what was written survive a power cut."""
    if sys.platform == "darwin":  # whose fsync leaves it in the drive's cache
        import fcntl

        with suppress(OSError):  # as on a network drive
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def _rename(draft: Path, target: Path) -> None:
    """Windows refuses for as long as a reader, or a virus scanner, has the target open."""
    for _ in range(100 if sys.platform == "win32" else 0):
        with suppress(PermissionError):
            draft.replace(target)
            return
        time.sleep(0.05)
    draft.replace(target)


def remove_drafts(path: PathLike) -> None:
    """Remove what killed writers of `path` left behind."""
    target = Path(path).resolve()
    for draft in target.parent.glob(f"{glob.escape(_draft_prefix(target))}*.part"):
        with suppress(OSError):
            draft.unlink()


def _draft_prefix(target: Path) -> str:
    return f".{target.name[:40]}.{zlib.crc32(os.fsencode(target.name)):08x}."


def write_archive(path: PathLike, kind: str, version: int, content: dict[str, Any]) -> None:
    """Save JSON-like `content`, which may hold NumPy arrays at any depth."""
    with replacing(path) as file:
        pack_archive(file, kind, version, content)


def pack_archive(file: BinaryIO, kind: str, version: int, content: dict[str, Any]) -> None:
    """`write_archive`, to an open file."""
    arrays: list[np.ndarray[Any, Any]] = []

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.str not in ARRAY_TYPES:
            raise TypeError(f"{value!r} cannot be saved as data.")
        arrays.append(np.ascontiguousarray(value))
        return {_ARRAY: len(arrays) - 1, "dtype": value.dtype.str, "shape": value.shape}

    header = json.dumps({"kind": kind, "version": version, "content": content}, default=set_aside)
    # ZipInfo's fixed date gives equal contents equal bytes.
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("header.json"), header)
        for number, array in enumerate(arrays):
            archive.writestr(zipfile.ZipInfo(str(number)), array.reshape(-1).view(np.uint8).data)


def read_archive(
    path: PathLike, kind: str, version: int, build: Callable[[dict[str, Any]], Loaded]
) -> Loaded:
    """`build(content)`, which must validate it: whatever `build` raises is reported as damage."""
    with Path(path).open("rb") as file:
        return unpack_archive(file, os.fspath(path), kind, version, build)


def unpack_archive(
    file: BinaryIO, name: str, kind: str, version: int, build: Callable[[dict[str, Any]], Loaded]
) -> Loaded:
    """`read_archive`, from an open file."""
    try:
        with zipfile.ZipFile(file) as archive:
            text = _member(archive, "header.json")
            header = json.loads(text)
            if header["kind"] != kind:
                raise ModelFileError(f"{name} holds a {header['kind']}, not a {kind}.")
            if header["version"] > version:
                raise ModelFileError(
                    f"{name} was saved by a newer plainbayes (format {header['version']}; "
                    f"this one reads up to {version}). Upgrade plainbayes to open it."
                )
            content = json.loads(text, object_hook=lambda item: _restore(archive, item))
        return build(content["content"])
    except ModelFileError:
        raise
    except Exception as error:
        raise ModelFileError(
            f"{name} is not a {kind}, or it is truncated or damaged ({error})."
        ) from error


@contextmanager
def opened_archive(data: bytes, name: str, kind: str, version: int) -> Iterator[dict[str, Any]]:
    """The content, which the block must validate: whatever it raises is reported as damage."""
    try:
        yield unpack_archive(io.BytesIO(data), name, kind, version, dict)
    except ModelFileError:
        raise
    except Exception as error:
        raise ModelFileError(
            f"{name} is not a {kind}, or it is truncated or damaged ({error})."
        ) from error


def checksum(content: dict[str, Any]) -> int:
    """53 bits that depend on all that `write_archive` would save."""

    def digest(value: Any) -> str:
        data = np.ascontiguousarray(value).data if isinstance(value, np.ndarray) else None
        return str(value) if data is None else hashlib.sha256(data).hexdigest()

    text = json.dumps(content, default=digest)
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 11


def archive_kind(path: PathLike) -> str | None:
    """What `write_archive` was told that the file holds, or None if it is no such archive."""
    try:
        with zipfile.ZipFile(path) as archive:
            return str(json.loads(_member(archive, "header.json"))["kind"])
    except (zipfile.BadZipFile, ValueError, LookupError, TypeError):
        return None


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    # With no compression, no member can be larger than the file.
    require(archive.getinfo(name).compress_type == zipfile.ZIP_STORED, "compression")
    return archive.read(name)


def _restore(archive: zipfile.ZipFile, item: dict[str, Any]) -> Any:
    if _ARRAY not in item:
        return item
    require(item["dtype"] in ARRAY_TYPES, "array type")
    data = _member(archive, str(item[_ARRAY]))
    return np.frombuffer(data, item["dtype"]).reshape(item["shape"]).copy()
