"""Moved."""

from plainbayes.sources.source import as_source as as_source
