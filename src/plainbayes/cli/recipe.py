"""The options that say what kind of model to make, which train and crossval share."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from plainbayes.model.model import Model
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
Weight = Annotated[str | None, Option(metavar="COL", help="The column of the rows' weights.")]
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
Adapt = Annotated[
    bool | None,
    Option(
        "--adapt/--no-adapt",
        help="Whether a tuned model learns from its errors on later rows, or only counts them.",
    ),
]


def recipe(
    classic: bool, alpha: float | None, prior_alpha: float | None, ddof: float | None, seed: int,
    adapt: bool = True,
) -> Callable[["Source"], "Model"]:  # fmt: skip
    """Checks the options now, and returns the function that trains a model by them."""
    from plainbayes.base.arrays import thread_count
    from plainbayes.model.examples import new_model
    from plainbayes.model.settings import Settings
    from plainbayes.sources.trainer import Recipe, train

    settings = Settings.checked(1 if alpha is None else alpha, prior_alpha or 0, None, ddof or 0)
    threads = thread_count(None)

    def trained(source: "Source") -> "Model":
        if classic or (alpha, prior_alpha, ddof) != (None, None, None):
            return train(source, Recipe(partial(new_model, settings=settings)), threads)
        from plainbayes.tuning.tuner import tune

        design = partial(tune, random_state=seed, threads=threads, progress=source.progress)
        return train(source, Recipe(design, seed, adapt), threads)

    return trained
