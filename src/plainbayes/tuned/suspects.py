"""Moved."""

from plainbayes.tuning.promise import _FEWEST_GROUPS as _FEWEST_GROUPS
from plainbayes.tuning.promise import _LEAST_AGREEMENT as _LEAST_AGREEMENT
from plainbayes.tuning.promise import _agreement_of_neighbours as _agreement_of_neighbours
from plainbayes.tuning.promise import _marks_a_class as _marks_a_class
from plainbayes.tuning.promise import _may_be_groups as _may_be_groups
from plainbayes.tuning.promise import group_column as group_column
from plainbayes.tuning.promise import leaks as leaks
