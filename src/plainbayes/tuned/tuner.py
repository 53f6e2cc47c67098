"""Moved."""

from plainbayes.tuning.tuner import tune as tune
