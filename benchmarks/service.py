"""The service under a bounded load on the loopback, against FastAPI around scikit-learn.

Both servers run on the same uvicorn, one process each. The load is single messages over eight
connections that are kept alive. Runs alternate between the servers, and the best of each counts.
Batches come one at a time, and are measured in the server's processor time, as is the last column
for single messages.
"""

import asyncio
import json
import os
import random
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from common import arguments, duration, heading, ratio, read, row

import plainbayes as pb

TOKEN, CONNECTIONS, UPDATES_A_SECOND = "benchmark", 8, 20
# (columns, classes): the rows of each batch. The last has ten times the rows of the one before.
BATCHES = {(5, 2): (200, 5_000, 50_000), (5_000, 2): (20, 200), (5, 1_000): (200, 2_000)}


def numbers(n_rows, n_columns, n_classes):
    labels = np.arange(n_rows) % n_classes
    values = np.random.default_rng(0).normal(labels[:, None] / n_classes, 1, (n_rows, n_columns))
    return pd.DataFrame(values.round(4)).add_prefix("x"), labels.astype(str)


def to_learn(n_columns, n_classes):
    return numbers(20 * n_classes, n_columns, n_classes)


def serve_peer(data, descriptor):
    """What a careful engineer would write; `async def` spares it FastAPI's thread pool."""
    import uvicorn
    from fastapi import FastAPI
    from pydantic import BaseModel
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import GaussianNB, MultinomialNB
    from sklearn.pipeline import make_pipeline
    from typing_extensions import TypedDict

    posts = read(data, "sms_spam")
    pipeline = make_pipeline(CountVectorizer(), MultinomialNB()).fit(posts.text, posts.label)
    classes, app = pipeline.classes_.tolist(), FastAPI()

    class Question(BaseModel):
        rows: list[dict[str, str]]

    @app.post("/predict")
    async def predict(question: Question) -> list[dict[str, float]]:
        chances = pipeline.predict_proba([one["text"] for one in question.rows])
        return [dict(zip(classes, one, strict=True)) for one in chances.tolist()]

    class Prediction(TypedDict):
        prediction: str
        probabilities: dict[str, float]

    class Batch(BaseModel):
        rows: list[dict[str, float]]

    gaussians = {shape: GaussianNB().fit(*to_learn(*shape)) for shape in BATCHES}

    @app.post("/predict/{n_columns}/{n_classes}")
    async def predict_batch(n_columns: int, n_classes: int, batch: Batch) -> list[Prediction]:
        model = gaussians[n_columns, n_classes]
        chances, names = model.predict_proba(pd.DataFrame(batch.rows)), model.classes_.tolist()
        return [
            {"prediction": names[best], "probabilities": dict(zip(names, one, strict=True))}
            for best, one in zip(chances.argmax(axis=1).tolist(), chances.tolist(), strict=True)
        ]

    config = uvicorn.Config(app, log_level="warning", access_log=False)
    uvicorn.Server(config).run([socket.socket(fileno=descriptor)])


@contextmanager
def stopped_afterwards(process):
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


@contextmanager
def peer(data):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, __file__, "--data", data, "--peer", str(listener.fileno())]
        with stopped_afterwards(subprocess.Popen(command, pass_fds=[listener.fileno()])) as process:
            yield listener.getsockname()[1], process


@contextmanager
def ours(path):
    command = [sys.executable, "-m", "plainbayes", "serve", path, "--port", "0"]
    environment = os.environ | {"PLAINBAYES_TOKEN": TOKEN}
    process = subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)
    with stopped_afterwards(process):
        greeting = next(line for line in process.stderr if line.startswith("Serving"))
        yield int(greeting.rpartition(":")[2]), process


def request(path, **body):
    content = json.dumps(body).encode()
    head = (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n"
    )
    return head.encode() + content


