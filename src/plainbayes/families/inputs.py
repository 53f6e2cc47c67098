"""What a family declares that it reads, as data. SQL and the report interpret it.

A family's inputs come in the order of its table's columns. `keys` are rows of that table, and the
key UNKNOWN is no evidence.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.families.transform import ANY_NUMBER, Allowed, Transform
from plainbayes.tables.bells import Bells
from plainbayes.values.vocabulary import UNKNOWN
from plainbayes.words.cut import Cut
from plainbayes.words.lexicon import Lexicon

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


class Tree(NamedTuple):
    """Tests of slots, for a lookup. The node that they end in has the key `first_key` + node.

    A node is (member, low, high, child). If that member's slot lies from low to high the next node
    is the child, and otherwise the one after it. A leaf's child is 0.
    """

    first_key: int
    members: Sequence[Slots]
    nodes: Sequence[Sequence[int]]
    root: int


class Scored(NamedTuple):
    """Earlier inputs of bins, read together. It comes last, since it has no keys of its own."""

    positions: Ints
    scores: Sequence[Floats]  # what each one's bins stand for
    fills: Floats  # for each, the others' weights in a score that is missing
    bells: Sequence[tuple[float, Bells]]  # with their weights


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
    """Text or tags, cut into tokens, for a linear table."""

    column: Hashable
    keys: Ints
    texts: Texts
    cut: Cut
    once: bool  # whether a word that repeats counts once
    lexicon: Lexicon | None = None


Input = Measure | Joint | Level | Coded | Binned | Crossed | Tree | Scored | Counted | Document
