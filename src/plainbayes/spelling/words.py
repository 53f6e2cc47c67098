"""What a word is: its letters, its script and its case."""

import unicodedata
from functools import cache

import regex

LONGEST_WORD = 60  # in the search, a word's positions are the bits of one integer

PAUSE = "."  # stands, among the word pairs, for the punctuation that ends a clause

# Scripts that put no spaces between words, so that a run of their letters is not one word.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー]"
# `re` has no class for the combining marks that Hindi, Tamil and others cannot do without.
WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*+(?:['’]\p{L}[\p{L}\p{M}]*+)*+")
SPACE = r"(?:[^\S\r\n]*(?:\r\n?|\n)[^\S\r\n]*|[^\S\r\n]+)"  # with no empty line in it

_ENDING = regex.compile(r"(?i)['’](?:s|d|ll|re|ve)\Z")
_ELISION = regex.compile(r"(?:\p{L}|\p{L}*(?:qu|ll))'")  # l'arbre, jusqu'ici, dell'arte


def is_turkish(text: str) -> bool:
    """Whether I pairs with ı and İ with i here. A few Turkish names do not make it so."""
    return 10 * (text.count("ı") + text.count("İ")) > text.count("i")


def fold(word: str, turkish: bool = False) -> str:
    """The one form in which the dictionary holds a word.

    >>> fold("Don’t"), fold("Işık", turkish=True)
    ("don't", 'ışık')
    """
    if turkish:
        word = unicodedata.normalize("NFC", word).replace("I", "ı").replace("İ", "i")
    if word.isascii():
        return word.lower()
    return unicodedata.normalize("NFC", word.lower()).replace("’", "'")


def in_capitals(letters: str, turkish: bool) -> str:
    return (letters.replace("i", "İ") if turkish else letters).upper()


def is_plain(word: str) -> bool:
    """Whether this is one word of a usable length, with no capital after its first letter."""
    return (
        len(word) <= LONGEST_WORD
        and (word.isalpha() or WORD.fullmatch(word) is not None)
        and word[1:] == word[1:].lower()
    )


def split_ending(word: str) -> tuple[str, str]:
    """A word and the ending, such as 's, that any English noun may take."""
    ending = None if word.isalpha() else _ENDING.search(word)
    return (word[: ending.start()], ending[0]) if ending else (word, "")


def without_elision(word: str) -> str:
    """A folded word, less a leading article that has lost its vowel."""
    elided = _ELISION.match(word)
    return word[elided.end() :] if elided else word


@cache
def script(letter: str) -> str:
    """The first word of the letter's Unicode name. Plain a to z are a script of their own."""
    return "ASCII" if letter.isascii() else unicodedata.name(letter, "").partition(" ")[0]
