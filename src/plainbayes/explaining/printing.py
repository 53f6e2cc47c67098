"""Tables of strings for a terminal or a notebook. Users' text stays text in both."""

from collections.abc import Sequence
from html import escape

from rich.cells import cell_len, set_cell_size

_WIDEST_CELL = 56
_CELL_STYLE = "text-align:left;padding-right:1em"


def printable(text: str) -> str:
    """With control characters written out, so that a value cannot drive the terminal.

    >>> print(printable("a\\tb"))
    a\\tb
    """
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\u3000" else repr(c)[1:-1] for c in text)


class Printed(str):
    """Text that a notebook shows with its tables laid out, and a console without quotes."""

    html = ""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.html


def joined(blocks: Sequence[str]) -> Printed:
    """Paragraphs and tables, with an empty line between them."""
    whole = Printed("\n\n".join(blocks))
    whole.html = "".join(
        block.html if isinstance(block, Printed) else _tags("p", block.splitlines())
        for block in blocks
    )
    return whole


def as_text(rows: Sequence[Sequence[str]], lines: Sequence[str] = (), title: str = "") -> Printed:
    """Columns lined up by their width on screen, where a Chinese character takes two places.

    The first row holds the headings. `lines` go under the table, and `title` above it.

    >>> print(as_text([["", "是"], ["色泽", "3/8"], ["prior", "8/17"]]))
           是
    色泽   3/8
    prior  8/17
    """
    cells = [[_shortened(printable(cell)) for cell in row] for row in rows]
    widths = [max(cell_len(row[j]) for row in cells if j < len(row)) for j in range(len(cells[0]))]
    text = ["  ".join(map(set_cell_size, row, widths)).rstrip() for row in cells]
    body = "".join(f"<tr>{_tags('td' if i else 'th', row)}</tr>" for i, row in enumerate(rows))
    markup = f'<table style="margin-bottom:1em">{body}</table>{_tags("p", lines)}'
    if lines:
        text += ["", *map(printable, lines)]
    if title:
        text.insert(0, printable(title))
        markup = _tags("h4", [title]) + markup
    printed = Printed("\n".join(text))
    printed.html = markup
    return printed


def _tags(name: str, texts: Sequence[str]) -> str:
    return "".join(
        f'<{name} style="{_CELL_STYLE}">{escape(printable(text))}</{name}>' for text in texts
    )


def _shortened(text: str) -> str:
    return text if cell_len(text) <= _WIDEST_CELL else set_cell_size(text, _WIDEST_CELL - 1) + "…"
