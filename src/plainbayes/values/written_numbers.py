"""Moved."""

from plainbayes.values.written import cleaned as cleaned
from plainbayes.values.written import filled as filled
from plainbayes.values.written import parsed as parsed
