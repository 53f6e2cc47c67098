"""The compile cache, through fresh processes that run a small copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import plainbayes

KERNELS = """
from plainbayes.compiling import lean_kernel
from plainbayes.helpers import shifted

@lean_kernel
def answer(x):
    return shifted(x)
"""
HELPERS = """
from plainbayes.compiling import inline
from plainbayes.constants import SHIFT

@inline
def shifted(x):
    return x + SHIFT
"""
ASK = "from plainbayes.kernels import answer; print(answer(1), answer(0.5))"
COMPILED, CACHED = True, False


class Install:
    def __init__(self, folder):
        self.folder, self.cache = folder, folder / "__pycache__"

    def write(self, module, text):
        (self.folder / f"{module}.py").write_text(text)

    def entries(self, pattern="*.nb?"):
        return sorted(self.cache.glob(pattern))

    def run(self, first=""):
        """What it printed, and whether it had to compile."""
        home = self.folder.parent
        ours = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
        done = subprocess.run(
            [sys.executable, "-B", "-c", f"import numba\n{first}\n{ASK}"],
            env=ours | {"PYTHONPATH": str(home), "XDG_CACHE_HOME": str(home / "user")},
            cwd=home, capture_output=True, text=True,
        )  # fmt: skip
        assert done.returncode == 0, done.stderr
        return done.stdout.strip(), "is compiling" in done.stderr


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    install = Install(tmp_path_factory.mktemp("site") / "plainbayes")
    install.folder.mkdir()
    shutil.copytree(Path(plainbayes.__file__).with_name("compiling"), install.folder / "compiling")
    modules = {"__init__": "", "kernels": KERNELS, "helpers": HELPERS, "constants": "SHIFT = 10"}
    for module, text in modules.items():
        install.write(module, text)
    assert install.run() == ("11 10.5", COMPILED)
    return install


@pytest.fixture
def warm(original, tmp_path):
    return Install(shutil.copytree(original.folder, tmp_path / "plainbayes"))


def test_reinstalling_the_same_code_or_editing_another_module_compiles_nothing(warm):
    warm.write("constants", "SHIFT = 10")
    warm.write("unrelated", "SHIFT = 20")
    assert warm.run() == ("11 10.5", CACHED)


def test_an_edited_helper_or_constant_is_compiled_in_and_old_entries_go(warm):
    n_entries = len(warm.entries())
    for left_behind in ("kernels.answer-5.py311.nbi", "renamed.answer-5.py311.1.nbc"):
        (warm.cache / left_behind).touch()
    warm.write("constants", "SHIFT = 20")
    assert warm.run() == ("21 20.5", COMPILED)
    warm.write("helpers", HELPERS.replace("+", "*"))
    assert warm.run() == ("20 10.0", COMPILED)
    assert len(warm.entries()) == n_entries


def test_a_program_that_runs_through_an_upgrade_leaves_no_old_code_for_the_next(warm):
    upgrade = "open('plainbayes/constants.py', 'w').write('SHIFT = 20')"
    assert warm.run(f"import plainbayes.compiling, plainbayes.constants; {upgrade}")[0] == "11 10.5"
    assert warm.run()[0] == "21 20.5"


def flip_the_machine_code(warm):
    for entry in warm.entries("*.nbc"):
        data = bytearray(entry.read_bytes())
        data[len(data) // 4] ^= 0xFF
        entry.write_bytes(data)


def swap_the_argument_types(warm):
    one, other = warm.entries("*.nbc")
    first = one.read_bytes()
    one.write_bytes(other.read_bytes())
    other.write_bytes(first)


def empty_the_index(warm):
    warm.entries("*.nbi")[0].write_bytes(b"")


def cut_the_code_short(warm):
    os.truncate(warm.entries("*.nbc")[0], 100)


@pytest.mark.parametrize(
    "damage", [flip_the_machine_code, swap_the_argument_types, empty_the_index, cut_the_code_short]
)
def test_damage_costs_one_recompile(warm, damage):
    damage(warm)
    assert [warm.run(), warm.run()] == [("11 10.5", COMPILED), ("11 10.5", CACHED)]


def test_a_disk_that_fills_up_between_the_index_and_the_code_runs_nothing_old(warm):
    pytest.importorskip("resource")
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))"
    warm.write("constants", "SHIFT = 20")
    assert [warm.run(full), warm.run()] == [("21 20.5", COMPILED)] * 2


def test_with_nowhere_to_write_it_still_runs(warm):
    shutil.rmtree(warm.cache)
    for folder in (warm.cache, warm.folder.parent / "user"):
        folder.touch()
    assert warm.run() == ("11 10.5", COMPILED)


def test_without_numba_s_cache_class_the_public_cache_is_as_fresh(warm):
    gone = "import numba.core.ccallback; del numba.core.caching.FunctionCache"
    assert [warm.run(gone), warm.run(gone)] == [("11 10.5", COMPILED), ("11 10.5", CACHED)]
    warm.write("constants", "SHIFT = 20")
    assert warm.run(gone) == ("21 20.5", COMPILED)


def test_without_numba_s_private_loader_the_cache_still_loads(warm):
    assert warm.run("numba.core.runtime.rtsys = None") == ("11 10.5", CACHED)


def test_without_numba_s_private_options_kernels_still_compile(warm):
    shutil.rmtree(warm.cache)
    gone = "base = numba.core.cpu.CPUTargetOptions.__base__; del base._nrt, base.no_cfunc_wrapper"
    assert warm.run(gone) == ("11 10.5", COMPILED)
