import gzip
import json
import sys
from pathlib import Path

import numpy as np
import orjson
import polars as pl
import pytest
from every_family import ROWS, of_every_family
from numpy.testing import assert_allclose

import plainbayes as pb

JSON = {"Content-Type": "application/json"}
TABLE = json.loads(
    json.dumps(
        [dict(zip(ROWS, r, strict=True)) for r in zip(*ROWS.values(), strict=True)], default=str
    )
)


def refusal(response):
    return response.status_code, response.json()["detail"]


def test_one_row_and_many_equal_predict_proba(service):
    model = of_every_family()
    model.save(service.path)
    expected = model.predict_proba(ROWS)
    assert_allclose([service.chances(row)[0] for row in TABLE], expected, 1e-12)
    assert_allclose(service.chances(*TABLE * 50), [*expected] * 50, 1e-12)
    answers = service.post("/predict", rows=TABLE).json()["predictions"]
    assert [answer["prediction"] for answer in answers] == model.predict(ROWS).tolist()
    some = [{"size": 3}, {"colour": "red", "size": None}]
    assert_allclose(service.chances(*some), [[*model.predict_proba_one(r).values()] for r in some])
    assert service.chances() == []


@pytest.mark.parametrize(
    "kept",
    [[*ROWS], [*ROWS][::-1], ["colour", "size"], ["size"]],
    ids=["all", "back", "two", "one"],
)
def test_many_rows_alike_are_read_as_each_is_alone(service, kept):
    of_every_family().save(service.path)
    rows = [{name: row[name] for name in kept} for row in TABLE]
    alone = [service.chances(row)[0] for row in rows]
    assert_allclose(service.chances(*rows * 5000), alone * 5000, 1e-12)
    turned = dict(reversed(rows[1].items()))
    assert_allclose(service.chances(*rows * 500, turned), [*alone * 500, alone[1]], 1e-12)


@pytest.mark.parametrize("name", [int, "x{}".format])
def test_a_wide_batch_is_learned_scored_and_faulted_by_name(service, name):
    X, y = np.random.default_rng(0).normal(size=(40, 300)), [0, 1] * 20
    rows = [{name(j): value for j, value in enumerate(row)} for row in X.tolist()]
    pb.NaiveBayes().fit((X if name is int else rows)[:20], y[:20]).save(service.path)
    service.update("/learn", rows[20:], y[20:]).raise_for_status()
    assert_allclose(service.chances(*rows), pb.NaiveBayes().fit(X, y).predict_proba(X))
    for value in (1e200, "big"):
        rows[33][name(7)] = value
        assert f"Column {name(7)!r}, row 33" in refusal(service.post("/predict", rows=rows))[1]


@pytest.mark.parametrize(
    "labels", [["^.*$", 'a "b"\n\\\x01你'], ["*", "prediction"], [False, True], [-1, 10**40]]
)
def test_long_and_short_answers_are_written_alike(service, labels):
    pb.NaiveBayes().fit(["free prize", "at lunch"], labels).save(service.path)
    texts, loss = ["free " * 500, "lunch", "a tie"], {'"ask"': 0.3, "wait": 0.2}
    short, long = (service.post("/predict", rows=texts * n, loss=loss).json() for n in (1, 100))
    assert repr(long["predictions"]) == repr(short["predictions"] * 100)
    assert [answer["prediction"] for answer in short["predictions"]] == [*labels, labels[0]]


def test_a_tuned_model_predicts_explains_learns_and_forgets(service):
    posts = pl.read_csv(Path(__file__).parents[2] / "examples" / "data" / "posts.csv")
    posts = posts.with_columns(
        size=pl.col("text").str.len_chars(), link=pl.col("text").str.contains("link")
    )
    model = pb.TunedNaiveBayes().fit(posts, "label")
    model.save(service.path)
    rows, new = posts[27:33].to_dicts(), [{"text": "you idiot", "size": 9, "link": False}]
    for call, changed, labels in [("/learn", new, ["abuse"]), ("/forget", rows[-1:], ["spam"])]:
        service.update(call, changed, labels).raise_for_status()
        (model.partial_fit if call == "/learn" else model.forget)(changed, labels)
        expected = model.predict_proba(rows + new)
        assert_allclose(service.chances(*rows, *new), expected)
        assert_allclose(service.chances(*new), expected[-1:])
        assert_allclose(pb.load(service.path).predict_proba(rows + new), expected)
    [explained] = service.post("/explain", rows=new).json()["explanations"]
    assert_allclose(explained["posterior"], expected[-1])
    link = service.client.get("/columns").json()["columns"][-1]
    assert link == {"name": "link", "family": "categorical", "levels": ["False", "True"]}


