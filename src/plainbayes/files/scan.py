"""Files that are to be read a batch at a time."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from plainbayes.errors import SettingError
from plainbayes.files.cells import OpenFile
from plainbayes.files.documents import LABEL
from plainbayes.files.flags import ReadOptions
from plainbayes.files.formats import open_file
from plainbayes.files.model_rows import ModelRows
from plainbayes.files.names import Wanted
from plainbayes.files.paths import inputs
from plainbayes.files.training_rows import TrainingRows
from plainbayes.model.model import Model
from plainbayes.storage import PathLike


def scan(paths: PathLike | Iterable[PathLike], **reading: Any) -> "Scan":
    """Files, globs or a folder of documents, for a model to stream in place of a table.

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
        self.paths = [file.found_at for file in self.inputs]

    def __repr__(self) -> str:
        return f"scan({[str(path) for path in self.paths]})"

    def for_training(
        self, target: str | None, families: Any = None, weight: str | None = None
    ) -> TrainingRows:
        """Labelled rows for a new model. Only a folder of documents needs no `target`."""
        return TrainingRows(self._openers, self.reading, target, families, weight)

    def for_model(
        self, model: Model, labelled: bool = False, target: str | None = None,
        keep: Sequence[str] = (), weight: str | None = None,
    ) -> ModelRows:  # fmt: skip
        """Rows typed as the model's were. `keep` names columns for each batch's `kept`."""
        if labelled and target is None:
            if model.target is None and not self.paths[0].is_dir():
                raise SettingError("The model's labels had no name. Name their column: --target.")
            target = LABEL if model.target is None else str(model.target)
        target = target if labelled else None
        return ModelRows(self._openers, self.reading, model, target, keep, weight)

    def _openers(self, wanted: Wanted) -> list[Callable[[], OpenFile]]:
        return [partial(open_file, file, wanted, self.reading) for file in self.inputs]
