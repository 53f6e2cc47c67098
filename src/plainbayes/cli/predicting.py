"""The commands that use a saved model: predict, explain, show, evaluate, report, export, serve."""

import os
import sys
from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from plainbayes.base.phrases import require_extra
from plainbayes.cli.options import (
    DATES_HELP,
    DECIMAL_HELP,
    AsJson,
    DataPaths,
    Families,
    Force,
    LossFile,
    ModelPath,
    Positive,
    Priors,
    Target,
    Unsure,
    Weight,
    adopt_priors,
    named_class,
    notice,
    pairs,
    progress_bar,
    reading_flags,
)
from plainbayes.errors import AmbiguousCell, CellError, DataError, SettingError
from plainbayes.files.flags import STANDARD, DateOrder, DecimalMark, ReadOptions

if TYPE_CHECKING:
    import polars as pl

    from plainbayes.model.decision import Loss
    from plainbayes.model.model import Model
    from plainbayes.sources.file_source import FilesForModel


@reading_flags
def predict(
    model_path: ModelPath,
    data: DataPaths,
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A .csv, .parquet, .jsonl or .xlsx file; - is CSV on standard output.",
        ),
    ] = STANDARD,
    keep: Annotated[
        list[str] | None,
        Option(metavar="COL", help="Copy this column, such as an id, to the output. Repeatable."),
    ] = None,
    loss: LossFile = None,
    unsure: Unsure = None,
    reasons: Annotated[
        int,
        Option(
            metavar="N", help="Add the N strongest reasons for each answer.", show_default=False
        ),
    ] = 0,
    prior: Priors = None,
    force: Force = False,
    *,
    reading: ReadOptions,
) -> None:
    """Write each row's prediction and the probability of each class."""
    from plainbayes.files.results import write_tables
    from plainbayes.files.writing import TABLE, refuse_other_kinds, refuse_to_overwrite
    from plainbayes.model import file
    from plainbayes.sources.scan import Scan, chosen_loss

    model = file.load(model_path)
    adopt_priors(model, prior)
    costs = chosen_loss(loss, unsure, model.classes, reading)
    files = Scan(data, reading)
    refuse_to_overwrite(output, [model_path, loss, *files.paths])
    refuse_other_kinds(output, [TABLE], force)
    kept, named = [*dict.fromkeys(keep or ())], costs.columns if costs else ()
    rows = files.for_model(model, None, kept, named).watched(model)
    with progress_bar(rows, output != STANDARD or not sys.stdout.isatty()):
        write_tables(_predictions(model, rows, costs, reasons), output)
    notice(*rows.remarks(), *rows.unfamiliar())


def _predictions(
    model: "Model", rows: "FilesForModel", loss: "Loss | None", n_reasons: int
) -> Iterator["pl.DataFrame"]:
    """A table for each batch; with no rows, one that has just the columns."""
    import polars as pl

    from plainbayes.base.arrays import thread_count
    from plainbayes.explaining.reasons import headings, reasons
    from plainbayes.model import scoring
    from plainbayes.model.scoring import most_probable
    from plainbayes.values.frame import Frame

    ranks, threads = headings(n_reasons) if n_reasons else [], thread_count(None)

    def results(frame: Frame) -> list[pl.Series]:
        posteriors = scoring.posteriors(model, frame, threads)
        columns = [pl.Series("prediction", model.classes, strict=False)[most_probable(posteriors)]]
        if loss:
            costs = loss.for_rows(frame, model.schema)
            columns.append(pl.Series("decision", map(str, loss.actions))[costs.best(posteriors)])
            columns.append(pl.Series("risk", costs.risk(posteriors).min(axis=1)))
        columns += map(pl.Series, (f"p_{label}" for label in model.classes), posteriors.T)
        if ranks:
            texts = reasons(model, frame, threads, n=n_reasons, loss=loss, chances=posteriors)
            columns += map(pl.Series, ranks, texts.T.tolist(), repeat(pl.String))
        return columns

    empty = results(Frame([], 0, [].__getitem__))
    if clash := [column.name for column in empty if column.name in rows.keep]:
        raise SettingError(f"Cannot keep {min(clash)!r}: the results have a column of that name.")
    for batch in rows.batches("Predicting", len(model.classes) + 8 * n_reasons):
        with batch.located():
            columns = results(batch.frame)
        yield pl.DataFrame([*(batch.kept if rows.keep else ()), *columns])
    if not rows.count:
        yield pl.DataFrame([pl.Series(name, dtype=pl.String) for name in rows.keep] + empty)


