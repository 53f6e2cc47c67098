"""plainbayes learn, forget and merge"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from plainbayes.cli.options import DataPaths, Force, ModelPath, Target, notice, reading_flags, some
from plainbayes.files.flags import ReadOptions
from plainbayes.phrases import listed


@reading_flags
def learn(
    model_path: ModelPath, data: DataPaths, target: Target = None, *, reading: ReadOptions
) -> None:
    """Add labelled rows to a saved model."""
    _update(model_path, data, target, reading, adding=True)


@reading_flags
def forget(
    model_path: ModelPath, data: DataPaths, target: Target = None, *, reading: ReadOptions
) -> None:
    """Take rows that were learned out of a saved model."""
    _update(model_path, data, target, reading, adding=False)


def merge(
    models: Annotated[list[Path], Argument(metavar="MODEL...", help="Models of the same kind.")],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The new model.")],
    base: Annotated[
        Path | None, Option(metavar="MODEL", help="For copies: the model that they all began as.")
    ] = None,
    force: Force = False,
) -> None:
    """Make one model of all the rows that these have learned."""
    from plainbayes.files.writing import check_model_path
    from plainbayes.model import file, merging, store

    check_model_path(output, [*models, *filter(None, [base])], force)
    began_as = file.load(base) if base else None
    merged = merging.merge([*map(file.load, models)], [*map(str, models)], began_as)
    store.save_new(merged, output, force)
    notice(
        f"Merged {len(models)} models of {merged.class_weights.sum():,.0f} rows. Saved {output}."
    )


def _update(
    model_path: Path, data: list[Path], target: str | None, reading: ReadOptions, adding: bool
) -> None:
    from plainbayes.cli.progress import progress_bar
    from plainbayes.model.store import updating
    from plainbayes.sources import trainer
    from plainbayes.sources.cell_typing import UNLABELLED
    from plainbayes.sources.scan import Scan
    from plainbayes.sources.source import Roles
    from plainbayes.threads import thread_count

    files = Scan(data, reading)  # before the lock, since standard input may be slow to end
    with updating(model_path) as model:
        before = set(model.classes)
        rows = files.for_model(model, Roles(target))
        with progress_bar(rows):
            (trainer.learn if adding else trainer.forget)(model, rows, thread_count(None))
        if rows.skipped[UNLABELLED] and not rows.count:
            raise rows.no_rows()
    notice(*rows.remarks())
    if new := [label for label in model.classes if label not in before]:
        notice(f"New classes: {listed(new)}.")
    notice(
        f"{'Learned' if adding else 'Forgot'} {some(rows.count, 'row')}. "
        f"{model_path} now holds {model.class_weights.sum():,.0f}."
    )
