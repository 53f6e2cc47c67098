"""Moved."""

from plainbayes.files.folders import only_message as only_message
