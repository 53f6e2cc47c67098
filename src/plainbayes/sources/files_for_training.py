"""Moved."""

from plainbayes.sources.file_source import FilesForTraining as FilesForTraining
