"""Moved."""

from plainbayes.sources.source import Watch as Watch
