"""A model's first rows, and the family that each of their columns gets."""

from collections.abc import Hashable, Iterable, Mapping
from functools import partial
from typing import Any

from plainbayes.columns.adapters import DOCUMENTS, as_frame, is_instance
from plainbayes.columns.frame import Frame, SparseFrame
from plainbayes.columns.guess import NUMBERS, Guess, guess
from plainbayes.columns.values import is_token_list
from plainbayes.families import as_family
from plainbayes.families.base import Family
from plainbayes.families.text import Text

GIVEN = "as given"


def expects_documents(X: Any, wants_text: bool, surely: bool = False) -> bool:
    """Whether lists of strings are token lists. Lists of one string each are a table's rows."""
    if not wants_text or not isinstance(X, list | tuple):
        return False
    return surely or not all(is_token_list(row) and len(row) == 1 for row in X)


def first_row(row: Any, families: Any) -> Frame:
    """A model's very first row, with an empty cell for each column that only `families` names."""
    if is_instance(row, "pandas", "Series"):
        row = row.to_dict()
    if not isinstance(row, Mapping):
        named = list(families) if isinstance(families, Mapping) else []
        frame = as_frame([row], expect_documents=families is None or _wants_text(families))
        if frame.is_documents and len(named) == 1 and named != [DOCUMENTS]:
            return Frame.of_row(named, [row])
        return frame
    if isinstance(families, Mapping):
        row = {**row, **{name: None for name in families if name not in row}}
    return Frame.of_row(list(row), list(row.values()))


def first_rows(X: Any, families: Any) -> Frame:
    """The rows that a schema is guessed from."""
    return as_frame(X, expects_documents(X, _wants_text(families)))


def _wants_text(families: Any) -> bool:
    if isinstance(families, Mapping):
        return list(families) == [DOCUMENTS]
    return families is not None and isinstance(as_family(families), Text)


def guess_column(frame: Frame, position: int) -> Guess:
    """The container often settles it."""
    if isinstance(frame, SparseFrame):
        return Guess("multinomial", "a sparse matrix")
    if frame.is_uniform:
        return NUMBERS
    return Guess("text", "documents") if frame.is_documents else guess(frame.column(position))


def choose(
    frame: Frame, positions: Iterable[int], families: Any
) -> dict[Hashable, tuple[Family | None, str]]:
    """Each column's family, as given or as guessed, with the reason."""
    chosen = {}
    for position in positions:
        name = frame.names[position]
        given = families.get(name) if isinstance(families, Mapping) else families
        choice, reason = guess_column(frame, position) if given is None else (given, GIVEN)
        family = as_family(choice)
        chosen[name] = family and family.adapted(partial(frame.column, position)), reason
    return chosen
