"""GaussianNB."""

from typing import Any

import numpy as np
from sklearn import naive_bayes

from plainbayes.base.arrays import ONES, Floats
from plainbayes.families.family import Fitted
from plainbayes.model.model import Model
from plainbayes.model.settings import Settings
from plainbayes.sklearn.gaussian_family import Floors, SklearnGaussian
from plainbayes.sklearn.lookalike import Lookalike, derived, given_priors
from plainbayes.values.frame import Frame
from plainbayes.values.labels import Label, Labels


class GaussianNB(Lookalike):
    """A bell curve for each feature in each class.

    `priors` replaces the counted prior, in the order of `classes_`. Each variance gains
    `var_smoothing` times the largest variance of any feature.

    >>> model = GaussianNB().fit([[1.0], [3.0], [10.0], [14.0]], [0, 0, 1, 1])
    >>> model.theta_.ravel(), model.var_.ravel().round(6), model.predict([[4.0]])
    (array([ 2., 12.]), array([1., 4.]), array([0]))
    """

    _original = naive_bayes.GaussianNB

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
        family: Any = model.parts[0].family
        is_weighted = labels.weights is not ONES
        if not family.shared_floor or not (before or is_weighted):
            return super()._learn(model, frame, labels, classes, before)
        batch = model.blank()
        batch.learn(frame, labels, self._threads, classes)
        unweighted: Any = batch.parts[0].tally
        if is_weighted:
            unweighted = family.count(frame, labels._replace(weights=ONES), self._threads)
        last = family.floor(unweighted)
        floors = np.full(len(classes), last)
        if before:
            old: Any = before.parts[0]
            earlier = old.family.floors(old.tally).max(axis=1)
            total = before.class_weights + batch.class_weights
            floors = earlier + (last - earlier) * batch.class_weights / np.where(total, total, 1)
        model.add(batch)
        model.parts[0].tally.floors = Floors(floors, last)  # type: ignore[attr-defined]

    def _prior_total(self) -> float:
        priors = self._model.settings.priors
        return sum(priors) if isinstance(priors, list) else 1.0
