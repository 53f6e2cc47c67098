from functools import partial

import pytest
from mailed import message, messages, save_files
from numpy.testing import assert_allclose
from served import Service

import plainbayes as pb

NEW = message("free lunch prize", number=9)


def post(service, path, content=NEW):
    headers = {"Content-Type": "message/rfc822", "Authorization": f"Bearer {service.token}"}
    return service.client.post(path, content=content, headers=headers)


@pytest.fixture
def send(service):
    return partial(post, service)


def chances(answer):
    return [*answer.json()["predictions"][0]["probabilities"].values()]


def test_a_message_is_judged_learned_and_forgotten(service, send, tmp_path):
    for label in ("ham", "spam"):
        save_files(tmp_path / label, messages(label))
    model = pb.NaiveBayes().fit(pb.scan(tmp_path), "label")
    model.save(service.path)
    expected = model.predict_proba([pb.read_mail(NEW)])[0]
    assert_allclose(chances(send("/predict")), expected)
    assert_allclose(send("/explain").json()["explanations"][0]["posterior"], expected)
    assert send("/learn").status_code == 422
    assert send("/learn?label=spam", b"").status_code == 400
    assert send("/learn?label=spam").json() == {"rows": 1, "model_rows": 9}
    assert send("/forget?label=ham").status_code == 409
    assert send("/forget?label=spam", NEW.replace(b"\n", b"\r\n")).json()["model_rows"] == 8
    assert_allclose(chances(send("/predict")), expected)


def test_a_model_of_one_text_gets_the_subject_and_the_body(send, posts):
    expected = posts.predict_proba(["free lunch prize Hello free lunch prize"])[0]
    assert_allclose(chances(send("/predict")), expected)


def test_a_service_may_begin_with_no_model(tmp_path):
    service = Service(tmp_path / "new.pbayes")
    try:
        for label in ("ham", "spam"):
            assert post(service, f"/learn?label={label}", messages(label)[0]).status_code == 200
        assert chances(post(service, "/predict", messages("spam")[1]))[1] > 0.5
    finally:
        service.close()
    assert [*pb.load(service.path).families_] == ["headers", "text"]
