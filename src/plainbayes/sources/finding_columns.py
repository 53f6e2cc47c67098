"""Finding the columns that the user or a model names in an opened file."""

from collections.abc import Sequence

from plainbayes.errors import DataError
from plainbayes.files.cells import OpenFile, matched
from plainbayes.model.schema import hint


def find_columns(
    opened: OpenFile, needed: Sequence[str], optional: Sequence[str], why: str
) -> dict[str, str]:
    """The file's name for each column. Raises DataError if a needed one is absent."""
    names = matched(dict.fromkeys([*needed, *optional]), opened.columns, opened.name)
    for name in needed:
        if names.get(name) in opened.repeated:
            raise DataError(f"{opened.name} has two columns named {names[name]!r}.")
        if name in names:
            continue
        advice = hint(name, opened.columns)
        if not (opened.omits_empty and names) or "Did you mean" in advice:
            advice += "" if names else " If the file has no header, pass --no-header."
            raise DataError(f"{opened.name} has no column {name!r}, {why}.{advice}")
        opened.remarks.append(f"No row of {opened.name} has {name!r}, so it counts as missing.")
    return names


def column_in(opened: OpenFile, name: str, role: str) -> str:
    """By name, or else by number, or as "first" or "last"."""
    columns = opened.columns
    if found := matched([name], columns, opened.name):
        return found[name]
    positions = {"first": 1, "last": len(columns)}
    if not opened.has_header and name.isdecimal():
        positions[name] = int(name)
    if 1 <= positions.get(name, 0) <= len(columns):
        return columns[positions[name] - 1]
    advice = hint(name, columns)
    guessed_header = opened.separator and opened.has_header
    if len(columns) == 1 and name in columns[0].split():
        advice += (
            " If spaces part the columns, every row needs as many cells as the header: put "
            "quotation marks around a cell with spaces, and ? for an empty one."
        )
    elif guessed_header and role == "label column" and "Did you mean" not in advice:
        advice += " If the file has no header, pass --no-header."
    raise DataError(f"{opened.name} has no {role} {name!r}.{advice}")
