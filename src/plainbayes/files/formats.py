"""Moved."""

from plainbayes.files.opening import open_file as open_file
