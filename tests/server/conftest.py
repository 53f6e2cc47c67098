import os
import subprocess
import sys
from contextlib import ExitStack

import httpx
import pytest

import plainbayes as pb

TOKEN = "a token for tests"
MAIN = "from plainbayes.cli import main; main()"
POSTS = ["win a free prize", "free money now", "see you at lunch", "lunch is at noon", "你好"]
LABELS = ["spam", "spam", "ham", "ham", "ham"]


class Service:
    """`plainbayes serve` in a process of its own, on a free port of the loopback."""

    def __init__(self, path, *options, token=TOKEN, first="pass"):
        """`first` is Python code that the process runs before it starts to serve."""
        self.path, self.token = path, token
        self.process = subprocess.Popen(
            [sys.executable, "-c", f"{first}\n{MAIN}", "serve", path, "--port", "0", *options],
            env=os.environ | {"PLAINBAYES_TOKEN": token},
            stderr=subprocess.PIPE,
            text=True,
        )
        said = ""  # such as that it is compiling
        while not (greeting := self.process.stderr.readline()).startswith("Serving"):
            assert greeting, said
            said += greeting
        self.url = greeting.split()[-1]
        self.client = httpx.Client(base_url=self.url, timeout=60, trust_env=False)

    def post(self, path, headers=None, **body):
        return self.client.post(path, json=body, headers=headers)

    def update(self, path, rows, labels):
        return self.post(path, {"Authorization": f"Bearer {self.token}"}, rows=rows, labels=labels)

    def chances(self, *rows):
        answers = self.post("/predict", rows=rows).raise_for_status().json()["predictions"]
        return [list(answer["probabilities"].values()) for answer in answers]

    def health(self):
        return self.client.get("/health").json()

    def close(self):
        self.client.close()
        self.process.kill()
        assert "Traceback" not in self.process.communicate()[1]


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
