"""Moved."""

from plainbayes.compiling.machine import LANES as LANES
from plainbayes.compiling.machine import in_all_lanes as in_all_lanes
from plainbayes.compiling.machine import load_lanes as load_lanes
from plainbayes.compiling.machine import prefetch as prefetch
from plainbayes.compiling.machine import store_lanes as store_lanes
from plainbayes.compiling.machine import zero_for_nan as zero_for_nan
