import io
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from plainbayes import cli

collect_ignore = ["new_families.py"]  # a second import would register its families again

# The first example of a test may have to compile kernels, so there is no deadline.
settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The benchmark data, which is not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the benchmark data is absent")
    return folder


@pytest.fixture
def run(capfd, monkeypatch, tmp_path):
    """Run the command line in a temporary folder; returns its status, out and err."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["plainbayes", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as ended:
            cli.main()
        out, err = capfd.readouterr()
        return SimpleNamespace(status=ended.value.code or 0, out=out, err=err)

    return run_command


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    """As wide as a phone."""
    page, errors = browser.new_page(viewport={"width": 375, "height": 700}), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    assert not errors
    page.close()


@pytest.fixture(params=["duckdb", "sqlite", "postgres"])
def database(request):
    """An empty database of each kind."""
    from databases import connect

    database = connect(request.param)
    if database is None:
        pytest.skip("PLAINBAYES_TEST_POSTGRES names no server")
    yield database
    database.connection.close()