def explain(
    model_path: ModelPath,
    values: Annotated[
        list[str],
        Argument(
            metavar="COL=VALUE...",
            help="The row's values. A model of one text takes just the text, and a model of mail "
            "takes a message's file.",
        ),
    ],
    as_json: AsJson = False,
    decimal: Annotated[DecimalMark | None, Option(help=DECIMAL_HELP)] = None,
    dates: Annotated[DateOrder | None, Option(help=DATES_HELP)] = None,
) -> None:
    """Show the whole calculation for one row."""
    from plainbayes.explaining import explanation
    from plainbayes.model import file

    model = file.load(model_path)
    row, notation = _typed_row(values, model), model.schema.notation
    if decimal:
        notation = replace(notation, decimal=decimal)
    if dates:
        kinds = {n: k._replace(style="") for n, k in notation.kinds.items() if k.name == "date"}
        notation = replace(notation, dates=dates, kinds={**notation.kinds, **kinds})
    model.schema = replace(model.schema, notation=notation)
    try:
        explained = explanation.explain(model, row)
    except CellError as error:
        flags = f" {error.flags}" if isinstance(error, AmbiguousCell) else ""
        raise DataError(f"Column {error.column!r}: {error.problem}{flags}") from None
    print(explained.to_json() if as_json else explained)


def _typed_row(values: list[str], model: "Model") -> dict[Hashable, str]:
    """The row that `explain`'s arguments give: by their columns, as a message, or as a text."""
    from plainbayes.files.cells import matched
    from plainbayes.files.folders import only_message
    from plainbayes.files.messages import COLUMNS, read_mail, row_for
    from plainbayes.files.opening import inputs
    from plainbayes.model.schema import hint

    schema, path = model.schema, Path(values[0])
    names = {str(name): name for name in schema.names}
    typed = {value.partition("=")[0]: None for value in values if "=" in value}
    found = matched(typed, [*names, str(model.target)], "the model")
    is_there = path == STANDARD or os.access(path, os.F_OK)
    signs_of_mail = is_there + (path.suffix == ".eml") + set(COLUMNS).issubset(names)
    if not found and len(values) == 1 and signs_of_mail >= 2:
        return row_for(read_mail(only_message(inputs([path], ReadOptions()))), schema.used)
    if not found and schema.is_one_text:
        return {schema.used[0]: " ".join(values)}
    row = {}
    for name, text in pairs(values, "COL=VALUE").items():
        if name not in found:
            raise DataError(f"The model has no column {name!r}." + hint(name, names))
        if found[name] in names:  # and not the target
            row[names[found[name]]] = text
    return row


def show(
    model_path: ModelPath,
    limit: Annotated[
        int, Option(min=1, help="The most categories or words to print for each column.")
    ] = 20,
) -> None:
    """Print what a model has learned about each column."""
    from plainbayes.explaining.description import describe
    from plainbayes.model import file

    print(describe(file.load(model_path), limit))


@reading_flags
def evaluate(
    model_path: ModelPath,
    data: DataPaths,
    target: Target = None,
    weight: Weight = None,
    prior: Priors = None,
    loss: LossFile = None,
    unsure: Unsure = None,
    positive: Positive = None,
    as_json: AsJson = False,
    *,
    reading: ReadOptions,
) -> None:
    """Measure a model on labelled rows that it has not learned."""
    from plainbayes.evaluation.evaluator import Evaluator
    from plainbayes.model import file
    from plainbayes.sources.scan import Scan, chosen_loss
    from plainbayes.sources.source import Roles

    model = file.load(model_path)
    adopt_priors(model, prior)
    costs = chosen_loss(loss, unsure, model.classes, reading)
    named = costs.columns if costs else ()
    rows = Scan(data, reading).for_model(model, Roles(target, weight), (), named).watched(model)
    sought = positive and named_class(positive, model.classes, "--positive")
    evaluator = Evaluator(model.classes, costs, sought)
    with progress_bar(rows):
        evaluator.measure(model, rows)
    result = evaluator.result()
    print(result.to_json() if as_json else result, flush=True)
    notice(*rows.remarks(), *rows.unfamiliar())


