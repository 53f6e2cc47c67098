"""Estimators that come from other estimators."""

from collections.abc import Iterable

from sklearn.base import clone

from plainbayes.errors import MergeError
from plainbayes.estimators.estimator import Estimator
from plainbayes.model import merging


def merge(models: Iterable[Estimator], base: Estimator | None = None) -> Estimator:
    """A new model of all the rows that these have learned. They stay as they are.

    Copies of one model need `base`, the model that they all began as, so that its rows count once.

    >>> from plainbayes import NaiveBayes
    >>> monday = NaiveBayes().fit(["free prize"], ["spam"])
    >>> tuesday = NaiveBayes().fit(["see you at lunch"], ["ham"])
    >>> merge([monday, tuesday]).predict_one("lunch?")
    'ham'
    """
    estimators = list(models) if isinstance(models, Iterable) else []
    if not estimators or not all(isinstance(one, Estimator) for one in estimators):
        raise MergeError("merge takes a list of one fitted model or more.")
    if not isinstance(base, Estimator | None):
        raise MergeError("base must be a fitted model, such as one that pb.load has opened.")
    names = [f"models[{position}]" for position in range(len(estimators))]
    merged: Estimator = clone(estimators[0])
    merged.model_ = merging.merge(
        [one._model for one in estimators], names, None if base is None else base._model
    )
    return merged
