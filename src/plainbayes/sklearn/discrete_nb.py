"""What the four classes that count share: alpha and the prior."""

import warnings
from typing import Any

import numpy as np

from plainbayes.base.arrays import Floats
from plainbayes.families.family import Family, Fitted
from plainbayes.model.settings import Priors, Settings
from plainbayes.sklearn.lookalike import NOTE, Lookalike, derived, given_priors

_LEAST_ALPHA = 1e-10


class Discrete(Lookalike):
    """A subclass gives the family."""

    alpha: Any
    force_alpha: bool
    fit_prior: bool
    class_prior: Any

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

    def _prior_total(self) -> float:
        return sum(self._model.notes[NOTE]["parameters"]["class_prior"] or [1.0])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = tags.input_tags.positive_only = True
        return tags
