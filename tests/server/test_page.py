from playwright.sync_api import expect

import plainbayes as pb

MARKUP = "<img src=x onerror=alert(1)>"


def test_a_typed_message_is_explained(service, page):
    page.goto(service.url)
    page.get_by_label("text").fill("free")
    page.get_by_role("button").click()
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
    assert page.locator("option").evaluate_all("all => all.map(o => o.value)") == [MARKUP, "青绿"]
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
        page.get_by_role("button").click()
        expect(page.locator("#evidence tr").last).to_contain_text(factor)
