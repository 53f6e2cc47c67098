"""A gardening board's spam filter: it starts from nothing, and the moderators teach it.

    pip install ".[serve]"
    python examples/moderation.py

The board needs nothing but HTTP, so `Filter` would look much the same in any language.
"""

import csv
import json
import os
import random
import secrets
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import contextmanager
from pathlib import Path

POSTS = Path(__file__).parent / "data" / "posts.csv"
PLAINBAYES = [sys.executable, "-m", "plainbayes"]

# Hiding a member's post is worse than letting spam through, and a moderator's time costs a little.
LOSS = {
    "publish": {"ok": 0, "spam": 5},
    "hide": {"ok": 20, "spam": 0},
    "ask a moderator": 1,
}


class Filter:
    """The board's side of the service."""

    def __init__(self, url, token):
        self.url, self.token = url, token
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def call(self, path, text, **more):
        body = json.dumps({"rows": [{"text": text}], **more}).encode()
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {self.token}"}
        with self.opener.open(urllib.request.Request(self.url + path, body, headers)) as response:
            return json.load(response)

    def health(self):
        with self.opener.open(self.url + "/health") as response:
            return json.load(response)

    def screen(self, text):
        [answer] = self.call("/predict", text, loss=LOSS)["predictions"]
        print(f"  {answer['decision']:16} {answer['probabilities']['spam']:6.1%} spam  {text}")

    def suspect_words(self, text):
        [explanation] = self.call("/explain", text)["explanations"]
        ok, spam = map(explanation["classes"].index, ("ok", "spam"))
        words = [term for term in explanation["terms"] if "count" in term]
        words.sort(key=lambda term: term["log_evidence"][ok] - term["log_evidence"][spam])
        return [term["value"] for term in words[:4]]

    def learn(self, text, label):
        self.call("/learn", text, labels=[label])

    def forget(self, text, label):
        self.call("/forget", text, labels=[label])


@contextmanager
def service(model):
    """It ends with a kill, to show that nothing depends on a tidy stop."""
    token = secrets.token_urlsafe()
    with subprocess.Popen(
        [*PLAINBAYES, "serve", model, "--port", "0"],
        env=os.environ | {"PLAINBAYES_TOKEN": token},
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            while not (line := process.stderr.readline()).startswith("Serving"):
                print(line or sys.exit("The service did not start."), end="", file=sys.stderr)
            yield Filter(line.split()[-1], token)
        finally:
            process.kill()


def main(model):
    with POSTS.open(encoding="utf-8", newline="") as lines:
        judged = list(csv.DictReader(lines))
    random.Random(0).shuffle(judged)  # as they would arrive

    obvious = "Click the link now to claim your free bonus!"
    novel = "I doubled my savings with crypto coins, ask my trader how"
    similar = "My trader doubled my crypto savings"
    with service(model) as board:
        print("1. There is no model yet. Moderators judge the first posts, one at a time.")
        for post in judged:
            board.learn(post["text"], post["label"])
        lately = board.health()["lately"]
        print(f"  Before learning each, the filter was right on {lately['accuracy']:.0%} of them.")

        print("\n2. Screen each new post.")
        for post in ("How do I keep slugs off my strawberries?", obvious, novel):
            board.screen(post)

        print("\n3. Show the moderator why a post was hidden.")
        print(" ", board.suspect_words(obvious))

        print(
            "\n4. A moderator flags a new kind of spam. Here is a post like it, before and after."
        )
        board.screen(similar)
        board.learn(novel, "spam")
        board.screen(similar)

        print("\n5. A moderator flags a post by mistake, and takes it back.")
        harmless = "Spare rhubarb crowns, come and dig them up"
        board.screen(harmless)
        board.learn(harmless, "spam")
        board.screen(harmless)
        board.forget(harmless, "spam")
        board.screen(harmless)

    print("\n6. The service was killed. A new one knows all that the old one learned.")
    with service(model) as board:
        board.screen(similar)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder) / "posts.pbayes")
