"""What the tokenizer knows about each character, worked out the first time it is met."""

import unicodedata
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np

# Kinds. A character not yet entered has kind 0.
LETTER, MARK, INVISIBLE, UNSPACED, EMOJI, PUNCTUATION, SPACE = range(1, 8)
KIND_BITS = 7
NEEDS_CONTEXT = 8  # folds to several characters, or may combine with its neighbour
FOLDED_SHIFT = 4

_UNSPACED_SCRIPTS = (
    "CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "BOPOMOFO", "YI ",
    "THAI", "LAO", "KHMER", "MYANMAR",
)  # fmt: skip
# Chinese uses it all the time. Folding it to "..." would only send those texts the slow way.
_ELLIPSIS = "…"
_COMMON_CHINESE = np.arange(0x4E00, 0xA000)  # known in advance, since a text meets thousands
# Blanks of no width become the word joiner, which is invisible, and 🅐 and 🅰 become a.
_DISGUISES = dict.fromkeys("\u200b\u115f\u1160", "\u2060") | {
    chr(a + letter): chr(ord("a") + letter) for a in (0x1F150, 0x1F170) for letter in range(26)
}


def fold(text: str) -> str:
    """Case and width folded: Unicode's NFKC with case folding.

    >>> fold("ＦＥＥ Straße")
    'fee strasse'
    """
    return _ELLIPSIS.join(
        unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", piece).casefold())
        for piece in text.split(_ELLIPSIS)
    )


def kind_of(character: str) -> int:
    """The part that a folded character plays in tokens."""
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if (category == "Cf" and name != "ZERO WIDTH SPACE") or name.startswith("VARIATION SELECTOR"):
        return INVISIBLE
    if category[0] == "M":
        return MARK
    if category[0] in "LN" or character == "_":
        return UNSPACED if name.startswith(_UNSPACED_SCRIPTS) and category != "Nd" else LETTER
    if "\u2600" <= character <= "\u27bf" or "\U0001f000" <= character <= "\U0001faff":
        return EMOJI
    return PUNCTUATION if category[0] in "PS" else SPACE


def data_lines(name: str) -> list[str]:
    """The lines of a table that `tools/build_foldings.py` wrote."""
    return (Path(__file__).parent / "data" / name).read_text("utf-8").splitlines()


class Alphabet:
    """`table` has each character's folded form and its kind. `changes` come after `fold`."""

    def __init__(self, changes: dict[str, str]) -> None:
        self.changes, self._translation = changes, str.maketrans(changes)
        # Zeros cost no memory until written, and a text uses few of Unicode's 1,114,112 characters.
        self.table = np.zeros(0x110000, np.int32)
        self.table[_COMMON_CHINESE] = _COMMON_CHINESE << FOLDED_SHIFT | UNSPACED
        self.table[[*map(ord, changes)]] = 0
        self.enter(map(chr, range(128)))

    def fold(self, text: str) -> str:
        """With case and width folded, and the changes made."""
        return fold(text).translate(self._translation) if self.changes else fold(text)

    def enter(self, characters: Iterable[str]) -> None:
        """See that these are in the table."""
        for character in set(characters):
            if not self.table[ord(character)]:
                folded = self.fold(character)
                expands = len(folded) != 1
                folded = character if expands else folded
                kind = kind_of(folded)
                # Hangul letters form syllables.
                needs_context = expands or kind == MARK or "\u1100" <= folded <= "\u11ff"
                entry = ord(folded) << FOLDED_SHIFT | NEEDS_CONTEXT * needs_context | kind
                self.table[ord(character)] = entry


@cache
def alphabet(disguises: bool, simplified: bool) -> Alphabet:
    """With or without the changes for disguises, and those of traditional Chinese characters."""
    chinese = {line[0]: line[1] for line in data_lines("simplified.txt")} if simplified else {}
    return Alphabet((_DISGUISES if disguises else {}) | chinese)


PLAIN = alphabet(False, False)
