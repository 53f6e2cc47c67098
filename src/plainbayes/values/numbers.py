"""Moved."""

from plainbayes.values.frame import LARGEST as LARGEST
from plainbayes.values.frame import Bins as Bins
from plainbayes.values.frame import Numbers as Numbers
from plainbayes.values.frame import all_within as all_within
from plainbayes.values.frame import refuse_cells as refuse_cells
from plainbayes.values.frame import refuse_huge as refuse_huge
