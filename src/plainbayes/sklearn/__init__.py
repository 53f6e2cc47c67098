"""scikit-learn's five naive Bayes classes, on our tallies and tables. Change only the import.

>>> from plainbayes.sklearn import GaussianNB
>>> model = GaussianNB().fit([[0], [1], [2], [3], [4], [5]], list("aaabbb"))
>>> model.predict_proba([[2]]).round(4)
array([[0.9047, 0.0953]])

docs/scikit-learn.md lists each difference. Importing this package registers its families. The
classes load on first use, so a saved look-alike predicts without scikit-learn.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from plainbayes.sklearn import families  # noqa: F401

if TYPE_CHECKING:
    from plainbayes.sklearn.classes import (
        BernoulliNB,
        CategoricalNB,
        ComplementNB,
        GaussianNB,
        MultinomialNB,
    )

__all__ = ["BernoulliNB", "CategoricalNB", "ComplementNB", "GaussianNB", "MultinomialNB"]
# A pickle from release 0.1.0 or 0.2.0 looks for its class in one of these modules.
for _module in ("categorical", "counts", "gaussian", "categorical_nb", "count_nb", "gaussian_nb"):
    sys.modules[f"{__name__}.{_module}"] = sys.modules[__name__]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.classes"), name)


def __dir__() -> list[str]:
    return __all__
