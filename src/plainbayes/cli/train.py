"""plainbayes train"""

from pathlib import Path
from typing import Annotated

from typer import Option

from plainbayes.cli.options import (
    DataPaths,
    Families,
    notice,
    pairs,
    reading_flags,
    some,
)
from plainbayes.cli.recipe import Alpha, Classic, Ddof, NewTarget, PriorAlpha, Seed, recipe
from plainbayes.errors import SettingError
from plainbayes.files.flags import STANDARD, Reading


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
    cluster: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="A running Dask scheduler, whose workers parse and count."),
    ] = None,
    *,
    reading: Reading,
) -> None:
    """Learn a model from labelled rows and save it.

    The model is tuned, unless --classic, --alpha, --prior-alpha or --ddof is given.
    """
    from plainbayes.files.progress import progress_bar
    from plainbayes.files.remembered import remarks_on_levels
    from plainbayes.files.scan import Scan
    from plainbayes.files.writing import refuse_to_overwrite
    from plainbayes.model import file
    from plainbayes.model.description import describe_columns

    families = pairs(family or [], "COL=NAME")
    trained = recipe(families, classic, alpha, prior_alpha, ddof, seed, cluster)
    files = Scan(data, reading)
    refuse_to_overwrite(output, files.paths)
    if output.is_dir() or not output.parent.is_dir() or output == STANDARD:
        raise SettingError(f"Cannot save to {output}. Name a file in a folder that exists.")
    rows = files.for_training(target, families)

    with progress_bar() as progress:
        model = trained(rows, progress)
    file.save(model, output)
    print(describe_columns(model), flush=True)
    notice("", *rows.remarks(), *remarks_on_levels(model))
    classes = some(len(model.classes), "class", "classes")
    notice(f"Learned {some(rows.count, 'row')} in {classes}. Saved {output}.")
    if model.settings.tuning:
        from plainbayes.tuning.summary import summary

        print(f"\n{summary(model)}")
