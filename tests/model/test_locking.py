import errno
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from plainbayes.base.storage import locked

fcntl = pytest.importorskip("fcntl")


@pytest.fixture
def path(tmp_path):
    (tmp_path / "m").write_text("0")
    return tmp_path / "m"


def is_free(path):
    def take():
        with locked(path, 0.05):
            pass

    with ThreadPoolExecutor(1) as pool:
        return not isinstance(pool.submit(take).exception(), TimeoutError)


@pytest.mark.parametrize("cause", [None, errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_writers_take_turns_with_or_without_flock(path, monkeypatch, cause):
    def no_flock(*_):
        raise OSError(cause, os.strerror(cause))

    def add_one(_):
        with locked(path):
            count = int(path.read_text())
            time.sleep(0.001)
            path.write_text(str(count + 1))

    if cause:
        monkeypatch.setattr(fcntl, "flock", no_flock)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(add_one, range(60)))
    assert path.read_text() == "60" and [*path.parent.iterdir()] == [path]


def test_its_holder_may_take_it_again(path):
    with locked(path):
        with locked(path):
            pass
        assert not is_free(path)
    assert is_free(path)


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_forked_child_neither_holds_nor_frees_the_lock(path):
    (wait, go), first = os.pipe(), os.getpid()
    try:
        with locked(path):
            if leaver := os.fork():
                os.waitpid(leaver, 0)
                assert not is_free(path)
                if not (stayer := os.fork()):
                    os.close(go)
                    os.read(wait, 1)
    finally:
        if os.getpid() != first:
            os._exit(0)
    freed = is_free(path)
    os.close(go), os.close(wait), os.waitpid(stayer, 0)
    assert freed
