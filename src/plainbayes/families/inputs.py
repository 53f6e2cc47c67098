"""What a family declares that it reads, as data. SQL and the report interpret it.

A family's inputs come in the order of its table's columns. `keys` are rows of that table, and the
key UNKNOWN is no evidence.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from plainbayes.arrays import Array, Floats, Ints
from plainbayes.columns.vocabulary import UNKNOWN
from plainbayes.families.transform import ANY_NUMBER, Allowed, Transform

NUMBER = "number"  # as a `part`; the others are a date's "month", "weekday", "hour" and "time"
Texts = Callable[[Ints], list[str]]  # of some keys; a column may have millions


class Measure(NamedTuple):
    """A number, transformed, for a quadratic table. Each class has a mean and a deviation."""

    column: Hashable
    allowed: Allowed
    transform: Transform
    means: Floats
    deviations: Floats
    distribution: Literal["normal", "poisson", "other"]


class Joint(NamedTuple):
    """Numbers that vary together, for a correlated table. `measures` has each as it is alone."""

    measures: Sequence[Measure]
    has_gaps: Array  # whether each was missing from a row that had another


class Level(NamedTuple):
    """A value known by its text, for a lookup. Any but those of `keys` is no evidence."""

    column: Hashable
    keys: Ints
    texts: Texts
    missing: int = UNKNOWN


class Coded(NamedTuple):
    """A number or a part of a date whose whole part is a position in `keys`, for a lookup."""

    column: Hashable
    keys: Ints
    part: str = NUMBER
    names: Sequence[str] = ()  # of the codes, where they have any
    allowed: Allowed = ANY_NUMBER


class Binned(NamedTuple):
    """The same, where the position is how many of the `cuts` lie below it."""

    column: Hashable
    keys: Ints
    cuts: Floats
    part: str = NUMBER
    missing: int = UNKNOWN
    is_density: bool = False  # else the tally counts the rows in each bin


@dataclass(frozen=True, eq=False)
class Slots:
    """An earlier input made coarse: its key k has the slot `slots[k - first_key]`; -1 is none."""

    position: int
    first_key: int
    slots: Ints
    size: int


class Crossed(NamedTuple):
    """A combination, for a lookup: it has a key for each mixture of slots, in row-major order."""

    keys: Ints
    members: Sequence[Slots]


class Counted(NamedTuple):
    """Columns of counts, one for each key, for a linear table.

    With `above`, a transformed value above it counts once, and any other not at all.
    """

    columns: Sequence[Hashable]
    keys: Ints
    allowed: Allowed = ANY_NUMBER
    above: float | None = None
    transform: Transform = Transform()


class Document(NamedTuple):
    """Text, cut up as columns/tokenizer.py does, for a linear table."""

    column: Hashable
    keys: Ints
    texts: Texts
    ngrams: int
    punctuation: bool
    once: bool  # whether a word that repeats counts once


Input = Measure | Joint | Level | Coded | Binned | Crossed | Counted | Document
