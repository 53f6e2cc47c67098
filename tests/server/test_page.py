import re
import signal

import pytest
from playwright.sync_api import expect

import plainbayes as pb

MARKUP = "<img src=x onerror=alert(1)>"


def test_a_typed_message_is_explained(service, page):
    page.goto(service.url)
    page.get_by_label("text").fill("free")
    page.locator("#explain").click()
    expect(page.locator("#prediction")).to_have_text("spam")
    odds = (2 / 3) * (3 / 22) / (1 / 26)
    expect(page.locator("#posterior tr").first).to_have_text(f"spam{odds / (1 + odds):.2%}")
    expect(page.locator("#evidence tr")).to_have_text(["prior÷ 1.50", "text: free× 3.55"])


def test_a_row_with_markup_stays_text_and_fits_a_phone(service, page):
    rows = {MARKUP: [MARKUP, "青绿"] * 2, "size" * 30: [1, 5, 2, 7]}
    pb.NaiveBayes(alpha=0).fit(rows, [MARKUP, "b"] * 2).save(service.path)
    page.goto(service.url)
    page.get_by_label(MARKUP).fill(MARKUP)
    page.get_by_label("size").fill("big")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("'big' is not a number")
    page.get_by_label("size").fill("")
    page.keyboard.press("Enter")
    expect(page.locator("#prediction")).to_have_text(MARKUP)
    expect(page.locator("#evidence")).to_contain_text(f"{MARKUP} = {MARKUP}rules out")
    assert page.locator("datalist option").evaluate_all("all => all.map(o => o.value)") == [
        MARKUP,
        "青绿",
    ]
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_a_page_on_another_origin_is_refused(service, page):
    port = service.client.base_url.port
    page.goto(f"http://localhost:{port}/health")  # the same server, but another origin
    with page.expect_response(f"{service.url}/predict") as response:
        page.evaluate(
            """url => {
                const form = document.createElement("form");
                Object.assign(form, {action: url, method: "post"});
                document.body.append(form);
                form.submit();
            }""",
            f"{service.url}/predict",
        )
    assert response.value.status == 403


def test_a_large_factor_keeps_its_digits(service, page):
    page.goto(service.url)
    for times, factor in ((20, "× 9.9e10"), (1000, "× 4.7e549")):  # (78 / 22) ** times
        page.get_by_label("text").fill("free " * times)
        page.locator("#explain").click()
        expect(page.locator("#evidence tr").last).to_contain_text(factor)


def ask(page, service, **values):
    page.goto(service.url)
    for name, value in values.items():
        page.get_by_label(name, exact=True).fill(value)
    page.locator("#explain").click()


def test_a_moderator_corrects_an_answer_and_undoes_it(service, page):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    ask(page, service, text="free")
    expect(page.get_by_label("Right answer")).to_have_value('"ham"')
    page.get_by_label("Token").fill("错 token")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not the service's token")
    page.get_by_label("Token").fill(service.token)
    page.get_by_role("button", name="Correct").click()
    before, after = (odds / (1 + odds) for odds in (1.5 * 22 / 3 / 26, 2 * (2 / 27) / (3 / 22)))
    expect(page.locator("#moved")).to_contain_text(f"ham went from {before:.2%} to {after:.2%}")
    expect(page.locator("#prediction")).to_have_text("ham")
    expect(page.locator("#summary")).to_contain_text("6 rows")
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#prediction")).to_have_text("spam")
    assert service.health()["model_rows"] == 5
    kept = page.evaluate(
        "[localStorage.length, sessionStorage.length, document.cookie, location.href]"
    )
    assert kept == [0, 0, "", f"{service.url}/"] and not any("token" in url for url in addresses)
    ask(page, service, text="free")
    expect(page.get_by_label("Token")).to_have_value("")


def test_an_answer_is_marked_stale_while_the_values_differ(service, page):
    ask(page, service, text="free")
    expect(page.locator("#prediction")).to_have_text("spam")
    page.get_by_label("text").fill("lunch")
    expect(page.locator("#stale")).to_contain_text("for the earlier values")
    expect(page.get_by_role("button", name="Correct")).to_be_disabled()
    page.get_by_label("text").fill("free")
    expect(page.locator("#stale")).to_be_hidden()


def test_the_page_follows_a_model_that_others_change(service, page):
    ask(page, service, text="free")
    expect(page.locator("#prediction")).to_have_text("spam")
    service.update("/learn", ["free"], ["ham"])
    expect(page.locator("#stale")).to_contain_text("model has changed", timeout=20_000)
    rows = {"text": ["free prize", "lunch"], "sender": ["new", "old"]}
    pb.NaiveBayes({"text": "text"}).fit(rows, ["spam", "ham"]).save(service.path)
    expect(page.get_by_label("sender")).to_be_visible(timeout=20_000)
    expect(page.get_by_label("text")).to_have_value("free")


def test_notices_stand_beside_their_fields(service, page):
    rows = {"term": [6, 12, 24, 36]} | {f"other {j}": list("abab") for j in range(30)}
    pb.NaiveBayes().fit(rows, list("xxyy")).save(service.path)
    ask(page, service, **{"term": "12 months", "other 3": "c"})
    expect(page.get_by_label("term")).to_have_accessible_description("'12 months' is not a number.")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    page.get_by_label("term").fill("12")
    page.keyboard.press("Enter")
    other = page.get_by_label("other 3", exact=True)
    expect(other).to_have_accessible_description(re.compile("Never seen"))
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.locator("#prediction")).to_be_in_viewport()


@pytest.mark.skipif(not hasattr(signal, "SIGSTOP"), reason="cannot freeze a process here")
def test_a_frozen_or_stopped_service_is_reported(start, page):
    service = start(token="")
    ask(page, service, text="free")
    expect(page.locator("#prediction")).to_have_text("spam")
    expect(page.locator("#correction")).to_be_hidden()
    page.evaluate("""() => {
        const wait = AbortSignal.timeout.bind(AbortSignal);
        AbortSignal.timeout = (milliseconds) => wait(milliseconds / 5);
    }""")
    service.process.send_signal(signal.SIGSTOP)
    page.locator("#explain").click()
    expect(page.locator("#explain")).to_have_attribute("aria-busy", "true")
    expect(page.get_by_role("alert")).to_contain_text("did not answer in 10 seconds")
    expect(page.locator("#answer")).to_be_hidden()
    service.process.kill()
    service.process.wait()
    page.locator("#explain").click()
    expect(page.get_by_role("alert")).to_contain_text("Check that plainbayes serve is running")
    expect(page.locator("#explain")).to_have_attribute("aria-busy", "false")
