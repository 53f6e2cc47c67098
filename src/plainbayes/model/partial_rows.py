"""Moved."""

from plainbayes.tables.partial_rows import PartialRows as PartialRows
