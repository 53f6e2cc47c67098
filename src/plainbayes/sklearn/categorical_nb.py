"""CategoricalNB."""

from typing import Any

from sklearn import naive_bayes

from plainbayes.base.arrays import Floats, Ints
from plainbayes.families.family import Family, Fitted
from plainbayes.sklearn.code_family import (
    SklearnCategorical,
    category_counts,
    log_likelihoods,
)
from plainbayes.sklearn.discrete_nb import Discrete
from plainbayes.sklearn.lookalike import derived


class CategoricalNB(Discrete):
    """Each feature holds the codes 0, 1, 2, … of its categories.

    Smoothing allows for at least `min_categories`, which may be one for each feature. A code past
    the last is no evidence. The other parameters are those of `MultinomialNB`.

    >>> model = CategoricalNB().fit([[0], [0], [1], [2]], ["a", "a", "a", "b"])
    >>> model.predict_proba([[0], [7]]).round(3)
    array([[0.857, 0.143],
           [0.75 , 0.25 ]])
    """

    _original = naive_bayes.CategoricalNB

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        min_categories: Any = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.min_categories = min_categories

    @derived
    def n_categories_(self, fitted: Fitted) -> Ints:
        """How many categories each feature has."""
        return fitted.table.n_categories

    @derived
    def category_count_(self, fitted: Fitted) -> list[Floats]:
        """For each feature, (classes, categories) weighted counts."""
        return [category_counts(fitted, column).T for column in range(len(fitted.names))]

    @derived
    def feature_log_prob_(self, fitted: Fitted) -> list[Floats]:
        """For each feature, (classes, categories) log P(category | class)."""
        return [log_likelihoods(fitted, column).T for column in range(len(fitted.names))]

    def _family(self, alphas: Any) -> Family:
        least = self.min_categories
        return SklearnCategorical(min_categories=0 if least is None else least)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags
