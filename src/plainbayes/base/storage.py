"""Files that appear whole or not at all, with turns for their writers; and saved archives.

An archive holds a model or a speller. It is an uncompressed zip: `header.json`, and the raw bytes
of each array that the header refers to. Reading one runs no code, and zip's checksums catch damage.
"""

import errno
import glob
import hashlib
import io
import json
import logging
import os
import secrets
import struct
import sys
import threading
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial, reduce
from itertools import count
from operator import or_
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from plainbayes.base.arrays import Array
from plainbayes.base.codec import require
from plainbayes.errors import ModelFileError

PathLike = str | os.PathLike[str]
_ARRAY = "$array"
_ARRAY_TYPES = {"|u1", "<i4", "<i8", "<f4", "<f8"}

_POLL = 0.003  # seconds; short enough to find the gaps between a busy service's updates
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_held: set[tuple[int, int, Path]] = set()  # by process and thread

_POSIX = os.name == "posix"
# Linux's access control list, as linux/posix_acl_xattr.h has it: a version, then sorted entries.
_ACL, _ACL_VERSION, _ENTRY = "system.posix_acl_access", struct.pack("<I", 2), struct.Struct("<HHI")
_NAMED_USER, _NAMED_GROUP = 0x02, 0x08
_OWNER, _GROUP, _MASK, _OTHERS = ((tag, 0xFFFFFFFF) for tag in (0x01, 0x04, 0x10, 0x20))
Rights = dict[tuple[int, int], int]  # (kind of entry, user's or group's id): read, write, run bits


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
    exists = target.exists()
    opener = partial(os.open, mode=0o600 if exists else 0o666)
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
    """Rename, with patience: Windows refuses while a reader or a virus scanner has the target."""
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


def pack_archive(file: BinaryIO, kind: str, version: int, content: dict[str, Any]) -> None:
    """Write JSON-like `content`, which may hold NumPy arrays at any depth."""
    arrays: list[Array] = []

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.str not in _ARRAY_TYPES:
            raise TypeError(f"{value!r} cannot be saved as data.")
        arrays.append(np.ascontiguousarray(value))
        return {_ARRAY: len(arrays) - 1, "dtype": value.dtype.str, "shape": value.shape}

    header = json.dumps({"kind": kind, "version": version, "content": content}, default=set_aside)
    # ZipInfo's fixed date gives equal contents equal bytes.
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("header.json"), header)
        for number, array in enumerate(arrays):
            archive.writestr(zipfile.ZipInfo(str(number)), array.reshape(-1).view(np.uint8).data)


