"""The textbook's naive Bayes."""

from functools import partial
from typing import Any, Self

from plainbayes.estimators.estimator import Estimator
from plainbayes.model.examples import new_model
from plainbayes.model.model import Model
from plainbayes.model.settings import Settings
from plainbayes.sources.trainer import Recipe


class NaiveBayes(Estimator):
    """Exact naive Bayes on any mixture of numbers, categories, dates, counts and text.

    `families` is one family for every column, or {column: family}; the rest are guessed.
    `alpha` is added to every count: 0 is maximum likelihood and 1 Laplace's correction.
    `prior_alpha` is added to each class's count. `priors` replaces the counted prior: a dict by
    label, a list in the order of `classes_`, or "uniform". A variance divides by rows - `ddof`.
    `n_jobs` is the number of threads; None uses every core.

    >>> model = NaiveBayes().fit(["质量很好", "味道很好", "质量很差"], ["good", "good", "bad"])
    >>> model.predict_one("包装很差")
    'bad'
    """

    def __init__(
        self,
        families: Any = None,
        alpha: float = 1.0,
        prior_alpha: float = 0.0,
        priors: Any = None,
        ddof: float = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.families = families
        self.alpha = alpha
        self.prior_alpha = prior_alpha
        self.priors = priors
        self.ddof = ddof
        self.n_jobs = n_jobs

    @classmethod
    def around(cls, model: Model) -> Self:
        """An estimator for a model that exists already."""
        settings = model.settings
        estimator = cls(
            model.families, settings.alpha, settings.prior_alpha, settings.priors, settings.ddof
        )
        estimator.model_ = model
        return estimator

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn these rows as well. Smoothing changed by `set_params` applies to all the rows."""
        if not self.__sklearn_is_fitted__() or self._settings() == self.model_.settings:
            return super().partial_fit(X, y, classes, sample_weight)
        with self.model_.lock:
            before = self.model_.settings
            self.model_.adopt(self._settings())
            try:
                return super().partial_fit(X, y, classes, sample_weight)
            except BaseException:
                self.model_.adopt(before)
                raise

    def _settings(self) -> Settings:
        return Settings.checked(self.alpha, self.prior_alpha, self.priors, self.ddof)

    def _recipe(self) -> Recipe:
        return Recipe(partial(new_model, settings=self._settings()))
