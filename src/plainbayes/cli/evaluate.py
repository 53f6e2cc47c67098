"""plainbayes evaluate and crossval"""

from dataclasses import replace
from typing import Annotated

from typer import Option

from plainbayes.base.phrases import listed
from plainbayes.cli.options import (
    AsJson,
    DataPaths,
    Families,
    LossFile,
    ModelPath,
    Priors,
    Target,
    Unsure,
    notice,
    pairs,
    reading_flags,
)
from plainbayes.cli.recipe import (
    Alpha,
    Classic,
    Ddof,
    Group,
    NewTarget,
    PriorAlpha,
    Seed,
    Time,
    Weight,
    recipe,
)
from plainbayes.files.flags import ReadOptions

Positive = Annotated[
    str | None,
    Option(
        metavar="CLASS",
        help="The class that the table of thresholds is about. [default: the rarest]",
    ),
]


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
    from plainbayes.base.arrays import thread_count
    from plainbayes.cli.classes import adopt_priors, named_class
    from plainbayes.cli.progress import progress_bar
    from plainbayes.evaluation.evaluator import Evaluator
    from plainbayes.evaluation.measuring import measure
    from plainbayes.model import file
    from plainbayes.sources.loss_file import chosen_loss
    from plainbayes.sources.scan import Scan
    from plainbayes.sources.source import Roles

    model, threads = file.load(model_path), thread_count(None)
    adopt_priors(model, prior)
    costs = chosen_loss(loss, unsure, model.classes, reading)
    roles, named = Roles(target, weight), costs.columns if costs else ()
    rows = Scan(data, reading).for_model(model, roles, (), named).watched(model)
    sought = positive and named_class(positive, model.classes, "--positive")
    evaluator = Evaluator(model.classes, costs, sought)
    with progress_bar(rows):
        measure(model, rows, evaluator, threads)
    result = evaluator.result()
    print(result.to_json() if as_json else result, flush=True)
    notice(*rows.remarks(), *rows.unfamiliar())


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
    from plainbayes.base.arrays import thread_count
    from plainbayes.cli.classes import named_class
    from plainbayes.cli.progress import progress_bar
    from plainbayes.evaluation.cross_validation import CrossValidation
    from plainbayes.evaluation.evaluator import Evaluator
    from plainbayes.sources.loss_file import chosen_loss
    from plainbayes.sources.scan import Scan
    from plainbayes.sources.source import Roles

    train = recipe(classic, alpha, prior_alpha, ddof, seed)
    families = pairs(family or [], "COL=NAME")
    rows = Scan(data, reading).for_training(Roles(target, weight, group, time), families)
    with progress_bar(rows):
        folded = CrossValidation(rows, folds, seed)
        classes = folded.classes
        sought = positive and named_class(positive, classes, "--positive")
        evaluator = Evaluator(classes, chosen_loss(loss, unsure, classes, reading), sought)
        accuracies = folded.run(train, evaluator, thread_count(None))
    result = replace(evaluator.result(), fold_accuracies=accuracies)
    print(result.to_json() if as_json else result, flush=True)
    notice(*rows.remarks())
    if lone := [label for label in classes if folded.counts[label] == 1]:
        notice(f"A class with a single row cannot be both learned and tested: {listed(lone)}.")
