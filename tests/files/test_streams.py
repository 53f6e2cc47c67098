import gzip
import os
import subprocess
import sys

import pytest

from plainbayes import DataError


@pytest.fixture
def short_lines(monkeypatch, small_pieces):
    monkeypatch.setattr("plainbayes.limits.LONGEST_DOCUMENT", 100_000)
    monkeypatch.setattr("plainbayes.files.streams._SAMPLE_BYTES", 1000)


@pytest.mark.parametrize("cell", ["a" * 99_998, "好" * 33_332 + "ab"], ids=["ascii", "chinese"])
def test_a_line_may_be_as_long_as_the_limit_in_bytes_and_no_longer(read, short_lines, cell):
    assert read(f"y,x\na,{cell}\n")["x"] == [cell]
    with pytest.raises(DataError, match="line 2, is longer than the limit"):
        read(f"y,x\na,{cell}!\n")


def test_an_endless_line_is_refused_before_its_end(read, short_lines):
    with pytest.raises(DataError, match="line 1, is longer than the limit"):
        read(gzip.compress(b"a" * 5_000_000)[:-20])  # reading to the end would find it cut short


def test_redirected_output_is_utf8_whatever_the_code_page(save, train):
    train(save("色泽,y\n青绿,是\n乌黑,否\n"), "--target", "y")
    command = [sys.executable, "-m", "plainbayes", "show", "m"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert "青绿" in subprocess.check_output(command, env=environment).decode()