@reading_flags
def report(
    model_path: ModelPath,
    data: Annotated[
        list[Path] | None,
        Argument(metavar="[DATA]...", help="Labelled rows that the model has not learned."),
    ] = None,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The page; - is standard output.")
    ] = Path("report.html"),
    target: Target = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="The page's heading.")] = None,
    mistakes: Annotated[
        int,
        Option(
            metavar="N", help="How many wrong predictions to explain; with 0, no row is quoted."
        ),
    ] = 10,
    force: Force = False,
    *,
    reading: ReadOptions,
) -> None:
    """Write a web page of what a model has learned, and how it does."""
    from plainbayes.report import require_libraries

    require_libraries()
    from plainbayes.base.arrays import thread_count
    from plainbayes.files.writing import PAGE, refuse_other_kinds, refuse_to_overwrite, write
    from plainbayes.model import file
    from plainbayes.report.page import Trial, page
    from plainbayes.sources.scan import Scan
    from plainbayes.sources.source import Roles

    model, trial = file.load(model_path), None
    files = Scan(data, reading) if data else None
    refuse_to_overwrite(output, [model_path, *(files.paths if files else ())])
    refuse_other_kinds(output, [PAGE], force)
    if files:
        rows = files.for_model(model, Roles(target)).watched(model)
        with progress_bar(rows):
            trial = Trial(model, rows, mistakes, thread_count(None))
        notice(*rows.remarks(), *rows.unfamiliar())
    write(output, page(model, trial, title))
    if output != STANDARD:
        notice(f"Wrote {output}.")


def export(
    model_path: ModelPath,
    sql: Annotated[str, Option(metavar="DIALECT", help="duckdb, sqlite or postgres.")],
    table: Annotated[str, Option(metavar="NAME", help="The table or view to score.")],
    column: Annotated[
        list[str] | None,
        Option(metavar="COL=NAME", help="What the table calls a column of the model. Repeatable."),
    ] = None,
    output: Annotated[
        Path, Option("--output", "-o", metavar="OUT", help="A file for the query.")
    ] = STANDARD,
    contributions: Annotated[
        bool,
        Option("--contributions", help="Also return each column's contribution to each class."),
    ] = False,
    force: Force = False,
) -> None:
    """Write one SELECT that scores a table inside its database."""
    from plainbayes.files.writing import QUERY, refuse_other_kinds, refuse_to_overwrite, write
    from plainbayes.model import file
    from plainbayes.sql import to_sql

    refuse_to_overwrite(output, [model_path])
    refuse_other_kinds(output, [QUERY], force)
    query = to_sql(file.load(model_path), table, sql, pairs(column), contributions)
    write(output, f"{query}\n".encode())


def serve(
    model_path: ModelPath,
    port: Annotated[
        int, Option(min=0, max=65535, help="The port to listen on; 0 takes any free one.")
    ] = 8000,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="A host name that clients may use, besides localhost. Repeatable."
        ),
    ] = None,
    root_path: Annotated[
        str,
        Option(
            metavar="PREFIX", help="A prefix such as /filter, if a proxy leaves it in the path."
        ),
    ] = "",
    family: Families = None,
) -> None:
    """Answer predictions over HTTP.

    If the environment variable PLAINBAYES_TOKEN is set, clients that send that token can also
    teach the model. MODEL then need not exist yet; --family applies only to such a new model.
    """
    require_extra("serve", "The service", "fastapi", "uvicorn")
    from plainbayes.server.app import run

    run(model_path, host, port, allow_host or [], root_path, pairs(family), notice)
