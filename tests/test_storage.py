import errno
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import plainbayes as pb
from plainbayes.base import storage


def replace(path, data):
    with storage.replacing(path) as file:
        file.write(data)


def test_a_folder_that_cannot_be_synced_is_no_failure(tmp_path, monkeypatch):
    def files_only(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", files_only)
    replace(tmp_path / "f", b"new")
    assert (tmp_path / "f").read_bytes() == b"new"


def test_on_windows_a_rename_waits_for_a_reader(tmp_path, monkeypatch):
    rename, refusals = Path.replace, [PermissionError(errno.EACCES, "Access is denied")] * 3

    def while_open(draft, target):
        if refusals:
            raise refusals.pop()
        rename(draft, target)

    monkeypatch.setattr(Path, "replace", while_open)
    monkeypatch.setattr(sys, "platform", "win32")
    replace(tmp_path / "f", b"new")
    assert (tmp_path / "f").read_bytes() == b"new"


def test_on_macos_the_drive_is_asked_to_empty_its_cache(tmp_path, monkeypatch):
    fcntl, asked = pytest.importorskip("fcntl"), []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: asked.append(command))
    monkeypatch.setattr(sys, "platform", "darwin")
    replace(tmp_path / "f", b"new")
    assert asked == [51, 51]  # the file and its folder


@pytest.mark.skipif(sys.platform != "linux", reason="uses the shell and /dev/full")
@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_an_update_that_cannot_be_announced_has_still_succeeded(tmp_path, redirection):
    pb.NaiveBayes().fit({"sky": ["sun"], "y": ["walk"]}, "y").save(tmp_path / "m")
    (tmp_path / "more.csv").write_text("sky,y\nrain,bus\n")
    command = f'"{sys.executable}" -m plainbayes learn m more.csv {redirection}'
    done = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"")
    assert pb.load(tmp_path / "m").class_count_.tolist() == [1, 1]
