"""Moved."""

from plainbayes.report.profiles import Classes as Classes
