"""The error model: what each slip costs, as -log of its chance.

An edit turns up to two letters of the word meant into up to two typed ones. The default costs rank
kinds of slip by what is known of English spelling and the QWERTY keyboard. Doubling, swaps and
accents apply to every alphabet. Counts from (wrong, right) pairs move the costs away from those,
after Brill and Moore (2000).
"""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, combinations, pairwise, product
from typing import Any, NamedTuple, Self

import numpy as np

from plainbayes.base.arrays import Bytes, Ints
from plainbayes.base.codec import require
from plainbayes.spelling.language import EDGE, commonest_first

Edit = tuple[str, str]  # (meant, typed)

UNIT = 10  # kernels count whole tenths of a nat, so sums are exact and ties are ties
NEVER = 255
NOTHING, OTHER_LETTER, OTHER_PAIR = 0, 1, 2  # the pieces that stand for no listed letters

# Any letters.
REPLACE, INSERT, OMIT = 7.5, 7.5, 4.5
SWAP, DOUBLE, UNDOUBLE = 4.0, 3.5, 2.0
# Particular letters.
ACCENT = 2.0
VOWEL, WEAK_VOWEL, EXTRA_VOWEL, LOST_VOWEL = 5.0, 3.5, 5.5, 3.0
SAME_SOUND, LIKE_SOUND = 3.0, 5.0
LOST_SILENT, EXTRA_SILENT = 2.5, 5.0
NEXT_KEY = 6.0

_VOWELS = "aeiouy"
_FAINT = "hr"  # often unheard, and so lost as easily as a vowel
_WEAK_VOWELS = "a e, e i, a i, i y, a o, o u"
_SAME_SOUNDS = (
    "c s, c k, s z, f ph, k ck, c ck, c ss, c sc, s sc, ss sc, g j, g dg, j dg, x ks, x cs, x cc, "
    "x xc, x xs, ti si, ti ci, ci si, ti sh, ci sh, si sh, w wh, ee ea, ee ie, ea ie, ee ei, "
    "ie ei, y ie, ou ow, ai ay, le el, le al, er re, e$ $, ce s, ce se, ed t, ed d"
)
_LIKE_SOUNDS = (
    "m n, d t, b p, b d, f v, g k, g c, c q, k q, c t, s t, s x, c x, u w, s sh, ch sh, k ch, "
    "c ch, f gh, f th, k qu, c qu, oo ew, ue ew, u ew, u oo, i ee, y ee"
)
_SILENT = "e$ $, kn n, wr r, ps s, gn n, mb m, mn m, gh , gu g, cq q, tc c, rh r, xh x, ' "
_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")

PRIOR_WEIGHT = 300  # the default costs count as this many sightings of each piece
MOST_EDITS = 2000  # the commonest are kept; the table grows with the square of this
CHEAPEST = 1.0  # no slip is so usual that it comes free


def plain_cost(meant: str, typed: str) -> float:
    """The cost of an edit between letters that have nothing special about them."""
    if max(len(meant), len(typed)) > 1:
        return math.inf
    return REPLACE if meant and typed else OMIT if meant else INSERT


def default_costs(alphabet: Iterable[str]) -> dict[Edit, float]:
    """The edits that cost less than `plain_cost`, for a dictionary written in `alphabet`."""
    next_keys = [pair for row in _KEYBOARD for pair in pairwise(row)]
    for upper, lower in pairwise(_KEYBOARD):
        next_keys += [*zip(upper, lower, strict=False), *zip(upper[1:], lower, strict=False)]
    by_base: dict[str, set[str]] = {}  # letters that differ only in their accents
    for letter in alphabet:
        parts = unicodedata.normalize("NFD", letter)
        if unicodedata.combining(parts[-1]):
            by_base.setdefault(parts[0], {parts[0]}).add(letter)

    costs: dict[Edit, float] = {}
    for cost, reverse_cost, edits in [
        (NEXT_KEY, NEXT_KEY, next_keys),
        (LOST_VOWEL, EXTRA_VOWEL, product(_VOWELS, [""])),
        (LOST_VOWEL, math.inf, product(_FAINT, [""])),
        (VOWEL, VOWEL, combinations(_VOWELS, 2)),
        (WEAK_VOWEL, WEAK_VOWEL, _listed(_WEAK_VOWELS)),
        (LIKE_SOUND, LIKE_SOUND, _listed(_LIKE_SOUNDS)),
        (SAME_SOUND, SAME_SOUND, _listed(_SAME_SOUNDS)),
        (LOST_SILENT, EXTRA_SILENT, _listed(_SILENT)),
        *((ACCENT, ACCENT, combinations(letters, 2)) for letters in by_base.values()),
    ]:
        for one, other in edits:
            for edit, price in ((one, other), cost), ((other, one), reverse_cost):
                if price < costs.get(edit, math.inf):
                    costs[edit] = price
    return costs


def _listed(listing: str) -> list[list[str]]:
    return [item.split(" ") for item in listing.replace("$", EDGE).split(", ")]


