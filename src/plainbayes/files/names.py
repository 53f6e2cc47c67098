"""Moved."""

from plainbayes.files.cells import matched as matched
