"""Moved."""

from plainbayes.files.cells import LABEL as LABEL
