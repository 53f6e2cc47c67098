"""What the tokenizer knows about each character, worked out the first time it is met."""

import unicodedata

import numpy as np

# Kinds. A character not yet entered has kind 0.
LETTER, MARK, INVISIBLE, UNSPACED, EMOJI, PUNCTUATION, SPACE = range(1, 8)
KIND_BITS = 7
NEEDS_CONTEXT = 8  # folds to several characters, or may combine with its neighbour
FOLDED_SHIFT = 4

# Zeros cost no memory until written, and a text uses few of Unicode's 1,114,112 characters.
TABLE = np.zeros(0x110000, np.int32)
_COMMON_CHINESE = np.arange(0x4E00, 0xA000)  # known in advance, since a text meets thousands
TABLE[_COMMON_CHINESE] = _COMMON_CHINESE << FOLDED_SHIFT | UNSPACED

_UNSPACED_SCRIPTS = (
    "CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "BOPOMOFO", "YI ",
    "THAI", "LAO", "KHMER", "MYANMAR",
)  # fmt: skip
# Chinese uses it all the time. Folding it to "..." would only send those texts the slow way.
_ELLIPSIS = "…"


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


def enter(code_point: int) -> None:
    """Enter a character in TABLE."""
    character = chr(code_point)
    folded = fold(character)
    expands = len(folded) != 1
    folded = character if expands else folded
    kind = kind_of(folded)
    combines = kind == MARK or "\u1100" <= folded <= "\u11ff"  # Hangul letters form syllables
    TABLE[code_point] = ord(folded) << FOLDED_SHIFT | NEEDS_CONTEXT * (expands or combines) | kind


for _ascii in range(128):
    enter(_ascii)