@dataclass(frozen=True)
class EditTally:
    """How often each edit was made, and how often each piece of a word was there to be edited."""

    edits: Counter[Edit] = field(default_factory=Counter)
    pieces: Counter[str] = field(default_factory=Counter)

    def with_slips(self, slips: Mapping[tuple[str, str], int]) -> "EditTally":
        """With these (wrong, right) pairs counted: each edit alone, and with either neighbour.

        >>> sorted(EditTally().with_slips({("kat", "cat"): 1}).edits)
        [('\\nc', '\\nk'), ('c', 'k'), ('ca', 'ka')]
        """
        edits = self.edits.copy()
        pieces = self.pieces.copy()
        for (wrong, right), count in slips.items():
            steps = [(EDGE, EDGE), *align(right, wrong), (EDGE, EDGE)]
            merged = [(a + c, b + d) for (a, b), (c, d) in pairwise(steps)]
            for meant, typed in steps + merged:
                if meant != typed and max(len(meant), len(typed)) <= 2:
                    edits[meant, typed] += count
            word = EDGE + right + EDGE
            for piece in (*word, *map("".join, pairwise(word))):
                pieces[piece] += count
            pieces[""] += count * (len(right) + 1)
        return EditTally(edits, pieces)

    def costs(self, defaults: Mapping[Edit, float]) -> dict[Edit, float]:
        """-log P(typed piece | piece meant), shrunk towards the defaults."""
        costs = {}
        for edit in {*defaults, *commonest_first(self.edits)[:MOST_EDITS]}:
            expected = PRIOR_WEIGHT * math.exp(-defaults.get(edit, plain_cost(*edit)))
            chance = (self.edits[edit] + expected) / (self.pieces[edit[0]] + PRIOR_WEIGHT)
            costs[edit] = max(CHEAPEST, -math.log(chance))
        return costs

    def to_data(self) -> dict[str, Any]:
        """What a saved speller holds of its errors."""
        return {
            "edits": sorted([*edit, count] for edit, count in self.edits.items()),
            "pieces": dict(sorted(self.pieces.items())),
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        """The reverse of `to_data`."""
        edits = Counter({(meant, typed): count for meant, typed, count in data["edits"]})
        pieces = Counter(dict(data["pieces"]))
        require(
            all(isinstance(side, str) and len(side) <= 2 for side in chain(pieces, *edits)), "edit"
        )
        require(all(meant != typed for meant, typed in edits), "edit")
        counts = [*edits.values(), *pieces.values()]
        require(all(isinstance(count, int) and 0 < count < 2**63 for count in counts), "count")
        return cls(edits, pieces)


def align(meant: str, typed: str) -> tuple[Edit, ...]:
    """The fewest edits that turn one word into the other, with the kept letters between them.

    >>> align("phone", "fone")[:3]
    (('p', 'f'), ('h', ''), ('o', 'o'))
    """

    @cache
    def cheapest(meant: str, typed: str) -> tuple[int, tuple[Edit, ...]]:
        if not meant and not typed:
            return 0, ()
        steps = [(meant[:1], typed[:1])]
        if meant and typed and meant[0] != typed[0]:
            steps += [(meant[0], ""), ("", typed[0])]
            if meant[:2] == typed[1::-1]:
                steps.append((meant[:2], typed[:2]))
        ways = []
        for old, new in steps:
            slips, later = cheapest(meant.removeprefix(old), typed.removeprefix(new))
            ways.append((slips + (old != new), ((old, new), *later)))
        return min(ways, key=lambda way: way[0])

    return cheapest(meant, typed)[1]


class EditTable(NamedTuple):
    """Edits as the kernels read them. A piece is no letter, one letter or two, by number."""

    letter_pieces: Ints  # by code point; the last cell stands for all higher ones
    pair_pieces: Ints  # by the pieces of the two letters
    costs: Bytes  # (piece meant, piece typed)
    cheapest: int  # no word is reached for less than this for each step of edit distance


def edit_table(costs: Mapping[Edit, float]) -> EditTable:
    """Lay out `costs`, with `plain_cost` for every edit that they leave out."""
    sides = set(chain(*costs))
    letters = sorted({*"".join(sides), EDGE})
    pairs = sorted(side for side in sides if len(side) == 2)
    pieces = {"": NOTHING} | {side: n for n, side in enumerate(letters + pairs, OTHER_PAIR + 1)}
    n_singles = OTHER_PAIR + 1 + len(letters)

    letter_pieces = np.full(ord(letters[-1]) + 2, OTHER_LETTER, np.int32)
    for letter in letters:
        letter_pieces[ord(letter)] = pieces[letter]
    pair_pieces = np.full((n_singles, n_singles), OTHER_PAIR, np.int32)
    for pair in pairs:
        pair_pieces[pieces[pair[0]], pieces[pair[1]]] = pieces[pair]

    table = np.full((n_singles + len(pairs),) * 2, NEVER, np.uint8)
    table[:n_singles, :n_singles] = REPLACE * UNIT
    table[:n_singles, NOTHING] = OMIT * UNIT
    table[NOTHING, :n_singles] = INSERT * UNIT
    barred = [OTHER_PAIR, pieces[EDGE]]
    table[barred] = table[:, barred] = NEVER
    cheapest = int(UNDOUBLE * UNIT)
    for (meant, typed), cost in costs.items():
        table[pieces[meant], pieces[typed]] = units = min(round(cost * UNIT), NEVER)
        # At least the edit distance between the two pieces.
        shares_an_end = meant[:1] == typed[:1] or meant[-1:] == typed[-1:]
        cheapest = min(cheapest, units if shares_an_end else units // max(len(meant), len(typed)))
    return EditTable(letter_pieces, pair_pieces, table, cheapest)
