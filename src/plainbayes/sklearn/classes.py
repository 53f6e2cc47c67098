"""The five classes: the family that each one's parameters ask for, and its fitted attributes."""

import warnings
from dataclasses import dataclass
from operator import methodcaller
from typing import Any

import numpy as np
from sklearn import naive_bayes

from plainbayes.base.arrays import ONES, Floats, Ints
from plainbayes.families.family import Family, Fitted
from plainbayes.model.model import Model, Priors, Settings
from plainbayes.model.tallies import CountedRows
from plainbayes.sklearn.families import (
    Floors,
    SklearnBernoulli,
    SklearnCategorical,
    SklearnComplement,
    SklearnGaussian,
    SklearnMultinomial,
)
from plainbayes.sklearn.lookalike import NOTE, Lookalike, derived, given_priors
from plainbayes.values.frame import Frame
from plainbayes.values.labels import Label, Labels

_LEAST_ALPHA = 1e-10


@dataclass(kw_only=True, eq=False, repr=False)
class GaussianNB(Lookalike):
    """A bell curve for each feature in each class.

    `priors` replaces the counted prior, in the order of `classes_`. Each variance gains
    `var_smoothing` times the largest variance of any feature.

    >>> model = GaussianNB().fit([[1.0], [3.0], [10.0], [14.0]], [0, 0, 1, 1])
    >>> model.theta_.ravel(), model.var_.ravel().round(6), model.predict([[4.0]])
    (array([ 2., 12.]), array([1., 4.]), array([0]))
    """

    _original = naive_bayes.GaussianNB
    priors: Any = None
    var_smoothing: float = 1e-9

    @derived
    def theta_(self, fitted: Fitted) -> Floats:
        """(classes, features) means."""
        return fitted.tally.summary().mean

    @derived
    def var_(self, fitted: Fitted) -> Floats:
        """(classes, features) variances, `epsilon_` included."""
        family, tally = self._family, fitted.tally
        variance = family.normals(tally, fitted.smoothing).variance
        return np.where(self.class_count_[:, None] > 0, variance, family.floors(tally))

    @derived
    def epsilon_(self, fitted: Fitted) -> float:
        """What was added to the variances, for the last batch."""
        tally = fitted.tally
        return tally.floors.last if tally.floors else self._family.floor(tally)

    @derived
    def class_prior_(self, fitted: Fitted) -> Floats:
        """P(class)."""
        model = self._model
        return model.settings.prior(model.classes, model.class_weights) * self._prior_total()

    @property
    def _family(self) -> Any:
        return self._model.parts[0].family

    def _choices(self, n_classes: int) -> tuple[SklearnGaussian, Settings]:
        priors = None if self.priors is None else given_priors(self.priors, n_classes)
        family = SklearnGaussian(self.var_smoothing, shared_floor=True)
        return family, Settings.checked(1.0, 0.0, priors, 0)

    def _learn(
        self, model: Model, frame: Frame, labels: Labels, classes: list[Label], before: Model | None
    ) -> None:
        """Also works out each class's floor, unless it is that of all the rows as one batch."""
        family: Any = model.parts[0].family
        is_weighted = labels.weights is not ONES
        if not family.shared_floor or not (before or is_weighted):
            return super()._learn(model, frame, labels, classes, before)
        counts = model.counted(frame, labels, self._threads)
        unweighted = counts.parts[0].tally
        if is_weighted:
            unweighted = family.count(frame, labels._replace(weights=ONES), self._threads)
        last = family.floor(unweighted)
        floors = np.full(len(classes), last)
        if before:
            old: Any = before.parts[0]
            earlier, added = old.family.floors(old.tally).max(axis=1), before.weights_of(counts)
            total = before.class_weights + added
            floors = earlier + (last - earlier) * added / np.where(total, total, 1)
        model.change(CountedRows(counts, classes))
        model.parts[0].tally.floors = Floors(floors, last)  # type: ignore[attr-defined]


