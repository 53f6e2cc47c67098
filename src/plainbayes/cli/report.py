"""plainbayes report"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from plainbayes.cli.options import Force, ModelPath, Target, notice, reading_flags
from plainbayes.files.flags import STANDARD, ReadOptions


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
    from plainbayes.cli.progress import progress_bar
    from plainbayes.files.writing import PAGE, refuse_other_kinds, refuse_to_overwrite, write
    from plainbayes.model import file
    from plainbayes.report.page import page
    from plainbayes.report.trial import Trial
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
