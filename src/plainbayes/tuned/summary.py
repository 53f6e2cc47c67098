"""Moved."""

from plainbayes.tuning.promise import summary as summary
