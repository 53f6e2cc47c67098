"""Moved."""

from plainbayes.report.page import Trial as Trial