async def client(port, requests, seconds, pause=0):
    """Each request's (time taken, success). A client library would be slower than the service."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    results, end = [], time.perf_counter() + seconds
    for one in cycle(requests):
        if (start := time.perf_counter()) > end:
            break
        writer.write(one)
        try:
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(head.split(b"content-length: ")[1].split(b"\r")[0]))
        except (asyncio.IncompleteReadError, ConnectionError):
            return [*results, (time.perf_counter() - start, False)]
        results.append((time.perf_counter() - start, head.startswith(b"HTTP/1.1 200")))
        if pause:
            await asyncio.sleep(max(start + pause - time.perf_counter(), 0))
    writer.close()
    return results


async def load(port, questions, updates, seconds):
    clients = [client(port, questions[j::CONNECTIONS], seconds) for j in range(CONNECTIONS)]
    updated, *asked = await asyncio.gather(
        client(port, updates, seconds, 1 / UPDATES_A_SECOND), *clients
    )
    return [result for results in asked for result in results], updated


def throughput(data, folder, posts, seconds):
    pairs = list(zip(posts.text, posts.label, strict=True))
    questions = [request("/predict", rows=[{"text": text}]) for text, _ in pairs]
    updates = [request("/learn", rows=[{"text": text}], labels=[y]) for text, y in pairs[:500]]
    with ExitStack() as stack:
        cases = {"FastAPI + scikit-learn": (stack.enter_context(peer(data)), [])}
        for name, kind in models():
            kind().fit(posts[["text"]], posts.label).save(folder / name)
            server = stack.enter_context(ours(folder / name))
            cases[name] = server, []
            cases[f"{name}, {UPDATES_A_SECOND} updates/s"] = server, updates
        for (port, _), _ in cases.values():
            asyncio.run(client(port, questions, 0.1))
        runs, costs = {name: [] for name in cases}, {name: [] for name in cases}
        for _ in range(3):
            for name, ((port, process), sent) in cases.items():
                before = seconds_used(process)
                runs[name].append(asyncio.run(load(port, questions, sent, seconds)))
                costs[name].append((seconds_used(process) - before) / len(runs[name][-1][0]))
    columns = "requests/s", "median", "99th", "errors", "against (target 3×)", "by processor time"
    heading("single messages", *columns)
    theirs = None
    for name, some in runs.items():
        times = [taken for taken, _ in max((asked for asked, _ in some), key=len)]
        errors = sum(not fine for run in some for results in run for _, fine in results)
        centiles = statistics.quantiles(times, n=100)
        verdict = ""
        if theirs:
            verdict = f"{len(times) / theirs:.1f}×" + " MISSED" * (len(times) < 3 * theirs)
        theirs = theirs or len(times)
        cost = ratio(min(costs["FastAPI + scikit-learn"]), min(costs[name]))
        rate = f"{len(times) / seconds:,.0f}"
        row(name, rate, duration(centiles[49]), duration(centiles[98]), errors, verdict, cost)


def seconds_used(process):
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def processor_time(server, question):
    """For one request: the best of three runs, each long enough for a clock that ticks slowly."""
    (port, process), times = server, []
    for _ in range(3):
        before = seconds_used(process)
        results = asyncio.run(client(port, [question], 0.3))
        assert all(fine for _, fine in results)
        times.append((seconds_used(process) - before) / len(results))
    return min(times)


def batches(data, folder):
    heading("a batch of numbers", "body", "against FastAPI + scikit-learn", "growth (target 11×)")
    with peer(data) as theirs:
        for (n_columns, n_classes), sizes in BATCHES.items():
            pb.NaiveBayes().fit(*to_learn(n_columns, n_classes)).save(folder / "batches")
            with ours(folder / "batches") as server:
                times = []
                for n_rows in sizes:
                    rows = numbers(n_rows, n_columns, n_classes)[0].to_dict("records")
                    times.append(processor_time(server, sent := request("/predict", rows=rows)))
                    same = request(f"/predict/{n_columns}/{n_classes}", rows=rows)
                    row(
                        f"{n_rows:,} × {n_columns:,}, {n_classes:,} classes",
                        f"{len(sent) / 1e6:.2f} MB",
                        ratio(processor_time(theirs, same), times[-1], 1),
                        f"{times[-1] / times[-2]:.1f}×" if n_rows == sizes[-1] else "",
                    )


def waits(data, folder, posts):
    """The longest that a small request waits while one of 100,000 rows is answered."""
    heading("during 100,000 rows (target 200 ms)", "body", "takes", "/health", "/predict", "/learn")
    adult = read(data, "adult")
    for name, table in (("messages", posts[["text", "label"]]), ("adult", adult)):
        X, labels = table.iloc[:, :-1], table.iloc[:, -1].tolist()
        pb.TunedNaiveBayes().fit(X, labels).save(folder / "waits")
        rows = (X.astype(object).where(X.notna(), None).to_dict("records") * 20)[:100_000]
        small = [
            b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n",
            request("/predict", rows=rows[:1]),
            request("/learn", rows=rows[:1], labels=labels[:1]),
        ]

        async def together(port, large, small):
            others = (client(port, [one], 4, 0.02) for one in small)
            return await asyncio.gather(client(port, [large], 0.001), *others)

        with ours(folder / "waits") as (port, _):
            for call, large in {
                "/predict": request("/predict", rows=rows),
                "/learn": request("/learn", rows=rows, labels=(labels * 20)[:100_000]),
            }.items():
                results = asyncio.run(together(port, large, small))
                assert all(fine for some in results for _, fine in some)
                longest = [duration(max(some)[0]) for some in results]
                row(f"{call}, {name}", f"{len(large) / 1e6:.0f} MB", *longest)


def update_cost(folder, posts):
    """The larger model has the same messages, and made-up words besides."""
    heading("one update, synced to disk", "file", "/learn", "/forget", "then /predict")
    text, label = posts.text[0], posts.label[0]
    calls = [request(call, rows=[text], labels=[label]) for call in ("/learn", "/forget")]
    calls.append(request("/predict", rows=[text]))
    for name, kind in models():
        for n_words in (0, 1_000_000):
            model = kind().fit(posts[["text"]], posts.label)
            filler = [" ".join(f"w{j + k}" for k in range(20)) for j in range(0, n_words, 20)]
            if filler:
                model.partial_fit({"text": filler}, [label] * len(filler))
            model.save(folder / "sized")
            size = f"{(folder / 'sized').stat().st_size / 1e6:.1f} MB"
            with ours(folder / "sized") as (port, _):
                results = asyncio.run(client(port, calls, 1))
            assert all(fine for _, fine in results)
            medians = [statistics.median(taken for taken, _ in results[j::3]) for j in range(3)]
            row(f"{name}, {n_words:,} more words", size, *map(duration, medians))


def kills(folder, posts, times):
    """Each kill comes at a random moment, late enough that the journal may be being folded."""
    path, chance = folder / "killed", random.Random(0)
    pb.NaiveBayes().fit(posts[["text"]], posts.label).save(path)
    learn = request("/learn", rows=["one more"], labels=[posts.label[0]])
    held, acknowledged, lost, doubled = len(posts), 0, 0, 0

    async def until_killed(port, process):
        asyncio.get_running_loop().call_later(
            chance.uniform(1.5, 3), process.send_signal, signal.SIGKILL
        )
        return sum(fine for _, fine in await client(port, [learn], 10))

    for _ in range(times):
        with ours(path) as (port, process):
            done = asyncio.run(until_killed(port, process))
        gained = int(pb.load(path).class_count_.sum()) - held
        held, acknowledged = held + gained, acknowledged + done
        lost += max(done - gained, 0)
        doubled += max(gained - done - 1, 0)  # one may be on the disk and not yet acknowledged
    heading("kill -9", "updates acknowledged", "lost (target 0)", "doubled (target 0)")
    row(f"{times} times", f"{acknowledged:,}", lost, doubled)


def models():
    return [("plain", pb.NaiveBayes), ("tuned", pb.TunedNaiveBayes)]


def main():
    parser = arguments(__doc__)
    parser.add_argument("--seconds", type=float, default=1.5, help="the length of each run")
    parser.add_argument("--kills", type=int, default=5)
    parser.add_argument("--peer", type=int, help="serve scikit-learn on this inherited socket")
    options = parser.parse_args()
    if options.peer:
        return serve_peer(options.data, options.peer)
    posts = read(options.data, "sms_spam")
    with tempfile.TemporaryDirectory() as name:
        if options.only in "throughput":
            throughput(options.data, Path(name), posts, options.seconds)
        if options.only in "batches":
            batches(options.data, Path(name))
        if options.only in "waits":
            waits(options.data, Path(name), posts)
        if options.only in "updates":
            update_cost(Path(name), posts)
        if options.only in "kills":
            kills(Path(name), posts, options.kills)


if __name__ == "__main__":
    main()
