"""Moved."""

from plainbayes.estimators.estimator import NaiveBayes as NaiveBayes
