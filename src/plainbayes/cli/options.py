"""Arguments that several commands take."""

import functools
import inspect
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, TextIO

from typer import Argument, Option

from plainbayes.errors import SettingError
from plainbayes.files.flags import ReadOptions

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A file that train wrote.")]
DataPaths = Annotated[
    list[Path],
    Argument(metavar="DATA...", help="Files, globs or folders; - is standard input."),
]
Target = Annotated[
    str | None,
    Option(metavar="COL", help="The label column, if its name is not the one in training."),
]
Families = Annotated[
    list[str] | None,
    Option(
        metavar="COL=NAME",
        help="How to model a column, such as zip=categorical or name=ignore. Repeatable.",
    ),
]
LossFile = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="A table of costs, with a row for each action and a column for each true class.",
    ),
]
Unsure = Annotated[
    float | None,
    Option(
        metavar="COST",
        help="Allow the answer 'unsure' at this cost. Without --loss, a mistake costs 1.",
    ),
]
Force = Annotated[bool, Option("--force", help="Replace the output, whatever it holds.")]
Priors = Annotated[
    list[str] | None,
    Option(
        metavar="CLASS=P",
        help="A class's real share, such as bad=0.06, if not as in the training rows. Repeatable.",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]

DECIMAL_HELP = "The decimal mark, for numbers such as 1,234 that can be read in two ways."
DATES_HELP = "The order of day and month, for dates such as 03/04/2024."
_READING_FLAGS = {
    "format": Option(help="The files' format, if it is guessed wrongly."),
    "encoding": Option(metavar="NAME", help="Such as utf-8, gbk or cp1252."),
    "separator": Option(metavar="CHAR", help="What stands between cells, such as ';' or tab."),
    "quotes": Option("--quotes/--no-quotes", help="Whether quotation marks enclose cells."),
    "header": Option(
        "--header/--no-header",
        help="Whether a row names the columns. If none does, they are column_1, column_2...",
    ),
    "header_row": Option(metavar="N", help="The row that names the columns, counted from 1."),
    "short_rows": Option("--short-rows", help="Rows may leave out their last cells."),
    "sheet": Option(metavar="NAME", help="The sheet of a workbook."),
    "decimal": Option(help=DECIMAL_HELP),
    "dates": Option(help=DATES_HELP),
    "missing": Option(metavar="TEXT", help="A value that means missing, such as 999. Repeatable."),
    "label_case": Option(help="Whether the labels Yes and yes are one class or two."),
    "label": Option("--label", metavar="CLASS", help="Give every row this class, such as spam."),
}


def reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command a flag for each field of its keyword argument `reading: ReadOptions`."""
    types = {**ReadOptions.__annotations__, "missing": list[str]}  # Typer takes no Sequence
    flags = [
        field.replace(
            kind=field.KEYWORD_ONLY,
            annotation=Annotated[types[name], _READING_FLAGS[name]],
        )
        for name, field in inspect.signature(ReadOptions).parameters.items()
    ]
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        reading = ReadOptions(**{flag.name: arguments.pop(flag.name) for flag in flags})
        command(**arguments, reading=reading)

    with_flags.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
    with_flags.__annotations__ = {p.name: p.annotation for p in (*own, *flags)}
    return with_flags


def pairs(texts: Iterable[str], form: str) -> dict[str, str]:
    """From arguments such as `age=39`."""
    found = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals or name in found:
            raise SettingError(f"Expected {form}, once for each column, but got {text!r}.")
        found[name] = value
    return found


def some(count: float, one: str, many: str = "") -> str:
    """A count with its noun.

    >>> some(1, "row"), some(1200, "class", "classes")
    ('1 row', '1,200 classes')
    """
    return f"{count:,.0f} {one if count == 1 else many or one + 's'}"


def notice(*lines: str, stream: TextIO | None = None) -> None:
    """Standard output is kept for results. That nobody reads a notice is no failure."""
    stream = stream or sys.stderr
    try:
        for line in lines:
            print(line, file=stream, flush=True)
    except OSError:  # and Python would try the rest of the line again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
