"""Telling strings such as Action|Comedy from prose, and from codes such as "Paris, France"."""

from collections import Counter
from collections.abc import Sequence

SEPARATORS = "|;,"
_MOST_WORDS, _MOST_CHARACTERS = 3, 25  # in a tag, on average


def tag_separator(texts: Sequence[str]) -> str | None:
    """The mark that parts the tags, if these are sets of them.

    Tags are short, come once in a cell, and do not keep to one place in it.

    >>> tag_separator(["Action|Comedy", "Comedy", "Drama"]), tag_separator(["Nice, FR", "Rome, IT"])
    ('|', None)
    """
    for mark in SEPARATORS:
        if sets := tag_sets(texts, mark):
            places = Counter(tag for tag, _ in {(t, i) for own in sets for i, t in enumerate(own)})
            moving = [places[tag] > 1 for own in sets if len(own) > 1 for tag in own]
            if sum(moving) >= len(moving) * (0.25 if mark == "|" else 0.5):
                return mark
    return None


def tag_sets(texts: Sequence[str], mark: str) -> list[list[str]] | None:
    """Each text cut at the mark, if enough of them have one and the pieces may be tags."""
    if mark not in "".join(texts):
        return None
    marks = [text.count(mark) for text in texts]
    is_common = len(texts) - marks.count(0) > len(texts) / 20
    if not is_common or sum(map(len, texts)) > _MOST_CHARACTERS * (sum(marks) + len(texts)):
        return None
    sets = [[tag for piece in text.split(mark) if (tag := piece.strip())] for text in texts]
    joined = " ".join(tag for own in sets for tag in own)
    are_short = len(joined.split()) <= _MOST_WORDS * sum(map(len, sets))
    are_numbers = mark == "," and not any(map(str.isalpha, joined))  # such as 1,250
    n_several = sum(len(own) > 1 for own in sets)
    n_repeating = sum(len(set(own)) < len(own) for own in sets)
    return sets if are_short and not are_numbers and 10 * n_repeating < n_several else None
