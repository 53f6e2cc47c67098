"""Tables of strings for a terminal or a notebook. Users' text stays text in both."""

import html
from collections.abc import Sequence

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

    # Paragraphs, and the rows, lines and title of each table.
    blocks: Sequence[str | tuple[Sequence[Sequence[str]], Sequence[str], str]] = ()

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return "".join(
            as_html([], block.splitlines()) if isinstance(block, str) else as_html(*block)
            for block in self.blocks
        )


def joined(blocks: Sequence[str]) -> Printed:
    """Paragraphs and tables, with an empty line between them."""
    whole = Printed("\n\n".join(blocks))
    whole.blocks = [own for block in blocks for own in getattr(block, "blocks", [block])]
    return whole


def as_text(rows: Sequence[Sequence[str]], lines: Sequence[str] = (), title: str = "") -> Printed:
    """Columns lined up by their width on screen, where a Chinese character takes two places.

    >>> print(as_text([["", "是"], ["色泽", "3/8"], ["prior", "8/17"]]))
           是
    色泽   3/8
    prior  8/17
    """
    cells = [[_shortened(printable(cell)) for cell in row] for row in rows]
    widths = [max(cell_len(row[j]) for row in cells if j < len(row)) for j in range(len(cells[0]))]
    table = ["  ".join(map(set_cell_size, row, widths)).rstrip() for row in cells]
    above, below = [printable(title)] * bool(title), [""] * bool(lines) + [*map(printable, lines)]
    printed = Printed("\n".join([*above, *table, *below]))
    printed.blocks = [(rows, lines, title)]
    return printed


def as_html(rows: Sequence[Sequence[str]], lines: Sequence[str] = (), title: str = "") -> str:
    """The first row holds the headings."""

    def tags(name: str, texts: Sequence[str]) -> str:
        return "".join(
            f'<{name} style="{_CELL_STYLE}">{html.escape(printable(text))}</{name}>'
            for text in texts
        )

    body = "".join(f"<tr>{tags('td' if i else 'th', row)}</tr>" for i, row in enumerate(rows))
    return (
        tags("h4", [title] * bool(title))
        + f'<table style="margin-bottom:1em">{body}</table>' * bool(rows)
        + tags("p", lines)
    )


def _shortened(text: str) -> str:
    return text if cell_len(text) <= _WIDEST_CELL else set_cell_size(text, _WIDEST_CELL - 1) + "…"
