"""Moved."""

from plainbayes.values.adapters import ordinary as ordinary
