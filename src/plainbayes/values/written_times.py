"""Times of day as people write them. Each is its number of hours since midnight."""

import re
from collections.abc import Collection

MOST_HOURS = 100  # a timetable or a stopwatch may run past 24
_TIME = re.compile(
    r"(\d\d?):([0-5]\d)(?::([0-5]\d)(?:[.,]\d+)?)?\s?(?:([ap])\.?m\.?|z|[-+]\d\d(?::?\d\d)?)?",
    re.IGNORECASE,
)


def hours(text: str) -> float | None:
    """To the second, on the local clock. None if it is no time.

    >>> hours("14:30"), hours("2:30:00 PM"), hours("12:15 a.m."), hours("3:1")
    (14.5, 14.5, 0.25, None)
    """
    if not (found := _TIME.fullmatch(text.strip())):
        return None
    hour, minute, second, half = found.groups()
    whole = int(hour) % 12 + 12 * (half in "pP") if half else int(hour)
    return (3600 * whole + 60 * int(minute) + int(second or 0)) / 3600


def are_times(texts: Collection[str]) -> bool:
    """A few odd ones among many do not count, so that they get reported."""
    odd = (text for text in texts if hours(text) is None)
    return bool(texts) and not any(n >= len(texts) // 20 for n, _ in enumerate(odd))
