"""Moved."""

from plainbayes.values.guess import guess_kind as guess_kind
