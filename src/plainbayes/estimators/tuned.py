"""The accurate and calibrated model."""

from functools import partial
from typing import Any, Self

import numpy as np

from plainbayes.errors import SettingError
from plainbayes.estimators.estimator import Estimator
from plainbayes.model.adapting_model import AdaptingModel
from plainbayes.model.model import Model
from plainbayes.model.settings import Settings
from plainbayes.sources.sampler import as_seed
from plainbayes.sources.source import Roles
from plainbayes.sources.trainer import Recipe
from plainbayes.tuning.promise import summary
from plainbayes.tuning.tuner import tune
from plainbayes.values.labels import Label


class TunedNaiveBayes(Estimator):
    """Naive Bayes with learned bins, weights and combinations of columns. It needs no settings.

    The first rows that it sees settle the tuning, and `fit` tunes afresh. `partial_fit` and
    `learn_one` judge each later row, learn from the error and count the row; with `adapt=False`
    they only count it. `families` says what kind of column each is, where the guess is wrong.
    `random_state` seeds the sample and the folds.

    `priors` is the classes' shares in the rows to be predicted, if not those in the rows learned:
    a dict by label, a list in the order of `classes_`, or "uniform". Changing it needs no new fit.

    >>> rows = {"a": [0, 0, 1, 1] * 50, "b": [0, 1, 0, 1] * 50}
    >>> model = TunedNaiveBayes().fit(rows, ["same", "differ", "differ", "same"] * 50)
    >>> model.predict({"a": [0, 1], "b": [1, 1]}).tolist()
    ['differ', 'same']
    """

    priors, adapt = None, True  # for a pickle that is older than these settings

    def __init__(
        self,
        families: Any = None,
        priors: Any = None,
        adapt: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.families = families
        self.priors = priors
        self.adapt = adapt
        self.random_state = random_state
        self.n_jobs = n_jobs

    @classmethod
    def around(cls, model: Model) -> Self:
        """An estimator for a tuned model that exists already."""
        assert isinstance(model, AdaptingModel) and model.settings.tuning
        seed = model.settings.tuning.random_state
        estimator = cls(model.families, model.settings.priors, model.adapts, seed)
        estimator.model_ = model
        return estimator

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Tune on these rows and learn them. Each argument after `X` may be a column's name.

        Rows with the same value in `groups`, such as one customer's, are never used to judge each
        other. With `time`, later rows are judged from earlier ones.
        """
        return self._train(X, Roles(y, sample_weight, groups, time))

    def summary(self) -> str:
        """The quality to expect on new rows, and the columns or words that matter most."""
        return summary(self._model)

    def __setattr__(self, name: str, value: Any) -> None:
        """`adapt` takes effect at once, and is saved with the model."""
        if name == "adapt" and isinstance(model := vars(self).get("model_"), AdaptingModel):
            model.adapt(_checked_adapt(value))
        super().__setattr__(name, value)

    def _recipe(self) -> Recipe:
        Settings().with_priors(self.priors)  # a slip is reported before the work
        seed = as_seed(self.random_state)
        design = partial(tune, random_state=seed, threads=self._threads)
        return Recipe(design, seed, _checked_adapt(self.adapt))

    def _train(self, X: Any, roles: Roles, declared: list[Label] | None = None) -> Self:
        super()._train(X, roles, declared)
        self._model.fitted()  # slight beside tuning, and it spares the first prediction
        return self


def _checked_adapt(adapt: Any) -> bool:
    if not isinstance(adapt, bool | np.bool_):
        raise SettingError(f"adapt must be True or False, not {adapt!r}.")
    return bool(adapt)
