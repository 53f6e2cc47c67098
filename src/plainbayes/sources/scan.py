"""Files that are to be read a batch at a time."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from plainbayes.base.storage import PathLike
from plainbayes.errors import SettingError
from plainbayes.files.flags import ReadOptions
from plainbayes.files.opening import inputs
from plainbayes.model.model import Model
from plainbayes.sources.files_for_model import FilesForModel
from plainbayes.sources.files_for_training import FilesForTraining
from plainbayes.sources.source import Roles


def scan(paths: PathLike | Iterable[PathLike], **reading: Any) -> "Scan":
    """Files, globs or folders of documents or mail, for a model to stream in place of a table.

    The options are the command line's reading flags, such as `header=False` or `decimal="comma"`.

    >>> import plainbayes as pb
    >>> penguins = pb.scan("examples/data/penguins.csv")
    >>> pb.NaiveBayes().fit(penguins, "species").predict(penguins)[:2].tolist()
    ['Adelie', 'Adelie']
    """
    if unknown := set(reading) - set(vars(ReadOptions())):
        options = ", ".join(vars(ReadOptions()))
        raise SettingError(f"scan has no option {min(unknown)!r}. It has {options}.")
    return Scan([paths] if isinstance(paths, str | os.PathLike) else paths, ReadOptions(**reading))


class Scan:
    """`paths` are the files that were found."""

    def __init__(self, paths: Iterable[PathLike], reading: ReadOptions) -> None:
        self.reading = reading
        self.inputs = inputs(paths, reading)
        self.paths = [path for file in self.inputs for path in file.found_at]

    def __repr__(self) -> str:
        return f"scan({[str(path) for path in self.paths]})"

    def for_training(self, roles: Roles, families: Any = None) -> FilesForTraining:
        """Labelled rows for a new model. Files that name their own labels need no target."""
        return FilesForTraining(self.inputs, self.reading, roles, families)

    def for_model(
        self,
        model: Model,
        roles: Roles | None = None,
        keep: Sequence[str] = (),
        costs: Sequence[str] = (),
    ) -> FilesForModel:
        """Rows for this model. With `roles` they are labelled, by default as its own were."""
        return FilesForModel(self.inputs, self.reading, model, roles, keep, costs)
