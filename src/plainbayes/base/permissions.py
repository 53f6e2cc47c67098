"""Who may use a file, carried over to the new file that takes its place."""

import errno
import os
import struct
from contextlib import suppress
from functools import reduce
from operator import or_
from pathlib import Path

_POSIX = os.name == "posix"
# Linux's access control list, as linux/posix_acl_xattr.h has it: a version, then sorted entries.
_ACL, _VERSION, _ENTRY = "system.posix_acl_access", struct.pack("<I", 2), struct.Struct("<HHI")
_NAMED_USER, _NAMED_GROUP = 0x02, 0x08
_OWNER, _GROUP, _MASK, _OTHERS = ((tag, 0xFFFFFFFF) for tag in (0x01, 0x04, 0x10, 0x20))
Rights = dict[tuple[int, int], int]  # (kind of entry, user's or group's id): read, write, run bits


def is_writable(path: str | os.PathLike[str]) -> bool:
    """A file that is marked read-only is so for root too."""
    has_write_bit = bool(Path(path).stat().st_mode & 0o222)
    return has_write_bit and os.access(path, os.W_OK, effective_ids=_POSIX)


def require_writable(path: str | os.PathLike[str]) -> None:
    """A rename would replace even a file that this user may not write."""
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
        os.setxattr(descriptor, _ACL, _VERSION + b"".join(entries))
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
        entries = os.getxattr(path, _ACL).removeprefix(_VERSION)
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
