"""plainbayes predict"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from plainbayes.cli.options import (
    DataPaths,
    Force,
    LossFile,
    ModelPath,
    Priors,
    Unsure,
    notice,
    reading_flags,
)
from plainbayes.files.flags import STANDARD, ReadOptions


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
    from plainbayes.base.arrays import thread_count
    from plainbayes.cli.classes import adopt_priors
    from plainbayes.cli.predictions import predictions
    from plainbayes.cli.progress import progress_bar
    from plainbayes.files.results import write_tables
    from plainbayes.files.writing import TABLE, refuse_other_kinds, refuse_to_overwrite
    from plainbayes.model import file
    from plainbayes.sources.loss_file import chosen_loss
    from plainbayes.sources.scan import Scan

    model = file.load(model_path)
    adopt_priors(model, prior)
    costs = chosen_loss(loss, unsure, model.classes, reading)
    files = Scan(data, reading)
    refuse_to_overwrite(output, [model_path, loss, *files.paths])
    refuse_other_kinds(output, [TABLE], force)
    kept, named = [*dict.fromkeys(keep or ())], costs.columns if costs else ()
    rows = files.for_model(model, None, kept, named).watched(model)
    with progress_bar(rows, output != STANDARD or not sys.stdout.isatty()):
        write_tables(predictions(model, rows, costs, reasons, thread_count(None)), output)
    notice(*rows.remarks(), *rows.unfamiliar())
