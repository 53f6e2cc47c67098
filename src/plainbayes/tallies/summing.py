"""Moved."""

from plainbayes.tallies.count_matrix import entries_of as entries_of
from plainbayes.tallies.count_matrix import sum_bags as sum_bags
from plainbayes.tallies.count_matrix import sum_codes as sum_codes
from plainbayes.tallies.count_matrix import sum_tile as sum_tile
