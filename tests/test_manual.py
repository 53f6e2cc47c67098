"""The manual's examples print what it shows, its links lead somewhere, and its API is current.

What an example prints is shown by the next block, if that is plain text in the same section; by the
lines after a `$` command; or by a comment. In each, "..." or "…" stands for anything, and the last
lines may be left out.
"""

import ast
import os
import re
import runpy
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

import plainbayes as pb

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The service and the cluster have their own tests, as has the recipe that delivers mail.
NEEDS_MORE = re.compile(r"plainbayes serve|curl |--cluster|~/")


def examples(page):
    """Each block's language, its code, and the output that is shown for it, if any."""
    between_and_blocks = re.split(
        r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), flags=re.S | re.M
    )
    blocks = list(zip(*(between_and_blocks[start::3] for start in (1, 2, 3)), strict=True))
    for (language, code, prose), (following, text, _) in zip(
        blocks, [*blocks[1:], ("none", "", "")], strict=False
    ):
        is_output = following in ("text", "") and "\n#" not in prose
        yield language, code, text if is_output else None


def pages_with(*languages):
    pages = [page for page in PAGES if any(found[0] in languages for found in examples(page))]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def assert_shows(shown, printed):
    def rounded(text):
        """The last digits of a tuned model's answers depend on the processor."""
        return re.sub(r"\d\.\d{12,}", lambda found: f"{float(found[0]):.4f}", text.rstrip())

    printed = re.sub(r"plainbayes is compiling .*\n", "", printed)  # only with a cold cache
    pieces = re.split(r"\n?(?:\.\.\.|…)\n?", rounded(shown))
    is_same = re.fullmatch(".*".join(map(re.escape, pieces)) + "(\n.*)?", rounded(printed), re.S)
    assert is_same, f"The page shows:\n{shown}\nbut this is printed:\n{printed}"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples" / "data", tmp_path / "examples" / "data")
    shutil.copy(ROOT / "examples" / "data" / "penguins.csv", tmp_path / "new.csv")
    monkeypatch.chdir(tmp_path)


def commented_result(statement, lines):
    """A Python literal in a comment beside a statement, or whole lines of comments below it."""
    beside = lines[statement.end_lineno - 1].encode()[statement.end_col_offset :].decode()
    try:
        ast.literal_eval(beside := beside.removeprefix("  # "))
    except (SyntaxError, ValueError):
        below = re.match(r"(# .*\n)*", "".join(lines[statement.end_lineno :]))[0]
        return re.sub(r"(?m)^# ", "", below)
    return beside


def run_python(code, names, capsys):
    """Run a block a statement at a time, checking its comments. Returns what it printed."""
    printed = ""
    for statement in ast.parse(code).body:
        if isinstance(statement, ast.Expr):
            value = eval(ast.unparse(statement), names)
        else:
            value = exec(ast.unparse(statement), names)
        out = capsys.readouterr().out
        if shown := commented_result(statement, code.splitlines(keepends=True)):
            assert_shows(shown, out or repr(value))
        printed += out
    return printed


@pages_with("python")
def test_the_python_examples_print_what_is_shown(page, folder, capsys, caplog):
    names = {"__name__": "__main__"}
    for language, code, shown in examples(page):
        if language == "python":
            caplog.clear()
            with warnings.catch_warnings(record=True) as warned:
                warnings.simplefilter("always", pb.DataWarning)
                printed = run_python(code, names, capsys)
            notices = [*caplog.messages, *(f"{w.category.__name__}: {w.message}" for w in warned)]
            if shown:
                assert_shows(shown, "\n".join([*notices, printed]))


def test_the_textbook_page_shows_its_whole_output_to_the_last_digit(folder, capsys):
    page = ROOT / "docs" / "textbook.md"
    [(code, shown)] = [found[1:] for found in examples(page) if found[0] == "python"]
    assert run_python(code, {}, capsys) == shown


def run_shell(script):
    """What a script writes to both of its streams."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-ec", script],
        env=os.environ | {"PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert done.returncode == ("--check" in script), done.stdout
    return re.sub(r"plainbayes is compiling.*\n", "", done.stdout)


@pages_with("console", "sh")
def test_the_commands_print_what_is_shown(page, folder):
    for language, code, shown in examples(page):
        if NEEDS_MORE.search(code):
            continue
        if language == "console":
            for command, output in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.M):
                assert_shows(output, run_shell(command))
        elif language == "sh" and "examples/data" in code:
            *first, last = re.findall(r"^(?:plainbayes|cd) .*", code, re.M)
            printed = run_shell("\n".join([*first, "echo The last command:", last]))
            if shown:
                assert_shows(shown, printed.partition("The last command:\n")[2])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_the_api_reference_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "api_reference.py"))
    assert tool["page"]() == tool["PAGE"].read_text("utf-8"), "run tools/api_reference.py"
