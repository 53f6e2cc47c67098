"""What parts the cells of a text file, and which of its lines is the header."""

import csv
import io
import re
from itertools import islice
from typing import Any, NamedTuple

from plainbayes.errors import DataError
from plainbayes.files.flags import ReadOptions
from plainbayes.files.names import (
    HEAD_ROWS,
    UNNAMED,
    Header,
    Wanted,
    find_header,
    usual_width,
)
from plainbayes.files.orange import Roles, roles_in
from plainbayes.files.streams import Input
from plainbayes.limits import LONGEST_DOCUMENT, MOST_COLUMNS

# Of those that fit equally well, the first wins: a comma may be a decimal mark or punctuation.
_SEPARATORS = ("\t", ";", ",", "|", "，", "\x01", " ")  # \x01 is Hive's
# What may part aligned columns: tabs, any blanks, or all but a single space.
_GAPS = (r"(?<! ) *+\t[ \t]*", r"[ \t]+", r"[ \t]{2,}|\t")
_GAP_MARK = "\x1e"
_R_ESCAPE = re.compile(r'\\"(?![,;|\t\n])')  # unless it may end a cell such as "C:\"
_PADDING = re.compile(r"[ \t\n][ \t]|[ \t]\n|\t")
_SPACED_NUMBERS = re.compile(r"(?m)^ *-?[\d.]+ +-?[\d.]+ ")  # a line so begun is parted by spaces
STAND_IN = "\x1f"  # for no separator, or for one that is more than the single byte polars takes
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\n')


class TextLayout(NamedTuple):
    """One way to read a file's head. `evenness` is the share of rows as wide as the header."""

    separator: str
    header: Header
    lines: int  # before the data
    evenness: float
    gap: str | None = None  # in aligned columns, the pattern of what stands for the separator
    row_names: bool = False  # whether each row begins with a cell that the header leaves out
    roles: Roles = Roles()


def find_layout(file: Input, wanted: Wanted, reading: ReadOptions) -> TextLayout:
    """The separator and the header that fit best."""
    head = file.head()
    if not head.strip():
        raise DataError(f"{file.name} is empty.")
    head = _R_ESCAPE.sub('""', head)
    hint = _EXCEL_HINT.match(head)
    given = reading.separator or (hint and hint[1])
    separators = [given] if given else [s for s in _SEPARATORS if s in head]
    if hint:
        head = "\n" + head[hint.end() :]
    layouts = [found for s in separators if (found := _layout(head, s, wanted, reading))]
    if not given:
        layouts = [layout for layout in layouts if _is_plausible(layout, wanted)]
        layouts += filter(None, [_layout(head, STAND_IN, wanted, reading)])
    if not layouts:
        raise DataError(f"{file.name} has nothing in its first {HEAD_ROWS} rows.")
    best = max(layouts, key=lambda it: (*_merit(it), round(it.evenness, 1)))
    if best.separator in ("\t", " ", STAND_IN) and _PADDING.search(head):
        return _aligned(head, best, wanted, reading)
    return best


def _merit(layout: TextLayout) -> tuple[int, bool]:
    return layout.header.found, len(layout.header.names) > 1


def _aligned(head: str, plain: TextLayout, wanted: Wanted, reading: ReadOptions) -> TextLayout:
    """`plain`, or a layout in which a run of blanks is one separator, if that fits better."""
    # Two tabs or spaces may also enclose an empty cell, but not in the header.
    is_tsv = plain.separator == "\t" and "\n\n" not in "\n".join(plain.header.cells).strip()
    is_spaced = len(_SPACED_NUMBERS.findall(head)) > head.count("\n") / 2
    is_tsv = is_tsv and not is_spaced
    if is_tsv and (plain.evenness == 1 or reading.short_rows):
        return plain
    layouts = []
    for gap in _GAPS[is_spaced:]:
        layout = _layout(squeezed(head, gap), _GAP_MARK, wanted, reading, gap)
        if layout and _is_plausible(layout, wanted):
            layouts.append(layout)
    rivals = [plain, *layouts] if is_tsv else [*layouts, plain]
    return max(rivals, key=lambda it: (*_merit(it), it.evenness))


def squeezed(text: str, gap: str) -> str:
    """With a mark for each gap that is not within a quoted cell.

    >>> squeezed(' a  "b c"\\t1 \\n', _GAPS[1]).split(_GAP_MARK)
    ['a', '"b c"', '1\\n']
    """
    quoted = r'(?<![^ \t\n])("(?:[^"\n]++|"")*+")(?=\s)'
    text = re.sub(r"(?m)^[ \t]++|(?<![ \t])[ \t]++$", "", text)
    parts = re.split(quoted, text)
    parts[::2] = [re.sub(gap, _GAP_MARK, part) for part in parts[::2]]
    return "".join(parts)


def csv_reader(text: str, separator: str, reading: ReadOptions) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_DOCUMENT))
    return csv.reader(
        io.StringIO(text),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if reading.quotes is False else csv.QUOTE_MINIMAL,
        skipinitialspace=separator != " ",
    )


def _layout(
    head: str, separator: str, wanted: Wanted, reading: ReadOptions, gap: str | None = None
) -> TextLayout | None:
    reader, rows, ends = csv_reader(head, separator, reading), [], [0]
    cells = 0
    for row in islice(reader, HEAD_ROWS + (reading.header_row or 0)):
        rows.append(row[: MOST_COLUMNS + 1])
        ends.append(reader.line_num)
        if (cells := cells + len(row)) > 20_000 and len(rows) > (reading.header_row or 0) + 5:
            break
    if not any("".join(row).strip() for row in rows):
        return None
    header = find_header(rows, wanted, reading)
    on_top = header.rows == 1 and header.cells
    roles = roles_in([row[: len(header.names)] for row in rows[1:3]]) if on_top else None
    above = min(header.rows, len(rows)) + 2 * bool(roles)
    body = [row for row in rows[above:] if "".join(row).strip()]
    row_names = False
    if body and header.cells and usual_width(body) == len(header.names) + 1:
        quoted = head.split("\n", ends[above] + 1)[ends[above]].startswith('"')
        numbered = separator == " " and all(row[0].isdecimal() for row in body)
        if row_names := _has_row_names(body, quoted or numbered or separator in ("\t", _GAP_MARK)):
            header = header._replace(
                names=[f"{UNNAMED}0", *header.names], cells=["", *header.cells]
            )
        else:
            body = [row if row[-1].strip() else row[:-1] for row in body]  # a trailing separator
    even = [len(row) == len(header.names) for row in body] or [True]
    evenness = sum(even) / len(even)
    return TextLayout(separator, header, ends[above], evenness, gap, row_names, roles or Roles())


def _has_row_names(body: list[list[str]], sure: bool) -> bool:
    """Whether the extra cell of each row is its name, as R writes tables.

    It might be half of a number or a name, so unless `sure` the names must count from 0 or 1.
    """
    names = [row[0] for row in body]
    counted = any(names == [*map(str, range(at, at + len(names)))] for at in (0, 1))
    named = len(set(names)) == len(names) and (sure or (counted and len(names) > 2))
    return named and sum(bool(row[-1].strip()) for row in body) > len(body) / 2


def _is_plausible(layout: TextLayout, wanted: Wanted) -> bool:
    """Whether this is a table, and not one column of prose with the separator in it."""
    if len(layout.header.names) == 1:
        return False
    if layout.separator in (" ", "，", _GAP_MARK):
        return layout.evenness > 0.9 and bool(layout.header.found or not wanted.document)
    return bool(layout.header.found) or layout.evenness > 0.5