def test_a_message_worked_by_hand(service):
    # 你好 is three tokens: each character, and the pair.
    ham, spam = 3 / 5 * (0 + 1) / (11 + 15), 2 / 5 * (2 + 1) / (7 + 15)
    expected = [ham / (ham + spam), spam / (ham + spam)]
    assert_allclose(service.chances("FREE", {"text": "free"}, {"text": ["free"]}), [expected] * 3)


def test_a_loss_gives_decisions(service, posts):
    loss = {"publish": {"ham": 0, "spam": 5}, "hide": {"ham": 5, "spam": 0}, "ask": 1}
    texts = ["free prize money", "lunch at noon", "free"]
    answers = service.post("/predict", rows=texts, loss=loss).json()["predictions"]
    assert [answer["decision"] for answer in answers] == ["hide", "publish", "ask"]
    assert_allclose([answer["risk"] for answer in answers], posts.risk(texts, loss).min(axis=1))


def test_explanations_are_the_librarys_even_with_factors_of_zero(service):
    model = pb.NaiveBayes(alpha=0).fit(["free prize", "at lunch"], ["spam", "ham"])
    model.save(service.path)
    response = service.post("/explain", rows=["free beer", "at"])
    explained = orjson.loads(response.content)["explanations"]
    assert explained == [json.loads(model.explain(t).to_json()) for t in ("free beer", "at")]
    assert explained[0]["terms"][0]["log_evidence"] == [-1e308, np.log(1 / 2)]


def test_half_an_emoji_is_answered_in_json_that_strict_readers_take(service):
    pb.NaiveBayes().fit({"mood": ["up", "down"]}, [0, 1]).save(service.path)
    headers = JSON | {"Authorization": f"Bearer {service.token}"}
    for path, body, status in [
        ("/learn", {"rows": [{"mood": "\ud83d"}], "labels": [0]}, 200),
        ("/learn", {"rows": [{"mood": "up"}], "labels": ["\ud83d"]}, 422),
        ("/explain", {"rows": [{"mood": "\ud83d"}]}, 200),
        ("/predict", {"rows": [{"\ud83d": "up"}]}, 422),
        ("/predict", {"rows": [], "\ud83d": 1}, 422),
        ("/predict", {"rows": [{"mood": "\ud83d"}], "loss": {"\ud83d": 1}}, 422),
    ]:
        response = service.client.post(path, content=json.dumps(body), headers=headers)
        assert response.status_code == status and orjson.loads(response.content)
    assert "?" in orjson.loads(service.client.get("/columns").content)["columns"][0]["levels"]


def test_a_compressed_body_is_refused_as_such(service):
    packed, headers = gzip.compress(b'{"rows": ["hi"]}'), JSON | {"Content-Encoding": "gzip"}
    status, detail = refusal(service.client.post("/predict", content=packed, headers=headers))
    assert status == 415 and "uncompressed" in detail


def test_a_bad_value_in_a_long_request_is_named_by_its_row(service):
    of_every_family().save(service.path)
    rows = [{"size": 1}] * 20_000 + [{"size": "big"}]
    assert "'size', row 20000" in refusal(service.post("/predict", rows=rows))[1]


def test_it_works_under_a_prefix_whether_or_not_the_proxy_strips_it(start):
    service = start("--root-path", "filters/spam/")
    for prefix in ("", "/filters/spam"):
        assert service.post(f"{prefix}/predict", rows=["hi"]).status_code == 200
        link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
        assert service.client.get(f"{prefix}/", headers=link).status_code == 200
        servers = service.client.get(f"{prefix}/openapi.json").json()["servers"]
        assert servers[0] == {"url": "/filters/spam"}


