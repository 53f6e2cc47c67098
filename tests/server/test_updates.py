import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
from numpy.testing import assert_allclose

import plainbayes as pb
from plainbayes.model import file


def journal_of(path):
    data = path.read_bytes()
    return data[file.journal_start(data) :]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_learning_and_forgetting_match_the_library(service, posts):
    asked = ["cheap pills at lunch", "you idiot"]
    for call, texts, labels in [
        ("/learn", ["cheap pills", "you idiot"], ["spam", "abuse"]),
        ("/forget", ["see you at lunch"], ["ham"]),
        ("/forget", ["you idiot"], ["abuse"]),
    ]:
        answer = service.update(call, texts, labels).json()
        (posts.partial_fit if call == "/learn" else posts.forget)(texts, labels)
        assert answer == {"rows": len(texts), "model_rows": posts.class_count_.sum()}
        assert_allclose(service.chances(*asked), posts.predict_proba(asked))
        assert_allclose(pb.load(service.path).predict_proba(asked), posts.predict_proba(asked))


@pytest.mark.parametrize(
    ("call", "rows", "labels", "status", "cause"),
    [
        ("/learn", ["a", "b"], ["ham"], 422, "2 rows but 1 labels"),
        ("/learn", ["a", "b"], ["ham", ""], 422, "row 1: the label is missing"),
        ("/learn", ["a"], [None], 422, "labels[0]"),
        ("/learn", ["a"], [0.5], 422, "no class label"),
        ("/learn", ["a"], [1], 422, "mix strings and numbers"),
        ("/learn", ["a", "b"], ["eggs", "Eggs "], 422, "differs from 'eggs' only in case"),
        ("/learn", ["a", {"txt": "b"}], ["ham", "ham"], 422, "Row 1"),
        ("/learn", [], [], 422, "at least 1"),
        ("/forget", ["你好", "never learned"], ["ham", "ham"], 409, "does not hold"),
    ],
)
def test_a_refused_update_changes_nothing(service, call, rows, labels, status, cause):
    before = service.path.read_bytes(), service.chances("a 你好")
    response = service.update(call, rows, labels)
    assert response.status_code == status and cause in response.json()["detail"]
    assert (service.path.read_bytes(), service.chances("a 你好")) == before


def test_a_column_can_get_its_first_values(service):
    pb.NaiveBayes().fit({"a": ["x", "y"], "later": [None, None]}, [0, 1]).save(service.path)
    rows = [{"a": "x", "later": "p"}, {"a": "x", "later": "q"}]
    service.update("/learn", rows, [0, 1]).raise_for_status()
    assert pb.load(service.path).families_["later"] == "categorical"
    assert_allclose(service.chances({"later": "p"}), [[2 / 3, 1 / 3]])


def test_forgotten_words_leave_the_disk_while_it_runs(service):
    service.update("/forget", ["win a free prize"], ["spam"]).raise_for_status()
    wait_until(lambda: not journal_of(service.path))
    assert b"prize" not in service.path.read_bytes()
    wait_until(lambda: list(service.path.parent.iterdir()) == [service.path])


def test_predictions_never_see_half_an_update(service, posts):
    texts, labels = [f"free word{j}" for j in range(300)], ["ham", "other"] * 150
    whole = [
        posts.predict_proba(["free"]),
        posts.partial_fit(texts, labels).predict_proba(["free"]),
    ]

    def churn():
        for call in ["/learn", "/forget"] * 25:
            service.update(call, texts, labels).raise_for_status()

    seen = set()
    with ThreadPoolExecutor(1) as pool:
        churning = pool.submit(churn)
        while not churning.done():
            for n_rows in (1, 40):
                [answer] = {round(p[0], 9) for p in service.chances(*["free"] * n_rows)}
                seen.add(answer)
        churning.result()
    assert seen == {round(p[0, 0], 9) for p in whole}


def test_acknowledged_updates_survive_a_kill(start):
    service, done = start(), []

    def teach():
        with suppress(httpx.TransportError):
            while True:
                done.append(service.update("/learn", ["more"], ["ham"]).raise_for_status())

    with ThreadPoolExecutor(1) as pool:
        teaching = pool.submit(teach)
        wait_until(lambda: len(done) > 40)
        service.process.kill()
        teaching.result()
    held = pb.load(service.path).class_count_.sum()
    assert held - 5 in (len(done), len(done) + 1)
    again = start()
    assert again.update("/learn", ["more"], ["ham"]).json()["model_rows"] == held + 1
    again.process.terminate()
    again.process.wait()
    assert not journal_of(again.path) and pb.load(again.path).class_count_.sum() == held + 1


def test_the_learn_command_and_two_services_share_a_file(start, tmp_path):
    services = start(), start()
    pb.NaiveBayes("text").fit({"text": ["hi"], "y": ["ham"]}, "y").save(services[0].path)
    (tmp_path / "more.csv").write_text("text,y\nfrom a file,filed\n")
    command = [sys.executable, "-m", "plainbayes", "learn", services[0].path, tmp_path / "more.csv"]
    learners, posted = [subprocess.Popen(command) for _ in range(2)], 0
    while any(learner.poll() is None for learner in learners):
        services[posted % 2].update("/learn", ["by post"], ["ham"]).raise_for_status()
        posted += 1
    assert [learner.returncode for learner in learners] == [0, 0]
    assert pb.load(services[0].path).class_count_.tolist() == [2, 1 + posted]
    assert [service.health()["model_rows"] for service in services] == [3 + posted] * 2


def test_predictions_go_on_while_another_process_has_the_file(service):
    with ThreadPoolExecutor(1) as pool:
        with pb.updating(service.path) as model:
            waiting = pool.submit(service.update, "/learn", ["hi"], ["ham"])
            model.learn_one("hello", "ham")
            assert all(service.chances("hi") for _ in range(30)) and not waiting.done()
        assert waiting.result().json()["model_rows"] == 7


def test_a_damaged_file_leaves_the_last_model_answering(service, posts):
    before = service.chances("free")
    service.path.write_bytes(b"oops")
    assert (service.chances("free"), service.health()["status"]) == (before, "stale")
    assert service.update("/learn", ["hi"], ["ham"]).status_code == 503
    assert service.path.read_bytes() == b"oops"
    posts.save(service.path)
    assert service.health()["status"] == "ok"


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's file size")
def test_a_write_that_does_not_fit_is_refused_whole(service):
    import resource

    service.health()
    before, limit = service.path.read_bytes(), (service.process.pid, resource.RLIMIT_FSIZE)
    usual = resource.prlimit(*limit)
    resource.prlimit(*limit, (len(before) + 100, usual[1]))
    try:
        response = service.update("/learn", ["hi"], ["ham"])
    finally:
        resource.prlimit(*limit, usual)
    assert response.status_code == 503 and "was not made: File too large" in response.text
    assert (service.path.read_bytes(), service.health()["model_rows"]) == (before, 5)
    assert service.update("/learn", ["hi"], ["ham"]).json()["model_rows"] == 6


def test_a_long_request_sees_one_model_and_lets_others_through(service):
    body, served = {"rows": ["free prize at lunch " * 10] * 100_000}, 0
    with ThreadPoolExecutor(1) as pool:
        long = pool.submit(service.post, "/predict", **body)
        while not long.done():
            service.update("/learn", ["free"], ["ham"]).raise_for_status()
            served += bool(service.health() and service.chances("hi"))
    answers = long.result().json()["predictions"]
    assert answers == answers[:1] * 100_000 and service.health()["model_rows"] == 5 + served
