"""Moved."""

from plainbayes.values.guess import named_as_identifier as named_as_identifier
