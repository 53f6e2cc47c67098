"""The error model before any learning: what each slip costs, as -log of its chance.

An edit turns up to two letters of the word meant into up to two typed ones. The costs rank kinds
of slip by what is known of English spelling and the QWERTY keyboard. Doubling, swaps and accents
apply to every alphabet.
"""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations, pairwise, product
from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import Bytes, Ints
from plainbayes.spelling.index import EDGE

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


class EditTable(NamedTuple):
    """Edits as the kernels read them. A piece is no letter, one letter or two, by number."""

    letter_pieces: Ints  # by code point; the last cell stands for all higher ones
    pair_pieces: Ints  # by the pieces of the two letters
    costs: Bytes  # (piece meant, piece typed)
    cheapest: int  # no word is reached for less than this for each step of edit distance


def plain_cost(meant: str, typed: str) -> float:
    """The cost of an edit between letters that have nothing special about them."""
    if max(len(meant), len(typed)) > 1:
        return np.inf
    return REPLACE if meant and typed else OMIT if meant else INSERT


def default_costs(alphabet: Iterable[str]) -> dict[Edit, float]:
    """The edits that cost less than `plain_cost`, for a dictionary written in `alphabet`."""
    costs: dict[Edit, float] = {}
    for cost, edits in [
        (NEXT_KEY, _next_keys()),
        (EXTRA_VOWEL, product([""], _VOWELS)),
        (LOST_VOWEL, product(_VOWELS + _FAINT, [""])),
        (VOWEL, _both_orders(combinations(_VOWELS, 2))),
        (WEAK_VOWEL, _either_way(_WEAK_VOWELS)),
        (LIKE_SOUND, _either_way(_LIKE_SOUNDS)),
        (SAME_SOUND, _either_way(_SAME_SOUNDS)),
        (EXTRA_SILENT, _either_way(_SILENT)),
        (LOST_SILENT, _listed(_SILENT)),
        (ACCENT, _accents(alphabet)),
    ]:
        for edit in edits:
            costs[edit] = min(cost, costs.get(edit, cost))
    return costs


def edit_table(costs: Mapping[Edit, float]) -> EditTable:
    """Lay out `costs`, with `plain_cost` for every edit that they leave out."""
    sides = {side for edit in costs for side in edit}
    letters = sorted({*"".join(sides), EDGE})
    pairs = sorted(side for side in sides if len(side) == 2)
    pieces = {"": NOTHING} | {side: n for n, side in enumerate(letters + pairs, OTHER_PAIR + 1)}
    n_singles = OTHER_PAIR + 1 + len(letters)

    letter_pieces = np.full(ord(letters[-1]) + 2, OTHER_LETTER, np.int32)
    letter_pieces[[ord(letter) for letter in letters]] = [pieces[letter] for letter in letters]
    pair_pieces = np.full((n_singles, n_singles), OTHER_PAIR, np.int32)
    for pair in pairs:
        pair_pieces[pieces[pair[0]], pieces[pair[1]]] = pieces[pair]

    table = np.full((n_singles + len(pairs),) * 2, NEVER, np.uint8)
    table[:n_singles, :n_singles] = REPLACE * UNIT
    table[:n_singles, NOTHING], table[NOTHING, :n_singles] = OMIT * UNIT, INSERT * UNIT
    for barred in (OTHER_PAIR, pieces[EDGE]):
        table[barred, :] = table[:, barred] = NEVER
    cheapest = int(UNDOUBLE * UNIT)
    for (meant, typed), cost in costs.items():
        units = min(round(cost * UNIT), NEVER)
        table[pieces[meant], pieces[typed]] = units
        cheapest = min(cheapest, units // _steps(meant, typed))
    return EditTable(letter_pieces, pair_pieces, table, cheapest)


def _steps(meant: str, typed: str) -> int:
    """At least the edit distance between two pieces."""
    longer = max(len(meant), len(typed))
    return 1 if meant[:1] == typed[:1] or meant[-1:] == typed[-1:] else longer


def _listed(listing: str) -> Iterator[Edit]:
    for item in listing.replace("$", EDGE).split(", "):
        meant, typed = item.split(" ")
        yield meant, typed


def _either_way(listing: str) -> Iterator[Edit]:
    return _both_orders(_listed(listing))


def _both_orders(pairs: Iterable[Iterable[str]]) -> Iterator[Edit]:
    for one, other in pairs:
        yield from ((one, other), (other, one))


def _next_keys() -> Iterator[Edit]:
    touching = [pair for row in _KEYBOARD for pair in pairwise(row)]
    for upper, lower in pairwise(_KEYBOARD):
        touching += [*zip(upper, lower, strict=False), *zip(upper[1:], lower, strict=False)]
    return _both_orders(touching)


def _accents(alphabet: Iterable[str]) -> Iterator[Edit]:
    """Each letter for another that differs only in its accent."""
    by_base: dict[str, set[str]] = {}
    for letter in alphabet:
        parts = unicodedata.normalize("NFD", letter)
        if unicodedata.combining(parts[-1]):
            by_base.setdefault(parts[0], {parts[0]}).add(letter)
    for letters in by_base.values():
        yield from _both_orders(combinations(letters, 2))
