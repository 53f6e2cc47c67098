"""Moved."""

from plainbayes.base.arrays import blocks as blocks
from plainbayes.base.arrays import in_order as in_order
from plainbayes.base.arrays import run_all as run_all
