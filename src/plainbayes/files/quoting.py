"""Quotation marks as people type them, mended into the standard CSV that polars needs.

Left alone, one stray mark makes a reader swallow every row up to the next.
"""

import re

from plainbayes.errors import DataError

_INSIDE = r'[^"]*+(?:""[^"]*+)*+'
_UNCLOSED = re.compile(rf' *"{_INSIDE}\Z')
_NEARBY = 4000  # characters in which to look for a value that recurs


class Quoting:
    """For a file whose rows have `width` cells. If `sure`, well-formed quotes are never doubted."""

    def __init__(self, file: str, separator: str, width: int, sure: bool) -> None:
        self.file, self.separator, self.width, self.sure = file, separator, width, sure
        ends = re.escape(separator) + r"\n"
        # Beyond doubt are cells on one line, and those with a line that is no row.
        one_line = r'[^"\n]*+(?:""[^"\n]*+)*+'
        prose = rf'(?:{one_line}\n)+?[^"{ends}]*+\n{_INSIDE}'
        self._tidy = re.compile(  # `regex` would keep some 170 bytes for each quoted cell
            rf'(?:[^"]*+(?<![^{ends}])"(?:{one_line}|{prose})"(?=[{ends}]))*+[^"]*+'
        )
        pad = "" if separator == " " else " *"
        self._quoted = re.compile(rf'{pad}("{_INSIDE}"){pad}(?=[{ends}])')
        self._bare = re.compile(rf"[^{ends}]*")

    def mended(self, text: str, line: int, last: bool) -> tuple[str, str]:
        """Whole rows in standard form, and the start of a row that the next block will finish.

        A mark that does not enclose a whole cell is part of the text.

        >>> Quoting("a.csv", ",", 2, False).mended('1,5" nail\\n2, "a,b"\\n3,"to\\n', 1, False)
        ('1,"5"" nail"\\n2,"a,b"\\n', '3,"to\\n')
        """
        parts: list[str] = []
        copied = at = 0
        while (mark := _end(self._tidy, text, at)) < len(text):
            start = max(text.rfind(end, at, mark) for end in (self.separator, "\n")) + 1
            quoted = self._quoted.match(text, start)
            if quoted and (self.sure or not self._swallows_rows(text, start, quoted.end(), line)):
                at = quoted.end()
                if quoted.span() == quoted.span(1):
                    continue
                cell = quoted[1]
            elif not last and _UNCLOSED.match(text, start):
                before = "".join([*parts, text[copied:start]])
                row = _last_row_start(before)
                return before[:row], before[row:] + text[start:]
            else:
                at = _end(self._bare, text, start)
                cell = '"' + text[start:at].replace('"', '""') + '"'
            parts += [text[copied:start], cell]
            copied = at
        return "".join([*parts, text[copied:]]), ""

    def _swallows_rows(self, text: str, start: int, end: int, line: int) -> bool:
        """Whether a quoted cell spans lines that are each a whole row."""
        separator = self.separator
        if (first_end := text.find("\n", start, end)) < 0 or self.width == 1:
            return False
        begin = text.rfind("\n", 0, start) + 1
        if text.count(separator, begin, first_end) != self.width - 1:
            return False
        stop = text.find("\n", end)
        if text.count(separator, first_end, text.find("\n", first_end + 1)) != self.width - 1:
            return False
        rows = [row.split(separator) for row in text[begin:stop].split("\n")]
        if any(len(row) != self.width for row in rows):
            return False
        around = "\n" + text[max(begin - _NEARBY, 0) : start] + text[end : stop + _NEARBY]
        opener, closer = ("" if '"' in cell else cell for cell in (rows[-1][0], rows[0][-1]))
        like_others = bool(
            (opener and f"\n{opener}{separator}" in around)
            or (closer and f"{separator}{closer}\n" in around)
            or (opener.isdigit() and rows[0][0].isdigit())
        )
        # Prose hardly ever holds a tab, so that is a second sign. One sign alone leaves doubt.
        if like_others == (separator == "\t"):
            return like_others
        line += text.count("\n", 0, start)
        raise DataError(
            f"{self.file}, line {line}: a quotation mark opens a cell that takes in the next "
            f"{len(rows) - 1} line(s), which look like rows. Pass --no-quotes if they are rows, "
            "or --quotes if they are one cell."
        )


def _end(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


def _last_row_start(standard: str) -> int:
    """In standard CSV, a line end is between rows if an even number of marks follow it."""
    end, marks = len(standard), 0
    while (newline := standard.rfind("\n", 0, end)) >= 0:
        marks += standard.count('"', newline, end)
        if marks % 2 == 0:
            break
        end = newline
    return newline + 1
