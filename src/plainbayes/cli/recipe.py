"""Moved."""

from plainbayes.cli.options import Adapt as Adapt
