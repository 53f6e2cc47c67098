"""An error model counted from (wrong, right) pairs, after Brill and Moore (2000)."""

import math
import reprlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import Any

from plainbayes.base.codec import require
from plainbayes.errors import DataError
from plainbayes.spelling.edits import Edit, plain_cost
from plainbayes.spelling.index import EDGE
from plainbayes.spelling.words import fold, is_plain

PRIOR_WEIGHT = 300  # the default costs count as this many sightings of each piece
MOST_EDITS = 2000  # the commonest are kept; the table grows with the square of this
CHEAPEST = 1.0  # no slip is so usual that it comes free


@dataclass(frozen=True)
class EditTally:
    """How often each edit was made, and how often each piece of a word was there to be edited."""

    edits: Counter[Edit] = field(default_factory=Counter)
    pieces: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: "EditTally") -> "EditTally":
        return EditTally(self.edits + other.edits, self.pieces + other.pieces)

    def costs(self, defaults: Mapping[Edit, float]) -> dict[Edit, float]:
        """-log P(typed piece | piece meant), shrunk towards the defaults."""
        commonest = sorted(self.edits, key=lambda edit: (-self.edits[edit], edit))[:MOST_EDITS]
        costs = {}
        for edit in {*defaults, *commonest}:
            expected = PRIOR_WEIGHT * math.exp(-defaults.get(edit, plain_cost(*edit)))
            chance = (self.edits[edit] + expected) / (self.pieces[edit[0]] + PRIOR_WEIGHT)
            costs[edit] = max(CHEAPEST, -math.log(chance))
        return costs

    def to_data(self) -> dict[str, Any]:
        return {
            "edits": sorted([*edit, count] for edit, count in self.edits.items()),
            "pieces": dict(sorted(self.pieces.items())),
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "EditTally":
        edits = Counter({(meant, typed): count for meant, typed, count in data["edits"]})
        pieces = Counter(dict(data["pieces"]))
        sides = [*pieces, *(side for edit in edits for side in edit)]
        require(all(isinstance(side, str) and len(side) <= 2 for side in sides), "edit")
        require(all(meant != typed for meant, typed in edits), "edit")
        counts = [*edits.values(), *pieces.values()]
        require(all(isinstance(count, int) and 0 < count < 2**63 for count in counts), "count")
        return cls(edits, pieces)


def tally_edits(pairs: Iterable[tuple[str, str]], turkish: bool = False) -> EditTally:
    """Count each slip alone, and with what stands to its left and to its right.

    >>> sorted(tally_edits([("kat", "cat")]).edits)
    [('\\nc', '\\nk'), ('c', 'k'), ('ca', 'ka')]
    """
    tally = EditTally()
    for (wrong, right), count in Counter(_checked(pairs, turkish)).items():
        steps = [(EDGE, EDGE), *align(right, wrong), (EDGE, EDGE)]
        merged = [(one[0] + other[0], one[1] + other[1]) for one, other in pairwise(steps)]
        for meant, typed in steps + merged:
            if meant != typed and max(len(meant), len(typed)) <= 2:
                tally.edits[meant, typed] += count
        for piece in (*EDGE + right + EDGE, *map("".join, pairwise(EDGE + right + EDGE))):
            tally.pieces[piece] += count
        tally.pieces[""] += count * (len(right) + 1)
    return tally


def align(meant: str, typed: str) -> tuple[Edit, ...]:
    """The fewest edits that turn one word into the other, with the kept letters between them.

    >>> align("phone", "fone")[:3]
    (('p', 'f'), ('h', ''), ('o', 'o'))
    """

    @cache
    def rest(i: int, j: int) -> tuple[int, tuple[Edit, ...]]:
        here, there = meant[i : i + 2], typed[j : j + 2]
        if not here and not there:
            return 0, ()
        steps = [(here[:1], there[:1])]
        if here and there and here[0] != there[0]:
            steps += [(here[0], ""), ("", there[0])]
            steps += [(here, there)] if here == there[::-1] else []
        ways = []
        for step in steps:
            slips, later = rest(i + len(step[0]), j + len(step[1]))
            ways.append((slips + (step[0] != step[1]), (step, *later)))
        return min(ways, key=lambda way: way[0])

    return rest(0, 0)[1]


def _checked(pairs: Iterable[tuple[str, str]], turkish: bool) -> Iterator[tuple[str, str]]:
    """The folded pairs that show a slip within one word."""
    if isinstance(pairs, (str, bytes)) or not hasattr(pairs, "__iter__"):
        raise DataError(f"Expected a list of (wrong, right) pairs, not {reprlib.repr(pairs)}.")
    for position, pair in enumerate(pairs.items() if isinstance(pairs, Mapping) else pairs):
        words = list(pair) if hasattr(pair, "__iter__") and not isinstance(pair, str) else []
        if len(words) != 2 or not all(isinstance(word, str) for word in words):
            raise DataError(
                f"Pair {position} must be two strings, (wrong, right), not {reprlib.repr(pair)}."
            )
        wrong, right = (fold(word.strip(), turkish) for word in words)
        if wrong != right and is_plain(wrong) and is_plain(right):
            yield wrong, right
