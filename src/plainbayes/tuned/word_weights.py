"""Moved."""

from plainbayes.tuned.text_family import WordWeights as WordWeights
