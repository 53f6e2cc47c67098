"""Moved."""

from plainbayes.tuned.table_estimate import BELL as BELL
from plainbayes.tuned.table_estimate import bell_ratio as bell_ratio
from plainbayes.tuned.table_estimate import bin_powers as bin_powers
from plainbayes.tuned.table_estimate import blurred as blurred
from plainbayes.tuned.table_estimate import ratio as ratio
from plainbayes.tuned.table_estimate import shares_given as shares_given
from plainbayes.tuned.table_estimate import trust_in_gaps as trust_in_gaps
