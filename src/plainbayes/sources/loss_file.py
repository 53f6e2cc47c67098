"""A loss matrix in a file: one row for each action, one column for each true class."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from plainbayes.errors import SettingError
from plainbayes.files.cells import place
from plainbayes.files.flags import ReadOptions
from plainbayes.files.formats import open_file
from plainbayes.files.names import Wanted
from plainbayes.files.paths import inputs
from plainbayes.model.decision import Loss
from plainbayes.sources.source import located
from plainbayes.values.dialect import Dialect
from plainbayes.values.kinds import NUMBER, Notation
from plainbayes.values.labels import Label
from plainbayes.values.near_matches import KnownClasses

_NAMES_A_COLUMN = r"^\s*-?[\p{L}_]|[*×]"


def chosen_loss(
    path: Path | None,
    unsure: float | None,
    classes: Sequence[Label],
    reading: ReadOptions | None = None,
) -> Loss | None:
    """The loss that `--loss` and `--unsure` ask for, if either is given."""
    if path is None and unsure is None:
        return None
    # The other flags describe the data, which may have been saved quite differently.
    own = ReadOptions(decimal=reading.decimal if reading else None)
    loss = Loss.zero_one(classes) if path is None else Loss.of(_read(path, classes, own), classes)
    return loss if unsure is None else loss.with_unsure(unsure)


def _read(
    path: Path, classes: Sequence[Label], reading: ReadOptions
) -> dict[str, dict[Label, Any]]:
    names = [str(label) for label in classes]
    opened = open_file(inputs([path], reading)[0], Wanted(names), reading)
    pieces = [piece.read() for piece in opened.pieces()]
    if not any(cells.table.height for cells in pieces):
        raise SettingError(f"{path} needs a row for each action, below a row of the classes.")
    table = pl.concat([cells.table for cells in pieces], how="diagonal").cast(pl.String)
    columns = [column for column in table if column.str.strip_chars().str.len_bytes().sum()]
    known, costs = KnownClasses(names), {}
    columns.sort(key=lambda column: known.read(column.name) in known)  # the actions may come last
    actions = columns[0].str.strip_chars().replace("", None)
    if actions.has_nulls() or actions.is_duplicated().any():
        raise SettingError(f"A column of {path} must name each action once.")
    for column in columns[1:]:
        name = str(known.read(column.name))
        if name in costs or column.name in opened.repeated:
            raise SettingError(f"{path} has two columns for the class {name!r}.")
        if name in known:
            costs[name] = column.alias(name)
    # A cell that begins with a letter or has a factor names a column of the data.
    named = {
        name: column.str.contains(_NAMES_A_COLUMN).fill_null(False)
        for name, column in costs.items()
    }
    numbers = {name: column.set(named[name], None) for name, column in costs.items()}
    with located(partial(place, pl.concat([cells.places for cells in pieces])), has_flags=True):
        dialect = Dialect(Notation(), opened.separator, reading.decimal)
        read = dialect.numbers(numbers, dict.fromkeys(costs, NUMBER))
    values: dict[str, list[Any]] = {name: column.to_list() for name, column in read.items()}
    for name, column in costs.items():
        for row in named[name].arg_true():
            values[name][row] = column[row]
    by_class = {label: values[str(label)] for label in classes if str(label) in values}
    return {
        action: {label: column[row] for label, column in by_class.items()}
        for row, action in enumerate(actions)
    }
