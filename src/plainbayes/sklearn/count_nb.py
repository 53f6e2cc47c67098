"""MultinomialNB, ComplementNB and BernoulliNB."""

from typing import Any

import numpy as np
from sklearn import naive_bayes

from plainbayes.base.arrays import Floats
from plainbayes.families.family import Family, Fitted
from plainbayes.model.model import Model
from plainbayes.model.settings import Priors
from plainbayes.sklearn.count_families import (
    SklearnBernoulli,
    SklearnComplement,
    SklearnMultinomial,
)
from plainbayes.sklearn.discrete_nb import Discrete
from plainbayes.sklearn.lookalike import derived


class _CountColumns(Discrete):
    _accepts_sparse = True

    @derived
    def feature_count_(self, fitted: Fitted) -> Floats:
        """(classes, features) weighted counts."""
        return fitted.tally.cells.dense(np.arange(len(fitted.names))).T

    @derived
    def feature_log_prob_(self, fitted: Fitted) -> Floats:
        """(classes, features) log P(feature | class); for the complement, the weights."""
        family: Any = self._model.parts[0].family
        return family.events(fitted).log_likelihoods(fitted.table).T


class MultinomialNB(_CountColumns):
    """Each row is a bag of counts, such as of words.

    `alpha` is added to every count, and may be one for each feature. Unless `force_alpha`, it is
    at least 1e-10. The prior is `class_prior` if given, else counted if `fit_prior`, else uniform.

    >>> MultinomialNB().fit([[3, 1], [1, 3]], ["a", "b"]).predict_proba([[1, 0]]).round(3)
    array([[0.667, 0.333]])
    """

    _original = naive_bayes.MultinomialNB

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    def _family(self, alphas: Any) -> Family:
        return SklearnMultinomial(alphas)


class ComplementNB(_CountColumns):
    """Like `MultinomialNB`, but each class is judged by all the others, and has no prior.

    `norm` scales each class's weights to sum to 1.

    >>> ComplementNB().fit([[3, 1], [1, 3], [0, 2]], ["a", "b", "b"]).predict([[2, 1]])
    array(['a'], dtype='<U1')
    """

    _original = naive_bayes.ComplementNB

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        norm: bool = False,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.norm = norm

    @derived
    def feature_all_(self, fitted: Fitted) -> Floats:
        """Each feature's weighted count in all the classes together."""
        return fitted.tally.cells.key_totals(np.arange(len(fitted.names)))

    def _family(self, alphas: Any) -> Family:
        return SklearnComplement(alphas, bool(self.norm))

    def _priors(self, n_classes: int) -> Priors:
        super()._priors(n_classes)  # checked, though not used
        return "uniform"

    def _prior_total(self) -> float:
        n_classes = len(self._model.classes)
        return n_classes if n_classes > 1 else super()._prior_total()

    def _check_estimate(self, model: Model) -> None:
        if not np.all(self.alpha):
            model.fitted()


class BernoulliNB(_CountColumns):
    """Each feature is present or absent, and both are evidence.

    A value above `binarize` is present; with None, X must be binary already. The other parameters
    are those of `MultinomialNB`.

    >>> BernoulliNB(binarize=0.5).fit([[0.9], [0.7], [0.2]], [1, 1, 0]).feature_count_.ravel()
    array([0., 2.])
    """

    _original = naive_bayes.BernoulliNB

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.binarize = binarize
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    def _family(self, alphas: Any) -> Family:
        return SklearnBernoulli(alphas, self.binarize)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = False
        return tags
