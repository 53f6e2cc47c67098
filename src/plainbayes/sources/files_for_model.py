"""Moved."""

from plainbayes.sources.file_source import FilesForModel as FilesForModel
