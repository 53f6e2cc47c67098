"""For tests that write files and read them as the commands do."""

import io
from pathlib import Path

import polars as pl
import pytest
from gathered import as_read

import plainbayes as pb
from plainbayes import limits
from plainbayes.sources.source import Roles


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_pieces(monkeypatch):
    """So that a file of a few kilobytes streams as a large one does."""
    monkeypatch.setattr(limits, "PIECE_BYTES", 1500)


@pytest.fixture
def save():
    def save_file(content, name="data.csv"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return save_file


@pytest.fixture
def read(save):
    """A file's rows as training sees them: {column: values}, with the labels under the target."""

    def read_file(content, name="data.csv", target="y", families=None, **flags):
        paths = [name if content is None else save(content, name)]
        return as_read(pb.scan(paths, **flags).for_training(Roles(target), families))

    return read_file


@pytest.fixture
def train(run):
    def train_model(*arguments, output="m", **options):
        result = run("train", *arguments, "--classic", "-o", output, **options)
        assert result.status == 0, result.err
        return result

    return train_model


@pytest.fixture
def predict(run):
    """The output as a table."""

    def predict_rows(*arguments, model="m", **options):
        result = run("predict", model, *arguments, **options)
        assert result.status == 0, result.err
        return pl.read_csv(io.StringIO(result.out), infer_schema_length=None)

    return predict_rows
