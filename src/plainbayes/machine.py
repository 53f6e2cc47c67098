"""Moved."""

from plainbayes.compiling.machine import LANES as LANES
from plainbayes.compiling.machine import folded_product as folded_product
from plainbayes.compiling.machine import in_all_lanes as in_all_lanes
from plainbayes.compiling.machine import load_across as load_across
from plainbayes.compiling.machine import load_address as load_address
from plainbayes.compiling.machine import load_eight_bytes as load_eight_bytes
from plainbayes.compiling.machine import load_lanes as load_lanes
from plainbayes.compiling.machine import prefetch as prefetch
from plainbayes.compiling.machine import store_eight_bytes as store_eight_bytes
from plainbayes.compiling.machine import store_lanes as store_lanes
from plainbayes.compiling.machine import zero_for_nan as zero_for_nan
