"""GaussianNB."""

from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval

from plainbayes.arrays import Floats
from plainbayes.families.family import Fitted
from plainbayes.model.settings import Settings
from plainbayes.sklearn.gaussian_family import SklearnGaussian
from plainbayes.sklearn.lookalike import Lookalike, derived, given_priors


class GaussianNB(Lookalike):
    """A bell curve for each feature in each class.

    `priors` replaces the counted prior, in the order of `classes_`. Each variance gains
    `var_smoothing` times the variance of its own feature in all the rows.

    >>> model = GaussianNB().fit([[1.0], [3.0], [10.0], [14.0]], [0, 0, 1, 1])
    >>> model.theta_.ravel(), model.var_.ravel().round(6), model.predict([[4.0]])
    (array([ 2., 12.]), array([1., 4.]), array([0]))
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "priors": ["array-like", None],
        "var_smoothing": [Interval(Real, 0, None, closed="left")],
    }

    def __init__(self, *, priors: Any = None, var_smoothing: float = 1e-9) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing

    @derived
    def theta_(self, fitted: Fitted) -> Floats:
        """(classes, features) means."""
        return fitted.tally.summary().mean

    @derived
    def var_(self, fitted: Fitted) -> Floats:
        """(classes, features) variances, `epsilon_` included."""
        variance = self._family.normals(fitted.tally, fitted.smoothing).variance
        return np.where(self.class_count_[:, None] > 0, variance, self.epsilon_)

    @derived
    def epsilon_(self, fitted: Fitted) -> Floats:
        """What was added to the variances of each feature."""
        return self._family.added_variance(fitted.tally)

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
        return SklearnGaussian(self.var_smoothing), Settings.checked(1.0, 0.0, priors, 0)

    def _prior_total(self) -> float:
        priors = self._model.settings.priors
        return sum(priors) if isinstance(priors, list) else 1.0
