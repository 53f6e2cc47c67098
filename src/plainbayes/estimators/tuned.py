"""Moved."""

from plainbayes.estimators.estimator import TunedNaiveBayes as TunedNaiveBayes
from plainbayes.estimators.estimator import _checked_adapt as _checked_adapt
