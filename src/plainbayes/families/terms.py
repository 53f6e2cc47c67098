"""A score's terms written out for people: one row's factors, and sheets of what was learned."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import Floats
from plainbayes.values.column import is_missing
from plainbayes.values.frame import Names

MISSING = "(missing)"  # a factor's value, where a gap is evidence
SheetRows = list[tuple[str, list[str]]]  # each has a heading, and one cell for each class


class Formulas(Sequence[str]):
    """`write` of each class's numbers, put off because few of them are ever read."""

    def __init__(self, write: Callable[..., str], *numbers: Any) -> None:
        self._write, self._numbers = write, numbers

    def __len__(self) -> int:
        return len(self._numbers[0])

    def __getitem__(self, label: Any) -> Any:
        if isinstance(label, slice):
            return tuple(self)[label]
        return self._write(*(each[label] for each in self._numbers))

    def __repr__(self) -> str:
        return repr(tuple(self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and tuple(self) == tuple(other)


@dataclass(frozen=True)
class Factor:
    """What one value multiplies a row's joint by. Each sequence follows the classes."""

    columns: tuple[Hashable, ...]
    value: Any
    log_evidence: Floats
    working: Sequence[str] = ()  # how each factor is reached, such as "3/8"
    note: str = ""  # why there is no working, such as "missing"
    overall: str = ""  # the value's frequency among all the rows
    count: float | None = None  # how often a word occurs; None if the factor is not a word's


class Sheet(NamedTuple):
    """A small table of what was learned from some columns."""

    columns: tuple[Hashable, ...]
    caption: str
    rows: SheetRows


def number(value: float, digits: int = 4) -> str:
    """A count in full, anything else to a few digits.

    >>> number(48842.0), number(0.123456), number(1234567.8)
    ('48842', '0.1235', '1234568')
    """
    value = float(value)  # arithmetic on a NumPy scalar is several times slower
    if value % 1 == 0 or abs(value) >= 10**digits:
        return f"{value:.0f}" if abs(value) < 1e15 else f"{value:.{digits}g}"
    return f"{value:.{digits}g}"


def value_text(value: Any) -> str:
    """A row's value as its owner would write it; empty if it is missing.

    >>> [*map(value_text, (1200.0, 0.1 + 0.2, datetime(2024, 3, 31), None))]
    ['1200', '0.3', '2024-03-31', '']
    """
    if is_missing(value):
        return ""
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return f"{value:.12g}" if isinstance(value, float) else str(value).strip()


def quoted(word: str) -> str:
    """A word for a list. It may hold commas and spaces of its own."""
    return f"'{word}'" if '"' in word else f'"{word}"'


def fraction(count: float, total: float, alpha: float = 0, added: float = 0) -> str:
    """A relative frequency with its smoothing in view.

    >>> fraction(3, 8), fraction(3, 8, 1, 3)
    ('3/8', '(3+1)/(8+3)')
    """
    top = f"({number(count)}+{number(alpha)})" if alpha else number(count)
    bottom = f"({number(total)}+{number(added)})" if added else number(total)
    return f"{top}/{bottom}"


def fractions(counts: Floats, totals: Floats, alpha: float = 0, added: float = 0) -> Formulas:
    """A fraction for each class. The numbers are copied, since the model may learn on."""
    return Formulas(partial(fraction, alpha=alpha, added=added), np.array(counts), np.array(totals))


def factor_cells(logs: Floats) -> list[str]:
    """Each class's factor, from its log, as a sheet shows it."""
    return [number(factor, 3) for factor in np.exp(logs)]


def column_sheets(names: Names, caption: str, rows: dict[str, Floats]) -> list[Sheet]:
    """A sheet for each column, from the (columns, classes) numbers under each heading."""
    return [
        Sheet((name,), caption, [(heading, [*map(number, rows[heading][j])]) for heading in rows])
        for j, name in enumerate(names)
    ]


def and_more(rows: SheetRows, total: int) -> SheetRows:
    """The rows, and a last one that says how many were left out."""
    return rows if total <= len(rows) else [*rows, (f"… {total - len(rows):,} more", [])]
