"""What the commands share: their arguments, and the ways in which they speak to the user."""

import functools
import inspect
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

from typer import Argument, Option

from plainbayes.base.phrases import listed
from plainbayes.errors import CellError, SettingError
from plainbayes.files.flags import ReadOptions

if TYPE_CHECKING:
    from plainbayes.model.model import Model
    from plainbayes.sources.source import Source
    from plainbayes.values.labels import Label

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
Weight = Annotated[str | None, Option(metavar="COL", help="The column of the rows' weights.")]
Adapt = Annotated[
    bool | None,
    Option(
        "--adapt/--no-adapt",
        help="Whether a tuned model learns from its errors on later rows, or only counts them.",
    ),
]
Positive = Annotated[
    str | None,
    Option(
        metavar="CLASS",
        help="The class that the table of thresholds is about. [default: the rarest]",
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
    """Give a command a flag for each field of its last argument, `reading: ReadOptions`."""
    types = {**ReadOptions.__annotations__, "missing": list[str]}  # Typer takes no Sequence
    *parameters, reading = inspect.signature(command).parameters.values()
    for name, field in inspect.signature(ReadOptions).parameters.items():
        annotation = Annotated[types[name], _READING_FLAGS[name]]  # type: ignore[valid-type]
        parameters.append(field.replace(kind=reading.kind, annotation=annotation))

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        reading = ReadOptions(**{name: arguments.pop(name) for name in _READING_FLAGS})
        command(**arguments, reading=reading)

    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_flags


def pairs(texts: Iterable[str] | None, form: str = "COL=NAME") -> dict[str, str]:
    """{name: value}, from arguments such as `age=39`."""
    found = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not equals or name in found:
            raise SettingError(f"Expected {form}, once for each column, but got {text!r}.")
        found[name] = value
    return found


def named_class(text: str, classes: Sequence["Label"], flag: str) -> "Label":
    """The class that an option's text names."""
    from plainbayes.values.labels import KnownClasses

    with suppress(CellError, ValueError):
        return classes[classes.index(KnownClasses(classes).read(text))]
    raise SettingError(f"{flag}: there is no class {text!r}. The classes are {listed(classes)}.")


def adopt_priors(model: "Model", texts: Sequence[str] | None) -> None:
    """Follow `--prior`. The classes that it leaves out share the rest, in their old proportions."""
    if not texts:
        return
    given = {}
    for text in texts:
        name, _, written = text.rpartition("=")  # a class may be "<=50K"
        try:
            share = float(written[:-1]) / 100 if written.endswith("%") else float(written)
        except ValueError:
            share = -1
        if not (name and 0 <= share <= 1):
            raise SettingError(f"--prior takes CLASS=P, with P from 0 to 1, but got {text!r}.")
        label = named_class(name, model.classes, "--prior")
        if label in given:
            raise SettingError(f"--prior names the class {label!r} twice.")
        given[label] = share
    shares = model.settings.shares(model.classes, model.class_weights).tolist()
    others = {c: p for c, p in zip(model.classes, shares, strict=True) if c not in given}
    scale = max(1 - sum(given.values()), 0) / (sum(others.values()) or 1)
    model.adopt(model.settings.with_priors(given | {c: p * scale for c, p in others.items()}))


def some(count: float, one: str, many: str = "") -> str:
    """A count with its noun.

    >>> some(1, "row"), some(1200, "class", "classes")
    ('1 row', '1,200 classes')
    """
    return f"{count:,.0f} {one if count == 1 else many or one + 's'}"


def notice(*lines: str, stream: TextIO | None = None) -> None:
    """Print lines on standard error, unless told where. That nobody reads them is no failure."""
    stream = stream or sys.stderr
    try:
        for line in lines:
            print(line, file=stream, flush=True)
    except OSError:  # and Python would try the rest of the line again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def progress_bar(source: "Source", wanted: bool = True) -> Iterator[None]:
    """On a terminal, show how far the source has been read. The bar is gone when the block ends."""
    if not (wanted and sys.stderr.isatty()):
        yield
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading", total=1)

        def progress(stage: str, done: float) -> None:
            if stage != bar.tasks[task].description:
                bar.reset(task, description=stage)
            bar.update(task, completed=done)

        source.progress = progress
        yield
