"""Quotation marks as people type them, mended into the standard CSV that polars needs.

Left alone, one stray mark makes a reader swallow every row up to the next.
"""

import re

import numpy as np

from plainbayes.base.arrays import Bytes
from plainbayes.compiling import lean_kernel
from plainbayes.errors import DataError

_INSIDE = rb'[^"]*+(?:""[^"]*+)*+'
_UNCLOSED = re.compile(rb' *"%s\Z' % _INSIDE)
_NEARBY = 4000  # bytes in which to look for a value that recurs
_MARK, _LINE_END = b'"\n'


class Quoting:
    """For a file whose rows have `width` cells. If `sure`, well-formed quotes are never doubted."""

    def __init__(self, file: str, separator: bytes, width: int, sure: bool) -> None:
        self.file, self.separator, self.width, self.sure = file, separator, width, sure
        ends, pad = re.escape(separator) + b"\n", b"" if separator == b" " else b" *"
        self._quoted = re.compile(rb'%s("%s")%s(?=[%s])' % (pad, _INSIDE, pad, ends))
        self._bare = re.compile(rb"[%s]|\Z" % ends)

    def mended(self, text: bytes, line: int, last: bool) -> tuple[bytes, bytes]:
        """Whole rows in standard form, and the start of a row that the next block will finish.

        A mark that does not enclose a whole cell is part of the text.

        >>> Quoting("a.csv", b",", 2, False).mended(b'1,5" nail\\n2, "a,b"\\n3,"to\\n', 1, False)
        (b'1,"5"" nail"\\n2,"a,b"\\n', b'3,"to\\n')
        """
        if b'"' not in text:
            return text, b""
        parts: list[bytes] = []
        copied, at, data = 0, 0, np.frombuffer(text, np.uint8)
        while (mark := _next_doubt(data, at, self.separator[0], self.width)) < len(text):
            start = max(text.rfind(end, at, mark) for end in (self.separator, b"\n")) + 1
            quoted = self._quoted.match(text, start)
            if quoted and (self.sure or not self._swallows_rows(text, start, quoted.end(), line)):
                at = quoted.end()
                if quoted.span() == quoted.span(1):
                    continue
                cell = quoted[1]
            elif not last and _UNCLOSED.match(text, start):
                before = b"".join([*parts, text[copied:start]])
                row = _last_row_start(before)
                return before[:row], before[row:] + text[start:]
            else:
                at = next(self._bare.finditer(text, start)).start()
                cell = b'"' + text[start:at].replace(b'"', b'""') + b'"'
            parts += [text[copied:start], cell]
            copied = at
        return b"".join([*parts, text[copied:]]), b""

    def _swallows_rows(self, text: bytes, start: int, end: int, line: int) -> bool:
        """Whether a quoted cell spans lines that are each a whole row."""
        separator = self.separator
        if text.find(b"\n", start, end) < 0 or self.width == 1:
            return False
        begin, stop = text.rfind(b"\n", 0, start) + 1, text.find(b"\n", end)
        rows = [row.split(separator) for row in text[begin:stop].split(b"\n")]
        if any(len(row) != self.width for row in rows):
            return False
        around = b"\n" + text[max(begin - _NEARBY, 0) : start] + text[end : stop + _NEARBY]
        opener, closer = (b"" if b'"' in cell else cell for cell in (rows[-1][0], rows[0][-1]))
        like_others = bool(
            (opener and b"\n" + opener + separator in around)
            or (closer and separator + closer + b"\n" in around)
            or (opener.isdigit() and rows[0][0].isdigit())
        )
        # Prose hardly ever holds a tab, so that is a second sign. One sign alone leaves doubt.
        if like_others == (separator == b"\t"):
            return like_others
        line += text.count(b"\n", 0, start)
        raise DataError(
            f"{self.file}, line {line}: a quotation mark opens a cell that takes in the next "
            f"{len(rows) - 1} line(s), which look like rows. Pass --no-quotes if they are rows, "
            "or --quotes if they are one cell."
        )


@lean_kernel
def _next_doubt(data: Bytes, at: int, separator: int, width: int) -> int:
    """The next mark that opens no standard cell, or one whose lines could all be rows."""
    size = len(data)
    while True:
        mark = _next_mark(data, at)
        if mark == size:
            return size
        if mark and data[mark - 1] != separator and data[mark - 1] != _LINE_END:
            return mark
        at = _next_mark(data, mark + 1) + 1
        while at < size and data[at] == _MARK:
            at = _next_mark(data, at + 1) + 1
        if at >= size or (data[at] != separator and data[at] != _LINE_END):
            return mark
        n_separators, n_lines = 0, 0
        for inside in range(mark, at):
            n_separators += data[inside] == separator
            if n_separators >= width:
                break
            if data[inside] == _LINE_END:
                if n_lines and n_separators < width - 1:
                    break
                n_separators, n_lines = 0, n_lines + 1
        else:
            if n_lines:
                return mark


@lean_kernel
def _next_mark(data: Bytes, at: int) -> int:
    for found in range(np.uint64(at), np.uint64(len(data))):
        if data[found] == _MARK:
            return int(np.int64(found))
    return len(data)


def _last_row_start(standard: bytes) -> int:
    """In standard CSV, a line end is between rows if an even number of marks follow it."""
    end, marks = len(standard), 0
    while (newline := standard.rfind(b"\n", 0, end)) >= 0:
        marks += standard.count(b'"', newline, end)
        if marks % 2 == 0:
            break
        end = newline
    return newline + 1