@dataclass(kw_only=True, eq=False, repr=False)
class Discrete(Lookalike):
    """What the four classes that count share: alpha and the prior."""

    alpha: Any = 1.0
    force_alpha: bool = True
    fit_prior: bool = True
    class_prior: Any = None

    def _family(self, alphas: Any) -> Family:
        """`alphas` is None unless there is one for each feature."""
        raise NotImplementedError

    @derived
    def class_log_prior_(self, fitted: Fitted) -> Floats:
        """log P(class)."""
        model = self._model
        parameters = model.notes[NOTE]["parameters"]
        if parameters["class_prior"] is not None:
            prior = np.array(parameters["class_prior"], np.float64)
        else:
            settings = Settings(priors=None if parameters["fit_prior"] else "uniform")
            prior = settings.prior(model.classes, model.class_weights)
        with np.errstate(divide="ignore"):
            return np.log(prior)

    def _choices(self, n_classes: int) -> tuple[Family, Settings]:
        alpha = np.asarray(self.alpha, np.float64)
        if not self.force_alpha and 0 <= alpha.min(initial=1) < _LEAST_ALPHA:
            warnings.warn(
                f"alpha too small will result in numeric errors, setting alpha = "
                f"{_LEAST_ALPHA:.1e}. Use `force_alpha=True` to keep alpha unchanged.",
                stacklevel=5,
            )
            alpha = np.maximum(alpha, _LEAST_ALPHA)
        family = self._family(alpha if alpha.ndim else None)
        return family, Settings.checked(float(alpha.mean()), 0.0, self._priors(n_classes), 0)

    def _priors(self, n_classes: int) -> Priors:
        if self.class_prior is None:
            return None if self.fit_prior else "uniform"
        shares = given_priors(self.class_prior, n_classes)
        return (shares / shares.sum()).tolist()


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
        return family.events(fitted.tally, fitted.smoothing).log_likelihoods(fitted.table).T


class MultinomialNB(_CountColumns):
    """Each row is a bag of counts, such as of words.

    `alpha` is added to every count, and may be one for each feature. Unless `force_alpha`, it is
    at least 1e-10. The prior is `class_prior` if given, else counted if `fit_prior`, else uniform.

    >>> MultinomialNB().fit([[3, 1], [1, 3]], ["a", "b"]).predict_proba([[1, 0]]).round(3)
    array([[0.667, 0.333]])
    """

    _original = naive_bayes.MultinomialNB

    def _family(self, alphas: Any) -> Family:
        return SklearnMultinomial(alphas)


@dataclass(kw_only=True, eq=False, repr=False)
class ComplementNB(_CountColumns):
    """Like `MultinomialNB`, but each class is judged by all the others, and has no prior.

    `norm` scales each class's weights to sum to 1.

    >>> ComplementNB().fit([[3, 1], [1, 3], [0, 2]], ["a", "b", "b"]).predict([[2, 1]])
    array(['a'], dtype='<U1')
    """

    _original = naive_bayes.ComplementNB
    norm: bool = False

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


@dataclass(kw_only=True, eq=False, repr=False)
class BernoulliNB(_CountColumns):
    """Each feature is present or absent, and both are evidence.

    A value above `binarize` is present; with None, X must be binary already. The other parameters
    are those of `MultinomialNB`.

    >>> BernoulliNB(binarize=0.5).fit([[0.9], [0.7], [0.2]], [1, 1, 0]).feature_count_.ravel()
    array([0., 2.])
    """

    _original = naive_bayes.BernoulliNB
    binarize: float | None = 0.0

    def _family(self, alphas: Any) -> Family:
        return SklearnBernoulli(alphas, self.binarize)


@dataclass(kw_only=True, eq=False, repr=False)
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
    min_categories: Any = None

    @derived
    def n_categories_(self, fitted: Fitted) -> Ints:
        """How many categories each feature has."""
        return fitted.table.n_categories

    @derived
    def category_count_(self, fitted: Fitted) -> list[Floats]:
        """For each feature, (classes, categories) weighted counts."""
        return [fitted.tally.cells.dense(keys).T for keys in fitted.table.by_code()]

    @derived
    def feature_log_prob_(self, fitted: Fitted) -> list[Floats]:
        """For each feature, (classes, categories) log P(category | class)."""
        return [
            fitted.table.exactly(methodcaller("evidence", keys, column)).T
            for column, keys in enumerate(fitted.table.by_code())
        ]

    def _family(self, alphas: Any) -> Family:
        least = self.min_categories
        return SklearnCategorical(min_categories=0 if least is None else least)
