"""Wording that messages in several layers share."""

from collections.abc import Sequence


def listed(values: Sequence[object], most: int = 10) -> str:
    """The first few.

    >>> listed(["a", 2]), listed(range(5), most=2)
    ("'a', 2", '0, 1, …')
    """
    return ", ".join(map(repr, values[:most])) + ", …" * (len(values) > most)
