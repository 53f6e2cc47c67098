"""Moved."""

from plainbayes.base.arrays import is_instance as is_instance
from plainbayes.base.phrases import require_extra as require_extra
