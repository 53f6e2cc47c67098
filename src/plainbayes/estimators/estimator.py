"""Moved."""

from plainbayes.estimators import Estimator as Estimator
