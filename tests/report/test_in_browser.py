import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix

import plainbayes as pb
from plainbayes.explaining.calculation import percent

MARKUP = "\"'><img src=x onerror=alert(1)></title></pre>{{7*7}}"
OVERFLOWING = """[...document.querySelectorAll("article, .figures div, .bars, .pair")]
    .filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.innerText.slice(0, 80))"""
COLLIDING_TICKS = """[...document.querySelectorAll(".x span + span")].filter(t =>
    t.getBoundingClientRect().left < t.previousSibling.getBoundingClientRect().right).length"""


@pytest.fixture
def opened(page, tmp_path):
    """Opens a model's report with everything unfolded, and checks that it asks for nothing more."""
    requests, path = [], tmp_path / "report.html"
    page.on("request", lambda request: requests.append(request.url))

    def open_report(model, *arguments, **options):
        model.report(path, *arguments, **options)
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        return path

    yield open_report
    assert requests == [path.as_uri()]


@pytest.mark.parametrize("model", [pb.NaiveBayes(), pb.TunedNaiveBayes()])
def test_the_page_shows_what_predict_proba_gives(model, penguins, opened, page):
    rows = penguins[["species", "island", "body_mass_g"]]
    learned, new = rows[::2], rows[1::2]
    opened(model.fit(learned, "species"), new)
    predicted, chances = model.predict(new), model.predict_proba(new).max(axis=1)
    wrong = predicted != new.species.to_numpy()
    assert page.inner_text(".figures dd b") == f"{1 - wrong.mean():.1%}"
    cells = [int(text) for text in page.locator("#confusion td").all_inner_texts()]
    assert cells == confusion_matrix(new.species, predicted).ravel().tolist()
    assert page.locator("#roc .line").count() == 3
    assert page.locator("#calibration .dot").count() > 1
    worst = (chances * wrong).argmax()
    heading, *_ = lines = page.inner_text("#mistakes article").splitlines()
    assert heading == f"species = {new.species.iloc[worst]}, taken for {predicted[worst]}"
    assert f"{percent(chances[worst])} sure · Row {worst}, counting from 0" in lines
    assert lines[-2] == percent(chances[worst])


@pytest.mark.parametrize("n_classes", [2, 8])
def test_markup_stays_text(n_classes, opened, page):
    y = [f"{MARKUP}{i % n_classes}" for i in range(16)]
    rows = {MARKUP: y, f"{MARKUP}n": np.arange(16) % n_classes, f"{MARKUP}t": y}
    rows |= {f"{MARKUP}w": [[label] for label in y], f"{MARKUP}i": y}
    model = pb.NaiveBayes({f"{MARKUP}t": "text", f"{MARKUP}i": "ignore"}).fit(rows, y)
    opened(model, rows, [*y[:0:-1], MARKUP], title=MARKUP)
    assert page.title() == page.inner_text("h1") == MARKUP
    assert page.locator("img, script, [onerror]").count() == 0
    assert page.locator("blockquote").first.inner_text().startswith(MARKUP)


@pytest.mark.parametrize(("n_classes", "n_columns"), [(30, 200), (6, 12), (2, 12)])
def test_a_crowded_report_fits_a_desktop_and_a_phone(n_classes, n_columns, opened, page):
    random = np.random.default_rng(0)
    y = np.arange(900) % n_classes
    rows = pd.DataFrame(
        {
            f"{'客户最近十二个月的平均消费' if j % 2 else 'a_long_unbroken_name_' * 3}{j}": (
                values * 10.0 ** (j % 9) if j % 4 else [f"{'等级' * 9}{v:.0f}" for v in values]
            )
            for j in range(n_columns)
            for values in [random.normal(random.normal(size=n_classes)[y] / (1 + j))]
        }
    )
    labels = [f"{'很长的类别名称' * 3 if c % 2 else 'LongClassName' * 4}{c}" for c in y]
    path = opened(pb.NaiveBayes().fit(rows[:600], labels[:600]), rows[600:], labels[600:])
    assert path.stat().st_size < 1_500_000
    assert page.locator("[id^=column-]").count() == n_columns
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.evaluate(OVERFLOWING) == []
        assert page.evaluate(COLLIDING_TICKS) == 0


@pytest.mark.parametrize("names", [[*"0123456789"], [f"the class of {n}0" for n in range(9)]])
def test_the_confusion_matrix_is_headed_by_the_names_of_many_classes(page, written, names):
    page.set_content(written(pb.NaiveBayes().fit({"x": names}, names), {"x": names}, names))
    assert page.locator("#confusion tr:first-child th").all_inner_texts() == ["", *names]
