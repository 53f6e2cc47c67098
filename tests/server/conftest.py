from contextlib import ExitStack

import pytest
from served import Service

import plainbayes as pb

POSTS = ["win a free prize", "free money now", "see you at lunch", "lunch is at noon", "你好"]
LABELS = ["spam", "spam", "ham", "ham", "ham"]


@pytest.fixture
def posts():
    return pb.NaiveBayes().fit(POSTS, LABELS)


@pytest.fixture(scope="session")
def running(tmp_path_factory):
    path = tmp_path_factory.mktemp("service") / "model.pbayes"
    pb.NaiveBayes().fit(POSTS, LABELS).save(path)
    service = Service(path, "--allow-host", "filter.example")
    yield service
    service.close()


@pytest.fixture
def service(running, posts):
    """One process serves most tests, since it takes up whatever is saved to its file."""
    posts.save(running.path)
    return running


@pytest.fixture
def start(tmp_path, posts):
    """Starts a process of the test's own."""
    posts.save(tmp_path / "model.pbayes")
    with ExitStack() as stack:

        def start_service(*flags, **options):
            service = Service(tmp_path / "model.pbayes", *flags, **options)
            stack.callback(service.close)
            return service

        yield start_service
