"""plainbayes train"""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from plainbayes.base.phrases import require_extra
from plainbayes.cli.options import (
    DataPaths,
    Families,
    Force,
    Priors,
    notice,
    pairs,
    reading_flags,
    some,
)
from plainbayes.cli.recipe import (
    Adapt,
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
    from plainbayes.cli.classes import adopt_priors
    from plainbayes.cli.progress import progress_bar
    from plainbayes.explaining.description import describe_columns, remarks_on_levels
    from plainbayes.files.writing import check_model_path
    from plainbayes.model import store
    from plainbayes.sources.scan import Scan
    from plainbayes.sources.source import Roles

    families = pairs(family or [], "COL=NAME")
    trained = recipe(classic, alpha, prior_alpha, ddof, seed, bool(adapt))
    files = Scan(data, reading)
    check_model_path(output, files.paths, force)
    if not force:
        store.refuse_to_drop_updates(output)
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
    store.save_new(model, output, force)
    notice(describe_columns(model), stream=sys.stdout)
    notice("", *rows.remarks(), *remarks_on_levels(model))
    classes = some(len(model.classes), "class", "classes")
    notice(f"Learned {some(rows.count, 'row')} in {classes}. Saved {output}.")
    if model.settings.tuning:
        from plainbayes.tuning.promise import summary

        notice("", summary(model), stream=sys.stdout)
