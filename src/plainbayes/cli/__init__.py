"""The command line. Commands import their libraries when they run, so that --help is quick."""

import atexit
import gc
import io
import logging
import os
import sys
from typing import Annotated

import typer

from plainbayes.cli.compile import compile
from plainbayes.cli.options import notice
from plainbayes.cli.predicting import evaluate, explain, export, predict, report, serve, show
from plainbayes.cli.spell import spell
from plainbayes.cli.training import crossval, forget, learn, merge, train
from plainbayes.errors import PlainBayesError
from plainbayes.version import __version__

app = typer.Typer(
    help="Naive Bayes on raw tables and text: exact, explained and fast.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    train,
    predict,
    explain,
    show,
    evaluate,
    report,
    crossval,
    learn,
    forget,
    merge,
    export,
    serve,
    spell,
    compile,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def options(
    version: Annotated[bool, typer.Option("--version", help="Print the release and exit.")] = False,
) -> None:
    if version:
        print(f"plainbayes {__version__}")
        raise typer.Exit


def main() -> None:
    """Run a command. A user's mistake gets a short message, never a traceback."""
    if sys.stderr is None:  # closed, so the next file to be opened would take its place
        sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected, it would be in the system's code page, which lacks most labels and "×".
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    # Searching the libraries' objects for cycles, as they load and at exit, is a fifth of a run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="plainbayes")
    except PlainBayesError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else str(error))


def _fail(message: str) -> None:
    notice(f"Error: {message}")
    sys.exit(2)
