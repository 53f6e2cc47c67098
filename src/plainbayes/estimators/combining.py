"""Moved."""

from plainbayes.estimators import merge as merge
