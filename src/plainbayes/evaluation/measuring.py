"""Moved."""

from plainbayes.evaluation.evaluator import accuracy as accuracy
