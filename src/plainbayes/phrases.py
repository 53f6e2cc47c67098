"""Wording that messages in several layers share."""

from collections.abc import Callable, Sequence
from typing import Any


def listed(values: Sequence[object], most: int = 10, write: Callable[[Any], str] = repr) -> str:
    """The first few.

    >>> listed(["a", 2]), listed(range(5), most=2)
    ("'a', 2", '0, 1, …')
    """
    return ", ".join(map(write, values[:most])) + ", …" * (len(values) > most)
