"""Moved."""

from plainbayes.base.arrays import blocks as blocks
from plainbayes.base.arrays import fork_safe_lock as fork_safe_lock
from plainbayes.base.arrays import in_order as in_order
from plainbayes.base.arrays import one_ahead as one_ahead
from plainbayes.base.arrays import run_all as run_all
from plainbayes.base.arrays import thread_count as thread_count
