"""Which of a column's levels the values that are not text may be."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from plainbayes.values.near_matches import level_key
from plainbayes.values.single import level_text

INSTANT = "¦"  # begins a zoned timestamp, which is written as its microseconds since 1970
_TRUE, _FALSE = ("true", "t", "yes", "y", "1"), ("false", "f", "no", "n", "0")
_LIKE_A_FLOAT = re.compile(r"-?(?:[0-9]+[.,eE].*|[0-9]{19,})")
_LIKE_A_MOMENT = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ].+)?")


class TypedLevels:
    """A boolean is True or False, unless the levels have only another spelling of them.

    >>> TypedLevels(["no", "yes"]).true, TypedLevels(["1", "1,50", "1.2.3", "x"]).floats
    ('yes', ['1.5'])
    """

    def __init__(self, levels: list[str], marks: Iterable[str] = ()) -> None:
        self.levels, self.true, self.false = levels, "True", "False"
        if len(levels) <= 2 and all(level.lower() in _TRUE + _FALSE for level in levels):
            self.true = next((level for level in levels if level.lower() in _TRUE), self.true)
            self.false = next((level for level in levels if level.lower() in _FALSE), self.false)
        # The texts that only a float can have, and those of them that are beyond 64-bit integers.
        keys = map(level_key, filter(_LIKE_A_FLOAT.fullmatch, [*levels, *marks]))
        self.floats = sorted({*filter(_is_float, keys)}, key=float)
        self.huge = [text for text in self.floats if abs(float(text)) >= 9e18]
        self.instants = _instants(filter(_LIKE_A_MOMENT.fullmatch, levels))


def _is_float(text: str) -> bool:
    try:
        return level_text(float(text), None, 0) == text
    except ValueError:
        return False


def _instants(levels: Iterable[str]) -> dict[str, str]:
    """The level of each instant, if levels have zones. A midnight has lost its own."""
    moments = {}
    for level in levels:
        with suppress(ValueError):
            moments[level] = datetime.fromisoformat(level)
    zones, epoch = {m.tzinfo for m in moments.values()} - {None}, datetime.fromtimestamp(0, UTC)
    return {
        f"{INSTANT}{(moment.replace(tzinfo=zone) - epoch) // timedelta(microseconds=1)}": level
        for level, moment in moments.items()
        for zone in ([moment.tzinfo] if moment.tzinfo else zones)
    }
