"""Moved."""

from plainbayes.estimators import TunedNaiveBayes as TunedNaiveBayes
from plainbayes.estimators import _checked_adapt as _checked_adapt
