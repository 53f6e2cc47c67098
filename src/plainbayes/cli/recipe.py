"""The options that say what kind of model to make, which train and crossval share."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Option

from plainbayes.extras import require_extra

if TYPE_CHECKING:
    from plainbayes.files.progress import Progress
    from plainbayes.files.rows import Rows
    from plainbayes.model.model import Model

NewTarget = Annotated[
    str | None, Option(metavar="COL", help="The column to predict: its name, first or last.")
]
Classic = Annotated[bool, Option("--classic", help="The textbook's model, untuned.")]
Alpha = Annotated[float | None, Option(help="Added to every count. [default: 1]")]
PriorAlpha = Annotated[float | None, Option(help="Added to each class. [default: 0]")]
Ddof = Annotated[float | None, Option(help="Variances divide by rows - ddof. [default: 0]")]
Seed = Annotated[int, Option(min=0, help="For the random choices.")]


def recipe(
    families: dict[str, str], classic: bool,
    alpha: float | None, prior_alpha: float | None, ddof: float | None, seed: int,
    cluster: str | None = None,
) -> Callable[["Rows", "Progress"], "Model"]:  # fmt: skip
    """Checks the options now, and returns the function that trains a model by them."""
    from plainbayes.files.learning import trained
    from plainbayes.model.settings import Settings
    from plainbayes.model.training import new_model
    from plainbayes.threads import thread_count

    settings = Settings.checked(1 if alpha is None else alpha, prior_alpha or 0, None, ddof or 0)
    threads = thread_count(None)
    trainer: Callable[..., Model] = trained
    if cluster is not None:
        require_extra("dask", "Training on a cluster", "dask", "distributed")
        from plainbayes.distributed.files import trained_on

        trainer = partial(trained_on, cluster)

    def train(rows: "Rows", progress: "Progress") -> "Model":
        if classic or (alpha, prior_alpha, ddof) != (None, None, None):
            blank_model, sampler = partial(new_model, settings=settings), None
        else:
            from plainbayes.tuned.sampling import Sampler
            from plainbayes.tuned.tuner import tune

            blank_model = partial(tune, random_state=seed, threads=threads, progress=progress)
            sampler = partial(Sampler, seed)
        return trainer(rows, families, blank_model, sampler, threads, progress)

    return train
