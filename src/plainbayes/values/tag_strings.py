"""Moved."""

from plainbayes.values.guess import SEPARATORS as SEPARATORS
from plainbayes.values.guess import tag_separator as tag_separator
