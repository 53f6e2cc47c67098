"""Moved."""

from plainbayes.estimators import NaiveBayes as NaiveBayes
