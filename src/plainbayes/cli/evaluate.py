"""plainbayes evaluate and crossval"""

from dataclasses import replace
from typing import Annotated

from typer import Option

from plainbayes.cli.options import (
    AsJson,
    DataPaths,
    Families,
    LossFile,
    ModelPath,
    Target,
    Unsure,
    notice,
    pairs,
    reading_flags,
)
from plainbayes.cli.recipe import Alpha, Classic, Ddof, NewTarget, PriorAlpha, Seed, recipe
from plainbayes.files.flags import ReadOptions
from plainbayes.phrases import listed


@reading_flags
def evaluate(
    model_path: ModelPath,
    data: DataPaths,
    target: Target = None,
    loss: LossFile = None,
    unsure: Unsure = None,
    as_json: AsJson = False,
    *,
    reading: ReadOptions,
) -> None:
    """Measure a model on labelled rows that it has not learned."""
    from plainbayes.evaluation.evaluator import Evaluator
    from plainbayes.files.loss import chosen_loss
    from plainbayes.files.progress import progress_bar
    from plainbayes.files.rows import until_typed
    from plainbayes.files.scan import Scan
    from plainbayes.model import file, scoring
    from plainbayes.threads import thread_count

    model, threads = file.load(model_path), thread_count(None)
    costs = chosen_loss(loss, unsure, model.classes, reading)
    rows = Scan(data, reading).for_model(model, labelled=True, target=target)

    def measured() -> Evaluator:
        evaluator = Evaluator(model.classes, costs)
        with progress_bar() as progress:
            for batch in rows.batches(progress, "Evaluating"):
                with batch.located():
                    evaluator.add(
                        scoring.posteriors(model, rows.frame(batch), threads), batch.labels
                    )
        return evaluator

    evaluator = until_typed(measured)
    if not evaluator.rows:
        raise rows.no_rows()
    result = evaluator.result()
    print(result.to_json() if as_json else result, flush=True)
    notice(*rows.remarks())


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
    loss: LossFile = None,
    unsure: Unsure = None,
    as_json: AsJson = False,
    *,
    reading: ReadOptions,
) -> None:
    """Estimate how well train's model would do on new rows.

    Each fold is scored by a model of the other folds. Nothing is saved.
    """
    from plainbayes.cli.folds import FoldedRows
    from plainbayes.evaluation.evaluator import Evaluator
    from plainbayes.files.loss import chosen_loss
    from plainbayes.files.progress import progress_bar
    from plainbayes.files.scan import Scan
    from plainbayes.threads import thread_count

    families = pairs(family or [], "COL=NAME")
    train = recipe(families, classic, alpha, prior_alpha, ddof, seed)
    rows = Scan(data, reading).for_training(target, families)
    with progress_bar() as progress:
        folded = FoldedRows(rows, folds, seed, progress)
        classes = folded.folds.classes
        evaluator = Evaluator(classes, chosen_loss(loss, unsure, classes, reading))
        accuracies = folded.validate(train, evaluator, thread_count(None), progress)
    result = replace(evaluator.result(), fold_accuracies=accuracies)
    print(result.to_json() if as_json else result, flush=True)
    notice(*rows.remarks())
    if lone := [label for label in classes if folded.counts[label] == 1]:
        notice(f"A class with a single row cannot be both learned and tested: {listed(lone)}.")
