"""The commands that make and change models: train, crossval, learn, forget and merge."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from plainbayes.base.phrases import listed, require_extra
from plainbayes.cli.options import (
    Adapt,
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
    some,
)
from plainbayes.errors import SettingError
from plainbayes.files.flags import ReadOptions

if TYPE_CHECKING:
    from plainbayes.model.model import Model
    from plainbayes.sources.scan import Scan
    from plainbayes.sources.source import Source

NewTarget = Annotated[
    str | None,
    Option(metavar="COL", help="The column to predict: its name, or the word first or last."),
]
Classic = Annotated[
    bool, Option("--classic", help="Make the textbook's naive Bayes, not the tuned model.")
]
Alpha = Annotated[
    float | None, Option(help="Smoothing: this is added to every count. [default: 1]")
]
PriorAlpha = Annotated[
    float | None,
    Option(help="Smoothing of the prior: this is added to each class's rows. [default: 0]"),
]
Ddof = Annotated[
    float | None, Option(help="1 gives the sample variance, which divides by n - 1. [default: 0]")
]
Seed = Annotated[int, Option(min=0, help="The random seed, for sampling rows and making folds.")]
Group = Annotated[
    str | None,
    Option(
        metavar="COL",
        help="A column such as a customer's id. Rows with the same value are held out together.",
    ),
]
Time = Annotated[
    str | None,
    Option(
        metavar="COL",
        help="A column of dates or numbers. The model is tested on rows later than it learned.",
    ),
]


@reading_flags
def train(
    data: DataPaths,
    target: NewTarget = None,
    output: Annotated[
        Path, Option("--output", "-o", metavar="MODEL", help="Where to save the model.")
    ] = Path("model.pbayes"),
    classic: Classic = False,
    family: Families = None,
    alpha: Alpha = None,
    prior_alpha: PriorAlpha = None,
    ddof: Ddof = None,
    seed: Seed = 0,
    adapt: Adapt = True,
    weight: Weight = None,
    group: Group = None,
    time: Time = None,
    prior: Priors = None,
    cluster: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Train on the Dask cluster whose scheduler is here."),
    ] = None,
    force: Force = False,
    *,
    reading: ReadOptions,
) -> None:
    """Learn a model from labelled rows and save it.

    The model is tuned, which makes it more accurate and its probabilities calibrated. With
    --classic, --alpha, --prior-alpha or --ddof it is the textbook's naive Bayes.
    """
    from plainbayes.explaining.description import describe_columns, remarks_on_levels
    from plainbayes.files.writing import check_model_path
    from plainbayes.model import file
    from plainbayes.sources.scan import Scan
    from plainbayes.sources.source import Roles

    families = pairs(family)
    trained = _trainer(classic, alpha, prior_alpha, ddof, seed, bool(adapt))
    files = Scan(data, reading)
    check_model_path(output, files.paths, force)
    if not force:
        file.refuse_to_drop_updates(output)
    roles = Roles(target, weight, group, time)
    with ExitStack() as stack:
        if cluster is None:
            rows = files.for_training(roles, families)
        else:
            require_extra("dask", "Training on a cluster", "dask", "distributed")
            from plainbayes.sources.cluster import FilesOnCluster, connected

            client = stack.enter_context(connected(cluster))
            rows = FilesOnCluster(client, files.inputs, reading, roles, families)
        with progress_bar(rows):
            model = trained(rows)
    adopt_priors(model, prior)
    file.save_new(model, output, force)
    notice(describe_columns(model), stream=sys.stdout)
    notice("", *rows.remarks(), *remarks_on_levels(model))
    classes = some(len(model.classes), "class", "classes")
    notice(f"Learned {some(rows.count, 'row')} in {classes}. Saved {output}.")
    if model.settings.tuning:
        from plainbayes.tuning.promise import summary

        notice("", summary(model), stream=sys.stdout)


@reading_flags
def crossval(
    data: DataPaths,
    target: NewTarget = None,
    folds: Annotated[int, Option(min=2, help="How many parts to split the rows into.")] = 5,
    classic: Classic = False,
    family: Families = None,
    alpha: Alpha = None,
    prior_alpha: PriorAlpha = None,
    ddof: Ddof = None,
    seed: Seed = 0,
    weight: Weight = None,
    group: Group = None,
    time: Time = None,
    loss: LossFile = None,
    unsure: Unsure = None,
    positive: Positive = None,
    as_json: AsJson = False,
    *,
    reading: ReadOptions,
) -> None:
    """Cross-validate the model that train would make.

    Each fold is scored by a model of the other folds. Nothing is saved.
    """
    from plainbayes.cli.cross_validation import CrossValidation
    from plainbayes.evaluation.evaluator import Evaluator
    from plainbayes.sources.scan import Scan, chosen_loss
    from plainbayes.sources.source import Roles

    trained = _trainer(classic, alpha, prior_alpha, ddof, seed)
    rows = Scan(data, reading).for_training(Roles(target, weight, group, time), pairs(family))
    with progress_bar(rows):
        validation = CrossValidation(rows, folds, seed)
        classes = validation.classes
        sought = positive and named_class(positive, classes, "--positive")
        evaluator = Evaluator(classes, chosen_loss(loss, unsure, classes, reading), sought)
        result = validation.run(trained, evaluator)
    print(result.to_json() if as_json else result, flush=True)
    notice(*rows.remarks())
    if lone := validation.lone_classes:
        notice(f"A class with a single row cannot be both learned and tested: {listed(lone)}.")


def _trainer(
    classic: bool,
    alpha: float | None,
    prior_alpha: float | None,
    ddof: float | None,
    seed: int,
    adapt: bool = True,
) -> Callable[["Source"], "Model"]:
    """The function that trains a model by these options, which are checked now."""
    from plainbayes.base.arrays import thread_count
    from plainbayes.model.model import Settings
    from plainbayes.sources.trainer import Recipe, new_model, train

    if not classic and (alpha, prior_alpha, ddof) == (None, None, None):
        return partial(_tuned, seed=seed, adapt=adapt)
    settings = Settings.checked(1 if alpha is None else alpha, prior_alpha or 0, None, ddof or 0)
    recipe = Recipe(partial(new_model, settings=settings))
    return partial(train, recipe=recipe, threads=thread_count(None))


def _tuned(rows: "Source", seed: int, adapt: bool, will_learn_on: bool = False) -> "Model":
    """With `will_learn_on`, the model is ready for other categories and classes than these."""
    from plainbayes.base.arrays import thread_count
    from plainbayes.sources.trainer import Recipe, train
    from plainbayes.tuning.tuner import tune

    threads = thread_count(None)
    design = partial(tune, random_state=seed, threads=threads, progress=rows.progress)
    return train(rows, Recipe(design, seed, adapt), threads, [] if will_learn_on else None)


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
    from plainbayes.explaining.description import describe_columns
    from plainbayes.model import file
    from plainbayes.sources.scan import Scan
    from plainbayes.sources.source import Roles

    families = pairs(family)
    files = Scan(data, reading)  # before the lock, since standard input may be slow to end
    with locked(model_path, may_be_new=True):
        if not is_new(model_path):
            _update(model_path, files, target, 1, adapt)
            return
        notice(f"There is no {model_path} yet, so these rows start a new model.")
        rows = files.for_training(Roles(target), families)
        with progress_bar(rows):
            model = _tuned(rows, 0, adapt is not False, will_learn_on=True)
        file.save(model, model_path)
    notice(describe_columns(model), "", *rows.remarks())
    notice(f"Learned {some(rows.count, 'row')}. Saved {model_path}.")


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
    """Learn the rows if `sign` is 1, and forget them if it is -1."""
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
