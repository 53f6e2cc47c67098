"""Moved."""

from plainbayes.values.frame import level_codes as level_codes
from plainbayes.values.frame import small_integer_codes as small_integer_codes
