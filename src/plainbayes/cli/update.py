"""The commands that change a saved model: learn, forget and merge."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from plainbayes.base.phrases import listed
from plainbayes.cli.options import (
    Adapt,
    DataPaths,
    Families,
    Force,
    ModelPath,
    Target,
    notice,
    pairs,
    progress_bar,
    reading_flags,
    some,
)
from plainbayes.errors import SettingError
from plainbayes.files.flags import ReadOptions

if TYPE_CHECKING:
    from plainbayes.sources.scan import Scan


@reading_flags
def learn(
    model_path: ModelPath,
    data: DataPaths,
    target: Target = None,
    family: Families = None,
    adapt: Adapt = None,
    *,
    reading: ReadOptions,
) -> None:
    """Teach a saved model more labelled rows.

    If MODEL does not exist, the rows start a new tuned model. --family applies only then.
    """
    from plainbayes.base.storage import is_new, locked
    from plainbayes.sources.scan import Scan

    families = pairs(family)
    files = Scan(data, reading)  # before the lock, since standard input may be slow to end
    with locked(model_path, may_be_new=True):
        if is_new(model_path):
            _start(model_path, files, target, families, adapt is not False)
        else:
            _update(model_path, files, target, 1, adapt)


@reading_flags
def forget(
    model_path: ModelPath, data: DataPaths, target: Target = None, *, reading: ReadOptions
) -> None:
    """Make a saved model forget rows that it has learned."""
    from plainbayes.sources.scan import Scan

    _update(model_path, Scan(data, reading), target, -1)


def merge(
    models: Annotated[
        list[Path], Argument(metavar="MODEL...", help="Models with the same columns and settings.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The new model.")],
    base: Annotated[
        Path | None,
        Option(
            metavar="MODEL",
            help="The original, if the models began as its copies. Its rows count once.",
        ),
    ] = None,
    force: Force = False,
) -> None:
    """Combine models into one that has learned all their rows."""
    from plainbayes.files.writing import check_model_path
    from plainbayes.model import file, history

    check_model_path(output, [*models, *filter(None, [base])], force)
    began_as = file.load(base) if base else None
    merged = history.merge([*map(file.load, models)], [*map(str, models)], began_as)
    file.save_new(merged, output, force)
    notice(
        f"Merged {len(models)} models of {merged.class_weights.sum():,.0f} rows. Saved {output}."
    )


def _update(
    model_path: Path, files: "Scan", target: str | None, sign: int, adapt: bool | None = None
) -> None:
    from plainbayes.base.arrays import thread_count
    from plainbayes.base.storage import locked
    from plainbayes.files.cells import matched
    from plainbayes.model import file
    from plainbayes.sources.cell_typing import UNLABELLED
    from plainbayes.sources.source import Roles
    from plainbayes.sources.trainer import read_rows

    with locked(model_path):
        model = file.load(model_path)
        if model.learner and adapt is not None:
            model.learner.adapt(model, adapt)
        elif adapt:
            raise SettingError(f"Only a tuned model can adapt, and {model_path} is a plain one.")
        before = set(model.classes)
        rows = files.for_model(model, Roles(target))
        weight = model.notes.get("weight_column")
        if weight and matched([weight], rows.first.columns, rows.first.name):
            rows = files.for_model(model, Roles(target, weight))
        with progress_bar(rows):
            model.change(read_rows(model, rows, sign, thread_count(None)), sign)
        if rows.skipped[UNLABELLED] and not rows.count:
            raise rows.no_rows()
        file.save(model, model_path)
    notice(*rows.remarks())
    if new := [label for label in model.classes if label not in before]:
        notice(f"New classes: {listed(new)}.")
    notice(
        f"{'Learned' if sign > 0 else 'Forgot'} {some(rows.count, 'row')}. "
        f"{model_path} now holds {model.class_weights.sum():,.0f}."
    )


def _start(
    model_path: Path, files: "Scan", target: str | None, families: dict[str, str], adapt: bool
) -> None:
    """Save a model that is tuned on these rows, and is ready for other levels and classes."""
    from plainbayes.base.arrays import thread_count
    from plainbayes.explaining.description import describe_columns
    from plainbayes.model import file
    from plainbayes.sources.source import Roles
    from plainbayes.sources.trainer import Recipe, train
    from plainbayes.tuning.tuner import tune

    notice(f"There is no {model_path} yet, so these rows start a new model.")
    rows, threads = files.for_training(Roles(target), families), thread_count(None)
    with progress_bar(rows):
        design = partial(tune, random_state=0, threads=threads, progress=rows.progress)
        model = train(rows, Recipe(design, 0, adapt), threads, declared=[])
    file.save(model, model_path)
    notice(describe_columns(model), "", *rows.remarks())
    notice(f"Learned {some(rows.count, 'row')}. Saved {model_path}.")
