"""Finding the header, and the columns in it, however their names were typed."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import NamedTuple

from plainbayes.errors import DataError
from plainbayes.files.flags import ReadOptions
from plainbayes.limits import MOST_COLUMNS

HEAD_ROWS = 100  # the header is looked for among this many
UNNAMED = "Unnamed: "  # and the position from 0, as pandas has it
# A byte order mark that once passed through another encoding is left as "?" or "ï»¿".
_DECORATION = re.compile(r"^(\?|ï»¿|#)+|[\s_]+|(?<=\w)[-.](?=\w)")


@dataclass(frozen=True)
class Wanted:
    """What the reader of a file is looking for."""

    names: Sequence[str] = ()  # the header is the row that has these
    layouts: Sequence[Sequence[str]] = ()  # the columns that a file with no header may hold
    headerless: bool = False  # whether the model's own file had no header
    document: str | None = None  # the model's one text column, which a plain file may hold
    target: str | None = None
    classes: Sequence[str] = ()  # the model's, case-folded

    @cached_property
    def _keys(self) -> set[str]:
        return set(map(name_key, self.names))

    def found_in(self, row: Iterable[str]) -> int:
        """How many of the names are in a row."""
        return len(self._keys.intersection(name_key(cell) for cell in set(row) if len(cell) < 1000))


class Header(NamedTuple):
    """The columns' names. The data begins after `rows` rows, the last of which is `cells`."""

    names: list[str]
    rows: int
    cells: list[str]
    found: int


@lru_cache(1 << 16)
def name_key(name: str) -> str:
    """What two spellings of a name share.

    >>> name_key(" Bill Length"), name_key("bill_length"), name_key("?编号")
    ('billlength', 'billlength', '编号')
    """
    return _DECORATION.sub("", unicodedata.normalize("NFKC", name).strip().casefold()) or name


def matched(wanted: Iterable[str], names: Sequence[str], file: str) -> dict[str, str]:
    """For each wanted column that is among `names`, its name there."""
    wanted = list(wanted)
    exact = set(names).intersection(wanted)
    spellings = defaultdict(list)
    for name in names:
        if name not in exact:
            spellings[name_key(name)].append(name)
    found = {}
    for name in wanted:
        like = [name] if name in exact else spellings.pop(name_key(name), [])
        if len(like) > 1:
            raise DataError(f"In {file}, both {like[0]!r} and {like[1]!r} could be {name!r}.")
        if like:
            found[name] = like[0]
    return found


def find_header(rows: Sequence[Sequence[str]], wanted: Wanted, reading: ReadOptions) -> Header:
    """The header among a file's first rows, at least one of which has something in it."""
    filled = [sum(1 for cell in row if cell.strip()) for row in rows]
    found = [wanted.found_in(row) for row in rows]
    if wanted.headerless and found[0] < len(wanted.names):  # a cell may be "1" by chance
        found = [0] * len(rows)
    most = max(found)
    if reading.header_row:
        at = reading.header_row - 1
    elif reading.header is False or (wanted.headerless and not most and not reading.header):
        width = usual_width(rows)
        above = sum(1 for _ in takewhile(lambda row: _is_remark(row, width, reading), rows))
        return Header(_by_position(width, wanted), above if above < len(rows) else 0, [], 0)
    else:
        # A title may name the target too, but it fills few cells.
        candidates = [at for at, count in enumerate(found) if count == most]
        fullest = max(filled[at] for at in candidates)
        at = next(at for at in candidates if filled[at] > fullest / 2)
    cells = [" ".join(cell.split()) for cell in rows[at]] if at < len(rows) else [""]
    if wanted.headerless and not most:
        return Header(_by_position(len(cells), wanted), at + 1, cells, 0)
    names = [cell or f"{UNNAMED}{position}" for position, cell in enumerate(cells)]
    return Header(names, at + 1, cells, wanted.found_in(cells))


def _is_remark(row: Sequence[str], width: int, reading: ReadOptions) -> bool:
    """Whether this is blank, or a few words in too few cells to be a row."""
    filled = [cell for cell in row if cell.strip()]
    if not filled or reading.short_rows:
        return not filled
    narrow = len(row) <= width / 2 or (len(filled) == 1 and width > 2)
    return narrow and (len(row) == 1 or " " in filled[0].strip())


def usual_width(rows: Iterable[Sequence[str]]) -> int:
    """The most common number of cells in rows that are not blank."""
    return Counter(len(row) for row in rows if "".join(row).strip()).most_common(1)[0][0]


def usable(name: str) -> str:
    """polars renames a column called "", and takes "^a$" for a pattern. A space stops both."""
    is_special = name in ("", "*") or (name.startswith("^") and name.endswith("$"))
    return f"{name} " if is_special else name


def distinct(names: Sequence[str], file: str) -> tuple[list[str], set[str]]:
    """Names that a frame can have, and those that stood more than once."""
    if len(names) > MOST_COLUMNS:
        raise DataError(f"{file} has too many columns; the limit is {MOST_COLUMNS:,}.")
    seen: Counter[str] = Counter()
    unique = []
    for number, name in enumerate(map(usable, names), 1):
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name} (column {number})")
    return unique, {name for name, count in seen.items() if count > 1}


def _by_position(width: int, wanted: Wanted) -> list[str]:
    for layout in wanted.layouts:
        if len(layout) == width:
            return list(layout)
    # Other names than the model's, so that no column is taken for its neighbour.
    prefix = "unknown" if wanted.layouts else "column"
    return [f"{prefix}_{number}" for number in range(1, width + 1)]
