"""The files that a user names: rows to read a batch at a time, and a table of costs."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from plainbayes.base.storage import PathLike
from plainbayes.errors import SettingError
from plainbayes.files.cells import Wanted, place
from plainbayes.files.flags import ReadOptions
from plainbayes.files.opening import inputs, open_file
from plainbayes.model.decision import Loss
from plainbayes.model.model import Model
from plainbayes.sources.file_source import FilesForModel, FilesForTraining
from plainbayes.sources.source import Roles, located
from plainbayes.values.labels import KnownClasses, Label
from plainbayes.values.notation import NUMBER, Notation
from plainbayes.values.written import Dialect

# A cell that begins with a letter or has a factor names a column of the data.
_FORMULA = r"(?s)^(\s*-?[\p{L}_]|.*[*×]).*"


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
    """Files and the way to read them. `paths` are those that were found."""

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


def chosen_loss(
    path: Path | None,
    unsure: float | None,
    classes: Sequence[Label],
    reading: ReadOptions | None = None,
) -> Loss | None:
    """The loss that `--loss` and `--unsure` ask for, if either is given."""
    if path is None and unsure is None:
        return None
    loss = Loss.of(_costs(path, classes, reading), classes) if path else Loss.zero_one(classes)
    return loss if unsure is None else loss.with_unsure(unsure)


def _costs(path: Path, classes: Sequence[Label], reading: ReadOptions | None) -> dict[str, Any]:
    """{action: {true class: cost}}, from a row for each action and a column for each class."""
    labels = {str(label): label for label in classes}
    options = ReadOptions()  # the user's flags describe the data, which may be saved otherwise
    opened = open_file(inputs([path], options)[0], Wanted([*labels]), options)
    pieces = [piece.read() for piece in opened.pieces()]
    if not any(len(cells.table) for cells in pieces):
        raise SettingError(f"{path} needs a row for each action, below a row of the classes.")
    table = pl.concat([cells.table for cells in pieces], how="diagonal").cast(pl.String)
    known = KnownClasses([*labels])
    filled = (column for column in table if (column.str.strip_chars() != "").any())
    # The actions may come last.
    first, *others = sorted(filled, key=lambda column: known.read(column.name) in known)
    actions = first.str.strip_chars().replace("", None)
    if actions.has_nulls() or actions.is_duplicated().any():
        raise SettingError(f"A column of {path} must name each action once.")
    numbers, formulas = {}, {}
    for column in others:
        name = str(known.read(column.name))
        if name in numbers or column.name in opened.repeated:
            raise SettingError(f"{path} has two columns for the class {name!r}.")
        if name in known:
            formulas[name] = column.str.extract(_FORMULA, 0)
            numbers[name] = column.set(formulas[name].is_not_null(), None).alias(name)
    with located(partial(place, pl.concat([cells.places for cells in pieces])), has_flags=True):
        dialect = Dialect(Notation(), opened.separator, reading.decimal if reading else None)
        numbers = dialect.numbers(numbers, dict.fromkeys(numbers, NUMBER))
    costs: dict[str, Any] = {action: {} for action in actions}
    for name, column in numbers.items():
        for row, formula, number in zip(costs.values(), formulas[name], column, strict=True):
            row[labels[name]] = formula or number
    return costs
