"""Moved."""

from plainbayes.estimators.estimator import merge as merge
