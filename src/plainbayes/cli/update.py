"""plainbayes learn, forget and merge"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from plainbayes.cli.options import DataPaths, ModelPath, Target, notice, reading_flags, some
from plainbayes.errors import MergeError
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
) -> None:
    """Make one model of all the rows that these have learned."""
    from plainbayes.files.writing import check_model_path
    from plainbayes.model import file

    check_model_path(output, models)
    merged = file.load(models[0])
    for path in models[1:]:
        try:
            merged.add(file.load(path))
        except MergeError as error:
            raise MergeError(f"Cannot merge {path} with {models[0]}. {error}") from None
    file.save(merged, output)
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
