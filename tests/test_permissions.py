"""Real accounts, each a forked child that gives up root."""

import os
import struct
import sys
import tempfile
import traceback
from pathlib import Path

import pytest

import plainbayes as pb

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid(), reason="needs root on Linux"
)
OWNER, MEMBER, GUEST, STRANGER, TEAM = range(60_001, 60_006)
ACL = "system.posix_acl_access"


def acl(user, bits):
    """u::rw-, u:USER:BITS, g::r--, m::rw-, o::---"""
    entries = [(1, 6, -1), (2, bits, user), (4, 4, -1), (16, 6, -1), (32, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def learn(path):
    with pb.updating(path) as model:
        model.learn_one("more", "ham")


def can(account, action, path, groups=()):
    if not (child := os.fork()):
        try:
            os.setgroups(groups), os.setgid(account), os.setuid(account), os.umask(0o077)
            action(path)
            os._exit(0)
        except PermissionError:
            os._exit(1)
        except BaseException:
            traceback.print_exc()
            os._exit(2)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 1)
    return status == 0


def access(path):
    return path.stat().st_uid, path.stat().st_gid, path.stat().st_mode & 0o777


@pytest.fixture
def path():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own is closed to other accounts
        Path(folder).chmod(0o777)
        path = Path(folder, "m.pbayes")
        pb.NaiveBayes().fit(["free prize", "at lunch"], ["spam", "ham"]).save(path)
        learn(path)  # loads the code, which other accounts may be unable to read
        os.chown(path, OWNER, TEAM)
        path.chmod(0o660)
        yield path


def test_root_changes_nothing_about_the_file(path):
    os.setxattr(path, ACL, acl(GUEST, 6))
    os.setxattr(path, "user.purpose", b"filter")
    learn(path)
    assert access(path) == (OWNER, TEAM, 0o660)
    assert [os.getxattr(path, name) for name in (ACL, "user.purpose")] == [acl(GUEST, 6), b"filter"]


def test_a_group_member_keeps_the_group_and_lets_the_owner_in(path):
    assert can(MEMBER, learn, path, [TEAM]) and access(path) == (MEMBER, TEAM, 0o660)
    assert can(OWNER, learn, path) and can(MEMBER, learn, path, [TEAM])
    assert not can(STRANGER, Path.read_bytes, path, [MEMBER, OWNER])
    assert pb.load(path).class_count_.tolist() == [5, 1]


def test_a_guest_by_acl_neither_widens_nor_narrows_access(path):
    os.setxattr(path, ACL, acl(GUEST, 6))
    assert can(GUEST, learn, path)
    assert can(MEMBER, Path.read_bytes, path, [TEAM]) and not can(MEMBER, learn, path, [TEAM])
    assert not can(STRANGER, Path.read_bytes, path, [GUEST])
    assert can(OWNER, learn, path) and can(GUEST, learn, path)


def test_the_folders_default_acl_opens_nothing(path):
    os.setxattr(path.parent, "system.posix_acl_default", acl(STRANGER, 6))
    learn(path)
    assert not can(STRANGER, Path.read_bytes, path)


def test_without_acls_a_new_group_gains_nothing(path, monkeypatch):
    monkeypatch.delattr(os, "setxattr")
    assert can(OWNER, learn, path) and access(path) == (OWNER, OWNER, 0o600)


def test_another_account_takes_over_the_lock_of_one_that_died(path):
    def die(path):
        with pb.updating(path):
            os._exit(0)

    assert can(OWNER, die, path) and len([*path.parent.iterdir()]) == 2
    assert can(MEMBER, learn, path, [TEAM]) and [*path.parent.iterdir()] == [path]


def test_a_file_that_one_may_only_read_is_not_replaced(path):
    before = path.read_bytes()
    path.chmod(0o644)
    assert not can(MEMBER, learn, path, [TEAM])
    path.chmod(0o444)
    assert not can(OWNER, learn, path)
    with pytest.raises(PermissionError, match="read-only"):
        pb.NaiveBayes().fit(["a"], [0]).save(path)
    assert path.read_bytes() == before


def test_a_folder_that_cannot_be_listed_takes_an_update(path):
    path.parent.chmod(0o733)
    assert can(OWNER, learn, path) and pb.load(path).class_count_.tolist() == [3, 1]
