"""Moved."""

from plainbayes.tallies.key_counts import GridCounts as GridCounts
