import json
import pickle
import zipfile
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from every_family import ROWS, of_every_family
from numpy.testing import assert_allclose

import plainbayes as pb
from plainbayes.model import file

SAVED = Path(__file__).parents[1] / "saved"


@pytest.fixture
def path(tmp_path):
    of_every_family().save(tmp_path / "model.pbayes")
    return tmp_path / "model.pbayes"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members["header.json"])
    change(header, members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (members | {"header.json": json.dumps(header)}).items():
            archive.writestr(name, data)


def test_a_file_of_format_1_opens_whole():
    saved, fresh = pb.load(SAVED / "format1.pbayes"), of_every_family()
    assert saved.get_params() == fresh.get_params()
    for model in (saved, fresh):
        model.partial_fit(ROWS, ["no", "yes", "no", "yes"])
    assert_allclose(saved.predict_joint_log_proba(ROWS), fresh.predict_joint_log_proba(ROWS))


def test_the_file_does_not_spell_out_the_rows(tmp_path):
    words = ["my", "pin", "is", "four", "seven", "two", "nine"]
    for name, order in (("forwards", words), ("backwards", words[::-1])):
        pb.NaiveBayes().fit([" ".join(order)], ["secret"]).save(tmp_path / name)
    assert (tmp_path / "forwards").read_bytes() == (tmp_path / "backwards").read_bytes()


def test_damage_is_reported(path):
    whole, expected = path.read_bytes(), pb.load(path).describe()
    for length in (0, 10, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(pb.ModelFileError, match="truncated or damaged"):
            pb.load(path)
    for at in range(0, len(whole), 97):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :])
        try:
            assert pb.load(path).describe() == expected  # a byte that zip does not use
        except pb.ModelFileError as error:
            assert "damaged" in str(error)


def test_arrays_that_would_send_a_kernel_out_of_bounds_are_refused(path):
    def wild_labels(header, members):
        member = str(header["content"]["parts"][0]["tally"]["labels"]["$array"])
        members[member] = np.full(len(members[member]) // 4, 99, np.int32).tobytes()

    rewrite(path, wild_labels)
    with pytest.raises(pb.ModelFileError, match="damaged"):
        pb.load(path)


@pytest.mark.parametrize("empty", [[], {}, "", 0, False])
def test_an_emptied_tuning_is_refused(path, empty):
    path.write_bytes((SAVED / "format1_tuned.pbayes").read_bytes())
    rewrite(path, lambda header, _: header["content"]["settings"].update(tuning=empty))
    with pytest.raises(pb.ModelFileError, match="damaged"):
        pb.load(path)


def test_a_tuned_column_of_no_known_kind_is_refused(path):
    path.write_bytes((SAVED / "format1_tuned.pbayes").read_bytes())
    rewrite(path, lambda h, _: h["content"]["parts"][0]["family"]["options"].update(kinds=[7] * 7))
    with pytest.raises(pb.ModelFileError, match="damaged"):
        pb.load(path)


@pytest.mark.parametrize("byte", b"\0x-9")
@pytest.mark.parametrize(
    ("model", "X"),
    [(pb.NaiveBayes(), {"d": [date(2020, 12, 1)]}), (pb.NaiveBayes("kernel"), [[1.5]])],
)
def test_a_level_that_its_family_never_counts_is_refused(path, model, X, byte):
    def wild_levels(header, members):
        member = str(header["content"]["parts"][0]["tally"]["text"]["$array"])
        members[member] = bytes([byte]) * len(members[member])

    model.fit(X, [0]).save(path)
    rewrite(path, wild_levels)
    with pytest.raises(pb.ModelFileError, match="bad level"):
        pb.load(path)


def test_tuned_counts_outside_the_grid_are_refused(path):
    def mirrored(header, members):
        member = str(header["content"]["parts"][0]["tally"]["grid"]["sizes"]["$array"])
        members[member] = np.frombuffer(members[member], np.int32)[::-1].tobytes()

    path.write_bytes((SAVED / "format1_tuned.pbayes").read_bytes())
    rewrite(path, mirrored)
    with pytest.raises(pb.ModelFileError, match="bad cells"):
        pb.load(path)


def test_tuned_text_without_its_word_weights_is_refused(path):
    def no_weights(header, members):
        header["content"]["parts"][-1]["family"]["options"]["word_weights"] = None

    path.write_bytes((SAVED / "format1_tuned.pbayes").read_bytes())
    rewrite(path, no_weights)
    with pytest.raises(pb.ModelFileError, match="bad word weights"):
        pb.load(path)


def test_a_newer_file_asks_for_an_upgrade(path):
    rewrite(path, lambda header, _: header.update(version=99))
    with pytest.raises(pb.ModelFileError, match=r"newer plainbayes.*Upgrade"):
        pb.load(path)


def test_loading_runs_no_code(path):
    class Trap:
        def __reduce__(self):
            return path.unlink, ()

    path.write_bytes(pickle.dumps(Trap()))
    with pytest.raises(pb.ModelFileError):
        pb.load(path)
    assert path.exists()


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*model\.pbayes"):
        pb.NaiveBayes().fit(["a"], [0]).save(path)
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], before)


@pytest.mark.parametrize("lost", ["backlog", "corrections"])
def test_a_learner_that_has_lost_a_part_is_refused(lost):
    model = pb.TunedNaiveBayes().fit({"c": ["a", "b"] * 100}, [0, 1] * 100).learn_one({"c": "a"}, 1)
    content = file.content(model.model_)
    del content["adapting"][lost]
    with pytest.raises(TypeError, match=lost):
        file.from_content(content)
