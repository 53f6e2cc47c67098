"""The accurate and calibrated model."""

from typing import Any, Self

from plainbayes.columns.labels import Label
from plainbayes.estimators.base import Estimator
from plainbayes.model.model import Model
from plainbayes.model.training import Examples
from plainbayes.tuned.summary import summary
from plainbayes.tuned.tuner import tune


class TunedNaiveBayes(Estimator):
    """Naive Bayes with learned bins, weights and combinations of columns. It needs no settings.

    The first rows that it sees settle the tuning. `partial_fit`, `forget` and the `_one` calls then
    change the counts and keep the tuning; `fit` tunes afresh. `families` says what kind of column
    each is, where the guess is wrong. `random_state` seeds the sample and the folds.

    >>> rows = {"a": [0, 0, 1, 1] * 50, "b": [0, 1, 0, 1] * 50}
    >>> model = TunedNaiveBayes().fit(rows, ["same", "differ", "differ", "same"] * 50)
    >>> model.predict({"a": [0, 1], "b": [1, 1]}).tolist()
    ['differ', 'same']
    """

    _tunes = True

    def __init__(
        self, families: Any = None, random_state: Any = 0, n_jobs: int | None = None
    ) -> None:
        self.families = families
        self.random_state = random_state
        self.n_jobs = n_jobs

    @classmethod
    def around(cls, model: Model) -> Self:
        """An estimator for a tuned model that exists already."""
        estimator = cls(
            model.families, model.settings.tuning and model.settings.tuning.random_state
        )
        estimator.model_ = model
        return estimator

    def summary(self) -> str:
        """The quality to expect on new rows, and the columns or words that matter most."""
        return summary(self._model)

    def _blank_model(self, first: Examples) -> Model:
        return tune(first, self.families, self.random_state, self._threads)

    def _first_model(self, first: Examples, declared: list[Label]) -> Model:
        model = super()._first_model(first, declared)
        model.fitted()  # slight beside tuning, and the first prediction is then as quick as any
        return model
