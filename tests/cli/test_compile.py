"""`.ci/run` also counts: after `plainbayes compile`, the whole suite must compile nothing."""

import os
import subprocess
import sys

import numba

from plainbayes.cli.compile import parsed
from plainbayes.values.strings import Strings

ONLY_LABELS = """
import sys
from plainbayes import cli
command = sys.modules["plainbayes.cli.compile"]
listed = command.listed_kernels()
wanted = "values.labels", "values.strings"
command.listed_kernels = lambda: {k: v for k, v in listed.items() if k.startswith(wanted)}
cli.main()
"""
# Root may write anywhere, so this makes numba's test of a folder fail.
READ_ONLY = """
import tempfile
def refuse(*_, **__):
    raise PermissionError
tempfile.TemporaryFile = refuse
"""
USE_LABELS = """
import numpy as np
from numba.core.event import install_recorder
from plainbayes.values.labels import as_labels
with install_recorder("numba:compile") as compiled:
    as_labels(np.arange(100_000) % 3, np.ones(100_000) / 2, 100_000)
print(len(compiled.buffer))
"""


def test_the_list_of_kernels_can_name_a_tuple():
    fields = "Array(uint8, 1, 'C', True), Array(int64, 2, 'C', False)"
    written = f"(named('{Strings.__module__}:Strings', ({fields})),)"
    assert parsed(written) == (numba.typeof(Strings.of(["a"])),)


def test_what_was_compiled_ahead_is_not_compiled_again(tmp_path):
    def run(folder, *arguments):
        variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / folder)}
        command = [sys.executable, "-c", *arguments]
        return subprocess.run(command, env=variables, capture_output=True, text=True, check=True)

    assert int(run("cold", USE_LABELS).stdout) > 0
    assert str(tmp_path / "warm") in run("warm", ONLY_LABELS, "compile").stderr
    assert int(run("warm", USE_LABELS).stdout) == 0
    assert int(run("warm", READ_ONLY + USE_LABELS).stdout) == 0
