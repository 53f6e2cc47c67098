"""Moved."""

from plainbayes.values.adapters import as_column as as_column
