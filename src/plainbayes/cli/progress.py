"""Moved."""

from plainbayes.cli.options import progress_bar as progress_bar
