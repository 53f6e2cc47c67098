"""Moved."""

from plainbayes.report.profiles import ranked as ranked
