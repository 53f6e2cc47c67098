"""How a column's levels spell the values that are not text."""

import re
from collections.abc import Sequence

from plainbayes.columns.values import level_text

_TRUE, _FALSE = ("true", "t", "yes", "y", "1"), ("false", "f", "no", "n", "0")
_LIKE_A_FLOAT = re.compile(r"-?(?:[0-9]+[.e].*|[0-9]{19,})")


class Spelling:
    """A boolean is True or False, unless the levels have only another spelling of them.

    >>> Spelling(["no", "yes"]).true, Spelling(["1", "1.5", "1.50", "x"]).floats
    ('yes', ['1.5'])
    """

    def __init__(self, levels: Sequence[str]) -> None:
        self.levels, self.true, self.false = levels, "True", "False"
        if len(levels) <= 2 and all(level.lower() in _TRUE + _FALSE for level in levels):
            self.true = next((level for level in levels if level.lower() in _TRUE), self.true)
            self.false = next((level for level in levels if level.lower() in _FALSE), self.false)
        self.unseen = "?"  # no level
        while self.unseen in levels:
            self.unseen += "?"
        # The levels that only a float can be, and those of them that are beyond 64-bit integers.
        self.floats = [*filter(_is_float, filter(_LIKE_A_FLOAT.fullmatch, levels))]
        self.huge = [level for level in self.floats if abs(float(level)) >= 9e18]


def _is_float(level: str) -> bool:
    try:
        return level_text(float(level), None, 0) == level
    except ValueError:
        return False