@contextmanager
def opened_archive(data: bytes, name: str, kind: str, version: int) -> Iterator[dict[str, Any]]:
    """The content, which the block must validate: whatever it raises is reported as damage."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        text = _member(archive, "header.json")
        header = json.loads(text)
        if header["kind"] != kind:
            raise ModelFileError(f"{name} holds a {header['kind']}, not a {kind}.")
        if header["version"] > version:
            raise ModelFileError(
                f"{name} was saved by a newer plainbayes (format {header['version']}; "
                f"this one reads up to {version}). Upgrade plainbayes to open it."
            )
        yield json.loads(text, object_hook=partial(_restore, archive))["content"]
    except ModelFileError:
        raise
    except Exception as error:
        raise ModelFileError(
            f"{name} is not a {kind}, or it is truncated or damaged ({error})."
        ) from error


def read_array(data: bytes, dtype: str, shape: list[int]) -> Array:
    """A saved array. Raises ValueError unless the bytes, the type and the shape go together."""
    require(dtype in _ARRAY_TYPES, "array type")
    return np.frombuffer(data, dtype).reshape(shape).copy()


def checksum(content: dict[str, Any]) -> int:
    """53 bits that depend on all that `pack_archive` would save."""

    def digest(value: Any) -> str:
        data = np.ascontiguousarray(value).data if isinstance(value, np.ndarray) else None
        return str(value) if data is None else hashlib.sha256(data).hexdigest()

    text = json.dumps(content, default=digest)
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 11


def archive_kind(path: PathLike) -> str | None:
    """What `pack_archive` was told that the file holds, or None if it is no such archive."""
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
    return read_array(_member(archive, str(item[_ARRAY])), item["dtype"], item["shape"])


def is_writable(path: str | os.PathLike[str]) -> bool:
    """Whether this user may write the file. One that is marked read-only is so for root too."""
    has_write_bit = bool(Path(path).stat().st_mode & 0o222)
    return has_write_bit and os.access(path, os.W_OK, effective_ids=_POSIX)


def require_writable(path: str | os.PathLike[str]) -> None:
    """Raise PermissionError for a read-only file, which a rename would replace all the same."""
    if not is_writable(path):
        raise PermissionError(errno.EACCES, "The file is read-only", os.fspath(path))


def copy_access(source: Path, descriptor: int) -> None:
    """Give an open file the owner, group, mode and ACL of `source`, as far as this user may."""
    if not _POSIX:
        return
    old = source.stat()
    for owner, group in ((old.st_uid, -1), (-1, old.st_gid)):
        with suppress(OSError):
            os.fchown(descriptor, owner, group)
    rights, new = _rights(source, old.st_mode), os.fstat(descriptor)
    if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        rights = _handed_over(rights, old, new)
    try:  # which sets the mode too, and drops whatever the folder's default ACL gave
        entries = (_ENTRY.pack(tag, bits, who) for (tag, who), bits in sorted(rights.items()))
        os.setxattr(descriptor, _ACL, _ACL_VERSION + b"".join(entries))
    except (OSError, AttributeError) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise
        group = rights[_GROUP] & rights.get(_MASK, 7)
        with suppress(OSError):  # FAT has no modes
            os.fchmod(descriptor, rights[_OWNER] << 6 | group << 3 | rights[_OTHERS])
    with suppress(OSError, AttributeError):
        for name in set(os.listxattr(source)) - {_ACL}:  # such as an SELinux label or NFS's ACL
            with suppress(OSError):
                os.setxattr(descriptor, name, os.getxattr(source, name))


def _rights(path: Path, mode: int) -> Rights:
    try:
        entries = os.getxattr(path, _ACL).removeprefix(_ACL_VERSION)
    except (OSError, AttributeError):
        return {_OWNER: mode >> 6 & 7, _GROUP: mode >> 3 & 7, _OTHERS: mode & 7}
    return {(tag, who): bits for tag, bits, who in _ENTRY.iter_unpack(entries)}


def _handed_over(rights: Rights, old: os.stat_result, new: os.stat_result) -> Rights:
    """Only root can give a file away. So the old owner and group keep their rights by name."""
    mask, unmasked = rights.get(_MASK, 7), (_OWNER, _OTHERS)
    shared = {who: bits & mask for who, bits in rights.items() if who not in (*unmasked, _MASK)}
    if old.st_uid not in (new.st_uid, 0):
        shared[_NAMED_USER, old.st_uid] = rights[_OWNER]
    if old.st_gid != new.st_gid:
        named = _NAMED_GROUP, old.st_gid
        shared[named] = shared.get(named, 0) | shared[_GROUP]
        shared[_GROUP] &= rights[_OTHERS]  # the new group's members must gain nothing
    if len(shared) > 1:
        shared[_MASK] = reduce(or_, shared.values())
    return shared | {who: rights[who] for who in unmasked}


if TYPE_CHECKING:
    from filelock import BaseFileLock


def is_new(path: PathLike) -> bool:
    """Whether there is no such file yet, in a folder that there is."""
    return not os.path.lexists(path) and Path(path).parent.is_dir()


@contextmanager
def locked(
    path: PathLike, patience: float | None = None, may_be_new: bool = False
) -> Iterator[None]:
    """Hold the file's lock, or raise TimeoutError after `patience` seconds.

    A thread may take it again. A process that is killed loses it, and a forked child never has it.
    """
    if not (may_be_new and is_new(path)):
        require_writable(path)
    target, process = Path(path).resolve(), os.getpid()
    if (holder := (process, threading.get_ident(), target)) in _held:
        yield
        return
    try:
        lock = _taken(target, 1 if patience is None else patience)
    except TimeoutError:
        if patience is not None:
            raise
        logging.getLogger("plainbayes").warning(
            "Waiting for another process to finish changing %s.", os.fspath(path)
        )
        lock = _taken(target, -1)
    _held.add(holder)
    try:
        yield
    finally:
        _held.remove(holder)
        if os.getpid() == process:
            with suppress(OSError):  # Windows cannot remove an open file
                Path(lock.lock_file).unlink()
            with suppress(OSError):  # the change is saved, and must not be reported as failed
                lock.release()


def _taken(target: Path, patience: float) -> "BaseFileLock":
    from filelock import FileLock, SoftFileLock, Timeout

    name, refusals = target.with_name(f".{target.name[:60]}.lock"), count()
    opened: list[os.stat_result] = []
    # The file is empty, and every account that shares the model must be able to open it.
    lock = FileLock(name, mode=0o666, on_acquired=lambda fd: opened.append(os.fstat(fd)))
    while True:
        try:
            lock.acquire(patience, _POLL)
        except Timeout:
            raise
        except OSError as error:
            if error.errno in _NO_FLOCK:  # then a file that names its holder is the lock
                name.unlink(missing_ok=True)
                return SoftFileLock(f"{name}ed", mode=0o644).acquire(patience, _POLL).lock
            if error.errno != errno.EACCES or next(refusals) > 20:
                raise OSError(error.errno, f"{error.strerror} ({name})", str(target)) from error
            time.sleep(_POLL)  # another account may have made it, and be about to set its mode
            continue
        # The last holder removes the lock's file, and a lock on a removed file keeps nobody out.
        with suppress(FileNotFoundError):
            if os.path.samestat(opened[-1], name.stat()):
                return lock
        lock.release()
