"""Moved."""

from plainbayes.sources.source import Examples as Examples
from plainbayes.sources.source import examples as examples
