"""Moved."""

from plainbayes.values.notation import CLOCK as CLOCK
from plainbayes.values.notation import LEVEL as LEVEL
