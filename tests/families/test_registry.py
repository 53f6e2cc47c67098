import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

import plainbayes as pb
from plainbayes.families.gaussian import Gaussian
from plainbayes.model import file

SAVED = Path(__file__).parents[1] / "saved" / "format1"


def test_a_subclass_is_never_saved_as_its_parent(tmp_path):
    @dataclass(frozen=True)
    class Nameless(Gaussian):
        pass

    model = pb.NaiveBayes(Nameless()).fit([[1.0], [2.0]], [0, 1])
    with pytest.raises(pb.ModelFileError, match="Nameless needs its own name"):
        model.save(tmp_path / "m")


def test_two_families_cannot_share_a_name():
    with pytest.raises(pb.SettingError, match="'gaussian' is taken"):
        type("Impostor", (Gaussian,), {"name": "gaussian"})


def test_a_family_that_is_not_defined_is_named():
    saved = file.content(pb.NaiveBayes().fit([[1.0], [2.0]], [0, 1]).model_)
    saved["parts"][0]["family"]["identifier"] = "antigravity.beta"
    with pytest.raises(pb.ModelFileError, match=r"family 'antigravity\.beta'"):
        file.from_content(saved)


def test_a_pickle_carries_its_format(monkeypatch):
    monkeypatch.setattr(file, "VERSION", 3)
    newer = pickle.dumps(pb.NaiveBayes().fit([[1.0], [2.0]], [0, 1]))
    monkeypatch.undo()
    with pytest.raises(pb.ModelFileError, match="format 3"):
        pickle.loads(newer)


def test_saved_families_are_found_without_the_tuner_or_large_libraries():
    program = f"""
import pathlib, sys
from plainbayes.model import file
for path in pathlib.Path({str(SAVED)!r}).glob("*.pbayes"):
    file.load(path)
print(sorted({{"sklearn", "pandas", "plainbayes.tuning"}} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr
