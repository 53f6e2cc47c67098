"""Moved."""

from plainbayes.files.opening import inputs as inputs
