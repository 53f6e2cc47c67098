"""Moved."""

from plainbayes.values.labels import rows_by_code as rows_by_code