@pytest.mark.parametrize(
    ("labels", "keys"), [([0, 1], ["0", "1"]), ([False, True], ["false", "true"])]
)
def test_columns_and_classes_that_are_not_strings(service, labels, keys):
    pb.NaiveBayes().fit([[1.0, 2.0], [2.0, 1.0], [7.0, 8.0], [8.0, 9.0]], sorted(labels * 2)).save(
        service.path
    )
    loss = {"act": dict(zip(keys, [1, 0], strict=True))}
    [answer] = service.post("/predict", rows=[{"1": 8}], loss=loss).json()["predictions"]
    assert (repr(answer["prediction"]), list(answer["probabilities"])) == (repr(labels[1]), keys)
    service.update("/learn", [{"0": 1}] * 2, [keys[1], labels[1]]).raise_for_status()
    assert pb.load(service.path).class_count_.tolist() == [2, 4]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b'{"rows": [', 400, "Invalid JSON"),
        (b"", 400, "Invalid JSON"),
        (b'{"rows": ["\xff"]}', 400, "Invalid JSON"),
        (b'{"rows": ' + b"[" * 5000, 400, "recursion"),
        (b"[]", 422, "The body must be an object"),
        (b"{}", 422, "rows: field required"),
        (b'{"rows": [3]}', 422, "Row 0 must be {column: value}, not 3"),
        (b'{"rows": [], "los": {}}', 422, "los: extra"),
        (b'{"rows": ["red"]}', 422, "Row 0 must be {column: value}"),
        (b'{"rows": [{"size": 1}, {"color": 1}]}', 422, "Did you mean 'colour'?"),
        (b'{"rows": [{"id": 1}]}', 422, "none of the model's columns"),
        (b'{"rows": [{"size": 1}, {"size": "big"}]}', 422, "'size', row 1: 'big' is not a number"),
        (b'{"rows": [{"size": 1e999}]}', 422, "'size'"),
        (b'{"rows": [{"size": 1' + b"0" * 400 + b"}]}", 422, "'size'"),
        (b'{"rows": [{"size": [1]}]}', 422, "is a list"),
        (b'{"rows": [{"note": {"a": 1}}]}', 422, "is a dict"),
        (b'{"rows": [{"day": 3}]}', 422, "not a date"),
    ],
    ids=lambda value: str(value)[:30],
)
@pytest.mark.parametrize("path", ["/predict", "/explain"])
def test_bad_bodies_are_refused_with_the_cause(service, path, body, status, cause):
    of_every_family().save(service.path)
    found, detail = refusal(service.client.post(path, content=body, headers=JSON))
    assert found == status and cause in detail


@pytest.mark.parametrize(
    ("loss", "cause"),
    [({}, "loss must be"), ({"a": {"ham": 1}}, "no cost for 'a'"), ({"a": "1"}, "'a' has '1'")],
)
def test_a_bad_loss_is_refused(service, loss, cause):
    status, detail = refusal(service.post("/predict", rows=["hi"], loss=loss))
    assert status == 422 and cause in detail


def test_limits_hold_however_the_body_comes(service):
    body = json.dumps({"rows": ["a " * (16 << 20)]}).encode()
    for content in (body, iter([body[:100], body[100:]])):
        response = service.client.post("/predict", content=content, headers=JSON)
        assert refusal(response) == (413, "The body is larger than the limit of 33,554,432 bytes.")
    assert len(service.chances("a " * 2_000_000)) == 1
    for path, most in [("/predict", 100_000), ("/explain", 100)]:
        status, detail = refusal(service.post(path, rows=["a"] * (most + 1)))
        assert status == 413 and f"at most {most:,}" in detail
    rows = ['a, "b", [c], d\\', {"text": ["e", "f"]}] * 50_000
    assert len(service.chances(*rows)) == 100_000
    expected = (413, "100,001 rows are too many. Send at most 100,000.")
    assert refusal(service.post("/predict", rows=[*rows, "a"])) == expected
    endless = b'{"rows": [' + b"{}," * 5_000_000  # refused before its end is reached
    assert service.client.post("/predict", content=endless, headers=JSON).status_code == 413
    loss = dict.fromkeys(map(str, range(1000)), 1)
    assert "at most 200" in refusal(service.post("/predict", rows=["a"] * 10_000, loss=loss))[1]


def test_openapi_describes_every_call(service):
    document = service.client.get("/openapi.json").json()
    assert set(document["paths"]) == {
        "/predict",
        "/explain",
        "/learn",
        "/forget",
        "/health",
        "/columns",
    }
    schemas, learn = document["components"]["schemas"], document["paths"]["/learn"]["post"]
    for reference in json.dumps(document).split("#/components/schemas/")[1:]:
        assert reference.partition('"')[0] in schemas
    assert "UpdateRequest" in str(learn["requestBody"]) and learn["security"] == [{"token": []}]
    assert set(service.health()) == set(schemas["Health"]["required"])


def test_a_missing_extra_says_what_to_install(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastapi", None)
    result = run("serve", "model.pbayes")
    assert result.status == 2 and 'pip install ".[serve]"' in result.err


def test_a_port_in_use_gets_a_message(run, service):
    result = run("serve", service.path, "--port", service.client.base_url.port)
    assert result.status == 2 and "in use. Choose another" in result.err
