"""The real service, for tests to call."""

import os
import subprocess
import sys

import httpx

TOKEN = "a token for tests"
MAIN = "from plainbayes.cli import main; main()"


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
