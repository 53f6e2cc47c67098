"""Estimators that come from other estimators."""

from collections.abc import Iterable

from sklearn.base import clone

from plainbayes.errors import MergeError
from plainbayes.estimators.base import Estimator


def merge(models: Iterable[Estimator]) -> Estimator:
    """A new model of all the rows that these have learned. They stay as they are.

    >>> from plainbayes import NaiveBayes
    >>> monday = NaiveBayes().fit(["free prize"], ["spam"])
    >>> tuesday = NaiveBayes().fit(["see you at lunch"], ["ham"])
    >>> merge([monday, tuesday]).predict_one("lunch?")
    'ham'
    """
    estimators = list(models) if isinstance(models, Iterable) else []
    if not estimators or not all(isinstance(one, Estimator) for one in estimators):
        raise MergeError("merge takes a list of one fitted model or more.")
    merged: Estimator = clone(estimators[0])
    merged.model_ = estimators[0]._model.copy()
    for estimator in estimators[1:]:
        merged.model_.add(estimator._model)
    return merged
