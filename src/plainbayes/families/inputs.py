"""What a family declares that it reads, as data. SQL and the report interpret it.

A family's inputs come in the order in which its table reads them. `keys` are rows of that table,
and the key UNKNOWN is no evidence.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.families.transform import ANY_NUMBER, Allowed, Transform
from plainbayes.values.strings import UNKNOWN
from plainbayes.words.cut import Cut
from plainbayes.words.disguises import Lexicon

# What an input may take from a column: the number, a date's seconds since 1970, or a date's part.
NUMBER, TIME = "number", "time"
_MONTHS = "January February March April May June July August September October November December"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
DATE_PARTS = {  # each with the names of its codes
    "month": _MONTHS.split(),
    "weekday": _WEEKDAYS.split(),
    "hour": [f"{hour:02}:00–{hour:02}:59" for hour in range(24)],
}
Texts = Callable[[Ints], list[str]]  # of some keys; a column may have millions


class Measure(NamedTuple):
    """A number, transformed, for a table of tiles. Each class has a mean and a deviation."""

    column: Hashable
    allowed: Allowed
    transform: Transform
    means: Floats
    deviations: Floats
    distribution: Literal["normal", "poisson", "other"]
    is_required: bool = False  # whether the table's formula needs it, so that SQL refuses a gap
    gap_limit: int | None = None  # if it is required and yet had gaps: how many columns may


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
    """A number or a part of a date, for a lookup. Its key's position is how many cuts lie below."""

    column: Hashable
    keys: Ints
    cuts: Floats
    part: str = NUMBER
    missing: int = UNKNOWN
    is_density: bool = False  # else the tally counts the rows in each bin
    is_whole: bool = False  # whether its bins are named by whole numbers

    def name(self, first: int, stop: int) -> str:
        """The values in a run of bins, such as `2.5 < x ≤ 7`, or `3 to 7` of whole numbers."""
        low = self.cuts[first - 1] if first > 0 else None
        high = self.cuts[stop - 1] if stop <= len(self.cuts) else None
        least, most = (None if cut is None else math.floor(cut) for cut in (low, high))
        if self.part in DATE_PARTS:
            names = DATE_PARTS[self.part][None if least is None else least + 1 :]
            last = DATE_PARTS[self.part][-1 if most is None else most]
            return last if last == names[0] else f"{names[0]} to {last}"
        if least is None:
            return "any" if most is None else f"≤ {most if self.is_whole else self._written(high)}"
        if most is None:
            return f"≥ {least + 1}" if self.is_whole else f"> {self._written(low)}"
        if self.is_whole:
            return str(most) if most <= least + 1 else f"{least + 1} to {most}"
        return f"{self._written(low)} < x ≤ {self._written(high)}"

    def _written(self, cut: Any) -> Any:
        return np.datetime64(int(cut), "s") if self.part == TIME else f"{cut:.10g}"


@dataclass(frozen=True, eq=False)
class Slots:
    """The earlier input at `position`, made coarse."""

    position: int
    column: Hashable
    of_keys: Callable[[Ints], Ints]  # the slot of each of that input's keys, or -1
    size: int
    names: Callable[[], list[str]]  # what each slot holds


class Crossed(NamedTuple):
    """A combination, for a lookup: it has a key for each mixture of slots, in row-major order."""

    keys: Ints
    members: Sequence[Slots]

    def names(self, cells: Ints) -> list[Array]:
        """For each member, what it holds in each of these mixtures."""
        slots = np.unravel_index(cells, [member.size for member in self.members])
        return [np.array(m.names(), object)[at] for m, at in zip(self.members, slots, strict=True)]


class Tree(NamedTuple):
    """Tests of slots, for a lookup. The node that they end in has the key `first_key` + node.

    A node is (member, low, high, child). If that member's slot lies from low to high the next node
    is the child, and otherwise the one after it. A leaf's child is 0.
    """

    first_key: int
    members: Sequence[Slots]
    nodes: Sequence[Sequence[int]]
    root: int


class Counted(NamedTuple):
    """Columns of counts, one for each key, for a linear table.

    With `above`, a transformed value above it counts once, and any other not at all.
    """

    columns: Sequence[Hashable]
    keys: Ints
    allowed: Allowed = ANY_NUMBER
    above: float | None = None
    transform: Transform = Transform()
    is_normed: bool = False  # whether a row's amounts are divided by the root of their sum


class Document(NamedTuple):
    """Text or tags, cut into tokens, for a linear table."""

    column: Hashable
    keys: Ints
    texts: Texts
    cut: Cut
    once: bool  # whether a word that repeats counts once
    lexicon: Lexicon | None = None
    is_normed: bool = False  # whether a word counts as 1 over the root of the document's tokens
    undisguised: Sequence[str] = ()  # other words that the lexicon leaves as they are


Input = Measure | Level | Coded | Binned | Crossed | Tree | Counted | Document
