"""Moved."""

from plainbayes.tuning.copies import Trait as Trait
from plainbayes.tuning.copies import row_traits as row_traits
